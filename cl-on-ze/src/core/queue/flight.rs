//! Noticing that commands are over. Calls on the queue and its events do so in passing. A thread
//! watches only while a callback, or memory that should be freed soon, waits for a command.

use super::{Agenda, Command, Event, Queue, State, Submission, Work};
use crate::Result;
use crate::ze::Signal;
use opencl_sys::CL_COMMAND_MARKER;
use std::sync::{Arc, PoisonError};
use std::time::Duration;
use zeolite_guest::lock;

/// The application's callbacks run on the watcher, and may expect a full-sized stack.
const WATCHER_STACK: usize = 8 << 20;
/// How long a watcher stays for more work.
const WATCHER_LINGERS: Duration = Duration::from_millis(200);

pub(super) struct InFlight {
    pub event: Arc<Event>,
    pub submission: Submission,
    /// Other queues' signals, which the command waits for.
    pub _awaited: Vec<Arc<Signal>>,
}

impl State {
    fn retire(&mut self, number: u64, outcome: Result<()>, agenda: &mut Agenda) {
        self.completed = self.completed.max(number);
        while let Some(over) = self.in_flight.pop_front_if(|next| next.submission.number <= number)
        {
            // The event may go here: it owns only the queue and its context, which our caller holds.
            over.event.end(outcome, agenda);
        }
    }
}

impl Queue {
    /// Records that the commands up to `number` are over.
    pub(in crate::core) fn retire(&self, number: u64, outcome: Result<()>) {
        let mut agenda = Agenda::default();
        lock(&self.state).retire(number, outcome, &mut agenda);
        agenda.run();
    }

    /// Retires what is over, so that a queue that is never waited for does not grow. Callbacks are
    /// left to the watcher, because the enqueuing thread may hold a lock that they take.
    pub(super) fn poll(&self, state: &mut State, agenda: &mut Agenda) {
        while state.watched <= state.completed
            && let Some(InFlight { submission, .. }) = state.in_flight.front()
            && let Some(outcome) = submission.signal.poll()
        {
            state.retire(submission.number, outcome, agenda);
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
            last.event.keep(garbage.clone());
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

    /// Sees to it that the commands up to `number` are retired as soon as they are over.
    pub(in crate::core) fn watch(self: &Arc<Self>, number: u64) {
        self.watch_locked(&mut lock(&self.state), number);
    }

    pub(super) fn watch_locked(self: &Arc<Self>, state: &mut State, number: u64) {
        state.watched = state.watched.max(number);
        if state.has_watcher {
            return self.watcher_wakes.notify_one();
        }
        let queue = self.clone();
        match zeolite_guest::spawn("zeolite-cl", WATCHER_STACK, move || queue.run_watcher()) {
            Ok(()) => state.has_watcher = true,
            Err(error) => tracing::error!("callbacks must wait for clFinish: no thread: {error}"),
        }
    }

    fn run_watcher(&self) {
        while let Some(submission) = self.next_watched() {
            self.retire(submission.number, submission.signal.wait());
        }
    }

    /// `None` tells the watcher to end.
    fn next_watched(&self) -> Option<Submission> {
        let idle = |state: &mut State| state.watched <= state.completed && !state.abandoned;
        let waited =
            self.watcher_wakes.wait_timeout_while(lock(&self.state), WATCHER_LINGERS, idle);
        let (mut state, _) = waited.unwrap_or_else(PoisonError::into_inner);
        let next = state.in_flight.front().filter(|next| next.submission.number <= state.watched);
        let next = next.map(|next| next.submission.clone());
        state.has_watcher = next.is_some();
        next
    }
}
