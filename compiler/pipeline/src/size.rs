//! Estimates the work of compiling each kernel, before any of it is done.

use zeolite_ir::{Func, Module, Op, SecondaryMap};

/// What a back end spends on a kernel that does nothing.
const FIXED_SIZE: u64 = 100;

/// Each kernel's instructions, with those of a function counted at every call.
pub(crate) fn kernel_sizes(module: &Module) -> Vec<u64> {
    let callees = |func: Func| {
        module.functions[func].body.values.values().filter_map(|inst| match inst.op {
            Op::Call(callee, _) => Some(callee),
            _ => None,
        })
    };
    let mut sizes = SecondaryMap::<Func, Option<u64>>::new();
    let mut stack: Vec<_> = module.kernels.iter().map(|kernel| (kernel.function, false)).collect();
    while let Some((func, callees_are_done)) = stack.pop() {
        let own = module.functions[func].body.values.len() as u64;
        if callees_are_done {
            let called = callees(func).filter_map(|callee| sizes[callee]);
            sizes[func] = Some(called.fold(own, u64::saturating_add));
        } else if sizes[func].is_none() {
            // This is what a recursive call counts as.
            sizes[func] = Some(own);
            stack.push((func, true));
            stack.extend(callees(func).map(|callee| (callee, false)));
        }
    }
    let size = |func: Func| sizes[func].unwrap_or(0).saturating_add(FIXED_SIZE);
    module.kernels.iter().map(|kernel| size(kernel.function)).collect()
}
