//! Instructions with integer sources. They compute exactly, and then take the destination's type.

use super::{Unit, each, fill};
use crate::eu::Lanes;
use crate::eu::format::{Format, Real};
use gen_isa::{AluOp::*, *};

pub fn saturate(value: i128, ty: Type) -> i128 {
    let max = i128::from(ty.mask() >> u8::from(ty.is_signed_integer()));
    value.clamp(if ty.is_signed_integer() { -max - 1 } else { 0 }, max)
}

/// What `bfn` gives.
#[inline]
pub fn boolean(truth_table: u8, [a, b, c]: [u64; 3]) -> u64 {
    let row = |index: u8| u64::from(truth_table >> index & 1).wrapping_neg();
    let pick = |by: u64, low: u64, high: u64| low & !by | high & by;
    let half = |at: u8| pick(b, pick(a, row(at), row(at + 1)), pick(a, row(at + 2), row(at + 3)));
    pick(c, half(0), half(4))
}

impl Unit<'_> {
    pub(super) fn integer(&mut self) {
        let (alu, count) = (self.alu, self.results.len());
        let (mut a, mut b): (Lanes<i128>, Lanes<i128>) = ([0; 32], [0; 32]);
        let (a, b) = (&mut a[..count], &mut b[..count]);
        self.integer_source(0, a);
        if alu.op.arity() > 1 {
            self.integer_source(1, b);
        }
        if alu.op == Cmp {
            return self.compare(|lane| Some(a[lane].cmp(&b[lane])));
        }
        self.operate(a, b);
        self.store_integers(a);
    }

    fn integer_source(&self, index: usize, values: &mut [i128]) {
        let (source, bits) = (self.alu.sources[index], &self.sources[index][..values.len()]);
        let ty = source.ty();
        fill(values, |lane| ty.integer(bits[lane]));
        let Source::Register { negate, absolute, .. } = source else { return };
        if absolute {
            values.iter_mut().for_each(|value| *value = value.abs());
        }
        if negate {
            let carry = i128::from(!self.alu.op.is_logic());
            values.iter_mut().for_each(|value| *value = !*value + carry);
        }
    }

    /// Leaves the results in `first`.
    fn operate(&mut self, first: &mut [i128], second: &[i128]) {
        let alu = self.alu;
        let ty = alu.sources[0].ty();
        let (mask, unused) = (ty.mask(), 64 - 8 * ty.bytes());
        let counts = if unused == 0 || alu.destination.ty.bytes() == 8 { 63 } else { 31 };
        let accumulated = |lane| i128::from(self.accumulator.get(lane) as i64);
        let third = || {
            let mut values: Lanes<i128> = [0; 32];
            self.integer_source(2, &mut values);
            values
        };
        match alu.op {
            Sel => {
                let firsts = match alu.condition {
                    Some(_) => self.satisfying(|lane| Some(first[lane].cmp(&second[lane]))),
                    None => self.chosen,
                };
                each(first, second, |lane, a, b| if firsts >> lane & 1 != 0 { a } else { b });
            }
            Not => each(first, second, |_, a, _| !a),
            And => each(first, second, |_, a, b| a & b),
            Or => each(first, second, |_, a, b| a | b),
            Xor => each(first, second, |_, a, b| a ^ b),
            Shr => each(first, second, |_, a, b| ((a as u64 & mask) >> (b as u32 & counts)).into()),
            Shl => each(first, second, |_, a, b| a << (b as u32 & counts)),
            Asr => each(first, second, |_, a, b| {
                ((a as i64) << unused >> unused >> (b as u32 & counts)).into()
            }),
            Rol | Ror => each(first, second, |_, a, b| {
                let (bits, width) = (a as u64 & mask, 8 * ty.bytes() as u32);
                let left = (if alu.op == Rol { b } else { -b }) as u32 % width;
                ((bits << left | bits >> (width - left)) & mask).into()
            }),
            Mad => {
                let factors = third();
                each(first, second, |lane, a, b| a + b * factors[lane]);
            }
            Add3 => {
                let last = third();
                each(first, second, |lane, a, b| a + b + last[lane]);
            }
            Bfn => {
                let last = third();
                each(first, second, |lane, a, b| {
                    ty.integer(boolean(alu.truth_table, [a, b, last[lane]].map(|bits| bits as u64)))
                });
            }
            Dp4a => {
                let [_, left, right] = [0, 1, 2].map(|index| {
                    let (bits, is_signed) =
                        (&self.sources[index], alu.sources[index].ty().is_signed_integer());
                    let ty = if is_signed { Type::B } else { Type::UB };
                    move |lane: usize, byte: usize| ty.integer(bits[lane] >> (8 * byte))
                });
                each(first, second, |lane, a, _| {
                    (0..4).fold(a, |sum, byte| sum + left(lane, byte) * right(lane, byte))
                });
            }
            Csel => {
                let tested = third();
                let firsts = self.satisfying(|lane| Some(tested[lane].cmp(&0)));
                each(first, second, |lane, a, b| if firsts >> lane & 1 != 0 { a } else { b });
            }
            Add => each(first, second, |_, a, b| a + b),
            Mul => each(first, second, |_, a, b| a * b),
            Avg => each(first, second, |_, a, b| (a + b + 1) >> 1),
            Mac => each(first, second, |lane, a, b| accumulated(lane) + a * b),
            // The accumulator holds the product with the low word of the second source.
            Mach | Macl => {
                each(first, second, |lane, a, b| accumulated(lane) + ((a * (b >> 16)) << 16));
                self.accumulator.write(|lane| u64::from(first[lane] as u32));
                if alu.op == Mach && alu.write_accumulator {
                    each(first, second, |_, product, _| product >> 32);
                }
            }
            Addc | Subb => {
                each(first, second, |_, a, b| if alu.op == Addc { a + b } else { a - b });
                self.accumulator.write(|lane| u64::from(first[lane] >> 32 != 0));
                each(first, second, |_, exact, _| (exact as u32).into());
            }
            Quotient => {
                each(first, second, |_, a, b| (a as i64).checked_div(b as i64).unwrap_or(-1).into())
            }
            Remainder => {
                each(first, second, |_, a, b| (a as i64).checked_rem(b as i64).unwrap_or(-1).into())
            }
            Lzd => each(first, second, |_, a, _| ((a as u64 & mask) as u32).leading_zeros().into()),
            Fbh => each(first, second, |_, a, _| match (if a < 0 { !a } else { a }) as u32 {
                0 => -1,
                bits => bits.leading_zeros().into(),
            }),
            Fbl => each(first, second, |_, a, _| match a as u64 & mask {
                0 => -1,
                bits => bits.trailing_zeros().into(),
            }),
            Cbit => each(first, second, |_, a, _| (a as u64 & mask).count_ones().into()),
            Bfrev => each(first, second, |_, a, _| (a as u32).reverse_bits().into()),
            Bfi1 => each(first, second, |_, a, b| ((1 << (a & 31)) - 1) << (b & 31)),
            Bfi2 => {
                let base = third();
                each(first, second, |lane, a, b| {
                    b << ((a as u32).trailing_zeros() % 32) & a | base[lane] & !a
                });
            }
            Bfe => {
                let whole = third();
                each(first, second, |lane, a, b| {
                    let (width, field) = (a as u32 & 31, whole[lane] >> (b & 31));
                    let sign = (1 << width >> 1) * i128::from(ty.is_signed_integer());
                    ((field & ((1 << width) - 1)) ^ sign) - sign
                });
            }
            // The checker leaves no other instruction with integer sources than the moves.
            _ => {}
        }
    }

    fn store_integers(&mut self, values: &[i128]) {
        let ty = self.alu.destination.ty;
        if self.alu.condition == Some(Condition::Overflow) {
            self.flags = Some(self.mask(|lane| saturate(values[lane], ty) != values[lane]));
        }
        if ty.is_float() {
            let format = Format::new(ty, self.control);
            self.store_floats(|lane| match i64::try_from(values[lane]) {
                Ok(value) if value.unsigned_abs() < 1 << f64::MANTISSA_DIGITS => value as f64,
                _ => format.round(Real::from_integer(values[lane])),
            });
        } else if self.alu.saturate {
            fill(self.results, |lane| saturate(values[lane], ty) as u64);
        } else {
            fill(self.results, |lane| values[lane] as u64);
        }
    }
}
