//! Foresees what unrolling would turn into constants, and so what it would gain and cost.

use super::form::preheader;
use super::trip_count::{exit_tests, trip_count};
use crate::PassConfig;
use crate::edit::{ControlFlow, is_formula_of};
use rustc_hash::FxHashSet;
use zeolite_abi::Target;
use zeolite_ir::analysis::Loop;
use zeolite_ir::*;

/// A larger array is as well off in memory.
const MAX_ARRAY_BYTES: u64 = 1024;
/// A CPU would spill all of a larger one, with more code than its cache of decoded instructions holds.
const MAX_CPU_ARRAY_BYTES: u64 = 512;
/// In instructions.
const BRANCH_COST: usize = 8;
const BARRIER_COST: usize = 64;
const MATRIX_PRODUCT_COST: usize = 16;

/// A value that depends on constants and loop counters alone.
#[derive(Clone, Copy)]
struct Counted {
    /// The innermost loop whose counter it depends on.
    counter: Option<Loop>,
    /// It is an address in this slot.
    slot: Option<Slot>,
}

pub(super) struct Counters {
    counted: SecondaryMap<Value, Option<Counted>>,
    homes: SecondaryMap<Value, Option<Block>>,
    /// The loops whose counters are all that keeps some small array in memory.
    indexing: EntitySet<Loop>,
}

impl Counters {
    pub fn new(f: &Function, flow: &ControlFlow, config: &PassConfig) -> Self {
        let mut counters = Self {
            counted: SecondaryMap::new(),
            homes: flow.cfg.homes(f),
            indexing: EntitySet::new(),
        };
        let mut spoilt = EntitySet::new();
        let mut indexed = Vec::new();
        for &block in &flow.cfg.order {
            if let Some(id) = flow.loops.headed_by(block) {
                counters.find_counters(f, flow, id);
            }
            for &inst in f.blocks[block].insts.iter().filter(|&&inst| f.op(inst).is_pure()) {
                let operands = f.args(inst).iter().map(|&arg| counters.get(f, arg));
                let slot = operands.clone().find_map(|operand| operand?.slot);
                if f.args(inst).is_empty() || operands.clone().any(|operand| operand.is_none()) {
                    spoilt.extend(slot);
                    continue;
                }
                let loops = operands.filter_map(|operand| operand?.counter);
                let counter = loops.max_by_key(|&id| flow.loops.all[id].depth);
                indexed.extend(slot.zip(counter));
                counters.counted[inst] = Some(Counted { counter, slot });
            }
        }
        let is_cpu = matches!(config.target, Some(Target::Cpu(_)));
        let most = if is_cpu { MAX_CPU_ARRAY_BYTES } else { MAX_ARRAY_BYTES };
        spoilt.extend(f.slots.keys().filter(|&slot| f.slots[slot].size > most));
        indexed.sort_unstable();
        indexed.dedup();
        counters.find_indexing_loops(f, flow, &indexed, spoilt);
        counters
    }

    fn get(&self, f: &Function, value: Value) -> Option<Counted> {
        match f.op(value) {
            Op::Const(_) => Some(Counted { counter: None, slot: None }),
            Op::Slot(slot) => Some(Counted { counter: None, slot: Some(slot) }),
            _ => self.counted[value],
        }
    }

    /// A counter starts as a counted value, and is stepped by a constant.
    fn find_counters(&mut self, f: &Function, flow: &ControlFlow, id: Loop) {
        let header = flow.loops.all[id].header;
        let Some((_, back)) = flow.cfg.incoming(f, header).last() else { return };
        let entry = &f.blocks[preheader(flow, id)].terminator.edges()[0];
        for (position, &param) in f.blocks[header].params.iter().enumerate() {
            let next = back.args[position];
            let is_step = |&arg: &Value| arg == param || self.get(f, arg).is_some();
            if f.op(next).is_pure() && f.args(next).iter().all(is_step) {
                self.counted[param] = self
                    .get(f, entry.args[position])
                    .map(|first| Counted { counter: Some(id), ..first });
            }
        }
    }

