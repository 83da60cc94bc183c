//! A context of the kernel driver, and the buffers that its launches need.

use crate::batch::{self, BatchBuilder};
use crate::commands::Scratch;
use crate::gpu::IntelGpu;
use crate::kernel::GenKernel;
use crate::kernel_driver::{Batch, Binding, Context};
use crate::memory::{OwnBuffer, PAGE_BYTES};
use std::sync::Arc;
use zeolite_abi::GEN_PRIVATE_WINDOW;
use zeolite_hal::{Error, Launch, Result, Span};
use zeolite_process::lock;

/// An offset of zero would mean that there is no scratch space.
const SCRATCH_OFFSET: u32 = PAGE_BYTES as u32;
/// The command streamer reads ahead, so this much past a batch must be mapped too.
const PREFETCH_BYTES: usize = 512;

pub struct LaunchQueue {
    gpu: Arc<IntelGpu>,
    context: Box<dyn Context>,
    /// For batches. No launch is using them.
    spare: Vec<OwnBuffer>,
    /// Launches run one after another, so they share it.
    scratch: Option<Arc<OwnBuffer>>,
}

/// A launch that the GPU has been given. It must go to [`LaunchQueue::finish`].
pub struct Submitted {
    batch: Batch,
    buffer: OwnBuffer,
    _scratch: Option<Arc<OwnBuffer>>,
}

impl LaunchQueue {
    pub fn new(gpu: Arc<IntelGpu>) -> Result<Self> {
        let context = gpu.driver.clone().create_context()?;
        Ok(Self { gpu, context, spare: Vec::new(), scratch: None })
    }

    /// # Safety
    /// The launch, and the memory that its kernel reaches, are valid until it is finished.
    pub unsafe fn submit(&mut self, launch: &Launch) -> Result<Submitted> {
        let gpu = &*self.gpu;
        let code = launch.kernel_as::<GenKernel>()?;
        let mut own = vec![code.buffer.binding()];
        let scratch = (code.machine.scratch_bytes > 0).then(|| Scratch {
            offset: SCRATCH_OFFSET,
            bytes_per_thread: code.machine.scratch_bytes.max(1024).next_power_of_two(),
        });
        if let Some(Scratch { offset, bytes_per_thread }) = scratch {
            let bytes = bytes_per_thread as usize * gpu.thread_ids as usize;
            let kept = self.scratch.take().filter(|buffer| buffer.holds(bytes));
            let buffer = kept.map_or_else(|| OwnBuffer::new(gpu, bytes).map(Arc::new), Ok)?;
            let address = GEN_PRIVATE_WINDOW + u64::from(offset);
            own.push(Binding { address, ..self.scratch.insert(buffer).binding() });
        }

        let builder = BatchBuilder { gpu, code, launch, scratch };
        let mut buffer = self.spare.pop().map_or_else(|| OwnBuffer::new(gpu, PAGE_BYTES), Ok)?;
        let mut contents = builder.build(buffer.binding().address);
        let needed = contents.bytes.len() + PREFETCH_BYTES;
        if !buffer.holds(needed) {
            buffer = OwnBuffer::new(gpu, needed)?;
            contents = builder.build(buffer.binding().address);
        }
        buffer.bytes()[..contents.bytes.len()].copy_from_slice(&contents.bytes);
        let length = (contents.bytes.len() - contents.start) as u32;
        let batch = Batch { buffer: buffer.binding(), offset: contents.start as u32, length };

        // The lock keeps every bound page mapped until the kernel has taken hold of it.
        let mut residency = lock(&gpu.residency);
        own.extend(residency.bindings(&gpu.driver)?);
        // SAFETY: the result keeps our own buffers; the caller vouches for the rest.
        unsafe { self.context.submit(batch, &own) }?;
        Ok(Submitted { batch, buffer, _scratch: self.scratch.clone() })
    }

    /// Waits for a launch to end.
    pub fn finish(&mut self, mut launch: Submitted) -> Result<Span> {
        self.context.wait(launch.batch)?;
        let results = launch.buffer.bytes().as_chunks::<8>().0;
        let [started, ended, done] = [batch::STARTED, batch::ENDED, batch::DONE]
            .map(|offset| u64::from_le_bytes(results[offset / 8]));
        self.spare.push(launch.buffer);
        if done == 0 {
            return Err(Error::Lost(match self.context.is_victim() {
                true => "the GPU was reset because of another program".into(),
                false => "a kernel hung or faulted, and the GPU was reset".into(),
            }));
        }
        Ok(Span { start: self.gpu.nanoseconds(started), end: self.gpu.nanoseconds(ended) })
    }
}
