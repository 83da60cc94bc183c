//! Finds how often a loop runs, by running the part of it that its exit test depends on.

use super::form::preheader;
use crate::edit::ControlFlow;
use zeolite_ir::analysis::Loop;
use zeolite_ir::*;

/// The most values that a test may depend on.
const MAX_SLICE: usize = 32;

/// The branches that every iteration meets and that may end the loop: the condition, and the value
/// of it that does so.
pub(super) fn exit_tests(
    f: &Function,
    flow: &ControlFlow,
    id: Loop,
) -> impl Iterator<Item = (Value, bool)> {
    let data = &flow.loops.all[id];
    let spine = std::iter::successors(Some(data.latches[0]), move |&block| {
        flow.dominators.parent(block).filter(|_| block != data.header)
    });
    spine.filter_map(move |block| {
        let Terminator::Branch(condition, edges) = &f.blocks[block].terminator else { return None };
        let outward = edges.iter().position(|edge| !flow.loops.contains(id, edge.target))?;
        Some((*condition, outward == 0))
    })
}

/// The most times that the header runs, if that is known and at most `limit`.
pub(super) fn trip_count(
    f: &Function,
    flow: &ControlFlow,
    id: Loop,
    limit: usize,
) -> Option<usize> {
    let header = flow.loops.all[id].header;
    let edge_from =
        |from: Block| f.blocks[from].terminator.edges().iter().find(|edge| edge.target == header);
    let (entry, back) =
        (edge_from(preheader(flow, id))?, edge_from(flow.loops.all[id].latches[0])?);
    let carried = |value| {
        let position = f.blocks[header].params.iter().position(|&param| param == value)?;
        Some((f.as_const(entry.args[position])?, back.args[position]))
    };
    let count = |(condition, leaves_if): (Value, bool)| {
        let mut slice = Slice { f, values: Vec::new(), counters: Vec::new(), budget: MAX_SLICE };
        let test = slice.add(condition, &carried);
        let mut updates = Vec::new();
        while let Some(&(index, _, next)) = slice.counters.get(updates.len()) {
            updates.push((index, slice.add(next, &carried)));
        }
        slice.run(test, leaves_if, &updates, limit)
    };
    exit_tests(f, flow, id).take(MAX_SLICE).filter_map(count).min()
}

/// Values in an order of evaluation, each with the positions of its operands.
struct Slice<'f> {
    f: &'f Function,
    values: Vec<(Value, Vec<usize>)>,
    /// The header's parameters that start as constants: position, first value and next value.
    counters: Vec<(usize, u64, Value)>,
    budget: usize,
}

impl Slice<'_> {
    fn add(&mut self, value: Value, carried: &impl Fn(Value) -> Option<(u64, Value)>) -> usize {
        if let Some(position) = self.values.iter().position(|(known, _)| *known == value) {
            return position;
        }
        let mut operands = Vec::new();
        if let Some(budget) = self.budget.checked_sub(1) {
            self.budget = budget;
            match self.f.view(value) {
                (Op::Param, _) => self
                    .counters
                    .extend(carried(value).map(|(first, next)| (self.values.len(), first, next))),
                (op, args) if op.is_pure() => {
                    operands.extend(args.iter().map(|&arg| self.add(arg, carried)))
                }
                _ => {}
            }
        }
        self.values.push((value, operands));
        self.values.len() - 1
    }

    fn run(
        &self,
        test: usize,
        leaves_if: bool,
        updates: &[(usize, usize)],
        limit: usize,
    ) -> Option<usize> {
        let mut state: Vec<Option<u64>> =
            self.values.iter().map(|&(value, _)| self.f.as_const(value)).collect();
        self.counters.iter().for_each(|&(position, first, _)| state[position] = Some(first));
        for trip in 1..=limit {
            for (position, (value, operands)) in
                self.values.iter().enumerate().filter(|(_, v)| !v.1.is_empty())
            {
                state[position] =
                    self.evaluate(*value, operands.iter().map(|&operand| state[operand]));
            }
            if state[test] == Some(leaves_if.into()) {
                return Some(trip);
            }
            let next: Vec<_> = updates.iter().map(|&(_, next)| state[next]).collect();
            if next.iter().all(Option::is_none) {
                return None;
            }
            updates.iter().zip(next).for_each(|(&(position, _), bits)| state[position] = bits);
        }
        None
    }

    fn evaluate(&self, value: Value, operands: impl Iterator<Item = Option<u64>>) -> Option<u64> {
        let Inst { op, ty, ref args, .. } = self.f.values[value];
        let mut known = [Some(0); 3];
        known.iter_mut().zip(operands).for_each(|(known, bits)| *known = bits);
        match (op, known) {
            (_, [Some(a), Some(b), Some(c)]) => {
                eval::evaluate(op, ty, self.f.ty(args[0]), &[a, b, c])
            }
            (Op::Binary(BinOp::And), [Some(0), ..] | [_, Some(0), _]) => Some(0),
            (Op::Binary(BinOp::Or), [Some(1), ..] | [_, Some(1), _]) if ty == Type::Bool => Some(1),
            _ => None,
        }
    }
}
