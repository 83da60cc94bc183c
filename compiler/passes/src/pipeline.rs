//! The order of the passes.

use crate::address_spaces::infer_address_spaces;
use crate::clone::compact_if_sparse;
use crate::contract::contract_multiplications;
use crate::if_convert::convert_branches;
use crate::loops::{promote_loop_scalars, rotate_loops, unroll_loops};
use crate::memory::eliminate_dead_stores;
use crate::promote::{
    pass_slot_offsets, promote_typed, select_array_elements, split_chosen_addresses,
};
use crate::simplify::{self, Stage};
use crate::thread_jumps::thread_jumps;
use crate::*;
use zeolite_ir::{Function, Module};

/// Each round of promotion reaches the slots whose addresses the last round took out of memory.
const MAX_PROMOTION_ROUNDS: usize = 12;
/// Each round of unrolling takes one level of a nest.
const MAX_UNROLLING_ROUNDS: usize = 8;

/// Optimises a kernel's function from [`Inliner::flatten`]. The result is compact and reducible, and
/// has no `Call`, `Copy` or `Fill`; with [`Context::group_scratch`], no operation over the group.
pub fn optimize(f: &mut Function, module: &Module, context: &Context) {
    let mut p = Pipeline { f, module, context, promote };

    // Get values out of memory.
    p.promote_and_simplify();
    p.run("make_reducible", make_reducible);
    if p.run("address_spaces", infer_address_spaces) | p.convert_branches() {
        p.simplify_and_promote();
    }
    if p.run("split_addresses", split_chosen_addresses) | p.run("slot_offsets", pass_slot_offsets) {
        p.promote_and_simplify();
    }
    for _ in 0..MAX_UNROLLING_ROUNDS {
        if !p.run("unroll", |f| unroll_loops(f, context)) {
            break;
        }
        p.simplify_and_promote();
    }

    if p.run("select_elements", select_array_elements) {
        p.promote_and_simplify();
    }

    // Spell out what back ends lack, and remove the accesses that remain needless.
    let scratch = context.group_scratch;
    if p.run("lower_group", |f| scratch.is_some_and(|scratch| lower_group_operations(f, scratch)))
        | p.run("lower_copies", lower_copies)
        | p.run("address_spaces", infer_address_spaces)
    {
        p.simplify(Stage::Early);
    }
    if p.run("forward_loads", |f| forward_loads(f, context)) {
        p.run("address_spaces", infer_address_spaces);
        p.simplify_and_promote();
    }
    p.run("dead_stores", |f| eliminate_dead_stores(f, context));

    // Take work out of loops, and branches out of the rest.
    p.run("thread_jumps", thread_jumps);
    p.run("rotate", rotate_loops);
    p.simplify(Stage::Late);
    if p.run("hoist", |f| hoist_invariants(f, module, context))
        | p.run("loop_scalars", |f| promote_loop_scalars(f, context))
        | p.convert_branches()
    {
        p.run("forward_loads", |f| forward_loads(f, context));
        p.simplify(Stage::Late);
    }
    if p.run("contract", contract_multiplications) {
        eliminate_dead_code(p.f);
    }
    p.always("compact", compact);
}

/// The cheap clean-up that every function gets before it is inlined.
pub(crate) fn tidy(f: &mut Function, module: &Module) {
    Pipeline { f, module, context: &Context::default(), promote: promote_typed }
        .promote_and_simplify();
}

/// What a function gets as well if it will be inlined several times.
pub(crate) fn tidy_for_reuse(f: &mut Function, module: &Module) {
    let mut p = Pipeline { f, module, context: &Context::default(), promote: promote_typed };
    if p.convert_branches() {
        p.simplify(Stage::Early);
    }
}

struct Pipeline<'a> {
    f: &'a mut Function,
    module: &'a Module,
    context: &'a Context,
    promote: fn(&mut Function) -> bool,
}

impl Pipeline<'_> {
    /// Returns whether the pass found anything to do.
    fn run(&mut self, name: &str, pass: impl FnOnce(&mut Function) -> bool) -> bool {
        let changed = pass(self.f);
        if let Some(observer) = self.context.observer {
            observer(name, self.f, self.module);
        }
        changed
    }

    fn always(&mut self, name: &str, pass: impl FnOnce(&mut Function)) {
        self.run(name, |f| {
            pass(f);
            true
        });
    }

    fn simplify(&mut self, stage: Stage) {
        let (module, context) = (self.module, self.context);
        self.always("simplify", |f| simplify::run(f, module, context, stage));
        compact_if_sparse(self.f);
    }

    fn convert_branches(&mut self) -> bool {
        let (module, context) = (self.module, self.context);
        self.run("if_convert", |f| convert_branches(f, module, context))
    }

    fn promote_and_simplify(&mut self) {
        self.run("promote", self.promote);
        self.simplify_and_promote();
    }

    fn simplify_and_promote(&mut self) {
        self.simplify(Stage::Early);
        for _ in 0..MAX_PROMOTION_ROUNDS {
            if !self.run("promote", self.promote) {
                break;
            }
            self.simplify(Stage::Early);
        }
    }
}
