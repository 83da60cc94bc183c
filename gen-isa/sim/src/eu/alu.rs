//! Arithmetic, logic, comparison and conversion.

use super::float::{Format, Real};
use super::registers::mask_of;
use super::{Lanes, Thread, lanes_of};
use crate::Result;
use gen_isa::{AluOp::*, *};
use std::cmp::Ordering;

/// A result before it takes the destination's type.
#[derive(Clone, Copy)]
enum Number {
    Integer(i128),
    Float(f64),
    /// Already of the destination's type.
    Bits(u64),
}

/// What one channel starts from.
struct Inputs {
    bits: [u64; 3],
    accumulator: u64,
    chosen: bool,
}

/// What it arrives at, besides its result.
#[derive(Default)]
struct Extras {
    accumulator: Option<u64>,
    comparison: Option<bool>,
}

impl Thread {
    pub(super) fn alu(
        &mut self,
        instruction: &Instruction,
        alu: &Alu,
        enabled: u32,
        chosen: u32,
    ) -> Result<()> {
        let lanes = if alu.op == Sel { enabled } else { enabled & chosen };
        let mut sources = [[0; 32]; 3];
        for (source, values) in alu.sources().iter().zip(&mut sources) {
            self.registers.read(*source, lanes, values)?;
            if source.ty().is_packed() {
                unpack(source.ty(), alu.destination, values);
            }
        }
        let unit = Unit::new(alu, self.registers.architecture(Arf::Control));
        // An implicit accumulator lines up with the destination.
        let first = match alu.destination.place {
            Place::Grf(byte) => usize::from(byte) % GRF_BYTES / alu.destination.ty.bytes(),
            _ => 0,
        };
        let (mut results, mut flags) = ([0; 32], 0);
        for lane in lanes_of(lanes) {
            let accumulator = &mut self.registers.accumulator[(first + lane) % 32];
            let inputs = Inputs {
                bits: [sources[0][lane], sources[1][lane], sources[2][lane]],
                accumulator: *accumulator,
                chosen: chosen >> lane & 1 != 0,
            };
            let mut extras = Extras::default();
            let number = match unit.is_float {
                true => unit.float(&inputs, &mut extras),
                false => unit.integer(&inputs, &mut extras),
            };
            results[lane] = unit.convert(number);
            if alu.write_accumulator {
                *accumulator = extras.accumulator.unwrap_or(results[lane]);
            }
            if let Some(condition) = alu.condition {
                let holds = extras.comparison.unwrap_or_else(|| unit.test(condition, number));
                flags |= u32::from(holds) << lane;
            }
        }
        self.registers.write(alu.destination, lanes, &results)?;
        if alu.condition.is_some() && !matches!(alu.op, Sel | Csel) {
            self.registers.set_flag(instruction, lanes, flags);
        }
        Ok(())
    }
}

/// Spreads a packed immediate over the channels. Each nibble of an integer one stands for a word
/// of the destination, so wider elements skip some.
fn unpack(ty: Type, destination: Destination, values: &mut Lanes) {
    let step = (usize::from(destination.stride) * destination.ty.bytes() / 2).max(1);
    for (lane, value) in values.iter_mut().enumerate() {
        let nibble = *value >> (lane * step % 8 * 4) & 0xF;
        let byte = *value >> (lane % 4 * 8) & 0xFF;
        *value = match ty {
            Type::UV => nibble,
            Type::V => ((nibble << 60) as i64 >> 60) as u64 & 0xFFFF,
            _ if byte & 0x7F == 0 => byte << 24,
            _ => (byte & 0x80) << 24 | (((byte & 0x7F) << 19) + (124 << 23)),
        };
    }
}

fn integer_value(bits: u64, ty: Type) -> i128 {
    let unused = 64 - 8 * ty.bytes();
    if ty.is_signed_integer() {
        ((bits << unused) as i64 >> unused).into()
    } else {
        (bits << unused >> unused).into()
    }
}

fn saturate(value: i128, ty: Type) -> i128 {
    let max = i128::from(mask_of(ty) >> u8::from(ty.is_signed_integer()));
    value.clamp(if ty.is_signed_integer() { -max - 1 } else { 0 }, max)
}

