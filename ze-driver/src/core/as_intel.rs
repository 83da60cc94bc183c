//! What a device says of itself under `ZEOLITE_AS_INTEL`. Its limits and features stay true.

use zeolite_abi::Target;
use zeolite_hal::{DeviceInfo, DeviceKind};

const VENDOR_ID: u32 = 0x8086;
/// A Xe-HP card, and its IP version 12.50.4. It was never sold, so oneDNN generates no machine code
/// for it and uses its OpenCL C kernels. With any GPU that was, it fails when that code is refused.
const DEVICE_ID: u32 = 0x0201;
const IP_VERSION: u32 = 12 << 22 | 50 << 14 | 4;
/// OpenMP's runtime keeps mapped data in device memory only on the cards in a list of its own, which
/// has not had Xe-HP since 2026. This is a prototype of Xe-HPG.
const OPENMP_DEVICE_ID: u32 = 0x4f80;

fn uses_openmp() -> bool {
    std::fs::read_to_string("/proc/self/maps").is_ok_and(|maps| maps.contains("/libomptarget.so"))
}

pub(super) fn present(info: &mut DeviceInfo) {
    if info.kind == DeviceKind::Gpu && info.vendor_id != VENDOR_ID {
        info.device_id = if uses_openmp() { OPENMP_DEVICE_ID } else { DEVICE_ID };
        info.name = format!("Intel(R) Graphics on {}", info.name);
    } else if !info.name.contains("Intel") {
        info.name = format!("Intel(R) Processor on {}", info.name);
    }
    info.vendor_id = VENDOR_ID;
}

/// Zero names no architecture. oneDNN picks its kernels and their sub-group sizes by this.
pub fn ip_version(device: &super::Device) -> u32 {
    let as_intel = zeolite_settings::get().as_intel;
    if let Some(product) = device.hal.intel_product() {
        // SYCL would refuse `joint_matrix` on those that have no matrix units.
        let poses = as_intel && matches!(product.target, Target::Gen9 | Target::XeLp);
        let for_matrices = if poses { super::joint_matrix::ip_version() } else { None };
        return for_matrices.unwrap_or(product.ip_version);
    }
    if !as_intel || device.info.kind != DeviceKind::Gpu {
        return 0;
    }
    super::joint_matrix::ip_version().unwrap_or(IP_VERSION)
}
