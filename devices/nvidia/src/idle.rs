//! Deferring tasks until some streams are idle.
//!
//! CUDA waits for every running kernel when it frees memory, or loads or unloads a module, and
//! holds up other threads' calls meanwhile. A kernel may in turn be waiting for one of those threads.

use std::sync::Mutex;
use zeolite_process::lock;

/// A GPU that is never idle must not keep memory without end.
const MAX_HELD_BYTES: u64 = 1 << 30;

#[derive(Default)]
pub struct Idle(Mutex<IdleState>);

#[derive(Default)]
struct IdleState {
    busy_streams: usize,
    tasks: Vec<Box<dyn FnOnce() + Send>>,
    held_bytes: u64,
}

impl Idle {
    /// Does `task`, which frees `bytes`, once no stream is busy. It must not call back here.
    pub fn run(&self, bytes: u64, task: impl FnOnce() + Send + 'static) {
        let mut state = lock(&self.0);
        if state.busy_streams == 0 {
            // Under the lock, so that no kernel starts meanwhile.
            task();
        } else if state.held_bytes > MAX_HELD_BYTES {
            drop(state);
            task();
        } else {
            state.held_bytes += bytes;
            state.tasks.push(Box::new(task));
        }
    }

    pub fn stream_starts(&self) {
        lock(&self.0).busy_streams += 1;
    }

    pub fn stream_stops(&self) {
        let mut state = lock(&self.0);
        state.busy_streams -= 1;
        if state.busy_streams == 0 {
            state.held_bytes = 0;
            state.tasks.drain(..).for_each(|task| task());
        }
    }
}
