//! Exponentials and hyperbolic functions, from `e^x = 2^n e^r` with a small `r`.

use super::by_table;
use crate::coefficients::{EXP, EXP2, EXP10, EXPM1, LN_2, LOG2_10, LOG2_E, LOG10_2, SINH, TANH};
use crate::cpu_coefficients::{EXP_SHORT, EXP_STEP, EXP2_SHORT, EXPM1_SHORT};
use crate::expr::Val;
use crate::numbers::{Numbers, two_to};
use crate::wide::Wide;
use std::f64::consts;
use zeolite_abi::Target;
use zeolite_ir::{Type, UnOp};

/// `fraction * 2^n`, where `2^n` alone may be out of range.
#[derive(Clone, Copy)]
pub struct Scaled<'a> {
    pub fraction: Val<'a>,
    /// The low bits are `n` plus twice the exponent bias.
    pub exponent: Val<'a>,
    /// As a float, for a device that [has tables](Val::has_tables) and needs no `exponent`.
    pub n: Val<'a>,
}

impl<'a> Scaled<'a> {
    /// Scales in two steps, so that only the last overflows or rounds to a denormal.
    pub fn value(self) -> Val<'a> {
        if self.n.has_tables() {
            return self.fraction.scale(self.n);
        }
        let first = (self.exponent >> 1).power_of_two();
        let second = (self.exponent.power_of_two().bits() - first.bits()).as_float();
        self.fraction * first * second
    }
}

/// The argument at which `n` reaches the end of what [`Scaled`] holds. At the low end both scale
/// factors are zero, which spares a CPU the slow path of an underflow.
fn limit(x: Val, log2_base: f64) -> f64 {
    f64::from(2 * x.exponent_bias()) / log2_base
}

fn limited(x: Val, log2_base: f64) -> Val {
    x.at_least(-limit(x, log2_base)).at_most(limit(x, log2_base))
}

fn exp_near_zero(r: Val) -> Val {
    r.polynomial(&EXP).fma(r, 1.0).fma(r, 1.0)
}

/// `e^x`, with `n + bias` in the exponent's low bits.
fn reduced_exp(x: Val, bias: i32) -> Scaled {
    let (n, exponent) = x.nearest_multiple(consts::LOG2_E, bias);
    Scaled { fraction: exp_near_zero(x.minus_multiple(n, &LN_2, 2)), exponent, n }
}

/// The same, with an error of about 2 ulp in single precision. It subtracts so many `parts` of ln 2.
fn rough_exp(x: Val, bias: i32, parts: usize) -> Scaled {
    let (n, exponent) = x.nearest_multiple(consts::LOG2_E, bias);
    let r = x.minus_multiple(n, &LN_2, parts);
    Scaled { fraction: r.polynomial(&EXP_SHORT).fma(r, 1.0), exponent, n }
}

/// The instruction gets what is left once a normal power of two is taken out, so that it neither
/// loses the argument's low bits nor flushes a denormal result.
fn by_instruction<'a>(x: Val<'a>, log2_base: Option<&Numbers>) -> Val<'a> {
    let log2_base = log2_base.map(|constant| x.wide_constant(constant));
    let shifter = x.shifter(x.exponent_bias());
    // The power's place between -126 and 126. Clamping to the range from 0 to 1 is free.
    let slope = log2_base.map_or(x.lit(1.0), |factor| factor.hi) * (1.0 / 252.0);
    let shifted = x.fma(slope, 0.5).clamp(0.0, 1.0).fma(252.0, shifter - 126.0);
    let minus_n = shifter - shifted;
    let rest =
        log2_base.map_or_else(|| x + minus_n, |factor| x.fma(factor.lo, x.fma(factor.hi, minus_n)));
    rest.unary(UnOp::ApproxExp2) * shifted.bits().power_of_two()
}

pub fn exp(x: Val) -> Val {
    if x.has_precise_transcendentals() {
        return by_instruction(x, Some(&LOG2_E));
    }
    if x.has_tables() {
        return by_table::exp(x);
    }
    if x.is_on_cpu() {
        return rough_exp(limited(x, consts::LOG2_E), 2 * x.exponent_bias(), 2).value();
    }
    let anywhere = || reduced_exp(limited(x, consts::LOG2_E), 2 * x.exponent_bias()).value();
    if x.is_single() || !matches!(x.target(), Target::Nvidia { .. }) {
        return anywhere();
    }
    // Comparing, selecting and scaling doubles costs a GPU more than a branch and integers do.
    let Scaled { fraction, exponent, .. } = reduced_exp(x, 0);
    let moderate = fraction.times_power_of_two(exponent);
    let high = (x.bits() >> 32).resize(Type::I32, false) & i32::MAX;
    high.ge((708f64.to_bits() >> 32) as i32).rarely([moderate], || [anywhere()])[0]
}

