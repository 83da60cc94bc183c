//! Arithmetic, logic, comparison and conversion.
//!
//! Each step of an instruction is one loop over all its channels, so that the choice of operation
//! and of types is made once. What the channels that are off compute is not stored.

mod common;
mod float;
mod integer;

use super::format::Format;
use super::registers::Accumulators;
use super::{Lanes, Thread, lanes_of};
use crate::Result;
use gen_isa::*;
use std::cmp::Ordering;

/// One instruction on its way through the ALU.
struct Unit<'a> {
    alu: &'a Alu,
    /// `cr0`
    control: u32,
    /// The channels whose predicate holds.
    chosen: u32,
    /// As they were read.
    sources: &'a [Lanes; 3],
    accumulator: Accumulator<'a>,
    /// One for each channel, in the destination's type. An integer keeps its excess bits.
    results: &'a mut [u64],
    /// Set by an operation whose condition is not a test of its result.
    flags: Option<u32>,
}

/// The implicit accumulator, which lines up with the destination.
struct Accumulator<'a> {
    all: &'a mut Accumulators,
    start: usize,
    ty: Type,
    /// The channels that have yet to write it.
    writers: u32,
}

impl Accumulator<'_> {
    fn get(&self, lane: usize) -> u64 {
        self.all.get(self.start, self.ty, lane)
    }

    /// Only an instruction's first write counts.
    fn write(&mut self, value: impl Fn(usize) -> u64) {
        for lane in lanes_of(std::mem::take(&mut self.writers)) {
            *self.all.element(self.start, self.ty, lane) = value(lane);
        }
    }
}

impl Thread {
    pub(super) fn alu(
        &mut self,
        instruction: &Instruction,
        alu: &Alu,
        enabled: u32,
        chosen: u32,
    ) -> Result<()> {
        let lanes = match (alu.op, alu.sources[1]) {
            (AluOp::Sel, _) => enabled,
            (AluOp::Smov, Source::Immediate { bits, .. }) => enabled & chosen & bits as u32,
            _ => enabled & chosen,
        };
        let count = usize::from(instruction.channels.count);
        let Self { registers, sources, .. } = self;
        for (source, values) in alu.sources().iter().zip(&mut **sources) {
            registers.read(*source, lanes, &mut values[..count])?;
            if source.ty().is_packed() {
                unpack(source.ty(), alu.destination, values);
            }
        }
        let Destination { place, ty, .. } = alu.destination;
        let start =
            if let Place::Grf(byte) = place { usize::from(byte) & (registers.size - 1) } else { 0 };
        let writers = if alu.write_accumulator { lanes } else { 0 };
        let results = &mut [0; 32][..count];
        let mut unit = Unit {
            alu,
            control: registers.architecture(Arf::Control),
            chosen,
            sources,
            accumulator: Accumulator { all: &mut registers.accumulators, start, ty, writers },
            results,
            flags: None,
        };
        if !unit.common() {
            if alu.sources[0].ty().is_float() { unit.float() } else { unit.integer() }
        }
        unit.accumulator.write(|lane| unit.results[lane]);
        let flags = alu.sets_flag().then(|| unit.flags.unwrap_or_else(|| unit.test_results()));
        registers.write(alu.destination, lanes, results)?;
        if let Some(flags) = flags {
            registers.set_flag(instruction, lanes, flags);
        }
        if let Place::Arf { kind: Arf::State, .. } = place {
            self.flow.set_dispatch_mask(registers.dispatch_mask());
        }
        Ok(())
    }
}

impl Unit<'_> {
    /// A bit for each channel in which the test holds.
    fn mask(&self, test: impl Fn(usize) -> bool) -> u32 {
        (0..self.results.len()).fold(0, |mask, lane| mask | u32::from(test(lane)) << lane)
    }

    /// The channels in which the instruction's condition holds.
    fn satisfying(&self, order: impl Fn(usize) -> Option<Ordering>) -> u32 {
        use Condition::*;
        // A bit each for less, equal, greater and unordered.
        let accepted = match self.alu.condition {
            Some(Less) => 0b0001,
            Some(Equal) => 0b0010,
            Some(LessEqual) => 0b0011,
            Some(Greater) => 0b0100,
            Some(GreaterEqual) => 0b0110,
            Some(Unordered) => 0b1000,
            Some(NotEqual) => 0b1101,
            Some(Overflow) | None => 0,
        };
        self.mask(|lane| accepted >> order(lane).map_or(3, |order| order as i8 + 1) & 1 != 0)
    }

    /// `cmp` gives all ones where it holds.
    fn compare(&mut self, order: impl Fn(usize) -> Option<Ordering>) {
        let flags = self.satisfying(order);
        fill(self.results, |lane| u64::from(flags >> lane & 1).wrapping_neg());
        self.flags = Some(flags);
    }

    /// Compares each result, as it is stored, with zero.
    fn test_results(&self) -> u32 {
        let ty = self.alu.destination.ty;
        let format = Format::new(ty, self.control);
        self.satisfying(|lane| match ty.is_float() {
            true => format.value(self.results[lane]).partial_cmp(&0.0),
            false => Some(ty.integer(self.results[lane]).cmp(&0)),
        })
    }
}

#[inline]
fn fill<T>(values: &mut [T], value: impl Fn(usize) -> T) {
    values.iter_mut().enumerate().for_each(|(lane, place)| *place = value(lane));
}

/// Replaces each channel's first source with a function of the channel and of both sources.
#[inline]
fn each<T: Copy>(first: &mut [T], second: &[T], result: impl Fn(usize, T, T) -> T) {
    for (lane, (place, &other)) in first.iter_mut().zip(second).enumerate() {
        *place = result(lane, *place, other);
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
