//! Events. A command's event learns that it is complete only when someone asks, waits, or has
//! left a callback; see [`Queue`].

use super::{Context, Queue};
use crate::Result;
use crate::handle::{Handle, object};
use crate::ze::ZeEvent;
use opencl_sys::*;
use std::collections::VecDeque;
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use zeolite_process::lock;

pub struct Event {
    handle: Handle<Self>,
    pub context: Arc<Context>,
    /// `None` for a user event.
    pub queue: Option<Arc<Queue>>,
    pub command: cl_command_type,
    state: Mutex<EventState>,
    changed: Condvar,
}

object!(Event, CL_INVALID_EVENT, "event");

struct EventState {
    /// It only falls: queued while blocked, submitted once the driver has it, then complete or
    /// an error.
    status: cl_int,
    submission: Option<Submission>,
    /// The submission's, which stays once that is over.
    number: u64,
    /// What to do once the status has fallen to the given one.
    actions: Vec<(cl_int, EventAction)>,
    /// In device ticks, if the queue profiles.
    times: Option<Times>,
    has_sleepers: bool,
    has_had_callbacks: bool,
}

#[derive(Clone)]
pub(super) struct Submission {
    pub signal: Arc<ZeEvent>,
    /// Comes before a profiled replay, whose own signal is timed only at its end.
    pub start: Option<Arc<ZeEvent>>,
    /// How many commands the queue's list has been given, up to this one.
    pub number: u64,
}

#[derive(Clone, Copy, Default)]
pub struct Times {
    pub queued: u64,
    pub submitted: u64,
    pub started: u64,
    pub ended: u64,
}

pub(super) enum EventAction {
    /// The application's, which gets the status.
    Callback(Box<dyn FnOnce(cl_int) + Send>),
    /// The command that the queue has blocked under this key has one event less to wait for.
    Release(Arc<Queue>, u64),
    /// Text for the context's callback.
    Report(Arc<Context>, String),
    Drop(#[expect(dead_code, reason = "only its drop matters")] Box<dyn Send>),
}

/// Actions that are gathered under locks and run after them. As a list, and not a recursion, it
/// follows chains of any length.
#[derive(Default)]
#[must_use]
pub(super) struct DeferredActions(VecDeque<(cl_int, EventAction)>);

impl DeferredActions {
    pub fn drop_later(&mut self, garbage: impl Send + 'static) {
        self.0.push_back((CL_COMPLETE, EventAction::Drop(Box::new(garbage))));
    }

    pub fn report_later(&mut self, context: Arc<Context>, text: String) {
        self.0.push_back((CL_COMPLETE, EventAction::Report(context, text)));
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Moves the callbacks to the end of `other`. Returns whether there were any.
    pub fn hand_callbacks_to(&mut self, other: &mut Self) -> bool {
        let is_callback =
            |(_, action): &(cl_int, EventAction)| matches!(action, EventAction::Callback(_));
        if !self.0.iter().any(is_callback) {
            return false;
        }
        let callbacks: VecDeque<_>;
        (callbacks, self.0) = std::mem::take(&mut self.0).into_iter().partition(is_callback);
        other.0.extend(callbacks);
        true
    }

    pub fn run(mut self) {
        while let Some((status, action)) = self.0.pop_front() {
            match action {
                EventAction::Callback(callback) => callback(status),
                EventAction::Release(queue, key) => queue.unblock(key, status, &mut self),
                EventAction::Report(context, text) => context.report(&text),
                EventAction::Drop(_) => {}
            }
        }
    }
}

/// How far an event lets a command that waits for it go.
pub(super) enum Readiness {
    /// Level Zero events cannot fail, so the command stays with us until the outcome is sure.
    Unknown,
    Failed,
    /// The event's command has reached its device. Another queue's must wait for this signal.
    After(Option<Arc<ZeEvent>>),
    Ready,
}

impl Event {
    fn new(
        context: Arc<Context>,
        queue: Option<Arc<Queue>>,
        command: cl_command_type,
        status: cl_int,
        times: Option<Times>,
    ) -> Arc<Self> {
        let state = EventState {
            status,
            submission: None,
            number: 0,
            actions: Vec::new(),
            times,
            has_sleepers: false,
            has_had_callbacks: false,
        };
        let (state, changed) = (Mutex::new(state), Condvar::new());
        Arc::new(Self { handle: Handle::new(), context, queue, command, state, changed })
    }

    pub fn user(context: Arc<Context>) -> Arc<Self> {
        Self::new(context, None, CL_COMMAND_USER, CL_SUBMITTED, None)
    }

    /// `now` is the device's clock, if the queue profiles.
    pub(super) fn queued(
        queue: &Arc<Queue>,
        command: cl_command_type,
        now: Option<u64>,
    ) -> Arc<Self> {
        let times = now.map(|queued| Times { queued, ..Times::default() });
        Self::new(queue.context.clone(), Some(queue.clone()), command, CL_QUEUED, times)
    }

    pub fn set_user_status(&self, status: cl_int) -> Result<()> {
        let mut deferred = DeferredActions::default();
        {
            let mut state = lock(&self.state);
            ensure!(
                state.status == CL_SUBMITTED,
                CL_INVALID_OPERATION,
                "event",
                "its status has been set already"
            )?;
            self.advance(&mut state, status, &mut deferred);
        }
        deferred.run();
        Ok(())
    }

    pub fn status(&self) -> cl_int {
        let is_in_flight = lock(&self.state).submission.is_some();
        self.queue.iter().filter(|_| is_in_flight).for_each(Queue::catch_up);
        lock(&self.state).status
    }

