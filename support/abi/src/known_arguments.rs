//! What a variant may assume of a kernel's arguments.

use serde::{Deserialize, Serialize};

pub const MAX_SPECIALIZED: usize = 8;

/// An integer among the arguments whose value would improve the code: a divisor, a row's length,
/// a loop's bound or the key of an image's format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct SpecializedArgument {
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
    pub noalias: u64,
    pub values: [Option<(SpecializedArgument, u64)>; MAX_SPECIALIZED],
}

impl SpecializedArgument {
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
    pub fn of(
        specializable: &[Option<SpecializedArgument>; MAX_SPECIALIZED],
        block: &[u8],
        noalias: u64,
    ) -> Self {
        let value =
            |argument: Option<SpecializedArgument>| Some((argument?, argument?.read(block)?));
        Self { noalias, values: specializable.map(value) }
    }

    /// What holds for both, which must be of one kernel.
    pub fn common(&self, other: &Self) -> Self {
        let value = |n: usize| self.values[n].filter(|_| self.values[n] == other.values[n]);
        Self { noalias: self.noalias & other.noalias, values: std::array::from_fn(value) }
    }

    /// Whether a launch with this argument block, and these noalias arguments, is as assumed.
    #[inline]
    pub fn hold_for(&self, block: &[u8], noalias: u64) -> bool {
        self.noalias & !noalias == 0
            && self
                .values
                .iter()
                .flatten()
                .all(|&(argument, value)| argument.read(block) == Some(value))
    }

    pub fn is_noalias(&self, argument: usize) -> bool {
        argument < u64::BITS as usize && self.noalias >> argument & 1 == 1
    }

    pub fn value_at(&self, offset: u32, bytes: u32) -> Option<u64> {
        let is_there = |argument: &SpecializedArgument| {
            (argument.offset, argument.bytes.into()) == (offset, bytes)
        };
        self.values
            .iter()
            .flatten()
            .find(|(argument, _)| is_there(argument))
            .map(|&(_, value)| value)
    }
}
