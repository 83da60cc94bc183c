//! `long long` and `_BitInt`, against Rust's 128-bit arithmetic.

use super::{run, validate};
use crate::rig::*;

/// An integer type, whose values are held here zero-extended.
#[derive(Clone, Copy)]
struct Kind {
    bits: u32,
    signed: bool,
}

impl Kind {
    fn wrap(self, x: u128) -> u128 {
        x & u128::MAX >> (128 - self.bits)
    }

    /// As a conversion to `unsigned long long` gives it.
    fn extend(self, x: u128) -> u128 {
        let spare = 128 - self.bits;
        if self.signed { ((x << spare) as i128 >> spare) as u128 } else { self.wrap(x) }
    }

    fn less(self, a: u128, b: u128) -> bool {
        if self.signed { (self.extend(a) as i128) < self.extend(b) as i128 } else { a < b }
    }

    fn divide(self, a: u128, b: u128) -> [u128; 2] {
        let (x, y) = (self.extend(a) as i128, self.extend(b) as i128);
        if self.signed { [(x / y) as u128, (x % y) as u128] } else { [a / b, a % b] }
    }

    fn overflows(self, a: u128, b: u128, s: Checked<i128>, u: Checked<u128>) -> u128 {
        let exact = match self.signed {
            true => s(self.extend(a) as i128, self.extend(b) as i128).map(|x| x as u128),
            false => u(a, b),
        };
        exact.is_none_or(|x| self.extend(x) != x).into()
    }
}

type Checked<T> = fn(T, T) -> Option<T>;
type Model = fn(Kind, u128, u128) -> u128;

/// `a` and `b` have the type `T`, `U` is its unsigned kin, and `d` is a safe divisor made from `b`.
const OPERATIONS: &[(&str, Model)] = &[
    ("(U)a + (U)b", |_, a, b| a.wrapping_add(b)),
    ("(U)a - (U)b", |_, a, b| a.wrapping_sub(b)),
    ("(U)a * (U)b", |_, a, b| a.wrapping_mul(b)),
    ("a / d", |k, a, b| k.divide(a, divisor(k, b))[0]),
    ("a % d", |k, a, b| k.divide(a, divisor(k, b))[1]),
    ("(a & b) ^ ~(a | (T)5)", |_, a, b| a & b ^ !(a | 5)),
    ("(U)a << n", |k, a, b| a << (b as u32 % k.bits)),
    ("a >> n", |k, a, b| match (k.signed, b as u32 % k.bits) {
        (true, n) => (k.extend(a) as i128 >> n) as u128,
        (false, n) => a >> n,
    }),
    ("(a < b) + 2 * (a >= b) + 4 * (a == b)", |k, a, b| {
        2 - u128::from(k.less(a, b)) + 4 * u128::from(a == b)
    }),
    ("__builtin_add_overflow(a, b, &r)", |k, a, b| {
        k.overflows(a, b, i128::checked_add, u128::checked_add)
    }),
    ("__builtin_sub_overflow(a, b, &r)", |k, a, b| {
        k.overflows(a, b, i128::checked_sub, u128::checked_sub)
    }),
    ("__builtin_mul_overflow(a, b, &r)", |k, a, b| {
        k.overflows(a, b, i128::checked_mul, u128::checked_mul)
    }),
    ("__builtin_popcountg((U)a)", |_, a, _| a.count_ones().into()),
    ("__builtin_clzg((U)a, BITS)", |k, a, _| (a.leading_zeros() + k.bits - 128).into()),
    ("__builtin_ctzg((U)a, BITS)", |k, a, _| a.trailing_zeros().min(k.bits).into()),
    ("__builtin_elementwise_bitreverse(a)", |k, a, _| a.reverse_bits() >> (128 - k.bits)),
    ("__builtin_elementwise_max(a, b)", |k, a, b| if k.less(a, b) { b } else { a }),
    ("__builtin_elementwise_fshl(a, b, (T)3)", |k, a, b| a << 3 | b >> (k.bits - 3)),
    ("__builtin_elementwise_add_sat(a, b)", |k, a, b| {
        match (k.overflows(a, b, i128::checked_add, u128::checked_add), k.signed) {
            (0, _) => a.wrapping_add(b),
            (_, true) => (1 << (k.bits - 1)) - u128::from(!k.less(a, 0)),
            (_, false) => u128::MAX,
        }
    }),
    ("as_uint((float)a) >> (BITS < 32 ? 8 : 0)", |k, a, _| {
        let x = if k.signed { k.extend(a) as i128 as f32 } else { a as f32 };
        (x.to_bits() >> if k.bits < 32 { 8 } else { 0 }).into()
    }),
    ("(T)((double)a * 0.375)", |k, a, _| match k.signed {
        true => (k.extend(a) as i128 as f64 * 0.375) as i128 as u128,
        false => (a as f64 * 0.375) as u128,
    }),
];

