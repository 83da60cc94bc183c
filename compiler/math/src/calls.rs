//! Points calls at cheaper forms of their functions, by what the source shows of the arguments.
//!
//! This runs before any pass, so all variants of a kernel get the same forms.

use crate::float::{HALF_STEPS, PAIRED};
use std::collections::{HashMap, HashSet};
use std::hash::{DefaultHasher, Hash, Hasher};
use zeolite_abi::Target;
use zeolite_ir::{Func, FuncData, Function, Linkage, Module, Op, Value, eval};

/// How many operations deep two angles are compared.
const DEPTH: u32 = 6;

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Kind {
    Sine,
    Cosine,
    Power,
}

fn kind_of(callee: &FuncData) -> Option<Kind> {
    let name = callee.name.strip_prefix("std.").filter(|_| callee.linkage == Linkage::Import)?;
    match name.split_once('.')? {
        ("sin", "f32" | "f64") => Some(Kind::Sine),
        ("cos", "f32" | "f64") => Some(Kind::Cosine),
        ("pow" | "pown", "f32" | "f64" | "f32.relaxed" | "f64.relaxed") => Some(Kind::Power),
        _ => None,
    }
}

/// Comes before [`provide`](crate::provide), which defines the imports that this adds.
pub fn specialize_calls(module: &mut Module, target: Target) {
    let kinds = module.functions.iter().filter_map(|(func, data)| Some((func, kind_of(data)?)));
    let kinds: HashMap<Func, Kind> = kinds.collect();
    if kinds.is_empty() || !matches!(target, Target::Cpu(_)) {
        return;
    }
    let mut forms = HashMap::new();
    for caller in module.functions.keys() {
        for (call, form) in choose_forms(&module.functions[caller].body, &kinds) {
            let Op::Call(callee, attributes) = module.functions[caller].body.op(call) else {
                continue;
            };
            let callee = *forms.entry((callee, form)).or_insert_with_key(|(_, form)| {
                let data = module.functions[callee].clone();
                let name = format!("{}.{form}", data.name.trim_end_matches(".relaxed"));
                module.functions.push(FuncData { name, ..data })
            });
            module.functions[caller].body.values[call].op = Op::Call(callee, attributes);
        }
    }
}

/// Calls, each with the suffix for its callee's name.
fn choose_forms(f: &Function, kinds: &HashMap<Func, Kind>) -> Vec<(Value, String)> {
    let (mut forms, mut angles) = (Vec::new(), Vec::new());
    for &inst in f.blocks.values().flat_map(|block| &block.insts) {
        let (Op::Call(callee, _), args) = f.view(inst) else { continue };
        match (kinds.get(&callee), args) {
            (Some(Kind::Power), &[_, exponent]) => {
                forms.extend(halves(f, exponent).map(|halves| (inst, format!("halves.{halves}"))));
            }
            (Some(&kind), &[angle]) => angles.push((inst, kind, fingerprint(f, angle, DEPTH))),
            _ => {}
        }
    }
    let taken: HashSet<_> = angles.iter().map(|&(_, kind, angle)| (kind, angle)).collect();
    let is_paired = |angle| [Kind::Sine, Kind::Cosine].iter().all(|&k| taken.contains(&(k, angle)));
    angles.retain(|&(_, _, angle)| is_paired(angle));
    forms.extend(angles.into_iter().map(|(inst, ..)| (inst, PAIRED.into())));
    forms
}

/// Twice a constant exponent, if that is a small integer.
fn halves(f: &Function, exponent: Value) -> Option<i32> {
    let (ty, bits) = (f.ty(exponent), f.as_const(exponent)?);
    let twice =
        2.0 * if ty.is_float() { eval::float_value(ty, bits) } else { ty.signed(bits) as f64 };
    (twice.fract() == 0.0 && HALF_STEPS.contains(&(twice as i32))).then_some(twice as i32)
}

/// Equal for expressions that look alike. Stores between them are ignored, since a wrong guess
/// only costs a little speed.
fn fingerprint(f: &Function, value: Value, depth: u32) -> u64 {
    let (mut hasher, (op, args)) = (DefaultHasher::new(), f.view(value));
    (op, f.ty(value), (op == Op::Param).then_some(value)).hash(&mut hasher);
    for &arg in args.iter().take(if depth > 0 { 3 } else { 0 }) {
        fingerprint(f, arg, depth - 1).hash(&mut hasher);
    }
    hasher.finish()
}
