//! Which `restrict` arguments LLVM may be told about.
//!
//! To LLVM, `noalias` means that nothing but this thread changes the memory, not even across a
//! barrier. So in a kernel that synchronises, only arguments that are just read keep it.

use zeolite_abi::Signature;
use zeolite_ir::analysis::Cfg;
use zeolite_ir::*;

/// The parameters to declare `noalias`.
pub fn unaliased(f: &Function, signature: &Signature) -> Vec<Value> {
    let (mut synchronises, mut changing) = (false, Vec::new());
    for inst in Cfg::new(f).insts(f) {
        let (op, args) = f.view(inst);
        synchronises |= op.has_effect() && !matches!(op, Op::Store(_)) || op.is_convergent();
        if let Some(&address) = args.first().filter(|_| op.has_effect())
            && matches!(f.ty(address), Type::Ptr(Space::Global | Space::Generic))
        {
            changing.push(origin(f, address));
        }
    }
    let is_traced = |&root: &Value| f.params().contains(&root) || f.op(root).is_leaf();
    let all_traced = changing.iter().all(is_traced);
    let is_safe = |param: &Value| !synchronises || all_traced && !changing.contains(param);
    let declared = f.params().iter().zip(&signature.arguments).filter(|(_, a)| a.no_alias);
    declared.map(|(&param, _)| param).filter(is_safe).collect()
}

/// What a pointer is computed from.
pub fn origin(f: &Function, mut pointer: Value) -> Value {
    while let (Op::PtrAdd | Op::Cast(CastOp::Space), &[base, ..]) = f.view(pointer) {
        pointer = base;
    }
    pointer
}
