//! Takes a region's results out of it, so that they are computed once for the group.
//!
//! In a loop with barriers they are the counter and the region to go on with, and every vector
//! would otherwise compute and store them.

use crate::guards::is_argument_field;
use zeolite_ir::analysis::Cfg;
use zeolite_ir::*;

/// In a larger region the results are a small part of the work.
const MAX_INSTS: usize = 400;

/// Returns a function with the region's parameters and results and nothing else, if the results
/// follow from those parameters alone. The region then has none.
pub fn split_off(region: &mut Function, simplify: impl Fn(&mut Function)) -> Option<Function> {
    let cfg = Cfg::new(region);
    let goes_back =
        |&block: &Block| region.successors(block).any(|to| cfg.position(to) <= cfg.position(block));
    if cfg.order.iter().any(goes_back) || cfg.insts(region).count() > MAX_INSTS {
        return None;
    }
    let (mut control, used) = (region.clone(), cfg.used_values(region));
    for &block in &cfg.order {
        let is_kept = |&inst: &Value| !region.op(inst).has_effect() || used.contains(inst);
        control.blocks[block].insts.retain(is_kept);
    }
    simplify(&mut control);
    let is_from_params = |inst: Value| match control.view(inst) {
        (Op::Load(_), &[address]) => is_argument_field(&control, address),
        (Op::Builtin(Builtin::SubGroupLocalId), _) => false,
        (op, _) => op.is_pure(),
    };
    if !Cfg::new(&control).insts(&control).all(is_from_params) {
        return None;
    }
    region.results.clear();
    for &block in &cfg.order {
        if let Terminator::Return(results) = &mut region.blocks[block].terminator {
            results.clear();
        }
    }
    simplify(region);
    Some(control)
}
