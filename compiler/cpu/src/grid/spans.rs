//! Solves a region's guards for the stretch of a row in which they hold, with scalar code.
//!
//! A moving value is its value at the row's start plus a multiple of the position, provided that
//! neither it nor anything that was extended on the way to it wraps. That is checked for each row.

use super::ids::ItemIds;
use super::inline::RegionCopier;
use super::item_loops::ItemIdsLoops;
use super::row::Row;
use crate::guards::{
    Assumption, Comparison, Condition, Division, Divisor, MAX_ROW_SPAN, Outcome, Relation, Slopes,
};
use zeolite_ir::*;

/// Differences of 64-bit values up to this magnitude cannot overflow.
const FAR: i64 = 1 << 61;

/// The positions from `start` up to `end`, as `I64`. `start` is not negative, and `end` is not past
/// the row's.
#[derive(Clone, Copy)]
pub struct Span {
    pub start: Value,
    pub end: Value,
}

impl Span {
    pub fn as_const(self, f: &Function) -> Option<(i64, i64)> {
        f.as_signed(self.start).zip(f.as_signed(self.end))
    }
}

/// A stretch of a row in which every work-item is as the guards find usual.
pub struct UsualSpan {
    pub span: Span,
    /// For each assumption, what it needs to know of the stretch's first work-item.
    pub bases: Vec<Option<Value>>,
}

impl RegionCopier<'_> {
    pub fn take(&mut self, b: &mut Builder, assumption: &Assumption, base: Option<Value>) {
        let Assumption { value, outcome, .. } = *assumption;
        match outcome {
            Outcome::Bool(holds) => self.assume(value, b.bool(holds)),
            Outcome::Fixed => self.assume(value, base.expect("it has been solved")),
            Outcome::Operand(operand) | Outcome::LowBits(operand) => {
                self.equate(value, operand, base)
            }
        }
    }
}

impl ItemIdsLoops<'_> {
    /// Looks from the position `from` on.
    pub fn usual_span(&self, b: &mut Builder, row: Row, from: Value) -> UsualSpan {
        let (first, zero) = (self.item_at(b, row, from, from), b.i64(0));
        let rest = Span { start: zero, end: b.sub(row.length, from) };
        let mut solver = Solver::new(b, self, first, &self.guards.usual_slopes, rest);
        let mut bases = Vec::new();
        for assumption in &self.guards.usual {
            let mut base = None;
            match assumption.condition {
                Condition::Fixed(value, holds) => {
                    let is_met = solver.is_met(b, value, holds);
                    solver.require(b, is_met);
                }
                Condition::Moving(comparison) => solver.keep_only_where(b, comparison),
                Condition::SameQuotient(division) => {
                    base = Some(solver.keep_quotient(b, division, assumption));
                }
            }
            solver.copier.take(b, assumption, base);
            bases.push(base);
        }
        let end = b.select(solver.is_valid, solver.span.end, zero);
        UsualSpan {
            span: Span { start: b.add(solver.span.start, from), end: b.add(end, from) },
            bases,
        }
    }

    /// No work-item of `row` outside the result has any effect.
    pub fn needed_span(&self, b: &mut Builder, first: ItemIds, row: Span) -> Span {
        let mut solver = Solver::new(b, self, first, &self.guards.slopes, row);
        let mut any = b.bool(true);
        for &condition in &self.guards.needed {
            match condition {
                Condition::Fixed(value, holds) => {
                    let is_met = solver.is_met(b, value, holds);
                    any = b.and(any, is_met);
                }
                Condition::Moving(comparison) => solver.keep_all_where(b, comparison),
                Condition::SameQuotient(_) => {}
            }
        }
        let Solver { is_valid, span, .. } = solver;
        let end = b.select(is_valid, span.end, row.end);
        Span {
            start: b.select(is_valid, span.start, row.start),
            end: b.select(any, end, row.start),
        }
    }
}

struct Solver<'a> {
    region: &'a Function,
    slopes: &'a Slopes,
    /// For the row's first work-item.
    copier: RegionCopier<'a>,
    /// The end of the positions that matter.
    length: Value,
    span: Span,
    /// Nothing that `span` was computed from wraps.
    is_valid: Value,
    visited: EntitySet<Value>,
}

