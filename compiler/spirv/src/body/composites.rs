//! Building vectors and aggregates, and taking them apart.

use super::{Body, Expression, Rule};
use crate::error::{Result, refuse};
use crate::types::{Member, TypeShape};
use smallvec::smallvec;
use spirv::Op;
use zeolite_ir::{Access, Cond, Type, Value, Values};

pub fn rule(op: Op) -> Option<Rule> {
    Some(match op {
        Op::Undef => |t, e| {
            Ok(match e.ty.in_memory {
                true => smallvec![t.b.f.add_slot(e.ty.size, e.ty.align)],
                false => e.ty.types().map(|ty| t.b.f.undef(ty)).collect(),
            })
        },
        Op::CopyObject | Op::CopyLogical | Op::ExpectKHR | Op::FPGARegALTERA => {
            |t, e| t.operand_as(e.arg(0)?, &e.ty)
        }
        Op::Select => |t, e| t.select(e),
        Op::CompositeConstruct => |t, e| t.construct(e),
        Op::CompositeExtract => |t, e| t.extract(e),
        Op::CompositeInsert => |t, e| t.insert(e),
        Op::VectorShuffle => |t, e| t.shuffle_components(e),
        Op::VectorExtractDynamic => |t, e| {
            let (lanes, index) = (t.vector(e.arg(0)?)?.0, t.index(e.arg(1)?)?);
            Ok(smallvec![t.pick(&lanes, index)])
        },
        Op::VectorInsertDynamic => |t, e| {
            let (lanes, ty) = t.vector(e.arg(0)?)?;
            let (new, index) = (t.scalar_as(e.arg(1)?, ty)?, t.index(e.arg(2)?)?);
            let replace = |(position, old)| {
                let here = t.b.compare_imm(Cond::Eq, index, position);
                t.b.select(here, new, old)
            };
            Ok((0..).zip(lanes).map(replace).collect())
        },
        _ => return None,
    })
}

impl Body<'_, '_> {
    /// The lane at an integer index, or the first if there is none.
    pub(super) fn pick(&mut self, lanes: &[Value], index: Value) -> Value {
        (0..).zip(lanes).skip(1).fold(lanes[0], |picked, (position, &lane)| {
            let here = self.b.compare_imm(Cond::Eq, index, position);
            self.b.select(here, lane, picked)
        })
    }

    fn select(&mut self, e: &Expression) -> Result<Values> {
        let [condition, if_true, if_false] = e.args.first()?;
        let conditions = self.vector_as(condition, Type::Bool, e.width())?;
        let (a, b) = (self.operand_as(if_true, &e.ty)?, self.operand_as(if_false, &e.ty)?);
        Ok((0..e.width()).map(|lane| self.b.select(conditions[lane], a[lane], b[lane])).collect())
    }

    fn construct(&mut self, e: &Expression) -> Result<Values> {
        let slot = e.ty.in_memory.then(|| self.b.f.add_slot(e.ty.size, e.ty.align));
        let mut lanes = Values::from_iter(slot);
        for (position, &part) in (0..).zip(e.args.0) {
            if let TypeShape::Vector(_) = e.ty.shape {
                lanes.extend(self.vector(part)?.0);
                continue;
            }
            let member = e.ty.member(position)?;
            let part = self.operand_as(part, &member.ty)?;
            match slot {
                Some(slot) => self.store_member(slot, &member, &part),
                None => lanes.extend(part),
            }
        }
        Ok(lanes)
    }

    fn store_member(&mut self, whole: Value, member: &Member, lanes: &[Value]) {
        let address = self.b.ptr_add_imm(whole, member.offset);
        self.store(&member.ty, address, lanes, Access::aligned(1));
    }

    fn extract(&mut self, e: &Expression) -> Result<Values> {
        let whole = self.operand(e.arg(0)?)?;
        let member = whole.ty.descend(e.args.skip(1).0)?;
        if (member.ty.in_memory, member.ty.size) != (e.ty.in_memory, e.ty.size) {
            refuse!(Invalid, "the result type is not the member's");
        }
        if whole.ty.in_memory {
            let address = self.b.ptr_add_imm(whole.lanes[0], member.offset);
            return Ok(self.load(&member.ty, address, Access::aligned(1)));
        }
        Ok(Values::from_slice(&whole.lanes[member.first_lane..][..member.ty.lanes.len()]))
    }

    fn insert(&mut self, e: &Expression) -> Result<Values> {
        let [part, whole] = e.args.first()?;
        let member = e.ty.descend(e.args.skip(2).0)?;
        let (part, mut whole) =
            (self.operand_as(part, &member.ty)?, self.operand_as(whole, &e.ty)?);
        if e.ty.in_memory {
            whole = self.load(&e.ty, whole[0], Access::aligned(1));
            self.store_member(whole[0], &member, &part);
        } else {
            whole[member.first_lane..][..part.len()].copy_from_slice(&part);
        }
        Ok(whole)
    }

    fn shuffle_components(&mut self, e: &Expression) -> Result<Values> {
        let (mut lanes, ty) = self.vector(e.arg(0)?)?;
        lanes.extend(self.vector(e.arg(1)?)?.0);
        let component = |&index: &u32| match lanes.get(index as usize) {
            Some(&lane) => Ok(lane),
            None if index == u32::MAX => Ok(self.b.f.undef(ty)),
            None => refuse!(Invalid, "the vectors have no component {index}"),
        };
        e.args.skip(2).0.iter().map(component).collect()
    }
}
