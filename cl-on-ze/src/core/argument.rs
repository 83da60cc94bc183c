//! The value of a kernel's argument.

use super::{Access, Buffer, Device, MemoryUse, Resources, Sampler};
use crate::{Result, ze};
use opencl_sys::*;
use smallvec::SmallVec;
use std::sync::{Arc, Weak};

#[derive(Clone)]
pub enum ArgumentValue {
    Bytes(SmallVec<[u8; 16]>),
    /// One that is no buffer's.
    Pointer(usize),
    Buffer(ArgumentMemory),
    Local(usize),
    /// The driver's image must not outlive its memory either.
    Image(ArgumentMemory),
    Sampler(Resources),
}

#[derive(Clone)]
pub struct ArgumentMemory {
    /// OpenCL forbids a kernel to keep its buffers alive.
    pub(super) buffer: Weak<Buffer>,
    pub(super) reach: MemoryUse,
}

impl ArgumentMemory {
    fn of(buffer: &Arc<Buffer>) -> Self {
        let access =
            if buffer.flags & CL_MEM_READ_ONLY == 0 { Access::Write } else { Access::Read };
        let reach = MemoryUse::new(buffer.address, Some(buffer.size), access);
        Self { buffer: Arc::downgrade(buffer), reach }
    }
}

impl ArgumentValue {
    pub fn buffer(buffer: &Arc<Buffer>) -> Self {
        Self::Buffer(ArgumentMemory::of(buffer))
    }

    pub fn image(memory: &Arc<Buffer>) -> Result<Self> {
        memory.image.as_ref().ok_or_else(|| {
            error!(
                CL_INVALID_MEM_OBJECT,
                "arg_value", "it is a buffer, and the argument is an image"
            )
        })?;
        Ok(Self::Image(ArgumentMemory::of(memory)))
    }

    pub fn sampler(sampler: &Sampler) -> Self {
        Self::Sampler(sampler.resources.clone())
    }

    pub(super) fn memory(&self) -> Option<&Weak<Buffer>> {
        match self {
            Self::Buffer(memory) | Self::Image(memory) => Some(&memory.buffer),
            _ => None,
        }
    }

    pub(super) fn apply(
        &self,
        instance: &mut ze::ZeKernel,
        device: &Device,
        index: usize,
    ) -> Result<()> {
        match self {
            Self::Image(memory) => {
                match memory.buffer.upgrade().as_ref().and_then(|it| it.image.as_ref()) {
                    Some(image) => {
                        instance.set_argument(index, &image.resources.on(device)?.argument())
                    }
                    // A launch reports that it has been released.
                    None => Ok(()),
                }
            }
            Self::Sampler(all) => instance.set_argument(index, &all.on(device)?.argument()),
            Self::Bytes(bytes) => instance.set_argument(index, bytes),
            Self::Pointer(address) => instance.set_argument(index, &address.to_ne_bytes()),
            Self::Buffer(memory) => {
                instance.set_argument(index, &memory.reach.address.to_ne_bytes())
            }
            Self::Local(size) => instance.set_local_argument(index, *size),
        }
    }
}
