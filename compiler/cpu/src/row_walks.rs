//! Loops in which each work-item walks along a row of its own, as in `a[id * n + k]`.
//!
//! Each trip would be a gather. Several trips together read one record for each lane.

use crate::axis;
use crate::mapping::Mapping;
use crate::width::native_lanes;
use zeolite_ir::analysis::{Cfg, Inductions, Step};
use zeolite_ir::*;
use zeolite_passes::{self as passes, PassConfig};
use zeolite_simd::{Layout, Uniformity};

/// The trips for rows that may be short.
const FEW_TRIPS: u32 = 4;
/// The most instructions that a loop may become.
const MAX_UNROLLED_INSTS: usize = 512;

/// Unrolls such loops, and brings the accesses to each record together. The function's loops must
/// be canonical, and stay so.
pub fn form_records(f: &mut Function, module: &Module, config: &PassConfig, mapping: Mapping) {
    let axis = mapping.axis.unwrap_or(0);
    let trips = choose_trips(f, axis, native_lanes(mapping.isa));
    let mut unrolled = false;
    for factor in [16, 8, FEW_TRIPS] {
        unrolled |= trips.values().any(|&trips| trips == factor)
            && passes::unroll_partially(f, factor, |_, data| trips[data.header] == factor);
    }
    if unrolled {
        passes::simplify_with(f, module, config);
        if passes::forward_loads(f, config) {
            passes::simplify_with(f, module, config);
        }
        passes::canonicalize_loops(f);
    }
    let strides = axis::strides(f, &Cfg::new(f), axis);
    let is_apart = |address| strides.affine(address).is_none_or(|affine| affine.stride.abs() > 8);
    passes::cluster_accesses(f, config, is_apart);
}

/// How many trips to make at once, by each loop's header.
fn choose_trips(f: &Function, axis: u8, lanes: u32) -> SecondaryMap<Block, u32> {
    let layout = Layout::new(f);
    let uniformity = Uniformity::new(f, &layout, Scope::SubGroup);
    let (strides, homes) = (axis::strides(f, &layout.cfg, axis), layout.cfg.homes(f));
    let mut trips = SecondaryMap::new();
    for (id, data) in layout.loops.all.iter().filter(|&(id, _)| !uniformity.is_divergent(id)) {
        let trips_for = |inst: Value| {
            let (Op::Load(_) | Op::Store(_), &[address, ..]) = f.view(inst) else { return None };
            let size = f.accessed_type(inst).bytes();
            let inductions = Inductions { loops: &layout.loops, homes: &homes, id };
            let Step::Constant(step) = inductions.evolution(f, address)?.step(f) else {
                return None;
            };
            // Long rows may all fall in one set of the cache, so each line is used up at once.
            let whole = (4 * lanes / size).clamp(FEW_TRIPS, 16);
            match strides.affine(address).map(|affine| affine.stride) {
                _ if step.unsigned_abs() != size.into() => None,
                Some(stride) if stride.abs() <= size.into() => None,
                Some(stride) if stride.abs() >= (4 * whole * size).into() => Some(whole),
                _ => Some(FEW_TRIPS),
            }
        };
        let insts = data.blocks.iter().flat_map(|&block| &f.blocks[block].insts).copied();
        let affordable = MAX_UNROLLED_INSTS / insts.clone().count().max(1);
        if let Some(wanted) = insts.filter_map(trips_for).max() {
            let fits = |&trips: &u32| trips as usize <= affordable;
            trips[data.header] =
                [wanted, wanted / 2, wanted / 4].into_iter().find(fits).unwrap_or(0);
        }
    }
    trips
}
