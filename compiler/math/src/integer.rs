//! The integer functions, by name.

use crate::expr::Val;
use zeolite_abi::Target;
use zeolite_ir::{BinOp, Type, UnOp};

pub fn generate<'a>(name: &str, args: &[Val<'a>]) -> Option<Val<'a>> {
    let ty = args.first()?.ty();
    if args.iter().any(|arg| arg.ty() != ty) {
        return None;
    }
    Some(match (name, args) {
        ("clz", &[x]) => x.unary(UnOp::LeadingZeros),
        ("ctz", &[x]) => x.unary(UnOp::TrailingZeros),
        ("popcount", &[x]) => x.unary(UnOp::PopCount),
        ("rotate", &[x, count]) => x.binary(BinOp::RotateLeft, count),
        _ => match name.split_once('_')? {
            ("s", name) => with_signedness(name, true, args)?,
            ("u", name) => with_signedness(name, false, args)?,
            _ => return None,
        },
    })
}

fn with_signedness<'a>(name: &str, signed: bool, args: &[Val<'a>]) -> Option<Val<'a>> {
    use BinOp::*;
    let pick = |if_signed, if_unsigned| if signed { if_signed } else { if_unsigned };
    let (min, max, mul_high) = (pick(SMin, UMin), pick(SMax, UMax), pick(SMulHigh, UMulHigh));
    let halved = |x: Val<'a>| x.binary(pick(SShr, UShr), 1);
    Some(match (name, args) {
        ("abs", &[x]) if signed => x.abs(),
        ("abs", &[x]) => x,
        // An NVIDIA GPU has no narrow minimum, and would extend the operands for each of the two.
        ("abs_diff", &[x, y])
            if x.ty() < Type::I32 && matches!(x.target(), Target::Nvidia { .. }) =>
        {
            (x.resize(Type::I32, signed) - y.resize(Type::I32, signed)).abs().resize(x.ty(), signed)
        }
        ("abs_diff", &[x, y]) => x.binary(max, y) - x.binary(min, y),
        ("add_sat", &[x, y]) => x.binary(pick(SAddSat, UAddSat), y),
        ("sub_sat", &[x, y]) => x.binary(pick(SSubSat, USubSat), y),
        ("hadd", &[x, y]) => (x & y) + halved(x ^ y),
        ("rhadd", &[x, y]) => (x | y) - halved(x ^ y),
        ("max", &[x, y]) => x.binary(max, y),
        ("min", &[x, y]) => x.binary(min, y),
        ("clamp", &[x, low, high]) => x.binary(max, low).binary(min, high),
        ("mul_hi", &[x, y]) => x.binary(mul_high, y),
        ("mad_hi", &[x, y, z]) => x.binary(mul_high, y) + z,
        ("mad_sat", &[x, y, z]) => mad_sat(x.binary(mul_high, y), x * y, z, signed),
        ("mul24", &[x, y]) => x * y,
        ("mad24", &[x, y, z]) => x * y + z,
        ("upsample", &[high, low]) => {
            let bits = high.ty().bits();
            let wide = Type::int(2 * bits)?;
            (high.resize(wide, false) << bits) | low.resize(wide, false)
        }
        _ => return None,
    })
}

/// Adds to a double-width product, and saturates to one width.
fn mad_sat<'a>(high: Val<'a>, low: Val<'a>, addend: Val<'a>, signed: bool) -> Val<'a> {
    let ty = low.ty();
    if !signed {
        return low.binary(BinOp::UAddSat, addend).except(high.ne(0), ty.mask());
    }
    let sign = |x: Val<'a>| x.signed_shr(ty.bits() - 1);
    let sum = low + addend;
    let high = high + sign(addend) + sum.below(low).to(ty);
    sum.except(high.ne(sign(sum)), sign(high) ^ (ty.mask() >> 1))
}
