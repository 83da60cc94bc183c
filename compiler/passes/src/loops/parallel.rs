//! Classic loop vectorisation: finds the loops whose iterations are independent, and gives each
//! lane of a sub-group one iteration. Outside those loops, all lanes stand for the same work-item.

use super::form::{preheader, shape_loops};
use super::serial::{Generator, OrderedSum};
use super::unroll_partially::{Test, edge_to, is_simple};
use crate::PassConfig;
use crate::clone::Cloner;
use crate::edit::ControlFlow;
use crate::memory::alias::{Aliases, Effect, Location};
use rustc_hash::FxHashMap;
use zeolite_ir::analysis::{Inductions, Loop, Step};
use zeolite_ir::*;

/// Accesses are compared in pairs, so loops with more are left alone.
const MAX_ACCESSES: usize = 64;
/// The longest chain of operations from a reduction's variable to its next value.
const MAX_TERMS: usize = 8;
/// The addresses of a vector's iterations cannot meet by wrapping, up to this step.
const MAX_STEP: u64 = 1 << 20;

/// What a parameter of the header is.
enum Variable {
    /// Each iteration adds this.
    Induction(Value),
    /// Of integers, whose order does not matter.
    Reduction(BinOp),
    OrderedSum(OrderedSum),
    Generator(Generator),
}

pub struct ParallelLoop {
    pub header: Block,
    variables: Vec<Variable>,
    test: Test,
}

/// The function's loops must be canonical.
/// They may be given up to `most_lanes`.
pub fn find_parallel_loops(
    f: &Function,
    config: &PassConfig,
    most_lanes: u32,
) -> Vec<ParallelLoop> {
    let flow = ControlFlow::new(f);
    let (aliases, homes) = (Aliases::new(f, &flow.cfg, config), flow.cfg.homes(f));
    let analyse = |id: Loop| {
        let (data, inductions) =
            (&flow.loops.all[id], Inductions { loops: &flow.loops, homes: &homes, id });
        let test = Test::find(f, data, most_lanes, |value| inductions.is_outside(value))?;
        let mut uses = FxHashMap::<Value, usize>::default();
        for value in data.blocks.iter().flat_map(|&block| f.operands(block)) {
            *uses.entry(value).or_default() += 1;
        }
        let classify = |&param: &Value| match data.induction_variable(f, param) {
            Some(found)
                if found.update.op == BinOp::Add && inductions.is_outside(found.update.step) =>
            {
                Some(Variable::Induction(found.update.step))
            }
            _ => (reduction(f, inductions, &uses, param).map(Variable::Reduction))
                .or_else(|| OrderedSum::find(f, &flow, data, param).map(Variable::OrderedSum))
                .or_else(|| Generator::find(f, inductions, param).map(Variable::Generator)),
        };
        let variables = f.blocks[data.header].params.iter().map(classify).collect::<Option<_>>()?;
        let found = ParallelLoop { header: data.header, variables, test };
        has_independent_accesses(f, inductions, &aliases).then_some(found)
    };
    flow.loops.all.keys().filter(|&id| is_simple(f, &flow, id)).filter_map(analyse).collect()
}

/// The operation, if `param` only gathers terms and the loop looks at no partial result.
fn reduction(
    f: &Function,
    inductions: Inductions,
    uses: &FxHashMap<Value, usize>,
    param: Value,
) -> Option<BinOp> {
    let data = &inductions.loops.all[inductions.id];
    let next = data.next_value(f, param)?;
    let Op::Binary(op) = f.op(next) else { return None };
    let edges = f.blocks[data.latches[0]].terminator.edges();
    let passed = |edge: &Edge| edge.args.iter().filter(|&&arg| arg == next).count();
    let is_only_passed = uses[&next] == edges.iter().map(passed).sum()
        && edges.iter().all(|edge| edge.target != data.header || passed(edge) == 1);
    if !f.ty(param).is_int() || op.identity(f.ty(param)).is_none() || !is_only_passed {
        return None;
    }
    let mut work = f.args(next).to_vec();
    for _ in 0..2 * MAX_TERMS {
        let value = work.pop()?;
        if uses.get(&value) != Some(&1) || inductions.is_outside(value) {
            continue;
        }
        if value == param {
            return Some(op);
        }
        if f.op(value) == Op::Binary(op) {
            work.extend(f.args(value));
        }
    }
    None
}

/// Whether no iteration touches what another one writes.
fn has_independent_accesses(f: &Function, inductions: Inductions, aliases: &Aliases) -> bool {
    let blocks = &inductions.loops.all[inductions.id].blocks;
    let insts = blocks.iter().flat_map(|&block| &f.blocks[block].insts);
    let effects: Vec<Effect> = insts.filter_map(|&inst| aliases.effect(f, inst)).collect();
    let step_of = |at: &Location| {
        let evolution =
            inductions.evolution(f, at.base).filter(|_| is_wide(f, inductions, at.base));
        match evolution?.step(f) {
            Step::Constant(step) => Some(step.unsigned_abs()).filter(|&step| step <= MAX_STEP),
            Step::Invariant => None,
        }
    };
    // Accesses within one step of each other belong to one iteration's record.
    let keeps_apart = |written: &Location| {
        let Some(step) = step_of(written) else { return false };
        effects.iter().all(|other| match other {
            Effect::Read(at) | Effect::Write(at) if at.base == written.base => {
                let end = |at: &Location| i128::from(at.offset) + i128::from(at.size);
                end(at).max(end(written)) - i128::from(at.offset.min(written.offset)) <= step.into()
            }
            other => !other.may_touch(written),
        })
    };
    effects.len() <= MAX_ACCESSES
        && effects.iter().all(|effect| match effect {
            Effect::Read(_) => true,
            Effect::Write(at) => keeps_apart(at),
            Effect::Opaque(_) => false,
        })
}

