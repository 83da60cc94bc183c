//! Correctly rounded division and square root of doubles, from the math unit's estimate for singles.
//!
//! Newton's method gives some 80 bits. They are rounded with a small bias towards zero, which
//! leaves the right result or its predecessor, and exact residuals decide between the two. So any
//! estimate with 18 good bits will do.

use super::arithmetic::halves;
use smallvec::smallvec;
use zeolite_ir::{BinOp::*, Type::*, *};

const FRACTION_BITS: u64 = 52;
const EXPONENT_BIAS: i32 = 1023;
/// Exponents from minus this to this suit a single, and let no residual underflow.
const MODERATE_EXPONENT: i32 = 120;
/// Far more than the error of a refined result, and far less than its last bit.
const BIAS_EXPONENT: i32 = -60;

pub fn expand(f: &mut Function) {
    let wanted = |f: &Function, value| {
        f.ty(value) == F64 && matches!(f.op(value), Op::Binary(FDiv) | Op::Unary(UnOp::Sqrt))
    };
    zeolite_passes::expand_each(f, wanted, |b, inst| {
        Some(match inst.args[..] {
            [dividend, divisor] => divide(b, dividend, divisor),
            _ => square_root(b, inst.args[0]),
        })
    });
}

fn divide(b: &mut Builder, dividend: Value, divisor: Value) -> Value {
    let quick = divide_moderate(b, dividend, divisor);
    let [first, second] = [dividend, divisor].map(|value| {
        let [_, high] = halves(b, value);
        let magnitude = b.binary_imm(And, high, i32::MAX as u64);
        is_extreme(b, magnitude)
    });
    let either = b.or(first, second);
    b.when(either, &[quick], |b| smallvec![divide_any(b, dividend, divisor)])[0]
}

fn square_root(b: &mut Builder, x: Value) -> Value {
    let ([_, high], one) = (halves(b, x), b.float(F64, 1.0));
    let extreme = is_extreme(b, high);
    let reduced = b.when(extreme, &[x, one], |b| {
        let Unpacked { fraction, exponent, is_number } = Unpacked::of(b, x);
        let (odd, half) = (b.binary_imm(And, exponent, 1), b.binary_imm(SShr, exponent, 1));
        let (radicand, factor) = (scale(b, fraction, odd), power_of_two(b, half));
        // Zeros, infinity and NaN are their own roots.
        let (factor, zero) = (b.select(is_number, factor, x), b.float(F64, 0.0));
        let (negative, nan) = (b.compare(Cond::FLt, x, zero), b.float(F64, f64::NAN));
        smallvec![radicand, b.select(negative, nan, factor)]
    });
    let root = root_moderate(b, reduced[0]);
    b.binary(FMul, root, reduced[1])
}

/// Whether a double with this high dword is other than positive and moderate.
fn is_extreme(b: &mut Builder, high: Value) -> Value {
    let field = |exponent: i32| (exponent as u64) << (FRACTION_BITS - 32);
    let distance = b.binary_imm(Sub, high, field(EXPONENT_BIAS - MODERATE_EXPONENT));
    let range = b.constant(I32, field(2 * MODERATE_EXPONENT));
    b.compare(Cond::ULe, range, distance)
}

fn estimate(b: &mut Builder, op: UnOp, x: Value) -> Value {
    let single = b.cast(CastOp::FloatResize, F32, x);
    let estimate = b.unary(op, single);
    b.cast(CastOp::FloatResize, F64, estimate)
}

/// `target - x * y`
fn residual(b: &mut Builder, target: Value, x: Value, y: Value) -> Value {
    let negated = b.unary(UnOp::FNeg, x);
    b.fma(negated, y, target)
}

/// Rounds the solution of `x * factor(x) = target`, given a `guess` with half its bits, and the
/// reciprocal of the slope there.
fn solve(
    b: &mut Builder,
    target: Value,
    factor: impl Fn(Value) -> Value,
    guess: Value,
    inverse_slope: Value,
) -> Value {
    let bias = b.float(F64, -2_f64.powi(BIAS_EXPONENT));
    let miss = residual(b, target, guess, factor(guess));
    let biased = b.fma(target, bias, miss);
    let lower = b.fma(biased, inverse_slope, guess);
    let bits = b.cast(CastOp::Bits, I64, lower);
    let next = b.binary_imm(Add, bits, 1);
    let upper = b.cast(CastOp::Bits, F64, next);
    let [below, above] = [lower, upper].map(|candidate| {
        let miss = residual(b, target, candidate, factor(candidate));
        b.unary(UnOp::FAbs, miss)
    });
    let is_nearer = b.compare(Cond::FLt, above, below);
    b.select(is_nearer, upper, lower)
}

fn divide_moderate(b: &mut Builder, dividend: Value, divisor: Value) -> Value {
    let (rough, one) = (estimate(b, UnOp::ApproxRecip, divisor), b.float(F64, 1.0));
    let error = residual(b, one, divisor, rough);
    let reciprocal = b.fma(rough, error, rough);
    let guess = b.binary(FMul, dividend, reciprocal);
    solve(b, dividend, |_| divisor, guess, reciprocal)
}

fn root_moderate(b: &mut Builder, x: Value) -> Value {
    let (rough, half) = (estimate(b, UnOp::ApproxRsqrt, x), b.float(F64, 0.5));
    let [root, inverse_slope] = [x, half].map(|factor| b.binary(FMul, rough, factor));
    let error = residual(b, half, root, inverse_slope);
    let [root, inverse_slope] = [root, inverse_slope].map(|value| b.fma(value, error, value));
    solve(b, x, |root| root, root, inverse_slope)
}

