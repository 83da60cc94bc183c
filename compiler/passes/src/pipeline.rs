//! The order of the passes.

use crate::address_spaces::infer_address_spaces;
use crate::clone::compact_if_sparse;
use crate::fast_math::{contract, has_fast_math, use_reciprocals};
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

/// Optimises one function. The result is compact and reducible, and has no `Copy` or `Fill`; with
/// [`PassConfig::group_scratch`], no operation over the group.
pub fn optimize(f: &mut Function, module: &Module, config: &PassConfig) {
    use_fast_math(f, module, config);
    optimize_exactly(f, module, config);
}

/// Replaces a kernel's cooperative matrices with scalars, once its calls are inlined.
pub(crate) fn lower_matrices(
    f: &mut Function,
    module: &Module,
    config: &PassConfig,
) -> Result<(), Error> {
    let Some(plan) = &matrices::Plan::new(f, config) else { return Ok(()) };
    let mut p = Pipeline { f, module, config: &config.common_to_variants(), promote };
    p.run("matrix_lengths", |f| matrices::resolve_lengths(f, plan));
    p.take_out_of_memory();
    if p.run("matrix_elements", |f| matrices::resolve_element_pointers(f, plan)) {
        p.take_out_of_memory();
    }
    matrices::expand(p.f, plan)?;
    p.run("matrices", |_| true);
    Ok(())
}

/// Does whatever changes a floating-point result, in the same way for every variant.
pub(crate) fn use_fast_math(f: &mut Function, module: &Module, config: &PassConfig) {
    if has_fast_math(f) {
        let config = &config.common_to_variants();
        let mut p = Pipeline { f, module, config, promote };
        p.take_out_of_memory();
        p.always("reciprocals", |f| use_reciprocals(f, config));
        p.always("contract", |f| contract(f, config));
    }
}

/// The rest of [`optimize`], which changes no result.
pub(crate) fn optimize_exactly(f: &mut Function, module: &Module, config: &PassConfig) {
    let mut p = Pipeline { f, module, config, promote };
    p.take_out_of_memory();
    if p.run("select_elements", select_array_elements) {
        p.promote_and_simplify();
    }

    // Spell out what back ends lack, and remove the accesses that remain needless.
    let scratch = config.group_scratch;
    if p.run("lower_group", |f| scratch.is_some_and(|scratch| lower_group_operations(f, scratch)))
        | p.run("lower_copies", lower_copies)
        | p.run("address_spaces", infer_address_spaces)
    {
        p.simplify(Stage::Early);
    }
    if p.run("forward_loads", |f| forward_loads(f, config)) {
        p.run("address_spaces", infer_address_spaces);
        p.simplify_and_promote();
    }
    p.run("dead_stores", |f| eliminate_dead_stores(f, config));

    // Take work out of loops, and branches out of the rest.
    p.run("thread_jumps", thread_jumps);
    p.run("rotate", rotate_loops);
    p.simplify(Stage::Late);
    if p.run("hoist", |f| hoist_invariants(f, module, config))
        | p.run("loop_scalars", |f| promote_loop_scalars(f, config))
        | p.convert_branches()
    {
        p.run("forward_loads", |f| forward_loads(f, config));
        p.simplify(Stage::Late);
    }
    p.always("compact", compact);
}

/// The cheap clean-up that every function gets before it is inlined.
pub(crate) fn clean_up(f: &mut Function, module: &Module, config: &PassConfig) {
    Pipeline { f, module, config, promote: promote_typed }.promote_and_simplify();
}

/// What a function gets as well if it will be inlined several times.
pub(crate) fn clean_up_for_reuse(f: &mut Function, module: &Module, config: &PassConfig) {
    let mut p = Pipeline { f, module, config, promote: promote_typed };
    if p.convert_branches() {
        p.simplify(Stage::Early);
    }
}

struct Pipeline<'a> {
    f: &'a mut Function,
    module: &'a Module,
    config: &'a PassConfig,
    promote: fn(&mut Function) -> bool,
}

impl Pipeline<'_> {
    /// Returns whether the pass found anything to do.
    fn run(&mut self, name: &str, pass: impl FnOnce(&mut Function) -> bool) -> bool {
        let changed = pass(self.f);
        if let Some(observer) = self.config.observer {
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
        if self.config.keeps_uninitialised {
            calls::mark_uninitialised(self.f);
        }
        let (module, config) = (self.module, self.config);
        self.always("simplify", |f| simplify::run(f, module, config, stage));
        compact_if_sparse(self.f);
    }

    fn convert_branches(&mut self) -> bool {
        let (module, config) = (self.module, self.config);
        self.run("if_convert", |f| convert_branches(f, module, config))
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
        let config = self.config;
        for _ in 0..MAX_UNROLLING_ROUNDS {
            if !self.run("unroll", |f| unroll_loops(f, config)) {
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
