//! Loads and stores of several elements: `vloadn` and its kin, block reads and group copies.

use super::conversions::{Conversion, NumberClass};
use super::{Body, Expression, Rule};
use crate::binary::{Id, Operands};
use crate::decorations::rounding;
use crate::error::Result;
use crate::types::{Ty, TypeShape};
use smallvec::smallvec;
use spirv::{Op, OpenclStd100Op as Std};
use zeolite_ir::{self as ir, Access, Builtin, CastOp, Cond, Scope, Type, Value, Values};

pub fn rule(op: Op) -> Option<Rule> {
    Some(match op {
        Op::SubgroupBlockReadINTEL => |t, e| {
            let (base, ty) = (t.pointer(e.arg(0)?)?, e.ty.scalar()?);
            let addresses = t.block_addresses(base, ty, e.width());
            let access = Access::aligned(ty.bytes());
            Ok(addresses.into_iter().map(|address| t.load_lane(ty, address, 0, access)).collect())
        },
        Op::GroupAsyncCopy => |t, e| t.in_scope(e.arg(0)?, &|t, scope| t.group_copy(e, scope)),
        _ => return None,
    })
}

impl Body<'_, '_> {
    /// The address of vector number `offset`, and how it is aligned.
    fn vector_address(
        &mut self,
        base: Value,
        offset: Id,
        ty: Type,
        width: usize,
        aligned: bool,
    ) -> Result<(Value, Access)> {
        let width = if aligned { width.next_power_of_two() } else { width };
        let (offset, size) = (self.index(offset)?, ty.bytes() * width as u32);
        let access = Access::aligned(if aligned { size } else { ty.bytes() });
        Ok((self.element(base, offset, size.into()), access))
    }

    pub(super) fn vector_load(&mut self, e: &Expression, function: Std) -> Result<Values> {
        let [offset, pointer] = e.args.first()?;
        let (ty, stored) = match function {
            Std::vloadn => (e.ty.scalar()?, e.ty.scalar()?),
            _ => (e.ty.float()?, Type::F16),
        };
        let (base, aligned) = (self.pointer(pointer)?, function == Std::vloada_halfn);
        let (address, access) = self.vector_address(base, offset, stored, e.width(), aligned)?;
        let load = |lane| {
            let value = self.load_lane(stored, address, lane * u64::from(stored.bytes()), access);
            self.b.cast(CastOp::FloatResize, ty, value)
        };
        Ok((0..e.width() as u64).map(load).collect())
    }

    pub(super) fn vector_store(&mut self, e: &Expression, function: Std) -> Result<Values> {
        let [data, offset, pointer] = e.args.first()?;
        let (mut lanes, mut ty) = self.vector(data)?;
        if function != Std::vstoren {
            let rounding = e.args.get(3).map(rounding).transpose()?;
            let how = Conversion {
                from: NumberClass::Float,
                to: NumberClass::Float,
                saturated: false,
                rounding,
            };
            ty = Type::F16;
            lanes = lanes.into_iter().map(|v| self.convert(v, how, ty)).collect::<Result<_>>()?;
        }
        let aligned = matches!(function, Std::vstorea_halfn | Std::vstorea_halfn_r);
        let base = self.writable(pointer)?;
        let (address, access) = self.vector_address(base, offset, ty, lanes.len(), aligned)?;
        self.store_run(&lanes, address, access);
        Ok(Values::new())
    }

    /// Stores values of one type next to each other.
    pub(super) fn store_run(&mut self, lanes: &[Value], address: Value, access: Access) {
        for (position, &lane) in (0..).zip(lanes) {
            self.store_lane(lane, address, position * u64::from(self.b.ty(lane).bytes()), access);
        }
    }

