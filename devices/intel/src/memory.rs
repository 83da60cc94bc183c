//! Buffers of the kernel driver, and the host's address space that they take.

use crate::gpu::IntelGpu;
use crate::kernel_driver::{Backing, Binding, KernelDriver};
use nix::sys::mman::{MapFlags, ProtFlags, mmap_anonymous, munmap};
use std::num::NonZeroUsize;
use std::ops::Range;
use std::ptr::NonNull;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use zeolite_hal::{Error, Result};

pub const PAGE_BYTES: u64 = 4096;
/// Xe-HPG's own memory has pages of this size.
pub const DEVICE_PAGE_BYTES: u64 = 64 << 10;
/// What one page table maps. Before Linux 6.2 it cannot have pages of both sizes.
pub const PAGE_TABLE_BYTES: u64 = 2 << 20;
const CACHE_LINE_BYTES: u64 = 64;

pub fn whole_pages(bytes: Range<u64>) -> Range<u64> {
    bytes.start / PAGE_BYTES * PAGE_BYTES..bytes.end.next_multiple_of(PAGE_BYTES)
}

/// The GPU writes whole cache lines back, over whatever else the host keeps in them. And since each
/// batch binds all memory, pages that cannot be bound would fail every launch.
pub fn check_import(gpu: &IntelGpu, range: Range<u64>) -> Result<()> {
    let what = if !(range.start | range.end).is_multiple_of(CACHE_LINE_BYTES) {
        format!("host memory that is not in whole lines of {CACHE_LINE_BYTES} bytes")
    } else if !gpu.driver.can_bind(whole_pages(range)) {
        "host memory that is read-only or cannot be pinned".into()
    } else {
        return Ok(());
    };
    Err(Error::Unsupported(what))
}

pub struct GemBuffer {
    driver: Arc<dyn KernelDriver>,
    handle: u32,
    pub addresses: Range<u64>,
    /// For device memory, the GPU's total that it is a part of.
    allocated_bytes: Option<Arc<AtomicU64>>,
}

impl GemBuffer {
    /// The host's pages from `host` on, at the GPU's `addresses`.
    ///
    /// # Safety
    /// The pages stay mapped, and the GPU may write to them, until this is dropped.
    pub unsafe fn of_host_pages(
        driver: &Arc<dyn KernelDriver>,
        addresses: Range<u64>,
        host: u64,
    ) -> Result<Self> {
        let backing = Backing::HostPages { address: host };
        // SAFETY: the caller's promise.
        let handle = unsafe { driver.create_buffer(addresses.clone(), backing) }?;
        Ok(Self { driver: driver.clone(), handle, addresses, allocated_bytes: None })
    }

    /// The kernel drivers would give out more than the GPU has, and fail a later launch instead.
    pub fn of_device_memory(gpu: &IntelGpu, start: u64, size: u64) -> Result<Self> {
        let (size, total) = (size.next_multiple_of(DEVICE_PAGE_BYTES), &gpu.allocated_bytes);
        let add = |old: u64| old.checked_add(size).filter(|&new| new <= gpu.info.memory.bytes);
        total.fetch_update(Relaxed, Relaxed, add).map_err(|_| Error::OutOfDeviceMemory)?;
        let addresses = start..start + size;
        // SAFETY: there are no host pages.
        let handle = unsafe { gpu.driver.create_buffer(addresses.clone(), Backing::DeviceMemory) };
        let handle = handle.inspect_err(|_| _ = total.fetch_sub(size, Relaxed))?;
        Ok(Self {
            driver: gpu.driver.clone(),
            handle,
            addresses,
            allocated_bytes: Some(total.clone()),
        })
    }

    pub fn is_device_memory(&self) -> bool {
        self.allocated_bytes.is_some()
    }

    pub fn size(&self) -> u64 {
        self.addresses.end - self.addresses.start
    }