fn holds(condition: Option<Condition>, order: Option<Ordering>) -> bool {
    use Condition::*;
    match (condition, order) {
        (Some(Equal), Some(order)) => order.is_eq(),
        (Some(NotEqual), order) => order != Some(Ordering::Equal),
        (Some(Greater), Some(order)) => order.is_gt(),
        (Some(GreaterEqual), Some(order)) => order.is_ge(),
        (Some(Less), Some(order)) => order.is_lt(),
        (Some(LessEqual), Some(order)) => order.is_le(),
        (Some(Unordered), order) => order.is_none(),
        _ => false,
    }
}

/// One instruction, ready to be applied to each channel.
struct Unit<'a> {
    alu: &'a Alu,
    is_float: bool,
    formats: [Format; 3],
    /// That of the widest operand.
    execution: Format,
    result: Format,
}

impl<'a> Unit<'a> {
    fn new(alu: &'a Alu, control: u32) -> Self {
        let types = alu.sources().iter().map(|source| source.ty()).chain([alu.destination.ty]);
        let widest = types.filter(|ty| ty.is_float()).max_by_key(|ty| ty.bytes());
        Self {
            alu,
            is_float: alu.sources[0].ty().is_float(),
            formats: alu.sources.map(|source| Format::new(source.ty(), control)),
            execution: Format::new(widest.unwrap_or(Type::F), control),
            result: Format::new(alu.destination.ty, control),
        }
    }

    fn integer_source(&self, index: usize, inputs: &Inputs) -> i128 {
        let value = integer_value(inputs.bits[index], self.alu.sources[index].ty());
        let Source::Register { negate, absolute, .. } = self.alu.sources[index] else {
            return value;
        };
        let value = if absolute { value.abs() } else { value };
        match (negate, self.alu.op.is_logic()) {
            (false, _) => value,
            (true, true) => !value,
            (true, false) => -value,
        }
    }

    fn integer(&self, inputs: &Inputs, extras: &mut Extras) -> Number {
        let alu = self.alu;
        let (a, b) = (self.integer_source(0, inputs), self.integer_source(1, inputs));
        let ty = alu.sources[0].ty();
        let unsigned = a as u64 & mask_of(ty);
        let wide = ty.bytes() == 8 || alu.destination.ty.bytes() == 8;
        let shift = b as u32 & if wide { 63 } else { 31 };
        let accumulator = i128::from(inputs.accumulator as i64);
        Number::Integer(match alu.op {
            Sel if alu.condition.is_some() => {
                if holds(alu.condition, Some(a.cmp(&b))) {
                    a
                } else {
                    b
                }
            }
            Sel => {
                if inputs.chosen {
                    a
                } else {
                    b
                }
            }
            Cmp => return self.compared(Some(a.cmp(&b)), extras),
            Not => !a,
            And => a & b,
            Or => a | b,
            Xor => a ^ b,
            Shr => (unsigned >> shift).into(),
            Shl => a << shift,
            Asr => {
                let unused = 64 - 8 * ty.bytes();
                ((a as i64) << unused >> unused >> shift).into()
            }
            Add => a + b,
            Mul => a * b,
            Avg => (a + b + 1) >> 1,
            Mac => accumulator + a * b,
            // The accumulator holds the product with the low word of the second source.
            Mach => {
                let product = accumulator + ((a * (b >> 16)) << 16);
                extras.accumulator = Some(u64::from(product as u32));
                product >> 32
            }
            Addc | Subb => {
                let exact = if alu.op == Addc { a + b } else { a - b };
                extras.accumulator = Some(u64::from(exact >> 32 != 0));
                (exact as u32).into()
            }
            Quotient => a.checked_div(b).unwrap_or(-1),
            Remainder => a.checked_rem(b).unwrap_or(-1),
            Lzd => (unsigned as u32).leading_zeros().into(),
            Fbh => match (if a < 0 { !a } else { a }) as u32 {
                0 => -1,
                bits => bits.leading_zeros().into(),
            },
            Fbl if unsigned == 0 => -1,
            Fbl => unsigned.trailing_zeros().into(),
            Cbit => unsigned.count_ones().into(),
            Bfrev => (a as u32).reverse_bits().into(),
            Bfi1 => ((1 << (a & 31)) - 1) << (b & 31),
            Bfi2 => {
                let inserted = b << ((a as u32).trailing_zeros() % 32);
                inserted & a | self.integer_source(2, inputs) & !a
            }
            Bfe => {
                let (width, field) = (a as u32 & 31, self.integer_source(2, inputs) >> (b & 31));
                let sign = (1 << width >> 1) * i128::from(ty.is_signed_integer());
                ((field & ((1 << width) - 1)) ^ sign) - sign
            }
            // The checker leaves no other instruction with integer sources.
            _ => a,
        })
    }

