//! Puts loops in the form that loop passes and back ends rely on.

use super::exits::absorb_exit_arms;
use crate::dead_code::sweep;
use crate::edit::{ControlFlow, heads_cycle, redirect};
use crate::ssa::Variables;
use rustc_hash::FxHashMap;
use zeolite_ir::analysis::{Cfg, Loop};
use zeolite_ir::*;

/// Gives each loop of a reducible function
/// - a preheader: the only way in, which ends in a jump;
/// - a single edge back to the header;
/// - exit blocks whose predecessors are all in the loop;
/// - closed SSA: a value from the loop is used outside only as an argument on an edge out of it.
///
/// A loop with very many exits may first get fewer, by an edge that is never taken.
pub fn canonicalize_loops(f: &mut Function) {
    let Some(mut flow) = shape_loops(f) else { return };
    if absorb_exit_arms(f, &flow) {
        flow = shape_loops(f).expect("the loop is still there");
    }
    close_loops(f, &flow, |_| true);
}

/// All of [`canonicalize_loops`] but closed SSA. `None` if there is no loop.
pub(super) fn shape_loops(f: &mut Function) -> Option<ControlFlow> {
    let cfg = Cfg::new(f);
    let mut any = false;
    for &header in cfg.order.iter().filter(|&&block| heads_cycle(&cfg, block)) {
        any = true;
        let sources = cfg.incoming(f, header).map(|(from, _)| from);
        let (outside, latches): (Vec<_>, Vec<_>) =
            sources.partition(|&from| cfg.position(from) < cfg.position(header));
        if !matches!(outside[..], [only] if matches!(f.blocks[only].terminator, Terminator::Jump(_)))
        {
            funnel(f, &outside, header);
        }
        if latches.len() > 1 {
            funnel(f, &latches, header);
        }
    }
    let flow = any.then(|| ControlFlow::new(f))?;
    Some(if dedicate_exits(f, &flow) { ControlFlow::new(f) } else { flow })
}

/// Leads the edges from `sources` to `target` through one new block.
fn funnel(f: &mut Function, sources: &[Block], target: Block) {
    let single = sources.len() == 1;
    let mut edges =
        f.blocks[sources[0]].terminator.edges().iter().map(|edge| edge.target == target);
    match (edges.next(), edges.next()) {
        (Some(true), Some(false)) if single => _ = f.split_edge(sources[0], 0),
        (Some(false), Some(true)) if single => _ = f.split_edge(sources[0], 1),
        _ => {
            let middle = f.add_block(&f.param_types(target));
            f.blocks[middle].terminator =
                Terminator::Jump(Edge::new(target, &f.blocks[middle].params));
            sources.iter().for_each(|&from| redirect(f, from, target, middle));
        }
    }
}

fn dedicate_exits(f: &mut Function, ControlFlow { cfg, loops, .. }: &ControlFlow) -> bool {
    let mut changed = false;
    for &target in &cfg.order {
        let all = cfg.predecessors(target);
        if all.len() < 2 {
            continue;
        }
        let left = |&from: &Block| {
            loops.innermost(from).filter(|&id| !loops.contains(id, target)).map(|id| (id, from))
        };
        let mut leaving: Vec<(Loop, Block)> = all.iter().filter_map(left).collect();
        leaving.sort_unstable();
        for group in leaving.chunk_by(|a, b| a.0 == b.0).filter(|group| group.len() < all.len()) {
            funnel(f, &group.iter().map(|&(_, from)| from).collect::<Vec<_>>(), target);
            changed = true;
        }
    }
    changed
}

/// The blocks outside a loop that it leads to.
pub(super) fn exits(f: &Function, flow: &ControlFlow, id: Loop) -> Vec<Block> {
    let targets = flow.loops.all[id].blocks.iter().flat_map(|&block| f.successors(block));
    let mut exits: Vec<_> = targets.filter(|&to| !flow.loops.contains(id, to)).collect();
    exits.sort_unstable();
    exits.dedup();
    exits
}

/// The block before a shaped loop.
pub(super) fn preheader(flow: &ControlFlow, id: Loop) -> Block {
    flow.dominators.parent(flow.loops.all[id].header).expect("no edge leads to the entry")
}

/// Closes the SSA of the `wanted` loops. The control flow stays as it is.
pub(super) fn close_loops(f: &mut Function, flow: &ControlFlow, wanted: impl Fn(Loop) -> bool) {
    let ControlFlow { cfg, dominators, loops } = flow;
    let homes = cfg.homes(f);
    let leaves = |value: Value, user: Block| {
        let around = homes[value].into_iter().flat_map(|home| loops.around(home));
        around.take_while(|&id| !loops.contains(id, user)).any(&wanted)
    };
    // Each value that is used outside its loop becomes a variable, which every exit sets anew.
    let mut variables = Variables::default();
    let mut escaping = Vec::new();
    let mut addresses = FxHashMap::default();
    for &block in &cfg.order {
        let mut outside: Vec<Value> = f.operands(block).filter(|&v| leaves(v, block)).collect();
        if outside.is_empty() {
            continue;
        }
        outside.sort_unstable();
        outside.dedup();
        let mut loads = Vec::new();
        for &value in &outside {
            let ty = f.ty(value);
            let address = *addresses.entry(value).or_insert_with(|| {
                escaping.push(value);
                variables.declare(f, ty)
            });
            loads.push(f.values.push(Inst::new(Op::Load(Access::aligned(1)), ty, &[address])));
        }
        f.map_operands(block, |value| outside.binary_search(&value).map_or(value, |at| loads[at]));
        f.blocks[block].insts.splice(0..0, loads);
    }
    if escaping.is_empty() {
        return;
    }

    let mut loop_exits = FxHashMap::default();
    let mut stores = SecondaryMap::<Block, Vec<Value>>::new();
    for value in escaping {
        let (Some(home), address, ty) = (homes[value], addresses[&value], f.ty(value)) else {
            continue;
        };
        Builder::new(f, home).store(address, value);
        let mut all = Vec::new();
        for id in loops.around(home).filter(|&id| wanted(id)) {
            all.extend_from_slice(loop_exits.entry(id).or_insert_with(|| exits(f, flow, id)));
        }
        all.sort_unstable();
        all.dedup();
        for exit in all.into_iter().filter(|&exit| dominators.dominates(home, exit)) {
            let param = f.add_param(exit, ty);
            let store = Inst::new(Op::Store(Access::aligned(1)), Type::Void, &[address, param]);
            stores[exit].push(f.values.push(store));
            for &from in cfg.predecessors(exit) {
                let current = Builder::new(f, from).load(ty, address);
                let edges = f.blocks[from].terminator.edges_mut().iter_mut();
                edges.filter(|edge| edge.target == exit).for_each(|edge| edge.args.push(current));
            }
        }
    }
    for (exit, stores) in stores.iter() {
        f.blocks[exit].insts.splice(0..0, stores.iter().copied());
    }
    variables.into_ssa(f, cfg, dominators);
    sweep(f, cfg);
}

/// The last block that every first iteration reaches: those that dominate it are sure to run.
pub(super) fn last_sure_block(f: &Function, flow: &ControlFlow, id: Loop) -> Block {
    let data = &flow.loops.all[id];
    let leaves = |&block: &Block| f.successors(block).any(|to| !flow.loops.contains(id, to));
    let ends = data.blocks.iter().copied().filter(leaves);
    ends.fold(data.latches[0], |sure, end| flow.dominators.common(sure, end))
}
