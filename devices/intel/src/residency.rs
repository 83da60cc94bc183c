//! The application's memory. A kernel may follow any pointer, so each launch sees all of it.

use crate::gpu::IntelGpu;
use crate::kernel_driver::Binding;
use crate::memory::GemBuffer;
use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;
use zeolite_hal::{Memory, Result};
use zeolite_process::lock;

#[derive(Default)]
pub struct Residency {
    /// How often the host's pages are mapped, from each address to the next. Mappings may overlap.
    counts: BTreeMap<u64, isize>,
    /// By their first addresses. They do not overlap, and their host pages are those that are mapped.
    buffers: BTreeMap<u64, GemBuffer>,
}

impl Residency {
    pub fn insert(&mut self, buffer: GemBuffer) {
        self.buffers.insert(buffer.addresses.start, buffer);
    }

    pub fn remove(&mut self, address: u64) -> Option<GemBuffer> {
        self.buffers.remove(&address)
    }

    /// The buffers that hold a part of the range, from the last.
    fn overlapping(&self, range: Range<u64>) -> impl Iterator<Item = &GemBuffer> {
        let before_end = self.buffers.range(..range.end).rev().map(|entry| entry.1);
        before_end.take_while(move |buffer| buffer.addresses.end > range.start)
    }

    pub fn bindings(&self, range: Range<u64>) -> impl Iterator<Item = Binding> {
        self.overlapping(range).map(GemBuffer::binding)
    }

    /// The end of the buffers that follow each other from an address, if one holds that.
    pub fn end_of_run(&self, address: u64, limit: u64) -> Option<u64> {
        let mut end = self.overlapping(address..address.saturating_add(1)).next()?.addresses.end;
        while let Some(next) = self.buffers.get(&end).filter(|_| end < limit) {
            end = next.addresses.end;
        }
        Some(end.min(limit))
    }

    pub fn is_device_memory(&self, address: u64) -> bool {
        self.overlapping(address..address + 1).any(GemBuffer::is_device_memory)
    }

    fn count_at(&self, address: u64) -> isize {
        self.counts.range(..=address).next_back().map_or(0, |entry| *entry.1)
    }

    fn is_mapped(&self, pages: Range<u64>) -> bool {
        self.count_at(pages.start) > 0 && self.counts.range(pages).all(|entry| *entry.1 > 0)
    }

    /// Adds or takes one mapping. Returns the parts that had none before, or have none now.
    fn count(&mut self, pages: Range<u64>, change: isize) -> Vec<Range<u64>> {
        for edge in [pages.start, pages.end] {
            self.counts.insert(edge, self.count_at(edge));
        }
        let (mut changed, mut end) = (Vec::new(), pages.end);
        for (&start, count) in self.counts.range_mut(pages.clone()).rev() {
            if *count == 0 || *count + change == 0 {
                changed.push(start..end);
            }
            (*count, end) = (*count + change, start);
        }
        for edge in [pages.start, pages.end] {
            if self.count_at(edge) == edge.checked_sub(1).map_or(0, |last| self.count_at(last)) {
                self.counts.remove(&edge);
            }
        }
        changed
    }

    /// Other pages may soon be at these addresses.
    fn unbind(&mut self, gap: Range<u64>) {
        let starts = self.overlapping(gap.clone()).map(|buffer| buffer.addresses.start);
        for start in starts.collect::<Vec<_>>() {
            for part in self.remove(start).into_iter().flat_map(|buffer| buffer.without(&gap)) {
                match part {
                    Ok(part) => self.insert(part),
                    Err(error) => tracing::warn!("the GPU has lost sight of host memory: {error}"),
                }
            }
        }
    }

    fn release(&mut self, pages: Range<u64>) {
        self.count(pages, -1).into_iter().for_each(|gap| self.unbind(gap));
    }
}

/// Keeps whole host pages resident until it is dropped.
pub struct ResidentRange {
    gpu: Arc<IntelGpu>,
    pages: Range<u64>,
}

impl ResidentRange {
    /// # Safety
    /// The pages stay mapped in the process until the result is dropped.
    pub unsafe fn new(gpu: &Arc<IntelGpu>, pages: Range<u64>) -> Result<Self> {
        let mut residency = lock(&gpu.residency);
        for gap in residency.count(pages.clone(), 1) {
            // SAFETY: the buffer lasts no longer than the ranges that hold its pages.
            match unsafe { GemBuffer::of_host_pages(&gpu.driver, gap.clone(), gap.start) } {
                Ok(buffer) => residency.insert(buffer),
                Err(error) => {
                    residency.release(pages);
                    return Err(error);
                }
            }
        }
        Ok(Self { gpu: gpu.clone(), pages })
    }

    /// `None` unless all of the pages are resident already.
    ///
    /// # Safety
    /// As for [`Self::new`].
    pub unsafe fn keep(gpu: &Arc<IntelGpu>, pages: Range<u64>) -> Option<Self> {
        let mut residency = lock(&gpu.residency);
        residency.is_mapped(pages.clone()).then(|| {
            residency.count(pages.clone(), 1);
            Self { gpu: gpu.clone(), pages }
        })
    }
}

impl Memory for ResidentRange {
    fn address(&self) -> u64 {
        self.pages.start
    }
}

impl Drop for ResidentRange {
    fn drop(&mut self) {
        lock(&self.gpu.residency).release(self.pages.clone());
    }
}
