//! Floating point. A rule is exact, but for the payload of a NaN, unless it checks a flag.

use super::Simplifier;
use zeolite_ir::BinOp::*;
use zeolite_ir::UnOp::*;
use zeolite_ir::*;

impl Simplifier<'_> {
    fn as_float(&self, value: Value) -> Option<f64> {
        self.f.as_const(value).map(|bits| eval::float_value(self.ty(value), bits))
    }

    /// Whether adding it changes nothing: `-0.0 + 0.0` is `0.0`.
    fn is_neutral_addend(&self, value: Value) -> bool {
        self.as_float(value)
            .is_some_and(|x| x == 0.0 && (x.is_sign_negative() || self.flags.relaxed))
    }

    pub(super) fn float_unary(&mut self, op: UnOp, a: Value) -> Option<Value> {
        let (Op::Unary(inner), &[x]) = self.f.view(a) else { return None };
        match (op, inner) {
            (FNeg, FNeg) => Some(x),
            (FAbs, FNeg | FAbs) => Some(self.unary(FAbs, x)),
            (Floor | Ceil | Trunc | Round, Floor | Ceil | Trunc | Round) => Some(a),
            _ => None,
        }
    }

    pub(super) fn float_binary(&mut self, op: BinOp, a: Value, b: Value) -> Option<Value> {
        let ty = self.ty(a);
        let (minus_a, minus_b) = (self.as_unary(FNeg, a), self.as_unary(FNeg, b));
        match (op, self.as_float(b)) {
            (FAdd, _) if self.is_neutral_addend(b) => Some(a),
            (FSub, _) if self.is_neutral_addend(a) => Some(self.unary(FNeg, b)),
            (FSub, Some(number)) if !number.is_nan() => {
                Some(self.binary_imm(FAdd, a, eval::float_bits(ty, -number)))
            }
            (FMul | FDiv, Some(1.0)) => Some(a),
            (FMul | FDiv, Some(-1.0)) => Some(self.unary(FNeg, a)),
            (FMul, Some(0.0)) if self.flags.relaxed => Some(b),
            (FDiv, Some(divisor)) => {
                let bits = self.reciprocal(ty, divisor)?;
                Some(self.binary_imm(FMul, a, bits))
            }
            (FMin | FMax | CopySign, _) if a == b => Some(a),
            (FAdd | FMul, Some(_)) if self.flags.relaxed => {
                let (x, first) =
                    self.as_binary_imm(op, a).filter(|_| self.f.values[a].flags.relaxed)?;
                let both = eval::binary(op, ty, first, self.f.as_const(b)?);
                is_normal(ty, both).then(|| self.binary_imm(op, x, both))
            }
            _ => match (op, minus_a, minus_b) {
                (FAdd, _, Some(y)) => Some(self.binary(FSub, a, y)),
                (FAdd, Some(x), _) => Some(self.binary(FSub, b, x)),
                (FSub, _, Some(y)) => Some(self.binary(FAdd, a, y)),
                (FMul | FDiv, Some(x), Some(y)) => Some(self.binary(op, x, y)),
                _ => None,
            },
        }
    }

    /// The factor that may stand for a divisor: exact for a power of two, else within 1.5 ulp.
    fn reciprocal(&self, ty: Type, divisor: f64) -> Option<u64> {
        let bits = eval::float_bits(ty, divisor.recip());
        let exact = divisor.to_bits().trailing_zeros() >= f64::MANTISSA_DIGITS - 1;
        (is_normal(ty, bits) && (exact || self.flags.relaxed)).then_some(bits)
    }

    pub(super) fn float_fma(&mut self, a: Value, b: Value, c: Value) -> Option<Value> {
        let (op, x, y) = match self.as_float(b) {
            Some(0.0) if self.flags.relaxed => return Some(c),
            Some(1.0) => (FAdd, a, c),
            Some(-1.0) => (FSub, c, a),
            _ if self.is_neutral_addend(c) => (FMul, a, b),
            _ => return None,
        };
        // The result was rounded here, and must not be fused with a neighbour instead.
        let flags = self.flags;
        self.flags.contract = false;
        let result = self.binary(op, x, y);
        self.flags = flags;
        Some(result)
    }

    pub(super) fn as_widened_float(&self, value: Value) -> Option<Value> {
        self.as_cast(CastOp::FloatResize, value)
            .filter(|&x| self.ty(x).bits() < self.ty(value).bits())
    }

    /// The `F32` that has exactly the value of an `F64`.
    fn as_single(&mut self, value: Value) -> Option<Value> {
        match self.as_float(value) {
            _ if self.ty(value) != Type::F64 => None,
            Some(number) => {
                let bits = eval::float_bits(Type::F32, number);
                (eval::float_value(Type::F32, bits) == number)
                    .then(|| self.constant(Type::F32, bits))
            }
            None => self.as_widened_float(value).filter(|&x| self.ty(x) == Type::F32),
        }
    }

    /// Undoes the promotion to `double` that a literal such as `0.5` causes. One operation rounds
    /// to the same `float` either way.
    pub(super) fn float_resize(&mut self, ty: Type, a: Value) -> Option<Value> {
        if let Some(x) = self.as_widened_float(a) {
            return Some(self.cast(CastOp::FloatResize, ty, x));
        }
        let (Op::Binary(op), &[x, y]) = self.f.view(a) else { return None };
        if !self.config.may_change_floats && Op::Binary(op).is_estimate(self.f.values[a].flags) {
            return None;
        }
        let (x, y) = (self.as_single(x).filter(|_| ty == Type::F32)?, self.as_single(y)?);
        let flags = std::mem::take(&mut self.flags);
        let result = self.binary(op, x, y);
        self.flags = flags;
        Some(result)
    }

    pub(super) fn float_compare(&mut self, cond: Cond, a: Value, b: Value) -> Option<Value> {
        if cond == Cond::FUnordered && self.as_float(b).is_some_and(|number| !number.is_nan()) {
            return Some(self.compare(cond, a, a));
        }
        let (x, y) = (self.as_single(a)?, self.as_single(b)?);
        Some(self.compare(cond, x, y))
    }
}

fn is_normal(ty: Type, bits: u64) -> bool {
    let least = match ty {
        Type::F16 => 2f64.powi(-14),
        Type::F32 => f32::MIN_POSITIVE.into(),
        _ => f64::MIN_POSITIVE,
    };
    let magnitude = eval::float_value(ty, bits).abs();
    magnitude.is_finite() && magnitude >= least
}
