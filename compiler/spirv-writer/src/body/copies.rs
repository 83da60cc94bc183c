//! `memcpy`, `memmove` and `memset`. SPIR-V has only the first.

use super::Body;
use super::memory::{Place, require_writable};
use crate::Result;
use crate::types::{Operand, Operands, Type};
use spirv::{Op, StorageClass};
use zeolite_llvm::bitcode as llvm;

/// Up to this size a move goes through a private copy, and a fill copies a constant. The optimiser
/// sees through those, and not through a loop.
const SMALL_BYTES: u64 = 256;

impl<'m> Body<'_, 'm> {
    /// The place that an argument of one of these intrinsics points to.
    fn argument_place(&mut self, call: llvm::Value<'m>, index: u32) -> Result<Place> {
        let (pointer, volatile) =
            (self.operand(call.operand(index))?, call.operand(3).bits() == Some(1));
        Ok(Place { pointer, align: call.argument_alignment(index), volatile })
    }

    fn copy(&mut self, to: Place, from: Place, bytes: Operand) {
        let [mask, align] = Place { align: to.align.min(from.align), ..to }.access();
        let [to, from] = [to, from].map(|place| self.point_to(place.pointer, Type::I8).id);
        self.statement(Op::CopyMemorySized, &[to, from, bytes.id, mask, align]);
    }

    pub(super) fn transfer(&mut self, call: llvm::Value<'m>, may_overlap: bool) -> Result<()> {
        let (to, from) = (self.argument_place(call, 0)?, self.argument_place(call, 1)?);
        let (known, bytes) = (call.operand(2).bits(), self.index(call.operand(2), false)?);
        require_writable(to.pointer)?;
        let spaces = [to, from].map(|place| place.pointer.ty.storage());
        let share_a_space = spaces[0] == spaces[1] || spaces.contains(&Some(StorageClass::Generic));
        match known {
            Some(0) => {}
            _ if !may_overlap || !share_a_space => self.copy(to, from, bytes),
            Some(size @ ..=SMALL_BYTES) => {
                let align = to.align.min(from.align);
                let ty = self.module().blob(size, align);
                let between = Place { pointer: self.private_variable(ty, align), ..to };
                self.copy(between, from, bytes);
                self.copy(to, between, bytes);
            }
            _ => self.move_in_loop(to, from, bytes, known),
        }
        Ok(())
    }

    fn move_in_loop(&mut self, to: Place, from: Place, bytes: Operand, known: Option<u64>) {
        let same_space = to.pointer.ty.storage() == from.pointer.ty.storage();
        let generic = self.module().pointer_to(StorageClass::Generic, Type::I8);
        let [a, b] = [to, from].map(|Place { pointer, .. }| {
            let pointer = if same_space { pointer } else { self.reinterpret(pointer, generic) };
            self.reinterpret(pointer, Type::I64)
        });
        let forwards = self.test(Op::ULessThan, a, b);
        let (unit, count) = self.units(bytes, known, to.align.min(from.align));
        self.count_down(count, |body, left| {
            let (done, last) =
                (body.binary(Op::ISub, count, left), body.binary_imm(Op::ISub, left, 1));
            let index = body.choose(forwards, done, last);
            let [to, from] = [to, from].map(|place| body.unit_at(place, unit, index));
            let value = body.load(from, unit);
            body.store(to, value);
        });
    }

    pub(super) fn fill(&mut self, call: llvm::Value<'m>) -> Result<()> {
        let (to, byte) = (self.argument_place(call, 0)?, call.operand(1));
        let (known, bytes) = (call.operand(2).bits(), self.index(call.operand(2), false)?);
        require_writable(to.pointer)?;
        match (known, byte.bits()) {
            (Some(0), _) => {}
            (Some(size), Some(0)) => {
                let ty = self.module().array(Type::I8, size);
                let zeros = self.module().null(ty);
                self.store(to, zeros);
            }
            (Some(size @ ..=SMALL_BYTES), Some(byte)) => {
                let align = to.align.min(8);
                let from = self.writer.constant_bytes(&vec![byte as u8; size as usize], align);
                self.copy(to, Place::new(from, align), bytes);
            }
            _ => {
                let ((unit, count), byte) =
                    (self.units(bytes, known, to.align), self.operand(byte)?);
                let byte = self.resize(byte, unit.bits(), false);
                let pattern = self.binary_imm(Op::IMul, byte, u64::MAX / 0xff);
                self.count_down(count, |body, left| {
                    let index = body.binary(Op::ISub, count, left);
                    let place = body.unit_at(to, unit, index);
                    body.store(place, pattern);
                });
            }
        }
        Ok(())
    }

    /// The widest integer that a run of bytes can be taken as, and how many of it there are.
    fn units(&mut self, bytes: Operand, known: Option<u64>, align: u32) -> (Type, Operand) {
        let shift = (known.unwrap_or(1) | u64::from(align) | 8).trailing_zeros();
        (Type::int(8 << shift), self.binary_imm(Op::ShiftRightLogical, bytes, shift.into()))
    }

    pub fn unit_at(&mut self, place: Place, unit: Type, index: Operand) -> Place {
        let base = self.point_to(place.pointer, unit);
        let pointer = self.binary(Op::InBoundsPtrAccessChain, base, index);
        Place { pointer, align: unit.bits() / 8, ..place }
    }

    /// Runs `round` for each number from `count` down to one.
    fn count_down(&mut self, count: Operand, round: impl FnOnce(&mut Self, Operand)) {
        let any = self.test_imm(Op::INotEqual, count, 0);
        self.when(any, |body| {
            body.do_while(&[count], |body, state| {
                round(body, state[0]);
                let left = body.binary_imm(Op::ISub, state[0], 1);
                (Operands::from_slice(&[left]), body.test_imm(Op::INotEqual, left, 0))
            });
        });
    }
}
