//! The in-order queue behind command queues and immediate lists.
//!
//! A queue has no thread. Its commands stay in a backlog until their dependencies are met, and
//! whoever submits a command or meets a dependency moves the ready ones on to the device's stream.
//! A device that can wait for its own other streams is left to do so.

use super::batch::Batch;
use super::checks::{self, CheckedLaunch};
use super::event::Dependency;
use super::failures::Failures;
use super::loaded_kernel::LoadedKernel;
use super::print_buffer::PrintBuffer;
use super::progress::{Callback, Progress};
use super::{Action, Command, Context, Deadline, Device, Error, Event, Result};
use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};
use zeolite_hal::{Operation, Span, Stream, Work};
use zeolite_process::lock;
use zeolite_timeline::{self as timeline, Activity};

/// Of the queues that one event lets go, those of higher priority start first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Priority {
    Low,
    Normal,
    High,
}

pub struct Queue {
    pub device: &'static Device,
    priority: Priority,
    id: u64,
    stream: Box<dyn Stream>,
    backlog: Mutex<PendingCommands>,
    /// The ticket of the last command that has left the backlog.
    started: AtomicU64,
    /// How far the stream has been given the commands, if it has sync points.
    issued: Option<Progress>,
    progress: Progress,
    failures: Failures,
    /// The context's.
    orphaned_failures: Arc<Failures>,
    print_buffer: OnceLock<PrintBuffer>,
    /// The launch that is running, if it is checked.
    checked: Mutex<Option<CheckedLaunch>>,
}

#[derive(Default)]
struct PendingCommands {
    commands: VecDeque<PendingCommand>,
    last_ticket: u64,
    /// The last command that uses the print buffer, of which there is one.
    last_print: u64,
    /// Some thread is starting commands, and will see those that are added.
    is_pumped: bool,
    /// The first command waits, and a callback will resume the queue.
    is_parked: bool,
}

struct PendingCommand {
    ticket: u64,
    dependencies: Vec<Dependency>,
    /// The dependencies that are left to the device, each with the operation that waits for it.
    device_waits: Vec<(SyncPoint, Operation)>,
    action: Action,
    signal: Option<Arc<Event>>,
}

/// The end of one command of a queue.
#[derive(Clone)]
pub struct SyncPoint {
    queue: Arc<Queue>,
    ticket: u64,
}

/// What is left to do when the device has finished a command.
struct Epilogue {
    point: SyncPoint,
    /// What the command's operation has waited for.
    awaited: Option<SyncPoint>,
    signal: Option<Arc<Event>>,
    activity: Option<Activity>,
    /// Keeps the module's variables alive while the kernel runs.
    kernel: Option<Arc<LoadedKernel>>,
    _batch: Option<Arc<Batch>>,
    prints: bool,
}

impl Queue {
    pub fn new(
        context: &Context,
        device: &'static Device,
        priority: Priority,
        stream: Box<dyn Stream>,
    ) -> Result<Arc<Self>> {
        static NEXT_ID: AtomicU64 = AtomicU64::new(1);
        let queue = Arc::new(Self {
            device,
            priority,
            id: NEXT_ID.fetch_add(1, Ordering::Relaxed),
            issued: stream.has_sync_points().then(Progress::new),
            stream,
            backlog: Mutex::default(),
            started: AtomicU64::new(0),
            progress: Progress::new(),
            failures: Failures::default(),
            orphaned_failures: context.orphaned_failures.clone(),
            print_buffer: OnceLock::new(),
            checked: Mutex::default(),
        });
        context.add_queue(&queue)?;
        Ok(queue)
    }

    fn point(self: &Arc<Self>, ticket: u64) -> SyncPoint {
        SyncPoint { queue: self.clone(), ticket }
    }

    pub fn last_submitted(self: &Arc<Self>) -> SyncPoint {
        self.point(lock(&self.backlog).last_ticket)
    }

    /// Waits for the commands that the device has, and leaves any failure for a later wait to
    /// report. Those that wait for an event may be waiting for the caller.
    pub fn wait_for_running(self: &Arc<Self>) {
        self.point(self.started.load(Ordering::Acquire)).wait_until_reached(Deadline::NEVER);
    }

    /// Holds `value` until all that has been submitted is finished.
    pub fn keep_alive(self: &Arc<Self>, value: &Arc<impl Send + Sync + 'static>) {
        let end = self.last_submitted();
        if !end.is_reached() {
            let value = value.clone();
            end.call_when_reached(Box::new(move || drop(value)));
        }
    }

    pub fn submit(self: &Arc<Self>, commands: impl IntoIterator<Item = Command>) {
        let mut backlog = lock(&self.backlog);
        for command in commands {
            self.enqueue(&mut backlog, command);
        }
        self.resume(backlog);
    }

