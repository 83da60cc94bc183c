//! What an instruction says, apart from its encoding.

use crate::{
    Arf, Destination, Dpas, MacroOperand, Place, Region, Source, Synchronize, Type, Waits,
};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Instruction {
    pub channels: Channels,
    pub predicate: Option<Predicate>,
    /// The flag that the predicate reads and the condition writes.
    pub flag: Flag,
    pub hints: Hints,
    pub waits: Waits,
    pub operation: Operation,
}

impl Instruction {
    pub fn new(channels: Channels, operation: Operation) -> Self {
        let (hints, waits) = (Hints::default(), Waits::NONE);
        Self { channels, predicate: None, flag: Flag(0), hints, waits, operation }
    }
}

/// The SIMD channels that an instruction runs on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Channels {
    pub count: u8,
    /// Selects bits of the execution mask and of the flag. Operands do not move with it.
    pub first: u8,
    /// Runs on channels that control flow has switched off, too.
    pub no_mask: bool,
}

impl Channels {
    pub const SCALAR: Self = Self::unmasked(1);

    pub const fn masked(count: u8) -> Self {
        Self { count, first: 0, no_mask: false }
    }

    pub const fn unmasked(count: u8) -> Self {
        Self { count, first: 0, no_mask: true }
    }
}

/// One of the 16-bit flags `f0.0`, `f0.1`, `f1.0` and so on. Thirty-two channels take a pair.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Flag(pub u8);

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Predicate {
    pub mode: PredicateMode,
    pub invert: bool,
}

coded_enum! {
    /// Which flag bits decide for a channel: its own, or those of a group that it belongs to.
    PredicateMode {
        Own = 1 "",
        AnyVertical = 2 ".anyv",
        AllVertical = 3 ".allv",
        Any2 = 4 ".any2h",
        All2 = 5 ".all2h",
        Any4 = 6 ".any4h",
        All4 = 7 ".all4h",
        Any8 = 8 ".any8h",
        All8 = 9 ".all8h",
        Any16 = 10 ".any16h",
        All16 = 11 ".all16h",
        Any32 = 12 ".any32h",
        All32 = 13 ".all32h",
        /// Of the instruction's own channels, whether they are on or not.
        Any = 14 ".any",
        All = 15 ".all",
    }
}

/// Instructions to the pipeline, which change no result.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Hints {
    pub no_dependency_clear: bool,
    pub no_dependency_check: bool,
    pub atomic: bool,
    pub switch: bool,
    pub breakpoint: bool,
    /// The two threads of a fused unit send a message one after the other.
    pub serialize: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    Alu(Alu),
    Macro(Macro),
    Dpas(Dpas),
    Send(Send),
    Branch(Branch),
    Jump(Jump),
    /// Sleeps until the group's barrier opens.
    Wait,
    Sync(Synchronize),
    Nop,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Alu {
    pub op: AluOp,
    pub saturate: bool,
    /// Also writes the accumulator: the carry, the low half of a product, or else the result.
    pub write_accumulator: bool,
    pub condition: Option<Condition>,
    /// Of `bfn`: bit `s0 + 2 * s1 + 4 * s2` is the result for those bits of the sources.
    pub truth_table: u8,
    pub destination: Destination,
    /// The first [`AluOp::arity`] count; the rest are [`Source::NULL`].
    pub sources: [Source; 3],
}

impl Alu {
    pub fn new(op: AluOp, destination: Destination, given: &[Source]) -> Self {
        let mut sources = [Source::NULL; 3];
        sources[..given.len()].copy_from_slice(given);
        Self {
            op,
            saturate: false,
            write_accumulator: false,
            condition: None,
            truth_table: 0,
            destination,
            sources,
        }
    }

    #[inline]
    pub fn sources(&self) -> &[Source] {
        &self.sources[..self.op.arity()]
    }

    /// The condition of `sel` and `csel` only chooses a source.
    #[inline]
    pub fn sets_flag(&self) -> bool {
        self.condition.is_some() && !matches!(self.op, AluOp::Sel | AluOp::Csel)
    }
}

