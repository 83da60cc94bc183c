//! Code for Intel GPUs, and what it expects in its registers and its binding table.

use serde::{Deserialize, Serialize};

/// Scratch space, and so private memory, lies in the 4 GiB from here, where no host address can.
/// Before Xe-HPG this is the general state base.
pub const GEN_PRIVATE_WINDOW: u64 = 0xFFFF_8001_0000_0000;
/// The most shared local memory of one group.
pub const GEN_LOCAL_BYTES: u32 = 64 << 10;

/// How many bytes of the inputs travel inside a `COMPUTE_WALKER`.
pub const GEN_INLINE_BYTES: usize = 32;

/// Before Xe-HPG, a thread starts with its header in `r0`, then its `thread_inputs`, then the `inputs`.
///
/// From Xe-HPG on it starts with the header and, in `r1`, the first [`GEN_INLINE_BYTES`] of the
/// `inputs`. It loads the rest from the walker's indirect data, which holds the
/// [other inputs](Self::indirect_input_bytes) and then each thread's `thread_inputs`.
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
    /// Whether the systolic array must be switched on.
    pub has_dpas: bool,
    /// Set for code that Intel's tools made.
    pub native: Option<GenNative>,
}

/// How the launch of Intel's code differs. It also takes the numbers of its groups from the hardware,
/// so each walker starts at its own first group. The `spill_bytes`, a power of two, are the hardware's
/// scratch space, and the rest of the `scratch_bytes` lie at [`GenInput::PrivateBase`].
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct GenNative {
    /// In place of [`GenCode::indirect_input_bytes`].
    pub indirect_input_bytes: u16,
    /// How many barriers a group has. Xe2 has up to 32.
    pub barriers: u8,
    /// A thread has 256 registers.
    pub has_large_file: bool,
    /// Otherwise fused threads must run in pairs, as `dpasw` needs.
    pub needs_unfused_threads: bool,
    /// The axes of a group, from the one whose local id changes fastest.
    pub walk_order: [u8; 3],
    /// Where the code starts if the walker makes its local ids, or zero if it may not. oneDNN's code
    /// finds its inline data only then.
    pub entry_with_local_ids: u32,
    pub patches: Vec<GenPatch>,
}

/// At `offset` in the instructions go these `bytes` of the address of a variable plus `addend`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct GenPatch {
    pub offset: u32,
    pub bytes: std::ops::Range<u8>,
    pub variable: u32,
    pub addend: i64,
}

impl GenCode {
    /// Where the thread inputs start in the indirect data of a `COMPUTE_WALKER`.
    pub fn indirect_input_bytes(inputs: &[PlacedGenInput]) -> usize {
        let ends =
            inputs.iter().map(|placed| usize::from(placed.offset) + usize::from(placed.bytes));
        ends.max().unwrap_or(0).saturating_sub(GEN_INLINE_BYTES).next_multiple_of(64)
    }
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
    /// Three `u16`: the local ids of a thread that is one work-item.
    PackedLocalIds,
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
    /// From Xe-HPG on, where the launch's scratch space starts in [`GenSurface::Private`]. A thread
    /// finds its own part by the number of the hardware slot that it runs in.
    ScratchOffset,
    /// The bytes from one slot's scratch space to the next. It and the offset are multiples of 1024.
    ScratchPitch,
    /// The address of the private memory of all hardware threads.
    PrivateBase,
    /// The local pointer at this offset of the argument block, counted from the start of static memory.
    LocalArgument(u32),
    /// Where the pointer at this offset of the argument block lies in its [`GenSurface::From`].
    Misalignment(u32),
    /// The offset from the bindless base of the state of this entry of the binding table.
    SurfaceState(u8),
    /// The address of a module variable. The driver makes it a literal before it loads the code.
    Variable(u32),
}

/// The low `bytes` of an input, `offset` bytes after the start of the inputs.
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
    /// The 4 GiB from [`GEN_PRIVATE_WINDOW`].
    Private,
    /// From the dword of the pointer at this offset of the argument block to the end of the memory that
    /// is mapped there.
    From(u32),
    /// A module variable. The driver makes it [`Self::Fixed`] before it loads the code.
    Variable(u32),
    Fixed {
        address: u64,
        bytes: u64,
    },
}
