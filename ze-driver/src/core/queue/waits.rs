//! What the first command of a backlog waits for, on the host or on the device.

use super::{PendingCommand, PendingCommands, Queue, SyncPoint};
use crate::core::event::Dependency;
use crate::core::progress::{Callback, Progress};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use zeolite_hal::{Operation, Span, Work};
use zeolite_process::lock;

impl Queue {
    pub(super) fn take_ready(
        self: &Arc<Self>,
        backlog: &mut PendingCommands,
    ) -> Option<PendingCommand> {
        if backlog.is_parked {
            return None;
        }
        // A dependency is forgotten here, so a reset that follows its signal cannot undo it.
        let PendingCommand { ticket, dependencies, device_waits, action, .. } =
            backlog.commands.front_mut()?;
        while let Some(dependency) = dependencies.pop() {
            let is_met = dependency.is_met();
            backlog.is_parked_on_itself =
                matches!(&dependency, Dependency::Point(point) if point.is_on(self));
            if !is_met
                && !action.needs_host()
                && let Some(point) = dependency.producer()
                && let Some(issued) = self.sibling_issued(point)
            {
                if !issued.has_reached(point.ticket) {
                    backlog.is_parked =
                        self.resume_when_issued(*ticket, &dependency, issued, point.ticket);
                    if backlog.is_parked {
                        return None;
                    }
                    dependencies.push(dependency);
                    continue;
                } else if let Some(wait) = point.queue.stream.sync_point(point.ticket) {
                    device_waits.push((point.clone(), wait));
                    continue;
                }
            }
            if !is_met
                && dependency
                    .call_when_met(self.priority, self.resumption(*ticket, dependency.clone()))
            {
                backlog.is_parked = true;
                return None;
            }
            self.inherit_failures(*ticket, dependency);
        }
        backlog.commands.pop_front()
    }

    /// How far the point's queue has been issued, if the device can wait for it.
    fn sibling_issued<'p>(self: &Arc<Self>, point: &'p SyncPoint) -> Option<&'p Progress> {
        let is_sibling = !point.is_on(self) && point.queue.device.is_same_hardware(self.device);
        point.queue.issued.as_ref().filter(|_| is_sibling)
    }

    /// Looks at the dependency again when its command has been issued, or goes on if something else
    /// meets it first. Waiting for its end would keep a whole chain of commands on the host. Returns
    /// false if either has happened.
    fn resume_when_issued(
        self: &Arc<Self>,
        ticket: u64,
        dependency: &Dependency,
        issued: &Progress,
        awaited: u64,
    ) -> bool {
        let is_resumed = Arc::new(AtomicBool::new(false));
        let once = |callback: Callback| -> Callback {
            let is_resumed = is_resumed.clone();
            Box::new(move || _ = (!is_resumed.swap(true, Ordering::AcqRel)).then(callback))
        };
        let (queue, again) = (self.clone(), dependency.clone());
        let look_again = Box::new(move || {
            let mut backlog = lock(&queue.backlog);
            backlog.commands[0].dependencies.push(again);
            backlog.is_parked = false;
            queue.resume(backlog);
        });
        let go_on = self.resumption(ticket, dependency.clone());
        let is_ahead = dependency.call_when_met(self.priority, once(go_on))
            && issued.call_at(awaited, once(look_again));
        is_ahead || is_resumed.swap(true, Ordering::AcqRel)
    }

    fn resumption(self: &Arc<Self>, ticket: u64, dependency: Dependency) -> Callback {
        let queue = self.clone();
        Box::new(move || {
            queue.inherit_failures(ticket, dependency);
            let mut backlog = lock(&queue.backlog);
            backlog.is_parked = false;
            queue.resume(backlog);
        })
    }

    /// A client may wait only for the last of a chain of commands, across any queues.
    fn inherit_failures(self: &Arc<Self>, ticket: u64, met: Dependency) {
        if let Some(source) = met.source().filter(|source| !source.is_on(self)) {
            self.failures.inherit(ticket, &source.queue.failures, source.ticket);
        }
    }

    pub(super) fn start_wait(
        self: &Arc<Self>,
        ticket: u64,
        (source, operation): (SyncPoint, Operation),
    ) {
        let queue = self.clone();
        let done = Box::new(move |outcome: zeolite_hal::Result<Span>| {
            queue.failures.inherit(ticket, &source.queue.failures, source.ticket);
            outcome.err().into_iter().for_each(|error| queue.fail(ticket, error.into()));
        });
        // SAFETY: a wait touches no memory.
        unsafe {
            self.stream.submit(Work { operation, ticket, timed: false, watched: false, done })
        };
    }
}
