//! Fetches operands as lanes of the types that a rule needs.

use super::{Body, Expression, Local, Operand};
use crate::binary::{Id, Operands};
use crate::constants::{Atom, Contents};
use crate::error::{Result, refuse};
use crate::types::Layout;
use zeolite_ir::{Access, Builder, CastOp, Cond, Global, Op, Space, Type, Value, Values};

impl Body<'_, '_> {
    /// If the value is in memory, its address is in private or constant memory.
    pub(super) fn operand(&mut self, id: Id) -> Result<Operand> {
        let mut operand = match self.locals.get(&id) {
            Some(Local::Value(operand)) => operand.clone(),
            Some(Local::Builtin(_)) => {
                refuse!(Unsupported, "a use of a builtin variable other than reading it")
            }
            Some(Local::Unwidened(_)) => refuse!(
                Unsupported,
                "%{id} views memory that holds pointers as another type (OpBitcast), \
                 which cannot be widened from 32-bit addressing"
            ),
            None => self.constant(id)?,
        };
        self.reader.spend(operand.lanes.len())?;
        if self.operands_are_signed && operand.ty.spare_bits > 0 {
            self.extend_sign(&mut operand);
        }
        Ok(operand)
    }

    fn constant(&mut self, id: Id) -> Result<Operand> {
        let constant = self.reader.constant(id)?;
        let ty = constant.ty.clone();
        if let Contents::Computed { op, operands, .. } = &constant.contents {
            let signed = self.operands_are_signed;
            let lanes = self.evaluate(*op, ty.clone(), id, Operands(operands))?;
            self.operands_are_signed = signed;
            return Ok(Operand { ty, lanes });
        }
        let mut lanes = Values::new();
        if ty.in_memory {
            let table = self.reader.table(id, &ty);
            lanes.push(self.address_of(table));
            return Ok(Operand { ty, lanes });
        }
        for (lane, scalar) in ty.types().enumerate() {
            lanes.push(match constant.atom(lane) {
                Atom::Bits(bits) => self.b.constant(scalar, bits),
                Atom::Undefined => self.b.f.undef(scalar),
                Atom::Address(global, offset) => {
                    let base = self.address_of(global);
                    let address = self.b.ptr_add_imm(base, offset);
                    self.coerce(address, scalar)?
                }
            });
        }
        Ok(Operand { ty, lanes })
    }

    pub(super) fn address_of(&mut self, global: Global) -> Value {
        self.b.f.leaf(Op::Global(global), Type::Ptr(self.reader.module.globals[global].space))
    }

    /// An operand as a value of `ty`.
    pub(super) fn operand_as(&mut self, id: Id, ty: &Layout) -> Result<Values> {
        let operand = self.operand(id)?;
        if operand.ty.in_memory != ty.in_memory || ty.in_memory && operand.ty.size != ty.size {
            refuse!(Invalid, "%{id} has the wrong type");
        }
        self.fit(operand.lanes, ty)
    }

    /// A scalar or vector operand, which has at least one lane, and the type of its lanes.
    pub(super) fn vector(&mut self, id: Id) -> Result<(Values, Type)> {
        let operand = self.operand(id)?;
        Ok((operand.lanes, operand.ty.scalar()?))
    }

    /// An operand as `width` lanes of `ty`. A scalar is repeated.
    pub(super) fn vector_as(&mut self, id: Id, ty: Type, width: usize) -> Result<Values> {
        let (mut lanes, _) = self.vector(id)?;
        for lane in &mut lanes {
            *lane = self.coerce(*lane, ty)?;
        }
        match lanes[..] {
            [scalar] => Ok(Values::from_elem(scalar, width)),
            _ if lanes.len() == width => Ok(lanes),
            _ => refuse!(Invalid, "%{id} has {} components, not {width}", lanes.len()),
        }
    }

    pub(super) fn scalar(&mut self, id: Id) -> Result<Value> {
        match self.vector(id)?.0[..] {
            [scalar] => Ok(scalar),
            _ => refuse!(Invalid, "%{id} is not a scalar"),
        }
    }

