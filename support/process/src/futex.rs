//! Sleeping on a word of memory.

use libc::{FUTEX_PRIVATE_FLAG, FUTEX_WAIT, FUTEX_WAKE};
use std::ptr;
use std::sync::atomic::AtomicU32;
use std::time::Duration;

/// Sleeps if the word holds `expected`. It may return for no reason.
pub fn wait(word: &AtomicU32, expected: u32, timeout: Option<Duration>) {
    futex(word, FUTEX_WAIT | FUTEX_PRIVATE_FLAG, expected, timeout);
}

/// Wakes up to `count` threads that sleep on the word.
pub fn wake(word: &AtomicU32, count: u32) {
    futex(word, FUTEX_WAKE | FUTEX_PRIVATE_FLAG, count, None);
}

/// As [`wait`], for a word that other processes may have mapped.
pub fn wait_shared(word: &AtomicU32, expected: u32, timeout: Option<Duration>) {
    futex(word, FUTEX_WAIT, expected, timeout);
}

/// Ends every [`wait_shared`] on the word, in all processes.
pub fn wake_shared(word: &AtomicU32) {
    futex(word, FUTEX_WAKE, i32::MAX as u32, None);
}

fn futex(word: &AtomicU32, operation: i32, value: u32, timeout: Option<Duration>) {
    let timeout = timeout.map(nix::sys::time::TimeSpec::from);
    let timeout =
        timeout.as_ref().map_or(ptr::null(), |time| ptr::from_ref::<libc::timespec>(time.as_ref()));
    // SAFETY: waiting and waking only read the word and the timeout, which are alive.
    unsafe { libc::syscall(libc::SYS_futex, word.as_ptr(), operation, value, timeout) };
}
