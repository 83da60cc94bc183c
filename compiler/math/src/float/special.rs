//! The error and gamma functions.

use super::by_table;
use super::exp::{Scaled, exp_moderate, exp_wide, exp_wide_within};
use super::log::{log, log_wide};
use super::trig::sinpi;
use crate::coefficients::{ERF_LARGE, ERF_SMALL, ERFC, INVERSE_PI, LOG_GAMMA, STIRLING_OFFSET};
use crate::control::repeat;
use crate::expr::Val;
use crate::numbers::{INFINITY, NAN, two_to};
use crate::wide::Wide;
use zeolite_ir::Type;

pub fn erf(x: Val) -> Val {
    if x.has_tables() && x.is_single() {
        return by_table::erf(x);
    }
    let a = x.abs().at_most(x.by_precision(4.0, 6.0));
    let small = a.fma((a * a).polynomial(&ERF_SMALL), a);
    let large = 1.0 - exp_moderate((a - 1.0).polynomial(&ERF_LARGE));
    a.lt(1.0).select(small, large).copysign(x)
}

pub fn erfc(x: Val) -> Val {
    let a = x.abs().at_most(x.by_precision(10.5, 28.0));
    let centre = x.by_precision(2.0, 4.0);
    let sum = a + centre;
    let (factor, gaussian) = if x.is_on_cpu() {
        // One division serves twice. The variable is half of the fitted one.
        let inverse = 1.0 / sum;
        let doubled = (0..).zip(x.numbers(&ERFC)).map(|(degree, term)| term * two_to(degree));
        let series = a.fma(inverse, -0.5).polynomial_of(&doubled.collect::<Vec<_>>());
        (series * inverse, exp_wide_within(Wide::product(a, -a)))
    } else {
        let factor = (a - centre).over(sum).polynomial(&ERFC).over(sum);
        (factor, exp_wide(Wide::product(a, -a)))
    };
    let tail = Scaled { fraction: gaussian.fraction * factor, ..gaussian }.value();
    tail.except(x.lt(0.0), 2.0 - tail).except(a.lt(x.epsilon() / 8.0), 1.0)
}

/// From here on, Stirling's series is exact to the last bit.
const STIRLING_FROM: f64 = 12.0;

/// `Γ(x)` is `e^exponent`, times `factor` or, where `divides`, over it.
struct Gamma<'a> {
    exponent: Wide<'a>,
    factor: Val<'a>,
    divides: Val<'a>,
}

impl<'a> Gamma<'a> {
    fn of(x: Val<'a>) -> Self {
        let a = x.abs();
        let large = a.ge(STIRLING_FROM);
        let (near, factor) = by_recurrence(x.except(large, 2.0));
        let [hi, lo, factor] = large.when([near, x.lit(0.0), factor], || {
            let Wide { hi, lo } = stirling(a);
            let reflected = (a * sinpi(x)).times(&INVERSE_PI);
            [hi.flip_sign(x.bits()), lo.flip_sign(x.bits()), x.lt(0.0).select(reflected, 1.0)]
        });
        Self { exponent: Wide { hi, lo }, factor, divides: x.lt(1.5) }
    }
}

/// `ln Γ(2 + r)` for the `r` that is a whole number away from `x`, and the product of the steps
/// between the two.
fn by_recurrence(x: Val) -> (Val, Val) {
    let r = x - x.round_even();
    let home = r + 2.0;
    let rising = x.lt(1.5);
    let steps = (x.round_even() - 2.0).abs();
    let first = rising.select(x, home);
    let [_, product] = repeat([x.lit(0.0), x.lit(1.0)], |[step, product]| {
        let next = step + 1.0;
        ([next, product.except(step.lt(steps), product * (first + step))], next.lt(steps))
    });
    (r * r.polynomial(&LOG_GAMMA), product.except(x.eq(0.0), x))
}

/// `ln Γ(a)` for a large `a`.
fn stirling(a: Val) -> Wide {
    let series =
        [1. / 12., -1. / 360., 1. / 1260., -1. / 1680., 1. / 1188., -691. / 360360., 1. / 156.];
    let series: Vec<_> = series[..a.by_precision(2, 7)].iter().map(|&term| a.lit(term)).collect();
    let recip = 1.0 / a;
    let offset = a.wide_constant(&STIRLING_OFFSET);
    let small = Wide::ordered_sum(offset.hi, (recip * recip).horner(&series).fma(recip, offset.lo));
    let log = log_wide(a);
    (Wide { hi: log.hi - 1.0, lo: log.lo } * (a - 0.5)).plus_smaller(small)
}

fn is_negative_integer(x: Val) -> Val {
    x.lt(0.0) & x.floor().eq(x)
}

pub fn tgamma(x: Val) -> Val {
    // Past this, the result is infinite or zero whatever the factor.
    let Gamma { exponent, factor, divides } = Gamma::of(x.at_most(200.0));
    let power = exp_wide(exponent);
    let fraction = divides.select(power.fraction / factor, power.fraction * factor);
    Scaled { fraction, ..power }.value().except(is_negative_integer(x), NAN)
}

/// `ln |Γ(x)|`, and the sign of `Γ(x)`: zero at its poles.
pub fn lgamma_r(x: Val) -> [Val; 2] {
    let Gamma { exponent, factor, divides } = Gamma::of(x);
    let of_factor = log(factor.abs());
    let of_factor = of_factor.except(divides, -of_factor);
    let value = exponent.hi + (of_factor + exponent.lo);
    let pole = is_negative_integer(x) | x.eq(0.0);
    let overflows = x.gt(STIRLING_FROM) & (x.eq(INFINITY) | !exponent.hi.is_finite());
    let sign = x.constant(Type::I32, 1).except(factor.lt(0.0), -1).except(pole, 0);
    [value.except(pole | overflows, INFINITY), sign]
}
