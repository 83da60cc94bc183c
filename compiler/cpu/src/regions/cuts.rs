//! Where regions begin.

use zeolite_ir::analysis::Cfg;
use zeolite_ir::*;
use zeolite_simd::{Layout, Uniformity};

fn is_barrier(op: Op) -> bool {
    matches!(op, Op::Barrier(scope) if scope != Scope::SubGroup)
}

/// Code that several regions lead to is copied into each, which after a row of conditional barriers
/// is most of the kernel many times over. Where the copies would exceed `limit` instructions and
/// the whole group passes, one more barrier makes that code a region of its own.
pub fn limit_copying(f: &mut Function, layout: &Layout, uniformity: &Uniformity, limit: usize) {
    let first_barrier = |f: &Function, block: Block| {
        f.blocks[block].insts.iter().position(|&inst| is_barrier(f.op(inst)))
    };
    let forward = |from: Block, to: Block| !layout.is_back_edge(from, to);

    // The instructions from each block's start up to a barrier, on the longest way.
    let mut ahead = SecondaryMap::<Block, usize>::new();
    for &block in layout.order.iter().rev() {
        let onward = f.successors(block).filter(|&to| forward(block, to)).map(|to| ahead[to]).max();
        ahead[block] =
            first_barrier(f, block).unwrap_or(f.blocks[block].insts.len() + onward.unwrap_or(0));
    }

    // The regions that reach each block's end, named by the block that starts them.
    let mut reached_by = SecondaryMap::<Block, Vec<Block>>::new();
    for &block in &layout.order {
        let sources = layout.cfg.predecessors(block).iter().filter(|&&from| forward(from, block));
        let mut regions: Vec<Block> =
            sources.flat_map(|&from| &reached_by[from]).copied().collect();
        if let Some(id) = layout.loops.headed_by(block) {
            let inside = layout.loops.all[id].blocks.iter().rev();
            regions.extend(inside.copied().find(|&inner| first_barrier(f, inner).is_some()));
        }
        regions.sort_unstable();
        regions.dedup();
        let is_join = layout.cfg.predecessors(block).len() > 1;
        if is_join
            && regions.len().saturating_sub(1) * ahead[block] > limit
            && !uniformity.is_partial(block)
        {
            add_barrier(f, block);
        }
        reached_by[block] = if regions.is_empty() || first_barrier(f, block).is_some() {
            vec![block]
        } else {
            regions
        };
    }
}

/// Puts a barrier after each loop that has one. The code after the loop then stays out of the
/// regions inside it, whose guards would not cover that code.
pub fn cut_after_loops(f: &mut Function, layout: &Layout, uniformity: &Uniformity) {
    for (id, data) in &layout.loops.all {
        let mut insts = data.blocks.iter().flat_map(|&block| &f.blocks[block].insts);
        if !insts.any(|&inst| is_barrier(f.op(inst))) {
            continue;
        }
        for exit in layout.exits(f, id).into_iter().filter(|&exit| !uniformity.is_partial(exit)) {
            let first = f.blocks[exit].insts.iter().find(|&&inst| !f.op(inst).is_pure());
            if !first.is_some_and(|&inst| is_barrier(f.op(inst))) {
                add_barrier(f, exit);
            }
        }
    }
}

fn add_barrier(f: &mut Function, block: Block) {
    let barrier = f.values.push(Inst::new(Op::Barrier(Scope::Group), Type::Void, &[]));
    f.blocks[block].insts.insert(0, barrier);
}

/// The two blocks that a barrier was between.
pub struct Cut {
    pub before: Block,
    pub after: Block,
}

pub fn cut_at_barriers(f: &mut Function) -> Vec<Cut> {
    let mut cuts = Vec::new();
    for block in Cfg::new(f).order {
        let insts = std::mem::take(&mut f.blocks[block].insts);
        let terminator = std::mem::take(&mut f.blocks[block].terminator);
        let mut b = Builder::new(f, block);
        for inst in insts {
            if is_barrier(b.f.op(inst)) {
                let cut = Cut { before: b.block, after: b.f.add_block(&[]) };
                b.jump(cut.after, &[]);
                b.block = cut.after;
                cuts.push(cut);
            } else {
                b.keep(inst);
            }
        }
        b.terminate(terminator);
    }
    cuts
}

/// Whether only some of a group's work-items may reach one of its barriers.
pub fn has_partial_barrier(f: &Function, layout: &Layout, uniformity: &Uniformity) -> bool {
    let mut partial = layout.order.iter().filter(|&&block| uniformity.is_partial(block));
    partial.any(|&block| f.blocks[block].insts.iter().any(|&inst| is_barrier(f.op(inst))))
}
