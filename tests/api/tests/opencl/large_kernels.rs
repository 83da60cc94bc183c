//! Kernels that are large enough for the compiler to cut up.

use crate::rig::*;

const CASES: u32 = 120;
const STEPS: u32 = 12;
const ITEMS: usize = 100;

fn factor(case: u32) -> u32 {
    case.wrapping_mul(0x9e37_79b9) | 1
}

fn interpret(item: u32) -> u32 {
    let (mut x, mut y) = (item, 0u32);
    for step in 0..STEPS {
        let case = (x >> 3).wrapping_add(step) % CASES;
        x = x.wrapping_mul(factor(case)).wrapping_add(y);
        if x.is_multiple_of(16) {
            return x.rotate_left(case % 32) ^ case;
        }
        y ^= x >> (case % 32);
    }
    x.wrapping_add(y)
}

#[test]
fn an_interpreter_whose_every_case_may_return() {
    let case = |case: u32| {
        let (factor, bits) = (factor(case), case % 32);
        format!(
            "case {case}:
                x = x * {factor}u + y;
                if (x % 16 == 0) {{ *out = rotate(x, {bits}u) ^ {case}; return; }}
                y ^= x >> {bits};
                break;\n"
        )
    };
    let source = format!(
        "kernel void t(global uint *out, uint steps) {{
            uint x = get_global_id(0), y = 0;
            out += x;
            for (uint step = 0; step < steps; step++) switch (((x >> 3) + step) % {CASES}) {{ {} }}
            *out = x + y;
        }}",
        (0..CASES).map(case).collect::<String>()
    );
    let rig = Rig::new();
    let out = rig.buffer(&[0u32; ITEMS]);
    rig.launch(rig.kernel(&source).argument(0, out).argument(1, STEPS), &[ITEMS], &[]);
    assert_eq!(rig.read::<u32>(out), (0..ITEMS as u32).map(interpret).collect::<Vec<_>>());
}
