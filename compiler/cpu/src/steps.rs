//! How a value changes from one trip of a loop to the next.

use zeolite_ir::analysis::{Loop, Loops};
use zeolite_ir::*;

const MAX_DEPTH: u32 = 10;

#[derive(Clone, Copy, PartialEq)]
pub enum Step {
    Constant(i64),
    /// The same on every trip, but known only when the loop runs.
    Invariant,
}

impl Step {
    const NONE: Self = Self::Constant(0);

    fn combine(self, other: Self, op: impl Fn(i64, i64) -> Option<i64>) -> Option<Self> {
        match (self, other) {
            (Self::Constant(a), Self::Constant(b)) => op(a, b).map(Self::Constant),
            _ => Some(Self::Invariant),
        }
    }
}

/// What an address or index gains on each trip, if that is steady. It takes no wrap into account,
/// so it may guide a choice but proves nothing.
pub fn step_per_trip(
    f: &Function,
    loops: &Loops,
    homes: &SecondaryMap<Value, Option<Block>>,
    id: Loop,
    value: Value,
) -> Option<Step> {
    Walk { f, loops, homes, id }.step(value, MAX_DEPTH)
}

struct Walk<'a> {
    f: &'a Function,
    loops: &'a Loops,
    homes: &'a SecondaryMap<Value, Option<Block>>,
    id: Loop,
}

impl Walk<'_> {
    fn is_outside(&self, value: Value) -> bool {
        self.homes[value].is_none_or(|home| !self.loops.contains(self.id, home))
    }

    fn factor(&self, value: Value) -> Step {
        self.f.as_signed(value).map_or(Step::Invariant, Step::Constant)
    }

    fn step(&self, value: Value, depth: u32) -> Option<Step> {
        let (f, data) = (self.f, &self.loops.all[self.id]);
        if self.is_outside(value) {
            return Some(Step::NONE);
        }
        let of = |operand| self.step(operand, depth.checked_sub(1)?);
        match f.view(value) {
            (Op::Param, _) => {
                let index =
                    f.blocks[data.header].params.iter().position(|&param| param == value)?;
                let mut edges = f.blocks[data.latches[0]].terminator.edges().iter();
                match f.view(edges.find(|edge| edge.target == data.header)?.args[index]) {
                    (Op::Binary(BinOp::Add) | Op::PtrAdd, &[a, b]) if a == value || b == value => {
                        let by = if a == value { b } else { a };
                        self.is_outside(by).then(|| self.factor(by))
                    }
                    _ => None,
                }
            }
            (Op::Builtin(_), _) => Some(Step::NONE),
            (Op::Binary(BinOp::Add) | Op::PtrAdd, &[a, b]) => {
                of(a)?.combine(of(b)?, i64::checked_add)
            }
            (Op::Binary(BinOp::Sub), &[a, b]) => of(a)?.combine(of(b)?, i64::checked_sub),
            (Op::Binary(BinOp::Mul), &[a, b]) => match (of(a)?, of(b)?) {
                (Step::NONE, Step::NONE) => Some(Step::NONE),
                (step, Step::NONE) => step.combine(self.factor(b), i64::checked_mul),
                (Step::NONE, step) => step.combine(self.factor(a), i64::checked_mul),
                _ => None,
            },
            (Op::Binary(BinOp::Shl), &[a, b]) => {
                let factor = 1i64.checked_shl(f.as_const(b)? as u32)?;
                of(a)?.combine(Step::Constant(factor), i64::checked_mul)
            }
            (Op::Cast(_), &[a]) if !f.ty(a).is_float() => of(a),
            _ => None,
        }
    }
}
