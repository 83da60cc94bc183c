//! Who looks at a stream's events: a thread that waits for it, one that keeps submitting to it or,
//! failing those, a monitor thread.
//!
//! All poll. CUDA's own waits cannot be cut short, and its host callbacks stall the stream. The
//! monitor keeps ticking for a while after work, so that a submit seldom has to wake it. It leaves
//! the stream's lock alone while others attend to it: a sleeper on that lock would cost each of
//! their launches a system call.

use super::{Shared, TimeBudget};
use smallvec::SmallVec;
use std::sync::{Arc, Condvar, Mutex, PoisonError, Weak};
use std::time::{Duration, Instant};
use zeolite_process::lock;

/// How often a thread that keeps submitting looks.
pub const LOOK_INTERVAL: Duration = Duration::from_micros(100);
/// After this long, a waiting thread sleeps between looks for a small part of the time so far.
const SPIN: Duration = Duration::from_millis(10);
const SLEEP_SHARE: u32 = 128;
/// The monitor's tick is a part of the time since the last urgent work, within these bounds.
const QUICK_TICK: Duration = Duration::from_micros(50);
const SLOW_TICK: Duration = Duration::from_millis(1);
const TICK_SHARE: u32 = 64;
/// How long the monitor goes on ticking when there is no work.
const LINGER: Duration = Duration::from_millis(50);
const STACK_BYTES: usize = 1 << 20;

#[derive(Default)]
pub struct Watch {
    state: Mutex<WatchState>,
    wake_monitor: Condvar,
}

#[derive(Default)]
struct WatchState {
    /// How long the monitor sleeps, if there is one.
    tick: Option<Duration>,
    new_work: NewWork,
    /// Another thread has seen to the stream since the last tick.
    was_attended: bool,
    /// The waiting threads that will do all that the monitor would.
    waiters: u32,
    is_stopped: bool,
}

/// What has been submitted since the monitor last looked.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
enum NewWork {
    #[default]
    Nothing,
    Work,
    UrgentWork,
}

impl Watch {
    pub fn dismiss(&self) {
        lock(&self.state).is_stopped = true;
        self.wake_monitor.notify_one();
    }
}

impl Shared {
    pub(super) fn make_progress(&self, is_over: &dyn Fn() -> bool, deadline: Option<Instant>) {
        let mut state = lock(&self.state);
        // A client that polls after every launch is served as one that only submits.
        if deadline.is_some_and(|deadline| deadline <= Instant::now())
            && std::mem::take(&mut state.has_unpolled_work)
            && state.last_look.is_some_and(|look| look.elapsed() < LOOK_INTERVAL)
        {
            return;
        }
        // A failure here shows again in `advance`.
        let _ = self.gpu.enter().and_then(|cuda| self.seal(&cuda, &mut state));
        drop(state);
        if deadline.is_some() {
            return self.poll_until(is_over, deadline, TimeBudget::Brief);
        }
        lock(&self.watch.state).waiters += 1;
        self.poll_until(is_over, None, TimeBudget::Unlimited);
        lock(&self.watch.state).waiters -= 1;
    }

    fn poll_until(
        &self,
        is_over: &dyn Fn() -> bool,
        deadline: Option<Instant>,
        budget: TimeBudget,
    ) {
        let start = Instant::now();
        loop {
            let is_idle = self.advance(lock(&self.state), budget).is_idle();
            if is_over() || is_idle && !self.advance_others() {
                return;
            }
            let now = Instant::now();
            if deadline.is_some_and(|deadline| now >= deadline) {
                return;
            } else if now - start < SPIN {
                (0..4).for_each(|_| std::hint::spin_loop());
            } else {
                let left = deadline.map_or(SLOW_TICK, |deadline| deadline - now);
                std::thread::sleep(((now - start) / SLEEP_SHARE).min(left).min(SLOW_TICK));
            }
        }
    }

    /// A thread that waits for an idle stream waits for work that the driver is holding back, most
    /// likely until another stream has got further. Returns whether any stream had work.
    fn advance_others(&self) -> bool {
        let all: SmallVec<[_; 8]> =
            lock(&self.group.members).iter().filter_map(Weak::upgrade).collect();
        let advance = |stream: &Arc<Self>| match stream.state.try_lock() {
            Ok(state) if state.is_idle() => false,
            Ok(state) => {
                drop(stream.advance(state, TimeBudget::Brief));
                true
            }
            Err(_) => true,
        };
        all.iter().map(advance).fold(false, |any, had_work| any | had_work)
    }

    /// Makes sure that the work which was just submitted finishes with no further call. The stream
    /// is `attended` unless the host has older work to do.
    pub(super) fn alert_monitor(self: &Arc<Self>, is_urgent: bool, is_attended: bool) {
        let (new_work, needed) =
            if is_urgent { (NewWork::UrgentWork, QUICK_TICK) } else { (NewWork::Work, SLOW_TICK) };
        let mut watch_state = lock(&self.watch.state);
        (watch_state.new_work, watch_state.was_attended) =
            (new_work.max(watch_state.new_work), is_attended);
        match watch_state.tick {
            Some(tick) if tick <= 2 * needed => {}
            Some(_) => {
                watch_state.tick = Some(needed);
                drop(watch_state);
                self.watch.wake_monitor.notify_one();
            }
            None => {
                let shared = self.clone();
                let spawned =
                    zeolite_process::spawn("zeolite-nvidia", STACK_BYTES, move || shared.monitor());
                watch_state.tick = spawned.is_ok().then_some(needed);
                drop(watch_state);
                if let Err(error) = spawned {
                    tracing::warn!("cannot start a thread, so this launch is waited for: {error}");
                    self.catch_up();
                    self.make_progress(
                        &|| lock(&self.state).is_idle(),
                        Some(Instant::now() + LINGER),
                    );
                }
            }
        }
    }

    /// Does all that can be done without waiting for the GPU. Returns whether work is left.
    fn catch_up(&self) -> bool {
        let mut state = lock(&self.state);
        while !state.is_idle() {
            state = self.advance(state, TimeBudget::Unlimited);
            if !state.in_flight.is_empty() || state.is_advancing {
                return true;
            }
        }
        false
    }

    fn monitor(&self) {
        let mut watch_state = lock(&self.watch.state);
        let (mut last_urgent, mut last_busy) = (None, Instant::now());
        loop {
            let mut is_busy =
                std::mem::take(&mut watch_state.was_attended) || watch_state.waiters > 0;
            if !is_busy {
                drop(watch_state);
                is_busy = self.catch_up();
                watch_state = lock(&self.watch.state);
            }
            if watch_state.is_stopped {
                return;
            }
            let (now, new_work) = (Instant::now(), std::mem::take(&mut watch_state.new_work));
            if new_work == NewWork::UrgentWork {
                last_urgent = Some(now);
            }
            if is_busy || new_work != NewWork::Nothing {
                last_busy = now;
            }
            let tick = match last_urgent {
                _ if now - last_busy > LINGER => Duration::MAX,
                Some(urgent) => ((now - urgent) / TICK_SHARE).clamp(QUICK_TICK, SLOW_TICK),
                None => SLOW_TICK,
            };
            watch_state.tick = Some(tick);
            let woken = self.watch.wake_monitor.wait_timeout(watch_state, tick);
            watch_state = woken.unwrap_or_else(PoisonError::into_inner).0;
        }
    }
}
