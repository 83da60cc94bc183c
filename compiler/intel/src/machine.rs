//! Machine code before registers are assigned and wide instructions are split.

use cranelift_entity::{PrimaryMap, entity_impl};
use gen_isa::*;
use zeolite_ir::Func;

/// A virtual register: a scalar, or a run of whole registers.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Reg(u32);
entity_impl!(Reg, "%");

/// Holds the condition of selects and branches, for as long as a block goes on using it.
pub const CONDITION_FLAG: Flag = Flag(0);
/// For use within the instructions of one operation.
pub const SPARE_FLAG: Flag = Flag(2);

/// Every scalar takes this much, which suits any type and any conversion into it.
pub const SCALAR_BYTES: u16 = 8;

/// The channels that move one register of dwords.
pub fn whole_register(platform: &Platform) -> Channels {
    Channels::unmasked(platform.register_dwords() as u8)
}

/// Whether each channel must lie at the same bytes in the destination and in all sources but scalars.
pub fn needs_aligned_regions(platform: &Platform, destination: Type, sources: &[Operand]) -> bool {
    let counts = |source: &Operand| {
        let is_vector = source.view().is_some_and(|view| view.stride != 0);
        source.ty().bytes() == 8 || (source.ty().is_float() && is_vector)
    };
    platform.aligns_regions
        && (destination.is_float() || destination.bytes() == 8 || sources.iter().any(counts))
}

#[derive(Clone, Copy, Debug)]
pub struct RegData {
    pub bytes: u16,
    /// Written whatever the execution mask says, so one channel's path can spoil another's value.
    pub uniform: bool,
    /// The register in which the thread receives it, or in which a call passes it.
    pub fixed: Option<u8>,
}

/// Elements of a virtual register, one per channel.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct View {
    pub reg: Reg,
    pub offset: u16,
    /// In bytes; zero if all channels share one element.
    pub stride: u8,
    pub ty: Type,
    pub negate: bool,
    pub absolute: bool,
}

impl View {
    pub fn new(reg: Reg, stride: u8, ty: Type) -> Self {
        Self { reg, offset: 0, stride, ty, negate: false, absolute: false }
    }

    pub fn typed(self, ty: Type) -> Self {
        Self { ty, ..self }
    }

    pub fn shifted(self, bytes: usize) -> Self {
        Self { offset: self.offset + bytes as u16, ..self }
    }

    /// The view from a later channel on.
    pub fn skip(self, channels: u8) -> Self {
        self.shifted(usize::from(channels) * usize::from(self.stride))
    }

    /// The low or high dword of 64-bit elements.
    pub fn half(self, index: usize) -> Self {
        self.shifted(4 * index).typed(Type::UD)
    }

    /// Whether it is a scalar, or has the layout of a destination.
    pub fn is_aligned_with(self, destination: Self, platform: &Platform) -> bool {
        let layout = |view: Self| (view.stride, usize::from(view.offset) % platform.register_bytes);
        self.stride == 0 || layout(self) == layout(destination)
    }

