//! The warm workers, leased to one caller at a time.

use crate::Key;
use crate::protocol::{Reply, Request};
use crate::worker::{Worker, WorkerConfig};
use std::sync::{Condvar, Mutex, PoisonError};
use zeolite_process::lock;

pub(crate) struct WorkerPool {
    pub config: WorkerConfig,
    capacity: usize,
    state: Mutex<PoolState>,
    returned: Condvar,
}

#[derive(Default)]
struct PoolState {
    leased: usize,
    /// The most recently used is last, with the program that each remembers.
    idle: Vec<(Worker, Option<Key>)>,
}

/// The right to one worker, which is started when it is first needed.
pub(crate) struct Lease<'a> {
    pool: &'a WorkerPool,
    worker: Option<Worker>,
    program: Option<Key>,
}

impl WorkerPool {
    pub fn new(config: WorkerConfig, capacity: usize) -> Self {
        Self { config, capacity, state: Mutex::default(), returned: Condvar::new() }
    }

    /// Waits for a free place, and prefers a worker that has seen `program`.
    pub fn lease(&self, program: Option<Key>) -> Lease<'_> {
        let state =
            self.returned.wait_while(lock(&self.state), |state| state.leased == self.capacity);
        let mut state = state.unwrap_or_else(PoisonError::into_inner);
        state.leased += 1;
        // Workers leave when they have been idle for long, the least recently used first.
        while state.idle.first_mut().is_some_and(|(worker, _)| !worker.is_running()) {
            state.idle.remove(0);
        }
        let familiar = state.idle.iter().rposition(|(_, remembered)| *remembered == program);
        let chosen = familiar.or(state.idle.len().checked_sub(1));
        let worker = chosen.map(|index| state.idle.remove(index).0);
        Lease { pool: self, worker, program }
    }
}

impl Lease<'_> {
    /// A [`Reply::Failed`] comes back as the error, like the death of the worker.
    pub fn call(mut self, request: &Request<'_>) -> Result<Reply, String> {
        let config = &self.pool.config;
        let mut may_be_stale = self.worker.is_some();
        loop {
            let mut worker = self.worker.take().map_or_else(|| Worker::start(config), Ok)?;
            match worker.call(config, request) {
                Ok(reply) => {
                    self.worker = Some(worker);
                    return if let Reply::Failed { log } = reply { Err(log) } else { Ok(reply) };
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
        state.idle.extend(self.worker.take().map(|worker| (worker, self.program)));
        self.pool.returned.notify_one();
    }
}

pub(crate) fn out_of_turn() -> String {
    "error: the compile worker gave an answer to another question".into()
}
