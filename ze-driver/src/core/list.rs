//! Command queues, fences and command lists. All of them run their commands in order.

use super::queue::{Priority, Queue};
use super::{
    Action, Command, Context, Deadline, Device, Error, Event, EventPool, PoolOptions, Result,
};
use std::sync::{Arc, Mutex};
use zeolite_process::lock;

/// The API's queue groups, in the order of their ordinals.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum QueueGroup {
    Compute,
    /// For the clients that will not copy without one. Its queues are like the others.
    Copy,
}

impl QueueGroup {
    /// Unified Runtime would send a discrete GPU's buffer copies to a copy group, and each change
    /// of queue waits for the host.
    pub fn of(device: &Device) -> &'static [Self] {
        if device.info.memory.is_host { &[Self::Compute, Self::Copy] } else { &[Self::Compute] }
    }
}

#[derive(Clone, Copy)]
pub struct QueueOptions {
    pub group: QueueGroup,
    /// The API's index in the group, to be given back. Every queue has a stream of its own.
    pub index: u32,
    /// Submitting waits for the work to finish.
    pub synchronous: bool,
    pub priority: Priority,
}

pub struct CommandQueue {
    context: Arc<Context>,
    pub options: QueueOptions,
    queue: Arc<Queue>,
}

impl CommandQueue {
    pub fn new(
        context: Arc<Context>,
        device: &'static Device,
        options: QueueOptions,
    ) -> Result<Self> {
        Ok(Self { queue: Queue::new(&context, device, options.priority)?, context, options })
    }

    fn submit(&self, submit: impl FnOnce(&Arc<Queue>) -> Result) -> Result {
        self.queue.device.status()?;
        submit(&self.queue)?;
        if self.options.synchronous { self.synchronize(Deadline::NEVER) } else { Ok(()) }
    }

    /// Submits closed lists, after `waits` and before `signal`.
    pub fn execute(
        &self,
        lists: &[Arc<CommandList>],
        waits: Vec<Arc<Event>>,
        signal: Option<Arc<Event>>,
    ) -> Result {
        let mut commands = Vec::new();
        if !waits.is_empty() {
            commands.push(Command { waits, ..Action::NOTHING.into() });
        }
        for list in lists {
            if !list.device.is_same_hardware(self.queue.device) {
                return Err(Error::Invalid("the command list is for another device"));
            }
            if (self.options.group, list.group) == (QueueGroup::Copy, QueueGroup::Compute) {
                return Err(Error::ListType("a copy queue cannot run a list of the compute group"));
            }
            commands.extend(list.closed_commands()?);
        }
        if signal.is_some() {
            commands.push(Command { signal, ..Action::NOTHING.into() });
        }
        // The other commands run after one is refused, so that is for a wait to report.
        self.submit(|queue| {
            queue.submit(commands);
            Ok(())
        })
    }

    pub fn wait_for_running(&self) {
        self.queue.wait_for_running();
    }

    pub fn synchronize(&self, deadline: Deadline) -> Result {
        self.queue.last_submitted().wait(deadline)
    }
}

impl Drop for CommandQueue {
    fn drop(&mut self) {
        self.queue.orphan_failures();
    }
}

/// An event of its own, that the queue signals.
pub struct Fence {
    pub queue: Arc<CommandQueue>,
    pub event: Arc<Event>,
}

impl Fence {
    pub fn new(queue: Arc<CommandQueue>) -> Result<Self> {
        let pool = EventPool::new(queue.context.clone(), 1, PoolOptions::default(), None)?;
        Ok(Self { queue, event: Arc::new(Event::new(Arc::new(pool), 0, [0; 2])?) })
    }
}

pub struct CommandList {
    pub context: Arc<Context>,
    pub device: &'static Device,
    pub group: QueueGroup,
    destination: ListMode,
}

enum ListMode {
    Recording(Mutex<Recording>),
    Immediate(CommandQueue),
}

#[derive(Default)]
struct Recording {
    commands: Vec<Command>,
    is_closed: bool,
}

impl CommandList {
    pub fn regular(context: Arc<Context>, device: &'static Device, group: QueueGroup) -> Self {
        Self { context, device, group, destination: ListMode::Recording(Mutex::default()) }
    }

    pub fn immediate(queue: CommandQueue) -> Self {
        let (context, device) = (queue.context.clone(), queue.queue.device);
        Self {
            context,
            device,
            group: queue.options.group,
            destination: ListMode::Immediate(queue),
        }
    }

    /// The queue of an immediate list.
    pub fn queue(&self) -> Result<&CommandQueue> {
        match &self.destination {
            ListMode::Immediate(queue) => Ok(queue),
            ListMode::Recording(_) => Err(Error::ListState("the command list is not immediate")),
        }
    }

    pub fn append(&self, command: Command) -> Result {
        match &self.destination {
            ListMode::Immediate(queue) => queue.submit(|queue| queue.append(command)),
            ListMode::Recording(recording) => match &mut *lock(recording) {
                Recording { is_closed: true, .. } => {
                    Err(Error::ListState("the command list is closed"))
                }
                Recording { commands, .. } => {
                    commands.push(command);
                    Ok(())
                }
            },
        }
    }

    pub fn close(&self) {
        if let ListMode::Recording(recording) = &self.destination {
            lock(recording).is_closed = true;
        }
    }

    pub fn reset(&self) {
        if let ListMode::Recording(recording) = &self.destination {
            *lock(recording) = Recording::default();
        }
    }

    pub fn duplicate(&self) -> Result<Self> {
        let recording = Recording { commands: self.closed_commands()?, is_closed: true };
        let destination = ListMode::Recording(Mutex::new(recording));
        Ok(Self {
            context: self.context.clone(),
            device: self.device,
            group: self.group,
            destination,
        })
    }

    fn closed_commands(&self) -> Result<Vec<Command>> {
        match &self.destination {
            ListMode::Immediate(_) => Err(Error::ListType("the command list is immediate")),
            ListMode::Recording(recording) => match &*lock(recording) {
                Recording { is_closed: true, commands } => Ok(commands.clone()),
                Recording { .. } => Err(Error::Invalid("the command list is not closed")),
            },
        }
    }
}
