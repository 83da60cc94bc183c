//! Conversions between numbers, and other views of the same bits.

use super::integers::{Int, width};
use super::{Body, Typed};
use crate::types::{Operand, Operands, Type, Value, is_split_vector, limb_type};
use crate::{Result, refuse};
use spirv::{Op, OpenclStd100Op as Std};
use zeolite_llvm::bitcode::{self as llvm, IntPredicate, Opcode, TypeKind};

impl<'m> Body<'_, 'm> {
    pub(super) fn cast(&mut self, opcode: Opcode, x: &Typed, to: llvm::Type) -> Result<Value> {
        use Opcode::*;
        let signed = matches!(opcode, SExt | SiToFp | FpToSi);
        Ok(match (opcode, &x.value, self.module().shape(to)?) {
            (ZExt | SExt, &Value::One(truth), Value::One(held)) if truth.ty.is_bool() => {
                let ones = u64::MAX >> (64 - width(to));
                self.truth_as(truth, held.ty, if signed { ones } else { 1 }).into()
            }
            (Trunc | ZExt | SExt | PtrToInt, ..) => {
                let x = self.int(x);
                let resized = self.int_resize(&x, width(to), signed);
                self.int_value(resized)
            }
            (IntToPtr, _, Value::One(pointer)) => {
                let x = self.int(x);
                let address = self.int_resize(&x, 64, false).limbs[0];
                self.reinterpret(address, pointer.ty).into()
            }
            (AddrSpaceCast, &Value::One(from), Value::One(pointer)) => {
                // Clang makes the null pointer of each space from the generic one.
                match from == self.module().null(from.ty) {
                    true => self.module().null(pointer.ty).into(),
                    false => self.reinterpret(from, pointer.ty).into(),
                }
            }
            (FpResize, &Value::One(x), Value::One(result)) => {
                self.float_resize(x, result.ty).into()
            }
            (UiToFp | SiToFp, _, Value::One(result)) => {
                let x = self.int(x);
                self.int_to_float(&x, signed, result.ty).into()
            }
            (FpToUi | FpToSi, &Value::One(x), _) => {
                let result = self.float_to_int(x, signed, width(to));
                self.int_value(result)
            }
            _ => refuse!("this conversion is not supported"),
        })
    }

    pub fn float_resize(&mut self, x: Operand, ty: Type) -> Operand {
        if x.ty == ty { x } else { self.emit(Op::FConvert, ty, &[x.id]) }
    }

    fn int_to_float(&mut self, x: &Int, signed: bool, ty: Type) -> Operand {
        if !x.is_wide() {
            let limb = self.filled(x, signed)[0];
            return self.emit(
                if signed { Op::ConvertSToF } else { Op::ConvertUToF },
                ty,
                &[limb.id],
            );
        }
        if signed {
            let negative = self.is_negative(x);
            let magnitude = self.negate_if(negative, x);
            let magnitude = self.int_to_float(&magnitude, false, ty);
            let negated = self.unary(Op::FNegate, magnitude);
            return self.choose(negative, negated, magnitude);
        }
        let is_narrow = self.are_all_zero(&x.limbs[1..]);
        let convert = |body: &mut Self, limb: Operand| body.emit(Op::ConvertUToF, ty, &[limb.id]);
        // The highest 64 bits round as the whole does, if their lowest tells whether more follow.
        let scaled = |body: &mut Self| {
            let (zeros, most) =
                (body.count_zeros(Std::clz, x), body.int_like(x, (x.bits - 64).into()));
            let dropped = body.int_binary(Op::ISub, &most, &zeros);
            let top = body.int_binary(Op::ShiftRightLogical, x, &dropped);
            let kept = body.int_binary(Op::ShiftLeftLogical, &top, &dropped);
            let inexact = body.compare(IntPredicate::Ne, &kept, x);
            let sticky = body.truth_as(inexact, Type::I64, 1);
            let top = body.binary(Op::BitwiseOr, top.limbs[0], sticky);
            let args = [convert(body, top), body.resize(dropped.limbs[0], 32, false)];
            Operands::from_slice(&[body.std(Std::ldexp, &args)])
        };
        self.if_else(is_narrow, |body| Operands::from_slice(&[convert(body, x.limbs[0])]), scaled)
            [0]
    }

    pub(super) fn float_to_int(&mut self, x: Operand, signed: bool, bits: u32) -> Int {
        if bits <= 64 {
            let op = if signed { Op::ConvertFToS } else { Op::ConvertFToU };
            let limb = self.emit(op, limb_type(bits).with_lanes(x.ty.lanes()), &[x.id]);
            return self.clear_spare_bits(Int { bits, ..limb.into() });
        }
        // Past 64 bits, the rest are zeros.
        let magnitude = self.std(Std::fabs, &[x]);
        let exponent = self.std_with(Std::ilogb, Type::I32, &[magnitude], &[]);
        let most = self.number(Type::I32, 63);
        let exponent = self.std(Std::s_max, &[exponent, most]);
        let (up, down) =
            (self.binary(Op::ISub, exponent, most), self.binary(Op::ISub, most, exponent));
        let top = self.std(Std::ldexp, &[magnitude, down]);
        let top = self.emit(Op::ConvertFToU, Type::I64, &[top.id]);
        let [top, up] = [top, up].map(|part| self.int_resize(&part.into(), bits, false));
        let whole = self.int_binary(Op::ShiftLeftLogical, &top, &up);
        let negative = self.test_imm(Op::FOrdLessThan, x, 0);
        self.negate_if(negative, &whole)
    }

    pub(super) fn bit_cast(&mut self, x: &Typed<'m>, to: llvm::Type<'m>) -> Result<Value> {
        if let (Some(_), Some(ty)) =
            (self.module().stored_type(x.ty)?, self.module().stored_type(to)?)
        {
            return Ok(self.reinterpret(x.one()?, ty).into());
        }
        if is_split_vector(to) && x.ty.member_count() == to.member_count() {
            let rule = |body: &mut Self, to, x: &[Typed<'m>]| body.bit_cast(&x[0], to);
            return self.elementwise(to, std::slice::from_ref(x), &rule);
        }
        let bits = self.pack(x);
        self.unpack(&bits, to)
    }

    /// The bits of a scalar or a vector as one integer, with the first element lowest.
    pub(super) fn pack(&mut self, x: &Typed<'m>) -> Int {
        let TypeKind::Vector(element, lanes) = x.ty.kind() else { return self.int(x) };
        let (step, bits) = (width(element), width(element) * lanes);
        let zero = self.number(limb_type(bits), 0);
        let mut whole = Int { bits, limbs: Operands::from_elem(zero, bits.div_ceil(64) as usize) };
        for lane in 0..lanes {
            let part = self.element(x, lane);
            let part = self.int(&part);
            for (index, &limb) in (0..).zip(&part.limbs) {
                self.deposit(&mut whole, lane * step + 64 * index, limb);
            }
        }
        whole
    }

    /// Sets the bits of `whole` from `start` on, which are clear, to those of `part`.
    pub(super) fn deposit(&mut self, whole: &mut Int, start: u32, part: Operand) {
        let (index, within) = (start as usize / 64, start % 64);
        let spills = within + part.ty.bits() > 64 && index + 1 < whole.limbs.len();
        let part = self.resize(part, whole.top().ty.bits(), false);
        let moved = self.binary_imm(Op::ShiftLeftLogical, part, within.into());
        whole.limbs[index] = self.binary(Op::BitwiseOr, whole.limbs[index], moved);
        if spills {
            whole.limbs[index + 1] =
                self.binary_imm(Op::ShiftRightLogical, part, (64 - within).into());
        }
    }

    /// `bits` bits of `whole`, from `start` on.
    pub(super) fn field(&mut self, whole: &Int, start: u32, bits: u32) -> Int {
        let limbs = &whole.limbs[start as usize / 64..(start + bits).div_ceil(64) as usize];
        let mut around = Int { bits: limbs.len() as u32 * limbs[0].ty.bits(), limbs: limbs.into() };
        if !start.is_multiple_of(64) {
            around = self.int_binary_imm(Op::ShiftRightLogical, &around, (start % 64).into());
        }
        self.int_resize(&around, bits, false)
    }

    pub(super) fn unpack(&mut self, whole: &Int, ty: llvm::Type<'m>) -> Result<Value> {
        let TypeKind::Vector(element, lanes) = ty.kind() else {
            let (value, shape) = (self.int_value(whole.clone()), self.module().shape(ty)?);
            return Ok(self.conform(&value, &shape));
        };
        let part = |lane| {
            let bits = self.field(whole, lane * width(element), width(element));
            self.unpack(&bits, element)
        };
        let parts = (0..lanes).map(part).collect::<Result<_>>()?;
        self.join(ty, parts)
    }
}