coded_enum! {
    /// Functions of the extended math unit have codes from `0x100`.
    AluOp {
        Mov = 0x01 "mov",
        Sel = 0x02 "sel",
        /// A `mov` from an address per channel, all within one register.
        Movi = 0x03 "movi",
        Not = 0x04 "not",
        And = 0x05 "and",
        Or = 0x06 "or",
        Xor = 0x07 "xor",
        Shr = 0x08 "shr",
        Shl = 0x09 "shl",
        /// A `mov` in the channels whose bit is set in the second source, an immediate.
        Smov = 0x0A "smov",
        /// Any function of three bits; see [`Alu::truth_table`].
        Bfn = 0x0B "bfn",
        Asr = 0x0C "asr",
        Ror = 0x0E "ror",
        Rol = 0x0F "rol",
        Cmp = 0x10 "cmp",
        Csel = 0x12 "csel",
        Bfrev = 0x17 "bfrev",
        Bfe = 0x18 "bfe",
        Bfi1 = 0x19 "bfi1",
        Bfi2 = 0x1A "bfi2",
        Add = 0x40 "add",
        Mul = 0x41 "mul",
        Avg = 0x42 "avg",
        Frc = 0x43 "frc",
        Rndu = 0x44 "rndu",
        Rndd = 0x45 "rndd",
        Rnde = 0x46 "rnde",
        Rndz = 0x47 "rndz",
        Mac = 0x48 "mac",
        Mach = 0x49 "mach",
        Lzd = 0x4A "lzd",
        Fbh = 0x4B "fbh",
        Fbl = 0x4C "fbl",
        Cbit = 0x4D "cbit",
        Addc = 0x4E "addc",
        Subb = 0x4F "subb",
        Add3 = 0x52 "add3",
        /// Like `mach`, but gives the low half of the product.
        Macl = 0x53 "macl",
        /// `src0` plus the dot product of the bytes of the others, each signed if its type is.
        Dp4a = 0x58 "dp4a",
        /// `src0 + src1 * src2`, rounded once.
        Mad = 0x5B "mad",
        /// `src0 * src1 + (1 - src0) * src2`
        Lrp = 0x5C "lrp",
        Inv = 0x101 "math.inv",
        Log = 0x102 "math.log",
        Exp = 0x103 "math.exp",
        Sqrt = 0x104 "math.sqt",
        Rsqrt = 0x105 "math.rsqt",
        Sin = 0x106 "math.sin",
        Cos = 0x107 "math.cos",
        Fdiv = 0x109 "math.fdiv",
        Pow = 0x10A "math.pow",
        Quotient = 0x10C "math.iqot",
        Remainder = 0x10D "math.irem",
    }
}

impl AluOp {
    #[inline]
    pub fn arity(self) -> usize {
        use AluOp::*;
        match self {
            Mov | Movi | Not | Bfrev | Frc | Rndu | Rndd | Rnde | Rndz | Lzd | Fbh | Fbl | Cbit => {
                1
            }
            Inv | Log | Exp | Sqrt | Rsqrt | Sin | Cos => 1,
            Csel | Bfe | Bfi2 | Mad | Lrp | Bfn | Add3 | Dp4a => 3,
            _ => 2,
        }
    }

    pub fn is_math(self) -> bool {
        self as u32 >= 0x100
    }

    pub fn is_logic(self) -> bool {
        matches!(self, Self::Not | Self::And | Self::Or | Self::Xor)
    }
}

coded_enum! {
    /// Compares the sources of `cmp` and `sel`, and the result of other instructions with zero.
    Condition {
        Equal = 1 "eq",
        NotEqual = 2 "ne",
        Greater = 3 "gt",
        GreaterEqual = 4 "ge",
        Less = 5 "lt",
        LessEqual = 6 "le",
        Overflow = 8 "ov",
        Unordered = 9 "un",
    }
}

/// A step of correctly rounded division or square root.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Macro {
    pub op: MacroOp,
    pub ty: Type,
    pub destination: MacroOperand,
    pub sources: [MacroOperand; 3],
}

coded_enum! {
    /// The two estimates set the flag in channels where they give the final result instead.
    MacroOp {
        Madm = 0x5D "madm",
        Invm = 0x10E "math.invm",
        Rsqrtm = 0x10F "math.rsqtm",
    }
}

impl MacroOp {
    pub fn arity(self) -> usize {
        match self {
            Self::Rsqrtm => 1,
            Self::Invm => 2,
            Self::Madm => 3,
        }
    }
}

