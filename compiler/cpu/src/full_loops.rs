//! Loops such as `for (i = id; i < n; i += size)`, which the lanes leave together but for the last
//! trip. A copy without masks runs for as long as all of them stay.

use zeolite_ir::analysis::{Cfg, Loop, LoopData};
use zeolite_ir::*;
use zeolite_passes as passes;
use zeolite_simd::{Layout, Strides, Uniformity};

/// In a longer loop the masks are a small part of the work.
const MAX_INSTS: usize = 300;

pub fn introduce(f: &mut Function, lanes: u32) {
    passes::canonicalize_loops(f);
    let layout = Layout::new(f);
    let uniformity = Uniformity::new(f, &layout, Scope::SubGroup);
    let strides = Strides::new(f, &layout.cfg, lanes);
    let suits = |&(id, data): &(Loop, &LoopData)| {
        let Terminator::Branch(condition, _) = f.blocks[layout.latch(id)].terminator else {
            return false;
        };
        // A bound such as `min(start + length, n)` is a guess, and mostly a good one.
        let is_affine = |&operand: &Value| strides.affine(operand).is_some();
        let size: usize = data.blocks.iter().map(|&block| f.blocks[block].insts.len()).sum();
        uniformity.is_divergent(id)
            && layout.parent(data.header).is_some_and(|before| !uniformity.is_partial(before))
            && matches!(f.op(condition), Op::Compare(_))
            && f.args(condition).iter().all(is_affine)
            && size <= MAX_INSTS
    };
    let mut headers = EntitySet::new();
    headers.extend(layout.loops.all.iter().filter(suits).map(|(_, data)| data.header));
    if !headers.is_empty() {
        passes::add_convergent_loops(f, |data| headers.contains(data.header));
        compare_where_lanes_part(f);
    }
}

/// Repeats each loop's comparison on the way out, so that the loop itself needs no vector of it.
fn compare_where_lanes_part(f: &mut Function) {
    for block in Cfg::new(f).order {
        if let Terminator::Branch(any, [parting, _]) = &f.blocks[block].terminator
            && f.op(*any) == Op::AnyLane
            && let parting = parting.target
            && let Terminator::Branch(condition, _) = f.blocks[parting].terminator
            && f.blocks[parting].insts.is_empty()
            && matches!(f.op(condition), Op::Compare(_))
        {
            let comparison = f.values[condition].clone();
            let copy = Builder::new(f, parting).append(comparison);
            f.blocks[parting]
                .terminator
                .map_operands(|old| if old == condition { copy } else { old });
        }
    }
}
