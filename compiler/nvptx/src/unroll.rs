//! Unrolls the short loops whose trips LLVM cannot count.
//!
//! The IR's sums may wrap. So to LLVM, a loop that tests `i <= n`, or that takes larger steps than
//! one, may never end, and it leaves that loop alone.

use zeolite_ir::analysis::LoopData;
use zeolite_ir::*;

const FACTOR: u32 = 4;
const MAX_INSTRUCTIONS: usize = 40;

pub fn unroll_uncounted_loops(f: &mut Function) {
    zeolite_passes::unroll_partially(f, FACTOR, |f, data| {
        let size: usize = data.blocks.iter().map(|&block| f.blocks[block].insts.len()).sum();
        size <= MAX_INSTRUCTIONS && may_pass_its_bound(f, data)
    });
}

fn may_pass_its_bound(f: &Function, data: &LoopData) -> bool {
    let Terminator::Branch(condition, [taken, _]) = &f.blocks[data.latches[0]].terminator else {
        return false;
    };
    let (Op::Compare(cond), operands) = f.view(*condition) else { return false };
    let is_inclusive = match cond {
        Cond::SLe | Cond::ULe => taken.target == data.header,
        Cond::SLt | Cond::ULt => taken.target != data.header,
        _ => return false,
    };
    let strides = |&value: &Value| match f.view(value) {
        (Op::Binary(BinOp::Add), &[counter, step])
            if f.blocks[data.header].params.contains(&counter) =>
        {
            f.as_signed(step).is_some_and(|step| step.unsigned_abs() > 1)
        }
        _ => false,
    };
    operands.iter().all(|&value| f.as_const(value).is_none())
        && (is_inclusive || operands.iter().any(strides))
}