/// Whether the loop computes an address in at least 32 bits throughout.
fn is_wide(f: &Function, inductions: Inductions, address: Value) -> bool {
    let (mut work, mut seen) = (vec![address], EntitySet::new());
    while let Some(value) = work.pop() {
        if !inductions.is_outside(value) && seen.insert(value) {
            if f.ty(value).bits() < 32 || f.ty(value).is_float() {
                return false;
            }
            work.extend(f.args(value));
        }
    }
    true
}

/// Gives each loop a main loop that does one iteration in each lane. The old loop does those that
/// are left. The function must be as it was when the loops were found.
pub fn vectorize_loops(f: &mut Function, loops: &[ParallelLoop], lanes: u32) {
    let Some(flow) = shape_loops(f) else { return };
    let mut cloner = Cloner::within();
    for found in loops {
        let id = flow.loops.headed_by(found.header).expect("the function has not changed");
        found.add_main_loop(f, &flow, id, lanes, &mut cloner);
    }
}

impl ParallelLoop {
    /// The scalar operations that are left for each iteration.
    pub fn serial_steps(&self) -> usize {
        let steps = |variable: &Variable| match variable {
            Variable::OrderedSum(sum) => sum.step_count(),
            Variable::Generator(generator) => generator.step_count(),
            _ => 0,
        };
        self.variables.iter().map(steps).sum()
    }

    fn add_main_loop(
        &self,
        f: &mut Function,
        flow: &ControlFlow,
        id: Loop,
        lanes: u32,
        cloner: &mut Cloner,
    ) {
        let (header, before) = (self.header, preheader(flow, id));
        let span = self.test.step.unsigned_abs() * u64::from(lanes - 1);
        let (entry, main) = (edge_to(f, before, header), f.add_block(&f.param_types(header)));
        let expose = |variable: &Variable| match variable {
            Variable::OrderedSum(sum) => sum.expose_terms(f, flow),
            _ => Vec::new(),
        };
        let mut terms: Vec<Vec<Value>> = self.variables.iter().map(expose).collect();

        let mut b = Builder::new(f, before);
        let first = self.variables.iter().zip(&entry.args).map(|(variable, &arg)| match variable {
            Variable::Reduction(op) => b.constant(b.ty(arg), op.identity(b.ty(arg)).unwrap_or(0)),
            _ => arg,
        });
        let first = Edge { target: main, args: first.collect() };
        let has_room = self.test.has_room(&mut b, &entry.args, span, true);
        b.terminate(Terminator::Branch(has_room, [first, entry.clone()]));

        let (params, lane) = (b.switch_to(main), b.builtin(Builtin::SubGroupLocalId));
        let all_lanes = b.i32(lanes);
        let start = |(variable, &param): (&Variable, &Value)| match variable {
            &Variable::Induction(step) => {
                (advance(&mut b, param, step, lane), advance(&mut b, param, step, all_lanes))
            }
            Variable::Generator(generator) => generator.run(&mut b, param, lanes),
            _ => (param, param),
        };
        let (own, mut next): (Values, Values) =
            self.variables.iter().zip(&params).map(start).unzip();
        let copies = cloner.copy(f, (header, &own), main, |block| flow.loops.contains(id, block));
        let latch = copies.into_iter().rfind(|&block| f.successors(block).any(|to| to == header));
        let latch = latch.expect("the loop's test is not constant");
        terms.iter_mut().flatten().for_each(|term| *term = cloner.operand(f, *term));

        let (last, leaving) = (edge_to(f, latch, header).args, f.add_block(&[]));
        let mut ending = std::mem::take(&mut f.blocks[latch].terminator);
        let mut b = Builder::new(f, latch);
        for (index, variable) in self.variables.iter().enumerate() {
            next[index] = match variable {
                Variable::Reduction(_) => last[index],
                Variable::OrderedSum(sum) => {
                    sum.add_in_order(&mut b, params[index], &terms[index], lanes)
                }
                _ => next[index],
            };
        }
        let has_room = self.test.has_room(&mut b, &next, span, false);
        b.terminate(Terminator::Branch(
            has_room,
            [Edge::new(main, &next), Edge::new(leaving, &[])],
        ));

        // From here on it is as if the last lane's iteration had just ended.
        b.block = leaving;
        let last_lane = b.i32(lanes - 1);
        ending.map_operands(|value| {
            let total = |index: usize| match self.variables[index] {
                _ if last[index] != value => None,
                Variable::Reduction(op) => {
                    let reduce = Op::Collective(Scope::SubGroup, Scan::Reduce, op);
                    let total = b.inst(reduce, b.ty(value), &[value]);
                    Some(b.binary(op, entry.args[index], total))
                }
                Variable::OrderedSum(_) => Some(next[index]),
                _ => None,
            };
            let total = (0..last.len()).find_map(total);
            total.unwrap_or_else(|| b.inst(Op::Shuffle, b.ty(value), &[value, last_lane]))
        });
        b.terminate(ending);
    }
}

/// An induction variable `count` iterations on.
fn advance(b: &mut Builder, variable: Value, step: Value, count: Value) -> Value {
    let count = b.resize(b.ty(step), count, false);
    let gain = b.mul(count, step);
    if b.ty(variable).is_int() { b.add(variable, gain) } else { b.ptr_add(variable, gain) }
}
