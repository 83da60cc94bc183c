//! A context of the kernel driver, and the buffers that its batches need.
//!
//! A batch's buffer holds its results, then its state, and then its commands.

use crate::commands::{Commands, Places};
use crate::gpu::IntelGpu;
use crate::kernel_driver::{Batch, Binding, Context, EngineClass};
use crate::memory::{OwnBuffer, PAGE_BYTES};
use std::ops::Range;
use std::sync::Arc;
use zeolite_hal::{Error, Result, Span};
use zeolite_process::lock;

/// The offsets of the qwords that the GPU writes: two timestamps, a one when all is done, and the
/// kernel driver's fence.
pub const STARTED: u64 = 0;
pub const ENDED: u64 = 8;
const DONE: u64 = 16;
const FENCE: u64 = 24;
/// Of every kind of state.
pub const ALIGNMENT: usize = 64;
/// The command streamer reads ahead, so this much past a batch must be mapped too.
const PREFETCH_BYTES: usize = 2048;

/// The start of a batch's buffer, as it is built.
pub struct StateHeap {
    pub address: u64,
    pub bytes: Vec<u8>,
}

impl StateHeap {
    /// Returns the offset.
    pub fn place(&mut self, bytes: impl IntoIterator<Item = u8>, alignment: usize) -> u32 {
        let offset = self.bytes.len().next_multiple_of(alignment);
        self.bytes.resize(offset, 0);
        self.bytes.extend(bytes);
        offset as u32
    }

    pub fn place_dwords(&mut self, dwords: &[u32]) -> u32 {
        self.place(dwords.iter().flat_map(|dword| dword.to_le_bytes()), ALIGNMENT)
    }
}

pub struct Queue {
    gpu: Arc<IntelGpu>,
    engine: EngineClass,
    context: Box<dyn Context>,
    /// For batches. None of them is in use.
    spare: Vec<OwnBuffer>,
    /// For the writes that fences and workarounds make.
    sink: OwnBuffer,
}

/// A batch that the GPU has been given. It must go to [`Queue::finish`].
pub struct Submitted {
    batch: Batch,
    buffer: OwnBuffer,
}

impl Queue {
    pub fn new(gpu: Arc<IntelGpu>, engine: EngineClass) -> Result<Self> {
        let sink = OwnBuffer::new(&gpu, PAGE_BYTES as usize)?;
        let context = gpu.driver.clone().create_context(engine)?;
        Ok(Self { gpu, engine, context, spare: Vec::new(), sink })
    }

    /// Queues what `build` writes, whose length must not depend on the heap's address. The batch
    /// sees our `own` buffers, and the application's memory in `ranges`.
    ///
    /// # Safety
    /// All that the commands reach is valid until the batch is finished.
    pub unsafe fn submit(
        &mut self,
        mut own: Vec<Binding>,
        ranges: &[Range<u64>],
        build: impl Fn(&mut StateHeap, &mut Commands),
    ) -> Result<Submitted> {
        let gpu = &*self.gpu;
        let contents = |address| {
            let mut heap = StateHeap { address, bytes: vec![0; ALIGNMENT] };
            let places = Places { done: address + DONE, sink: self.sink.address() };
            let mut commands = Commands::new(gpu.generation, self.engine, places);
            build(&mut heap, &mut commands);
            (heap.place_dwords(&commands.end()), heap.bytes)
        };
        let mut buffer = self.spare.pop().map_or_else(|| OwnBuffer::new(gpu, 1), Ok)?;
        let (mut offset, mut bytes) = contents(buffer.address());
        if !buffer.holds(bytes.len() + PREFETCH_BYTES) {
            buffer = OwnBuffer::new(gpu, bytes.len() + PREFETCH_BYTES)?;
            (offset, bytes) = contents(buffer.address());
        }
        buffer.bytes()[..bytes.len()].copy_from_slice(&bytes);
        let (length, fence) = (bytes.len() as u32 - offset, buffer.address() + FENCE);
        let batch = Batch { buffer: buffer.binding(), offset, length, fence };

        // The lock keeps every listed page mapped until the kernel has taken hold of it.
        let residency = (!gpu.driver.has_one_address_space()).then(|| lock(&gpu.residency));
        if let Some(residency) = &residency {
            own.extend(ranges.iter().flat_map(|range| residency.bindings(range.clone())));
            own.push(self.sink.binding());
            own.sort_unstable_by_key(|binding| binding.address);
            own.dedup();
        }
        // SAFETY: the result keeps the batch's buffer; the caller vouches for the rest.
        unsafe { self.context.submit(batch, &own) }?;
        Ok(Submitted { batch, buffer })
    }

    /// Waits for a batch to end. The span is that of its timestamps.
    pub fn finish(&mut self, mut submitted: Submitted) -> Result<Span> {
        // SAFETY: the buffer is still here.
        unsafe { self.context.wait(submitted.batch) }?;
        let results = submitted.buffer.bytes().as_chunks::<8>().0;
        let [started, ended, done] =
            [STARTED, ENDED, DONE].map(|offset| u64::from_le_bytes(results[offset as usize / 8]));
        self.spare.push(submitted.buffer);
        if done == 0 {
            return Err(Error::Lost(match (self.context.is_victim(), self.engine) {
                (true, _) => "the GPU was reset because of another program".into(),
                (_, EngineClass::Copy) => "a copy faulted, and the GPU was reset".into(),
                _ => "a kernel hung or faulted, and the GPU was reset".into(),
            }));
        }
        Ok(Span { start: self.gpu.nanoseconds(started), end: self.gpu.nanoseconds(ended) })
    }
}
