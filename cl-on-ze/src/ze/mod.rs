//! Owners of Level Zero objects.
//!
//! The driver's library is opened directly and called through its dispatch tables, as the Level
//! Zero loader would. So OpenCL needs no loader, and pays for no wrapped handles.

/// Calls an entry of the driver's tables. One that the driver lacks is an unsupported feature.
macro_rules! call {
    ($table:ident.$entry:ident($($argument:expr),* $(,)?)) => {
        $crate::ze::check(
            stringify!($table.$entry),
            match $crate::ze::tables().$table.$entry {
                Some(function) => function($($argument),*),
                None => level_zero_sys::ZE_RESULT_ERROR_UNSUPPORTED_FEATURE,
            },
        )
    };
}

mod context;
mod device;
mod driver;
mod event;
mod image;
mod kernel;
mod list;
mod module;

pub use context::{Placement, ZeAllocation, ZeContext};
pub use device::ZeDevice;
pub use driver::ZeDriver;
pub use event::{ZeEvent, ZeEventPool};
pub use image::Resource;
pub use kernel::{KernelProperties, NdRange, Parameter, ParameterKind, ZeKernel};
pub use list::{Pitched, ZeCommandList};
pub use module::{SpirvInput, ZeModule, expect_module, specialization_constants};

use crate::{Error, Result};
use level_zero_sys::tables::Tables;
use level_zero_sys::*;
use opencl_sys as cl;
use std::ffi::c_void;
use std::sync::OnceLock;

static TABLES: OnceLock<Tables> = OnceLock::new();
static DRIVER: OnceLock<ZeHandle<_ze_driver_handle_t>> = OnceLock::new();

fn tables() -> &'static Tables {
    TABLES.get().expect("every object descends from a loaded driver")
}

/// A Level Zero handle.
#[derive(Clone)]
struct ZeHandle<T>(*mut T);

// SAFETY: handles belong to no thread. Calls that are not thread-safe take their owner mutably.
unsafe impl<T> Send for ZeHandle<T> {}
// SAFETY: as above.
unsafe impl<T> Sync for ZeHandle<T> {}

#[inline]
fn check(entry: &str, result: ze_result_t) -> Result<()> {
    if result == ZE_RESULT_SUCCESS { Ok(()) } else { Err(translate(entry, result)) }
}

#[cold]
fn translate(entry: &str, result: ze_result_t) -> Error {
    let (code, parameter) = match result {
        ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY => (cl::CL_OUT_OF_HOST_MEMORY, ""),
        ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY => (cl::CL_MEM_OBJECT_ALLOCATION_FAILURE, ""),
        ZE_RESULT_ERROR_UNSUPPORTED_FEATURE => (cl::CL_INVALID_OPERATION, ""),
        ZE_RESULT_ERROR_INVALID_KERNEL_NAME => (cl::CL_INVALID_KERNEL_NAME, "kernel_name"),
        ZE_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_SIZE => (cl::CL_INVALID_ARG_SIZE, "arg_size"),
        ZE_RESULT_ERROR_INVALID_GROUP_SIZE_DIMENSION => {
            (cl::CL_INVALID_WORK_GROUP_SIZE, "local_work_size")
        }
        ZE_RESULT_ERROR_INVALID_GLOBAL_WIDTH_DIMENSION => {
            (cl::CL_INVALID_GLOBAL_WORK_SIZE, "global_work_size")
        }
        _ => (cl::CL_OUT_OF_RESOURCES, ""),
    };
    let account = Some(last_error()).filter(|text| !text.is_empty());
    error!(
        code,
        parameter,
        "the driver gave {} in {}",
        result_name(result),
        account.as_deref().unwrap_or(entry)
    )
}

/// What the driver says of this thread's last failed call.
pub fn last_error() -> String {
    // SAFETY: the handle is the driver's.
    DRIVER.get().map(|driver| unsafe { tables().last_error(driver.0) }).unwrap_or_default()
}

/// Runs a query of the kind that is called once for the count and once for the items.
fn list_of<T: Clone>(blank: T, query: impl Fn(&mut u32, *mut T) -> Result<()>) -> Result<Vec<T>> {
    let mut count = 0;
    query(&mut count, std::ptr::null_mut())?;
    let mut items = vec![blank; count as usize];
    if count > 0 {
        query(&mut count, items.as_mut_ptr())?;
    }
    items.truncate(count as usize);
    Ok(items)
}

/// A `pNext` value that points at `structure`, or null.
fn chain_if<T>(present: bool, structure: &mut T) -> *mut c_void {
    if present { std::ptr::from_mut(structure).cast() } else { std::ptr::null_mut() }
}

/// A structure that is zero but for its `stype` and the given fields.
macro_rules! typed {
    ($type:ident, $stype:ident $(, $field:ident: $value:expr)* $(,)?) => {
        $type { stype: $stype, $($field: $value,)* ..Default::default() }
    };
}
use typed;
