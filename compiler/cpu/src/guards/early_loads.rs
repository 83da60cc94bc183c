//! Finds the loads that a group can make once for all its work-items, such as those of an array's
//! shape. Guards can then be solved for what they give.

use zeolite_ir::*;

const MAX_LOADS: usize = 32;

/// Those at one address that every work-item makes before it has any effect, in their order. The
/// work-items could all have got that far before any went on, so each may see the same value.
pub fn early_loads(region: &Function) -> Vec<Value> {
    use Builtin::*;
    let mut shared = EntitySet::new();
    // The last parameter is the frame, which each vector has its own of.
    shared.extend(region.params().iter().rev().skip(1).copied());
    let insts = region.blocks[region.entry()].insts.iter().copied();
    let mut loads = Vec::new();
    for inst in insts.take_while(|&inst| !region.op(inst).has_effect()) {
        let (op, args) = region.view(inst);
        if !args.iter().all(|&arg| shared.contains(arg) || region.as_const(arg).is_some()) {
            continue;
        }
        match op {
            Op::Load(_) if region.ty(args[0]) == Type::Ptr(Space::Argument) => {}
            Op::Load(_) if loads.len() < MAX_LOADS => loads.push(inst),
            Op::Builtin(GroupId(_) | GroupSize(_) | GroupCount(_) | GlobalSize(_)) => {}
            Op::Builtin(_) => continue,
            _ if op.is_pure() => {}
            _ => continue,
        }
        shared.insert(inst);
    }
    // Only integers take part in guards, and other values would hold registers for nothing.
    loads.retain(|&load| region.ty(load).is_int() || region.ty(load).space().is_some());
    loads
}
