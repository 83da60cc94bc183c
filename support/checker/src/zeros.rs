//! Zeroed memory for shadows, which costs nothing until it is touched.

use std::alloc::{self, Layout};

/// From this size on it is a mapping of its own.
const MAPPED_BYTES: usize = 64 << 10;

pub struct Zeros {
    start: *mut u8,
    bytes: usize,
}

// SAFETY: it owns the memory, and hands out only a raw pointer.
unsafe impl Send for Zeros {}
// SAFETY: as above.
unsafe impl Sync for Zeros {}

fn layout(bytes: usize) -> Layout {
    Layout::from_size_align(bytes.max(1), 16).expect("it is small")
}

impl Zeros {
    /// `is_dense` says that most of it will be touched. `None` if the system refuses.
    pub fn new(bytes: u64, is_dense: bool) -> Option<Self> {
        let bytes = bytes as usize;
        if bytes < MAPPED_BYTES {
            // SAFETY: the layout is not empty.
            let start = unsafe { alloc::alloc_zeroed(layout(bytes)) };
            return (!start.is_null()).then(|| Self { start, bytes });
        }
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
        let advice = if is_dense { libc::MADV_HUGEPAGE } else { libc::MADV_NOHUGEPAGE };
        // SAFETY: the mapping is not fixed, and the advice changes no contents.
        unsafe {
            let protection = libc::PROT_READ | libc::PROT_WRITE;
            let start = libc::mmap(std::ptr::null_mut(), bytes, protection, flags, -1, 0);
            (start != libc::MAP_FAILED).then(|| {
                libc::madvise(start, bytes, advice);
                Self { start: start.cast(), bytes }
            })
        }
    }

    pub fn start(&self) -> *mut u8 {
        self.start
    }
}

impl Drop for Zeros {
    fn drop(&mut self) {
        // SAFETY: the memory is freed in the way that it was allocated.
        unsafe {
            match self.bytes < MAPPED_BYTES {
                true => alloc::dealloc(self.start, layout(self.bytes)),
                false => _ = libc::munmap(self.start.cast(), self.bytes),
            }
        }
    }
}
