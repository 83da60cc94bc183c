//! Command queues, fences and command lists. All of them run their commands in order.

use super::queue::{Priority, Queue};
use super::{
    Action, ClosedList, Command, Context, Deadline, Device, Error, Event, EventPool, Grid, Kernel,
    PoolOptions, Recording, Result,
};
use std::ops::Range;
use std::sync::{Arc, Mutex, MutexGuard};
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
    /// The API's flags and mode, to be given back.
    pub flags: u32,
    pub mode: u32,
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
    /// With `units`, the queue uses only these of the device's compute units.
    pub fn new(
        context: Arc<Context>,
        device: &'static Device,
        options: QueueOptions,
        units: Option<Range<usize>>,
    ) -> Result<Self> {
        let queue = Queue::new(&context, device, options.priority, device.create_stream(units)?)?;
        Ok(Self { queue, context, options })
    }

    fn submit(&self, submit: impl FnOnce(&Arc<Queue>) -> Result) -> Result {
        self.queue.device.status()?;
        submit(&self.queue)?;
        if self.options.synchronous { self.synchronize(Deadline::NEVER) } else { Ok(()) }
    }

    /// The commands of closed lists, which this queue can run.
    fn commands_of(&self, lists: &[Arc<CommandList>]) -> Result<Vec<Arc<ClosedList>>> {
        let commands = |list: &Arc<CommandList>| {
            self.check_can_run(list.device, list.group)?;
            list.closed_commands()
        };
        lists.iter().map(commands).collect()
    }

    pub(super) fn check_can_run(&self, device: &Device, group: QueueGroup) -> Result {
        if !device.is_same_hardware(self.queue.device) {
            return Err(Error::Invalid("the command list is for another device"));
        }
        if (self.options.group, group) == (QueueGroup::Copy, QueueGroup::Compute) {
            return Err(Error::ListType("a copy queue cannot run a list of the compute group"));
        }
        Ok(())
    }

    /// Submits closed lists, before `signal`.
    pub fn execute(&self, lists: &[Arc<CommandList>], signal: Option<Arc<Event>>) -> Result {
        self.replay(&self.commands_of(lists)?, Vec::new(), signal)
    }

    /// Submits the commands of closed lists, after `waits` and before `signal`.
    fn replay(
        &self,
        lists: &[Arc<ClosedList>],
        waits: Vec<Arc<Event>>,
        signal: Option<Arc<Event>>,
    ) -> Result {
        let mut commands = Vec::new();
        if !waits.is_empty() {
            commands.push(Command { waits, ..Action::NOTHING.into() });
        }
        for list in lists {
            commands.extend_from_slice(list.to_run_on(self.queue.device));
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
    /// The API's flags, to be given back.
    pub flags: u32,
    mode: ListMode,
}

enum ListMode {
    Recording(Mutex<Recording>),
    Immediate(CommandQueue),
}

impl CommandList {
    pub fn regular(
        context: Arc<Context>,
        device: &'static Device,
        group: QueueGroup,
        flags: u32,
        is_mutable: bool,
    ) -> Self {
        let mode = ListMode::Recording(Mutex::new(Recording::new(is_mutable)));
        Self { context, device, group, flags, mode }
    }

    pub fn immediate(queue: CommandQueue, flags: u32) -> Self {
        let (context, device, group) =
            (queue.context.clone(), queue.queue.device, queue.options.group);
        Self { context, device, group, flags, mode: ListMode::Immediate(queue) }
    }

    /// The queue of an immediate list.
    pub fn queue(&self) -> Result<&CommandQueue> {
        match &self.mode {
            ListMode::Immediate(queue) => Ok(queue),
            ListMode::Recording(_) => Err(Error::ListState("the command list is not immediate")),
        }
    }

    fn recording(&self) -> Option<MutexGuard<'_, Recording>> {
        match &self.mode {
            ListMode::Recording(recording) => Some(lock(recording)),
            ListMode::Immediate(_) => None,
        }
    }

    pub fn mutable_recording(&self) -> Result<MutexGuard<'_, Recording>> {
        let recording = self.recording().filter(|recording| recording.is_mutable);
        recording.ok_or(Error::ListState("the command list is not mutable"))
    }

    pub fn append(self: &Arc<Self>, command: Command) -> Result {
        self.append_parts([command], None)
    }

    /// Appends one call that takes several actions. The first waits, and the last one signals.
    pub fn append_all(
        self: &Arc<Self>,
        actions: impl IntoIterator<Item = Action>,
        waits: Vec<Arc<Event>>,
        signal: Option<Arc<Event>>,
    ) -> Result {
        let mut actions = actions.into_iter().peekable();
        let first = Command { waits, ..actions.next().unwrap_or(Action::NOTHING).into() };
        if actions.peek().is_none() {
            return self.append(Command { signal, ..first });
        }
        let mut commands: Vec<_> = [first].into_iter().chain(actions.map(Command::from)).collect();
        commands.last_mut().expect("there is a first").signal = signal;
        self.append_parts(commands, None)
    }

    pub fn append_launch(
        self: &Arc<Self>,
        kernel: &Kernel,
        grid: Grid,
        waits: Vec<Arc<Event>>,
        signal: Option<Arc<Event>>,
    ) -> Result {
        let command = Command { waits, action: grid.launch(kernel)?, signal };
        self.append_parts([command], Some((kernel, grid)))
    }

    fn append_parts(
        self: &Arc<Self>,
        commands: impl AsRef<[Command]> + IntoIterator<Item = Command>,
        launch: Option<(&Kernel, Grid)>,
    ) -> Result {
        if self.context.captures.capture(self, commands.as_ref())? {
            return Ok(());
        }
        match &self.mode {
            ListMode::Recording(recording) => lock(recording).append(commands, launch),
            ListMode::Immediate(queue) => {
                queue.submit(|queue| commands.into_iter().try_for_each(|one| queue.append(one)))
            }
        }
    }

    /// Appends closed lists to an immediate one.
    pub fn append_lists(
        self: &Arc<Self>,
        lists: &[Arc<Self>],
        waits: Vec<Arc<Event>>,
        signal: Option<Arc<Event>>,
    ) -> Result {
        self.append_closed(&self.queue()?.commands_of(lists)?, waits, signal)
    }

    pub(super) fn append_closed(
        self: &Arc<Self>,
        lists: &[Arc<ClosedList>],
        waits: Vec<Arc<Event>>,
        signal: Option<Arc<Event>>,
    ) -> Result {
        if self.context.captures.is_active() {
            let first = Command { waits: waits.clone(), ..Action::NOTHING.into() };
            let last = Command { signal: signal.clone(), ..Action::NOTHING.into() };
            let middle = lists.iter().flat_map(|list| list.iter().cloned());
            let all: Vec<_> = [first].into_iter().chain(middle).chain([last]).collect();
            if self.context.captures.capture(self, &all)? {
                return Ok(());
            }
        }
        self.queue()?.replay(lists, waits, signal)
    }

    pub fn synchronize(&self, deadline: Deadline) -> Result {
        self.context.captures.check_is_not_capturing(self)?;
        self.queue()?.synchronize(deadline)
    }

    pub fn close(&self) -> Result {
        self.recording().map_or(Ok(()), |mut recording| recording.close())
    }

    pub fn reset(&self) {
        self.recording().iter_mut().for_each(|recording| recording.reset());
    }

    pub fn duplicate(&self) -> Result<Self> {
        let recording = self.recording().ok_or(IMMEDIATE)?.clone();
        recording.closed_commands()?;
        let mode = ListMode::Recording(Mutex::new(recording));
        Ok(Self { context: self.context.clone(), mode, ..*self })
    }

    fn closed_commands(&self) -> Result<Arc<ClosedList>> {
        self.recording().ok_or(IMMEDIATE)?.closed_commands()
    }
}

const IMMEDIATE: Error = Error::ListType("the command list is immediate");
