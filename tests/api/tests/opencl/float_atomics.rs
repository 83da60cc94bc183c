//! Atomics on floats give what some order of the single updates gives.

use crate::rig::*;

const ITEMS: usize = 1024;

/// Work-items whose id is no multiple of five do `op` on one cell, each with its own term. Returns
/// the cell, and the old values that they got if those are `wanted`.
fn update(op: &str, start: f32, terms: &[f32], wanted: bool) -> (f32, Vec<f32>) {
    let rig = Rig::new();
    let kernel = rig.kernel(&format!(
        "kernel void t(global atomic_float *cell, global float *terms) {{
            int me = get_global_id(0);
            if (me % 5 == 0) return;
            float old = atomic_fetch_{op}_explicit(cell, terms[me], memory_order_relaxed, memory_scope_device);
            if ({wanted}) terms[me] = old;
        }}"
    ));
    let (cell, terms) = (rig.buffer(&[start]), rig.buffer(terms));
    rig.launch(kernel.argument(0, cell).argument(1, terms), &[ITEMS], &[64]);
    let olds = rig.read::<f32>(terms).into_iter().enumerate().filter(|(me, _)| me % 5 != 0);
    (rig.read::<f32>(cell)[0], olds.map(|(_, old)| old).collect())
}

#[test]
fn each_addition_is_rounded() {
    with_and_without_variants(|| {
        let large = 2f32.powi(24);
        assert_eq!(update("add", large, &[1.0; ITEMS], false).0, large);
        // The sum climbs to where it sticks, and each value on the way is seen once.
        let (sum, mut olds) = update("add", large - 100.0, &[1.0; ITEMS], true);
        olds.sort_by(f32::total_cmp);
        let expected: Vec<_> = (0..olds.len()).map(|n| large - 100.0 + n.min(100) as f32).collect();
        assert_eq!((sum, olds), (large, expected));
    });
}

#[test]
fn a_sum_of_negative_zeros_is_negative() {
    with_and_without_variants(|| {
        assert_eq!(update("add", -0.0, &[-0.0; ITEMS], false).0.to_bits(), (-0f32).to_bits());
        let (sum, olds) = update("add", -0.0, &[-0.0; ITEMS], true);
        assert!(olds.iter().chain([&sum]).all(|zero| zero.to_bits() == (-0f32).to_bits()));
    });
}

#[test]
fn a_nan_gives_way_to_any_number_and_to_nothing_else() {
    with_and_without_variants(|| {
        for (op, infinity) in [("min", f32::INFINITY), ("max", f32::NEG_INFINITY)] {
            for wanted in [false, true] {
                let (result, olds) = update(op, f32::NAN, &[f32::NAN; ITEMS], wanted);
                assert!(result.is_nan() && olds.iter().all(|old| old.is_nan()), "{op}");
                let (result, olds) = update(op, f32::NAN, &[infinity; ITEMS], wanted);
                assert_eq!(result, infinity);
                assert_eq!(olds.iter().filter(|old| old.is_nan()).count(), usize::from(wanted));
                assert_eq!(update(op, 2.0, &[f32::NAN; ITEMS], wanted).0, 2.0);
            }
        }
    });
}
