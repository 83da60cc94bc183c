//! Unrolls the short loops of plain arithmetic that each work-item leaves when its data says so.
//!
//! Such a loop spends a third of its time on counting and branching. So a main loop does several
//! trips with one test of the counter, and the old loop does those that are left. Running trips ahead
//! of their tests would save the branches too, but loses where most work-items leave early.

use std::collections::HashMap;
use zeolite_ir::analysis::{Cfg, Dominators, LoopData, Loops};
use zeolite_ir::*;

const MAX_INSTRUCTIONS: usize = 32;

const FACTOR: u64 = 8;

/// A condition, and the value that it must have for the loop to go on.
type Test = (Value, bool);

/// A test that holds while `counter + lead` is below `bound`.
#[derive(Clone, Copy)]
struct Limit {
    test: Test,
    /// Among the header's parameters.
    counter: usize,
    lead: u64,
    bound: Value,
    signed: bool,
}

/// A loop whose blocks follow one another, and have no effect.
struct Chain {
    preheader: Block,
    blocks: Vec<Block>,
    limit: Option<Limit>,
}

pub fn unroll_escape_loops(f: &mut Function) {
    zeolite_passes::canonicalize_loops(f);
    let cfg = Cfg::new(f);
    let dominators = Dominators::new(&cfg);
    let (loops, homes) = (Loops::new(&cfg, &dominators), cfg.homes(f));
    for (id, data) in &loops.all {
        let preheader = dominators.parent(data.header).expect("a header is not the entry");
        let is_fixed = |value: Value| !homes[value].is_some_and(|home| loops.contains(id, home));
        if let Some(chain) = Chain::find(f, data, preheader, is_fixed) {
            chain.unroll(f);
        }
    }
    zeolite_passes::eliminate_dead_code(f);
}

/// The parts of a test that must all hold.
fn conjuncts(f: &Function, test: Test) -> Vec<Test> {
    let (mut work, mut parts) = (vec![test], Vec::new());
    while let Some((value, wanted)) = work.pop() {
        match (f.view(value), wanted) {
            _ if parts.len() + work.len() >= MAX_INSTRUCTIONS => parts.push((value, wanted)),
            ((Op::Binary(BinOp::And), args), true) | ((Op::Binary(BinOp::Or), args), false) => {
                work.extend(args.iter().map(|&arg| (arg, wanted)));
            }
            ((Op::Binary(BinOp::Xor), &[inner, one]), _) if f.as_const(one) == Some(1) => {
                work.push((inner, !wanted));
            }
            _ => parts.push((value, wanted)),
        }
    }
    parts
}

/// Whether a condition compares something other than a counter. LLVM unrolls counted loops.
fn tests_data(f: &Function, data: &LoopData, condition: Value) -> bool {
    let is_counter = |mut value: Value| {
        for _ in 0..MAX_INSTRUCTIONS {
            match f.view(value) {
                (Op::Cast(_) | Op::Binary(BinOp::Add | BinOp::Sub), &[inner, ..]) => value = inner,
                _ => break,
            }
        }
        data.induction_variable(f, value).is_some()
    };
    match f.view(condition) {
        (Op::Compare(cond), args) => cond.is_float() || !args.iter().copied().any(is_counter),
        _ => false,
    }
}

impl Limit {
    fn find(
        f: &Function,
        data: &LoopData,
        test: Test,
        is_fixed: impl Fn(Value) -> bool,
    ) -> Option<Self> {
        use Cond::*;
        let (Op::Compare(cond), &[a, b]) = f.view(test.0) else { return None };
        let (tested, bound) = match (cond, test.1) {
            (Ne, true) | (Eq, false) if is_fixed(a) => (b, a),
            (Ne | ULt | ULe | SLt | SLe, true) | (Eq, false) => (a, b),
            (ULt | ULe | SLt | SLe, false) => (b, a),
            _ => return None,
        };
        let (param, lead) = match f.view(tested) {
            (Op::Binary(BinOp::Add), &[param, lead]) => (param, f.as_const(lead)?),
            _ => (tested, 0),
        };
        let variable = data.induction_variable(f, param)?;
        let counts =
            variable.update.op == BinOp::Add && f.as_const(variable.update.step) == Some(1);
        let (counter, signed) = (variable.position, matches!(cond, SLt | SLe));
        (counts && f.ty(param).is_int() && is_fixed(bound)).then_some(Self {
            test,
            counter,
            lead,
            bound,
            signed,
        })
    }

