//! Gives a divergent loop a main loop that all lanes leave together, as soon as any would leave. The
//! old loop does the iterations that are left.

use super::form::{close_loops, preheader, shape_loops};
use super::unroll::copy_iteration;
use super::unroll_partially::{edge_to, is_simple};
use crate::clone::Cloner;
use zeolite_ir::analysis::LoopData;
use zeolite_ir::*;

/// Takes the innermost loops that `wanted` accepts and that are left only at the bottom. The result
/// is for lock-step code.
pub fn add_convergent_loops(f: &mut Function, wanted: impl Fn(&LoopData) -> bool) {
    let Some(flow) = shape_loops(f) else { return };
    let mut chosen = EntitySet::new();
    let all = flow.loops.all.iter();
    chosen.extend(
        all.filter(|&(id, data)| wanted(data) && is_simple(f, &flow, id)).map(|(id, _)| id),
    );
    close_loops(f, &flow, |id| chosen.contains(id));
    let mut cloner = Cloner::within();
    for id in chosen.iter() {
        let (header, before) = (flow.loops.all[id].header, preheader(&flow, id));
        let main = f.add_block(&f.param_types(header));
        f.blocks[main].terminator = Terminator::Jump(Edge::new(header, &f.blocks[main].params));
        f.blocks[before].terminator.edges_mut()[0].target = main;
        let Some(latch) = copy_iteration(f, &flow, id, main, &mut cloner) else { continue };
        let Terminator::Branch(condition, edges) = f.blocks[latch].terminator.clone() else {
            continue;
        };
        let (again, parting) = (edge_to(f, latch, header).args, f.add_block(&[]));
        f.blocks[parting].terminator = std::mem::take(&mut f.blocks[latch].terminator);
        let mut b = Builder::new(f, latch);
        let leaves = if edges[0].target == header { b.not(condition) } else { condition };
        let any_leaves = b.inst(Op::AnyLane, Type::Bool, &[leaves]);
        let edges = [Edge::new(parting, &[]), Edge::new(main, &again)];
        b.terminate(Terminator::Branch(any_leaves, edges));
    }
}
