//! Runs compilers where they cannot hurt the application.
//!
//! A [`Queue`] hands each job to a supervised worker process, behind a disk [`Cache`]. Whatever
//! happens to the worker, the caller gets an output or a log. Each caller supervises the worker
//! that it has borrowed.
#![forbid(unsafe_code)]

mod background;
pub mod binary;
mod cache;
mod key;
mod pool;
mod prefetch;
mod process;
pub mod protocol;
mod queue;
mod ticket;
mod worker;

pub use cache::{Cache, CacheUsage};
pub use key::Key;
pub use prefetch::{Fetched, Prefetcher};
pub use protocol::{Finished, Tool};
pub use queue::{Queue, Statistics};

/// For a thread that supervises a worker.
const STACK_BYTES: usize = 1 << 20;
