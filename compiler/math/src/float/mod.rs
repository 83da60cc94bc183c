//! The math and common functions, by name.

mod arc;
mod by_table;
mod cpu_power;
mod exp;
mod log;
mod native;
mod parts;
mod power;
mod remainder;
mod special;
mod trig;

pub use cpu_power::{HALF_STEPS, by_multiplying};
pub use native::APPROXIMATE;
pub use parts::nan;
pub use power::rsqrt;
pub use trig::{PAIRED, of_pair};

use crate::coefficients::INVERSE_PI;
use crate::convert::round_to_odd;
use crate::expr::Val;
use crate::geometric;
use crate::wide::Wide;
use zeolite_ir::Type;

/// The first operand is a float, and so are the others, but for integer exponents.
pub fn generate<'a>(name: &str, args: &[Val<'a>], relaxed: bool) -> Option<Vec<Val<'a>>> {
    let ty = args.first()?.ty();
    let others = if matches!(name, "ldexp" | "pown" | "rootn") { Type::I32 } else { ty };
    if args[1..].iter().any(|arg| arg.ty() != others) {
        return None;
    }
    if let Some(results) = in_any_precision(name, args) {
        return Some(results);
    }
    if ty == Type::F16 {
        return through_single(args, |args| generate(name, args, false));
    }
    match name.split_once('_') {
        Some(("native", name)) if ty == Type::F32 => {
            return Some(vec![native::native(name, args)?]);
        }
        Some(("native" | "half", name)) => return in_full(name, args),
        _ => {}
    }
    let cheaper = if relaxed && ty == Type::F32 { native::relaxed(name, args) } else { None };
    cheaper.or_else(|| in_full(name, args))
}

/// Computes a half-precision function in single precision, which leaves one rounding's error.
pub fn through_single<'a>(
    args: &[Val<'a>],
    generate: impl FnOnce(&[Val<'a>]) -> Option<Vec<Val<'a>>>,
) -> Option<Vec<Val<'a>>> {
    let resized = |values: &[Val<'a>], ty| -> Vec<_> {
        values.iter().map(|&x| if x.ty().is_float() { x.to(ty) } else { x }).collect()
    };
    Some(resized(&generate(&resized(args, Type::F32))?, Type::F16))
}

/// The functions that half precision computes in its own format.
fn in_any_precision<'a>(name: &str, args: &[Val<'a>]) -> Option<Vec<Val<'a>>> {
    let result = match (name, args) {
        ("fract", &[x]) => return Some(parts::fract(x).into()),
        ("fabs", &[x]) => x.abs(),
        ("copysign", &[x, y]) => x.copysign(y),
        ("nextafter", &[x, y]) => parts::nextafter(x, y),
        ("fmax" | "fmax_common", &[x, y]) => x.max(y),
        ("fmin" | "fmin_common", &[x, y]) => x.min(y),
        ("fclamp", &[x, low, high]) => x.clamp(low, high),
        // Intel's GPUs round halves once by themselves.
        ("fma", &[a, b, c]) if a.ty() == Type::F16 && !a.target().is_intel_gpu() => {
            half_fma(a, b, c)
        }
        ("fma" | "mad", &[a, b, c]) => a.fma(b, c),
        _ => return None,
    };
    Some(vec![result])
}

fn half_fma<'a>(a: Val<'a>, b: Val<'a>, c: Val<'a>) -> Val<'a> {
    let [a, b, c] = [a, b, c].map(|x| x.to(Type::F32));
    let Wide { hi, lo } = Wide::sum(a * b, c);
    round_to_odd(hi, lo.lt(0.0), lo.gt(0.0)).to(Type::F16)
}

/// Single or double precision, to the full profile's bounds.
fn in_full<'a>(name: &str, args: &[Val<'a>]) -> Option<Vec<Val<'a>>> {
    let pair = match (name, args) {
        ("sincos", &[x]) => trig::sincos(x),
        ("frexp", &[x]) => parts::frexp(x),
        ("modf", &[x]) => parts::modf(x),
        ("lgamma_r", &[x]) => special::lgamma_r(x),
        ("remquo", &[x, y]) => remainder::remquo(x, y),
        (_, &[x]) => return Some(vec![unary(name, x)?]),
        (_, &[x, y]) => return Some(vec![binary(name, x, y)?]),
        (_, &[a, b, c]) => return Some(vec![ternary(name, a, b, c)?]),
        _ => return None,
    };
    Some(pair.into())
}

