//! Keeps the accesses that nothing depends on until they are checked. The source makes them, and
//! another compiler may too.

use crate::runs::{Run, drop_unchanged_parts, split};
use zeolite_ir::analysis::Cfg;
use zeolite_ir::*;
use zeolite_passes::eliminate_dead_code;

/// For a function as it was read. One part of a vector stands for all.
pub fn keep_accesses(f: &mut Function) {
    for block in Cfg::new(f).order {
        let insts = std::mem::take(&mut f.blocks[block].insts);
        let (mut b, mut current) = (Builder::new(f, block), None::<Run>);
        for (index, &inst) in insts.iter().enumerate() {
            b.keep(inst);
            if current.is_none() && may_vanish(b.f, inst) {
                current = Some(Run::starting(b.f, &insts[index..]));
            }
            let ends_here = |run: &mut Run| run.parts.last().is_some_and(|last| last.0 == inst);
            let Some(run) = current.take_if(ends_here) else { continue };
            let load = match b.f.view(inst) {
                (Op::Store(access), &[address, value]) => {
                    b.inst(Op::Load(Access::aligned(access.align)), b.ty(value), &[address])
                }
                _ => run.parts[0].0,
            };
            b.inst(Op::KeepAlive, Type::Void, &[load]);
        }
    }
}

/// A load that may be unused, or a store to a private variable that may never be read.
fn may_vanish(f: &Function, inst: Value) -> bool {
    let (op @ (Op::Load(_) | Op::Store(_)), &[address, ..]) = f.view(inst) else { return false };
    let is_own = f.position(inst).and_then(|at| at.lines().next()).is_some_and(SourceLine::is_own);
    let (ty, (base, offset)) = (f.accessed_type(inst), split(f, address));
    let fits = |slot: Slot| offset.saturating_add(ty.bytes().into()) <= f.slots[slot].size;
    is_own
        && ty.matrix().is_none()
        && !matches!(f.op(base), Op::Slot(slot) if fits(slot))
        && (matches!(op, Op::Load(_)) || matches!(f.op(f.pointer_root(address)), Op::Slot(_)))
}

/// Leaves the accesses of the source, used or not, and nothing that only served to keep them.
pub fn settle_accesses(f: &mut Function) {
    drop_unchanged_parts(f);
    // A load that was added to keep a store follows it directly.
    let mut stand_ins = EntitySet::new();
    for &block in &Cfg::new(f).order {
        for window in f.blocks[block].insts.windows(3) {
            if let (Op::Store(_), &[to, _]) = f.view(window[0])
                && let (Op::Load(access), &[from]) = f.view(window[1])
                && f.view(window[2]) == (Op::KeepAlive, &window[1..2])
                && to == from
                && !access.volatile
            {
                stand_ins.insert(window[2]);
            }
        }
    }
    retain(f, |_, inst| !stand_ins.contains(inst));
    eliminate_dead_code(f);
    retain(f, |f, inst| f.op(inst) != Op::KeepAlive);
}

fn retain(f: &mut Function, keeps: impl Fn(&Function, Value) -> bool) {
    for block in Cfg::new(f).order {
        let mut insts = std::mem::take(&mut f.blocks[block].insts);
        insts.retain(|&inst| keeps(f, inst));
        f.blocks[block].insts = insts;
    }
}