impl<'a> Solver<'a> {
    fn new(
        b: &mut Builder,
        loops: &'a ItemIdsLoops<'a>,
        first: ItemIds,
        slopes: &'a Slopes,
        span: Span,
    ) -> Self {
        let (copier, visited) = (RegionCopier::new(loops, first), EntitySet::new());
        let (region, is_valid) = (loops.region, b.bool(true));
        Self { region, slopes, copier, length: span.end, span, is_valid, visited }
    }

    fn require(&mut self, b: &mut Builder, condition: Value) {
        self.is_valid = b.and(self.is_valid, condition);
    }

    fn is_met(&mut self, b: &mut Builder, value: Value, holds: bool) -> Value {
        let value = self.copier.evaluate(b, value);
        if holds { value } else { b.not(value) }
    }

    /// Leaves in the span no position where the comparison fails.
    fn keep_only_where(&mut self, b: &mut Builder, comparison: Comparison) {
        let Comparison { slope, relation, signed, .. } = comparison;
        let (first, bound) = self.operands(b, comparison);
        if relation == Relation::Unequal {
            return self.avoid(b, slope, first, bound);
        }
        self.solve(b, slope, first, relation, bound);
        if !signed && matches!(relation, Relation::Below | Relation::AtMost) {
            let zero = b.i64(0);
            self.solve(b, slope, first, Relation::AtLeast, zero);
        }
    }

    /// Takes from the span no position where the comparison holds.
    fn keep_all_where(&mut self, b: &mut Builder, comparison: Comparison) {
        let (first, bound) = self.operands(b, comparison);
        if !comparison.signed {
            self.require_non_negative(b, comparison.slope, first);
        }
        self.solve(b, comparison.slope, first, comparison.relation, bound);
    }

    /// Ends the span where the quotient changes. Returns the assumption's base.
    fn keep_quotient(
        &mut self,
        b: &mut Builder,
        division: Division,
        assumption: &Assumption,
    ) -> Value {
        let Division { dividend, slope, divisor } = division;
        self.check_extensions(b, dividend);
        let first = self.first_of(b, dividend);
        self.require_non_negative(b, slope, first);
        let (width, remainder) = match divisor {
            Divisor::PowerOfTwo(width) => {
                (b.i64(width), b.binary_imm(BinOp::And, first, width - 1))
            }
            Divisor::Value { divisor, quotient } => {
                let [width, quotient] = [divisor, quotient].map(|value| {
                    let value = self.copier.evaluate(b, value);
                    b.resize(Type::I64, value, true)
                });
                let below = b.binary_imm(BinOp::Sub, width, 1);
                let is_positive = b.compare_imm(Cond::ULt, below, FAR as u64);
                self.require(b, is_positive);
                let multiple = b.mul(quotient, width);
                (width, b.sub(first, multiple))
            }
        };
        let room = b.sub(width, remainder);
        self.keep_below(b, slope, room);
        match assumption.outcome {
            Outcome::LowBits(_) => {
                let (dividend, zero) = (self.copier.evaluate(b, dividend), b.i64(0));
                let high_bits = b.sub(zero, width);
                let high_bits = b.resize(b.ty(dividend), high_bits, true);
                b.and(dividend, high_bits)
            }
            _ => self.copier.evaluate(b, assumption.value),
        }
    }

    /// The moving value at the row's start, taken as signed, and the bound.
    fn operands(&mut self, b: &mut Builder, comparison: Comparison) -> (Value, Value) {
        let Comparison { moving, bound, signed, .. } = comparison;
        self.check_extensions(b, moving);
        let (first, bound) = (self.first_of(b, moving), self.copier.evaluate(b, bound));
        let bound = match (b.ty(bound), signed) {
            (Type::I32, _) => b.resize(Type::I64, bound, signed),
            (_, false) => b.binary_imm(BinOp::UMin, bound, FAR as u64),
            (_, true) => {
                let bound = b.binary_imm(BinOp::SMin, bound, FAR as u64);
                b.binary_imm(BinOp::SMax, bound, -FAR as u64)
            }
        };
        (first, bound)
    }

