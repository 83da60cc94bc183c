//! Private variables, addresses, loads and stores.

use super::integers::{Int, width};
use super::{Body, Typed};
use crate::types::{Operand, Operands, Type, Value, limb_type};
use crate::{Result, refuse};
use spirv::{MemoryAccess, Op};
use zeolite_llvm::bitcode::{self as llvm, TypeKind};

#[derive(Clone, Copy)]
pub struct Place {
    pub pointer: Operand,
    pub align: u32,
    pub volatile: bool,
}

impl Place {
    pub fn new(pointer: Operand, align: u32) -> Self {
        Self { pointer, align, volatile: false }
    }

    /// The memory operands of an access.
    pub fn access(self) -> [u32; 2] {
        let volatile = if self.volatile { MemoryAccess::VOLATILE } else { MemoryAccess::NONE };
        [(volatile | MemoryAccess::ALIGNED).bits(), self.align]
    }
}

/// The offsets and sizes of the usual integers that cover the bytes of an unusual one.
fn pieces(bits: u32) -> impl Iterator<Item = (u32, u32)> {
    let (bytes, mut next) = (bits.div_ceil(8), 0);
    std::iter::from_fn(move || {
        let (offset, size) = (next, 1 << (bytes - next).min(8).checked_ilog2()?);
        next += size;
        Some((offset, size))
    })
}

/// The size of an integer, or of a vector whose elements do not lie in whole bytes of their own.
fn packed_bits(ty: llvm::Type) -> Option<u32> {
    match ty.kind() {
        TypeKind::Int(bits) => Some(bits),
        TypeKind::Vector(element, lanes) => {
            let bits = width(element);
            (bits < 8 || !bits.is_power_of_two() || bits > 64).then_some(bits * lanes)
        }
        _ => None,
    }
}

impl<'m> Body<'_, 'm> {
    pub(super) fn alloca(&mut self, inst: llvm::Value<'m>) -> Result<Value> {
        let (contents, align) = (inst.element_type(), inst.alignment());
        let Some(count) = inst.operand(0).bits() else {
            refuse!("private memory whose size is not a constant is not supported");
        };
        let size = self.writer.source.size_of(contents).saturating_mul(count);
        // A type that cannot be used is refused where it is, which has a line.
        let (ty, align) = match self.module().stored_type(contents) {
            // SPIR-V's types are aligned to their size by themselves.
            Ok(Some(ty)) if count == 1 => (ty, if u64::from(align) > size { align } else { 1 }),
            _ => (self.module().blob(size.max(1), align), align),
        };
        Ok(self.private_variable(ty, align).into())
    }

    pub(super) fn address(&mut self, gep: llvm::Value<'m>) -> Result<Value> {
        let op = if gep.is_in_bounds() { Op::InBoundsPtrAccessChain } else { Op::PtrAccessChain };
        if matches!(gep.ty().kind(), TypeKind::Vector(..)) {
            refuse!("vectors of addresses are not supported");
        }
        let (mut pointer, (offset, steps)) =
            (self.operand(gep.operand(0))?, self.writer.offsets(gep));
        for (index, counted) in steps {
            let source = self.writer.source;
            let element = match self.module().stored_type(counted)? {
                Some(ty) => ty,
                None => self.module().blob(source.size_of(counted), source.align_of(counted)),
            };
            let (base, index) = (self.point_to(pointer, element), self.index(index, true)?);
            pointer = self.binary(op, base, index);
        }
        if offset != 0 {
            let (base, offset) = (self.point_to(pointer, Type::I8), self.number(Type::I64, offset));
            pointer = self.binary(op, base, offset);
        }
        Ok(pointer.into())
    }

    /// The place that lies `offset` bytes further.
    pub(super) fn within(&mut self, place: Place, offset: u64) -> Place {
        if offset == 0 {
            return place;
        }
        let (base, step) = (self.point_to(place.pointer, Type::I8), self.number(Type::I64, offset));
        let pointer = self.binary(Op::InBoundsPtrAccessChain, base, step);
        Place { pointer, align: 1 << (offset | u64::from(place.align)).trailing_zeros(), ..place }
    }

    fn place(&mut self, inst: llvm::Value<'m>, operand: u32) -> Result<Place> {
        let pointer = self.operand(inst.operand(operand))?;
        Ok(Place { pointer, align: inst.alignment(), volatile: inst.is_volatile() })
    }

    pub(super) fn load_instruction(&mut self, inst: llvm::Value<'m>) -> Result<Value> {
        if inst.ordering().is_some() {
            return self.atomic_instruction(inst);
        }
        let place = self.place(inst, 0)?;
        self.load_value(place, inst.ty())
    }

    pub(super) fn store_instruction(&mut self, inst: llvm::Value<'m>) -> Result<()> {
        if inst.ordering().is_some() {
            return self.atomic_instruction(inst).map(drop);
        }
        let (value, place) = (self.typed(inst.operand(0))?, self.place(inst, 1)?);
        require_writable(place.pointer)?;
        self.store_value(place, &value)
    }

    pub fn load(&mut self, place: Place, ty: Type) -> Operand {
        let (pointer, [mask, align]) = (self.point_to(place.pointer, ty), place.access());
        self.emit(Op::Load, ty, &[pointer.id, mask, align])
    }

    pub fn store(&mut self, place: Place, value: Operand) {
        let (pointer, [mask, align]) = (self.point_to(place.pointer, value.ty), place.access());
        self.statement(Op::Store, &[pointer.id, value.id, mask, align]);
    }

    pub(super) fn load_value(&mut self, place: Place, ty: llvm::Type<'m>) -> Result<Value> {
        if let Some(ty) = self.module().stored_type(ty)? {
            return Ok(self.load(place, ty).into());
        }
        if let Some(bits) = packed_bits(ty) {
            let zero = self.number(limb_type(bits), 0);
            let mut whole =
                Int { bits, limbs: Operands::from_elem(zero, bits.div_ceil(64) as usize) };
            for (offset, size) in pieces(bits) {
                let place = self.within(place, offset.into());
                let piece = self.load(place, Type::int(8 * size));
                self.deposit(&mut whole, 8 * offset, piece);
            }
            let whole = self.clear_spare_bits(whole);
            return self.unpack(&whole, ty);
        }
        let member = |index| {
            let (ty, offset) = self.writer.source.member(ty, index);
            let place = self.within(place, offset);
            self.load_value(place, ty)
        };
        (0..ty.member_count().unwrap_or(0)).map(member).collect::<Result<_>>().map(Value::Parts)
    }

    pub(super) fn store_value(&mut self, place: Place, x: &Typed<'m>) -> Result<()> {
        if let Some(ty) = self.module().stored_type(x.ty)? {
            let value = self.reinterpret(x.one()?, ty);
            self.store(place, value);
        } else if let Some(bits) = packed_bits(x.ty) {
            let whole = self.pack(x);
            for (offset, size) in pieces(bits) {
                let piece = self.field(&whole, 8 * offset, 8 * size).limbs[0];
                let place = self.within(place, offset.into());
                self.store(place, piece);
            }
        } else if let Value::Parts(parts) = &x.value {
            for (index, value) in (0..).zip(parts) {
                let (ty, offset) = self.writer.source.member(x.ty, index);
                let place = self.within(place, offset);
                self.store_value(place, &Typed { ty, value: value.clone() })?;
            }
        }
        Ok(())
    }
}

pub fn require_writable(pointer: Operand) -> Result<()> {
    if pointer.ty.storage() == Some(spirv::StorageClass::UniformConstant) {
        refuse!("memory in the constant address space cannot be written");
    }
    Ok(())
}
