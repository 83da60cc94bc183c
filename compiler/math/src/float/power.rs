//! Powers and roots.

use super::cpu_power;
use super::exp::exp_wide;
use super::log::{log_wide, split_positive};
use super::native::quick_rsqrt;
use crate::coefficients::INVERSE_CBRT;
use crate::expr::Val;
use crate::numbers::{INFINITY, NAN, two_to};
use crate::wide::Wide;
use zeolite_ir::{Type, UnOp};

fn is_positive_finite(x: Val) -> Val {
    x.gt(0.0) & x.lt(INFINITY)
}

/// `|x|^y`, given its value for finite operands and a non-zero `x`. Indeterminate forms are NaN.
fn with_limits<'a>(x: Val<'a>, y: Val<'a>, ordinary: Val<'a>) -> Val<'a> {
    let a = x.abs();
    let growth = (a - 1.0) * y;
    let limit = x.lit(NAN).except(growth.gt(0.0), INFINITY).except(growth.lt(0.0), 0.0);
    (is_positive_finite(a) & y.is_finite()).select(ordinary, limit)
}

/// Negates the power of a negative `x` for an odd `y`.
pub fn with_sign<'a>(x: Val<'a>, y: Val<'a>, magnitude: Val<'a>) -> Val<'a> {
    let half = y * 0.5;
    magnitude.except((half - half.trunc()).abs().eq(0.5), magnitude.copysign(x))
}

/// With a constant exponent of 2, which is common, all but the square folds away.
pub fn or_square<'a>(x: Val<'a>, is_square: Val<'a>, general: Val<'a>) -> Val<'a> {
    general.except(is_square, x * x)
}

/// As [`cpu_power::power`], on any device. `base` is `x`, or its magnitude if that is needed.
fn power<'a>(
    [x, base]: [Val<'a>; 2],
    y: Val<'a>,
    special: impl FnOnce(Val<'a>) -> Val<'a>,
) -> Val<'a> {
    if x.is_on_cpu() {
        return cpu_power::power(x, y, special);
    }
    let ordinary = exp_wide(log_wide(base) * y).value();
    (!(is_positive_finite(x) & y.is_finite())).rarely([ordinary], || [special(ordinary)])[0]
}

pub fn pow<'a>(x: Val<'a>, y: Val<'a>) -> Val<'a> {
    let a = x.abs();
    let power = power([x, a], y, |ordinary| {
        let magnitude = with_limits(x, y, ordinary).except(a.eq(1.0), 1.0);
        let no_real_root = is_positive_finite(-x) & y.trunc().ne(y);
        with_sign(x, y, magnitude).except(no_real_root, NAN).except(y.eq(0.0), 1.0)
    });
    or_square(x, y.eq(2.0), power)
}

pub fn powr<'a>(x: Val<'a>, y: Val<'a>) -> Val<'a> {
    power([x, x], y, |ordinary| with_limits(x, y, ordinary).except(x.lt(0.0), NAN))
}

/// `|x|^y` with the sign that an odd `n` gives it.
fn integer_power<'a>(x: Val<'a>, n: Val<'a>, y: Wide<'a>) -> Val<'a> {
    let a = x.abs();
    let ordinary = exp_wide(log_wide(a) * y).value();
    let [magnitude] =
        (!is_positive_finite(a)).rarely([ordinary], || [with_limits(x, y.hi, ordinary)]);
    magnitude.except(n.has(1), magnitude.copysign(x))
}

pub fn pown<'a>(x: Val<'a>, n: Val<'a>) -> Val<'a> {
    // A float holds each of these parts exactly, but not every `n`.
    let y = Wide::ordered_sum((n & !0xff).to(x.ty()), (n & 0xff).to(x.ty()));
    or_square(x, n.eq(2), integer_power(x, n, y).except(n.eq(0), 1.0))
}

pub fn rootn<'a>(x: Val<'a>, n: Val<'a>) -> Val<'a> {
    let degree = n.to(x.ty());
    let hi = 1.0 / degree;
    let y = Wide { hi, lo: (-hi).fma(degree, 1.0) * hi };
    integer_power(x, n, y).except(n.eq(0) | (x.lt(0.0) & !n.has(1)), NAN)
}

/// One Newton step from what the instructions give.
fn cbrt_by_instruction(x: Val) -> Val {
    let tiny = x.abs().lt(two_to(-90));
    let a = x.abs().except(tiny, x.abs() * two_to(72));
    let guess = (a.unary(UnOp::ApproxLog2) * (1.0 / 3.0)).unary(UnOp::ApproxExp2);
    let square = guess * guess;
    let root = (-square).fma(guess, a).fma(square.rough_recip() * (1.0 / 3.0), guess);
    root.is_nan().select(x, root.except(tiny, root * two_to(-24)).copysign(x))
}

pub fn cbrt(x: Val) -> Val {
    if x.has_precise_transcendentals() {
        return cbrt_by_instruction(x);
    }
    let [f, e] = split_positive(x.abs());
    let (third, scale) = e.nearest_multiple(1.0 / 3.0, x.exponent_bias());
    let (_, rest) = third.fma(-3.0, e).nearest_multiple(1.0, x.exponent_bias());
    let a = (f + 1.0) * rest.power_of_two();
    // Iterating on the reciprocal root needs no division.
    let mut inverse = a.polynomial(&INVERSE_CBRT);
    for _ in 0..x.by_precision(1, 2) {
        let error = (-a * inverse).fma(inverse * inverse, 1.0);
        inverse = (inverse * error).fma(error.fma(2.0 / 9.0, 1.0 / 3.0), inverse);
    }
    let inverse_square = inverse * inverse;
    let root = a * inverse_square;
    let root = (-root * root).fma(root, a).fma(inverse_square * (1.0 / 3.0), root);
    is_positive_finite(x.abs()).select((root * scale.power_of_two()).copysign(x), x)
}

/// `1 / √x`, for `x` in the normal range of single precision.
fn rsqrt_moderate(x: Val) -> Val {
    if x.is_on_cpu() && x.is_single() {
        return x.unary(UnOp::ApproxRsqrt);
    }
    let guess = quick_rsqrt(x.to(Type::F32)).to(x.ty());
    if x.has_precise_transcendentals() {
        return guess;
    }
    let error = (-x * guess).fma(guess, 1.0);
    let slope = if x.is_single() { x.lit(0.5) } else { error.fma(0.375, 0.5) };
    (guess * slope).fma(error, guess)
}

pub fn rsqrt(x: Val) -> Val {
    // Scaling by a power of four is exact, and brings a single's denormals into range.
    let rescaled = |root: fn(Val) -> Val| {
        let tiny = x.abs().lt(x.smallest_normal());
        let result = root(x.except(tiny, x * two_to(24)));
        result.except(tiny, result * two_to(12))
    };
    if x.has_precise_transcendentals() {
        return rescaled(rsqrt_moderate);
    }
    if x.has_tables() && x.is_single() {
        return rsqrt_moderate(x);
    }
    // Were the rare path to take the root of `x` itself, LLVM would use that for the estimate too.
    let unusual = x.is_outside(two_to(-126), two_to(127));
    unusual.rarely([rsqrt_moderate(x)], || [rescaled(|x| 1.0 / x.sqrt())])[0]
}
