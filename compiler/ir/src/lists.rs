//! Every member of the small enumerations, for the parser and for tests that try them all.

use crate::*;

macro_rules! lists {
    ($($name:ident: $($member:ident)*;)*) => {$(
        impl $name {
            pub const ALL: &[Self] = &[$(Self::$member),*];
        }

        // Stops compiling when the enumeration gains a member that the list lacks.
        const _: fn($name) = |($($name::$member)|*)| {};
    )*};
}

lists! {
    Space: Private Local Global Constant Argument Generic;
    UnOp: Abs LeadingZeros TrailingZeros PopCount BitReverse FNeg FAbs Sqrt Floor Ceil Trunc Round
        ApproxRecip ApproxRsqrt ApproxExp2 ApproxLog2 ApproxSin ApproxCos;
    BinOp: Add Sub Mul UMulHigh SMulHigh UDiv SDiv URem SRem And Or Xor Shl UShr SShr RotateLeft
        UMin UMax SMin SMax UAddSat SAddSat USubSat SSubSat FAdd FSub FMul FDiv FMin FMax CopySign;
    Cond: Eq Ne ULt ULe SLt SLe FEq FNe FLt FLe FUnordered;
    CastOp: Truncate ZeroExtend SignExtend FloatResize FloatToSigned FloatToUnsigned SignedToFloat
        UnsignedToFloat Bits Space;
    Ordering: Relaxed Acquire Release AcquireRelease Sequential;
    Scope: SubGroup Group Device System;
    Hint: None Cold Check Unroll NoUnroll;
    Inlining: AlwaysInline NoInline;
    Linkage: Internal Export LinkOnce Import;
}

impl Type {
    pub const NUMBERS: &[Self] =
        &[Self::I8, Self::I16, Self::I32, Self::I64, Self::F16, Self::F32, Self::F64];

    /// Every type that a value can have, but for matrices.
    pub fn all() -> impl Iterator<Item = Self> {
        let pointers = Space::ALL.iter().map(|&space| Self::Ptr(space));
        Self::NUMBERS.iter().copied().chain([Self::Bool]).chain(pointers)
    }
}

impl Builtin {
    pub fn all() -> impl Iterator<Item = Self> {
        use Builtin::*;
        let ids = [GlobalId, LocalId, GroupId, GlobalOffset];
        let sizes = [GlobalSize, GroupSize, EnqueuedGroupSize, GroupCount];
        let sub_group = [SubGroupId, SubGroupLocalId, SubGroupSize, SubGroupMaxSize, SubGroupCount];
        let per_dimension = ids.into_iter().chain(sizes).flat_map(|builtin| (0..3).map(builtin));
        per_dimension.chain(sub_group).chain([Dimensions, PrintBuffer])
    }
}
