//! The driver's objects. They take checked Rust values, and keep alive whatever they depend on, so
//! a client may destroy them in any order.

mod allocation;
mod command;
mod compiler;
mod context;
mod deadline;
mod device;
mod discover;
mod error;
mod event;
pub mod fill;
mod geometry;
mod image;
mod image_format;
mod kernel;
mod list;
mod loaded_kernel;
mod module;
mod pages;
mod print_buffer;
mod printf;
mod progress;
mod queue;
mod reach;
mod shared_file;
mod variables;
mod virtual_memory;

pub use allocation::{Allocation, MemoryKind};
pub use command::{Action, Command, IndirectGroups};
pub use compiler::inspect;
pub use context::{Context, FreePolicy};
pub use deadline::Deadline;
pub use device::{Device, Driver};
pub use error::{Error, Result};
pub use event::{Event, EventPool, PoolOptions};
pub use geometry::Range;
pub use image::{Image, ImageShape};
pub use image_format::{ImageFormat, Number, Source};
pub use kernel::Kernel;
pub use list::{CommandList, CommandQueue, Fence, QueueGroup, QueueOptions};
pub use module::Module;
pub use pages::{Access, PAGE_BYTES};
pub use print_buffer::PRINT_BUFFER_BYTES;
pub use queue::Priority;
pub use shared_file::SharedName;
pub use virtual_memory::PhysicalMemory;
