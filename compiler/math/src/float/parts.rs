//! Exact functions that take a float apart or put one together.

use super::exp::Scaled;
use crate::expr::Val;
use crate::numbers::{INFINITY, NAN, two_to};
use zeolite_ir::Type;

/// The sign and exponent fields of a float's bits, as a signed `I32`.
pub fn signed_exponent(bits: Val) -> Val {
    // AVX2 can neither shift 64-bit integers with their sign nor convert them.
    match bits.ty() {
        Type::I64 => (bits >> 32).to(Type::I32).signed_shr(20),
        _ => bits.signed_shr(23),
    }
}

/// `a * 2^shift`, which is no denormal, and `shift` as a float; for `a ≥ 0`.
pub fn normalized(a: Val) -> (Val, Val) {
    let denormal = a.lt(a.smallest_normal());
    let shift = denormal.select(a.lit(f64::from(a.fraction_bits())), 0.0);
    (a.except(denormal, a * two_to(a.fraction_bits())), shift)
}

/// The significand, from 1 up to 2, and the exponent of a finite, non-zero magnitude.
pub fn significand_and_exponent(a: Val) -> (Val, Val) {
    let (normal, shift) = normalized(a);
    let significand = ((normal.bits() & a.fraction_mask()) | a.lit(1.0).bits()).as_float();
    (significand, signed_exponent(normal.bits()) - a.exponent_bias() - shift.to(Type::I32))
}

pub fn frexp(x: Val) -> [Val; 2] {
    let (significand, exponent) = significand_and_exponent(x.abs());
    let ordinary = x.is_finite() & x.ne(0.0);
    [ordinary.select((significand * 0.5).copysign(x), x), ordinary.select(exponent + 1, 0)]
}

pub fn ilogb(x: Val) -> Val {
    let (_, exponent) = significand_and_exponent(x.abs());
    x.is_finite().select(exponent, i32::MAX).except(x.eq(0.0), i32::MIN)
}

pub fn logb(x: Val) -> Val {
    let (_, exponent) = significand_and_exponent(x.abs());
    x.is_finite().select(exponent.to(x.ty()), x.abs()).except(x.eq(0.0), -INFINITY)
}

pub fn ldexp<'a>(x: Val<'a>, n: Val<'a>) -> Val<'a> {
    let [fraction, exponent] = frexp(x);
    let bias = x.exponent_bias();
    let reach = bias + 2 * x.fraction_bits();
    let total = (exponent + n.clamp(-4 * bias, 4 * bias)).clamp(-reach, reach);
    let exponent = (total + 2 * bias).to(x.ty().to_int());
    Scaled { fraction, exponent, n: total.to(x.ty()) }.value()
}

pub fn modf(x: Val) -> [Val; 2] {
    let whole = x.trunc();
    [(x - whole).except(whole.eq(x), 0.0).copysign(x), whole]
}

pub fn fract(x: Val) -> [Val; 2] {
    let whole = x.floor();
    let fraction = (x - whole).at_most(1.0 - x.epsilon() / 2.0);
    [fraction.except(x.eq(0.0) | x.abs().eq(INFINITY), x.lit(0.0).copysign(x)), whole]
}

/// To nearest, ties away from zero.
pub fn round(x: Val) -> Val {
    (x + x.lit(0.5 - x.epsilon() / 4.0).copysign(x)).trunc()
}

pub fn nextafter<'a>(x: Val<'a>, towards: Val<'a>) -> Val<'a> {
    let outwards = x.lt(towards) ^ x.sign_is_set();
    let next = outwards.select(x.bits() + 1, x.bits() - 1).as_float();
    let smallest = x.constant(x.ty(), 1).copysign(towards);
    let next = next.except(x.eq(0.0), smallest).except(x.eq(towards), towards);
    next.except(x.is_nan() | towards.is_nan(), NAN)
}

/// A quiet NaN that carries the code.
pub fn nan(code: Val) -> Val {
    let like = code.as_float();
    ((code & like.fraction_mask()) | like.lit(NAN).bits()).as_float()
}
