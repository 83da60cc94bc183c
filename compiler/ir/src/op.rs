//! The operations. Operands are listed in brackets; the result type is the instruction's.

use crate::{Func, Global, MatrixOp, Slot, Space, Type, WarpOp};
use zeolite_abi::ImageKind;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Op {
    /// Zero-extended bits. Like the next three, a leaf: interned, and in no block.
    Const(u64),
    /// Any value of the type.
    Undef,
    /// The private address of a slot.
    Slot(Slot),
    /// The address of a module variable, in its own space.
    Global(Global),
    /// A block's parameter.
    Param,

    Builtin(Builtin),
    Unary(UnOp),
    /// Both operands have the result's type, shift counts too.
    Binary(BinOp),
    /// `[a, b, c]`: `a * b + c` rounded once; `F16` may round through `F32`.
    Fma,
    /// Two integers, pointers or floats of one type, giving `Bool`.
    Compare(Cond),
    /// `[condition, if true, if false]`
    Select,
    Cast(CastOp),
    /// `[pointer, I64 byte offset]`. The result points into the same object.
    PtrAdd,
    /// `[generic pointer]`: whether it points into private, local or global memory.
    InSpace(Space),

    /// `[a, b]`: `a * 2^floor(b)`, rounded once. Like the next three, it is for `F32` and `F64` with
    /// AVX-512 only, and treats special values as that instruction does.
    Scale,
    /// `[a]`: `floor(log2 |a|)`.
    Exponent,
    /// `[a]`: `a` scaled to lie from 1 up to 2. That is 1 for zeros and infinity, and NaN below zero.
    Significand,
    /// `[integer of the result's size]`: the entry that its low bits number.
    Lookup(&'static Table),

    /// `[address]`
    Load(Access),
    /// `[address, value]`
    Store(Access),
    /// `[to, from, I64 bytes]`, which are equal or do not overlap. The access holds for both.
    Copy(Access),
    /// `[to, I8 value, I64 bytes]`
    Fill(Access),
    /// `[address, operands...]`, naturally aligned, giving the old value (`Void` for a store).
    Atomic(AtomicOp, Ordering, Scope),
    Fence(Ordering, Scope),
    /// Waits for the sub-group or the group, and orders all memory accesses within it.
    Barrier(Scope),

    /// `[value]`, combined over the group, or over the sub-group's active work-items.
    /// The operation is one that has an [`identity`](BinOp::identity).
    Collective(Scope, Scan, BinOp),
    /// `[value, I32 sub-group local id]`: that work-item's value; unspecified if it is inactive.
    Shuffle,
    /// `[Bool]`: an `I32` with a bit for each active work-item of the sub-group where it holds.
    Ballot,
    /// `[value, I64 linear local id]`: the value of one work-item, for the whole group.
    GroupBroadcast,
    Matrix(MatrixOp),
    Warp(WarpOp),

    /// `[I64 texture, coordinates...]`: one of the four channels that a texture unit gives, as `F32`
    /// or `I32`. Coordinates are all `F32` or all `I32`, but a layer is always `I32`. NVIDIA GPUs only.
    Texture(ImageKind, u8),
    /// `[I64 surface, I32 byte column, I32 further coordinates..., values...]`: stores an `I8`, an
    /// `I16`, or 1, 2 or 4 `I32`, where only the textures of later launches see it.
    SurfaceStore(ImageKind),
    /// `Void` itself; `Result` reads what it returns.
    Call(Func, CallAttributes),
    /// `[call]`, in the call's block. Some warp operations give their results in this way too.
    Result(u32),

    /// `[Bool]`, in lock-step code only: whether it holds in any lane, active or not.
    AnyLane,
    /// `[Bool]`, in lock-step code only: the active lanes for the rest of the block.
    SetMask,
    /// An effect that a back end inserts and lowers itself. Passes keep it where it is.
    Intrinsic(u8),

    /// `[value]`: it decides a branch of the source. Like the next two, only until checks are
    /// inserted.
    Decides,
    /// `[load]`: the load stays even if nothing uses it.
    KeepAlive,
    /// What a variable holds before it is written. Unlike `Undef`, passes assume nothing of it.
    Uninitialised(u32),
    /// `[I64 work-item, I64 function, I64 context, I64 request, operands...]`, on the CPU only: calls
    /// a [`zeolite_abi::CheckFunction`] once for the active lanes. The operands are `I64`, and so
    /// is the result, if there is one. The work-item has no part in that result.
    Check,
}

impl Op {
    /// Whether the device has a say in the result, so that folding it may give other bits.
    pub fn is_estimate(self, flags: FloatFlags) -> bool {
        use UnOp::*;
        match self {
            Self::Unary(Sqrt) | Self::Binary(BinOp::FDiv) => flags.approximate || flags.relaxed,
            Self::Unary(op) => {
                matches!(
                    op,
                    ApproxRecip | ApproxRsqrt | ApproxExp2 | ApproxLog2 | ApproxSin | ApproxCos
                )
            }
            op => matches!(op, Self::Binary(BinOp::FMin | BinOp::FMax)),
        }
    }

    pub fn is_leaf(self) -> bool {
        matches!(self, Self::Const(_) | Self::Undef | Self::Slot(_) | Self::Global(_))
    }

    /// Depends on its operands alone and does nothing else, so it may move, merge or run unasked.
    pub fn is_pure(self) -> bool {
        use Op::*;
        self.is_leaf()
            || matches!(self, Builtin(_) | Unary(_) | Binary(_) | Fma | Compare(_) | Select)
            || matches!(self, Cast(_) | PtrAdd | InSpace(_) | AnyLane | Uninitialised(_))
            || matches!(self, Scale | Exponent | Significand | Lookup(_))
            || matches!(self, Matrix(op) if !op.is_collective())
            || self == Warp(WarpOp::Thread)
    }

    /// Its meaning depends on which work-items reach it together, so it stays in its place in the
    /// control flow: it is not hoisted, sunk, merged across blocks or copied into branches.
    pub fn is_convergent(self) -> bool {
        use Op::*;
        match self {
            Call(_, attributes) => !attributes.non_convergent,
            Matrix(_) | Warp(_) => !self.is_pure(),
            _ => matches!(self, Barrier(_) | Collective(..) | Shuffle | Ballot | GroupBroadcast),
        }
    }

    /// Must run even if its result is unused.
    pub fn has_effect(self) -> bool {
        use Op::*;
        match self {
            Load(access) => access.volatile,
            Store(_) | Copy(_) | Fill(_) | Atomic(..) | Fence(..) | Barrier(_) => true,
            Call(_, attributes) => !attributes.pure,
            SetMask | SurfaceStore(_) | Intrinsic(_) | Decides | KeepAlive | Check => true,
            Matrix(MatrixOp::Load | MatrixOp::Store) => true,
            Warp(WarpOp::LoadTiles { .. } | WarpOp::Sync) => true,
            _ => false,
        }
    }
}

/// The bits of floats that fill [`Table::BYTES`].
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Table(pub &'static [u64]);

impl Table {
    /// Two vector registers.
    pub const BYTES: usize = 128;
}

/// What is known of a called function and of all that it calls. The default is nothing.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct CallAttributes {
    /// It returns, and touches no memory that anything else may write or see written.
    pub pure: bool,
    /// It has no atomic operation, fence or volatile access.
    pub no_sync: bool,
    /// It has no [convergent](Op::is_convergent) operation.
    pub non_convergent: bool,
    /// Work-items that call it together with equal arguments get equal results.
    pub uniform: bool,
}

impl CallAttributes {
    pub const ALL: Self = Self { pure: true, no_sync: true, non_convergent: true, uniform: true };

    /// What holds for both.
    pub fn intersect(self, other: Self) -> Self {
        Self {
            pure: self.pure && other.pure,
            no_sync: self.no_sync && other.no_sync,
            non_convergent: self.non_convergent && other.non_convergent,
            uniform: self.uniform && other.uniform,
        }
    }

    /// With the words of the text form.
    pub(crate) fn flags(&mut self) -> [(&'static str, &mut bool); 4] {
        [
            ("pure", &mut self.pure),
            ("nosync", &mut self.no_sync),
            ("nonconvergent", &mut self.non_convergent),
            ("uniform", &mut self.uniform),
        ]
    }
}

/// What a work-item can ask about its launch. The number is a dimension, below 3.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Builtin {
    /// Includes the offset.
    GlobalId(u8),
    LocalId(u8),
    GroupId(u8),
    GlobalSize(u8),
    GlobalOffset(u8),
    /// The actual size of this group.
    GroupSize(u8),
    EnqueuedGroupSize(u8),
    GroupCount(u8),
    Dimensions,
    /// Sub-groups are runs of consecutive linear local ids; only a group's last may be short.
    SubGroupId,
    SubGroupLocalId,
    /// The actual size of this sub-group.
    SubGroupSize,
    SubGroupMaxSize,
    SubGroupCount,
    /// See [`zeolite_abi::print`].
    PrintBuffer,
}

impl Builtin {
    pub fn ty(self) -> Type {
        use Builtin::*;
        match self {
            Dimensions | SubGroupId | SubGroupLocalId => Type::I32,
            SubGroupSize | SubGroupMaxSize | SubGroupCount => Type::I32,
            PrintBuffer => Type::Ptr(Space::Global),
            _ => Type::I64,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum UnOp {
    /// The most negative number stays as it is.
    Abs,
    /// The width, for zero.
    LeadingZeros,
    /// The width, for zero.
    TrailingZeros,
    PopCount,
    BitReverse,
    FNeg,
    FAbs,
    Sqrt,
    Floor,
    Ceil,
    Trunc,
    /// To nearest, ties to even.
    Round,
    /// `F32`, within a few ulp where operand and result are normal numbers. On every device.
    ApproxRecip,
    /// As `ApproxRecip`. With [`FloatFlags::approximate`], on NVIDIA GPUs only, for any operand.
    /// Without [`FloatFlags::relaxed`] the CPU's is within 1.5 ulp, and with AVX-512 for any operand.
    ApproxRsqrt,
    /// `F32`, as the hardware gives it; this and the next three exist on GPUs only.
    ApproxExp2,
    ApproxLog2,
    ApproxSin,
    ApproxCos,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum BinOp {
    Add,
    Sub,
    Mul,
    /// The high half of the product.
    UMulHigh,
    SMulHigh,
    /// Division by zero and signed overflow give an unspecified value.
    UDiv,
    SDiv,
    URem,
    /// Takes the dividend's sign.
    SRem,
    And,
    Or,
    Xor,
    /// Shifts and rotations take their count modulo the width.
    Shl,
    UShr,
    SShr,
    RotateLeft,
    UMin,
    UMax,
    SMin,
    SMax,
    UAddSat,
    SAddSat,
    USubSat,
    SSubSat,
    FAdd,
    FSub,
    FMul,
    FDiv,
    /// Given one NaN, the other operand; given zeros of both signs, either.
    FMin,
    FMax,
    CopySign,
}

impl BinOp {
    pub fn is_float(self) -> bool {
        use BinOp::*;
        matches!(self, FAdd | FSub | FMul | FDiv | FMin | FMax | CopySign)
    }

    pub fn is_commutative(self) -> bool {
        use BinOp::*;
        self.identity(Type::I32).is_some()
            || matches!(self, UMulHigh | SMulHigh | UAddSat | SAddSat)
    }

    /// What an exclusive scan gives its first work-item, for the operations that can be scanned.
    pub fn identity(self, ty: Type) -> Option<u64> {
        use BinOp::*;
        let float = |value| crate::eval::float_bits(ty, value);
        Some(match self {
            Add | Or | Xor | UMax | FAdd => 0,
            Mul => 1,
            And | UMin => ty.mask(),
            SMin => ty.mask() >> 1,
            SMax => (ty.mask() >> 1) + 1,
            FMul => float(1.0),
            FMin => float(f64::INFINITY),
            FMax => float(f64::NEG_INFINITY),
            _ => return None,
        })
    }
}

/// For "greater", swap the operands. Of the float tests only `FNe` and `FUnordered` hold for a NaN.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Cond {
    Eq,
    Ne,
    ULt,
    ULe,
    SLt,
    SLe,
    FEq,
    FNe,
    FLt,
    FLe,
    FUnordered,
}

impl Cond {
    pub fn is_float(self) -> bool {
        matches!(self, Self::FEq | Self::FNe | Self::FLt | Self::FLe | Self::FUnordered)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum CastOp {
    Truncate,
    ZeroExtend,
    SignExtend,
    /// To nearest even. Not from `F64` to `F16`: the library does that.
    FloatResize,
    /// Towards zero; unspecified out of range.
    FloatToSigned,
    FloatToUnsigned,
    /// To nearest even.
    SignedToFloat,
    UnsignedToFloat,
    /// The same bits as another type of the same size, between a pointer and `I64` too.
    Bits,
    /// A pointer to the same place in another space: to or from generic, or global and constant.
    Space,
}

/// The fast-math flags of one floating-point instruction.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct FloatFlags {
    /// A multiplication and an addition that both have this may be fused.
    pub contract: bool,
    /// An `F32` division may be 2.5 ulp out, and a square root 3.
    pub approximate: bool,
    /// As `-cl-fast-relaxed-math`: no NaN, infinity or signed zero matters, nor the order of sums.
    pub relaxed: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Access {
    /// A power of two that divides the address. It may exceed the size of the access.
    pub align: u32,
    pub volatile: bool,
}

impl Access {
    pub fn aligned(align: u32) -> Self {
        Self { align, volatile: false }
    }

    /// The access `offset` bytes further on.
    pub fn at_offset(self, offset: u64) -> Self {
        Self { align: 1 << (offset | u64::from(self.align)).trailing_zeros(), ..self }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum AtomicOp {
    Load,
    Store,
    Exchange,
    /// `[address, expected, new]`, strong, on integers.
    CompareExchange,
    /// `Add`, `Sub`, `And`, `Or`, `Xor`, `FAdd`, or a minimum or maximum.
    Update(BinOp),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Ordering {
    Relaxed,
    Acquire,
    Release,
    AcquireRelease,
    Sequential,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Scope {
    SubGroup,
    Group,
    Device,
    System,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Scan {
    Reduce,
    Inclusive,
    Exclusive,
    /// A reduction within each aligned run of this many sub-group ids, a power of two.
    Clustered(u8),
}
