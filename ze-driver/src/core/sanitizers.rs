//! DPC++'s memory and thread sanitizers work out the addresses of their shadow memory from where
//! Intel's driver puts a GPU's allocations. On any other GPU that fails, and the program goes on
//! unchecked. So their modules are refused there.

use super::{Device, Error, Result};
use zeolite_abi::ModuleImage;
use zeolite_hal::DeviceKind;

/// The variable that each leaves in a module, and its name in `-fsanitize`.
const CPU_ONLY: [(&str, &str); 2] =
    [("__MsanKernelMetadata", "memory"), ("__TsanKernelMetadata", "thread")];

pub fn check(image: &ModuleImage, device: &Device) -> Result {
    let is_used = |(marker, _): &(&str, _)| image.variables.iter().any(|v| v.name == *marker);
    match CPU_ONLY.into_iter().find(is_used) {
        Some((_, name)) if device.info.kind == DeviceKind::Gpu => Err(Error::Build(format!(
            "`-fsanitize={name}` would check nothing on this device. Run the program with \
             `zeolite run --device cpu`, or build it without the option and use `zeolite run --check`"
        ))),
        _ => Ok(()),
    }
}
