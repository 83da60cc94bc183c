//! Points in a queue, and waiting for them.

use super::Queue;
use crate::core::failures::Failures;
use crate::core::progress::Callback;
use crate::core::{Counter, Deadline, Error, Result};
use std::sync::Arc;

/// The end of one command of a queue.
#[derive(Clone)]
pub struct SyncPoint {
    pub(super) queue: Arc<Queue>,
    pub(super) ticket: u64,
}

impl SyncPoint {
    pub fn is_on(&self, queue: &Arc<Queue>) -> bool {
        Arc::ptr_eq(&self.queue, queue)
    }

    /// A counter in memory that reaches its value at this point.
    pub fn counter(&self) -> Result<Counter> {
        self.queue.progress.counter(self.ticket, self.queue.device)
    }

    pub fn is_reached(&self) -> bool {
        self.queue.progress.has_reached(self.ticket)
    }

    pub fn call_when_reached(&self, callback: Callback) -> bool {
        self.queue.progress.call_at(self.ticket, callback)
    }

    /// Gives the calling thread to the device, until this point at most.
    pub fn make_progress(&self, is_over: impl Fn() -> bool, deadline: Deadline) {
        let is_over = || self.is_reached() || is_over();
        let queue = &self.queue;
        // The issuer looks at the stream as it goes.
        if deadline.is_poll && queue.is_handed_over() {
            return;
        }
        if let Some(issued) = queue.issued.as_ref().filter(|_| !deadline.is_poll) {
            let is_issued = || issued.has_reached(self.ticket) && !queue.is_handed_over();
            queue.await_issuer(|| is_issued() || is_over(), deadline);
        }
        if !is_over() {
            queue.stream.make_progress(&is_over, deadline.instant());
        }
    }

    /// Returns whether the point was reached in time.
    pub fn wait_until_reached(&self, deadline: Deadline) -> bool {
        self.make_progress(|| false, deadline);
        self.queue.progress.sleep_until(self.ticket, deadline)
    }

    pub fn wait(&self, deadline: Deadline) -> Result {
        if self.wait_until_reached(deadline) {
            self.outcome(deadline)
        } else {
            Err(Error::NotReady)
        }
    }

    /// What a wait with this deadline returns, now that the point is reached.
    pub fn outcome(&self, deadline: Deadline) -> Result {
        let report =
            if deadline.is_poll { Failures::report_to_poll } else { Failures::report_to_wait };
        report(&self.queue.failures, self.ticket)?;
        report(&self.queue.orphaned_failures, self.ticket)
    }
}

impl PartialEq for SyncPoint {
    fn eq(&self, other: &Self) -> bool {
        self.is_on(&other.queue) && self.ticket == other.ticket
    }
}
