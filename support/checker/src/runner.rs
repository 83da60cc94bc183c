//! Serves the calls of checked code on the CPU. Each thread has a runner of its own for the launch.

use crate::cells::{COUNT_BITS, CellView, Cells, MAX_RUNNERS, Record};
use crate::fault::{Detail, Example, Fault, FaultKey, Faults, WorkItem};
use crate::group::{Arrivals, Group};
use crate::launch::Launch;
use crate::objects::Object;
use crate::races::Race;
use std::cell::Cell;
use std::ptr::null_mut;
use zeolite_abi::{CHECK_ROWS, Check, LaneRow};
use zeolite_check_plan::*;
use zeolite_process::lock;

/// A kernel that has faulted this often at one site may never end, so its reports do not wait.
const IMPATIENT_COUNT: u64 = 1 << 27;
const PAGE_BYTES: u64 = 4096;

thread_local! {
    /// The last launch that the thread has served, and its runner there.
    static CURRENT: Cell<(u64, *mut Runner)> = const { Cell::new((0, null_mut())) };
}

pub struct Runner {
    pub faults: Faults,
    group: Group,
    has_stamps: bool,
    /// By the plan's objects, for those in local memory.
    locals: Vec<LocalObject>,
    /// For all of them, one after another.
    local_shadow: Vec<u8>,
    local_cells: Option<Cells>,
    /// Pages outside the driver's allocations that have been found to be mapped.
    mapped_pages: [u64; 64],
}

#[derive(Clone, Copy, Default)]
struct LocalObject {
    entry: Entry,
    /// Its room in the shadow and the cells, which has 16 bytes to spare.
    place: u64,
}

/// The operands of one call.
struct Lanes<'a> {
    rows: &'a mut [LaneRow; CHECK_ROWS],
    mask: u64,
    uniform: u64,
}

const RESULT: usize = 0;
const ITEM: usize = 1;
const TAG: usize = 2;
const OFFSET: usize = 3;
const UNDEFINED: usize = 4;
const VALUE: usize = 5;

impl Lanes<'_> {
    #[inline(always)]
    fn get(&self, row: usize, lane: usize) -> u64 {
        self.rows[row][if self.is_uniform(row) { 0 } else { lane & 63 }]
    }

    #[inline(always)]
    fn is_uniform(&self, row: usize) -> bool {
        self.uniform >> row & 1 == 1
    }

    fn first(&self, row: usize) -> u64 {
        self.get(row, self.mask.trailing_zeros() as usize)
    }

    fn items(&self) -> impl Iterator<Item = u64> {
        self.row(ITEM)
    }

    fn row(&self, row: usize) -> impl Iterator<Item = u64> {
        lanes(self.mask).map(move |lane| self.get(row, lane))
    }
}

#[inline(always)]
fn lanes(mut mask: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (mask != 0).then(|| mask.trailing_zeros() as usize);
        mask &= mask.wrapping_sub(1);
        lane
    })
}

/// A [`zeolite_abi::CheckFunction`].
///
/// # Safety
/// `context` is a [`Launch`] whose kernel is running, and the rest is as that kernel's plan says.
pub unsafe extern "C" fn serve(
    context: u64,
    request: u64,
    mask: u64,
    uniform: u64,
    rows: *mut [LaneRow; CHECK_ROWS],
) {
    // SAFETY: the caller's promise.
    let (launch, rows) = unsafe { (&*(context as *const Launch), &mut *rows) };
    let Some(request) = Request::from_word(request).filter(|_| mask != 0) else { return };
    let lanes = &mut Lanes { rows, mask, uniform };
    let (id, mut runner) = CURRENT.get();
    if id != launch.id {
        runner = launch.runner(false);
        CURRENT.set((launch.id, runner));
    }
    // SAFETY: a runner lives as long as its launch, and only its own thread uses it until the end.
    let mut runner = unsafe { &mut *runner };
    let (group, item) = (&mut runner.group, || lanes.first(ITEM));
    match request.service {
        Service::Watch => runner.watch(launch, request, lanes),
        Service::Judge => runner.judge(launch, request.site, lanes),
        Service::LookUp => runner.look_up(launch, lanes),
        Service::Undefined => {
            let key =
                FaultKey { fault: Fault::Uninitialised, site: request.site, other_site: None };
            let example = Example { item: runner.name(item()), other: None, detail: Detail::None };
            runner.faults.add(key, mask.count_ones().into(), example);
        }
        Service::Enter if group.id == Some(lanes.first(TAG)) => {}
        Service::Enter => {
            if group.is_worn() {
                CURRENT.set((launch.id, launch.runner(true)));
                // SAFETY: as above.
                runner = unsafe { &mut *CURRENT.get().1 };
            }
            runner.group.start(lanes.first(TAG), lanes.first(OFFSET));
            runner.local_shadow.fill(0);
        }
        Service::Place => {
            let local = runner.locals.get_mut(Tag(lanes.first(TAG)).index());
            local.into_iter().for_each(|local| local.entry.start = lanes.first(OFFSET));
        }
        Service::Arrive => group.arrive(request.site, lanes.items()),
        Service::Depart => {
            group.depart(item()).into_iter().for_each(|arrivals| runner.diverged(&arrivals, None));
        }
        Service::SubGroupArrive => {
            if let Some((arrivals, size)) = group.partial_sub_group(request.site, lanes.items()) {
                runner.diverged(&[arrivals], Some(size));
            }
        }
        Service::SubGroupBarrier => group.sub_group_barrier(lanes.items()),
        Service::Fence => group.fence(),
        Service::Release => {
            let is_local = |tag| launch.objects.get(Tag(tag)).is_some_and(|object| object.is_local);
            let is_global = !lanes.row(TAG).all(is_local);
            group.release(&launch.clock, lanes.row(OFFSET), request.releases, is_global);
        }
        Service::Acquire => group.acquire(&launch.clock, lanes.items().zip(lanes.row(OFFSET))),
    }
}

