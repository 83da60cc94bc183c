//! Linking units that are compiled apart.

use crate::programs::{compiled, link};
use crate::rig::*;

/// Links the sources, and returns the `int`s that their kernel stores.
fn linked<const N: usize>(sources: &[&str]) -> [i32; N] {
    let rig = Rig::new();
    let units: Vec<_> = sources.iter().map(|source| compiled(&rig, source)).collect();
    rig.results(Kernel::of(link(&rig, c"", &units, CL_SUCCESS)), N).try_into().unwrap()
}

#[test]
fn a_unit_may_hold_only_data_or_nothing() {
    let user = "extern constant int offsets[]; extern constant int *constant second;
        kernel void t(global int *p) { p[0] = offsets[0]; p[1] = *second; }";
    let address = "extern constant int offsets[2]; constant int *constant second = offsets + 1;";
    assert_eq!(
        linked(&["constant int offsets[2] = {100, 200};", "// nothing", address, user]),
        [100, 200]
    );
}

#[test]
fn weak_and_inline_definitions_give_way() {
    let defaults = "__attribute__((weak)) int f(void) { return 1; }
        __attribute__((weak)) int g(void) { return 2; }
        __attribute__((weak)) constant int c = 3;
        inline int shared(void) { return 4; }
        int alias(void) __attribute__((alias(\"shared\")));
        int through(void) { return f() + c; }";
    let user =
        "int g(void), through(void), alias(void); int f(void) { return 10; } constant int c = 30;
        inline int shared(void) { return 4; }
        kernel void t(global int *p) { p[0] = through(); p[1] = g(); p[2] = shared() + alias(); }";
    assert_eq!(linked(&[defaults, user]), [40, 2, 8]);
}

#[test]
fn an_extern_inline_function_is_exported() {
    let user = "int f(void); kernel void t(global int *p) { *p = f(); }";
    assert_eq!(linked(&["extern inline int f(void) { return 6; }", user]), [6]);
}

#[test]
fn static_variables_of_one_name_stay_apart() {
    let ring = "typedef struct Ring { constant struct Ring *next; int value; } Ring;";
    let first = format!(
        "{ring} static constant Ring r = {{&r, 1}}; int f(void) {{ return r.next->value; }}"
    );
    let second = format!(
        "{ring} static constant Ring r = {{&r, 2}}; int f(void);
        kernel void t(global int *p) {{ p[0] = f(); p[1] = r.next->value; }}"
    );
    assert_eq!(linked(&[&first, &second]), [1, 2]);
}

#[test]
fn a_function_of_another_unit_is_not_taken_for_a_built_in() {
    let declarations = "#define OWN __attribute__((overloadable))
        OWN int s_max(int a, int b); OWN int mad(int a, int b, int c); float cbrtf(float x);
        OWN float atomic_inc(global float *p); kernel void other(global int *p);";
    let library = format!(
        "{declarations} OWN int s_max(int a, int b) {{ return 100 * a + b; }}
        OWN int mad(int a, int b, int c) {{ return 7; }} float cbrtf(float x) {{ return 9; }}
        OWN float atomic_inc(global float *p) {{ return 12; }}
        kernel void other(global int *p) {{ *p = 11; }}"
    );
    let user = format!(
        "{declarations} kernel void t(global int *p) {{
            p[0] = s_max(3, 4); p[1] = mad(1, 2, 3); p[2] = mad(2.f, 2.f, 4.f); p[3] = cbrtf(8);
            other(p + 4); p[5] = atomic_inc((global float *)p); }}"
    );
    assert_eq!(linked(&[&library, &user]), [304, 7, 8, 9, 11, 12]);
}
