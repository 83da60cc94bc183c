//! Shapes of code that random kernels seldom have, and the instructions that they must get.

use crate::harness::{Compiled, Gpu};
use crate::source;
use gen_isa::AluOp;
use zeolite_abi::Target;

fn check(gpu: &'static Gpu, body: &str, sub_group_sizes: &[u32]) -> Compiled {
    source::check(gpu, "", body, sub_group_sizes)
}

fn channels_that_ended_a_loop_are_not_lost_when_the_rest_break_out(gpu: &'static Gpu) {
    let enter = |level| {
        format!(
            "for (int i = 0; i <= (x >> {level} & 3) / 3; i++) if ((x * {level}3 >> 20 & 7) != 1) {{
                s = s * 3 + {level};
                if (s % 5 == 2) break;
                if (s % 11 == 3) {{ out[g] = s; return; }}"
        )
    };
    let (loops, ends): (String, _) = ((1..=6).map(enter).collect(), "} else s++;".repeat(6));
    check(gpu, &format!("uint x = in[g], s = 0; {loops} {ends} out[g] = s;"), &[8, 16, 32]);
}

fn spills_go_past_the_reach_of_a_scratch_message(gpu: &'static Gpu) {
    let load = |index| format!("ulong v{index} = ((volatile global ulong *)in)[g + {index}];");
    let loads: String = (0..560).map(load).collect();
    let uses: String = (0..560).rev().map(|index| format!("h = h / 2 ^ v{index};")).collect();
    let compiled =
        check(gpu, &format!("{loads} ulong h = 0; {uses} ((global ulong *)out)[g] = h;"), &[32]);
    assert!(compiled.machine().spill_bytes > 128 << 10);
}

fn a_spilled_value_survives_in_channels_that_wait(gpu: &'static Gpu) {
    let each = |step: &str| format!("_Pragma(\"unroll\") for (int i = 0; i < 150; i++) {step};");
    let [first, mixed, summed] =
        ["a[i] = in[g + i]", "a[i] += a[(i + 31) % 150] ^ k", "out[g] = out[g] * 3 + a[i]"]
            .map(each);
    let body = format!(
        "uint a[150]; {first}
        for (int k = 0; k < n / 8; k++) {mixed}
        for (int k = 0; k < (in[g] & 3); k++) {mixed}
        {summed}"
    );
    assert!(check(gpu, &body, &[16]).machine().spill_bytes > 0);
}

