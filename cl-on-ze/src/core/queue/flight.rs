//! Noticing that commands are over, and how they ended. Calls on the queue and its events do so in
//! passing.
//!
//! The driver tells only one poll of a failure, so signals are polled here alone: in order, and
//! under the queue's lock.

use super::{Agenda, Command, Event, Queue, State, Submission, Work};
use crate::Result;
use crate::ze::Signal;
use opencl_sys::*;
use std::sync::Arc;
use zeolite_process::lock;

pub(super) struct InFlight {
    pub event: Arc<Event>,
    pub submission: Submission,
    pub awaited: Vec<Awaited>,
    /// The signal of the command before, which the driver refused but may still be using.
    pub refused: Option<Arc<Signal>>,
}

/// An event that was still to end when the command that waits for it was submitted.
pub(super) struct Awaited {
    pub event: Arc<Event>,
    /// `None` if it is of the same queue.
    pub signal: Option<Arc<Signal>>,
}

impl InFlight {
    fn poll(&self) -> Option<Result<()>> {
        let own = self.submission.signal.poll()?;
        Some(own.and(self.refused.as_ref().and_then(|signal| signal.poll()).unwrap_or(Ok(()))))
    }
}

impl Queue {
    /// Waits for a command with an event.
    pub(in crate::core) fn wait_for(self: &Arc<Self>, Submission { signal, number }: Submission) {
        // Any failure that the wait reports, a poll reports again for the right command.
        let waited = signal.wait();
        let mut agenda = Agenda::default();
        self.retire(&mut lock(&self.state), number, waited, &mut agenda);
        agenda.run();
    }

    /// Waits for the commands that the list has, and returns the number of the last.
    pub(super) fn synchronize(self: &Arc<Self>) -> u64 {
        let State { submitted, completed, .. } = *lock(&self.state);
        if submitted != completed {
            let (waited, mut agenda) = (self.list.synchronize(), Agenda::default());
            self.retire_all(&mut lock(&self.state), submitted, waited, &mut agenda);
            agenda.run();
        }
        submitted
    }

    /// As [`Self::retire`], after a wait that also speaks for commands without events.
    fn retire_all(
        self: &Arc<Self>,
        state: &mut State,
        number: u64,
        waited: Result<()>,
        agenda: &mut Agenda,
    ) {
        if let (false, Err(code)) = (self.retire(state, number, waited, agenda), waited) {
            self.fail(number, code, agenda);
        }
    }

    /// Records that the commands up to `number` are over. Returns whether an event showed a failure.
    fn retire(
        self: &Arc<Self>,
        state: &mut State,
        number: u64,
        waited: Result<()>,
        agenda: &mut Agenda,
    ) -> bool {
        let mut has_failed = false;
        while let Some(over) = state.in_flight.pop_front_if(|next| next.submission.number <= number)
        {
            let outcome = over.poll().unwrap_or(waited);
            has_failed |= outcome.is_err();
            self.end(over, outcome, agenda);
        }
        state.completed = state.completed.max(number);
        self.leave_callbacks_to_watcher(state, agenda);
        has_failed
    }

    /// Retires what is over, so that a queue that is never waited for does not grow.
    pub(super) fn poll(self: &Arc<Self>, state: &mut State, agenda: &mut Agenda) {
        while let Some(outcome) = state.in_flight.front().and_then(InFlight::poll)
            && let Some(over) = state.in_flight.pop_front()
        {
            state.completed = state.completed.max(over.submission.number);
            self.end(over, outcome, agenda);
        }
        self.leave_callbacks_to_watcher(state, agenda);
    }

    pub(in crate::core) fn catch_up(self: &Arc<Self>) {
        let mut agenda = Agenda::default();
        self.poll(&mut lock(&self.state), &mut agenda);
        agenda.run();
    }

    fn end(self: &Arc<Self>, over: InFlight, outcome: Result<()>, agenda: &mut Agenda) {
        let mut outcome = outcome.map_err(|code| self.fail(over.submission.number, code, agenda));
        if !over.awaited.is_empty() {
            if over.awaited.iter().any(|awaited| awaited.event.has_failed()) {
                outcome = Err(CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST);
            }
            agenda.drop_later(over.awaited);
        }
        // The event may go here: it owns only the queue and its context, which our caller holds.
        over.event.end(outcome, agenda);
    }

    /// Keeps the failure that the driver has just told of, and returns the status that it gives.
    pub(super) fn fail(self: &Arc<Self>, number: u64, code: cl_int, agenda: &mut Agenda) -> cl_int {
        // These two are the codes that every blocking call may return.
        let code = if code == CL_OUT_OF_HOST_MEMORY { code } else { CL_OUT_OF_RESOURCES };
        self.context.failures.add(self, number, code);
        let text = format!("a command failed: {}", self.context.ze.driver.last_error());
        agenda.report_later(self.context.clone(), text);
        code
    }

    /// Holds a reference to `garbage` until the commands that the list has are over.
    pub(in crate::core) fn keep_until_idle(
        self: &Arc<Self>,
        garbage: &Arc<dyn Send + Sync>,
        urgent: bool,
    ) {
        let mut agenda = Agenda::default();
        let mut state = lock(&self.state);
        self.seal(&mut state, &mut agenda);
        if let Some(last) = state.in_flight.back() {
            last.event.keep(garbage.clone(), urgent);
            if urgent {
                let number = last.submission.number;
                self.watch_locked(&mut state, number);
            }
        }
        drop(state);
        agenda.run();
    }

    /// Makes sure that the last command in flight is the last that the list has still to finish.
    pub(super) fn seal(self: &Arc<Self>, state: &mut State, agenda: &mut Agenda) {
        let last_with_event = state.in_flight.back().map_or(0, |last| last.submission.number);
        if state.submitted > state.completed.max(last_with_event)
            && self.mark(state, agenda).is_err()
        {
            self.retire_all(state, state.submitted, self.list.synchronize(), agenda);
        }
        self.poll(state, agenda);
    }

    pub(super) fn mark(self: &Arc<Self>, state: &mut State, agenda: &mut Agenda) -> Result<()> {
        let (kind, work) = (CL_COMMAND_MARKER, Work::Marker);
        let marker = Command { kind, work, waits: Vec::new(), wants_event: true, blocking: false };
        self.submit(state, &marker, Some(&self.new_event(kind)?), agenda)
    }
}
