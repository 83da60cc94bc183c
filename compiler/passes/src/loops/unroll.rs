//! Unrolls in full the loops that run a constant number of times, where that pays.

use super::counters::Counters;
use super::form::{close_loops, preheader, shape_loops};
use super::trip_count::trip_count;
use crate::PassConfig;
use crate::clone::Cloner;
use crate::edit::ControlFlow;
use zeolite_ir::analysis::Loop;
use zeolite_ir::*;

/// The most instructions that a loop may become.
struct Budgets {
    small: usize,
    /// The source asks for it.
    hinted: usize,
    /// Unrolling lets a private array be promoted.
    array: usize,
    /// The whole function, before anything folds.
    function: usize,
}

/// Code generation takes time by the instruction, so these are for code that someone waits for.
const QUICK: Budgets = Budgets { small: 64, hinted: 320, array: 1536, function: 30_000 };
const THOROUGH: Budgets = Budgets { small: 256, hinted: 2048, array: 8192, function: 100_000 };

/// Unrolls the innermost loops that qualify. Those around them may do so after `simplify`.
pub fn unroll_loops(f: &mut Function, config: &PassConfig) -> bool {
    let Some(flow) = shape_loops(f) else { return false };
    let trips = choose(f, &flow, config);
    if trips.values().all(Option::is_none) {
        return false;
    }
    close_loops(f, &flow, |id| trips[id].is_some());
    let mut cloner = Cloner::within();
    for (id, trips) in trips.iter().filter_map(|(id, &trips)| Some((id, trips?))) {
        peel(f, &flow, id, trips, &mut cloner);
    }
    true
}

/// The trip counts of the loops to unroll, none of which holds another.
fn choose(
    f: &Function,
    flow: &ControlFlow,
    config: &PassConfig,
) -> SecondaryMap<Loop, Option<usize>> {
    let budgets = if config.quick { &QUICK } else { &THOROUGH };
    let size_of = |blocks: &[Block]| {
        blocks.iter().map(|&block| 1 + f.blocks[block].insts.len()).sum::<usize>()
    };
    let mut room = budgets.function.saturating_sub(size_of(&flow.cfg.order));
    let counters = Counters::new(f, flow, config);
    let mut trips = SecondaryMap::<Loop, Option<usize>>::new();
    let mut waits = EntitySet::new();
    for (id, data) in &flow.loops.all {
        let budget = match f.blocks[data.header].hint {
            Hint::NoUnroll | Hint::Cold | Hint::Check => 0,
            _ if counters.indexes_array(id) => budgets.array,
            Hint::Unroll => budgets.hinted,
            _ if config.is_tuned_for_cpu() && counters.scales_local_id(f, flow, id) => {
                budgets.hinted
            }
            _ if data.blocks.iter().any(|&block| flow.loops.innermost(block) != Some(id)) => 0,
            _ => budgets.small,
        };
        if !waits.contains(id) {
            let size = size_of(&data.blocks);
            let affordable = (budget / counters.cost_per_trip(f, flow, id)).min(room / size);
            // The header runs once more than a body that follows it. One body costs nothing.
            trips[id] = trip_count(f, flow, id, affordable.max(1) + 1);
            room = room.saturating_sub(trips[id].map_or(0, |trips| trips * size));
        }
        if let Some(parent) = data.parent.filter(|_| waits.contains(id) || trips[id].is_some()) {
            waits.insert(parent);
        }
    }
    trips
}

/// Puts `count` copies of the loop's body before it.
fn peel(f: &mut Function, flow: &ControlFlow, id: Loop, count: usize, cloner: &mut Cloner) {
    let mut from = Some(preheader(flow, id));
    for _ in 0..count {
        from = from.and_then(|from| copy_iteration(f, flow, id, from, cloner));
    }
}

/// Puts a copy of the loop's body on the edge from `from` to its header. Returns the copy's latch,
/// which leads to the header in turn, if it may go round again.
pub(super) fn copy_iteration(
    f: &mut Function,
    flow: &ControlFlow,
    id: Loop,
    from: Block,
    cloner: &mut Cloner,
) -> Option<Block> {
    let header = flow.loops.all[id].header;
    let index = f.successors(from).position(|to| to == header)?;
    let start = f.split_edge(from, index);
    let args = f.blocks[start].terminator.edges()[0].args.clone();
    let blocks = cloner.copy(f, (header, &args), start, |block| flow.loops.contains(id, block));
    blocks.into_iter().rfind(|&block| f.successors(block).any(|to| to == header))
}
