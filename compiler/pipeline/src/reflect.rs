//! What the driver learns of a program, apart from machine code.

use crate::Linked;
use zeolite_abi::{KernelImage, ModuleImage, Relocation, Variable};
use zeolite_ir::{Global, Linkage, Module, SecondaryMap};

pub(crate) fn describe(Linked { module, imports, .. }: &Linked) -> ModuleImage {
    let functions = module.functions.values().map(|data| (&data.name, data.linkage));
    let symbols = functions.chain(module.globals.values().map(|data| (&data.name, data.linkage)));
    let exports =
        symbols.filter(|(_, linkage)| matches!(linkage, Linkage::Export | Linkage::LinkOnce));
    let kernels = module.kernels.iter().map(|kernel| kernel.signature.clone());
    ModuleImage {
        kernels: kernels.map(|signature| KernelImage { signature, code: None }).collect(),
        variables: variables(module),
        imports: imports.clone(),
        exports: exports.map(|(name, _)| name.clone()).collect(),
    }
}

fn variables(module: &Module) -> Vec<Variable> {
    let mut indices = SecondaryMap::<Global, Option<u32>>::new();
    module.variables().zip(0..).for_each(|(global, index)| indices[global] = Some(index));
    let relocation = |&(offset, target, addend): &(u64, Global, i64)| {
        Some(Relocation { offset, target: indices[target]?, addend })
    };
    let describe = |global| {
        let data = &module.globals[global];
        let is_visible = data.origin.is_some() && data.linkage != Linkage::Import;
        Variable {
            name: if is_visible { data.name.clone() } else { String::new() },
            origin: data.origin,
            size: data.size,
            align: data.align,
            initial: data.initial.clone(),
            relocations: data.relocations.iter().filter_map(relocation).collect(),
        }
    };
    module.variables().map(describe).collect()
}
