//! Noticing that commands are over, and how they ended. Calls on the queue and its events do so in
//! passing.
//!
//! The driver tells only one poll of a failure, so signals are polled here alone: in order, and
//! under the queue's lock.

use super::{Command, CommandBody, DeferredActions, Event, Queue, QueueState, Submission};
use crate::ze::{self, ZeEvent};
use crate::{Error, Result};
use opencl_sys::*;
use std::sync::Arc;
use zeolite_process::lock;

pub(super) struct InFlight {
    pub event: Arc<Event>,
    pub submission: Submission,
    pub awaited: Vec<Awaited>,
    /// The signal of the command before, which the driver refused but may still be using.
    pub rejected: Option<Arc<ZeEvent>>,
    /// The signals that it waits for because its memory moves.
    pub _movers: Vec<Arc<ZeEvent>>,
}

/// An event that was still to end when the command that waits for it was submitted.
pub(super) struct Awaited {
    pub event: Arc<Event>,
    /// `None` if it is of the same queue.
    pub signal: Option<Arc<ZeEvent>>,
}

impl InFlight {
    fn poll(&self) -> Option<Result<()>> {
        let own = self.submission.signal.poll()?;
        Some(own.and(self.rejected.as_ref().and_then(|signal| signal.poll()).unwrap_or(Ok(()))))
    }
}

impl Queue {
    /// Waits for a command with an event.
    pub(in crate::core) fn wait_for(
        self: &Arc<Self>,
        Submission { signal, number, .. }: Submission,
    ) {
        // Any failure that the wait reports, a poll reports again for the right command.
        let waited = signal.wait();
        let mut deferred = DeferredActions::default();
        self.retire(&mut lock(&self.state), number, &waited, &mut deferred);
        deferred.run();
    }

    /// Waits for the commands that the list has, and returns the number of the last.
    pub(super) fn synchronize(self: &Arc<Self>) -> u64 {
        let QueueState { submitted, completed, .. } = *lock(&self.state);
        if submitted != completed {
            let (waited, mut deferred) = (self.list.synchronize(), DeferredActions::default());
            self.retire_all(&mut lock(&self.state), submitted, waited, &mut deferred);
            deferred.run();
        }
        submitted
    }

    /// As [`Self::retire`], after a wait that also speaks for commands without events.
    fn retire_all(
        self: &Arc<Self>,
        state: &mut QueueState,
        number: u64,
        waited: Result<()>,
        deferred: &mut DeferredActions,
    ) {
        if let (false, Err(error)) = (self.retire(state, number, &waited, deferred), &waited) {
            self.fail(number, error, deferred);
        }
    }

    /// Records that the commands up to `number` are over. Returns whether an event showed a failure.
    fn retire(
        self: &Arc<Self>,
        state: &mut QueueState,
        number: u64,
        waited: &Result<()>,
        deferred: &mut DeferredActions,
    ) -> bool {
        let mut has_failed = false;
        while let Some(over) = state.in_flight.pop_front_if(|next| next.submission.number <= number)
        {
            let outcome = over.poll().unwrap_or_else(|| waited.clone());
            has_failed |= outcome.is_err();
            self.end(over, outcome, deferred);
        }
        state.completed = state.completed.max(number);
        self.leave_callbacks_to_watcher(state, deferred);
        has_failed
    }

    /// Retires what is over, so that a queue that is never waited for does not grow.
    pub(super) fn poll(self: &Arc<Self>, state: &mut QueueState, deferred: &mut DeferredActions) {
        while let Some(outcome) = state.in_flight.front().and_then(InFlight::poll)
            && let Some(over) = state.in_flight.pop_front()
        {
            state.completed = state.completed.max(over.submission.number);
            self.end(over, outcome, deferred);
        }
        self.leave_callbacks_to_watcher(state, deferred);
    }

    pub(in crate::core) fn catch_up(self: &Arc<Self>) {
        let mut deferred = DeferredActions::default();
        self.poll(&mut lock(&self.state), &mut deferred);
        deferred.run();
    }

    fn end(self: &Arc<Self>, over: InFlight, outcome: Result<()>, deferred: &mut DeferredActions) {
        let mut status = match outcome {
            Ok(()) => CL_COMPLETE,
            Err(error) => self.fail(over.submission.number, &error, deferred),
        };
        if !over.awaited.is_empty() {
            if over.awaited.iter().any(|awaited| awaited.event.has_failed()) {
                status = CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST;
            }
            deferred.drop_later(over.awaited);
        }
        // The event may go here: it owns only the queue and its context, which our caller holds.
        over.event.end(status, deferred);
    }

    /// Keeps the failure that the driver has just told of, and returns the status that it gives.
    pub(super) fn fail(
        self: &Arc<Self>,
        number: u64,
        error: &Error,
        deferred: &mut DeferredActions,
    ) -> cl_int {
        // These two are the codes that every blocking call may return.
        let code =
            if error.code == CL_OUT_OF_HOST_MEMORY { error.code } else { CL_OUT_OF_RESOURCES };
        self.context.failures.add(
            self,
            number,
            error!(code, "", "a command failed: {}", error.reason),
        );
        let text = format!("a command failed: {}", ze::last_error());
        deferred.report_later(self.context.clone(), text);
        code
    }

    /// Holds a reference to `garbage` until the commands that the list has are over.
    pub(in crate::core) fn keep_until_idle(
        self: &Arc<Self>,
        garbage: &Arc<dyn Send + Sync>,
        urgent: bool,
    ) {
        let mut deferred = DeferredActions::default();
        let mut state = lock(&self.state);
        self.end_with_event(&mut state, &mut deferred);
        if let Some(last) = state.in_flight.back() {
            last.event.keep(garbage.clone(), urgent);
            if urgent {
                let number = last.submission.number;
                self.watch_locked(&mut state, number);
            }
        }
        drop(state);
        deferred.run();
    }

    /// Makes sure that the last command in flight is the last that the list has still to finish.
    pub(super) fn end_with_event(
        self: &Arc<Self>,
        state: &mut QueueState,
        deferred: &mut DeferredActions,
    ) {
        let last_with_event = state.in_flight.back().map_or(0, |last| last.submission.number);
        if state.submitted > state.completed.max(last_with_event)
            && self.mark(state, deferred).is_err()
        {
            self.retire_all(state, state.submitted, self.list.synchronize(), deferred);
        }
        self.poll(state, deferred);
    }

    pub(super) fn mark(
        self: &Arc<Self>,
        state: &mut QueueState,
        deferred: &mut DeferredActions,
    ) -> Result<()> {
        let (kind, work) = (CL_COMMAND_MARKER, CommandBody::Marker);
        let marker = Command { kind, work, waits: Vec::new(), wants_event: true, blocking: false };
        self.submit(state, &marker, Some(&self.new_event(kind)?), deferred)
    }
}
