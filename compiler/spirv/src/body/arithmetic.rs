//! Arithmetic, logic, comparisons and bit fields.

use super::odd_integers::require_usual_width;
use super::{Body, Expression, Rule};
use crate::error::{Result, refuse};
use smallvec::smallvec;
use spirv::Op;
use zeolite_ir::{BinOp, Builder, CastOp, Cond, Type, UnOp, Value, Values};

pub fn rule(op: Op) -> Option<Rule> {
    use BinOp::*;
    Some(match op {
        Op::IAdd => |t, e| t.binary(e, Add),
        Op::ISub => |t, e| t.binary(e, Sub),
        Op::IMul => |t, e| t.binary(e, Mul),
        Op::UDiv => |t, e| t.binary(e, UDiv),
        Op::SDiv => |t, e| t.binary(e, SDiv),
        Op::UMod => |t, e| t.binary(e, URem),
        Op::SRem => |t, e| t.binary(e, SRem),
        Op::SMod => |t, e| t.lanewise(e, 2, e.ty.int()?, &|b, x| floored_remainder(b, x[0], x[1])),
        Op::SNegate => |t, e| t.lanewise(e, 1, e.ty.int()?, &|b, x| negate(b, x[0])),
        Op::ShiftLeftLogical => |t, e| t.binary(e, Shl),
        Op::ShiftRightLogical => |t, e| t.binary(e, UShr),
        Op::ShiftRightArithmetic => |t, e| t.binary(e, SShr),
        Op::BitwiseAnd | Op::LogicalAnd => |t, e| t.binary(e, And),
        Op::BitwiseOr | Op::LogicalOr => |t, e| t.binary(e, Or),
        Op::BitwiseXor => |t, e| t.binary(e, Xor),
        Op::Not | Op::LogicalNot => |t, e| t.lanewise(e, 1, bits(e)?, &|b, x| b.not(x[0])),
        Op::BitReverse => |t, e| t.unary(e, UnOp::BitReverse, e.ty.int()?),
        Op::BitCount => |t, e| {
            let ty = t.operand(e.arg(0)?)?.ty.int()?;
            t.unary(e, UnOp::PopCount, ty)
        },
        Op::BitFieldInsert | Op::BitFieldSExtract | Op::BitFieldUExtract => |t, e| t.bit_field(e),
        Op::IAddCarry | Op::ISubBorrow | Op::UMulExtended | Op::SMulExtended => {
            |t, e| t.extended(e)
        }
        Op::SDot | Op::UDot | Op::SUDot | Op::SDotAccSat | Op::UDotAccSat | Op::SUDotAccSat => {
            |t, e| t.integer_dot(e)
        }

        Op::FAdd => |t, e| t.binary(e, FAdd),
        Op::FSub => |t, e| t.binary(e, FSub),
        Op::FMul | Op::VectorTimesScalar => |t, e| t.binary(e, FMul),
        Op::FDiv => |t, e| t.binary(e, FDiv),
        Op::FNegate => |t, e| t.unary(e, UnOp::FNeg, e.ty.float()?),
        Op::FRem => |t, e| t.library_function(e, "fmod", 2),
        Op::FMod => |t, e| t.float_modulo(e),
        Op::FmaKHR => |t, e| t.fused(e),
        Op::Dot => |t, e| t.dot(e),
        Op::ArithmeticFenceEXT => |t, e| t.operand_as(e.arg(0)?, &e.ty),

        Op::IEqual | Op::LogicalEqual | Op::PtrEqual => |t, e| t.compare(e, Cond::Eq, false),
        Op::INotEqual | Op::LogicalNotEqual | Op::PtrNotEqual => {
            |t, e| t.compare(e, Cond::Ne, false)
        }
        Op::ULessThan => |t, e| t.compare(e, Cond::ULt, false),
        Op::ULessThanEqual => |t, e| t.compare(e, Cond::ULe, false),
        Op::UGreaterThan => |t, e| t.compare(e, Cond::ULt, true),
        Op::UGreaterThanEqual => |t, e| t.compare(e, Cond::ULe, true),
        Op::SLessThan => |t, e| t.compare(e, Cond::SLt, false),
        Op::SLessThanEqual => |t, e| t.compare(e, Cond::SLe, false),
        Op::SGreaterThan => |t, e| t.compare(e, Cond::SLt, true),
        Op::SGreaterThanEqual => |t, e| t.compare(e, Cond::SLe, true),
        Op::FOrdEqual => |t, e| t.compare(e, Cond::FEq, false),
        Op::FUnordNotEqual => |t, e| t.compare(e, Cond::FNe, false),
        Op::FOrdLessThan => |t, e| t.compare(e, Cond::FLt, false),
        Op::FOrdLessThanEqual => |t, e| t.compare(e, Cond::FLe, false),
        Op::FOrdGreaterThan => |t, e| t.compare(e, Cond::FLt, true),
        Op::FOrdGreaterThanEqual => |t, e| t.compare(e, Cond::FLe, true),
        Op::Unordered => |t, e| t.compare(e, Cond::FUnordered, false),
        Op::FOrdNotEqual | Op::LessOrGreater => |t, e| t.less_or_greater(e),
        Op::FUnordEqual => |t, e| t.less_or_greater(e).map(|lanes| t.invert(lanes)),
        Op::FUnordLessThan => |t, e| t.compare_not(e, Cond::FLe, true),
        Op::FUnordLessThanEqual => |t, e| t.compare_not(e, Cond::FLt, true),
        Op::FUnordGreaterThan => |t, e| t.compare_not(e, Cond::FLe, false),
        Op::FUnordGreaterThanEqual => |t, e| t.compare_not(e, Cond::FLt, false),
        Op::Ordered => |t, e| t.compare_not(e, Cond::FUnordered, false),
        Op::IsNan | Op::IsInf | Op::IsFinite | Op::IsNormal | Op::SignBitSet => |t, e| {
            let ty = t.operand(e.arg(0)?)?.ty.float()?;
            t.lanewise(e, 1, ty, &|b, x| classify(b, e.op, x[0]))
        },
        Op::Any => |t, e| t.fold_truths(e, Or),
        Op::All => |t, e| t.fold_truths(e, And),
        _ => return None,
    })
}

