//! The arrays that a kernel's pointers roam in, and what they should hold.
//!
//! Only the pages that a launch touches are written and compared, so an array may span gigabytes.

use super::program::{Passing, Program, pick};
use super::{Abilities, Api, Kind, Memory, PAGE, scramble};
use rand::{Rng, rngs::SmallRng};
use std::collections::BTreeMap;
use std::fmt;
use std::ops::Range;

const SMALL_ELEMENTS: u64 = 1 << 15;
const PAST_4_GIB: u64 = (4 << 30) + (1 << 20);

pub struct Array {
    origin: Origin,
    element_bytes: u64,
    pub elements: u64,
    /// The first covers the whole array.
    pub views: Vec<View>,
    /// By their offset.
    pages: BTreeMap<u64, Vec<u8>>,
    _own: Option<OwnMemory>,
}

/// A way to name some elements of an array.
#[derive(Debug)]
pub struct View {
    pub memory: Memory,
    pub elements: Range<u64>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Origin {
    Allocated(Kind),
    /// The test's memory, which the API is not told of.
    Unknown,
    Imported,
    /// Imported in quarters.
    Tiled,
    /// Imported in parts that overlap.
    Overlapping,
    /// Two reservations with the same pages.
    Mapped,
}

struct OwnMemory(Range<u64>);

impl OwnMemory {
    fn new(size: u64) -> Self {
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;
        let access = libc::PROT_READ | libc::PROT_WRITE;
        // SAFETY: the mapping is not fixed.
        let start = unsafe { libc::mmap(std::ptr::null_mut(), size as _, access, flags, -1, 0) };
        assert_ne!(start, libc::MAP_FAILED, "there is no address space for {size} bytes");
        Self(start as u64..start as u64 + size)
    }
}

impl Drop for OwnMemory {
    fn drop(&mut self) {
        // SAFETY: the mapping is ours, and its context is gone.
        unsafe { libc::munmap(self.0.start as _, (self.0.end - self.0.start) as _) };
    }
}

/// The first array is the seed's theme, and the themes take turns. The last is small and has an
/// address, so that it suits any pointer.
pub fn choose(seed: u64, program: &Program, api: &mut impl Api, rng: &mut SmallRng) -> Vec<Array> {
    use Origin::*;
    let Abilities { max_allocation, any_host_pointer, imports_in_place, virtual_memory, .. } =
        api.abilities();
    let element_bytes = program.element_bytes;
    let small = SMALL_ELEMENTS * element_bytes;
    // An unsigned index of 32 bits can reach nearly all of this.
    let widest = PAST_4_GIB * element_bytes;
    let sparse = pick(rng, &[3 << 30, PAST_4_GIB, widest, widest, widest]);
    let large = sparse.min(PAST_4_GIB);
    let themes = [
        (Tiled, small, imports_in_place),
        (Unknown, sparse, any_host_pointer),
        (Allocated(Kind::Device), large, large <= max_allocation),
        (Overlapping, small, imports_in_place),
        (Mapped, sparse, virtual_memory),
        (Imported, small, true),
        (Tiled, sparse.min(max_allocation / PAGE * PAGE), any_host_pointer),
        (Allocated(Kind::Host), small, true),
        (Unknown, small, any_host_pointer),
    ];
    let mut themes: Vec<_> = themes.into_iter().filter(|&(.., is_possible)| is_possible).collect();
    // No check of a launch sees a stored pointer, so those mostly get large arrays.
    let is_large = |&(_, size, _): &(Origin, u64, bool)| size > small;
    let has_stored = program.pointers.iter().any(|pointer| pointer.passing != Passing::Direct);
    if has_stored && themes.iter().any(is_large) && rng.random_bool(0.8) {
        themes.retain(is_large);
    }
    let (origin, size, _) = themes[seed as usize % themes.len()];
    let plain = [Kind::Device, Kind::Device, Kind::Shared].map(|kind| (Allocated(kind), small));
    let all = [(origin, size)].into_iter().chain(plain);
    all.map(|(origin, size)| Array::new(origin, size, element_bytes, api, rng)).collect()
}

impl Array {
    fn new(
        origin: Origin,
        size: u64,
        element_bytes: u64,
        api: &mut impl Api,
        rng: &mut SmallRng,
    ) -> Self {
        let view = |memory, bytes: Range<u64>| View {
            memory,
            elements: bytes.start / element_bytes..bytes.end / element_bytes,
        };
        let own = (!matches!(origin, Origin::Allocated(_) | Origin::Mapped))
            .then(|| OwnMemory::new(size));
        let start = own.as_ref().map_or(0, |own| own.0.start);
        let whole = match origin {
            Origin::Allocated(kind) => api.allocate(kind, size),
            Origin::Imported => api.import(start, size),
            Origin::Mapped => Memory::Pointer(api.reserve(size)),
            Origin::Unknown | Origin::Tiled | Origin::Overlapping => Memory::Pointer(start),
        };
        let mut views = vec![view(whole, 0..size)];
        let eighths: &[Range<u64>] = match origin {
            Origin::Tiled => &[0..2, 2..4, 4..6, 6..8],
            Origin::Overlapping => &[0..4, 2..7, 4..8, 0..1],
            _ => &[],
        };
        // The borders need not be those of pages.
        let shift = rng.random_range(0..4) * Memory::BUFFER_ALIGN;
        let border =
            |eighth: u64| size / 8 * eighth - if eighth.is_multiple_of(8) { 0 } else { shift };
        for bytes in eighths.iter().map(|part| border(part.start)..border(part.end)) {
            views.push(view(api.import(start + bytes.start, bytes.end - bytes.start), bytes));
        }
        if origin == Origin::Mapped {
            views.push(view(Memory::Pointer(api.reserve(size)), 0..size));
        }
        let (elements, pages) = (size / element_bytes, BTreeMap::new());
        Self { origin, element_bytes, elements, views, pages, _own: own }
    }