    pub(super) fn scalar_as(&mut self, id: Id, ty: Type) -> Result<Value> {
        let scalar = self.scalar(id)?;
        self.coerce(scalar, ty)
    }

    pub(super) fn pointer(&mut self, id: Id) -> Result<Value> {
        let pointer = self.scalar(id)?;
        if self.b.ty(pointer).space().is_none() {
            refuse!(Invalid, "%{id} is not a pointer");
        }
        Ok(pointer)
    }

    /// A signed count of elements, as an `I64`.
    pub(super) fn index(&mut self, id: Id) -> Result<Value> {
        let index = self.scalar(id)?;
        if !self.b.ty(index).is_int() {
            refuse!(Invalid, "index %{id} is not an integer");
        }
        Ok(self.b.resize(Type::I64, index, true))
    }

    /// The value of an operand, if it is a constant.
    pub(super) fn known(&mut self, id: Id) -> Result<Option<u64>> {
        let scalar = self.scalar(id)?;
        Ok(self.b.f.as_const(scalar))
    }

    /// Applies `apply` to each lane of the first `arity` operands, taken as `ty`.
    pub(super) fn lanewise(
        &mut self,
        e: &Expression,
        arity: usize,
        ty: Type,
        apply: &dyn Fn(&mut Builder, &[Value]) -> Value,
    ) -> Result<Values> {
        e.ty.scalar()?;
        let mut operands = smallvec::SmallVec::<[Values; 3]>::new();
        for position in 0..arity {
            operands.push(self.vector_as(e.arg(position)?, ty, e.width())?);
        }
        let results = (0..e.width()).map(|lane| {
            let args: Values = operands.iter().map(|operand| operand[lane]).collect();
            apply(&mut self.b, &args)
        });
        Ok(results.collect())
    }

    /// Makes lanes into a value of `ty`.
    pub(super) fn fit(&mut self, mut lanes: Values, ty: &Layout) -> Result<Values> {
        if lanes.len() != ty.lanes.len() {
            refuse!(Invalid, "{} scalars where the type has {}", lanes.len(), ty.lanes.len());
        }
        for (lane, scalar) in lanes.iter_mut().zip(ty.types()) {
            *lane = match self.b.ty(*lane) {
                Type::Ptr(Space::Constant) if ty.in_memory => {
                    self.private_copy(*lane, ty.size, ty.align, Access::aligned(ty.align))
                }
                _ => self.coerce(*lane, scalar)?,
            };
        }
        Ok(lanes)
    }

    /// Converts where the meaning is plain: integers are unsigned, and equal sizes keep their bits.
    pub fn coerce(&mut self, value: Value, to: Type) -> Result<Value> {
        let from = self.b.ty(value);
        Ok(match (from, to) {
            _ if from == to => value,
            (Type::Ptr(_), Type::Ptr(space)) => self.cast_space(value, space),
            (_, Type::Bool) if from.is_int() => self.b.compare_imm(Cond::Ne, value, 0),
            _ if to.is_int() && (from.is_int() || from == Type::Bool) => {
                self.b.resize(to, value, false)
            }
            (Type::F16 | Type::F32, Type::F32 | Type::F64) => {
                self.b.cast(CastOp::FloatResize, to, value)
            }
            _ if from.bits() == to.bits() => {
                let bits = self.b.cast(CastOp::Bits, to.to_int(), value);
                self.b.cast(CastOp::Bits, to, bits)
            }
            _ => refuse!(Invalid, "a value of type {from:?} where {to:?} is needed"),
        })
    }

    /// The IR has no direct cast between most pairs of spaces, so this goes by way of others.
    fn cast_space(&mut self, mut pointer: Value, to: Space) -> Value {
        while let Type::Ptr(from) = self.b.ty(pointer)
            && from != to
        {
            let next = match (from, to) {
                (Space::Constant, _) | (Space::Generic, Space::Constant) => Space::Global,
                (Space::Generic, _) | (Space::Global, Space::Constant) => to,
                _ => Space::Generic,
            };
            pointer = self.b.cast(CastOp::Space, Type::Ptr(next), pointer);
        }
        pointer
    }
}