/// The type of a bitwise operation.
fn bits(e: &Expression) -> Result<Type> {
    if e.ty.scalar()? == Type::Bool { Ok(Type::Bool) } else { e.ty.int() }
}

fn negate(b: &mut Builder, x: Value) -> Value {
    let zero = b.constant(b.ty(x), 0);
    b.sub(zero, x)
}

pub fn is_negative(b: &mut Builder, x: Value) -> Value {
    let bits = b.cast(CastOp::Bits, b.ty(x).to_int(), x);
    b.compare_imm(Cond::SLt, bits, 0)
}

/// The remainder with the divisor's sign.
fn floored_remainder(b: &mut Builder, x: Value, y: Value) -> Value {
    let remainder = b.binary(BinOp::SRem, x, y);
    let signs = b.xor(remainder, y);
    let (opposed, inexact) = (is_negative(b, signs), b.compare_imm(Cond::Ne, remainder, 0));
    let (wrong, moved) = (b.and(opposed, inexact), b.add(remainder, y));
    b.select(wrong, moved, remainder)
}

/// Tests bits, so that relaxed math cannot fold the answer away.
pub fn classify(b: &mut Builder, test: Op, x: Value) -> Value {
    let ty = b.ty(x);
    let infinity = zeolite_ir::eval::float_bits(ty, f64::INFINITY);
    let least_normal = 1 << infinity.trailing_zeros();
    let bits = b.cast(CastOp::Bits, ty.to_int(), x);
    let magnitude = b.binary_imm(BinOp::And, bits, ty.mask() >> 1);
    match test {
        Op::IsNan => {
            let infinity = b.constant(ty.to_int(), infinity);
            b.compare(Cond::SLt, infinity, magnitude)
        }
        Op::IsInf => b.compare_imm(Cond::Eq, magnitude, infinity),
        Op::IsFinite => b.compare_imm(Cond::SLt, magnitude, infinity),
        Op::IsNormal => {
            let above = b.binary_imm(BinOp::Sub, magnitude, least_normal);
            b.compare_imm(Cond::ULt, above, infinity - least_normal)
        }
        _ => is_negative(b, bits),
    }
}

