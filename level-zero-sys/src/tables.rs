//! A driver's dispatch tables, for clients that call it with no loader between.

use crate::*;
use libloading::Library;
use std::mem::ManuallyDrop;
use std::path::Path;

/// A loader refuses any version later than its own. The entries of later versions stay empty.
const VERSION: ze_api_version_t = ZE_API_VERSION_1_12;

pub struct Tables {
    pub global: ze_global_dditable_t,
    pub driver: ze_driver_dditable_t,
    pub device: ze_device_dditable_t,
    pub context: ze_context_dditable_t,
    pub memory: ze_mem_dditable_t,
    pub list: ze_command_list_dditable_t,
    /// Empty if the driver lacks it.
    pub list_exp: ze_command_list_exp_dditable_t,
    pub event_pool: ze_event_pool_dditable_t,
    pub event: ze_event_dditable_t,
    pub module: ze_module_dditable_t,
    pub log: ze_module_build_log_dditable_t,
    pub kernel: ze_kernel_dditable_t,
    /// Empty if the driver lacks it.
    pub kernel_exp: ze_kernel_exp_dditable_t,
    pub image: ze_image_dditable_t,
    pub sampler: ze_sampler_dditable_t,
}

impl Tables {
    /// Opens a library for the rest of the process's life.
    ///
    /// # Safety
    /// `path` is a Level Zero driver or loader.
    pub unsafe fn open(path: &Path) -> Result<Self, String> {
        type Init = unsafe extern "C" fn(ze_init_flags_t) -> ze_result_t;
        // SAFETY: the specification gives each function its type, and each table its name.
        unsafe {
            let library = &ManuallyDrop::new(Library::new(path).map_err(describe)?);
            // A loader has no tables until it has been initialised. If that fails, so does reading.
            if let Ok(init) = library.get::<Init>("zeInit") {
                init(0);
            }
            Ok(Self {
                global: read(library, "Global")?,
                driver: read(library, "Driver")?,
                device: read(library, "Device")?,
                context: read(library, "Context")?,
                memory: read(library, "Mem")?,
                list: read(library, "CommandList")?,
                list_exp: read(library, "CommandListExp").unwrap_or_default(),
                event_pool: read(library, "EventPool")?,
                event: read(library, "Event")?,
                module: read(library, "Module")?,
                log: read(library, "ModuleBuildLog")?,
                kernel: read(library, "Kernel")?,
                kernel_exp: read(library, "KernelExp").unwrap_or_default(),
                image: read(library, "Image")?,
                sampler: read(library, "Sampler")?,
            })
        }
    }

    /// What the driver says of this thread's last failed call.
    ///
    /// # Safety
    /// `driver` is null or came from these tables.
    pub unsafe fn last_error(&self, driver: ze_driver_handle_t) -> String {
        let mut text = std::ptr::null();
        // SAFETY: the driver leaves `text` null, or points it at a string that lasts until this
        // thread's next call.
        unsafe {
            if let Some(get) = self.driver.pfnGetLastErrorDescription {
                get(driver, &mut text);
            }
            pointer_text(text)
        }
    }
}

/// # Safety
/// `T` is the table of this name.
unsafe fn read<T: Default>(library: &Library, name: &str) -> Result<T, String> {
    type Getter<T> = unsafe extern "C" fn(ze_api_version_t, *mut T) -> ze_result_t;
    let (name, mut table) = (format!("zeGet{name}ProcAddrTable"), T::default());
    // SAFETY: all these functions have this type, and `T` is no shorter than the version's table.
    let result = unsafe {
        let get = library.get::<Getter<T>>(name.as_str()).map_err(describe)?;
        get(VERSION, &mut table)
    };
    (result == ZE_RESULT_SUCCESS).then_some(table).ok_or(format!("{name} gave {result:#x}"))
}

fn describe(error: libloading::Error) -> String {
    std::error::Error::source(&error).map_or_else(|| error.to_string(), ToString::to_string)
}
