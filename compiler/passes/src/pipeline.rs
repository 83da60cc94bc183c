//! The order of the passes.

use crate::simplify::{self, Stage};
use crate::*;
use zeolite_ir::{Function, Module};

/// Each round of promotion reaches the slots whose addresses the last round took out of memory.
const MAX_PROMOTION_ROUNDS: usize = 12;

/// The cheap clean-up that every function gets before it is inlined.
pub(crate) fn tidy(f: &mut Function, module: &Module) {
    promote_and_simplify(f, module, &Context::default());
}

fn promote_and_simplify(f: &mut Function, module: &Module, context: &Context) {
    promote(f);
    for _ in 0..MAX_PROMOTION_ROUNDS {
        simplify::run(f, module, context, Stage::Early);
        if !promote(f) {
            break;
        }
    }
}

/// Optimises a kernel's function from [`Inliner::flatten`]. The result is compact and reducible, and
/// has no `Call`, `Copy` or `Fill`; with [`Context::group_scratch`], no operation over the group.
pub fn optimize(f: &mut Function, module: &Module, context: &Context) {
    promote_and_simplify(f, module, context);
    make_reducible(f);
    if let Some(scratch) = context.group_scratch {
        lower_group_operations(f, scratch);
    }
    lower_copies(f);
    simplify_with(f, module, context);
    compact(f);
}
