//! Host pages as buffers of the kernel driver.

use crate::gpu::{IntelGpu, failure};
use kmd_abi::i915::{Binding, I915};
use nix::sys::mman::{MapFlags, ProtFlags, mmap_anonymous, munmap};
use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::ops::Range;
use std::ptr::NonNull;
use std::sync::Arc;
use zeolite_hal::{Error, Memory, Result};
use zeolite_process::lock;

pub const PAGE_BYTES: usize = 4096;

struct GemBuffer {
    i915: Arc<I915>,
    binding: Binding,
}

impl GemBuffer {
    fn wrap(i915: &Arc<I915>, pages: Range<u64>) -> Result<Self> {
        let handle = i915.wrap_host_pages(pages.start, pages.end - pages.start).map_err(failure)?;
        Ok(Self { i915: i915.clone(), binding: Binding { handle, address: pages.start } })
    }
}

impl Drop for GemBuffer {
    fn drop(&mut self) {
        let _ = self.i915.0.close_buffer(self.binding.handle);
    }
}

/// Zeroed pages of the device's own, for code, commands or scratch space.
pub struct OwnBuffer {
    buffer: GemBuffer,
    pages: UserptrPages,
}

struct UserptrPages {
    address: usize,
    len: usize,
}

impl Drop for UserptrPages {
    fn drop(&mut self) {
        if let Some(start) = NonNull::new(self.address as *mut _) {
            // SAFETY: this is our own mapping, and its owner has outlived the batches that used it.
            let _ = unsafe { munmap(start, self.len) };
        }
    }
}

impl OwnBuffer {
    pub fn new(gpu: &IntelGpu, len: usize) -> Result<Self> {
        let len = len.max(1).next_multiple_of(PAGE_BYTES);
        let size = NonZeroUsize::new(len).ok_or(Error::OutOfDeviceMemory)?;
        let protection = ProtFlags::PROT_READ | ProtFlags::PROT_WRITE;
        // SAFETY: the kernel chooses the address, so nothing is replaced.
        let start = unsafe { mmap_anonymous(None, size, protection, MapFlags::MAP_PRIVATE) };
        let pages = UserptrPages {
            address: start.map_err(|_| Error::OutOfDeviceMemory)?.as_ptr() as usize,
            len,
        };
        let start = pages.address as u64;
        Ok(Self { buffer: GemBuffer::wrap(&gpu.i915, start..start + len as u64)?, pages })
    }

    /// Keeps the buffer in `slot` if it is long enough, and otherwise puts a new one there.
    pub fn at_least<'a>(
        slot: &'a mut Option<Self>,
        gpu: &IntelGpu,
        len: usize,
    ) -> Result<&'a mut Self> {
        let kept = slot.take().filter(|buffer| buffer.pages.len >= len);
        Ok(slot.insert(kept.map_or_else(|| Self::new(gpu, len), Ok)?))
    }

    pub fn binding(&self) -> Binding {
        self.buffer.binding
    }

    pub fn bytes(&mut self) -> &mut [u8] {
        // SAFETY: the mapping is ours, and whoever submits a batch with it keeps it borrowed until
        // the batch has ended.
        unsafe { std::slice::from_raw_parts_mut(self.pages.address as *mut u8, self.pages.len) }
    }
}

/// The application's memory. A kernel may follow any pointer, so each batch binds all of it.
#[derive(Default)]
pub struct Residency {
    /// How often each range of pages is mapped. Ranges may overlap.
    mapped: BTreeMap<(u64, u64), usize>,
    /// Bindings may not, so there is one for each run of overlapping ranges.
    buffers: BTreeMap<(u64, u64), GemBuffer>,
}

impl Residency {
    pub fn bindings(&mut self, i915: &Arc<I915>) -> Result<Vec<Binding>> {
        let mut runs: Vec<(u64, u64)> = Vec::new();
        for &(start, end) in self.mapped.keys() {
            match runs.last_mut() {
                Some(run) if start < run.1 => run.1 = run.1.max(end),
                _ => runs.push((start, end)),
            }
        }
        self.buffers.retain(|run, _| runs.binary_search(run).is_ok());
        for run in runs {
            if let std::collections::btree_map::Entry::Vacant(entry) = self.buffers.entry(run) {
                entry.insert(GemBuffer::wrap(i915, run.0..run.1)?);
            }
        }
        Ok(self.buffers.values().map(|buffer| buffer.binding).collect())
    }
}

/// Keeps pages resident until it is dropped.
pub struct ResidentRange {
    gpu: Arc<IntelGpu>,
    pages: (u64, u64),
}

impl ResidentRange {
    pub fn new(gpu: Arc<IntelGpu>, pages: Range<u64>) -> Self {
        let pages = (pages.start, pages.end);
        *lock(&gpu.residency).mapped.entry(pages).or_default() += 1;
        Self { gpu, pages }
    }
}

impl Memory for ResidentRange {
    fn address(&self) -> u64 {
        self.pages.0
    }
}

impl Drop for ResidentRange {
    fn drop(&mut self) {
        let mut residency = lock(&self.gpu.residency);
        let Residency { mapped, buffers } = &mut *residency;
        if let Some(count @ 2..) = mapped.remove(&self.pages) {
            mapped.insert(self.pages, count - 1);
        } else if let Some((&run, _)) = buffers.range(..=(self.pages.0, u64::MAX)).next_back()
            && run.1 > self.pages.0
        {
            // Other pages may soon be at these addresses.
            buffers.remove(&run);
        }
    }
}
