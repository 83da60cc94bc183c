//! Prepares a kernel for checks. Its calls are inlined and its plain variables are SSA values, so
//! that most pointers can be followed to their objects, but no pass has moved an access.

use super::cost_model::CostModel;
use super::inline::{Inlined, Inliner};
use crate::address_spaces::infer_address_spaces;
use crate::{Error, PassConfig, compact, lower_copies, promote, simplify};
use zeolite_ir::analysis::Cfg;
use zeolite_ir::*;

/// Checks make code several times larger, so large functions stay out of line.
const MODEL: CostModel = CostModel::Limited { min_size: 200, max_growth: 2000 };
/// Up to this size every call is inlined, since values are followed only within a function.
const FLAT_SIZE: usize = 10_000;
const FLAT: CostModel = CostModel::Limited { min_size: usize::MAX, max_growth: usize::MAX };
const MAX_ROUNDS: usize = 12;

/// Serves one module. Calls stay if their function says [`Inlining::NoInline`].
pub struct CheckInliner(Inliner);

/// Each function is compact, and has no `Copy` or `Fill`.
pub struct Uninstrumented {
    /// The kernel's own comes first, and callers come before their callees.
    pub functions: Vec<(Func, Function)>,
}

impl CheckInliner {
    pub fn new(module: &Module) -> Self {
        Self(Inliner::keeping_uninitialised(module))
    }

    pub fn prepare(&mut self, module: &Module, kernel: &Kernel) -> Result<Uninstrumented, Error> {
        let root = kernel.function;
        let mut inlined = self.0.inline(module, root, MODEL)?;
        if !inlined.callees.is_empty() && inlined.flat_size <= FLAT_SIZE {
            inlined = self.0.inline(module, root, FLAT)?;
        }
        let Inlined { mut body, callees, .. } = inlined;
        // With no target, matrices become ordinary accesses and arithmetic, which can be checked.
        let sub_group_size = kernel.signature.required_sub_group_size;
        crate::pipeline::lower_matrices(
            &mut body,
            module,
            &PassConfig { sub_group_size, keeps_uninitialised: true, ..PassConfig::default() },
        )?;
        let mut functions: Vec<_> = [(root, body)].into_iter().chain(callees).collect();
        functions.iter_mut().for_each(|(_, f)| tidy(f, module));
        Ok(Uninstrumented { functions })
    }
}

fn tidy(f: &mut Function, module: &Module) {
    let config = PassConfig::default();
    for round in 0..MAX_ROUNDS {
        if !(promote(f) | infer_address_spaces(f)) && round > 0 {
            break;
        }
        mark_uninitialised(f);
        simplify::run(f, module, &config, simplify::Stage::Early);
    }
    lower_copies(f);
    compact(f);
}

/// Replaces each use of `Undef` with a value of its own.
pub(crate) fn mark_uninitialised(f: &mut Function) {
    let fresh = |b: &mut Builder, value: Value| match b.f.op(value) {
        Op::Undef => b.inst(Op::Uninitialised(b.f.values.len() as u32), b.ty(value), &[]),
        _ => value,
    };
    for block in Cfg::new(f).order {
        if f.operands(block).all(|value| f.op(value) != Op::Undef) {
            continue;
        }
        let insts = std::mem::take(&mut f.blocks[block].insts);
        let mut terminator = std::mem::take(&mut f.blocks[block].terminator);
        let mut b = Builder::new(f, block);
        for inst in insts {
            for index in 0..b.f.args(inst).len() {
                let old = b.f.args(inst)[index];
                b.f.values[inst].args[index] = fresh(&mut b, old);
            }
            b.keep(inst);
        }
        terminator.map_operands(|value| fresh(&mut b, value));
        b.terminate(terminator);
    }
}
