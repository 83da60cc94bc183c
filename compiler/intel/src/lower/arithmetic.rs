//! Operations that the execution units lack, in terms of those that they have.

use super::LOCAL_WINDOW;
use gen_isa::{AluOp, Platform};
use smallvec::smallvec;
use zeolite_abi::GEN_PRIVATE_WINDOW;
use zeolite_ir::{BinOp::*, Type::*, *};

pub fn expand(platform: &Platform, f: &mut Function) {
    let candidate = |f: &Function, value| {
        let op = f.op(value);
        matches!(op, Op::Unary(_) | Op::Binary(_) | Op::Cast(_) | Op::InSpace(_))
            || op == Op::Compare(Cond::FUnordered)
    };
    zeolite_passes::expand_each(f, candidate, |b, inst| {
        let expanded = match (inst.op, &inst.args[..]) {
            (Op::Unary(op), &[a]) => unary(b, op, a),
            (Op::Binary(RotateLeft), _) if inst.ty == I32 && platform.has_operation(AluOp::Rol) => {
                None
            }
            (Op::Binary(op), &[x, y]) => binary(b, op, x, y),
            (Op::Cast(op), &[a]) => cast(b, op, inst.ty, a),
            (Op::InSpace(space), &[pointer]) => Some(in_space(b, space, pointer)),
            (Op::Compare(_), &[x, y]) => {
                let [x, y] = [x, y].map(|value| b.compare(Cond::FNe, value, value));
                Some(b.or(x, y))
            }
            _ => None,
        };
        expanded.or_else(|| Some(b.append(inst.clone())))
    });
}

/// The low and high halves of a 64-bit value.
pub fn halves(b: &mut Builder, value: Value) -> [Value; 2] {
    let value = b.cast(CastOp::Bits, I64, value);
    let high = b.binary_imm(UShr, value, 32);
    [value, high].map(|part| b.resize(I32, part, false))
}

pub fn join(b: &mut Builder, low: Value, high: Value) -> Value {
    let [low, high] = [low, high].map(|half| b.resize(I64, half, false));
    let high = b.binary_imm(Shl, high, 32);
    b.or(high, low)
}

fn in_space(b: &mut Builder, space: Space, pointer: Value) -> Value {
    let [_, window] = halves(b, pointer);
    match space {
        Space::Private => b.compare_imm(Cond::Eq, window, GEN_PRIVATE_WINDOW >> 32),
        Space::Local => b.compare_imm(Cond::Eq, window, LOCAL_WINDOW >> 32),
        _ => {
            let zero = b.i32(0);
            b.compare(Cond::SLe, zero, window)
        }
    }
}

/// Computes a half-precision operation in single precision, correctly rounded.
pub fn through_single(b: &mut Builder, op: Op, args: &[Value]) -> Value {
    let args: Values = args.iter().map(|&arg| b.cast(CastOp::FloatResize, F32, arg)).collect();
    let result = b.inst(op, F32, &args);
    b.cast(CastOp::FloatResize, F16, result)
}

fn unary(b: &mut Builder, op: UnOp, a: Value) -> Option<Value> {
    use UnOp::*;
    let ty = b.ty(a);
    Some(match (op, ty) {
        (Floor | Ceil | Trunc | Round, F16) => through_single(b, Op::Unary(op), &[a]),
        (Floor | Ceil | Trunc | Round, F64) => round_double(b, op, a),
        (LeadingZeros | TrailingZeros | PopCount | BitReverse, I8 | I16) => {
            let (mut wide, spare) = (b.resize(I32, a, false), u64::from(32 - ty.bits()));
            if op == TrailingZeros {
                wide = b.binary_imm(Or, wide, 1 << ty.bits());
            }
            let result = b.unary(op, wide);
            let result = match op {
                LeadingZeros => b.binary_imm(Sub, result, spare),
                BitReverse => b.binary_imm(UShr, result, spare),
                _ => result,
            };
            b.resize(ty, result, false)
        }
        (LeadingZeros | TrailingZeros | PopCount | BitReverse, I64) => {
            let [low, high] = halves(b, a).map(|half| b.unary(op, half));
            if op == BitReverse {
                return Some(join(b, high, low));
            }
            let mut count = b.add(low, high);
            if op != PopCount {
                let first = if op == LeadingZeros { high } else { low };
                let goes_on = b.compare_imm(Cond::Eq, first, 32);
                count = b.select(goes_on, count, first);
            }
            b.resize(I64, count, false)
        }
        _ => return None,
    })
}

