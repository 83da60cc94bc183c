//! The commands of a queue that have failed, until the client has been told.
//!
//! A failure is reported once by a wait, for its command or any later one. Clients poll in places
//! where they ignore errors, so a poll reports it once too and leaves it for the wait. A lost
//! device is reported for good.

use super::{Error, Result};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use zeolite_hal as hal;
use zeolite_process::lock;

/// A client that never waits must not make the list grow without end.
const MAX_ENTRIES: usize = 256;

pub struct Failures {
    /// The lowest ticket in `entries`, so that a queue without failures takes no lock.
    first: AtomicU64,
    entries: Mutex<Vec<UnreportedFailure>>,
}

struct CommandFailure {
    error: Error,
    /// A wait on some queue has reported it.
    is_known: AtomicBool,
}

struct UnreportedFailure {
    ticket: u64,
    failure: Arc<CommandFailure>,
    /// It happened on another queue, which the command with this ticket waited for.
    is_inherited: bool,
    is_waited: bool,
    is_polled: bool,
    /// The first command from `ticket` on that signals an event. A poll of that event reports the
    /// failure even after a wait, which tells the client where it happened.
    witness: Option<u64>,
}

impl UnreportedFailure {
    fn is_lasting(&self) -> bool {
        !self.is_inherited && matches!(self.failure.error, Error::Device(hal::Error::Lost(_)))
    }

    fn is_pending(&self) -> bool {
        let is_known = self.is_waited || self.is_inherited && self.failure.is_known.load(SeqCst);
        !is_known || self.is_lasting()
    }
}

impl Default for Failures {
    fn default() -> Self {
        Self { first: AtomicU64::new(u64::MAX), entries: Mutex::default() }
    }
}

impl Failures {
    fn edit<T>(&self, edit: impl FnOnce(&mut Vec<UnreportedFailure>) -> T) -> T {
        let mut entries = lock(&self.entries);
        let result = edit(&mut entries);
        entries.retain(|entry| entry.is_pending() || entry.witness.is_some() && !entry.is_polled);
        if entries.len() > MAX_ENTRIES {
            let reported = entries.iter().position(|entry| !entry.is_pending());
            entries.remove(reported.unwrap_or(MAX_ENTRIES - 1));
        }
        self.first.store(entries.iter().map(|e| e.ticket).min().unwrap_or(u64::MAX), SeqCst);
        result
    }

    /// Visits the entries up to `ticket`, and returns the first error that `reports` picks.
    fn visit(
        &self,
        ticket: u64,
        mut reports: impl FnMut(&mut UnreportedFailure) -> bool,
    ) -> Result {
        if self.first.load(SeqCst) > ticket {
            return Ok(());
        }
        self.edit(|entries| {
            let mut outcome = Ok(());
            for entry in entries.iter_mut().filter(|entry| entry.ticket <= ticket) {
                if reports(entry) {
                    outcome = outcome.and(Err(entry.failure.error.clone()));
                }
            }
            outcome
        })
    }

    fn insert(&self, ticket: u64, failure: Arc<CommandFailure>, is_inherited: bool) {
        self.edit(|entries| {
            let covers =
                |e: &UnreportedFailure| Arc::ptr_eq(&e.failure, &failure) || e.is_lasting();
            if !entries.iter().any(covers) {
                let (is_waited, is_polled, witness) = (false, false, None);
                entries.push(UnreportedFailure {
                    ticket,
                    failure,
                    is_inherited,
                    is_waited,
                    is_polled,
                    witness,
                });
            }
        });
    }

    pub fn add(&self, ticket: u64, error: Error) {
        self.insert(ticket, Arc::new(CommandFailure { error, is_known: false.into() }), false);
    }

    /// Makes the command `ticket` share the failures that `other` has up to `awaited`.
    pub fn inherit(&self, ticket: u64, other: &Self, awaited: u64) {
        let mut unknown = Vec::new();
        let _ = other.visit(awaited, |entry| {
            unknown.extend((!entry.failure.is_known.load(SeqCst)).then(|| entry.failure.clone()));
            false
        });
        unknown.into_iter().for_each(|failure| self.insert(ticket, failure, true));
    }

    /// The command `ticket` is about to signal an event.
    pub fn note_signal(&self, ticket: u64) {
        let _ = self.visit(ticket, |entry| {
            entry.witness = entry.witness.or(entry.is_pending().then_some(ticket));
            false
        });
    }

    /// The device's error in submitting this very command, which then counts as reported.
    pub fn take_submit_error(&self, ticket: u64) -> Result {
        self.visit(ticket, |entry| {
            let is_submit_error = (entry.ticket, entry.is_inherited) == (ticket, false)
                && matches!(entry.failure.error, Error::Device(_));
            if is_submit_error {
                (entry.is_waited, entry.is_polled) = (true, true);
                entry.failure.is_known.store(true, SeqCst);
            }
            is_submit_error
        })
    }

    pub fn report_to_wait(&self, ticket: u64) -> Result {
        self.visit(ticket, |entry| {
            let is_pending = entry.is_pending();
            entry.is_waited = true;
            entry.failure.is_known.store(true, SeqCst);
            is_pending
        })
    }

    pub fn report_to_poll(&self, ticket: u64) -> Result {
        self.visit(ticket, |entry| {
            let applies = entry.is_pending() || entry.witness == Some(ticket);
            applies && !std::mem::replace(&mut entry.is_polled, true) || entry.is_lasting()
        })
    }
}