/// Where the bytes of an object lie, and its shadows.
struct Watched<'a> {
    start: u64,
    shadow: *mut u8,
    /// With the address there of the object's first byte.
    cells: Option<(CellView<'a>, u64)>,
    is_local: bool,
}

impl Runner {
    pub fn new(launch: &Launch, number: usize) -> Self {
        let (plan, mut end) = (&launch.kernel.plan, 0);
        let place = |object: &Object| {
            let (size, place) = (if object.is_local { object.size } else { 0 }, end);
            end += if object.is_local { size.next_multiple_of(16) + 16 } else { 0 };
            LocalObject { entry: Entry { start: 0, size, extent: size, tag: object.tag }, place }
        };
        let locals = launch.objects.planned.iter().map(place).collect();
        let (uses, items) = (Uses { writes: true, shares: true }, launch.header.group_size);
        let items = if plan.follows_groups() { items.iter().product::<u32>() as usize } else { 0 };
        let group = Group::new(number % MAX_RUNNERS, items, launch.sub_group_size);
        lock(&launch.histories).push(group.history.clone());
        let has_stamps = number < MAX_RUNNERS && plan.checks.has(Check::Races);
        Self {
            faults: Faults::default(),
            group,
            has_stamps,
            locals,
            local_shadow: vec![
                0;
                if plan.checks.has(Check::Uninitialised) { end as usize } else { 0 }
            ],
            local_cells: has_stamps
                .then(|| Cells::new(0..end, plan.local_granule, uses, 0))
                .flatten(),
            mapped_pages: [u64::MAX; 64],
        }
    }

    fn name(&self, item: u64) -> WorkItem {
        self.group
            .id
            .map_or(WorkItem::Global(item), |group| WorkItem::InGroup { group, local: item })
    }

    fn diverged(&mut self, arrivals: &[Arrivals], sub_group_size: Option<u64>) {
        let (first, second) = (arrivals[0], arrivals.get(1));
        let other_site = second.map(|other| other.site);
        let example = Example {
            item: self.name(first.first_item),
            other: second.map(|other| self.name(other.first_item)),
            detail: Detail::Barrier {
                arrived: first.count,
                of: sub_group_size.unwrap_or(self.group.items),
                is_sub_group: sub_group_size.is_some(),
            },
        };
        let key = FaultKey { fault: Fault::DivergentBarrier, site: first.site, other_site };
        self.faults.add(key, 1, example);
    }

    /// The objects in local memory that `address` lies in or is the end of.
    fn locals_at(&self, address: u64) -> impl Iterator<Item = &Entry> {
        let entries = self.locals.iter().map(|local| &local.entry);
        entries.filter(move |at| at.start != 0 && address.wrapping_sub(at.start) <= at.size)
    }

    fn look_up(&self, launch: &Launch, operands: &mut Lanes) {
        for lane in lanes(operands.mask) {
            let (address, objects) = (operands.get(TAG, lane), &launch.objects);
            let mut locals = self.locals_at(address);
            let entry = match (locals.next(), locals.next()) {
                (None, _) => objects.search(address, false),
                (Some(only), None) => Some(only),
                // It may be the end of one as well as the start of the next.
                _ => None,
            };
            let entry = entry.unwrap_or(&objects.table[0]);
            operands.rows[RESULT][lane] = std::ptr::from_ref(entry) as u64;
        }
    }

    /// The object and the offset of an access through a pointer that was not traced to one.
    fn trace(&self, launch: &Launch, address: u64) -> Option<(Tag, u64)> {
        let local = self.locals_at(address).find(|entry| address - entry.start < entry.size);
        let entry = local.or_else(|| launch.objects.search(address, true))?;
        Some((entry.tag, address - entry.start))
    }

