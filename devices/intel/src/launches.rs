//! A stream's launches. They run one after another, so they share their scratch space.

use crate::batch::BatchBuilder;
use crate::commands::Scratch;
use crate::generation::Walker;
use crate::gpu::IntelGpu;
use crate::kernel::GenKernel;
use crate::queue::{Queue, Submitted};
use crate::scratch::ScratchLease;
use std::sync::{Arc, Weak};
use zeolite_hal::{Launch, Result, Span};

const ALL_MEMORY: std::ops::Range<u64> = 0..u64::MAX;

pub struct LaunchQueue {
    gpu: Arc<IntelGpu>,
    queue: Queue,
    /// That of the launches in flight.
    scratch: Weak<ScratchLease>,
}

/// It must go to [`LaunchQueue::finish`].
pub struct SubmittedLaunch {
    batch: Submitted,
    _scratch: Option<Arc<ScratchLease>>,
}

impl LaunchQueue {
    pub fn new(gpu: Arc<IntelGpu>) -> Result<Self> {
        Ok(Self {
            queue: Queue::new(gpu.clone(), gpu.generation.engine)?,
            gpu,
            scratch: Weak::new(),
        })
    }

    /// A queue that `is_idle` waits for scratch space, if other queues have taken all the room.
    ///
    /// # Safety
    /// The launch, and the memory that its kernel reaches, are valid until it is finished.
    pub unsafe fn submit(&mut self, launch: &Launch, is_idle: bool) -> Result<SubmittedLaunch> {
        let code = launch.kernel_as::<GenKernel>()?;
        let bytes_per_thread = match (code.machine.scratch_bytes, &self.gpu.generation.walker) {
            (0, _) => 0,
            (bytes, Walker::Gpgpu(_)) => bytes.max(1024).next_power_of_two(),
            (bytes, Walker::Compute(_)) => bytes.next_multiple_of(1024),
        };
        let space =
            (bytes_per_thread > 0).then(|| self.scratch(bytes_per_thread, is_idle)).transpose()?;
        let scratch =
            space.as_ref().map(|space| Scratch { offset: space.offset(), bytes_per_thread });
        let mut own = vec![code.buffer.binding()];
        own.extend(space.iter().map(|space| space.buffer().binding()));
        let builder = BatchBuilder { gpu: &self.gpu, code, launch, scratch };
        // SAFETY: the result keeps the scratch space; the caller vouches for the rest.
        let batch = unsafe {
            self.queue.submit(own, &[ALL_MEMORY], |heap, commands| builder.build(heap, commands))
        }?;
        Ok(SubmittedLaunch { batch, _scratch: space })
    }

    fn scratch(&mut self, bytes_per_thread: u32, is_idle: bool) -> Result<Arc<ScratchLease>> {
        let bytes = u64::from(bytes_per_thread) * u64::from(self.gpu.thread_ids);
        let kept = self.scratch.upgrade().filter(|lease| lease.buffer().size() >= bytes);
        let new = || ScratchLease::new(&self.gpu, bytes, is_idle).map(Arc::new);
        kept.map_or_else(new, Ok).inspect(|lease| self.scratch = Arc::downgrade(lease))
    }

    /// Waits for a launch to end.
    pub fn finish(&mut self, launch: SubmittedLaunch) -> Result<Span> {
        self.queue.finish(launch.batch)
    }
}
