//! Runs narrow sub-groups side by side in a vector as wide as a warp.
//!
//! A kernel that [may assume warps](Usage::may_assume_warps) needs 32 work-items in step, whatever
//! size its sub-groups have. Their operations become operations on parts of a sub-group of 32.

use crate::usage::Usage;
use zeolite_abi::Signature;
use zeolite_ir::*;
use zeolite_passes::{self as passes, OptimizedKernel};

pub const WARP: u32 = 32;

pub struct Packed {
    /// The signature to compile with.
    pub signature: Signature,
    /// The size that the kernel sees.
    pub sub_group_size: u32,
}

/// Leaves alone a kernel that has no need of it.
pub fn pack_sub_groups(kernel: &mut OptimizedKernel, signature: &Signature) -> Option<Packed> {
    let default = zeolite_settings::get().cpu_sub_group_size();
    let size = signature.required_sub_group_size.unwrap_or(default);
    let usage = Usage::of(kernel);
    // Sub-groups that wait for each other must stay apart.
    if size >= WARP || !usage.may_assume_warps || !usage.sees_sub_groups || usage.may_wait {
        return None;
    }
    for data in kernel.functions.values_mut() {
        pack(&mut data.body, size);
        passes::canonicalize_loops(&mut data.body);
    }
    let signature = Signature { required_sub_group_size: Some(WARP), ..signature.clone() };
    Some(Packed { signature, sub_group_size: size })
}

fn pack(f: &mut Function, size: u32) {
    use Builtin::*;
    passes::lower_sub_group_collectives(f, size);
    let depends_on_size = |f: &Function, inst| match f.op(inst) {
        Op::Builtin(builtin) => matches!(
            builtin,
            SubGroupId | SubGroupLocalId | SubGroupSize | SubGroupMaxSize | SubGroupCount
        ),
        op => matches!(op, Op::Shuffle | Op::Ballot),
    };
    passes::expand_each(f, depends_on_size, |b, inst| Some(narrow(b, inst, size)));
    // What a call gives all of one sub-group may differ in the next.
    for inst in f.values.values_mut() {
        if let Op::Call(_, attributes) = &mut inst.op {
            attributes.uniform = false;
        }
    }
}

/// What `inst` gives in a sub-group of `size`, from operations on the whole warp.
fn narrow(b: &mut Builder, inst: &Inst, size: u32) -> Value {
    let (last, shift) = (u64::from(size - 1), u64::from(size.ilog2()));
    let lane = b.builtin(Builtin::SubGroupLocalId);
    let first = b.binary_imm(BinOp::And, lane, u64::from(WARP - size));
    match inst.op {
        Op::Shuffle => {
            let within = b.binary_imm(BinOp::And, inst.args[1], last);
            let source = b.binary(BinOp::Or, first, within);
            b.inst(Op::Shuffle, inst.ty, &[inst.args[0], source])
        }
        Op::Ballot => {
            let votes = b.append(inst.clone());
            let own = b.binary(BinOp::UShr, votes, first);
            b.binary_imm(BinOp::And, own, (1 << size) - 1)
        }
        Op::Builtin(Builtin::SubGroupLocalId) => b.binary_imm(BinOp::And, lane, last),
        Op::Builtin(Builtin::SubGroupId) => {
            let warp = b.builtin(Builtin::SubGroupId);
            let start = b.binary_imm(BinOp::Mul, warp, WARP.into());
            let item = b.binary(BinOp::Add, start, lane);
            b.binary_imm(BinOp::UShr, item, shift)
        }
        Op::Builtin(Builtin::SubGroupSize) => {
            let in_warp = b.builtin(Builtin::SubGroupSize);
            let left = b.binary(BinOp::Sub, in_warp, first);
            b.binary_imm(BinOp::UMin, left, size.into())
        }
        Op::Builtin(Builtin::SubGroupCount) => {
            let extents = [0, 1, 2].map(|dimension| b.builtin(Builtin::GroupSize(dimension)));
            let plane = b.binary(BinOp::Mul, extents[0], extents[1]);
            let items = b.binary(BinOp::Mul, plane, extents[2]);
            let items = b.resize(Type::I32, items, false);
            let rounded = b.binary_imm(BinOp::Add, items, last);
            b.binary_imm(BinOp::UShr, rounded, shift)
        }
        _ => b.i32(size),
    }
}
