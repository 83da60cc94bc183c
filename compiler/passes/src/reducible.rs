//! Gives every cycle a single entry.
//!
//! All edges to the entries of a cycle go to a new header instead, with the number of the entry
//! that they meant. No code is copied, and every definition still dominates its uses.

use crate::components::strongly_connected;
use rustc_hash::{FxHashMap, FxHashSet};
use zeolite_ir::analysis::{Cfg, Dominators};
use zeolite_ir::*;

pub fn make_reducible(f: &mut Function) -> bool {
    let cfg = Cfg::new(f);
    let dominators = Dominators::new(&cfg);
    let enters_sideways = |&block: &Block| {
        f.successors(block)
            .any(|to| cfg.position(to) <= cfg.position(block) && !dominators.dominates(to, block))
    };
    if !cfg.order.iter().any(enters_sideways) {
        return false;
    }
    let mut predecessors = SecondaryMap::<Block, Vec<Block>>::new();
    for &block in &cfg.order {
        predecessors[block] = cfg.predecessors(block).to_vec();
    }
    let mut regions = vec![cfg.order];
    while let Some(region) = regions.pop() {
        let components = strongly_connected(&region, |b| f.successors(b), |b| &predecessors[b]);
        for mut cycle in components.into_iter().filter(|component| component.len() > 1) {
            let members: FxHashSet<Block> = cycle.iter().copied().collect();
            let is_entry =
                |block: &Block| predecessors[*block].iter().any(|p| !members.contains(p));
            let entries: Vec<Block> = cycle.iter().copied().filter(is_entry).collect();
            if entries.len() > 1 {
                dispatch(f, &entries, &mut predecessors);
            }
            // No cycle that avoids the header passes through an entry.
            let entries: FxHashSet<Block> = entries.into_iter().collect();
            cycle.retain(|block| !entries.contains(block));
            regions.push(cycle);
        }
    }
    true
}

fn dispatch(
    f: &mut Function,
    entries: &[Block],
    predecessors: &mut SecondaryMap<Block, Vec<Block>>,
) {
    // Only one entry is meant at a time, so entries share the header's parameters of each type.
    let header = f.add_block(&[Type::I32]);
    let mut by_type = FxHashMap::<(Type, usize), usize>::default();
    let mut positions = FxHashMap::<Block, (u64, Vec<usize>)>::default();
    for (number, &entry) in (0..).zip(entries) {
        let types = f.param_types(entry);
        let mut taken = FxHashMap::<Type, usize>::default();
        let position = |ty| {
            let rank = *taken.entry(ty).and_modify(|rank| *rank += 1).or_default();
            *by_type.entry((ty, rank)).or_insert_with(|| {
                f.add_param(header, ty);
                f.blocks[header].params.len() - 1
            })
        };
        positions.insert(entry, (number, types.into_iter().map(position).collect()));
    }

    let blank: Values = f.param_types(header).into_iter().map(|ty| f.undef(ty)).collect();
    for from in entries.iter().flat_map(|&entry| std::mem::take(&mut predecessors[entry])) {
        let mut terminator = std::mem::take(&mut f.blocks[from].terminator);
        for edge in terminator.edges_mut() {
            let Some((number, positions)) = positions.get(&edge.target) else { continue };
            let mut args = blank.clone();
            args[0] = f.constant(Type::I32, *number);
            positions.iter().zip(&edge.args).for_each(|(&position, &arg)| args[position] = arg);
            *edge = Edge { target: header, args };
        }
        f.blocks[from].terminator = terminator;
    }

    let params = f.blocks[header].params.clone();
    let mut b = Builder::new(f, header);
    for (index, entry) in entries.iter().enumerate() {
        let (number, positions) = &positions[entry];
        let edge = Edge { target: *entry, args: positions.iter().map(|&at| params[at]).collect() };
        if index + 1 == entries.len() {
            b.terminate(Terminator::Jump(edge));
        } else {
            let (meant, next) = (b.compare_imm(Cond::Eq, params[0], *number), b.f.add_block(&[]));
            b.terminate(Terminator::Branch(meant, [edge, Edge::new(next, &[])]));
            b.block = next;
        }
    }
}
