//! Division of dwords, where the math unit has only a reciprocal of singles.
//!
//! The reciprocal is made a little too small, so that a product with it never exceeds the quotient.
//! The first product misses by less than 2^16, a second one with its remainder by at most one, and a
//! comparison settles that. So any estimate with 19 good bits will do.

use super::qwords::negate_if;
use rustc_hash::FxHashMap;
use zeolite_ir::{BinOp::*, CastOp::*, Type::*, *};

const BIAS: f64 = 1.0 - 1.0 / (1 << 18) as f64;

pub fn expand(f: &mut Function) {
    let wanted = |f: &Function, value| matches!(f.op(value), Op::Binary(UDiv | SDiv | URem | SRem));
    // A quotient and its remainder, and divisions by one divisor, share their work within a block.
    let (mut divisors, mut results) = (FxHashMap::default(), FxHashMap::default());
    zeolite_passes::expand_each(f, wanted, |b, inst| {
        let (Op::Binary(op), &[x, y]) = (inst.op, &inst.args[..]) else { return None };
        let signed = matches!(op, SDiv | SRem);
        let magnitude =
            |b: &mut Builder, value| if signed { b.unary(UnOp::Abs, value) } else { value };
        let (divisor, reciprocal) = *divisors.entry((b.block, y, signed)).or_insert_with(|| {
            let divisor = magnitude(b, y);
            (divisor, low_reciprocal(b, divisor))
        });
        let both = results.entry((b.block, x, y, signed)).or_insert_with(|| {
            let dividend = magnitude(b, x);
            divide(b, dividend, divisor, reciprocal)
        });
        let result = both[usize::from(matches!(op, URem | SRem))];
        if !signed {
            return Some(result);
        }
        let deciding = if op == SRem { x } else { b.xor(x, y) };
        let sign = b.binary_imm(SShr, deciding, 31);
        Some(negate_if(b, sign, result))
    });
}

fn low_reciprocal(b: &mut Builder, divisor: Value) -> Value {
    let single = b.cast(UnsignedToFloat, F32, divisor);
    let (estimate, bias) = (b.unary(UnOp::ApproxRecip, single), b.float(F32, BIAS));
    b.binary(FMul, estimate, bias)
}

/// The quotient and the remainder.
fn divide(b: &mut Builder, dividend: Value, divisor: Value, reciprocal: Value) -> [Value; 2] {
    let step = |b: &mut Builder, rest, ty| {
        let single = b.cast(UnsignedToFloat, F32, rest);
        let product = b.binary(FMul, single, reciprocal);
        let digit = b.cast(FloatToUnsigned, I32, product);
        // A product with a word is one instruction.
        let narrow = b.resize(ty, digit, false);
        let factor = b.resize(I32, narrow, false);
        let taken = b.mul(divisor, factor);
        (digit, b.sub(rest, taken))
    };
    let (first, rest) = step(b, dividend, I32);
    let (second, rest) = step(b, rest, I16);
    let (goes, sum) = (b.compare(Cond::ULe, divisor, rest), b.add(first, second));
    let (minus_one, reduced) = (b.resize(I32, goes, true), b.sub(rest, divisor));
    [b.sub(sum, minus_one), b.binary(UMin, rest, reduced)]
}
