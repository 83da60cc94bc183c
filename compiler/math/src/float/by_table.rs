//! The forms for AVX-512, which holds a table in two registers and takes floats apart in one
//! instruction. Those instructions also give the special values, so nothing here branches.

use crate::coefficients::LN_2;
use crate::cpu_coefficients::*;
use crate::expr::Val;
use crate::numbers::{Numbers, Tables};
use std::f64::consts;
use zeolite_ir::{Op, Type};

/// A number rounded to a step of a table that spans `span`, and a float whose low bits count
/// those steps.
pub fn nearest_step<'a>(x: Val<'a>, factor: f64, span: f64) -> (Val<'a>, Val<'a>) {
    let shifter = x.shifter(0) * span / x.table_size();
    let shifted = if factor == 1.0 { x + shifter } else { x.fma(factor, shifter) };
    (shifted - shifter, shifted)
}

/// `2^(j/N) (1 + r P(r))`. The polynomial's degree is even, so it stays positive for the huge `r`
/// of a huge argument.
pub fn power_near_step<'a>(step: Val<'a>, r: Val<'a>, polynomial: &Numbers) -> Val<'a> {
    let power = step.entry_of(&POWERS);
    (power * r).fma(r.polynomial(polynomial), power)
}

/// `2^(j/N + r)`, to little more than its rounding error.
pub fn precise_power_near_step<'a>(step: Val<'a>, r: Val<'a>) -> Val<'a> {
    let power = step.entry_of(&POWERS);
    power.fma(r.fma(r.polynomial(&EXP2_STEP_LONG), step.entry_of(&POWERS_ERROR)), power)
}

/// A mask gives the zeros of arguments far below the range, which spares the slow path of an
/// underflow.
fn unless_vanishing<'a>(x: Val<'a>, log2_base: f64, power: Val<'a>) -> Val<'a> {
    let vanishing = -f64::from(x.exponent_bias() + x.fraction_bits() + 1) / log2_base;
    power.except(x.lt(vanishing), 0.0)
}

/// `e^x` where that does not underflow.
pub fn exp_moderate(x: Val) -> Val {
    let (n, step) = nearest_step(x, consts::LOG2_E, 1.0);
    power_near_step(step, x.minus_multiple(n, &LN_2, 2), &EXP_STEP).scale(n)
}

pub fn exp(x: Val) -> Val {
    unless_vanishing(x, consts::LOG2_E, exp_moderate(x))
}

pub fn exp2(x: Val) -> Val {
    let (n, step) = nearest_step(x, 1.0, 1.0);
    unless_vanishing(x, 1.0, power_near_step(step, x - n, &EXP2_STEP).scale(n))
}

/// `x` as `2^exponent (1 + r) / inverse`, with the inverse that `step` picks from a table.
pub struct Reduced<'a> {
    pub exponent: Val<'a>,
    pub step: Val<'a>,
    pub r: Val<'a>,
}

impl<'a> Reduced<'a> {
    /// The steps end at 1 and at 2, so `r` is exact on both sides of a power of two.
    pub fn of(x: Val<'a>, inverses: &'static Tables) -> Self {
        let significand = x.apply(Op::Significand, x.ty(), &[]);
        let step = significand.fma(x.table_size() - 1.0, x.shifter(0));
        let r = significand.fma(step.entry_of(inverses), -1.0);
        Self { exponent: x.apply(Op::Exponent, x.ty(), &[]), step, r }
    }
}

pub fn log(x: Val) -> Val {
    let Reduced { exponent, step, r } = Reduced::of(x, &LOG_INVERSES);
    let near_one = (r * r).fma(r.polynomial(&LOG_STEP), r);
    let of_step = step.entry_of(&LOG_VALUES);
    if x.is_single() {
        return exponent.fma(consts::LN_2, of_step) + near_one;
    }
    // That sum's first rounding can cost a whole ulp, as it never does with the table for singles.
    let is_high = of_step.gt(consts::LN_2 / 2.0);
    let of_step = of_step.except(is_high, of_step - consts::LN_2);
    exponent.except(is_high, exponent + 1.0).fma(consts::LN_2, of_step + near_one)
}

pub fn log2(x: Val) -> Val {
    let Reduced { exponent, step, r } = Reduced::of(x, &LOG2_INVERSES);
    r.fma(r.polynomial(&LOG2_STEP), exponent + step.entry_of(&LOG2_VALUES))
}

/// In single precision. The pieces hold only a correction, which keeps their rounding errors small.
pub fn erf(x: Val) -> Val {
    let a = x.abs().at_most(3.9375 - 1.0 / 1024.0);
    let (centre, step) = nearest_step(a, 1.0, 4.0);
    let term = |table| step.bits().apply(Op::Lookup(table), Type::F32, &[]);
    let terms: Vec<_> = ERF_PIECES.iter().map(term).collect();
    (a.at_most(15.0 / 16.0) + (a - centre).horner(&terms)).copysign(x)
}
