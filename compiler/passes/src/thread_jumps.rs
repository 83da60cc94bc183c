//! Sends an edge straight on past a block that only branches on a constant that the edge passes.
//! Short-circuit conditions and inlined predicates leave such blocks.

use crate::edit::{ControlFlow, use_counts};
use zeolite_ir::*;

/// No block enters or leaves a loop by it. A function with sub-group operations is left alone,
/// since its work-items must meet at every join.
pub fn thread_jumps(f: &mut Function) -> bool {
    let tests_param = |data: &BlockData| match data.terminator {
        Terminator::Branch(condition, _) => {
            data.insts.is_empty() && data.params.contains(&condition)
        }
        _ => false,
    };
    if !f.blocks.values().any(tests_param) {
        return false;
    }
    let ControlFlow { cfg, loops, .. } = ControlFlow::new(f);
    if cfg
        .insts(f)
        .map(|inst| f.op(inst))
        .any(|op| op.is_convergent() && op != Op::Barrier(Scope::Group))
    {
        return false;
    }
    let uses = use_counts(f, &cfg);
    let mut changed = false;
    for &join in cfg.order[1..].iter().rev().filter(|&&block| loops.headed_by(block).is_none()) {
        if !tests_param(&f.blocks[join]) {
            continue;
        }
        let BlockData { params, terminator, .. } = f.blocks[join].clone();
        let own_uses = terminator.operands().filter(|value| params.contains(value)).count();
        if params.iter().map(|&param| uses[param] as usize).sum::<usize>() != own_uses {
            continue;
        }
        // Taking the other edges away from a loop's test would leave those that end the loop, and
        // their sources would be in it no more: a lock's holder would wait for those who spin.
        let exits =
            |edge: &Edge| loops.innermost(join).is_some_and(|id| !loops.contains(id, edge.target));
        let may_exit = terminator.edges().iter().any(exits);
        for &from in cfg
            .predecessors(join)
            .iter()
            .filter(|&&from| loops.innermost(from) == loops.innermost(join))
        {
            for index in 0..f.blocks[from].terminator.edges().len() {
                let edge = &f.blocks[from].terminator.edges()[index];
                let passed = |value| {
                    params
                        .iter()
                        .position(|&param| param == value)
                        .map_or(value, |at| edge.args[at])
                };
                let decided =
                    (edge.target == join).then(|| f.as_const(passed(terminator.own_operands()[0])));
                let Some(holds) = decided.flatten() else { continue };
                let onward = &terminator.edges()[usize::from(holds == 0)];
                if !may_exit || (exits(onward) && loops.headed_by(from).is_some()) {
                    let args = onward.args.iter().map(|&arg| passed(arg)).collect();
                    f.blocks[from].terminator.edges_mut()[index] =
                        Edge { target: onward.target, args };
                    changed = true;
                }
            }
        }
    }
    changed
}
