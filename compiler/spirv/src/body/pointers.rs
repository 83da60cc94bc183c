//! Address arithmetic and casts of pointers.

use super::{Body, Expression, Rule};
use crate::binary::Operands;
use crate::error::{Result, refuse};
use crate::types::{Layout, TypeShape};
use smallvec::smallvec;
use spirv::{MemorySemantics, Op};
use zeolite_ir::{self as ir, BinOp, CastOp, Space, Type, Value, Values};

pub fn rule(op: Op) -> Option<Rule> {
    Some(match op {
        _ if is_chain(op) => |t, e| {
            let base = t.operand(e.arg(chain_base(e.op))?)?;
            base.ty.space()?;
            let offset = t.chain_offset(e, &base.ty)?;
            Ok(base.lanes.iter().map(|&lane| t.b.ptr_add(lane, offset)).collect())
        },
        _ if is_space_cast(op) => {
            |t, e| t.vector_as(e.arg(0)?, Type::Ptr(e.ty.space()?), e.width())
        }
        Op::GenericCastToPtrExplicit => |t, e| t.checked_cast(e),
        Op::GenericPtrMemSemantics => |t, e| {
            let (local, global) =
                (MemorySemantics::WORKGROUP_MEMORY, MemorySemantics::CROSS_WORKGROUP_MEMORY);
            t.by_locality(e, local.bits(), global.bits())
        },
        Op::ConvertPtrToU => |t, e| t.vector_as(e.arg(0)?, Type::I64, e.width()),
        Op::ConvertUToPtr => |t, e| {
            let addresses = t.vector(e.arg(0)?)?.0;
            addresses.into_iter().map(|address| t.pointer_from(address, &e.ty)).collect()
        },
        Op::PtrDiff => |t, e| t.pointer_difference(e),
        Op::SizeOf => |t, e| {
            let pointer = t.operand(e.arg(0)?)?.ty;
            Ok(smallvec![t.b.i64(t.reader.pointee(&pointer)?.size)])
        },
        _ => return None,
    })
}

pub fn is_chain(op: Op) -> bool {
    use Op::*;
    matches!(op, AccessChain | InBoundsAccessChain | PtrAccessChain | InBoundsPtrAccessChain)
        || chain_base(op) == 1
}

/// The position of a chain's base, which an untyped chain puts after the base's type.
pub fn chain_base(op: Op) -> usize {
    use Op::*;
    let plain = matches!(op, UntypedAccessChainKHR | UntypedInBoundsAccessChainKHR);
    (plain || matches!(op, UntypedPtrAccessChainKHR | UntypedInBoundsPtrAccessChainKHR)).into()
}

pub fn is_space_cast(op: Op) -> bool {
    use Op::*;
    matches!(op, PtrCastToGeneric | GenericCastToPtr)
        || matches!(op, PtrCastToCrossWorkgroupALTERA | CrossWorkgroupCastToPtrALTERA)
}

impl Body<'_, '_> {
    /// The bytes that an access chain adds to a base of type `pointer`.
    pub(super) fn chain_offset(&mut self, e: &Expression, pointer: &Layout) -> Result<Value> {
        use Op::*;
        let (mut ty, mut indices) = match chain_base(e.op) {
            0 => (self.reader.pointee(pointer)?, e.args.skip(1)),
            _ => (self.reader.ty(e.arg(0)?)?, e.args.skip(2)),
        };
        let mut offset = Offset::default();
        if matches!(e.op, PtrAccessChain | InBoundsPtrAccessChain)
            || matches!(e.op, UntypedPtrAccessChainKHR | UntypedInBoundsPtrAccessChainKHR)
        {
            let element = self.index(indices.word(0)?)?;
            self.add_scaled(&mut offset, element, ty.size);
            indices = indices.skip(1);
        }
        let Operands(indices) = indices;
        for &id in indices {
            let index = self.index(id)?;
            ty = match (&ty.shape, self.b.f.as_const(index)) {
                (TypeShape::Vector(element) | TypeShape::Array(element, _), _) => {
                    self.add_scaled(&mut offset, index, element.size);
                    element.clone()
                }
                (_, Some(position)) => {
                    let member = ty.member(position)?;
                    offset.constant = offset.constant.wrapping_add(member.offset);
                    member.ty
                }
                (_, None) => refuse!(Invalid, "index %{id} must be a constant"),
            };
        }
        let constant = self.b.i64(offset.constant);
        Ok(match offset.variable {
            Some(variable) if offset.constant == 0 => variable,
            Some(variable) => self.b.add(variable, constant),
            None => constant,
        })
    }

