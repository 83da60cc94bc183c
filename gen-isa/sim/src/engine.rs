//! The thread that runs one context's batches in order.

use crate::memory::GpuAddressSpace;
use crate::part::Part;
use crate::state::PipelineState;
use crate::{Fault, streamer};
use kmd_abi::Errno;
use std::io::Write;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::mpsc::{Receiver, Sender, channel};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::time::{Duration, Instant};
use zeolite_process::lock;

pub struct QueuedBatch {
    pub memory: GpuAddressSpace,
    /// The address of the first command.
    pub start: u64,
}

#[derive(Default)]
pub struct Engine {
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
    /// Returns the job's number.
    pub fn queue(&mut self, part: &'static Part, job: QueuedBatch) -> kmd_abi::Result<u64> {
        if self.progress.is_banned() {
            return Err(Errno::EIO);
        }
        let jobs = match &self.jobs {
            Some(jobs) => jobs,
            None => {
                let (sender, receiver) = channel();
                let progress = self.progress.clone();
                zeolite_process::spawn("intel-sim", 1 << 20, move || {
                    serve(part, receiver, &progress)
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

    /// Whether the job ended, in whatever way, before the deadline.
    pub fn wait_for(&self, job: u64, deadline: Option<Instant>) -> bool {
        let timeout = deadline.map_or(Duration::MAX, |end| end.duration_since(Instant::now()));
        let running = |status: &mut EngineStatus| status.ended < job;
        let waited = self.changed.wait_timeout_while(lock(&self.status), timeout, running);
        waited.unwrap_or_else(PoisonError::into_inner).0.ended >= job
    }
}

fn serve(part: &'static Part, jobs: Receiver<QueuedBatch>, progress: &EngineProgress) {
    let mut state = PipelineState::new(part);
    for job in jobs {
        let mut banned = progress.is_banned();
        if !banned {
            let run = AssertUnwindSafe(|| streamer::run(&mut state, &job));
            let outcome = catch_unwind(run).unwrap_or_else(|_| Err(Fault::new("internal error")));
            if let Err(fault) = outcome {
                let _ = writeln!(std::io::stderr(), "zeolite: the simulated GPU stopped: {fault}");
                banned = true;
            }
        }
        let mut status = lock(&progress.status);
        *status = EngineStatus { ended: status.ended + 1, banned };
        progress.changed.notify_all();
    }
}