/// The low `count` bits, where `count` may be the whole width.
fn low_bits(b: &mut Builder, count: Value) -> Value {
    let ty = b.ty(count);
    let (ones, partial) =
        (b.constant(ty, u64::MAX), b.compare_imm(Cond::ULt, count, ty.bits().into()));
    let high = b.binary(BinOp::Shl, ones, count);
    let low = b.not(high);
    b.select(partial, low, ones)
}

/// The bits of `set` where `mask` has ones, and of `clear` elsewhere.
pub fn merge_bits(b: &mut Builder, clear: Value, set: Value, mask: Value) -> Value {
    let different = b.xor(clear, set);
    let flips = b.and(different, mask);
    b.xor(clear, flips)
}

impl Body<'_, '_> {
    pub(super) fn unary(&mut self, e: &Expression, op: UnOp, ty: Type) -> Result<Values> {
        self.lanewise(e, 1, ty, &|b, x| b.unary(op, x[0]))
    }

    pub(super) fn binary(&mut self, e: &Expression, op: BinOp) -> Result<Values> {
        let ty = match op {
            BinOp::And | BinOp::Or | BinOp::Xor => bits(e)?,
            _ if op.is_float() => e.ty.float()?,
            _ => e.ty.int()?,
        };
        self.lanewise(e, 2, ty, &|b, x| b.binary(op, x[0], x[1]))
    }

    /// A multiplication and an addition with exactly one rounding.
    pub(super) fn fused(&mut self, e: &Expression) -> Result<Values> {
        match e.ty.float()? {
            Type::F16 => self.library_function(e, "fma", 3),
            ty => self.lanewise(e, 3, ty, &|b, x| b.fma(x[0], x[1], x[2])),
        }
    }

    fn compare(&mut self, e: &Expression, cond: Cond, swapped: bool) -> Result<Values> {
        let ty = self.vector(e.arg(0)?)?.1;
        if ty.is_float() != cond.is_float() {
            refuse!(Invalid, "operands of type {ty:?}");
        }
        let widen = ty == Type::Bool && !matches!(cond, Cond::Eq | Cond::Ne);
        self.lanewise(e, 2, ty, &|b, x| {
            let mut x = if swapped { [x[1], x[0]] } else { [x[0], x[1]] };
            if widen {
                x = x.map(|truth| b.resize(Type::I8, truth, true));
            }
            b.compare(cond, x[0], x[1])
        })
    }

    fn compare_not(&mut self, e: &Expression, cond: Cond, swapped: bool) -> Result<Values> {
        self.compare(e, cond, swapped).map(|lanes| self.invert(lanes))
    }

    fn invert(&mut self, lanes: Values) -> Values {
        lanes.into_iter().map(|lane| self.b.not(lane)).collect()
    }

    fn less_or_greater(&mut self, e: &Expression) -> Result<Values> {
        let (less, greater) =
            (self.compare(e, Cond::FLt, false)?, self.compare(e, Cond::FLt, true)?);
        Ok(less.into_iter().zip(greater).map(|(less, greater)| self.b.or(less, greater)).collect())
    }

    fn fold_truths(&mut self, e: &Expression, op: BinOp) -> Result<Values> {
        let (mut lanes, ty) = self.vector(e.arg(0)?)?;
        if ty != Type::Bool {
            // clang passes the integers of OpenCL C's `any` and `all`, where the sign bit counts.
            lanes.iter_mut().for_each(|lane| *lane = is_negative(&mut self.b, *lane));
        }
        Ok(lanes.into_iter().reduce(|a, b| self.b.binary(op, a, b)).into_iter().collect())
    }

