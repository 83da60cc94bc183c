//! The time of a launch's releases, and how much of it each atomic variable has passed on.

use std::sync::OnceLock;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::SeqCst;

/// Variables that share a place order each other's accesses too, which can only hide a race.
const PLACES: usize = 4093;

/// Before every release.
pub const START: u64 = 1;

#[derive(Default)]
pub struct Clock {
    releases: AtomicU64,
    variables: OnceLock<Box<[AtomicU64]>>,
}

fn place(address: u64) -> usize {
    (address / 4) as usize % PLACES
}

impl Clock {
    /// The time of a new release.
    pub fn tick(&self) -> u64 {
        START + 1 + self.releases.fetch_add(1, SeqCst)
    }

    /// Whoever reads the variable from now on acquires the releases up to `time`.
    pub fn pass_on(&self, address: u64, time: u64) {
        let all = self.variables.get_or_init(|| (0..PLACES).map(|_| START.into()).collect());
        let variable = &all[place(address)];
        if variable.load(SeqCst) < time {
            variable.fetch_max(time, SeqCst);
        }
    }

    pub fn passed_on(&self, address: u64) -> u64 {
        self.variables.get().map_or(START, |all| all[place(address)].load(SeqCst))
    }
}
