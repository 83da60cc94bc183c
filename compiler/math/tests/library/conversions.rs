use crate::integers::{TYPES, sample, saturated, value};
use crate::{CPU, Provided};
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};
use std::cmp::Ordering;
use zeolite_ir::Type;
use zeolite_ir::eval::{float_bits, float_value};

#[derive(Clone, Copy, PartialEq)]
enum Format {
    Integer(Type, bool),
    Float(Type),
    Bfloat,
}

/// `whole + rest`, which holds any integer or float exactly.
#[derive(Clone, Copy, Debug)]
struct Number {
    whole: i128,
    rest: f64,
}

impl Number {
    fn approximate(self) -> f64 {
        if self.whole == 0 { self.rest } else { self.whole as f64 }
    }

    /// Exact in its sign, and where `other` is near.
    fn minus(self, other: f64) -> f64 {
        if self.whole == 0 || other.abs() > 1e30 {
            self.approximate() - other
        } else {
            (self.whole - other as i128) as f64 - other.fract()
        }
    }
}

impl Format {
    fn name(self) -> String {
        let kind = match self {
            Self::Integer(_, true) => "s",
            Self::Integer(_, false) => "u",
            Self::Float(_) => "f",
            Self::Bfloat => "bf",
        };
        format!("{kind}{}", self.ty().bits())
    }

    fn ty(self) -> Type {
        match self {
            Self::Integer(ty, _) | Self::Float(ty) => ty,
            Self::Bfloat => Type::I16,
        }
    }

    fn decode(self, bits: u64) -> Number {
        match self {
            Self::Integer(ty, signed) => Number { whole: value(ty, signed, bits), rest: 0.0 },
            Self::Float(ty) => Number { whole: 0, rest: float_value(ty, bits) },
            Self::Bfloat => Self::Float(Type::F32).decode(bits << 16),
        }
    }

    fn sample(self, rng: &mut SmallRng) -> u64 {
        let Self::Float(ty) = self else { return sample(self.ty(), rng) };
        let shaped = sample(Type::I64, rng) as i64 as f64;
        match rng.random_range(0..8) {
            0 => rng.random::<u64>() & ty.mask(),
            1 => float_bits(ty, [f64::NAN, f64::INFINITY, -0.0, -1e300][rng.random_range(0..4)]),
            2 | 3 => float_bits(ty, shaped * 2.0),
            _ => float_bits(ty, shaped * 2f64.powi(rng.random_range(-70..0))),
        }
    }

    /// Finds a float by bisecting the magnitudes, which are in the order of their bits.
    fn round(self, number: Number, mode: &str) -> u64 {
        let negative = number.approximate().is_sign_negative();
        let sign = u64::from(negative) << (self.ty().bits() - 1);
        let magnitude = Number { whole: number.whole.abs(), rest: number.rest.abs() };
        let at = |bits| self.decode(bits).rest;
        let (mut below, mut above) = (0, self.ty().mask() >> 1);
        while above - below > 1 {
            let middle = below.midpoint(above);
            let reached = at(middle) == magnitude.rest || magnitude.minus(at(middle)) >= 0.0;
            *(if reached { &mut below } else { &mut above }) = middle;
        }
        let next =
            if at(above).is_infinite() { 2.0 * at(below) - at(below - 1) } else { at(above) };
        let (under, over) = (magnitude.minus(at(below)), -magnitude.minus(next));
        let outwards = match mode {
            "rte" => under.total_cmp(&over).then((below & 1).cmp(&0)) == Ordering::Greater,
            _ => mode == if negative { "rtn" } else { "rtp" },
        };
        sign | if under > 0.0 && outwards { above } else { below }
    }
}

/// `None` where the result is unspecified, or any NaN.
fn expected(number: Number, to: Format, saturate: bool, mode: &str) -> Option<u64> {
    let Format::Integer(ty, signed) = to else {
        return (!number.rest.is_nan()).then(|| to.round(number, mode));
    };
    let rounded = match mode {
        "rte" => number.rest.round_ties_even(),
        "rtp" => number.rest.ceil(),
        "rtn" => number.rest.floor(),
        _ => number.rest,
    };
    let exact = number.whole + rounded as i128;
    let limited = saturated(ty, signed, exact);
    let specified = saturate || number.whole != 0 || (limited == exact && !rounded.is_nan());
    specified.then_some((if saturate { limited } else { exact }) as u64 & ty.mask())
}

fn check(from: Format, to: Format, saturate: bool, mode: &str, rng: &mut SmallRng) {
    let sat = if saturate { ".sat" } else { "" };
    let name = format!("convert.{}.{}{sat}.{mode}", from.name(), to.name());
    let rows: Vec<_> = (0..200).map(|_| vec![from.sample(rng)]).collect();
    let outputs = Provided::new(CPU, &name, &[from.ty()], &[to.ty()]).run(&rows);
    for (row, output) in rows.iter().zip(outputs) {
        let number = from.decode(row[0]);
        match expected(number, to, saturate, mode) {
            Some(bits) => assert_eq!(output[0], bits, "{name} of {number:?}"),
            None if matches!(to, Format::Integer(..)) => {}
            None => assert!(to.decode(output[0]).rest.is_nan(), "{name} of a NaN"),
        }
    }
}

#[test]
fn every_conversion_rounds_and_saturates_exactly() {
    let integers = TYPES.into_iter().flat_map(|ty| [true, false].map(|s| Format::Integer(ty, s)));
    let floats = [Type::F16, Type::F32, Type::F64].map(Format::Float);
    let formats: Vec<_> = integers.chain(floats).chain([Format::Bfloat]).collect();
    let mut rng = SmallRng::seed_from_u64(1);
    for (&from, &to) in formats.iter().flat_map(|from| formats.iter().map(move |to| (from, to))) {
        for mode in ["rte", "rtz", "rtp", "rtn"] {
            check(from, to, false, mode, &mut rng);
            if matches!(to, Format::Integer(..)) {
                check(from, to, true, mode, &mut rng);
            }
        }
    }
}
