//! A context of the kernel driver, which runs one launch at a time.

use crate::batch::{self, BatchBuilder};
use crate::commands::Scratch;
use crate::gpu::{IntelGpu, failure};
use crate::kernel::GenKernel;
use crate::memory::{OwnBuffer, PAGE_BYTES};
use kmd_abi::i915::{Batch, Binding, ResetStatus, raw};
use std::sync::Arc;
use zeolite_abi::GEN_PRIVATE_WINDOW;
use zeolite_hal::{Error, Launch, Result, Span};
use zeolite_process::lock;

/// An offset of zero would mean that there is no scratch space.
const SCRATCH_OFFSET: u32 = PAGE_BYTES as u32;
/// The command streamer reads ahead, so this much past a batch must be mapped too.
const PREFETCH_BYTES: usize = 512;

pub struct I915Context {
    gpu: Arc<IntelGpu>,
    id: u32,
    batch: Option<OwnBuffer>,
    scratch: Option<OwnBuffer>,
}

impl I915Context {
    pub fn new(gpu: Arc<IntelGpu>) -> Result<Self> {
        let id = gpu.i915.create_context().map_err(failure)?;
        // After a hang the context should fail, not go on as if nothing had happened; and its work
        // should end with the process. Old kernels know neither choice.
        for parameter in [raw::I915_CONTEXT_PARAM_RECOVERABLE, raw::I915_CONTEXT_PARAM_PERSISTENCE]
        {
            let _ = gpu.i915.set_context_parameter(id, parameter, 0);
        }
        Ok(Self { gpu, id, batch: None, scratch: None })
    }

    /// Runs a launch to its end.
    ///
    /// # Safety
    /// The memory that the kernel reaches is valid until then.
    pub unsafe fn run(&mut self, launch: &Launch) -> Result<Span> {
        let gpu = &*self.gpu;
        let code = launch.kernel_as::<GenKernel>()?;
        let mut own = vec![code.buffer.binding()];
        let scratch = (code.machine.scratch_bytes > 0).then(|| Scratch {
            offset: SCRATCH_OFFSET,
            bytes_per_thread: code.machine.scratch_bytes.max(1024).next_power_of_two(),
        });
        if let Some(Scratch { offset, bytes_per_thread }) = scratch {
            let bytes = bytes_per_thread as usize * gpu.thread_ids as usize;
            let buffer = OwnBuffer::at_least(&mut self.scratch, gpu, bytes)?;
            own.push(Binding {
                address: GEN_PRIVATE_WINDOW + u64::from(offset),
                ..buffer.binding()
            });
        }

        let builder = BatchBuilder { gpu, code, launch, scratch };
        let mut address = self.batch.as_ref().map_or(0, |buffer| buffer.binding().address);
        let mut contents = builder.build(address);
        let buffer =
            OwnBuffer::at_least(&mut self.batch, gpu, contents.bytes.len() + PREFETCH_BYTES)?;
        if std::mem::replace(&mut address, buffer.binding().address) != address {
            contents = builder.build(address);
        }
        buffer.bytes()[..contents.bytes.len()].copy_from_slice(&contents.bytes);
        let length = (contents.bytes.len() - contents.start) as u32;
        let batch = Batch { buffer: buffer.binding(), offset: contents.start as u32, length };

        // The lock keeps every bound page mapped until the kernel has taken hold of it.
        let mut residency = lock(&gpu.residency);
        own.extend(residency.bindings(&gpu.i915)?);
        // SAFETY: our own buffers stay borrowed until the wait; the caller vouches for the rest.
        unsafe { gpu.i915.submit(self.id, batch, &own) }.map_err(failure)?;
        drop(residency);
        gpu.i915.wait(batch.buffer.handle, None).map_err(failure)?;

        let results = buffer.bytes().as_chunks::<8>().0;
        let [started, ended, done] = [batch::STARTED, batch::ENDED, batch::DONE]
            .map(|offset| u64::from_le_bytes(results[offset / 8]));
        if done == 0 {
            return Err(Error::Lost(match gpu.i915.reset_status(self.id) {
                Ok(ResetStatus::Innocent) => "the GPU was reset because of another program".into(),
                _ => "a kernel hung or faulted, and the GPU was reset".into(),
            }));
        }
        Ok(Span { start: gpu.nanoseconds(started), end: gpu.nanoseconds(ended) })
    }
}

impl Drop for I915Context {
    fn drop(&mut self) {
        let _ = self.gpu.i915.destroy_context(self.id);
    }
}
