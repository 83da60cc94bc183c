//! Uses the fast-math flags of the source, once and for all.
//!
//! All variants of a kernel must give the same bits. So this runs on code that knows nothing of the
//! launch, and whatever follows keeps every value: it finds no flag left but on an
//! [estimate](Op::is_estimate), which it must neither fold nor rewrite.

mod contract;
mod divisions;

use crate::PassConfig;
use zeolite_abi::Target;
use zeolite_ir::analysis::Cfg;
use zeolite_ir::*;

pub(crate) fn has_fast_math(f: &Function) -> bool {
    let is_free =
        |inst: &Inst| inst.flags != FloatFlags::default() || inst.op.is_estimate(inst.flags);
    Cfg::new(f).insts(f).any(|inst| is_free(&f.values[inst]))
}

fn is_for_gpu(config: &PassConfig) -> bool {
    !matches!(config.target, Some(Target::Cpu(_)) | None)
}

pub(crate) fn use_reciprocals(f: &mut Function, config: &PassConfig) {
    let on_nvidia = matches!(config.target, Some(Target::Nvidia { .. }));
    divisions::multiply_instead(f, is_for_gpu(config), on_nvidia);
    crate::eliminate_dead_code(f);
}

/// Comes last, and clears the flags. Leaves dead code behind.
pub(crate) fn contract(f: &mut Function, config: &PassConfig) {
    let on_gpu = is_for_gpu(config);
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
