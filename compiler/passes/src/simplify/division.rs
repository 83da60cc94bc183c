//! Division by constants, after Granlund and Montgomery.

use super::{Simplifier, Stage};
use crate::edit::is_formula_of;
use zeolite_ir::BinOp::*;
use zeolite_ir::*;

const MIN_ROW_LENGTH: i64 = 32;

impl Simplifier<'_> {
    pub(super) fn simplify_division(&mut self, op: BinOp, a: Value, b: Value) -> Option<Value> {
        let (ty, is_remainder) = (self.ty(a), matches!(op, URem | SRem));
        // Other compilers fold this too, so programs get away with a zero divisor here.
        if self.f.as_const(a) == Some(0) {
            return Some(a);
        }
        let signed = matches!(op, SDiv | SRem);
        if signed && self.is_non_negative(a) && self.is_non_negative(b) {
            return Some(self.binary(if is_remainder { URem } else { UDiv }, a, b));
        }
        if !signed && self.facts(a).unsigned(ty).1 < self.facts(b).unsigned(ty).0 {
            return Some(if is_remainder { a } else { self.constant(ty, 0) });
        }
        let Some(divisor) = self.f.as_const(b) else { return self.divide_by_variable(op, a, b) };
        if divisor == 0 {
            return None;
        }
        if !signed && divisor.is_power_of_two() {
            return Some(if is_remainder {
                self.binary_imm(And, a, divisor - 1)
            } else {
                self.binary_imm(UShr, a, divisor.ilog2().into())
            });
        }
        if self.stage == Stage::Early && divisor != 1 {
            return None;
        }
        if self.splits_grid_into_rows(a, ty.signed(divisor)) {
            return self.divide_by_variable(op, a, b);
        }
        let quotient = if signed {
            self.signed_quotient(a, ty.signed(divisor))
        } else {
            self.unsigned_quotient(a, divisor)
        };
        Some(if is_remainder { self.remainder(a, b, quotient) } else { quotient })
    }

    /// The CPU back end finds the runs of work-items that share such a quotient, so it stays whole.
    fn splits_grid_into_rows(&self, dividend: Value, divisor: i64) -> bool {
        let is_of = |builtin| is_formula_of(self.f, dividend, builtin);
        self.config.is_tuned_for_cpu()
            && divisor >= MIN_ROW_LENGTH
            && self.ty(dividend).bits() >= 32
            && (is_of(Builtin::GlobalId(0))
                || is_of(Builtin::GroupId(0)) && is_of(Builtin::LocalId(0)))
    }

    pub(super) fn has_one_bit_at_most(&self, value: Value) -> bool {
        const MAX_SHIFTS: usize = 4;
        let shifted = |&value: &Value| match self.f.view(value) {
            (Op::Binary(Shl | UShr) | Op::Cast(CastOp::ZeroExtend | CastOp::Truncate), args) => {
                Some(args[0])
            }
            _ => None,
        };
        std::iter::successors(Some(value), shifted).take(MAX_SHIFTS).any(|source| {
            self.doubling.contains(source)
                || self.f.as_const(source).is_some_and(u64::is_power_of_two)
        })
    }

    pub(super) fn is_shift_of(&self, value: Value, source: Value) -> bool {
        matches!(self.f.view(value), (Op::Binary(Shl | UShr), &[a, _]) if a == source)
    }

    fn remainder(&mut self, a: Value, b: Value, quotient: Value) -> Value {
        let multiple = self.binary(Mul, quotient, b);
        self.binary(Sub, a, multiple)
    }

    fn divide_by_variable(&mut self, op: BinOp, a: Value, b: Value) -> Option<Value> {
        let ty = self.ty(a);
        // Division by zero may give anything.
        if self.has_one_bit_at_most(b) && (matches!(op, UDiv | URem) || self.is_non_negative(a)) {
            if matches!(op, URem | SRem) {
                let mask = self.binary_imm(Add, b, u64::MAX);
                return Some(self.binary(And, a, mask));
            }
            let count = match self.as_binary(Shl, b) {
                Some((one, count)) if self.f.as_const(one) == Some(1) => count,
                _ => self.emit(Op::Unary(UnOp::TrailingZeros), ty, &[b]),
            };
            return Some(self.binary(UShr, a, count));
        }
        // Every device divides 32 bits several times as fast as 64.
        let is_narrow = |value| self.facts(value).fits(Type::I32, false);
        if ty == Type::I64 && matches!(op, UDiv | URem) && is_narrow(a) && is_narrow(b) {
            let [a, b] = [a, b].map(|value| self.cast(CastOp::Truncate, Type::I32, value));
            let narrow = self.binary(op, a, b);
            return Some(self.cast(CastOp::ZeroExtend, ty, narrow));
        }
        // One division serves for quotient and remainder.
        let division = match (op, self.stage) {
            (URem, Stage::Late) => UDiv,
            (SRem, Stage::Late) => SDiv,
            _ => return None,
        };
        let quotient = self.binary(division, a, b);
        Some(self.remainder(a, b, quotient))
    }

    fn unsigned_quotient(&mut self, a: Value, divisor: u64) -> Value {
        let ty = self.ty(a);
        let (width, most) = (ty.bits(), u128::from(self.facts(a).unsigned(ty).1));
        if ty == Type::I64 && most <= u32::MAX.into() && divisor <= u32::MAX.into() {
            let narrow = self.cast(CastOp::Truncate, Type::I32, a);
            let quotient = self.binary_imm(UDiv, narrow, divisor);
            return self.cast(CastOp::ZeroExtend, ty, quotient);
        }
        if divisor > ty.mask() >> 1 {
            let is_below = self.compare_imm(Cond::ULt, a, divisor);
            let reaches = self.not(is_below);
            return self.cast(CastOp::ZeroExtend, ty, reaches);
        }
        // `a * factor >> shift` is exact while `a` times the factor's excess stays below `1 << shift`.
        let (wide, log) = (u128::from(divisor), divisor.next_power_of_two().ilog2());
        for shift in 1..width + log {
            let factor = (1u128 << shift).div_ceil(wide);
            if (factor * wide - (1 << shift)) * most >= 1 << shift {
                continue;
            }
            if shift < width && factor * most <= ty.mask().into() {
                let product = self.binary_imm(Mul, a, factor as u64);
                return self.binary_imm(UShr, product, shift.into());
            }
            if shift >= width {
                let high = self.binary_imm(UMulHigh, a, factor as u64);
                return self.binary_imm(UShr, high, (shift - width).into());
            }
        }
        // The factor needs one bit more than the type has; that bit is added by hand.
        let factor = (1u128 << (width + log)).div_ceil(wide);
        let high = self.binary_imm(UMulHigh, a, factor as u64);
        let rest = self.binary(Sub, a, high);
        let half = self.binary_imm(UShr, rest, 1);
        let sum = self.binary(Add, half, high);
        self.binary_imm(UShr, sum, (log - 1).into())
    }

    fn signed_quotient(&mut self, a: Value, divisor: i64) -> Value {
        let (width, magnitude) = (self.ty(a).bits(), divisor.unsigned_abs());
        let log = magnitude.next_power_of_two().ilog2();
        let sign = self.binary_imm(SShr, a, (width - 1).into());
        let quotient = if self.facts(a).trailing_zeros() >= log && magnitude.is_power_of_two() {
            self.binary_imm(SShr, a, log.into())
        } else if magnitude.is_power_of_two() {
            let bias = self.binary_imm(And, sign, magnitude - 1);
            let biased = self.binary(Add, a, bias);
            self.binary_imm(SShr, biased, log.into())
        } else {
            let wide = u128::from(magnitude);
            let factor = |shift: u32| (1u128 << (width + shift)).div_ceil(wide);
            let is_exact =
                |&shift: &u32| factor(shift) * wide - (1 << (width + shift)) <= 2 << shift;
            let shift = (0..log).find(is_exact).unwrap_or(log - 1);
            let mut high = self.binary_imm(SMulHigh, a, factor(shift) as u64);
            if factor(shift) >> (width - 1) != 0 {
                high = self.binary(Add, high, a);
            }
            let floor = self.binary_imm(SShr, high, shift.into());
            self.binary(Sub, floor, sign)
        };
        if divisor < 0 { self.negate(quotient) } else { quotient }
    }
}
