//! Bounds for loop counters, which the walk needs before it has seen the loop's body.

use super::Simplifier;
use super::blocks::EdgeId;
use super::facts::Facts;
use crate::edit::inverse;
use zeolite_ir::analysis::Recurrence;
use zeolite_ir::*;

impl Simplifier<'_> {
    /// What holds in every iteration for a header's parameter, given its facts on entry.
    pub(super) fn induction_facts(
        &self,
        param: Value,
        initial: Facts,
        back: EdgeId,
        position: usize,
    ) -> Option<Facts> {
        let (ty, next) = (self.ty(param), self.edge_arg(back, position));
        let Recurrence { op, step } =
            Recurrence::of(self.f, param, next).filter(|_| ty.is_int())?;
        let step = self.facts_ahead(step);
        match op {
            BinOp::UShr | BinOp::SShr if initial.min >= 0 => Some(Facts::range(ty, 0, initial.max)),
            BinOp::UDiv | BinOp::SDiv if initial.min >= 0 && step.min > 0 => {
                Some(Facts::range(ty, 0, initial.max))
            }
            BinOp::Add => {
                let range = self.counter_range(param, next, initial, step, back);
                let zeros = initial.trailing_zeros().min(step.trailing_zeros());
                Some(range.unwrap_or(Facts::unknown(ty)).with_trailing_zeros(ty, zeros))
            }
            _ => None,
        }
    }

    /// The facts of a value that the walk may not have reached; then it knows none.
    fn facts_ahead(&self, value: Value) -> Facts {
        self.facts(self.resolve(value))
    }

    /// A counter moves one way only, if the loop's test stops it before it can wrap.
    fn counter_range(
        &self,
        param: Value,
        next: Value,
        initial: Facts,
        step: Facts,
        back: EdgeId,
    ) -> Option<Facts> {
        let ty = self.ty(param);
        let (tested, bounded) = self.loop_tests(back).find_map(|(cond, a, b)| {
            let (of_a, of_b) = Facts::given(cond, ty, self.facts_ahead(a), self.facts_ahead(b));
            let sides = [(a, of_a), (b, of_b)];
            sides.into_iter().find(|&(side, _)| side == param || side == next)
        })?;
        let wide = i128::from;
        // A tested `next` is stepped once more, in the following iteration, before its own test.
        if step.min >= 0 && tested == param {
            Some(Facts::range(
                ty,
                initial.min,
                wide(initial.max).max(wide(bounded.max) + wide(step.max)),
            ))
        } else if step.min >= 0 {
            let most = initial.max.max(bounded.max);
            let safe = wide(most) + wide(step.max) <= wide(Facts::unknown(ty).max);
            safe.then(|| Facts::range(ty, initial.min, most))
        } else if step.max <= 0 && tested == param {
            Some(Facts::range(
                ty,
                wide(initial.min).min(wide(bounded.min) + wide(step.min)),
                initial.max,
            ))
        } else if step.max <= 0 {
            let least = initial.min.min(bounded.min);
            let safe = wide(least) + wide(step.min) >= wide(Facts::unknown(ty).min);
            safe.then(|| Facts::range(ty, least, initial.max))
        } else {
            None
        }
    }

    /// Integer comparisons that hold whenever the back edge is taken: the latch's, and the header's.
    fn loop_tests(&self, (latch, index): EdgeId) -> impl Iterator<Item = (Cond, Value, Value)> {
        let leads_to_latch = |target: Block| {
            self.cfg.predecessors(target).len() == 1 && self.dominators.dominates(target, latch)
        };
        let in_header = match &self.f.blocks[self.block].terminator {
            Terminator::Branch(_, [a, b]) if a.target != b.target => {
                [a, b].iter().position(|edge| leads_to_latch(edge.target))
            }
            _ => None,
        };
        let edges = [Some((latch, index)), in_header.map(|index| (self.block, index))];
        edges.into_iter().flatten().filter_map(|(block, index)| {
            let Terminator::Branch(condition, _) = self.f.blocks[block].terminator else {
                return None;
            };
            match self.f.view(condition) {
                (Op::Compare(cond), &[a, b]) if self.ty(a).is_int() => {
                    Some(if index == 0 { (cond, a, b) } else { (inverse(cond), b, a) })
                }
                _ => None,
            }
        })
    }
}
