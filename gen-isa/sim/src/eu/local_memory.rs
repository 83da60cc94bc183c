//! A group's shared local memory. Behind the load-store cache, a barrier orders only those writes
//! to it that a fence has covered.

use super::UNWRITTEN;
use crate::{Result, ensure};
use gen_isa::Platform;
use std::ops::Range;

/// No more threads share it, and their slots differ modulo this.
const THREADS: usize = 128;
/// It decodes no more address bits than this; Intel's compiler tags pointers above.
const ADDRESS_MASK: u64 = 0xFF_FFFF;

pub struct LocalMemory {
    bytes: Vec<u8>,
    /// For each byte, when it was written, times [`THREADS`], plus by which thread. Empty where
    /// fences are not checked.
    writes: Vec<u64>,
    /// For each thread, the times from its last fence to its last barrier.
    unfenced: [Range<u64>; THREADS],
    /// Counts fences and barriers.
    time: u64,
}

impl LocalMemory {
    pub fn new(platform: &Platform, size: usize) -> Self {
        let writes = vec![0; if platform.has_lsc { size } else { 0 }];
        Self { bytes: vec![0; size], writes, unfenced: [const { 0..0 }; THREADS], time: 0 }
    }

    pub fn start_group(&mut self) {
        self.bytes.fill(UNWRITTEN);
        self.time += 1;
        self.unfenced.fill(self.time..self.time);
    }

    pub(super) fn fence(&mut self, slot: u32) {
        self.time += 1;
        self.unfenced[slot as usize % THREADS].start = self.time;
    }

    pub(super) fn barrier(&mut self, slot: u32) {
        self.time += 1;
        self.unfenced[slot as usize % THREADS].end = self.time;
    }

    fn range(&self, address: u64, length: usize) -> Result<Range<usize>> {
        let (offset, size) = ((address & ADDRESS_MASK) as usize, self.bytes.len());
        ensure!(offset + length <= size, "{offset:#x} is outside the {size} bytes of local memory");
        Ok(offset..offset + length)
    }

    pub(super) fn read(&self, slot: u32, address: u64, length: usize) -> Result<&[u8]> {
        let range = self.range(address, length)?;
        let is_unfenced = |&write: &u64| {
            let (time, writer) = (write / THREADS as u64, write as usize % THREADS);
            writer != slot as usize % THREADS && self.unfenced[writer].contains(&time)
        };
        ensure!(
            !self.writes.get(range.clone()).is_some_and(|writes| writes.iter().any(is_unfenced)),
            "another thread wrote local memory at {:#x}, and had no fence before its barrier",
            range.start
        );
        Ok(&self.bytes[range])
    }

    pub(super) fn write(&mut self, slot: u32, address: u64, bytes: &[u8]) -> Result<()> {
        let range = self.range(address, bytes.len())?;
        if let Some(writes) = self.writes.get_mut(range.clone()) {
            writes.fill(self.time * THREADS as u64 + u64::from(slot) % THREADS as u64);
        }
        self.bytes[range].copy_from_slice(bytes);
        Ok(())
    }

    /// The word of an atomic operation, which needs no fence.
    pub(super) fn word(&mut self, address: u64, length: usize) -> Result<&mut [u8]> {
        self.range(address, length).map(|range| &mut self.bytes[range])
    }
}
