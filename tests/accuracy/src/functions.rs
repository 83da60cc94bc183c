//! Each function's promised error and its exact value.

use crate::Kind::{self, Float, Int};
use crate::real::Real;
use crate::{Function, inputs};
use std::f64::consts::PI;
use zeolite_ir::Type;
use zeolite_ir::eval::{float_bits, float_value};

/// Correctly rounded.
const ROUNDED: f64 = 0.5;

fn function(
    name: &'static str,
    (params, results): (&'static [Kind], &'static [Kind]),
    bound: f64,
    reference: impl Fn(Type, &[f64]) -> Vec<Real> + 'static,
) -> Function {
    let (covers, reference) = (|_: &[f64]| true, Box::new(reference));
    Function {
        name,
        params,
        results,
        relaxed: false,
        bound,
        least_magnitude: 0.0,
        covers,
        reference,
    }
}

/// The function that MPFR knows as `mpfr`.
fn unary(name: &'static str, mpfr: &'static str, bound: f64) -> Function {
    function(name, (&[Float], &[Float]), bound, move |_, x| vec![Real::new(x[0]).unary(mpfr)])
}

fn binary(name: &'static str, mpfr: &'static str, bound: f64) -> Function {
    function(name, (&[Float, Float], &[Float]), bound, move |_, x| {
        vec![Real::new(x[0]).binary(mpfr, &Real::new(x[1]))]
    })
}

fn with_integer(name: &'static str, mpfr: &'static str, bound: f64) -> Function {
    function(name, (&[Float, Int], &[Float]), bound, move |_, x| {
        vec![Real::new(x[0]).with_integer(mpfr, x[1] as i64)]
    })
}

/// A function whose results a double holds exactly.
fn exact<const N: usize>(
    name: &'static str,
    shape: (&'static [Kind], &'static [Kind]),
    reference: fn(Type, &[f64]) -> [f64; N],
) -> Function {
    function(name, shape, ROUNDED, move |ty, x| reference(ty, x).map(Real::new).into())
}

/// The functions that every precision has.
pub fn functions() -> Vec<Function> {
    let same_name = [
        ("acos", 2.0),
        ("acosh", 3.0),
        ("acospi", 3.0),
        ("asin", 2.0),
        ("asinh", 3.0),
        ("asinpi", 3.0),
        ("atan", 2.0),
        ("atanh", 3.0),
        ("atanpi", 3.0),
        ("cbrt", 1.0),
        ("cos", 2.0),
        ("cosh", 2.0),
        ("cospi", 2.0),
        ("erf", 2.0),
        ("erfc", 6.0),
        ("exp", 3.0),
        ("exp10", 3.0),
        ("exp2", 3.0),
        ("expm1", 2.0),
        ("log", 1.5),
        ("log10", 2.0),
        ("log1p", 2.0),
        ("log2", 2.0),
        ("sin", 2.0),
        ("sinh", 2.0),
        ("sinpi", 2.0),
        ("tan", 4.0),
        ("tanh", 3.0),
        ("tanpi", 4.0),
    ];
    let mut all: Vec<_> = same_name.map(|(name, bound)| unary(name, name, bound)).into();
    all.extend([
        unary("tgamma", "gamma", 8.0),
        unary("ceil", "rint_ceil", ROUNDED),
        unary("floor", "rint_floor", ROUNDED),
        unary("rint", "rint_roundeven", ROUNDED),
        unary("round", "rint_round", ROUNDED),
        unary("trunc", "rint_trunc", ROUNDED),
        unary("fabs", "abs", ROUNDED),
        unary("sqrt", "sqrt", 3.0),
        binary("atan2", "atan2", 3.0),
        binary("atan2pi", "atan2pi", 4.0),
        binary("fdim", "dim", ROUNDED),
        binary("fmod", "fmod", ROUNDED),
        binary("hypot", "hypot", 1.5),
        binary("pow", "pow", 5.0),
        binary("remainder", "remainder", ROUNDED),
        with_integer("ldexp", "mul_2si", ROUNDED),
        with_integer("pown", "pow_si", 5.0),
        with_integer("rootn", "rootn_si", 2.0),
    ]);
    all.extend(composed());
    all.extend(exact_functions());
    all
}

fn rsqrt(name: &'static str, bound: f64) -> Function {
    function(name, (&[Float], &[Float]), bound, |_, x| {
        vec![Real::new(1.0).binary("div", &Real::new(x[0]).unary("sqrt"))]
    })
}

fn composed() -> [Function; 7] {
    let lgamma =
        function("lgamma", (&[Float], &[Float]), 8.0, |_, x| vec![Real::new(x[0]).lgamma().0]);
    let lgamma_r = function("lgamma_r", (&[Float], &[Float, Int]), 16.0, |_, x| {
        let (value, sign) = Real::new(x[0]).lgamma();
        let at_pole = x[0] <= 0.0 && x[0].fract() == 0.0;
        let sign = if at_pole { 0.0 } else { f64::from(sign) };
        vec![value, Real::new(if x[0].is_finite() { sign } else { f64::NAN })]
    });
    [
        rsqrt("rsqrt", 2.0),
        Function { covers: |x| x[0] > 0.0, ..lgamma },
        Function { least_magnitude: 1.0, ..lgamma_r },
        function("powr", (&[Float, Float], &[Float]), 5.0, |_, x| {
            // MPFR gives 1 for powr(1, NaN), and OpenCL a NaN.
            let base = if x[1].is_nan() { x[1] } else { x[0] };
            vec![Real::new(base).binary("powr", &Real::new(x[1]))]
        }),
        function("sincos", (&[Float], &[Float, Float]), 2.0, |_, x| {
            ["sin", "cos"].map(|name| Real::new(x[0]).unary(name)).into()
        }),
        function("remquo", (&[Float, Float], &[Float, Int]), ROUNDED, |_, x| {
            let (rest, quotient) = Real::new(x[0]).remquo(&Real::new(x[1]));
            let quotient = if rest.to_f64().is_nan() { 0 } else { quotient % 128 };
            vec![rest, Real::new(quotient as f64)]
        }),
        function("fma", (&[Float; 3], &[Float]), ROUNDED, |_, x| {
            let product = Real::new(x[0]).binary("mul", &Real::new(x[1]));
            vec![product.binary("add", &Real::new(x[2]))]
        }),
    ]
}

