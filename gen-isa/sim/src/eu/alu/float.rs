//! Instructions with floating-point sources.

use super::{Unit, each, fill, integer};
use crate::eu::Lanes;
use crate::eu::format::Format;
use gen_isa::{AluOp::*, *};

impl Unit<'_> {
    pub(super) fn float(&mut self) {
        let (alu, count) = (self.alu, self.results.len());
        let mut values: [Lanes<f64>; 3] = [[0.0; 32]; 3];
        for (index, source) in alu.sources().iter().enumerate() {
            let (format, bits) = (Format::new(source.ty(), self.control), self.modified(index));
            fill(&mut values[index][..count], |lane| format.value(bits(lane)));
        }
        match alu.op {
            Cmp => self.compare(|lane| values[0][lane].partial_cmp(&values[1][lane])),
            Mov | Movi | Smov => self.copy_floats(&values, u32::MAX),
            Sel if alu.condition.is_none() => self.copy_floats(&values, self.chosen),
            Csel => {
                self.copy_floats(
                    &values,
                    self.satisfying(|lane| values[2][lane].partial_cmp(&0.0)),
                );
            }
            _ => {
                let [first, second, third] = &mut values;
                self.operate_on_floats(&mut first[..count], second, third);
                self.store_floats(|lane| first[lane]);
            }
        }
    }

    /// A source's bits in each channel.
    fn modified(&self, index: usize) -> impl Fn(usize) -> u64 {
        let (modifier, bits) = (self.modifier(index), &self.sources[index]);
        move |lane| modifier(bits[lane])
    }

    /// Modifiers change the sign bit alone.
    pub(super) fn modifier(&self, index: usize) -> impl Fn(u64) -> u64 + use<> {
        let (cleared, flipped) = match self.alu.sources[index] {
            Source::Register { negate, absolute, ty, .. } => {
                let sign = 8 * ty.bytes() - 1;
                (u64::from(absolute) << sign, u64::from(negate) << sign)
            }
            Source::Immediate { .. } => (0, 0),
        };
        move |bits| bits & !cleared ^ flipped
    }

    /// Gives the channels in `firsts` the first source, and the others the second.
    fn copy_floats(&mut self, values: &[Lanes<f64>; 3], firsts: u32) {
        let (alu, index) = (self.alu, |lane: usize| (!firsts >> lane & 1) as usize);
        let keeps_bits =
            [0, 1].map(|at| alu.sources[at].ty() == alu.destination.ty && !alu.saturate);
        if (0..self.results.len()).any(|lane| !keeps_bits[index(lane)]) {
            self.store_floats(|lane| values[index(lane)][lane]);
        }
        // Without a conversion, denormals and the payloads of NaNs stay as they are.
        for lane in (0..self.results.len()).filter(|&lane| keeps_bits[index(lane)]) {
            let bits = self.modified(index(lane))(lane);
            self.results[lane] = bits;
        }
    }

    /// Leaves the results in `first`.
    fn operate_on_floats(&self, first: &mut [f64], second: &Lanes<f64>, third: &Lanes<f64>) {
        let alu = self.alu;
        let types = alu.sources().iter().map(|source| source.ty()).chain([alu.destination.ty]);
        let widest =
            types.filter(|&ty| ty.is_float() && ty != Type::BF).max_by_key(|ty| ty.bytes());
        let format = Format::new(widest.unwrap_or(Type::F), self.control);
        match alu.op {
            Sel => {
                let firsts = self.satisfying(|lane| Some(first[lane].total_cmp(&second[lane])));
                each(first, second, |lane, a, b| {
                    if !a.is_nan() && (b.is_nan() || firsts >> lane & 1 != 0) { a } else { b }
                });
            }
            Add => each(first, second, |_, a, b| format.sum(a, b)),
            Mul => each(first, second, |_, a, b| format.product(a, b)),
            Mad => each(first, second, |lane, a, b| format.fused(b, third[lane], a)),
            Mac => each(first, second, |lane, a, b| {
                format.fused(a, b, format.value(self.accumulator.get(lane)))
            }),
            Lrp => each(first, second, |lane, a, b| {
                format.fused(a, b, format.product(format.sum(1.0, -a), third[lane]))
            }),
            Frc => each(first, second, |_, a, _| a - a.floor()),
            Rndu => each(first, second, |_, a, _| a.ceil()),
            Rndd => each(first, second, |_, a, _| a.floor()),
            Rnde => each(first, second, |_, a, _| a.round_ties_even()),
            Rndz => each(first, second, |_, a, _| a.trunc()),
            Inv => each(first, second, |_, a, _| a.recip()),
            Log => each(first, second, |_, a, _| a.log2()),
            Exp => each(first, second, |_, a, _| a.exp2()),
            Sqrt => each(first, second, |_, a, _| a.sqrt()),
            Rsqrt => each(first, second, |_, a, _| a.sqrt().recip()),
            Sin => each(first, second, |_, a, _| a.sin()),
            Cos => each(first, second, |_, a, _| a.cos()),
            Fdiv => each(first, second, |_, a, b| a / b),
            Pow => each(first, second, |_, a, b| a.abs().powf(b)),
            // The checker leaves no other instruction with floating-point sources.
            _ => {}
        }
    }

    pub(super) fn store_floats(&mut self, value: impl Fn(usize) -> f64) {
        let ty = self.alu.destination.ty;
        let format = Format::new(ty, self.control);
        if !ty.is_float() {
            fill(self.results, |lane| integer::saturate(value(lane) as i128, ty) as u64);
        } else if self.alu.saturate {
            let clamp = |value: f64| if value > 0.0 { value.min(1.0) } else { 0.0 };
            fill(self.results, |lane| format.bits(clamp(value(lane))));
        } else {
            fill(self.results, |lane| format.bits(value(lane)));
        }
    }
}
