//! Shares work between threads that last as long as the call.

use crate::with_signals_blocked;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread::{Builder, scope};

/// The processors that this process may use.
pub fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}

/// Maps the items on up to `threads` threads, the caller's among them, and keeps their order.
pub fn map_in_parallel<T: Sync, R: Send>(
    items: &[T],
    threads: usize,
    stack_bytes: usize,
    map: impl Fn(&T) -> R + Sync,
) -> Vec<R> {
    let next = AtomicUsize::new(0);
    let work = || -> Vec<(usize, R)> {
        let indices = std::iter::repeat_with(|| next.fetch_add(1, Ordering::Relaxed));
        indices.map_while(|index| Some((index, map(items.get(index)?)))).collect()
    };
    let mut results = scope(|scope| {
        let builder = || Builder::new().name("zeolite-compile".into()).stack_size(stack_bytes);
        // Fewer threads only take longer.
        let start = |_| with_signals_blocked(|| builder().spawn_scoped(scope, work)).ok();
        let helpers: Vec<_> = (1..threads.min(items.len())).map_while(start).collect();
        let mut results = work();
        for helper in helpers {
            results.extend(helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        }
        results
    });
    results.sort_by_key(|&(index, _)| index);
    results.into_iter().map(|(_, result)| result).collect()
}
