//! Finds and loads the Level Zero driver.

use super::{DRIVER, TABLES, Tables, ZeHandle, list_of, typed};
use crate::Result;
use level_zero_sys::zeolite::*;
use level_zero_sys::*;
use std::ffi::CStr;
use std::path::PathBuf;
use std::ptr::null_mut;

/// As installed, and as Cargo names it.
const LIBRARY_NAMES: [&str; 2] = ["libze_zeolite.so.1", "libze_zeolite.so"];

pub struct ZeDriver {
    pub(super) raw: ZeHandle<_ze_driver_handle_t>,
    pub uuid: [u8; 16],
    pub has: Extensions,
}

pub struct Extensions {
    pub device: bool,
    /// Devices tell whether they are aliases, even where the extension is otherwise left unused.
    pub aliases: bool,
    pub host_pointer: bool,
    pub host_view: bool,
    pub image_memory: bool,
    pub module_info: bool,
    pub module_hint: bool,
    pub kernel_arguments: bool,
    pub kernel_buffers: bool,
    pub kernel_range: bool,
    pub partition: bool,
    pub float_atomics: bool,
    pub static_linking: bool,
    /// An immediate list can run a recorded one.
    pub list_replay: bool,
}

impl ZeDriver {
    /// Loads the driver that the settings name, or else the one beside this library.
    pub fn load() -> std::result::Result<Self, String> {
        let path = library_path();
        let fault = |error: String| format!("cannot use the driver {}: {error}", path.display());
        // SAFETY: the library is a Level Zero driver, which is made to be loaded like this.
        let tables = unsafe { Tables::open(&path) }.map_err(fault)?;
        TABLES.get_or_init(|| tables);
        Self::first().ok().flatten().ok_or_else(|| fault("it does not initialise".into()))
    }

    fn first() -> Result<Option<Self>> {
        // SAFETY: each call gets a valid handle, and arrays of the length that it is told.
        unsafe {
            call!(global.pfnInit(0))?;
            let drivers = list_of(null_mut(), |count, items| call!(driver.pfnGet(count, items)))?;
            let Some(&raw) = drivers.first() else { return Ok(None) };
            DRIVER.get_or_init(|| ZeHandle(raw));
            let mut properties =
                typed!(ze_driver_properties_t, ZE_STRUCTURE_TYPE_DRIVER_PROPERTIES);
            call!(driver.pfnGetProperties(raw, &mut properties))?;
            let extensions = list_of(Default::default(), |count, items| {
                call!(driver.pfnGetExtensionProperties(raw, count, items))
            })?;
            let names: Vec<String> = extensions.iter().map(|item| array_text(&item.name)).collect();
            Ok(Some(Self {
                raw: ZeHandle(raw),
                uuid: properties.uuid.id,
                has: Extensions::new(&names),
            }))
        }
    }
}

impl Extensions {
    fn new(names: &[String]) -> Self {
        let listed =
            |name: &[u8]| names.iter().any(|n| name.strip_suffix(b"\0") == Some(n.as_bytes()));
        let own =
            |name: &CStr| zeolite_settings::get().cl_extensions && listed(name.to_bytes_with_nul());
        Self {
            device: own(ZE_ZEOLITE_DEVICE_NAME),
            aliases: listed(ZE_ZEOLITE_DEVICE_NAME.to_bytes_with_nul()),
            host_pointer: own(ZE_ZEOLITE_HOST_POINTER_NAME),
            host_view: own(ZE_ZEOLITE_HOST_VIEW_NAME),
            image_memory: own(ZE_ZEOLITE_IMAGE_MEMORY_NAME),
            module_info: own(ZE_ZEOLITE_MODULE_INFO_NAME),
            module_hint: own(ZE_ZEOLITE_MODULE_HINT_NAME),
            kernel_arguments: own(ZE_ZEOLITE_KERNEL_ARGUMENTS_NAME),
            kernel_buffers: own(ZE_ZEOLITE_KERNEL_BUFFERS_NAME),
            kernel_range: own(ZE_ZEOLITE_KERNEL_RANGE_NAME),
            partition: own(ZE_ZEOLITE_PARTITION_NAME),
            float_atomics: listed(ZE_FLOAT_ATOMICS_EXT_NAME),
            static_linking: listed(ZE_MODULE_PROGRAM_EXP_NAME),
            list_replay: super::tables().list_exp.pfnImmediateAppendCommandListsExp.is_some(),
        }
    }
}

fn library_path() -> PathBuf {
    let beside_us = || {
        let this_library = zeolite_settings::install::this_object()?;
        LIBRARY_NAMES
            .iter()
            .map(|name| this_library.with_file_name(name))
            .find(|path| path.exists())
    };
    let chosen = zeolite_settings::get().cl_driver.clone();
    chosen.or_else(beside_us).unwrap_or_else(|| LIBRARY_NAMES[0].into())
}
