//! Conditions in a form that can be solved for a work-item's position in its row.

use super::slopes::Slopes;
use zeolite_ir::*;

/// How deep conjunctions are taken apart.
const MAX_DEPTH: u32 = 8;

#[derive(Clone, Copy, PartialEq)]
pub enum Relation {
    Below,
    AtMost,
    Above,
    AtLeast,
    Equal,
    Unequal,
}

/// Holds where `moving` is in `relation` to `bound`, which is the same along a row.
#[derive(Clone, Copy)]
pub struct Comparison {
    pub moving: Value,
    pub slope: i64,
    pub relation: Relation,
    pub bound: Value,
    pub signed: bool,
}

#[derive(Clone, Copy)]
pub enum Condition {
    /// A `Bool` that is the same along a row has this value.
    Fixed(Value, bool),
    Moving(Comparison),
    /// The quotient is still what it was where the stretch began.
    SameQuotient(Division),
}

#[derive(Clone, Copy)]
pub struct Division {
    pub dividend: Value,
    pub slope: i64,
    pub divisor: Divisor,
}

#[derive(Clone, Copy)]
pub enum Divisor {
    /// With the instruction that gives the quotient.
    Value {
        divisor: Value,
        quotient: Value,
    },
    PowerOfTwo(u64),
}

impl Condition {
    /// That `value` is `holds`.
    pub fn of(f: &Function, slopes: &Slopes, value: Value, holds: bool) -> Option<Self> {
        use Relation::*;
        if slopes.get(value) == Some(0) {
            return Some(Self::Fixed(value, holds));
        }
        let (Op::Compare(cond), &[a, b]) = f.view(value) else { return None };
        let [from_left, from_right] = match (cond, holds) {
            (Cond::ULt | Cond::SLt, true) => [Below, Above],
            (Cond::ULt | Cond::SLt, false) => [AtLeast, AtMost],
            (Cond::ULe | Cond::SLe, true) => [AtMost, AtLeast],
            (Cond::ULe | Cond::SLe, false) => [Above, Below],
            (Cond::Eq, true) | (Cond::Ne, false) => [Equal; 2],
            (Cond::Eq, false) | (Cond::Ne, true) => [Unequal; 2],
            _ => return None,
        };
        let signed = !matches!(cond, Cond::ULt | Cond::ULe);
        let comparison = Comparison::new(slopes, a, from_left, b, signed);
        comparison.or_else(|| Comparison::new(slopes, b, from_right, a, signed)).map(Self::Moving)
    }
}

impl Comparison {
    fn new(
        slopes: &Slopes,
        moving: Value,
        relation: Relation,
        bound: Value,
        signed: bool,
    ) -> Option<Self> {
        let slope = slopes.get(moving).filter(|&slope| slope != 0)?;
        (slopes.get(bound) == Some(0)).then_some(Self { moving, slope, relation, bound, signed })
    }

    /// That a minimum or a maximum of a moving value and a bound is the moving one.
    pub fn within_bound(f: &Function, slopes: &Slopes, inst: Value) -> Option<Self> {
        let (Op::Binary(op), &[a, b]) = f.view(inst) else { return None };
        let relation = match op {
            BinOp::UMin | BinOp::SMin => Relation::AtMost,
            BinOp::UMax | BinOp::SMax => Relation::AtLeast,
            _ => return None,
        };
        let signed = matches!(op, BinOp::SMin | BinOp::SMax);
        let comparison = Self::new(slopes, a, relation, b, signed);
        comparison.or_else(|| Self::new(slopes, b, relation, a, signed))
    }
}

/// Values that must all be as listed for `value` to be `holds`, and that together make it so.
pub fn conjuncts(f: &Function, value: Value, holds: bool) -> Vec<(Value, bool)> {
    let (mut work, mut parts) = (vec![(value, holds, 0)], Vec::new());
    while let Some((value, holds, depth)) = work.pop() {
        match (f.view(value), holds) {
            _ if depth == MAX_DEPTH => parts.push((value, holds)),
            ((Op::Binary(BinOp::And), &[a, b]), true)
            | ((Op::Binary(BinOp::Or), &[a, b]), false) => {
                work.extend([(b, holds, depth + 1), (a, holds, depth + 1)]);
            }
            ((Op::Binary(BinOp::Xor), &[a, b]), _) if f.as_const(b) == Some(1) => {
                work.push((a, !holds, depth + 1));
            }
            _ => parts.push((value, holds)),
        }
    }
    parts
}
