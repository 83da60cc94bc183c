//! Integers of any width. One is held zero-extended in limbs of a usual width, so an operation
//! extends the signs if it needs them, works on the limbs, and clears the spare bits again.

use super::{Body, Typed};
use crate::types::{Operand, Operands, Type, Value, is_usual_width, limb_type};
use spirv::Op;
use zeolite_llvm::bitcode::{self as llvm, IntPredicate, TypeKind};

/// With a usual width, or of one bit, it may be a vector.
#[derive(Clone)]
pub struct Int {
    pub bits: u32,
    /// The lowest first.
    pub limbs: Operands,
}

impl From<Operand> for Int {
    fn from(operand: Operand) -> Self {
        Self { bits: operand.ty.bits(), limbs: Operands::from_slice(&[operand]) }
    }
}

impl Int {
    pub fn is_wide(&self) -> bool {
        self.limbs.len() > 1
    }

    /// The one limb of an integer that SPIR-V has.
    pub fn usual(&self) -> Option<Operand> {
        is_usual_width(self.bits).then(|| self.limbs[0])
    }

    pub fn top(&self) -> Operand {
        self.limbs[self.limbs.len() - 1]
    }

    pub fn spare_bits(&self) -> u32 {
        self.limbs.len() as u32 * self.top().ty.bits() - self.bits
    }

    pub fn with(&self, limbs: Operands) -> Self {
        Self { bits: self.bits, limbs }
    }
}

/// Of a scalar or a vector's elements.
pub fn width(ty: llvm::Type) -> u32 {
    match ty.scalar().kind() {
        TypeKind::Int(bits) | TypeKind::Float(bits) => bits,
        _ => 64,
    }
}

impl Body<'_, '_> {
    /// The bits of an integer, a float or a pointer.
    pub(super) fn int(&mut self, x: &Typed) -> Int {
        let limb = |leaf: Operand| match leaf.ty.is_bool() {
            true => self.truth_as(leaf, Type::I8.with_lanes(leaf.ty.lanes()), 1),
            false => self.reinterpret(leaf, leaf.ty.to_int()),
        };
        Int { bits: width(x.ty), limbs: x.value.leaves().into_iter().map(limb).collect() }
    }

    pub(super) fn int_value(&mut self, x: Int) -> Value {
        match x.limbs[..] {
            [limb] if x.bits == 1 => self.test_imm(Op::INotEqual, limb, 0).into(),
            [limb] => limb.into(),
            _ => Value::Parts(x.limbs.into_iter().map(Value::One).collect()),
        }
    }

    /// A constant of the type of `like`, of which `limb` gives each 64 bits.
    pub(super) fn int_with(&mut self, like: &Int, limb: impl Fn(u32) -> u64) -> Int {
        let limbs = (0..).zip(&like.limbs).map(|(index, old)| {
            let used = (like.bits - 64 * index).min(64);
            self.number(old.ty, limb(index) & u64::MAX >> (64 - used))
        });
        like.with(limbs.collect())
    }

    pub(super) fn int_like(&mut self, like: &Int, number: u64) -> Int {
        self.int_with(like, |index| if index == 0 { number } else { 0 })
    }

    pub(super) fn clear_spare_bits(&mut self, mut x: Int) -> Int {
        if let spare @ 1.. = x.spare_bits() {
            let (last, mask) = (x.limbs.len() - 1, u64::MAX >> (64 - x.top().ty.bits() + spare));
            x.limbs[last] = self.binary_imm(Op::BitwiseAnd, x.top(), mask);
        }
        x
    }

    /// The limbs, with the sign in the spare bits if `signed`.
    pub(super) fn filled(&mut self, x: &Int, signed: bool) -> Operands {
        let mut limbs = x.limbs.clone();
        if signed && let spare @ 1.. = x.spare_bits().into() {
            let at_top = self.binary_imm(Op::ShiftLeftLogical, x.top(), spare);
            limbs[x.limbs.len() - 1] = self.binary_imm(Op::ShiftRightArithmetic, at_top, spare);
        }
        limbs
    }

    pub(super) fn int_resize(&mut self, x: &Int, bits: u32, signed: bool) -> Int {
        if bits == x.bits {
            return x.clone();
        }
        let signed = signed && bits > x.bits;
        let (mut limbs, count) = (self.filled(x, signed), bits.div_ceil(64) as usize);
        limbs[0] = self.resize(limbs[0], limb_type(bits).bits(), signed);
        if count > limbs.len() {
            let fill = self.fill_above(&limbs, signed);
            limbs.resize(count, fill);
        }
        limbs.truncate(count);
        let resized = Int { bits, limbs };
        if signed || bits < x.bits { self.clear_spare_bits(resized) } else { resized }
    }

    /// What each further limb above these would be.
    pub(super) fn fill_above(&mut self, limbs: &[Operand], signed: bool) -> Operand {
        match signed {
            true => self.binary_imm(Op::ShiftRightArithmetic, limbs[limbs.len() - 1], 63),
            false => self.number(Type::I64, 0),
        }
    }

