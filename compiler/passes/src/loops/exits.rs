//! Takes the short arms that leave a loop into it, where there are many.
//!
//! Each exit has its own copy of the values that leave, and in lock step its own waiting lanes, all
//! along the loop. That is quadratic in an interpreter whose every case may fail in its own way. An
//! edge back to the header that is never taken makes the arms part of the loop, and leaves one exit
//! for each place that they lead to.

use crate::edit::ControlFlow;
use rustc_hash::FxHashMap;
use std::mem::discriminant;
use zeolite_ir::analysis::Loop;
use zeolite_ir::*;

/// A loop with no more arms than this is left as it is.
const MAX_ARMS: usize = 32;
const MAX_ARM_BLOCKS: usize = 16;

pub(super) fn absorb_exit_arms(f: &mut Function, flow: &ControlFlow) -> bool {
    let ControlFlow { cfg, loops, .. } = flow;
    let mut exits = SecondaryMap::<Loop, Vec<Block>>::new();
    for &block in &cfg.order {
        if let &[from] = cfg.predecessors(block)
            && let Some(id) = loops.innermost(from).filter(|&id| !loops.contains(id, block))
        {
            exits[id].push(block);
        }
    }
    let mut changed = false;
    for (id, exits) in exits.iter().filter(|(_, exits)| exits.len() > MAX_ARMS) {
        let arms: Vec<_> = exits.iter().filter_map(|&exit| short_arm(f, flow, exit)).collect();
        let data = &loops.all[id];
        if arms.len() > MAX_ARMS && !data.blocks.iter().any(|&block| synchronizes(f, block)) {
            absorb(f, data.header, &arms);
            changed = true;
        }
    }
    changed
}

/// The blocks that an exit dominates, if they are few and plain.
fn short_arm(f: &Function, flow: &ControlFlow, exit: Block) -> Option<Vec<Block>> {
    let (mut arm, mut next) = (vec![exit], 0);
    while let Some(&block) = arm.get(next) {
        next += 1;
        arm.extend(flow.dominators.children(block));
        let is_header = flow.loops.headed_by(block).is_some();
        if arm.len() > MAX_ARM_BLOCKS || is_header || synchronizes(f, block) {
            return None;
        }
    }
    Some(arm)
}

/// Whether it can matter to the block where work-items meet, or which loops wait.
fn synchronizes(f: &Function, block: Block) -> bool {
    f.blocks[block].insts.iter().any(|&inst| match f.op(inst) {
        Op::Load(access) | Op::Store(access) => access.volatile,
        Op::Atomic(..) | Op::Fence(..) => true,
        Op::Call(_, attributes) if !attributes.no_sync => true,
        op => op.is_convergent(),
    })
}

fn absorb(f: &mut Function, header: Block, arms: &[Vec<Block>]) {
    let always = f.constant(Type::Bool, 1);
    let args = f.param_types(header).into_iter().map(|ty| f.undef(ty)).collect();
    let never = Edge { target: header, args };
    let (mut ends, mut gates) = (FxHashMap::default(), FxHashMap::default());
    for (arm, &block) in arms.iter().flat_map(|arm| arm.iter().map(move |block| (arm, block))) {
        let mut terminator = std::mem::take(&mut f.blocks[block].terminator);
        if terminator.edges().is_empty() {
            let end = ends.entry(discriminant(&terminator));
            let end = *end.or_insert_with(|| shared_end(f, &terminator));
            terminator = Terminator::Jump(Edge::new(end, terminator.own_operands()));
        }
        for edge in terminator.edges_mut().iter_mut().filter(|edge| !arm.contains(&edge.target)) {
            edge.target = *gates.entry(edge.target).or_insert_with(|| {
                let gate = f.add_block(&f.param_types(edge.target));
                let onward = Edge::new(edge.target, &f.blocks[gate].params);
                f.blocks[gate].terminator = Terminator::Branch(always, [onward, never.clone()]);
                gate
            });
        }
        f.blocks[block].terminator = terminator;
    }
}

/// A block that ends the function as `terminator` does, with its parameters for the results.
fn shared_end(f: &mut Function, terminator: &Terminator) -> Block {
    let types: Vec<_> = terminator.own_operands().iter().map(|&value| f.ty(value)).collect();
    let end = f.add_block(&types);
    f.blocks[end].terminator = match terminator {
        Terminator::Return(_) => Terminator::Return(Values::from_slice(&f.blocks[end].params)),
        other => other.clone(),
    };
    end
}
