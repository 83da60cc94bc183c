//! Code for Intel GPUs, and what it expects in its registers and its binding table.

use serde::{Deserialize, Serialize};

/// The GPU address of the general state base. Scratch space, and so private memory, lies in the
/// 4 GiB from here, where no host address can.
pub const GEN_PRIVATE_WINDOW: u64 = 0xFFFF_8001_0000_0000;
/// The most shared local memory of one group.
pub const GEN_LOCAL_BYTES: u32 = 64 << 10;

/// A thread starts with its header in `r0`, then its `thread_inputs`, then the `inputs`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct GenCode {
    /// Position-independent; the entry is at its start.
    #[serde(with = "serde_bytes")]
    pub instructions: Vec<u8>,
    /// Each starts a register.
    pub thread_inputs: Vec<GenThreadInput>,
    pub inputs: Vec<PlacedGenInput>,
    /// The binding table.
    pub surfaces: Vec<GenSurface>,
    /// The part of a thread's scratch space that holds spilled registers; private memory follows.
    pub spill_bytes: u32,
    /// Per thread.
    pub scratch_bytes: u32,
    pub has_barrier: bool,
}

/// What differs between the threads of a group.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum GenThreadInput {
    /// A `u16` per channel.
    LocalId(u8),
    /// A `u16` per channel: its own number.
    Channel,
    /// Two `u32`: the thread's number in its group, and how many of its channels are on.
    SubGroup,
}

/// What is the same for all threads of one walker. A grid whose last groups are smaller takes
/// several walkers, and the hardware counts each one's groups from zero.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum GenInput {
    Literal(u64),
    /// The bytes at this offset of the argument block.
    Argument(u32),
    /// Where the pointer at this offset of the argument block lies in its [`GenSurface::Around`].
    SurfaceOffset(u32),
    /// The global id of the walker's first work-item.
    FirstId(u8),
    FirstGroup(u8),
    GlobalSize(u8),
    GlobalOffset(u8),
    GroupSize(u8),
    EnqueuedGroupSize(u8),
    GroupCount(u8),
    Dimensions,
    SubGroupCount,
    Variables,
    PrintBuffer,
    SpillBytes,
}

/// The low `bytes` of an input, `offset` bytes after the thread inputs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PlacedGenInput {
    pub input: GenInput,
    pub offset: u16,
    pub bytes: u8,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub enum GenSurface {
    Arguments,
    /// All addresses within [`EXTENT_LIMIT`](crate::EXTENT_LIMIT) of the pointer at this offset of the
    /// argument block, and so the whole of its allocation.
    Around(u32),
}
