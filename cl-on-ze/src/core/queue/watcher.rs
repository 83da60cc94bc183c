//! The thread that runs a queue's callbacks, and waits for the commands that have some.
//!
//! An application may hold a lock that its callback takes while it polls or waits, so those calls
//! run no callback themselves. Many also take a callback to be over once its command has been waited
//! for, which OpenCL does not promise; so a wait gives the watcher a moment.

use super::{DeferredActions, Queue, QueueState};
use std::cell::Cell;
use std::sync::atomic::Ordering;
use std::sync::{Arc, MutexGuard, PoisonError};
use std::time::Duration;
use zeolite_process::lock;

/// The application's callbacks may expect a full-sized stack.
const STACK_BYTES: usize = 8 << 20;
/// How long a watcher stays for more work.
const LINGER: Duration = Duration::from_millis(200);
/// The longest that a wait gives to callbacks, which may in turn be waiting for its thread.
const GRACE: Duration = Duration::from_millis(200);

thread_local! {
    static IS_WATCHER: Cell<bool> = const { Cell::new(false) };
}

#[derive(Default)]
pub(super) struct Watcher {
    is_running: bool,
    /// It retires the commands up to this number as they end.
    watched: u64,
    due: DeferredActions,
    is_calling_back: bool,
}

impl Watcher {
    fn has_callbacks(&self) -> bool {
        self.is_calling_back || !self.due.is_empty()
    }
}

impl Queue {
    /// Sees to it that the commands up to `number` are retired as soon as they are over.
    pub(in crate::core) fn watch(self: &Arc<Self>, number: u64) {
        self.watch_locked(&mut lock(&self.state), number);
    }

    pub(super) fn watch_locked(self: &Arc<Self>, state: &mut QueueState, number: u64) {
        state.watcher.watched = state.watcher.watched.max(number);
        self.wake_watcher(&mut state.watcher);
    }

    /// If there can be no watcher, they stay in `deferred`.
    pub(super) fn leave_callbacks_to_watcher(
        self: &Arc<Self>,
        QueueState { watcher, .. }: &mut QueueState,
        deferred: &mut DeferredActions,
    ) {
        if deferred.hand_callbacks_to(&mut watcher.due) && !self.wake_watcher(watcher) {
            watcher.due.hand_callbacks_to(deferred);
        }
    }

    /// Waits a moment for the callbacks that are due, if they `matter`.
    pub(in crate::core) fn await_callbacks(&self, matter: impl FnOnce() -> bool) {
        if self.has_had_watcher.load(Ordering::Relaxed) && !IS_WATCHER.get() && matter() {
            let is_behind = |state: &mut QueueState| state.watcher.has_callbacks();
            drop(self.called_back.wait_timeout_while(lock(&self.state), GRACE, is_behind));
        }
    }

    /// Returns whether there is a watcher.
    fn wake_watcher(self: &Arc<Self>, watcher: &mut Watcher) -> bool {
        if watcher.is_running {
            self.watcher_wakes.notify_one();
            return true;
        }
        self.has_had_watcher.store(true, Ordering::Relaxed);
        let queue = self.clone();
        watcher.is_running =
            zeolite_process::spawn("zeolite-cl", STACK_BYTES, move || queue.run_watcher())
                .inspect_err(|error| tracing::error!("no thread can run callbacks: {error}"))
                .is_ok();
        watcher.is_running
    }

    fn run_watcher(self: &Arc<Self>) {
        IS_WATCHER.set(true);
        loop {
            let mut state = self.linger();
            let next = state.in_flight.front().map(|next| next.submission.clone());
            if !state.watcher.due.is_empty() {
                self.call_back(state);
            } else if let Some(next) = next.filter(|next| next.number <= state.watcher.watched) {
                drop(state);
                self.wait_for(next);
            } else {
                state.watcher.is_running = false;
                return;
            }
        }
    }

    /// Waits a while for work.
    fn linger(&self) -> MutexGuard<'_, QueueState> {
        let is_idle = |QueueState { watcher, completed, abandoned, .. }: &mut QueueState| {
            watcher.due.is_empty() && watcher.watched <= *completed && !*abandoned
        };
        let waited = self.watcher_wakes.wait_timeout_while(lock(&self.state), LINGER, is_idle);
        waited.unwrap_or_else(PoisonError::into_inner).0
    }

    fn call_back(&self, mut state: MutexGuard<'_, QueueState>) {
        let due = std::mem::take(&mut state.watcher.due);
        state.watcher.is_calling_back = true;
        drop(state);
        due.run();
        lock(&self.state).watcher.is_calling_back = false;
        self.called_back.notify_all();
    }
}