    /// One of SPIR-V's arithmetic, bitwise or shifting operations.
    pub(super) fn int_binary(&mut self, op: Op, a: &Int, b: &Int) -> Int {
        let divides_signed = matches!(op, Op::SDiv | Op::SRem);
        let x = self.filled(a, divides_signed || op == Op::ShiftRightArithmetic);
        let y = self.filled(b, divides_signed);
        let limbs = match op {
            Op::BitwiseAnd | Op::BitwiseOr | Op::BitwiseXor => {
                return a.with(x.iter().zip(y).map(|(&x, y)| self.binary(op, x, y)).collect());
            }
            _ if a.is_wide() => self.wide_binary(op, &x, &y),
            _ => Operands::from_slice(&[self.binary(op, x[0], y[0])]),
        };
        self.clear_spare_bits(a.with(limbs))
    }

    pub(super) fn int_binary_imm(&mut self, op: Op, a: &Int, number: u64) -> Int {
        let b = self.int_like(a, number);
        self.int_binary(op, a, &b)
    }

    pub(super) fn compare(&mut self, predicate: IntPredicate, a: &Int, b: &Int) -> Operand {
        use IntPredicate::*;
        let (op, unsigned) = match predicate {
            Eq => (Op::IEqual, Op::IEqual),
            Ne => (Op::INotEqual, Op::INotEqual),
            Ult => (Op::ULessThan, Op::ULessThan),
            Ule => (Op::ULessThanEqual, Op::ULessThanEqual),
            Ugt => (Op::UGreaterThan, Op::UGreaterThan),
            Uge => (Op::UGreaterThanEqual, Op::UGreaterThanEqual),
            Slt => (Op::SLessThan, Op::ULessThan),
            Sle => (Op::SLessThanEqual, Op::ULessThanEqual),
            Sgt => (Op::SGreaterThan, Op::UGreaterThan),
            Sge => (Op::SGreaterThanEqual, Op::UGreaterThanEqual),
        };
        let (x, y) = (self.filled(a, op != unsigned), self.filled(b, op != unsigned));
        let op_at = |index| if index + 1 == x.len() { op } else { unsigned };
        // The highest limbs that differ decide, or else the lowest.
        let lowest = self.test(op_at(0), x[0], y[0]);
        (1..x.len()).fold(lowest, |below, index| {
            let same = self.test(Op::IEqual, x[index], y[index]);
            let here = self.test(op_at(index), x[index], y[index]);
            self.choose(same, below, here)
        })
    }

    pub(super) fn is_negative(&mut self, x: &Int) -> Operand {
        let limbs = self.filled(x, true);
        self.test_imm(Op::SLessThan, limbs[limbs.len() - 1], 0)
    }

    pub(super) fn int_choose(&mut self, condition: Operand, a: &Int, b: &Int) -> Int {
        a.with(a.limbs.iter().zip(&b.limbs).map(|(&a, &b)| self.choose(condition, a, b)).collect())
    }

    pub(super) fn negate_if(&mut self, condition: Operand, x: &Int) -> Int {
        let zero = self.int_like(x, 0);
        let negated = self.int_binary(Op::ISub, &zero, x);
        self.int_choose(condition, &negated, x)
    }

    /// A sum, difference or product, and whether it overflowed.
    pub(super) fn with_overflow(
        &mut self,
        op: Op,
        signed: bool,
        a: &Int,
        b: &Int,
    ) -> (Int, Operand) {
        if op == Op::IMul {
            let [x, y] = [a, b].map(|factor| self.int_resize(factor, 2 * a.bits, signed));
            let exact = self.int_binary(op, &x, &y);
            let result = self.int_resize(&exact, a.bits, false);
            let restored = self.int_resize(&result, exact.bits, signed);
            return (result, self.compare(IntPredicate::Ne, &exact, &restored));
        }
        let result = self.int_binary(op, a, b);
        // As an addition: the total, and what goes into it.
        let (total, first) = if op == Op::IAdd { (&result, a) } else { (a, &result) };
        let overflowed = match signed {
            false => self.compare(IntPredicate::Ult, total, b),
            true => {
                let [x, y] = [first, b].map(|term| self.int_binary(Op::BitwiseXor, total, term));
                let both = self.int_binary(Op::BitwiseAnd, &x, &y);
                self.is_negative(&both)
            }
        };
        (result, overflowed)
    }

    /// The least or the greatest value of the type of `like`.
    pub(super) fn int_limit(&mut self, like: &Int, signed: bool, greatest: bool) -> Int {
        let (all, top) = (if greatest { u64::MAX } else { 0 }, like.bits - 1);
        self.int_with(like, |index| all ^ u64::from(signed && index == top / 64) << (top % 64))
    }

    pub(super) fn saturating(&mut self, op: Op, signed: bool, a: &Int, b: &Int) -> Int {
        let (result, overflowed) = self.with_overflow(op, signed, a, b);
        let [least, greatest] = [false, true].map(|end| self.int_limit(a, signed, end));
        let limit = match (signed, op) {
            (true, _) => {
                let downwards = self.is_negative(a);
                self.int_choose(downwards, &least, &greatest)
            }
            (false, Op::IAdd) => greatest,
            (false, _) => least,
        };
        self.int_choose(overflowed, &limit, &result)
    }
}