    /// Whether the test holds in each of so many trips, from this state on.
    fn allows(self, b: &mut Builder, state: &[Value], trips: u64) -> Value {
        let (less, cond) =
            if self.signed { (BinOp::SSubSat, Cond::SLt) } else { (BinOp::USubSat, Cond::ULt) };
        let bound = b.binary_imm(less, self.bound, trips - 1);
        let tested = b.binary_imm(BinOp::Add, state[self.counter], self.lead);
        b.compare(cond, tested, bound)
    }
}

impl Chain {
    fn find(
        f: &Function,
        data: &LoopData,
        preheader: Block,
        is_fixed: impl Fn(Value) -> bool,
    ) -> Option<Self> {
        if f.blocks[data.header].hint != Hint::None || data.blocks.len() > MAX_INSTRUCTIONS {
            return None;
        }
        let (blocks, mut tests) = (data.blocks.clone(), Vec::new());
        for (&block, &next) in blocks.iter().zip(blocks.iter().cycle().skip(1)) {
            match &f.blocks[block].terminator {
                Terminator::Jump(edge) if edge.target == next => {}
                Terminator::Branch(condition, edges) => {
                    let inward = edges.iter().position(|edge| edge.target == next)?;
                    if blocks.contains(&edges[1 - inward].target) {
                        return None;
                    }
                    tests.extend(conjuncts(f, (*condition, inward == 0)));
                }
                _ => return None,
            }
        }
        let insts = || blocks.iter().flat_map(|&block| &f.blocks[block].insts);
        // Beside the others, a branch costs next to nothing.
        let is_cheap = |&inst: &Value| {
            use BinOp::*;
            let op = f.op(inst);
            op.is_pure()
                && f.ty(inst) != Type::F64
                && !matches!(
                    op,
                    Op::Binary(UDiv | SDiv | URem | SRem | FDiv) | Op::Unary(UnOp::Sqrt)
                )
        };
        let limit = tests.iter().find_map(|&test| Limit::find(f, data, test, &is_fixed));
        let escapes = tests.iter().any(|test| tests_data(f, data, test.0));
        let suits = insts().count() <= MAX_INSTRUCTIONS && insts().all(is_cheap) && escapes;
        suits.then_some(Self { preheader, blocks, limit })
    }

    fn unroll(&self, f: &mut Function) {
        let (header, args) =
            (self.blocks[0], f.blocks[self.preheader].terminator.edges()[0].args.clone());
        let main = f.add_block(&f.param_types(header));
        [main, header].into_iter().for_each(|block| f.blocks[block].hint = Hint::NoUnroll);
        let b = &mut Builder::new(f, self.preheader);
        b.jump(main, &args);

        let mut state = b.switch_to(main);
        if let Some(limit) = self.limit {
            let (is_allowed, onward) = (limit.allows(b, &state, FACTOR), b.f.add_block(&[]));
            b.terminate(Terminator::Branch(
                is_allowed,
                [Edge::new(onward, &[]), Edge::new(header, &state)],
            ));
            b.switch_to(onward);
        }
        for _ in 0..FACTOR {
            state = self.trip(b, &state);
        }
        b.jump(main, &state);
    }

    /// Appends one trip without the limit's test, and returns the next state.
    fn trip(&self, b: &mut Builder, state: &[Value]) -> Values {
        let (mut copies, mut args) = (HashMap::new(), Values::from_slice(state));
        let copy = |copies: &HashMap<Value, Value>, value| *copies.get(&value).unwrap_or(&value);
        for (&block, &next) in self.blocks.iter().zip(self.blocks.iter().cycle().skip(1)) {
            let BlockData { params, insts, mut terminator, .. } = b.f.blocks[block].clone();
            copies.extend(params.into_iter().zip(args));
            for value in insts {
                let mut inst = b.f.values[value].clone();
                inst.args.iter_mut().for_each(|arg| *arg = copy(&copies, *arg));
                let known = self.limit.filter(|limit| limit.test.0 == value);
                copies.insert(
                    value,
                    known.map(|limit| b.bool(limit.test.1)).unwrap_or_else(|| b.append(inst)),
                );
            }
            terminator.map_operands(|value| copy(&copies, value));
            let inward = terminator.edges_mut().iter_mut().find(|edge| edge.target == next);
            let onward = b.f.add_block(&[]);
            args =
                std::mem::replace(inward.expect("the blocks are a chain"), Edge::new(onward, &[]))
                    .args;
            b.terminate(terminator);
            b.switch_to(onward);
        }
        args
    }
}
