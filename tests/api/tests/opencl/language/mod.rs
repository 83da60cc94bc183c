//! What real kernels use beyond the specification's OpenCL C.

mod calls;
mod clang_builtins;
mod data;
mod integers;
mod units;

use crate::rig::*;
use zeolite_tests::compile::{filter, opencl_c};

fn validate(source: &str) {
    filter("spirv-val", &["-"], &opencl_c(source));
}

/// Runs `body` in one work-item, and returns the `long`s that it gave to `PUT`. It may use `one`, a
/// 1 that the compiler does not know, and `room`, 4 KiB of zeros in global memory.
fn run(declarations: &str, body: &str) -> Vec<i64> {
    let source = format!(
        "#define PUT(x) (out[++*out] = (long)(x))
        {declarations}
        kernel void t(global long *out, int one, global int *room) {{ {body} }}"
    );
    validate(&source);
    let rig = Rig::new();
    let kernel = rig.kernel(&source).argument(1, 1).argument(2, rig.buffer(&[0; 1024]));
    let out: Vec<i64> = rig.results(kernel, 256);
    out[1..][..out[0] as usize].to_vec()
}

#[test]
fn long_double_is_double() {
    let results = run("", "double x = one * 8; x *= 1.25L; PUT(x); PUT(x / 3.0L == 10.0 / 3);");
    assert_eq!(results, [10, 1]);
}

#[test]
fn complex_numbers_multiply_and_divide() {
    let body = "_Complex float z = __builtin_complex(3.f * one, 4.f), w = z * z; w = w * w / z;
        PUT(rint(__real__ w)); PUT(rint(__imag__ w));";
    assert_eq!(run("", body), [-117, 44]);
}

#[test]
fn a_programs_overloads_stand_beside_the_built_ins() {
    let declarations = "
        __attribute__((overloadable)) int mad(int a, int b, int c) { return 1000 + a * b + c; }
        int mix(int a, int b) { return a + b; }";
    let body = "PUT(mad(one, 2, 3)); PUT(8 * mad(one * 0.5f, 0.5f, 0.25f)); PUT(mix(one, 2));
        PUT(mix((float2)one, (float2)5, 0.5f).y);";
    assert_eq!(run(declarations, body), [1005, 4, 3, 3]);
    // The full header would clash with this one.
    let replacement = "float sign(float x) { return 7 * x; }";
    assert_eq!(run(replacement, "PUT(sign((float)one));"), [7]);
}

#[test]
fn built_ins_work_under_every_math_option() {
    let source = "kernel void t(global float *p) {
        p[1] = atomic_xchg(p, 2.5f) + 1; p[2] = convert_int_sat_rtp(p[0]); p[3] = ldexp((float2)p[0], 2).y; }";
    let rig = Rig::new();
    for option in ["fast-relaxed-math", "finite-math-only", "unsafe-math-optimizations"] {
        let kernel = rig.build(rig.source(source), &format!("-cl-{option}"));
        assert_eq!(rig.results::<f32>(kernel, 4), [2.5, 1.0, 3.0, 10.0], "{option}");
    }
}

#[test]
fn vectors_may_have_any_length() {
    let declarations = "typedef int int5 __attribute__((ext_vector_type(5)));
        typedef uchar uchar32 __attribute__((ext_vector_type(32)));
        int5 twice(int5 v) { return v + v; }";
    let body = "int5 v = (int5){1, 2, 3, 4, 5} * one; v = v > 2 ? twice(v) : -v; v[one] = 9;
        *(global int5 *)room = v;
        for (int i = 0; i < 5; i++) PUT(room[i]);
        PUT(v[one + 3]);
        uchar32 bytes = __builtin_astype((int8)(v.s0123, v.s4321), uchar32);
        PUT(bytes[0]); PUT(bytes[16]);";
    assert_eq!(run(declarations, body), [-1, 9, 6, 8, 10, 10, 255, 10]);
}

#[test]
fn a_trap_fails_the_launch_as_an_assertion_does() {
    let printed = isolated(&[], || {
        let rig = Rig::new();
        let kernel = rig.kernel(
            "int checked(int x) {\n if (x == 5) __builtin_trap();\n return x; }
            kernel void t(global int *p) { p[get_global_id(0)] = checked(get_global_id(0)); }",
        );
        let kernel = kernel.argument(0, rig.buffer(&[0; 8]));
        rig.launch(kernel, &[4], &[]);
        check!(clFinish(rig.queue));
        rig.launch(kernel, &[8], &[8]);
        assert_ne!(cl!(clFinish(rig.queue)), CL_SUCCESS);
    });
    let report =
        "<source>:2: checked: global id: [5,0,0], local id: [5,0,0] Assertion `__builtin_trap";
    assert_eq!(printed.stderr.matches(report).count(), 1, "{}", printed.stderr);
}
