//! The machine code must leave the same memory as the interpreter.

use crate::harness::compile;
use std::panic::{AssertUnwindSafe, catch_unwind};
use zeolite_oracle::{Case, Features, seeds};

/// Returns how many of the kernels spilled.
fn check(count: u64, features: Features) -> usize {
    let (mut spilled, mut failed) = (0, Vec::new());
    for seed in seeds(count) {
        let case = Case::generate(seed, features);
        let outcome = catch_unwind(AssertUnwindSafe(|| {
            let compiled = compile(&case);
            spilled += usize::from(compiled.machine().spill_bytes > 0);
            let memory = compiled.run(&case).map_err(|why| case.fail(why)).unwrap();
            case.check(&memory, compiled.code.sub_group_size).unwrap();
        }));
        failed.extend(outcome.is_err().then_some(seed));
    }
    assert!(failed.is_empty(), "the seeds {failed:?} failed");
    spilled
}

#[test]
fn arithmetic() {
    let types =
        Features { narrow: true, half: true, double: true, float_division: true, ..Features::NONE };
    check(60, Features { size: 12, ..types });
}

#[test]
fn control_flow() {
    check(
        200,
        Features { size: 24, branches: true, loops: true, irreducible: true, ..Features::NONE },
    );
}

#[test]
fn everything() {
    let spilled = check(120, Features::ALL);
    assert!(spilled > 0 || std::env::var_os("ORACLE_SEEDS").is_some(), "no kernel tested spilling");
}