    /// Submits one command, and fails if the device refuses it at once. Its event is signalled even so.
    pub fn append(self: &Arc<Self>, command: Command) -> Result {
        let mut backlog = lock(&self.backlog);
        self.enqueue(&mut backlog, command);
        let (own, mut outcome) = (backlog.last_ticket, Ok(()));
        self.pump(backlog, |ticket| {
            if ticket == own {
                let submitted =
                    self.stream.take_submit_error().map_or(Ok(()), |error| Err(error.into()));
                outcome = submitted.and(self.failures.take_submit_error(ticket));
            }
        });
        outcome
    }

    /// For when the client can no longer wait for the queue.
    pub fn orphan_failures(self: &Arc<Self>) {
        let (end, queue) = (self.last_submitted(), self.clone());
        let orphan =
            |queue: &Self| queue.orphaned_failures.inherit(0, &queue.failures, u64::MAX - 1);
        if !end.call_when_reached(Box::new(move || orphan(&queue))) {
            orphan(self);
        }
    }

    fn enqueue(self: &Arc<Self>, backlog: &mut PendingCommands, command: Command) {
        let Command { waits, action, signal } = command;
        backlog.last_ticket += 1;
        let ticket = backlog.last_ticket;
        // They are taken from the end.
        let mut dependencies: Vec<_> =
            waits.iter().rev().filter_map(|event| event.dependency(self)).collect();
        let mut after = if action.needs_host() { ticket - 1 } else { 0 };
        match &action {
            Action::Launch(launch) if !launch.prints() => {}
            // Whether an indirect launch prints is known only with its grid, which picks its code.
            Action::Launch(_) | Action::LaunchIndirect(..) => {
                after = after.max(std::mem::replace(&mut backlog.last_print, ticket));
            }
            Action::ResetEvent(event) => event.set_producer(None),
            Action::HostFunction(function) => dependencies.insert(0, Dependency::Call(*function)),
            _ => {}
        }
        if !self.progress.has_reached(after) {
            dependencies.push(Dependency::Point(self.point(after)));
        }
        if let Some(event) = &signal {
            event.set_producer(Some(self.point(ticket)));
        }
        let device_waits = Vec::new();
        let command = PendingCommand { ticket, dependencies, device_waits, action, signal };
        backlog.commands.push_back(command);
    }

