//! How a kernel for an NVIDIA GPU is launched.
//!
//! Its parameters are the kernel's arguments, each as it lies in the argument block, and then a
//! [`NvidiaSlice`]. CUDA's grids are limited in size and have groups of one size, so a launch may
//! take several.

use crate::LaunchHeader;
use serde::{Deserialize, Serialize};

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct NvidiaCode {
    pub entry: String,
    pub ptx: String,
    /// Empty if the worker found no assembler; the CUDA driver then assembles `ptx`.
    #[serde(with = "serde_bytes")]
    pub cubin: Vec<u8>,
    /// Local variables too large for CUDA's static shared memory start its dynamic part.
    pub dynamic_local_start: u32,
    /// The code expects all of a group's work-items along CUDA's x.
    pub flat_groups: bool,
    /// If not 32, each warp runs one sub-group of so many work-items, and groups are flat.
    pub warp_items: u32,
    pub interleaved: Option<NvidiaInterleaved>,
    /// It has a loop that waits for memory to change, so it may be waiting for the host.
    pub waits: bool,
}

/// The threads that run a group, given the code's [`warp_items`](NvidiaCode::warp_items).
pub fn nvidia_threads(items: u32, warp_items: u32) -> u32 {
    if warp_items == 32 { items } else { items.div_ceil(warp_items).saturating_mul(32) }
}

/// A second entry for large grids, in which a block runs several groups that follow one another
/// in x. It needs the grid's whole width in one slice.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct NvidiaInterleaved {
    pub entry: String,
    pub groups: u32,
}

/// Groups that reach further in z need the [`flat_groups`](NvidiaCode::flat_groups) of a variant
/// for their size.
pub const NVIDIA_MAX_GROUP_DEPTH: u32 = 64;

/// The local memory that a group can have without asking for more.
pub const NVIDIA_STATIC_LOCAL_BYTES: u32 = 48 << 10;

/// A box of equal groups, which one CUDA grid runs.
#[repr(C)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct NvidiaSlice {
    pub header: LaunchHeader,
    pub first_group: [u64; 3],
    /// The global id of that group's first work-item.
    pub first_id: [u64; 3],
    /// The actual size of these groups.
    pub group_size: [u32; 3],
    /// Always zero, which the compiler cannot know.
    pub zero: u32,
}
