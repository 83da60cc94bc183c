//! Vector loads and stores, and copies by a work-group.

use super::conversions::split_rounding;
use super::{Call, DONE, Lowered, Rule, gives};
use crate::body::Body;
use crate::types::Type;
use spirv::{FPRoundingMode, Op, OpenclStd100Op as Std, Scope};

struct Transfer {
    stores: bool,
    /// Memory holds halves.
    converts: bool,
    aligned: bool,
    lanes: u32,
    rounding: Option<FPRoundingMode>,
}

fn parse(name: &str) -> Option<Transfer> {
    let (name, rounding) = split_rounding(name);
    let (stores, rest) = match name.strip_prefix("vstore") {
        Some(rest) => (true, rest),
        None => (false, name.strip_prefix("vload")?),
    };
    let of_halves = rest.strip_prefix("_half").or(rest.strip_prefix("a_half"));
    let lanes = match of_halves.unwrap_or(rest) {
        "" if of_halves.is_some() => 1,
        digits => digits.parse().ok().filter(|lanes| [2, 3, 4, 8, 16].contains(lanes))?,
    };
    let (converts, aligned) = (of_halves.is_some(), rest.starts_with('a'));
    (rounding.is_none() || stores && converts).then_some(Transfer {
        stores,
        converts,
        aligned,
        lanes,
        rounding,
    })
}

pub(super) fn rule(name: &str) -> Option<Rule> {
    Some(match name {
        "prefetch" => |_, call| if call.takes("pu") { DONE } else { Ok(None) },
        "async_work_group_copy" | "async_work_group_strided_copy" => group_copy,
        "wait_group_events" => wait_for_copies,
        _ => parse(name).map(|_| vector_access as Rule)?,
    })
}

fn vector_access(body: &mut Body, call: &Call) -> Lowered {
    let fits = |how: &Transfer| call.takes(if how.stores { "nup" } else { "up" });
    let Some(how) = parse(call.name).filter(fits) else { return Ok(None) };
    let (mut args, last) = (call.args.clone(), call.args.len() - 1);
    let ty = if how.stores { args[0].ty } else { call.result };
    let stored = if how.converts { Type::F16 } else { ty.element() };
    if ty.lanes() != how.lanes || call.parameters[last].number != Some(stored) {
        return Ok(None);
    }
    args[last] = body.point_to(args[last], stored);
    args[last - 1] = body.resize(args[last - 1], 64, false);
    let [load, store, rounding_store] = match how {
        Transfer { converts: false, .. } => [Std::vloadn, Std::vstoren, Std::vstoren],
        Transfer { lanes: 1, .. } => [Std::vload_half, Std::vstore_half, Std::vstore_half_r],
        Transfer { aligned: true, .. } => {
            [Std::vloada_halfn, Std::vstorea_halfn, Std::vstorea_halfn_r]
        }
        _ => [Std::vload_halfn, Std::vstore_halfn, Std::vstore_halfn_r],
    };
    match (how.stores, how.rounding) {
        (false, _) => {
            let lanes = (how.lanes > 1).then_some(how.lanes);
            return gives(body.std_with(load, ty, &args, lanes.as_slice()));
        }
        (true, None) => body.std_with(store, Type::Void, &args, &[]),
        (true, Some(mode)) => body.std_with(rounding_store, Type::Void, &args, &[mode as u32]),
    };
    DONE
}

fn group_copy(body: &mut Body, call: &Call) -> Lowered {
    let is_strided = call.name.contains("strided");
    let element = call.parameters.first().and_then(|to| to.number);
    let Some(element) = element.filter(|_| call.takes(if is_strided { "ppuuo" } else { "ppuo" }))
    else {
        return Ok(None);
    };
    let [to, from] = [0, 1].map(|index| body.point_to(call.args[index], element).id);
    let stride = if is_strided { call.args[3] } else { body.number(Type::I64, 1) };
    let (scope, event) = (body.word(Scope::Workgroup as u32), call.args[call.args.len() - 1]);
    gives(body.emit(
        Op::GroupAsyncCopy,
        event.ty,
        &[scope, to, from, call.args[2].id, stride.id, event.id],
    ))
}

fn wait_for_copies(body: &mut Body, call: &Call) -> Lowered {
    if !call.takes("up") {
        return Ok(None);
    }
    let event = body.module().declare_type(Op::TypeEvent, &[]);
    let (scope, events) = (body.word(Scope::Workgroup as u32), body.point_to(call.args[1], event));
    body.statement(Op::GroupWaitEvents, &[scope, call.args[0].id, events.id]);
    DONE
}
