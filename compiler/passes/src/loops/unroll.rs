//! Unrolls in full the loops that run a constant number of times, where that pays.

use super::form::{close_loops, preheader, shape_loops};
use super::trip_count::{exit_tests, trip_count};
use crate::clone::Cloner;
use crate::edit::Shape;
use zeolite_ir::analysis::Loop;
use zeolite_ir::*;

/// The most instructions that a loop may become: any loop, one whose unrolling lets a private array
/// be promoted, and one that the source asks to have unrolled.
const SMALL_BUDGET: usize = 192;
const ARRAY_BUDGET: usize = 4096;
const HINTED_BUDGET: usize = 8192;
/// No loop is unrolled in a function that has grown past this.
const FUNCTION_BUDGET: usize = 100_000;
/// A larger array is as well off in memory.
const MAX_ARRAY_BYTES: u64 = 1024;

/// Unrolls the innermost loops that qualify. Those around them may do so after `simplify`.
pub fn unroll_loops(f: &mut Function) -> bool {
    let Some(shape) = shape_loops(f) else { return false };
    let size_of = |blocks: &[Block]| {
        blocks.iter().map(|&block| 1 + f.blocks[block].insts.len()).sum::<usize>()
    };
    let mut room = FUNCTION_BUDGET.saturating_sub(size_of(&shape.cfg.order));
    let index_arrays = loops_that_index_arrays(f, &shape);
    let mut trips = SecondaryMap::<Loop, Option<usize>>::new();
    let mut waits = EntitySet::new();
    for (id, data) in &shape.loops.all {
        let has_inner_loop =
            data.blocks.iter().any(|&block| shape.loops.innermost(block) != Some(id));
        let budget = match f.blocks[data.header].hint {
            Hint::NoUnroll | Hint::Cold => 0,
            Hint::Unroll => HINTED_BUDGET,
            _ if index_arrays.contains(id) => ARRAY_BUDGET,
            _ if has_inner_loop => 0,
            _ => SMALL_BUDGET,
        };
        let size = size_of(&data.blocks);
        if !waits.contains(id) {
            // A loop that never goes round again costs nothing to unroll.
            trips[id] = trip_count(f, &shape, id, (budget.min(room) / size).max(1) + 1);
            room = room.saturating_sub(trips[id].map_or(0, |trips| trips * size));
        }
        if let Some(parent) = data.parent.filter(|_| waits.contains(id) || trips[id].is_some()) {
            waits.insert(parent);
        }
    }
    if trips.values().all(Option::is_none) {
        return false;
    }
    close_loops(f, &shape, |id| trips[id].is_some());
    let mut cloner = Cloner::within();
    for (id, trips) in trips.iter().filter_map(|(id, &trips)| Some((id, trips?))) {
        peel(f, &shape, id, trips, &mut cloner);
    }
    true
}

/// Puts `count` copies of the loop's body before it.
fn peel(f: &mut Function, shape: &Shape, id: Loop, count: usize, cloner: &mut Cloner) {
    let header = shape.loops.all[id].header;
    let mut latest = vec![preheader(shape, id)];
    for _ in 0..count {
        let onward =
            |&block: &Block| Some((block, f.successors(block).position(|to| to == header)?));
        let Some((from, index)) = latest.iter().rev().find_map(onward) else { return };
        let start = f.split_edge(from, index);
        let args = f.blocks[start].terminator.edges()[0].args.clone();
        latest = cloner.copy(f, (header, &args), start, |block| shape.loops.contains(id, block));
    }
}

/// How a value would turn out if the loops around it were unrolled.
#[derive(Clone, Copy)]
struct Countable {
    /// The innermost loop whose counter it depends on.
    counter: Option<Loop>,
    /// It is an address in this slot; otherwise, a constant.
    slot: Option<Slot>,
}

/// The loops whose counters are all that keeps some small array in memory.
fn loops_that_index_arrays(f: &Function, shape: &Shape) -> EntitySet<Loop> {
    let loops = &shape.loops;
    let mut countable = SecondaryMap::<Value, Option<Countable>>::new();
    let mut spoilt = EntitySet::new();
    let mut indexed = Vec::new();
    let get = |countable: &SecondaryMap<Value, Option<Countable>>, value| match f.op(value) {
        Op::Const(_) => Some(Countable { counter: None, slot: None }),
        Op::Slot(slot) => Some(Countable { counter: None, slot: Some(slot) }),
        _ => countable[value],
    };
    for &block in &shape.cfg.order {
        if let Some(id) = loops.headed_by(block) {
            let entry = &f.blocks[preheader(shape, id)].terminator.edges()[0];
            for (&param, &first) in f.blocks[block].params.iter().zip(&entry.args) {
                countable[param] =
                    get(&countable, first).map(|first| Countable { counter: Some(id), ..first });
            }
        }
        for &inst in f.blocks[block].insts.iter().filter(|&&inst| f.op(inst).is_pure()) {
            let operands = f.args(inst).iter().map(|&arg| get(&countable, arg));
            let slot = operands.clone().find_map(|operand| operand?.slot);
            if f.args(inst).is_empty() || operands.clone().any(|operand| operand.is_none()) {
                slot.into_iter().for_each(|slot| _ = spoilt.insert(slot));
                continue;
            }
            let counters = operands.filter_map(|operand| operand?.counter);
            let counter = counters.max_by_key(|&id| loops.all[id].depth);
            indexed.extend(slot.zip(counter));
            countable[inst] = Some(Countable { counter, slot });
        }
    }
    let test_of = |id| exit_tests(f, shape, id).find_map(|(condition, _)| countable[condition]);
    indexed.sort_unstable();
    indexed.dedup();
    for &(slot, id) in &indexed {
        if f.slots[slot].size > MAX_ARRAY_BYTES || test_of(id).is_none() {
            spoilt.insert(slot);
        }
    }
    let mut wanted = EntitySet::new();
    indexed
        .iter()
        .filter(|&&(slot, _)| !spoilt.contains(slot))
        .for_each(|&(_, id)| _ = wanted.insert(id));
    // In a triangular nest, the inner loop's count is known only once the outer one is unrolled.
    for (id, data) in &loops.all {
        if let Some(parent) = data.parent.filter(|_| wanted.contains(id))
            && trip_count(f, shape, id, MAX_ARRAY_BYTES as usize + 1).is_none()
        {
            wanted.insert(parent);
        }
    }
    wanted
}
