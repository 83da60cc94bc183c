//! Arithmetic on integers of several 64-bit limbs. OpenCL C's `long long` has two.

use super::Body;
use super::integers::Int;
use crate::types::{Operand, Operands, Type};
use spirv::{Op, OpenclStd100Op as Std};
use zeolite_llvm::bitcode::IntPredicate;

fn whole(limbs: &[Operand]) -> Int {
    Int { bits: 64 * limbs.len() as u32, limbs: limbs.into() }
}

impl Body<'_, '_> {
    pub(super) fn wide_binary(&mut self, op: Op, x: &[Operand], y: &[Operand]) -> Operands {
        match op {
            Op::IAdd | Op::ISub => self.wide_sum(op, x, y),
            Op::IMul => self.wide_product(x, y),
            Op::UDiv | Op::UMod => self.wide_division(op, x, y),
            Op::SDiv | Op::SRem => {
                let (x, y) = (whole(x), whole(y));
                let [x_sign, y_sign] = [&x, &y].map(|operand| self.is_negative(operand));
                let (x, y) = (self.negate_if(x_sign, &x), self.negate_if(y_sign, &y));
                let (op, sign) = match op {
                    Op::SDiv => (Op::UDiv, self.binary(Op::LogicalNotEqual, x_sign, y_sign)),
                    _ => (Op::UMod, x_sign),
                };
                let magnitude = self.wide_division(op, &x.limbs, &y.limbs);
                self.negate_if(sign, &whole(&magnitude)).limbs
            }
            _ => self.wide_shift(op, x, y[0]),
        }
    }

    fn wide_sum(&mut self, op: Op, x: &[Operand], y: &[Operand]) -> Operands {
        let mut carry = None;
        let limb = |(index, (&first, &second)): (usize, (&Operand, &Operand))| {
            let (mut sum, mut next) = (first, None);
            for term in [second].into_iter().chain(carry) {
                let before = sum;
                sum = self.binary(op, before, term);
                if index + 1 < x.len() {
                    let wrapped =
                        self.test(Op::ULessThan, if op == Op::IAdd { sum } else { before }, term);
                    next =
                        Some(next.map_or(wrapped, |too| self.binary(Op::LogicalOr, too, wrapped)));
                }
            }
            carry = next.map(|truth| self.truth_as(truth, Type::I64, 1));
            sum
        };
        x.iter().zip(y).enumerate().map(limb).collect()
    }

    fn wide_product(&mut self, x: &[Operand], y: &[Operand]) -> Operands {
        let count = x.len();
        let mut total: Operands = x.iter().map(|&limb| self.binary(Op::IMul, limb, y[0])).collect();
        for (row, &factor) in y.iter().enumerate() {
            for (start, is_high) in [(row, false), (row + 1, true)] {
                if (1..count).contains(&start) {
                    let part = |&limb| match is_high {
                        true => self.std(Std::u_mul_hi, &[limb, factor]),
                        false => self.binary(Op::IMul, limb, factor),
                    };
                    let parts: Operands = x[..count - start].iter().map(part).collect();
                    let sum = self.wide_sum(Op::IAdd, &total[start..], &parts);
                    total[start..].copy_from_slice(&sum);
                }
            }
        }
        total
    }

    fn wide_shift(&mut self, op: Op, x: &[Operand], amount: Operand) -> Operands {
        let fill = self.fill_above(x, op == Op::ShiftRightArithmetic);
        // Each limb takes bits from those after it.
        let mut limbs = Operands::from_slice(x);
        let (forth, back) = match op {
            Op::ShiftLeftLogical => (op, Op::ShiftRightLogical),
            _ => (Op::ShiftRightLogical, Op::ShiftLeftLogical),
        };
        if op == Op::ShiftLeftLogical {
            limbs.reverse();
        }
        limbs.push(fill);
        let bits = self.binary_imm(Op::BitwiseAnd, amount, 63);
        let rest = self.binary_imm(Op::BitwiseXor, bits, 63);
        let moved = limbs.windows(2).map(|pair| {
            // In two steps, since a shift by 64 is undefined.
            let entering = self.binary_imm(back, pair[1], 1);
            let (entering, own) =
                (self.binary(back, entering, rest), self.binary(forth, pair[0], bits));
            self.binary(Op::BitwiseOr, own, entering)
        });
        let moved: Operands = moved.collect();
        let steps = self.binary_imm(Op::ShiftRightLogical, amount, 6);
        let is_step: Operands =
            (0..x.len()).map(|n| self.test_imm(Op::IEqual, steps, n as u64)).collect();
        let pick = |index| {
            let candidates = is_step.iter().zip(&moved[index..]);
            candidates.fold(fill, |other, (&found, &limb)| self.choose(found, limb, other))
        };
        let mut result: Operands = (0..x.len()).map(pick).collect();
        if op == Op::ShiftLeftLogical {
            result.reverse();
        }
        result
    }

    pub(super) fn are_all_zero(&mut self, limbs: &[Operand]) -> Operand {
        let any =
            limbs[1..].iter().fold(limbs[0], |any, &limb| self.binary(Op::BitwiseOr, any, limb));
        self.test_imm(Op::IEqual, any, 0)
    }

    /// The operands mostly have 64 bits, and are wide only through a constant's suffix.
    fn wide_division(&mut self, op: Op, x: &[Operand], y: &[Operand]) -> Operands {
        let are_narrow = self.are_all_zero(&[&x[1..], &y[1..]].concat());
        let narrow = |body: &mut Self| {
            let result = body.binary(op, x[0], y[0]).into();
            body.int_resize(&result, whole(x).bits, false).limbs
        };
        self.if_else(are_narrow, narrow, |body| body.long_division(op, x, y))
    }

    /// Each round moves one bit of the dividend into the remainder, and one of the quotient behind
    /// it.
    fn long_division(&mut self, op: Op, x: &[Operand], y: &[Operand]) -> Operands {
        let (count, divisor) = (x.len(), whole(y));
        let (zeros, rounds) =
            (self.int_like(&divisor, 0), self.number(Type::I32, divisor.bits.into()));
        let state = self.do_while(&[x, &zeros.limbs, &[rounds]].concat(), |body, state| {
            let both = &state[..2 * count];
            let mut next = body.wide_sum(Op::IAdd, both, both);
            let remainder = whole(&next[count..]);
            let fits = body.compare(IntPredicate::Uge, &remainder, &divisor);
            let reduced = body.int_binary(Op::ISub, &remainder, &divisor);
            next[count..].copy_from_slice(&body.int_choose(fits, &reduced, &remainder).limbs);
            let bit = body.truth_as(fits, Type::I64, 1);
            next[0] = body.binary(Op::BitwiseOr, next[0], bit);
            let left = body.binary_imm(Op::ISub, state[2 * count], 1);
            next.push(left);
            (next, body.test_imm(Op::INotEqual, left, 0))
        });
        state[if op == Op::UDiv { 0 } else { count }..][..count].into()
    }
}
