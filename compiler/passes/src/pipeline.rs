//! The order of the passes.

use crate::address_spaces::infer_address_spaces;
use crate::clone::compact_if_sparse;
use crate::if_convert::convert_branches;
use crate::loops::{promote_loop_scalars, rotate_loops, unroll_loops};
use crate::memory::eliminate_dead_stores;
use crate::promote::{
    pass_slot_offsets, promote_typed, select_array_elements, split_chosen_addresses,
};
use crate::settle::{has_liberties, settle_floats};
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
    // Whatever changes a floating-point result comes first, and is the same for every variant.
    if has_liberties(f) {
        let context = &context.before_settling();
        let mut p = Pipeline { f, module, context, promote };
        p.take_out_of_memory();
        p.always("settle", |f| settle_floats(f, context));
    }

    let mut p = Pipeline { f, module, context, promote };
    p.take_out_of_memory();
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
    p.always("compact", compact);
}

/// The cheap clean-up that every function gets before it is inlined.
pub(crate) fn tidy(f: &mut Function, module: &Module) {
    let context = &Context { unsettled: true, ..Context::default() };
    Pipeline { f, module, context, promote: promote_typed }.promote_and_simplify();
}

/// What a function gets as well if it will be inlined several times.
pub(crate) fn tidy_for_reuse(f: &mut Function, module: &Module) {
    let context = &Context { unsettled: true, ..Context::default() };
    let mut p = Pipeline { f, module, context, promote: promote_typed };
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

    /// Unrolls loops too, since that makes the indices of private arrays constant.
    fn take_out_of_memory(&mut self) {
        self.promote_and_simplify();
        self.run("make_reducible", make_reducible);
        if self.run("address_spaces", infer_address_spaces) | self.convert_branches() {
            self.simplify_and_promote();
        }
        if self.run("split_addresses", split_chosen_addresses)
            | self.run("slot_offsets", pass_slot_offsets)
        {
            self.promote_and_simplify();
        }
        let context = self.context;
        for _ in 0..MAX_UNROLLING_ROUNDS {
            if !self.run("unroll", |f| unroll_loops(f, context)) {
                break;
            }
            self.simplify_and_promote();
        }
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
