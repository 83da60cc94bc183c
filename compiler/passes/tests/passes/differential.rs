//! Random kernels must leave the same memory after each pass as before it.

use crate::count_ops;
use zeolite_abi::{Target, Variant};
use zeolite_ir::analysis::{Cfg, Dominators, Loops};
use zeolite_ir::*;
use zeolite_oracle::{Case, Features, seeds};
use zeolite_passes::*;

const STACK_BYTES: u64 = 16 << 10;

fn sub_group_size(case: &Case) -> u32 {
    8 << (case.seed % 3)
}

/// Flattens each case's kernel, applies `transform`, and compares.
fn check(count: u64, transform: impl Fn(&mut Function, &Module, &Case, Global)) {
    for seed in seeds(count) {
        let case = Case::generate(seed, Features::ALL);
        let mut module = link(vec![case.module.clone()]).unwrap();
        let scratch = add_group_scratch(&mut module, Target::nvidia(90));
        define_indirect_calls(&mut module).unwrap();
        lower_recursion(&mut module, STACK_BYTES);
        let kernel = module.kernels[0].function;
        let mut body = Inliner::new(&module).flatten(&module, kernel).unwrap();
        transform(&mut body, &module, &case, scratch);
        module.functions[kernel].body = body;
        case.check_module(&module, sub_group_size(&case)).unwrap();
    }
}

fn has_op(f: &Function, test: impl Fn(Op) -> bool) -> bool {
    count_ops(f, test) > 0
}

#[test]
fn inlining() {
    check(60, |f, _, _, _| assert!(!has_op(f, |op| matches!(op, Op::Call(..)))));
}

#[test]
fn calls_that_stay() {
    let mut with_calls = 0;
    for seed in seeds(100) {
        let case = Case::generate(seed, Features::ALL);
        let mut module = case.module.clone();
        define_indirect_calls(&mut module).unwrap();
        lower_recursion(&mut module, STACK_BYTES);
        let config =
            PassConfig { observer: Some(verify), quick: seed % 2 == 0, ..PassConfig::default() };
        let root = module.kernels[0].function;
        let kernel = optimize_kernel(&mut Inliner::new(&module), &module, root, &config).unwrap();
        with_calls += u32::from(kernel.callees().next().is_some());
        module.kernels[0].function = kernel.add_to(&mut module);
        case.check_module(&module, sub_group_size(&case)).unwrap();
    }
    assert!(with_calls > 10, "{with_calls}");
}

#[test]
fn lowering_for_gpus() {
    check(60, |f, _, case, scratch| {
        lower_group_operations(f, scratch);
        lower_sub_group_collectives(f, sub_group_size(case));
        lower_copies(f);
        assert!(!has_op(f, |op| matches!(op, Op::Collective(..) | Op::Copy(_) | Op::Fill(_))));
    });
}

#[test]
fn loop_form() {
    check(60, |f, _, _, _| {
        make_reducible(f);
        canonicalize_loops(f);
        assert_canonical(f);
    });
}

#[test]
fn suspension_in_any_loop() {
    let changed = std::cell::Cell::new(0);
    check(150, |f, module, case, _| {
        optimize(f, module, &PassConfig { quick: true, ..PassConfig::default() });
        canonicalize_loops(f);
        let cfg = Cfg::new(f);
        let loops = Loops::new(&cfg, &Dominators::new(&cfg));
        // A wait on an unknown object makes every shared store count.
        let objects = vec![f.values.push(Inst::new(Op::Param, Type::I64, &[]))];
        let patience = 1 + case.seed as u32 % 3;
        let chosen = (0..).zip(loops.all.values()).filter(|(n, _)| (n + case.seed) % 4 != 0);
        let wait = |header| Wait { header, patience, objects: objects.clone() };
        let waits: Vec<_> = chosen.map(|(_, data)| wait(data.header)).collect();
        suspend_waits(f, &waits);
        let cfg = Cfg::new(f);
        let loops_after = Loops::new(&cfg, &Dominators::new(&cfg));
        changed.set(changed.get() + u32::from(loops_after.all.len() != loops.all.len()));
        assert!(!make_reducible(f));
        assert_canonical(f);
    });
    assert!(changed.get() > 10, "{}", changed.get());
}

#[test]
fn partial_unrolling() {
    let unrolled = std::cell::Cell::new(0);
    check(80, |f, module, case, _| {
        optimize(f, module, &PassConfig { quick: true, ..PassConfig::default() });
        unrolled.set(
            unrolled.get() + u32::from(unroll_partially(f, 2 + case.seed as u32 % 3, |_, _| true)),
        );
        simplify(f, module);
    });
    assert!(unrolled.get() > 0);
}

#[test]
fn general_code() {
    check(150, |f, module, _, scratch| {
        optimize(
            f,
            module,
            &PassConfig {
                observer: Some(verify),
                group_scratch: Some(scratch),
                ..PassConfig::default()
            },
        );
        assert!(!has_op(f, |op| matches!(op, Op::GroupBroadcast | Op::Copy(_) | Op::Fill(_))));
        assert!(!make_reducible(f));
    });
}

#[test]
fn specialised_code() {
    check(150, |f, module, case, scratch| {
        let header = &case.header;
        let is_whole = |d: usize| header.global_size[d].is_multiple_of(header.group_size[d].into());
        let whole_groups = (0..3).all(is_whole);
        let variant = Variant {
            group_size: Some(header.group_size),
            whole_groups,
            tuned: true,
            ..Variant::default()
        };
        let config = PassConfig {
            observer: Some(verify),
            sub_group_size: Some(sub_group_size(case)),
            id_limit: (0..3).map(|d| header.global_offset[d] + header.global_size[d]).max(),
            extent_limit: Some(zeolite_abi::EXTENT_LIMIT),
            group_scratch: Some(scratch),
            ..PassConfig::new(&module.kernels[0].signature, Target::Gen9, variant)
        };
        optimize(f, module, &config);
    });
}

fn assert_canonical(f: &Function) {
    let cfg = Cfg::new(f);
    let loops = Loops::new(&cfg, &Dominators::new(&cfg));
    let homes = cfg.homes(f);
    for (id, data) in &loops.all {
        assert_eq!(cfg.incoming(f, data.header).count(), 2);
        assert!(matches!(
            f.blocks[cfg.predecessors(data.header)[0]].terminator,
            Terminator::Jump(_)
        ));
        for exit in
            data.blocks.iter().flat_map(|&b| f.successors(b)).filter(|&b| !loops.contains(id, b))
        {
            assert!(cfg.predecessors(exit).iter().all(|&from| loops.contains(id, from)));
        }
    }
    for &block in &cfg.order {
        for home in f.operands(block).filter_map(|value| homes[value]) {
            assert!(loops.innermost(home).is_none_or(|id| loops.contains(id, block)));
        }
    }
}

fn verify(pass: &str, f: &Function, module: &Module) {
    f.verify(Some(module)).unwrap_or_else(|error| panic!("after {pass}: {error}\n{f}"));
}
