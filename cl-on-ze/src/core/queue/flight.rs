//! Noticing that commands are over. Calls on the queue and its events do so in passing.

use super::{Agenda, Command, Event, Queue, State, Submission, Work};
use crate::Result;
use crate::ze::Signal;
use opencl_sys::CL_COMMAND_MARKER;
use std::sync::Arc;
use zeolite_guest::lock;

pub(super) struct InFlight {
    pub event: Arc<Event>,
    pub submission: Submission,
    /// Other queues' signals, which the command waits for.
    pub _awaited: Vec<Arc<Signal>>,
}

impl Queue {
    /// Records that the commands up to `number` are over.
    pub(in crate::core) fn retire(self: &Arc<Self>, number: u64, outcome: Result<()>) {
        let mut agenda = Agenda::default();
        self.retire_locked(&mut lock(&self.state), number, outcome, &mut agenda);
        agenda.run();
    }

    fn retire_locked(
        self: &Arc<Self>,
        state: &mut State,
        number: u64,
        outcome: Result<()>,
        agenda: &mut Agenda,
    ) {
        state.completed = state.completed.max(number);
        while let Some(over) = state.in_flight.pop_front_if(|next| next.submission.number <= number)
        {
            // The event may go here: it owns only the queue and its context, which our caller holds.
            over.event.end(outcome, agenda);
        }
        self.leave_callbacks_to_watcher(state, agenda);
    }

    /// Retires what is over, so that a queue that is never waited for does not grow.
    pub(super) fn poll(self: &Arc<Self>, state: &mut State, agenda: &mut Agenda) {
        while let Some(InFlight { submission, .. }) = state.in_flight.front()
            && let Some(outcome) = submission.signal.poll()
        {
            self.retire_locked(state, submission.number, outcome, agenda);
        }
    }

    /// Holds a reference to `garbage` until the commands that the list has are over.
    pub(in crate::core) fn keep_until_idle(
        self: &Arc<Self>,
        garbage: &Arc<dyn Send + Sync>,
        urgent: bool,
    ) {
        let mut agenda = Agenda::default();
        let mut state = lock(&self.state);
        let last_with_event = state.in_flight.back().map_or(0, |last| last.submission.number);
        if state.submitted > state.completed.max(last_with_event)
            && self.mark(&mut state, &mut agenda).is_err()
        {
            let _ = self.list.synchronize();
        }
        self.poll(&mut state, &mut agenda);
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

    fn mark(self: &Arc<Self>, state: &mut State, agenda: &mut Agenda) -> Result<()> {
        let (kind, work) = (CL_COMMAND_MARKER, Work::Marker);
        let marker = Command { kind, work, waits: Vec::new(), wants_event: true, blocking: false };
        self.submit(state, &marker, Some(&self.new_event(kind)?), agenda)
    }
}
