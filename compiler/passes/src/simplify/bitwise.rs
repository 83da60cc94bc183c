//! Logic, shifts and rotations.

use super::Simplifier;
use crate::edit::inverse;
use zeolite_ir::BinOp::*;
use zeolite_ir::*;

impl Simplifier<'_> {
    pub(super) fn simplify_logic(&mut self, op: BinOp, a: Value, b: Value) -> Option<Value> {
        let ty = self.ty(a);
        if a == b {
            return Some(if op == Xor { self.constant(ty, 0) } else { a });
        }
        if let Some(bits) = self.f.as_const(b) {
            return self.logic_with_constant(op, a, bits);
        }
        for (x, y) in [(a, b), (b, a)] {
            if self.as_not(x) == Some(y) {
                return Some(self.constant(ty, if op == And { 0 } else { u64::MAX }));
            }
            if let Some(rest) = self.other_operand(op, x, y) {
                return Some(if op == Xor { rest } else { x });
            }
            if op != Xor && self.other_operand(if op == And { Or } else { And }, x, y).is_some() {
                return Some(y);
            }
        }
        if let (Some((kind, x)), Some((other_kind, y))) =
            (self.as_extension(a), self.as_extension(b))
            && (kind, self.ty(x), self.ty(y)) == (other_kind, Type::Bool, Type::Bool)
        {
            let narrow = self.binary(op, x, y);
            return Some(self.cast(kind, ty, narrow));
        }
        if op == And {
            return None;
        }
        let ((x, first), (y, second)) = (self.as_masked(a), self.as_masked(b));
        if x == y {
            return Some(self.binary_imm(And, x, eval::binary(op, ty, first, second)));
        }
        self.as_rotation(a, b, op == Or).or_else(|| self.as_bitwise_choice(a, b))
    }

    /// A value as another one and the bits of it that are kept.
    pub(super) fn as_masked(&self, value: Value) -> (Value, u64) {
        self.as_binary_imm(And, value).unwrap_or((value, self.ty(value).mask()))
    }

    /// `x & m | y & !m`, where `m` is all ones or all zeros.
    fn as_bitwise_choice(&mut self, a: Value, b: Value) -> Option<Value> {
        let (condition, x, y) = [(a, b), (b, a)].into_iter().find_map(|(kept, dropped)| {
            let ((p, q), (r, s)) = (self.as_binary(And, kept)?, self.as_binary(And, dropped)?);
            [(p, q), (q, p)].into_iter().find_map(|(mask, x)| {
                let condition = self.as_cast(CastOp::SignExtend, mask)?;
                let (_, y) =
                    [(r, s), (s, r)].into_iter().find(|&(m, _)| self.as_not(m) == Some(mask))?;
                (self.ty(condition) == Type::Bool).then_some((condition, x, y))
            })
        })?;
        Some(self.select(condition, x, y))
    }

    fn logic_with_constant(&mut self, op: BinOp, a: Value, bits: u64) -> Option<Value> {
        let (ty, facts) = (self.ty(a), self.facts(a));
        match op {
            And if (bits | facts.zeros) == ty.mask() => Some(a),
            Or if bits & !facts.ones == 0 => Some(a),
            And | Or if ty == Type::Bool => Some(self.constant(ty, bits)),
            And if bits == 1
                && let Some((x, count)) = self.as_shift(SShr, a)
                && count + 1 == ty.bits().into() =>
            {
                Some(self.binary_imm(UShr, x, count))
            }
            And => {
                let x = self.without_unused_parts(a, bits)?;
                Some(self.binary_imm(And, x, bits))
            }
            Xor => match self.f.view(a) {
                (Op::Compare(Cond::FEq), &[x, y]) => Some(self.compare(Cond::FNe, x, y)),
                (Op::Compare(Cond::FNe), &[x, y]) => Some(self.compare(Cond::FEq, x, y)),
                (Op::Compare(cond), &[x, y]) if !cond.is_float() => {
                    Some(self.compare(inverse(cond), y, x))
                }
                _ => None,
            },
            _ => None,
        }
    }

    /// A simpler value that agrees with this one in the `wanted` bits.
    pub(super) fn without_unused_parts(&mut self, value: Value, wanted: u64) -> Option<Value> {
        let Some((x, count)) = self.as_shift(UShr, value) else {
            return self.needed_operand(value, wanted);
        };
        let x = self.needed_operand(x, wanted << count & self.ty(x).mask())?;
        Some(self.binary_imm(UShr, x, count))
    }

    /// The operand that alone decides the `wanted` bits.
    fn needed_operand(&self, value: Value, wanted: u64) -> Option<Value> {
        let (Op::Binary(op), &[a, b]) = self.f.view(value) else { return None };
        let with_carries = u64::MAX.checked_shr(wanted.leading_zeros()).unwrap_or(0);
        let is_neutral = |side: Value| match op {
            Or | Xor => wanted & !self.facts(side).zeros == 0,
            And => wanted & !self.facts(side).ones == 0,
            Add => with_carries & !self.facts(side).zeros == 0,
            _ => false,
        };
        is_neutral(b).then_some(a).or_else(|| is_neutral(a).then_some(b))
    }

    /// A shift by a constant, which is below the width.
    pub(super) fn as_shift(&self, op: BinOp, value: Value) -> Option<(Value, u64)> {
        self.as_binary_imm(op, value).map(|(x, count)| (x, count % u64::from(self.ty(x).bits())))
    }

    /// Joins the two halves of a rotation. Only `Or` gives the right answer for a count of zero.
    pub(super) fn as_rotation(&mut self, a: Value, b: Value, any_count: bool) -> Option<Value> {
        let width = u64::from(self.ty(a).bits());
        let (x, count) = [(a, b), (b, a)].into_iter().find_map(|(high, low)| {
            let ((x, left), (y, right)) = (self.as_binary(Shl, high)?, self.as_binary(UShr, low)?);
            let is_rest = |part, of| {
                self.as_binary(Sub, part).is_some_and(|(whole, taken)| {
                    taken == of && self.f.as_const(whole).is_some_and(|whole| whole % width == 0)
                })
            };
            let complementary = match (self.f.as_const(left), self.f.as_const(right)) {
                (Some(left), Some(right)) => left % width + right % width == width,
                _ => any_count && (is_rest(left, right) || is_rest(right, left)),
            };
            (x == y && complementary).then_some((x, left))
        })?;
        Some(self.binary(RotateLeft, x, count))
    }

    pub(super) fn simplify_shift(&mut self, op: BinOp, a: Value, b: Value) -> Option<Value> {
        let ty = self.ty(a);
        let width = u64::from(ty.bits());
        if op == SShr && self.is_non_negative(a) {
            return Some(self.binary(UShr, a, b));
        }
        let Some(count) = self.f.as_const(b) else {
            let count = self.without_unused_parts(b, width - 1)?;
            return Some(self.binary(op, a, count));
        };
        if count >= width {
            return Some(self.binary_imm(op, a, count % width));
        }
        if count == 0 {
            return Some(a);
        }
        if let Some((x, first)) = self.as_shift(op, a) {
            return Some(match op {
                Shl | UShr if first + count >= width => self.constant(ty, 0),
                SShr => self.binary_imm(op, x, (first + count).min(width - 1)),
                _ => self.binary_imm(op, x, first + count),
            });
        }
        let wanted = match op {
            Shl => ty.mask() >> count,
            RotateLeft => ty.mask(),
            _ => ty.mask() << count & ty.mask(),
        };
        if let Some(x) = self.without_unused_parts(a, wanted) {
            return Some(self.binary(op, x, b));
        }
        match op {
            Shl => self.shift_left(a, count),
            UShr => {
                let (x, _) = self.as_shift(Shl, a).filter(|&(_, first)| first == count)?;
                Some(self.binary_imm(And, x, ty.mask() >> count))
            }
            SShr => {
                let (x, _) = self.as_shift(Shl, a).filter(|&(_, first)| first == count)?;
                let (facts, limit) = (self.facts(x), (ty.mask() >> 1 >> count) as i64);
                if facts.min >= !limit && facts.max <= limit {
                    return Some(x);
                }
                let narrow = self.cast(CastOp::Truncate, Type::int((width - count) as u32)?, x);
                Some(self.cast(CastOp::SignExtend, ty, narrow))
            }
            _ => None,
        }
    }

    fn shift_left(&mut self, a: Value, count: u64) -> Option<Value> {
        if let Some((x, factor)) = self.as_binary_imm(Mul, a) {
            return Some(self.binary_imm(Mul, x, factor << count));
        }
        // A field that is taken out and put back in its place.
        let (field, mask) = self.as_masked(a);
        let (x, first) = self.as_shift(UShr, field).or_else(|| self.as_shift(SShr, field))?;
        (first == count).then(|| self.binary_imm(And, x, mask << count))
    }
}
