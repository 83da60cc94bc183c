//! What a variant may assume of a kernel's arguments.

use serde::{Deserialize, Serialize};

pub const MAX_PIVOTS: usize = 8;

/// An integer among the arguments whose value would improve the code: a divisor, a row's length or
/// a loop's bound.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Pivot {
    /// In the argument block.
    pub offset: u32,
    pub bytes: u8,
    /// A large value would change nothing.
    pub only_if_small: bool,
}

/// The default assumes nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct KnownArguments {
    /// A bit for each of the first arguments, set if no other one reaches the memory it points to.
    pub unshared: u64,
    pub values: [Option<(Pivot, u64)>; MAX_PIVOTS],
}

impl Pivot {
    /// Loops of more trips are not unrolled.
    const SMALL: u64 = 256;

    fn read(self, block: &[u8]) -> Option<u64> {
        let bytes = block.get(self.offset as usize..)?.get(..self.bytes.into())?;
        let value = bytes.iter().rfold(0, |value, &byte| value << 8 | u64::from(byte));
        (!self.only_if_small || value <= Self::SMALL).then_some(value)
    }
}

impl KnownArguments {
    /// All that is worth knowing of one launch.
    pub fn of(pivots: &[Option<Pivot>; MAX_PIVOTS], block: &[u8], unshared: u64) -> Self {
        let value = |pivot: Option<Pivot>| Some((pivot?, pivot?.read(block)?));
        Self { unshared, values: pivots.map(value) }
    }

    /// What holds for both, which must be of one kernel's pivots.
    pub fn common(&self, other: &Self) -> Self {
        let value = |n: usize| self.values[n].filter(|_| self.values[n] == other.values[n]);
        Self { unshared: self.unshared & other.unshared, values: std::array::from_fn(value) }
    }

    /// Whether a launch with this argument block, and these unshared arguments, is as assumed.
    #[inline]
    pub fn hold_for(&self, block: &[u8], unshared: u64) -> bool {
        self.unshared & !unshared == 0
            && self.values.iter().flatten().all(|&(pivot, value)| pivot.read(block) == Some(value))
    }

    pub fn is_unshared(&self, argument: usize) -> bool {
        argument < u64::BITS as usize && self.unshared >> argument & 1 == 1
    }

    pub fn value_at(&self, offset: u32, bytes: u32) -> Option<u64> {
        let is_there = |pivot: &Pivot| (pivot.offset, pivot.bytes.into()) == (offset, bytes);
        self.values.iter().flatten().find(|(pivot, _)| is_there(pivot)).map(|&(_, value)| value)
    }
}
