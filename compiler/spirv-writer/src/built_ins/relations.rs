//! The relational functions.

use super::{Call, Lowered, Rule, gives};
use crate::body::Body;
use crate::module::Words;
use crate::types::Type;
use spirv::Op;

fn test(name: &str) -> Option<(Op, &'static str)> {
    Some(match name {
        "isequal" => (Op::FOrdEqual, "TT"),
        "isnotequal" => (Op::FUnordNotEqual, "TT"),
        "isgreater" => (Op::FOrdGreaterThan, "TT"),
        "isgreaterequal" => (Op::FOrdGreaterThanEqual, "TT"),
        "isless" => (Op::FOrdLessThan, "TT"),
        "islessequal" => (Op::FOrdLessThanEqual, "TT"),
        "islessgreater" => (Op::FOrdNotEqual, "TT"),
        "isordered" => (Op::Ordered, "TT"),
        "isunordered" => (Op::Unordered, "TT"),
        "isfinite" => (Op::IsFinite, "T"),
        "isinf" => (Op::IsInf, "T"),
        "isnan" => (Op::IsNan, "T"),
        "isnormal" => (Op::IsNormal, "T"),
        "signbit" => (Op::SignBitSet, "T"),
        _ => return None,
    })
}

pub(super) fn rule(name: &str) -> Option<Rule> {
    match name {
        "any" | "all" => Some(test_signs),
        _ => test(name).map(|_| compare as Rule),
    }
}

/// True is 1 in a scalar, and all ones in a vector.
fn compare(body: &mut Body, call: &Call) -> Lowered {
    let fits = |(_, pattern): &(Op, &str)| call.takes(pattern) && call.args[0].ty.is_float();
    let Some((op, _)) = test(call.name).filter(fits) else { return Ok(None) };
    let (ty, ids): (_, Words) = (call.args[0].ty, call.args.iter().map(|arg| arg.id).collect());
    let truth = body.emit(op, ty.to_bool(), &ids);
    gives(match ty.lanes() {
        1 => body.truth_as(truth, Type::I32, 1),
        _ => body.truth_as(truth, ty.to_int(), u64::MAX),
    })
}

fn test_signs(body: &mut Body, call: &Call) -> Lowered {
    if !call.takes("i") {
        return Ok(None);
    }
    let mut negative = body.test_imm(Op::SLessThan, call.args[0], 0);
    if negative.ty.lanes() > 1 {
        let op = if call.name == "any" { Op::Any } else { Op::All };
        negative = body.emit(op, Type::BOOL, &[negative.id]);
    }
    gives(body.truth_as(negative, Type::I32, 1))
}
