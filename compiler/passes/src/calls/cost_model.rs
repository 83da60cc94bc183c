//! Decides which functions stay out of line.

use zeolite_abi::Target;
use zeolite_ir::Inlining;

/// What a call costs in instructions, apart from its arguments.
pub const CALL_SIZE: usize = 8;

/// A kernel of this size with every call inlined builds soon enough, and is often all one hot loop.
pub const SMALL_KERNEL: usize = 6000;

#[derive(Clone, Copy, PartialEq)]
pub enum CostModel {
    /// For tests of passes that work on one function.
    InlineAll,
    /// In instructions.
    Limited {
        /// A smaller function is inlined however often it is called.
        min_size: usize,
        /// The most that the copies of a larger one may add to the kernel.
        max_growth: usize,
    },
}

impl CostModel {
    /// For code that someone waits for.
    pub const QUICK: Self = Self::Limited { min_size: 120, max_growth: 1000 };
    /// A call keeps its arguments' arrays in memory, which only a large function makes up for.
    pub const THOROUGH: Self = Self::Limited { min_size: 400, max_growth: 16_000 };

    pub fn for_all_variants(target: Option<Target>) -> Self {
        match target {
            // General code may be all that a kernel ever gets there.
            Some(Target::Cpu(_)) | None => Self::QUICK,
            Some(_) => Self::THOROUGH,
        }
    }

    /// `size` includes the calls that the function itself has had inlined.
    pub fn prefers_call(self, hint: Option<Inlining>, size: usize, sites: usize) -> bool {
        match (self, hint) {
            (Self::InlineAll, _) | (_, Some(Inlining::AlwaysInline)) => false,
            (_, Some(Inlining::NoInline)) => true,
            (Self::Limited { min_size, max_growth }, None) => {
                size >= min_size && sites.saturating_sub(1).saturating_mul(size) > max_growth
            }
        }
    }
}
