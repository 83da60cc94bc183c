//! Packed halves, and the division of integers, which some GPUs do in singles.

use crate::harness::Gpu;
use crate::source::{self, Source};
use rand::rngs::SmallRng;
use rand::{Rng, SeedableRng};

const HALVES: &str = "#pragma OPENCL EXTENSION cl_khr_fp16 : enable";

/// The values are small integers, so it does not show how often `fma` rounds.
fn a_loop_of_halves_has_no_conversions(gpu: &'static Gpu) {
    let body = "half x = in[g] & 7, y = (int)(in[g] >> 8 & 2) - 1, z = in[g] >> 30;
        _Pragma(\"unroll 1\") for (int i = 0; i < n; i++) { x = fma(x, y, z); z = x < z ? y : -z; }
        ((global half2 *)out)[g] = (half2)(x, z);";
    let listing = source::check(gpu, HALVES, body, &[8, 32, 16]).listing();
    let from_product =
        listing.lines().skip_while(|line| !(line.contains("mad") && line.contains(":hf")));
    let turn: Vec<_> =
        from_product.take_while(|line| !line.contains("jmpi") && !line.contains("goto")).collect();
    assert!(!turn.is_empty() && turn.len() <= 9 && !turn.concat().contains(":f "), "{listing}");
}

fn halves_pass_through_memory_calls_and_shuffles(gpu: &'static Gpu) {
    let functions = format!(
        "{HALVES}
        __attribute__((noinline)) half twist(half x, half y) {{ return fma(x, x, -y); }}"
    );
    let body = "local half cells[64]; half u = n, v = as_half2(in[n] & 0x40000000).y;
        half2 pair = as_half2(in[g] & 0x47004700 | 0x40004000);
        cells[l] = fma(pair.x, pair.y, fma(v, u, u)); barrier(1);
        half x = twist(sub_group_shuffle(pair.y, (l * 3) % get_sub_group_size()), pair.x);
        half y = fma(as_half((ushort)((ulong)in[g] * n >> 32 & 3 << 10 | 1 << 14)), v, cells[l ^ 1]);
        out[g] = as_uint((half2)(fmax(x, y) + pair.x, fabs(x - y)));";
    source::check(gpu, &functions, body, &[8, 16, 32]);
}

/// Dividends next to a multiple of the divisor leave an estimate no room.
fn quotients_of_dwords_are_exact(gpu: &'static Gpu) {
    let rng = &mut SmallRng::seed_from_u64(4);
    let pair = |_| {
        let divisor = (rng.random::<u32>() >> rng.random_range(0..32)).max(1);
        let near =
            if rng.random() { u32::MAX } else { rng.random::<u32>() >> rng.random_range(0..32) };
        [(near / divisor * divisor).wrapping_sub(rng.random_range(0..2)), divisor, 0, 0]
    };
    let edges = [0, 1, 2, 3, (1 << 24) + 1, i32::MAX as u32, 1 << 31, u32::MAX - 1, u32::MAX];
    let corners = edges.iter().flat_map(|&x| edges[1..8].iter().map(move |&y| [x, y, 0, 0]));
    let operands: Vec<[u32; 4]> = corners.chain((0..4000).map(pair)).collect();
    let input: Vec<u8> = operands.as_flattened().iter().flat_map(|x| x.to_le_bytes()).collect();
    let body = "uint4 v = vload4(g, in); int x = v.x, y = v.y;
        vstore4((uint4)(v.x / v.y, v.x % v.y, x / y, x % y), g, out);";
    let source = Source::new(gpu, "", "", body, operands.len() as u64, &input);
    let output = source.simulate(&source.compile(None));
    let mut results = output.as_chunks().0.iter().map(|&bytes| u32::from_le_bytes(bytes));
    for [x, y, ..] in operands {
        let signed = [i32::wrapping_div, i32::wrapping_rem].map(|op| op(x as i32, y as i32) as u32);
        let got = [(); 4].map(|()| results.next().unwrap());
        assert_eq!(got, [x / y, x % y, signed[0], signed[1]], "{x} by {y}");
    }
}

on_each_gpu! {
    a_loop_of_halves_has_no_conversions,
    halves_pass_through_memory_calls_and_shuffles,
    quotients_of_dwords_are_exact,
}
