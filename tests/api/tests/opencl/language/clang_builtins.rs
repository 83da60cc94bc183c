//! Clang's own builtins, which portable code uses behind `__has_builtin`.

use super::run;

#[test]
fn hints_change_nothing() {
    let body = r#"int x = 5 * one, y = 6 * one;
        __builtin_prefetch(room + one); __builtin_assume(one > 0);
        __asm__ volatile("" ::: "memory"); __asm__("" : "+r"(x), "+r"(y)); __asm__("" : "+m"(x));
        PUT(__builtin_expect(x, 0)); PUT(y); PUT(__builtin_constant_p(room[0]));
        PUT(*(global int *)__builtin_assume_aligned(room, 16));
        PUT(__builtin_align_up(room + one, 16) - room);"#;
    assert_eq!(run("", body), [5, 6, 0, 0, 4]);
}

#[test]
fn bits_are_reversed_and_rotated() {
    let body = "ulong x = 0x0123456789abcdefUL * one;
        PUT(__builtin_bitreverse32(x)); PUT(__builtin_bitreverse8(x)); PUT(__builtin_bswap16(x));
        PUT(__builtin_bswap32(x)); PUT(__builtin_bswap64(x)); PUT(__builtin_rotateright32(x, 36 * one));
        PUT(__builtin_rotateleft16(x, 4 * one)); PUT(__builtin_clzl(x)); PUT(__builtin_ffs(x << 3));
        PUT(__builtin_parity(x)); PUT(__builtin_elementwise_fshr((uint2)1, (uint2)x, (uint2)8).y);";
    let x = 0x0123_4567_89ab_cdef_u64;
    let expected = [
        (x as u32).reverse_bits().into(),
        0xf7,
        0xefcd,
        0xefcd_ab89,
        x.swap_bytes() as i64,
        0xf89a_bcde,
        0xdefc,
        7,
        4,
        0,
        0x0189_abcd,
    ];
    assert_eq!(run("", body), expected);
}

#[test]
fn memory_is_moved_filled_and_compared() {
    for (to, from, count) in
        [(1, 0, "12"), (0, 1, "12"), (2, 0, "400"), (3, 0, "13 * one"), (0, 3, "13 * one")]
    {
        let body = format!(
            "for (int i = 0; i < 128; i++) room[i] = i * 0x01010101 + 0x010203;
            __builtin_memmove(room + {to}, room + {from}, {count});
            for (int i = 0; i < 128; i++) PUT(room[i]);"
        );
        let word = |i: i32| i.wrapping_mul(0x0101_0101).wrapping_add(0x01_0203);
        let mut bytes: Vec<u8> = (0..128).flat_map(|i| word(i).to_le_bytes()).collect();
        let length: usize = count.trim_end_matches(" * one").parse().unwrap();
        bytes.copy_within(4 * from..4 * from + length, 4 * to);
        let expected: Vec<i64> =
            bytes.as_chunks().0.iter().map(|&b| i32::from_le_bytes(b).into()).collect();
        assert_eq!(run("", &body), expected, "{to} {from} {count}");
    }
    let body = r#"__builtin_memset(room, 1, 1000); __builtin_memset(room, 2, 6);
        __builtin_memset(room + 2, 2 + one, 3 * one); __builtin_memset(room + 3, 0, 4);
        __builtin_memset(room, 9, one - 1);
        for (int i = 0; i < 5; i++) PUT(room[i]);
        PUT(room[249]); PUT(room[250]);
        char a[] = "abcx", b[] = "abd"; a[3] = 1 - one;
        PUT(__builtin_strlen(a)); PUT(__builtin_strcmp(a, b) < 0); PUT(__builtin_memcmp(a, b, 2 * one));"#;
    let ones = 0x0101_0101;
    assert_eq!(run("", body), [0x0202_0202, 0x0101_0202, 0x0103_0303, 0, ones, ones, 0, 3, 1, 0]);
}

#[test]
fn ieee_extremes_and_classes() {
    let body = "float zero = one - 1, nan = as_float(0x7fc00000 * one), tiny = as_float(one);
        PUT(isnan(__builtin_elementwise_minimum(nan, 1.f))); PUT(__builtin_elementwise_maximum(zero, 2.f));
        PUT(signbit(__builtin_elementwise_minimum(zero, -zero))); PUT(signbit(__builtin_elementwise_maximum(-zero, zero)));
        PUT(__builtin_elementwise_minimumnum(nan, 3.f));
        float samples[] = {nan, -INFINITY, -1, -tiny, -zero, zero, tiny, 1, INFINITY};
        for (int i = 0; i < 9; i++) PUT(__builtin_isfpclass(samples[i], 0x2aa) + 2 * __builtin_isnormal(samples[i]));";
    assert_eq!(run("", body), [1, 2, 1, 0, 3, 1, 0, 3, 0, 1, 0, 1, 2, 1]);
}

#[test]
fn c_math_functions() {
    let body = "float x = 27 * one, whole; int exponent;
        PUT(rint(__builtin_cbrtf(x))); PUT(__builtin_fmodf(x, 4)); PUT(__builtin_lroundf(x / -2));
        PUT(32 * __builtin_frexpf(x, &exponent)); PUT(exponent); PUT(4 * __builtin_modff(x / 4, &whole)); PUT(whole);
        PUT(rint(__builtin_powif(x, 2 * one))); PUT(__builtin_scalbn(x, 3)); PUT(rint(__builtin_hypot(3 * x, 4 * x)));";
    assert_eq!(run("", body), [3, 3, -14, 27, 5, 3, 6, 729, 216, 135]);
}

#[test]
fn vectors_are_reduced() {
    let body = "int4 v = (int4)(3, -1, 4, 2) * one;
        PUT(__builtin_reduce_add(v)); PUT(__builtin_reduce_min(v)); PUT(__builtin_reduce_xor(v));
        PUT(__builtin_reduce_max(convert_float4(v))); PUT(__builtin_reduce_minimum(convert_float4(v)));";
    assert_eq!(run("", body), [8, -1, -6, 4, -1]);
}

#[test]
fn atomics_of_any_size_and_kind() {
    let body = "global uchar *bytes = (global uchar *)room; global short *shorts = (global short *)room;
        *room = 0x040302ff * one; uchar expected = 2;
        PUT(__atomic_fetch_add(bytes, 2, __ATOMIC_RELAXED));
        PUT(__atomic_compare_exchange_n(bytes + 1, &expected, 7, 0, __ATOMIC_ACQ_REL, __ATOMIC_ACQUIRE));
        PUT(__atomic_fetch_min(shorts + 1, -2, __ATOMIC_SEQ_CST)); PUT(__atomic_load_n(bytes + 3, __ATOMIC_ACQUIRE));
        __atomic_thread_fence(__ATOMIC_SEQ_CST);
        PUT(__atomic_fetch_nand(room, 0xff, __ATOMIC_RELAXED)); PUT(*room);
        PUT(__sync_add_and_fetch((global long *)room + 1, 1L << 40));";
    assert_eq!(run("", body), [255, 1, 0x0403, 255, 0xfffe_0701_u32 as i32 as i64, -2, 1 << 40]);
}
