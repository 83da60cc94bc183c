//! What a library needs to live in someone else's process, which may fork, close descriptors that
//! it did not open, and route signals as it likes.

mod descriptor;
mod fork;
pub mod futex;
mod parallel;

pub use descriptor::Descriptor;
pub use fork::{PerProcess, fork_generation};
pub use parallel::{cores, map_in_parallel};

use nix::sched::{CpuSet, sched_getaffinity, sched_setaffinity};
use nix::sys::signal::{SigSet, SigmaskHow, Signal};
use nix::time::ClockId;
use nix::unistd::Pid;
use std::cell::Cell;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

const THIS_THREAD: Pid = Pid::from_raw(0);

thread_local! {
    /// The processors that this thread had before it was confined.
    static UNCONFINED: Cell<Option<CpuSet>> = const { Cell::new(None) };
}

/// Keeps this thread to these processors, but not the threads that it [`spawn`]s.
pub fn confine_this_thread(processors: &CpuSet) {
    UNCONFINED.set(sched_getaffinity(THIS_THREAD).ok());
    let _ = sched_setaffinity(THIS_THREAD, processors);
}

/// Starts a detached thread that never receives the host's asynchronous signals.
pub fn spawn(
    name: &str,
    stack_bytes: usize,
    body: impl FnOnce() + Send + 'static,
) -> std::io::Result<()> {
    let builder = std::thread::Builder::new().name(name.into()).stack_size(stack_bytes);
    let processors = UNCONFINED.get();
    let start = move || {
        if let Some(processors) = processors {
            let _ = sched_setaffinity(THIS_THREAD, &processors);
        }
        body();
    };
    with_signals_blocked(|| builder.spawn(start)).map(drop)
}

/// A new thread inherits its signal mask.
fn with_signals_blocked<T>(start: impl FnOnce() -> std::io::Result<T>) -> std::io::Result<T> {
    let mut blocked = SigSet::all();
    // Faults belong to the thread that causes them, and profilers should see our threads too.
    use Signal::{SIGBUS, SIGFPE, SIGILL, SIGPROF, SIGSEGV, SIGTRAP};
    for signal in [SIGBUS, SIGFPE, SIGILL, SIGPROF, SIGSEGV, SIGTRAP] {
        blocked.remove(signal);
    }
    let before = blocked.thread_swap_mask(SigmaskHow::SIG_SETMASK)?;
    let thread = start();
    before.thread_set_mask()?;
    thread
}

/// Locks a mutex even if a thread panicked under it: one failed call must not fail all later ones.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Nanoseconds on the host's monotonic clock, which all processes share.
#[inline]
pub fn host_clock() -> u64 {
    ClockId::CLOCK_MONOTONIC.now().map_or(0, |time| Duration::from(time).as_nanos() as u64)
}
