//! The parts of a vectorised loop that must still go through its iterations in order. They become
//! scalar code before or after each vector of iterations.

use crate::edit::ControlFlow;
use rustc_hash::FxHashMap;
use zeolite_ir::analysis::{Inductions, LoopData};
use zeolite_ir::*;

/// The most additions to one sum, and the most operations of a generator.
const MAX_STEPS: usize = 4;

/// A sum of floats, whose order decides its rounding. The loop adds to it, perhaps under conditions,
/// and looks at no partial result.
pub struct OrderedSum {
    /// The values that hold it, from the header's parameter on, each after its operands.
    holders: Vec<(Block, Value)>,
    /// Those that add to it.
    steps: Vec<Value>,
    next: Value,
}

impl OrderedSum {
    pub fn find(f: &Function, flow: &ControlFlow, data: &LoopData, param: Value) -> Option<Self> {
        let next = data.next_value(f, param).filter(|_| f.ty(param).is_float())?;
        let mut sum = Self { holders: vec![(data.header, param)], steps: Vec::new(), next };
        for &block in &data.blocks {
            for (index, &joined) in f.blocks[block].params.iter().enumerate() {
                let ways = flow.cfg.incoming(f, block);
                let holds: Vec<bool> = ways.map(|(_, edge)| sum.holds(edge.args[index])).collect();
                if block != data.header && holds.contains(&true) {
                    sum.holders.push((!holds.contains(&false)).then_some((block, joined))?);
                }
            }
            for &inst in &f.blocks[block].insts {
                let holds: Vec<bool> = f.args(inst).iter().map(|&arg| sum.holds(arg)).collect();
                match (f.op(inst), &holds[..]) {
                    _ if !holds.contains(&true) => continue,
                    (Op::Binary(BinOp::FAdd), [true, false] | [false, true])
                    | (Op::Binary(BinOp::FSub), [true, false])
                    | (Op::Fma, [false, false, true]) => sum.steps.push(inst),
                    (Op::Select, [false, true, true]) => {}
                    _ => return None,
                }
                sum.holders.push((block, inst));
            }
            if sum.steps.len() > MAX_STEPS || sum.holders.len() > 4 * MAX_STEPS {
                return None;
            }
        }
        let passes_only_next = f.blocks[data.latches[0]].terminator.edges().iter().all(|edge| {
            let pairs = edge.args.iter().zip(&f.blocks[edge.target].params);
            let mut passed = pairs.filter(|&(&arg, _)| sum.holds(arg));
            passed.all(|(&arg, &to)| arg == next && (to == param || edge.target != data.header))
        });
        (sum.holds(next) && passes_only_next).then_some(sum)
    }

    pub fn step_count(&self) -> usize {
        self.steps.len()
    }

    fn holds(&self, value: Value) -> bool {
        self.holders.iter().any(|&(_, holder)| holder == value)
    }

    /// Makes the loop compute what each step adds in an iteration: its own operands, or where it is
    /// skipped, ones that change no bit of any sum. Returns them, two for each step.
    pub fn expose_terms(&self, f: &mut Function, flow: &ControlFlow) -> Vec<Value> {
        let ty = f.ty(self.next);
        let [zero, negative_zero] = [0, 1 << (ty.bits() - 1)].map(|bits| f.constant(ty, bits));
        let neutral = |&step: &Value| match f.op(step) {
            Op::Binary(BinOp::FSub) => [zero, zero],
            _ => [negative_zero, zero],
        };
        let mut terms = FxHashMap::default();
        terms.insert(self.holders[0].1, self.steps.iter().flat_map(neutral).collect::<Vec<_>>());
        for &(block, holder) in &self.holders[1..] {
            let args = f.args(holder).to_vec();
            let own = match f.op(holder) {
                Op::Param => join_terms(f, flow, block, holder, &terms),
                Op::Select => {
                    let mut b = Builder::new(f, block);
                    let pairs = terms[&args[1]].iter().zip(&terms[&args[2]]);
                    pairs.map(|(&x, &y)| if x == y { x } else { b.select(args[0], x, y) }).collect()
                }
                _ => {
                    let (before, added): (Vec<_>, Vec<_>) =
                        args.iter().partition(|&&arg| self.holds(arg));
                    let step = self.steps.iter().take_while(|&&step| step != holder).count();
                    let mut own = terms[&before[0]].clone();
                    own[2 * step..][..added.len()].copy_from_slice(&added);
                    own
                }
            };
            terms.insert(holder, own);
        }
        terms.remove(&self.next).expect("it holds the sum")
    }

