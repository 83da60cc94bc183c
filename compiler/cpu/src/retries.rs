//! Runs a compare-and-exchange loop for one lane after another.
//!
//! In lock step, lanes that aim at one address spoil each other's attempts, and only one of them
//! gets through in each trip. One at a time, each needs a trip or two of scalar code.

use std::collections::BTreeMap;
use zeolite_ir::analysis::Loop;
use zeolite_ir::*;
use zeolite_passes as passes;
use zeolite_simd::{Layout, Uniformity};

/// The next atomic operation has uniform operands, and is made once for the whole vector.
pub const ONCE: Op = Op::Intrinsic(1);

/// A longer loop has work that is worth a vector.
const MAX_INSTS: usize = 48;

/// `varying` are those of the function's parameters that differ between lanes.
pub fn serialize(f: &mut Function, varying: &[Value], lanes: u32) {
    // A ballot has 32 bits.
    if !(2..=u32::BITS).contains(&lanes) || !f.values.values().any(|inst| is_exchange(inst.op)) {
        return;
    }
    passes::canonicalize_loops(f);
    let layout = Layout::new(f);
    let uniformity = Uniformity::with_varying(f, &layout, Scope::SubGroup, varying);
    let homes = layout.cfg.homes(f);
    for id in layout.loops.all.keys() {
        let Some(exit) = exit_of_retries(f, &layout, id).filter(|_| uniformity.is_divergent(id))
        else {
            continue;
        };
        let is_input = |value: Value| {
            !uniformity.is_uniform(value)
                && homes[value].is_none_or(|home| !layout.loops.contains(id, home))
        };
        serialize_loop(f, &layout, id, exit, is_input);
    }
}

/// Whether a kernel is so little but such loops that it is best run without vectors.
pub fn are_most_of(f: &Function, layout: &Layout) -> bool {
    let loops = || layout.loops.all.keys();
    loops().next().is_some()
        && loops().all(|id| exit_of_retries(f, layout, id).is_some())
        && layout.cfg.insts(f).count() <= MAX_INSTS * loops().count()
}

fn is_exchange(op: Op) -> bool {
    matches!(op, Op::Atomic(AtomicOp::CompareExchange | AtomicOp::Exchange, ..))
}

/// The one block that the loop leads to, if it does little but exchange.
fn exit_of_retries(f: &Function, layout: &Layout, id: Loop) -> Option<Block> {
    let blocks = &layout.loops.all[id].blocks;
    let ops = blocks.iter().flat_map(|&block| &f.blocks[block].insts).map(|&inst| f.op(inst));
    let is_allowed = |op: Op| match op {
        Op::Load(_) | Op::Atomic(AtomicOp::Load, ..) | Op::Fence(..) => true,
        Op::Builtin(_) | Op::AnyLane => false,
        _ => op.is_pure() || is_exchange(op),
    };
    let exits = layout.exits(f, id);
    let suits = blocks.iter().all(|&block| layout.loops.innermost(block) == Some(id))
        && ops.clone().count() <= MAX_INSTS
        && ops.clone().any(is_exchange)
        && ops.clone().all(is_allowed)
        && exits.iter().all(|&exit| exit == exits[0]);
    exits.first().copied().filter(|_| suits)
}

fn serialize_loop(
    f: &mut Function,
    layout: &Layout,
    id: Loop,
    exit: Block,
    is_input: impl Fn(Value) -> bool,
) {
    let data = &layout.loops.all[id];
    let before = layout.parent(data.header).expect("loops are canonical");
    let types = f.param_types(exit);
    let (turn, next_turn) =
        (f.add_block(&[&[Type::I32], &types[..]].concat()), f.add_block(&types));

    let mut entry = std::mem::take(&mut f.blocks[before].terminator);
    let mut b = Builder::new(f, before);
    let yes = b.bool(true);
    let mut first = vec![b.inst(Op::Ballot, Type::I32, &[yes])];
    first.extend(types.iter().map(|&ty| b.f.undef(ty)));
    b.jump(turn, &first);

    let state = b.switch_to(turn);
    let lane = b.unary(UnOp::TrailingZeros, state[0]);
    let operands = data.blocks.iter().flat_map(|&block| b.f.operands(block));
    let inputs: Vec<Value> = operands.chain(entry.operands()).filter(|&v| is_input(v)).collect();
    let mut of_lane = BTreeMap::new();
    for input in inputs {
        of_lane.entry(input).or_insert_with(|| b.inst(Op::Shuffle, b.ty(input), &[input, lane]));
    }
    entry.map_operands(|value| of_lane.get(&value).copied().unwrap_or(value));
    b.terminate(entry);

    for &block in &data.blocks {
        b.block = block;
        make_exchanges_uniform(&mut b, lane);
        b.f.map_operands(block, |value| of_lane.get(&value).copied().unwrap_or(value));
        let edges = b.f.blocks[block].terminator.edges_mut().iter_mut();
        edges.filter(|edge| edge.target == exit).for_each(|edge| edge.target = next_turn);
    }

    let (results, own) = (b.switch_to(next_turn), b.builtin(Builtin::SubGroupLocalId));
    let is_own_turn = b.compare(Cond::Eq, own, lane);
    let lower = b.binary_imm(BinOp::Sub, state[0], 1);
    let mut next = vec![b.and(state[0], lower)];
    next.extend(
        results.iter().zip(&state[1..]).map(|(&new, &old)| b.select(is_own_turn, new, old)),
    );
    let again = b.compare_imm(Cond::Ne, next[0], 0);
    b.terminate(Terminator::Branch(again, [Edge::new(turn, &next), Edge::new(exit, &next[1..])]));
}

fn make_exchanges_uniform(b: &mut Builder, lane: Value) {
    for inst in std::mem::take(&mut b.f.blocks[b.block].insts) {
        if is_exchange(b.f.op(inst)) {
            b.inst(ONCE, Type::Void, &[]);
            let exchange = b.append(b.f.values[inst].clone());
            b.f.values[inst] = Inst::new(Op::Shuffle, b.ty(inst), &[exchange, lane]);
        }
        b.keep(inst);
    }
}