    fn is_mapped(&mut self, address: u64) -> bool {
        let page = address / PAGE_BYTES;
        let known = &mut self.mapped_pages[page as usize % 64];
        // SAFETY: it writes one byte, for the one page.
        if *known != page && unsafe { libc::mincore((page * PAGE_BYTES) as _, 1, &mut 0) } == 0 {
            *known = page;
        }
        *known == page
    }

    fn judge(&mut self, launch: &Launch, site: u32, operands: &mut Lanes) {
        let plan = &launch.kernel.plan;
        let Action::Access { kind, bytes, align } = plan.sites[site as usize].action else {
            return;
        };
        for lane in lanes(operands.mask) {
            let (mut tag, mut offset) = (Tag(operands.get(TAG, lane)), operands.get(OFFSET, lane));
            let fault = if tag.has(Tag::UNTRACED) {
                let (address, traced) = (offset, self.trace(launch, offset));
                (tag, offset) = traced.unwrap_or((tag, offset));
                let mut ends = [address, address.wrapping_add(u64::from(bytes) - 1)].into_iter();
                let outside = match traced {
                    Some(_) => launch.judge(site, tag, offset),
                    None => (!ends.all(|at| self.is_mapped(at))).then_some(Fault::OutOfBounds),
                };
                let is_misaligned =
                    plan.checks.has(Check::Alignment) && address % u64::from(align) != 0;
                outside.or(is_misaligned.then_some(Fault::Misaligned))
            } else {
                let excuses = |object: &Object| object.excuses(offset, bytes.into(), kind.writes());
                match launch.judge(site, tag, offset) {
                    Some(_)
                        if tag.has(Tag::BIASED) && launch.objects.get(tag).is_some_and(excuses) =>
                    {
                        None
                    }
                    fault => fault.or(Some(Fault::Misaligned)),
                }
            };
            operands.rows[RESULT][lane] = fault.is_some().into();
            let Some(fault) = fault else { continue };
            let (item, detail) =
                (self.name(operands.get(ITEM, lane)), Detail::Memory { tag, offset });
            let (key, example) =
                (FaultKey { fault, site, other_site: None }, Example { item, other: None, detail });
            if self.faults.add(key, 1, example) == IMPATIENT_COUNT {
                launch.report(std::mem::take(&mut self.faults));
            }
        }
    }

    #[inline]
    fn watch(&mut self, launch: &Launch, request: Request, operands: &mut Lanes) {
        let tag = Tag(operands.first(TAG));
        if operands.is_uniform(TAG) && !tag.has(Tag::UNTRACED) {
            self.watch_object(launch, request, tag, operands, operands.mask);
        } else {
            self.watch_each(launch, request, operands);
        }
    }

    #[inline(never)]
    fn watch_each(&mut self, launch: &Launch, request: Request, operands: &mut Lanes) {
        let offsets: LaneRow = std::array::from_fn(|lane| operands.get(OFFSET, lane));
        operands.uniform &= !(1 << OFFSET);
        for lane in lanes(operands.mask) {
            let (tag, offset) = (Tag(operands.get(TAG, lane)), offsets[lane]);
            let traced = if tag.has(Tag::UNTRACED) {
                self.trace(launch, offset)
            } else {
                Some((tag, offset))
            };
            operands.rows[RESULT][lane] = 0;
            if let Some((tag, offset)) = traced {
                operands.rows[OFFSET][lane] = offset;
                self.watch_object(launch, request, tag, operands, 1 << lane);
            }
        }
    }

