//! The last accesses to each granule of some memory, from which races are found.

use crate::zeros::Zeros;
use std::ops::Range;
use std::sync::atomic::AtomicU64;
use zeolite_check_plan::Uses;

/// One access, in a word. Zero is none.
///
/// | Bits | Field |
/// |---|---|
/// | 30 to 63 | Its [`Stamp`] |
/// | 18 to 29 | The work-item's linear local id |
/// | 2 to 17 | The site |
/// | 0 and 1 | Its [`Mode`] |
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Record(pub u64);

/// A runner's number, then a count of the synchronisations of all the groups that it has run.
pub type Stamp = u64;

pub const COUNT_BITS: u32 = 24;
pub const MAX_RUNNERS: usize = 1 << 10;
const UNKNOWN_SITE: u32 = 0xffff;

/// In a cell's write, `Plain` or `Repeated`. In its other accesses, any but `Repeated`.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    Plain,
    /// Several work-items have written the same value.
    Repeated,
    AtomicRead,
    AtomicWrite,
}

impl Record {
    pub fn new(stamp: Stamp, site: u32, mode: Mode) -> Self {
        Self(stamp << 30 | u64::from(site.min(UNKNOWN_SITE)) << 2 | mode as u64)
    }

    /// The same access, by another work-item than the first.
    #[inline]
    pub fn by(self, item: u64) -> Self {
        Self(self.0 | item << 18)
    }

    #[inline]
    pub fn stamp(self) -> Stamp {
        self.0 >> 30
    }

    #[inline]
    pub fn item(self) -> u64 {
        self.0 >> 18 & 0xfff
    }

    pub fn site(self) -> Option<u32> {
        Some(self.0 as u32 >> 2 & UNKNOWN_SITE).filter(|&site| site != UNKNOWN_SITE)
    }

    #[inline]
    pub fn mode(self) -> Mode {
        [Mode::Plain, Mode::Repeated, Mode::AtomicRead, Mode::AtomicWrite][self.0 as usize & 3]
    }
}

/// For each granule the last plain write, and two other accesses since then.
pub struct Cells {
    writes: Zeros,
    /// `None` if the kernel only writes the memory.
    others: Option<Zeros>,
    pub addresses: Range<u64>,
    count: usize,
    granule: u32,
}

/// The same, in the form that the inner loops want.
#[derive(Clone, Copy)]
pub struct CellView<'a> {
    pub writes: &'a [AtomicU64],
    pub others: &'a [[AtomicU64; 2]],
    /// The address of the first granule.
    pub start: u64,
    pub granule: u32,
}

impl Cells {
    /// `items` is about how many work-items will use it. `None` if memory would run out.
    pub fn new(addresses: Range<u64>, granule: u32, uses: Uses, items: u64) -> Option<Self> {
        let count = (addresses.end >> granule) - (addresses.start >> granule) + 1;
        // SAFETY: it only reads a figure.
        let memory = unsafe { libc::sysconf(libc::_SC_PHYS_PAGES) } as u64 * 4096;
        if count * if uses.shares { 24 } else { 8 } > memory / 2 {
            return None;
        }
        let is_dense = items.saturating_mul(64) >= count;
        let others = if uses.shares { Some(Zeros::new(16 * count, is_dense)?) } else { None };
        let writes = Zeros::new(8 * count, is_dense)?;
        Some(Self { writes, others, addresses, count: count as usize, granule })
    }

    #[inline]
    pub fn view(&self) -> CellView<'_> {
        // SAFETY: the memory is zeroed, aligned and of these sizes, and is used in no other way.
        unsafe {
            CellView {
                writes: std::slice::from_raw_parts(self.writes.start().cast(), self.count),
                others: (self.others.as_ref())
                    .map_or(&[], |all| std::slice::from_raw_parts(all.start().cast(), self.count)),
                start: self.addresses.start >> self.granule << self.granule,
                granule: self.granule,
            }
        }
    }
}
