//! A stream's launches. They run one after another, so they share their scratch space.

use crate::batch::BatchBuilder;
use crate::commands::Scratch;
use crate::generation::Walker;
use crate::gpu::IntelGpu;
use crate::kernel::GenKernel;
use crate::queue::{Queue, Submitted};
use crate::scratch::ScratchSpace;
use std::sync::Arc;
use zeolite_hal::{Launch, Result, Span};

const ALL_MEMORY: std::ops::Range<u64> = 0..u64::MAX;

pub struct LaunchQueue {
    gpu: Arc<IntelGpu>,
    queue: Queue,
    scratch: Option<Arc<ScratchSpace>>,
}

/// It must go to [`LaunchQueue::finish`].
pub struct SubmittedLaunch {
    batch: Submitted,
    _scratch: Option<Arc<ScratchSpace>>,
}

impl LaunchQueue {
    pub fn new(gpu: Arc<IntelGpu>) -> Result<Self> {
        Ok(Self { queue: Queue::new(gpu.clone(), gpu.generation.engine)?, gpu, scratch: None })
    }

    /// # Safety
    /// The launch, and the memory that its kernel reaches, are valid until it is finished.
    pub unsafe fn submit(&mut self, launch: &Launch) -> Result<SubmittedLaunch> {
        let code = launch.kernel_as::<GenKernel>()?;
        let bytes_per_thread = match (code.machine.scratch_bytes, &self.gpu.generation.walker) {
            (0, _) => 0,
            (bytes, Walker::Gpgpu(_)) => bytes.max(1024).next_power_of_two(),
            (bytes, Walker::Compute(_)) => bytes.next_multiple_of(1024),
        };
        let space = (bytes_per_thread > 0).then(|| self.scratch(bytes_per_thread)).transpose()?;
        let scratch =
            space.as_ref().map(|space| Scratch { offset: space.offset(), bytes_per_thread });
        let mut own = vec![code.buffer.binding()];
        own.extend(space.iter().map(|space| space.buffer.binding()));
        let builder = BatchBuilder { gpu: &self.gpu, code, launch, scratch };
        // SAFETY: the result keeps the scratch space; the caller vouches for the rest.
        let batch = unsafe {
            self.queue.submit(own, &[ALL_MEMORY], |heap, commands| builder.build(heap, commands))
        }?;
        Ok(SubmittedLaunch { batch, _scratch: space })
    }

    fn scratch(&mut self, bytes_per_thread: u32) -> Result<Arc<ScratchSpace>> {
        let bytes = u64::from(bytes_per_thread) * u64::from(self.gpu.thread_ids);
        let kept = self.scratch.take().filter(|space| space.buffer.size() >= bytes);
        let space = kept.map_or_else(|| ScratchSpace::new(&self.gpu, bytes).map(Arc::new), Ok)?;
        Ok(self.scratch.insert(space).clone())
    }

    /// Waits for a launch to end.
    pub fn finish(&mut self, launch: SubmittedLaunch) -> Result<Span> {
        self.queue.finish(launch.batch)
    }
}
