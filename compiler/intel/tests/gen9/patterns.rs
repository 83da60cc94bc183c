//! Shapes of code that random kernels seldom have, and the instructions that they must get.

use crate::harness::Compiled;
use crate::source;

fn check(body: &str, sub_group_sizes: &[u32]) -> Compiled {
    source::check("", body, sub_group_sizes)
}

#[test]
fn channels_that_ended_a_loop_are_not_lost_when_the_rest_break_out() {
    let enter = |level| {
        format!(
            "for (int i = 0; i <= (x >> {level} & 3) / 3; i++) if ((x * {level}3 >> 20 & 7) != 1) {{
                s = s * 3 + {level};
                if (s % 5 == 2) break;
                if (s % 11 == 3) {{ out[g] = s; return; }}"
        )
    };
    let (loops, ends): (String, _) = ((1..=6).map(enter).collect(), "} else s++;".repeat(6));
    check(&format!("uint x = in[g], s = 0; {loops} {ends} out[g] = s;"), &[8, 16, 32]);
}

#[test]
fn spills_go_past_the_reach_of_a_scratch_message() {
    let load = |index| format!("ulong v{index} = ((volatile global ulong *)in)[g + {index}];");
    let loads: String = (0..560).map(load).collect();
    let uses: String = (0..560).rev().map(|index| format!("h = h / 2 ^ v{index};")).collect();
    let compiled =
        check(&format!("{loads} ulong h = 0; {uses} ((global ulong *)out)[g] = h;"), &[32]);
    assert!(compiled.machine().spill_bytes > 128 << 10);
}

#[test]
fn a_spilled_value_survives_in_channels_that_wait() {
    let each = |step: &str| format!("_Pragma(\"unroll\") for (int i = 0; i < 72; i++) {step};");
    let [first, mixed, summed] =
        ["a[i] = in[g + i]", "a[i] += a[(i + 31) % 72] ^ k", "out[g] = out[g] * 3 + a[i]"]
            .map(each);
    let body = format!(
        "uint a[72]; {first}
        for (int k = 0; k < n / 8; k++) {mixed}
        for (int k = 0; k < (in[g] & 3); k++) {mixed}
        {summed}"
    );
    assert!(check(&body, &[16]).machine().spill_bytes > 0);
}

#[test]
fn reductions_count_the_active_channels_and_need_no_shuffles() {
    let compiled = check(
        "uint x = in[g];
        out[g] = sub_group_reduce_add(x) ^ sub_group_reduce_min((int)x) ^ sub_group_reduce_max(x);
        if (x & 48) {
            out[g] += sub_group_non_uniform_reduce_min((long)x * (int)x) >> 20;
            out[g] += sub_group_non_uniform_reduce_and(x | 0xFFF0) + sub_group_non_uniform_reduce_xor(x);
            out[g] += (uint)sub_group_non_uniform_reduce_add((double)(x >> 8));
            out[g] += (int)sub_group_non_uniform_reduce_max(-(float)(x >> 24));
        }",
        &[8, 16, 32],
    );
    assert_eq!(compiled.count("a0.0"), 0);
}

#[test]
fn unaligned_bytes_travel_in_fours() {
    let body = "vstore8(vload8(g, (global uchar *)in + n).s76543210, g, (global uchar *)out + 1);";
    assert_eq!(check(body, &[16]).count(" 0xA 0x"), 2);
}

#[test]
fn a_long_that_is_needed_whole_is_not_also_computed_as_an_int() {
    let body = "ulong x = ((global ulong *)in)[g]; x = (x ^ x >> 7) * 3; out[g] = x ^ x >> 40;";
    assert_eq!(check(body, &[8]).count(" xor "), 2);
}

#[test]
fn only_barriers_after_global_accesses_have_fences() {
    let compiled = check(
        "local uint cells[64]; uint x = in[g];
        for (int i = 0; i < n; i++) { cells[l] = x; barrier(1); x += cells[l ^ i]; barrier(1); }
        out[g] = x; barrier(2); out[g + 128] = out[g ^ 1];",
        &[16],
    );
    assert_eq!([compiled.count("wait"), compiled.count("0x0219E000")], [3, 2]);
    assert_eq!(compiled.count("n0.0<1>"), 3);
}

#[test]
fn errata_are_avoided() {
    // Both are exact, so the math unit's precision does not show.
    let divided = check("out[g] = (float)(in[g] >> 8) * n / (1 << (g & 7)) + 1;", &[16]);
    assert_eq!(divided.count("nop"), 1);
    let compared = check("out[g] = in[g] < in[g + 1];", &[16]).listing();
    assert!(compared.lines().nth_back(1).unwrap().contains("null<1>:ud f1.0"), "{compared}");
}
