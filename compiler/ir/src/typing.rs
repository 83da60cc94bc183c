//! The types that each operation takes and gives.

use crate::*;

impl Op {
    /// The typing rule of an instruction other than a call and its results.
    pub fn accepts(self, ty: Type, args: &[Type]) -> bool {
        use Type::{Bool, I8, I32, I64, Ptr, Void};
        let storable = |ty: Type| !matches!(ty, Void | Bool | Ptr(Space::Argument));
        let writes = |access: Access, to: Space| {
            ty == Void && access.align.is_power_of_two() && !to.is_read_only()
        };
        let is_single_or_double = matches!(ty, Type::F32 | Type::F64);
        match (self, args) {
            (Op::Builtin(builtin), []) => ty == builtin.ty() && builtin_exists(builtin),
            (Op::Unary(op), &[a]) => a == ty && op.accepts(ty),
            (Op::Binary(op), &[a, b]) => a == ty && b == ty && op.accepts(ty),
            (Op::Fma, &[a, b, c]) => ty.is_float() && [a, b, c] == [ty; 3],
            (Op::Scale, &[a, b]) => is_single_or_double && [a, b] == [ty; 2],
            (Op::Exponent | Op::Significand, &[a]) => is_single_or_double && a == ty,
            (Op::Lookup(table), &[index]) => {
                is_single_or_double
                    && index == ty.to_int()
                    && table.0.len() * ty.bytes() as usize == Table::BYTES
            }
            (Op::Compare(cond), &[a, b]) => ty == Bool && a == b && cond.accepts(a),
            (Op::Select, &[Bool, a, b]) => a == ty && b == ty,
            (Op::Cast(op), &[from]) => op.accepts(ty, from),
            (Op::PtrAdd, &[pointer @ Ptr(_), I64]) => pointer == ty,
            (Op::InSpace(space), [Ptr(Space::Generic)]) => ty == Bool && is_in_generic(space),
            (Op::Load(access), [Ptr(_)]) => storable(ty) && access.align.is_power_of_two(),
            (Op::Store(access), &[Ptr(to), value]) => writes(access, to) && storable(value),
            (Op::Copy(access), &[Ptr(to), Ptr(_), I64]) => writes(access, to),
            (Op::Fill(access), &[Ptr(to), I8, I64]) => writes(access, to),
            (Op::Atomic(AtomicOp::Load, ..), [Ptr(_)]) => storable(ty),
            (Op::Atomic(op, ..), &[Ptr(to), value, ref rest @ ..]) => {
                !to.is_read_only() && storable(value) && atomic_accepts(op, ty, value, rest)
            }
            (Op::Fence(..) | Op::Intrinsic(_), []) => ty == Void,
            (Op::Barrier(scope), []) => ty == Void && scope <= Scope::Group,
            (Op::Collective(scope, scan, op), &[a]) => {
                let scoped = match scan {
                    Scan::Clustered(size) => scope == Scope::SubGroup && size.is_power_of_two(),
                    _ => scope <= Scope::Group,
                };
                scoped && a == ty && op.accepts(ty) && op.identity(ty).is_some()
            }
            (Op::Shuffle, &[a, I32]) | (Op::GroupBroadcast, &[a, I64]) => a == ty,
            (Op::Texture(kind, channel), &[I64, first @ (I32 | Type::F32), ..]) => {
                let layers = usize::from(kind.is_array());
                let expected = [vec![first; kind.axes() - layers], vec![I32; layers]].concat();
                channel < 4 && matches!(ty, I32 | Type::F32) && args[1..] == expected
            }
            (Op::SurfaceStore(kind), [I64, rest @ ..]) if rest.len() > kind.axes() => {
                let (coordinates, values) = rest.split_at(kind.axes());
                ty == Void
                    && coordinates.iter().all(|&ty| ty == I32)
                    && matches!(values, [I8 | Type::I16 | I32] | [I32, I32] | [I32, I32, I32, I32])
            }
            (Op::Matrix(op), _) => op.accepts(ty, args),
            (Op::Warp(op), _) => op.accepts(ty, args),
            (Op::Ballot, [Bool]) => ty == I32,
            (Op::AnyLane, [Bool]) => ty == Bool,
            (Op::SetMask, [Bool]) | (Op::Decides | Op::KeepAlive, [_]) => ty == Void,
            (Op::Uninitialised(_), []) => ty != Void,
            (Op::Check, [_, _, _, _, ..]) => {
                matches!(ty, Void | I64) && args.iter().all(|&arg| arg == I64)
            }
            _ => false,
        }
    }
}

