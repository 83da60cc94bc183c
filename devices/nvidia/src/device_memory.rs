//! Device memory. `cuMemFree` waits for every kernel that is running, so freed blocks are kept
//! for the allocations that follow: all of them while the GPU is busy, and some after that.

use crate::cuda::{call, fetch};
use crate::gpu::NvidiaGpu;
use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use zeolite_hal::{Error, Memory, Result};
use zeolite_process::lock;

/// What `cuMemAlloc` promises.
const BLOCK_ALIGN: u64 = 256;
/// A gap after a block keeps a pointer to its end from being the start of the next, which would
/// cost kernels their no-alias variants. CUDA rounds large blocks up to 2 MiB, so sizes that are
/// multiples of the first figure get a gap only from the second on.
const COSTLY_GAP: [u64; 2] = [1 << 20, 64 << 20];
const MAX_SPARE_BLOCKS: usize = 256;
/// Other programs, and CUDA code in this one, go without what is kept.
const SPARE_SHARE: u64 = 64;

pub struct DeviceHeap {
    gpu: Arc<NvidiaGpu>,
    /// The oldest first.
    spare: Mutex<VecDeque<Block>>,
    is_trim_due: AtomicBool,
}

#[derive(Clone, Copy)]
struct Block {
    start: u64,
    size: u64,
}

pub struct DeviceMemory {
    heap: Arc<DeviceHeap>,
    block: Block,
    address: u64,
}

fn total(blocks: &VecDeque<Block>) -> u64 {
    blocks.iter().map(|block| block.size).sum()
}

impl DeviceHeap {
    pub fn new(gpu: Arc<NvidiaGpu>) -> Arc<Self> {
        Arc::new(Self { gpu, spare: Mutex::default(), is_trim_due: false.into() })
    }

    pub fn allocate(self: &Arc<Self>, size: u64, align: u64) -> Result<DeviceMemory> {
        let rounded = |gap: bool| {
            let padded =
                size.max(1).checked_add(align.saturating_sub(BLOCK_ALIGN) + u64::from(gap));
            let size = padded.and_then(|size| size.checked_next_multiple_of(BLOCK_ALIGN));
            size.ok_or(Error::OutOfDeviceMemory)
        };
        let size = rounded(!size.is_multiple_of(COSTLY_GAP[0]) || size >= COSTLY_GAP[1])?;
        let block = match self.reuse(size).map_or_else(|| self.fresh(size), Ok) {
            Err(Error::OutOfDeviceMemory) => {
                self.trim(0);
                self.fresh(rounded(false)?)
            }
            outcome => outcome,
        }?;
        Ok(DeviceMemory { heap: self.clone(), block, address: block.start.next_multiple_of(align) })
    }

    pub fn free_bytes(&self) -> Result<u64> {
        let cuda = self.gpu.enter()?;
        // SAFETY: both results have a place.
        let free: u64 = unsafe { fetch!(cuda, cuMemGetInfo_v2(&mut 0)) }?;
        Ok(free + total(&lock(&self.spare)))
    }

    fn reuse(&self, size: u64) -> Option<Block> {
        let mut spare = lock(&self.spare);
        let fits = |block: &Block| block.size >= size && block.size - size <= size / 8;
        let index = spare.iter().rposition(fits)?;
        spare.remove(index)
    }

    fn fresh(&self, size: u64) -> Result<Block> {
        let cuda = self.gpu.enter()?;
        // SAFETY: takes a number.
        Ok(Block { start: unsafe { fetch!(cuda, cuMemAlloc_v2(size)) }?, size })
    }

    fn keep(self: &Arc<Self>, block: Block) {
        let limit = self.gpu.info.memory.bytes / SPARE_SHARE;
        match block.size > limit {
            // It goes first, so that it pushes no others out.
            true => lock(&self.spare).push_front(block),
            false => lock(&self.spare).push_back(block),
        }
        if !self.is_trim_due.swap(true, Ordering::SeqCst) {
            let heap = self.clone();
            self.gpu.idle.run(0, move || {
                heap.is_trim_due.store(false, Ordering::SeqCst);
                heap.trim(limit);
            });
        }
    }

    fn trim(&self, bytes: u64) {
        let mut spare = lock(&self.spare);
        let (mut left, mut surplus) = (total(&spare), Vec::new());
        while (spare.len() > MAX_SPARE_BLOCKS || left > bytes)
            && let Some(block) = spare.pop_front()
        {
            left -= block.size;
            surplus.push(block);
        }
        drop(spare);
        surplus.into_iter().for_each(|block| self.free(block));
    }

    fn free(&self, block: Block) {
        // SAFETY: the block is ours, and nothing uses it any more.
        self.gpu.release(|cuda| unsafe { call!(cuda, cuMemFree_v2(block.start)) });
    }
}

impl Drop for DeviceHeap {
    fn drop(&mut self) {
        self.trim(0);
    }
}

impl Memory for DeviceMemory {
    fn address(&self) -> u64 {
        self.address
    }
}

impl Drop for DeviceMemory {
    fn drop(&mut self) {
        self.heap.keep(self.block);
    }
}
