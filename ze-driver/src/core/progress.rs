//! How far a queue has come. Its commands have tickets, from 1, and finish in that order.

use super::counter::CounterPage;
use super::{Counter, Deadline, Device, Result};
use std::collections::VecDeque;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Condvar, Mutex, OnceLock, PoisonError};
use std::time::Duration;
use zeolite_process::lock;

pub type Callback = Box<dyn FnOnce() + Send>;

const NEVER: u64 = u64::MAX;

pub struct Progress {
    finished: AtomicU64,
    /// The first ticket that anyone waits for. Until then, finishing a command takes no lock.
    wanted: AtomicU64,
    watchers: Mutex<Watchers>,
    advanced: Condvar,
    /// A copy of `finished` that devices and other processes can read, once one wants to.
    published: OnceLock<Arc<CounterPage>>,
}

#[derive(Default)]
struct Watchers {
    sleepers: usize,
    /// In the order of their tickets.
    callbacks: VecDeque<(u64, Callback)>,
}

impl Progress {
    pub fn new() -> Self {
        Self {
            finished: AtomicU64::new(0),
            wanted: AtomicU64::new(NEVER),
            watchers: Mutex::default(),
            advanced: Condvar::new(),
            published: OnceLock::new(),
        }
    }

    pub fn has_reached(&self, ticket: u64) -> bool {
        self.finished.load(SeqCst) >= ticket
    }

    /// A counter that reaches its value with `ticket`, and that `device` can read.
    pub fn counter(&self, ticket: u64, device: &Device) -> Result<Counter> {
        let page = match self.published.get() {
            Some(page) => page,
            None => {
                let page = Arc::new(CounterPage::new(device)?);
                self.published.get_or_init(|| page)
            }
        };
        // The command may be finishing this very moment, without having seen the page.
        let late = page.clone();
        if !self.call_at(ticket, Box::new(move || late.advance(ticket))) {
            page.advance(ticket);
        }
        Ok(page.counter(ticket))
    }

    pub fn finish(&self, ticket: u64) {
        if let Some(page) = self.published.get() {
            page.advance(ticket);
        }
        self.finished.store(ticket, SeqCst);
        if self.wanted.load(SeqCst) > ticket {
            return;
        }
        let mut watchers = lock(&self.watchers);
        let count = watchers.callbacks.partition_point(|(at, _)| *at <= ticket);
        let due: Vec<_> = watchers.callbacks.drain(..count).collect();
        // Sleepers that want a later ticket say so again when they wake.
        self.wanted.store(watchers.callbacks.front().map_or(NEVER, |(at, _)| *at), SeqCst);
        let has_sleepers = watchers.sleepers != 0;
        drop(watchers);
        if has_sleepers {
            self.advanced.notify_all();
        }
        due.into_iter().for_each(|(_, callback)| callback());
    }

    /// Asks for the slow path of `finish` at `ticket`, unless that is too late. Needs `watchers`.
    fn want(&self, ticket: u64) -> bool {
        self.wanted.fetch_min(ticket, SeqCst);
        !self.has_reached(ticket)
    }

    /// Calls `callback` when `ticket` is reached. If it has been, drops it and returns false.
    pub fn call_at(&self, ticket: u64, callback: Callback) -> bool {
        let mut watchers = lock(&self.watchers);
        let is_ahead = self.want(ticket);
        if is_ahead {
            let place = watchers.callbacks.partition_point(|(at, _)| *at <= ticket);
            watchers.callbacks.insert(place, (ticket, callback));
        }
        is_ahead
    }

    /// Returns whether `ticket` was reached in time.
    pub fn sleep_until(&self, ticket: u64, deadline: Deadline) -> bool {
        deadline.wait(|| self.has_reached(ticket), |timeout| self.sleep(ticket, timeout))
    }

    /// May return before `ticket` is reached.
    fn sleep(&self, ticket: u64, timeout: Option<Duration>) {
        let mut watchers = lock(&self.watchers);
        if self.want(ticket) {
            watchers.sleepers += 1;
            let woken = self.advanced.wait_timeout(watchers, timeout.unwrap_or(Duration::MAX));
            woken.unwrap_or_else(PoisonError::into_inner).0.sleepers -= 1;
        }
    }
}
