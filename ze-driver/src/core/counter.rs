//! Counters in memory, which a counter-based event can stand for in place of a command.

use super::pages::HostPages;
use super::{
    Allocation, Context, Deadline, Device, Error, MemoryKind, PAGE_BYTES, Result, SharedName,
};
use std::cell::Cell;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

/// Whoever advances a counter wakes nobody, so a wait polls at intervals that grow between these.
const SHORTEST_SLEEP: Duration = Duration::from_micros(10);
const LONGEST_SLEEP: Duration = Duration::from_millis(1);

/// The condition that a word of memory has reached a value.
#[derive(Clone)]
pub struct Counter {
    pub value: u64,
    /// `None` if a device may not reach it.
    pub device_address: Option<u64>,
    /// `None` unless other processes can open it.
    pub name: Option<SharedName>,
    /// What each signal adds, to a counter that gathers several.
    pub increment: Option<u64>,
    host_address: u64,
    _memory: Option<Arc<Allocation>>,
}

impl Counter {
    /// # Safety
    /// The word at `host` stays valid while the counter is used, or is memory of `context` now.
    pub unsafe fn external(context: &Context, host: u64, device: u64, value: u64) -> Result<Self> {
        if [host, device].iter().any(|&address| address == 0 || !address.is_multiple_of(8)) {
            return Err(Error::Invalid(
                "a counter's address is null, or is not aligned to 8 bytes",
            ));
        }
        let memory = context.find(host);
        if memory.as_ref().is_some_and(|memory| memory.is_device_memory()) {
            return Err(Error::Invalid("the host cannot reach the counter"));
        }
        let device_address = Some(device);
        Ok(Self {
            value,
            device_address,
            name: None,
            increment: None,
            host_address: host,
            _memory: memory,
        })
    }

    /// The counter of another process's queue.
    pub fn import(context: &Context, name: SharedName, value: u64) -> Result<Self> {
        let pages = HostPages::import(name, PAGE_BYTES)?;
        let memory = Arc::new(Allocation::in_pages(pages, PAGE_BYTES, MemoryKind::Host, None));
        let is_reachable = context.devices.iter().all(|d| d.info.memory.reaches_all_host_memory);
        let counter = CounterPage { memory, name }.counter(value);
        Ok(Self { device_address: counter.device_address.filter(|_| is_reachable), ..counter })
    }

    fn word(&self) -> &AtomicU64 {
        // SAFETY: the word is aligned, and `_memory` or the client keeps it.
        unsafe { AtomicU64::from_ptr(self.host_address as _) }
    }

    pub(super) fn is_reached(&self) -> bool {
        self.word().load(Ordering::Acquire) >= self.value
    }

    pub(super) fn signal(&self) {
        if let Some(increment) = self.increment {
            self.word().fetch_add(increment, Ordering::AcqRel);
        }
    }

    /// Returns whether the value was reached in time.
    pub(super) fn wait(&self, deadline: Deadline) -> bool {
        let interval = Cell::new(SHORTEST_SLEEP);
        let sleep = |left: Option<Duration>| {
            let time = interval.replace(LONGEST_SLEEP.min(interval.get() * 2));
            std::thread::sleep(left.map_or(time, |left| left.min(time)));
        };
        deadline.wait(|| self.is_reached(), sleep)
    }
}

/// The memory in which a queue publishes its progress.
pub(super) struct CounterPage {
    memory: Arc<Allocation>,
    name: SharedName,
}

impl CounterPage {
    pub fn new(reader: &Device) -> Result<Self> {
        let pages = HostPages::exported(PAGE_BYTES)?;
        let name = pages.export()?;
        let memory = Allocation::in_pages(pages, PAGE_BYTES, MemoryKind::Host, None);
        memory.map_to(reader)?;
        Ok(Self { memory: Arc::new(memory), name })
    }

    pub fn advance(&self, ticket: u64) {
        self.counter(ticket).word().fetch_max(ticket, Ordering::AcqRel);
    }

    pub fn counter(&self, value: u64) -> Counter {
        Counter {
            value,
            device_address: Some(self.memory.address),
            name: Some(self.name),
            increment: None,
            host_address: self.memory.address,
            _memory: Some(self.memory.clone()),
        }
    }
}
