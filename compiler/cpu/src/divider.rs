//! What the divider costs, in the issue slots that pass while it works.

/// For one AVX-512 register of doubles on Intel's cores.
pub const DOUBLE_ROOT_SLOTS: u32 = 44;
pub const DOUBLE_DIVISION_SLOTS: u32 = 32;

/// The rougher figure that widths are chosen by: for any division or root on any processor, per
/// register of 32-bit lanes.
pub const TYPICAL_SLOTS: u32 = 10;
/// The latency that goes with it.
pub const TYPICAL_CYCLES: u32 = 20;
