//! What a command does.

use super::{Buffer, Device, Kernel};
use crate::Result;
use crate::ze::{NdRange, Pitched, ZeCommandList, ZeEvent};
use std::sync::Arc;

/// An address, with the buffer that it lies in.
pub struct MemoryRef {
    pub address: usize,
    _owner: Option<Arc<Buffer>>,
}

impl MemoryRef {
    /// Memory that the application keeps valid.
    pub fn host(address: usize) -> Self {
        Self { address, _owner: None }
    }

    fn pitched(&self, [row_pitch, slice_pitch]: [usize; 2]) -> Pitched {
        Pitched { address: self.address, row_pitch, slice_pitch }
    }
}

impl Buffer {
    pub fn place(self: &Arc<Self>, offset: usize) -> MemoryRef {
        MemoryRef { address: self.address + offset, _owner: Some(self.clone()) }
    }
}

pub enum CommandBody {
    Marker,
    Copy {
        to: MemoryRef,
        from: MemoryRef,
        size: usize,
    },
    /// Each side has its row and slice pitch.
    CopyBox {
        to: (MemoryRef, [usize; 2]),
        from: (MemoryRef, [usize; 2]),
        extent: [usize; 3],
    },
    Fill {
        to: MemoryRef,
        size: usize,
        pattern: Vec<u8>,
    },
    FillBox {
        to: (MemoryRef, [usize; 2]),
        extent: [usize; 3],
        pattern: Vec<u8>,
    },
    Launch(Arc<Kernel>, NdRange),
}

impl CommandBody {
    pub(super) fn append(
        &self,
        list: &ZeCommandList,
        device: &Device,
        done: Option<&ZeEvent>,
    ) -> Result<()> {
        match self {
            Self::Marker => list.mark(done),
            Self::Copy { to, from, size } => list.copy(to.address, from.address, *size, done),
            Self::CopyBox { to, from, extent } => {
                list.copy_box(to.0.pitched(to.1), from.0.pitched(from.1), *extent, done)
            }
            Self::Fill { to, size, pattern } => list.fill(to.address, *size, pattern, done),
            Self::FillBox { to, extent, pattern } => {
                list.fill_box(to.0.pitched(to.1), *extent, pattern, done)
            }
            Self::Launch(kernel, range) => kernel.launch(list, device, range, done),
        }
    }

    /// The same work, safe from what the application does to its kernel before it runs.
    pub(super) fn detached(self) -> Result<Self> {
        match self {
            Self::Launch(kernel, range) => Ok(Self::Launch(kernel.snapshot()?, range)),
            work => Ok(work),
        }
    }
}
