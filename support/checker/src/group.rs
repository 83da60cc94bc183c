//! The group that a thread is running: its barriers, and what they and its atomics put in order.
//!
//! A group's time is a [`Stamp`], which rises at each synchronisation. Between groups there is one
//! clock for the launch. An atomic write *publishes* its group's accesses up to some stamp, at a
//! time on that clock, and leaves that time in its variable. An atomic read of the variable acquires
//! all that any group had published by that time. That orders more than the memory model does, so no
//! report is false.

use crate::cells::{COUNT_BITS, Record, Stamp};
use crate::clock::{self, Clock};
use std::sync::{Arc, Mutex};
use zeolite_process::lock;

/// Accesses before this stamp were published at this time.
type Release = (Stamp, u64);

/// What other threads may ask of a runner's groups.
#[derive(Default)]
pub struct History {
    /// Each group's first stamp and its linear id.
    groups: Vec<(Stamp, u64)>,
    releases: Vec<Release>,
}

impl History {
    pub fn group_of(&self, stamp: Stamp) -> u64 {
        let index = self.groups.partition_point(|&(first, _)| first <= stamp);
        index.checked_sub(1).map_or(0, |index| self.groups[index].1)
    }

    /// When an access was published.
    pub fn published(&self, record: Record, is_atomic: bool) -> Option<u64> {
        let next = self.groups.partition_point(|&(first, _)| first <= record.stamp());
        let end = self.groups.get(next).map_or(Stamp::MAX, |group| group.0);
        let stamp =
            if is_atomic { self.groups.get(next.checked_sub(1)?)?.0 } else { record.stamp() };
        first_after(&self.releases, stamp)
            .filter(|release| release.0 < end)
            .map(|release| release.1)
    }
}

fn first_after(releases: &[Release], stamp: Stamp) -> Option<Release> {
    releases.get(releases.partition_point(|&(end, _)| end <= stamp)).copied()
}

/// The work-items that wait at one barrier.
#[derive(Clone, Copy)]
pub struct Arrivals {
    pub site: u32,
    pub count: u64,
    pub first_item: u64,
}

pub struct Group {
    /// `None` before the first.
    pub id: Option<u64>,
    pub items: u64,
    pub first: Stamp,
    /// The stamp since the last barrier.
    pub barrier: Stamp,
    pub now: Stamp,
    /// Some access has the stamp `now`.
    pub is_stamped: bool,
    /// Its barriers are not in step, or its stamps have run out. It has no more races to report.
    pub is_lost: bool,
    pub history: Arc<Mutex<History>>,
    fence: Stamp,
    sub_group_shift: u32,
    sub_group_barriers: Vec<Stamp>,
    /// Through any memory, since the last barrier.
    releases: Vec<Release>,
    /// The end of the last release through global memory.
    published: Stamp,
    /// The time of the group's last release.
    released: u64,
    /// For each work-item, the latest time that its atomic reads have found.
    acquired: Vec<u64>,
    /// The latest of those, now and at the last barrier.
    acquired_by_any: u64,
    acquired_by_all: u64,
    arrivals: Vec<Arrivals>,
    /// How many barriers the runner has seen, and for each work-item that count when it arrived.
    phase: u64,
    arrived_in: Vec<u64>,
}

impl Group {
    pub fn new(runner: usize, max_items: usize, sub_group_size: u32) -> Self {
        let now = (runner as Stamp) << COUNT_BITS;
        Self {
            id: None,
            items: 0,
            first: now,
            barrier: now,
            now,
            is_stamped: false,
            is_lost: false,
            history: Arc::default(),
            fence: now,
            sub_group_shift: sub_group_size.max(1).ilog2(),
            sub_group_barriers: vec![0; max_items],
            releases: Vec::new(),
            published: now,
            released: 0,
            acquired: vec![0; max_items],
            acquired_by_any: 0,
            acquired_by_all: 0,
            arrivals: Vec::new(),
            phase: 1,
            arrived_in: vec![0; max_items],
        }
    }

    /// Half of its stamps are used, so the next group should have another runner.
    pub fn is_worn(&self) -> bool {
        self.now >> (COUNT_BITS - 1) & 1 == 1
    }

    pub fn start(&mut self, id: u64, items: u64) {
        (self.id, self.items, self.is_lost, self.is_stamped) = (Some(id), items, false, true);
        self.tick();
        [self.first, self.barrier, self.fence, self.published] = [self.now; 4];
        self.releases.clear();
        if std::mem::take(&mut self.acquired_by_any) != 0 {
            self.acquired.fill(0);
        }
        (self.released, self.acquired_by_all) = (0, 0);
        lock(&self.history).groups.push((self.first, id));
    }

    fn tick(&mut self) {
        if std::mem::take(&mut self.is_stamped) {
            self.is_lost |= (self.now + 1).trailing_zeros() >= COUNT_BITS;
            self.now += u64::from(!self.is_lost);
        }
    }

    pub fn arrive(&mut self, site: u32, items: impl Iterator<Item = u64>) {
        let (mut count, mut first_item) = (0, u64::MAX);
        for item in items {
            self.arrived_in[item as usize] = self.phase;
            (count, first_item) = (count + 1, first_item.min(item));
        }
        match self.arrivals.iter_mut().find(|known| known.site == site) {
            Some(known) => known.count += count,
            None => self.arrivals.push(Arrivals { site, count, first_item }),
        }
    }