fn exponent(x: f64) -> Option<i64> {
    Real::new(x).log2()
}

fn exact_functions() -> [Function; 10] {
    const TWO: (&[Kind], &[Kind]) = (&[Float, Float], &[Float]);
    // Of two zeros, either may be the larger.
    let choosing = |function| Function { covers: |x| x != [0.0, 0.0], ..function };
    [
        choosing(exact("fmax", TWO, |_, x| [x[0].max(x[1])])),
        choosing(exact("minmag", TWO, |_, x| [by_magnitude(x, |a, b| a < b, f64::min)])),
        choosing(exact("maxmag", TWO, |_, x| [by_magnitude(x, |a, b| a > b, f64::max)])),
        exact("copysign", TWO, |_, x| [x[0].copysign(x[1])]),
        exact("nextafter", TWO, |ty, x| [nextafter(ty, x[0], x[1])]),
        exact("logb", (&[Float], &[Float]), |_, x| {
            [exponent(x[0]).map_or(x[0].abs().ln(), |exponent| exponent as f64)]
        }),
        exact("ilogb", (&[Float], &[Int]), |_, x| {
            let extreme = if x[0] == 0.0 { i32::MIN } else { i32::MAX };
            [exponent(x[0]).unwrap_or(extreme.into()) as f64]
        }),
        exact("frexp", (&[Float], &[Float, Int]), |_, x| {
            let exponent = exponent(x[0]).map_or(0, |exponent| exponent + 1);
            [Real::new(x[0]).with_integer("mul_2si", -exponent).to_f64(), exponent as f64]
        }),
        exact("modf", (&[Float], &[Float, Float]), |_, x| {
            [(if x[0].is_infinite() { 0.0 } else { x[0].fract() }).copysign(x[0]), x[0].trunc()]
        }),
        exact("fract", (&[Float], &[Float, Float]), |ty, x| [fract(ty, x[0]), x[0].floor()]),
    ]
}

fn by_magnitude(x: &[f64], wins: fn(f64, f64) -> bool, tie: fn(f64, f64) -> f64) -> f64 {
    let winner = [0, 1].into_iter().find(|&index| wins(x[index].abs(), x[1 - index].abs()));
    winner.map_or(tie(x[0], x[1]), |index| x[index])
}

fn nextafter(ty: Type, x: f64, towards: f64) -> f64 {
    match x.partial_cmp(&towards) {
        None => f64::NAN,
        Some(std::cmp::Ordering::Equal) => towards,
        _ if x == 0.0 => float_value(ty, 1).copysign(towards),
        _ if (towards > x) == (x > 0.0) => float_value(ty, float_bits(ty, x) + 1),
        _ => float_value(ty, float_bits(ty, x) - 1),
    }
}

fn fract(ty: Type, x: f64) -> f64 {
    if x == 0.0 || x.is_infinite() {
        return 0f64.copysign(x);
    }
    (x - x.floor()).clamp(0.0, 1.0 - 0.5f64.powi(inputs::format(ty).0 as i32 + 1))
}

/// Single precision's `native_` functions and relaxed forms, on the ranges that they are for.
pub fn fast_functions() -> Vec<Function> {
    let absolute = |function| Function { least_magnitude: 1.0, ..function };
    let angle = |function| Function { covers: |x| x[0].abs() <= PI, ..absolute(function) };
    let exponent = |function| Function { covers: |x| x[0].abs() <= 10.0, ..function };
    let positive = |function| Function { covers: |x| (1e-37..1e37).contains(&x[0]), ..function };
    let power = |function| Function {
        covers: |x| (0.01..100.0).contains(&x[0]) && x[1].abs() < 10.0,
        ..function
    };
    let relaxed = |function| Function { relaxed: true, ..function };
    vec![
        angle(unary("native_sin", "sin", 16.0)),
        angle(unary("native_cos", "cos", 16.0)),
        exponent(unary("native_exp", "exp", 23.0)),
        exponent(unary("native_exp2", "exp2", 3.0)),
        exponent(unary("native_exp10", "exp10", 64.0)),
        positive(absolute(unary("native_log", "log", 4.0))),
        positive(absolute(unary("native_log2", "log2", 4.0))),
        positive(absolute(unary("native_log10", "log10", 4.0))),
        positive(unary("native_sqrt", "sqrt", 5.0)),
        positive(rsqrt("native_rsqrt", 5.0)),
        power(binary("native_powr", "powr", 256.0)),
        relaxed(angle(unary("sin", "sin", 16.0))),
        relaxed(angle(unary("cos", "cos", 16.0))),
        relaxed(exponent(unary("exp", "exp", 23.0))),
        relaxed(positive(absolute(unary("log", "log", 4.0)))),
        relaxed(positive(rsqrt("rsqrt", 5.0))),
        relaxed(power(binary("pow", "pow", 256.0))),
    ]
}
