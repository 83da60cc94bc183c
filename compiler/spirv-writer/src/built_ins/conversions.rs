//! `convert_*`.

use super::{Call, Lowered, Rule, gives};
use crate::body::Body;
use crate::mangling::named_type;
use crate::types::{Operand, Type};
use spirv::{Decoration, FPRoundingMode, Op, OpenclStd100Op as Std};

struct Conversion {
    to: Type,
    signed: bool,
    saturates: bool,
    rounding: Option<FPRoundingMode>,
}

/// Splits a suffix such as `_rtz` off a name.
pub(super) fn split_rounding(name: &str) -> (&str, Option<FPRoundingMode>) {
    match name.rsplit_once("_rt") {
        Some((stem, "e")) => (stem, Some(FPRoundingMode::RTE)),
        Some((stem, "z")) => (stem, Some(FPRoundingMode::RTZ)),
        Some((stem, "p")) => (stem, Some(FPRoundingMode::RTP)),
        Some((stem, "n")) => (stem, Some(FPRoundingMode::RTN)),
        _ => (name, None),
    }
}

fn parse(name: &str) -> Option<Conversion> {
    let (name, rounding) = split_rounding(name.strip_prefix("convert_")?);
    let unsaturated = name.strip_suffix("_sat");
    let (to, signed) = named_type(unsaturated.unwrap_or(name))?;
    Some(Conversion { to, signed, saturates: unsaturated.is_some(), rounding })
}

pub(super) fn rule(name: &str) -> Option<Rule> {
    parse(name).map(|_| convert as Rule)
}

fn convert(body: &mut Body, call: &Call) -> Lowered {
    let fits = |how: &Conversion| call.takes("n") && call.args[0].ty.lanes() == how.to.lanes();
    let Some(how) = parse(call.name).filter(fits) else { return Ok(None) };
    let (x, from_signed) = (call.args[0], call.parameters[0].signed);
    gives(match (x.ty.is_float(), how.to.is_float()) {
        (_, true) => to_float(body, x, from_signed, &how),
        (true, false) => float_to_integer(body, x, &how),
        (false, false) => between_integers(body, x, from_signed, &how),
    })
}

fn between_integers(body: &mut Body, mut x: Operand, signed: bool, how: &Conversion) -> Operand {
    let range = |ty: Type, signed: bool| match signed {
        true => (-1i128 << (ty.bits() - 1), (1i128 << (ty.bits() - 1)) - 1),
        false => (0, (1 << ty.bits()) - 1),
    };
    let ((from_low, from_high), (low, high)) = (range(x.ty, signed), range(how.to, how.signed));
    let least = if signed { Std::s_min } else { Std::u_min };
    for (function, bound, is_needed) in
        [(Std::s_max, low, from_low < low), (least, high, from_high > high)]
    {
        if how.saturates && is_needed {
            let bound = body.number(x.ty, bound as u64);
            x = body.std(function, &[x, bound]);
        }
    }
    body.resize(x, how.to.bits(), signed)
}

fn float_to_integer(body: &mut Body, x: Operand, how: &Conversion) -> Operand {
    let whole = match how.rounding {
        Some(FPRoundingMode::RTE) => body.std(Std::rint, &[x]),
        Some(FPRoundingMode::RTP) => body.std(Std::ceil, &[x]),
        Some(FPRoundingMode::RTN) => body.std(Std::floor, &[x]),
        Some(FPRoundingMode::RTZ) | None => x,
    };
    let op = if how.signed { Op::ConvertFToS } else { Op::ConvertFToU };
    let result = body.emit(op, how.to, &[whole.id]);
    if how.saturates {
        body.module().decorate(result.id, Decoration::SaturatedConversion, &[]);
    }
    result
}

fn to_float(body: &mut Body, x: Operand, signed: bool, how: &Conversion) -> Operand {
    let result = match (x.ty.is_float(), signed) {
        (true, _) => body.float_resize(x, how.to),
        (false, true) => body.emit(Op::ConvertSToF, how.to, &[x.id]),
        (false, false) => body.emit(Op::ConvertUToF, how.to, &[x.id]),
    };
    let is_exact = x.ty.bits() < how.to.bits() || x.ty == how.to;
    if let Some(mode) = how.rounding.filter(|&mode| mode != FPRoundingMode::RTE && !is_exact) {
        body.module().decorate(result.id, Decoration::FPRoundingMode, &[mode as u32]);
    }
    result
}
