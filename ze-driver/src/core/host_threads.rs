//! Threads for what may block for long: the application's host functions, and waits that must poll.
//!
//! A job never waits for another, so that one blocked queue holds up no other.

use super::progress::Callback;
use super::{Error, Result};
use nix::sched::{CpuSet, sched_getaffinity, sched_setaffinity};
use nix::unistd::Pid;
use std::collections::VecDeque;
use std::sync::{Condvar, Mutex, PoisonError};
use std::time::Duration;
use zeolite_process::{PerProcess, lock};

/// What the application's own threads usually have.
const STACK_BYTES: usize = 8 << 20;
/// All threads but the last end after this long without a job.
const IDLE_LIFE: Duration = Duration::from_secs(2);

#[derive(Default)]
struct HostThreads {
    state: Mutex<State>,
    has_job: Condvar,
}

#[derive(Default)]
struct State {
    jobs: VecDeque<Callback>,
    threads: usize,
    busy: usize,
    /// That of the first thread. Later ones may be started by a thread that a sub-device confines.
    affinity: Option<CpuSet>,
}

fn get() -> &'static HostThreads {
    static THREADS: PerProcess<HostThreads> = PerProcess::new();
    THREADS.get_or_init(HostThreads::default)
}

/// Makes sure that later jobs will run, even if the system grants no more threads by then.
pub fn reserve() -> Result {
    let mut state = lock(&get().state);
    if state.threads == 0 { start(&mut state) } else { Ok(()) }
}

/// Runs `job` on another thread. [`reserve`] has succeeded.
pub fn run(job: Callback) {
    let mut state = lock(&get().state);
    state.jobs.push_back(job);
    if state.busy + state.jobs.len() > state.threads && start(&mut state).is_err() {
        tracing::warn!("cannot start a thread, so a host function waits for another");
    }
    drop(state);
    get().has_job.notify_one();
}

fn start(state: &mut State) -> Result {
    let started = zeolite_process::spawn("zeolite-host", STACK_BYTES, serve);
    started.map(|()| state.threads += 1).map_err(|_| Error::OUT_OF_HOST_MEMORY)
}

fn serve() {
    let HostThreads { state: shared, has_job } = get();
    let mut state = lock(shared);
    match &state.affinity {
        Some(first) => _ = sched_setaffinity(Pid::from_raw(0), first),
        None => state.affinity = sched_getaffinity(Pid::from_raw(0)).ok(),
    }
    loop {
        if let Some(job) = state.jobs.pop_front() {
            state.busy += 1;
            drop(state);
            job();
            state = lock(shared);
            state.busy -= 1;
            continue;
        }
        let life = if state.threads > 1 { IDLE_LIFE } else { Duration::MAX };
        let waited = has_job.wait_timeout_while(state, life, |state| state.jobs.is_empty());
        state = waited.unwrap_or_else(PoisonError::into_inner).0;
        if state.jobs.is_empty() && state.threads > 1 {
            state.threads -= 1;
            return;
        }
    }
}
