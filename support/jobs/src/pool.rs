//! The warm workers, leased to one caller at a time.

use crate::Key;
use crate::protocol::{Reply, Request};
use crate::ticket::Ticket;
use crate::worker::{Worker, WorkerConfig};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use zeolite_abi::Target;
use zeolite_process::lock;

pub(crate) struct WorkerPool {
    pub config: WorkerConfig,
    pub capacity: usize,
    /// How many workers can run without slowing each other.
    parallelism: usize,
    state: Mutex<PoolState>,
    returned: Condvar,
}

#[derive(Default)]
struct PoolState {
    leased: usize,
    /// The callers that wait for a place.
    waiting: usize,
    /// Of the leases that began as speculation.
    tickets: Vec<Arc<Ticket>>,
    /// The most recently used is last, with the program that each remembers.
    idle: Vec<(Worker, Option<Key>)>,
}

/// The right to one worker, which is started when it is first needed.
pub(crate) struct Lease<'a> {
    pool: &'a WorkerPool,
    worker: Option<Worker>,
    program: Option<Key>,
    ticket: Option<Arc<Ticket>>,
}

impl WorkerPool {
    pub fn new(config: WorkerConfig, capacity: usize, parallelism: usize) -> Self {
        Self { config, capacity, parallelism, state: Mutex::default(), returned: Condvar::new() }
    }

    /// Waits for a free place, which a speculative job has to give up.
    pub fn lease(&self, program: Option<Key>) -> Lease<'_> {
        let mut state = lock(&self.state);
        state.waiting += 1;
        if state.leased + state.waiting > self.capacity {
            state.tickets.iter().rfind(|ticket| ticket.cancel());
        }
        let state = self.returned.wait_while(state, |state| state.leased == self.capacity);
        let mut state = state.unwrap_or_else(PoisonError::into_inner);
        state.waiting -= 1;
        self.take_place(&mut state, program, None)
    }

    /// A place for a speculative job, if a core is free. Such jobs together leave one for a caller.
    pub fn lease_spare(&self, program: Option<Key>, ticket: &Arc<Ticket>) -> Option<Lease<'_>> {
        let mut state = lock(&self.state);
        let unclaimed = state.tickets.iter().filter(|ticket| ticket.is_open()).count();
        if state.leased + state.waiting >= self.parallelism || unclaimed + 1 >= self.parallelism {
            return None;
        }
        state.tickets.push(Arc::clone(ticket));
        Some(self.take_place(&mut state, program, Some(Arc::clone(ticket))))
    }

    /// Whether there are fewer workers than `count`, and cores for more.
    pub fn lacks(&self, count: usize) -> bool {
        self.has_room(&mut lock(&self.state), count)
    }

    fn has_room(&self, state: &mut PoolState, count: usize) -> bool {
        state.forget_ended();
        state.leased + state.waiting + state.idle.len() < count.min(self.parallelism)
    }

    /// Starts workers until there are `count`, and leaves them to load what `target` needs.
    pub fn warm_up(&self, target: Target, count: usize) {
        for _ in 0..count {
            // Under the lock, so that a caller takes this worker and does not start another.
            let mut state = lock(&self.state);
            if !self.has_room(&mut state, count) {
                return;
            }
            // The job that needs a worker will report why there is none.
            let Ok(mut worker) = Worker::start(&self.config) else { return };
            if worker.tell(&self.config, &Request::WarmUp(target)).is_err() {
                return;
            }
            state.idle.insert(0, (worker, None));
        }
    }

    /// Prefers a worker that has seen `program`.
    fn take_place(
        &self,
        state: &mut PoolState,
        program: Option<Key>,
        ticket: Option<Arc<Ticket>>,
    ) -> Lease<'_> {
        state.leased += 1;
        state.forget_ended();
        let familiar = state.idle.iter().rposition(|(_, remembered)| *remembered == program);
        let chosen = familiar.or(state.idle.len().checked_sub(1));
        let worker = chosen.map(|index| state.idle.remove(index).0);
        Lease { pool: self, worker, program, ticket }
    }
}

impl PoolState {
    /// Workers leave when they have been idle for long, the least recently used first.
    fn forget_ended(&mut self) {
        while self.idle.first_mut().is_some_and(|(worker, _)| !worker.is_running()) {
            self.idle.remove(0);
        }
    }
}

impl Lease<'_> {
    /// A [`Reply::Failed`] comes back as the error, like the death of the worker.
    pub fn call(mut self, request: &Request<'_>) -> Result<Reply, String> {
        let config = &self.pool.config;
        let mut may_be_stale = self.worker.is_some();
        loop {
            let mut worker = self.worker.take().map_or_else(|| Worker::start(config), Ok)?;
            match worker.call(config, request, self.ticket.as_deref()) {
                Ok(reply) => {
                    self.worker = Some(worker);
                    return if let Reply::Failed { log } = reply { Err(log) } else { Ok(reply) };
                }
                Err(lost) if self.ticket.as_deref().is_some_and(Ticket::is_cancelled) => {
                    return Err(lost.log);
                }
                Err(lost) if may_be_stale && !lost.accepted => may_be_stale = false,
                Err(lost) => {
                    tracing::warn!("{}", lost.log);
                    return Err(lost.log);
                }
            }
        }
    }
}

impl Drop for Lease<'_> {
    fn drop(&mut self) {
        let mut state = lock(&self.pool.state);
        state.leased -= 1;
        if let Some(own) = &self.ticket {
            state.tickets.retain(|ticket| !Arc::ptr_eq(ticket, own));
        }
        state.idle.extend(self.worker.take().map(|worker| (worker, self.program)));
        self.pool.returned.notify_one();
    }
}

pub(crate) fn out_of_turn() -> String {
    "error: the compile worker gave an answer to another question".into()
}
