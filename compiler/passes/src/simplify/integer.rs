//! Integer arithmetic.

use super::Simplifier;
use super::facts::Facts;
use zeolite_ir::BinOp::*;
use zeolite_ir::*;

impl Simplifier<'_> {
    pub(super) fn integer_binary(&mut self, op: BinOp, a: Value, b: Value) -> Option<Value> {
        let ty = self.ty(a);
        if let Some(bits) = self.f.as_const(b) {
            if op.identity(ty) == Some(bits) {
                return Some(a);
            }
            if op.identity(ty).is_some()
                && let Some((x, first)) = self.as_binary_imm(op, a)
            {
                return Some(self.binary_imm(op, x, eval::binary(op, ty, first, bits)));
            }
            if let Some((condition, x, y)) = self.as_choice(a).filter(|_| self.has_one_use(a)) {
                let [x, y] = [x, y].map(|side| self.constant(ty, eval::binary(op, ty, side, bits)));
                return Some(self.select(condition, x, y));
            }
        }
        match op {
            Add => self.simplify_add(a, b),
            Sub => self.simplify_sub(a, b),
            Mul => self.simplify_mul(a, b),
            UDiv | SDiv | URem | SRem => self.simplify_division(op, a, b),
            And | Or | Xor => self.simplify_logic(op, a, b),
            Shl | UShr | SShr | RotateLeft => self.simplify_shift(op, a, b),
            UMin | UMax | SMin | SMax => self.simplify_extremum(op, a, b),
            UAddSat | SAddSat | USubSat | SSubSat => (self.f.as_const(b) == Some(0)).then_some(a),
            _ => None,
        }
    }

    fn simplify_add(&mut self, a: Value, b: Value) -> Option<Value> {
        for (x, y) in [(a, b), (b, a)] {
            if let Some(negated) = self.as_negation(x).filter(|_| self.f.as_const(y).is_none()) {
                return Some(self.binary(Sub, y, negated));
            }
            if let Some((minuend, _)) = self.as_binary(Sub, x).filter(|&(_, taken)| taken == y) {
                return Some(minuend);
            }
        }
        if let (Some(bits), Some((minuend, x))) = (self.f.as_const(b), self.as_binary(Sub, a))
            && let Some(first) = self.f.as_const(minuend)
        {
            let sum = self.constant(self.ty(a), first.wrapping_add(bits));
            return Some(self.binary(Sub, sum, x));
        }
        let ((x, first), (y, second)) = (self.as_masked(a), self.as_masked(b));
        if x == y && first & second == 0 {
            return Some(self.binary_imm(And, x, first | second));
        }
        self.as_rotation(a, b, false)
    }

    fn simplify_sub(&mut self, a: Value, b: Value) -> Option<Value> {
        let ty = self.ty(a);
        if a == b {
            return Some(self.constant(ty, 0));
        }
        if let Some(bits) = self.f.as_const(b) {
            return Some(self.binary_imm(Add, a, bits.wrapping_neg()));
        }
        if let Some((p, q)) = self.as_addresses(a, b) {
            return self.distance(p, q);
        }
        if let Some(negated) = self.as_negation(b) {
            return Some(self.binary(Add, a, negated));
        }
        if let Some(rest) = self.other_operand(Add, a, b) {
            return Some(rest);
        }
        if let Some(rest) = self.other_operand(Add, b, a) {
            return Some(self.negate(rest));
        }
        if let Some((_, taken)) = self.as_binary(Sub, b).filter(|&(minuend, _)| minuend == a) {
            return Some(taken);
        }
        let (y, second) = self.as_binary_imm(Add, b)?;
        match (self.f.as_const(a), self.as_binary_imm(Add, a)) {
            (Some(first), _) => {
                let difference = self.constant(ty, first.wrapping_sub(second));
                Some(self.binary(Sub, difference, y))
            }
            (_, Some((x, first))) if x == y => Some(self.constant(ty, first.wrapping_sub(second))),
            _ => None,
        }
    }

    /// The second operand of a commutative operation of which `known` is one.
    pub(super) fn other_operand(&self, op: BinOp, value: Value, known: Value) -> Option<Value> {
        let (a, b) = self.as_binary(op, value)?;
        (a == known).then_some(b).or((b == known).then_some(a))
    }

    fn simplify_mul(&mut self, a: Value, b: Value) -> Option<Value> {
        for (x, y) in [(a, b), (b, a)] {
            if let Some((condition, 1, 0)) = self.as_choice(y) {
                let zero = self.constant(self.ty(x), 0);
                return Some(self.select(condition, x, zero));
            }
        }
        let bits = self.f.as_const(b)?;
        if bits.is_power_of_two() {
            return Some(self.binary_imm(Shl, a, bits.ilog2().into()));
        }
        if bits == self.ty(a).mask() {
            return Some(self.negate(a));
        }
        let (x, count) = self.as_shift(Shl, a)?;
        Some(self.binary_imm(Mul, x, bits << count))
    }

    fn simplify_extremum(&mut self, op: BinOp, a: Value, b: Value) -> Option<Value> {
        let cond = if matches!(op, UMin | UMax) { Cond::ULe } else { Cond::SLe };
        let ordered =
            |x, y| Facts::compare(cond, self.ty(a), self.facts(x), self.facts(y)) == Some(true);
        let (lesser, greater) =
            [(a, b), (b, a)].into_iter().find(|&(x, y)| x == y || ordered(x, y))?;
        Some(if matches!(op, UMin | SMin) { lesser } else { greater })
    }
}
