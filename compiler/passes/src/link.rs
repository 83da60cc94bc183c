//! Joins modules into one, by the names that they export and import.

use crate::Error;
use rustc_hash::{FxHashMap, FxHashSet};
use std::collections::hash_map::Entry;
use zeolite_ir::analysis::Cfg;
use zeolite_ir::*;

/// Imports that no module defines stay in the result; see [`undefined_imports`]. Variables keep
/// the order of their modules.
pub fn link(mut modules: Vec<Module>) -> Result<Module, Error> {
    allow_copies_of_virtual_functions(&mut modules);
    let functions = Numbering::new(&modules, |module| {
        module.functions.values().map(|data| (data.name.as_str(), data.linkage)).collect()
    })?;
    let globals = Numbering::new(&modules, |module| {
        module.globals.values().map(|data| (data.name.as_str(), data.linkage)).collect()
    })?;
    check_types(&modules, &functions, &globals)?;

    let (mut linked, mut taken) = (Module::default(), Vec::new());
    let mut kernel_names = FxHashSet::default();
    for (unit, module) in modules.into_iter().enumerate() {
        let func = |old: Func| Func::new(functions.numbers[unit][old.index()]);
        let global = |old: Global| Global::new(globals.numbers[unit][old.index()]);
        let renumbered = !functions.is_identity(unit) || !globals.is_identity(unit);
        for Kernel { signature, function } in module.kernels {
            let mergeable =
                |data: &FuncData| data.linkage == Linkage::LinkOnce && data.name == signature.name;
            if kernel_names.insert(signature.name.clone()) {
                linked.kernels.push(Kernel { signature, function: func(function) });
            } else if !module.functions.values().any(mergeable) {
                return Err(Error::Duplicate(signature.name));
            }
        }
        for (old, mut data) in module.functions {
            taken.extend(is_taken(&data).then(|| func(old)));
            if functions.chosen[func(old).index()] == (unit, old.index()) {
                if renumbered {
                    renumber(&mut data.body, func, global);
                }
                linked.functions.push(data);
            }
        }
        let host_names = module.host_names.into_iter();
        linked.host_names.extend(host_names.map(|(name, old)| (name, global(old))));
        for (old, mut data) in module.globals {
            if globals.chosen[global(old).index()] == (unit, old.index()) {
                data.relocations.iter_mut().for_each(|(_, target, _)| *target = global(*target));
                linked.globals.push(data);
            }
        }
    }
    for func in taken {
        linked.functions[func].address.iter_mut().for_each(|address| address.is_taken = true);
    }
    Ok(linked)
}

/// DPC++ exports an inline virtual function from each device image that has it. So a C++ function
/// whose address is taken may have several definitions, of which the first counts.
fn allow_copies_of_virtual_functions(modules: &mut [Module]) {
    let functions = modules.iter().flat_map(|module| module.functions.values());
    let taken = functions.filter(|data| is_taken(data) && data.name.starts_with("_Z"));
    let mut is_defined: FxHashMap<_, _> = taken.map(|data| (data.name.clone(), false)).collect();
    for data in modules.iter_mut().flat_map(|module| module.functions.values_mut()) {
        if data.linkage == Linkage::Export
            && let Some(is_defined) = is_defined.get_mut(&data.name)
            && std::mem::replace(is_defined, true)
        {
            data.linkage = Linkage::LinkOnce;
        }
    }
}

/// Where the functions, or the variables, of all modules go.
struct Numbering {
    /// By module and old index, the new index.
    numbers: Vec<Vec<usize>>,
    /// By new index, the module and old index of the definition.
    chosen: Vec<(usize, usize)>,
}

impl Numbering {
    fn new(modules: &[Module], list: fn(&Module) -> Vec<(&str, Linkage)>) -> Result<Self, Error> {
        let symbols: Vec<_> = modules.iter().map(list).collect();
        let all = || {
            symbols.iter().enumerate().flat_map(|(unit, symbols)| {
                symbols.iter().enumerate().map(move |(index, &symbol)| ((unit, index), symbol))
            })
        };
        let mut winners = FxHashMap::default();
        for (place, (name, linkage)) in all().filter(|(_, symbol)| symbol.1 != Linkage::Internal) {
            match winners.entry(name) {
                Entry::Vacant(entry) => _ = entry.insert((place, linkage)),
                Entry::Occupied(mut entry) => match (entry.get().1, linkage) {
                    (Linkage::Export, Linkage::Export) => {
                        return Err(Error::Duplicate(name.into()));
                    }
                    (_, Linkage::Export) | (Linkage::Import, Linkage::LinkOnce) => {
                        entry.insert((place, linkage));
                    }
                    _ => {}
                },
            }
        }
        let winner = |place, (name, linkage)| match linkage {
            Linkage::Internal => place,
            _ => winners[name].0,
        };
        let kept = all().filter(|&(place, symbol)| winner(place, symbol) == place);
        let chosen: Vec<_> = kept.map(|(place, _)| place).collect();
        let mut numbers = vec![Vec::new(); modules.len()];
        for (place, symbol) in all() {
            let winner = winner(place, symbol);
            numbers[place.0].push(chosen.partition_point(|&earlier| earlier < winner));
        }
        Ok(Self { numbers, chosen })
    }

