//! Commands that are kept from the driver because a user event may yet fail them.

use super::{Agenda, Command, Event, Queue, Readiness, State};
use crate::Result;
use opencl_sys::*;
use std::sync::Arc;
use zeolite_guest::lock;

pub(super) struct Held {
    command: Command,
    pub event: Arc<Event>,
    order: Order,
}

#[derive(Clone, Copy)]
struct Order {
    after_all: bool,
    before_all: bool,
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
        let behind_others = || state.fences > 0 || self.order(command).after_all;
        !state.held.is_empty() && behind_others() || !self.is_decided(command)
    }

    pub(super) fn hold(
        self: &Arc<Self>,
        command: Command,
        agenda: &mut Agenda,
    ) -> Result<Arc<Event>> {
        let command = Command { work: command.work.detached()?, ..command };
        let (event, order) = (self.new_event(command.kind)?, self.order(&command));
        let mut state = lock(&self.state);
        command.waits.iter().for_each(|wait| wait.release_when_known(self));
        // What held it a moment ago may have gone while the queue was unlocked.
        let still_held = self.must_hold(&state, &command);
        let held = Held { command, event: event.clone(), order };
        if still_held {
            state.fences += usize::from(order.before_all);
            state.held.push_back(held);
        } else {
            self.let_go(&mut state, held, agenda);
        }
        Ok(event)
    }

    /// Submits or fails each held command that is ready.
    pub(in crate::core) fn release_held(self: &Arc<Self>, agenda: &mut Agenda) {
        let mut state = lock(&self.state);
        let mut index = 0;
        while let Some(&Held { ref command, order, .. }) = state.held.get(index) {
            if (index == 0 || !order.after_all)
                && self.is_decided(command)
                && let Some(held) = state.held.remove(index)
            {
                state.fences -= usize::from(order.before_all);
                self.let_go(&mut state, held, agenda);
            } else if order.before_all {
                break;
            } else {
                index += 1;
            }
        }
    }

    fn let_go(self: &Arc<Self>, state: &mut State, held: Held, agenda: &mut Agenda) {
        if let Err(code) = self.submit(state, &held.command, Some(&held.event), agenda) {
            held.event.end(Err(code), agenda);
        }
        agenda.drop_later(held);
    }
}
