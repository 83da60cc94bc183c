//! Which pointer arguments LLVM may be told that nothing else overlaps.
//!
//! To LLVM, `noalias` means that nothing but this thread changes the memory, not even across a
//! barrier. So in a kernel that synchronises, only arguments that are just read keep it.

use crate::KernelInput;
use zeolite_ir::analysis::Cfg;
use zeolite_ir::*;

/// The parameters to declare `noalias`.
pub fn unaliased(f: &Function, input: KernelInput) -> Vec<Value> {
    let is_traced = |root: &Value| f.params().contains(root) || f.op(*root).is_leaf();
    let (mut synchronises, mut changing) = (false, Vec::new());
    // The kernel reaches memory only by its arguments, and hears nothing from outside its group.
    let mut is_closed = true;
    for inst in Cfg::new(f).insts(f) {
        let (op, args) = f.view(inst);
        if let Op::Call(_, attributes) = op {
            // What it writes is not traced.
            changing.extend((!attributes.pure).then_some(inst));
            synchronises |= !attributes.no_sync;
            is_closed &= attributes.pure;
            continue;
        }
        let signals = op.has_effect()
            && !matches!(op, Op::Store(_) | Op::SurfaceStore(_) | Op::Barrier(_) | Op::Warp(_));
        synchronises |= signals || op.is_convergent();
        is_closed &= !signals;
        if let Some(&address) = args.first().filter(|_| !op.is_pure())
            && matches!(f.ty(address), Type::Ptr(Space::Global | Space::Generic))
        {
            let root = f.pointer_root(address);
            is_closed &= is_traced(&root);
            changing.extend(op.has_effect().then_some(root));
        }
    }
    let all_traced = changing.iter().all(is_traced);
    let is_safe = |param: &Value| !synchronises || all_traced && !changing.contains(param);
    let is_alone = |index: usize| {
        input.signature.arguments[index].restrict
            || is_closed && input.variant.arguments.is_noalias(index)
    };
    let params = f.params().iter().take(input.signature.arguments.len()).enumerate();
    params
        .filter(|&(index, param)| is_alone(index) && is_safe(param))
        .map(|(_, &param)| param)
        .collect()
}
