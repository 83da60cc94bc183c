//! The shapes of ordinary GPU code that the back end has forms of its own for. Each buffer lies
//! between guard pages.

use crate::harness::{Host, Pages};
use std::io::Write;
use std::process::{Command, Stdio};
use zeolite_abi::*;
use zeolite_ir::{Module, Space};
use zeolite_oracle::{Interpreter, Launch, launch_header};

const WORDS: u32 = 4096;
/// The kernels' argument `n`.
const N: u32 = 37;

struct Pattern {
    /// The body of `t(global int *out, global const int *in, int n)`, given `g`, `l` and `y`.
    body: &'static str,
    grid: &'static [u64],
    group: &'static [u32],
    /// What must hold of the code for this group size.
    expect: fn(&CpuCode) -> bool,
}

const NO_GATHER: fn(&CpuCode) -> bool = |code| code.gathers == 0 && code.lanes >= 8;
const ANYTHING: fn(&CpuCode) -> bool = |_| true;

const fn line(body: &'static str, expect: fn(&CpuCode) -> bool) -> Pattern {
    Pattern { body, grid: &[256], group: &[128], expect }
}

const PATTERNS: &[Pattern] = &[
    line("if (g < 5 * n) out[g] = in[4095 - g] + in[g + 4096 - 5 * n];", NO_GATHER),
    // Lane 0 is inactive, and its index has wrapped.
    line("uint j = g - 3u; if (g >= 3) out[j] = in[j];", NO_GATHER),
    line("out[g] = in[(uchar)(g + 250)] + in[max(g - 3, 0)] + in[min(g + 3900, 4095)];", NO_GATHER),
    line("if (g % 5) ((global int4 *)out)[g] = ((global int4 *)in)[768 + g].wzyx;", NO_GATHER),
    line("if (g < 200) out[3 * g + 1] = in[3 * g + 3496] - in[3 * g + 3498];", NO_GATHER),
    line("if (g < 200) out[4 * g] = as_int(fmax((float)in[g], -1.5f));", NO_GATHER),
    line("local int bins[8]; if (l < 8) bins[l] = 0; barrier(1); if (g < 250) atomic_add(bins + (in[g] & 7), l); barrier(1); out[g] = bins[l & 7];", ANYTHING),
    line("if (g % 9) ((global int4 *)out)[g] = ((global int4 *)in)[g + n];", NO_GATHER),
    line("out[g * (long)(n - 36)] = in[g * (long)(n - 36)] + in[g * (long)(n - 34)];", NO_GATHER),
    line("if (g != 7) ((global int4 *)out)[g * 9 % 256] = ((global int4 *)in)[in[g] & 1023];", NO_GATHER),
    line("if (g & 6) ((global char *)out)[g] = ((global char *)in)[16383 - (in[g] & 7)];", ANYTHING),
    line("out[g] = ((global short *)in)[8191 - (in[g] & 3) * n] + ((global uchar3 *)in)[g].y;", ANYTHING),
    line("for (int d = 1; d < 3 * n; d *= 2) if (g % 3) out[256 * popcount(d - 1) + (g ^ d)] = in[g ^ d];", NO_GATHER),
    line("int s = 0; for (int k = 0; k < n; k++) s += in[g / 48 * n + k] * in[k * n + g % 48]; out[g] = s;", NO_GATHER),
    line("int s = 0; for (int k = 0; k < n - 24; k++) s += in[g * (n - 21) + 3 + k] >> k; out[g] = s;", ANYTHING),
    line("out[g] = in[(int)(g * 0.7f) + 3917] + in[g / 3 + 4010] - in[(g + n) % 64];", NO_GATHER),
    line("if (g % 7 > 1) out[g] = in[(int)(g * 1.1f)] + ((global char *)in)[16383 - 127 + g / 2];", ANYTHING),
    line("if (g != 9) ((global char4 *)out)[g] = ((global char4 *)in)[min(g + 3900, 4095)].wzyx;", NO_GATHER),
    line("for (int s = 1; s < 9 * n; s *= 2) if (g % (2 * s) == 0) out[g] += g / s + (uint)in[g] / s;", NO_GATHER),
    line("ulong a = ((global ulong *)in)[g], b = ((global ulong *)in)[g + 256] >> g % 61 | 1;
          ((global ulong *)out)[g] = a / b ^ (a - a % b) / b * 3 ^ (a - a % b - 1) / b * 5 ^ (long)a / (long)b * 7 ^ (long)a % (n - 50) ^ -1UL / b;", NO_GATHER),
    // Roots of any double, of squares of near halfway cases, and of small whole numbers.
    line("global double *to = (global double *)out; ulong a = ((global ulong *)in)[g] * 0x9e3779b97f4a7c15;
          double m = as_double(a >> 12 | 0x3ffUL << 52), x = as_double(a >> 1 & ~(1UL << 52));
          to[g] = sqrt(x) / n; to[g + 256] = sqrt(fma(m, m, m * 0x1p-52)) / m; to[g + 512] = sqrt(1 + g * 0x1p-52) / n;
          to[g + 768] = sqrt(g * 1.0) / n; to[g + 1024] = sqrt(as_double(a >> 9)) / n;", ANYTHING),
    // Counters on both sides of the end of a thread's own table.
    line("atomic_add(out + (in[g] & (n * 110)), l); if (g & 3) atomic_add(out + 5, n);", ANYTHING),
    line("for (int k = 0; k < n; k++) atomic_max(out + (in[g + k] & 63), in[k]);", ANYTHING),
    line("atomic_sub(out + 1000 + (g & 63), g); barrier(2); atomic_sub(out, 1);", ANYTHING),
    // Records that need not be taken apart.
    line("global int4 *to = (global int4 *)out, *from = (global int4 *)in; if (g % 11) to[g] = max(from[g] >> 9, (int4)(1, n, 3, 4)) * (g & 7) ^ from[g + 256];", NO_GATHER),
    line("((global float4 *)out)[g] = convert_float4(((global uchar4 *)in)[g]) * 0.5f + n;", NO_GATHER),
    // Records of every width, beside each other, usually so and scattered, up to the buffer's end.
    line("((global long4 *)out)[g] = ((global long4 *)in)[256 + g].wzyx; ((global int8 *)out)[256 + g] = ((global int8 *)in)[g].s13570246;", NO_GATHER),
    line("((global short4 *)out)[g] = ((global short4 *)in)[1792 + g].yzwx; ((global int2 *)out)[256 + g] = ((global int2 *)in)[g].yx;", NO_GATHER),
    line("uchar4 p = ((global uchar4 *)in)[3840 + g]; global uchar *q = (global uchar *)in + 15361 + 4 * g; out[g] = p.x + 2 * p.z + q[0] * q[1] - q[2];", ANYTHING),
    line("global uchar *p = (global uchar *)in; int i = in[g] & 1 ? 16381 - in[g] % 8u : in[g] % 8u; out[g] = p[i] + 2 * p[i + 1] + 3 * p[i + 2];", ANYTHING),
    line("global uchar *p = (global uchar *)in + 3u * abs(g - 5); if (g % 13) out[g] = p[0] - p[1] * p[2];", ANYTHING),
    line("int4 v = ((global int4 *)in)[min(g + 800, 1023)]; ((global int2 *)out)[g < n ? g : g + 1] = (int2)(v.x - v.w, v.y);", NO_GATHER),
    line("local uchar3 t[128]; t[l] = vload3(g, (global uchar *)in); barrier(1); uchar3 v = t[l ^ 5] + t[(l + 1) % 128]; out[g] = v.x + v.y * v.z;", ANYTHING),
    // Indices of 64 bits, also from a pointer that is outside the buffer, and across a barrier.
    line("size_t far = (size_t)n << 33; out[g] = (in + far)[(size_t)in[g] % 64 * n + g - far];", ANYTHING),
    line("global const int *p = in + (in[g] & 1023); local int t[128]; t[l] = p[1]; barrier(1); out[g] = p[2] + t[127 - l];", ANYTHING),
    line("size_t i = l / 16 * 16 + l % 16; local int t[128]; t[i] = in[g]; barrier(1); out[get_group_id(0) << 7 | i] = t[i] * (g < n);", NO_GATHER),
    line("out[g] = *(in[g] & 2 ? in + 3840 + g : out + 256 + g * (n - 36));", NO_GATHER),
    // An array's shape and strides in memory.
    line("global const uchar *shape = (global uchar *)in + 5; long q = g / (long)shape[0], r = g - q * shape[0]; out[g] = in[q * shape[1] + r * (n - 37)] + in[(uint)(r * (n - 36))] * in[q + r * (n - 35)];", ANYTHING),
    line("atomic_add(out + in[g] % (n * 50u), l); atomic_add(out + 4095, 2);", ANYTHING),
    line("global int *p = out + 7 * g; global const int *q = in + 2304 + 7 * g; int a[7]; for (int k = 0; k < 7; k++) a[k] = q[k]; if (g != n) for (int k = 0; k < 7; k++) p[k] = a[6 - k];", NO_GATHER),
    line("atomic_inc(out + (in[g] & 255));", |code| code.lanes == 1),
    line("if (l < 16) for (int k = 0; k < n; k++) out[g] = out[g] * 3u + in[k]; else for (int k = 0; k < n; k++) out[g] ^= out[g] / 3 + in[k + l];", |code| code.lanes <= 16),
    // Strips of groups, and transpositions.
    Pattern { body: "int z = get_global_id(2); if (g > 0 && y < 7) out[(z * 9 + y) * 48 + g] += in[y * n + g - 1] / 4 + l * get_group_id(1) + get_local_id(2);", grid: &[48, 9, 4], group: &[16, 3, 2], expect: NO_GATHER },
    Pattern { body: "if (g < n) out[g * 20 + y] = in[y * 48 + g];", grid: &[48, 20], group: &[48, 10], expect: ANYTHING },
    Pattern { body: "((global short *)out)[y * 32 + g] = ((global short *)in)[g * n + y + 7029] - in[y * 32 + g] / 2;", grid: &[32, 16], group: &[32, 16], expect: ANYTHING },
    // Vectors along the second and the third dimension.
    Pattern {
        body: "local int t[3][20]; int r = get_local_id(1), v = in[g * 40 + y]; t[l][r] = v; barrier(1); out[g * 40 + y] = v + t[2 - l][19 - r];",
        grid: &[6, 40],
        group: &[3, 20],
        expect: NO_GATHER,
    },
    Pattern { body: "int z = get_global_id(2), s = 0; for (int k = 0; k < n; k++) s += in[y * n + k] * (uint)in[k * 32 + z]; out[(g * 8 + y) * 32 + z] = s;", grid: &[4, 8, 32], group: &[2, 4, 16], expect: NO_GATHER },
    // Lanes that retry at one address, and keep what they saw.
    line("global int *p = out + g / 5; int seen = *p, old; do old = seen; while ((seen = atomic_cmpxchg(p, old, old ^ in[g])) != old);", ANYTHING),
    line("if (g % 3) { int old; do old = *(volatile global int *)out; while (atomic_cmpxchg(out, old, old + 1) != old); out[1 + old] = 1; }", ANYTHING),
    line("local int top; top = 0; barrier(1); int old; do old = atomic_or(&top, 0); while (old < l && atomic_cmpxchg(&top, old, l) != old); barrier(1); out[g] = top;", ANYTHING),
    line("uint s = 0; for (size_t i = g; i < 100 * n; i += get_global_size(0)) s += in[i]; out[g] = s;", NO_GATHER),
    line(
        "local uint s[128]; s[l] = in[g];
         for (int d = 1; d < 128; d *= 2) { barrier(1); int i = (l + 1) * 2 * d - 1; if (i < 128) s[i] += s[i - d]; }
         barrier(1);
         for (size_t d = 1; d < get_local_size(0); d *= 2) { uint t = l >= d ? s[l - d] : 0; barrier(1); s[l] += t; barrier(1); }
         out[g] = s[l];",
        ANYTHING,
    ),
    // Groups that are smaller than a register.
    Pattern { body: "float s = 0; for (int k = g; k < 50 * n; k += 4) s += in[k] >> 20; out[g] = s;", grid: &[4], group: &[2], expect: |code| code.lanes <= 2 },
    Pattern { body: "local int t[1]; for (int k = 0; k < n; k++) { t[l] = in[k * g]; barrier(1); out[g] ^= t[0]; barrier(1); }", grid: &[5], group: &[1], expect: |code| code.lanes == 1 },
    // Bands of rows, with rows and columns left over.
    Pattern { body: "if (g < n + 8 && y < 13) for (int k = 0; k < n; k++) out[y * 64 + g] += (uint)in[y * n + k] * in[k * 64 + g];", grid: &[64, 14], group: &[64, 7], expect: NO_GATHER },
    Pattern {
        body: "local uint a[8][16], b[16][16]; int r = get_local_id(1); uint s = 0;
               for (int t = 0; t < n - 34; t++) {
                 a[r][l] = in[y * 48 + 16 * t + l]; b[r][l] = in[(16 * t + r) * 32 + g]; b[r + 8][l] = t; barrier(1);
                 for (int k = 0; k < 16; k++) s += a[r][k] * b[k][l];
                 barrier(1);
               }
               out[y * 32 + g] = s;",
        grid: &[32, 16],
        group: &[16, 8],
        expect: NO_GATHER,
    },
    // Long rows, read and written in both directions, with and without a mask.
    Pattern { body: "for (int k = 0; k < 2 * n; k++) out[g] += in[g * (2 * n + 5) + k] * in[k];", grid: &[48], group: &[48], expect: ANYTHING },
    Pattern { body: "if (g < n) for (int k = 1; k < 2 * n; k++) out[g * 2 * n + k] = out[g * 2 * n + k - 1] ^ in[g * 2 * n + k];", grid: &[48], group: &[16], expect: ANYTHING },
    Pattern { body: "for (int k = 0; k < 99; k++) out[g * 100 + 98 - k] = out[g * 100 + 99 - k] + in[g * 100 + 98 - k] / n;", grid: &[32], group: &[32], expect: ANYTHING },
    line("for (int k = 0; k < 4; k++) out[4 * g + k] += in[4 * g + 3 - k] + out[4 * g];", ANYTHING),
    line("int s = 0; for (int k = in[g] & 63; k < 70; k++) s += in[in[k] & 4095] ^ in[in[2 * k] & 4095]; out[g] = s;", |code| code.lanes == 1),
    line("uint s = 0; for (size_t k = in[g] & 63; k < 70; k++) s += in[in[k] & 4095] ^ in[2 * k]; out[g] = s;", |code| code.lanes == 1),
    line("float x = g; for (int k = 0; k < n; k++) x = fma(x, 0.5f, 3.0f); out[g] = as_int(x);", |code| code.lanes >= 32),
    line("long a = in[g] * (g & 1 ? 1L << 31 : 1); out[g] = a / (g + 1) + a % n + (uint)in[g] / n + in[g] % (g | 1);", NO_GATHER),
    line("int a[12]; for (int k = 0; k < n - 25; k++) a[k] = in[g + k]; ((char *)a)[n] = g; out[g] = a[n / 4] + a[n - 30];", ANYTHING),
    line(
        "local int sums[128]; sums[l] = in[g]; barrier(1);
         for (int step = get_local_size(0) / 2; step; step >>= 1) { if (l < step) sums[l] += sums[l + step]; barrier(1); }
         if (l == 0) out[get_group_id(0)] = sums[0];",
        NO_GATHER,
    ),
    line(
        "local int t[128]; int v = in[g];
         for (int k = 0; k < 6; k++) if (n >> k & 1) { t[l] = v; barrier(1); v += t[(l + k) % 128]; barrier(1); }
         if (l > n) return; out[g] = v;",
        NO_GATHER,
    ),
    Pattern { body: "out[g * n + y] = in[g * n + y] + y;", grid: &[6, 32], group: &[3, 32], expect: NO_GATHER },
    Pattern { body: "out[y * 4 + g] = in[y * n + g];", grid: &[4, 60], group: &[2, 30], expect: ANYTHING },
    Pattern {
        body: "local int t[16][17]; int r = get_local_id(1); t[r][l] = in[y * 32 + g]; barrier(1); out[y * 32 + g] = t[l][r];",
        grid: &[32, 32],
        group: &[16, 16],
        expect: NO_GATHER,
    },
];

fn read(body: &str) -> Module {
    let source = format!(
        "kernel void t(global int *out, global const int *in, int n) {{
            int g = get_global_id(0), l = get_local_id(0), y = get_global_id(1); {body} }}"
    );
    let arguments = ["--target=spirv64", "-O0", "-x", "cl", "-c", "-", "-o", "-"];
    let mut clang = Command::new(zeolite_settings::get().clang_path());
    let mut clang =
        clang.args(arguments).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    clang.stdin.take().unwrap().write_all(source.as_bytes()).unwrap();
    let unit = Unit { spirv: clang.wait_with_output().unwrap().stdout, ..Unit::default() };
    zeolite_spirv::read(&unit, 0, &zeolite_spirv::Options::parse("")).unwrap()
}

