//! The GPU's view of memory: what is bound, and no more.

use crate::kernel_driver::Buffer;
use crate::{Fault, Result, ensure};
use kmd_abi::Errno;
use std::ops::Range;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Mutex};

pub const PAGE_BYTES: u64 = 4096;

/// The GPU ignores all but the low 48 bits of an address.
pub fn address_bits(address: u64) -> u64 {
    address & ((1 << 48) - 1)
}

#[derive(Clone, Debug)]
pub struct GpuMapping {
    pub gpu: u64,
    pub host: u64,
    pub size: u64,
    pub is_writable: bool,
    /// What keeps the pages, unless they are the program's own.
    pub buffer: Option<Arc<Buffer>>,
}

impl GpuMapping {
    pub fn is_in_device_memory(&self) -> bool {
        self.buffer.as_ref().is_some_and(|buffer| buffer.is_in_device_memory)
    }

    /// The part that lies in a range of GPU addresses.
    fn within(&self, range: Range<u64>) -> Option<Self> {
        let (gpu, end) = (self.gpu.max(range.start), range.end.min(self.gpu + self.size));
        let host = self.host + (gpu - self.gpu);
        (gpu < end).then(|| Self { gpu, host, size: end - gpu, ..self.clone() })
    }
}

/// The parts of the process's address space that can be written, in order.
pub struct WritablePages(Vec<Range<u64>>);

impl WritablePages {
    pub fn now() -> kmd_abi::Result<Self> {
        let maps = std::fs::read("/proc/self/maps").map_err(|_| Errno::ENOMEM)?;
        let writable = |line: &str| {
            let (range, rest) = line.split_once(' ')?;
            let (start, end) = range.split_once('-').filter(|_| rest.starts_with("rw"))?;
            Some(u64::from_str_radix(start, 16).ok()?..u64::from_str_radix(end, 16).ok()?)
        };
        Ok(Self(String::from_utf8_lossy(&maps).lines().filter_map(writable).collect()))
    }

    pub fn contain(&self, start: u64, size: u64) -> bool {
        let extend = |reached, range: &Range<u64>| {
            if range.contains(&reached) { range.end } else { reached }
        };
        self.0.iter().fold(start, extend) >= start + size
    }
}

/// In order of GPU address.
#[derive(Clone, Default)]
pub struct GpuAddressSpace(Vec<GpuMapping>);

/// Bindings that may change while a batch runs. Each command sees those that were there at its start.
pub type SharedAddressSpace = Arc<Mutex<Arc<GpuAddressSpace>>>;

impl GpuAddressSpace {
    /// Fails as the kernel does where buffers overlap, or their pages are gone.
    ///
    /// # Safety
    /// Host pages that are mapped now stay so, and may be written, while a batch uses them.
    pub unsafe fn new(mut mappings: Vec<GpuMapping>) -> kmd_abi::Result<Self> {
        mappings.sort_by_key(|mapping| mapping.gpu);
        if mappings.windows(2).any(|pair| pair[0].gpu + pair[0].size > pair[1].gpu) {
            return Err(Errno::EINVAL);
        }
        for GpuMapping { host, size, .. } in mappings.iter().filter(|one| one.buffer.is_none()) {
            // SAFETY: an asynchronous `msync` does nothing but check that the pages are mapped.
            if unsafe { libc::msync(*host as *mut _, *size as usize, libc::MS_ASYNC) } != 0 {
                return Err(Errno::EFAULT);
            }
        }
        Ok(Self(mappings))
    }

    /// Unbinds whatever is in a range, and binds `new` over the whole of it.
    ///
    /// # Safety
    /// As for [`Self::new`].
    pub unsafe fn replace(&mut self, range: Range<u64>, new: Option<GpuMapping>) {
        let first = self.0.partition_point(|mapping| mapping.gpu + mapping.size <= range.start);
        let end = self.0.partition_point(|mapping| mapping.gpu < range.end);
        let touched = &self.0[first..end];
        let before = touched.first().and_then(|mapping| mapping.within(0..range.start));
        let after = touched.last().and_then(|mapping| mapping.within(range.end..u64::MAX));
        self.0.splice(first..end, [before, new, after].into_iter().flatten());
    }

    /// The host address of a GPU address, and how many bytes follow it in its buffer.
    fn translate(&self, address: u64, writes: bool) -> Result<(*mut u8, usize)> {
        let address = address_bits(address);
        let after = self.0.partition_point(|mapping| mapping.gpu <= address);
        let found = self.0[..after].last().filter(|mapping| address - mapping.gpu < mapping.size);
        let mapping =
            found.ok_or_else(|| Fault(format!("the address {address:#x} is not mapped")))?;
        ensure!(mapping.is_writable || !writes, "the address {address:#x} is read-only");
        let offset = address - mapping.gpu;
        Ok(((mapping.host + offset) as *mut u8, (mapping.size - offset) as usize))
    }

    /// Calls `copy` with the host address and the part of `0..length` for each buffer touched.
    fn pieces(
        &self,
        address: u64,
        length: usize,
        writes: bool,
        mut copy: impl FnMut(*mut u8, Range<usize>),
    ) -> Result<()> {
        let mut done = 0;
        while done < length {
            let (host, available) = self.translate(address.wrapping_add(done as u64), writes)?;
            let end = length.min(done + available);
            copy(host, done..end);
            done = end;
        }
        Ok(())
    }

    pub fn read(&self, address: u64, bytes: &mut [u8]) -> Result<()> {
        self.pieces(address, bytes.len(), false, |host, part| {
            // SAFETY: the piece lies in a mapping, which `new` was promised is valid.
            unsafe { host.copy_to(bytes[part.clone()].as_mut_ptr(), part.len()) }
        })
    }

    pub fn write(&self, address: u64, bytes: &[u8]) -> Result<()> {
        self.pieces(address, bytes.len(), true, |host, part| {
            // SAFETY: as in `read`.
            unsafe { host.copy_from(bytes[part.clone()].as_ptr(), part.len()) }
        })
    }

    pub fn dwords<const N: usize>(&self, address: u64) -> Result<[u32; N]> {
        let mut words = [[0; 4]; N];
        self.read(address, words.as_flattened_mut())?;
        Ok(words.map(u32::from_le_bytes))
    }

    /// Atomically replaces a word of four or eight bytes, and returns the old one.
    pub fn update(&self, address: u64, bytes: usize, change: impl Fn(u64) -> u64) -> Result<u64> {
        ensure!(
            address.is_multiple_of(bytes as u64),
            "the {bytes}-byte word at {address:#x} is not aligned"
        );
        let (host, _) = self.translate(address, true)?;
        let (Ok(old) | Err(old)) = if bytes == 8 {
            // SAFETY: an aligned word lies in one page of a valid mapping.
            unsafe { AtomicU64::from_ptr(host.cast()) }
                .fetch_update(SeqCst, SeqCst, |old| Some(change(old)))
        } else {
            // SAFETY: as above.
            unsafe { AtomicU32::from_ptr(host.cast()) }
                .fetch_update(SeqCst, SeqCst, |old| Some(change(old.into()) as u32))
                .map(u64::from)
                .map_err(u64::from)
        };
        Ok(old)
    }
}
