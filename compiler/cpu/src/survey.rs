//! What a kernel can observe of the way that it is run.

use zeolite_ir::analysis::Cfg;
use zeolite_ir::*;

#[derive(Clone, Copy, Default)]
pub struct Survey {
    pub has_barriers: bool,
    pub sees_groups: bool,
    pub sees_sub_groups: bool,
    /// It has volatile local memory, as old GPU code does where it counts on 32 work-items running
    /// in step. OpenCL promises no such thing, but it costs us little.
    pub may_assume_warps: bool,
    /// It has a `Yield`.
    pub may_wait: bool,
    pub prints: bool,
    /// The number of instructions, if there is no loop.
    pub straight_length: Option<u64>,
}

impl Survey {
    pub fn of(f: &Function) -> Self {
        use Builtin::*;
        let cfg = Cfg::new(f);
        let goes_back = |&b: &Block| f.successors(b).any(|to| cfg.position(to) <= cfg.position(b));
        let straight = !cfg.order.iter().any(goes_back);
        let straight_length = straight.then(|| cfg.insts(f).count() as u64);
        let mut survey = Self { straight_length, ..Self::default() };
        let mut uses_local = false;
        for inst in cfg.insts(f) {
            match f.op(inst) {
                Op::Barrier(Scope::SubGroup) | Op::Collective(..) | Op::Shuffle | Op::Ballot => {
                    survey.sees_sub_groups = true;
                }
                Op::Store(access) if access.volatile => {
                    survey.may_assume_warps |= f.ty(f.args(inst)[0]) == Type::Ptr(Space::Local);
                }
                Op::Yield => survey.may_wait = true,
                Op::Barrier(_) => survey.has_barriers = true,
                Op::Builtin(GlobalId(_) | GlobalSize(_) | GlobalOffset(_) | Dimensions) => {}
                Op::Builtin(PrintBuffer) => survey.prints = true,
                Op::Builtin(SubGroupId | SubGroupLocalId | SubGroupSize)
                | Op::Builtin(SubGroupMaxSize | SubGroupCount) => survey.sees_sub_groups = true,
                Op::Builtin(_) => survey.sees_groups = true,
                _ => {}
            }
            uses_local |= f.args(inst).iter().any(|&arg| f.ty(arg) == Type::Ptr(Space::Local));
        }
        // Code written for GPUs counts on a sub-group's lock step in place of a barrier.
        survey.sees_sub_groups |= uses_local && !survey.has_barriers;
        survey.sees_groups |= survey.has_barriers || survey.sees_sub_groups || survey.may_wait;
        survey
    }
}