fn arguments(out: u64, input: u64) -> Vec<u8> {
    [out, input, N.into()].into_iter().flat_map(u64::to_le_bytes).collect()
}

/// Compares general code, tuned code and code for these very arguments with the interpreter.
/// `expect` is asked of the last two.
pub fn check(
    hosts: &[Host],
    body: &str,
    header: LaunchHeader,
    expect: impl Fn(&CpuCode, Variant) -> bool,
) {
    let input: Vec<u8> =
        (0..WORDS).flat_map(|n| n.wrapping_mul(0x9e37_79b9).rotate_left(n).to_le_bytes()).collect();
    let (zeros, original) = (vec![0; input.len()], read(body));
    let mut interpreter = Interpreter::new(&original);
    let [out, source] =
        [&zeros, &input].map(|bytes| interpreter.memory.allocate(Space::Global, bytes.clone()));
    let launch = Launch {
        kernel: 0,
        header,
        arguments: &arguments(out, source),
        dynamic_local_bytes: 0,
        sub_group_size: 16,
    };
    interpreter.launch(&launch).expect(body);
    let expected = interpreter.memory.bytes(out);

    for host in hosts {
        let mut known = KnownArguments::default();
        let tuned = Variant::tuned_for(&header);
        for variant in [Variant::default(), tuned, tuned] {
            let variant = Variant { arguments: known, ..variant };
            let mut module = original.clone();
            let scratch = host.prepare(&mut module);
            let compiled = host.compile(&module, scratch, &header, variant).expect(body);
            let (out, source) = (Pages::holding(&zeros), Pages::holding(&input));
            let block = Pages::holding(&arguments(out.start as u64, source.start as u64));
            compiled.run(&header, block.start);
            assert!(out.contents() == expected, "{variant:?} is wrong on {header:?} for: {body}");
            let CpuCode { lanes, gathers, .. } = compiled.code;
            let as_expected = variant == Variant::default() || expect(&compiled.code, variant);
            assert!(as_expected, "{lanes} lanes and {gathers} gathers for: {body}");
            if variant == tuned {
                known = KnownArguments::of(&compiled.specializable, &arguments(0, 0), 0b11);
            }
        }
    }
}