    /// The first work-item to leave a barrier ends it. Returns the arrivals if they are not those
    /// of the whole group at one place.
    pub fn depart(&mut self, item: u64) -> Option<Vec<Arrivals>> {
        if self.arrived_in[item as usize] != self.phase {
            return None;
        }
        self.phase += 1;
        self.tick();
        (self.barrier, self.acquired_by_all) = (self.now, self.acquired_by_any);
        self.releases.clear();
        let is_whole = matches!(self.arrivals[..], [only] if only.count == self.items);
        let is_first_fault = !is_whole && !std::mem::replace(&mut self.is_lost, true);
        let divergent = is_first_fault.then(|| self.arrivals.clone());
        self.arrivals.clear();
        divergent
    }

    /// The first sub-group of which only some work-items are among `items`, and its size.
    pub fn partial_sub_group(
        &self,
        site: u32,
        items: impl Iterator<Item = u64>,
    ) -> Option<(Arrivals, u64)> {
        let (shift, mut items) = (self.sub_group_shift, items.peekable());
        while let Some(first_item) = items.next() {
            let index = first_item >> shift;
            let others = std::iter::from_fn(|| items.next_if(|item| item >> shift == index));
            let (count, size) =
                (1 + others.count() as u64, (self.items - (index << shift)).min(1 << shift));
            if count < size {
                return Some((Arrivals { site, count, first_item }, size));
            }
        }
        None
    }

    /// A vector may hold several sub-groups.
    pub fn sub_group_barrier(&mut self, items: impl Iterator<Item = u64>) {
        self.tick();
        let (shift, mut last) = (self.sub_group_shift, None);
        let indices = items.map(|item| item as usize >> shift);
        for index in indices.filter(|&index| last.replace(index) != Some(index)) {
            self.sub_group_barriers[index] = self.now;
            if self.acquired_by_any > self.acquired_by_all {
                let members = self.acquired.chunks_mut(1 << shift).nth(index).unwrap_or_default();
                members.fill(members.iter().copied().max().unwrap_or(0));
            }
        }
    }

    pub fn fence(&mut self) {
        self.is_stamped |= self.now == self.barrier;
        self.tick();
        self.fence = self.now;
    }

    /// Before an atomic write. One that is relaxed publishes what lies before a fence or a barrier.
    pub fn release(
        &mut self,
        clock: &Clock,
        variables: impl Iterator<Item = u64>,
        is_ordered: bool,
        is_global: bool,
    ) {
        if is_ordered {
            self.fence();
        }
        let end = self.fence.max(self.barrier);
        let is_news = end > self.releases.last().map_or(self.barrier, |last| last.0);
        let is_global_news = is_global && end > self.published;
        if is_news || is_global_news {
            self.released = clock.tick();
            let release = (end, self.released);
            self.releases.extend(is_news.then_some(release));
            if is_global_news {
                self.published = end;
                lock(&self.history).releases.push(release);
            }
        }
        let time = self.released.max(self.acquired_by_any);
        if time > clock::START {
            variables.for_each(|address| clock.pass_on(address, time));
        }
    }

    /// After an atomic read, with each work-item and its variable.
    pub fn acquire(&mut self, clock: &Clock, reads: impl Iterator<Item = (u64, u64)>) {
        for (item, address) in reads {
            let time = clock.passed_on(address);
            if time <= self.acquired[item as usize] {
                continue;
            }
            self.acquired_by_any = self.acquired_by_any.max(time);
            let index = item as usize >> self.sub_group_shift;
            let (shift, first) = match self.runs_in_step(index) {
                true => (self.sub_group_shift, index),
                false => (0, item as usize),
            };
            let members = self.acquired.chunks_mut(1 << shift).nth(first).unwrap_or_default();
            members.iter_mut().for_each(|member| *member = time.max(*member));
        }
    }

    /// A sub-group that works as one may take a lock as one, and then let its work-items take turns.
    /// OpenMP's critical sections are compiled to that.
    fn runs_in_step(&self, sub_group: usize) -> bool {
        self.sub_group_barriers[sub_group] >= self.first
    }

    pub fn acquired_by(&self, item: u64) -> u64 {
        self.acquired[item as usize].max(self.acquired_by_all)
    }

    pub fn is_own(&self, record: Record) -> bool {
        (self.first..=self.now).contains(&record.stamp())
    }

    /// Whether one of the group's accesses since its last barrier happens before what `item` does.
    pub fn orders(&self, record: Record, is_atomic: bool, item: u64) -> bool {
        let [own, other] = [item, record.item()].map(|item| item as usize >> self.sub_group_shift);
        let stamp = if is_atomic { self.barrier } else { record.stamp() };
        let takes_turns = self.runs_in_step(own) && self.acquired[item as usize] != 0;
        own == other && (record.stamp() < self.sub_group_barriers[own] || takes_turns)
            || first_after(&self.releases, stamp)
                .is_some_and(|(_, time)| time <= self.acquired_by(item))
    }
}
