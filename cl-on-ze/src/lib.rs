//! An OpenCL 3.0 ICD that translates to Level Zero.
//!
//! - [`api`] has the C entry points: each checks its arguments as the specification says.
//! - [`core`] has the OpenCL objects and orders their commands.
//! - [`ze`] owns Level Zero objects, and is the only way to the driver.

mod api;
mod core;
mod handle;
mod ze;

/// An error is an OpenCL error code.
type Result<T> = std::result::Result<T, opencl_sys::cl_int>;

/// Fails with `code` unless the condition holds.
fn ensure(condition: bool, code: opencl_sys::cl_int) -> Result<()> {
    if condition { Ok(()) } else { Err(code) }
}
