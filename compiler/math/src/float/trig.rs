//! Sine, cosine and tangent, of radians and of half turns.

use crate::coefficients::{COS, HALF_PI, PI, SIN, TAN, TWO_OVER_PI};
use crate::control::repeat;
use crate::cpu_coefficients::{POSITIVE_PI, SIN_QUADRANT};
use crate::expr::Val;
use crate::numbers::{INFINITY, two_to};
use crate::wide::Wide;
use std::f64::consts;
use zeolite_abi::{CpuIsa, CpuTarget, Target};
use zeolite_ir::Type;

/// The suffix for a sine or cosine whose caller also wants the other.
pub const PAIRED: &str = "paired";

/// A positive angle, as quarter turns and at most π/4 more or less.
#[derive(Clone, Copy)]
struct Angle<'a> {
    /// An integer of the float's size, whose low two bits count.
    quadrant: Val<'a>,
    rest: Val<'a>,
}

impl<'a> Angle<'a> {
    /// Applies `function` to `a` radians. The common path has no join before its result, so that
    /// a sine and a cosine of one angle merge into little more than one of them.
    fn apply<const N: usize>(a: Val<'a>, function: fn(Self) -> [Val<'a>; N]) -> [Val<'a>; N] {
        let (n, quadrant) = a.nearest_multiple(consts::FRAC_2_PI, 0);
        let common = function(Self { quadrant, rest: a.minus_multiple(n, &HALF_PI, 3) });
        is_huge(a).rarely(common, || function(reduce_huge(a)))
    }

    fn of_half_turns(a: Val<'a>) -> Self {
        let within_turn = (a * 0.5).floor().fma(-2.0, a);
        let (n, quadrant) = within_turn.nearest_multiple(2.0, 0);
        Self { quadrant, rest: n.fma(-0.5, within_turn).times(&PI) }
    }

    fn sine(self) -> Val<'a> {
        let (is_odd, sin, cos) = self.parts();
        is_odd.select(cos, sin).flip_sign(self.sign_of_sine(self.quadrant))
    }

    fn cosine(self) -> Val<'a> {
        let (is_odd, sin, cos) = self.parts();
        is_odd.select(sin, cos).flip_sign(self.sign_of_sine(self.quadrant + 1))
    }

    /// Has its top bit set in the second half of a turn.
    fn sign_of_sine(self, quadrant: Val<'a>) -> Val<'a> {
        quadrant << (self.rest.ty().bits() - 2)
    }

    /// Whether the quadrant is odd, and the sine and the cosine of the rest.
    fn parts(self) -> (Val<'a>, Val<'a>, Val<'a>) {
        let (r, square) = (self.rest, self.rest * self.rest);
        let (sin, cos) = (r.odd_series(square, &SIN), square.polynomial(&COS).fma(square, 1.0));
        let top = r.ty().bits() - 1;
        // AVX2 selects by the sign bit. Either test serves a sine and a cosine of one angle.
        let is_odd = match r.target() {
            Target::Cpu(CpuTarget { isa: CpuIsa::Avx2, .. }) => (self.quadrant << top).lt(0),
            _ => self.quadrant.has(1),
        };
        (is_odd, sin, cos)
    }

    fn tangent(self) -> Val<'a> {
        let tan = self.rest.odd_series(self.rest * self.rest, &TAN);
        tan.except(self.quadrant.has(1), tan.lit(-1.0).over(tan))
    }
}

/// Whether three parts of π are too few to reduce this positive angle.
fn is_huge(a: Val) -> Val {
    a.gt(two_to(a.by_precision(17, 40)))
}

