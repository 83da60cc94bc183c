//! Events and their pools.
//!
//! An ordinary event is a word in pool memory, which stays signalled until it is reset. A
//! counter-based event instead stands for the last command that was submitted with it as its signal,
//! or for a counter in memory.

use super::pages::HostPages;
use super::progress::Callback;
use super::queue::{Priority, Queue, SyncPoint};
use super::{
    Context, Counter, Deadline, Device, Error, HostFunction, Result, SharedName, host_threads,
};
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::*};
use std::sync::{Arc, Mutex};
use zeolite_hal::Span;
use zeolite_process::{futex, lock};

const SIGNALLED: u32 = 1;
/// A thread or a queue waits, so signalling takes the slow path.
const WATCHED: u32 = 2;

const WATCHER_STACK_BYTES: usize = 1 << 20;

#[repr(C, align(64))]
struct EventSlot {
    state: AtomicU32,
    start: AtomicU64,
    end: AtomicU64,
    /// What to add to both to get the host's clock. Kept, so that all queries agree.
    host_offset: AtomicU64,
}

impl EventSlot {
    fn is_signalled(&self) -> bool {
        self.state.load(Acquire) & SIGNALLED != 0
    }

    /// Asks to be told of the signal. Returns false if it has come.
    fn watch(&self) -> bool {
        self.state.fetch_or(WATCHED, AcqRel) & SIGNALLED == 0
    }

    /// Returns whether the signal came in time.
    fn sleep_until_signalled(&self, deadline: Deadline) -> bool {
        let sleep = |timeout| {
            if self.watch() {
                futex::wait_shared(&self.state, WATCHED, timeout);
            }
        };
        deadline.wait(|| self.is_signalled(), sleep)
    }
}

#[derive(Clone, Copy, Default)]
pub struct PoolOptions {
    /// The API's flags, to be given back.
    pub flags: u32,
    pub timestamps: bool,
    /// Timestamps are wanted on the host's clock too.
    pub synchronized: bool,
    pub counter_based: bool,
    /// The API's flags for a counter-based event, to be given back.
    pub counter_flags: u32,
    /// Commands outside a graph may wait for the signal that it gives.
    pub is_graph_external: bool,
    /// Other processes may open the pool.
    pub shared: bool,
}

pub struct EventPool {
    pub context: Arc<Context>,
    pub count: u32,
    pub options: PoolOptions,
    is_imported: bool,
    slots: HostPages,
    /// In the order in which they are to be called.
    waiters: Mutex<Vec<Waiter>>,
}

/// What to call when the event with this index is signalled.
struct Waiter {
    index: u32,
    priority: Priority,
    callback: Callback,
}

impl EventPool {
    /// A new pool, or the one that another process has exported under `name`.
    pub fn new(
        context: Arc<Context>,
        count: u32,
        options: PoolOptions,
        name: Option<SharedName>,
    ) -> Result<Self> {
        if options.shared && options.counter_based {
            return Err(Error::Unsupported(
                "sharing a pool of counter-based events between processes",
            ));
        }
        let size = u64::from(count) * size_of::<EventSlot>() as u64;
        let slots = match name {
            Some(name) => HostPages::import(name, size),
            None if options.shared => HostPages::exported(size),
            None => HostPages::zeroed(size, 1),
        }?;
        let (is_imported, waiters) = (name.is_some(), Mutex::default());
        Ok(Self { context, count, options, is_imported, slots, waiters })
    }

    pub fn export(&self) -> Result<SharedName> {
        match self.options.shared {
            true => self.slots.export(),
            false => Err(Error::Invalid("the pool was not created with the IPC flag")),
        }
    }
}

pub struct Event {
    pub pool: Arc<EventPool>,
    index: u32,
    /// The API's signal and wait scopes, to be given back. Every event has the widest.
    pub scopes: [u32; 2],
    /// The last command that was submitted with this event as its signal.
    producer: Mutex<Option<SyncPoint>>,
    /// What the event stands for until it has a producer, or always if each signal adds to it.
    counter: Option<Arc<Counter>>,
}

/// What a command waits for.
#[derive(Clone)]
pub(super) enum Dependency {
    /// With the command that is to signal the event, if that was known.
    Signal(Arc<Event>, Option<SyncPoint>),
    Point(SyncPoint),
    Counter(Arc<Counter>),
    /// The return of a host function, which starts when it is waited for.
    Call(HostFunction),
}

