//! Arguments: the special values in every combination, then seeded ones of several kinds.

use crate::Kind;
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};
use std::f64::consts::FRAC_PI_2;
use zeolite_ir::Type;
use zeolite_ir::eval::float_bits;

/// The stored bits of the significand, and the highest exponent.
pub fn format(ty: Type) -> (i64, i64) {
    match ty {
        Type::F16 => (10, 15),
        Type::F32 => (23, 127),
        _ => (52, 1023),
    }
}

pub fn rows(params: &[Kind], ty: Type, samples: usize) -> Vec<Vec<u64>> {
    let mut rows = vec![Vec::new()];
    for &kind in params {
        let mut values = special(kind, ty);
        if params.len() > 2 {
            values.truncate(10);
        }
        let extended = |row: &Vec<u64>| -> Vec<_> {
            values.iter().map(|&value| [row.as_slice(), &[value]].concat()).collect()
        };
        rows = rows.iter().flat_map(extended).collect();
    }
    let mut rng = SmallRng::seed_from_u64(1);
    rows.extend(
        (0..samples).map(|_| params.iter().map(|&kind| random(kind, ty, &mut rng)).collect()),
    );
    rows
}

fn special(kind: Kind, ty: Type) -> Vec<u64> {
    if kind == Kind::Int {
        let large = [127, 1074, (1 << 24) + 1, i32::MAX];
        let magnitudes = [0, 1, 2, 3].into_iter().chain(large);
        return magnitudes
            .flat_map(|n| [n, -n])
            .chain([i32::MIN])
            .map(|n| (n as u32).into())
            .collect();
    }
    let (fraction_bits, _) = format(ty);
    let bits = |value| float_bits(ty, value);
    let (infinity, normal) = (bits(f64::INFINITY), 1 << fraction_bits);
    // The numbers that lie closest to a multiple of π/2.
    let hard_angle = match ty {
        Type::F64 => 6381956970095103.0 * 2f64.powi(797),
        _ => 16367173.0 * 2f64.powi(72),
    };
    let ordinary = [0.0, 1.0, f64::INFINITY, f64::NAN, 0.5, 1.5, 2.0, 3.0, 10.0, hard_angle];
    let edges = [1, normal - 1, normal, bits(1.0) - 1, bits(1.0) + 1, infinity - 1];
    let odd_integer = bits(normal as f64 + 1.0);
    let magnitudes = ordinary.map(bits).into_iter().chain(edges).chain([odd_integer]);
    magnitudes.flat_map(|magnitude| [magnitude, magnitude | bits(-0.0)]).collect()
}

fn random(kind: Kind, ty: Type, rng: &mut SmallRng) -> u64 {
    if kind == Kind::Int {
        let shift = if rng.random() { rng.random_range(20..31) } else { rng.random_range(0..31) };
        return ((rng.random::<i32>() >> shift) as u32).into();
    }
    let (fraction_bits, highest) = format(ty);
    let unit = rng.random_range(-1.0..1.0);
    let octaves = |rng: &mut SmallRng, range: std::ops::Range<f64>| rng.random_range(range).exp2();
    let tiny = unit * octaves(rng, -fraction_bits as f64..0.0);
    let value = match rng.random_range(0..9) {
        0 | 1 => return rng.random::<u64>() & ty.mask(),
        2 => unit,
        3 => unit * 4.0,
        4 => unit * octaves(rng, -8.0..8.0),
        5 => unit * highest as f64 * 1.2,
        6 => unit * octaves(rng, 0.0..60.0),
        7 => f64::from(rng.random_range(-6..=6)) / 2.0 + tiny,
        _ => (unit * octaves(rng, 0.0..42.0)).round() * FRAC_PI_2,
    };
    float_bits(ty, value)
}
