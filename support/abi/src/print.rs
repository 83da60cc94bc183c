//! The buffer through which kernels print. All fields are little-endian.
//!
//! | Offset | Field |
//! |---|---|
//! | 0 | `u64`: bytes of records reserved so far; kernels add to it atomically, past the end too |
//! | 8 | `u64`: bytes that records may take |
//! | 16 | records, each a run of `u64` words; the host zeroes this part before a launch |
//!
//! A record's first word holds its size in bytes (low half) and its [`RecordKind`] (high half);
//! zero ends the list. The second is the device address of the format string, which lies in a
//! module variable, as do the strings of `%s`. Each argument follows as an [`ArgumentTag`] word,
//! then one zero-extended word per lane. A record that does not fit is not written.

pub const RESERVED_OFFSET: u64 = 0;
pub const CAPACITY_OFFSET: u64 = 8;
pub const RECORDS_OFFSET: u64 = 16;
/// Set in the count of reserved bytes by a failed assertion whose record does not fit.
pub const LOST_ASSERTION: u64 = 1 << 62;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum RecordKind {
    /// For standard output.
    Print = 0,
    /// A failed assertion, for standard error.
    Assert = 1,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct ArgumentTag {
    pub lanes: u8,
    pub lane_bytes: u8,
    pub float: bool,
}

impl ArgumentTag {
    pub fn to_word(self) -> u64 {
        u64::from(self.lanes) | u64::from(self.lane_bytes) << 8 | u64::from(self.float) << 16
    }

    pub fn from_word(word: u64) -> Self {
        Self { lanes: word as u8, lane_bytes: (word >> 8) as u8, float: word >> 16 & 1 != 0 }
    }
}
