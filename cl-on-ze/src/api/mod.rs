//! The C entry points. Each is a safe function, in the specification's order of parameters, that
//! checks its arguments and calls `core`. [`entry`] makes C functions of them, and [`client`] is
//! all that touches the application's memory.

mod buffer;
mod build;
mod client;
mod command_buffer;
mod context;
mod device;
mod dispatch;
mod enqueue;
mod entry;
mod event;
mod image;
mod image_transfer;
mod kernel;
mod kernel_info;
mod launch;
mod pipe;
mod platform;
mod program;
mod query;
mod queue;
mod recording;
mod rectangle;
mod sampler;
mod sub_device;
mod svm;
mod transfer;
mod usm;
mod variable;

pub use dispatch::DISPATCH;

/// What nearly every entry point needs.
mod prelude {
    pub(super) use super::client::{In, Out, UserData};
    pub(super) use super::query::{Answer, answer};
    pub(super) use crate::handle::Object;
    pub(super) use crate::{Error, Result, ResultExt};
    pub(super) use opencl_sys::*;
}
