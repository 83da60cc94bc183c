//! In-order streams. Each has a thread, which submits its launches and does its copies.

use crate::gpu::IntelGpu;
use crate::queue::{LaunchQueue, Submitted};
use std::collections::VecDeque;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, Mutex};
use std::time::Instant;
use zeolite_hal::{Error, Launch, Operation, Result, Span, Stream, Work};
use zeolite_process::lock;

const STACK_BYTES: usize = 1 << 20;
/// Enough that the GPU has its next launch while the host hears of the last.
const MAX_IN_FLIGHT: usize = 8;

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
        let submitter = Submitter {
            gpu: self.gpu.clone(),
            launches: None,
            in_flight: VecDeque::new(),
            lost: None,
        };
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
    launches: Option<LaunchQueue>,
    /// The oldest first.
    in_flight: VecDeque<(Work, Submitted)>,
    lost: Option<Error>,
}

impl Submitter {
    fn serve(mut self, queue: Receiver<Work>) {
        loop {
            let next = match self.in_flight.len() {
                0 => queue.recv().ok(),
                MAX_IN_FLIGHT => None,
                _ => queue.try_recv().ok(),
            };
            match next {
                Some(work) => self.start(work),
                None if self.finish_oldest() => {}
                None => return,
            }
        }
    }

    fn start(&mut self, work: Work) {
        let mut refusal = None;
        if let (Operation::Launch(launch), None) = (&work.operation, &self.lost) {
            // SAFETY: `submit` was promised that the memory is valid until `done` is called.
            match unsafe { self.submit(launch) } {
                Ok(submitted) => return self.in_flight.push_back((work, submitted)),
                Err(error) => refusal = Some(error),
            }
        }
        while self.finish_oldest() {}
        let outcome = match self.lost.clone().or(refusal) {
            Some(error) => Err(error),
            // SAFETY: as above.
            None => unsafe { self.run_on_host(&work.operation, work.timed) },
        };
        self.complete(work, outcome);
    }

    /// # Safety
    /// As for [`LaunchQueue::submit`].
    unsafe fn submit(&mut self, launch: &Launch) -> Result<Submitted> {
        let queue = self.launches.take().map_or_else(|| LaunchQueue::new(self.gpu.clone()), Ok)?;
        // SAFETY: the caller's promise.
        unsafe { self.launches.insert(queue).submit(launch) }
    }

    /// Returns whether there was one.
    fn finish_oldest(&mut self) -> bool {
        let (Some(queue), Some((work, submitted))) =
            (&mut self.launches, self.in_flight.pop_front())
        else {
            return false;
        };
        let outcome = queue.finish(submitted);
        self.complete(work, self.lost.clone().map_or(outcome, Err));
        true
    }

    fn complete(&mut self, Work { operation, done, .. }: Work, outcome: Result<Span>) {
        if let Err(error @ Error::Lost(_)) = &outcome {
            self.lost = Some(error.clone());
        }
        drop(operation);
        done(outcome);
    }

    /// # Safety
    /// The memory that the operation reaches is valid.
    unsafe fn run_on_host(&self, operation: &Operation, timed: bool) -> Result<Span> {
        let gpu = &self.gpu;
        let now = || if timed { gpu.now() } else { Ok(0) };
        let start = now()?;
        match operation {
            // This device makes no operations of its own.
            Operation::Marker | Operation::Native(_) => {}
            Operation::Launch(_) => unreachable!("a launch is submitted or refused"),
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
