//! The CPU's powers, as `2^(y log2 x)`. All that is not an ordinary result is left to a rare path.

use super::by_table::{self, Reduced};
use super::exp::Scaled;
use super::log::split_magnitude;
use crate::coefficients::EXP2;
use crate::cpu_coefficients::*;
use crate::expr::Val;
use crate::numbers::{INFINITY, Numbers};
use crate::wide::Wide;
use std::ops::RangeInclusive;

/// Twice the exponents whose powers are within their bound as plain products.
pub const HALF_STEPS: RangeInclusive<i32> = -4..=10;

/// `x^(halves / 2)`
pub fn by_multiplying(x: Val, halves: i32) -> Option<Val> {
    if !HALF_STEPS.contains(&halves) {
        return None;
    }
    if halves % 2 == 0 {
        return Some(whole_power(x, halves / 2));
    }
    // Unlike a square root, a power treats -0 and -∞ as their magnitudes.
    let root = x.except(x.eq(-INFINITY), INFINITY).sqrt().abs();
    let whole = whole_power(x.abs(), halves / 2);
    Some(if halves > 0 { whole * root } else { whole / root })
}

fn whole_power(x: Val, n: i32) -> Val {
    match n {
        ..0 => whole_power(1.0 / x, -n),
        0 => x.lit(1.0),
        1 => x,
        _ if n % 2 == 0 => whole_power(x * x, n / 2),
        _ => whole_power(x, n - 1) * x,
    }
}

/// A polynomial as the sum of its exact start and a rest of about a hundredth of that, or in double
/// precision a thousandth. `error` is what `z` lacks.
fn wide_polynomial<'a>(z: Val<'a>, error: Option<Val<'a>>, parts: [&Numbers; 2]) -> Wide<'a> {
    let (start, rest) = (z.numbers(parts[0]), z.polynomial(parts[1]));
    let [constant, slope] = start[..] else { return Wide { hi: start[0], lo: rest } };
    let hi = z.fma(slope, constant);
    let lost = z.fma(slope, constant - hi);
    Wide { hi, lo: rest + error.map_or(lost, |error| error.fma(slope, lost)) }
}

/// `large + z * factor + small`, where `large` is zero or the largest.
fn wide_sum<'a>(large: Val<'a>, z: Val<'a>, factor: Wide<'a>, small: Val<'a>) -> Wide<'a> {
    let hi = z.fma(factor.hi, large);
    Wide { hi, lo: z.fma(factor.lo, z.fma(factor.hi, large - hi) + small) }
}

/// `log2 |x|`, which is NaN for zero and infinity, and whether `x` may be negative. Its `lo` is as
/// large as the rest of a [`wide_polynomial`].
fn wide_log2(x: Val) -> (Wide, Val) {
    if x.has_tables() {
        let Reduced { exponent, step, r } = Reduced::of(x.abs(), &WIDE_INVERSES);
        let factor = wide_polynomial(r, None, [&WIDE_STEP, &WIDE_STEP_REST]);
        let large = exponent + step.entry_of(&WIDE_VALUES);
        return (wide_sum(large, r, factor, step.entry_of(&WIDE_ERRORS)), x.lt(0.0));
    }
    let ([f, e], unusual) = split_magnitude(x);
    let v = f / (f + 2.0);
    let remainder = (-v).fma(f, v.fma(-2.0, f));
    let square = Wide::product(v, v);
    let factor = wide_polynomial(square.hi, Some(square.lo), [&WIDE_ATANH, &WIDE_ATANH_REST]);
    (wide_sum(e, v, factor, remainder * v.polynomial(&WIDE_SLOPE)), unusual)
}

/// `x^y`. Where `x` is not positive and finite or `y` is not finite, `special` gives the result.
/// It gets `|x|^y`, which is right for finite operands and a non-zero `x`.
pub fn power<'a>(x: Val<'a>, y: Val<'a>, special: impl FnOnce(Val<'a>) -> Val<'a>) -> Val<'a> {
    let (log, unusual) = wide_log2(x);
    let octaves = log.rounded() * y;
    let rest_after = |n: Val<'a>| y.fma(log.lo, y.fma(log.hi, -n));
    let reach = f64::from(x.exponent_bias() + x.fraction_bits() + 1);
    let is_within = |limit: f64| octaves.abs().lt(limit);
    let or_limit = |magnitude: Val<'a>| {
        is_within(reach).select(magnitude, octaves.gt(0.0).select(x.lit(INFINITY), 0.0))
    };
    if x.has_tables() {
        let (n, step) = by_table::nearest_step(octaves, 1.0, 1.0);
        let fraction = by_table::precise_power_near_step(step, rest_after(n));
        // The mask spares the slow path of an underflow.
        let common = is_within(reach).select(fraction.scale(n), 0.0);
        return (unusual | !is_within(reach)).rarely([common], || [special(or_limit(common))])[0];
    }
    let (n, exponent) = octaves.nearest_multiple(1.0, 0);
    let r = rest_after(n);
    let fraction = r.polynomial(&EXP2).fma(r, 1.0);
    let common = fraction.times_power_of_two(exponent);
    let is_normal = is_within(f64::from(x.exponent_bias() - 2));
    (unusual | !is_normal).rarely([common], || {
        // Lanes that get a limit are scaled by one, for the same reason.
        let exponent = is_within(reach).select(exponent, 0) + 2 * x.exponent_bias();
        [special(or_limit(Scaled { fraction, exponent, n }.value()))]
    })[0]
}
