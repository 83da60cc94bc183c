//! Correctly rounded division and square root, from the math unit's estimate for singles.
//!
//! Newton's method gives far more bits than the format has. They are rounded with a small bias
//! towards zero, which leaves the right result or its predecessor, and exact residuals decide
//! between the two. So any estimate with 18 good bits will do.

use super::arithmetic::{halves, through_single};
use gen_isa::{AluOp, Platform};
use smallvec::smallvec;
use zeolite_ir::{BinOp::*, Type::*, *};
use zeolite_passes::expand_each;

#[derive(Clone, Copy)]
struct Format {
    ty: Type,
    fraction_bits: u64,
    exponent_bias: i32,
    /// Exponents from minus this to this suit a single, and let no residual underflow.
    moderate_exponent: i32,
    /// Far more than the error of a refined result, and far less than its last bit.
    bias_exponent: i32,
    /// Any quotient of fractions overflows or vanishes with this exponent.
    far_out: i64,
}

impl Format {
    fn of(ty: Type) -> Self {
        let (fraction_bits, exponent_bias, moderate_exponent, bias_exponent, far_out) =
            if ty == F64 { (52, 1023, 120, -60, 1100) } else { (23, 127, 48, -30, 160) };
        Self { ty, fraction_bits, exponent_bias, moderate_exponent, bias_exponent, far_out }
    }

    /// Those in the dword that has the exponent.
    fn high_fraction_bits(self) -> u64 {
        self.fraction_bits % 32
    }
}

pub fn expand(platform: &Platform, f: &mut Function) {
    let is_division =
        |f: &Function, value| matches!(f.op(value), Op::Binary(FDiv) | Op::Unary(UnOp::Sqrt));
    let of_halves = |f: &Function, value| f.ty(value) == F16 && is_division(f, value);
    expand_each(f, of_halves, |b, inst| Some(through_single(b, inst.op, &inst.args)));

    let is_approximate =
        |inst: &Inst| inst.ty == F32 && (inst.flags.approximate || inst.flags.relaxed);
    let is_missing = |inst: &Inst| match inst.ty {
        F64 => platform.has_doubles,
        _ if !is_approximate(inst) => !platform.has_math_macros,
        _ => inst.op == Op::Binary(FDiv) && !platform.has_operation(AluOp::Fdiv),
    };
    let wanted = |f: &Function, value| is_division(f, value) && is_missing(&f.values[value]);
    expand_each(f, wanted, |b, inst| {
        Some(match inst.args[..] {
            [dividend, divisor] if inst.flags.relaxed && inst.ty == F32 => {
                multiply_by_reciprocal(b, dividend, divisor)
            }
            [dividend, divisor] if is_approximate(inst) => divide_roughly(b, dividend, divisor),
            [dividend, divisor] => divide(b, dividend, divisor),
            _ => square_root(b, inst.args[0]),
        })
    });
}

fn multiply_by_reciprocal(b: &mut Builder, dividend: Value, divisor: Value) -> Value {
    if b.f.as_const(dividend) == Some(1_f32.to_bits().into()) {
        return b.unary(UnOp::ApproxRecip, divisor);
    }
    let reciprocal = b.unary(UnOp::ApproxRecip, divisor);
    b.binary(FMul, dividend, reciprocal)
}

/// Within 2.5 ulp. Both operands are scaled where the divisor or its reciprocal would be denormal.
fn divide_roughly(b: &mut Builder, dividend: Value, divisor: Value) -> Value {
    let [smallest, largest, up, down, one] =
        [-126, 126, 24, -2, 0].map(|exponent| b.float(F32, 2_f64.powi(exponent)));
    let magnitude = b.unary(UnOp::FAbs, divisor);
    let is_tiny = b.compare(Cond::FLt, magnitude, smallest);
    let factor = b.select(is_tiny, up, one);
    let is_huge = b.compare(Cond::FLt, largest, magnitude);
    let factor = b.select(is_huge, down, factor);
    if factor == one {
        return multiply_by_reciprocal(b, dividend, divisor);
    }
    let [dividend, divisor] = [dividend, divisor].map(|value| b.binary(FMul, value, factor));
    multiply_by_reciprocal(b, dividend, divisor)
}

