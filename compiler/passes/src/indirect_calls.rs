//! Defines the dispatchers that stand for indirect calls: see [`FunctionAddress`].
//!
//! Each is a binary search over the addresses of the functions that it may call. So work-items with
//! different targets are in ordinary divergent control flow, and back ends see only direct calls.

use crate::Error;
use crate::link::imports_reached;
use rustc_hash::{FxHashMap, FxHashSet};
use zeolite_ir::*;

const UNKNOWN_TARGET: &str =
    "A kernel called through a pointer that names no function of that type in its program.\n";

/// What C++ compilers put in tables of virtual functions, or call from there, and leave to a
/// run-time library: the start of the name, and what a call reports.
const HOST_ONLY: [(&str, &str); 3] = [
    ("__cxa_pure_virtual", "A kernel called a pure virtual function.\n"),
    ("__cxa_deleted_virtual", "A kernel called a deleted virtual function.\n"),
    ("_ZdlPv", "A kernel called `operator delete`, which its program does not define.\n"),
];

#[derive(Clone, Copy)]
struct Target {
    id: u64,
    function: Func,
}

/// Runs once the program is linked and has its library. Returns whether it has any indirect call.
pub fn define_indirect_calls(module: &mut Module) -> Result<bool, Error> {
    let dispatchers = module.functions.iter().filter(|(_, data)| data.is_dispatcher());
    let dispatchers: Vec<Func> = dispatchers.map(|(func, _)| func).collect();
    if dispatchers.is_empty() {
        return Ok(false);
    }
    for &dispatcher in &dispatchers {
        module.functions[dispatcher].linkage = Linkage::Internal;
    }
    define_host_only_functions(module);
    let by_shape = targets(module, &dispatchers)?;
    let message = module.add_text(UNKNOWN_TARGET);
    for dispatcher in dispatchers {
        let declared = &module.functions[dispatcher].body;
        let (params, results) = (declared.param_types(declared.entry()), &declared.results);
        let fits = |target: &Target| {
            let callee = &module.functions[target.function].body;
            let wanted = callee.param_types(callee.entry());
            let pairs = params[1..].iter().zip(&wanted).chain(results.iter().zip(&callee.results));
            pairs.into_iter().all(|(&a, &b)| may_be_the_same(a, b))
        };
        let targets: Vec<_> = by_shape[&shape(declared, 1)].iter().copied().filter(fits).collect();

        let mut body = Function::new(&params, results);
        let unknown = body.add_block(&[]);
        Builder::new(&mut body, unknown).fail_launch(message);
        search(&mut Builder::at_entry(&mut body), module, &targets, unknown);
        module.functions[dispatcher].body = body;
    }
    Ok(true)
}

fn define_host_only_functions(module: &mut Module) {
    for func in module.functions.keys() {
        let data = &module.functions[func];
        let known = HOST_ONLY.iter().find(|(start, _)| data.name.starts_with(start));
        if let (Linkage::Import, Some((_, message))) = (data.linkage, known) {
            let message = module.add_text(message);
            let data = &mut module.functions[func];
            data.linkage = Linkage::Internal;
            Builder::at_entry(&mut data.body).fail_launch(message);
        }
    }
}

/// The types of the parameters and of the results, with all pointers generic.
type Shape = [Vec<Type>; 2];

fn shape(f: &Function, skipped: usize) -> Shape {
    let erase = |&ty: &Type| ty.space().map_or(ty, |_| Type::Ptr(Space::Generic));
    [&f.param_types(f.entry())[skipped..], &f.results]
        .map(|types| types.iter().map(erase).collect())
}

/// Whether one value may have both types. Producers do not always agree on a pointer's space.
fn may_be_the_same(a: Type, b: Type) -> bool {
    use {Space::*, Type::Ptr};
    let widens = |narrow, wide| {
        matches!(
            (narrow, wide),
            (Ptr(Private | Local | Global), Ptr(Generic)) | (Ptr(Constant), Ptr(Global))
        )
    };
    a == b || widens(a, b) || widens(b, a)
}

/// For the shape of each dispatcher, the functions that a pointer may name, in order of address.
fn targets(module: &Module, dispatchers: &[Func]) -> Result<FxHashMap<Shape, Vec<Target>>, Error> {
    let shapes = dispatchers.iter().map(|&func| shape(&module.functions[func].body, 1));
    let mut by_shape: FxHashMap<_, _> = shapes.map(|shape| (shape, Vec::new())).collect();
    let kernels: FxHashSet<_> = module.kernels.iter().map(|k| &k.signature.name).collect();
    let (mut names, mut exports) = (FxHashMap::default(), Vec::new());
    for (function, data) in &module.functions {
        let Some(FunctionAddress { id, is_taken, .. }) = data.address else { continue };
        if !is_taken && (data.linkage != Linkage::Export || kernels.contains(&data.name)) {
            continue;
        }
        match names.insert(id, &data.name) {
            // The same unit is in the program twice.
            Some(name) if *name == data.name => continue,
            Some(name) => return Err(Error::SameAddress(name.clone(), data.name.clone())),
            None => {}
        }
        if let Some(targets) = by_shape.get_mut(&shape(&data.body, 0)) {
            targets.push(Target { id, function });
            exports.extend((!is_taken).then_some(function));
        }
    }
    // That the host might ask for an export's address is no reason to refuse the program.
    let is_incomplete = |roots: &[Func]| !imports_reached(module, roots).is_empty();
    let suspects = if is_incomplete(&exports) { &exports[..] } else { &[] };
    let incomplete: FxHashSet<_> = suspects.iter().filter(|&&f| is_incomplete(&[f])).collect();
    for targets in by_shape.values_mut() {
        targets.retain(|target| !incomplete.contains(&target.function));
        targets.sort_by_key(|target| target.id);
    }
    Ok(by_shape)
}

fn search(b: &mut Builder, module: &Module, targets: &[Target], unknown: Block) {
    let address = b.f.params()[0];
    match *targets {
        [] => b.jump(unknown, &[]),
        [Target { id, function }] => {
            let (is_it, found) = (b.compare_imm(Cond::Eq, address, id), b.f.add_block(&[]));
            b.branch(is_it, found, unknown);
            b.block = found;
            forward(b, function, &module.functions[function]);
        }
        _ => {
            let (low, high) = targets.split_at(targets.len() / 2);
            let is_low = b.compare_imm(Cond::ULt, address, high[0].id);
            let blocks = [(); 2].map(|()| b.f.add_block(&[]));
            b.branch(is_low, blocks[0], blocks[1]);
            for (block, half) in blocks.into_iter().zip([low, high]) {
                b.block = block;
                search(b, module, half, unknown);
            }
        }
    }
}

/// Calls a function with the dispatcher's arguments, and returns its results.
fn forward(b: &mut Builder, function: Func, FuncData { body, address, .. }: &FuncData) {
    let mut args = b.f.params()[1..].to_vec();
    for &ByValue { param, size, align } in address.iter().flat_map(|address| &address.by_value) {
        let (copy, size) = (b.f.add_slot(size, align), b.i64(size));
        b.inst(Op::Copy(Access::aligned(1)), Type::Void, &[copy, args[param], size]);
        args[param] = copy;
    }
    for (arg, ty) in args.iter_mut().zip(body.param_types(body.entry())) {
        *arg = b.cast(CastOp::Space, ty, *arg);
    }
    let mut results = b.call(function, &args, &body.results);
    for (result, ty) in results.iter_mut().zip(b.f.results.clone()) {
        *result = b.cast(CastOp::Space, ty, *result);
    }
    b.ret(&results);
}
