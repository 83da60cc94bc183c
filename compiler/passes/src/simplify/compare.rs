//! Comparisons of integers and pointers.

use super::facts::Facts;
use super::{ExpressionKey, Simplifier};
use crate::edit::{inverse, split_displacement};
use zeolite_ir::Cond::*;
use zeolite_ir::*;

impl Simplifier<'_> {
    pub(super) fn integer_compare(&mut self, cond: Cond, a: Value, b: Value) -> Option<Value> {
        let ty = self.ty(a);
        if a == b {
            return Some(self.bool(matches!(cond, Eq | ULe | SLe)));
        }
        if ty == Type::Bool {
            let differ = self.binary(BinOp::Xor, a, b);
            return Some(if cond == Ne { differ } else { self.not(differ) });
        }
        if ty.space().is_some() {
            return self.pointer_compare(cond, a, b);
        }
        if let Some((p, q)) = self.as_addresses(a, b) {
            return Some(self.compare(cond, p, q));
        }
        let known = Facts::compare(cond, ty, self.facts(a), self.facts(b));
        if let Some(holds) = known.or_else(|| self.is_refuted(cond, a, b)) {
            return Some(self.bool(holds));
        }
        match (cond, self.f.as_const(a), self.f.as_const(b)) {
            // Neither can overflow: the facts would have decided such a test.
            (ULe | SLe, _, Some(bits)) => {
                Some(self.compare_imm(inverse(cond), a, bits.wrapping_add(1)))
            }
            (ULe | SLe, Some(bits), _) => {
                let below = self.constant(ty, bits.wrapping_sub(1));
                Some(self.compare(inverse(cond), below, b))
            }
            (ULt, _, Some(1)) => Some(self.compare_imm(Eq, a, 0)),
            (ULt, Some(0), _) => Some(self.compare_imm(Ne, b, 0)),
            // Vector units compare signed numbers only.
            (ULt | ULe, ..) if self.is_non_negative(a) && self.is_non_negative(b) => {
                Some(self.compare(if cond == ULt { SLt } else { SLe }, a, b))
            }
            _ => self
                .compare_choice(cond, a, b)
                .or_else(|| self.compare_narrower(cond, a, b))
                .or_else(|| self.compare_for_equality(cond, a, b)),
        }
    }

    /// The outcome, if a branch has already tested the opposite.
    fn is_refuted(&self, cond: Cond, a: Value, b: Value) -> Option<bool> {
        let args = if matches!(cond, Eq | Ne) { [a, b] } else { [b, a] };
        let key = ExpressionKey::new(
            Op::Compare(inverse(cond)),
            Type::Bool,
            FloatFlags::default(),
            &args,
        );
        self.facts(self.lookup(key)?).constant(Type::Bool).map(|opposite| opposite == 0)
    }

    /// A choice between two constants, compared with a third.
    fn compare_choice(&mut self, cond: Cond, a: Value, b: Value) -> Option<Value> {
        let test = |x, y| eval::compare(cond, self.ty(a), x, y);
        let (condition, outcomes) = match (self.f.as_const(a), self.f.as_const(b)) {
            (_, Some(bits)) => {
                self.as_choice(a).map(|(c, x, y)| (c, [test(x, bits), test(y, bits)]))?
            }
            (Some(bits), _) => {
                self.as_choice(b).map(|(c, x, y)| (c, [test(bits, x), test(bits, y)]))?
            }
            _ => return None,
        };
        let [x, y] = outcomes.map(|holds| self.bool(holds));
        Some(self.select(condition, x, y))
    }

    /// Compares in 32 bits what was extended from them, or is known to fit.
    fn compare_narrower(&mut self, cond: Cond, a: Value, b: Value) -> Option<Value> {
        let is_extended =
            |value| self.as_extension(value).is_some_and(|(_, x)| self.ty(x) == Type::I32);
        if !is_extended(a) && !is_extended(b) {
            return None;
        }
        let both_fit =
            |signed| [a, b].iter().all(|&value| self.facts(value).fits(Type::I32, signed));
        let cond = match cond {
            _ if both_fit(true) => cond,
            _ if !both_fit(false) => return None,
            SLt => ULt,
            SLe => ULe,
            _ => cond,
        };
        let [a, b] = [a, b].map(|value| self.cast(CastOp::Truncate, Type::I32, value));
        Some(self.compare(cond, a, b))
    }

    fn compare_for_equality(&mut self, cond: Cond, a: Value, b: Value) -> Option<Value> {
        let bits = self.f.as_const(b).filter(|_| matches!(cond, Eq | Ne))?;
        let (Op::Binary(op), &[x, y]) = self.f.view(a) else { return None };
        match (op, self.f.as_const(y)) {
            (BinOp::Add, Some(added)) if self.has_one_use(a) => {
                Some(self.compare_imm(cond, x, bits.wrapping_sub(added)))
            }
            (BinOp::Xor, Some(flipped)) => Some(self.compare_imm(cond, x, bits ^ flipped)),
            (BinOp::Sub | BinOp::Xor, None) if bits == 0 => Some(self.compare(cond, x, y)),
            (BinOp::SRem, Some(divisor)) if bits == 0 && divisor.is_power_of_two() => {
                let low = self.binary_imm(BinOp::And, x, divisor - 1);
                Some(self.compare(cond, low, b))
            }
            _ => None,
        }
    }

    fn pointer_compare(&mut self, cond: Cond, a: Value, b: Value) -> Option<Value> {
        if let (Some(x), Some(y)) = (self.as_generic_cast(a), self.as_generic_cast(b))
            && self.ty(x) == self.ty(y)
        {
            return Some(self.compare(cond, x, y));
        }
        if let Some(distance) = self.distance(a, b) {
            let signed = match cond {
                ULt => SLt,
                ULe => SLe,
                _ => cond,
            };
            return Some(self.compare_imm(signed, distance, 0));
        }
        let object = split_displacement(self.f, self.as_generic_cast(a).unwrap_or(a)).0;
        let is_variable = matches!(self.f.op(object), Op::Slot(_) | Op::Global(_));
        let tests_null = matches!(cond, Eq | Ne) && self.f.as_const(b) == Some(0);
        (is_variable && tests_null).then(|| self.bool(cond == Ne))
    }
}
