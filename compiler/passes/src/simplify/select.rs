//! Selections, and the idioms that are written with them.

use super::Simplifier;
use zeolite_ir::BinOp::*;
use zeolite_ir::*;

impl Simplifier<'_> {
    /// An integer that is one of two constants: the condition, then its value if true and if false.
    pub(super) fn as_choice(&self, value: Value) -> Option<(Value, u64, u64)> {
        match self.f.view(value) {
            (Op::Select, &[condition, a, b]) => {
                Some((condition, self.f.as_const(a)?, self.f.as_const(b)?))
            }
            (Op::Cast(op), &[condition]) if self.ty(condition) == Type::Bool => Some((
                condition,
                if op == CastOp::SignExtend { self.ty(value).mask() } else { 1 },
                0,
            )),
            _ => None,
        }
    }

    pub(super) fn simplify_select(
        &mut self,
        condition: Value,
        a: Value,
        b: Value,
    ) -> Option<Value> {
        let ty = self.ty(a);
        if let Some(holds) = self.f.as_const(condition) {
            return Some(if holds != 0 { a } else { b });
        }
        if a == b || self.f.op(b) == Op::Undef {
            return Some(a);
        }
        if self.f.op(a) == Op::Undef {
            return Some(b);
        }
        if let Some(opposite) = self.as_not(condition) {
            return Some(self.select(opposite, b, a));
        }
        let arm = |value, index: usize| match self.f.view(value) {
            (Op::Select, args) if args[0] == condition => args[index],
            _ => value,
        };
        if (arm(a, 1), arm(b, 2)) != (a, b) {
            let (a, b) = (arm(a, 1), arm(b, 2));
            return Some(self.select(condition, a, b));
        }
        match ty {
            Type::Bool => self.select_truth(condition, a, b),
            Type::Ptr(_) => {
                let [x, y] = [a, b].map(|arm| match (ty, self.f.as_const(arm)) {
                    (Type::Ptr(Space::Generic), Some(0)) => {
                        Some(self.constant(Type::Ptr(Space::Global), 0))
                    }
                    _ => self.as_generic_cast(arm),
                });
                let (x, y) = (x?, y?);
                let specific = (self.ty(x) == self.ty(y)).then(|| self.select(condition, x, y))?;
                Some(self.cast(CastOp::Space, ty, specific))
            }
            _ => self
                .select_extension(condition, a, b)
                .or_else(|| self.select_idiom(condition, a, b)),
        }
    }

    fn select_truth(&mut self, condition: Value, a: Value, b: Value) -> Option<Value> {
        let known =
            |value, here| if value == condition { Some(here) } else { self.f.as_const(value) };
        let (op, inverted, other) = match (known(a, 1), known(b, 0)) {
            (_, Some(0)) => (And, false, a),
            (Some(1), _) => (Or, false, b),
            (Some(_), _) => (And, true, b),
            (_, Some(_)) => (Or, true, a),
            _ => return None,
        };
        let condition = if inverted { self.not(condition) } else { condition };
        Some(self.binary(op, condition, other))
    }

    fn select_extension(&mut self, condition: Value, a: Value, b: Value) -> Option<Value> {
        let ty = self.ty(a);
        let (set, inverted) = match (self.f.as_const(a)?, self.f.as_const(b)?) {
            (set, 0) => (set, false),
            (0, set) => (set, true),
            _ => return None,
        };
        let op = match set {
            _ if !ty.is_int() => return None,
            1 => CastOp::ZeroExtend,
            _ if set == ty.mask() => CastOp::SignExtend,
            _ => return None,
        };
        let condition = if inverted { self.not(condition) } else { condition };
        Some(self.cast(op, ty, condition))
    }

    /// Minimum, maximum and absolute value.
    fn select_idiom(&mut self, condition: Value, a: Value, b: Value) -> Option<Value> {
        let (Op::Compare(cond), &[x, y]) = self.f.view(condition) else { return None };
        let ty = self.ty(a);
        if self.ty(x) != ty {
            return None;
        }
        let (least, greatest) = match cond {
            Cond::Eq | Cond::Ne if (a, b) == (x, y) || (a, b) == (y, x) => {
                return Some(if cond == Cond::Eq { b } else { a });
            }
            Cond::ULt | Cond::ULe => (UMin, UMax),
            Cond::SLt | Cond::SLe => (SMin, SMax),
            Cond::FLt | Cond::FLe if self.flags.relaxed => (FMin, FMax),
            _ => return None,
        };
        // `x < 8` is also `x <= 7`, and `7 < y` is also `8 <= y`.
        let number = |value| match cond {
            Cond::SLt => self.f.as_signed(value).map(i128::from),
            Cond::ULt => self.f.as_const(value).map(i128::from),
            _ => None,
        };
        let is_near = |arm, side, step| {
            arm == side || number(arm).is_some_and(|n| Some(n - step) == number(side))
        };
        let pairs =
            |low, high| (low == x && is_near(high, y, -1)) || (high == y && is_near(low, x, 1));
        if pairs(a, b) {
            return Some(self.binary(least, a, b));
        }
        if pairs(b, a) {
            return Some(self.binary(greatest, a, b));
        }
        let negates = |arm, of| self.as_negation(arm) == Some(of);
        let magnitude_of = match (cond, self.f.as_signed(x), self.f.as_signed(y)) {
            (Cond::SLt, _, Some(0 | 1)) if b == x && negates(a, x) => x,
            (Cond::SLt, Some(-1 | 0), _) if a == y && negates(b, y) => y,
            _ => return None,
        };
        Some(self.unary(UnOp::Abs, magnitude_of))
    }
}
