//! The thread that runs one context's batches in order.

use crate::memory::SharedAddressSpace;
use crate::part::Part;
use crate::state::PipelineState;
use crate::{Fault, streamer};
use kmd_abi::{EngineClass, Errno};
use std::io::Write;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};
use zeolite_process::lock;

/// Signalled whenever the kernel driver would look again at what its callers wait for.
static INTERRUPTS: (Mutex<()>, Condvar) = (Mutex::new(()), Condvar::new());

pub fn interrupt() {
    let _guard = lock(&INTERRUPTS.0);
    INTERRUPTS.1.notify_all();
}

/// Asks now and after each interrupt, until there is an answer or the deadline has passed.
pub fn wait_for_interrupts<T>(deadline: Option<Instant>, ask: impl Fn() -> Option<T>) -> Option<T> {
    let mut answer = None;
    let unanswered = |_: &mut ()| {
        answer = ask();
        answer.is_none()
    };
    drop(INTERRUPTS.1.wait_timeout_while(lock(&INTERRUPTS.0), time_until(deadline), unanswered));
    answer
}

fn time_until(deadline: Option<Instant>) -> Duration {
    deadline.map_or(Duration::MAX, |end| end.duration_since(Instant::now()))
}

pub struct QueuedBatch {
    pub memory: SharedAddressSpace,
    /// The address of the first command.
    pub start: u64,
    /// The address of a word, and the value that it gets if the batch ends well.
    pub fence: Option<(u64, u64)>,
    /// The kernel driver sets it no time limit.
    pub is_long_running: bool,
}

pub struct Engine {
    part: &'static Part,
    class: EngineClass,
    /// `None` until the first job starts the thread, which ends when this is dropped.
    jobs: Option<Sender<QueuedBatch>>,
    queued: u64,
    pub progress: Arc<EngineProgress>,
}

#[derive(Default)]
pub struct EngineProgress {
    status: Mutex<EngineStatus>,
    changed: Condvar,
}

#[derive(Default)]
struct EngineStatus {
    ended: u64,
    banned: bool,
}

impl Engine {
    pub fn new(part: &'static Part, class: EngineClass) -> Self {
        Self { part, class, jobs: None, queued: 0, progress: Arc::default() }
    }

    /// Returns the job's number.
    pub fn queue(&mut self, job: QueuedBatch) -> kmd_abi::Result<u64> {
        let jobs = match &self.jobs {
            Some(jobs) => jobs,
            None => {
                let (sender, receiver) = channel();
                let (part, class, progress) = (self.part, self.class, self.progress.clone());
                zeolite_process::spawn("intel-sim", 1 << 20, move || {
                    serve(PipelineState::new(part), class, receiver, &progress)
                })
                .map_err(|_| Errno::ENOMEM)?;
                self.jobs.insert(sender)
            }
        };
        jobs.send(job).map_err(|_| Errno::EIO)?;
        self.queued += 1;
        Ok(self.queued)
    }
}

impl EngineProgress {
    pub fn is_banned(&self) -> bool {
        lock(&self.status).banned
    }

    /// No later job runs, and one that waits for a semaphore ends.
    pub fn ban(&self) {
        lock(&self.status).banned = true;
    }

    /// Whether the job ended, in whatever way, before the deadline.
    pub fn wait_for(&self, job: u64, deadline: Option<Instant>) -> bool {
        let timeout = time_until(deadline);
        let running = |status: &mut EngineStatus| status.ended < job;
        let waited = self.changed.wait_timeout_while(lock(&self.status), timeout, running);
        waited.unwrap_or_else(PoisonError::into_inner).0.ended >= job
    }
}

fn serve(
    mut state: PipelineState,
    class: EngineClass,
    jobs: Receiver<QueuedBatch>,
    progress: &EngineProgress,
) {
    for job in jobs {
        if !progress.is_banned() {
            let run = AssertUnwindSafe(|| streamer::run(&mut state, class, &job, progress));
            let outcome = catch_unwind(run).unwrap_or_else(|_| Err(Fault::new("internal error")));
            if let Err(fault) = outcome {
                let _ = writeln!(std::io::stderr(), "zeolite: the simulated GPU stopped: {fault}");
                progress.ban();
            }
        }
        drop(job);
        lock(&progress.status).ended += 1;
        progress.changed.notify_all();
        interrupt();
    }
}
