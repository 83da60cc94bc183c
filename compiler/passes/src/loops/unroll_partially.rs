//! Gives a counted loop a main loop that does several iterations at a time, with one test. The old
//! loop does those that are left.

use super::form::{close_loops, preheader, shape_loops};
use super::unroll::copy_iteration;
use crate::clone::Cloner;
use crate::edit::{ControlFlow, inverse};
use zeolite_ir::analysis::{InductionVariable, Loop, LoopData};
use zeolite_ir::*;

/// Takes the innermost loops that `wanted` accepts, that are left only at the bottom, and whose test
/// compares a counter of constant step with a fixed bound. `simplify` then joins the copies.
pub fn unroll_partially(
    f: &mut Function,
    factor: u32,
    wanted: impl Fn(&Function, &LoopData) -> bool,
) -> bool {
    let Some(flow) = shape_loops(f).filter(|_| factor > 1) else { return false };
    let homes = flow.cfg.homes(f);
    let mut tests = SecondaryMap::<Loop, Option<Test>>::new();
    for (id, data) in flow.loops.all.iter().filter(|&(id, _)| is_simple(f, &flow, id)) {
        let is_fixed = |value: Value| !flow.is_defined_in(id, homes[value]);
        tests[id] = Test::find(f, data, factor, is_fixed).filter(|_| wanted(f, data));
    }
    if tests.values().all(Option::is_none) {
        return false;
    }
    close_loops(f, &flow, |id| tests[id].is_some());
    let mut cloner = Cloner::within();
    for id in tests.keys().filter(|&id| tests[id].is_some()) {
        // Closing the loops may have renamed values and dropped parameters.
        if let Some(test) = Test::find(f, &flow.loops.all[id], factor, |_| true) {
            add_main_loop(f, &flow, id, factor, test, &mut cloner);
        }
    }
    true
}

pub(super) fn is_simple(f: &Function, flow: &ControlFlow, id: Loop) -> bool {
    let data = &flow.loops.all[id];
    f.blocks[data.header].hint != Hint::NoUnroll
        && data.blocks.iter().all(|&block| {
            flow.loops.innermost(block) == Some(id)
                && (block == data.latches[0]
                    || f.successors(block).all(|to| flow.loops.contains(id, to)))
                && !f.blocks[block].insts.iter().any(|&inst| f.op(inst).is_convergent())
        })
}

/// The loop goes on while `counter + lead` has not reached `bound`.
#[derive(Clone, Copy)]
pub(super) struct Test {
    /// The counter's position among the header's parameters.
    counter: usize,
    /// What the counter has gained when it is tested, less one step.
    lead: u64,
    pub step: i64,
    /// Holds between the tested value and the bound; the other way round if the counter falls.
    cond: Cond,
    bound: Value,
}

impl Test {
    pub fn find(
        f: &Function,
        data: &LoopData,
        factor: u32,
        is_fixed: impl Fn(Value) -> bool,
    ) -> Option<Self> {
        let Terminator::Branch(condition, edges) = &f.blocks[data.latches[0]].terminator else {
            return None;
        };
        let (Op::Compare(cond), &[a, b]) = f.view(*condition) else { return None };
        let back = edges.iter().position(|edge| edge.target == data.header)?;
        let (cond, a, b) = if back == 0 { (cond, a, b) } else { (inverse(cond), b, a) };
        let with_term = |value| match f.view(value) {
            (Op::Binary(BinOp::Add), &[x, term]) => {
                f.as_signed(term).map_or((value, 0), |term| (x, term))
            }
            _ => (value, 0),
        };
        [(a, b, true), (b, a, false)].into_iter().find_map(|(tested, bound, is_lower)| {
            let (param, term) = with_term(tested);
            let InductionVariable { position: counter, update } =
                data.induction_variable(f, param)?;
            let step = f.as_signed(update.step)?;
            let approaches = match cond {
                Cond::Ne => true,
                Cond::ULt | Cond::ULe | Cond::SLt | Cond::SLe => is_lower == (step > 0),
                _ => false,
            };
            let span = step.unsigned_abs().checked_mul(factor.into())?;
            let is_counter = update.op == BinOp::Add
                && f.ty(param).is_int()
                && step != 0
                && span <= f.ty(param).mask() >> 1;
            let lead = term.wrapping_sub(step) as u64;
            (is_counter && approaches && is_fixed(bound)).then_some(Self {
                counter,
                lead,
                step,
                cond,
                bound,
            })
        })
    }

    /// The lower and the higher of a value on the counter's side and one on the bound's.
    fn ordered(&self, tested: Value, bound: Value) -> (Value, Value) {
        if self.step > 0 { (tested, bound) } else { (bound, tested) }
    }

    /// Whether, with the header's parameters at `args`, the loop would not end within `span` of the
    /// counter. Unless `may_wrap`, the bound is known to lie that far from the end of its type.
    pub fn has_room(&self, b: &mut Builder, args: &[Value], span: u64, may_wrap: bool) -> Value {
        let tested = b.binary_imm(BinOp::Add, args[self.counter], self.lead);
        if !may_wrap && self.cond != Cond::Ne {
            let limit =
                b.binary_imm(if self.step > 0 { BinOp::Sub } else { BinOp::Add }, self.bound, span);
            let (low, high) = self.ordered(tested, limit);
            return b.compare(self.cond, low, high);
        }
        let (low, high) = self.ordered(tested, self.bound);
        let (goes_on, distance) = (b.compare(self.cond, low, high), b.sub(high, low));
        let span = b.constant(b.ty(distance), span);
        let is_far = b.compare(
            if matches!(self.cond, Cond::ULe | Cond::SLe) { Cond::ULe } else { Cond::ULt },
            span,
            distance,
        );
        b.and(goes_on, is_far)
    }
}

fn add_main_loop(
    f: &mut Function,
    flow: &ControlFlow,
    id: Loop,
    factor: u32,
    test: Test,
    cloner: &mut Cloner,
) {
    let (header, before) = (flow.loops.all[id].header, preheader(flow, id));
    let span = test.step.unsigned_abs() * u64::from(factor - 1);
    let main = f.add_block(&f.param_types(header));
    f.blocks[main].terminator = Terminator::Jump(Edge::new(header, &f.blocks[main].params));
    // Chooses between the main loop and whatever the block did before.
    let try_main = |f: &mut Function, block: Block, may_wrap: bool| {
        let otherwise = f.add_block(&[]);
        f.blocks[otherwise].terminator = std::mem::take(&mut f.blocks[block].terminator);
        let args = edge_to(f, otherwise, header).args;
        let mut b = Builder::new(f, block);
        let has_room = test.has_room(&mut b, &args, span, may_wrap);
        b.terminate(Terminator::Branch(
            has_room,
            [Edge::new(main, &args), Edge::new(otherwise, &[])],
        ));
    };
    try_main(f, before, true);
    let mut latch = main;
    for _ in 0..factor {
        f.blocks[latch].terminator = Terminator::Jump(edge_to(f, latch, header));
        let Some(next) = copy_iteration(f, flow, id, latch, cloner) else { return };
        latch = next;
    }
    try_main(f, latch, false);
    f.blocks[header].hint = Hint::NoUnroll;
}

pub(super) fn edge_to(f: &Function, from: Block, header: Block) -> Edge {
    let mut edges = f.blocks[from].terminator.edges().iter();
    edges.find(|edge| edge.target == header).expect("the block leads to the header").clone()
}