fn reductions_count_the_active_channels_and_need_no_shuffles(gpu: &'static Gpu) {
    let compiled = check(gpu,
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
    assert!(compiled.count("a0.0") == 0 || !gpu.platform().has_qword_logic);
}

fn unaligned_bytes_travel_in_fours(gpu: &'static Gpu) {
    let body = "vstore8(vload8(g, (global uchar *)in + n).s76543210, g, (global uchar *)out + 1);";
    assert_eq!(check(gpu, body, &[16]).loads(), 2);
}

fn a_long_that_is_needed_whole_is_not_also_computed_as_an_int(gpu: &'static Gpu) {
    let body = "ulong x = ((global ulong *)in)[g]; x = (x ^ x >> 7) * 3; out[g] = x ^ x >> 40;";
    let compiled = check(gpu, body, &[8]);
    assert_eq!(
        compiled.count(" xor ") + compiled.count(" bfn"),
        if gpu.platform().has_qword_logic { 2 } else { 3 }
    );
}

fn only_barriers_after_global_accesses_have_fences(gpu: &'static Gpu) {
    let compiled = check(
        gpu,
        "local uint cells[64]; uint x = in[g];
        for (int i = 0; i < n; i++) { cells[l] = x; barrier(1); x += cells[l ^ i]; barrier(1); }
        out[g] = x; barrier(2); out[g + 128] = out[g ^ 1];",
        &[16],
    );
    assert_eq!(compiled.barriers_and_fences(), [3, 2]);
    assert_eq!(compiled.count("n0.0<1>"), if gpu.target == Target::Gen9 { 3 } else { 0 });
}

fn independent_loads_are_sent_before_any_is_used(gpu: &'static Gpu) {
    let body =
        "uint s = in[g * n & 255] ^ 0x1234567; s += in[g * 5 + n] >> 3; out[g] = s + in[l ^ 9];";
    let listing = check(gpu, body, &[16]).listing();
    let after_start = listing.lines().skip_while(|line| !line.contains("cr0"));
    let before_use = after_start.take_while(|line| !line.contains("19088743"));
    assert_eq!(before_use.filter(|line| line.contains("send")).count(), 3, "{listing}");
}

fn global_loads_pass_local_stores(gpu: &'static Gpu) {
    let body =
        "local uint cells[128]; cells[l] = in[g * n & 255] ^ 0x1234567; cells[l + 64] = in[g + n];
        barrier(1); out[g] = cells[l * 2 ^ 3];";
    let listing = check(gpu, body, &[16]).listing();
    let after_start = listing.lines().skip_while(|line| !line.contains("cr0"));
    let before_use = after_start.take_while(|line| !line.contains("19088743"));
    assert_eq!(before_use.filter(|line| line.contains("send")).count(), 2, "{listing}");
}

fn three_operands_take_one_instruction(gpu: &'static Gpu) {
    let body =
        "uint4 v = vload4(g, in); out[g] = v.x + v.y - v.z; out[g + 128] = v.w & v.y | ~v.w & v.z;";
    let compiled = check(gpu, body, &[16]);
    let has = usize::from(gpu.platform().has_operation(AluOp::Bfn));
    assert_eq!([compiled.count(" bfn"), compiled.count(" xor ") * has], [has, 0]);
    assert_eq!(
        compiled
            .listing()
            .lines()
            .filter(|line| line.contains("add3") && line.contains('-'))
            .count(),
        has
    );
}

/// Hardware checks a local address before it adds the offset.
#[test]
fn an_offset_is_left_to_the_message_unless_the_address_may_be_negative() {
    let offsets = |index| {
        let body = format!(
            "local uint cells[128]; cells[l] = in[g + 3]; cells[l + 64] = g; barrier(1);
            out[g] = cells[{index} + 64];"
        );
        let offset = |message| match message {
            gen_isa::Message::Lsc(lsc) => Some(lsc.offset).filter(|&offset| offset != 0),
            _ => None,
        };
        check(&crate::harness::B580, &body, &[16]).messages().filter_map(offset).collect::<Vec<_>>()
    };
    assert_eq!(offsets("(l ^ 5)"), [12, 256, 256]);
    assert_eq!(offsets("(l - n)"), [12, 256]);
    assert_eq!(offsets("l - n + 40] + cells[l - n"), [12, 256, 96]);
}

fn floats_are_added_atomically(gpu: &'static Gpu) {
    let body = "atomic_fetch_add_explicit((global atomic_float *)out + (g & 3), (float)(in[g] >> 20), memory_order_relaxed);";
    let compiled = check(gpu, body, &[8, 32]);
    assert_eq!(compiled.count("goto") == 0, gpu.platform().has_lsc);
}

/// A fused unit may run the inner branches with no channel on.
fn nested_branches_on_uniform_values_do_nothing_when_skipped(gpu: &'static Gpu) {
    let body = "uint s = 0;
        if (in[g] & 1) {
            uint u = in[n];
            if (n == 37) u += in[1] / n; else { u = in[n << 20]; out[n] = u; }
            for (int i = 0; i < n; i++) {
                if (i * n > 99) break;
                u = u * 3 + in[i];
            }
            if (n == 5) barrier(1);
            s = u;
        }
        out[g] = s;";
    check(gpu, body, &[8, 16, 32]);
}

#[test]
fn the_errata_of_gen9_are_avoided() {
    let gpu = &crate::harness::UHD_630;
    // Both are exact, so the math unit's precision does not show.
    let divided = check(gpu, "out[g] = (float)(in[g] >> 8) * n / (1 << (g & 7)) + 1;", &[16]);
    assert_eq!(divided.count("nop"), 1);
    let compared = check(gpu, "out[g] = in[g] < in[g + 1];", &[16]).listing();
    assert!(compared.lines().nth_back(1).unwrap().contains("null<1>:ud f1.0"), "{compared}");
}

on_each_gpu! {
    channels_that_ended_a_loop_are_not_lost_when_the_rest_break_out,
    spills_go_past_the_reach_of_a_scratch_message,
    a_spilled_value_survives_in_channels_that_wait,
    reductions_count_the_active_channels_and_need_no_shuffles,
    unaligned_bytes_travel_in_fours,
    a_long_that_is_needed_whole_is_not_also_computed_as_an_int,
    only_barriers_after_global_accesses_have_fences,
    nested_branches_on_uniform_values_do_nothing_when_skipped,
    independent_loads_are_sent_before_any_is_used,
    global_loads_pass_local_stores,
    three_operands_take_one_instruction,
    floats_are_added_atomically,
}
