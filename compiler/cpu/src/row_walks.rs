//! Unrolls loops in which each work-item walks along a row of its own, as in `a[id * n + k]`.
//!
//! Each trip would be a gather. Several trips together read one record for each lane.

use crate::address::accessed_type;
use crate::axis;
use crate::steps::step_per_trip;
use zeolite_ir::*;
use zeolite_simd::{Layout, Uniformity};

const TRIPS: u32 = 4;
/// Larger loops have enough else to do.
const MAX_LOOP_INSTS: usize = 64;

/// The function's loops must be canonical, and are no longer if this returns true.
pub fn unroll(f: &mut Function, axis: u8) -> bool {
    let layout = Layout::new(f);
    let uniformity = Uniformity::new(f, &layout, Scope::SubGroup);
    let (strides, homes) = (axis::strides(f, &layout.cfg, axis), layout.cfg.homes(f));
    let mut headers = EntitySet::new();
    for (id, data) in layout.loops.all.iter().filter(|&(id, _)| !uniformity.is_divergent(id)) {
        let walks_a_row = |inst: Value| {
            let (Op::Load(_) | Op::Store(_), &[address, ..]) = f.view(inst) else { return false };
            let size = i64::from(accessed_type(f, inst).bytes());
            strides.line(address).is_none_or(|line| line.stride > size)
                && step_per_trip(f, &layout.loops, &homes, id, address) == Some(size)
        };
        let mut insts = data.blocks.iter().flat_map(|&block| &f.blocks[block].insts).copied();
        if insts.clone().count() <= MAX_LOOP_INSTS && insts.any(walks_a_row) {
            headers.insert(data.header);
        }
    }
    zeolite_passes::unroll_partially(f, TRIPS, |_, data| headers.contains(data.header))
}
