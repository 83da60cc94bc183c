//! Which copies of a piece of memory are up to date, and what must happen before one is used.
//!
//! Commands are taken in the order in which they reach their lists. One that needs bytes from
//! another copy waits for those that wrote them, even if the application has not asked it to. It
//! only ever waits for earlier commands, so that cannot deadlock.

use crate::ze::ZeEvent;
use rangemap::RangeMap;
use std::ops::Range;
use std::sync::{Arc, Weak};

/// Where a copy lies: in the host's memory, or in one device's.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Location(pub usize);

impl Location {
    pub const HOST: Self = Self(0);
    pub const COUNT: usize = u64::BITS as usize;

    fn bit(self) -> u64 {
        1 << self.0
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Access {
    Read,
    /// It may read too, and may leave bytes as they are.
    Write,
    /// The old bytes do not matter.
    Overwrite,
}

/// A command, as far as others must wait for it.
#[derive(Clone, Copy)]
pub struct User<'a> {
    /// The same for all commands that run in order.
    pub queue: usize,
    pub signal: &'a Arc<ZeEvent>,
}

#[derive(Default)]
pub struct Residency {
    /// A bit for each location that has these bytes. Those that were never written have no entry.
    valid: RangeMap<usize, u64>,
    pending: Vec<Pending>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Effect {
    Reads,
    Writes,
    /// It brings the bytes here from another location.
    Fetches,
}

/// The last command of a queue with this effect here, and all that such commands may still touch.
struct Pending {
    queue: usize,
    location: Location,
    effect: Effect,
    bytes: Range<usize>,
    /// A signal lives until its command is over.
    signal: Weak<ZeEvent>,
}

impl Residency {
    pub fn initialise(&mut self, bytes: Range<usize>, at: Location) {
        self.valid.insert(bytes, at.bit());
    }

    /// Notes that `user` is about to access the bytes. Returns the parts that it must first fetch,
    /// each with its source, and adds what it must wait for before that to `waits`.
    pub fn acquire(
        &mut self,
        user: User,
        (bytes, at): (Range<usize>, Location),
        access: Access,
        waits: &mut Vec<Arc<ZeEvent>>,
    ) -> Vec<(Range<usize>, Location)> {
        self.pending.retain(|pending| pending.signal.strong_count() > 0);
        self.add_waits(user, (&bytes, at), &[Effect::Fetches], waits);
        let stale = self.valid.overlapping(&bytes).filter(|&(_, &has)| has & at.bit() == 0);
        let stale =
            stale.map(|(part, &has)| (part.start.max(bytes.start)..part.end.min(bytes.end), has));
        let stale: Vec<_> = stale.filter(|_| access != Access::Overwrite).collect();
        let mut fetches = Vec::new();
        for (part, has) in stale {
            let source = Location(has.trailing_zeros() as usize);
            self.add_waits(user, (&part, source), &[Effect::Writes, Effect::Fetches], waits);
            self.add_waits(user, (&part, at), &[Effect::Reads, Effect::Writes], waits);
            self.note(user, (&part, source), Effect::Reads);
            self.note(user, (&part, at), Effect::Fetches);
            self.valid.insert(part.clone(), has | at.bit());
            fetches.push((part, source));
        }
        if access == Access::Read {
            self.note(user, (&bytes, at), Effect::Reads);
        } else {
            self.note(user, (&bytes, at), Effect::Writes);
            self.valid.insert(bytes, at.bit());
        }
        fetches
    }

    fn add_waits(
        &self,
        user: User,
        (bytes, at): (&Range<usize>, Location),
        effects: &[Effect],
        waits: &mut Vec<Arc<ZeEvent>>,
    ) {
        let conflicts = self.pending.iter().filter(|other| {
            let overlaps = other.bytes.start < bytes.end && bytes.start < other.bytes.end;
            other.queue != user.queue
                && other.location == at
                && overlaps
                && effects.contains(&other.effect)
        });
        for signal in conflicts.filter_map(|other| other.signal.upgrade()) {
            if !waits.iter().any(|known| Arc::ptr_eq(known, &signal)) {
                waits.push(signal);
            }
        }
    }

    fn note(&mut self, user: User, (bytes, location): (&Range<usize>, Location), effect: Effect) {
        let (queue, signal) = (user.queue, Arc::downgrade(user.signal));
        let is_alike =
            |it: &&mut Pending| (it.queue, it.location, it.effect) == (queue, location, effect);
        match self.pending.iter_mut().find(is_alike) {
            Some(last) => {
                last.bytes = last.bytes.start.min(bytes.start)..last.bytes.end.max(bytes.end);
                last.signal = signal;
            }
            None => {
                self.pending.push(Pending { queue, location, effect, bytes: bytes.clone(), signal })
            }
        }
    }
}