impl Event {
    pub fn new(pool: Arc<EventPool>, index: u32, scopes: [u32; 2]) -> Result<Self> {
        if index >= pool.count {
            return Err(Error::Invalid("the event's index is past the end of its pool"));
        }
        let event = Self { pool, index, scopes, producer: Mutex::default(), counter: None };
        if !event.pool.is_imported {
            event.clear();
        }
        Ok(event)
    }

    /// A counter-based event has a pool of its own, which the client never sees.
    pub fn counter_based(
        context: Arc<Context>,
        options: PoolOptions,
        scopes: [u32; 2],
        counter: Option<Counter>,
    ) -> Result<Self> {
        if counter.is_some() {
            host_threads::reserve()?;
        }
        let pool =
            EventPool::new(context, 1, PoolOptions { counter_based: true, ..options }, None)?;
        Ok(Self { counter: counter.map(Arc::new), ..Self::new(Arc::new(pool), 0, scopes)? })
    }

    fn external_counter(&self) -> Option<&Arc<Counter>> {
        self.counter.as_ref().filter(|own| own.increment.is_some() || self.producer().is_none())
    }

    /// The present state of a counter-based event, or `None` if it has never stood for anything.
    pub fn counter(&self) -> Result<Option<Counter>> {
        if !self.pool.options.counter_based {
            return Err(Error::Invalid("the event is not counter-based"));
        }
        match self.external_counter() {
            Some(counter) => Ok(Some(Counter::clone(counter))),
            None => self.producer().map(|point| point.counter()).transpose(),
        }
    }

    /// Whether a graph keeps the event's signal to itself.
    pub(super) fn is_graph_internal(&self) -> bool {
        let options = &self.pool.options;
        options.counter_based && !options.is_graph_external && !self.gathers_signals()
    }

    pub(super) fn gathers_signals(&self) -> bool {
        self.counter.as_ref().is_some_and(|counter| counter.increment.is_some())
    }

    fn slot(&self) -> &EventSlot {
        let slots = self.pool.slots.address() as *const EventSlot;
        // SAFETY: `new` checked the index, the pool keeps the pages, and any bytes are a slot.
        unsafe { &*slots.add(self.index as usize) }
    }

    pub fn check_is_ordinary(&self) -> Result {
        match self.pool.options.counter_based {
            true => {
                Err(Error::Unsupported("signalling or resetting a counter-based event by hand"))
            }
            false => Ok(()),
        }
    }

    pub fn signal(&self) {
        self.set().into_iter().for_each(|callback| callback());
    }

    /// Signals the event and wakes its threads. The caller calls what this returns.
    #[must_use]
    pub(super) fn set(&self) -> Vec<Callback> {
        self.counter.iter().for_each(|counter| counter.signal());
        let state = &self.slot().state;
        if self.pool.options.counter_based
            || state.compare_exchange(0, SIGNALLED, AcqRel, Acquire).is_ok()
        {
            return Vec::new();
        }
        // Under the lock, so that no callback is taken that waits for a later signal.
        let mut waiters = lock(&self.pool.waiters);
        if state.swap(SIGNALLED, AcqRel) & WATCHED != 0 {
            futex::wake_shared(state);
        }
        self.take_own(&mut waiters)
    }

    fn take_own(&self, waiters: &mut Vec<Waiter>) -> Vec<Callback> {
        let own = waiters.extract_if(.., |waiter| waiter.index == self.index);
        own.map(|waiter| waiter.callback).collect()
    }

    pub fn reset(&self) {
        self.set_producer(None);
        self.clear();
    }

    pub(super) fn clear(&self) {
        self.slot().state.fetch_and(!SIGNALLED, AcqRel);
    }

    pub(super) fn set_producer(&self, producer: Option<SyncPoint>) {
        // The old one may hold the last reference to a queue, so it goes after the lock.
        let _old = std::mem::replace(&mut *lock(&self.producer), producer);
    }

    fn producer(&self) -> Option<SyncPoint> {
        lock(&self.producer).clone()
    }

    /// Records when the command at `point` ran, unless the event stands for another by now.
    pub(super) fn stamp(&self, point: &SyncPoint, span: Span, device: &Device) {
        if !self.pool.options.counter_based || lock(&self.producer).as_ref() == Some(point) {
            self.slot().start.store(span.start, Relaxed);
            self.slot().end.store(span.end, Relaxed);
            if self.pool.options.synchronized
                && let Ok((host, own)) = device.clocks()
            {
                self.slot().host_offset.store(host.wrapping_sub(own), Relaxed);
            }
        }
    }

    pub fn span(&self) -> Span {
        Span { start: self.slot().start.load(Relaxed), end: self.slot().end.load(Relaxed) }
    }

