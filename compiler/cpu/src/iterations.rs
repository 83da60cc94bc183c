//! Chooses the kernels whose lanes take the iterations of a loop in place of work-items.
//!
//! Code that was written for CPUs gives each work-item a long stretch of an array. Neighbouring
//! work-items are then far apart in memory, and there may be too few of them to fill a vector.

use crate::axis;
use crate::mapping::Mapping;
use crate::retries::ONCE;
use crate::usage::Usage;
use crate::width::native_lanes;
use zeolite_ir::analysis::{Inductions, Loop, Step};
use zeolite_ir::*;
use zeolite_passes::{self as passes, OptimizedKernel, ParallelLoop, PassConfig};
use zeolite_simd::Layout;

/// Work-items whose elements are this many apart are taken to have long loops.
const LONG_STRETCH: u64 = 64;
/// A loop of so few instructions loses little if it is short, and so runs as scalar code.
const LIGHT_LOOP: usize = 24;
/// So few work-items lose little by running one after another.
const FEW_ITEMS: u32 = 2;
/// For each iteration, in the scalar instructions that a vector saves.
const SERIAL_STEP_COST: usize = 5;
const GATHER_COST: usize = 4;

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
    // Any other effect, such as a call, would happen once for each lane.
    let is_repeatable = |op: Op| {
        !op.has_effect()
            || matches!(
                op,
                Op::Load(_) | Op::Store(_) | Op::Barrier(_) | Op::Atomic(..) | Op::Fence(..)
            )
    };
    let is_plain = layout.cfg.insts(f).all(|inst| is_repeatable(f.op(inst)));
    let cooperates = usage.has_barriers || usage.sees_sub_groups || usage.may_wait;
    if layout.loops.all.is_empty() || !is_plain || cooperates || usage.has_calls {
        return None;
    }
    let (strides, homes) =
        (axis::strides(f, &layout.cfg, mapping.axis.unwrap_or(0)), layout.cfg.homes(f));
    let has_few_items = mapping.lanes <= FEW_ITEMS;
    let work_of = |id: Loop| {
        let insts = layout.loops.all[id].blocks.iter().flat_map(|&block| &f.blocks[block].insts);
        insts.filter(|&&inst| f.op(inst).is_pure() && f.op(inst) != Op::PtrAdd).count()
    };
    let gains = |id: Loop, serial_steps: usize| {
        let inductions = Inductions { loops: &layout.loops, homes: &homes, id };
        let insts = layout.loops.all[id].blocks.iter().flat_map(|&block| &f.blocks[block].insts);
        let is_light = insts.clone().count() <= LIGHT_LOOP;
        let (mut walks, mut suits_items) = (false, false);
        let mut overhead = serial_steps * SERIAL_STEP_COST;
        for &inst in insts.filter(|&&inst| matches!(f.op(inst), Op::Load(_) | Op::Store(_))) {
            let (address, size) = (f.args(inst)[0], u64::from(f.accessed_type(inst).bytes()));
            let step = match inductions.evolution(f, address).map(|found| found.step(f)) {
                Some(Step::Constant(step)) => step.unsigned_abs(),
                _ => 0,
            };
            overhead += match step {
                _ if step == size || inductions.is_outside(address) => 0,
                0 => GATHER_COST,
                _ => GATHER_COST / 4,
            };
            let apart = strides.affine(address).map(|affine| affine.stride.unsigned_abs());
            let is_long = apart.map_or(is_light, |apart| apart >= LONG_STRETCH * step);
            let is_private = f.ty(address) == Type::Ptr(Space::Private);
            walks |= (size..=4 * size).contains(&step) && (has_few_items || is_long && !is_private);
            suits_items |= is_private || apart.is_some_and(|apart| (1..=4 * size).contains(&apart));
        }
        let is_heavy = has_few_items && work_of(id) > overhead.max(LIGHT_LOOP);
        is_heavy || serial_steps == 0 && walks && (has_few_items || !suits_items)
    };
    let native = native_lanes(mapping.isa);
    let mut chosen = passes::find_parallel_loops(f, config, 2 * native);
    let id_of =
        |found: &ParallelLoop| layout.loops.headed_by(found.header).expect("it is a header");
    chosen.retain(|found| gains(id_of(found), found.serial_steps()));
    let is_long = |found| work_of(id_of(found)) > 2 * LIGHT_LOOP;
    let lanes = if chosen.iter().any(is_long) { native } else { 2 * native };
    let outer: Vec<Loop> = layout.loops.all.values().filter_map(|data| data.parent).collect();
    let innermost = layout.loops.all.keys().filter(|id| !outer.contains(id)).count();
    if chosen.is_empty() || !has_few_items && chosen.len() < innermost {
        return None;
    }
    passes::vectorize_loops(kernel.body_mut(), &chosen, lanes);
    passes::canonicalize_loops(kernel.body_mut());
    passes::cluster_accesses(kernel.body_mut(), config, |_| true);
    Some(lanes)
}

/// Atomic operations are outside the vectorised loops, where the lanes stand for one work-item.
pub fn make_atomics_once(f: &mut Function) {
    let is_atomic = |f: &Function, inst| matches!(f.op(inst), Op::Atomic(..));
    passes::expand_each(f, is_atomic, |b, inst| {
        b.inst(ONCE, Type::Void, &[]);
        let (old, first) = (b.append(inst.clone()), b.i32(0));
        (inst.ty != Type::Void).then(|| b.inst(Op::Shuffle, inst.ty, &[old, first]))
    });
}
