//! The commands of a context that have failed on a device, until a blocking call has reported them.
//!
//! The driver tells of a failure once, and often to a call that cannot pass it on, such as a
//! release. So it is kept here. The next blocking call on any queue reports it, since that may be
//! about to return what the command should have written. The command's own queue always does.

use super::Queue;
use crate::{Error, Result};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, Weak};
use zeolite_process::lock;

#[derive(Default)]
pub(super) struct UnreportedFailures {
    /// Until it is set, a blocking call takes no lock.
    has_had_any: AtomicBool,
    /// At most one for each queue.
    list: Mutex<Vec<QueueFailure>>,
}

struct QueueFailure {
    queue: Weak<Queue>,
    /// The numbers, in that queue, of the first and the last command that failed.
    first: u64,
    last: u64,
    error: Error,
    /// A call on another queue has reported it.
    is_known: bool,
}

impl QueueFailure {
    fn is_on(&self, queue: &Queue) -> bool {
        std::ptr::eq(self.queue.as_ptr(), queue)
    }
}

impl UnreportedFailures {
    pub fn add(&self, queue: &Arc<Queue>, number: u64, error: Error) {
        let mut list = lock(&self.list);
        self.has_had_any.store(true, Ordering::Release);
        match list.iter_mut().find(|failure| failure.is_on(queue)) {
            Some(failure) => (failure.last, failure.is_known) = (failure.last.max(number), false),
            None => {
                let queue = Arc::downgrade(queue);
                list.push(QueueFailure {
                    queue,
                    first: number,
                    last: number,
                    error,
                    is_known: false,
                });
            }
        }
    }

    /// The outcome of a call that has waited for the commands of `queue` up to `number`.
    pub fn report(&self, queue: &Queue, number: u64) -> Result<()> {
        let mut outcome = Ok(());
        if self.has_had_any.load(Ordering::Acquire) {
            lock(&self.list).retain_mut(|failure| {
                if !failure.is_on(queue) {
                    if !std::mem::replace(&mut failure.is_known, true) {
                        outcome = outcome.clone().and(Err(failure.error.clone()));
                    }
                    return failure.queue.strong_count() > 0;
                }
                if failure.first <= number {
                    (outcome, failure.first) = (Err(failure.error.clone()), number + 1);
                }
                failure.last > number
            });
        }
        outcome
    }
}