    fn is_identity(&self, unit: usize) -> bool {
        self.numbers[unit].iter().enumerate().all(|(old, &new)| old == new)
    }

    fn definition(&self, unit: usize, index: usize) -> (usize, usize) {
        self.chosen[self.numbers[unit][index]]
    }
}

fn check_types(
    modules: &[Module],
    functions: &Numbering,
    globals: &Numbering,
) -> Result<(), Error> {
    let type_of = |f: &Function| (f.param_types(f.entry()), f.results.clone());
    for (unit, module) in modules.iter().enumerate() {
        for (func, data) in &module.functions {
            let (home, index) = functions.definition(unit, func.index());
            let is_called = || {
                let mut insts =
                    module.functions.values().flat_map(|data| data.body.values.values());
                insts.any(|inst| matches!(inst.op, Op::Call(callee, _) if callee == func))
            };
            if (home, index) != (unit, func.index())
                && type_of(&data.body) != type_of(&modules[home].functions[Func::new(index)].body)
                && (data.linkage != Linkage::Import || is_called())
            {
                return Err(Error::TypeMismatch(data.name.clone()));
            }
        }
        for (global, data) in &module.globals {
            let (home, index) = globals.definition(unit, global.index());
            if data.space != modules[home].globals[Global::new(index)].space {
                return Err(Error::TypeMismatch(data.name.clone()));
            }
        }
    }
    Ok(())
}

fn renumber(f: &mut Function, func: impl Fn(Func) -> Func, global: impl Fn(Global) -> Global) {
    let mut leaves = FxHashMap::default();
    for value in f.values.keys() {
        match f.op(value) {
            Op::Call(callee, known) => f.values[value].op = Op::Call(func(callee), known),
            Op::Global(old) => {
                _ = leaves.insert(value, f.leaf(Op::Global(global(old)), f.ty(value)))
            }
            _ => {}
        }
    }
    for block in f.blocks.keys() {
        f.map_operands(block, |value| leaves.get(&value).copied().unwrap_or(value));
    }
}

/// The sorted names of the imports that a kernel reaches; in a module without kernels, that an
/// exported function reaches.
pub fn undefined_imports(module: &Module) -> Vec<String> {
    let mut roots: Vec<Func> = module.kernels.iter().map(|kernel| kernel.function).collect();
    if roots.is_empty() {
        let exported = module.functions.iter().filter(|(_, data)| data.linkage == Linkage::Export);
        roots.extend(exported.map(|(func, _)| func));
    }
    let linkages = module.functions.values().map(|data| data.linkage);
    match linkages.chain(module.globals.values().map(|data| data.linkage)).any(is_import) {
        true => imports_reached(module, &roots),
        false => Vec::new(),
    }
}

pub(crate) fn imports_reached(module: &Module, roots: &[Func]) -> Vec<String> {
    let mut work: Vec<Op> = roots.iter().map(|&f| Op::Call(f, CallAttributes::default())).collect();
    let (mut functions, mut globals) = (EntitySet::new(), EntitySet::new());
    let mut names = Vec::new();
    while let Some(symbol) = work.pop() {
        match symbol {
            Op::Call(func, _) if functions.insert(func) => {
                let FuncData { name, linkage, body, .. } = &module.functions[func];
                names.extend(is_import(*linkage).then(|| name.clone()));
                for block in Cfg::new(body).order {
                    let values =
                        body.blocks[block].insts.iter().copied().chain(body.operands(block));
                    let ops = values.map(|value| body.op(value));
                    work.extend(ops.filter(|op| matches!(op, Op::Call(..) | Op::Global(_))));
                }
            }
            Op::Global(global) if globals.insert(global) => {
                let data = &module.globals[global];
                names.extend(is_import(data.linkage).then(|| data.name.clone()));
                work.extend(data.relocations.iter().map(|&(_, target, _)| Op::Global(target)));
            }
            _ => {}
        }
    }
    names.sort();
    names
}

fn is_import(linkage: Linkage) -> bool {
    linkage == Linkage::Import
}

fn is_taken(data: &FuncData) -> bool {
    data.address.as_ref().is_some_and(|address| address.is_taken)
}
