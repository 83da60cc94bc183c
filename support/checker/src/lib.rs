//! The half of `zeolite run --check` that runs in the application; `compiler/check` is the other.
//!
//! The driver tells [`Memory`] of its allocations and copies, and wraps each launch in a
//! [`CheckedLaunch`]. Kernels on the CPU call the checker while they run. Faults are counted, and
//! reported when the launch has ended.

mod cells;
mod clock;
mod fault;
mod group;
mod launch;
mod memory;
mod objects;
mod races;
mod report;
mod runner;
mod suppressions;
mod zeros;

pub use launch::{CheckedKernel, CheckedLaunch, DeclaredBounds, HostBlock, LaunchInput};
pub use memory::{Contents, Memory, Registration};
pub use suppressions::Suppressions;
pub use zeolite_check_plan::{GPU_GUARD_BYTES, Plan};

/// Whether this process checks its kernels.
#[inline]
pub fn is_on() -> bool {
    zeolite_settings::get().check.is_some_and(|checks| !checks.is_empty())
}
