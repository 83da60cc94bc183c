//! An operation that several threads work off together.
//!
//! The units are dealt into one share per thread. A thread starts on its own share, so that from
//! launch to launch it meets the data that is in its cache, and then helps with the others. It
//! times each chunk to size the next: long enough to hide the claim, short enough to end evenly.

use crate::arena::Arenas;
use crate::plan::Plan;
use crate::stream::StreamState;
use std::ops::Range;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{AcqRel, Relaxed};
use std::sync::{Arc, Mutex, OnceLock};
use std::time::Duration;
use zeolite_hal::{Completion, Error, Report, Span};
use zeolite_process::{host_clock, lock};

const CHUNK_NANOSECONDS: u64 = 50_000;
/// How much longer than the last a chunk may be; the first is one unit.
const CHUNK_GROWTH: u64 = 16;
/// Units that have been quick so far may be followed by slow ones, so no chunk is more of a share.
const CHUNKS_PER_SHARE: u64 = 8;
/// A thread reports its time this often, so that a long launch gets faster code while it runs.
const ACCOUNT_NANOSECONDS: u64 = 1_000_000;
const FORESIGHT_NANOSECONDS: u64 = 100_000_000;

pub struct Task {
    pub plan: Plan,
    pub stream: Arc<StreamState>,
    shares: Box<[Share]>,
    unfinished: AtomicU64,
    unaccounted_nanoseconds: AtomicU64,
    start: AtomicU64,
    failure: OnceLock<Error>,
    done: Mutex<Option<Completion>>,
}

/// Aligned so that no two lie in a pair of cache lines, which the processor fetches together.
#[repr(align(128))]
struct Share {
    next: AtomicU64,
    end: u64,
    max_chunk: u64,
}

impl Share {
    /// Takes `wanted` units, or fewer near the end.
    fn claim(&self, wanted: u64) -> Option<Range<u64>> {
        let chunk = |next: u64| {
            let left = self.end - next;
            (left / 2).max(wanted / 32).min(wanted).min(self.max_chunk).clamp(1, left)
        };
        let advance = |next| (next < self.end).then(|| next + chunk(next));
        self.next
            .try_update(Relaxed, Relaxed, advance)
            .ok()
            .map(|first| first..first + chunk(first))
    }
}

impl Task {
    /// # Safety
    /// The memory that the plan reaches is valid until `done` is called.
    pub unsafe fn new(
        plan: Plan,
        done: Completion,
        stream: Arc<StreamState>,
        threads: usize,
    ) -> Self {
        let units = plan.units();
        let count = units.min(threads as u64);
        let bound = |index: u64| index * (units / count) + index.min(units % count);
        let max_chunk = (units / count).div_ceil(CHUNKS_PER_SHARE);
        let share = |index| Share { next: bound(index).into(), end: bound(index + 1), max_chunk };
        Self {
            plan,
            stream,
            shares: (0..count).map(share).collect(),
            unfinished: units.into(),
            unaccounted_nanoseconds: 0.into(),
            start: u64::MAX.into(),
            failure: OnceLock::new(),
            done: Mutex::new(Some(done)),
        }
    }

    /// How many threads can work on it.
    pub fn width(&self) -> usize {
        self.shares.len()
    }

    pub fn has_unclaimed(&self) -> bool {
        self.shares.iter().any(|share| share.next.load(Relaxed) < share.end)
    }

    /// Runs chunks until none is left or `enough` says so; it is told the nanoseconds spent so far.
    /// The thread that runs the last unit moves the stream on.
    pub fn work(self: &Arc<Self>, slot: usize, arenas: &mut Arenas, enough: impl Fn(u64) -> bool) {
        let (before, after) = self.shares.split_at(slot % self.shares.len());
        let start = host_clock();
        let (mut end, mut accounted, mut wanted, mut units_run) = (start, start, 1, 0);
        'shares: for share in after.iter().chain(before) {
            while let Some(units) = share.claim(wanted) {
                let count = units.end - units.start;
                // SAFETY: `new`'s promise holds while units are unfinished, and these are ours alone.
                if let Err(error) = unsafe { self.plan.run(units, arenas) } {
                    self.failure.get_or_init(|| error);
                }
                let chunk_start = std::mem::replace(&mut end, host_clock());
                let affordable =
                    count.saturating_mul(CHUNK_NANOSECONDS) / (end - chunk_start).max(1);
                wanted = affordable.clamp(1, wanted.saturating_mul(CHUNK_GROWTH));
                units_run += count;
                if end >= accounted + ACCOUNT_NANOSECONDS {
                    let until =
                        if accounted == start { self.foresee(start, end, units_run) } else { end };
                    let time = Duration::from_nanos(until - accounted);
                    self.plan.account(Report { time, ended: false });
                    accounted = until;
                }
                if enough(end - start) {
                    break 'shares;
                }
            }
        }
        if units_run == 0 {
            return;
        }
        arenas.trim();
        self.start.fetch_min(start, Relaxed);
        self.unaccounted_nanoseconds.fetch_add(end.saturating_sub(accounted), Relaxed);
        if self.unfinished.fetch_sub(units_run, AcqRel) == units_run {
            self.finish(arenas);
        }
    }

    /// When a thread will end its share at its pace so far. Its first report counts that time in
    /// advance, so that a long launch asks for faster code at once.
    fn foresee(&self, start: u64, now: u64, units_run: u64) -> u64 {
        let share = self.shares[0].end;
        let time = ((now - start) / units_run).saturating_mul(share);
        now.max(start + time.min(FORESIGHT_NANOSECONDS))
    }

    fn finish(self: &Arc<Self>, arenas: &mut Arenas) {
        let span = Span { start: self.start.load(Relaxed), end: host_clock() };
        let outcome = self.failure.get().cloned().map_or(Ok(span), Err);
        let time = Duration::from_nanos(self.unaccounted_nanoseconds.load(Relaxed));
        self.plan.account(Report { time, ended: true });
        let done = lock(&self.done).take().expect("a task finishes once");
        self.stream.finish(self, done, outcome, arenas);
    }
}
