use zeolite_ir::analysis::Cfg;
use zeolite_ir::*;
use zeolite_oracle::{Case, Features, seeds};
use zeolite_passes::{Inliner, PassConfig, canonicalize_loops, optimize};
use zeolite_simd::{Layout, Strides, Uniformity, run_in_lockstep};

#[test]
fn lockstep_code_means_the_same_and_has_only_uniform_branches() {
    let features = Features {
        branches: true,
        loops: true,
        irreducible: true,
        private: true,
        size: 30,
        ..Features::NONE
    };
    for seed in seeds(100) {
        let case = Case::generate(seed, features);
        let (mut module, kernel) = (case.module.clone(), case.module.kernels[0].function);
        let mut f = Inliner::new(&module).flatten(&module, kernel).unwrap();
        optimize(&mut f, &module, &PassConfig::default());
        let (blocks, end) = (Cfg::new(&f).order, f.add_block(&[]));
        Builder::new(&mut f, end).ret(&[]);
        for block in blocks {
            if f.successors(block).next().is_none() {
                Builder::new(&mut f, block).jump(end, &[]);
            }
        }
        canonicalize_loops(&mut f);
        run_in_lockstep(&mut f, &[]);

        let mut again = f.clone();
        canonicalize_loops(&mut again);
        let layout = Layout::new(&again);
        let uniformity = Uniformity::new(&again, &layout, Scope::SubGroup);
        assert!(layout.order.iter().all(|&block| !uniformity.is_partial(block)), "seed {seed}");
        module.functions[kernel].body = f;
        case.check_module(&module, [8, 16, 32][seed as usize % 3]).unwrap();
    }
}

/// The stride and exact bits of the value that these instructions return.
fn line_of(instructions: &str) -> Option<(i64, u32)> {
    let start = "b0(n:i32):\n lane:i32 = subgrouplocalid\n id:i32 = add n, lane\n";
    let f: Function =
        format!("{start}{}\n return it", instructions.replace(';', "\n")).parse().unwrap();
    let it = f.blocks[f.entry()].terminator.own_operands()[0];
    Strides::new(&f, &Cfg::new(&f), 16).affine(it).map(|affine| (affine.stride, affine.exact_bits))
}

#[test]
fn an_extended_index_is_exact_up_to_where_it_could_wrap() {
    assert_eq!(line_of("it:i32 = mul id, 3:i32"), Some((3, 64)));
    assert_eq!(line_of("wide:i64 = signextend id; it:i64 = shl wide, 2:i64"), Some((4, 34)));
    assert_eq!(line_of("byte:i8 = truncate id; it:i64 = zeroextend byte"), Some((1, 8)));
    assert_eq!(line_of("it:i32 = mul id, n"), None);
}

#[test]
fn an_aligned_start_keeps_the_lanes_together() {
    let aligned = "start:i32 = shl n, 4:i32; x:i32 = add start, lane";
    assert_eq!(line_of(&format!("{aligned}; it:i32 = ushr x, 4:i32")), Some((0, 64)));
    assert_eq!(line_of(&format!("{aligned}; it:i32 = and x, 31:i32")), Some((1, 64)));
    assert_eq!(line_of("it:i32 = and id, 31:i32"), Some((1, 5)));
}

#[test]
fn rows_and_columns_of_a_flat_index_are_guesses() {
    assert_eq!(line_of("it:i32 = sdiv id, n"), Some((0, 0)));
    assert_eq!(line_of("it:i32 = srem id, n"), Some((1, 0)));
    assert_eq!(line_of("it:i32 = smin id, n"), Some((1, 0)));
}

/// Tests a varying value `length` times, and each time leaves for the end by a block of its own.
fn many_ways_out(length: u64, in_loop: bool) -> Function {
    let mut f = Function::new(&[Type::Ptr(Space::Global)], &[]);
    let (out, header, end) = (f.params()[0], f.add_block(&[Type::I32]), f.add_block(&[]));
    let mut b = Builder::at_entry(&mut f);
    let lane = b.builtin(Builtin::SubGroupLocalId);
    b.jump(header, &[lane]);
    let mut value = b.switch_to(header)[0];
    for step in 0..length {
        value = b.binary_imm(BinOp::Mul, value, 2 * step + 3);
        let (leave, stay) = (b.f.add_block(&[]), b.f.add_block(&[]));
        let found = b.compare_imm(Cond::Eq, value, step);
        b.branch(found, leave, stay);
        b.block = leave;
        b.store(out, value);
        b.jump(end, &[]);
        b.block = stay;
    }
    if in_loop {
        b.jump(header, &[value])
    } else {
        b.jump(end, &[])
    }
    b.block = end;
    b.ret(&[]);
    f
}

/// Anything quadratic would take minutes.
#[test]
fn many_divergent_exits_give_code_of_linear_size() {
    for in_loop in [false, true] {
        let [small, large] = [2_000, 20_000].map(|length| {
            let mut f = many_ways_out(length, in_loop);
            canonicalize_loops(&mut f);
            run_in_lockstep(&mut f, &[]);
            Cfg::new(&f).operands(&f).count()
        });
        assert!(large <= 11 * small, "{small} operands grow to {large}");
    }
}
