//! Short loops that a work-item leaves when its data says so, which NVIDIA's back end unrolls.

use crate::rig::*;

/// Work-item `n` escapes after about `n` trips, so some leave in every part of the unrolled loop.
const KERNEL: &str = "
    kernel void t(global float2 *out, int first, int limit) {
        float x = get_global_id(0);
        COUNTER i = first;
        LOOP
        out[get_global_id(0)] = (float2)(x, (int)(i - first));
    }";

const ITEMS: usize = 128;

fn check(counter: &str, the_loop: &str, expected: impl Fn(f32, i32) -> [f32; 2]) {
    let rig = Rig::new();
    let kernel = rig.kernel(&KERNEL.replace("COUNTER", counter).replace("LOOP", the_loop));
    let out = rig.buffer(&[[0f32; 2]; ITEMS]);
    for trips in [0, 1, 7, 8, 9, 32, 47, 48, 49, 100, 1000] {
        // The counter's bound lies at either end of its type, too.
        for first in [0, i32::MAX - trips, i32::MIN] {
            let kernel = kernel.argument(0, out).argument(1, first).argument(2, first + trips);
            rig.launch(kernel, &[ITEMS], &[ITEMS]);
            let wanted: Vec<_> = (0..ITEMS).map(|item| expected(item as f32, trips)).collect();
            assert_eq!(rig.read::<[f32; 2]>(out), wanted, "{trips} trips from {first}");
        }
    }
}

#[test]
fn both_tests_come_first() {
    let expected = |x: f32, trips| [x - x.min(trips as f32), x.min(trips as f32)];
    check("int", "while (i < limit && x > 0) x -= 1, i++;", expected);
    check("uint", "while (!(x <= 0 || i == limit)) x -= 1, i++;", expected);
    check("long", "for (; i < limit; i++) { if (x < 1) break; x -= 1; }", expected);
}

#[test]
fn the_data_is_tested_after_it_changes() {
    check("int", "for (; i < limit; i++) { x -= 1; if (x < 0) break; }", |x, trips| {
        let trips = trips as f32;
        if x < trips { [-1.0, x] } else { [x - trips, trips] }
    });
}

#[test]
fn an_exit_counts_even_if_later_trips_would_stay() {
    check("int", "while (i < limit && x != 0) x -= 1, i++;", |x, trips| {
        [x - x.min(trips as f32), x.min(trips as f32)]
    });
}
