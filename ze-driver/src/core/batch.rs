//! Replaying a closed list as batches, which a device prepares once and then runs as a whole.

use super::{Action, Command, Device, Event};
use std::collections::{HashMap, HashSet};
use std::ops::Deref;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock};
use zeolite_hal::Operation;
use zeolite_process::lock;

/// The commands of a closed list, which queues share. A change to the list makes a new one.
pub struct ClosedList {
    commands: Vec<Command>,
    /// Many lists run only once, and preparing a batch costs more than running its commands.
    has_run: AtomicBool,
    batched: OnceLock<Vec<Command>>,
}

impl ClosedList {
    pub fn new(commands: Vec<Command>) -> Arc<Self> {
        Arc::new(Self { commands, has_run: false.into(), batched: OnceLock::new() })
    }

    /// What to submit for one more run.
    pub(super) fn to_run_on(&self, device: &'static Device) -> &[Command] {
        // A timeline shows each command, and the checker must see each.
        let is_observed = zeolite_timeline::is_on() || super::checks::is_on();
        if !self.has_run.swap(true, Ordering::Relaxed) || is_observed {
            return &self.commands;
        }
        self.batched.get_or_init(|| in_batches(&self.commands, device))
    }
}

impl Deref for ClosedList {
    type Target = [Command];

    fn deref(&self) -> &[Command] {
        &self.commands
    }
}

/// A batch waits for events only at its start, and signals them only at its end. It takes in the
/// signals that order the list's own commands, and ends at any other, which someone may be awaiting.
fn in_batches(commands: &[Command], device: &'static Device) -> Vec<Command> {
    let mut last_wait = HashMap::new();
    for (index, command) in commands.iter().enumerate() {
        last_wait.extend(command.waits.iter().map(|event| (Arc::as_ptr(event), index)));
    }
    let (mut batched, mut start) = (Vec::new(), 0);
    let mut end_at = |end: usize| {
        let run = &commands[std::mem::replace(&mut start, end)..end];
        batched.extend(Batch::commands(run, device).unwrap_or_else(|| run.to_vec()));
    };
    let mut signalled = HashSet::<*const Event>::new();
    for (index, Command { waits, action, signal }) in commands.iter().enumerate() {
        let is_timed = signal.as_ref().is_some_and(|event| event.pool.options.timestamps);
        let fits = !is_timed && Batch::can_hold(action, device);
        if !fits || waits.iter().any(|event| !signalled.contains(&Arc::as_ptr(event))) {
            end_at(index);
        }
        if let Action::ResetEvent(event) = action {
            signalled.remove(&Arc::as_ptr(event));
        }
        signalled.extend(signal.iter().filter(|event| !event.gathers_signals()).map(Arc::as_ptr));
        let signal = signal.as_ref().map(Arc::as_ptr);
        if !fits || signal.is_some_and(|event| last_wait.get(&event).is_none_or(|&at| at <= index))
        {
            end_at(index + 1);
        }
    }
    end_at(commands.len());
    batched
}

pub struct Batch {
    device: &'static Device,
    actions: Vec<Action>,
    prepared: Mutex<Prepared>,
}

struct Prepared {
    whole: Operation,
    /// What each action was when the device prepared it.
    parts: Vec<Operation>,
}

/// The action with the best code that there is by now.
fn operation(action: &Action) -> Option<Operation> {
    match action {
        Action::Launch(launch) => Some(Operation::Launch(launch.clone().start().0)),
        Action::Device(operation) => Some(operation.clone()),
        _ => None,
    }
}

impl Batch {
    fn can_hold(action: &Action, device: &Device) -> bool {
        match action {
            Action::Launch(launch) => !launch.prints() && device.hal.can_batch(&launch.untuned()),
            Action::Device(operation) => action.is_nothing() || device.hal.can_batch(operation),
            _ => false,
        }
    }

    /// The run as one batch and its signals. `None` if it is better left as it is.
    fn commands(run: &[Command], device: &'static Device) -> Option<Vec<Command>> {
        let actions = run.iter().map(|command| &command.action).filter(|it| !it.is_nothing());
        let actions: Vec<_> = actions.cloned().collect();
        if actions.len() < 2 {
            return None;
        }
        let parts: Vec<_> = actions.iter().map(operation).collect::<Option<_>>()?;
        let prepared = Mutex::new(Prepared { whole: Self::prepare(&parts, device)?, parts });
        let action = Action::Batch(Arc::new(Self { device, actions, prepared }));
        let signals = run.iter().filter(|command| command.signal.is_some());
        let signals =
            signals.map(|it| Command { signal: it.signal.clone(), ..Action::NOTHING.into() });
        let batch = Command { waits: run[0].waits.clone(), action, signal: None };
        Some(std::iter::once(batch).chain(signals).collect())
    }

    fn prepare(parts: &[Operation], device: &Device) -> Option<Operation> {
        let whole = device.hal.batch(parts);
        whole.inspect_err(|error| tracing::warn!("a batch cannot be prepared: {error}")).ok()
    }

    pub(super) fn operation(&self) -> Operation {
        lock(&self.prepared).whole.clone()
    }

    /// Counts one more run of each kernel, and takes in the tuned code that has arrived. This comes
    /// after the submission, so that the device is busy meanwhile.
    pub(super) fn update(&self) {
        let parts: Vec<_> = self.actions.iter().filter_map(operation).collect();
        let is_same = |pair: (&Operation, &Operation)| match pair {
            (Operation::Launch(new), Operation::Launch(old)) => {
                Arc::ptr_eq(&new.kernel, &old.kernel)
            }
            _ => true,
        };
        let mut prepared = lock(&self.prepared);
        if !parts.iter().zip(&prepared.parts).all(is_same) {
            let whole = Self::prepare(&parts, self.device);
            *prepared = Prepared { whole: whole.unwrap_or_else(|| prepared.whole.clone()), parts };
        }
    }
}
