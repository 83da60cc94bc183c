//! Zeolite's Level Zero driver, loaded directly so that it can be asked whatever state the loader is in.

use anyhow::{Context, Result, ensure};
use level_zero_sys::tables::Tables;
use level_zero_sys::*;
use std::ptr::null_mut;
use zeolite_settings::install;

/// Calls an entry of one of the driver's tables, and turns its result into an error.
macro_rules! call {
    ($driver:ident.$table:ident.$entry:ident($($argument:expr),* $(,)?)) => {{
        let name = concat!(stringify!($table), ".", stringify!($entry));
        let entry = anyhow::Context::context($driver.tables.$table.$entry, name)?;
        $driver.check(name, entry($($argument),*))
    }};
}
pub(crate) use call;

pub struct LoadedDriver {
    pub handle: ze_driver_handle_t,
    pub tables: Tables,
}

impl LoadedDriver {
    pub fn load() -> Result<Self> {
        let path = install::level_zero_driver();
        // SAFETY: this is our own driver, and the calls follow the specification.
        unsafe {
            let tables = Tables::open(&path).map_err(anyhow::Error::msg);
            let tables = tables.with_context(|| format!("cannot load {}", path.display()))?;
            let mut driver = Self { handle: null_mut(), tables };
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
        // SAFETY: the handle is null or the driver's.
        let reason = || unsafe { self.tables.last_error(self.handle) };
        ensure!(
            result == ZE_RESULT_SUCCESS,
            "{name} failed with {} {}",
            result_name(result),
            reason()
        );
        Ok(())
    }
}
