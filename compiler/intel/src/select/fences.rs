//! Finds where fences are needed, for global or for local memory.

use crate::lower::{Lowered, LoweredKernel};
use cranelift_entity::EntitySet;
use gen_isa::Surface;
use zeolite_ir::{Op, Value};
use zeolite_simd::Layout;

/// Private memory needs no fence, since no other thread sees it.
fn is_shared(surface: Surface, local: bool) -> bool {
    if local {
        surface == Surface::Local
    } else {
        matches!(surface, Surface::Flat | Surface::Table(_))
    }
}

/// Whether any function of the kernel has such an access to that memory.
pub fn reaches(kernel: &LoweredKernel, local: bool, wanted: impl Fn(Op) -> bool) -> bool {
    kernel.functions.values().any(|Lowered { f, addresses, .. }| {
        addresses.iter().any(|(&inst, at)| is_shared(at.surface, local) && wanted(f.op(inst)))
    })
}

/// The barriers that a work-item can reach from an access, with no other barrier in between. Any
/// call with an effect may have made one.
pub fn fenced_barriers(lowered: &Lowered, layout: &Layout, local: bool) -> EntitySet<Value> {
    let f = &lowered.f;
    let is_access = |inst: &Value| {
        lowered.addresses.get(inst).is_some_and(|address| is_shared(address.surface, local))
            || matches!(f.op(*inst), Op::Call(_, attributes) if !attributes.pure)
    };
    let (mut fenced, mut entered_unsettled) = (EntitySet::new(), EntitySet::new());
    let mut work: Vec<_> = layout.order.iter().map(|&block| (block, false)).collect();
    while let Some((block, mut unsettled)) = work.pop() {
        for inst in &f.blocks[block].insts {
            unsettled |= is_access(inst);
            if matches!(f.op(*inst), Op::Barrier(_)) && std::mem::take(&mut unsettled) {
                fenced.insert(*inst);
            }
        }
        let next = f.successors(block).filter(|&next| unsettled && entered_unsettled.insert(next));
        work.extend(next.map(|next| (next, true)));
    }
    fenced
}
