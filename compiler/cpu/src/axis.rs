//! Chooses the dimension of the grid that a vector runs along.

use crate::address::is_own;
use zeolite_abi::CpuTile;
use zeolite_ir::analysis::Cfg;
use zeolite_ir::*;
use zeolite_simd::{Layout, Strides, Uniformity};

const GATHER_COST: u64 = 8;
const LINE: u64 = 64;

pub fn is_id(builtin: Builtin, axis: u8) -> bool {
    builtin == Builtin::GlobalId(axis) || builtin == Builtin::LocalId(axis)
}

/// An estimate of the strides in a work-item's code, were its neighbours along `axis` beside it.
pub fn strides(f: &Function, cfg: &Cfg, axis: u8) -> Strides {
    Strides::along(f, cfg, 16, |builtin| is_id(builtin, axis))
}

/// The dimension in which the rows that run along `axis` follow each other.
pub fn across(axis: u8) -> u8 {
    u8::from(axis != 1)
}

pub fn best_tile(f: &Function) -> CpuTile {
    let layout = Layout::new(f);
    if !uses(f, &layout.cfg, 1) {
        CpuTile::Block
    } else if 3 * cost_along(f, &layout, 1) < 2 * cost_along(f, &layout, 0) {
        // As in `a[get_global_id(0) * n + get_global_id(1)]`.
        CpuTile::Columns
    } else if rows_share_lines(f, &layout) {
        CpuTile::Block
    } else {
        CpuTile::Rows
    }
}

/// Whether work-items may walk down columns, or a loop reads the same vectors in each row.
fn rows_share_lines(f: &Function, layout: &Layout) -> bool {
    let [along, across] = [0, 1].map(|axis| strides(f, &layout.cfg, axis));
    let shares = |block: Block, inst: Value| match f.view(inst) {
        (Op::Call(_, attributes), _) => !attributes.pure,
        (Op::Load(_) | Op::Store(_), &[address, ..]) if !is_own(f, address) => {
            let is_looped = layout.loops.depth(block) > 0;
            match along.affine(address).map(|affine| affine.stride.unsigned_abs()) {
                Some(0) => false,
                Some(..=LINE) => is_looped && across.is_uniform(address),
                _ => f.ty(address) != Type::Ptr(Space::Constant),
            }
        }
        _ => false,
    };
    layout.order.iter().any(|&block| f.blocks[block].insts.iter().any(|&inst| shares(block, inst)))
}

pub fn uses(f: &Function, cfg: &Cfg, axis: u8) -> bool {
    cfg.insts(f).any(|inst| matches!(f.op(inst), Op::Builtin(builtin) if is_id(builtin, axis)))
}

/// What the accesses cost with vectors along `axis`, where a contiguous one costs 1.
pub fn cost_along(f: &Function, layout: &Layout, axis: u8) -> u64 {
    let strides = strides(f, &layout.cfg, axis);
    cost_of_accesses(f, layout, |address, size| {
        strides.affine(address).map_or(GATHER_COST, |affine| affine.stride.unsigned_abs() / size)
    })
}

/// The same with vectors that span several rows.
pub fn cost_across_rows(f: &Function, layout: &Layout) -> u64 {
    let uniformity = Uniformity::new(f, layout, Scope::Group);
    cost_of_accesses(f, layout, |at, _| if uniformity.is_uniform(at) { 1 } else { GATHER_COST })
}

fn cost_of_accesses(f: &Function, layout: &Layout, cost: impl Fn(Value, u64) -> u64) -> u64 {
    let of_inst = |&inst: &Value| match f.view(inst) {
        (Op::Load(_) | Op::Store(_), &[address, ..]) => {
            cost(address, f.accessed_type(inst).bytes().into()).clamp(1, GATHER_COST)
        }
        _ => 0,
    };
    let of_block = |&block: &Block| {
        f.blocks[block].insts.iter().map(of_inst).sum::<u64>()
            << (4 * layout.loops.depth(block)).min(32)
    };
    layout.order.iter().map(of_block).sum()
}