    /// Adds each lane's `terms` to `sum`, lane after lane.
    pub fn add_in_order(
        &self,
        b: &mut Builder,
        mut sum: Value,
        terms: &[Value],
        lanes: u32,
    ) -> Value {
        for lane in 0..lanes {
            for (&step, terms) in self.steps.iter().zip(terms.chunks(2)) {
                let lane = b.i32(lane);
                let [x, y] = [0, 1].map(|n| b.inst(Op::Shuffle, b.ty(sum), &[terms[n], lane]));
                sum = match b.f.op(step) {
                    Op::Binary(op) => b.binary(op, sum, x),
                    _ => b.fma(x, y, sum),
                };
            }
        }
        sum
    }
}

/// Gives `block` a parameter for each term that differs between the ways to its parameter `joined`.
fn join_terms(
    f: &mut Function,
    flow: &ControlFlow,
    block: Block,
    joined: Value,
    terms: &FxHashMap<Value, Vec<Value>>,
) -> Vec<Value> {
    let position = f.blocks[block].params.iter().take_while(|&&param| param != joined).count();
    let ways = flow.cfg.incoming(f, block).map(|(_, edge)| &terms[&edge.args[position]]);
    let ways: Vec<&Vec<Value>> = ways.collect();
    let mut sources = flow.cfg.predecessors(block).to_vec();
    sources.sort_unstable();
    sources.dedup();
    let join = |index: usize| {
        if ways.iter().all(|way| way[index] == ways[0][index]) {
            return ways[0][index];
        }
        for &from in &sources {
            let edges = f.blocks[from].terminator.edges_mut().iter_mut();
            for edge in edges.filter(|edge| edge.target == block) {
                edge.args.push(terms[&edge.args[position]][index]);
            }
        }
        f.add_param(block, f.ty(joined))
    };
    (0..ways[0].len()).map(join).collect()
}

/// A variable whose next value follows from it alone by a few operations, such as a set of flags that
/// is shifted, or the state of a simple random number generator.
pub struct Generator {
    param: Value,
    /// Each after its operands, so that the last is the next value.
    steps: Vec<Value>,
}

impl Generator {
    pub fn find(f: &Function, inductions: Inductions, param: Value) -> Option<Self> {
        let data = &inductions.loops.all[inductions.id];
        let (mut work, mut needed) = (vec![data.next_value(f, param)?], Vec::new());
        while let Some(value) = work.pop() {
            if value == param || inductions.is_outside(value) || needed.contains(&value) {
                continue;
            }
            if !f.op(value).is_pure() || f.op(value) == Op::Param || needed.len() == MAX_STEPS {
                return None;
            }
            needed.push(value);
            work.extend(f.args(value));
        }
        let insts = data.blocks.iter().flat_map(|&block| &f.blocks[block].insts);
        let steps: Vec<Value> = insts.copied().filter(|inst| needed.contains(inst)).collect();
        (!steps.is_empty()).then_some(Self { param, steps })
    }

    pub fn step_count(&self) -> usize {
        self.steps.len()
    }

    /// Returns each lane's value, given the first lane's, and the value after the last lane.
    pub fn run(&self, b: &mut Builder, first: Value, lanes: u32) -> (Value, Value) {
        let own_lane = b.builtin(Builtin::SubGroupLocalId);
        let (mut own, mut state) = (first, first);
        for lane in 0..lanes {
            let is_here = b.compare_imm(Cond::Eq, own_lane, lane.into());
            own = b.select(is_here, state, own);
            let mut copies = FxHashMap::from_iter([(self.param, state)]);
            for &step in &self.steps {
                let mut inst = b.f.values[step].clone();
                inst.args
                    .iter_mut()
                    .for_each(|arg| *arg = copies.get(arg).copied().unwrap_or(*arg));
                state = b.append(inst);
                copies.insert(step, state);
            }
        }
        (own, state)
    }
}