fn all_hosts() -> Vec<Host> {
    [CpuIsa::Avx2, CpuIsa::Avx512].into_iter().flat_map(Host::with).collect()
}

#[test]
fn patterns_are_right_and_take_their_forms() {
    let hosts = all_hosts();
    for Pattern { body, grid, group, expect } in PATTERNS {
        check(&hosts, body, launch_header(grid, group), |code, _| expect(code));
    }
}

/// The other tests need AVX-512 to see a fault in the code for it.
#[test]
fn patterns_take_their_forms_for_avx512_on_any_processor() {
    let host = Host::new(CpuTarget { isa: CpuIsa::Avx512, vendor: CpuVendor::Intel });
    for Pattern { body, grid, group, expect } in PATTERNS {
        let (mut module, header) = (read(body), launch_header(grid, group));
        let scratch = host.prepare(&mut module);
        let compiled = host.compile(&module, scratch, &header, Variant::tuned_for(&header));
        assert!(expect(&compiled.expect(body).code), "{body}");
    }
}

#[test]
fn a_mask_of_many_bytes_passes_between_parts() {
    let body = "local char16 t[128]; t[l] = (char16)n; barrier(1);
                if (in[g] & 4) t[l] = (char16)l; barrier(1); ((global char16 *)out)[g] = t[l];";
    let mut hosts = all_hosts();
    hosts.iter_mut().for_each(|host| host.part_size = Some(8));
    check(&hosts[hosts.len().saturating_sub(1)..], body, launch_header(&[128], &[128]), |_, _| {
        true
    });
}