    fn resume<'a>(self: &'a Arc<Self>, backlog: MutexGuard<'a, PendingCommands>) {
        self.pump(backlog, |_| {});
    }

    /// Starts commands until the backlog is empty or its first command must wait. `started` is
    /// called with the ticket of each.
    fn pump<'a>(
        self: &'a Arc<Self>,
        mut backlog: MutexGuard<'a, PendingCommands>,
        mut started: impl FnMut(u64),
    ) {
        if backlog.is_pumped {
            return;
        }
        backlog.is_pumped = true;
        while let Some(command) = self.take_ready(&mut backlog) {
            drop(backlog);
            let ticket = command.ticket;
            self.start(command);
            self.issued.iter().for_each(|issued| issued.finish(ticket));
            started(ticket);
            backlog = lock(&self.backlog);
        }
        backlog.is_pumped = false;
    }

    fn take_ready(self: &Arc<Self>, backlog: &mut PendingCommands) -> Option<PendingCommand> {
        if backlog.is_parked {
            return None;
        }
        // A dependency is forgotten here, so a reset that follows its signal cannot undo it.
        let PendingCommand { ticket, dependencies, device_waits, action, .. } =
            backlog.commands.front_mut()?;
        while let Some(dependency) = dependencies.pop() {
            let is_met = dependency.is_met();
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

    fn start_wait(self: &Arc<Self>, ticket: u64, (source, operation): (SyncPoint, Operation)) {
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

    fn start(self: &Arc<Self>, command: PendingCommand) {
        let PendingCommand { ticket, mut device_waits, mut action, signal, .. } = command;
        self.started.store(ticket, Ordering::Release);
        let is_next = device_waits.is_empty() && self.progress.has_reached(ticket - 1);
        // A command that only waits needs no operation beside its last wait.
        let only_waits = signal.is_none() && action.is_nothing();
        let awaited = device_waits.pop_if(|_| only_waits).map(|(source, wait)| {
            action = Action::Device(wait);
            source
        });
        device_waits.into_iter().for_each(|wait| self.start_wait(ticket, wait));
        let batch = if let Action::Batch(batch) = &action { Some(batch.clone()) } else { None };
        let (operation, kernel, activity) = self.lower(action).unwrap_or_else(|error| {
            self.fail(ticket, error);
            (Operation::Marker, None, None)
        });
        let timed =
            activity.is_some() || signal.as_ref().is_some_and(|e| e.pool.options.timestamps);
        let prints = matches!(&operation, Operation::Launch(at) if at.header.print_buffer != 0);
        let watched = signal.is_some() || prints || checks::is_on();
        let (point, _batch) = (self.point(ticket), batch.clone());
        let epilogue = Epilogue { point, awaited, signal, activity, kernel, _batch, prints };
        if matches!(operation, Operation::Marker) && !timed && is_next {
            return epilogue.run(Ok(Span::default()));
        }
        let done = Box::new(move |outcome: zeolite_hal::Result<Span>| epilogue.run(outcome));
        // SAFETY: the client answers for its addresses, and the epilogue keeps ours alive.
        unsafe { self.stream.submit(Work { operation, ticket, timed, watched, done }) };
        batch.inspect(|batch| batch.update());
    }

    fn lower(
        &self,
        action: Action,
    ) -> Result<(Operation, Option<Arc<LoadedKernel>>, Option<Activity>)> {
        checks::note_transfer(&action);
        // SAFETY: the client answers for the addresses in its commands.
        match unsafe { action.run_host_part(self.device)? } {
            Action::Launch(mut launch) => {
                let checks = launch.checks.take();
                let print_buffer = if launch.prints() { self.print_buffer()?.address() } else { 0 };
                let activity = launch.activity();
                let (mut launch, kernel) = launch.start();
                launch.header.print_buffer = print_buffer;
                if let Some(checks) = checks {
                    *lock(&self.checked) = checks.start(&kernel, &mut launch)?;
                }
                Ok((Operation::Launch(launch), Some(kernel), activity))
            }
            Action::Device(operation) => {
                let activity = transfer_activity(&operation);
                Ok((operation, None, activity))
            }
            Action::Batch(batch) => Ok((batch.operation(), None, None)),
            _ => Ok((Operation::Marker, None, None)),
        }
    }

    fn print_buffer(&self) -> Result<&PrintBuffer> {
        if let Some(buffer) = self.print_buffer.get() {
            return Ok(buffer);
        }
        let buffer = PrintBuffer::new(self.device)?;
        Ok(self.print_buffer.get_or_init(|| buffer))
    }

    fn fail(&self, ticket: u64, error: Error) {
        tracing::error!("a command failed on {}: {error}", self.device.name);
        self.device.note_failure(&error);
        self.failures.add(ticket, error);
    }
}

/// `None` unless the operation is to be recorded.
fn transfer_activity(operation: &Operation) -> Option<Activity> {
    Some(match operation {
        _ if !timeline::is_on() => return None,
        Operation::Marker | Operation::Launch(_) | Operation::Native(_) => return None,
        Operation::Copy(transfer) => Activity::Copy { bytes: transfer.bytes() },
        Operation::Fill { size, .. } => Activity::Fill { bytes: *size },
    })
}

impl Epilogue {
    fn run(self, outcome: zeolite_hal::Result<Span>) {
        let SyncPoint { queue, ticket } = &self.point;
        if let Some(source) = self.awaited {
            queue.failures.inherit(*ticket, &source.queue.failures, source.ticket);
        }
        if checks::is_on() {
            // This reports its faults.
            *lock(&queue.checked) = None;
        }
        if let Some(kernel) = self.kernel.filter(|_| self.prints)
            && let Some(buffer) = queue.print_buffer.get()
            // SAFETY: the next kernel that prints waits for this command.
            && unsafe { buffer.flush(&kernel.variables) }.assertion_failed
        {
            queue.fail(*ticket, Error::Assertion(kernel.signature().name.clone()));
        }
        let span = outcome.unwrap_or_else(|error| {
            queue.fail(*ticket, error.into());
            Span::default()
        });
        if let Some(activity) = self.activity {
            let span = queue.device.on_timeline(span);
            timeline::record_activity(activity, queue.device.name, queue.id, span);
        }
        // Whoever sees the queue finished must see the event signalled.
        let due = self.signal.map(|event| {
            if event.pool.options.timestamps {
                event.stamp(&self.point, span, queue.device);
            }
            queue.failures.note_signal(*ticket);
            event.set()
        });
        queue.progress.finish(*ticket);
        due.into_iter().flatten().for_each(|callback| callback());
    }
}

impl SyncPoint {
    pub fn is_on(&self, queue: &Arc<Queue>) -> bool {
        Arc::ptr_eq(&self.queue, queue)
    }

    /// A counter in memory that reaches its value at this point.
    pub fn counter(&self) -> Result<super::Counter> {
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
        if !is_over() {
            self.queue.stream.make_progress(&is_over, deadline.instant());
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
