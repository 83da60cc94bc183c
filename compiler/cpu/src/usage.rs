//! What a kernel can observe of the way that it is run.

use crate::waits::YIELD;
use zeolite_ir::analysis::Cfg;
use zeolite_ir::*;
use zeolite_passes::OptimizedKernel;

#[derive(Clone, Copy, Default)]
pub struct Usage {
    pub has_barriers: bool,
    pub sees_groups: bool,
    pub sees_sub_groups: bool,
    /// It has volatile local memory, as old GPU code does where it counts on 32 work-items running
    /// in step. OpenCL promises no such thing, but it costs us little.
    pub may_assume_warps: bool,
    /// It has a [`YIELD`].
    pub may_wait: bool,
    pub uses_local: bool,
    pub prints: bool,
    pub has_calls: bool,
    /// The number of instructions, if there is no loop and no call.
    pub straight_length: Option<u64>,
}

impl Usage {
    /// For groups of one work-item. What is left of a barrier only keeps accesses in order.
    pub fn of_single_items(kernel: &mut OptimizedKernel) -> Self {
        let usage = Self::find(kernel, false);
        let insts = kernel.body_mut().values.values_mut();
        for inst in insts.filter(|inst| matches!(inst.op, Op::Barrier(_))) {
            inst.op = Op::Barrier(Scope::SubGroup);
        }
        Self { has_barriers: false, may_assume_warps: false, ..usage }
    }

    pub fn of(kernel: &OptimizedKernel) -> Self {
        Self::find(kernel, true)
    }

    fn find(kernel: &OptimizedKernel, has_neighbours: bool) -> Self {
        use Builtin::*;
        let f = kernel.body();
        let cfg = Cfg::new(f);
        let goes_back = |&b: &Block| f.successors(b).any(|to| cfg.position(to) <= cfg.position(b));
        let has_calls = kernel.callees().next().is_some();
        let straight = !cfg.order.iter().any(goes_back) && !has_calls;
        let straight_length = straight.then(|| cfg.insts(f).count() as u64);
        let mut usage = Self { straight_length, has_calls, ..Self::default() };
        let functions = kernel.functions.values().map(|data| (&data.body, Cfg::new(&data.body)));
        let functions: Vec<_> = functions.collect();
        for (f, inst) in
            functions.iter().flat_map(|(f, cfg)| cfg.insts(f).map(move |inst| (f, inst)))
        {
            match f.op(inst) {
                Op::Barrier(Scope::SubGroup) | Op::Collective(..) | Op::Shuffle | Op::Ballot => {
                    usage.sees_sub_groups = true;
                }
                Op::Store(access) if access.volatile => {
                    usage.may_assume_warps |= f.ty(f.args(inst)[0]) == Type::Ptr(Space::Local);
                }
                YIELD => usage.may_wait = true,
                Op::Barrier(_) => usage.has_barriers = true,
                Op::Builtin(GlobalId(_) | GlobalSize(_) | GlobalOffset(_) | Dimensions) => {}
                Op::Builtin(PrintBuffer) => usage.prints = true,
                Op::Builtin(SubGroupId | SubGroupLocalId | SubGroupSize)
                | Op::Builtin(SubGroupMaxSize | SubGroupCount) => usage.sees_sub_groups = true,
                Op::Builtin(_) => usage.sees_groups = true,
                _ => {}
            }
            usage.uses_local |=
                f.args(inst).iter().any(|&arg| f.ty(arg) == Type::Ptr(Space::Local));
        }
        // Code written for GPUs counts on a sub-group's lock step in place of a barrier.
        usage.sees_sub_groups |= has_neighbours && usage.uses_local && !usage.has_barriers;
        usage.sees_groups |=
            usage.uses_local || usage.has_barriers || usage.sees_sub_groups || usage.may_wait;
        usage
    }
}
