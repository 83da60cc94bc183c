//! Host pages as buffers of the kernel driver.

use crate::gpu::IntelGpu;
use crate::kernel_driver::{Binding, KernelDriver};
use nix::sys::mman::{MapFlags, ProtFlags, mmap_anonymous, munmap};
use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::ops::Range;
use std::ptr::NonNull;
use std::sync::Arc;
use zeolite_hal::{Error, Memory, Result};
use zeolite_process::lock;

pub const PAGE_BYTES: usize = 4096;
const CACHE_LINE_BYTES: u64 = 64;

struct GemBuffer {
    driver: Arc<dyn KernelDriver>,
    binding: Binding,
}

impl GemBuffer {
    fn wrap(driver: &Arc<dyn KernelDriver>, pages: Range<u64>) -> Result<Self> {
        let binding = Binding { address: pages.start, handle: driver.wrap_host_pages(pages)? };
        Ok(Self { driver: driver.clone(), binding })
    }
}

impl Drop for GemBuffer {
    fn drop(&mut self) {
        self.driver.close(self.binding.handle);
    }
}

/// The GPU writes whole cache lines back, over whatever else the host keeps in them. And since each
/// batch binds all memory, pages that cannot be bound would fail every launch.
pub fn check_import(gpu: &IntelGpu, range: Range<u64>) -> Result<()> {
    if !(range.start | range.end).is_multiple_of(CACHE_LINE_BYTES) {
        let what = format!("host memory that is not in whole lines of {CACHE_LINE_BYTES} bytes");
        return Err(Error::Unsupported(what));
    }
    let page = PAGE_BYTES as u64;
    let pages = range.start / page * page..range.end.next_multiple_of(page);
    match GemBuffer::wrap(&gpu.driver, pages) {
        Ok(buffer) if gpu.driver.can_bind(buffer.binding.handle) => Ok(()),
        _ => Err(Error::Unsupported("host memory that is read-only or cannot be pinned".into())),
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
        Ok(Self { buffer: GemBuffer::wrap(&gpu.driver, start..start + len as u64)?, pages })
    }

    pub fn holds(&self, len: usize) -> bool {
        self.pages.len >= len
    }

    pub fn binding(&self) -> Binding {
        self.buffer.binding
    }

    pub fn bytes(&mut self) -> &mut [u8] {
        // SAFETY: the mapping is ours, and nothing calls this while a batch that writes to it runs.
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
    pub fn bindings(&mut self, driver: &Arc<dyn KernelDriver>) -> Result<Vec<Binding>> {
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
                entry.insert(GemBuffer::wrap(driver, run.0..run.1)?);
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
