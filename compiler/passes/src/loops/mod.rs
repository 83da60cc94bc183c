//! The loop passes. All of them need a reducible function.

mod convergent;
mod counters;
mod exits;
mod form;
mod hoist;
mod parallel;
mod rotate;
mod scalars;
mod serial;
mod trip_count;
mod unroll;
mod unroll_partially;

pub use convergent::add_convergent_loops;
pub use form::canonicalize_loops;
pub use hoist::hoist_invariants;
pub use parallel::{ParallelLoop, find_parallel_loops, vectorize_loops};
pub use rotate::rotate_loops;
pub use scalars::promote_loop_scalars;
pub use unroll::unroll_loops;
pub use unroll_partially::unroll_partially;
