//! Commands that are kept from the driver because a user event may yet fail them.

use super::{Command, DeferredActions, Event, Queue, QueueState, Readiness};
use crate::Result;
use opencl_sys::*;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use zeolite_process::lock;

/// A queue's blocked commands, under keys that rise. Finding the next that can go takes no search.
#[derive(Default)]
pub(super) struct BlockedCommands {
    commands: BTreeMap<u64, BlockedCommand>,
    last_key: u64,
    /// Those that let nothing pass.
    fences: BTreeSet<u64>,
    /// Those that are decided, and may pass all but fences.
    passing: BTreeSet<u64>,
}

struct BlockedCommand {
    command: Command,
    event: Arc<Event>,
    order: QueueOrder,
    /// How many events must become known before it is decided whether the command runs or fails.
    unknown: usize,
}

#[derive(Clone, Copy)]
struct QueueOrder {
    after_all: bool,
    before_all: bool,
}

impl BlockedCommands {
    pub fn events(&self) -> impl Iterator<Item = Arc<Event>> {
        self.commands.values().map(|blocked| blocked.event.clone())
    }

    fn insert(&mut self, key: u64, blocked: BlockedCommand) {
        self.fences.extend(blocked.order.before_all.then_some(key));
        self.passing.extend(blocked.can_pass().then_some(key));
        self.commands.insert(key, blocked);
    }

    /// The command may have gone already, because another of its events failed.
    fn learn(&mut self, key: u64, has_failed: bool) {
        if let Some(blocked) = self.commands.get_mut(&key) {
            blocked.unknown = if has_failed { 0 } else { blocked.unknown.saturating_sub(1) };
            self.passing.extend(blocked.can_pass().then_some(key));
        }
    }

    fn take_ready(&mut self) -> Option<BlockedCommand> {
        let key = match self.commands.first_key_value()? {
            (&first, BlockedCommand { unknown: 0, .. }) => first,
            _ => *self.passing.range(..=*self.fences.first().unwrap_or(&u64::MAX)).next()?,
        };
        self.fences.remove(&key);
        self.passing.remove(&key);
        self.commands.remove(&key)
    }
}

impl BlockedCommand {
    fn can_pass(&self) -> bool {
        self.unknown == 0 && !self.order.after_all
    }
}

impl Queue {
    fn order(&self, command: &Command) -> QueueOrder {
        let in_order = self.properties() & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE == 0;
        let synchronises = matches!(command.kind, CL_COMMAND_MARKER | CL_COMMAND_BARRIER);
        QueueOrder {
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

    pub(super) fn must_block(&self, state: &QueueState, command: &Command) -> bool {
        let BlockedCommands { commands, fences, .. } = &state.blocked;
        let behind_others = || !fences.is_empty() || self.order(command).after_all;
        !commands.is_empty() && behind_others() || !self.is_decided(command)
    }

    pub(super) fn block(
        self: &Arc<Self>,
        command: Command,
        deferred: &mut DeferredActions,
    ) -> Result<Arc<Event>> {
        let command = Command { work: command.work.detached()?, ..command };
        let (event, order) = (self.new_event(command.kind)?, self.order(&command));
        let mut state = lock(&self.state);
        state.blocked.last_key += 1;
        let key = state.blocked.last_key;
        let unknown =
            command.waits.iter().filter(|wait| wait.release_when_known(self, key)).count();
        let has_failed = command.waits.iter().any(|wait| wait.has_failed());
        let unknown = if has_failed { 0 } else { unknown };
        state.blocked.insert(key, BlockedCommand { command, event: event.clone(), order, unknown });
        // What blocked it a moment ago may have gone while the queue was unlocked.
        self.submit_unblocked(&mut state, deferred);
        Ok(event)
    }

    /// An event that the command under `key` waits for has got this status.
    pub(in crate::core) fn unblock(
        self: &Arc<Self>,
        key: u64,
        status: cl_int,
        deferred: &mut DeferredActions,
    ) {
        let mut state = lock(&self.state);
        state.blocked.learn(key, status < CL_COMPLETE);
        self.submit_unblocked(&mut state, deferred);
    }

    /// Submits or fails each blocked command that is ready.
    fn submit_unblocked(self: &Arc<Self>, state: &mut QueueState, deferred: &mut DeferredActions) {
        while let Some(blocked) = state.blocked.take_ready() {
            if let Err(error) = self.submit(state, &blocked.command, Some(&blocked.event), deferred)
            {
                let status = self.fail(state.submitted, &error, deferred);
                blocked.event.end(status, deferred);
            }
            deferred.drop_later(blocked);
        }
    }
}
