//! The meaning of each pure operation on bits, for constant folding and the interpreter alike.

use crate::{BinOp, CastOp, Cond, Function, Inst, Op, Type, UnOp};
use half::f16;

/// The value of an instruction whose operands are all constant, unless the device has a say in it.
pub fn fold(f: &Function, inst: &Inst) -> Option<u64> {
    // Some devices round an `Fma` of halves once, and others twice.
    if inst.op.is_estimate(inst.flags) || (inst.op == Op::Fma && inst.ty == Type::F16) {
        return None;
    }
    let mut bits = [0; 3];
    for (index, &arg) in inst.args.iter().enumerate() {
        *bits.get_mut(index)? = f.as_const(arg)?;
    }
    evaluate(inst.op, inst.ty, f.ty(*inst.args.first()?), &bits)
}

/// Applies an operation to zero-extended bits. `from` is the first operand's type. `None` if the
/// operation needs more than its operands.
pub fn evaluate(op: Op, ty: Type, from: Type, args: &[u64]) -> Option<u64> {
    let bits = match op {
        Op::Unary(op) => unary(op, ty, args[0]),
        Op::Binary(op) => binary(op, ty, args[0], args[1]),
        Op::Fma => fma(ty, [args[0], args[1], args[2]].map(|bits| float_value(ty, bits))),
        Op::Compare(cond) => compare(cond, from, args[0], args[1]).into(),
        Op::Select => args[if args[0] != 0 { 1 } else { 2 }],
        // Null is null in every space; other addresses are the device's business.
        Op::Cast(CastOp::Space) if args[0] != 0 => return None,
        Op::Cast(op) => cast(op, ty, from, args[0]),
        Op::PtrAdd => args[0].wrapping_add(args[1]),
        Op::Scale => float_bits(ty, scale(float_value(ty, args[0]), float_value(ty, args[1]))),
        Op::Exponent => float_bits(ty, significand_and_exponent(float_value(ty, args[0])).1),
        Op::Significand => float_bits(ty, significand_and_exponent(float_value(ty, args[0])).0),
        Op::Lookup(table) => table.0[args[0] as usize % table.0.len()],
        _ => return None,
    };
    Some(bits & ty.mask())
}

pub fn float_value(ty: Type, bits: u64) -> f64 {
    match ty {
        Type::F16 => f16::from_bits(bits as u16).to_f64(),
        Type::F32 => f32::from_bits(bits as u32).into(),
        _ => f64::from_bits(bits),
    }
}

/// Rounds to nearest even.
pub fn float_bits(ty: Type, value: f64) -> u64 {
    match ty {
        Type::F16 => f16::from_f32(round_to_odd(value)).to_bits().into(),
        Type::F32 => (value as f32).to_bits().into(),
        _ => value.to_bits(),
    }
}

/// An intermediate rounding that leaves a later, coarser one correct.
fn round_to_odd(value: f64) -> f32 {
    let near = value as f32;
    if !near.is_finite() || f64::from(near) == value {
        return near;
    }
    let towards_zero = near.to_bits() - u32::from(f64::from(near).abs() > value.abs());
    f32::from_bits(towards_zero | 1)
}

/// For a normal result.
fn two_to(exponent: f64) -> f64 {
    f64::from_bits(((exponent + 1023.0) as u64) << 52)
}

fn significand_and_exponent(x: f64) -> (f64, f64) {
    let (significand, exponent) = if x.is_normal() {
        let exponent = (x.abs().to_bits() >> 52) as f64 - 1023.0;
        (f64::from_bits(x.to_bits() << 12 >> 12 | 1f64.to_bits()), exponent)
    } else if x.is_subnormal() {
        let (significand, exponent) = significand_and_exponent(x * two_to(64.0));
        (significand, exponent - 64.0)
    } else {
        (1.0, x.abs().log2())
    };
    (if x >= 0.0 { significand } else { f64::NAN }, exponent)
}

fn scale(a: f64, b: f64) -> f64 {
    match (a.is_nan(), b.is_finite()) {
        // An infinite exponent overrules a NaN.
        (true, false) => b.exp2(),
        (false, false) => a * b.exp2(),
        _ if a == 0.0 || !a.is_finite() => a,
        _ => {
            let (significand, exponent) = significand_and_exponent(a.abs());
            let total = (exponent + b.floor()).clamp(-2000.0, 2000.0);
            let half = (total / 2.0).floor();
            (significand * two_to(half) * two_to(total - half)).copysign(a)
        }
    }
}

fn sign_bit(ty: Type) -> u64 {
    1 << (ty.bits() - 1)
}

