//! Bounds-checked memory. All spaces share one address range, in which objects lie far apart.

use super::{Fault, Step};
use std::ops::Range;
use zeolite_ir::Space;

/// An address holds its object's number above these bits. The object starts in the middle of its
/// range, so a pointer that strays to either side still names it.
const RANGE_BITS: u32 = 40;
const START: u64 = 1 << (RANGE_BITS - 1);

struct Object {
    space: Space,
    bytes: Vec<u8>,
}

#[derive(Default)]
pub struct Memory {
    objects: Vec<Option<Object>>,
    free: Vec<usize>,
}

fn object_index(address: u64) -> usize {
    ((address >> RANGE_BITS) as usize).wrapping_sub(1)
}

impl Memory {
    /// Returns the new object's address, which has any alignment that a kernel can ask for.
    pub fn allocate(&mut self, space: Space, bytes: Vec<u8>) -> u64 {
        let index = self.free.pop().unwrap_or_else(|| {
            self.objects.push(None);
            self.objects.len() - 1
        });
        self.objects[index] = Some(Object { space, bytes });
        (index as u64 + 1) << RANGE_BITS | START
    }

    pub(super) fn release(&mut self, address: u64) {
        self.objects[object_index(address)] = None;
        self.free.push(object_index(address));
    }

    /// The whole object that `address` points into.
    ///
    /// # Panics
    /// If there is none.
    pub fn bytes(&self, address: u64) -> &[u8] {
        &self.object(address).expect("the address is that of an object").bytes
    }

    fn object(&self, address: u64) -> Option<&Object> {
        self.objects.get(object_index(address))?.as_ref()
    }

    /// Where a generic pointer points. Constant memory is a part of global memory.
    pub(super) fn space_of(&self, address: u64) -> Option<Space> {
        let space = self.object(address)?.space;
        Some(if space == Space::Constant { Space::Global } else { space })
    }

    fn range(&self, place: MemoryAccess) -> Step<Range<usize>> {
        let MemoryAccess { through, address, size, align } = place;
        let fault = |why: String| Fault(format!("{size} bytes at {address:#x}: {why}"));
        let object = self.object(address).ok_or_else(|| fault("no object is there".into()))?;
        let reachable = match through {
            Space::Generic => object.space != Space::Argument,
            Space::Global | Space::Constant => self.space_of(address) == Some(Space::Global),
            _ => object.space == through,
        };
        if !reachable {
            return Err(fault(format!("a {through:?} pointer into {:?} memory", object.space)));
        }
        let (offset, length) = ((address % (2 * START)).wrapping_sub(START), object.bytes.len());
        if offset.saturating_add(size) > length as u64 {
            let (offset, space) = (offset as i64, object.space);
            return Err(fault(format!("offset {offset} of a {space:?} object of {length} bytes")));
        }
        if !offset.is_multiple_of(align.into()) {
            return Err(fault(format!("not aligned to {align}")));
        }
        Ok(offset as usize..(offset + size) as usize)
    }

    pub(super) fn read(&self, place: MemoryAccess) -> Step<&[u8]> {
        let range = self.range(place)?;
        Ok(&self.bytes(place.address)[range])
    }

    pub(super) fn write(&mut self, place: MemoryAccess) -> Step<&mut [u8]> {
        let range = self.range(place)?;
        match &mut self.objects[object_index(place.address)] {
            Some(Object { space, bytes }) if !space.is_read_only() => Ok(&mut bytes[range]),
            _ => Err(Fault(format!("a write to read-only memory at {:#x}", place.address))),
        }
    }

    pub(super) fn load(&self, place: MemoryAccess) -> Step<u64> {
        Ok(self.read(place)?.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte)))
    }

    pub(super) fn store(&mut self, place: MemoryAccess, bits: u64) -> Step<()> {
        self.write(place)?.copy_from_slice(&bits.to_le_bytes()[..place.size as usize]);
        Ok(())
    }
}

/// The bytes that an instruction touches, and what it claims of them.
#[derive(Clone, Copy)]
pub(super) struct MemoryAccess {
    pub through: Space,
    pub address: u64,
    pub size: u64,
    pub align: u32,
}
