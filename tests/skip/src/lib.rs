//! Reports a test that cannot run on this machine. Rust's test runner counts such a test as passed.
//!
//! The report goes to standard error, and to the file that `TEST_SKIP_LOG` names. `make test` prints
//! that file with its summary.

use std::collections::BTreeSet;
use std::fs::File;
use std::io::Write;
use std::sync::{Mutex, PoisonError};

/// Ends a test that cannot run here, and says why.
#[macro_export]
macro_rules! skip_unless {
    ($condition:expr, $reason:expr) => {
        if !$condition {
            return $crate::report_skip($reason);
        }
    };
}

/// Says that the current test, or a part of it, does not run. Each reason is given once per test.
pub fn report_skip(reason: &str) {
    static REPORTED: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    let thread = std::thread::current();
    let line = format!("skipped: {}: {reason}\n", thread.name().unwrap_or("a test's thread"));
    if !REPORTED.lock().unwrap_or_else(PoisonError::into_inner).insert(line.clone()) {
        return;
    }
    // Not `eprintln`, which the test runner would swallow.
    let _ = std::io::stderr().write_all(line.as_bytes());
    if let Some(path) = std::env::var_os("TEST_SKIP_LOG") {
        let log = File::options().append(true).create(true).open(path);
        log.and_then(|mut log| log.write_all(line.as_bytes())).expect("TEST_SKIP_LOG is writable");
    }
}