/// A magnitude as `fraction * 2^exponent`.
struct Unpacked {
    /// From 1 to 2, whatever the value.
    fraction: Value,
    exponent: Value,
    /// It is finite, and not zero.
    is_number: Value,
}

impl Unpacked {
    fn of(b: &mut Builder, x: Value) -> Self {
        let [zero, smallest_normal, infinity, factor] =
            [0.0, f64::MIN_POSITIVE, f64::INFINITY, 2_f64.powi(FRACTION_BITS as i32)]
                .map(|value| b.float(F64, value));
        let magnitude = b.unary(UnOp::FAbs, x);
        let is_tiny = b.compare(Cond::FLt, magnitude, smallest_normal);
        let raised = b.binary(FMul, magnitude, factor);
        let normal = b.select(is_tiny, raised, magnitude);
        let bits = b.cast(CastOp::Bits, I64, normal);
        let [_, high] = halves(b, bits);
        let field = b.binary_imm(UShr, high, FRACTION_BITS - 32);
        let [tiny_bias, bias] =
            [FRACTION_BITS, 0].map(|more| b.i32(EXPONENT_BIAS as u32 + more as u32));
        let bias = b.select(is_tiny, tiny_bias, bias);
        let fraction = b.binary_imm(And, bits, (1 << FRACTION_BITS) - 1);
        let fraction = b.binary_imm(Or, fraction, 1_f64.to_bits());
        let is_nonzero = b.compare(Cond::FLt, zero, magnitude);
        let is_finite = b.compare(Cond::FLt, magnitude, infinity);
        Self {
            fraction: b.cast(CastOp::Bits, F64, fraction),
            exponent: b.sub(field, bias),
            is_number: b.and(is_nonzero, is_finite),
        }
    }
}

/// For the exponent of a normal number.
fn power_of_two(b: &mut Builder, exponent: Value) -> Value {
    let field = b.binary_imm(Add, exponent, EXPONENT_BIAS as u64);
    let field = b.resize(I64, field, false);
    let bits = b.binary_imm(Shl, field, FRACTION_BITS);
    b.cast(CastOp::Bits, F64, bits)
}

/// `x * 2^exponent`, in two steps, so that it reaches past both ends of the range.
fn scale(b: &mut Builder, x: Value, exponent: Value) -> Value {
    let half = b.binary_imm(SShr, exponent, 1);
    [half, b.sub(exponent, half)].into_iter().fold(x, |x, exponent| {
        let factor = power_of_two(b, exponent);
        b.binary(FMul, x, factor)
    })
}

fn divide_any(b: &mut Builder, dividend: Value, divisor: Value) -> Value {
    /// Any quotient of fractions overflows or vanishes with this exponent.
    const FAR_OUT: i64 = 1100;
    let [x, y] = [dividend, divisor].map(|value| Unpacked::of(b, value));
    let exponent = b.sub(x.exponent, y.exponent);
    let exponent = b.binary_imm(SMin, exponent, FAR_OUT as u64);
    let exponent = b.binary_imm(SMax, exponent, -FAR_OUT as u64);
    let quotient = divide_moderate(b, x.fraction, y.fraction);
    let excess = residual(b, x.fraction, quotient, y.fraction);
    let magnitude = scale_inexact(b, quotient, excess, exponent);

    // With each number replaced by one, singles give the sign and all special results.
    let one = b.float(F64, 1.0);
    let [top, bottom] =
        [(dividend, x.is_number), (divisor, y.is_number)].map(|(value, is_number)| {
            let unit = b.binary(CopySign, one, value);
            b.select(is_number, unit, value)
        });
    let reciprocal = estimate(b, UnOp::ApproxRecip, bottom);
    let special = b.binary(FMul, top, reciprocal);
    let (signed, are_numbers) =
        (b.binary(CopySign, magnitude, special), b.and(x.is_number, y.is_number));
    b.select(are_numbers, signed, special)
}

/// Scales a result that is already rounded. A denormal is rounded again, and where that meets a
/// tie, the exact result lies to the side that the sign of `excess` gives.
fn scale_inexact(b: &mut Builder, rounded: Value, excess: Value, exponent: Value) -> Value {
    const HALF_DENORMAL_EXPONENT: i32 = -1075;
    let (scaled, zero) = (scale(b, rounded, exponent), b.i32(0));
    let back = b.sub(zero, exponent);
    let kept = scale(b, scaled, back);
    let lost = b.binary(FSub, rounded, kept);
    let tie = b.binary_imm(Add, back, HALF_DENORMAL_EXPONENT as u64);
    let tie = b.binary_imm(SMax, tie, -MODERATE_EXPONENT as u64);
    let (tie, distance) = (power_of_two(b, tie), b.unary(UnOp::FAbs, lost));
    let (agreement, zero) = (b.binary(FMul, lost, excess), b.float(F64, 0.0));
    let (is_tie, is_beyond) =
        (b.compare(Cond::FEq, distance, tie), b.compare(Cond::FLt, zero, agreement));
    let smallest = b.constant(F64, 1);
    let step = b.binary(CopySign, smallest, lost);
    let (other, is_wrong) = (b.binary(FAdd, scaled, step), b.and(is_tie, is_beyond));
    b.select(is_wrong, other, scaled)
}