    fn float_modulo(&mut self, e: &Expression) -> Result<Values> {
        let divisors = self.vector_as(e.arg(1)?, e.ty.float()?, e.width())?;
        let remainders = self.library_function(e, "fmod", 2)?;
        let b = &mut self.b;
        let floor = |(remainder, divisor)| {
            let signed = b.binary(BinOp::CopySign, remainder, divisor);
            let opposed = b.compare(Cond::FNe, signed, remainder);
            let moved = b.binary(BinOp::FAdd, remainder, divisor);
            b.select(opposed, moved, signed)
        };
        Ok(remainders.into_iter().zip(divisors).map(floor).collect())
    }

    fn dot(&mut self, e: &Expression) -> Result<Values> {
        let (ty, width) = (e.ty.float()?, self.vector(e.arg(0)?)?.0.len());
        let (x, y) = (self.vector_as(e.arg(0)?, ty, width)?, self.vector_as(e.arg(1)?, ty, width)?);
        let first = self.b.binary(BinOp::FMul, x[0], y[0]);
        Ok(smallvec![(1..width).fold(first, |sum, lane| self.b.fma(x[lane], y[lane], sum))])
    }

    fn bit_field(&mut self, e: &Expression) -> Result<Values> {
        let ty = e.ty.int()?;
        if e.op == Op::BitFieldInsert {
            return self.lanewise(e, 4, ty, &|b, x| {
                let [moved, mask] =
                    [x[1], low_bits(b, x[3])].map(|v| b.binary(BinOp::Shl, v, x[2]));
                merge_bits(b, x[0], moved, mask)
            });
        }
        self.lanewise(e, 3, ty, &|b, x| {
            let (moved, mask) = (b.binary(BinOp::UShr, x[0], x[1]), low_bits(b, x[2]));
            let field = b.and(moved, mask);
            if e.op == Op::BitFieldUExtract {
                return field;
            }
            let unused = negate(b, x[2]);
            let at_top = b.binary(BinOp::Shl, field, unused);
            b.binary(BinOp::SShr, at_top, unused)
        })
    }

    /// The operations whose result is a structure of a low and a high part.
    fn extended(&mut self, e: &Expression) -> Result<Values> {
        let half = Expression { ty: e.ty.member(0)?.ty, ..*e };
        require_usual_width(&half.ty)?;
        let (low, high) = match e.op {
            Op::IAddCarry => {
                let carries = self.lanewise(&half, 2, half.ty.int()?, &|b, x| {
                    let sum = b.add(x[0], x[1]);
                    b.compare(Cond::ULt, sum, x[0])
                });
                (BinOp::Add, carries)
            }
            Op::ISubBorrow => (BinOp::Sub, self.compare(&half, Cond::ULt, false)),
            Op::UMulExtended => (BinOp::Mul, self.binary(&half, BinOp::UMulHigh)),
            _ => (BinOp::Mul, self.binary(&half, BinOp::SMulHigh)),
        };
        Ok(self.binary(&half, low)?.into_iter().chain(high?).collect())
    }

    fn integer_dot(&mut self, e: &Expression) -> Result<Values> {
        let ty = e.ty.int()?;
        let first_signed = !matches!(e.op, Op::UDot | Op::UDotAccSat);
        let second_signed = matches!(e.op, Op::SDot | Op::SDotAccSat);
        let mut factors = [Values::new(), Values::new()];
        for (position, signed) in [first_signed, second_signed].into_iter().enumerate() {
            let operand = self.operand(e.arg(position)?)?;
            let lanes = match (operand.ty.int()?, &operand.lanes[..]) {
                (Type::I32, [_]) => self.regroup(&operand.lanes, Type::I8),
                _ => operand.lanes,
            };
            factors[position] = lanes.iter().map(|&lane| self.b.resize(ty, lane, signed)).collect();
        }
        let mut sum = self.b.constant(ty, 0);
        for (&x, &y) in factors[0].iter().zip(&factors[1]) {
            let product = self.b.mul(x, y);
            sum = self.b.add(sum, product);
        }
        if matches!(e.op, Op::SDotAccSat | Op::UDotAccSat | Op::SUDotAccSat) {
            let add = if first_signed { BinOp::SAddSat } else { BinOp::UAddSat };
            let accumulator = self.scalar_as(e.arg(2)?, ty)?;
            sum = self.b.binary(add, sum, accumulator);
        }
        Ok(smallvec![sum])
    }
}
