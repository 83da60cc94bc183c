//! Single precision with speed before accuracy: `native_*`, and relaxed math.

use super::{by_table, exp, log, power};
use crate::coefficients::{PI, SIN_HALF_TURN};
use crate::cpu_coefficients::EXP2_SHORT;
use crate::expr::Val;
use std::f64::consts;
use zeolite_abi::{CpuIsa, CpuTarget, CpuVendor, Target};
use zeolite_ir::{FloatFlags, UnOp};

/// A division or square root may be about 3 ulp out.
pub const APPROXIMATE: FloatFlags =
    FloatFlags { contract: false, approximate: true, relaxed: false };
const RELAXED: FloatFlags = FloatFlags { relaxed: true, ..APPROXIMATE };

/// The `native_` function of this name.
pub fn native<'a>(name: &str, args: &[Val<'a>]) -> Option<Val<'a>> {
    Some(match (name, args) {
        ("sin", &[x]) => sin(x),
        ("cos", &[x]) => cos(x),
        ("tan", &[x]) => (sin(x) / cos(x)).allowing(RELAXED),
        ("exp", &[x]) => exp2(x * consts::LOG2_E),
        ("exp2", &[x]) => exp2(x),
        ("exp10", &[x]) => exp2(x * consts::LOG2_10),
        ("log", &[x]) if x.has_transcendentals() => log2(x) * consts::LN_2,
        ("log", &[x]) => log::log(x),
        ("log2", &[x]) => log2(x),
        ("log10", &[x]) => log2(x) * consts::LOG10_2,
        ("powr", &[x, y]) => powr(x, y),
        ("divide", &[x, y]) if has_slow_divider(x) => x * y.unary(UnOp::ApproxRecip),
        ("recip", &[x]) if has_slow_divider(x) => x.unary(UnOp::ApproxRecip),
        ("sqrt", &[x]) if has_slow_divider(x) => {
            let root = x * quick_rsqrt(x);
            root.except(root.is_nan() & x.ge(0.0), x)
        }
        ("divide", &[x, y]) => (x / y).allowing(RELAXED),
        ("recip", &[x]) => (1.0 / x).allowing(RELAXED),
        ("sqrt", &[x]) => x.sqrt().allowing(RELAXED),
        ("rsqrt", &[x]) => quick_rsqrt(x),
        _ => return None,
    })
}

/// The function of this name, where relaxed math allows a cheaper one.
pub fn relaxed<'a>(name: &str, args: &[Val<'a>]) -> Option<Vec<Val<'a>>> {
    let on_gpu = args.first()?.has_transcendentals();
    let result = match (name, args) {
        ("sincos", &[x]) => return Some(vec![sin(x), cos(x)]),
        ("sqrt", &[x]) => x.sqrt().allowing(RELAXED),
        ("sin" | "cos" | "tan" | "rsqrt", _) => native(name, args)?,
        ("exp" | "exp2" | "exp10" | "log" | "log2" | "log10", _) if on_gpu => native(name, args)?,
        ("powr", &[x, y]) => whole_range_powr(x, y),
        ("pow", &[x, y]) => {
            let magnitude = whole_range_powr(x.abs(), y).except(y.eq(0.0), 1.0);
            power::or_square(x, y.eq(2.0), power::with_sign(x, y, magnitude))
        }
        _ => return None,
    };
    Some(vec![result])
}

/// Intel's cores divide a register of AVX-512 in the time of twenty other instructions.
fn has_slow_divider(x: Val) -> bool {
    x.target() == Target::Cpu(CpuTarget { isa: CpuIsa::Avx512, vendor: CpuVendor::Intel })
}

pub fn quick_rsqrt(x: Val) -> Val {
    x.unary(UnOp::ApproxRsqrt).allowing(FloatFlags { relaxed: x.is_on_cpu(), ..Default::default() })
}

/// Results within half an octave of either end of the normal range go to zero or infinity.
fn exp2(x: Val) -> Val {
    if x.has_transcendentals() {
        return x.unary(UnOp::ApproxExp2);
    }
    if x.has_tables() {
        return by_table::exp2(x);
    }
    let x = x.at_least(-127.0).at_most(128.0);
    let (n, exponent) = x.nearest_multiple(1.0, x.exponent_bias());
    let r = x - n;
    r.polynomial(&EXP2_SHORT).fma(r, 1.0) * exponent.power_of_two()
}

fn log2(x: Val) -> Val {
    if x.has_transcendentals() { x.unary(UnOp::ApproxLog2) } else { log::log2(x) }
}

fn powr<'a>(x: Val<'a>, y: Val<'a>) -> Val<'a> {
    exp2(y * log2(x))
}

fn whole_range_powr<'a>(x: Val<'a>, y: Val<'a>) -> Val<'a> {
    if x.has_transcendentals() { powr(x, y) } else { exp::exp2(y * log2(x)) }
}

/// `sin(x - half_turns * π)`, negated where `parity` is odd.
fn sine_from<'a>(x: Val<'a>, half_turns: Val<'a>, parity: Val<'a>) -> Val<'a> {
    let r = x.minus_multiple(half_turns, &PI, 2);
    r.odd_series(r * r, &SIN_HALF_TURN).flip_sign(parity << 31)
}

fn sin(x: Val) -> Val {
    if x.has_transcendentals() {
        return x.unary(UnOp::ApproxSin);
    }
    let (n, parity) = x.nearest_multiple(consts::FRAC_1_PI, 0);
    sine_from(x, n, parity)
}

fn cos(x: Val) -> Val {
    if x.has_transcendentals() {
        return x.unary(UnOp::ApproxCos);
    }
    let (n, parity) = x.fma(consts::FRAC_1_PI, 0.5).nearest_multiple(1.0, 0);
    sine_from(x, n - 0.5, parity)
}
