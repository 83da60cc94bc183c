//! A thread that issues a device's launches while the application makes them in quick succession.
//!
//! A GPU's driver takes microseconds over each launch, and the application can go on meanwhile. The
//! thread gets work only while it is awake and spinning, so no launch waits for it to be woken.

use super::{PendingCommands, Queue};
use crate::core::{Action, Deadline};
use std::collections::VecDeque;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Condvar, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};
use zeolite_process::lock;

/// The thread sleeps after this long without work.
const SPIN: Duration = Duration::from_micros(200);
/// It is woken by this many launches that are closer together than that.
const BURST: u32 = 16;
/// The issuer serves all of a device's queues, so it must not fill a stream and block there.
const MAX_HANDED_OVER: u64 = 256;
/// The longest that a thread spins while the issuer is at work.
const ISSUER_PATIENCE: Duration = Duration::from_millis(10);
const STACK_BYTES: usize = 1 << 20;

#[derive(Default)]
pub struct Issuer {
    state: Mutex<IssuerState>,
    woken: Condvar,
    /// The queues in the list, and the one that is being issued.
    busy: AtomicUsize,
}

#[derive(Default)]
struct IssuerState {
    phase: Phase,
    queues: VecDeque<Arc<Queue>>,
    burst: u32,
    last_offer: Option<Instant>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Phase {
    #[default]
    Unstarted,
    /// There is no core for a thread, or none could be started.
    Unavailable,
    Asleep,
    Waking,
    Spinning,
}

impl Issuer {
    fn is_busy(&self) -> bool {
        self.busy.load(Ordering::Acquire) > 0
    }

    /// Returns whether the thread will issue the queue's commands. If not, the caller does.
    fn offer(&'static self, queue: &Arc<Queue>) -> bool {
        let mut state = lock(&self.state);
        match state.phase {
            Phase::Spinning => {
                state.queues.push_back(queue.clone());
                self.busy.fetch_add(1, Ordering::Release);
                return true;
            }
            Phase::Unavailable | Phase::Waking => {}
            Phase::Unstarted | Phase::Asleep => {
                let now = Instant::now();
                let follows = state.last_offer.replace(now).is_some_and(|last| now - last < SPIN);
                state.burst = if follows { state.burst + 1 } else { 0 };
                if state.burst >= BURST {
                    (state.phase, state.burst) = (self.wake(state.phase), 0);
                }
            }
        }
        false
    }

    fn wake(&'static self, phase: Phase) -> Phase {
        self.woken.notify_one();
        let start = || zeolite_process::spawn("zeolite-issuer", STACK_BYTES, || self.run()).is_ok();
        if phase == Phase::Asleep || zeolite_process::cores() > 1 && start() {
            Phase::Waking
        } else {
            Phase::Unavailable
        }
    }

    fn run(&self) {
        lock(&self.state).phase = Phase::Spinning;
        loop {
            let start = Instant::now();
            while !self.is_busy() && start.elapsed() < SPIN {
                std::hint::spin_loop();
            }
            let mut state = lock(&self.state);
            if let Some(queue) = state.queues.pop_front() {
                drop(state);
                queue.issue_handed_over();
                self.busy.fetch_sub(1, Ordering::Release);
            } else {
                state.phase = Phase::Asleep;
                let woken = self.woken.wait_while(state, |state| state.phase == Phase::Asleep);
                woken.unwrap_or_else(PoisonError::into_inner).phase = Phase::Spinning;
            }
        }
    }
}

impl Queue {
    fn is_far_ahead(&self, backlog: &PendingCommands) -> bool {
        !self.progress.has_reached(backlog.last_ticket.saturating_sub(MAX_HANDED_OVER))
    }

    /// Lets the issuer catch up by half, so that it never runs out of work meanwhile.
    pub(super) fn keep_pace<'a>(
        self: &'a Arc<Self>,
        backlog: MutexGuard<'a, PendingCommands>,
    ) -> MutexGuard<'a, PendingCommands> {
        if !self.is_far_ahead(&backlog) || !self.is_handed_over() {
            return backlog;
        }
        let half_way = backlog.last_ticket - MAX_HANDED_OVER / 2;
        drop(backlog);
        let has_caught_up = || !self.is_handed_over() || self.progress.has_reached(half_way);
        self.await_issuer(has_caught_up, Deadline::NEVER);
        lock(&self.backlog)
    }

    /// Returns whether another thread will issue the action. It cannot look at the backlog before
    /// the caller has put the action there.
    pub(super) fn hand_over(self: &Arc<Self>, backlog: &PendingCommands, action: &Action) -> bool {
        // A launch on an idle queue is most likely waited for at once.
        let is_in_burst =
            !self.progress.has_reached(backlog.last_ticket) && !self.is_far_ahead(backlog);
        let may_start_burst = matches!(action, Action::Launch(_)) || action.is_nothing();
        if !is_in_burst || !(may_start_burst || self.is_handed_over()) {
            return false;
        }
        if backlog.is_pumped || backlog.is_parked {
            return true;
        }
        let is_taken = self.device.issuer.offer(self);
        self.handed_over.fetch_add(is_taken.into(), Ordering::Relaxed);
        is_taken
    }

    pub(super) fn is_handed_over(&self) -> bool {
        self.handed_over.load(Ordering::Acquire) > 0
    }

    fn issue_handed_over(self: &Arc<Self>) {
        self.resume(lock(&self.backlog));
        self.handed_over.fetch_sub(1, Ordering::Release);
    }

    /// Keeps out of the issuer's way until `is_over` holds, and issues what it has not come to.
    pub(super) fn await_issuer(self: &Arc<Self>, is_over: impl Fn() -> bool, deadline: Deadline) {
        let is_over = || !self.device.issuer.is_busy() || is_over();
        if is_over() {
            return;
        }
        self.resume(lock(&self.backlog));
        let patience = Instant::now() + ISSUER_PATIENCE;
        let end = deadline.instant().map_or(patience, |end| end.min(patience));
        while !is_over() && Instant::now() < end {
            std::hint::spin_loop();
        }
    }
}
