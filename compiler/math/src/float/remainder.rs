//! Exact remainders, by long division with a float for each digit.

use super::parts::significand_and_exponent;
use crate::control::repeat;
use crate::expr::Val;
use crate::numbers::{INFINITY, two_to};
use zeolite_ir::Type;

/// The low bits of the quotient that `remquo` must give.
const QUOTIENT_BITS: i32 = 7;

/// Remainder and quotient of magnitudes, where the quotient fits in a significand.
fn divide_once<'a>(a: Val<'a>, b: Val<'a>) -> [Val<'a>; 2] {
    let quotient = (a / b).floor();
    let rest = (-quotient).fma(b, a).except(a.lt(b), a);
    // The division may have rounded up to a whole number.
    let overshot = rest.lt(0.0);
    [rest.except(overshot, rest + b), quotient.except(overshot, quotient - 1.0)]
}

/// Remainder and quotient of any magnitudes; only the quotient's low bits are right.
fn divide<'a>(a: Val<'a>, b: Val<'a>) -> [Val<'a>; 2] {
    let reach = b * two_to(a.fraction_bits());
    let too_large = |a: Val<'a>| a.ge(reach) & a.lt(INFINITY) & b.gt(0.0);
    let [a] = too_large(a).rarely([a], || {
        let (significand, _) = significand_and_exponent(b);
        let step = significand * two_to(QUOTIENT_BITS + 2 - a.fraction_bits());
        repeat([a], |[a]| {
            // `b` times a power of two, large enough to leave the quotient's low bits alone.
            let multiple = (a.bits() & !a.fraction_mask()).as_float() * step;
            let [rest, _] = divide_once(a, multiple);
            ([rest], too_large(rest))
        })
    });
    divide_once(a, b)
}

pub fn fmod<'a>(x: Val<'a>, y: Val<'a>) -> Val<'a> {
    divide(x.abs(), y.abs())[0].copysign(x)
}

pub fn remquo<'a>(x: Val<'a>, y: Val<'a>) -> [Val<'a>; 2] {
    let b = y.abs();
    let [rest, quotient] = divide(x.abs(), b);
    let quotient = (quotient + two_to(x.fraction_bits())).bits().to(Type::I32);
    let beyond = b - rest;
    let round_up = rest.gt(beyond) | (rest.eq(beyond) & quotient.has(1));
    let quotient = (quotient + round_up.to(Type::I32)) & ((1 << QUOTIENT_BITS) - 1);
    let quotient = quotient.except(x.sign_is_set() ^ y.sign_is_set(), -quotient);
    [rest.except(round_up, -beyond).flip_sign(x.bits()), quotient.except(rest.is_nan(), 0)]
}