    pub fn is_modified(self) -> bool {
        self.negate || self.absolute
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operand {
    View(View),
    Immediate(Type, u64),
    Architecture(Place, Type),
}

impl Operand {
    pub const NONE: Self = Self::null(Type::UD);

    pub const fn null(ty: Type) -> Self {
        Self::Architecture(Place::NULL, ty)
    }

    pub fn dword(value: i32) -> Self {
        Self::Immediate(Type::D, u64::from(value as u32))
    }

    pub fn ty(self) -> Type {
        match self {
            Self::View(View { ty, .. }) | Self::Immediate(ty, _) | Self::Architecture(_, ty) => ty,
        }
    }

    /// The low or high dword of a 64-bit operand.
    pub fn half(self, index: usize) -> Self {
        match self {
            Self::View(view) => view.half(index).into(),
            Self::Immediate(_, bits) => {
                Self::Immediate(Type::UD, bits >> (32 * index) & 0xFFFF_FFFF)
            }
            Self::Architecture(..) => self,
        }
    }

    /// The low or high word of a dword operand.
    pub fn word(self, index: usize) -> Self {
        match self {
            Self::View(view) => view.shifted(2 * index).typed(Type::UW).into(),
            Self::Immediate(_, bits) => Self::Immediate(Type::UW, bits >> (16 * index) & 0xFFFF),
            Self::Architecture(..) => self,
        }
    }

    pub fn view(self) -> Option<View> {
        match self {
            Self::View(view) => Some(view),
            _ => None,
        }
    }

    pub fn view_mut(&mut self) -> Option<&mut View> {
        match self {
            Self::View(view) => Some(view),
            _ => None,
        }
    }
}

impl From<View> for Operand {
    fn from(view: View) -> Self {
        Self::View(view)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Label {
    Block(usize),
    NextInstruction,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Alu {
        op: AluOp,
        saturate: bool,
        condition: Option<Condition>,
    },
    /// With the exponent extensions of the destination and of the sources.
    Macro(MacroOp, [Option<u8>; 4]),
    /// The high half of the product of two dwords, into the start of a register.
    MultiplyHigh,
    /// From the sums, B and A, each at the start of its registers, to the new sums.
    Dpas {
        rows: u8,
        a: Precision,
        b: Precision,
    },
    /// From the addresses or header, and the data, to the response.
    Send(Message),
    /// Reads a dword of the first source at the byte offset in the second.
    Gather,
    /// Starts the life of a register whose contents do not matter. Takes no instruction.
    Define,
    Wait,
    /// Parks the channels that it [takes](Platform::goto_takes) at `uip`.
    Goto {
        jip: Label,
        uip: Label,
    },
    /// Repeats with the channels whose predicate holds.
    GotoBack(Label),
    Join {
        jip: Label,
    },
    Jump(Label),
    /// Writes the link: the return address and the caller's call mask.
    Call(Func),
    /// Reads the link.
    Return,
}

impl Kind {
    pub const MOV: Self = Self::alu(AluOp::Mov);

    pub const fn alu(op: AluOp) -> Self {
        Self::Alu { op, saturate: false, condition: None }
    }
}

#[derive(Clone, Copy, Debug)]
pub struct Inst {
    pub kind: Kind,
    pub channels: Channels,
    pub flag: Flag,
    /// The value that a channel's flag bit must have.
    pub predicate: Option<bool>,
    pub destination: Operand,
    pub sources: [Operand; 3],
    /// Of `bfn`.
    pub truth_table: u8,
    /// Nothing that the destination held for these channels is needed any more.
    pub kills: bool,
    /// It passes an argument to a block, and so is worth coalescing.
    pub is_edge_copy: bool,
    /// It is unmasked, but must do nothing if a fused unit runs it with no channel on.
    pub is_guarded: bool,
    /// A load that must keep its place among the other loads too.
    pub is_volatile: bool,
    /// The instruction can go unless this register is read.
    pub serves: Option<Reg>,
}

impl Inst {
    pub fn callee(&self) -> Option<Func> {
        match self.kind {
            Kind::Call(callee) => Some(callee),
            _ => None,
        }
    }

    /// `None` unless it is a load or a store.
    pub fn access(&self) -> Option<(Access, Surface)> {
        match self.kind {
            Kind::Send(Message::Scattered { access, surface, .. }) => Some((access, surface)),
            Kind::Send(Message::Lsc(lsc)) if lsc.op == LscOp::Load => {
                Some((Access::Read, lsc.surface))
            }
            Kind::Send(Message::Lsc(lsc)) if lsc.op == LscOp::Store => {
                Some((Access::Write, lsc.surface))
            }
            _ => None,
        }
    }

    /// Whether it copies bits as they are, and so may do so as any type.
    pub fn is_raw_move(&self) -> bool {
        let source = self.sources[0];
        self.kind == Kind::MOV
            && source.ty() == self.destination.ty()
            && !source.view().is_some_and(View::is_modified)
    }

    pub fn new(kind: Kind, channels: Channels, destination: Operand, given: &[Operand]) -> Self {
        let mut sources = [Operand::NONE; 3];
        sources[..given.len()].copy_from_slice(given);
        let flag = Flag(0);
        Self {
            kind,
            channels,
            flag,
            predicate: None,
            destination,
            sources,
            truth_table: 0,
            kills: false,
            is_edge_copy: false,
            is_guarded: false,
            is_volatile: false,
            serves: None,
        }
    }

    pub fn when(&mut self, flag: Flag, value: bool) {
        (self.flag, self.predicate) = (flag, Some(value));
    }

    pub fn written(&self) -> Option<Reg> {
        self.destination.view().map(|view| view.reg)
    }

    pub fn read(&self) -> impl Iterator<Item = Reg> + use<> {
        self.sources.into_iter().filter_map(|source| Some(source.view()?.reg))
    }

    pub fn views_mut(&mut self) -> impl Iterator<Item = &mut View> {
        self.sources.iter_mut().chain([&mut self.destination]).filter_map(Operand::view_mut)
    }
}

/// A way into a block, as one work-item sees the control flow.
#[derive(Clone, Copy, Debug)]
pub struct Edge {
    pub from: usize,
    pub waiting: Waiting,
}

/// What the thread runs while the channels that took an edge wait at its end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Waiting {
    Nothing,
    BlocksBetween,
    /// Those too, after more iterations of the loop with this header.
    Loop(usize),
}

#[derive(Clone, Debug, Default)]
pub struct Block {
    pub insts: Vec<Inst>,
    pub predecessors: Vec<Edge>,
    pub loop_depth: u32,
    /// While it runs, some channels may be waiting to run later blocks.
    pub is_partial: bool,
}

/// One function. Blocks are in the order of their addresses.
#[derive(Clone)]
pub struct Program {
    pub platform: &'static Platform,
    pub blocks: Vec<Block>,
    pub regs: PrimaryMap<Reg, RegData>,
    /// `r0`
    pub header: Reg,
    /// The dword that locates the thread's scratch space, in its upper 22 bits.
    pub scratch: View,
    /// How many registers it keeps for passing values in calls.
    pub passing_registers: u8,
    /// The values that are passed in scratch space instead, each with its first register there.
    pub passed_in_scratch: Vec<(Reg, usize)>,
}

impl Program {
    /// Whether a call passes a value in it. Such registers share their places.
    pub fn passes(&self, reg: Reg) -> bool {
        let first = crate::allocate::LAST_MESSAGE_REGISTER - self.passing_registers;
        self.regs[reg].fixed.is_some_and(|fixed| fixed >= first)
            || self.passed_in_scratch.iter().any(|&(passed, _)| passed == reg)
    }

    pub fn insts(&self) -> impl Iterator<Item = &Inst> {
        self.blocks.iter().flat_map(|block| &block.insts)
    }
}