/// Adding and subtracting 2^52 rounds to the nearest integer; the others are at most one from that.
fn round_double(b: &mut Builder, op: UnOp, a: Value) -> Value {
    let (magnitude, limit) = (b.unary(UnOp::FAbs, a), b.float(F64, (1_u64 << 52) as f64));
    let shifted = b.binary(FAdd, magnitude, limit);
    let mut rounded = b.binary(FSub, shifted, limit);
    if op != UnOp::Round {
        let exact = if op == UnOp::Trunc { magnitude } else { a };
        if op != UnOp::Trunc {
            rounded = copy_sign(b, rounded, a);
        }
        let (overshot, step) = match op {
            UnOp::Ceil => (b.compare(Cond::FLt, rounded, exact), b.float(F64, 1.0)),
            _ => (b.compare(Cond::FLt, exact, rounded), b.float(F64, -1.0)),
        };
        let corrected = b.binary(FAdd, rounded, step);
        rounded = b.select(overshot, corrected, rounded);
    }
    let (rounded, has_fraction) =
        (copy_sign(b, rounded, a), b.compare(Cond::FLt, magnitude, limit));
    b.select(has_fraction, rounded, a)
}

fn copy_sign(b: &mut Builder, magnitude: Value, sign: Value) -> Value {
    let ty = b.ty(magnitude);
    let [magnitude, sign] = [magnitude, sign].map(|value| b.cast(CastOp::Bits, ty.to_int(), value));
    let magnitude = b.binary_imm(And, magnitude, ty.mask() >> 1);
    let sign = b.binary_imm(And, sign, !(ty.mask() >> 1));
    let bits = b.or(sign, magnitude);
    b.cast(CastOp::Bits, ty, bits)
}

fn binary(b: &mut Builder, op: BinOp, x: Value, y: Value) -> Option<Value> {
    let ty = b.ty(x);
    let signed = matches!(op, SMulHigh | SDiv | SRem);
    Some(match (op, ty) {
        (CopySign, _) => copy_sign(b, x, y),
        (RotateLeft, _) => {
            let zero = b.constant(ty, 0);
            let back = b.sub(zero, y);
            let (high, low) = (b.binary(Shl, x, y), b.binary(UShr, x, back));
            b.or(high, low)
        }
        (USubSat, _) => {
            let larger = b.binary(UMax, x, y);
            b.sub(larger, y)
        }
        (SSubSat, _) => {
            let difference = b.sub(x, y);
            let (differ, changed) = (b.xor(x, y), b.xor(x, difference));
            let both = b.and(differ, changed);
            let overflows = b.compare_imm(Cond::SLt, both, 0);
            let sign = b.binary_imm(SShr, x, (ty.bits() - 1).into());
            let limit = b.binary_imm(Xor, sign, ty.mask() >> 1);
            b.select(overflows, limit, difference)
        }
        (UMulHigh | SMulHigh | UDiv | SDiv | URem | SRem, I8 | I16) => {
            let [x, y] = [x, y].map(|value| b.resize(I32, value, signed));
            let result = if matches!(op, UMulHigh | SMulHigh) {
                let product = b.mul(x, y);
                b.binary_imm(UShr, product, ty.bits().into())
            } else {
                b.binary(op, x, y)
            };
            b.resize(ty, result, false)
        }
        (UMulHigh | SMulHigh, I64) => multiply_high(b, x, y, signed),
        (UDiv | URem, I64) => divide(b, x, y)[usize::from(op == URem)],
        (SDiv | SRem, I64) => {
            let [dividend, divisor] = [x, y].map(|value| b.unary(UnOp::Abs, value));
            let magnitude = divide(b, dividend, divisor)[usize::from(op == SRem)];
            let deciding = if op == SRem { x } else { b.xor(x, y) };
            let sign = b.binary_imm(SShr, deciding, 63);
            let flipped = b.xor(magnitude, sign);
            b.sub(flipped, sign)
        }
        _ => return None,
    })
}

