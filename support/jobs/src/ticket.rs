//! The standing of a speculative job, which someone may yet come to wait for.

use std::sync::OnceLock;
use std::time::Duration;

pub(crate) struct Ticket {
    fate: OnceLock<Fate>,
    /// How long the job may run unclaimed.
    allowance: Duration,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Fate {
    Claimed,
    Cancelled,
}

impl Ticket {
    pub fn new(allowance: Duration) -> Self {
        Self { fate: OnceLock::new(), allowance }
    }

    /// Neither claimed nor cancelled.
    pub fn is_open(&self) -> bool {
        self.fate.get().is_none()
    }

    /// Makes it an ordinary job, unless it has been cancelled.
    pub fn claim(&self) {
        let _ = self.fate.set(Fate::Claimed);
    }

    /// Returns whether the ticket was open.
    pub fn cancel(&self) -> bool {
        self.fate.set(Fate::Cancelled).is_ok()
    }

    pub fn is_cancelled(&self) -> bool {
        self.fate.get() == Some(&Fate::Cancelled)
    }

    /// Whether a job that has run for this long is to be given up.
    pub fn has_expired(&self, running: Duration) -> bool {
        if running > self.allowance {
            self.cancel();
        }
        self.is_cancelled()
    }
}