fn divisor(kind: Kind, b: u128) -> u128 {
    if b == 0 || b == kind.wrap(u128::MAX) { 3 } else { b }
}

fn check(kind: Kind) {
    let Kind { bits, signed } = kind;
    let sign = if signed { "signed" } else { "unsigned" };
    let body: String =
        OPERATIONS.iter().map(|(text, _)| format!("*out++ = (T)({text});\n")).collect();
    let source = format!(
        "#define BITS {bits}
        typedef {sign} _BitInt(BITS) T; typedef unsigned _BitInt(BITS) U;
        kernel void t(global unsigned long long *out, global unsigned long long *in) {{
            size_t i = get_global_id(0);
            T a = in[2 * i], b = in[2 * i + 1], d = b == 0 || b == (T)-1 ? (T)3 : b, r;
            uint n = (uint)(U)b % BITS;
            out += i * {};
            {body}
        }}",
        OPERATIONS.len()
    );
    validate(&source);
    let (top, mixed) = (1u128 << (bits - 1), 0x9e37_79b9_7f4a_7c15_f39c_c060_5ced_c835_u128);
    let values =
        [0, 1, 7, 64, u128::MAX, top, top - 1, mixed, mixed >> 64, mixed >> 29, !(mixed >> 70)];
    let values = values.map(|x| kind.wrap(x));
    let pairs: Vec<[u128; 2]> = values.iter().flat_map(|&a| values.map(|b| [a, b])).collect();
    let rig = Rig::new();
    let out = rig.buffer(&vec![0u128; pairs.len() * OPERATIONS.len()]);
    let kernel = rig.kernel(&source).argument(0, out).argument(1, rig.buffer(&pairs));
    rig.launch(kernel, &[pairs.len()], &[]);
    for (&[a, b], results) in pairs.iter().zip(rig.read::<u128>(out).chunks(OPERATIONS.len())) {
        for ((text, model), &got) in OPERATIONS.iter().zip(results) {
            let expected = kind.extend(model(kind, a, b));
            assert_eq!(got, expected, "{text} of {a:#x} and {b:#x} in {bits} {sign} bits");
        }
    }
}

#[test]
fn integers_of_any_width_compute_exactly() {
    for bits in [24, 32, 33, 64, 100, 128] {
        check(Kind { bits, signed: false });
        check(Kind { bits, signed: true });
    }
}

#[test]
fn constants_may_have_the_suffix_ull() {
    let declarations = "constant unsigned long long table[] = {1, 5ULL << 64 | 6};
        long long twice(long long x) { return x + x; }";
    let body = "ulong x = 63 * one; PUT(x * 0x9E3779B97F4A7C15ULL + 1); PUT(-(long)x % 10LL);
        PUT(table[one] >> 64); PUT(twice(table[one]) >> 64);
        switch (table[one]) { case 6: PUT(0); break; case 5ULL << 64 | 6: PUT(1); break; default: PUT(2); }";
    let product = 63u64.wrapping_mul(0x9e37_79b9_7f4a_7c15) as i64 + 1;
    assert_eq!(run(declarations, body), [product, -3, 5, 10, 1]);
}

#[test]
fn overflow_is_judged_across_types() {
    let body = "int i; uint u; ulong m; char c;
        PUT(__builtin_mul_overflow(-one, 3, &i)); PUT(i);
        PUT(__builtin_add_overflow(-one, 0u, &u)); PUT(__builtin_mul_overflow(-2L * one, 3UL, &m)); PUT(m);
        PUT(__builtin_sub_overflow(-100 * one, 28u, &c)); PUT(__builtin_sub_overflow(-100 * one, 29u, &c));";
    assert_eq!(run("", body), [0, -3, 1, 1, -6, 0, 1]);
}
