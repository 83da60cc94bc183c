//! Conversions.

use super::Simplifier;
use zeolite_ir::CastOp::*;
use zeolite_ir::*;

/// How many operations a truncation is moved through.
const MAX_NARROWING_DEPTH: u32 = 4;

impl Simplifier<'_> {
    pub(super) fn simplify_cast(&mut self, op: CastOp, ty: Type, a: Value) -> Option<Value> {
        if self.ty(a) == ty {
            return Some(a);
        }
        if let (Op::Select, Some((condition, x, y))) = (self.f.op(a), self.as_choice(a)) {
            let [x, y] = [x, y].map(|bits| {
                let side = self.constant(self.ty(a), bits);
                self.cast(op, ty, side)
            });
            return Some(self.select(condition, x, y));
        }
        match op {
            Truncate => self.simplify_truncation(ty, a),
            ZeroExtend | SignExtend => self.simplify_extension(op, ty, a),
            Bits => {
                let Some(x) = self.as_cast(Bits, a) else { return self.pointer_from_host(ty, a) };
                let between_spaces = ty.space().is_some() && self.ty(x).space().is_some();
                let is_cast = ty.is_int() || self.ty(x).is_int();
                (self.ty(x) == ty || (is_cast && !between_spaces)).then(|| self.cast(Bits, ty, x))
            }
            Space => self.as_cast(Space, a).filter(|&x| self.ty(x) == ty),
            FloatResize => self.float_resize(ty, a),
            SignedToFloat | UnsignedToFloat => self.integer_to_float(op, ty, a),
            FloatToSigned | FloatToUnsigned => {
                let x = self.as_widened_float(a)?;
                (self.ty(x) != Type::F16).then(|| self.cast(op, ty, x))
            }
        }
    }

    /// Signed 32-bit integers are the ones that every device converts in one step.
    fn integer_to_float(&mut self, op: CastOp, ty: Type, a: Value) -> Option<Value> {
        let signed = op == SignedToFloat || self.is_non_negative(a);
        if self.ty(a) == Type::I64 && self.facts(a).fits(Type::I32, signed) {
            let narrow = self.cast(Truncate, Type::I32, a);
            return Some(self.cast(op, ty, narrow));
        }
        (op == UnsignedToFloat && signed).then(|| self.cast(SignedToFloat, ty, a))
    }

    fn simplify_extension(&mut self, op: CastOp, ty: Type, a: Value) -> Option<Value> {
        if let Some((inner, x)) = self.as_extension(a)
            && (inner == op || inner == ZeroExtend)
        {
            return Some(self.cast(inner, ty, x));
        }
        if let Some(x) = self.as_cast(Truncate, a) {
            if self.facts(x).fits(self.ty(a), op == SignExtend) {
                return Some(self.resize(op, ty, x));
            }
            if op == ZeroExtend && self.ty(x) == ty && self.ty(a) != Type::I32 {
                return Some(self.binary_imm(BinOp::And, x, self.ty(a).mask()));
            }
        }
        // Of two equal extensions, indices take the signed one, as gathers do.
        let is_index = (op, self.ty(a)) == (ZeroExtend, Type::I32) && self.is_non_negative(a);
        is_index.then(|| self.cast(SignExtend, ty, a))
    }

    fn simplify_truncation(&mut self, ty: Type, a: Value) -> Option<Value> {
        if let Some(x) =
            self.as_cast(Truncate, a).or_else(|| self.without_unused_parts(a, ty.mask()))
        {
            return Some(self.cast(Truncate, ty, x));
        }
        if let Some((op, x)) = self.as_extension(a) {
            return Some(self.resize(op, ty, x));
        }
        // Arithmetic on 64 bits costs two to several times that on 32; below 32 nothing is gained.
        if ty != Type::I32 || !self.narrows(a, 0) {
            return None;
        }
        let (Op::Binary(op), &[x, y]) = self.f.view(a) else { return None };
        let [x, y] = [x, y].map(|value| self.cast(Truncate, ty, value));
        Some(self.binary(op, x, y))
    }

    /// Whether the low 32 bits of a 64-bit value are better computed by themselves.
    fn narrows(&self, value: Value, depth: u32) -> bool {
        use BinOp::*;
        let (Op::Binary(op), &[a, b]) = self.f.view(value) else {
            return matches!(
                self.f.op(value),
                Op::Const(_) | Op::Builtin(_) | Op::Cast(ZeroExtend | SignExtend)
            );
        };
        let short_count = self.f.as_const(b).is_some_and(|count| count < 32);
        let keeps_low_bits = match op {
            Add | Sub | Mul | And | Or | Xor => true,
            Shl => short_count,
            UShr => short_count && self.facts(a).fits(Type::I32, false),
            _ => false,
        };
        keeps_low_bits
            && depth < MAX_NARROWING_DEPTH
            && self.has_one_use(value)
            && [a, b]
                .iter()
                .any(|&side| self.f.as_const(side).is_none() && self.narrows(side, depth + 1))
    }
}
