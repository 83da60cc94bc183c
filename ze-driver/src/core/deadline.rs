//! The moment at which a wait gives up.

use std::time::{Duration, Instant};

/// How late Linux may end a sleep: its timer slack, and the time to wake a core.
const OVERSLEEP: Duration = Duration::from_micros(250);
/// A wait polls for at most one part in this many, since it takes a core from the CPU's kernels.
const POLLED_SHARE: u32 = 16;

#[derive(Clone, Copy)]
pub struct Deadline {
    end: Option<Instant>,
    /// The timeout was zero.
    pub is_poll: bool,
}

impl Deadline {
    pub const NEVER: Self = Self { end: None, is_poll: false };

    /// The largest timeout is none.
    pub fn after(nanoseconds: u64) -> Self {
        let now = (nanoseconds != u64::MAX).then(Instant::now);
        let end = now.and_then(|now| now.checked_add(Duration::from_nanos(nanoseconds)));
        Self { end, is_poll: nanoseconds == 0 }
    }

    pub fn instant(self) -> Option<Instant> {
        self.end
    }

    /// Returns whether `is_over` held in time. `sleep` gets the longest that it may take, and may
    /// return sooner. The last moments are polled, so that a timeout is kept to.
    pub fn wait(self, is_over: impl Fn() -> bool, sleep: impl Fn(Option<Duration>)) -> bool {
        let mut polled = None;
        while !is_over() {
            let Some(end) = self.end else {
                sleep(None);
                continue;
            };
            let Some(left) = end.checked_duration_since(Instant::now()) else { return false };
            match left.checked_sub(*polled.get_or_insert(OVERSLEEP.min(left / POLLED_SHARE))) {
                Some(time) => sleep(Some(time)),
                None => std::hint::spin_loop(),
            }
        }
        true
    }
}
