//! Loops with 8-bit counters, which reach the ends of their type and wrap around.

use crate::assert_equivalent;
use zeolite_ir::*;
use zeolite_passes::*;

/// Hashes the counter's values, and some results that depend on its range.
fn counted_loop(test: &str, step: i8, start: &str, bound: &str) -> Function {
    let text = format!(
        "entry(start:i8, bound:i8):
            jump head({start}, 1:i32)
        head(i:i8, hash:i32):
            next:i8 = add i, {step}:i8
            third:i8 = sdiv i, 3:i8
            wide:i32 = signextend third
            scaled:i32 = mul hash, 31:i32
            sum:i32 = add scaled, wide
            again:bool = {}
            branch again, head(next, sum), done(sum, i)
        done(result:i32, last:i8):
            return result, last",
        test.replace("BOUND", bound)
    );
    let mut f: Function = text.parse().unwrap();
    f.results = vec![Type::I32, Type::I8];
    f
}

/// Whether the loop ends, which it does within one turn of its counter or never.
fn ends(test: &str, step: i8, start: u8, bound: u8) -> bool {
    let cond = Cond::ALL
        .iter()
        .find(|cond| test.starts_with(&format!("{cond:?}").to_lowercase()))
        .unwrap();
    (0..=255u8).any(|trip| {
        let lead = u8::from(test.contains("next"));
        let tested = start.wrapping_add(trip.wrapping_add(lead).wrapping_mul(step as u8));
        let (a, b) = if test.ends_with("BOUND") { (tested, bound) } else { (bound, tested) };
        !eval::compare(*cond, Type::I8, a.into(), b.into())
    })
}

fn each_loop(mut check: impl FnMut(&str, i8, &[(u8, u8)])) {
    let corners = [0, 1, 9, 120, 126, 127, 128, 130, 250, 255];
    for cond in ["slt", "sle", "ult", "ule", "ne"] {
        for operands in ["next, BOUND", "i, BOUND", "BOUND, next", "BOUND, i"] {
            for step in [1, 3, -1, -4] {
                let test = format!("{cond} {operands}");
                let pairs = corners.iter().flat_map(|&start| corners.map(|bound| (start, bound)));
                check(
                    &test,
                    step,
                    &pairs
                        .filter(|&(start, bound)| ends(&test, step, start, bound))
                        .collect::<Vec<_>>(),
                );
            }
        }
    }
}

#[test]
fn partial_unrolling_keeps_every_trip() {
    each_loop(|test, step, pairs| {
        let before = counted_loop(test, step, "start", "bound");
        let mut after = before.clone();
        let approaches = test.starts_with("ne") || test.ends_with("BOUND") == (step > 0);
        assert_eq!(unroll_partially(&mut after, 4, |_, _| true), approaches, "{before}");
        simplify(&mut after, &Module::default());
        assert_equivalent(
            &before,
            &after,
            pairs.iter().map(|&(start, bound)| vec![start.into(), bound.into()]),
        );
    });
}

#[test]
fn counters_with_known_ends() {
    each_loop(|test, step, pairs| {
        for (index, &(start, bound)) in pairs.iter().enumerate().step_by(3) {
            let fixed = if index % 2 == 0 { format!("{}:i8", bound as i8) } else { "bound".into() };
            let before = counted_loop(test, step, &format!("{}:i8", start as i8), &fixed);
            let mut after = before.clone();
            optimize(&mut after, &Module::default(), &PassConfig::default());
            assert_equivalent(&before, &after, [vec![0, bound.into()]]);
        }
    });
}
