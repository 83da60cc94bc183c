//! Commands that are kept from the driver because a user event may yet fail them.

use super::{Agenda, Command, Event, Queue, Readiness, State};
use crate::Result;
use opencl_sys::*;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use zeolite_process::lock;

/// A queue's held commands, under keys that rise. Finding the next that can go takes no search.
#[derive(Default)]
pub(super) struct Backlog {
    commands: BTreeMap<u64, Held>,
    last_key: u64,
    /// Those that let nothing pass.
    fences: BTreeSet<u64>,
    /// Those that are decided, and may pass all but fences.
    passing: BTreeSet<u64>,
}

struct Held {
    command: Command,
    event: Arc<Event>,
    order: Order,
    /// How many events must become known before it is decided whether the command runs or fails.
    unknown: usize,
}

#[derive(Clone, Copy)]
struct Order {
    after_all: bool,
    before_all: bool,
}

impl Backlog {
    pub fn events(&self) -> impl Iterator<Item = Arc<Event>> {
        self.commands.values().map(|held| held.event.clone())
    }

    fn insert(&mut self, key: u64, held: Held) {
        self.fences.extend(held.order.before_all.then_some(key));
        self.passing.extend(held.can_pass().then_some(key));
        self.commands.insert(key, held);
    }

    /// The command may have gone already, because another of its events failed.
    fn learn(&mut self, key: u64, has_failed: bool) {
        if let Some(held) = self.commands.get_mut(&key) {
            held.unknown = if has_failed { 0 } else { held.unknown.saturating_sub(1) };
            self.passing.extend(held.can_pass().then_some(key));
        }
    }

    fn take_ready(&mut self) -> Option<Held> {
        let key = match self.commands.first_key_value()? {
            (&first, Held { unknown: 0, .. }) => first,
            _ => *self.passing.range(..=*self.fences.first().unwrap_or(&u64::MAX)).next()?,
        };
        self.fences.remove(&key);
        self.passing.remove(&key);
        self.commands.remove(&key)
    }
}

impl Held {
    fn can_pass(&self) -> bool {
        self.unknown == 0 && !self.order.after_all
    }
}

impl Queue {
    fn order(&self, command: &Command) -> Order {
        let in_order = self.properties() & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE == 0;
        let synchronises = matches!(command.kind, CL_COMMAND_MARKER | CL_COMMAND_BARRIER);
        Order {
            after_all: in_order || synchronises && command.waits.is_empty(),
            before_all: in_order || command.kind == CL_COMMAND_BARRIER,
        }
    }

    /// Whether it is known if the command will run or fail.
    fn is_decided(&self, command: &Command) -> bool {
        let mut all_known = true;
        for wait in &command.waits {
            match wait.readiness(self) {
                Readiness::Failed => return true,
                Readiness::Unknown => all_known = false,
                Readiness::After(_) | Readiness::Ready => {}
            }
        }
        all_known
    }

    pub(super) fn must_hold(&self, state: &State, command: &Command) -> bool {
        let Backlog { commands, fences, .. } = &state.held;
        let behind_others = || !fences.is_empty() || self.order(command).after_all;
        !commands.is_empty() && behind_others() || !self.is_decided(command)
    }

    pub(super) fn hold(
        self: &Arc<Self>,
        command: Command,
        agenda: &mut Agenda,
    ) -> Result<Arc<Event>> {
        let command = Command { work: command.work.detached()?, ..command };
        let (event, order) = (self.new_event(command.kind)?, self.order(&command));
        let mut state = lock(&self.state);
        state.held.last_key += 1;
        let key = state.held.last_key;
        let unknown =
            command.waits.iter().filter(|wait| wait.release_when_known(self, key)).count();
        let has_failed = command.waits.iter().any(|wait| wait.has_failed());
        let unknown = if has_failed { 0 } else { unknown };
        state.held.insert(key, Held { command, event: event.clone(), order, unknown });
        // What held it a moment ago may have gone while the queue was unlocked.
        self.let_go(&mut state, agenda);
        Ok(event)
    }

    /// An event that the command under `key` waits for has got this status.
    pub(in crate::core) fn release_held(
        self: &Arc<Self>,
        key: u64,
        status: cl_int,
        agenda: &mut Agenda,
    ) {
        let mut state = lock(&self.state);
        state.held.learn(key, status < CL_COMPLETE);
        self.let_go(&mut state, agenda);
    }

    /// Submits or fails each held command that is ready.
    fn let_go(self: &Arc<Self>, state: &mut State, agenda: &mut Agenda) {
        while let Some(held) = state.held.take_ready() {
            if let Err(code) = self.submit(state, &held.command, Some(&held.event), agenda) {
                let code = self.fail(state.submitted, code, agenda);
                held.event.end(Err(code), agenda);
            }
            agenda.drop_later(held);
        }
    }
}
