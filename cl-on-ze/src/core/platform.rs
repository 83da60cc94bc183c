//! The one platform, which stands for the Level Zero driver.

use super::Device;
use crate::handle::{IcdHeader, Raw};
use crate::{Result, ze};
use opencl_sys::*;
use std::sync::OnceLock;

pub struct Platform {
    pub header: IcdHeader,
    pub devices: Vec<Device>,
}

impl Platform {
    /// Loads the driver on first use. Without one, the platform has no devices.
    pub fn get() -> &'static Self {
        static PLATFORM: OnceLock<Platform> = OnceLock::new();
        PLATFORM.get_or_init(|| {
            zeolite_settings::init_logging();
            zeolite_timeline::start("OpenCL C builds");
            let devices = find_devices().inspect_err(|error| tracing::error!("{error}"));
            Self { header: IcdHeader::new(), devices: devices.unwrap_or_default() }
        })
    }

    /// Null means the default platform.
    pub fn lookup(raw: Raw) -> Result<&'static Self> {
        let platform = Self::get();
        (raw.is_null() || raw == platform.header.raw())
            .then_some(platform)
            .ok_or_else(|| error!(CL_INVALID_PLATFORM, "platform", "it is not this platform"))
    }

    /// At least one device. The first of all is the default.
    pub fn devices_of_type(&'static self, types: cl_device_type) -> Result<Vec<&'static Device>> {
        const KNOWN: cl_device_type = CL_DEVICE_TYPE_CUSTOM * 2 - 1;
        if types == 0 || types & !KNOWN != 0 && types != CL_DEVICE_TYPE_ALL {
            return Err(error!(
                CL_INVALID_DEVICE_TYPE,
                "device_type", "{types:#x} is not a device type"
            ));
        }
        let default = |index| if index == 0 { CL_DEVICE_TYPE_DEFAULT } else { 0 };
        let devices = self.devices.iter().enumerate();
        let devices =
            devices.filter(|(index, device)| (device.kind() | default(*index)) & types != 0);
        let devices: Vec<_> = devices.map(|(_, device)| device).collect();
        if devices.is_empty() {
            Err(error!(
                CL_DEVICE_NOT_FOUND,
                "device_type", "there is no device of the type {types:#x}"
            )
            .into_probe())
        } else {
            Ok(devices)
        }
    }

    /// Those that every device has.
    pub fn extensions(&self) -> Vec<&'static str> {
        let mut names =
            self.devices.first().map_or(vec!["cl_khr_icd"], |d| d.dialect.extensions.clone());
        names.retain(|name| self.devices.iter().all(|device| device.dialect.has(name)));
        names
    }
}

impl Device {
    pub fn lookup(raw: Raw) -> Result<&'static Self> {
        let root = Platform::get().devices.iter().find(|device| device.raw() == raw);
        root.or_else(|| Self::find_sub_device(raw)).ok_or_else(|| {
            error!(CL_INVALID_DEVICE, "device", "it is not a device of this platform")
        })
    }
}

fn find_devices() -> std::result::Result<Vec<Device>, String> {
    let driver: &'static _ = Box::leak(Box::new(ze::ZeDriver::load()?));
    let devices = driver.devices().map_err(|error| format!("no devices: {}", error.reason))?;
    // Programs prefer a GPU, or use every device, so an alias is listed only if it is the chosen one.
    let listed = devices.into_iter().enumerate().filter(|(index, d)| *index == 0 || !d.is_alias);
    Ok(listed.map(|(_, device)| Device::new(driver, device)).collect())
}
