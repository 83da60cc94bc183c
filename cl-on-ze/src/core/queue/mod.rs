//! Command queues.
//!
//! A queue is one in-order immediate list. The calling thread appends a command at once, with no
//! event unless one is asked for. The exception is a command that depends on a user event, which
//! is blocked ([`blocked`]). Commands with events stay in flight until some call notices that they
//! are over ([`retire`]), or the thread that runs their callbacks does ([`watcher`]). Out-of-order
//! queues differ only in that a blocked command lets others pass.

mod blocked;
mod retire;
mod watcher;

use super::event::{DeferredActions, Readiness, Submission};
use super::residency::User;
use super::{CommandBody, Context, Device, Event};
use crate::Result;
use crate::handle::{Handle, object};
use crate::ze::{ZeCommandList, ZeEvent, ZeEventPool};
use blocked::BlockedCommands;
use opencl_sys::*;
use retire::{Awaited, InFlight};
use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Condvar, Mutex};
use watcher::Watcher;
use zeolite_process::lock;

/// While the device is behind, an enqueue looks at it only once in this many events.
const POLL_INTERVAL: usize = 16;

pub struct Queue {
    handle: Handle<Self>,
    pub device: &'static Device,
    /// As the application gave them.
    pub property_list: Vec<cl_queue_properties>,
    properties: AtomicU64,
    list: ZeCommandList,
    /// Without and with timestamps.
    signals: [Arc<ZeEventPool>; 2],
    state: Mutex<QueueState>,
    watcher_wakes: Condvar,
    called_back: Condvar,
    /// Until it is set, a wait need not look for callbacks.
    has_had_watcher: AtomicBool,
    pub context: Arc<Context>,
}

object!(Queue, CL_INVALID_COMMAND_QUEUE, "command_queue");

#[derive(Default)]
struct QueueState {
    /// How many commands the list has been given, and how many are known to be over.
    submitted: u64,
    completed: u64,
    in_flight: VecDeque<InFlight>,
    blocked: BlockedCommands,
    watcher: Watcher,
    /// The application has released the queue, so no call of its will retire anything.
    abandoned: bool,
}

pub struct Command {
    pub kind: cl_command_type,
    pub work: CommandBody,
    pub waits: Vec<Arc<Event>>,
    pub wants_event: bool,
    pub blocking: bool,
}

impl Queue {
    pub fn new(
        context: Arc<Context>,
        device: &'static Device,
        properties: cl_command_queue_properties,
        property_list: Vec<cl_queue_properties>,
    ) -> Result<Arc<Self>> {
        let queue = Arc::new(Self {
            list: ZeCommandList::new(&context.ze, &device.ze)?,
            signals: [false, true].map(|timed| ZeEventPool::new(context.ze.clone(), timed)),
            handle: Handle::new(),
            device,
            property_list,
            properties: properties.into(),
            state: Mutex::default(),
            watcher_wakes: Condvar::new(),
            called_back: Condvar::new(),
            has_had_watcher: false.into(),
            context,
        });
        queue.context.add_queue(&queue);
        Ok(queue)
    }

    pub fn properties(&self) -> cl_command_queue_properties {
        self.properties.load(Ordering::Relaxed)
    }

    pub fn set_properties(self: &Arc<Self>, properties: cl_command_queue_properties) -> Result<()> {
        self.finish()?;
        self.properties.store(properties, Ordering::Relaxed);
        Ok(())
    }

    /// The device's clock, if the queue profiles.
    fn now(&self) -> Result<Option<u64>> {
        let profiles = self.properties() & CL_QUEUE_PROFILING_ENABLE != 0;
        profiles.then(|| Ok(self.device.ze.clocks()?.1)).transpose()
    }

    fn new_event(self: &Arc<Self>, kind: cl_command_type) -> Result<Arc<Event>> {
        Ok(Event::queued(self, kind, self.now()?))
    }

    /// Returns an event if the command wants one, and sometimes if not.
    pub fn enqueue(self: &Arc<Self>, mut command: Command) -> Result<Option<Arc<Event>>> {
        command.work.resolve_pointers(&self.context);
        let blocking = command.blocking;
        let mut deferred = DeferredActions::default();
        let mut state = lock(&self.state);
        if state.in_flight.len() % POLL_INTERVAL == 1 {
            self.poll(&mut state, &mut deferred);
        }
        let enqueued = if self.must_block(&state, &command) {
            drop(state);
            self.block(command, &mut deferred).map(Some)
        } else {
            // Only an event can keep the signals of other queues from being reused too early.
            let needs_event =
                command.wants_event || !command.waits.is_empty() || self.context.movable.is_tracked;
            let event = needs_event.then(|| self.new_event(command.kind)).transpose();
            let submitted = event.and_then(|event| {
                self.submit(&mut state, &command, event.as_ref(), &mut deferred).map(|()| event)
            });
            drop(state);
            submitted.map_err(|error| self.context.explain(error))
        };
        deferred.run();
        match enqueued? {
            Some(event) if blocking => {
                let status = event.wait();
                let reported = event.report_failures();
                if status == CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST {
                    return Err(error!(status, "event_wait_list", "one of the events has failed"));
                } else if status != CL_COMPLETE {
                    let error =
                        reported.err().unwrap_or_else(|| error!(status, "", "the command failed"));
                    return Err(error.with_code(status));
                }
                reported?;
                Ok(Some(event))
            }
            None if blocking => {
                self.context.failures.report(self, self.synchronize()).map(|()| None)
            }
            event => Ok(event),
        }
    }

