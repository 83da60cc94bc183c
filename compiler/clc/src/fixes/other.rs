//! The fixes that have no family.

use super::body::{Body, Value};
use super::builtin::mangle;
use super::{Builtin, Remedy};
use crate::ir::Number;

pub(super) fn remedy(builtin: &Builtin) -> Option<Remedy> {
    let Builtin { name, mangled, result, ref parameters, .. } = *builtin;
    if name.starts_with("llvm.fmuladd.") {
        // The back end would split it, and forbid the driver to fuse the halves again.
        let number = Number::from_ir(result, true)?;
        return Some(Remedy::Rename(mangle("mad", &number.mangled().repeat(3))));
    }
    if let Some(standard) = name.strip_prefix("intel_") {
        let collectives = ["sub_group_broadcast", "sub_group_reduce_", "sub_group_scan_"];
        let is_collective = collectives.iter().any(|prefix| standard.starts_with(prefix));
        return is_collective.then(|| Remedy::Rename(mangle(standard, mangled)));
    }
    let lanes = builtin.operand().map(|operand| operand.lanes);
    Some(Remedy::Define(match (name, &parameters[..]) {
        ("any", [_]) if lanes.is_some() => |body| test_sign_bits(body, "or"),
        ("all", [_]) if lanes.is_some() => |body| test_sign_bits(body, "and"),
        ("ldexp", [_, "i32"]) if lanes > Some(1) => ldexp_by_scalar,
        ("vloada_half3", [_, _]) => load_aligned_half3,
        ("async_work_group_copy", [_, _, _, _]) => async_copy,
        ("__to_global", [_]) => |body| to_named_space(body, GLOBAL),
        ("__to_local", [_]) => |body| to_named_space(body, LOCAL),
        ("__to_private", [_]) => |body| to_named_space(body, PRIVATE),
        ("get_fence", [_]) => get_fence,
        _ => return None,
    }))
}

/// The back end forgets that only each lane's sign counts.
fn test_sign_bits(body: &mut Body, combine: &str) {
    let (vector, operand) = (body.argument(0), body.operand());
    let scalar = operand.with_lanes(1);
    let lane = |body: &mut Body, index| match operand.lanes {
        1 => vector.clone(),
        _ => body.value(scalar, format!("extractelement {vector}, i32 {index}")),
    };
    let mut bits = lane(body, 0);
    for index in 1..operand.lanes {
        let next = lane(body, index);
        bits = body.value(scalar, format!("{combine} {bits}, {}", next.name));
    }
    let negative = body.value("i1", format!("icmp slt {bits}, 0"));
    let result = body.cast("zext", negative, "i32");
    body.ret(result);
}

/// `OpenCL.std` wants as many exponents as values.
fn ldexp_by_scalar(body: &mut Body) {
    let operand = body.operand();
    let ints = operand.shaped("i32");
    let first =
        body.value(&ints, format!("insertelement {ints} poison, {}, i32 0", body.argument(1)));
    let exponents =
        body.value(&ints, format!("shufflevector {first}, {ints} poison, {ints} zeroinitializer"));
    let symbol = mangle("ldexp", &format!("{}Dv{}_i", operand.mangled(), operand.lanes));
    let result = body.call(operand, &symbol, &[body.argument(0), exponents]);
    body.ret(result);
}

/// The back end takes every `vloada_half` for a `vload_half`, whose triples have no gap.
fn load_aligned_half3(body: &mut Body) {
    let (offset, base) = (body.argument(0), body.argument(1));
    let halves = body.value("i64", format!("shl {offset}, 2"));
    let start = body.value(&base.ty, format!("getelementptr half, {base}, {halves}"));
    let symbol = mangle("vload_half3", body.builtin.mangled);
    let result = body.call(body.builtin.result, &symbol, &[Value::new("i64", 0), start]);
    body.ret(result);
}

/// The back end's own unit stride has 32 bits, where 64 are needed.
fn async_copy(body: &mut Body) {
    let parameters = body.builtin.mangled.replace("m9ocl_event", "mm9ocl_event");
    let [to, from, count, event] = [0, 1, 2, 3].map(|index| body.argument(index));
    let arguments = [to, from, count, Value::new("i64", 1), event];
    let symbol = mangle("async_work_group_strided_copy", &parameters);
    let result = body.call(body.builtin.result, &symbol, &arguments);
    body.ret(result);
}

struct Space {
    name: &'static str,
    pointer: &'static str,
    storage_class: u32,
}

const GLOBAL: Space = Space { name: "Global", pointer: "ptr addrspace(1)", storage_class: 5 };
const LOCAL: Space = Space { name: "Local", pointer: "ptr addrspace(3)", storage_class: 4 };
const PRIVATE: Space = Space { name: "Private", pointer: "ptr", storage_class: 7 };

fn checked_cast(body: &mut Body, space: Space) -> Value {
    let symbol = mangle(&format!("__spirv_GenericCastToPtrExplicit_To{}", space.name), "PU3AS4vi");
    body.call(space.pointer, &symbol, &[body.argument(0), Value::int(space.storage_class)])
}

fn to_named_space(body: &mut Body, space: Space) {
    let pointer = checked_cast(body, space);
    body.ret(pointer);
}

fn get_fence(body: &mut Body) {
    let [local_fence, global_fence] = [1, 2].map(Value::int);
    let local = checked_cast(body, LOCAL);
    let address = body.cast("ptrtoint", local, "i64");
    let is_local = body.value("i1", format!("icmp ne {address}, 0"));
    let flags = body.value("i32", format!("select {is_local}, {local_fence}, {global_fence}"));
    body.ret(flags);
}