pub fn exp2(x: Val) -> Val {
    if x.has_precise_transcendentals() {
        return by_instruction(x, None);
    }
    if x.has_tables() {
        return by_table::exp2(x);
    }
    let x = limited(x, 1.0);
    let (n, exponent) = x.nearest_multiple(1.0, 2 * x.exponent_bias());
    let r = x - n;
    let polynomial = if x.is_on_cpu() { &EXP2_SHORT } else { &EXP2 };
    Scaled { fraction: r.polynomial(polynomial).fma(r, 1.0), exponent, n }.value()
}

pub fn exp10(x: Val) -> Val {
    if x.has_precise_transcendentals() {
        return by_instruction(x, Some(&LOG2_10));
    }
    let x = limited(x, consts::LOG2_10);
    let (n, exponent) = x.nearest_multiple(consts::LOG2_10, 2 * x.exponent_bias());
    let r = x.minus_multiple(n, &LOG10_2, 2);
    Scaled { fraction: r.polynomial(&EXP10).fma(r, 1.0), exponent, n }.value()
}

/// `x.lo` may be anything where `x.hi` is out of range.
pub fn exp_wide(x: Wide) -> Scaled {
    let hi = limited(x.hi, consts::LOG2_E);
    exp_wide_within(Wide { hi, lo: hi.eq(x.hi).select(x.lo, 0.0) })
}

/// For an `x` whose power [`Scaled`] holds.
pub fn exp_wide_within(Wide { hi, lo }: Wide) -> Scaled {
    let rest_after = |n| {
        let ln_2 = hi.wide_constant(&LN_2);
        Val::fma(n, -ln_2.hi, hi) + n.fma(-ln_2.lo, lo)
    };
    if hi.has_tables() && !hi.is_single() {
        let (n, step) = by_table::nearest_step(hi, consts::LOG2_E, 1.0);
        let fraction = by_table::power_near_step(step, rest_after(n), &EXP_STEP);
        return Scaled { fraction, exponent: step.bits(), n };
    }
    let (n, exponent) = hi.nearest_multiple(consts::LOG2_E, 2 * hi.exponent_bias());
    Scaled { fraction: exp_near_zero(rest_after(n)), exponent, n }
}

/// `e^x` where that is a normal number, for callers that damp its error.
pub fn exp_moderate(x: Val) -> Val {
    if x.has_precise_transcendentals() {
        return (x * consts::LOG2_E).unary(UnOp::ApproxExp2);
    }
    if x.has_tables() {
        return by_table::exp_moderate(x);
    }
    let bias = x.exponent_bias();
    let power = if x.is_on_cpu() { rough_exp(x, bias, 1) } else { reduced_exp(x, bias) };
    power.fraction * power.exponent.power_of_two()
}

pub fn expm1(x: Val) -> Val {
    // Just past overflow. The work is on half the result, since 2^n itself overflows sooner.
    let highest = (f64::from(x.exponent_bias()) + 1.25) * consts::LN_2;
    let limited = x.at_least(-50.0).at_most(highest);
    let (n, exponent) = limited.nearest_multiple(consts::LOG2_E, x.exponent_bias() - 1);
    let r = limited.minus_multiple(n, &LN_2, 2);
    let near_zero = (r * r).fma(r.polynomial(&EXPM1), r);
    let half_scale = exponent.power_of_two();
    let half = half_scale.fma(near_zero, half_scale - 0.5);
    (half + half).except(x.abs().lt(x.epsilon() / 4.0), x)
}

/// `e^a / 2` and `e^-a / 2`, for `a ≥ 0`.
fn half_exponentials(a: Val) -> (Val, Val) {
    let a = a.at_most(limit(a, consts::LOG2_E));
    let half = reduced_exp(a, 2 * a.exponent_bias() - 1);
    let rising = Scaled { n: half.n - 1.0, ..half }.value();
    (rising, a.lit(0.25).over(rising.at_most(two_to(60))))
}

pub fn cosh(x: Val) -> Val {
    let (rising, falling) = half_exponentials(x.abs());
    rising + falling
}

pub fn sinh(x: Val) -> Val {
    let a = x.abs();
    let (rising, falling) = half_exponentials(a);
    a.lt(1.0).select(a.odd_series(a * a, &SINH), rising - falling).copysign(x)
}

pub fn tanh(x: Val) -> Val {
    let a = x.abs().at_most(20.0);
    if x.is_on_cpu() {
        // One formula for all arguments: (e^2a - 1) / (e^2a + 1).
        let (n, exponent) = a.nearest_multiple(2.0 * consts::LOG2_E, x.exponent_bias());
        let r = (a + a).minus_multiple(n, &LN_2, x.by_precision(1, 2));
        let scale = exponent.power_of_two();
        let excess = scale.fma((r * r).fma(r.polynomial(&EXPM1_SHORT), r), scale - 1.0);
        return (excess / (excess + 2.0)).copysign(x);
    }
    let large = (exp_moderate(a + a) + 1.0).rough_recip().fma(-2.0, 1.0);
    a.lt(0.625).select(a.odd_series(a * a, &TANH), large).copysign(x)
}
