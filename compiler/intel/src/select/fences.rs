//! Finds the barriers that need a fence. Local memory serves messages in order, so only accesses
//! to global memory can still be on their way. Any call with an effect may have made one.

use crate::lower::Lowered;
use cranelift_entity::EntitySet;
use gen_isa::Surface;
use zeolite_ir::{Op, Value};
use zeolite_simd::Layout;

/// The barriers that a work-item can reach from such an access, with no other barrier in between.
pub fn fenced_barriers(lowered: &Lowered, layout: &Layout) -> EntitySet<Value> {
    let f = &lowered.f;
    let is_global = |inst: &Value| {
        let surface = lowered.addresses.get(inst).map(|address| address.surface);
        matches!(surface, Some(Surface::Flat | Surface::Table(_)))
            || matches!(f.op(*inst), Op::Call(_, attributes) if !attributes.pure)
    };
    let (mut fenced, mut entered_unsettled) = (EntitySet::new(), EntitySet::new());
    let mut work: Vec<_> = layout.order.iter().map(|&block| (block, false)).collect();
    while let Some((block, mut unsettled)) = work.pop() {
        for inst in &f.blocks[block].insts {
            unsettled |= is_global(inst);
            if matches!(f.op(*inst), Op::Barrier(_)) && std::mem::take(&mut unsettled) {
                fenced.insert(*inst);
            }
        }
        let next = f.successors(block).filter(|&next| unsettled && entered_unsettled.insert(next));
        work.extend(next.map(|next| (next, true)));
    }
    fenced
}
