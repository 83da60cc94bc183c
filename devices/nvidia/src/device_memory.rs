//! Device and managed memory. `cuMemFree` waits for every kernel that is running, so freed blocks
//! are kept for the allocations that follow: all of them while the GPU is busy, and some after that.

use crate::cuda::{self, call, fetch};
use crate::gpu::NvidiaGpu;
use crate::native::Native;
use std::collections::VecDeque;
use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use zeolite_hal::{Advice, Error, Memory, Operation, Result};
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

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum HeapKind {
    Device,
    Managed,
}

pub struct DeviceHeap {
    gpu: Arc<NvidiaGpu>,
    kind: HeapKind,
    leaves_host_addresses_free: OnceLock<bool>,
    /// The oldest first.
    spare: Mutex<VecDeque<Block>>,
    is_trim_due: AtomicBool,
    /// Held while blocks go back to CUDA, so that an allocation which needs their room can wait.
    trimming: Mutex<()>,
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
    was_advised: AtomicBool,
}

/// Whether the process has an inaccessible, anonymous mapping here. CUDA keeps the addresses of
/// device memory from other uses in that way, but its manual does not say so.
fn is_bare_reservation(address: u64) -> bool {
    let holds = |line: &str| {
        let mut fields = line.split_ascii_whitespace();
        let (start, end) = fields.next()?.split_once('-')?;
        let [start, end] = [start, end].map(|bound| u64::from_str_radix(bound, 16).ok());
        let is_bare = fields.next()? == "---p" && fields.nth(2)? == "0";
        (start?..end?).contains(&address).then_some(is_bare)
    };
    let maps = std::fs::read("/proc/self/maps").unwrap_or_default();
    String::from_utf8_lossy(&maps).lines().find_map(holds).unwrap_or(false)
}

fn total(blocks: &VecDeque<Block>) -> u64 {
    blocks.iter().map(|block| block.size).sum()
}

impl DeviceHeap {
    pub fn new(gpu: Arc<NvidiaGpu>, kind: HeapKind) -> Arc<Self> {
        let (leaves_host_addresses_free, spare, is_trim_due, trimming) = Default::default();
        Arc::new(Self { gpu, kind, leaves_host_addresses_free, spare, is_trim_due, trimming })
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
        let address = block.start.next_multiple_of(align);
        Ok(DeviceMemory { heap: self.clone(), block, address, was_advised: false.into() })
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
        // SAFETY: these take numbers.
        let start = unsafe {
            match self.kind {
                HeapKind::Device => fetch!(cuda, cuMemAlloc_v2(size)),
                HeapKind::Managed => fetch!(cuda, cuMemAllocManaged(size, cuda::ATTACH_GLOBAL)),
            }
        }?;
        Ok(Block { start, size })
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
        let _trimming = lock(&self.trimming);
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

    fn leaves_host_addresses_free(&self) -> bool {
        *self.heap.leaves_host_addresses_free.get_or_init(|| is_bare_reservation(self.address))
    }

    fn prefetch(&self, bytes: Range<u64>) -> Option<Operation> {
        (self.heap.kind == HeapKind::Managed).then(|| Native::Prefetch(bytes).into())
    }

    fn advise(&self, Range { start, end }: Range<u64>, advice: Advice) -> Result<()> {
        if self.heap.kind != HeapKind::Managed {
            return Ok(());
        }
        let (cuda, gpu) = (self.heap.gpu.enter()?, self.heap.gpu.device);
        let (advice, place) = match advice {
            Advice::ReadMostly(true) => (cuda::ADVISE_READ_MOSTLY, gpu),
            Advice::ReadMostly(false) => (cuda::ADVISE_NOT_READ_MOSTLY, gpu),
            Advice::PreferDevice => (cuda::ADVISE_PREFERRED_LOCATION, gpu),
            Advice::PreferHost => (cuda::ADVISE_PREFERRED_LOCATION, cuda::DEVICE_CPU),
            Advice::PreferNeither => (cuda::ADVISE_NO_PREFERRED_LOCATION, gpu),
        };
        self.was_advised.store(true, Ordering::Relaxed);
        // SAFETY: advice changes no contents.
        unsafe { call!(cuda, cuMemAdvise(start, end - start, advice, place)) }
    }
}

impl Drop for DeviceMemory {
    fn drop(&mut self) {
        let Block { start, size } = self.block;
        if *self.was_advised.get_mut() {
            // The block's next user has not asked for it.
            for advice in [Advice::ReadMostly(false), Advice::PreferNeither] {
                let _ = self.advise(start..start + size, advice);
            }
        }
        self.heap.keep(self.block);
    }
}
