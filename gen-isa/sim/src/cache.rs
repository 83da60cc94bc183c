//! `i915` keeps the GPU's L3 cache from being coherent with the host. A line that a kernel writes
//! goes back to memory whole, over whatever the host has written to it meanwhile.

use crate::memory::{GpuAddressSpace, address_bits};
use crate::{Result, ensure};
use rustc_hash::FxHashMap;
use std::collections::hash_map::Entry;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

const LINE_BYTES: usize = 64;
const LINES: usize = 8192;

static WALKERS_STARTED: AtomicU64 = AtomicU64::new(0);
static WALKERS_ENDED: AtomicU64 = AtomicU64::new(0);

/// The lines that one walker has written, as it takes them to be.
pub struct DirtyLines<'a> {
    memory: &'a GpuAddressSpace,
    lines: FxHashMap<u64, [u8; LINE_BYTES]>,
    /// The walker's number, if no other was running when it started. Another one shares the cache,
    /// and its writes cannot be told from the host's.
    alone_as: Option<u64>,
}

impl<'a> DirtyLines<'a> {
    pub fn new(memory: &'a GpuAddressSpace) -> Self {
        let ended = WALKERS_ENDED.load(SeqCst);
        let earlier = WALKERS_STARTED.fetch_add(1, SeqCst);
        Self {
            memory,
            lines: FxHashMap::default(),
            alone_as: (earlier == ended).then_some(earlier),
        }
    }

    /// Notes a write that has been made to memory.
    pub fn note(&mut self, address: u64, mut bytes: &[u8]) -> Result<()> {
        let mut address = address_bits(address);
        while !bytes.is_empty() {
            let offset = address as usize % LINE_BYTES;
            let (start, length) = (address - offset as u64, bytes.len().min(LINE_BYTES - offset));
            match self.lines.entry(start) {
                Entry::Occupied(line) => {
                    line.into_mut()[offset..][..length].copy_from_slice(&bytes[..length]);
                }
                Entry::Vacant(line) => self.memory.read(start, line.insert([0; LINE_BYTES]))?,
            }
            (address, bytes) = (address + length as u64, &bytes[length..]);
        }
        if self.lines.len() < LINES { Ok(()) } else { self.write_back() }
    }

    pub fn write_back(&mut self) -> Result<()> {
        for (start, line) in self.lines.drain() {
            let mut now = [0; LINE_BYTES];
            self.memory.read(start, &mut now)?;
            ensure!(
                now == line || self.alone_as != Some(WALKERS_STARTED.load(SeqCst) - 1),
                "the host and a kernel both wrote to the cache line at {start:#x}, and the GPU's \
                 copy would overwrite the host's"
            );
        }
        Ok(())
    }
}

impl Drop for DirtyLines<'_> {
    fn drop(&mut self) {
        WALKERS_ENDED.fetch_add(1, SeqCst);
    }
}
