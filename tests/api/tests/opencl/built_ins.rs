//! The built-in functions that take more than one SPIR-V instruction, against Rust's arithmetic.

use crate::rig::*;

const INTEGERS: [(&str, i128, i128); 8] = [
    ("char", i8::MIN as i128, i8::MAX as i128),
    ("uchar", 0, u8::MAX as i128),
    ("short", i16::MIN as i128, i16::MAX as i128),
    ("ushort", 0, u16::MAX as i128),
    ("int", i32::MIN as i128, i32::MAX as i128),
    ("uint", 0, u32::MAX as i128),
    ("long", i64::MIN as i128, i64::MAX as i128),
    ("ulong", 0, u64::MAX as i128),
];

/// Evaluates each expression of `x` for each input, as a `long`. The inputs come from memory, so
/// that nothing is folded.
pub fn evaluate<T>(input_type: &str, inputs: &[T], expressions: &[String]) -> Vec<Vec<i64>> {
    let body: String =
        expressions.iter().map(|expression| format!("*out++ = {expression};\n")).collect();
    let (rig, count) = (Rig::new(), expressions.len());
    let kernel = rig.kernel(&format!(
        "#pragma OPENCL EXTENSION cl_khr_fp16 : enable
        kernel void t(global long *out, global {input_type} *in) {{
            {input_type} x = in[get_global_id(0)];
            out += get_global_id(0) * {count};
            {body}
        }}"
    ));
    let out = rig.buffer(&vec![0i64; inputs.len() * count]);
    rig.launch(kernel.argument(0, out).argument(1, rig.buffer(inputs)), &[inputs.len()], &[]);
    rig.read(out).chunks(count).map(<[i64]>::to_vec).collect()
}

#[test]
fn saturation_between_every_pair_of_integer_types() {
    let edges = INTEGERS.iter().flat_map(|&(_, low, high)| [low - 1, low, high, high + 1]);
    let inputs: Vec<i64> = edges.map(|edge| edge as i64).collect();
    let pairs = || INTEGERS.iter().flat_map(|from| INTEGERS.iter().map(move |to| (from, to)));
    let expressions = pairs().flat_map(|((from, ..), (to, ..))| {
        [
            format!("convert_{to}_sat(({from})x)"),
            format!("convert_{to}2_sat_rtp(({from}2)({from})x).y"),
        ]
    });
    for (&x, results) in
        inputs.iter().zip(evaluate("long", &inputs, &expressions.collect::<Vec<_>>()))
    {
        for ((&(from, least, most), &(to, low, high)), got) in pairs().zip(results.chunks(2)) {
            let value = (i128::from(x) - least).rem_euclid(most - least + 1) + least;
            assert_eq!(got, [value.clamp(low, high) as i64; 2], "{from} {value} to {to}");
        }
    }
}