    fn find_indexing_loops(
        &mut self,
        f: &Function,
        flow: &ControlFlow,
        indexed: &[(Slot, Loop)],
        mut spoilt: EntitySet<Slot>,
    ) {
        for &(slot, id) in indexed {
            let is_counted =
                exit_tests(f, flow, id).any(|(condition, _)| self.may_decide(f, condition));
            if !is_counted {
                spoilt.insert(slot);
            }
        }
        self.indexing
            .extend(indexed.iter().filter(|&&(slot, _)| !spoilt.contains(slot)).map(|&(_, id)| id));
        // In a triangular nest, the inner loop's count is known only once the outer one is unrolled.
        for (id, data) in &flow.loops.all {
            if let Some(parent) = data.parent.filter(|_| self.indexing.contains(id))
                && trip_count(f, flow, id, MAX_ARRAY_BYTES as usize + 1).is_none()
            {
                self.indexing.insert(parent);
            }
        }
    }

    fn may_decide(&self, f: &Function, condition: Value) -> bool {
        match f.view(condition) {
            (Op::Binary(BinOp::And | BinOp::Or), parts) => {
                parts.iter().any(|&part| self.counted[part].is_some())
            }
            _ => self.counted[condition].is_some(),
        }
    }

    pub fn indexes_array(&self, id: Loop) -> bool {
        self.indexing.contains(id)
    }

    /// Whether a loop with a barrier multiplies a local id by its counter, as the levels of a tree in
    /// local memory do. Only a constant stride spares a CPU its gathers and its idle work-items.
    pub fn scales_local_id(&self, f: &Function, flow: &ControlFlow, id: Loop) -> bool {
        let mut insts = flow.loops.all[id].blocks.iter().flat_map(|&block| &f.blocks[block].insts);
        let is_counter = |value| self.get(f, value).is_some_and(|found| found.counter == Some(id));
        let scales = |&inst: &Value| match f.view(inst) {
            (Op::Binary(BinOp::Mul | BinOp::Shl), &[a, b]) => [(a, b), (b, a)]
                .into_iter()
                .any(|(x, by)| is_counter(by) && is_formula_of(f, x, Builtin::LocalId(0))),
            _ => false,
        };
        insts.clone().any(scales) && insts.any(|&inst| f.op(inst) == Op::Barrier(Scope::Group))
    }

    /// About how many instructions each copy of the body leaves, at least one.
    pub fn cost_per_trip(&self, f: &Function, flow: &ControlFlow, id: Loop) -> usize {
        let mut shared = FxHashSet::default();
        let mut cost = 1;
        for &block in &flow.loops.all[id].blocks {
            for &inst in &f.blocks[block].insts {
                let is_counted = |value: &Value| self.get(f, *value).is_some();
                let is_shared = |value: &Value| {
                    shared.contains(value) || !flow.is_defined_in(id, self.homes[*value])
                };
                let folds = match f.view(inst) {
                    (Op::Load(_) | Op::Store(_), args) => {
                        self.indexes_array(id) && is_counted(&args[0])
                    }
                    // A constant term ends in the displacement of an address.
                    (Op::PtrAdd, args) => args.iter().all(|arg| is_shared(arg) || is_counted(arg)),
                    (op, args) => op.is_pure() && (is_counted(&inst) || args.iter().all(is_shared)),
                };
                if folds && f.op(inst).is_pure() && !is_counted(&inst) {
                    shared.insert(inst);
                }
                cost += match f.view(inst) {
                    (Op::Barrier(Scope::Group), _) => BARRIER_COST,
                    (Op::Matrix(MatrixOp::MulAdd { .. }), _) => MATRIX_PRODUCT_COST,
                    (Op::Call(..), args) => BRANCH_COST + args.len(),
                    _ => usize::from(!folds),
                };
            }
            if let Terminator::Branch(condition, _) = f.blocks[block].terminator {
                cost += if self.counted[condition].is_some() { 0 } else { BRANCH_COST };
            }
        }
        cost
    }
}
