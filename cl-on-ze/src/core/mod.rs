//! The OpenCL objects.
//!
//! Commands go straight into a Level Zero list and keep nothing alive that they use. Instead, a
//! buffer or kernel that dies while queues are busy leaves its Level Zero objects with them: see
//! [`Context::drop_when_idle`]. That takes the queues' locks, so no such object may be dropped
//! under a lock. The order of locks is queue, then event or kernel, then [`movable`] memory.
#![forbid(unsafe_code)]

mod argument;
pub mod binary;
mod buffer;
mod command_buffer;
mod context;
mod device;
mod event;
mod failures;
mod image;
mod image_format;
mod kernel;
mod mapping;
mod movable;
mod pipe;
mod platform;
mod program;
mod queue;
mod residency;
mod shared;
mod sub_device;
mod work;

pub use argument::ArgumentValue;
pub use buffer::{Buffer, InitialContents};
pub use command_buffer::{CommandBuffer, Recording};
pub use context::{Context, Destructors, Reporter};
pub use device::Device;
pub use event::Event;
pub use image::{Image, ImageLayout, Resources, Sampler, SamplerModes};
pub use image_format::ImageFormat;
pub use kernel::{DeviceKernel, Kernel};
pub use movable::MemoryUse;
pub use platform::Platform;
pub use program::{Origin, Program};
pub use queue::{Command, Queue};
pub use residency::Access;
pub use shared::{SharedKind, SharedRange};
pub use work::{CommandBody, MemoryRef};

/// The alignment of buffers and shared allocations: that of the largest type, `long16`.
pub const BASE_ALIGN: usize = 128;