    /// In an initialiser, clang 22 writes `&array[1]` as a chain of a zero and a 64-bit offset in
    /// bytes, which gives a pointer to bytes. Where such a chain is valid, it means the same.
    pub(super) fn byte_offset_rule(&mut self, e: &Expression) -> Result<Option<Rule>> {
        let (Op::PtrAccessChain | Op::InBoundsPtrAccessChain, &[_, element, offset]) =
            (e.op, e.args.0)
        else {
            return Ok(None);
        };
        let element = self.index(element)?;
        let is_in_bytes = self.b.f.as_const(element) == Some(0)
            && self.operand(offset)?.ty.size == 8
            && self.reader.pointee(&e.ty).is_ok_and(|pointee| pointee.size == 1);
        let rule: Rule = |t, e| {
            let (base, offset) = (t.operand(e.arg(0)?)?, t.index(e.arg(2)?)?);
            base.ty.space()?;
            Ok(base.lanes.iter().map(|&lane| t.b.ptr_add(lane, offset)).collect())
        };
        Ok(is_in_bytes.then_some(rule))
    }

    fn add_scaled(&mut self, offset: &mut Offset, index: Value, stride: u64) {
        if let Some(index) = self.b.f.as_const(index) {
            offset.constant = offset.constant.wrapping_add(index.wrapping_mul(stride));
            return;
        }
        let bytes = if stride == 1 { index } else { self.b.binary_imm(BinOp::Mul, index, stride) };
        offset.variable = Some(offset.variable.map_or(bytes, |sum| self.b.add(sum, bytes)));
    }

    /// The address of element `index`, an `I64`.
    pub(super) fn element(&mut self, base: Value, index: Value, stride: u64) -> Value {
        let offset = self.b.binary_imm(BinOp::Mul, index, stride);
        self.b.ptr_add(base, offset)
    }

    pub(super) fn checked_cast(&mut self, e: &Expression) -> Result<Values> {
        let space = e.ty.space()?;
        if !matches!(space, Space::Private | Space::Local | Space::Global) {
            refuse!(Invalid, "a generic pointer is never in the {space:?} space");
        }
        self.lanewise(e, 1, Type::Ptr(Space::Generic), &|b, generic| {
            let inside = b.inst(ir::Op::InSpace(space), Type::Bool, generic);
            let cast = b.cast(CastOp::Space, Type::Ptr(space), generic[0]);
            let null = b.constant(Type::Ptr(space), 0);
            b.select(inside, cast, null)
        })
    }

    /// One of two numbers, by whether a generic pointer points into local memory.
    pub(super) fn by_locality(&mut self, e: &Expression, local: u32, other: u32) -> Result<Values> {
        self.lanewise(e, 1, Type::Ptr(Space::Generic), &|b, generic| {
            let is_local = b.inst(ir::Op::InSpace(Space::Local), Type::Bool, generic);
            let (local, other) = (b.i32(local), b.i32(other));
            b.select(is_local, local, other)
        })
    }

    fn pointer_difference(&mut self, e: &Expression) -> Result<Values> {
        let pointer = self.operand(e.arg(0)?)?.ty;
        let stride = match pointer.shape {
            TypeShape::Pointer(None) => 1,
            _ => self.reader.pointee(&pointer)?.size,
        };
        self.lanewise(e, 2, Type::I64, &|b, x| {
            let bytes = b.sub(x[0], x[1]);
            b.binary_imm(BinOp::SDiv, bytes, stride)
        })
    }
}

#[derive(Default)]
struct Offset {
    variable: Option<Value>,
    constant: u64,
}