    /// `None` unless the pool was created for it.
    pub fn host_span(&self) -> Option<Span> {
        let (Span { start, end }, offset) = (self.span(), self.slot().host_offset.load(Relaxed));
        let moved = Span { start: start.wrapping_add(offset), end: end.wrapping_add(offset) };
        self.pool.options.synchronized.then_some(moved)
    }

    pub fn wait(&self, deadline: Deadline) -> Result {
        self.pool.context.captures.check_host_wait(self)?;
        if let Some(counter) = self.external_counter() {
            if !counter.wait(deadline) {
                return Err(Error::NotReady);
            }
            return self.producer().map_or(Ok(()), |point| point.outcome(deadline));
        }
        let producer = self.producer();
        if self.pool.options.counter_based {
            return producer.map_or(Ok(()), |point| point.wait(deadline));
        }
        let slot = self.slot();
        if let Some(point) = &producer {
            point.make_progress(|| slot.is_signalled(), deadline);
        }
        if !slot.sleep_until_signalled(deadline) {
            return Err(Error::NotReady);
        }
        producer.or_else(|| self.producer()).map_or(Ok(()), |point| point.outcome(deadline))
    }

    /// What a command that is now submitted to `queue` must wait for, beyond its turn.
    pub(super) fn dependency(self: &Arc<Self>, queue: &Arc<Queue>) -> Option<Dependency> {
        if let Some(counter) = self.external_counter() {
            return Some(Dependency::Counter(counter.clone()));
        }
        match self.producer() {
            Some(point) if point.is_on(queue) && !point.is_reached() => None,
            producer if self.pool.options.counter_based => producer.map(Dependency::Point),
            producer => Some(Dependency::Signal(self.clone(), producer)),
        }
    }

    fn call_when_signalled(self: &Arc<Self>, priority: Priority, callback: Callback) -> bool {
        let mut waiters = lock(&self.pool.waiters);
        if !self.slot().watch() {
            return false;
        }
        let place = waiters.partition_point(|waiter| waiter.priority >= priority);
        waiters.insert(place, Waiter { index: self.index, priority, callback });
        if self.pool.options.shared {
            // Another process can wake a thread here, but cannot call back.
            let event = self.clone();
            let watcher = zeolite_process::spawn("zeolite-ipc", WATCHER_STACK_BYTES, move || {
                event.await_foreign_signal().into_iter().for_each(|callback| callback());
            });
            if let Err(error) = watcher {
                tracing::error!("no thread can watch for another process's signal: {error}");
            }
        }
        true
    }

    /// Returns the callbacks that are due, or none if a signal from this process has taken them.
    fn await_foreign_signal(&self) -> Vec<Callback> {
        loop {
            let mut waiters = lock(&self.pool.waiters);
            if waiters.iter().all(|waiter| waiter.index != self.index) || !self.slot().watch() {
                return self.take_own(&mut waiters);
            }
            drop(waiters);
            futex::wait_shared(&self.slot().state, WATCHED, None);
        }
    }
}

impl Dependency {
    /// The command that has met the dependency, unless the host did.
    pub fn source(self) -> Option<SyncPoint> {
        match self {
            Self::Signal(event, producer) => producer.or_else(|| event.producer()),
            Self::Point(point) => Some(point),
            Self::Counter(_) | Self::Call(_) => None,
        }
    }

    /// The command that will meet the dependency, if that is known.
    pub fn producer(&self) -> Option<&SyncPoint> {
        match self {
            Self::Signal(_, producer) => producer.as_ref(),
            Self::Point(point) => Some(point),
            Self::Counter(_) | Self::Call(_) => None,
        }
    }

    pub fn is_met(&self) -> bool {
        match self {
            Self::Signal(event, _) => event.slot().is_signalled(),
            Self::Point(point) => point.is_reached(),
            Self::Counter(counter) => counter.is_reached(),
            Self::Call(_) => false,
        }
    }

    /// Calls `callback` when the dependency is met. If it has been, drops it and returns false.
    pub fn call_when_met(&self, priority: Priority, callback: Callback) -> bool {
        match self {
            Self::Signal(event, _) => event.call_when_signalled(priority, callback),
            Self::Point(point) => point.call_when_reached(callback),
            Self::Counter(_) | Self::Call(_) => {
                let dependency = self.clone();
                host_threads::run(Box::new(move || {
                    match dependency {
                        Self::Counter(counter) => _ = counter.wait(Deadline::NEVER),
                        Self::Call(function) => function.call(),
                        Self::Signal(..) | Self::Point(_) => {}
                    }
                    callback();
                }));
                true
            }
        }
    }
}