#[test]
fn only_independent_iterations_share_a_vector() {
    let hosts = all_hosts();
    let cases = [
        ("out[k] = in[k] * 3 + k;", true),
        ("if (in[k] > 0) out[k] += in[k + 1];", true),
        ("{ out[2 * k] = in[k]; out[2 * k + 1] ^= out[2 * k]; }", true),
        ("{ sum += in[k] / 4096 + k; out[k] = last = in[k] >> 3; }", true),
        ("sum = max(sum, in[k]);", true),
        ("out[k + 1] = out[k] ^ in[k];", false),
        ("{ out[k] = in[k]; out[k + 2] = k; }", false),
        ("out[k] = sum ^= in[k];", false),
        ("{ out[k] = last; last = in[k]; }", false),
        ("sum = as_int(as_float(sum) + (float)in[k]);", false),
    ];
    for ((statement, is_independent), hosts) in cases.into_iter().zip(hosts.chunks(1).cycle()) {
        let body = format!(
            "int sum = 0, last = 0;
             for (int k = g * 240; k < g * 240 + 199 + g * (n - 36); k++) {statement}
             out[4000 + g] = sum; out[4010 + g] = last;"
        );
        // Where loops have the lanes, a vector is one work-item.
        check(hosts, &body, launch_header(&[8], &[8]), |code, variant| {
            !is_independent || variant.arguments.noalias == 0 || code.lanes == 1
        });
        check(hosts, &body, launch_header(&[3], &[1]), |_, _| true);
    }
}