    /// A moving value at the row's start, which must be too far from its type's limits to wrap.
    fn first_of(&mut self, b: &mut Builder, moving: Value) -> Value {
        let first = self.copier.evaluate(b, moving);
        let limit = if b.ty(first) == Type::I32 { 1 << 31 } else { FAR };
        let (first, limit) = (b.resize(Type::I64, first, true), limit - 2 * MAX_ROW_SPAN);
        let shifted = b.binary_imm(BinOp::Add, first, limit as u64);
        let is_inside = b.compare_imm(Cond::ULt, shifted, 2 * limit as u64);
        self.require(b, is_inside);
        first
    }

    fn check_extensions(&mut self, b: &mut Builder, moving: Value) {
        let mut work = vec![moving];
        while let Some(value) = work.pop() {
            if !self.slopes.moves(value) || !self.visited.insert(value) {
                continue;
            }
            let (op, args) = self.region.view(value);
            if let Op::Cast(op @ (CastOp::SignExtend | CastOp::ZeroExtend)) = op {
                let first = self.first_of(b, args[0]);
                if op == CastOp::ZeroExtend {
                    self.require_non_negative(b, self.slopes.get(value).unwrap_or(0), first);
                }
            }
            work.extend(args);
        }
    }

    fn require_non_negative(&mut self, b: &mut Builder, slope: i64, first: Value) {
        let mut least = first;
        if slope < 0 {
            let last = b.binary_imm(BinOp::Sub, self.length, 1);
            let fall = b.binary_imm(BinOp::Mul, last, slope as u64);
            least = b.add(first, fall);
        }
        let zero = b.i64(0);
        let holds = b.compare(Cond::SLe, zero, least);
        self.require(b, holds);
    }

    /// Keeps the positions at which `first + slope * position` is in `relation` to `bound`.
    fn solve(
        &mut self,
        b: &mut Builder,
        slope: i64,
        first: Value,
        relation: Relation,
        bound: Value,
    ) {
        use Relation::*;
        let slack = u64::from(!matches!(relation, Below | Above));
        if matches!(relation, Below | AtMost | Equal) {
            let room = b.sub(bound, first);
            let room = b.binary_imm(BinOp::Add, room, slack);
            self.keep_below(b, slope, room);
        }
        if matches!(relation, Above | AtLeast | Equal) {
            let room = b.sub(first, bound);
            let room = b.binary_imm(BinOp::Add, room, slack);
            self.keep_below(b, -slope, room);
        }
    }

    /// Keeps the positions at which `slope * position < room`.
    fn keep_below(&mut self, b: &mut Builder, slope: i64, room: Value) {
        if slope > 0 {
            let end = steps_to_reach(b, slope, room);
            self.span.end = b.binary(BinOp::SMin, self.span.end, end);
        } else {
            let one = b.i64(1);
            let distance = b.sub(one, room);
            let start = steps_to_reach(b, -slope, distance);
            self.span.start = b.binary(BinOp::SMax, self.span.start, start);
        }
    }

    /// Keeps the longer side of the one position at which the value may equal `bound`.
    fn avoid(&mut self, b: &mut Builder, slope: i64, first: Value, bound: Value) {
        let distance = if slope > 0 { b.sub(bound, first) } else { b.sub(first, bound) };
        let position = steps_to_reach(b, slope.abs(), distance);
        let middle = b.binary_imm(BinOp::UShr, self.length, 1);
        let is_early = b.compare(Cond::SLt, position, middle);
        let after = b.binary_imm(BinOp::Add, position, 1);
        let Span { start, end } = self.span;
        let [later, earlier] =
            [b.binary(BinOp::SMax, start, after), b.binary(BinOp::SMin, end, position)];
        self.span =
            Span { start: b.select(is_early, later, start), end: b.select(is_early, end, earlier) };
    }
}

/// `distance / step`, rounded up. For a distance below zero it is zero or less.
fn steps_to_reach(b: &mut Builder, step: i64, distance: Value) -> Value {
    if step == 1 {
        return distance;
    }
    let padded = b.binary_imm(BinOp::Add, distance, step as u64 - 1);
    match (step as u64).is_power_of_two() {
        true => b.binary_imm(BinOp::SShr, padded, step.ilog2().into()),
        false => b.binary_imm(BinOp::SDiv, padded, step as u64),
    }
}
