//! Calls that strain the calling convention, the registers or the frames.

use crate::harness::{Compiled, Gpu};
use crate::source;

const ALL_SIZES: &[u32] = &[8, 16, 32];

/// The functions that are marked `CALLED` stay out of line.
fn check(gpu: &'static Gpu, functions: &str, body: &str, sub_group_sizes: &[u32]) -> Compiled {
    let functions = format!("#define CALLED __attribute__((noinline))\n{functions}");
    let compiled = source::check(gpu, &functions, body, sub_group_sizes);
    let emulates = functions.contains("double") && !gpu.platform().has_doubles;
    assert!(emulates || compiled.count(" ret ") == functions.matches("CALLED").count() - 1);
    compiled
}

fn what_does_not_fit_the_registers_is_passed_in_scratch_space(gpu: &'static Gpu) {
    let compiled = check(
        gpu,
        "CALLED ulong16 mix(ulong16 a, uchar c, ulong16 b, int n, bool odd) {
            return odd ? a.sFEDCBA9876543210 * c + b : a - b * n;
        }
        CALLED ulong16 twice(ulong16 a, ulong16 b, int n) {
            return mix(mix(b, a.s0, a, n, a.s1 & 1), b.s2, b, n, b.s3 & 1) ^ a;
        }",
        "ulong16 a = vload16(g, (global ulong *)in), b = a.s123456789ABCDEF0 >> 3;
        if (in[g] & 4) a = twice(a, b, n);
        vstore16(twice(b, a, n + 1), g, (global ulong *)out);",
        ALL_SIZES,
    );
    assert!(compiled.machine().spill_bytes > 0);
}

fn a_callee_that_needs_all_registers_spares_the_channels_that_wait(gpu: &'static Gpu) {
    let each = |step: &str| format!("_Pragma(\"unroll\") for (int i = 0; i < 130; i++) {step};");
    let [first, mixed, summed] =
        ["a[i] = p[i]", "a[i] += a[(i + 31) % 130] ^ k", "x = x * 3 + a[i]"].map(each);
    let compiled = check(
        gpu,
        &format!(
            "CALLED uint churn(global const uint *p, uint x) {{
                uint a[130]; {first} for (int k = 0; k < (x & 3); k++) {mixed} {summed} return x;
            }}"
        ),
        "uint x = in[g], y = in[g + 1], u = in[n], s = 0;
        bool small = x < y;
        for (int i = 0; i < (x >> 9 & 3); i++) {
            s += small ? i : y;
            if (y >> i & 1) s ^= churn(in + g + i, s); else u = u * 5 + 1;
            s += small ? x : in[n + i];
        }
        out[g] = s + x * y + u;",
        ALL_SIZES,
    );
    assert!(compiled.machine().spill_bytes > 0);
}

fn a_chain_of_calls_may_be_deeper_than_there_are_registers(gpu: &'static Gpu) {
    let link = |level| {
        let next = level - 1;
        format!("CALLED uint f{level}(uint x) {{ return x % 97 ? f{next}(x * 3 + 1) ^ x : x; }}\n")
    };
    let chain: String = (1..140).map(link).collect();
    check(
        gpu,
        &format!("CALLED uint f0(uint x) {{ return ~x; }}\n{chain}"),
        "out[g] = f139(in[g]);",
        &[8],
    );
}

fn a_frame_lies_after_those_of_all_its_callers(gpu: &'static Gpu) {
    let compiled = check(gpu,
        "#define FILL(a, length, x) uint a[length]; for (int i = 0; i < length; i++) a[i] = x * i + 1
        CALLED uint leaf(uint *above, uint x) { FILL(a, 100, x); above[x % 7] += a[x % 100]; return a[x % 91]; }
        CALLED uint left(uint x) { FILL(a, 200, x); uint y = leaf(a, x >> 3); return a[y % 200] + a[x % 7]; }
        CALLED uint right(uint x) { FILL(a, 300, x); uint y = leaf(a, x >> 5); return a[y % 300] + a[x % 7]; }",
        "uint x = in[g]; FILL(a, 50, x);
        uint y = leaf(a, x & 1 ? left(x) : right(x));
        out[g] = a[y % 50] + a[x % 7];",
        ALL_SIZES,
    );
    assert_eq!(compiled.code.private_bytes, 4 * (50 + 300 + 100));
}

fn callees_share_the_lock_of_64_bit_local_atomics(gpu: &'static Gpu) {
    check(
        gpu,
        "#pragma OPENCL EXTENSION cl_khr_int64_base_atomics : enable
        CALLED void add(local long *sum, long x) { atom_add(sum, x); }
        CALLED void divide(local long *sum, double x) { atom_sub(sum, (long)(1e15 / x)); }",
        "local long sum; if (!l) sum = 0; barrier(1);
        add(&sum, (long)in[g] << 20); if (l & 1) divide(&sum, in[g] | 1); barrier(1);
        out[g] = sum >> l;",
        &[16],
    );
}

fn a_barrier_has_a_fence_if_a_callee_may_have_stored(gpu: &'static Gpu) {
    let compiled = check(
        gpu,
        "CALLED void put(global uint *p, uint x) { *p = x; }
        CALLED uint square(uint x) { return x * x; }",
        "local uint cells[64]; cells[l] = square(g); barrier(1);
        put(out + g, cells[l ^ 1]); barrier(2); out[g + 128] = out[g ^ 1];",
        &[16],
    );
    assert_eq!(compiled.barriers_and_fences(), [2, 1]);
}

fn an_argument_that_is_uniform_at_every_call_stays_scalar(gpu: &'static Gpu) {
    let functions = "CALLED uint f(uint x, uint y) { return x + (y ^ 0x1234567); }";
    let scalar_xors = |body| check(gpu, functions, body, &[16]).count("xor (1|M0)");
    assert_eq!(scalar_xors("out[g] = f(g, n); if (in[g] & 1) out[g] += f(l, n + 1);"), 1);
    assert_eq!(scalar_xors("out[g] = f(g, n) * f(n, g);"), 0);
}

on_each_gpu! {
    what_does_not_fit_the_registers_is_passed_in_scratch_space,
    a_callee_that_needs_all_registers_spares_the_channels_that_wait,
    a_chain_of_calls_may_be_deeper_than_there_are_registers,
    a_frame_lies_after_those_of_all_its_callers,
    callees_share_the_lock_of_64_bit_local_atomics,
    a_barrier_has_a_fence_if_a_callee_may_have_stored,
    an_argument_that_is_uniform_at_every_call_stays_scalar,
}
