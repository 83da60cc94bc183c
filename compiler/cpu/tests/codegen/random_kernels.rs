use crate::harness::Host;
use zeolite_abi::{CpuIsa, KnownArguments, Variant};
use zeolite_ir::{Inst, Type};
use zeolite_oracle::{Case, Features, seeds};

/// A kernel that sees less of its group has more ways to be compiled.
fn features(seed: u64) -> Features {
    let no_sub_groups = Features {
        sub_groups: false,
        divergent_sub_groups: false,
        group_operations: false,
        ..Features::ALL
    };
    match seed % 5 {
        0 | 1 => Features::ALL,
        2 => no_sub_groups,
        3 => Features { local: false, ..no_sub_groups },
        _ => Features { size: 12, local: seed.is_multiple_of(2), ..no_sub_groups },
    }
}

fn check(isa: CpuIsa) {
    let mut hosts = Host::with(isa);
    for seed in seeds(84) {
        let Some(host) = hosts.get_mut(seed as usize / 7 % 2) else { return };
        host.part_size = [None, Some(40), None, Some(300)][seed as usize / 3 % 4];
        let case = Case::generate(seed, features(seed));
        let mut module = case.module.clone();
        let scratch = host.prepare(&mut module);
        module.kernels[0].signature.required_sub_group_size =
            [None, Some(8), None, Some(32)][seed as usize / 2 % 4];
        // Few random kernels have a loop that may wait.
        if seed % 9 == 4 {
            let f = &mut module.functions[module.kernels[0].function].body;
            let (entry, pause) =
                (f.entry(), f.values.push(Inst::new(zeolite_cpu_codegen::YIELD, Type::Void, &[])));
            f.blocks[entry].insts.insert(0, pause);
        }
        let variant = if seed.is_multiple_of(2) {
            Variant::default()
        } else {
            Variant::tuned_for(&case.header)
        };
        let variant = Variant { huge: seed.is_multiple_of(7), ..variant };
        let compile = |variant| {
            host.compile(&module, scratch, &case.header, variant)
                .map_err(|why| case.fail(why))
                .unwrap()
        };
        let mut compiled = compile(variant);
        if seed % 6 == 1 {
            let block = case.place(&module, 0).arguments;
            let arguments = KnownArguments::of(&compiled.specializable, &block, u64::MAX);
            compiled = compile(Variant { arguments, ..variant });
        }
        case.check_on_host(&module, compiled.sub_group_size, |header, arguments| {
            compiled.run(header, arguments)
        })
        .unwrap();
    }
}

#[test]
fn with_avx2() {
    check(CpuIsa::Avx2);
}

#[test]
fn with_avx512() {
    check(CpuIsa::Avx512);
}
