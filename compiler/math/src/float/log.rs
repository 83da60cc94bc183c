//! Logarithms and inverse hyperbolic functions, from `x = 2^e (1 + f)` with a small `f`.

use super::by_table;
use super::parts::{normalized, signed_exponent};
use crate::coefficients::{LN_2, LOG, LOG_WIDE, LOG2_E, LOG10_2, LOG10_E, TWELFTH};
use crate::cpu_coefficients::LOG_SHORT;
use crate::expr::Val;
use crate::numbers::{INFINITY, NAN, two_to};
use crate::wide::Wide;
use std::f64::consts;

/// The bits of `x`, offset so that the exponent field steps at √½ and is zero around 1.
fn centred_bits(x: Val) -> Val {
    x.bits() - x.lit(consts::FRAC_1_SQRT_2).bits()
}

/// `[f, e]` of a positive normal number, with `1 + f` between √½ and √2.
fn split_normal(x: Val) -> [Val; 2] {
    let centred = centred_bits(x);
    let significand = (centred & x.fraction_mask()) + x.lit(consts::FRAC_1_SQRT_2).bits();
    [significand.as_float() - 1.0, signed_exponent(centred).to(x.ty())]
}

/// `[f, e]` of a positive finite number.
pub fn split_positive(x: Val) -> [Val; 2] {
    let (normal, shift) = normalized(x);
    let [f, e] = split_normal(normal);
    [f, e - shift]
}

/// `[f, e]` of anything. Where the logarithm is infinite or NaN, so is `e`, and `f` is finite.
fn split_any(x: Val) -> [Val; 2] {
    let [f, e] = split_positive(x);
    [f, x.lt(INFINITY).select(e, x).except(x.eq(0.0), -INFINITY).except(x.lt(0.0), NAN)]
}

fn split(x: Val) -> [Val; 2] {
    x.is_outside(x.smallest_normal(), INFINITY).rarely(split_normal(x), || split_any(x))
}

/// `[f, e]` of `|x|`, and whether `x` is anything but a positive normal number.
pub fn split_magnitude(x: Val) -> ([Val; 2], Val) {
    let unusual = x.is_outside(x.smallest_normal(), INFINITY);
    (unusual.rarely(split_normal(x), || split_any(x.abs())), unusual)
}

/// Two factors whose product is `ln(1 + f) - f`.
fn excess(f: Val) -> (Val, Val) {
    if f.is_single() {
        return (f * f, f.polynomial(&LOG));
    }
    // A division is cheaper than the fourteen terms that it saves.
    let u = f / f.fma(0.5, 1.0);
    let square = u * u;
    (u, square.fma(square.polynomial(&LOG), f * -0.5))
}

fn natural<'a>([f, e]: [Val<'a>; 2]) -> Val<'a> {
    let (a, b) = excess(f);
    e.fma(consts::LN_2, a.fma(b, f))
}

pub fn log(x: Val) -> Val {
    if x.has_tables() {
        return by_table::log(x);
    }
    let [f, e] = split(x);
    if x.is_on_cpu() && x.is_single() {
        return e.fma(consts::LN_2, (f * f).fma(f.polynomial(&LOG_SHORT), f));
    }
    natural([f, e])
}

/// `ln(1 + f) * factor + small`
fn rebased<'a>(f: Val<'a>, factor: Wide<'a>, small: Val<'a>) -> Val<'a> {
    let (a, b) = excess(f);
    f.fma(factor.hi, (a * b).fma(factor.hi, f.fma(factor.lo, small)))
}

pub fn log2(x: Val) -> Val {
    if x.has_tables() {
        return by_table::log2(x);
    }
    let [f, e] = split(x);
    e + rebased(f, x.wide_constant(&LOG2_E), x.lit(0.0))
}

pub fn log10(x: Val) -> Val {
    let [f, e] = split(x);
    // Both parts are positive, so an infinite `e` gives no NaN.
    let per_octave = x.wide_constant(&LOG10_2);
    e.fma(per_octave.hi, rebased(f, x.wide_constant(&LOG10_E), e * per_octave.lo))
}

/// `[f, e]` of `1 + x`, without the sum's rounding error.
fn split_one_plus(x: Val) -> [Val; 2] {
    let sum = x + 1.0;
    let centred = centred_bits(sum);
    let scale = (x.lit(1.0).bits() - (centred & !x.fraction_mask())).as_float();
    let common = [x.fma(scale, scale - 1.0), signed_exponent(centred).to(x.ty())];
    let scale_is_abnormal = sum.is_outside(x.smallest_normal(), two_to(x.exponent_bias() - 2));
    scale_is_abnormal.rarely(common, || split_any(sum))
}

pub fn log1p(x: Val) -> Val {
    natural(split_one_plus(x)).copysign(x)
}

/// The logarithm of a positive finite number, with about ten more bits than its type has.
pub fn log_wide(x: Val) -> Wide {
    let [f, e] = split_positive(x);
    let half = f * 0.5;
    let recip = (half + 1.0).rough_recip();
    let u = f * recip;
    let u_error = (-u).fma(half, f - u) * recip;
    let square = u * u;
    let series = square.polynomial(&LOG_WIDE);
    let of_significand = if x.is_single() {
        Wide::ordered_sum(u, u * square * series)
    } else {
        // Exponents are large enough here to show the cubic term's rounding errors.
        let twelfth = x.wide_constant(&TWELFTH);
        let factor = Wide::ordered_sum(twelfth.hi, square.fma(series, twelfth.lo));
        let cubic = Wide::product(u, u) * u * factor;
        Wide::ordered_sum(u, cubic.hi).nudged(cubic.lo)
    };
    let of_significand = of_significand.nudged(u_error * square.fma(0.25, 1.0));
    (x.wide_constant(&LN_2) * e).plus_smaller(of_significand)
}

/// `ln(1 + near)`, but `ln 2a` once `a` is so large that the two agree.
fn log_of_root_sum<'a>(a: Val<'a>, near: Val<'a>) -> Val<'a> {
    let large = a.gt(two_to(60));
    let [f, e] = split_one_plus(large.select(a, near));
    natural([f, e.except(large, e + 1.0)])
}

pub fn asinh(x: Val) -> Val {
    let a = x.abs();
    let near = a.fma(a.over(a.fma(a, 1.0).sqrt() + 1.0), a);
    log_of_root_sum(a, near).copysign(x)
}

pub fn acosh(x: Val) -> Val {
    let t = x - 1.0;
    log_of_root_sum(x, t + t.fma(t, t + t).sqrt()).except(x.lt(1.0), NAN)
}

pub fn atanh(x: Val) -> Val {
    let a = x.abs();
    let twice = a + a;
    (natural(split_one_plus(twice.fma(a / (1.0 - a), twice).except(a.gt(1.0), NAN))) * 0.5)
        .copysign(x)
}