fn multiply_high(b: &mut Builder, x: Value, y: Value, signed: bool) -> Value {
    let mut wide_halves = |value| halves(b, value).map(|half| b.resize(I64, half, false));
    let ([x0, x1], [y0, y1]) = (wide_halves(x), wide_halves(y));
    let multiply_add = |b: &mut Builder, p, q, addend| {
        let product = b.mul(p, q);
        b.add(product, addend)
    };
    let lowest = b.mul(x0, y0);
    let carry = b.binary_imm(UShr, lowest, 32);
    let first = multiply_add(b, x1, y0, carry);
    let first_low = b.binary_imm(And, first, u32::MAX.into());
    let second = multiply_add(b, x0, y1, first_low);
    let [first, second] = [first, second].map(|sum| b.binary_imm(UShr, sum, 32));
    let carries = b.add(first, second);
    let mut high = multiply_add(b, x1, y1, carries);
    if signed {
        for (negative, other) in [(x, y), (y, x)] {
            let sign = b.binary_imm(SShr, negative, 63);
            let excess = b.and(sign, other);
            high = b.sub(high, excess);
        }
    }
    high
}

/// The unsigned quotient and remainder: as dwords if both operands fit 32 bits, or else
/// with one step for each bit that the quotient can have.
fn divide(b: &mut Builder, dividend: Value, divisor: Value) -> Values {
    let (short, long, done) = (b.f.add_block(&[]), b.f.add_block(&[]), b.f.add_block(&[I64, I64]));
    let either = b.or(dividend, divisor);
    let fits = b.compare_imm(Cond::ULe, either, u32::MAX.into());
    b.branch(fits, short, long);

    b.block = short;
    let [x, y] = [dividend, divisor].map(|value| b.resize(I32, value, false));
    let results = [UDiv, URem].map(|op| {
        let result = b.binary(op, x, y);
        b.resize(I64, result, false)
    });
    b.jump(done, &results);

    b.block = long;
    let [x_zeros, y_zeros] = [dividend, divisor].map(|value| {
        let zeros = unary(b, UnOp::LeadingZeros, value).expect("64-bit counts are expanded");
        b.resize(I32, zeros, false)
    });
    let gap = b.sub(y_zeros, x_zeros);
    let (gap, zero) = (b.binary_imm(SMax, gap, 0), b.i64(0));
    let last = b.repeat(&[zero, dividend, gap], |b, state| {
        let (quotient, remainder, bit) = (state[0], state[1], state[2]);
        let shift = b.resize(I64, bit, false);
        let part = b.binary(Shl, divisor, shift);
        let (goes, reduced) = (b.compare(Cond::ULe, part, remainder), b.sub(remainder, part));
        let (doubled, digit) = (b.add(quotient, quotient), b.resize(I64, goes, false));
        let next = smallvec![
            b.or(doubled, digit),
            b.select(goes, reduced, remainder),
            b.binary_imm(Sub, bit, 1)
        ];
        (next, b.compare_imm(Cond::Ne, bit, 0))
    });
    b.jump(done, &last[..2]);
    b.switch_to(done)
}

/// Nothing converts between 64 bits and bytes or halves in one step.
fn cast(b: &mut Builder, op: CastOp, to: Type, a: Value) -> Option<Value> {
    use CastOp::*;
    let extension = if matches!(op, SignedToFloat | SignExtend) { SignExtend } else { ZeroExtend };
    let (first, middle, second) = match (op, b.ty(a), to) {
        (ZeroExtend | SignExtend | SignedToFloat | UnsignedToFloat, I8, I64 | F64) => {
            (extension, I32, op)
        }
        (FloatResize | FloatToSigned | FloatToUnsigned, F16, I64 | F64) => (FloatResize, F32, op),
        (SignedToFloat | UnsignedToFloat, I64, F16) => (op, F32, FloatResize),
        (FloatToSigned | FloatToUnsigned, _, I8 | I16) => (FloatToSigned, I32, Truncate),
        _ => return None,
    };
    let halfway = b.cast(first, middle, a);
    Some(b.cast(second, to, halfway))
}
