//! What a device says of itself under `ZEOLITE_AS_INTEL`. Its limits and features stay true.

use zeolite_hal::{DeviceInfo, DeviceKind};

const VENDOR_ID: u32 = 0x8086;
/// Tiger Lake and Xe-LP 12.0.0, to agree with the core family that native binaries name.
const DEVICE_ID: u32 = 0x9a49;
const IP_VERSION: u32 = 12 << 22;

pub(super) fn present(info: &mut DeviceInfo) {
    if info.kind == DeviceKind::Gpu && info.vendor_id != VENDOR_ID {
        info.device_id = DEVICE_ID;
        info.name = format!("Intel(R) Graphics on {}", info.name);
    } else if !info.name.contains("Intel") {
        info.name = format!("Intel(R) Processor on {}", info.name);
    }
    info.vendor_id = VENDOR_ID;
}

/// Zero names no architecture. oneDNN picks its kernels and their sub-group sizes by this.
pub fn ip_version(info: &DeviceInfo) -> u32 {
    if zeolite_settings::get().as_intel && info.kind == DeviceKind::Gpu { IP_VERSION } else { 0 }
}
