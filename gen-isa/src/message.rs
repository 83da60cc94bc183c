//! What a `send` asks of a shared unit.

use crate::{Block2d, Lsc, LscFence, Platform};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Message {
    /// A load or store at one address per channel.
    Scattered {
        access: Access,
        surface: Surface,
        lanes: u8,
        shape: Shape,
    },
    Atomic {
        op: AtomicOp,
        surface: Surface,
        lanes: u8,
        bytes: u8,
        returns: bool,
    },
    /// A load or store of consecutive bytes at the one address in the header.
    Block {
        access: Access,
        surface: Surface,
        bytes: u16,
        alignment: BlockAlignment,
    },
    /// Whole registers in the thread's scratch space; `offset` counts registers.
    Scratch {
        access: Access,
        offset: u16,
        registers: u8,
    },
    /// With `commit`, replies once the thread's earlier writes are visible: those to local memory,
    /// or the others.
    Fence {
        commit: bool,
        local: bool,
    },
    Lsc(Lsc),
    Block2d(Block2d),
    LscFence(LscFence),
    /// Counts the thread in at its group's barrier; `wait` then sleeps until all are in.
    Barrier,
    EndOfThread,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Access {
    Read,
    Write,
}

/// What addresses refer to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Surface {
    /// Offsets into the buffer at this index of the binding table.
    Table(u8),
    /// Offsets into the group's shared local memory.
    Local,
    /// 32-bit offsets from the general state base.
    General,
    /// 64-bit virtual addresses.
    Flat,
    /// Offsets into the buffer whose surface state lies this many bytes after the bindless base.
    Bindless(u32),
    /// Likewise, after the base of surface states. Scratch space is reached so.
    State(u32),
}

/// What one channel moves. In registers, all channels' first elements come first, and so on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Shape {
    /// One, two or four bytes of any alignment, in the low end of a dword.
    Bytes(u8),
    Dwords(u8),
    Qwords(u8),
    /// Those of four consecutive dwords whose bit is set.
    Components(u8),
}

impl Shape {
    /// The bytes that one channel takes in registers.
    pub fn register_bytes(self) -> usize {
        match self {
            Self::Bytes(count) => usize::from(count).max(4),
            Self::Dwords(count) => 4 * usize::from(count),
            Self::Qwords(count) => 8 * usize::from(count),
            Self::Components(mask) => 4 * mask.count_ones() as usize,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum BlockAlignment {
    /// A multiple of 16 bytes. On a 32-bit surface the header counts in these units.
    Oword,
    Dword,
}

coded_enum! {
    /// Floating-point operations have codes from `0x10`.
    AtomicOp {
        And = 1 "and",
        Or = 2 "or",
        Xor = 3 "xor",
        Exchange = 4 "exchange",
        Increment = 5 "increment",
        Decrement = 6 "decrement",
        Add = 7 "add",
        Subtract = 8 "subtract",
        ReverseSubtract = 9 "reverse subtract",
        SignedMax = 10 "signed max",
        SignedMin = 11 "signed min",
        UnsignedMax = 12 "unsigned max",
        UnsignedMin = 13 "unsigned min",
        /// The first operand is the value expected, the second the new one.
        CompareExchange = 14 "compare and exchange",
        /// Returns the new value.
        PreDecrement = 15 "pre-decrement",
        FloatMax = 0x11 "float max",
        FloatMin = 0x12 "float min",
        FloatCompareExchange = 0x13 "float compare and exchange",
        FloatAdd = 0x14 "float add",
        FloatSubtract = 0x15 "float subtract",
        Load = 0x20 "load",
    }
}

impl AtomicOp {
    pub fn operands(self) -> usize {
        match self {
            Self::Increment | Self::Decrement | Self::PreDecrement | Self::Load => 0,
            Self::CompareExchange | Self::FloatCompareExchange => 2,
            _ => 1,
        }
    }
}

/// The parts of a message, in registers.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Lengths {
    /// The addresses, or the header of a message that has none.
    pub addresses: usize,
    pub data: usize,
    pub response: usize,
}

impl Surface {
    pub fn address_bytes(self) -> usize {
        if self == Self::Flat { 8 } else { 4 }
    }
}

impl Message {
    pub fn needs_header(self) -> bool {
        matches!(self, Self::Block { .. } | Self::Scratch { .. } | Self::Fence { .. })
    }

    pub fn lengths(self, platform: &Platform) -> Lengths {
        let register = platform.register_bytes;
        let per_lane = |lanes: u8, bytes: usize| usize::from(lanes) * bytes / register;
        let moving = |access, addresses, registers| match access {
            Access::Read => Lengths { addresses, data: 0, response: registers },
            Access::Write => Lengths { addresses, data: registers, response: 0 },
        };
        match self {
            Self::Scattered { access, surface, lanes, shape } => {
                let addresses = per_lane(lanes, surface.address_bytes());
                moving(access, addresses, per_lane(lanes, shape.register_bytes()))
            }
            Self::Atomic { op, surface, lanes, bytes, returns } => {
                let value = per_lane(lanes, bytes.into());
                Lengths {
                    addresses: per_lane(lanes, surface.address_bytes()),
                    data: op.operands() * value,
                    response: if returns { value } else { 0 },
                }
            }
            Self::Block { access, bytes, .. } => {
                moving(access, 1, usize::from(bytes).div_ceil(register))
            }
            Self::Scratch { access, registers, .. } => moving(access, 1, registers.into()),
            Self::Fence { commit, .. } => moving(Access::Read, 1, commit.into()),
            Self::Lsc(lsc) => lsc.lengths(platform),
            Self::Block2d(block) => moving(block.access, 1, block.registers.into()),
            Self::LscFence(_) => moving(Access::Read, 1, 1),
            Self::Barrier | Self::EndOfThread => moving(Access::Read, 1, 0),
        }
    }
}
