//! Zeolite's Level Zero driver, loaded directly so that it can be asked whatever state the loader is in.

use anyhow::{Context, Result, ensure};
use level_zero_sys::*;
use libloading::Library;
use std::ffi::{CStr, c_char};
use std::ptr::null_mut;
use zeolite_settings::install;

/// Calls an entry of one of the driver's tables, and turns its result into an error.
macro_rules! call {
    ($driver:ident.$table:ident.$entry:ident($($argument:expr),* $(,)?)) => {{
        let name = concat!(stringify!($table), ".", stringify!($entry));
        let entry = anyhow::Context::context($driver.$table.$entry, name)?;
        $driver.check(name, entry($($argument),*))
    }};
}
pub(crate) use call;

pub struct Driver {
    pub handle: ze_driver_handle_t,
    global: ze_global_dditable_t,
    pub driver: ze_driver_dditable_t,
    pub device: ze_device_dditable_t,
    pub context: ze_context_dditable_t,
    pub memory: ze_mem_dditable_t,
    pub module: ze_module_dditable_t,
    pub log: ze_module_build_log_dditable_t,
    pub kernel: ze_kernel_dditable_t,
    pub list: ze_command_list_dditable_t,
}

impl Driver {
    pub fn load() -> Result<Self> {
        let path = install::level_zero_driver();
        // SAFETY: this is our own driver; each table is asked for by the name that belongs to its
        // type, and the calls follow the specification.
        unsafe {
            let library =
                Library::new(&path).with_context(|| format!("cannot load {}", path.display()))?;
            let library = Box::leak(Box::new(library));
            let mut driver = Self {
                handle: null_mut(),
                global: table(library, "Global")?,
                driver: table(library, "Driver")?,
                device: table(library, "Device")?,
                context: table(library, "Context")?,
                memory: table(library, "Mem")?,
                module: table(library, "Module")?,
                log: table(library, "ModuleBuildLog")?,
                kernel: table(library, "Kernel")?,
                list: table(library, "CommandList")?,
            };
            let why =
                "the driver has no device (the CPU device needs AVX2; see also ZE_AFFINITY_MASK)";
            call!(driver.global.pfnInit(0)).context(why)?;
            let mut handle = null_mut();
            call!(driver.driver.pfnGet(&mut 1, &mut handle))?;
            driver.handle = handle;
            Ok(driver)
        }
    }

    pub fn devices(&self) -> Result<Vec<ze_device_handle_t>> {
        let mut count = 0;
        // SAFETY: the list is as long as the count says.
        unsafe {
            call!(self.device.pfnGet(self.handle, &mut count, null_mut()))?;
            let mut devices = vec![null_mut(); count as usize];
            call!(self.device.pfnGet(self.handle, &mut count, devices.as_mut_ptr()))?;
            Ok(devices)
        }
    }

    pub fn check(&self, name: &str, result: ze_result_t) -> Result<()> {
        ensure!(
            result == ZE_RESULT_SUCCESS,
            "{name} failed with {result:#x} {}",
            self.last_error()
        );
        Ok(())
    }

    fn last_error(&self) -> String {
        let mut description = std::ptr::null();
        // SAFETY: the driver leaves the pointer alone or sets it to a C string.
        unsafe {
            self.driver
                .pfnGetLastErrorDescription
                .inspect(|get| _ = get(self.handle, &mut description));
            description
                .as_ref()
                .map_or(String::new(), |start| CStr::from_ptr(start).to_string_lossy().into())
        }
    }
}

/// # Safety
/// `T` is the table of this name.
unsafe fn table<T: Default>(library: &Library, name: &str) -> Result<T> {
    let (mut table, symbol) = (T::default(), format!("zeGet{name}ProcAddrTable"));
    // SAFETY: the caller's promise; all these functions have this type.
    let result = unsafe {
        let get = library
            .get::<unsafe extern "C" fn(ze_api_version_t, *mut T) -> ze_result_t>(&*symbol)?;
        get(ZE_API_VERSION_CURRENT, &mut table)
    };
    ensure!(result == ZE_RESULT_SUCCESS, "{symbol} failed with {result:#x}");
    Ok(table)
}

/// The text in a fixed array of characters.
pub fn text(characters: &[c_char]) -> String {
    let bytes: Vec<_> = characters.iter().map(|&c| c as u8).take_while(|&byte| byte != 0).collect();
    String::from_utf8_lossy(&bytes).into()
}
