//! The private memory of called functions.
//!
//! No callee waits or has a barrier, so one vector at a time is inside a call, and a thread needs one
//! stack. There is no recursion either, so each frame has a fixed place in it.

use crate::frame::{BumpLayout, Frame};
use crate::spaces::ArenaBounds;
use zeolite_ir::analysis::Cfg;
use zeolite_ir::*;
use zeolite_passes::{OptimizedKernel, expand_each};

#[derive(Clone, Copy, Default)]
pub struct Stack {
    pub extent: BumpLayout,
    /// Calls pass the [`ArenaBounds`] before the stack's address, which is their last argument.
    pub passes_bounds: bool,
}

impl Stack {
    /// Rewrites the callees. The kernel's own calls get their further arguments in the grid.
    pub fn attach(kernel: &mut OptimizedKernel) -> Self {
        let asks_space = |f: &Function, inst| matches!(f.op(inst), Op::InSpace(_));
        let has_question = |f: &Function| Cfg::new(f).insts(f).any(|inst| asks_space(f, inst));
        let passes_bounds = kernel.callees().any(|(_, data)| has_question(&data.body));
        let mut stack = Self { passes_bounds, ..Self::default() };
        let mut of_callers = SecondaryMap::<Func, BumpLayout>::new();
        for (func, FuncData { body: f, .. }) in kernel.callees_mut() {
            let first_added = f.params().len();
            if passes_bounds {
                let bounds = ArenaBounds::add_params(f);
                expand_each(f, asks_space, |b, inst| match inst.op {
                    Op::InSpace(space) => Some(bounds.in_space(b, inst.args[0], space)),
                    _ => None,
                });
            }
            let frame = Frame::after(f, of_callers[func]);
            frame.attach(f);
            stack.extent.cover(frame.extent);
            let added = f.params()[first_added..].to_vec();
            for inst in f.values.values_mut() {
                if let Op::Call(callee, _) = inst.op {
                    of_callers[callee].cover(frame.extent);
                    inst.args.extend_from_slice(&added);
                }
            }
        }
        stack
    }
}
