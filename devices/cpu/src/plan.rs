//! An operation as a number of independent units of work.

use crate::arena::Arenas;
use crate::kernel::BRIEF_COST;
use crate::launch::PlannedLaunch;
use crate::transfer::{self, UNIT_BYTES};
use std::ops::Range;
use std::sync::Arc;
use zeolite_hal::{Operation, Report, Result, Transfer};

/// Instructions that a thread with a deadline can afford to start on.
const PROMPT_COST: u64 = 1 << 20;
/// The cost of moving memory, on the same scale.
const BYTES_PER_INSTRUCTION: u64 = 4;
const INSTRUCTIONS_PER_ROW: u64 = 16;

pub enum Plan {
    Nothing,
    Launch(PlannedLaunch),
    Copy(Transfer),
    Fill { to: u64, size: u64, pattern: Arc<[u8]> },
}

impl Plan {
    pub fn new(operation: Operation) -> Result<Self> {
        Ok(match operation {
            // This device makes no operations of its own.
            Operation::Marker | Operation::Native(_) => Self::Nothing,
            Operation::Launch(launch) => Self::Launch(PlannedLaunch::new(*launch)?),
            Operation::Copy(transfer) => Self::Copy(transfer),
            Operation::Fill { to, size, pattern } => Self::Fill { to, size, pattern },
        })
    }

    /// At least one.
    pub fn units(&self) -> u64 {
        match self {
            Self::Nothing => 1,
            Self::Launch(launch) => launch.units(),
            Self::Copy(transfer) => transfer.bytes().div_ceil(UNIT_BYTES),
            Self::Fill { size, .. } => size.div_ceil(UNIT_BYTES),
        }
    }

    /// Whether all of it is sure to take less time than handing it to another thread.
    pub fn is_brief(&self) -> bool {
        self.cost().is_some_and(|cost| cost <= BRIEF_COST)
    }

    /// Whether each unit is sure to end soon.
    pub fn has_prompt_units(&self) -> bool {
        self.cost().is_some_and(|cost| cost / self.units() <= PROMPT_COST)
    }

    pub fn stack_bound(&self) -> usize {
        if let Self::Launch(launch) = self { launch.stack_bound() } else { 0 }
    }

    /// # Safety
    /// The memory that the operation reaches is valid, and each unit is run once.
    #[inline]
    pub unsafe fn run(&self, units: Range<u64>, arenas: &mut Arenas) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe {
            match self {
                Self::Nothing => {}
                Self::Launch(launch) => launch.run(units, arenas)?,
                Self::Copy(copy) => transfer::copy(copy, transfer::bytes_of(units, copy.bytes())),
                Self::Fill { to, size, pattern } => {
                    transfer::fill(*to, pattern, transfer::bytes_of(units, *size));
                }
            }
        }
        Ok(())
    }

    /// Notes processor time that the operation has taken.
    pub fn account(&self, report: Report) {
        if let Self::Launch(launch) = self {
            launch.account(report);
        }
    }

    fn cost(&self) -> Option<u64> {
        match self {
            Self::Nothing => Some(0),
            Self::Launch(launch) => launch.cost,
            Self::Copy(transfer) => Some(
                transfer.bytes() / BYTES_PER_INSTRUCTION
                    + transfer.row_count() * INSTRUCTIONS_PER_ROW,
            ),
            Self::Fill { size, .. } => Some(size / BYTES_PER_INSTRUCTION),
        }
    }
}
