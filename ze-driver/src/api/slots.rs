//! The memory that handles point at.
//!
//! From Level Zero 1.17 on, a loader may read the driver's tables through any handle, even a stale
//! one. So a handle is the address of a slot that is never freed. The driver itself only computes
//! with that address, so a null, stale, foreign or wrong-kind handle is just an error.

use super::tables::handle_header;
use level_zero_sys::ze_handle_t;
use std::ptr::null_mut;
use std::sync::atomic::{AtomicPtr, Ordering};

/// Each later chunk of slots is twice as large.
const FIRST_CHUNK: usize = 64;
const CHUNKS: usize = 20;

/// The numbered slots of one kind of handle. They take no lock, and so hold across `fork`.
pub struct Slots([AtomicPtr<ze_handle_t>; CHUNKS]);

impl Slots {
    pub const CAPACITY: usize = (FIRST_CHUNK << CHUNKS) - FIRST_CHUNK;

    pub const fn new() -> Self {
        Self([const { AtomicPtr::new(null_mut()) }; CHUNKS])
    }

    /// `number` is below [`Self::CAPACITY`].
    pub fn handle<T>(&self, number: usize) -> *mut T {
        let chunk = (number / FIRST_CHUNK + 1).ilog2() as usize;
        let mut start = self.0[chunk].load(Ordering::Acquire);
        if start.is_null() {
            // Threads that race here each leak a chunk, and all use the first.
            let fresh = vec![handle_header(); FIRST_CHUNK << chunk].leak().as_mut_ptr();
            let swap =
                self.0[chunk].compare_exchange(start, fresh, Ordering::AcqRel, Ordering::Acquire);
            start = swap.map_or_else(|first| first, |_| fresh);
        }
        start.wrapping_add(number + FIRST_CHUNK - (FIRST_CHUNK << chunk)).cast()
    }

    #[inline]
    pub fn number<T>(&self, handle: *mut T) -> Option<usize> {
        self.0.iter().enumerate().find_map(|(chunk, start)| {
            let (start, length) = (start.load(Ordering::Acquire), FIRST_CHUNK << chunk);
            let offset = handle.addr().wrapping_sub(start.addr());
            let (place, rest) =
                (offset / size_of::<ze_handle_t>(), offset % size_of::<ze_handle_t>());
            (!start.is_null() && place < length && rest == 0).then(|| length - FIRST_CHUNK + place)
        })
    }
}