#[test]
fn sums_of_floats_keep_their_order_in_a_vectorised_loop() {
    let hosts = all_hosts();
    let cases = [
        "a += x; b = fma(x, x, b);",
        "if (in[k] & 4) { a -= x; out[k] += 3; } else if (seed & 2) a += 2; else b += x;",
        "a = x > 0 ? a + x : a; if (flags & 1) b -= x; flags >>= 1;",
        "if (x > 1e30f) a += x; if (x > 1e30f) b = fma(x, x, b);",
        // These look at a partial sum.
        "a += x; b += a;",
        "if (a < 9) a += x; out[k] = b; b -= x;",
    ];
    for (statement, hosts) in cases.into_iter().zip(hosts.chunks(1).cycle()) {
        let body = format!(
            "float a = -0.0f, b = -0.0f; uint seed = g, flags = in[g + 9];
             for (int k = g * 240; k < g * 240 + 100 + g * n; k++) {{
                 float x = in[k] * 0x1p-31f; seed = seed * 69069 + 1;
                 for (int j = 0; j < 12; j++) x = fma(x * x, x, -0.3f * x) * 0.9f - (seed >> 31) * 0.01f;
                 {statement}
             }}
             out[4000 + g] = as_int(a); out[4010 + g] = as_int(b); out[4020 + g] = seed ^ flags;
             out[4030 + g] = atomic_add(out + 4040 + g, 5); atomic_inc(out + 4050);"
        );
        check(hosts, &body, launch_header(&[3], &[1]), |_, _| true);
    }
}

#[test]
fn only_loops_that_may_wait_need_coroutines() {
    let Some(host) = Host::with(CpuIsa::Avx2).pop() else { return };
    for (body, waits) in [
        ("while (!atomic_or(out, 0));", true),
        ("while (atomic_cmpxchg(out, 0, 1));", true),
        (
            "int v; do v = *(volatile global int *)out & ~1; while (atomic_cmpxchg(out, v, v | 1) != v);",
            true,
        ),
        (
            "int v; do v = *(volatile global int *)out; while (atomic_cmpxchg(out, v, v * g) != v);",
            false,
        ),
        (
            "int v, seen = *out; do v = seen; while ((seen = atomic_cmpxchg(out, v, v * g)) != v);",
            false,
        ),
        ("for (int i = in[g]; i < in[g + 1]; i *= 2) out[atomic_inc(out)] = i;", false),
        ("while (*(volatile global int *)out) barrier(2);", false),
    ] {
        let (mut module, header) = (read(body), launch_header(&[256], &[128]));
        let scratch = host.prepare(&mut module);
        let compiled = host.compile(&module, scratch, &header, Variant::default()).expect(body);
        assert_eq!(compiled.code.uses_coroutines, waits, "{body}");
    }
}
