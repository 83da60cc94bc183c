//! The in-order queue behind command queues and immediate lists.
//!
//! A queue has no thread. Its commands stay in a backlog until their dependencies are met, and
//! whoever submits a command or meets a dependency moves the ready ones on to the device's stream.
//! A device that can wait for its own other streams is left to do so. In a burst of launches to such
//! a device, its [`issuer`] moves them on.

mod issuer;
mod sync_point;
mod waits;

pub(super) use issuer::Issuer;
pub use sync_point::SyncPoint;

use super::batch::Batch;
use super::checks::{self, RunningChecks};
use super::event::Dependency;
use super::failures::Failures;
use super::loaded_kernel::LoadedKernel;
use super::print_buffer::PrintBuffer;
use super::progress::Progress;
use super::{Action, Command, Context, Deadline, Device, Error, Event, Result};
use std::collections::VecDeque;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};
use zeolite_hal::{Operation, Span, Stream, Work};
use zeolite_process::lock;
use zeolite_timeline::{self as timeline, Activity};

/// When one event unblocks several queues, the one with the highest priority starts first.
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
    /// How often the issuer has been given the queue and has yet to finish with it.
    handed_over: AtomicU64,
    progress: Progress,
    failures: Failures,
    /// The context's.
    orphaned_failures: Arc<Failures>,
    print_buffer: OnceLock<PrintBuffer>,
    /// The launch that is running, if it is checked.
    checked: Mutex<Option<RunningChecks>>,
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
    /// All that it waits for at the moment is the end of the queue's earlier commands.
    is_parked_on_itself: bool,
}

struct PendingCommand {
    ticket: u64,
    dependencies: Vec<Dependency>,
    /// The dependencies that are left to the device, each with the operation that waits for it.
    device_waits: Vec<(SyncPoint, Operation)>,
    action: Action,
    signal: Option<Arc<Event>>,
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
            handed_over: AtomicU64::new(0),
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

    /// Waits for the commands up to the first that waits for an event or a host function, which
    /// may in turn be waiting for the caller. Any failure is left for a later wait to report.
    pub fn wait_for_running(self: &Arc<Self>) {
        let last = lock(&self.backlog).last_ticket;
        loop {
            let backlog = lock(&self.backlog);
            let started = self.started.load(Ordering::Acquire);
            let is_held_up = backlog.is_parked && !backlog.is_parked_on_itself;
            self.resume(backlog);
            self.point(started).wait_until_reached(Deadline::NEVER);
            if started >= last || is_held_up {
                return;
            }
            std::thread::yield_now();
        }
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
        if self.issued.is_some() {
            backlog = self.keep_pace(backlog);
            if self.hand_over(&backlog, &command.action) {
                self.enqueue(&mut backlog, command);
                return Ok(());
            }
        }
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
