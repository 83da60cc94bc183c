//! `convert_*`. The back end picks the mixed-sign opcode for saturation between equal signs,
//! writes invalid conversions between equal widths, and knows no `double` or `half` results.

use super::body::{Body, Value};
use super::builtin::mangle;
use super::{Builtin, Remedy};
use crate::ir::{Class, Number};

/// SPIR-V's decoration numbers.
const SATURATED_CONVERSION: u32 = 28;
const FP_ROUNDING_MODE: u32 = 39;

/// The rounding suffixes in the order of SPIR-V's modes, and the functions that round that way.
const ROUNDINGS: [(&str, &str); 4] =
    [("rte", "rint"), ("rtz", "trunc"), ("rtp", "ceil"), ("rtn", "floor")];
const TO_NEAREST: usize = 0;
const TO_ZERO: usize = 1;

struct Conversion {
    to: Number,
    saturate: bool,
    rounding: Option<usize>,
}

impl Conversion {
    fn parse(name: &str) -> Option<Self> {
        let mut parts = name.strip_prefix("convert_")?.split('_').peekable();
        let to = Number::from_source(parts.next()?)?;
        let saturate = parts.next_if_eq(&"sat").is_some();
        let rounding = match parts.next() {
            Some(suffix) => Some(ROUNDINGS.iter().position(|(name, _)| *name == suffix)?),
            None => None,
        };
        Some(Self { to, saturate, rounding })
    }
}

pub(super) fn remedy(builtin: &Builtin) -> Option<Remedy> {
    Conversion::parse(builtin.name).and(builtin.operand()).map(|_| Remedy::Define(define))
}

fn define(body: &mut Body) {
    let conversion = Conversion::parse(body.builtin.name).expect("checked by `remedy`");
    let result = match (body.operand().scalar.class, conversion.to.scalar.class) {
        (_, Class::Float) => to_float(body, &conversion),
        (Class::Float, _) => float_to_integer(body, &conversion),
        _ => between_integers(body, &conversion),
    };
    body.ret(result);
}

fn between_integers(body: &mut Body, &Conversion { to, saturate, .. }: &Conversion) -> Value {
    let from = body.operand();
    let mut value = body.argument(0);
    let ((from_low, from_high), (low, high)) = (from.scalar.range(), to.scalar.range());
    for (function, bound, needed) in [("max", low, from_low < low), ("min", high, from_high > high)]
    {
        if saturate && needed {
            let symbol = mangle(function, &from.mangled().repeat(2));
            value = body.call(from, &symbol, &[value, Value::new(from, from.splat(bound))]);
        }
    }
    let instruction = match from.scalar.class {
        _ if to.scalar.bits < from.scalar.bits => "trunc",
        Class::Signed => "sext",
        _ => "zext",
    };
    body.cast(instruction, value, to)
}

fn float_to_integer(body: &mut Body, conversion: &Conversion) -> Value {
    let (from, to) = (body.operand(), conversion.to);
    let mut value = body.argument(0);
    if let Some(rounding) = conversion.rounding.filter(|&rounding| rounding != TO_ZERO) {
        value = body.call(from, &mangle(ROUNDINGS[rounding].1, &from.mangled()), &[value]);
    }
    let instruction = if to.scalar.class == Class::Signed { "fptosi" } else { "fptoui" };
    let decoration = conversion.saturate.then(|| format!("i32 {SATURATED_CONVERSION}"));
    decorated(body, instruction, value, to, decoration)
}

fn to_float(body: &mut Body, &Conversion { to, rounding, .. }: &Conversion) -> Value {
    let (from, value) = (body.operand().scalar, body.argument(0));
    let instruction = match from.class {
        Class::Float if from.bits <= to.scalar.bits => return body.cast("fpext", value, to),
        Class::Float => "fptrunc",
        Class::Signed => "sitofp",
        Class::Unsigned => "uitofp",
    };
    let exact = from.class != Class::Float && from.bits < to.scalar.bits;
    let rounding = rounding.filter(|&rounding| rounding != TO_NEAREST && !exact);
    let decoration = rounding.map(|mode| format!("i32 {FP_ROUNDING_MODE}, i32 {mode}"));
    decorated(body, instruction, value, to, decoration)
}

fn decorated(
    body: &mut Body,
    instruction: &str,
    value: Value,
    to: Number,
    decoration: Option<String>,
) -> Value {
    let metadata = decoration.map(|words| format!(", !spirv.Decorations !{{!{{{words}}}}}"));
    body.value(to, format!("{instruction} {value} to {to}{}", metadata.unwrap_or_default()))
}
