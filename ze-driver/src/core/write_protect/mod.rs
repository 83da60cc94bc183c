//! Holding up every thread that writes to some pages, while those are copied and replaced.
//!
//! Memory that other processes can map has no huge pages and is shared with the children of a
//! `fork`. So an allocation starts out private and moves when it is exported, which may happen
//! while kernels and the application's threads write to it.

mod fault_handler;
mod userfault;

use super::{Error, Result};
use nix::sys::signal::{SigSet, SigmaskHow};
use std::ops::Range;

/// Calls `replace` while nothing can write to `pages`. Writers then go on in whatever is mapped there.
///
/// # Safety
/// The pages are the caller's own, private and writable, and `replace` leaves writable ones.
pub unsafe fn while_frozen<T>(pages: Range<u64>, replace: impl FnOnce() -> Result<T>) -> Result<T> {
    // A signal handler that wrote to the pages on this thread would wait for itself.
    let mask = SigSet::all().thread_swap_mask(SigmaskHow::SIG_BLOCK);
    // SAFETY: as the caller promises.
    let outcome = match unsafe { userfault::WriteProtection::new(pages.clone()) } {
        Ok(_frozen) => replace(),
        Err(error) => {
            tracing::info!("userfaultfd cannot be used ({error}), so a fault handler stands in");
            // SAFETY: as the caller promises.
            match unsafe { fault_handler::WriteProtection::new(pages) } {
                Some(_frozen) => replace(),
                None => Err(Error::Unsupported("sharing memory without userfaultfd or SIGSEGV")),
            }
        }
    };
    let _ = mask.and_then(|mask| mask.thread_set_mask());
    outcome
}
