//! Holds an access against the earlier ones in its cells.

use crate::cells::{COUNT_BITS, CellView, Mode, Record, Stamp};
use crate::group::{Group, History};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::{Arc, Mutex};
use zeolite_check_plan::AccessKind;
use zeolite_process::lock;

/// One site's access, for any lane of a vector.
pub struct Race<'a> {
    group: &'a Group,
    histories: &'a Mutex<Vec<Arc<Mutex<History>>>>,
    cells: CellView<'a>,
    record: Record,
    /// The stamps from here up to the group's last barrier are in the past.
    earliest: Stamp,
    settled: u64,
}

impl<'a> Race<'a> {
    /// In local memory the thread's earlier groups have left records, which mean nothing now.
    pub fn new(
        group: &'a Group,
        histories: &'a Mutex<Vec<Arc<Mutex<History>>>>,
        cells: CellView<'a>,
        is_local: bool,
        (site, kind): (u32, AccessKind),
    ) -> Self {
        let mode = match kind {
            AccessKind::Read | AccessKind::Write => Mode::Plain,
            AccessKind::AtomicRead => Mode::AtomicRead,
            _ => Mode::AtomicWrite,
        };
        let (earliest, record) =
            (if is_local { 0 } else { group.first }, Record::new(group.now, site, mode));
        Self { group, histories, cells, record, earliest, settled: group.barrier - earliest }
    }

    #[inline(always)]
    fn is_settled(&self, earlier: Record) -> bool {
        (earlier.0 == 0) | (earlier.stamp().wrapping_sub(self.earliest) < self.settled)
    }

    /// The test that nearly always holds.
    #[inline(always)]
    fn is_plainly_before(&self, earlier: Record, item: u64) -> bool {
        self.is_settled(earlier) || earlier.item() == item && self.group.is_own(earlier)
    }

    #[inline(never)]
    fn is_synchronised(&self, earlier: Record, item: u64) -> bool {
        let is_atomic = matches!(earlier.mode(), Mode::AtomicRead | Mode::AtomicWrite);
        if self.group.is_own(earlier) {
            return self.group.orders(earlier, is_atomic, item);
        }
        let acquired = self.group.acquired_by(item);
        acquired != 0 && {
            let history = lock(self.histories)[(earlier.stamp() >> COUNT_BITS) as usize].clone();
            lock(&history).published(earlier, is_atomic).is_some_and(|time| time <= acquired)
        }
    }

    #[inline(always)]
    fn conflict(&self, earlier: Record, item: u64) -> Option<Record> {
        (!self.is_plainly_before(earlier, item) && !self.is_synchronised(earlier, item))
            .then_some(earlier)
    }

    #[inline(always)]
    fn indices(&self, address: u64, bytes: u64) -> std::ops::Range<usize> {
        let offset = address.wrapping_sub(self.cells.start);
        let [first, last] =
            [offset, offset.wrapping_add(bytes - 1)].map(|at| at >> self.cells.granule);
        first as usize..(last as usize).saturating_add(1).min(self.cells.writes.len())
    }

    /// A plain write, which `store` makes. If it `repeats` what another work-item has written, that
    /// is no race. Returns the access that it races with.
    #[inline(always)]
    pub fn write(
        &self,
        address: u64,
        bytes: u64,
        item: u64,
        repeats: impl Fn() -> bool,
        store: impl FnOnce(),
    ) -> Option<Record> {
        let (mut found, own) = (None, self.record.by(item));
        let indices = self.indices(address, bytes);
        let cells = self.cells.writes.get(indices.clone())?;
        let mut is_contested = false;
        for cell in cells {
            let earlier = Record(cell.load(Acquire));
            if !self.is_settled(earlier) {
                found = found.or(self.conflict(earlier, item));
                is_contested |= found.is_some() || earlier.mode() == Mode::Repeated;
            }
        }
        if is_contested && repeats() {
            cells.iter().for_each(|cell| cell.store(own.0 | Mode::Repeated as u64, Release));
            return None;
        }
        // The value goes first, so that whoever sees the record can compare with it.
        store();
        cells.iter().for_each(|cell| cell.store(own.0, Release));
        for other in self.cells.others.get(indices).unwrap_or_default().as_flattened() {
            let earlier = Record(other.load(Relaxed));
            if earlier.0 != 0 {
                found = found.or(self.conflict(earlier, item));
                other.store(0, Relaxed);
            }
        }
        found
    }

    /// Any other access.
    #[inline(always)]
    pub fn share(&self, address: u64, bytes: u64, item: u64) -> Option<Record> {
        let (mut found, own) = (None, self.record.by(item));
        for index in self.indices(address, bytes) {
            let written = Record(self.cells.writes[index].load(Relaxed));
            // Any of the writes would do for a read, but a late one would undo an atomic write.
            let is_harmless = written.mode() == Mode::Repeated && own.mode() != Mode::AtomicWrite;
            if !self.is_settled(written) && !is_harmless {
                found = found.or(self.conflict(written, item));
            }
            let Some(cell @ [first, second]) = self.cells.others.get(index) else { continue };
            let [a, b] = [first, second].map(|other| Record(other.load(Relaxed)));
            let is_alike = |earlier: Record| (earlier.0 ^ own.0) & 3 == 0;
            if !(is_alike(a) && is_alike(b)) {
                found = found.or(self.mix(cell, own));
            } else if self.is_plainly_before(a, item) {
                first.store(own.0, Relaxed);
            } else if self.is_plainly_before(b, item)
                || a.stamp() == b.stamp() && !self.group.is_own(a)
            {
                second.store(own.0, Relaxed);
            }
        }
        found
    }

    /// As [`Self::share`], where the cell's accesses are not all of one mode.
    #[inline(never)]
    fn mix(&self, cell: &[AtomicU64; 2], own: Record) -> Option<Record> {
        let (item, earlier) =
            (own.item(), cell.each_ref().map(|other| Record(other.load(Relaxed))));
        let clashes = |other: &Record| {
            matches!(
                (other.mode(), own.mode()),
                (Mode::Plain, Mode::AtomicWrite) | (Mode::AtomicWrite, Mode::Plain)
            )
        };
        let is_replaceable = |other: &Record| {
            self.is_settled(*other)
                || other.mode() == own.mode() && self.is_plainly_before(*other, item)
        };
        // Of two that are alike, one makes way for a mode that the cell lacks.
        let spare = (earlier[0].mode() == earlier[1].mode()).then_some(1);
        let place = earlier.iter().position(is_replaceable).or(spare);
        place.into_iter().for_each(|place| cell[place].store(own.0, Relaxed));
        earlier.into_iter().filter(clashes).find_map(|other| self.conflict(other, item))
    }
}
