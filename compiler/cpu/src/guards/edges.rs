//! Recognises the code that only the work-items at the edges of a grid need. A wrong guess costs
//! speed, since the vectors that it fails for take the masked copy of the region.

use super::conditions::{Comparison, Condition, Division, Divisor, Relation, conjuncts};
use super::{Assumption, Branch, Outcome, Slopes};
use crate::address;
use zeolite_ir::analysis::Cfg;
use zeolite_ir::*;

/// A stencil reaches no further than this.
const MAX_RADIUS: i64 = 8;
/// The vectors in a row that is mostly away from its ends.
const LONG_ROW: u64 = 4;

pub struct Edges<'f> {
    f: &'f Function,
    /// The values that addresses are computed from.
    indices: EntitySet<Value>,
    /// The values that depend on the group's place in the grid.
    global: EntitySet<Value>,
    /// Otherwise most vectors are at an edge of their group.
    has_long_rows: bool,
    lanes: u64,
}

impl<'f> Edges<'f> {
    pub fn new(f: &'f Function, cfg: &Cfg, lanes: u64, row_length: u64) -> Self {
        let (indices, mut global) = (address::index_values(f, cfg), EntitySet::new());
        for inst in cfg.insts(f) {
            if matches!(f.op(inst), Op::Builtin(Builtin::GlobalId(_) | Builtin::GroupId(_)))
                || f.args(inst).iter().any(|&arg| global.contains(arg))
            {
                global.insert(inst);
            }
        }
        Self { f, indices, global, has_long_rows: row_length >= LONG_ROW * lanes, lanes }
    }

    /// The conditions that lead a branch the way that most work-items go.
    pub(super) fn away_from_edge(&self, slopes: &Slopes, branch: &Branch) -> Vec<(Value, bool)> {
        let usual_parts = |holds: bool| {
            let mut usual = Vec::new();
            for (value, part_holds) in conjuncts(self.f, branch.condition, holds) {
                if let Some(Condition::Moving(comparison)) =
                    Condition::of(self.f, slopes, value, part_holds)
                {
                    let is_usual = self.excludes_edge(comparison)
                        || holds == branch.holds && self.is_below_size(comparison);
                    usual.push(is_usual.then_some((value, part_holds))?);
                }
            }
            Some(usual).filter(|usual| !usual.is_empty())
        };
        usual_parts(branch.holds).or_else(|| usual_parts(!branch.holds)).unwrap_or_default()
    }

    /// Takes a clamped or wrapped index for the plain one.
    pub fn unclamped(&self, slopes: &Slopes, value: Value) -> Option<Assumption> {
        if !self.indices.contains(value) {
            return None;
        }
        let (comparison, operand) = match self.f.view(value) {
            (Op::Select, &[condition, yes, no]) => {
                let rises = |arm| slopes.get(arm).is_some_and(|slope| slope > 0);
                let side = |(holds, arm, other): (bool, Value, Value)| {
                    let Condition::Moving(comparison) =
                        Condition::of(self.f, slopes, condition, holds)?
                    else {
                        return None;
                    };
                    let is_usual = !rises(other)
                        || self.excludes_edge(comparison)
                        || self.is_below_size(comparison);
                    (rises(arm) && is_usual && comparison.relation != Relation::Equal)
                        .then_some((comparison, arm))
                };
                [(true, yes, no), (false, no, yes)].into_iter().find_map(side)?
            }
            _ => Comparison::within_bound(self.f, slopes, value).map(|c| (c, c.moving))?,
        };
        let (outcome, condition) = (Outcome::Operand(operand), Condition::Moving(comparison));
        self.has_interior(comparison).then_some(Assumption { value, outcome, condition })
    }

    /// Takes `id / width` to be fixed and `id % width` to rise, as they do within each row of a grid
    /// that has been flattened.
    pub fn within_row(&self, slopes: &Slopes, value: Value) -> Option<Assumption> {
        let (Op::Binary(op), &[dividend, second]) = self.f.view(value) else { return None };
        let slope = slopes.get(dividend).filter(|&slope| slope > 0)?;
        let spans = |width: u64, vectors: u64| width / slope as u64 >= vectors * self.lanes;
        let (divisor, outcome) = match (op, self.f.as_const(second)) {
            _ if slopes.get(second) != Some(0) || !self.global.contains(dividend) => return None,
            (BinOp::UDiv | BinOp::SDiv, width) if width.is_none_or(|width| spans(width, 2)) => {
                (Divisor::Value { divisor: second, quotient: value }, Outcome::Fixed)
            }
            // These are cheap in vectors, and keep their strides. Only the tests of them gain.
            (BinOp::UShr, Some(count @ ..31)) if spans(1 << count, 8) => {
                (Divisor::PowerOfTwo(1 << count), Outcome::Fixed)
            }
            (BinOp::And, Some(mask @ ..0x4000_0000))
                if (mask + 1).is_power_of_two() && spans(mask + 1, 8) =>
            {
                (Divisor::PowerOfTwo(mask + 1), Outcome::LowBits(dividend))
            }
            _ => return None,
        };
        let condition = Condition::SameQuotient(Division { dividend, slope, divisor });
        Some(Assumption { value, outcome, condition })
    }

    fn has_interior(&self, comparison: Comparison) -> bool {
        self.has_long_rows || self.global.contains(comparison.moving)
    }

    /// As `x != n` and `x > 1` do.
    fn excludes_edge(&self, comparison: Comparison) -> bool {
        let is_near = |bound| (-MAX_RADIUS..=MAX_RADIUS).contains(&bound);
        let excludes = match comparison.relation {
            Relation::Unequal => true,
            Relation::Above | Relation::AtLeast => {
                comparison.slope > 0 && self.f.as_signed(comparison.bound).is_some_and(is_near)
            }
            _ => false,
        };
        excludes && self.has_interior(comparison)
    }

    /// As `x < width` is, for a global `x`.
    fn is_below_size(&self, comparison: Comparison) -> bool {
        matches!(comparison.relation, Relation::Below | Relation::AtMost)
            && comparison.slope > 0
            && self.global.contains(comparison.moving)
            && self.f.as_signed(comparison.bound).is_none_or(|bound| bound > MAX_RADIUS)
    }
}