    pub fn binding(&self) -> Binding {
        Binding { handle: self.handle, address: self.addresses.start }
    }

    /// What is left of host pages at their own addresses, without those in `gap`. A kernel that is
    /// running goes on seeing that.
    pub fn without(mut self, gap: &Range<u64>) -> Vec<Result<Self>> {
        let Range { start, end } = self.addresses;
        let gap = gap.start.max(start)..gap.end.min(end);
        let parts = [start..gap.start, gap.end..end].into_iter().filter(|part| !part.is_empty());
        if !self.driver.has_one_address_space() {
            // SAFETY: the promise for the whole holds for its parts.
            let wrap = |part: Range<u64>| unsafe {
                Self::of_host_pages(&self.driver, part.clone(), part.start)
            };
            return parts.map(wrap).collect();
        }
        self.addresses = gap;
        let (driver, handle) = (&self.driver, self.handle);
        let part =
            |addresses| Self { driver: driver.clone(), handle, addresses, allocated_bytes: None };
        parts.map(part).map(Ok).collect()
    }
}

impl Drop for GemBuffer {
    fn drop(&mut self) {
        self.driver.destroy_buffer(self.addresses.clone(), self.handle);
        if let Some(total) = &self.allocated_bytes {
            total.fetch_sub(self.size(), Relaxed);
        }
    }
}

/// An anonymous mapping of our own.
pub struct HostMapping {
    pub address: u64,
    len: usize,
}

impl HostMapping {
    fn new(len: u64, protection: ProtFlags, flags: MapFlags) -> Result<Self> {
        let len = NonZeroUsize::new(len as usize).ok_or(Error::OutOfDeviceMemory)?;
        // SAFETY: the kernel chooses the address, so nothing is replaced.
        let start = unsafe { mmap_anonymous(None, len, protection, MapFlags::MAP_PRIVATE | flags) };
        let address = start.map_err(|_| Error::OutOfDeviceMemory)?.as_ptr() as u64;
        Ok(Self { address, len: len.get() })
    }

    /// Zeroed pages.
    pub fn pages(len: u64) -> Result<Self> {
        Self::new(len, ProtFlags::PROT_READ | ProtFlags::PROT_WRITE, MapFlags::empty())
    }

    /// Addresses at which the host will have nothing.
    pub fn reservation(len: u64) -> Result<Self> {
        Self::new(len, ProtFlags::PROT_NONE, MapFlags::MAP_NORESERVE)
    }
}

impl Drop for HostMapping {
    fn drop(&mut self) {
        if let Some(start) = NonNull::new(self.address as *mut _) {
            // SAFETY: this is our own mapping, and its owner has outlived the batches that used it.
            let _ = unsafe { munmap(start, self.len) };
        }
    }
}

/// Zeroed host pages of the device's own, for code, commands or data on its way.
pub struct OwnBuffer {
    buffer: GemBuffer,
    pages: HostMapping,
}

impl OwnBuffer {
    pub fn new(gpu: &IntelGpu, len: usize) -> Result<Self> {
        let len = (len as u64).max(1).next_multiple_of(PAGE_BYTES);
        let pages = HostMapping::pages(len)?;
        let start = pages.address;
        // SAFETY: the buffer is dropped before the pages.
        let buffer = unsafe { GemBuffer::of_host_pages(&gpu.driver, start..start + len, start) }?;
        Ok(Self { buffer, pages })
    }

    pub fn holds(&self, len: usize) -> bool {
        self.pages.len >= len
    }

    pub fn address(&self) -> u64 {
        self.pages.address
    }

    pub fn binding(&self) -> Binding {
        self.buffer.binding()
    }

    pub fn bytes(&mut self) -> &mut [u8] {
        // SAFETY: the mapping is ours, and nothing calls this while a batch that writes to it runs.
        unsafe { std::slice::from_raw_parts_mut(self.pages.address as *mut u8, self.pages.len) }
    }
}