    pub(super) fn has_failed(&self) -> bool {
        lock(&self.state).status < CL_COMPLETE
    }

    /// Returns the final status.
    pub fn wait(&self) -> cl_int {
        let mut state = lock(&self.state);
        while state.status > CL_COMPLETE && state.submission.is_none() {
            state.has_sleepers = true;
            state = self.changed.wait(state).unwrap_or_else(PoisonError::into_inner);
        }
        let (Some(queue), Some(submission)) = (&self.queue, state.submission.clone()) else {
            return state.status;
        };
        drop(state);
        queue.wait_for(submission);
        lock(&self.state).status
    }

    /// After a wait for the event, gives any failure that the application has yet to be told of.
    pub fn report_failures(&self) -> Result<()> {
        let number = lock(&self.state).number;
        self.queue.as_ref().map_or(Ok(()), |queue| self.context.failures.report(queue, number))
    }

    /// Gives the event's callbacks a moment to run, after a wait for it.
    pub fn await_callbacks(&self) {
        if let Some(queue) = &self.queue {
            queue.await_callbacks(|| lock(&self.state).has_had_callbacks);
        }
    }

    /// In nanoseconds, once the command is complete.
    pub fn times(&self) -> Option<Times> {
        let device = &self.queue.as_ref().filter(|_| self.status() == CL_COMPLETE)?.device.ze;
        let Times { queued, submitted, started, ended } = lock(&self.state).times?;
        let [queued, submitted, started, ended] =
            [queued, submitted, started, ended].map(|ticks| device.nanoseconds(ticks));
        Some(Times { queued, submitted, started, ended })
    }

    /// Calls back once the status has fallen to `trigger`, with that or with an error.
    pub fn on(&self, trigger: cl_int, callback: impl FnOnce(cl_int) + Send + 'static) {
        self.status();
        let mut state = lock(&self.state);
        if state.status <= trigger {
            let status = reported(state.status, trigger);
            drop(state);
            return callback(status);
        }
        state.actions.push((trigger, EventAction::Callback(Box::new(callback))));
        state.has_had_callbacks = true;
        let number = state.submission.as_ref().map(|submission| submission.number);
        drop(state);
        if let (Some(queue), Some(number)) = (&self.queue, number) {
            queue.watch(number);
        }
    }

    /// The readiness for a command of `queue`.
    pub(super) fn readiness(&self, queue: &Queue) -> Readiness {
        let state = lock(&self.state);
        let same_list = self.queue.as_deref().is_some_and(|own| std::ptr::eq(own, queue));
        match &state.submission {
            Some(submission) => Readiness::After((!same_list).then(|| submission.signal.clone())),
            None if state.status == CL_COMPLETE => Readiness::Ready,
            None if state.status < CL_COMPLETE => Readiness::Failed,
            None => Readiness::Unknown,
        }
    }

    /// Tells the command that `queue` has blocked under `key` when the readiness becomes known. Returns
    /// false if it is known already.
    pub(super) fn release_when_known(&self, queue: &Arc<Queue>, key: u64) -> bool {
        let known = if self.queue.is_some() { CL_SUBMITTED } else { CL_COMPLETE };
        let mut state = lock(&self.state);
        let is_unknown = state.status > known;
        if is_unknown {
            state.actions.push((known, EventAction::Release(queue.clone(), key)));
        }
        is_unknown
    }

    /// The event must not be complete yet. Dropping `urgent` garbage counts as a callback, since it
    /// may call the application's destructors.
    pub(super) fn keep(&self, garbage: Arc<dyn Send + Sync>, urgent: bool) {
        let action = match urgent {
            true => EventAction::Callback(Box::new(|_| drop(garbage))),
            false => EventAction::Drop(Box::new(garbage)),
        };
        lock(&self.state).actions.push((CL_COMPLETE, action));
    }

    /// Returns whether a callback waits for the rest.
    pub(super) fn submit(
        &self,
        submission: Submission,
        now: Option<u64>,
        deferred: &mut DeferredActions,
    ) -> bool {
        let mut state = lock(&self.state);
        (state.number, state.submission) = (submission.number, Some(submission));
        state.times = state.times.zip(now).map(|(times, submitted)| Times { submitted, ..times });
        self.advance(&mut state, CL_SUBMITTED, deferred);
        !state.actions.is_empty()
    }

    pub(super) fn end(&self, status: cl_int, deferred: &mut DeferredActions) {
        let mut state = lock(&self.state);
        if let Some(submission) = state.submission.take()
            && let (Some(queue), Some(times)) = (&self.queue, state.times)
        {
            state.times = submission.signal.span().ok().map(|(start, end)| {
                let first = submission.start.and_then(|signal| signal.span().ok());
                let start = first.map_or(start, |(start, _)| start);
                let started = queue.device.ze.widen_timestamp(start, times.submitted);
                Times { started, ended: queue.device.ze.widen_timestamp(end, started), ..times }
            });
        }
        self.advance(&mut state, status, deferred);
    }

    fn advance(&self, state: &mut EventState, status: cl_int, deferred: &mut DeferredActions) {
        state.status = status;
        if !state.actions.is_empty() {
            state.actions.sort_by_key(|(trigger, _)| -trigger);
            let due = state.actions.extract_if(.., |(trigger, _)| status <= *trigger);
            deferred.0.extend(due.map(|(trigger, action)| (reported(status, trigger), action)));
        }
        // Waking no one would still cost a system call.
        if std::mem::take(&mut state.has_sleepers) {
            self.changed.notify_all();
        }
    }
}

fn reported(status: cl_int, trigger: cl_int) -> cl_int {
    if status < CL_COMPLETE { status } else { trigger }
}
