//! Optimises each callee for what its callers pass: the address spaces behind generic pointers, the
//! constants that they agree on, and the private variables that do not overlap.

use super::inline::Inlined;
use crate::OptimizedKernel;
use crate::PassConfig;
use crate::clone::Cloner;
use crate::pipeline::optimize_exactly;
use std::collections::BTreeMap;
use zeolite_ir::analysis::Cfg;
use zeolite_ir::*;

/// The most copies of one function, each for its own address spaces.
const MAX_COPIES: usize = 4;

/// A call, in a function that has been optimised.
#[derive(Clone, Copy)]
struct CallSite {
    caller: Func,
    call: Value,
}

/// What a copy of a function knows of a parameter.
#[derive(Clone, Copy)]
struct Binding {
    /// What callers pass: for a generic pointer, that may be one in a named space.
    ty: Type,
    /// The constant or variable that all of them would pass.
    leaf: Option<Op>,
}

/// The kernel's own body must be optimised already.
pub(super) fn optimize_callees(
    root: Func,
    inlined: Inlined,
    module: &Module,
    config: &PassConfig,
) -> OptimizedKernel {
    let mut kernel = OptimizedKernel { functions: PrimaryMap::new() };
    let mut sites = SecondaryMap::<Func, Vec<CallSite>>::new();
    let mut disjoint = SecondaryMap::<Func, u64>::new();
    add(&mut kernel, &mut sites, &module.functions[root].name, inlined.body);
    for (func, body) in inlined.callees {
        for group in group_by_spaces(&kernel, std::mem::take(&mut sites[func])) {
            let types = body.param_types(body.entry()).into_iter().enumerate();
            let bindings: Vec<_> = types.map(|(at, ty)| bind(&kernel, &group, at, ty)).collect();
            let mut copy = copy_with(&body, &bindings);
            let disjoint_params = find_disjoint_params(&kernel, &disjoint, &group, &bindings);
            optimize_exactly(&mut copy, module, &PassConfig { disjoint_params, ..config.clone() });
            let copy = add(&mut kernel, &mut sites, &module.functions[func].name, copy);
            disjoint[copy] = disjoint_params;
            for CallSite { caller, call } in group {
                redirect(&mut kernel.functions[caller].body, call, copy, &bindings);
            }
        }
    }
    kernel
}

fn add(
    kernel: &mut OptimizedKernel,
    sites: &mut SecondaryMap<Func, Vec<CallSite>>,
    name: &str,
    body: Function,
) -> Func {
    let caller = kernel.functions.next_key();
    for call in Cfg::new(&body).insts(&body) {
        if let Op::Call(callee, _) = body.op(call) {
            sites[callee].push(CallSite { caller, call });
        }
    }
    kernel.functions.push(FuncData::new(name.into(), Linkage::Internal, body))
}

/// The pointer that a generic one was cast from, or else the value itself.
fn narrowed(f: &Function, value: Value) -> Value {
    match (f.view(value), f.ty(value)) {
        ((Op::Cast(CastOp::Space), &[specific]), Type::Ptr(Space::Generic)) => specific,
        _ => value,
    }
}

fn group_by_spaces(kernel: &OptimizedKernel, sites: Vec<CallSite>) -> Vec<Vec<CallSite>> {
    let mut groups = BTreeMap::<Vec<Type>, Vec<CallSite>>::new();
    for &site in &sites {
        let f = &kernel.functions[site.caller].body;
        let types = f.args(site.call).iter().map(|&arg| f.ty(narrowed(f, arg)));
        groups.entry(types.collect()).or_default().push(site);
    }
    if groups.len() > MAX_COPIES { vec![sites] } else { groups.into_values().collect() }
}

fn bind(kernel: &OptimizedKernel, sites: &[CallSite], position: usize, ty: Type) -> Binding {
    let passed = sites.iter().map(|site| {
        let f = &kernel.functions[site.caller].body;
        let arg = narrowed(f, f.args(site.call)[position]);
        let leaf = Some(f.op(arg)).filter(|op| matches!(op, Op::Const(_) | Op::Global(_)));
        Binding { ty: f.ty(arg), leaf }
    });
    let meet = |a: Binding, b: Binding| match a.ty == b.ty {
        true => Binding { leaf: a.leaf.filter(|_| a.leaf == b.leaf), ..a },
        false => Binding { ty, leaf: None },
    };
    passed.reduce(meet).expect("a group has a call")
}

/// [`PassConfig::disjoint_params`] for a copy, given those of its callers.
fn find_disjoint_params(
    kernel: &OptimizedKernel,
    of_callers: &SecondaryMap<Func, u64>,
    sites: &[CallSite],
    bindings: &[Binding],
) -> u64 {
    let at_site = |&CallSite { caller, call }: &CallSite| {
        let f = &kernel.functions[caller].body;
        let is_variable =
            |root: Value| match f.params().iter().take(64).position(|&param| param == root) {
                Some(index) => of_callers[caller] >> index & 1 == 1,
                None => matches!(f.op(root), Op::Slot(_)),
            };
        let passed = f.args(call).iter().zip(bindings).filter(|(_, to)| to.leaf.is_none());
        let roots: Vec<Value> = passed.take(64).map(|(&arg, _)| f.pointer_root(arg)).collect();
        let is_alone = |root: Value| roots.iter().filter(|&&other| other == root).count() == 1;
        let flags = roots.iter().map(|&root| is_variable(root) && is_alone(root));
        flags.rfold(0, |bits, flag| bits << 1 | u64::from(flag))
    };
    sites.iter().map(at_site).fold(u64::MAX, |all, bits| all & bits)
}

fn copy_with(body: &Function, bindings: &[Binding]) -> Function {
    let mut copy = Function::new(&[], &body.results);
    let entry = copy.entry();
    let mut args = Vec::new();
    for (binding, &param) in bindings.iter().zip(body.params()) {
        let value = match binding.leaf {
            Some(leaf) => copy.leaf(leaf, binding.ty),
            None => copy.add_param(entry, binding.ty),
        };
        args.push(Builder::at_entry(&mut copy).cast(CastOp::Space, body.ty(param), value));
    }
    Cloner::from(body).copy(&mut copy, (body.entry(), &args), entry, |_| true);
    copy
}

fn redirect(f: &mut Function, call: Value, callee: Func, bindings: &[Binding]) {
    let passed = f.args(call).iter().zip(bindings).filter(|(_, binding)| binding.leaf.is_none());
    let args = passed.map(|(&arg, to)| if f.ty(arg) == to.ty { arg } else { narrowed(f, arg) });
    f.values[call].args = args.collect();
    if let Op::Call(target, _) = &mut f.values[call].op {
        *target = callee;
    }
}
