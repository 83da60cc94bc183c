//! The C interface. Each entry point is a Rust function with the name that Level Zero gives it;
//! [`entry`] converts its arguments and result, and [`tables`] hands it to the loader.
#![allow(non_snake_case)]
// The specification fixes the parameter lists.
#![allow(clippy::too_many_arguments)]

mod append;
mod chain;
mod context;
mod device;
mod driver;
mod entry;
mod event;
mod graph;
mod handle;
mod image;
mod ipc;
mod kernel;
mod launch;
mod memory;
mod module;
mod mutable;
mod pointer;
mod queue;
mod requirements;
mod slots;
mod status;
mod sysman;
mod tables;
mod virtual_memory;

/// What every file of entry points uses.
mod prelude {
    pub use super::chain::*;
    pub use super::handle::{Handle, Object};
    pub use super::pointer::*;
    pub use super::status::{ApiError, Result, ResultExt, check_enum, check_flags, ensure};
    pub use crate::core::*;
    pub use level_zero_sys::zeolite::*;
    pub use level_zero_sys::*;
    pub use std::ffi::{CStr, c_char, c_void};
    pub use std::sync::Arc;
}
