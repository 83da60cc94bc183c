//! Modules with 32-bit addressing. Their pointers take 64 bits here, in memory too, which keeps the
//! meaning unless a module counts on a pointer's size.

use super::{Body, Expression, Local, Operand};
use crate::binary::Id;
use crate::error::{Result, error};
use crate::types::{Layout, TypeShape};
use spirv::Op;
use zeolite_ir::{self as ir, BinOp, CastOp, Function, Type, Value};

/// How far back an integer is followed in search of the pointer that it came from.
const SEARCH_DEPTH: u32 = 8;
/// The largest object with pointers whose copy is widened.
const COPIED_BYTES: u64 = 1 << 16;

/// The one pointer whose address went into an integer by additions and masks.
fn origin(f: &Function, integer: Value, depth: u32) -> Option<Value> {
    use {BinOp::*, CastOp::*};
    let follow = |value| origin(f, value, depth.checked_sub(1)?);
    match f.view(integer) {
        (ir::Op::Cast(Bits), &[from]) if f.ty(from).space().is_some() => Some(from),
        (ir::Op::Cast(Truncate | ZeroExtend | SignExtend), &[from]) => follow(from),
        (ir::Op::Binary(Sub), &[a, b]) if follow(b).is_none() => follow(a),
        (ir::Op::Binary(Add | And | Or | Xor), &[a, b]) => follow(a).xor(follow(b)),
        _ => None,
    }
}

/// The size and alignment that the module takes a type to have.
fn narrow_layout(ty: &Layout) -> (u64, u64) {
    match &ty.shape {
        _ if !ty.holds_pointers || ty.size == 0 => (ty.size, ty.align.into()),
        TypeShape::Array(element, count) => {
            let (size, align) = narrow_layout(element);
            (size * count, align)
        }
        TypeShape::Struct(members) => {
            let (mut end, mut largest) = (0u64, 1);
            for (size, align) in members.iter().map(|member| narrow_layout(&member.ty)) {
                // Less only if the structure is packed.
                let align = align.min(ty.align.into());
                (end, largest) = (end.next_multiple_of(align) + size, largest.max(align));
            }
            (end.next_multiple_of(largest), largest)
        }
        _ => (ty.size / 2, u64::from(ty.align).div_ceil(2)),
    }
}

impl Body<'_, '_> {
    /// Makes an integer into a pointer of type `pointer`.
    pub(super) fn pointer_from(&mut self, address: Value, pointer: &Layout) -> Result<Value> {
        let ty = Type::Ptr(pointer.space()?);
        // A function's address is as narrow as the module's pointers.
        let is_function = matches!(pointer.shape, TypeShape::Scalar);
        if !self.reader.index.narrow || is_function || self.b.f.as_const(address).is_some() {
            let address = self.coerce(address, Type::I64)?;
            return self.coerce(address, ty);
        }
        let base = origin(self.b.f, address, SEARCH_DEPTH).ok_or_else(|| {
            error!(
                Unsupported,
                "a pointer made from an integer cannot be widened from 32-bit addressing"
            )
        })?;
        let old = self.coerce(base, Type::I64)?;
        let [old, new] = [old, address].map(|bits| self.b.resize(Type::I32, bits, false));
        let distance = self.b.sub(new, old);
        let distance = self.b.resize(Type::I64, distance, true);
        let pointer = self.b.ptr_add(base, distance);
        self.coerce(pointer, ty)
    }

    /// The operand of a cast of a pointer that would show the size of stored pointers. Lifetime
    /// markers and whole copies take such casts, so only another use is an error.
    pub(super) fn revealing_cast(&mut self, e: &Expression) -> Result<Option<Operand>> {
        if !self.reader.index.narrow || e.op != Op::Bitcast {
            return Ok(None);
        }
        let operand = self.operand(e.arg(0)?)?;
        let (TypeShape::Pointer(Some(from)), TypeShape::Pointer(Some(to))) =
            (&operand.ty.shape, &e.ty.shape)
        else {
            return Ok(None);
        };
        let (from, to) = (self.reader.ty(*from)?, self.reader.ty(*to)?);
        Ok((from.holds_pointers != to.holds_pointers).then_some(operand))
    }

    /// The addresses and the true size of a copy of whole objects that hold pointers.
    pub(super) fn widened_copy(
        &mut self,
        to: Id,
        from: Id,
        bytes: Value,
    ) -> Result<Option<[Value; 3]>> {
        let (Some(Local::Unwidened(to)), Some(Local::Unwidened(from))) =
            (self.locals.get(&to), self.locals.get(&from))
        else {
            return Ok(None);
        };
        let (ty, other) = (self.reader.pointee(&to.ty)?, self.reader.pointee(&from.ty)?);
        let is_whole = std::rc::Rc::ptr_eq(&ty, &other)
            && ty.size <= COPIED_BYTES
            && self.b.f.as_const(bytes) == Some(narrow_layout(&ty).0);
        Ok(is_whole.then(|| [to.lanes[0], from.lanes[0], self.b.i64(ty.size)]))
    }
}
