//! What a command does.

use super::{Access, Buffer, Context, Device, Kernel, MemoryUse, Recording};
use crate::Result;
use crate::ze::{NdRange, Pitched, ZeCommandList, ZeEvent};
use smallvec::{SmallVec, smallvec};
use std::sync::Arc;

/// An address, with the buffer that it lies in.
pub struct MemoryRef {
    pub address: usize,
    /// The application gave the address.
    is_pointer: bool,
    _owner: Option<Arc<Buffer>>,
}

impl MemoryRef {
    /// Memory that the application keeps valid.
    pub fn host(address: usize) -> Self {
        Self { address, is_pointer: true, _owner: None }
    }

    /// An address that the layer has chosen, which means the same whatever is mapped.
    pub(super) fn own(address: usize) -> Self {
        Self { address, is_pointer: false, _owner: None }
    }
}

/// From the first byte of a box to just past its last.
pub(super) fn box_span([row_pitch, slice_pitch]: [usize; 2], extent: [usize; 3]) -> usize {
    extent[0] + extent[1].saturating_sub(1) * row_pitch + extent[2].saturating_sub(1) * slice_pitch
}

impl Buffer {
    pub fn place(self: &Arc<Self>, offset: usize) -> MemoryRef {
        MemoryRef { address: self.address + offset, is_pointer: false, _owner: Some(self.clone()) }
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
    Replay(Arc<Recording>),
    /// Only moves memory.
    Migrate(Vec<MemoryUse>),
}

impl CommandBody {
    /// Settles which side of a host view each pointer means, as the application enqueues the work.
    pub(super) fn resolve_pointers(&mut self, context: &Context) {
        let (to, from) = match self {
            Self::Copy { to, from, .. } | Self::CopyBox { to: (to, _), from: (from, _), .. } => {
                (to, Some(from))
            }
            Self::Fill { to, .. } | Self::FillBox { to: (to, _), .. } => (to, None),
            _ => return,
        };
        for pointer in from.into_iter().chain([to]).filter(|place| place.is_pointer) {
            *pointer = MemoryRef::own(context.as_host_sees(pointer.address));
        }
    }

    /// What must be on the device before the work runs there. Sources come before destinations.
    pub(super) fn uses(&self) -> SmallVec<[MemoryUse; 8]> {
        let range = |at: &MemoryRef, size, access| MemoryUse::new(at.address, Some(size), access);
        let written_box = |(at, pitches): &(MemoryRef, _), extent: &[usize; 3]| {
            let span = box_span(*pitches, *extent);
            let has_gaps = span != extent.iter().product::<usize>();
            range(at, span, if has_gaps { Access::Write } else { Access::Overwrite })
        };
        match self {
            Self::Marker => smallvec![],
            Self::Copy { to, from, size } => {
                smallvec![range(from, *size, Access::Read), range(to, *size, Access::Overwrite)]
            }
            Self::CopyBox { to, from: (from, pitches), extent } => smallvec![
                range(from, box_span(*pitches, *extent), Access::Read),
                written_box(to, extent)
            ],
            Self::Fill { to, size, .. } => smallvec![range(to, *size, Access::Overwrite)],
            Self::FillBox { to, extent, .. } => smallvec![written_box(to, extent)],
            Self::Launch(kernel, _) => kernel.uses(),
            Self::Replay(recording) => recording.uses[..].into(),
            Self::Migrate(uses) => uses[..].into(),
        }
    }

    pub(super) fn append(
        &self,
        context: &Context,
        list: &ZeCommandList,
        device: &Device,
        done: Option<&ZeEvent>,
    ) -> Result<()> {
        let real = |place: &MemoryRef| context.address_for_copies(place.address, device);
        let pitched = |&(ref place, [row_pitch, slice_pitch]): &(MemoryRef, [usize; 2])| {
            real(place).map(|address| Pitched { address, row_pitch, slice_pitch })
        };
        match self {
            Self::Marker | Self::Migrate(_) => list.mark(done),
            Self::Copy { to, from, size } => list.copy(real(to)?, real(from)?, *size, done),
            Self::CopyBox { to, from, extent } => {
                list.copy_box(pitched(to)?, pitched(from)?, *extent, done)
            }
            Self::Fill { to, size, pattern } => list.fill(real(to)?, *size, pattern, done),
            Self::FillBox { to, extent, pattern } => {
                list.fill_box(pitched(to)?, *extent, pattern, done)
            }
            Self::Launch(kernel, range) => kernel.launch(list, device, range, done),
            Self::Replay(recording) => recording.replay(list, done),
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
