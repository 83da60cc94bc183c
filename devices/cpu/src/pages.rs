//! Anonymous memory mappings.

use nix::sys::mman::{MapFlags, ProtFlags, mmap_anonymous, mprotect, munmap};
use std::ffi::c_void;
use std::num::NonZeroUsize;
use std::ops::Range;
use std::ptr::NonNull;
use zeolite_hal::{Error, Result};

pub const PAGE: usize = 4096;
pub const READ_WRITE: ProtFlags = ProtFlags::PROT_READ.union(ProtFlags::PROT_WRITE);

pub struct AnonymousMapping {
    start: NonNull<c_void>,
    len: usize,
}

// SAFETY: the mapping belongs to no thread, and is only reached through raw pointers.
unsafe impl Send for AnonymousMapping {}
// SAFETY: as above.
unsafe impl Sync for AnonymousMapping {}

impl AnonymousMapping {
    pub fn map(len: usize, protection: ProtFlags) -> Result<Self> {
        let size = NonZeroUsize::new(len).ok_or(Error::OutOfHostMemory)?;
        // SAFETY: the kernel chooses the address, so nothing is replaced.
        let start = unsafe { mmap_anonymous(None, size, protection, MapFlags::MAP_PRIVATE) };
        Ok(Self { start: start.map_err(|_| Error::OutOfHostMemory)?, len })
    }

    pub fn start(&self) -> *mut u8 {
        self.start.as_ptr().cast()
    }

    pub fn protect(&mut self, range: Range<usize>, protection: ProtFlags) -> nix::Result<()> {
        assert!(range.start < range.end && range.end <= self.len);
        // SAFETY: the range lies in our own mapping, to which no reference exists.
        unsafe { mprotect(self.start.byte_add(range.start), range.len(), protection) }
    }
}

impl Drop for AnonymousMapping {
    fn drop(&mut self) {
        // SAFETY: this is our own mapping, and its users have kept `self` alive until now.
        let _ = unsafe { munmap(self.start, self.len) };
    }
}
