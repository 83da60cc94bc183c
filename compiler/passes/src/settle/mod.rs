//! Uses the liberties that the source allows with floating point, once and for all.
//!
//! All variants of a kernel must give the same bits. So this runs on code that knows nothing of the
//! launch, and whatever follows keeps every value: it finds no liberty left but on an
//! [estimate](Op::is_estimate), which it must neither fold nor rewrite.

mod contract;
mod divisions;

use crate::Context;
use zeolite_abi::Target;
use zeolite_ir::analysis::Cfg;
use zeolite_ir::*;

pub(crate) fn has_liberties(f: &Function) -> bool {
    let is_free =
        |inst: &Inst| inst.flags != FloatFlags::default() || inst.op.is_estimate(inst.flags);
    Cfg::new(f).insts(f).any(|inst| is_free(&f.values[inst]))
}

/// Leaves dead code behind.
pub(crate) fn settle_floats(f: &mut Function, context: &Context) {
    let on_gpu = matches!(context.target, Some(Target::Nvidia { .. } | Target::Gen9));
    divisions::multiply_instead(f, on_gpu, matches!(context.target, Some(Target::Nvidia { .. })));
    crate::eliminate_dead_code(f);
    contract::contract_multiplications(f, on_gpu);
    for inst in f.values.values_mut() {
        let divides = matches!(inst.op, Op::Binary(BinOp::FDiv) | Op::Unary(UnOp::Sqrt));
        let is_exact = divides && !(on_gpu && inst.ty == Type::F32);
        inst.flags = match inst.op.is_estimate(inst.flags) && !is_exact {
            true => FloatFlags { contract: false, ..inst.flags },
            false => FloatFlags::default(),
        };
    }
}