/// A message to a shared unit; [`Message`](crate::Message) says what it asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Send {
    /// The first register of the reply.
    pub response: Option<u8>,
    pub response_type: Type,
    /// The first register of the header and the addresses.
    pub payload: u8,
    pub tail: Tail,
    pub unit: Unit,
    /// `None` takes the descriptor from `a0.0`.
    pub descriptor: Option<u32>,
    pub extended: Extended,
    pub end_of_thread: bool,
}

/// The extended descriptor of a message, which names its surface and has its immediate offset.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Extended {
    /// The lower 11 bits are zero.
    Immediate(u32),
    /// In a dword of `a0`, whose bits 10 to 6 are then the length of the tail.
    Register { dword: u8 },
    /// A dword of `a0` is the offset of a surface state in bytes. Xe2 adds `offset` to the addresses.
    SurfaceState { dword: u8, offset: i32 },
}

impl Extended {
    pub const NONE: Self = Self::Immediate(0);
}

/// The rest of a message's payload.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tail {
    /// `send`: all of the payload is in one run of registers, nominally of this type.
    Joined(Type),
    /// `sends`: the data is in a second run.
    Split { register: u8, length: u8 },
}

coded_enum! {
    Unit {
        Sampler = 0x2 "sampler",
        Gateway = 0x3 "gateway",
        Spawner = 0x7 "thread spawner",
        ConstantCache = 0x9 "constant cache",
        DataPort0 = 0xA "data port 0",
        DataPort1 = 0xC "data port 1",
        Typed = 0xD "typed memory unit",
        Local = 0xE "local memory unit",
        Global = 0xF "global memory unit",
    }
}

/// Control flow per channel. Offsets are in bytes from the instruction's start.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Branch {
    pub op: BranchOp,
    /// Where the thread goes when no channel is left here.
    pub jip: i32,
    /// Where the channels that leave wait; zero unless [`BranchOp::has_uip`].
    pub uip: i32,
    /// Marks a `goto` as backward: it takes the channels whose predicate holds. For a forward one,
    /// see [`Platform::goto_takes`](crate::Platform::goto_takes).
    pub branch_control: bool,
}

coded_enum! {
    BranchOp {
        If = 0x22 "if",
        Else = 0x24 "else",
        Endif = 0x25 "endif",
        While = 0x27 "while",
        Break = 0x28 "break",
        Continue = 0x29 "cont",
        Goto = 0x2E "goto",
        Join = 0x2F "join",
    }
}

impl BranchOp {
    pub fn has_uip(self) -> bool {
        !matches!(self, Self::Endif | Self::While | Self::Join)
    }
}

/// Control flow of the whole thread.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Jump {
    pub op: JumpOp,
    /// Where a call leaves the return address and the call mask.
    pub link: Destination,
    /// Where `ret` finds them.
    pub origin: Source,
    /// In bytes: from the instruction's start for `call`, and for `jmpi` from its
    /// [origin](crate::Platform::jump_origin).
    pub target: Source,
}

coded_enum! {
    JumpOp {
        Jmpi = 0x20 "jmpi",
        CallAbsolute = 0x2B "calla",
        Call = 0x2C "call",
        Return = 0x2D "ret",
    }
}

impl Jump {
    /// The return address and the call mask.
    pub const LINK_REGION: Region = Region::new(2, 2, 1);

    pub fn jmpi(offset: i32) -> Self {
        let ip = Place::arf(Arf::InstructionPointer);
        Self {
            op: JumpOp::Jmpi,
            link: Destination::new(ip, Type::UD),
            origin: Source::new(ip, Region::SCALAR, Type::UD),
            target: Source::Immediate { ty: Type::D, bits: u64::from(offset as u32) },
        }
    }

    pub fn call(link: Place, offset: i32) -> Self {
        Self {
            op: JumpOp::Call,
            link: Destination::new(link, Type::D),
            origin: Source::new(Place::NULL, Self::LINK_REGION, Type::UD),
            ..Self::jmpi(offset)
        }
    }

    pub fn ret(link: Place) -> Self {
        Self {
            op: JumpOp::Return,
            link: Destination::new(Place::NULL, Type::UD),
            origin: Source::new(link, Self::LINK_REGION, Type::D),
            target: Source::NULL,
        }
    }

    pub fn is_call(&self) -> bool {
        matches!(self.op, JumpOp::Call | JumpOp::CallAbsolute)
    }
}
