//! Removes empty blocks and needless branches, and joins straight lines of blocks.
//!
//! No block changes the loop that it is in, so work-items reconverge where they did.

use crate::edit::heads_cycle;
use zeolite_ir::analysis::Cfg;
use zeolite_ir::*;

/// Returns whether a branch went away, which may leave its condition dead.
pub(crate) fn clean_control_flow(f: &mut Function, cfg: &Cfg) -> bool {
    if cfg.order.len() == 1 {
        return false;
    }
    let mut headers = EntitySet::new();
    headers.extend(cfg.order.iter().copied().filter(|&block| heads_cycle(cfg, block)));
    let mut unbranched = false;
    for &block in cfg.order.iter().rev() {
        skip_empty_targets(f, &headers, block);
        unbranched |= remove_needless_branch(f, block);
    }
    join_straight_lines(f);
    unbranched
}

fn skip_empty_targets(f: &mut Function, headers: &EntitySet<Block>, block: Block) {
    for index in 0..f.blocks[block].terminator.edges().len() {
        let target = f.blocks[block].terminator.edges()[index].target;
        let data = &f.blocks[target];
        if let ([], [], Terminator::Jump(onward)) =
            (&data.params[..], &data.insts[..], &data.terminator)
            && !headers.contains(target)
        {
            f.blocks[block].terminator.edges_mut()[index] = onward.clone();
        }
    }
}

fn remove_needless_branch(f: &mut Function, block: Block) -> bool {
    let Terminator::Branch(_, [first, second]) = &f.blocks[block].terminator else { return false };
    let is_dead_end = |edge: &Edge| {
        let data = &f.blocks[edge.target];
        data.insts.is_empty() && data.terminator == Terminator::Unreachable
    };
    let only = match (is_dead_end(first), is_dead_end(second)) {
        (true, _) => second,
        (_, true) => first,
        _ if first == second => first,
        _ => return false,
    };
    f.blocks[block].terminator = Terminator::Jump(only.clone());
    true
}

fn join_straight_lines(f: &mut Function) {
    let cfg = Cfg::new(f);
    let mut substitution = None::<Substitution>;
    for &block in &cfg.order {
        while let Terminator::Jump(edge) = &f.blocks[block].terminator
            && cfg.predecessors(edge.target).len() == 1
        {
            let edge = edge.clone();
            let next = std::mem::take(&mut f.blocks[edge.target]);
            for (&param, &arg) in next.params.iter().zip(&edge.args) {
                substitution.get_or_insert_default().replace(param, arg);
            }
            let data = &mut f.blocks[block];
            data.insts.extend(next.insts);
            data.terminator = next.terminator;
            if data.hint == Hint::None && next.hint.is_cold() {
                data.hint = Hint::Cold;
            }
        }
    }
    if let Some(substitution) = substitution {
        f.substitute(&substitution);
    }
}
