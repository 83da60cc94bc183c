//! Long and deep programs, on a small stack. A quadratic pass would take minutes over them.

use crate::calls::call_graph;
use crate::count_ops;
use smallvec::smallvec;
use zeolite_ir::*;
use zeolite_passes::*;

const LENGTH: usize = 10_000;

fn on_small_stack(run: impl FnOnce() + Send + 'static) {
    std::thread::Builder::new().stack_size(256 << 10).spawn(run).unwrap().join().unwrap();
}

/// Optimises `LENGTH` steps, each of which gets the kernel's pointer and a variable's address.
fn check_chain(stores: usize, step: fn(&mut Builder, Value, Value)) {
    on_small_stack(move || {
        let mut f = Function::new(&[Type::Ptr(Space::Global)], &[]);
        let (out, variable) = (f.params()[0], f.add_slot(4, 4));
        let mut b = Builder::at_entry(&mut f);
        let first = b.load(Type::I32, out);
        b.store(variable, first);
        (0..LENGTH).for_each(|_| step(&mut b, out, variable));
        let last = b.load(Type::I32, variable);
        b.store(out, last);
        b.ret(&[]);
        optimize(&mut f, &Module::default(), &PassConfig::default());
        f.verify(None).unwrap();
        assert!(f.slots.is_empty());
        assert_eq!(count_ops(&f, |op| matches!(op, Op::Store(_))), stores);
    });
}

fn scramble(b: &mut Builder, variable: Value) -> Value {
    let old = b.load(Type::I32, variable);
    let rotated = b.binary_imm(BinOp::RotateLeft, old, 3);
    let new = b.sub(rotated, old);
    b.store(variable, new);
    b.compare_imm(Cond::SLt, new, 77)
}

#[test]
fn a_chain_of_diamonds() {
    check_chain(1, |b, _, variable| {
        let condition = scramble(b, variable);
        b.when(condition, &[], |b| {
            scramble(b, variable);
            smallvec![]
        });
    });
}

#[test]
fn a_chain_of_loops() {
    check_chain(1, |b, _, variable| _ = b.repeat(&[], |b, _| (smallvec![], scramble(b, variable))));
}

#[test]
fn a_chain_of_early_returns() {
    check_chain(LENGTH + 1, |b, out, variable| {
        let (condition, leave, stay) =
            (scramble(b, variable), b.f.add_block(&[]), b.f.add_block(&[]));
        b.branch(condition, leave, stay);
        b.block = leave;
        let value = b.load(Type::I32, variable);
        b.store(out, value);
        b.ret(&[]);
        b.block = stay;
    });
}

#[test]
fn a_chain_of_calls() {
    on_small_stack(|| {
        let module = call_graph(LENGTH, |index| (index + 1..LENGTH).take(1).collect());
        let mut f = Inliner::new(&module).flatten(&module, module.kernels[0].function).unwrap();
        optimize(&mut f, &module, &PassConfig::default());
        assert_eq!((f.blocks.len(), count_ops(&f, |_| true)), (1, LENGTH));
    });
}
