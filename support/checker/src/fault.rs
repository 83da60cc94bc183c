//! The faults of a launch, counted by their sites.

use rustc_hash::FxHashMap;
use zeolite_abi::Check;
use zeolite_check_plan::Tag;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Fault {
    OutOfBounds,
    UseAfterFree,
    ReadOnly,
    Misaligned,
    DivergentBarrier,
    Race,
    Uninitialised,
}

impl Fault {
    /// The words by which users and their scripts know it.
    pub fn name(self) -> &'static str {
        match self {
            Self::OutOfBounds | Self::ReadOnly => "out of bounds",
            Self::UseAfterFree => "use after free",
            Self::Misaligned => "misaligned",
            Self::DivergentBarrier => "divergent barrier",
            Self::Race => "data race",
            Self::Uninitialised => "uninitialised",
        }
    }

    pub fn check(self) -> Check {
        match self {
            Self::OutOfBounds | Self::UseAfterFree => Check::Bounds,
            Self::ReadOnly => Check::ReadOnly,
            Self::Misaligned => Check::Alignment,
            Self::DivergentBarrier => Check::Barriers,
            Self::Race => Check::Races,
            Self::Uninitialised => Check::Uninitialised,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum WorkItem {
    /// Linear ids.
    InGroup {
        group: u64,
        local: u64,
    },
    Global(u64),
}

/// One occurrence.
#[derive(Clone, Copy)]
pub struct Example {
    pub item: WorkItem,
    /// The work-item on the other side of a race, or at another barrier.
    pub other: Option<WorkItem>,
    pub detail: Detail,
}

#[derive(Clone, Copy)]
pub enum Detail {
    None,
    Memory { tag: Tag, offset: u64 },
    Barrier { arrived: u64, of: u64, is_sub_group: bool },
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct FaultKey {
    pub fault: Fault,
    pub site: u32,
    pub other_site: Option<u32>,
}

/// With the example of the lowest work-item, so that runs repeat.
#[derive(Default)]
pub struct Faults(pub FxHashMap<FaultKey, (u64, Example)>);

impl Faults {
    /// Returns the count so far.
    pub fn add(&mut self, key: FaultKey, count: u64, example: Example) -> u64 {
        let known = self.0.entry(key).or_insert((0, example));
        known.0 += count;
        if example.item < known.1.item {
            known.1 = example;
        }
        known.0
    }
}
