//! The shorthands with which rules build values, and take them apart.

use super::Simplifier;
use zeolite_ir::*;

impl Simplifier<'_> {
    pub(super) fn constant(&mut self, ty: Type, bits: u64) -> Value {
        self.f.constant(ty, bits)
    }

    pub(super) fn bool(&mut self, holds: bool) -> Value {
        self.constant(Type::Bool, holds.into())
    }

    pub(super) fn unary(&mut self, op: UnOp, a: Value) -> Value {
        self.emit(Op::Unary(op), self.ty(a), &[a])
    }

    pub(super) fn binary(&mut self, op: BinOp, a: Value, b: Value) -> Value {
        self.emit(Op::Binary(op), self.ty(a), &[a, b])
    }

    pub(super) fn binary_imm(&mut self, op: BinOp, a: Value, bits: u64) -> Value {
        let b = self.constant(self.ty(a), bits);
        self.binary(op, a, b)
    }

    pub(super) fn not(&mut self, a: Value) -> Value {
        self.binary_imm(BinOp::Xor, a, u64::MAX)
    }

    pub(super) fn negate(&mut self, a: Value) -> Value {
        let zero = self.constant(self.ty(a), 0);
        self.binary(BinOp::Sub, zero, a)
    }

    pub(super) fn compare(&mut self, cond: Cond, a: Value, b: Value) -> Value {
        self.emit(Op::Compare(cond), Type::Bool, &[a, b])
    }

    pub(super) fn compare_imm(&mut self, cond: Cond, a: Value, bits: u64) -> Value {
        let b = self.constant(self.ty(a), bits);
        self.compare(cond, a, b)
    }

    pub(super) fn select(&mut self, condition: Value, a: Value, b: Value) -> Value {
        self.emit(Op::Select, self.ty(a), &[condition, a, b])
    }

    pub(super) fn cast(&mut self, op: CastOp, ty: Type, a: Value) -> Value {
        if self.ty(a) == ty { a } else { self.emit(Op::Cast(op), ty, &[a]) }
    }

    /// Truncates an integer, or widens it by `extension`.
    pub(super) fn resize(&mut self, extension: CastOp, ty: Type, a: Value) -> Value {
        self.cast(if ty.bits() < self.ty(a).bits() { CastOp::Truncate } else { extension }, ty, a)
    }

    pub(super) fn as_unary(&self, op: UnOp, value: Value) -> Option<Value> {
        (self.f.op(value) == Op::Unary(op)).then(|| self.f.args(value)[0])
    }

    pub(super) fn as_cast(&self, op: CastOp, value: Value) -> Option<Value> {
        (self.f.op(value) == Op::Cast(op)).then(|| self.f.args(value)[0])
    }

    pub(super) fn as_binary(&self, op: BinOp, value: Value) -> Option<(Value, Value)> {
        match self.f.view(value) {
            (Op::Binary(found), &[a, b]) if found == op => Some((a, b)),
            _ => None,
        }
    }

    pub(super) fn as_binary_imm(&self, op: BinOp, value: Value) -> Option<(Value, u64)> {
        let (a, b) = self.as_binary(op, value)?;
        Some((a, self.f.as_const(b)?))
    }

    pub(super) fn as_not(&self, value: Value) -> Option<Value> {
        let (a, bits) = self.as_binary_imm(BinOp::Xor, value)?;
        (bits == self.ty(a).mask()).then_some(a)
    }

    pub(super) fn as_negation(&self, value: Value) -> Option<Value> {
        self.as_binary(BinOp::Sub, value)
            .filter(|&(zero, _)| self.f.as_const(zero) == Some(0))
            .map(|(_, x)| x)
    }

    pub(super) fn as_extension(&self, value: Value) -> Option<(CastOp, Value)> {
        match self.f.view(value) {
            (Op::Cast(op @ (CastOp::ZeroExtend | CastOp::SignExtend)), &[a]) => Some((op, a)),
            _ => None,
        }
    }
}