fn unary(op: UnOp, ty: Type, a: u64) -> u64 {
    let float = |apply: fn(f64) -> f64| float_bits(ty, apply(float_value(ty, a)));
    match op {
        UnOp::Abs => ty.signed(a).unsigned_abs(),
        UnOp::LeadingZeros => (a.leading_zeros() - (64 - ty.bits())).into(),
        UnOp::TrailingZeros => a.trailing_zeros().min(ty.bits()).into(),
        UnOp::PopCount => a.count_ones().into(),
        UnOp::BitReverse => a.reverse_bits() >> (64 - ty.bits()),
        UnOp::FNeg => a ^ sign_bit(ty),
        UnOp::FAbs => a & !sign_bit(ty),
        UnOp::Sqrt => float(f64::sqrt),
        UnOp::Floor => float(f64::floor),
        UnOp::Ceil => float(f64::ceil),
        UnOp::Trunc => float(f64::trunc),
        UnOp::Round => float(f64::round_ties_even),
        UnOp::ApproxRecip => float(f64::recip),
        UnOp::ApproxRsqrt => float(|x| x.sqrt().recip()),
        UnOp::ApproxExp2 => float(f64::exp2),
        UnOp::ApproxLog2 => float(f64::log2),
        UnOp::ApproxSin => float(f64::sin),
        UnOp::ApproxCos => float(f64::cos),
    }
}

pub fn binary(op: BinOp, ty: Type, a: u64, b: u64) -> u64 {
    let (sa, sb, width) = (ty.signed(a), ty.signed(b), ty.bits());
    let count = b as u32 % width;
    let limit = i128::from(sign_bit(ty));
    let saturate = |exact: i128| exact.clamp(-limit, limit - 1) as u64;
    // A double has more than twice a float's digits, so rounding twice equals rounding once.
    let float =
        |apply: fn(f64, f64) -> f64| float_bits(ty, apply(float_value(ty, a), float_value(ty, b)));
    let bits = match op {
        BinOp::Add => a.wrapping_add(b),
        BinOp::Sub => a.wrapping_sub(b),
        BinOp::Mul => a.wrapping_mul(b),
        BinOp::UMulHigh => ((u128::from(a) * u128::from(b)) >> width) as u64,
        BinOp::SMulHigh => ((i128::from(sa) * i128::from(sb)) >> width) as u64,
        BinOp::UDiv => a.checked_div(b).unwrap_or(a),
        BinOp::SDiv => sa.checked_div(sb).unwrap_or(sa) as u64,
        BinOp::URem => a.checked_rem(b).unwrap_or(0),
        BinOp::SRem => sa.checked_rem(sb).unwrap_or(0) as u64,
        BinOp::And => a & b,
        BinOp::Or => a | b,
        BinOp::Xor => a ^ b,
        BinOp::Shl => a << count,
        BinOp::UShr => a >> count,
        BinOp::SShr => (sa >> count) as u64,
        BinOp::RotateLeft => a << count | a >> ((width - count) % width),
        BinOp::UMin => a.min(b),
        BinOp::UMax => a.max(b),
        BinOp::SMin => sa.min(sb) as u64,
        BinOp::SMax => sa.max(sb) as u64,
        BinOp::UAddSat => a.saturating_add(b).min(ty.mask()),
        BinOp::SAddSat => saturate(i128::from(sa) + i128::from(sb)),
        BinOp::USubSat => a.saturating_sub(b),
        BinOp::SSubSat => saturate(i128::from(sa) - i128::from(sb)),
        BinOp::FAdd => float(|x, y| x + y),
        BinOp::FSub => float(|x, y| x - y),
        BinOp::FMul => float(|x, y| x * y),
        BinOp::FDiv => float(|x, y| x / y),
        BinOp::FMin => float(f64::min),
        BinOp::FMax => float(f64::max),
        BinOp::CopySign => a & !sign_bit(ty) | b & sign_bit(ty),
    };
    bits & ty.mask()
}

fn fma(ty: Type, [a, b, c]: [f64; 3]) -> u64 {
    match ty {
        Type::F64 => a.mul_add(b, c).to_bits(),
        _ => float_bits(ty, (a as f32).mul_add(b as f32, c as f32).into()),
    }
}

pub fn compare(cond: Cond, ty: Type, a: u64, b: u64) -> bool {
    let (x, y) = (float_value(ty, a), float_value(ty, b));
    match cond {
        Cond::Eq => a == b,
        Cond::Ne => a != b,
        Cond::ULt => a < b,
        Cond::ULe => a <= b,
        Cond::SLt => ty.signed(a) < ty.signed(b),
        Cond::SLe => ty.signed(a) <= ty.signed(b),
        Cond::FEq => x == y,
        Cond::FNe => x != y,
        Cond::FLt => x < y,
        Cond::FLe => x <= y,
        Cond::FUnordered => x.is_nan() || y.is_nan(),
    }
}

fn cast(op: CastOp, to: Type, from: Type, a: u64) -> u64 {
    // Going through a double would round a large integer twice.
    let from_integer = |exact: i128| match to {
        Type::F64 => (exact as f64).to_bits(),
        _ => float_bits(to, (exact as f32).into()),
    };
    match op {
        CastOp::Truncate | CastOp::ZeroExtend | CastOp::Bits | CastOp::Space => a,
        CastOp::SignExtend => from.signed(a) as u64,
        CastOp::FloatResize => float_bits(to, float_value(from, a)),
        CastOp::FloatToSigned => float_value(from, a) as i64 as u64,
        CastOp::FloatToUnsigned => float_value(from, a) as u64,
        CastOp::SignedToFloat => from_integer(from.signed(a).into()),
        CastOp::UnsignedToFloat => from_integer(a.into()),
    }
}
