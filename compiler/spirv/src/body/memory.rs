//! Variables, loads, stores and copies.

use super::{Body, Expression, Local, Operand, Rule};
use crate::binary::{Id, Instruction, Operands, alignment};
use crate::constants::Contents;
use crate::error::{Result, refuse};
use crate::limits;
use crate::types::{Layout, TypeShape};
use smallvec::smallvec;
use spirv::{MemoryAccess, Op};
use zeolite_ir::{self as ir, Access, Cond, Space, Type, Value, Values};

pub fn rule(op: Op) -> Option<Rule> {
    Some(match op {
        Op::Load => |t, e| t.load_instruction(e),
        _ => return None,
    })
}

/// Reads one set of memory operands, and returns the operands after it.
fn access(operands: Operands, natural_align: u32) -> (Access, Operands) {
    use MemoryAccess as M;
    let mask = M::from_bits_truncate(operands.get(0).unwrap_or(0));
    let given = operands.get(1).filter(|_| mask.contains(M::ALIGNED)).and_then(alignment);
    let align = given.unwrap_or(natural_align).min(limits::ALIGNMENT);
    let with_operand = mask - M::VOLATILE - M::NONTEMPORAL - M::NON_PRIVATE_POINTER;
    let rest = operands.skip(1 + with_operand.bits().count_ones() as usize);
    (Access { align, volatile: mask.contains(M::VOLATILE) }, rest)
}

impl Body<'_, '_> {
    pub(super) fn local_variable(&mut self, instruction: Instruction) -> Result<()> {
        let [ty, id] = instruction.operands.first()?;
        let (ty, variable) = (self.reader.ty(ty)?, self.reader.parse_variable(instruction)?);
        if variable.space != Space::Private {
            refuse!(Invalid, "variable %{id} in a function is not private");
        }
        let slot = self.b.f.add_slot(variable.ty.size, variable.align);
        if let Some(initializer) = variable.initializer {
            self.store_operand(slot, initializer, Operands::default())?;
        }
        let lanes = self.fit(smallvec![slot], &ty)?;
        self.define(id, Local::Value(Operand { ty, lanes }))
    }

    fn load_instruction(&mut self, e: &Expression) -> Result<Values> {
        let address = self.pointer(e.arg(0)?)?;
        let access = access(e.args.skip(1), e.ty.align).0;
        if e.ty.spare_bits > 0 {
            return self.load_odd(&e.ty, address, access);
        }
        Ok(self.load(&e.ty, address, access))
    }

    pub(super) fn store_instruction(&mut self, operands: Operands) -> Result<()> {
        let [pointer, value] = operands.first()?;
        let address = self.writable(pointer)?;
        self.store_operand(address, value, operands.skip(2))
    }

    pub(super) fn writable(&mut self, id: Id) -> Result<Value> {
        let pointer = self.pointer(id)?;
        if self.b.ty(pointer) == Type::Ptr(Space::Constant) {
            refuse!(Invalid, "a write to constant memory");
        }
        Ok(pointer)
    }

    fn store_operand(&mut self, address: Value, id: Id, memory_operands: Operands) -> Result<()> {
        if !self.locals.contains_key(&id) {
            let constant = self.reader.constant(id)?;
            // Zero bytes are how a producer writes `memset`, and say nothing of the memory's types.
            let is_memset = matches!(constant.contents, Contents::Zero)
                && matches!(&constant.ty.shape, TypeShape::Array(element, _) if element.size == 1);
            if is_memset
                || constant.ty.in_memory && !matches!(constant.contents, Contents::Members(_))
            {
                let args = [address, self.b.constant(Type::I8, 0), self.b.i64(constant.ty.size)];
                let access = access(memory_operands, constant.ty.align).0;
                self.b.inst(ir::Op::Fill(access), Type::Void, &args);
                return Ok(());
            }
        }
        let value = self.operand(id)?;
        let access = access(memory_operands, value.ty.align).0;
        if value.ty.spare_bits > 0 {
            return self.store_odd(&value, address, access);
        }
        self.store(&value.ty, address, &value.lanes, access);
        Ok(())
    }

    pub(super) fn copy_memory(&mut self, Instruction { op, operands }: Instruction) -> Result<()> {
        let [to, from] = operands.first()?;
        let (bytes, natural_align, rest) = if op == Op::CopyMemorySized {
            (self.scalar_as(operands.word(2)?, Type::I64)?, 1, operands.skip(3))
        } else {
            let (to, from) = (self.operand(to)?.ty, self.operand(from)?.ty);
            let ty = self.reader.pointee(&to).or_else(|_| self.reader.pointee(&from))?;
            (self.b.i64(ty.size), ty.align, operands.skip(2))
        };
        let (mut both, rest) = access(rest, natural_align);
        if !rest.0.is_empty() {
            let source = access(rest, natural_align).0;
            both.align = both.align.min(source.align);
            both.volatile |= source.volatile;
        }
        let args = match self.widened_copy(to, from, bytes)? {
            Some(args) => args,
            None => [self.writable(to)?, self.pointer(from)?, bytes],
        };
        self.b.inst(ir::Op::Copy(both), Type::Void, &args);
        Ok(())
    }

    pub fn load(&mut self, ty: &Layout, address: Value, access: Access) -> Values {
        if ty.in_memory {
            return smallvec![self.private_copy(address, ty.size, ty.align, access)];
        }
        ty.lanes.iter().map(|lane| self.load_lane(lane.ty, address, lane.offset, access)).collect()
    }

    pub(super) fn store(&mut self, ty: &Layout, address: Value, lanes: &[Value], access: Access) {
        for (lane, &value) in ty.lanes.iter().zip(lanes) {
            if ty.in_memory {
                // A part of a packed structure may lie anywhere.
                self.copy(address, value, ty.size, Access { align: 1, ..access });
            } else {
                self.store_lane(value, address, lane.offset, access);
            }
        }
    }

    pub(super) fn load_lane(&mut self, ty: Type, base: Value, offset: u64, at: Access) -> Value {
        let address = self.b.ptr_add_imm(base, offset);
        let op = ir::Op::Load(at.at_offset(offset));
        if ty == Type::Bool {
            let byte = self.b.inst(op, Type::I8, &[address]);
            return self.b.compare_imm(Cond::Ne, byte, 0);
        }
        self.b.inst(op, ty, &[address])
    }

    pub(super) fn store_lane(&mut self, mut value: Value, base: Value, offset: u64, at: Access) {
        if self.b.ty(value) == Type::Bool {
            value = self.b.resize(Type::I8, value, false);
        }
        let address = self.b.ptr_add_imm(base, offset);
        self.b.inst(ir::Op::Store(at.at_offset(offset)), Type::Void, &[address, value]);
    }

    pub(super) fn copy(&mut self, to: Value, from: Value, bytes: u64, access: Access) {
        let bytes = self.b.i64(bytes);
        self.b.inst(ir::Op::Copy(access), Type::Void, &[to, from, bytes]);
    }

    /// A new slot that holds the bytes at `from`.
    pub fn private_copy(&mut self, from: Value, bytes: u64, align: u32, access: Access) -> Value {
        let slot = self.b.f.add_slot(bytes, align);
        self.copy(slot, from, bytes, Access { align: align.min(access.align), ..access });
        slot
    }
}