#[test]
fn floats_round_and_saturate_to_integers() {
    let inputs = [2.5f32, -2.5, 3.5, -0.2, 127.5, 255.5, -3e9, 5e9, 1e30, -1e30, f32::NAN];
    type Rounding = (&'static str, fn(f32) -> f32);
    let modes: [Rounding; 4] = [
        ("rte", f32::round_ties_even),
        ("rtz", f32::trunc),
        ("rtp", f32::ceil),
        ("rtn", f32::floor),
    ];
    let cases = || INTEGERS.iter().flat_map(|to| modes.iter().map(move |mode| (to, mode)));
    let expressions: Vec<_> =
        cases().map(|((to, ..), (mode, _))| format!("convert_{to}_sat_{mode}(x)")).collect();
    for (&x, results) in inputs.iter().zip(evaluate("float", &inputs, &expressions)) {
        for ((&(to, low, high), (mode, round)), got) in cases().zip(results) {
            assert_eq!(got, (round(x) as i128).clamp(low, high) as i64, "{x} to {to}, {mode}");
        }
    }
}

#[test]
fn conversions_to_floats_obey_their_rounding_mode() {
    // Each value lies a little above a number that the type holds: by a quarter of the spacing.
    let cases = [
        ("half", "short", 4096, 4),
        ("float", "int", 1 << 25, 4),
        ("double", "long", 1 << 54, 4),
        ("float", "double", 1 << 25, 4),
    ];
    let modes = ["rte", "rtz", "rtp", "rtn"];
    let expressions = cases.iter().flat_map(|(to, from, base, _)| {
        modes.map(|mode| format!("(long)convert_{to}_{mode}(({from})(x * ({base}L + 1)))"))
    });
    let results = evaluate("long", &[1i64, -1], &expressions.collect::<Vec<_>>());
    let expected = |sign: i64| {
        let row = |&(_, _, base, step): &(_, _, i64, i64)| {
            [0, 0, i64::from(sign > 0), i64::from(sign < 0)].map(|away| sign * (base + away * step))
        };
        cases.iter().flat_map(row).collect::<Vec<_>>()
    };
    assert_eq!(results, [expected(1), expected(-1)]);
}

#[test]
fn any_all_and_ldexp() {
    let expressions = [
        "any((char3)(1, 1, x))",
        "all((long2)(-1, x))",
        "any(x)",
        "ldexp((float4)(1, 2, 8, 4), x).z",
    ];
    let results = evaluate("int", &[-2, 2], &expressions.map(String::from));
    assert_eq!(results, [[1, 1, 1, 2], [0, 0, 0, 32]]);
}

#[test]
fn atomics_hold_across_groups() {
    const ITEMS: i32 = 1 << 16;
    let rig = Rig::new();
    let kernel = rig.kernel(
        "kernel void t(global int *p) {
            int id = get_global_id(0), seen = 0;
            global atomic_int *a = (global atomic_int *)p;
            atomic_inc(p); atomic_dec(p + 1); atomic_min(p + 2, -id); atomic_max((global uint *)p + 3, -id);
            atomic_fetch_add(a + 4, 2); atomic_fetch_max(a + 5, id);
            while (!atomic_compare_exchange_weak(a + 6, &seen, seen + 3)) {}
            atomic_fetch_sub((global atomic_float *)p + 7, 1.0f);
            if (!atomic_flag_test_and_set((global atomic_flag *)p + 8)) atomic_add(p + 9, 1);
            if (atomic_cmpxchg(p + 10, 0, 5) == 0) atomic_xchg((global float *)p + 11, 1.5f);
        }",
    );
    let out = rig.buffer(&[0; 12]);
    rig.launch(kernel.argument(0, out), &[ITEMS as usize], &[64]);
    let bits = |value: f32| value.to_bits() as i32;
    let expected = [
        ITEMS,
        -ITEMS,
        1 - ITEMS,
        -1,
        2 * ITEMS,
        ITEMS - 1,
        3 * ITEMS,
        bits(-ITEMS as f32),
        1,
        1,
        5,
        bits(1.5),
    ];
    assert_eq!(rig.read::<i32>(out), expected);
}

#[test]
fn generic_pointers_copies_and_large_alignments() {
    let rig = Rig::new();
    let kernel = rig.kernel(
        "int kind(int *p) { return (to_global(p) != 0) + 2 * (to_local(p) != 0) + 4 * (to_private(p) != 0); }
        kernel void t(global int *out) {
            local int tile[4];
            int own[4] __attribute__((aligned(1024)));
            int *pointers[] = {out, tile, own};
            for (int i = 0; i < 3; i++) out[i] = kind(pointers[i + out[9]]);
            out[3] = get_fence(pointers[1]) == CLK_LOCAL_MEM_FENCE;
            barrier(out[2]);
            event_t event = async_work_group_copy(tile, out, 4, 0);
            wait_group_events(1, &event);
            out[4] = tile[2];
            out[5] = (size_t)own % (1024 + out[9]);
        }",
    );
    assert_eq!(rig.results::<i32>(kernel, 10)[..6], [1, 2, 4, 1, 4, 0]);
}

#[test]
fn aligned_half_triples_are_four_apart() {
    let rig = Rig::new();
    let kernel = rig.kernel(
        "kernel void t(global float *out, global half *scratch) {
            for (int i = 0; i < 8; i++) vstore_half((float)i, i, scratch);
            vstore3(vloada_half3(1, scratch), 0, out);
        }",
    );
    assert_eq!(rig.results::<f32>(kernel.argument(1, rig.buffer(&[0u16; 8])), 3), [4., 5., 6.]);
}

#[test]
fn a_double_saturates_to_the_whole_range_of_a_uint() {
    let results = evaluate("double", &[-1.0f64, 4e9, 1e19], &["convert_uint_sat(x)".into()]);
    assert_eq!(results.concat(), [0, 4_000_000_000, u32::MAX.into()]);
}
