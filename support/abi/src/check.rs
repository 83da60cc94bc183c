//! What `zeolite run --check` can look for, and how checked code on the CPU calls the checker.

use serde::{Deserialize, Serialize};
use std::fmt;
use std::str::FromStr;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Check {
    /// With null pointers and freed memory.
    Bounds,
    Alignment,
    ReadOnly,
    Races,
    Uninitialised,
    Barriers,
}

impl Check {
    pub const ALL: [Self; 6] = [
        Self::Bounds,
        Self::Alignment,
        Self::ReadOnly,
        Self::Races,
        Self::Uninitialised,
        Self::Barriers,
    ];

    pub fn name(self) -> &'static str {
        ["bounds", "alignment", "read-only", "races", "uninitialised", "barriers"][self as usize]
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Checks(u8);

impl Checks {
    pub const SYNTAX: &str =
        "all, or a list of bounds, alignment, read-only, races, uninitialised and barriers";

    pub fn has(self, check: Check) -> bool {
        self.0 >> check as u8 & 1 == 1
    }

    pub fn is_empty(self) -> bool {
        self.0 == 0
    }

    pub fn iter(self) -> impl Iterator<Item = Check> {
        Check::ALL.into_iter().filter(move |&check| self.has(check))
    }
}

impl FromIterator<Check> for Checks {
    fn from_iter<I: IntoIterator<Item = Check>>(checks: I) -> Self {
        Self(checks.into_iter().fold(0, |bits, check| bits | 1 << check as u8))
    }
}

impl FromStr for Checks {
    type Err = String;

    /// Names with commas between. After `all`, a name with a leading `-` leaves that check out.
    fn from_str(text: &str) -> Result<Self, String> {
        text.split(',').map(str::trim).try_fold(Self(0), |Self(bits), word| {
            let name = word.strip_prefix('-').unwrap_or(word);
            let named =
                Check::ALL.into_iter().filter(|check| ["all", check.name()].contains(&name));
            match named.collect() {
                Self(0) => Err(format!("`{name}` is no check; expected {}", Self::SYNTAX)),
                Self(named) => Ok(Self(if name == word { bits | named } else { bits & !named })),
            }
        })
    }
}

impl fmt::Display for Checks {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.write_str(&self.iter().map(Check::name).collect::<Vec<_>>().join(","))
    }
}

/// What a kernel's code gets beyond what running it needs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Debugging {
    pub checks: Checks,
    /// See [`crate::CpuCode::lines`].
    pub lines: bool,
}

/// An operand for each lane of the widest vector.
pub type LaneRow = [u64; 64];

/// The result, the work-item and four operands.
pub const CHECK_ROWS: usize = 6;

/// Serves the lanes of `mask`. Row 0 is for the results; the work-items and the operands follow. If
/// bit `i` of `uniform` is set, row `i` has just one element, which holds for all lanes.
pub type CheckFunction = unsafe extern "C" fn(
    context: u64,
    request: u64,
    mask: u64,
    uniform: u64,
    rows: *mut [LaneRow; CHECK_ROWS],
);
