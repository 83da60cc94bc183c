//! Contexts.

use super::entry::{FromC, returning};
use super::handle::{driver_handle, find_device};
use super::prelude::*;
use std::sync::{Mutex, MutexGuard};
use zeolite_process::{PerProcess, lock};

/// The address of the default context's handle, once it has been asked for.
fn default_context() -> MutexGuard<'static, Option<usize>> {
    static DEFAULT: PerProcess<Mutex<Option<usize>>> = PerProcess::new();
    lock(DEFAULT.get_or_init(Mutex::default))
}

pub extern "C" fn zeDriverGetDefaultContext(driver: ze_driver_handle_t) -> Handle<Context> {
    returning("zeDriverGetDefaultContext", std::ptr::null_mut(), || {
        // SAFETY: a handle is not followed.
        let driver = unsafe { <&Driver>::from_c(driver) }.of("hDriver")?;
        super::driver::initialise()?;
        let mut default = default_context();
        let create = || Context::new(driver.devices().collect()).publish();
        let handle = default.map_or_else(create, |address| Ok(address as _))?;
        *default = Some(handle as usize);
        Ok(handle)
    })
}

pub extern "C" fn zerGetDefaultContext() -> Handle<Context> {
    zeDriverGetDefaultContext(driver_handle())
}

pub fn zeContextCreate(
    driver: &'static Driver,
    desc: &ze_context_desc_t,
    out: &mut Handle<Context>,
) -> Result {
    create(desc, driver.devices().collect(), out)
}

pub fn zeContextCreateEx(
    driver: &'static Driver,
    desc: &ze_context_desc_t,
    count: u32,
    devices: Array<ze_device_handle_t>,
    out: &mut Handle<Context>,
) -> Result {
    match devices.counted(count).of("phDevices")? {
        [] => zeContextCreate(driver, desc, out),
        handles => create(
            desc,
            handles.iter().copied().map(find_device).collect::<Result<_>>().of("phDevices")?,
            out,
        ),
    }
}

fn create(
    desc: &ze_context_desc_t,
    devices: Vec<&'static Device>,
    out: &mut Handle<Context>,
) -> Result {
    check_flags(desc.flags, ZE_CONTEXT_FLAG_TBD).of("desc->flags")?;
    *out = Context::new(devices).publish()?;
    Ok(())
}

pub fn zeContextDestroy(context: Handle<Context>) -> Result {
    if *default_context() == Some(context as usize) {
        return Err(Error::Invalid("the default context belongs to the driver")).of("hContext");
    }
    Context::destroy(context)?.close();
    Ok(())
}

pub fn zeContextGetStatus(context: Arc<Context>) -> Result {
    Ok(context.devices.iter().try_for_each(|device| device.status())?)
}

/// The host sees what a command wrote as soon as it has finished, so there is nothing to flush.
pub fn zeContextSystemBarrier(context: Arc<Context>, device: &'static Device) -> Result {
    context.check_has(device).of("hDevice")
}

/// Serves eviction too: that only permits the driver to move memory, which it never does.
pub fn zeContextMakeMemoryResident(
    context: Arc<Context>,
    device: &'static Device,
    _: Address,
    _: usize,
) -> Result {
    context.check_has(device).of("hDevice")
}

/// As for memory.
pub fn zeContextMakeImageResident(
    context: Arc<Context>,
    device: &'static Device,
    _: Arc<Image>,
) -> Result {
    context.check_has(device).of("hDevice")
}
