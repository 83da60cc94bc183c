//! Chooses where to cut a function into parts of bounded size, each with a single entry.
//!
//! A part is a connected piece of the dominator tree, and its root is its entry.

use super::{Label, Writer};
use zeolite_ir::analysis::{Cfg, Dominators, Loops};
use zeolite_ir::{Block, Edge, EntityRef, EntitySet, Function, SecondaryMap, Terminator, Type};

/// For each block, by label, the root of its part; `None` if the entry does not reach it.
pub(super) fn partition(w: &Writer, limit: usize) -> Vec<Option<Label>> {
    let f = skeleton(w);
    let cfg = Cfg::new(&f);
    let dominators = Dominators::new(&cfg);
    let loops = Loops::new(&cfg, &dominators);
    let size = |block: Block| w.blocks[block.index()].size();
    let loop_sizes: Vec<usize> =
        loops.all.values().map(|data| data.blocks.iter().copied().map(size).sum()).collect();
    // A loop that fits in a part stays in one, where its variables can be in registers.
    let may_cut = |block: Block| {
        let around = loops.around(block).find(|&id| loops.all[id].header != block);
        around.is_none_or(|id| loop_sizes[id.index()] > limit)
    };

    // What each block and the uncut blocks under it add up to.
    let mut weights = SecondaryMap::<Block, usize>::new();
    let mut cuts = Vec::from_iter(w.exit.map(|exit| Block::new(exit.0)));
    for &block in cfg.order.iter().rev() {
        let mut children = dominators.children(block).to_vec();
        children.sort_by_key(|&child| (may_cut(child), weights[child]));
        let fits = size(block) + children.iter().map(|&c| weights[c]).sum::<usize>() <= limit;
        weights[block] = size(block);
        for child in children {
            // Cutting all heavy children keeps the top of a switch's search in one part.
            let is_light = weights[child] <= limit / 4 && weights[block] <= limit;
            if fits || is_light || !may_cut(child) {
                weights[block] += weights[child];
            } else {
                cuts.push(child);
            }
        }
    }

    // Where paths from different parts meet, another part begins.
    let (frontiers, mut roots) = (dominators.frontiers(&cfg), EntitySet::new());
    while let Some(block) = cuts.pop() {
        if roots.insert(block) {
            cuts.extend(&frontiers[block]);
        }
    }
    root_of_each(&cfg, &dominators, &roots, w.blocks.len())
}

fn root_of_each(
    cfg: &Cfg,
    dominators: &Dominators,
    roots: &EntitySet<Block>,
    count: usize,
) -> Vec<Option<Label>> {
    let mut parts = vec![None; count];
    for &block in &cfg.order {
        parts[block.index()] = match dominators.parent(block) {
            Some(parent) if !roots.contains(block) => parts[parent.index()],
            _ => Some(Label(block.index())),
        };
    }
    parts
}

/// The control flow alone, in the form that the analyses take.
fn skeleton(w: &Writer) -> Function {
    let mut f = Function::new(&[], &[]);
    (1..w.blocks.len()).for_each(|_| _ = f.add_block(&[]));
    let condition = f.undef(Type::Bool);
    for (target, block) in w.blocks.iter().enumerate() {
        for (from, _) in &block.incoming {
            let (edge, end) =
                (Edge::new(Block::new(target), &[]), &mut f.blocks[Block::new(from.0)].terminator);
            *end = match std::mem::take(end) {
                Terminator::Jump(first) => Terminator::Branch(condition, [first, edge]),
                _ => Terminator::Jump(edge),
            };
        }
    }
    f
}
