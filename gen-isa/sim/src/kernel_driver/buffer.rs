//! The memory that a kernel driver allocates. Each buffer is a part of the node's file, so its offset
//! there is the one at which a program maps it.

use kmd_abi::{Errno, Result};
use std::ffi::c_int;

#[derive(Debug)]
pub struct Buffer {
    /// Our own mapping, which has nothing to do with the buffer's address on the GPU.
    pub host: u64,
    pub size: u64,
    pub offset: u64,
    pub is_in_device_memory: bool,
}

/// How much of the file has been given out. Offsets are never used again.
#[derive(Default)]
pub struct NodeFile(u64);

impl NodeFile {
    /// `size` is a multiple of the page size.
    pub fn allocate(
        &mut self,
        file: c_int,
        size: u64,
        is_in_device_memory: bool,
    ) -> Result<Buffer> {
        // Drivers take an offset of zero for none.
        let offset = self.0.max(crate::memory::PAGE_BYTES);
        let end = offset.checked_add(size).and_then(|end| i64::try_from(end).ok());
        let protection = libc::PROT_READ | libc::PROT_WRITE;
        // SAFETY: the file is a node, and the kernel chooses the address.
        let host = unsafe {
            Errno::result(libc::ftruncate(file, end.ok_or(Errno::E2BIG)?))?;
            libc::mmap(
                std::ptr::null_mut(),
                size as _,
                protection,
                libc::MAP_SHARED,
                file,
                offset as _,
            )
        };
        if host == libc::MAP_FAILED {
            return Err(Errno::ENOMEM);
        }
        self.0 = offset + size;
        Ok(Buffer { host: host as u64, size, offset, is_in_device_memory })
    }
}

impl Drop for Buffer {
    fn drop(&mut self) {
        // SAFETY: the mapping is ours, and each address space that leads to it keeps this alive.
        unsafe {
            libc::madvise(self.host as *mut _, self.size as usize, libc::MADV_REMOVE);
            libc::munmap(self.host as *mut _, self.size as usize);
        }
    }
}
