//! The math, common, geometric and integer functions, most of which are instructions of
//! `OpenCL.std`.

use super::{Call, Lowered, Rule, gives};
use crate::body::Body;
use crate::module::Words;
use crate::types::{Operand, Operands, Type};
use rustc_hash::FxHashMap;
use spirv::{Capability, Op, OpenclStd100Op as Std};
use std::sync::LazyLock;

static STANDARD: LazyLock<FxHashMap<String, Std>> = LazyLock::new(|| {
    let all = (0..=Std::u_mad_hi as u32).filter_map(Std::from_u32);
    all.map(|function| (format!("{function:?}"), function)).collect()
});

/// The instruction of this name, if it is one of the math functions on floats.
pub fn standard_named(name: &str) -> Option<Std> {
    STANDARD.get(name).copied().filter(|&function| (function as u32) < Std::fclamp as u32)
}

/// The instruction for floats, and its parameters as [`Call::takes`] spells them.
pub(super) fn on_floats(name: &str) -> Option<(Std, &'static str)> {
    use Std::*;
    let function = match name {
        "clamp" => fclamp,
        "min" => fmin_common,
        "max" => fmax_common,
        "fclamp" | "fmin_common" | "fmax_common" => return None,
        _ => STANDARD.get(name).copied().filter(|&function| (function as u32) < s_abs as u32)?,
    };
    let pattern = match function {
        atan2 | atan2pi | copysign | fdim | fmod | hypot | maxmag | minmag | nextafter | pow => {
            "TT"
        }
        powr | remainder | half_divide | half_powr | native_divide | native_powr => "TT",
        cross | distance | fast_distance => "TT",
        fmax | fmin | fmax_common | fmin_common => "Tt",
        fma | mad => "TTT",
        fclamp => "Ttt",
        mix => "TTt",
        step => "tT",
        smoothstep => "ttT",
        ldexp | pown | rootn => "Ti",
        fract | frexp | lgamma_r | modf | sincos => "Tp",
        remquo => "TTp",
        nan => "i",
        _ => "T",
    };
    Some((function, pattern))
}

/// The instructions for unsigned and for signed integers, and their parameters.
fn on_integers(name: &str) -> Option<([Std; 2], &'static str)> {
    use Std::*;
    Some(match name {
        "abs" => ([u_abs, s_abs], "T"),
        "clz" => ([clz; 2], "T"),
        "ctz" => ([ctz; 2], "T"),
        "popcount" => ([popcount; 2], "T"),
        "abs_diff" => ([u_abs_diff, s_abs_diff], "TT"),
        "add_sat" => ([u_add_sat, s_add_sat], "TT"),
        "sub_sat" => ([u_sub_sat, s_sub_sat], "TT"),
        "hadd" => ([u_hadd, s_hadd], "TT"),
        "rhadd" => ([u_rhadd, s_rhadd], "TT"),
        "mul_hi" => ([u_mul_hi, s_mul_hi], "TT"),
        "mul24" => ([u_mul24, s_mul24], "TT"),
        "rotate" => ([rotate; 2], "TT"),
        "upsample" => ([u_upsample, s_upsample], "Ti"),
        "min" => ([u_min, s_min], "Tt"),
        "max" => ([u_max, s_max], "Tt"),
        "clamp" => ([u_clamp, s_clamp], "Ttt"),
        "mad_hi" => ([u_mad_hi, s_mad_hi], "TTT"),
        "mad_sat" => ([u_mad_sat, s_mad_sat], "TTT"),
        "mad24" => ([u_mad24, s_mad24], "TTT"),
        _ => return None,
    })
}

pub(super) fn rule(name: &str) -> Option<Rule> {
    Some(match name {
        "dot" | "dot_acc_sat" => dot,
        _ if packed_signs(name).is_some() => dot,
        "bitselect" => |body, call| as_they_are(body, call, Std::bitselect, "TTT"),
        "select" => |body, call| as_they_are(body, call, Std::select, "TTi"),
        "shuffle" => |body, call| as_they_are(body, call, Std::shuffle, "Ti"),
        "shuffle2" => |body, call| as_they_are(body, call, Std::shuffle2, "TTi"),
        _ if on_integers(name).is_some() || on_floats(name).is_some() => standard,
        _ => return None,
    })
}

fn as_they_are(body: &mut Body, call: &Call, function: Std, pattern: &str) -> Lowered {
    Ok(call.takes(pattern).then(|| body.std_with(function, call.result, &call.args, &[]).into()))
}

fn standard(body: &mut Body, call: &Call) -> Lowered {
    let Some(first) = call.parameters.first() else { return Ok(None) };
    let found = match first.number.is_some_and(Type::is_float) == (call.name != "nan") {
        true => on_floats(call.name),
        false => {
            on_integers(call.name).map(|(pair, pattern)| (pair[usize::from(first.signed)], pattern))
        }
    };
    let Some((function, _)) = found.filter(|(_, pattern)| call.takes(pattern)) else {
        return Ok(None);
    };
    let lanes = call.args.iter().map(|arg| arg.ty.lanes()).max().unwrap_or(1);
    let prepare =
        |(&arg, parameter): (&Operand, &crate::mangling::Parameter)| match parameter.number {
            Some(pointee) if parameter.is_pointer => body.point_to(arg, pointee),
            _ => body.splat(arg, lanes),
        };
    let args: Operands = call.args.iter().zip(&call.parameters).map(prepare).collect();
    gives(body.std_with(function, call.result, &args, &[]))
}

/// For a name such as `dot_4x8packed_us_int`, whether each factor is signed.
fn packed_signs(name: &str) -> Option<[bool; 2]> {
    match name.strip_prefix("dot_")?.trim_start_matches("acc_sat_").strip_prefix("4x8packed_")? {
        "uu_uint" => Some([false, false]),
        "us_int" => Some([false, true]),
        "su_int" => Some([true, false]),
        "ss_int" => Some([true, true]),
        _ => None,
    }
}

fn dot(body: &mut Body, call: &Call) -> Lowered {
    if call.name == "dot" && call.takes("TT") && call.args[0].ty.is_float() {
        let op = if call.args[0].ty.lanes() == 1 { Op::FMul } else { Op::Dot };
        return gives(body.emit(
            op,
            call.args[0].ty.element(),
            &[call.args[0].id, call.args[1].id],
        ));
    }
    let (accumulates, packed) = (call.name.contains("acc_sat"), packed_signs(call.name));
    let (factor, input) = match packed {
        Some(_) => (Type::I32, Capability::DotProductInput4x8BitPacked),
        None => (Type::I8.with_lanes(4), Capability::DotProductInput4x8Bit),
    };
    if !call.takes(if accumulates { "iiu" } else { "ii" })
        || call.args[..2].iter().any(|x| x.ty != factor)
    {
        return Ok(None);
    }
    let mut words: Words = call.args.iter().map(|arg| arg.id).collect();
    let ops = match packed.unwrap_or([0, 1].map(|index| call.parameters[index].signed)) {
        [false, false] => [Op::UDot, Op::UDotAccSat],
        [true, true] => [Op::SDot, Op::SDotAccSat],
        [first_is_signed, _] => {
            words.swap(0, usize::from(!first_is_signed));
            [Op::SUDot, Op::SUDotAccSat]
        }
    };
    words.extend(packed.map(|_| spirv::PackedVectorFormat::PackedVectorFormat4x8Bit as u32));
    body.module().extend_with("SPV_KHR_integer_dot_product");
    body.module().require(Capability::DotProduct);
    body.module().require(input);
    gives(body.emit(ops[usize::from(accumulates)], Type::I32, &words))
}
