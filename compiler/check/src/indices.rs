//! Tests a 32-bit index in 32 bits. The range that it may have is the same for all work-items, and
//! a vector of such indices fills half as many registers as one of offsets.

use crate::function::Instrumenter;
use crate::runs::split;
use zeolite_ir::*;

impl Instrumenter<'_, '_> {
    /// Whether the offset of `address` is `limit` or more, if it is an element of a known array.
    pub fn index_is_outside(&mut self, address: Value, limit: Value) -> Option<Value> {
        let f = &*self.b.f;
        let (element, displacement) = split(f, address);
        let (Op::PtrAdd, &[array, step]) = f.view(element) else { return None };
        let (index, shift) = match f.view(step) {
            (Op::Binary(BinOp::Shl), &[index, count]) => (index, f.as_const(count)? % 64),
            _ => (step, 0),
        };
        let (Op::Cast(extension), &[index]) = f.view(index) else { return None };
        let (least, most) = match (extension, f.ty(index)) {
            (CastOp::SignExtend, Type::I32) => (i64::from(i32::MIN), i64::from(i32::MAX)),
            (CastOp::ZeroExtend, Type::I32) => (0, i64::from(u32::MAX)),
            _ => return None,
        };
        let is_known = f.op(array).is_leaf() || self.root(array).is_some();
        if !is_known || shift > 16 || (displacement as i64).unsigned_abs() > u32::MAX.into() {
            return None;
        }
        let start = self.bounds_of(array).offset;
        let b = &mut self.b;
        let (start, zero) = (b.binary_imm(BinOp::Add, start, displacement), b.i64(0));
        // Shifts round down, so these are the first and the last index of a good offset.
        let before = b.binary_imm(BinOp::SShr, start, shift);
        let (first, room) = (b.sub(zero, before), b.sub(limit, start));
        let last = b.binary_imm(BinOp::Sub, room, 1);
        let last = b.binary_imm(BinOp::SShr, last, shift);
        let first = b.binary_imm(BinOp::SMax, first, least as u64);
        let last = b.binary_imm(BinOp::SMin, last, most as u64);
        let (is_empty, span) = (b.compare(Cond::SLt, last, first), b.sub(last, first));
        let [first, span] = [first, span].map(|value| b.resize(Type::I32, value, false));
        let distance = b.sub(index, first);
        let is_beyond = b.compare(Cond::ULt, span, distance);
        Some(b.or(is_beyond, is_empty))
    }
}
