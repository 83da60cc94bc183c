//! Operations on 64-bit integers, for execution units that at most move, add and shift them.

use super::arithmetic::halves;
use zeolite_ir::{BinOp::*, Type::*, *};
use zeolite_passes::expand_each;

/// Writes minima, maxima, magnitudes and saturating sums in terms of comparisons and logic.
pub fn expand_extrema(f: &mut Function) {
    let wanted = |f: &Function, value| {
        let op = f.op(value);
        let is_binary = matches!(op, Op::Binary(UMin | UMax | SMin | SMax | UAddSat | SAddSat));
        f.ty(value) == I64 && (is_binary || op == Op::Unary(UnOp::Abs))
    };
    expand_each(f, wanted, |b, inst| {
        let (x, y) = (inst.args[0], inst.args[inst.args.len() - 1]);
        Some(match inst.op {
            Op::Binary(op @ (UMin | UMax | SMin | SMax)) => {
                let cond = if matches!(op, UMin | UMax) { Cond::ULt } else { Cond::SLt };
                let is_less = b.compare(cond, x, y);
                let [first, second] = if matches!(op, UMin | SMin) { [x, y] } else { [y, x] };
                b.select(is_less, first, second)
            }
            Op::Binary(UAddSat) => {
                let (sum, limit) = (b.add(x, y), b.i64(u64::MAX));
                let overflows = b.compare(Cond::ULt, sum, x);
                b.select(overflows, limit, sum)
            }
            Op::Binary(_) => {
                let sum = b.add(x, y);
                let [first, second] = [x, y].map(|operand| b.xor(operand, sum));
                let (both, sign) = (b.and(first, second), b.binary_imm(SShr, x, 63));
                let limit = b.binary_imm(Xor, sign, i64::MAX as u64);
                let overflows = b.compare_imm(Cond::SLt, both, 0);
                b.select(overflows, limit, sum)
            }
            _ => {
                let sign = b.binary_imm(SShr, x, 63);
                negate_if(b, sign, x)
            }
        })
    });
}

/// `sign` is all zeros or all ones.
pub fn negate_if(b: &mut Builder, sign: Value, value: Value) -> Value {
    let flipped = b.xor(value, sign);
    b.sub(flipped, sign)
}

/// Reading a half takes no instruction, and the three comparisons are chained in the flag.
pub fn compare_by_halves(f: &mut Function) {
    use Cond::*;
    let wanted = |f: &Function, value| matches!(f.view(value), (Op::Compare(_), &[x, _]) if f.ty(x).bytes() == 8 && f.ty(x) != F64);
    expand_each(f, wanted, |b, inst| {
        let (Op::Compare(cond), &[x, y]) = (inst.op, &inst.args[..]) else { return None };
        let [[x0, x1], [y0, y1]] = [x, y].map(|whole| match b.f.as_const(whole) {
            Some(bits) => [bits, bits >> 32].map(|half| b.i32(half as u32)),
            None => halves(b, whole),
        });
        let (for_low, for_high) = match cond {
            Eq | Ne => {
                let (low, high) = (b.compare(cond, x0, y0), b.compare(cond, x1, y1));
                return Some(b.binary(if cond == Eq { And } else { Or }, low, high));
            }
            SLt if b.f.as_const(y0) == Some(0) => return Some(b.compare(SLt, x1, y1)),
            ULt => (ULt, ULt),
            ULe => (ULe, ULt),
            SLt => (ULt, SLt),
            _ => (ULe, SLt),
        };
        let (low, level) = (b.compare(for_low, x0, y0), b.compare(Eq, x1, y1));
        let (by_low, by_high) = (b.and(low, level), b.compare(for_high, x1, y1));
        Some(b.or(by_low, by_high))
    });
}