    pub fn is_small(&self) -> bool {
        self.elements == SMALL_ELEMENTS
    }

    /// What an element should hold now.
    pub fn get(&self, element: u64) -> u32 {
        let byte = |at: u64| match self.pages.get(&(at - at % PAGE)) {
            Some(page) => page[(at % PAGE) as usize],
            None => scramble(at) as u8,
        };
        let bytes = element * self.element_bytes..(element + 1) * self.element_bytes;
        bytes.rev().fold(0, |value, at| value << 8 | u32::from(byte(at)))
    }

    /// Readies an element for a launch that is to leave this value in it.
    pub fn expect(&mut self, api: &mut impl Api, element: u64, value: u32) {
        let (at, size) = (element * self.element_bytes, self.element_bytes as usize);
        let start = at - at % PAGE;
        let page = self.pages.entry(start).or_insert_with(|| {
            if self.origin == Origin::Mapped {
                let reservations = self.views.iter().filter_map(|view| view.memory.address());
                api.map_page(&reservations.map(|address| address + start).collect::<Vec<_>>());
            }
            let page: Vec<_> = (start..start + PAGE).map(|at| scramble(at) as u8).collect();
            api.write(self.views[0].memory, start, &page);
            page
        });
        page[(at - start) as usize..][..size].copy_from_slice(&value.to_le_bytes()[..size]);
    }

    pub fn first_wrong_byte(&self, api: &mut impl Api) -> Option<u64> {
        let mut found = vec![0; PAGE as usize];
        let wrong = self.pages.iter().find(|(start, page)| {
            api.read(self.views[0].memory, **start, &mut found);
            found != **page
        });
        let (start, page) = wrong?;
        Some(start + found.iter().zip(page).position(|(got, right)| got != right)? as u64)
    }
}

impl fmt::Debug for Array {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} {:x?}", self.origin, self.views)
    }
}
