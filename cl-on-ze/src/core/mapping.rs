//! Mapping buffers and images into the host's memory.

use super::buffer::MappedRegion;
use super::work::box_span;
use super::{BASE_ALIGN, Buffer, CommandBody, MemoryRef};
use crate::Result;
use crate::ze::Placement;
use opencl_sys::*;
use std::sync::Arc;
use zeolite_process::lock;

impl Buffer {
    /// From the first byte of a range or a box to just past its last.
    fn span(&self, extent: [usize; 3]) -> usize {
        box_span(self.image.as_ref().map_or([0; 2], |image| image.layout.pitches), extent)
    }

    /// A copy between the object and a mapping of it.
    fn mapped_copy(&self, to: MemoryRef, from: MemoryRef, extent: [usize; 3]) -> CommandBody {
        match self.image.as_ref().map(|image| &image.layout) {
            Some(layout) => CommandBody::CopyBox {
                to: (to, layout.pitches),
                from: (from, layout.pitches),
                extent,
            },
            None => CommandBody::Copy { to, from, size: extent[0] },
        }
    }

    /// Where mappings of the first byte point. One that has gaps, as a box of an image does, cannot
    /// lie in the host's copy of movable memory: the gaps are fetched around it.
    fn host_address(&self, has_gaps: bool) -> Result<usize> {
        if let Some(address) = self.host_pointer.or(self.host_visible.then_some(self.address)) {
            return Ok(address);
        }
        if let Some((parent, offset)) = &self.parent {
            return Ok(parent.host_address(has_gaps)? + offset);
        }
        if self.context.movable.is_tracked && !has_gaps {
            return self.context.address_on_host(self.address);
        }
        Ok(match &mut *lock(&self.staging) {
            Some(staging) => staging.address,
            none => {
                let staging = self.context.ze.allocate(Placement::Host, self.size, BASE_ALIGN);
                none.insert(staging.map_err(|error| error.with_code(CL_MAP_FAILURE))?).address
            }
        })
    }

    /// Maps a range, or a box of an image. `enqueue` gets the work that makes the mapping hold the
    /// data: a copy of the bytes onto themselves, and so nothing, where the host can see them.
    pub fn map(
        self: &Arc<Self>,
        flags: cl_map_flags,
        offset: usize,
        extent: [usize; 3],
        enqueue: impl FnOnce(CommandBody) -> Result<()>,
    ) -> Result<usize> {
        let pointer = self.host_address(self.image.is_some())? + offset;
        let mapped = self.context.begin_mapping(pointer, self.span(extent), flags);
        let work = match flags & CL_MAP_WRITE_INVALIDATE_REGION {
            0 => self.mapped_copy(MemoryRef::own(mapped), self.place(offset), extent),
            _ => CommandBody::Marker,
        };
        enqueue(work).inspect_err(|_| self.context.end_mapping(pointer))?;
        lock(&self.mappings).push(MappedRegion { pointer, offset, extent, flags });
        Ok(pointer)
    }

    /// Ends a mapping. `enqueue` gets the work that writes it back.
    pub fn unmap(
        self: &Arc<Self>,
        pointer: usize,
        enqueue: impl FnOnce(CommandBody) -> Result<()>,
    ) -> Result<()> {
        let mapping = {
            let mut mappings = lock(&self.mappings);
            let index = mappings.iter().rposition(|mapping| mapping.pointer == pointer);
            mappings.remove(index.ok_or_else(|| {
                error!(
                    CL_INVALID_VALUE,
                    "mapped_ptr", "{pointer:#x} is not a mapping of this memory object"
                )
            })?)
        };
        let MappedRegion { offset, extent, flags, .. } = mapping;
        let work = match flags {
            CL_MAP_READ => CommandBody::Marker,
            _ => self.mapped_copy(self.place(offset), MemoryRef::host(pointer), extent),
        };
        enqueue(work).inspect_err(|_| lock(&self.mappings).push(mapping))?;
        self.context.end_mapping(pointer);
        Ok(())
    }

    pub fn map_count(&self) -> usize {
        lock(&self.mappings).len()
    }
}
