//! Makes every sub-group operation one that the whole sub-group reaches.
//!
//! A warp operation must be told which threads take part, and the hardware does not promise that
//! threads meet where their paths join. So a kernel that uses one under a divergent branch runs in
//! lock step, with its accesses predicated. So does one whose work-items may wait for others of
//! their warp: the assembler's own points of reconvergence can hold such a thread up for ever. All
//! other kernels keep their branches.

use zeolite_ir::analysis::Cfg;
use zeolite_ir::*;
use zeolite_simd::{Layout, Uniformity};

fn is_sub_group_operation(op: Op) -> bool {
    matches!(op, Op::Shuffle | Op::Ballot | Op::Barrier(Scope::SubGroup))
}

pub fn lower(f: &mut Function, lanes: u32) {
    zeolite_passes::lower_sub_group_collectives(f, lanes);
    let has_operations = Cfg::new(f).insts(f).any(|inst| is_sub_group_operation(f.op(inst)));
    if !has_operations && zeolite_passes::find_waits(f).is_empty() {
        return;
    }
    join_ends(f);
    // In lock step, a call's results reach only the lanes that made it.
    for inst in f.values.values_mut() {
        if let Op::Call(_, attributes) = &mut inst.op {
            attributes.uniform = false;
        }
    }
    zeolite_passes::canonicalize_loops(f);
    let layout = Layout::new(f);
    let uniformity = Uniformity::new(f, &layout, Scope::SubGroup);
    let whole = whole_blocks(f, &layout);
    let partial = layout
        .order
        .iter()
        .filter(|&&block| uniformity.is_partial(block) && !whole.contains(block));
    let diverges =
        partial.flat_map(|&b| &f.blocks[b].insts).any(|&inst| is_sub_group_operation(f.op(inst)));
    let waits = zeolite_passes::find_waits(f);
    let suspends = zeolite_passes::suspend_waits(f, &waits).is_needed;
    if diverges || suspends {
        let uniformity = Uniformity::new(f, &Layout::new(f), Scope::SubGroup);
        zeolite_simd::run_in_lockstep(f, &[]);
        let cfg = Cfg::new(f);
        let results = zeolite_passes::call_results(f, &cfg);
        for block in cfg.order {
            predicate(f, block, &uniformity, &results);
        }
    }
}

/// The blocks that a whole sub-group reaches together, as a matrix operation there shows.
fn whole_blocks(f: &Function, layout: &Layout) -> EntitySet<Block> {
    let (mut firsts, mut whole_firsts) =
        (SecondaryMap::<Block, Option<Block>>::new(), EntitySet::new());
    for &block in &layout.order {
        // A loop's later trips may have fewer work-items than its first.
        let earlier =
            layout.same_work_items_as(block).filter(|_| layout.loops.headed_by(block).is_none());
        firsts[block] = earlier.and_then(|earlier| firsts[earlier]).or(Some(block));
        let needs_all =
            |&inst: &Value| matches!(f.op(inst), op @ Op::Warp(_) if op.is_convergent());
        whole_firsts.extend(firsts[block].filter(|_| f.blocks[block].insts.iter().any(needs_all)));
    }
    let mut whole = EntitySet::new();
    let is_whole = |&block: &Block| firsts[block].is_some_and(|first| whole_firsts.contains(first));
    whole.extend(layout.order.iter().copied().filter(is_whole));
    whole
}

fn join_ends(f: &mut Function) {
    let blocks = Cfg::new(f).order;
    let end = f.add_block(&[]);
    f.blocks[end].terminator = Terminator::Return(Values::new());
    for block in blocks {
        if f.blocks[block].terminator.edges().is_empty() {
            f.blocks[block].terminator = Terminator::Jump(Edge::new(end, &[]));
        }
    }
}

/// Replaces a block's `SetMask` by a branch around each access and call.
fn predicate(
    f: &mut Function,
    block: Block,
    uniformity: &Uniformity,
    results: &SecondaryMap<Value, Values>,
) {
    let insts = std::mem::take(&mut f.blocks[block].insts);
    let terminator = std::mem::take(&mut f.blocks[block].terminator);
    let mut b = Builder::new(f, block);
    let mut mask = b.bool(true);
    for value in insts {
        let inst = b.f.values[value].clone();
        let is_read_only = |address| b.ty(address).space().is_some_and(Space::is_read_only);
        match (inst.op, &inst.args[..]) {
            (Op::SetMask, &[active]) => mask = active,
            _ if b.f.as_const(mask) == Some(1) => b.keep(value),
            (Op::Call(..), _) => masked_call(&mut b, mask, value, &results[value]),
            (Op::Ballot, &[vote]) => {
                b.f.values[value].args[0] = b.and(vote, mask);
                b.keep(value);
            }
            (Op::Load(_), &[from]) if uniformity.is_uniform(value) && is_read_only(from) => {
                b.keep(value)
            }
            (Op::Store(_), _) | (Op::Atomic(AtomicOp::Store, ..), _) => {
                b.when(mask, &[], |b| {
                    b.keep(value);
                    Values::new()
                });
            }
            (Op::Load(_) | Op::Atomic(..), _) => {
                b.f.values[value] = masked_read(&mut b, mask, inst, uniformity.is_uniform(value));
                b.keep(value);
            }
            _ => b.keep(value),
        }
    }
    b.terminate(terminator);
}

/// Calls in the active lanes. The old `results` become copies of what those get.
fn masked_call(b: &mut Builder, mask: Value, call: Value, results: &[Value]) {
    let zeros: Values = results.iter().map(|&result| b.constant(b.ty(result), 0)).collect();
    let joined = b.when(mask, &zeros, |b| {
        b.keep(call);
        results.iter().map(|&result| b.append(b.f.values[result].clone())).collect()
    });
    for (&result, value) in results.iter().zip(joined) {
        b.f.values[result] = Inst::new(Op::Select, b.ty(value), &[b.bool(true), value, value]);
    }
}

/// Reads in the active lanes, and returns an instruction that gives the result. The others branch
/// on a uniform value too, so they must get it as well.
fn masked_read(b: &mut Builder, mask: Value, read: Inst, is_uniform: bool) -> Inst {
    let (ty, zero) = (read.ty, b.constant(read.ty, 0));
    let result = b.when(mask, &[zero], |b| Values::from_slice(&[b.append(read)]))[0];
    if !is_uniform {
        return Inst::new(Op::Select, ty, &[b.bool(true), result, zero]);
    }
    let active = b.inst(Op::Ballot, Type::I32, &[mask]);
    Inst::new(Op::Shuffle, ty, &[result, b.unary(UnOp::TrailingZeros, active)])
}
