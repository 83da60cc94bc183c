//! The machine code must leave the same memory as the interpreter.

use crate::harness::{Gpu, compile};
use std::panic::{AssertUnwindSafe, catch_unwind};
use zeolite_oracle::{Case, Features, seeds};

/// Returns how many of the kernels spilled, and how many kept calls.
fn check(gpu: &'static Gpu, count: u64, features: Features) -> [usize; 2] {
    let (mut spilled, mut calling, mut failed) = (0, 0, Vec::new());
    for seed in seeds(count) {
        let case = Case::generate(seed, features);
        let outcome = catch_unwind(AssertUnwindSafe(|| {
            let compiled = compile(gpu, &case);
            spilled += usize::from(compiled.machine().spill_bytes > 0);
            calling += usize::from(compiled.count(" call ") > 0);
            let memory = compiled.run(&case).map_err(|why| case.fail(why)).unwrap();
            case.check(&memory, compiled.code.sub_group_size).unwrap();
        }));
        failed.extend(outcome.is_err().then_some(seed));
    }
    assert!(failed.is_empty(), "the seeds {failed:?} failed");
    [spilled, calling]
}

fn arithmetic(gpu: &'static Gpu) {
    let types =
        Features { narrow: true, half: true, double: true, float_division: true, ..Features::NONE };
    check(gpu, 60, Features { size: 12, ..types });
}

fn control_flow(gpu: &'static Gpu) {
    check(
        gpu,
        200,
        Features { size: 24, branches: true, loops: true, irreducible: true, ..Features::NONE },
    );
}

fn everything(gpu: &'static Gpu) {
    let [spilled, calling] = check(gpu, 120, Features::ALL);
    let tested = spilled > 0 && calling > 0 || std::env::var_os("ORACLE_SEEDS").is_some();
    println!("{spilled} kernels spilled, and {calling} kept calls");
    assert!(tested, "spills or calls were not tested");
}

on_each_gpu! {
    arithmetic,
    control_flow,
    everything,
}