    /// In a block, each component of all the sub-group's work-items lies together. The base should be
    /// the same for all. Intel's GPUs take the first one's, and OpenVINO relies on that.
    fn block_addresses(&mut self, base: Value, ty: Type, width: usize) -> Values {
        let leader = self.first_active();
        let base = self.b.inst(ir::Op::Shuffle, self.b.ty(base), &[base, leader]);
        let [own, size] = [Builtin::SubGroupLocalId, Builtin::SubGroupMaxSize].map(|builtin| {
            let value = self.b.builtin(builtin);
            self.b.resize(Type::I64, value, false)
        });
        let first = self.element(base, own, ty.bytes().into());
        let stride = u64::from(ty.bytes());
        (0..width as u64).map(|lane| self.element(first, size, lane * stride)).collect()
    }

    pub(super) fn block_write(&mut self, operands: Operands) -> Result<()> {
        let [pointer, data] = operands.first()?;
        let (base, (lanes, ty)) = (self.writable(pointer)?, self.vector(data)?);
        for (address, lane) in self.block_addresses(base, ty, lanes.len()).into_iter().zip(lanes) {
            self.store_lane(lane, address, 0, Access::aligned(ty.bytes()));
        }
        Ok(())
    }

    /// What a pointer points to. clang may pass a pointer to an array for one to its first element.
    fn element_type(&mut self, pointer: Id) -> Result<Ty> {
        let pointer = self.operand(pointer)?.ty;
        let mut ty = self.reader.pointee(&pointer)?;
        while let TypeShape::Array(element, _) = &ty.shape {
            ty = element.clone();
        }
        Ok(ty)
    }

    /// The work-items share the elements and copy them at once, so waiting is only a barrier.
    fn group_copy(&mut self, e: &Expression, scope: Scope) -> Result<Values> {
        let [_, to, from, count, stride] = e.args.first()?;
        // One of the two may have decayed to a pointer to bytes.
        let (to_type, from_type) = (self.element_type(to)?, self.element_type(from)?);
        let ty = if from_type.size > to_type.size { from_type } else { to_type };
        let (to, from) = (self.writable(to)?, self.pointer(from)?);
        let (count, stride) =
            (self.scalar_as(count, Type::I64)?, self.scalar_as(stride, Type::I64)?);
        let (mut first, step) = if scope == Scope::Group {
            (self.linear_local_id(), self.volume(Builtin::GroupSize))
        } else {
            let own = self.b.builtin(Builtin::SubGroupLocalId);
            let size = self.b.builtin(Builtin::SubGroupSize);
            (self.b.resize(Type::I64, own, false), self.b.resize(Type::I64, size, false))
        };
        if self.reader.options.for_checks {
            // In an order that no program uses, so that whoever does not wait races with another.
            let beyond = self.b.binary_imm(ir::BinOp::Add, step, 5);
            let mirrored = self.b.sub(beyond, first);
            first = self.b.binary(ir::BinOp::URem, mirrored, step);
        }

        let header = self.b.f.add_block(&[Type::I64]);
        let [round, done] = [(); 2].map(|()| self.b.f.add_block(&[]));
        self.b.jump(header, &[first]);
        let index = self.b.switch_to(header)[0];
        let more = self.b.compare(Cond::ULt, index, count);
        self.b.branch(more, round, done);

        self.b.block = round;
        let strided = self.b.mul(index, stride);
        let gathers = self.b.ty(to) == Type::Ptr(ir::Space::Local);
        let (to_index, from_index) = if gathers { (index, strided) } else { (strided, index) };
        let (to, from) =
            (self.element(to, to_index, ty.size), self.element(from, from_index, ty.size));
        let access = Access::aligned(ty.align);
        if ty.lanes.iter().map(|lane| u64::from(lane.ty.bytes())).sum::<u64>() == ty.size {
            let lanes = self.load(&ty, from, access);
            self.store(&ty, to, &lanes, access);
        } else {
            self.copy(to, from, ty.size, access);
        }
        let next = self.b.add(index, step);
        self.b.jump(header, &[next]);

        self.b.block = done;
        Ok(smallvec![self.b.i64(1)])
    }

    pub(super) fn wait_for_copies(&mut self, operands: Operands) -> Result<()> {
        self.in_scope(operands.word(0)?, &|t, scope| {
            t.b.inst(ir::Op::Barrier(scope), Type::Void, &[]);
            Ok(Values::new())
        })?;
        Ok(())
    }
}