fn high_dword(b: &mut Builder, value: Value) -> Value {
    if b.ty(value).bytes() == 8 { halves(b, value)[1] } else { b.cast(CastOp::Bits, I32, value) }
}

pub fn divide(b: &mut Builder, dividend: Value, divisor: Value) -> Value {
    let format = Format::of(b.ty(dividend));
    let quick = divide_moderate(b, dividend, divisor);
    let [first, second] = [dividend, divisor].map(|value| {
        let high = high_dword(b, value);
        let magnitude = b.binary_imm(And, high, i32::MAX as u64);
        is_extreme(b, format, magnitude)
    });
    let either = b.or(first, second);
    b.when(either, &[quick], |b| smallvec![divide_any(b, dividend, divisor)])[0]
}

pub fn square_root(b: &mut Builder, x: Value) -> Value {
    let format = Format::of(b.ty(x));
    let (high, one) = (high_dword(b, x), b.float(format.ty, 1.0));
    let extreme = is_extreme(b, format, high);
    let reduced = b.when(extreme, &[x, one], |b| {
        let Unpacked { fraction, exponent, is_number } = Unpacked::of(b, x);
        let (odd, half) = (b.binary_imm(And, exponent, 1), b.binary_imm(SShr, exponent, 1));
        let (radicand, factor) = (scale(b, fraction, odd), power_of_two(b, format, half));
        // Zeros, infinity and NaN are their own roots.
        let (factor, zero) = (b.select(is_number, factor, x), b.float(format.ty, 0.0));
        let (negative, nan) = (b.compare(Cond::FLt, x, zero), b.float(format.ty, f64::NAN));
        smallvec![radicand, b.select(negative, nan, factor)]
    });
    let root = root_moderate(b, reduced[0]);
    b.binary(FMul, root, reduced[1])
}

/// Whether a number with this high dword is other than positive and moderate.
fn is_extreme(b: &mut Builder, format: Format, high: Value) -> Value {
    let field = |exponent: i32| (exponent as u64) << format.high_fraction_bits();
    let distance = b.binary_imm(Sub, high, field(format.exponent_bias - format.moderate_exponent));
    let range = b.constant(I32, field(2 * format.moderate_exponent));
    b.compare(Cond::ULe, range, distance)
}

fn estimate(b: &mut Builder, op: UnOp, x: Value) -> Value {
    let format = Format::of(b.ty(x));
    let single = b.cast(CastOp::FloatResize, F32, x);
    let estimate = b.unary(op, single);
    b.cast(CastOp::FloatResize, format.ty, estimate)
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
    let format = Format::of(b.ty(target));
    let bias = b.float(format.ty, -2_f64.powi(format.bias_exponent));
    let miss = residual(b, target, guess, factor(guess));
    let biased = b.fma(target, bias, miss);
    let lower = b.fma(biased, inverse_slope, guess);
    let bits = b.cast(CastOp::Bits, format.ty.to_int(), lower);
    let next = b.binary_imm(Add, bits, 1);
    let upper = b.cast(CastOp::Bits, format.ty, next);
    let [below, above] = [lower, upper].map(|candidate| {
        let miss = residual(b, target, candidate, factor(candidate));
        b.unary(UnOp::FAbs, miss)
    });
    let is_nearer = b.compare(Cond::FLt, above, below);
    b.select(is_nearer, upper, lower)
}

fn divide_moderate(b: &mut Builder, dividend: Value, divisor: Value) -> Value {
    let format = Format::of(b.ty(dividend));
    let (rough, one) = (estimate(b, UnOp::ApproxRecip, divisor), b.float(format.ty, 1.0));
    let error = residual(b, one, divisor, rough);
    let reciprocal = b.fma(rough, error, rough);
    let guess = b.binary(FMul, dividend, reciprocal);
    solve(b, dividend, |_| divisor, guess, reciprocal)
}

