//! Chooses the kernels whose lanes take the iterations of a loop in place of work-items.
//!
//! Code that was written for CPUs gives each work-item a long stretch of an array. Neighbouring
//! work-items are then far apart in memory, and there may be too few of them to fill a vector.

use crate::axis;
use crate::mapping::Mapping;
use crate::usage::Usage;
use crate::width::native_lanes;
use zeolite_ir::analysis::{Inductions, Loop, Step};
use zeolite_ir::*;
use zeolite_passes::{self as passes, OptimizedKernel, PassConfig};
use zeolite_simd::Layout;

/// Work-items whose elements are this many apart are taken to have long loops.
const LONG_STRETCH: u64 = 64;
/// A loop of so few instructions loses little if it is short, and so runs as scalar code.
const LIGHT_LOOP: usize = 24;
/// So few work-items lose little by running one after another.
const FEW_ITEMS: u32 = 2;

/// Vectorises the kernel's loops if that is better, and returns the lanes that they have. The loops
/// must be canonical, and stay so.
pub fn vectorize(
    kernel: &mut OptimizedKernel,
    usage: &Usage,
    config: &PassConfig,
    mapping: Mapping,
) -> Option<u32> {
    let f = kernel.body();
    let layout = Layout::new(f);
    // Any other effect, such as an atomic operation, would happen once for each lane.
    let is_repeatable =
        |op: Op| !op.has_effect() || matches!(op, Op::Load(_) | Op::Store(_) | Op::Barrier(_));
    let is_plain = layout.cfg.insts(f).all(|inst| is_repeatable(f.op(inst)));
    let cooperates = usage.has_barriers || usage.sees_sub_groups || usage.may_wait;
    if layout.loops.all.is_empty() || !is_plain || cooperates || usage.has_calls {
        return None;
    }
    let (strides, homes) =
        (axis::strides(f, &layout.cfg, mapping.axis.unwrap_or(0)), layout.cfg.homes(f));
    let has_few_items = mapping.lanes <= FEW_ITEMS;
    let gains = |id: Loop| {
        let inductions = Inductions { loops: &layout.loops, homes: &homes, id };
        let insts = layout.loops.all[id].blocks.iter().flat_map(|&block| &f.blocks[block].insts);
        let is_light = insts.clone().count() <= LIGHT_LOOP;
        let (mut walks, mut suits_items) = (false, false);
        for &inst in insts.filter(|&&inst| matches!(f.op(inst), Op::Load(_) | Op::Store(_))) {
            let (address, size) = (f.args(inst)[0], u64::from(f.accessed_type(inst).bytes()));
            let step = match inductions.evolution(f, address).map(|found| found.step(f)) {
                Some(Step::Constant(step)) => step.unsigned_abs(),
                _ => 0,
            };
            let apart = strides.affine(address).map(|affine| affine.stride.unsigned_abs());
            let is_long = apart.map_or(is_light, |apart| apart >= LONG_STRETCH * step);
            let is_private = f.ty(address) == Type::Ptr(Space::Private);
            walks |= (size..=4 * size).contains(&step) && (has_few_items || is_long && !is_private);
            suits_items |= is_private || apart.is_some_and(|apart| (1..=4 * size).contains(&apart));
        }
        walks && (has_few_items || !suits_items)
    };
    let lanes = 2 * native_lanes(mapping.isa);
    let mut chosen = passes::find_parallel_loops(f, config, lanes);
    chosen.retain(|found| layout.loops.headed_by(found.header).is_some_and(gains));
    let outer: Vec<Loop> = layout.loops.all.values().filter_map(|data| data.parent).collect();
    let innermost = layout.loops.all.keys().filter(|id| !outer.contains(id)).count();
    if chosen.is_empty() || !has_few_items && chosen.len() < innermost {
        return None;
    }
    passes::vectorize_loops(kernel.body_mut(), &chosen);
    passes::canonicalize_loops(kernel.body_mut());
    Some(lanes)
}
