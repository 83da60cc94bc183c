//! Moves a loop's test from its top to its bottom, leaving a copy before the loop.
//!
//! An iteration then takes one branch, and its body is sure to run, so loads may leave it.

use super::form::{close_loops, preheader, shape_loops};
use crate::clone::Cloner;
use crate::edit::ControlFlow;
use rustc_hash::FxHashMap;
use zeolite_ir::analysis::Loop;
use zeolite_ir::*;

const MAX_HEADER_SIZE: usize = 24;

pub fn rotate_loops(f: &mut Function) -> bool {
    let Some(flow) = shape_loops(f) else { return false };
    let mut inward = SecondaryMap::<Loop, Option<usize>>::new();
    flow.loops.all.keys().for_each(|id| inward[id] = inward_edge(f, &flow, id));
    if inward.values().all(Option::is_none) {
        return false;
    }
    close_loops(f, &flow, |id| inward[id].is_some());
    let mut cloner = Cloner::within();
    for (id, index) in inward.iter().filter_map(|(id, &index)| Some((id, index?))) {
        let (header, before) = (flow.loops.all[id].header, preheader(&flow, id));
        let body = pass_values_inwards(f, &flow.loops.all[id].blocks, index);
        f.blocks[body].hint = std::mem::take(&mut f.blocks[header].hint);
        let args = f.blocks[before].terminator.edges()[0].args.clone();
        cloner.copy(f, (header, &args), before, |_| false);
    }
    true
}

/// The index of the header's edge into the body, if the loop is worth rotating.
fn inward_edge(f: &Function, flow: &ControlFlow, id: Loop) -> Option<usize> {
    let data = &flow.loops.all[id];
    let leaves = |block| f.successors(block).position(|to| !flow.loops.contains(id, to));
    let insts = &f.blocks[data.header].insts;
    let copyable =
        insts.len() <= MAX_HEADER_SIZE && !insts.iter().any(|&inst| f.op(inst).is_convergent());
    let outward = leaves(data.header).filter(|_| copyable && leaves(data.latches[0]).is_none())?;
    Some(1 - outward)
}

/// Makes the header's values reach the rest of the loop as parameters of the block after it, and
/// returns that block.
fn pass_values_inwards(f: &mut Function, blocks: &[Block], index: usize) -> Block {
    let header = &f.blocks[blocks[0]];
    let body = header.terminator.edges()[index].target;
    let own: Vec<Value> = header.params.iter().chain(&header.insts).copied().collect();
    let mut params = FxHashMap::default();
    for value in own {
        if f.ty(value) != Type::Void {
            params.insert(value, f.add_param(body, f.ty(value)));
            f.blocks[blocks[0]].terminator.edges_mut()[index].args.push(value);
        }
    }
    for &block in &blocks[1..] {
        f.map_operands(block, |value| params.get(&value).copied().unwrap_or(value));
    }
    body
}
