//! The instructions that work on each element of a vector by itself.

use super::{Body, Typed};
use crate::types::{Operand, Value};
use crate::{Result, refuse};
use spirv::{Decoration, Op};
use zeolite_llvm::bitcode::{self as llvm, Opcode};

impl<'m> Body<'_, 'm> {
    pub(super) fn arithmetic(
        &mut self,
        inst: llvm::Value<'m>,
        opcode: Opcode,
        ty: llvm::Type<'m>,
        operands: &[Typed<'m>],
    ) -> Result<Value> {
        Ok(match (opcode, operands) {
            (Opcode::FNeg, [x]) => self.unary(Op::FNegate, x.one()?).into(),
            (_, [x]) => self.cast(opcode, x, ty)?,
            (Opcode::ICmp, [a, b]) => {
                let (a, b) = (self.int(a), self.int(b));
                self.compare(inst.int_predicate(), &a, &b).into()
            }
            (Opcode::FCmp, [a, b]) => {
                self.compare_floats(inst.float_predicate(), a.one()?, b.one()?).into()
            }
            (_, [a, b]) => {
                let result = self.binary_instruction(opcode, a, b)?;
                if let Value::One(Operand { id, ty: held }) = result
                    && inst.has_no_signed_wrap()
                    && held.bits() == super::integers::width(ty)
                    && !held.is_bool()
                {
                    self.module().extend_with("SPV_KHR_no_integer_wrap_decoration");
                    self.module().decorate(id, Decoration::NoSignedWrap, &[]);
                }
                result
            }
            (Opcode::Select, [condition, a, b]) => {
                self.select(condition.one()?, &a.value, &b.value)
            }
            _ => refuse!("this kind of expression is not supported"),
        })
    }

    pub(super) fn select(
        &mut self,
        condition: Operand,
        if_true: &Value,
        if_false: &Value,
    ) -> Value {
        let mut others = if_false.leaves().into_iter();
        if_true.map(&mut |leaf| self.choose(condition, leaf, others.next().unwrap_or(leaf)))
    }

    pub(super) fn binary_instruction(
        &mut self,
        opcode: Opcode,
        a: &Typed,
        b: &Typed,
    ) -> Result<Value> {
        let of_truths = matches!(a.value, Value::One(x) if x.ty.is_bool());
        let (op, on_integers) = match opcode {
            Opcode::And if of_truths => (Op::LogicalAnd, false),
            Opcode::Or if of_truths => (Op::LogicalOr, false),
            Opcode::Xor if of_truths => (Op::LogicalNotEqual, false),
            Opcode::FAdd => (Op::FAdd, false),
            Opcode::FSub => (Op::FSub, false),
            Opcode::FMul => (Op::FMul, false),
            Opcode::FDiv => (Op::FDiv, false),
            Opcode::FRem => (Op::FRem, false),
            Opcode::Add => (Op::IAdd, true),
            Opcode::Sub => (Op::ISub, true),
            Opcode::Mul => (Op::IMul, true),
            Opcode::UDiv => (Op::UDiv, true),
            Opcode::SDiv => (Op::SDiv, true),
            Opcode::URem => (Op::UMod, true),
            Opcode::SRem => (Op::SRem, true),
            Opcode::Shl => (Op::ShiftLeftLogical, true),
            Opcode::LShr => (Op::ShiftRightLogical, true),
            Opcode::AShr => (Op::ShiftRightArithmetic, true),
            Opcode::And => (Op::BitwiseAnd, true),
            Opcode::Or => (Op::BitwiseOr, true),
            Opcode::Xor => (Op::BitwiseXor, true),
            _ => refuse!("this kind of expression is not supported"),
        };
        if !on_integers {
            return Ok(self.binary(op, a.one()?, b.one()?).into());
        }
        let (a, b) = (self.int(a), self.int(b));
        let result = self.int_binary(op, &a, &b);
        Ok(self.int_value(result))
    }

    fn compare_floats(&mut self, predicate: u32, a: Operand, b: Operand) -> Operand {
        use Op::*;
        #[rustfmt::skip]
        const TESTS: [Op; 14] = [
            FOrdEqual, FOrdGreaterThan, FOrdGreaterThanEqual, FOrdLessThan, FOrdLessThanEqual,
            FOrdNotEqual, Ordered, Unordered, FUnordEqual, FUnordGreaterThan,
            FUnordGreaterThanEqual, FUnordLessThan, FUnordLessThanEqual, FUnordNotEqual,
        ];
        match TESTS.get((predicate as usize).wrapping_sub(1)) {
            Some(&op) => self.test(op, a, b),
            None => self.number(a.ty.to_bool(), (predicate != 0).into()),
        }
    }
}
