//! Builtin variables. Pointers to them are followed here, and never become values.

use super::pointers::{chain_base, is_chain, is_space_cast};
use super::{Body, Expression, Local, Operand};
use crate::binary::Id;
use crate::error::{Result, refuse};
use crate::types::Ty;
use smallvec::smallvec;
use spirv::{BuiltIn, Op};
use zeolite_ir::{BinOp, Builtin, Type, Value, Values};

/// A pointer into a builtin variable.
#[derive(Clone)]
pub struct BuiltinPointer {
    builtin: BuiltIn,
    /// The size of one of the variable's components.
    stride: u32,
    pointer: Ty,
    offset: Value,
}

impl Body<'_, '_> {
    /// Translates the expression if it works on a pointer to a builtin.
    pub(super) fn use_builtin(&mut self, e: &Expression) -> Result<Option<Local>> {
        let is_cast = is_space_cast(e.op) || matches!(e.op, Op::Bitcast | Op::CopyObject);
        if !(e.op == Op::Load || is_cast || is_chain(e.op)) {
            return Ok(None);
        }
        let Some(mut place) = self.place(e.arg(chain_base(e.op))?)? else { return Ok(None) };
        if e.op == Op::Load {
            let lanes = self.load_builtin(&place, e)?;
            return Ok(Some(Local::Value(Operand { ty: e.ty.clone(), lanes })));
        }
        if !is_cast {
            let step = self.chain_offset(e, &place.pointer)?;
            place.offset = self.b.add(place.offset, step);
        }
        Ok(Some(Local::Builtin(BuiltinPointer { pointer: e.ty.clone(), ..place })))
    }

    fn place(&mut self, id: Id) -> Result<Option<BuiltinPointer>> {
        match self.locals.get(&id) {
            Some(Local::Builtin(place)) => return Ok(Some(place.clone())),
            Some(_) => return Ok(None),
            None => {}
        }
        let Some(number) = self.reader.index.decorations(id).builtin else { return Ok(None) };
        let Some(builtin) = BuiltIn::from_u32(number) else {
            refuse!(Unsupported, "unknown builtin {number}");
        };
        let declaration = self.reader.index.declaration(id)?;
        let stride = self.reader.parse_variable(declaration)?.ty.int()?.bytes();
        let pointer = self.reader.ty(declaration.operands.word(0)?)?;
        Ok(Some(BuiltinPointer { builtin, stride, pointer, offset: self.b.i64(0) }))
    }

    fn load_builtin(&mut self, place: &BuiltinPointer, e: &Expression) -> Result<Values> {
        let (ty, components) = (e.ty.int()?, self.components(place.builtin)?);
        let mut lanes = Values::new();
        for lane in &e.ty.lanes {
            let offset = self.b.binary_imm(BinOp::Add, place.offset, lane.offset);
            let index = self.b.binary_imm(BinOp::UDiv, offset, place.stride.into());
            let component = self.pick(&components, index);
            let within = self.b.binary_imm(BinOp::URem, offset, place.stride.into());
            let value = match self.b.f.as_const(within) {
                Some(bytes @ 1..) => self.b.binary_imm(BinOp::UShr, component, bytes * 8),
                _ => component,
            };
            lanes.push(self.b.resize(ty, value, false));
        }
        Ok(lanes)
    }

