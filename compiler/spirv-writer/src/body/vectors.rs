//! Building vectors and aggregates, and taking them apart.

use super::{Body, Typed};
use crate::Result;
use crate::module::Words;
use crate::types::{Operand, Value};
use spirv::Op;
use zeolite_llvm::bitcode::{self as llvm, Opcode, TypeKind};

/// What `OpVectorShuffle` takes for a lane that may be anything.
const ANY_LANE: u32 = u32::MAX;

impl<'m> Body<'_, 'm> {
    /// An element of a vector. A scalar stands for all its lanes.
    pub(super) fn element(&mut self, x: &Typed<'m>, lane: u32) -> Typed<'m> {
        let TypeKind::Vector(ty, _) = x.ty.kind() else { return x.clone() };
        let value = match &x.value {
            Value::One(vector) => self.lane(*vector, lane).into(),
            Value::Parts(parts) => parts[lane as usize].clone(),
        };
        Typed { ty, value }
    }

    /// A vector or an aggregate of these members.
    pub(super) fn join(&mut self, ty: llvm::Type, parts: Vec<Value>) -> Result<Value> {
        Ok(match self.module().shape(ty)? {
            Value::One(vector) => {
                let ids: Words = parts.iter().flat_map(Value::leaves).map(|lane| lane.id).collect();
                self.emit(Op::CompositeConstruct, vector.ty, &ids).into()
            }
            Value::Parts(_) => Value::Parts(parts),
        })
    }

    pub(super) fn vector_instruction(&mut self, inst: llvm::Value<'m>) -> Result<Value> {
        let vector = self.typed(inst.operand(0))?;
        if inst.opcode() == Opcode::ShuffleVector {
            return self.shuffle(inst, &vector);
        }
        let inserts = inst.opcode() == Opcode::InsertElement;
        let new = inserts.then(|| self.value(inst.operand(1))).transpose()?;
        let index = inst.operand(inst.operand_count() - 1);
        let known = index.bits().filter(|&lane| Some(lane) < vector.ty.member_count());
        Ok(match (vector.value, known.map(|lane| lane as u32), new) {
            (Value::One(vector), Some(lane), None) => self.lane(vector, lane).into(),
            (Value::One(vector), Some(lane), Some(new)) => {
                self.emit(Op::CompositeInsert, vector.ty, &[new.one()?.id, vector.id, lane]).into()
            }
            (Value::One(vector), None, new) => {
                let index = self.index(index, false)?.id;
                Value::One(match new {
                    Some(new) => self.emit(
                        Op::VectorInsertDynamic,
                        vector.ty,
                        &[vector.id, new.one()?.id, index],
                    ),
                    None => self.emit(
                        Op::VectorExtractDynamic,
                        vector.ty.element(),
                        &[vector.id, index],
                    ),
                })
            }
            (Value::Parts(mut parts), Some(lane), None) => parts.swap_remove(lane as usize),
            (Value::Parts(mut parts), Some(lane), Some(new)) => {
                parts[lane as usize] = new;
                Value::Parts(parts)
            }
            (Value::Parts(mut parts), None, new) => {
                let (index, mut found) = (self.index(index, false)?, parts[0].clone());
                for (lane, part) in (0..).zip(&mut parts) {
                    let here = self.test_imm(Op::IEqual, index, lane);
                    match &new {
                        Some(new) => *part = self.select(here, new, part),
                        None => found = self.select(here, part, &found),
                    }
                }
                if inserts { Value::Parts(parts) } else { found }
            }
        })
    }

    /// An integer as one of 64 bits.
    pub fn index(&mut self, index: llvm::Value<'m>, signed: bool) -> Result<Operand> {
        let index = self.typed(index)?;
        let index = self.int(&index);
        Ok(self.int_resize(&index, 64, signed).limbs[0])
    }

    fn shuffle(&mut self, inst: llvm::Value<'m>, first: &Typed<'m>) -> Result<Value> {
        let (second, shape) = (self.typed(inst.operand(1))?, self.module().shape(inst.ty())?);
        if let (Value::One(a), Value::One(b), Value::One(result)) =
            (&first.value, &second.value, shape)
        {
            let lanes = inst.mask().map(|lane| lane.unwrap_or(ANY_LANE));
            let words: Words = [a.id, b.id].into_iter().chain(lanes).collect();
            return Ok(self.emit(Op::VectorShuffle, result.ty, &words).into());
        }
        let count = first.ty.member_count().unwrap_or(1) as u32;
        let part = |lane: Option<u32>| match lane.unwrap_or(0) {
            lane if lane < count => self.element(first, lane).value,
            lane => self.element(&second, lane - count).value,
        };
        let parts = inst.mask().map(part).collect();
        self.join(inst.ty(), parts)
    }

    pub(super) fn aggregate_instruction(&mut self, inst: llvm::Value<'m>) -> Result<Value> {
        let mut whole = self.value(inst.operand(0))?;
        let member = inst.indices().iter().fold(&mut whole, |value, &index| match value {
            Value::Parts(parts) => &mut parts[index as usize],
            Value::One(_) => unreachable!("an aggregate is in parts"),
        });
        if inst.opcode() == Opcode::ExtractValue {
            return Ok(member.clone());
        }
        *member = self.value(inst.operand(1))?;
        Ok(whole)
    }
}
