//! The commands of a regular list, and the changes that a mutable one allows.

use super::{Action, ClosedList, Command, Error, Event, IndirectGroups, Kernel, Result};
use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::ops::RangeInclusive;
use std::sync::Arc;

/// What may be changed of a command.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mutation {
    Arguments,
    GroupCount,
    GroupSize,
    Offset,
    Signal,
    Waits,
    Kernel,
}

#[derive(Clone, Copy)]
pub enum Grid {
    Direct { counts: [u32; 3], cooperative: bool },
    Indirect(IndirectGroups),
}

impl Grid {
    pub(super) fn launch(self, kernel: &Kernel) -> Result<Action> {
        match self {
            Self::Direct { counts, cooperative } => kernel.launch(counts, cooperative),
            Self::Indirect(groups) => kernel.launch_indirect(groups),
        }
    }
}

/// What a mutable launch is made from. Its kernel object is its own.
pub struct LaunchSource {
    pub kernel: Kernel,
    pub grid: Grid,
}

impl Clone for LaunchSource {
    fn clone(&self) -> Self {
        Self { kernel: self.kernel.duplicate(), grid: self.grid }
    }
}

/// A command that has an id.
#[derive(Clone, Default)]
struct Mutable {
    allowed: Vec<Mutation>,
    alternatives: Vec<Arc<Kernel>>,
    /// The first of these commands waits, and the last one signals. `None` until it is appended.
    places: Option<RangeInclusive<usize>>,
    wait_count: usize,
    launch: Option<LaunchSource>,
    /// Its action is to be made anew when the list is closed.
    is_changed: bool,
}

#[derive(Clone)]
enum State {
    Open(Vec<Command>),
    Closed(Arc<ClosedList>),
    /// It was closed, and has been changed since.
    Changed(Vec<Command>),
}

#[derive(Clone)]
pub struct Recording {
    pub is_mutable: bool,
    state: State,
    mutables: BTreeMap<u64, Mutable>,
    /// It goes on counting after a reset, so that an old id names nothing.
    last_id: u64,
}

const CLOSED: Error = Error::ListState("the command list is closed");

impl Recording {
    pub(super) fn new(is_mutable: bool) -> Self {
        Self { is_mutable, state: State::Open(Vec::new()), mutables: BTreeMap::new(), last_id: 0 }
    }

    pub(super) fn reset(&mut self) {
        *self = Self { last_id: self.last_id, ..Self::new(self.is_mutable) };
    }

    /// Appends the commands that one call of the API stands for.
    pub(super) fn append(
        &mut self,
        new: impl IntoIterator<Item = Command>,
        launch: Option<(&Kernel, Grid)>,
    ) -> Result {
        let State::Open(commands) = &mut self.state else { return Err(CLOSED) };
        let first = commands.len();
        commands.extend(new);
        // Unified Runtime may copy a kernel's buffers between asking for an id and the launch.
        let fits = |mutable: &Mutable| {
            let is_for_events = |&kind| matches!(kind, Mutation::Signal | Mutation::Waits);
            launch.is_some() || mutable.allowed.iter().any(is_for_events)
        };
        if let Some(mutable) = self.mutables.values_mut().next_back()
            && mutable.places.is_none()
            && fits(mutable)
        {
            mutable.places = Some(first..=commands.len() - 1);
            mutable.wait_count = commands[first].waits.len();
            mutable.launch =
                launch.map(|(kernel, grid)| LaunchSource { kernel: kernel.duplicate(), grid });
        }
        Ok(())
    }

    pub(super) fn close(&mut self) -> Result {
        let (State::Open(commands) | State::Changed(commands)) = &mut self.state else {
            return Ok(());
        };
        for mutable in self.mutables.values_mut().filter(|mutable| mutable.is_changed) {
            if let (Some(launch), Some(places)) = (&mutable.launch, &mutable.places) {
                commands[*places.start()].action = launch.grid.launch(&launch.kernel)?;
            }
            mutable.is_changed = false;
        }
        self.state = State::Closed(ClosedList::new(std::mem::take(commands)));
        Ok(())
    }

    pub(super) fn closed_commands(&self) -> Result<Arc<ClosedList>> {
        match &self.state {
            State::Closed(commands) => Ok(commands.clone()),
            State::Open(_) => Err(Error::Invalid("the command list is not closed")),
            State::Changed(_) => {
                Err(Error::Invalid("the command list was not closed after its update"))
            }
        }
    }