fn root_moderate(b: &mut Builder, x: Value) -> Value {
    let format = Format::of(b.ty(x));
    let (rough, half) = (estimate(b, UnOp::ApproxRsqrt, x), b.float(format.ty, 0.5));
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
        let format = Format::of(b.ty(x));
        let [zero, smallest_normal, infinity, factor] = [
            0.0,
            2_f64.powi(1 - format.exponent_bias),
            f64::INFINITY,
            2_f64.powi(format.fraction_bits as i32),
        ]
        .map(|value| b.float(format.ty, value));
        let magnitude = b.unary(UnOp::FAbs, x);
        let is_tiny = b.compare(Cond::FLt, magnitude, smallest_normal);
        let raised = b.binary(FMul, magnitude, factor);
        let normal = b.select(is_tiny, raised, magnitude);
        let bits = b.cast(CastOp::Bits, format.ty.to_int(), normal);
        let high = high_dword(b, bits);
        let field = b.binary_imm(UShr, high, format.high_fraction_bits());
        let [tiny_bias, bias] =
            [format.fraction_bits, 0].map(|more| b.i32(format.exponent_bias as u32 + more as u32));
        let bias = b.select(is_tiny, tiny_bias, bias);
        let fraction = b.binary_imm(And, bits, (1 << format.fraction_bits) - 1);
        let fraction = b.binary_imm(Or, fraction, eval::float_bits(format.ty, 1.0));
        let is_nonzero = b.compare(Cond::FLt, zero, magnitude);
        let is_finite = b.compare(Cond::FLt, magnitude, infinity);
        Self {
            fraction: b.cast(CastOp::Bits, format.ty, fraction),
            exponent: b.sub(field, bias),
            is_number: b.and(is_nonzero, is_finite),
        }
    }
}

/// For the exponent of a normal number.
fn power_of_two(b: &mut Builder, format: Format, exponent: Value) -> Value {
    let field = b.binary_imm(Add, exponent, format.exponent_bias as u64);
    let field = b.resize(format.ty.to_int(), field, false);
    let bits = b.binary_imm(Shl, field, format.fraction_bits);
    b.cast(CastOp::Bits, format.ty, bits)
}

/// `x * 2^exponent`, in two steps, so that it reaches past both ends of the range.
fn scale(b: &mut Builder, x: Value, exponent: Value) -> Value {
    let (format, half) = (Format::of(b.ty(x)), b.binary_imm(SShr, exponent, 1));
    [half, b.sub(exponent, half)].into_iter().fold(x, |x, exponent| {
        let factor = power_of_two(b, format, exponent);
        b.binary(FMul, x, factor)
    })
}

fn divide_any(b: &mut Builder, dividend: Value, divisor: Value) -> Value {
    let format = Format::of(b.ty(dividend));
    let [x, y] = [dividend, divisor].map(|value| Unpacked::of(b, value));
    let exponent = b.sub(x.exponent, y.exponent);
    let exponent = b.binary_imm(SMin, exponent, format.far_out as u64);
    let exponent = b.binary_imm(SMax, exponent, -format.far_out as u64);
    let quotient = divide_moderate(b, x.fraction, y.fraction);
    let excess = residual(b, x.fraction, quotient, y.fraction);
    let magnitude = scale_inexact(b, quotient, excess, exponent);

    // With each number replaced by one, singles give the sign and all special results.
    let one = b.float(format.ty, 1.0);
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
    let format = Format::of(b.ty(rounded));
    let half_denormal_exponent = -format.exponent_bias - format.fraction_bits as i32;
    let (scaled, zero) = (scale(b, rounded, exponent), b.i32(0));
    let back = b.sub(zero, exponent);
    let kept = scale(b, scaled, back);
    let lost = b.binary(FSub, rounded, kept);
    let tie = b.binary_imm(Add, back, half_denormal_exponent as u64);
    let tie = b.binary_imm(SMax, tie, -format.moderate_exponent as u64);
    let (tie, distance) = (power_of_two(b, format, tie), b.unary(UnOp::FAbs, lost));
    let (agreement, zero) = (b.binary(FMul, lost, excess), b.float(format.ty, 0.0));
    let (is_tie, is_beyond) =
        (b.compare(Cond::FEq, distance, tie), b.compare(Cond::FLt, zero, agreement));
    let smallest = b.constant(format.ty, 1);
    let step = b.binary(CopySign, smallest, lost);
    let (other, is_wrong) = (b.binary(FAdd, scaled, step), b.and(is_tie, is_beyond));
    b.select(is_wrong, other, scaled)
}
