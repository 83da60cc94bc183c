//! Floating-point arithmetic that some GPU lacks, where rounding is hardest.

use crate::harness::Gpu;
use crate::source::Source;
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};

/// The sign, beside an exponent's field.
const NEGATIVE: u64 = 1 << 11;
const SPECIAL: [f64; 9] =
    [0.0, -0.0, f64::INFINITY, -f64::INFINITY, f64::NAN, -1.0, 5e-324, f64::MAX, f64::MIN_POSITIVE];

/// Fractions with long runs of ones give results next to a midpoint, and denormal ties.
fn operands() -> Vec<[f64; 2]> {
    let runs = [0, 1, 2, 26, 27, 51, 52].map(|length| (1_u64 << length) - 1);
    let fractions: Vec<u64> = runs.iter().flat_map(|&run| [run, !run & ((1 << 52) - 1)]).collect();
    let exponents = [
        [1023, 1023],
        [1024, NEGATIVE | 1030],
        [0, 1024],
        [1, 1023],
        [3, 1030],
        [0, 0],
        [2046, 1022],
        [900, 1146],
        [9, 2000],
    ];
    let mut pairs: Vec<_> = SPECIAL.iter().flat_map(|&a| SPECIAL.map(|b| [a, b])).collect();
    for [top, bottom] in exponents {
        for &a in &fractions {
            let pair = |&b| [top << 52 | a, bottom << 52 | b].map(f64::from_bits);
            pairs.extend(fractions.iter().map(pair));
        }
    }
    pairs
}

/// Each work-item reads `N` numbers as `x` and writes `N`. `wanted` gives those.
fn check<const N: usize>(
    gpu: &'static Gpu,
    result: &str,
    operands: &[[f64; N]],
    wanted: impl Fn([f64; N]) -> [f64; N],
) {
    let input: Vec<u8> = operands.as_flattened().iter().flat_map(|x| x.to_le_bytes()).collect();
    let body = format!(
        "double{N} x = ((global double{N} *)in)[g]; ((global double{N} *)out)[g] = (double{N})({result});"
    );
    let source = Source::new(
        gpu,
        "-cl-fp32-correctly-rounded-divide-sqrt",
        "",
        &body,
        operands.len() as u64,
        &input,
    );
    let compiled = source.compile(None);
    crate::assembler::check(&compiled, result);
    let output = source.simulate(&compiled);
    let mut results = output.as_chunks().0.iter().map(|&bytes| f64::from_le_bytes(bytes));
    for &given in operands {
        for (index, (wanted, got)) in wanted(given).into_iter().zip(&mut results).enumerate() {
            let same = got.to_bits() == wanted.to_bits() || (got.is_nan() && wanted.is_nan());
            assert!(same, "result {index} of {given:?} is {got:e}, not {wanted:e}");
        }
    }
}

fn quotients_and_roots_are_correctly_rounded(gpu: &'static Gpu) {
    check(gpu, "x.x / x.y, sqrt(x.x)", &operands(), |[a, b]| [a / b, a.sqrt()]);
}

/// Any exponent, and a fraction that is random in a few places or in all.
fn random_bits(rng: &mut SmallRng, fraction_bits: u32, bits: u32) -> u64 {
    let fraction = match rng.random_range(0..3) {
        0 => rng.random::<u64>(),
        1 => u64::MAX << rng.random_range(0..fraction_bits) ^ rng.random_range(0..4),
        _ => 1 << rng.random_range(0..fraction_bits) | rng.random_range(0..2),
    };
    (rng.random::<u64>() << fraction_bits | fraction & ((1 << fraction_bits) - 1))
        & u64::MAX >> (64 - bits)
}

fn quotients_and_roots_of_singles_are_correctly_rounded(gpu: &'static Gpu) {
    let rng = &mut SmallRng::seed_from_u64(1);
    let special = SPECIAL.iter().flat_map(|&a| SPECIAL.map(|b| [a, b]));
    let mut single = || f64::from(f32::from_bits(random_bits(rng, 23, 32) as u32));
    let operands: Vec<_> = special.chain((0..8000).map(|_| [single(), single()])).collect();
    check(gpu, "(float)x.x / (float)x.y, sqrt((float)x.x)", &operands, |given| {
        let [a, b] = given.map(|value| value as f32);
        [a / b, a.sqrt()].map(f64::from)
    });
}

fn sums_and_products_are_correctly_rounded(gpu: &'static Gpu) {
    let rng = &mut SmallRng::seed_from_u64(2);
    let special = SPECIAL.iter().flat_map(|&a| SPECIAL.map(|b| SPECIAL.map(|c| [a, b, c, a])));
    let mut operands: Vec<_> = special.flatten().collect();
    for index in 0..4000 {
        let [a, b, c, d] = [(); 4].map(|()| f64::from_bits(random_bits(rng, 52, 64)));
        // Terms of about the same size cancel, or overlap in part.
        let mut near = |to: f64, like: f64| match rng.random_range(0..3) {
            0 => -f64::from_bits(to.to_bits() ^ rng.random_range(0..4)),
            _ => f64::from_bits(
                to.to_bits() >> 52 << 52 ^ like.to_bits() >> 12 ^ rng.random_range(0..64) << 52,
            ),
        };
        let b = if index % 4 == 0 { near(f64::MIN_POSITIVE / a, b) } else { b };
        operands.push(if index % 8 == 1 {
            [a, b, c, d]
        } else {
            [a, b, near(a * b, c), near(a, d)]
        });
    }
    check(
        gpu,
        "x.x + x.w, x.x * x.y, fma(x.x, x.y, x.z), x.x < x.w ? x.w - x.x : 0",
        &operands,
        |[a, b, c, d]| [a + d, a * b, a.mul_add(b, c), if a < d { d - a } else { 0.0 }],
    );
}

fn conversions_are_correctly_rounded(gpu: &'static Gpu) {
    let rng = &mut SmallRng::seed_from_u64(3);
    let mut operands: Vec<_> = SPECIAL.map(|a| [a, 0.0, -0.5, 0.0]).into();
    for _ in 0..2000 {
        let mut scaled = |exponents: std::ops::Range<u64>| {
            f64::from_bits(
                random_bits(rng, 52, 64) & !(0x7FF << 52) | rng.random_range(exponents) << 52,
            )
        };
        let (a, c) = (scaled(860..1160), scaled(1000..1085));
        let [b, d] = [(); 2].map(|()| {
            f64::from_bits(
                random_bits(rng, 63, 64) >> rng.random_range(0..40) ^ rng.random_range(0..2) << 63,
            )
        });
        operands.push([a, b, c, d]);
    }
    let result = "(float)x.x, (double)as_ulong(x.y), (double)((long)x.z ^ (long)(float)x.z >> 1), (float)as_long(x.w)";
    check(gpu, result, &operands, |[a, b, c, d]| {
        let whole = c as i64 ^ c as f32 as i64 >> 1;
        [(a as f32).into(), b.to_bits() as f64, whole as f64, (d.to_bits() as i64 as f32).into()]
    });
}

on_each_gpu! {
    quotients_and_roots_are_correctly_rounded,
    quotients_and_roots_of_singles_are_correctly_rounded,
    sums_and_products_are_correctly_rounded,
    conversions_are_correctly_rounded,
}
