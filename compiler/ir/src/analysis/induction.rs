//! Induction variables, and the values that are affine functions of them.

use super::{Loop, LoopData, Loops};
use crate::*;

/// How deep an expression is followed.
const MAX_DEPTH: u32 = 10;

/// A variable's update: its next value is `variable op step`.
#[derive(Clone, Copy)]
pub struct Recurrence {
    /// `Add` for a pointer's offset too.
    pub op: BinOp,
    pub step: Value,
}

impl Recurrence {
    pub fn of(f: &Function, variable: Value, next: Value) -> Option<Self> {
        match f.view(next) {
            (Op::PtrAdd, &[a, step]) if a == variable => Some(Self { op: BinOp::Add, step }),
            (Op::Binary(op), &[a, step]) if a == variable => Some(Self { op, step }),
            (Op::Binary(op @ BinOp::Add), &[step, b]) if b == variable => Some(Self { op, step }),
            _ => None,
        }
    }
}

/// A parameter of a loop's header that each iteration updates by one operation.
#[derive(Clone, Copy)]
pub struct InductionVariable {
    /// Among the header's parameters.
    pub position: usize,
    pub update: Recurrence,
}

impl LoopData {
    /// What the first latch passes for a parameter of the header.
    pub fn next_value(&self, f: &Function, param: Value) -> Option<Value> {
        Some(self.back_edge(f)?.args[self.position_of(f, param)?])
    }

    pub fn induction_variable(&self, f: &Function, param: Value) -> Option<InductionVariable> {
        let position = self.position_of(f, param)?;
        let update = Recurrence::of(f, param, self.back_edge(f)?.args[position])?;
        Some(InductionVariable { position, update })
    }

    fn position_of(&self, f: &Function, param: Value) -> Option<usize> {
        f.blocks[self.header].params.iter().position(|&other| other == param)
    }

    fn back_edge<'f>(&self, f: &'f Function) -> Option<&'f Edge> {
        f.blocks[self.latches[0]].terminator.edges().iter().find(|edge| edge.target == self.header)
    }
}

/// A value as an affine function of a loop's iteration count, in wrapping arithmetic.
pub enum Evolution {
    /// It is defined outside the loop, or is a built-in.
    Invariant(Value),
    /// An induction variable that adds an invariant step.
    Variable(InductionVariable),
    /// A sum or a difference; or a product or a left shift whose second operand is invariant.
    Binary(BinOp, Box<[Self; 2]>),
    /// Between integers or pointers. This is affine only while nothing wraps.
    Cast(Box<Self>),
}

/// What a value gains in each iteration.
#[derive(Clone, Copy, PartialEq)]
pub enum Step {
    Constant(i64),
    /// The same in every iteration, but known only when the loop runs.
    Invariant,
}

impl Evolution {
    pub fn is_invariant(&self) -> bool {
        match self {
            Self::Invariant(_) => true,
            Self::Variable(_) => false,
            Self::Binary(_, operands) => operands.iter().all(Self::is_invariant),
            Self::Cast(operand) => operand.is_invariant(),
        }
    }

    /// It takes no wrap into account, so it may guide a choice but proves nothing.
    pub fn step(&self, f: &Function) -> Step {
        self.constant_step(f).map_or(Step::Invariant, Step::Constant)
    }

    fn constant_step(&self, f: &Function) -> Option<i64> {
        match self {
            Self::Invariant(_) => Some(0),
            Self::Variable(variable) => f.as_signed(variable.update.step),
            Self::Cast(operand) => operand.constant_step(f),
            Self::Binary(op, operands) => match (op, operands[0].constant_step(f)?, &operands[1]) {
                (BinOp::Add, step, other) => step.checked_add(other.constant_step(f)?),
                (BinOp::Sub, step, other) => step.checked_sub(other.constant_step(f)?),
                (_, 0, _) => Some(0),
                (BinOp::Mul, step, &Self::Invariant(by)) => step.checked_mul(f.as_signed(by)?),
                (BinOp::Shl, step, &Self::Invariant(by)) => {
                    step.checked_mul(1i64.checked_shl(f.as_const(by)? as u32)?)
                }
                _ => None,
            },
        }
    }
}

/// Finds how values evolve in one loop.
#[derive(Clone, Copy)]
pub struct Inductions<'a> {
    pub loops: &'a Loops,
    /// From [`Cfg::homes`](super::Cfg::homes).
    pub homes: &'a SecondaryMap<Value, Option<Block>>,
    pub id: Loop,
}

impl Inductions<'_> {
    pub fn is_outside(&self, value: Value) -> bool {
        self.homes[value].is_none_or(|home| !self.loops.contains(self.id, home))
    }

    pub fn evolution(&self, f: &Function, value: Value) -> Option<Evolution> {
        self.follow(f, value, MAX_DEPTH)
    }

    fn follow(&self, f: &Function, value: Value, depth: u32) -> Option<Evolution> {
        use BinOp::*;
        let of = |operand| self.follow(f, operand, depth.checked_sub(1)?);
        let binary = |op, a, b| Some(Evolution::Binary(op, Box::new([a, b])));
        match f.view(value) {
            _ if self.is_outside(value) => Some(Evolution::Invariant(value)),
            (Op::Builtin(_), _) => Some(Evolution::Invariant(value)),
            (Op::Param, _) => {
                let variable = self.loops.all[self.id].induction_variable(f, value)?;
                let Recurrence { op, step } = variable.update;
                (op == Add && self.is_outside(step)).then_some(Evolution::Variable(variable))
            }
            (Op::PtrAdd, &[a, b]) => binary(Add, of(a)?, of(b)?),
            (Op::Binary(op @ (Add | Sub)), &[a, b]) => binary(op, of(a)?, of(b)?),
            (Op::Binary(op @ (Mul | Shl)), &[a, b]) => match (of(a)?, of(b)?) {
                (a, b) if b.is_invariant() => binary(op, a, b),
                (a, b) if a.is_invariant() && op == Mul => binary(op, b, a),
                _ => None,
            },
            (Op::Cast(_), &[a]) if !f.ty(a).is_float() => Some(Evolution::Cast(of(a)?.into())),
            _ => None,
        }
    }
}
