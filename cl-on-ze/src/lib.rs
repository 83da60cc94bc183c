//! An OpenCL 3.0 ICD that translates to Level Zero.
//!
//! - [`api`] has the C entry points: each checks its arguments as the specification says.
//! - [`core`] has the OpenCL objects and orders their commands.
//! - [`ze`] owns Level Zero objects, and is the only way to the driver.

#[macro_use]
mod error;

mod api;
mod core;
mod handle;
mod ze;

use error::{Error, Result, ResultExt};