    fn compared(&self, order: Option<Ordering>, extras: &mut Extras) -> Number {
        let holds = holds(self.alu.condition, order);
        extras.comparison = Some(holds);
        Number::Bits(u64::from(holds).wrapping_neg())
    }

    /// Modifiers change the sign bit alone.
    fn float_source(&self, index: usize, inputs: &Inputs) -> u64 {
        let bits = inputs.bits[index];
        let Source::Register { negate, absolute, ty, .. } = self.alu.sources[index] else {
            return bits;
        };
        let sign = 1 << (8 * ty.bytes() - 1);
        (if absolute { bits & !sign } else { bits }) ^ if negate { sign } else { 0 }
    }

    fn float(&self, inputs: &Inputs, extras: &mut Extras) -> Number {
        let (alu, format) = (self.alu, self.execution);
        let value = |index: usize| self.formats[index].value(self.float_source(index, inputs));
        let (a, b) = (value(0), value(1));
        // A copy keeps denormals and the payloads of NaNs.
        let copy =
            |index: usize| match alu.sources[index].ty() == alu.destination.ty && !alu.saturate {
                true => Number::Bits(self.float_source(index, inputs)),
                false => Number::Float(value(index)),
            };
        Number::Float(match alu.op {
            Sel if alu.condition.is_none() => return copy(usize::from(!inputs.chosen)),
            Sel if a.is_nan() => b,
            Sel if b.is_nan() => a,
            Sel => {
                if holds(alu.condition, Some(a.total_cmp(&b))) {
                    a
                } else {
                    b
                }
            }
            Csel => return copy(usize::from(!holds(alu.condition, value(2).partial_cmp(&0.0)))),
            Cmp => return self.compared(a.partial_cmp(&b), extras),
            Add => format.fused(a, 1.0, b),
            Mul => format.product(a, b),
            Mad => format.fused(b, value(2), a),
            Mac => format.fused(a, b, format.value(inputs.accumulator)),
            Lrp => format.fused(a, b, format.product(format.fused(a, -1.0, 1.0), value(2))),
            Frc => a - a.floor(),
            Rndu => a.ceil(),
            Rndd => a.floor(),
            Rnde => a.round_ties_even(),
            Rndz => a.trunc(),
            Inv => a.recip(),
            Log => a.log2(),
            Exp => a.exp2(),
            Sqrt => a.sqrt(),
            Rsqrt => a.sqrt().recip(),
            Sin => a.sin(),
            Cos => a.cos(),
            Fdiv => a / b,
            Pow => a.abs().powf(b),
            // The checker leaves no other instruction with floating-point sources.
            _ => return copy(0),
        })
    }

    /// An integer keeps its excess bits, for the accumulator.
    fn convert(&self, number: Number) -> u64 {
        let (ty, saturating) = (self.alu.destination.ty, self.alu.saturate);
        let float = match number {
            Number::Bits(bits) => return bits,
            Number::Integer(value) if ty.is_float() => self.result.round(Real::from_integer(value)),
            Number::Integer(value) => {
                return if saturating { saturate(value, ty) } else { value } as u64;
            }
            Number::Float(value) if ty.is_float() => value,
            Number::Float(value) => return saturate(value as i128, ty) as u64,
        };
        self.result.bits(match saturating {
            true if float > 0.0 => float.min(1.0),
            true => 0.0,
            false => float,
        })
    }

    /// A condition on a result, as it is stored.
    fn test(&self, condition: Condition, number: Number) -> bool {
        let (ty, bits) = (self.alu.destination.ty, self.convert(number));
        if let (Condition::Overflow, Number::Integer(value)) = (condition, number) {
            return saturate(value, ty) != value;
        }
        let order = match ty.is_float() {
            true => self.result.value(bits).partial_cmp(&0.0),
            false => Some(integer_value(bits, ty).cmp(&0)),
        };
        holds(Some(condition), order)
    }
}