    /// The id of the command that is appended next.
    pub fn next_id(&mut self, allowed: &[Mutation], alternatives: Vec<Arc<Kernel>>) -> Result<u64> {
        if !matches!(self.state, State::Open(_)) {
            return Err(CLOSED);
        }
        if self.mutables.values().next_back().is_none_or(|last| last.places.is_some()) {
            self.last_id += 1;
        }
        let mutable = self.mutables.entry(self.last_id).or_default();
        mutable.allowed.extend(allowed);
        mutable.alternatives.extend(alternatives);
        Ok(self.last_id)
    }

    fn find(&self, id: u64, kind: Mutation) -> Result<(&Mutable, RangeInclusive<usize>)> {
        let found = self.mutables.get(&id).and_then(|found| Some((found, found.places.clone()?)));
        let found = found.ok_or(Error::Invalid("the list has no command with this id"))?;
        match found.0.allowed.contains(&kind) {
            true => Ok(found),
            false => Err(Error::Invalid("the flags of the command's id do not allow this change")),
        }
    }

    fn commands_to_change(&mut self) -> &mut [Command] {
        if let State::Closed(commands) = &self.state {
            self.state = State::Changed(commands.to_vec());
        }
        match &mut self.state {
            State::Open(commands) | State::Changed(commands) => commands,
            State::Closed(_) => unreachable!("the list has just been opened"),
        }
    }

    pub fn set_signal(&mut self, id: u64, signal: Option<Arc<Event>>) -> Result {
        let last = *self.find(id, Mutation::Signal)?.1.end();
        self.commands_to_change()[last].signal = signal;
        Ok(())
    }

    /// With no slots, the command waits for nothing.
    pub fn set_waits(&mut self, id: u64, slots: Vec<Option<Arc<Event>>>) -> Result {
        let (mutable, places) = self.find(id, Mutation::Waits)?;
        if !slots.is_empty() && slots.len() != mutable.wait_count {
            return Err(Error::WaitCount(mutable.wait_count));
        }
        self.commands_to_change()[*places.start()].waits = slots.into_iter().flatten().collect();
        Ok(())
    }

    /// Makes all the changes of `edit`, or none if it fails.
    pub fn edit_launches<E>(
        &mut self,
        edit: impl FnOnce(&mut LaunchEdits) -> std::result::Result<(), E>,
    ) -> std::result::Result<(), E> {
        let mut edits = LaunchEdits { recording: self, changed: BTreeMap::new() };
        edit(&mut edits)?;
        for (id, launch) in edits.changed {
            self.commands_to_change();
            let mutable = self.mutables.entry(id).or_default();
            (mutable.launch, mutable.is_changed) = (Some(launch), true);
        }
        Ok(())
    }
}

pub struct LaunchEdits<'a> {
    recording: &'a Recording,
    changed: BTreeMap<u64, LaunchSource>,
}

impl LaunchEdits<'_> {
    pub fn launch(&mut self, id: u64, kind: Mutation) -> Result<&mut LaunchSource> {
        let launch = self.recording.find(id, kind)?.0.launch.as_ref();
        let launch = launch.ok_or(Error::Invalid("the command is not the launch of one kernel"))?;
        Ok(match self.changed.entry(id) {
            Entry::Occupied(changed) => changed.into_mut(),
            Entry::Vacant(place) => place.insert(launch.clone()),
        })
    }

    pub fn set_group_counts(&mut self, id: u64, new: [u32; 3]) -> Result {
        match &mut self.launch(id, Mutation::GroupCount)?.grid {
            Grid::Direct { counts, .. } => *counts = new,
            Grid::Indirect(_) => {
                return Err(Error::Invalid("the launch reads its counts from memory"));
            }
        }
        Ok(())
    }

    /// The launch gets the arguments that `kernel` has now, and keeps its shape where it can.
    pub fn set_kernel(&mut self, id: u64, kernel: &Arc<Kernel>) -> Result {
        let alternatives = &self.recording.find(id, Mutation::Kernel)?.0.alternatives;
        if !alternatives.iter().any(|given| Arc::ptr_eq(given, kernel)) {
            return Err(Error::NotAnAlternative);
        }
        let (launch, own) = (self.launch(id, Mutation::Kernel)?, kernel.duplicate());
        own.take_shape_of(&launch.kernel);
        launch.kernel = own;
        Ok(())
    }
}