    /// Appends a command whose waits' outcomes are all known. If one has failed, so does `event`.
    fn submit(
        self: &Arc<Self>,
        state: &mut QueueState,
        command: &Command,
        event: Option<&Arc<Event>>,
        deferred: &mut DeferredActions,
    ) -> Result<()> {
        let Some(event) = event else {
            // The list may have been given a part of a command that then fails.
            state.submitted += 1;
            return command.work.append(&self.context, &self.list, self.device, None);
        };
        let mut awaited = Vec::new();
        for wait in &command.waits {
            match wait.readiness(self) {
                Readiness::After(signal) => awaited.push(Awaited { event: wait.clone(), signal }),
                Readiness::Failed => {
                    event.end(CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST, deferred);
                    return Ok(());
                }
                Readiness::Ready | Readiness::Unknown => {}
            }
        }
        let now = self.now()?;
        let signal = Arc::new(self.signals[usize::from(now.is_some())].take()?);
        let is_timed_replay = now.is_some() && matches!(command.work, CommandBody::Replay(_));
        let start = is_timed_replay.then(|| self.signals[1].take().map(Arc::new)).transpose()?;
        let (mut foreign, mut movers) =
            (awaited.iter().filter_map(|awaited| awaited.signal.as_ref()), Vec::new());
        let appended = (foreign.try_for_each(|signal| self.list.wait_for(signal)))
            .and_then(|()| self.list.mark(start.as_deref()))
            .and_then(|()| self.append(&command.work, &signal, &mut movers));
        state.submitted += 1;
        if appended.is_err() {
            movers.extend(start);
            // A marker keeps the signals from being reused while the list may still have them.
            let is_bare_marker = matches!(command.work, CommandBody::Marker) && awaited.is_empty();
            if !is_bare_marker
                && self.mark(state, deferred).is_ok()
                && let Some(marker) = state.in_flight.back_mut()
            {
                (marker.awaited, marker.rejected, marker._movers) = (awaited, Some(signal), movers);
            }
            return appended;
        }
        let submission = Submission { signal, start, number: state.submitted };
        let has_callbacks = event.submit(submission.clone(), now, deferred);
        let event = event.clone();
        state.in_flight.push_back(InFlight {
            event,
            submission,
            awaited,
            rejected: None,
            _movers: movers,
        });
        if has_callbacks || state.abandoned {
            self.watch_locked(state, state.submitted);
        }
        Ok(())
    }

    /// Appends the work, after what brings its memory to the device. `movers` gets the signals of
    /// other queues that this waits for.
    fn append(
        &self,
        work: &CommandBody,
        signal: &Arc<ZeEvent>,
        movers: &mut Vec<Arc<ZeEvent>>,
    ) -> Result<()> {
        let append = || work.append(&self.context, &self.list, self.device, Some(signal));
        if !self.context.movable.is_tracked {
            return append();
        }
        let user = User { queue: std::ptr::from_ref(self).addr(), signal };
        let fetched = self.context.fetch(&work.uses(), (&self.list, self.device), user, movers);
        // Other queues may be waiting for the signal by now.
        fetched.and_then(|()| append()).inspect_err(|_| _ = self.list.mark(Some(signal)))
    }

    /// Waits for all commands so far.
    pub fn finish(self: &Arc<Self>) -> Result<()> {
        self.context.failures.report(self, self.drain())
    }

    /// As [`Self::finish`], but reports no failure. Returns the number of the last command.
    pub(super) fn drain(self: &Arc<Self>) -> u64 {
        let blocked: Vec<_> = lock(&self.state).blocked.events().collect();
        for event in blocked.iter().rev() {
            event.wait();
        }
        self.drain_submitted()
    }

    /// The same, but not for blocked commands, which may be waiting for the caller.
    pub(super) fn drain_submitted(self: &Arc<Self>) -> u64 {
        let last = self.synchronize();
        self.await_callbacks(|| true);
        last
    }

    /// For when the application has given up its last reference. The events of the commands that
    /// are left keep the queue alive, and the watcher retires them.
    pub fn abandon(self: &Arc<Self>) {
        let mut deferred = DeferredActions::default();
        let mut state = lock(&self.state);
        self.end_with_event(&mut state, &mut deferred);
        state.abandoned = true;
        match state.in_flight.back().map(|last| last.submission.number) {
            Some(number) => self.watch_locked(&mut state, number),
            None => self.watcher_wakes.notify_one(),
        }
        drop(state);
        deferred.run();
        self.await_callbacks(|| true);
    }
}
