use crate::{CPU, Provided, type_name};
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};
use zeolite_ir::Type;

pub const TYPES: [Type; 4] = [Type::I8, Type::I16, Type::I32, Type::I64];

pub fn value(ty: Type, signed: bool, bits: u64) -> i128 {
    if signed { ty.signed(bits).into() } else { bits.into() }
}

pub fn saturated(ty: Type, signed: bool, exact: i128) -> i128 {
    let max = i128::from(ty.mask() >> u32::from(signed));
    exact.clamp(if signed { -max - 1 } else { 0 }, max)
}

/// Often near a power of two, where carries and roundings change.
pub fn sample(ty: Type, rng: &mut SmallRng) -> u64 {
    let mut bit = || 1u64 << rng.random_range(0..ty.bits());
    let sparse = bit() | bit();
    let bits = match rng.random_range(0..3) {
        0 => rng.random::<u64>() >> rng.random_range(0..64),
        _ => sparse.wrapping_add_signed(rng.random_range(-2..=2)),
    };
    (if rng.random() { bits } else { bits.wrapping_neg() }) & ty.mask()
}

#[test]
fn integer_functions_match_wide_arithmetic() {
    let mut rng = SmallRng::seed_from_u64(1);
    for (ty, signed) in TYPES.into_iter().flat_map(|ty| [(ty, true), (ty, false)]) {
        let bits = ty.bits();
        let saturate = |exact| saturated(ty, signed, exact);
        let high = |x: &[i128]| x[0].wrapping_mul(x[1]) >> bits;
        type Reference<'a> = &'a dyn Fn(&[i128]) -> i128;
        let functions: [(&str, usize, Reference); 13] = [
            ("abs", 1, &|x| x[0].abs()),
            ("abs_diff", 2, &|x| (x[0] - x[1]).abs()),
            ("add_sat", 2, &|x| saturate(x[0] + x[1])),
            ("sub_sat", 2, &|x| saturate(x[0] - x[1])),
            ("hadd", 2, &|x| (x[0] + x[1]) >> 1),
            ("rhadd", 2, &|x| (x[0] + x[1] + 1) >> 1),
            ("max", 2, &|x| x[0].max(x[1])),
            ("clamp", 3, &|x| x[0].max(x[1]).min(x[2])),
            ("mul_hi", 2, &high),
            ("mad_hi", 3, &|x| high(x) + x[2]),
            ("mad_sat", 3, &|x| saturate(x[0].saturating_mul(x[1]).saturating_add(x[2]))),
            ("mad24", 3, &|x| x[0].wrapping_mul(x[1]).wrapping_add(x[2])),
            ("upsample", 2, &|x| x[0] << bits | x[1] & i128::from(ty.mask())),
        ];
        for (name, arity, reference) in functions {
            let Some(result) = Type::int(if name == "upsample" { 2 * bits } else { bits }) else {
                continue;
            };
            let name = format!("std.{}_{name}.{}", if signed { 's' } else { 'u' }, type_name(ty));
            let rows: Vec<Vec<_>> =
                (0..500).map(|_| (0..arity).map(|_| sample(ty, &mut rng)).collect()).collect();
            let outputs = Provided::new(CPU, &name, &vec![ty; arity], &[result]).run(&rows);
            for (row, output) in rows.iter().zip(outputs) {
                let args: Vec<_> = row.iter().map(|&bits| value(ty, signed, bits)).collect();
                assert_eq!(output[0], reference(&args) as u64 & result.mask(), "{name}{args:?}");
            }
        }
    }
}
