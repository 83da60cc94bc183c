use crate::Compiler;
use std::process::Command;
use zeolite_clc::{AccessQualifier, AddressSpace, Compiled, Product};

/// Validates the module, and returns its text.
fn disassemble(compiler: &Compiler, compiled: &Compiled) -> String {
    let path = compiler.folder.path().join("module.spv");
    std::fs::write(&path, &compiled.spirv).unwrap();
    let run = |tool| Command::new(tool).arg(&path).output().expect("spirv-tools is installed");
    assert_eq!(String::from_utf8_lossy(&run("spirv-val").stderr), "");
    String::from_utf8(run("spirv-dis").stdout).unwrap()
}

fn text_of(body: &str) -> String {
    let compiler = Compiler::new();
    let source =
        format!("kernel void k(global int *p, global atomic_int *a, local int *l) {{{body}}}");
    disassemble(&compiler, &compiler.build(source, "-cl-std=CL3.0").unwrap())
}

fn line_with<'a>(text: &'a str, needle: &str) -> &'a str {
    text.lines().find(|line| line.contains(needle)).unwrap_or_else(|| panic!("{needle}: {text}"))
}

#[test]
fn the_fixed_built_ins_are_valid_and_import_nothing() {
    let text = text_of(
        "int4 v = p[0]; float4 f = convert_float4_rtp(v);
        p[1] = any(v) + all(v) + convert_int_sat_rte(ldexp(f, 2).x) + convert_double(p[2]);
        p[2] = convert_uint(p[3]) + convert_char_sat_rtn(p[3]) + atomic_inc(p) + atomic_min(l, 1);
        int *generic_pointer = p;
        p[3] = get_fence(generic_pointer) + (to_local(generic_pointer) != 0);
        mem_fence(CLK_GLOBAL_MEM_FENCE); sub_group_barrier(p[0], p[1]); barrier(p[0]);
        p[4] = atomic_compare_exchange_weak_explicit(a, l, 1, p[0], p[1], p[2]);
        event_t event = async_work_group_copy(l, p, 4, 0); wait_group_events(1, &event);
        p[5] = intel_sub_group_reduce_add((short)p[0]) + intel_sub_group_shuffle((long2)p[0], 1).y;",
    );
    assert!(!text.contains("Import\n"), "{text}");
}

/// The scope comes second to the pointer: 1 is the device, 2 the work-group. In the semantics,
/// 16 is sequential consistency and 768 global and local memory.
#[test]
fn atomics_have_the_scope_and_order_of_the_language() {
    let text = text_of(
        "atomic_add(p, 1); atomic_or(l, 1); atomic_fetch_sub(a, 1); atomic_exchange(a, 1);",
    );
    assert!(line_with(&text, "OpAtomicIAdd").contains(" %uint_1 "));
    assert!(line_with(&text, "OpAtomicOr").contains(" %uint_2 "));
    assert!(line_with(&text, "OpAtomicISub").contains(" %uint_1 %uint_784 "));
    assert!(line_with(&text, "OpAtomicExchange").contains(" %uint_1 %uint_784 "));
}

#[test]
fn what_the_optimiser_needs_survives() {
    let text = text_of(
        "int big[4] __attribute__((aligned(512))); float x = p[0]; big[p[1] + 1] = x * x + 1;",
    );
    for needle in ["OpConvertPtrToU", "NoSignedWrap", " mad "] {
        line_with(&text, needle);
    }
    assert!(!text.contains("DontInline"));
}

#[test]
fn only_objects_keep_and_export_unused_functions() {
    let source = b"inline int twice(int x) { return 2 * x; } int spare(void) { return twice(1); }
        kernel void k(void) {}";
    let compiler = Compiler::new();
    let text =
        |product| disassemble(&compiler, &compiler.compile(source, "", &[], product).unwrap());
    assert!(!text(Product::Executable).contains("spare"));
    let object = text(Product::Object);
    assert!(
        object.contains("\"spare\" Export") && object.contains("\"twice\" LinkOnceODR"),
        "{object}"
    );
}

#[test]
fn line_ends_and_encodings_change_nothing() {
    let compiler = Compiler::new();
    let plain = compiler.build("// e\nkernel void k(global int *p) {\n*p = 1;\n}\n", "").unwrap();
    let odd = b"\xef\xbb\xbf// \xe9\r\nkernel void k(global int *p) {\r\n*p = 1;\r\n}";
    assert_eq!(compiler.build(odd, "").unwrap(), plain);
}

#[test]
fn arguments_and_attributes_are_described() {
    let source = "typedef struct { int a; long b; } pair;
        kernel __attribute__((reqd_work_group_size(2, 3, 4), vec_type_hint(uint4)))
        void k(global const float4 *restrict in, pair größe, write_only image2d_t out) {}";
    let kernel = Compiler::new().build(source, "").unwrap().kernels.remove(0);
    assert_eq!(kernel.attributes, "vec_type_hint(uint4) reqd_work_group_size(2,3,4)");
    let [input, pair, image] = &kernel.arguments[..] else { panic!("{kernel:?}") };
    assert_eq!((&*input.type_name, input.address_space), ("float4*", AddressSpace::Global));
    assert!(input.is_const && input.is_restrict && !input.is_volatile);
    assert_eq!((&*pair.name, &*pair.type_name), ("größe", "pair"));
    assert_eq!(image.access, AccessQualifier::WriteOnly);
}
