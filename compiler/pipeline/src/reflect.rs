//! What the driver learns of a program, apart from machine code.

use crate::Linked;
use crate::size::kernel_sizes;
use zeolite_abi::{KernelImage, ModuleImage, Relocation, Variable};
use zeolite_ir::{Global, Linkage, Module, ROOT_BARRIER, SecondaryMap};

pub(crate) fn describe(Linked { module, imports, calls_indirectly, .. }: &Linked) -> ModuleImage {
    let functions = module.functions.values().map(|data| (&data.name, data.linkage));
    let symbols = functions.chain(module.globals.values().map(|data| (&data.name, data.linkage)));
    let exports =
        symbols.filter(|(_, linkage)| matches!(linkage, Linkage::Export | Linkage::LinkOnce));
    let kernels =
        module.kernels.iter().map(|kernel| kernel.signature.clone()).zip(kernel_sizes(module));
    ModuleImage {
        kernels: kernels
            .map(|(signature, size)| KernelImage { signature, size, code: None })
            .collect(),
        variables: variables(module),
        imports: imports.clone(),
        exports: exports.map(|(name, _)| name.clone()).collect(),
        functions: functions_with_addresses(module),
        calls_indirectly: *calls_indirectly,
    }
}

/// The exports come before the internal functions, which may have the same names.
fn functions_with_addresses(module: &Module) -> Vec<(String, u64)> {
    let with = |linkage| module.functions.values().filter(move |data| data.linkage == linkage);
    let taken = |linkage| with(linkage).filter(|f| f.address.as_ref().is_some_and(|a| a.is_taken));
    let kernels = module.kernels.iter().map(|kernel| &module.functions[kernel.function]);
    let all = with(Linkage::Export).chain(taken(Linkage::LinkOnce)).chain(kernels);
    let named = all.chain(taken(Linkage::Internal)).filter(|data| !data.name.is_empty());
    named.filter_map(|data| Some((data.name.clone(), data.address.as_ref()?.id))).collect()
}

fn variables(module: &Module) -> Vec<Variable> {
    let mut indices = SecondaryMap::<Global, Option<u32>>::new();
    module.variables().zip(0..).for_each(|(global, index)| indices[global] = Some(index));
    let relocation = |&(offset, target, addend): &(u64, Global, i64)| {
        Some(Relocation { offset, target: indices[target]?, addend })
    };
    let mut host_names = SecondaryMap::<Global, Option<String>>::new();
    module.host_names.iter().for_each(|(name, global)| host_names[*global] = Some(name.clone()));
    let describe = |global| {
        let data = &module.globals[global];
        let is_visible = data.origin.is_some() && data.linkage != Linkage::Import;
        Variable {
            name: if is_visible { data.name.clone() } else { String::new() },
            host_name: host_names[global].clone().filter(|_| is_visible),
            is_root_barrier: data.origin.is_none() && data.name == ROOT_BARRIER,
            origin: data.origin,
            size: data.size,
            align: data.align,
            initial: data.initial.clone(),
            relocations: data.relocations.iter().filter_map(relocation).collect(),
        }
    };
    module.variables().map(describe).collect()
}
