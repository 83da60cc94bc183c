//! The high half of a vector product, from the 32 by 32 bit multiplications that x86 has.

use super::Emitter;
use zeolite_llvm::{Operand, Ty};

const LOW_HALF: u64 = u32::MAX as u64;

impl Emitter<'_> {
    /// For lanes of 32 or 64 bits.
    pub fn multiply_high(&mut self, signed: bool, a: Operand, b: Operand) -> Operand {
        if a.ty.elem_bits() == 32 {
            return self.high_of_words(signed, a, b);
        }
        let high = self.high_of_longs(a, b);
        if !signed {
            return high;
        }
        // A negative factor was taken for 2^64 more than it is.
        [(a, b), (b, a)].into_iter().fold(high, |high, (factor, other)| {
            let negative = self.w.binary_imm("ashr", factor, 63);
            let excess = self.w.binary("and", negative, other);
            self.w.binary("sub", high, excess)
        })
    }

    /// Each half of each 64-bit lane, extended in place.
    fn halves(&mut self, signed: bool, pairs: Operand) -> [Operand; 2] {
        if !signed {
            return [
                self.w.binary_imm("and", pairs, LOW_HALF),
                self.w.binary_imm("lshr", pairs, 32),
            ];
        }
        [self.w.binary_imm("shl", pairs, 32), pairs]
            .map(|on_top| self.w.binary_imm("ashr", on_top, 32))
    }

    fn high_of_words(&mut self, signed: bool, a: Operand, b: Operand) -> Operand {
        let [[a_even, a_odd], [b_even, b_odd]] = [a, b].map(|words| {
            let pairs = self.w.cast("bitcast", words, Ty::I64.with_lanes(self.lanes / 2));
            self.halves(signed, pairs)
        });
        let [even, odd] = [(a_even, b_even), (a_odd, b_odd)].map(|(x, y)| {
            let product = self.w.binary("mul", x, y);
            self.w.cast("bitcast", product, a.ty)
        });
        let lanes = self.lanes;
        self.w.shuffle(even, odd, (0..lanes).map(|lane| lane % 2 * lanes + (lane | 1)))
    }

    fn high_of_longs(&mut self, a: Operand, b: Operand) -> Operand {
        let [[a_low, a_high], [b_low, b_high]] = [a, b].map(|longs| self.halves(false, longs));
        let mut multiply_add = |x, y, carried| {
            let product = self.w.binary("mul", x, y);
            let sum = self.w.binary("add", product, carried);
            (self.halves(false, sum), sum)
        };
        let ([_, carried], _) = multiply_add(a_low, b_low, a.ty.constant(0));
        let ([middle, first_carry], _) = multiply_add(a_high, b_low, carried);
        let ([_, second_carry], _) = multiply_add(a_low, b_high, middle);
        let (_, high) = multiply_add(a_high, b_high, first_carry);
        self.w.binary("add", high, second_carry)
    }
}
