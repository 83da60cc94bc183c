//! Who looks at a stream's events: a thread that waits for it or, failing that, a monitor thread.
//!
//! Both poll. CUDA's own waits cannot be cut short, and its host callbacks stall the stream. The
//! monitor keeps ticking for a while after work, so that a submit seldom has to wake it.

use super::{Guard, Patience, Shared};
use std::sync::{Arc, PoisonError};
use std::time::{Duration, Instant};
use zeolite_guest::lock;

/// After this long, a waiting thread sleeps between looks for a small part of the time so far.
const SPIN: Duration = Duration::from_millis(10);
const SLEEP_SHARE: u32 = 128;
const QUICK_TICK: Duration = Duration::from_micros(50);
const SLOW_TICK: Duration = Duration::from_millis(1);
/// How long the monitor ticks quickly after watched work, and slowly after any.
const QUICK_SPELL: Duration = Duration::from_millis(5);
const SLOW_SPELL: Duration = Duration::from_millis(50);
const STACK_BYTES: usize = 1 << 20;

#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Pace {
    #[default]
    Unborn,
    Asleep,
    Slow,
    Quick,
}

#[derive(Default)]
pub struct Watch {
    pace: Pace,
    /// The pace that work has called for since the monitor last looked.
    wanted: Pace,
    assistants: u32,
    is_dismissed: bool,
}

impl Shared {
    pub(super) fn assist(&self, is_over: &dyn Fn() -> bool, deadline: Option<Instant>) {
        let mut state = lock(&self.state);
        // A failure here shows again in `advance`.
        let _ = self.gpu.enter().and_then(|cuda| self.seal(&cuda, &mut state));
        // Without a helper of unlimited patience, long copies are the monitor's.
        let patience = if deadline.is_none() { Patience::Unlimited } else { Patience::Brief };
        let relieves = u32::from(patience == Patience::Unlimited);
        state.watch.assistants += relieves;
        let start = Instant::now();
        loop {
            let is_idle = self.advance(state, patience).is_idle();
            let now = Instant::now();
            if is_idle || is_over() || deadline.is_some_and(|deadline| now >= deadline) {
                break;
            }
            if now - start < SPIN {
                (0..8).for_each(|_| std::hint::spin_loop());
            } else {
                let left = deadline.map_or(SLOW_TICK, |deadline| deadline - now);
                std::thread::sleep(((now - start) / SLEEP_SHARE).min(left).min(SLOW_TICK));
            }
            state = lock(&self.state);
        }
        lock(&self.state).watch.assistants -= relieves;
    }

    /// Makes sure that the work which was just submitted finishes with no further call.
    pub(super) fn alert_monitor(self: &Arc<Self>, mut state: Guard, is_watched: bool) {
        let needed = if is_watched || !state.backlog.is_empty() { Pace::Quick } else { Pace::Slow };
        let Watch { pace, wanted, .. } = &mut state.watch;
        *wanted = needed.max(*wanted);
        let before = std::mem::replace(pace, needed.max(*pace));
        drop(state);
        if before == Pace::Unborn {
            let shared = self.clone();
            if let Err(error) =
                zeolite_guest::spawn("zeolite-nvidia", STACK_BYTES, move || shared.monitor())
            {
                tracing::warn!("cannot start a thread, so this launch is waited for: {error}");
                lock(&self.state).watch.pace = Pace::Unborn;
                self.assist(&|| false, Some(Instant::now() + SLOW_SPELL));
            }
        } else if before < needed {
            self.wake_monitor.notify_one();
        }
    }

    pub(super) fn dismiss_monitor(&self) {
        lock(&self.state).watch.is_dismissed = true;
        self.wake_monitor.notify_one();
    }

    fn monitor(&self) {
        let mut state = lock(&self.state);
        let (mut quick_until, mut slow_until) = (Instant::now(), Instant::now());
        loop {
            if state.watch.assistants == 0 && !state.is_idle() {
                state = self.advance(state, Patience::Unlimited);
            }
            if state.watch.is_dismissed {
                return;
            }
            let (now, wanted) = (Instant::now(), std::mem::take(&mut state.watch.wanted));
            let host_is_next = state.flight.is_empty() && !state.backlog.is_empty();
            if wanted == Pace::Quick || host_is_next {
                quick_until = now + QUICK_SPELL;
            }
            if wanted != Pace::Unborn || !state.is_idle() {
                slow_until = now + SLOW_SPELL;
            }
            let (pace, tick) = match now {
                _ if host_is_next && state.watch.assistants == 0 && !state.is_advancing => continue,
                _ if now < quick_until => (Pace::Quick, QUICK_TICK),
                _ if now < slow_until => (Pace::Slow, SLOW_TICK),
                _ => (Pace::Asleep, Duration::MAX),
            };
            state.watch.pace = pace;
            state = self
                .wake_monitor
                .wait_timeout(state, tick)
                .unwrap_or_else(PoisonError::into_inner)
                .0;
        }
    }
}