fn is_in_generic(space: Space) -> bool {
    matches!(space, Space::Private | Space::Local | Space::Global)
}

fn builtin_exists(builtin: Builtin) -> bool {
    Builtin::all().any(|known| known == builtin)
}

fn atomic_accepts(op: AtomicOp, ty: Type, value: Type, rest: &[Type]) -> bool {
    use BinOp::*;
    match (op, rest) {
        (AtomicOp::Store, []) => ty == Type::Void,
        (AtomicOp::Exchange, []) => ty == value,
        (AtomicOp::CompareExchange, &[new]) => ty.is_int() && [value, new] == [ty; 2],
        (AtomicOp::Update(op), []) => {
            let exists = op == Sub || op.identity(ty).is_some() && !matches!(op, Mul | FMul);
            exists && ty == value && op.accepts(ty)
        }
        _ => false,
    }
}

impl UnOp {
    pub fn accepts(self, ty: Type) -> bool {
        use UnOp::*;
        match self {
            Abs | LeadingZeros | TrailingZeros | PopCount | BitReverse => ty.is_int(),
            FNeg | FAbs | Sqrt | Floor | Ceil | Trunc | Round => ty.is_float(),
            ApproxRecip | ApproxRsqrt | ApproxExp2 | ApproxLog2 | ApproxSin | ApproxCos => {
                ty == Type::F32
            }
        }
    }
}

impl BinOp {
    pub fn accepts(self, ty: Type) -> bool {
        match ty {
            Type::Bool => matches!(self, Self::And | Self::Or | Self::Xor),
            _ if self.is_float() => ty.is_float(),
            _ => ty.is_int(),
        }
    }
}

impl Cond {
    pub fn accepts(self, ty: Type) -> bool {
        match ty {
            Type::Bool => matches!(self, Self::Eq | Self::Ne),
            _ => self.is_float() == ty.is_float(),
        }
    }
}

impl CastOp {
    pub fn accepts(self, to: Type, from: Type) -> bool {
        use Space::{Constant, Generic, Global};
        match (self, from, to) {
            (_, Type::Ptr(Space::Argument), _) | (_, _, Type::Ptr(Space::Argument)) => false,
            (Self::Truncate, ..) => from.is_int() && to.is_int() && to.bits() < from.bits(),
            (Self::ZeroExtend | Self::SignExtend, ..) => {
                (from.is_int() || from == Type::Bool) && to.is_int() && from.bits() < to.bits()
            }
            (Self::FloatResize, Type::F64, Type::F16) => false,
            (Self::FloatResize, ..) => from.is_float() && to.is_float() && from != to,
            (Self::FloatToSigned | Self::FloatToUnsigned, ..) => from.is_float() && to.is_int(),
            (Self::SignedToFloat | Self::UnsignedToFloat, ..) => from.is_int() && to.is_float(),
            (Self::Bits, Type::Ptr(_), other) | (Self::Bits, other, Type::Ptr(_)) => {
                other == Type::I64
            }
            (Self::Bits, ..) => from != to && from.bits() == to.bits(),
            (Self::Space, Type::Ptr(a), Type::Ptr(b)) => {
                let pair = (a.min(b), a.max(b));
                a != b && (pair.1 == Generic || pair == (Global, Constant))
            }
            (Self::Space, ..) => false,
        }
    }
}
