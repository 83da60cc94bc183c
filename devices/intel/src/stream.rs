//! In-order streams. Each has a thread, which submits its launches and waits for its copies.

use crate::copier::Copiers;
use crate::gpu::IntelGpu;
use crate::launches::{LaunchQueue, SubmittedLaunch};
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
    copiers: Arc<Copiers>,
    /// `None` until there is work. The thread ends when this is dropped.
    queue: Mutex<Option<Sender<Work>>>,
}

impl GenStream {
    pub fn new(gpu: Arc<IntelGpu>, copiers: Arc<Copiers>) -> Self {
        Self { gpu, copiers, queue: Mutex::new(None) }
    }

    fn start(&self) -> Option<Sender<Work>> {
        let (sender, receiver) = channel();
        let submitter = Submitter {
            gpu: self.gpu.clone(),
            copiers: self.copiers.clone(),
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
    copiers: Arc<Copiers>,
    launches: Option<LaunchQueue>,
    /// The oldest first.
    in_flight: VecDeque<(Work, SubmittedLaunch)>,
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
                // The launches in flight may have the room that this one needs.
                Err(Error::OutOfDeviceMemory) if !self.in_flight.is_empty() => {
                    while self.finish_oldest() {}
                    return self.start(work);
                }
                Err(error) => refusal = Some(error),
            }
        }
        while self.finish_oldest() {}
        let outcome = match self.lost.clone().or(refusal) {
            Some(error) => Err(error),
            // SAFETY: as above.
            None => unsafe { self.run_now(&work.operation, work.timed) },
        };
        self.complete(work, outcome);
    }

    /// # Safety
    /// As for [`LaunchQueue::submit`].
    unsafe fn submit(&mut self, launch: &Launch) -> Result<SubmittedLaunch> {
        let queue = self.launches.take().map_or_else(|| LaunchQueue::new(self.gpu.clone()), Ok)?;
        // SAFETY: the caller's promise.
        unsafe { self.launches.insert(queue).submit(launch, self.in_flight.is_empty()) }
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
    unsafe fn run_now(&self, operation: &Operation, timed: bool) -> Result<Span> {
        let gpu = &self.gpu;
        let now = || if timed { gpu.now() } else { Ok(0) };
        let start = now()?;
        match operation {
            // This device makes no operations of its own.
            Operation::Marker | Operation::Native(_) => {}
            Operation::Launch(_) => unreachable!("a launch is submitted or refused"),
            // SAFETY: the caller's promise.
            Operation::Copy(transfer) => unsafe { self.copiers.copy(transfer) }?,
            Operation::Fill { to, size, pattern } => {
                // SAFETY: the caller's promise.
                unsafe { self.copiers.fill(*to, *size, pattern) }?
            }
        }
        Ok(Span { start, end: now()? })
    }
}
