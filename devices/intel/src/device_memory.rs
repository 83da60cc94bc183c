//! Allocations in a card's own memory. Small ones share blocks, since a buffer takes at least
//! 64 KiB and, on `i915`, an entry in every submission.

use crate::gpu::IntelGpu;
use crate::memory::{GemBuffer, HostMapping, PAGE_TABLE_BYTES};
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use zeolite_hal::{Error, Memory, Result};
use zeolite_process::lock;

const SMALLEST_SLOT: u64 = 256;
/// Above this, rounding up to a power of two wastes more than a buffer of its own does.
const LARGEST_SLOT: u64 = 128 << 10;

/// A buffer, at addresses that nothing on the host can have.
struct Block {
    gpu: Arc<IntelGpu>,
    address: u64,
    _reservation: HostMapping,
}

impl Block {
    fn new(gpu: &Arc<IntelGpu>, size: u64, align: u64) -> Result<Self> {
        if size.max(align) > gpu.info.memory.bytes {
            return Err(Error::OutOfDeviceMemory);
        }
        let align = align.max(PAGE_TABLE_BYTES);
        let reservation =
            HostMapping::reservation(size.next_multiple_of(PAGE_TABLE_BYTES) + align)?;
        let address = reservation.address.next_multiple_of(align);
        let buffer = GemBuffer::of_device_memory(gpu, address, size)?;
        lock(&gpu.residency).insert(buffer);
        Ok(Self { gpu: gpu.clone(), address, _reservation: reservation })
    }
}

impl Drop for Block {
    fn drop(&mut self) {
        let buffer = lock(&self.gpu.residency).remove(self.address);
        drop(buffer);
    }
}

/// A block that is cut into slots of one size.
struct Slab {
    block: Arc<Block>,
    free: Vec<u64>,
}

pub struct DeviceHeap {
    gpu: Arc<IntelGpu>,
    /// Those with a free slot, by the size of their slots and then by their addresses.
    slabs: Mutex<BTreeMap<(u64, u64), Slab>>,
}

pub struct DeviceMemory {
    address: u64,
    block: Arc<Block>,
    /// Where a slot goes back to, and its size.
    slot: Option<(Arc<DeviceHeap>, u64)>,
}

impl DeviceHeap {
    pub fn new(gpu: Arc<IntelGpu>) -> Arc<Self> {
        Arc::new(Self { gpu, slabs: Mutex::default() })
    }

    pub fn allocate(self: &Arc<Self>, size: u64, align: u64) -> Result<DeviceMemory> {
        if size.max(align) > LARGEST_SLOT {
            let block = Arc::new(Block::new(&self.gpu, size.max(1), align)?);
            return Ok(DeviceMemory { address: block.address, block, slot: None });
        }
        let size = size.max(align).max(SMALLEST_SLOT).next_power_of_two();
        let mut slabs = lock(&self.slabs);
        let key = slabs.range((size, 0)..(size + 1, 0)).next().map(|entry| *entry.0);
        let mut slab =
            key.and_then(|key| slabs.remove(&key)).map_or_else(|| self.slab(size), Ok)?;
        let (address, block) = (slab.free.pop(), slab.block.clone());
        if !slab.free.is_empty() {
            slabs.insert((size, block.address), slab);
        }
        let address = address.ok_or(Error::OutOfDeviceMemory)?;
        Ok(DeviceMemory { address, block, slot: Some((self.clone(), size)) })
    }

    fn slab(&self, slot_bytes: u64) -> Result<Slab> {
        let block = Arc::new(Block::new(&self.gpu, PAGE_TABLE_BYTES, 1)?);
        let slots = (0..PAGE_TABLE_BYTES / slot_bytes).rev();
        Ok(Slab { free: slots.map(|slot| block.address + slot * slot_bytes).collect(), block })
    }

    /// An empty slab is kept only if no other has room for such a slot.
    fn free(&self, memory: &DeviceMemory, size: u64) {
        let (mut slabs, key) = (lock(&self.slabs), (size, memory.block.address));
        let slab =
            slabs.entry(key).or_insert(Slab { block: memory.block.clone(), free: Vec::new() });
        slab.free.push(memory.address);
        let is_empty = slab.free.len() as u64 * size == PAGE_TABLE_BYTES;
        if is_empty && slabs.range((size, 0)..(size + 1, 0)).nth(1).is_some() {
            slabs.remove(&key);
        }
    }
}

impl Memory for DeviceMemory {
    fn address(&self) -> u64 {
        self.address
    }

    fn leaves_host_addresses_free(&self) -> bool {
        true
    }
}

impl Drop for DeviceMemory {
    fn drop(&mut self) {
        if let Some((heap, size)) = &self.slot {
            heap.free(self, *size);
        }
    }
}