/// Payne and Hanek's reduction: multiplies by 2/π one digit at a time, exactly, and drops whole
/// turns as they appear. The rest of infinity is NaN.
fn reduce_huge(a: Val) -> Angle {
    const DIGIT_BITS: i32 = 24;
    let x = a.to(Type::F64);
    let zero = x.lit(0.0);
    let (first, digits) = if a.is_single() {
        (a.constant(Type::I32, 0), 8)
    } else {
        // Digits before this one would add only whole turns.
        let exponent = (x.bits() >> 52).to(Type::I32) - 1023;
        (((exponent - 54).max(0) * (65536 / DIGIT_BITS)) >> 16, 10)
    };
    let scale = (first.lit(1023) - first * DIGIT_BITS).to(Type::I64).power_of_two();
    let start = [first.lit(0), x * scale, zero, zero, zero];
    let [_, _, quarters, hi, lo] = repeat(start, |[count, x, mut quarters, mut hi, mut lo]| {
        let x = x * two_to(-DIGIT_BITS);
        let digit = (first + count).look_up("two_over_pi", &TWO_OVER_PI).to(Type::F64);
        let product = Wide::product(x, digit);
        for &term in &[product.hi, product.lo][..a.by_precision(1, 2)] {
            let sum = Wide::sum(hi, (term * 0.25).round_even().fma(-4.0, term));
            let whole = sum.hi.round_even();
            (quarters, hi) = (quarters + whole, sum.hi - whole);
            lo = if a.is_single() { lo } else { lo + sum.lo };
        }
        let count = count + 1;
        ([count, x, quarters, hi, lo], count.lt(digits))
    });
    let rest = (Wide { hi, lo } * x.wide_constant(&HALF_PI)).rounded();
    Angle { quadrant: quarters.to(a.ty()).nearest_multiple(1.0, 0).1, rest: rest.to(a.ty()) }
}

pub fn sincos(x: Val) -> [Val; 2] {
    let [sin, cos] = Angle::apply(x.abs(), |angle| [angle.sine(), angle.cosine()]);
    [sin.flip_sign(x.bits()), cos]
}

fn sin_by_octant(x: Val) -> Val {
    Angle::apply(x.abs(), |angle| [angle.sine()])[0].flip_sign(x.bits())
}

fn cos_by_octant(x: Val) -> Val {
    Angle::apply(x.abs(), |angle| [angle.cosine()])[0]
}

/// The function of this name, in the form that shares most of its work with the other.
pub fn of_pair<'a>(name: &str, x: Val<'a>) -> Option<Val<'a>> {
    match name {
        "sin" => Some(sin_by_octant(x)),
        "cos" => Some(cos_by_octant(x)),
        _ => None,
    }
}

/// The sine of at most π/2, negated where `parity` is odd. Vector lanes would work out the
/// polynomials of both octants, and this one is shorter than the two.
fn sine_of_quadrant<'a>(r: Val<'a>, parity: Val<'a>) -> Val<'a> {
    let (square, r) = (r * r, r.flip_sign(parity << (r.ty().bits() - 1)));
    // In one chain, the rounding errors would let the result exceed 1.
    let terms = r.numbers(&SIN_QUADRANT);
    square.fma(terms[0], square * square * square.horner(&terms[1..])).fma(r, r)
}

pub fn sin(x: Val) -> Val {
    if !x.is_on_cpu() {
        return sin_by_octant(x);
    }
    let (n, parity) = x.nearest_multiple(consts::FRAC_1_PI, 0);
    // A negative part would turn -0 into +0.
    let common = sine_of_quadrant(x.minus_multiple(n, &POSITIVE_PI, 3), parity);
    is_huge(x.abs()).rarely([common], || [reduce_huge(x.abs()).sine().flip_sign(x.bits())])[0]
}

pub fn cos(x: Val) -> Val {
    if !x.is_on_cpu() {
        return cos_by_octant(x);
    }
    // Halves fit below this power of two, and only integers from it on.
    let (a, whole) = (x.abs(), 1.0 / x.epsilon());
    let shifted = a.fma(consts::FRAC_1_PI, whole - 0.5).at_least(whole);
    let minus_zero_crossing = (whole - 0.5) - shifted;
    let r = (-a).minus_multiple(minus_zero_crossing, &PI, 3);
    let common = sine_of_quadrant(r, shifted.bits());
    is_huge(a).rarely([common], || [reduce_huge(a).cosine()])[0]
}

pub fn tan(x: Val) -> Val {
    Angle::apply(x.abs(), |angle| [angle.tangent()])[0].flip_sign(x.bits())
}

// Below, adding zero turns -0 into +0.

pub fn sinpi(x: Val) -> Val {
    (Angle::of_half_turns(x.abs()).sine() + 0.0).flip_sign(x.bits())
}

pub fn cospi(x: Val) -> Val {
    Angle::of_half_turns(x.abs()).cosine() + 0.0
}

pub fn tanpi(x: Val) -> Val {
    let angle = Angle::of_half_turns(x.abs());
    let on_axis = angle.quadrant.has(1).select(x.lit(INFINITY), 0.0);
    let on_axis = on_axis.except(angle.quadrant.has(2), -on_axis);
    angle.tangent().except(angle.rest.eq(0.0), on_axis).flip_sign(x.bits())
}
