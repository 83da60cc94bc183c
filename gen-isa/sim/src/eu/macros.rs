//! The steps of correctly rounded division and square root.
//!
//! Intel does not publish the estimates. These have 23 bits, so that a sequence which skips a
//! refinement gives wrong results here, too.

use super::format::{Format, Real};
use super::{Thread, lanes_of};
use gen_isa::*;

/// A number as a value in a register and an exponent beside it.
type Extended = (f64, i32);

fn real((value, exponent): Extended) -> Option<Real> {
    Real::new(value).map(|real| real.scaled(exponent))
}

fn estimate(exact: f64) -> f64 {
    f64::from_bits(exact.to_bits() >> 30 << 30)
}

impl Thread {
    pub(super) fn macro_step(&mut self, instruction: &Instruction, step: &Macro, lanes: u32) {
        let format = Format::new(step.ty, self.registers.architecture(Arf::Control));
        let (bytes, size) = (step.ty.bytes(), self.registers.size);
        let offset =
            |operand: MacroOperand, lane| usize::from(operand.register) * size + lane * bytes;
        let mut early_out = 0;
        for lane in lanes_of(lanes) {
            let sources = step.sources.map(|source| {
                let value = format.value(self.registers.load(offset(source, lane), bytes));
                let exponent =
                    source.extension.map_or(0, |at| self.exponents[usize::from(at)][lane]);
                (if source.negate { -value } else { value }, exponent)
            });
            let (value, exponent) = match step.op {
                MacroOp::Madm => {
                    multiply_add(format, sources, step.destination.extension.is_some())
                }
                _ => first_guess(step.op, format, sources[0].0, sources[1].0).unwrap_or_else(
                    |result| {
                        early_out |= 1 << lane;
                        (result, 0)
                    },
                ),
            };
            self.registers.store(offset(step.destination, lane), bytes, format.bits(value));
            if let Some(at) = step.destination.extension {
                self.exponents[usize::from(at)][lane] = exponent;
            }
        }
        if step.op != MacroOp::Madm {
            self.registers.set_flag(instruction, lanes, early_out);
        }
    }
}

fn multiply_add(format: Format, sources: [Extended; 3], extended: bool) -> Extended {
    let [Some(addend), Some(a), Some(b)] = sources.map(real) else {
        return (sources[1].0.mul_add(sources[2].0, sources[0].0), 0);
    };
    let sum = a.times(b).plus(addend);
    if extended { format.round_unbounded(sum) } else { (format.round(sum), 0) }
}

/// An estimate of `1 / b` or `1 / sqrt(a)`; or else the final result, where it is not an ordinary
/// number.
fn first_guess(op: MacroOp, format: Format, a: f64, b: f64) -> Result<Extended, f64> {
    let (result, operand) = if op == MacroOp::Invm { (a / b, b) } else { (a.sqrt(), a) };
    let rounded = format.value(format.bits(result));
    let ordinary = rounded.is_finite() && rounded.abs() > format.smallest_normal();
    let (fraction, exponent) = Real::new(operand).filter(|_| ordinary).ok_or(result)?.split();
    Ok(match op {
        MacroOp::Invm => (estimate(1.0 / fraction), -exponent),
        _ => {
            let fraction = fraction * f64::from(1 + exponent.rem_euclid(2));
            (estimate(1.0 / fraction.sqrt()), -exponent.div_euclid(2))
        }
    })
}
