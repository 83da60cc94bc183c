//! Address arithmetic.

use super::Simplifier;
use super::facts::Facts;
use crate::edit::split_displacement;
use zeolite_ir::BinOp::*;
use zeolite_ir::*;

/// How far into an offset a constant term is looked for.
const MAX_TERM_DEPTH: u32 = 8;
/// The largest constant that is moved out of an index on the strength of the object's size.
const MAX_DISPLACEMENT: i64 = 1 << 16;

impl Simplifier<'_> {
    /// The pointer in a named space that a generic one was made from.
    pub(super) fn as_generic_cast(&self, pointer: Value) -> Option<Value> {
        self.as_cast(CastOp::Space, pointer)
            .filter(|_| self.ty(pointer) == Type::Ptr(Space::Generic))
    }

    pub(super) fn simplify_in_space(&mut self, space: Space, pointer: Value) -> Option<Value> {
        let specific = self.as_generic_cast(pointer)?;
        let actual = self.ty(specific).space()?;
        Some(self.bool(actual == space || (actual, space) == (Space::Constant, Space::Global)))
    }

    /// Two integers that were made from pointers of one type.
    pub(super) fn as_addresses(&self, a: Value, b: Value) -> Option<(Value, Value)> {
        let (p, q) = (self.as_cast(CastOp::Bits, a)?, self.as_cast(CastOp::Bits, b)?);
        (self.ty(p) == self.ty(q) && self.ty(p).space().is_some()).then_some((p, q))
    }

    /// `a - b` in bytes, if both are offsets from one pointer.
    pub(super) fn distance(&mut self, a: Value, b: Value) -> Option<Value> {
        let [a, b] = [a, b].map(|pointer| self.as_generic_cast(pointer).unwrap_or(pointer));
        let bases = |pointer| {
            let base_of = |&pointer: &Value| {
                (self.f.op(pointer) == Op::PtrAdd).then(|| self.f.args(pointer)[0])
            };
            std::iter::successors(Some(pointer), base_of).take(MAX_TERM_DEPTH as usize)
        };
        let base = bases(a).find(|&base| bases(b).any(|other| other == base))?;
        let [x, y] = [a, b].map(|mut pointer| {
            let mut offset = self.constant(Type::I64, 0);
            while pointer != base {
                let step = self.f.args(pointer)[1];
                (pointer, offset) = (self.f.args(pointer)[0], self.binary(Add, offset, step));
            }
            offset
        });
        Some(self.binary(Sub, x, y))
    }

    pub(super) fn ptr_add(&mut self, pointer: Value, offset: Value) -> Value {
        self.emit(Op::PtrAdd, self.ty(pointer), &[pointer, offset])
    }

    pub(super) fn displace(&mut self, pointer: Value, displacement: i64) -> Value {
        let offset = self.constant(Type::I64, displacement as u64);
        self.ptr_add(pointer, offset)
    }

    pub(super) fn simplify_ptr_add(&mut self, pointer: Value, offset: Value) -> Option<Value> {
        if self.f.as_const(offset) == Some(0) {
            return Some(pointer);
        }
        if let Some(specific) = self.as_generic_cast(pointer) {
            let moved = self.ptr_add(specific, offset);
            return Some(self.cast(CastOp::Space, self.ty(pointer), moved));
        }
        let (base, displacement) = split_displacement(self.f, pointer);
        if let Some(step) = self.f.as_signed(offset) {
            return (base != pointer).then(|| self.displace(base, displacement.wrapping_add(step)));
        }
        // Nothing bounds the offset: a pointer on the way to a valid one may itself be anywhere.
        let (rest, term) = self.split_term(offset, None, 0);
        if (base, rest) == (pointer, offset) {
            return None;
        }
        let indexed = self.ptr_add(base, rest);
        Some(self.displace(indexed, displacement.wrapping_add(term)))
    }

    /// An integer as another one plus a constant, so that neighbouring accesses share an address.
    /// The two are equal wherever its magnitude is at most `bound`.
    pub(super) fn split_term(
        &mut self,
        value: Value,
        bound: Option<u64>,
        depth: u32,
    ) -> (Value, i64) {
        let split = (depth < MAX_TERM_DEPTH).then(|| self.try_split_term(value, bound, depth + 1));
        split
            .flatten()
            .map_or((value, 0), |(rest, term)| (rest, self.ty(value).signed(term as u64)))
    }

    fn try_split_term(
        &mut self,
        value: Value,
        bound: Option<u64>,
        depth: u32,
    ) -> Option<(Value, i64)> {
        if let Some(term) = self.f.as_signed(value).filter(|&term| term != 0) {
            return Some((self.constant(self.ty(value), 0), term));
        }
        if let Some((op, narrow)) = self.as_extension(value) {
            return self.split_extended_term(op, self.ty(value), narrow, bound, depth);
        }
        let (Op::Binary(op), &[a, b]) = self.f.view(value) else { return None };
        let ty = self.ty(value);
        let disjoint = || self.facts(a).zeros | self.facts(b).zeros == ty.mask();
        let op = if op == Or && disjoint() { Add } else { op };
        match (op, self.f.as_signed(b)) {
            (Add, Some(term)) => {
                let bound = bound.map(|bound| bound.saturating_add(term.unsigned_abs()));
                let (rest, inner) = self.split_term(a, bound, depth);
                Some((rest, inner.wrapping_add(term)))
            }
            (Add | Sub, None) => {
                let [(x, first), (y, second)] = [(a, b), (b, a)].map(|(side, other)| {
                    let slack = self.facts(other).magnitude();
                    self.split_term(side, bound.map(|bound| bound.saturating_add(slack)), depth)
                });
                let term = eval::binary(op, Type::I64, first as u64, second as u64) as i64;
                ((x, y) != (a, b)).then(|| (self.binary(op, x, y), term))
            }
            (Shl | Mul, Some(operand)) => {
                let factor = ty.signed(eval::binary(op, ty, 1, operand as u64 & ty.mask()));
                let is_exact =
                    self.facts(a).fits(Type::I32, true) || self.facts(a).fits(Type::I32, false);
                let bound = bound.filter(|_| is_exact && (1..1 << 30).contains(&factor));
                let (rest, term) =
                    self.split_term(a, bound.map(|bound| bound / factor as u64), depth);
                (rest != a).then(|| (self.binary(op, rest, b), term.wrapping_mul(factor)))
            }
            _ => None,
        }
    }

    /// A term leaves an extension only if the narrow sum does not wrap. An `int` sum that wraps
    /// ends near one of its limits, which is outside any small object.
    fn split_extended_term(
        &mut self,
        op: CastOp,
        ty: Type,
        narrow: Value,
        bound: Option<u64>,
        depth: u32,
    ) -> Option<(Value, i64)> {
        let from = self.ty(narrow);
        let is_small =
            from == Type::I32 && bound.is_some_and(|b| b < (1 << 31) - MAX_DISPLACEMENT as u64);
        let signed = op == CastOp::SignExtend || is_small || self.is_non_negative(narrow);
        let (rest, term) = self.split_term(narrow, None, depth);
        if !signed || (rest, op) == (narrow, CastOp::SignExtend) {
            return None;
        }
        let (Facts { min, max, .. }, all) = (self.facts(rest), Facts::unknown(from));
        let cannot_wrap = min + term >= all.min && max + term <= all.max;
        let is_safe = cannot_wrap || (is_small && term.abs() <= MAX_DISPLACEMENT);
        is_safe.then(|| (self.cast(CastOp::SignExtend, ty, rest), term))
    }
}
