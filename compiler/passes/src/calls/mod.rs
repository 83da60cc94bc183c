//! Optimises a kernel together with the functions that it calls.

mod attributes;
mod cost_model;
mod for_checks;
mod graph;
mod inline;
mod lower;
mod recursion;
mod specialize;

pub(crate) use for_checks::mark_uninitialised;
pub use for_checks::{CheckInliner, Uninstrumented};
pub use inline::{Inliner, MAX_INLINED_SIZE};
pub use recursion::lower_recursion;

use crate::pipeline::{lower_matrices, optimize_exactly, use_fast_math};
use crate::{Error, OptimizedKernel, PassConfig};
use cost_model::{CostModel, SMALL_KERNEL};
use zeolite_ir::*;

/// The module must have been through [`lower_recursion`].
pub fn optimize_kernel(
    inliner: &mut Inliner,
    module: &Module,
    root: Func,
    config: &PassConfig,
) -> Result<OptimizedKernel, Error> {
    let observe = |f: &Function| config.observer.inspect(|observer| observer("inline", f, module));
    let callee_config = config.for_callee();

    // Fusing stops at a call, so until that is done every variant must keep the same calls.
    let common = CostModel::for_all_variants(config.target);
    let mut inlined = inliner.inline(module, root, common)?;
    if common == CostModel::QUICK
        && !inlined.callees.is_empty()
        && inlined.flat_size <= SMALL_KERNEL
    {
        inlined = inliner.inline(module, root, CostModel::THOROUGH)?;
    }
    observe(&inlined.body);
    lower_matrices(&mut inlined.body, module, config)?;
    use_fast_math(&mut inlined.body, module, config);
    for (_, body) in &mut inlined.callees {
        observe(body);
        use_fast_math(body, module, &callee_config);
    }
    if !config.quick && common == CostModel::QUICK && !inlined.callees.is_empty() {
        let mut again = Inliner::after_fast_math(root, inlined);
        inlined = again.inline(module, root, CostModel::THOROUGH)?;
        observe(&inlined.body);
    }

    optimize_exactly(&mut inlined.body, module, config);
    let mut kernel = specialize::optimize_callees(root, inlined, module, &callee_config);
    lower::lower_calls(&mut kernel);
    Ok(kernel)
}