    #[inline]
    fn watch_object(
        &mut self,
        launch: &Launch,
        request: Request,
        tag: Tag,
        operands: &mut Lanes,
        mut mask: u64,
    ) {
        let Some(object) = launch.objects.get(tag) else { return };
        if tag.has(Tag::BIASED) {
            for lane in lanes(mask) {
                if operands.get(OFFSET, lane) >= object.reachable() {
                    (operands.rows[RESULT][lane], mask) = (0, mask & !(1 << lane));
                }
            }
            if mask == 0 {
                return;
            }
        }
        let watched = if object.is_local {
            let LocalObject { entry: Entry { start, .. }, place } = self.locals[tag.index()];
            // The cells must be cut where the addresses are.
            let place = place + start % 16;
            let shadow =
                self.local_shadow.get_mut(place as usize..).filter(|rest| !rest.is_empty());
            let shadow = shadow.map_or(null_mut(), <[u8]>::as_mut_ptr);
            let cells = self.local_cells.as_ref().map(|cells| (cells.view(), place));
            Watched { start, shadow, cells, is_local: true }
        } else {
            let (start, shadow) = (object.start, object.shadow.as_ref());
            let shadow =
                shadow.map_or(null_mut(), |(all, offset)| all.start().wrapping_add(*offset));
            let cells = object.cells.as_ref().map(|cells| (cells.view(), start));
            Watched { start, shadow, cells, is_local: false }
        };
        let cells = watched
            .cells
            .filter(|_| self.has_stamps && !self.group.is_lost && !request.is_speculative);
        let race = cells.map(|(cells, start)| {
            let access = (request.site, request.kind);
            (Race::new(&self.group, &launch.histories, cells, watched.is_local, access), start)
        });
        let mut found = |lane: usize, operands: &Lanes, other: Record| {
            let history = lock(&launch.histories)[(other.stamp() >> COUNT_BITS) as usize].clone();
            let [group, other_group] =
                [self.group.id.unwrap_or(0), lock(&history).group_of(other.stamp())];
            let example = Example {
                item: WorkItem::InGroup { group, local: operands.get(ITEM, lane) },
                other: Some(WorkItem::InGroup { group: other_group, local: other.item() }),
                detail: Detail::Memory { tag, offset: operands.get(OFFSET, lane) },
            };
            let key = FaultKey { fault: Fault::Race, site: request.site, other_site: other.site() };
            self.faults.add(key, 1, example);
        };
        let access = Access { watched: &watched, race: race.as_ref(), kind: request.kind, mask };
        // SAFETY: the kernel has found each access to lie in its object.
        unsafe {
            match request.bytes {
                1 => access.watch::<1>(operands, &mut found),
                2 => access.watch::<2>(operands, &mut found),
                4 => access.watch::<4>(operands, &mut found),
                _ => access.watch::<8>(operands, &mut found),
            }
        }
        self.group.is_stamped |= cells.is_some();
    }
}

/// One access to one object, by the lanes of `mask`.
#[derive(Clone, Copy)]
struct Access<'a> {
    watched: &'a Watched<'a>,
    race: Option<&'a (Race<'a>, u64)>,
    kind: AccessKind,
    mask: u64,
}

/// # Safety
/// The bytes are readable.
#[inline(always)]
unsafe fn read<const BYTES: usize>(at: *const u8) -> u64 {
    let mut word = [0; 8];
    // SAFETY: the caller's promise.
    unsafe { word.as_mut_ptr().copy_from_nonoverlapping(at, BYTES) };
    u64::from_le_bytes(word)
}

/// # Safety
/// The bytes are writable.
#[inline(always)]
unsafe fn write<const BYTES: usize>(at: *mut u8, word: u64) {
    // SAFETY: the caller's promise.
    unsafe { at.copy_from_nonoverlapping(word.to_le_bytes().as_ptr(), BYTES) };
}

impl Access<'_> {
    /// # Safety
    /// Each lane's access lies in the object.
    #[inline(never)]
    unsafe fn watch<const BYTES: usize>(
        &self,
        operands: &mut Lanes,
        found: &mut dyn FnMut(usize, &Lanes, Record),
    ) {
        let (Self { watched, kind, mask, .. }, bytes) = (*self, BYTES as u64);
        if watched.shadow.is_null() {
            operands.rows[RESULT][mask.trailing_zeros() as usize..=mask.ilog2() as usize].fill(0);
        } else {
            for lane in lanes(mask) {
                // SAFETY: the shadow has the object's size.
                unsafe {
                    let shadow = watched.shadow.add(operands.get(OFFSET, lane) as usize);
                    match kind {
                        AccessKind::Write => write::<BYTES>(shadow, !operands.get(UNDEFINED, lane)),
                        _ => operands.rows[RESULT][lane & 63] = !read::<BYTES>(shadow),
                    }
                    if kind == AccessKind::AtomicWrite {
                        write::<BYTES>(shadow, u64::MAX);
                    }
                }
            }
        }
        let Some((race, start)) = self.race else { return };
        if kind == AccessKind::Write {
            for lane in lanes(mask) {
                let (offset, value) = (operands.get(OFFSET, lane), operands.get(VALUE, lane));
                let (place, item) = ((watched.start + offset) as *mut u8, operands.get(ITEM, lane));
                // SAFETY: the kernel is about to make the same write.
                let repeats = || unsafe { read::<BYTES>(place) } == value;
                // SAFETY: as above.
                let store = || unsafe { write::<BYTES>(place, value) };
                if let Some(other) = race.write(start + offset, bytes, item, repeats, store) {
                    found(lane, operands, other);
                }
            }
            return;
        }
        // Two of the lanes that share an address stand for all.
        let ends = mask & mask.wrapping_neg() | 1 << mask.ilog2();
        for lane in lanes(if operands.is_uniform(OFFSET) { ends } else { mask }) {
            let address = start + operands.get(OFFSET, lane);
            if let Some(other) = race.share(address, bytes, operands.get(ITEM, lane)) {
                found(lane, operands, other);
            }
        }
    }
}
