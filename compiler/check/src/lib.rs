//! Inserts the checks of `zeolite run --check` into a kernel, as [`zeolite_check_plan`] describes.
//!
//! This happens before the kernel is optimised, so a check is where the source has the access. What
//! comes out is ordinary IR, which is then optimised and vectorised like any other.

#![forbid(unsafe_code)]

mod accesses;
mod facts;
mod function;
mod gpu;
mod groups;
mod indices;
mod planner;
mod pointers;
mod runs;
mod shadows;
mod speculation;
mod unused;

use function::Instrumenter;
use planner::Planner;
use zeolite_abi::{Check, Checks, Target};
use zeolite_check_plan::Plan;
use zeolite_ir::*;
use zeolite_passes::{CheckInliner, Error, observe_lowered};

/// Serves the kernels of one module, which was read with positions and with its branches marked.
pub struct Instrumentation {
    /// The module with a stand-in for each function of the kernel library. Those are not checked.
    sources: Module,
    inliner: CheckInliner,
    checks: Checks,
    target: Target,
}

fn is_library(data: &FuncData) -> bool {
    ["std.", "convert.", "image."].iter().any(|prefix| data.name.starts_with(prefix))
}

impl Instrumentation {
    pub fn new(module: &Module, checks: Checks, target: Target) -> Self {
        let mut sources = module.clone();
        for data in sources.functions.values_mut() {
            if is_library(data) {
                data.body = stand_in(&data.body);
            } else {
                data.body.inlining.take_if(|hint| *hint == Inlining::NoInline);
                unused::keep_accesses(&mut data.body);
            }
        }
        // The other checks need the checker to run beside the kernel.
        let needs_no_calls = |check: &Check| *check <= Check::ReadOnly;
        let is_cpu = matches!(target, Target::Cpu(_));
        let checks = checks.iter().filter(|check| is_cpu || needs_no_calls(check)).collect();
        Self { inliner: CheckInliner::new(&sources), sources, checks, target }
    }

    /// Returns a module with the variables of `module`, and with the checked kernel as its only one.
    pub fn kernel(&mut self, module: &Module, kernel: &Kernel) -> Result<(Module, Plan), Error> {
        let functions = self.inliner.prepare(&self.sources, kernel)?.functions;
        let mut planner =
            Planner::new(module, &kernel.signature, &functions, self.checks, self.target);
        let mut checked = Module { globals: module.globals.clone(), ..Module::default() };
        for (func, mut body) in functions {
            let data = &module.functions[func];
            if is_library(data) {
                body = data.body.clone();
            } else {
                observe_lowered("unchecked", &body);
                Instrumenter::run(&mut planner, &mut body, func == kernel.function);
            }
            checked.functions.push(FuncData::new(data.name.clone(), Linkage::Internal, body));
        }
        if let Some(helpers) = planner.gpu_helpers {
            helpers.define(&mut checked);
        }
        let plan = planner.finish(&mut checked.functions[Func::new(0)].body);
        let signature = plan.extend(&kernel.signature);
        checked.kernels.push(Kernel { signature, function: Func::new(0) });
        Ok((checked, plan))
    }
}

/// A function of the same type that stays out of line. If it has no result, it has an effect.
fn stand_in(real: &Function) -> Function {
    let mut f = Function::new(&real.param_types(real.entry()), &real.results);
    f.inlining = Some(Inlining::NoInline);
    let mut b = Builder::at_entry(&mut f);
    let results: Values = real.results.iter().map(|&ty| b.constant(ty, 0)).collect();
    if results.is_empty() {
        let always = b.bool(true);
        b.inst(Op::Decides, Type::Void, &[always]);
    }
    b.ret(&results);
    f
}
