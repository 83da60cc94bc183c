//! Chooses the dimension of the grid that a vector runs along.

use zeolite_ir::analysis::Cfg;
use zeolite_ir::*;
use zeolite_simd::{Layout, Strides};

pub fn is_id(builtin: Builtin, axis: u8) -> bool {
    builtin == Builtin::GlobalId(axis) || builtin == Builtin::LocalId(axis)
}

/// An estimate of the strides in a work-item's code, were its neighbours along `axis` beside it.
pub fn strides(f: &Function, cfg: &Cfg, axis: u8) -> Strides {
    Strides::along(f, cfg, 16, |builtin| is_id(builtin, axis))
}

/// Whether memory is accessed much better with neighbours in the second dimension side by side, as
/// in `a[get_global_id(0) * n + get_global_id(1)]`.
pub fn prefers_columns(f: &Function) -> bool {
    let layout = Layout::new(f);
    let cost_along = |axis: u8| {
        let strides = strides(f, &layout.cfg, axis);
        let cost_of = |inst: Value| match f.view(inst) {
            (Op::Load(_) | Op::Store(_), &[address, ..]) => {
                let size = u64::from(f.accessed_type(inst).bytes());
                strides
                    .affine(address)
                    .map_or(8, |affine| (affine.stride.unsigned_abs() / size).clamp(1, 8))
            }
            _ => 0,
        };
        let of_block = |&block: &Block| {
            let cost: u64 = f.blocks[block].insts.iter().map(|&inst| cost_of(inst)).sum();
            cost << (4 * layout.loops.depth(block)).min(32)
        };
        layout.order.iter().map(of_block).sum::<u64>()
    };
    let uses_second = |inst| matches!(f.op(inst), Op::Builtin(builtin) if is_id(builtin, 1));
    layout.cfg.insts(f).any(uses_second) && 3 * cost_along(1) < 2 * cost_along(0)
}