fn half_turns(radians: Val) -> Val {
    radians.times(&INVERSE_PI).copysign(radians)
}

fn unary<'a>(name: &str, x: Val<'a>) -> Option<Val<'a>> {
    Some(match name {
        "acos" => arc::acos(x),
        "acosh" => log::acosh(x),
        "acospi" => half_turns(arc::acos(x)),
        "asin" => arc::asin(x),
        "asinh" => log::asinh(x),
        "asinpi" => half_turns(arc::asin(x)),
        "atan" => arc::atan(x),
        "atanh" => log::atanh(x),
        "atanpi" => half_turns(arc::atan(x)),
        "cbrt" => power::cbrt(x),
        "ceil" => x.ceil(),
        "cos" => trig::cos(x),
        "cosh" => exp::cosh(x),
        "cospi" => trig::cospi(x),
        "degrees" => x * 1f64.to_degrees(),
        "erf" => special::erf(x),
        "erfc" => special::erfc(x),
        "exp" => exp::exp(x),
        "exp10" => exp::exp10(x),
        "exp2" => exp::exp2(x),
        "expm1" => exp::expm1(x),
        "floor" => x.floor(),
        "ilogb" => parts::ilogb(x),
        "lgamma" => special::lgamma_r(x)[0],
        "log" => log::log(x),
        "log10" => log::log10(x),
        "log1p" => log::log1p(x),
        "log2" => log::log2(x),
        "logb" => parts::logb(x),
        "radians" => x * 1f64.to_radians(),
        "recip" => 1.0 / x,
        "rint" => x.round_even(),
        "round" => parts::round(x),
        "rsqrt" => power::rsqrt(x),
        "sign" => x.lit(1.0).copysign(x).except(x.eq(0.0), x).except(x.is_nan(), 0.0),
        "sin" => trig::sin(x),
        "sinh" => exp::sinh(x),
        "sinpi" => trig::sinpi(x),
        "sqrt" => x.sqrt(),
        "tan" => trig::tan(x),
        "tanh" => exp::tanh(x),
        "tanpi" => trig::tanpi(x),
        "tgamma" => special::tgamma(x),
        "trunc" => x.trunc(),
        _ => return None,
    })
}

fn binary<'a>(name: &str, x: Val<'a>, y: Val<'a>) -> Option<Val<'a>> {
    Some(match name {
        "atan2" => arc::atan2(x, y),
        "atan2pi" => half_turns(arc::atan2(x, y)),
        "divide" => x / y,
        "fdim" => (x - y).except(x.le(y), 0.0),
        "fmod" => remainder::fmod(x, y),
        "hypot" => geometric::length(&[x, y]),
        "ldexp" => parts::ldexp(x, y),
        "maxmag" => x.max(y).except(x.abs().gt(y.abs()), x).except(y.abs().gt(x.abs()), y),
        "minmag" => x.min(y).except(x.abs().lt(y.abs()), x).except(y.abs().lt(x.abs()), y),
        "pow" => power::pow(x, y),
        "pown" => power::pown(x, y),
        "powr" => power::powr(x, y),
        "remainder" => remainder::remquo(x, y)[0],
        "rootn" => power::rootn(x, y),
        "step" => x.lit(1.0).except(y.lt(x), 0.0),
        _ => return None,
    })
}

fn ternary<'a>(name: &str, a: Val<'a>, b: Val<'a>, c: Val<'a>) -> Option<Val<'a>> {
    match name {
        "mix" => Some((b - a).fma(c, a)),
        "smoothstep" => {
            let t = ((c - a) / (b - a)).allowing(APPROXIMATE).clamp(0.0, 1.0);
            Some(t * t * t.fma(-2.0, 3.0))
        }
        _ => None,
    }
}
