//! In-order streams. Each has a thread, which submits its launches and does its copies.

use crate::context::I915Context;
use crate::gpu::IntelGpu;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, Mutex};
use std::time::Instant;
use zeolite_hal::{Error, Operation, Result, Span, Stream, Work};
use zeolite_process::lock;

const STACK_BYTES: usize = 1 << 20;

pub struct GenStream {
    gpu: Arc<IntelGpu>,
    /// `None` until there is work. The thread ends when this is dropped.
    queue: Mutex<Option<Sender<Work>>>,
}

impl GenStream {
    pub fn new(gpu: Arc<IntelGpu>) -> Self {
        Self { gpu, queue: Mutex::new(None) }
    }

    fn start(&self) -> Option<Sender<Work>> {
        let (sender, receiver) = channel();
        let submitter = Submitter { gpu: self.gpu.clone(), context: None };
        zeolite_process::spawn("zeolite-intel", STACK_BYTES, move || submitter.serve(receiver))
            .ok()?;
        Some(sender)
    }
}

impl Stream for GenStream {
    unsafe fn submit(&self, work: Work) {
        let mut queue = lock(&self.queue);
        *queue = queue.take().or_else(|| self.start());
        let refused = match &*queue {
            Some(sender) => sender.send(work).err().map(|error| error.0),
            None => Some(work),
        };
        drop(queue);
        if let Some(work) = refused {
            (work.done)(Err(Error::OutOfHostMemory));
        }
    }

    /// The stream's own thread sleeps in the kernel until the GPU is done; no other can help it.
    fn make_progress(&self, _is_over: &dyn Fn() -> bool, _deadline: Option<Instant>) {}
}

struct Submitter {
    gpu: Arc<IntelGpu>,
    context: Option<I915Context>,
}

impl Submitter {
    fn serve(mut self, queue: Receiver<Work>) {
        let mut lost = None;
        for Work { operation, timed, done, .. } in queue {
            // SAFETY: `submit` was promised that the memory is valid until `done` is called.
            let outcome = lost.clone().map_or_else(|| unsafe { self.run(&operation, timed) }, Err);
            if let Err(error @ Error::Lost(_)) = &outcome {
                lost = Some(error.clone());
            }
            drop(operation);
            done(outcome);
        }
    }

    /// # Safety
    /// The memory that the operation reaches is valid.
    unsafe fn run(&mut self, operation: &Operation, timed: bool) -> Result<Span> {
        let gpu = &self.gpu;
        let now = || if timed { gpu.now() } else { Ok(0) };
        let start = now()?;
        match operation {
            // This device makes no operations of its own.
            Operation::Marker | Operation::Native(_) => {}
            Operation::Launch(launch) => {
                let context =
                    self.context.take().map_or_else(|| I915Context::new(gpu.clone()), Ok)?;
                // SAFETY: the caller's promise.
                return unsafe { self.context.insert(context).run(launch) };
            }
            Operation::Copy(transfer) => {
                for (to, from) in (0..transfer.row_count()).map(|row| transfer.row(row)) {
                    // SAFETY: the caller's promise.
                    unsafe { copy(to, from, transfer.extent[0]) };
                }
            }
            // SAFETY: the caller's promise.
            Operation::Fill { to, size, pattern } => unsafe { fill(*to, *size, pattern) },
        }
        Ok(Span { start, end: now()? })
    }
}

/// # Safety
/// Both ranges are valid host memory.
pub unsafe fn copy(to: u64, from: u64, size: u64) {
    // SAFETY: the caller's promise.
    unsafe { std::ptr::copy(from as *const u8, to as *mut u8, size as usize) }
}

/// # Safety
/// The range is valid host memory.
unsafe fn fill(to: u64, size: u64, pattern: &[u8]) {
    let page = pattern.repeat(crate::memory::PAGE_BYTES / pattern.len());
    for done in (0..size).step_by(page.len()) {
        // SAFETY: the piece lies in the range, and is no longer than the page.
        unsafe { copy(to + done, page.as_ptr() as u64, (size - done).min(page.len() as u64)) };
    }
}
