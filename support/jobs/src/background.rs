//! Jobs that nobody waits for, such as variants that are only faster.

use crate::queue::Outcome;
use crate::{Queue, STACK_BYTES};
use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::{Duration, Instant};
use zeolite_abi::Job;
use zeolite_process::lock;

/// A run that the cache has served so far starts a worker for optional code only if it lasts.
const PATIENCE: Duration = Duration::from_millis(250);

#[derive(Default)]
pub(crate) struct Backlog {
    jobs: VecDeque<Deferred>,
    has_thread: bool,
}

struct Deferred {
    job: Job,
    asked: Instant,
    done: Box<dyn FnOnce(Outcome) + Send>,
}

impl Queue {
    /// Runs such jobs one at a time, on a thread that lasts while there are any, and calls `done`
    /// there.
    pub fn run_later(&'static self, job: Job, done: Box<dyn FnOnce(Outcome) + Send>) {
        let mut backlog = lock(&self.backlog);
        backlog.jobs.push_back(Deferred { job, asked: Instant::now(), done });
        // If no thread can be had, the next call tries again.
        backlog.has_thread = backlog.has_thread
            || zeolite_process::spawn("zeolite-compile", STACK_BYTES, || self.work_off()).is_ok();
    }

    fn work_off(&self) {
        while let Some(Deferred { job, asked, done }) = self.next_deferred() {
            let outcome = self.cached(&job).map(Ok).unwrap_or_else(|| {
                if self.statistics().compiled == 0 {
                    std::thread::sleep(PATIENCE.saturating_sub(asked.elapsed()));
                }
                self.run(&job)
            });
            let _ = catch_unwind(AssertUnwindSafe(|| done(outcome)));
        }
    }

    fn next_deferred(&self) -> Option<Deferred> {
        let mut backlog = lock(&self.backlog);
        let next = backlog.jobs.pop_front();
        backlog.has_thread = next.is_some();
        next
    }
}
