//! Counting, reversing and rotating the bits of an integer of any width.

use super::Body;
use super::integers::Int;
use crate::types::{Operand, Operands};
use spirv::{Capability, Op, OpenclStd100Op as Std};

impl Body<'_, '_> {
    /// A count that is held in one limb, as an integer like `x`.
    fn count_like(&mut self, x: &Int, count: Operand) -> Int {
        let mut result = self.int_like(x, 0);
        result.limbs[0] = count;
        result
    }

    pub(super) fn count_ones(&mut self, x: &Int) -> Int {
        let counts: Operands =
            x.limbs.iter().map(|&limb| self.std(Std::popcount, &[limb])).collect();
        let total = counts[1..].iter().fold(counts[0], |sum, &n| self.binary(Op::IAdd, sum, n));
        self.count_like(x, total)
    }

    /// `op` is `clz` or `ctz`.
    pub(super) fn count_zeros(&mut self, op: Std, x: &Int) -> Int {
        // From the limb that is looked at last.
        let mut limbs = x.limbs.clone();
        if op == Std::ctz {
            limbs.reverse();
        }
        let mut count = self.std(op, &[limbs[0]]);
        for &limb in &limbs[1..] {
            let (is_zero, own) = (self.test_imm(Op::IEqual, limb, 0), self.std(op, &[limb]));
            let beyond = self.binary_imm(Op::IAdd, count, 64);
            count = self.choose(is_zero, beyond, own);
        }
        let count = match (x.spare_bits(), op) {
            (0, _) => count,
            (spare, Std::clz) => self.binary_imm(Op::ISub, count, spare.into()),
            _ => {
                let most = self.number(count.ty, x.bits.into());
                self.std(Std::u_min, &[count, most])
            }
        };
        self.count_like(x, count)
    }

    /// Reverses the order of the bytes, or of the bits.
    pub(super) fn reverse(&mut self, x: &Int, bytes: bool) -> Int {
        let limb = |&limb: &Operand| match bytes {
            true => self.swap_bytes(limb),
            false => {
                self.module().extend_with("SPV_KHR_bit_instructions");
                self.module().require(Capability::BitInstructions);
                self.unary(Op::BitReverse, limb)
            }
        };
        let limbs = x.limbs.iter().rev().map(limb).collect();
        let all = Int { bits: x.bits + x.spare_bits(), limbs };
        match x.spare_bits() {
            0 => all,
            spare => x.with(self.int_binary_imm(Op::ShiftRightLogical, &all, spare.into()).limbs),
        }
    }

    fn swap_bytes(&mut self, mut x: Operand) -> Operand {
        let half = u64::from(x.ty.bits() / 2);
        for (step, mask) in [(8, 0x00ff_00ff_00ff_00ff), (16, 0x0000_ffff_0000_ffff)] {
            if step < half {
                let low = self.binary_imm(Op::BitwiseAnd, x, mask);
                let high = self.binary_imm(Op::ShiftRightLogical, x, step);
                let up = self.binary_imm(Op::ShiftLeftLogical, low, step);
                let down = self.binary_imm(Op::BitwiseAnd, high, mask);
                x = self.binary(Op::BitwiseOr, up, down);
            }
        }
        let half = self.number(x.ty, half);
        self.std(Std::rotate, &[x, half])
    }

    /// Shifts `high` and `low` as one integer, and returns the half that they move towards.
    pub(super) fn funnel_shift(&mut self, left: bool, high: &Int, low: &Int, amount: &Int) -> Int {
        if let (Some(x), Some(amount)) = (high.usual(), amount.usual())
            && high.limbs == low.limbs
        {
            let amount = if left { amount } else { self.unary(Op::SNegate, amount) };
            return self.std(Std::rotate, &[x, amount]).into();
        }
        let (own, other, forth, back) = match left {
            true => (high, low, Op::ShiftLeftLogical, Op::ShiftRightLogical),
            false => (low, high, Op::ShiftRightLogical, Op::ShiftLeftLogical),
        };
        let amount = self.int_binary_imm(Op::UMod, amount, own.bits.into());
        let last = self.int_like(own, (own.bits - 1).into());
        let rest = self.int_binary(Op::ISub, &last, &amount);
        let entering = self.int_binary_imm(back, other, 1);
        let entering = self.int_binary(back, &entering, &rest);
        let staying = self.int_binary(forth, own, &amount);
        self.int_binary(Op::BitwiseOr, &staying, &entering)
    }
}
