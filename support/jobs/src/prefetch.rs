//! Compiles a module's other kernels while the application waits for one.
//!
//! Speculation takes only workers that nobody waits for. What it may waste is bounded by one credit
//! for the whole process: a job spends its kernel's size, and gets it back when the kernel is asked
//! for. Its failures are forgotten, and the kernel is compiled again if it is needed.

use crate::pool::Lease;
use crate::queue::Outcome;
use crate::ticket::Ticket;
use crate::{Key, Queue, STACK_BYTES};
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Arc, Condvar, Mutex, OnceLock, PoisonError};
use std::time::Duration;
use zeolite_abi::{Job, ModuleImage, Output, Program, Variant};
use zeolite_process::lock;

/// In units of [`zeolite_abi::KernelImage::size`]: about half a second.
pub(crate) const FIRST_CREDIT: u64 = 6000;
/// Each kernel that is asked for, after its module's first, earns this fraction of its size.
const EARNING_DIVISOR: u32 = 4;
/// Speculation waits until one in this many of a module's kernels has been asked for. Libraries
/// have modules of hundreds, of which a program uses one or two.
const MAX_KERNELS_PER_REQUEST: usize = 32;
/// An unclaimed job that outlasts this and its share of all compile time was underestimated.
const ALLOWANCE: Duration = Duration::from_secs(2);

/// How many of a module's kernels may be compiled at once when the first is asked for.
pub(crate) fn useful_workers(kernels: usize) -> usize {
    if kernels > MAX_KERNELS_PER_REQUEST { 1 } else { kernels.max(1) }
}

/// The general code of the kernels that a build left for later. Dropping it cancels speculation.
pub struct Prefetcher(Arc<Shared>);

pub struct Fetched {
    pub outcome: Outcome,
    pub was_cached: bool,
}

struct Shared {
    queue: &'static Queue,
    program: Arc<Program>,
    program_key: OnceLock<Key>,
    sizes: Vec<u64>,
    state: Mutex<State>,
    job_ended: Condvar,
}

struct State {
    slots: Vec<Slot>,
    requests: usize,
    /// Applications tend to create kernels in order, so the search for work starts here.
    next: usize,
    /// While the cache has everything that is asked for, no worker is started.
    has_missed: bool,
    stopped: bool,
}

enum Slot {
    Untouched,
    Running(Arc<Ticket>),
    Ready(Output),
    /// Not to be compiled unasked.
    Closed,
}

impl Prefetcher {
    pub fn new(queue: &'static Queue, program: Arc<Program>, image: &ModuleImage) -> Self {
        let slots = image.kernels.iter().map(|kernel| match kernel.code {
            Some(_) => Slot::Closed,
            None => Slot::Untouched,
        });
        let state = State {
            slots: slots.collect(),
            requests: 0,
            next: 0,
            has_missed: false,
            stopped: false,
        };
        Self(Arc::new(Shared {
            queue,
            program,
            program_key: OnceLock::new(),
            sizes: image.kernels.iter().map(|kernel| kernel.size).collect(),
            state: Mutex::new(state),
            job_ended: Condvar::new(),
        }))
    }

    /// Blocks until the kernel is compiled, as [`Queue::run`] does.
    pub fn get(&self, index: usize) -> Fetched {
        let shared = &self.0;
        if let Some(output) = shared.claim(index) {
            return Fetched { outcome: Ok(output), was_cached: false };
        }
        let keys = shared.keys(index);
        if let Some(output) = shared.queue.look_up(keys.0) {
            return Fetched { outcome: Ok(output), was_cached: true };
        }
        // This job has the first choice of workers.
        let outcome = shared.queue.run_keyed(&shared.job(index), keys, || {
            lock(&shared.state).has_missed = true;
            shared.speculate();
        });
        Fetched { outcome, was_cached: false }
    }
}

impl Drop for Prefetcher {
    fn drop(&mut self) {
        let mut state = lock(&self.0.state);
        state.stopped = true;
        for slot in &state.slots {
            if let Slot::Running(ticket) = slot {
                ticket.cancel();
            }
        }
    }
}

impl Shared {
    fn job(&self, index: usize) -> Job {
        let program = (*self.program).clone();
        Job::Kernel { program, kernel: index as u32, variant: Variant::default() }
    }

    fn keys(&self, index: usize) -> (Key, Option<Key>) {
        let program = *self.program_key.get_or_init(|| Key::of(&self.program));
        (self.queue.kernel_key(program, index as u32, Variant::default()), Some(program))
    }

    /// Notes a request, and returns what speculation has made or is making for it.
    fn claim(self: &Arc<Self>, index: usize) -> Option<Output> {
        let (mut state, size) = (lock(&self.state), self.sizes[index]);
        let mut earned = if state.requests > 0 { size / u64::from(EARNING_DIVISOR) } else { 0 };
        (state.requests, state.next) = (state.requests + 1, index + 1);
        let was_foreseen = match &state.slots[index] {
            Slot::Running(ticket) => {
                ticket.claim();
                true
            }
            slot => matches!(slot, Slot::Ready(_)),
        };
        if was_foreseen {
            earned = earned.saturating_add(size);
        }
        let mut credit = lock(&self.queue.credit);
        *credit = credit.saturating_add(earned);
        drop(credit);

        if was_foreseen {
            drop(state);
            self.speculate();
            let is_running = |state: &mut State| matches!(state.slots[index], Slot::Running(_));
            let ended = self.job_ended.wait_while(lock(&self.state), is_running);
            state = ended.unwrap_or_else(PoisonError::into_inner);
        }
        match std::mem::replace(&mut state.slots[index], Slot::Closed) {
            Slot::Ready(output) => Some(output),
            _ => None,
        }
    }

    /// Starts as many jobs as the credit and the spare workers allow.
    fn speculate(self: &Arc<Self>) {
        let mut state = lock(&self.state);
        let count = state.slots.len();
        if state.stopped || !state.has_missed || state.requests * MAX_KERNELS_PER_REQUEST < count {
            return;
        }
        let allowance = ALLOWANCE + self.queue.statistics().compile_time / EARNING_DIVISOR;
        let mut credit = lock(&self.queue.credit);
        for index in (state.next..count).chain(0..state.next) {
            if !matches!(state.slots[index], Slot::Untouched) || self.sizes[index] > *credit {
                continue;
            }
            let (this, ticket) = (Arc::clone(self), Arc::new(Ticket::new(allowance)));
            let program = self.program_key.get().copied();
            let Some(lease) = self.queue.pool.lease_spare(program, &ticket) else { return };
            let run = move || this.run(index, lease);
            if zeolite_process::spawn("zeolite-compile", STACK_BYTES, run).is_err() {
                return;
            }
            *credit -= self.sizes[index];
            state.slots[index] = Slot::Running(ticket);
        }
    }

    fn run(self: Arc<Self>, index: usize, lease: Lease) {
        let compile = || {
            let (key, _) = self.keys(index);
            let cached = self.queue.look_up(key);
            cached.or_else(|| self.queue.compile(&self.job(index), key, lease).ok())
        };
        let output = catch_unwind(AssertUnwindSafe(compile)).ok().flatten();
        let mut state = lock(&self.state);
        state.stopped |= output.is_none();
        state.slots[index] = output.map_or(Slot::Closed, Slot::Ready);
        drop(state);
        self.job_ended.notify_all();
        self.speculate();
    }
}
