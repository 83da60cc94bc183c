//! Splits a loop variable that starts per work-item and moves in uniform steps.

use crate::{Layout, Uniformity};
use zeolite_ir::analysis::Recurrence;
use zeolite_ir::*;

/// Rewrites each such variable that `wanted` accepts as its start plus a uniform counter. The
/// start keeps what is known of its stride, and only the counter changes from trip to trip.
pub fn split_inductions(
    f: &mut Function,
    layout: &Layout,
    uniformity: &Uniformity,
    wanted: impl Fn(Type) -> bool,
) -> bool {
    let mut changed = false;
    for (id, data) in &layout.loops.all {
        let (header, latch) = (data.header, layout.latch(id));
        let sources = layout.cfg.predecessors(header);
        let preheader = *sources.iter().find(|&&from| from != latch).expect("loops are canonical");
        for index in 0..f.blocks[header].params.len() {
            let variable = f.blocks[header].params[index];
            let update = data.induction_variable(f, variable).map(|found| found.update);
            let Some(Recurrence { op: op @ (BinOp::Add | BinOp::Sub), step }) = update else {
                continue;
            };
            let ty = f.ty(variable);
            if uniformity.is_uniform(variable) || !uniformity.is_uniform(step) || !wanted(ty) {
                continue;
            }
            let counter = f.values.push(Inst::new(Op::Param, ty.to_int(), &[]));
            f.blocks[header].params[index] = counter;
            let zero = f.constant(ty.to_int(), 0);
            let start = std::mem::replace(argument(f, preheader, header, index), zero);
            let advanced = Builder::new(f, latch).binary(op, counter, step);
            *argument(f, latch, header, index) = advanced;

            let add = if ty.is_int() { Op::Binary(BinOp::Add) } else { Op::PtrAdd };
            f.values[variable] = Inst::new(add, ty, &[start, counter]);
            f.blocks[header].insts.insert(0, variable);
            changed = true;
        }
    }
    changed
}

fn argument(f: &mut Function, from: Block, to: Block, index: usize) -> &mut Value {
    let mut edges = f.blocks[from].terminator.edges_mut().iter_mut();
    &mut edges.find(|edge| edge.target == to).expect("the blocks are neighbours").args[index]
}