    pub(super) fn components(&mut self, builtin: BuiltIn) -> Result<Values> {
        let scalar = match builtin {
            BuiltIn::GlobalInvocationId => return Ok(self.dimensions(Builtin::GlobalId)),
            BuiltIn::LocalInvocationId => return Ok(self.dimensions(Builtin::LocalId)),
            BuiltIn::WorkgroupId => return Ok(self.dimensions(Builtin::GroupId)),
            BuiltIn::GlobalSize => return Ok(self.dimensions(Builtin::GlobalSize)),
            BuiltIn::GlobalOffset => return Ok(self.dimensions(Builtin::GlobalOffset)),
            BuiltIn::WorkgroupSize => return Ok(self.dimensions(Builtin::GroupSize)),
            BuiltIn::NumWorkgroups => return Ok(self.dimensions(Builtin::GroupCount)),
            BuiltIn::EnqueuedWorkgroupSize => {
                return Ok(self.dimensions(Builtin::EnqueuedGroupSize));
            }
            BuiltIn::SubgroupEqMask
            | BuiltIn::SubgroupGeMask
            | BuiltIn::SubgroupGtMask
            | BuiltIn::SubgroupLeMask
            | BuiltIn::SubgroupLtMask => {
                let mask = self.lane_mask(builtin);
                return Ok(self.ballot_vector(mask));
            }
            BuiltIn::WorkDim => self.b.builtin(Builtin::Dimensions),
            BuiltIn::SubgroupId => self.b.builtin(Builtin::SubGroupId),
            BuiltIn::SubgroupLocalInvocationId => self.b.builtin(Builtin::SubGroupLocalId),
            BuiltIn::SubgroupSize => self.b.builtin(Builtin::SubGroupSize),
            BuiltIn::SubgroupMaxSize => self.b.builtin(Builtin::SubGroupMaxSize),
            BuiltIn::NumSubgroups => self.b.builtin(Builtin::SubGroupCount),
            BuiltIn::LocalInvocationIndex => self.linear_local_id(),
            BuiltIn::GlobalLinearId => {
                let ids = self.dimensions(Builtin::GlobalId);
                let offsets = self.dimensions(Builtin::GlobalOffset);
                let ids: Values = ids.iter().zip(offsets).map(|(&i, o)| self.b.sub(i, o)).collect();
                self.linear(&ids, Builtin::GlobalSize)
            }
            BuiltIn::NumEnqueuedSubgroups => {
                let items = self.volume(Builtin::EnqueuedGroupSize);
                let items = self.b.resize(Type::I32, items, false);
                let last = self.b.binary_imm(BinOp::Sub, items, 1);
                let size = self.b.builtin(Builtin::SubGroupMaxSize);
                let last_sub_group = self.b.binary(BinOp::UDiv, last, size);
                self.b.binary_imm(BinOp::Add, last_sub_group, 1)
            }
            _ => refuse!(Unsupported, "builtin {builtin:?}"),
        };
        Ok(smallvec![scalar])
    }

    pub(super) fn dimensions(&mut self, builtin: fn(u8) -> Builtin) -> Values {
        (0..3).map(|dimension| self.b.builtin(builtin(dimension))).collect()
    }

    pub(super) fn volume(&mut self, size: fn(u8) -> Builtin) -> Value {
        let sizes = self.dimensions(size);
        let area = self.b.mul(sizes[0], sizes[1]);
        self.b.mul(area, sizes[2])
    }

    /// Numbers one to three `I64` ids with x fastest.
    pub(super) fn linear(&mut self, ids: &[Value], size: fn(u8) -> Builtin) -> Value {
        let mut linear = ids[ids.len() - 1];
        for (dimension, &id) in ids.iter().enumerate().rev().skip(1) {
            let size = self.b.builtin(size(dimension as u8));
            let start = self.b.mul(linear, size);
            linear = self.b.add(start, id);
        }
        linear
    }

    pub(super) fn linear_local_id(&mut self) -> Value {
        let ids = self.dimensions(Builtin::LocalId);
        self.linear(&ids, Builtin::GroupSize)
    }

    /// The bits of the sub-group's work-items that stand in the mask's relation to this one.
    pub(super) fn lane_mask(&mut self, mask: BuiltIn) -> Value {
        let (one, id) = (self.b.i32(1), self.b.builtin(Builtin::SubGroupLocalId));
        let own = self.b.binary(BinOp::Shl, one, id);
        let below = self.b.sub(own, one);
        let up_to = self.b.or(below, own);
        let excluded = match mask {
            BuiltIn::SubgroupLtMask => return below,
            BuiltIn::SubgroupLeMask => return up_to,
            BuiltIn::SubgroupGeMask => below,
            BuiltIn::SubgroupGtMask => up_to,
            _ => return own,
        };
        let all = self.whole_sub_group();
        self.b.xor(all, excluded)
    }

    /// A bit for each work-item of the sub-group.
    pub(super) fn whole_sub_group(&mut self) -> Value {
        self.lanes_below(Builtin::SubGroupSize)
    }

    pub(super) fn lanes_below(&mut self, size: Builtin) -> Value {
        let (bits, size) = (self.b.i32(32), self.b.builtin(size));
        let (ones, absent) = (self.b.i32(u32::MAX), self.b.sub(bits, size));
        self.b.binary(BinOp::UShr, ones, absent)
    }

    /// SPIR-V's ballots have 128 bits, and our sub-groups at most 32 work-items.
    pub(super) fn ballot_vector(&mut self, bits: Value) -> Values {
        let zero = self.b.i32(0);
        smallvec![bits, zero, zero, zero]
    }
}
