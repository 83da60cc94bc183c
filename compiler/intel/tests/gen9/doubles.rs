//! Division and square root of doubles, where rounding is hardest.

use crate::source::Source;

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

#[test]
fn quotients_and_roots_are_correctly_rounded() {
    let operands = operands();
    let input: Vec<u8> = operands.as_flattened().iter().flat_map(|x| x.to_le_bytes()).collect();
    let body = "double2 x = ((global double2 *)in)[g];
        ((global double2 *)out)[g] = (double2)(x.x / x.y, sqrt(x.x));";
    let source = Source::new("", body, operands.len() as u64, &input);
    let compiled = source.compile(None);
    crate::assembler::check(&compiled, "doubles");
    let output = source.simulate(&compiled);
    let mut results = output.as_chunks().0.iter().map(|&bytes| f64::from_le_bytes(bytes));
    for [a, b] in operands {
        for (wanted, got) in [a / b, a.sqrt()].into_iter().zip(&mut results) {
            let same = got.to_bits() == wanted.to_bits() || (got.is_nan() && wanted.is_nan());
            assert!(same, "{a:e} and {b:e} give {got:e}, not {wanted:e}");
        }
    }
}
