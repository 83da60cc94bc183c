//! Small downloads to pageable memory. The GPU writes them to page-locked memory in their turn, and
//! the host takes them from there when it sees that they are over, so the stream never stops.

use crate::cuda::fetch;
use crate::gpu::Current;
use std::collections::VecDeque;
use std::ops::Range;
use std::sync::Mutex;
use zeolite_hal::{Operation, Transfer};
use zeolite_process::lock;

const BUFFER_BYTES: u64 = 256 << 10;
/// This also bounds how many downloads there are to compare an upload with.
const SLOT_ALIGN: u64 = 256;

/// The buffers of streams that have ended. Freeing one would wait for the whole GPU.
#[derive(Default)]
pub struct StagingPool(Mutex<Vec<u64>>);

/// A stream's buffer. It fills from the start, and is empty again when no download is under way.
#[derive(Default)]
pub struct Staging {
    buffer: Option<u64>,
    used: u64,
    destinations: VecDeque<Range<u64>>,
}

pub struct Staged {
    to: u64,
    slot: u64,
    from: u64,
    size: u64,
}

impl Staged {
    /// The GPU's part.
    pub fn first_leg(&self) -> Operation {
        Operation::Copy(Transfer::linear(self.slot, self.from, self.size))
    }
}

impl Staging {
    /// `None` if there is no room now.
    pub fn reserve(
        &mut self,
        cuda: &Current,
        pool: &StagingPool,
        to: u64,
        from: u64,
        size: u64,
    ) -> Option<Staged> {
        // SAFETY: takes a number.
        let allocate = || unsafe { fetch!(cuda, cuMemAllocHost_v2(BUFFER_BYTES)) }.ok();
        self.buffer = self.buffer.or_else(|| lock(&pool.0).pop()).or_else(allocate);
        let start = if self.destinations.is_empty() { 0 } else { self.used };
        let slot = self.buffer.filter(|_| start + size <= BUFFER_BYTES)? + start;
        self.used = (start + size).next_multiple_of(SLOT_ALIGN);
        self.destinations.push_back(to..to + size);
        Some(Staged { to, slot, from, size })
    }

    pub fn is_in_use(&self) -> bool {
        !self.destinations.is_empty()
    }

    /// Whether a download has yet to write some of these bytes.
    pub fn is_bound_for(&self, bytes: &Range<u64>) -> bool {
        self.destinations.iter().any(|to| to.start < bytes.end && bytes.start < to.end)
    }

    /// Ends the oldest download.
    ///
    /// # Safety
    /// The GPU has done its part, and the destination is still valid.
    pub unsafe fn finish(&mut self, Staged { to, slot, size, .. }: Staged, has_arrived: bool) {
        self.destinations.pop_front();
        if has_arrived {
            // SAFETY: as the caller promises; the slot is ours.
            unsafe {
                std::ptr::copy_nonoverlapping(slot as *const u8, to as *mut u8, size as usize)
            };
        }
    }

    /// Forgets all downloads, as the device is lost.
    pub fn abandon(&mut self) {
        self.destinations.clear();
    }

    pub fn give_back(self, pool: &StagingPool) {
        lock(&pool.0).extend(self.buffer);
    }
}
