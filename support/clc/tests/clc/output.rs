use crate::{Compiler, disassemble};
use zeolite_clc::{AccessQualifier, AddressSpace, Header, Product};

fn text_of(body: &str) -> String {
    let compiler = Compiler::new();
    let source =
        format!("kernel void k(global int *p, global atomic_int *a, local int *l) {{{body}}}");
    disassemble(&compiler, &compiler.build(source, "-cl-std=CL3.0").unwrap())
}

fn line_with<'a>(text: &'a str, needle: &str) -> &'a str {
    text.lines().find(|line| line.contains(needle)).unwrap_or_else(|| panic!("{needle}: {text}"))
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
fn hints_are_kept() {
    let source = "__attribute__((noinline)) int apart(int x) { return x + 1; }
        __attribute__((always_inline)) float within(float x) { return x * x + 1; }
        int plain(int x) { return x; }
        kernel void k(global int *p) {
            _Pragma(\"unroll\") for (int i = 0; i < 4; i++) p[i] = apart(p[i]);
            _Pragma(\"unroll 1\") for (int i = 0; i < 4; i++) p[i] = within(p[i]);
            for (int i = 0; i < 4; i++) p[i] = plain(p[i]);
        }";
    let compiler = Compiler::new();
    let text = disassemble(&compiler, &compiler.build(source, "").unwrap());
    let loops = text.lines().filter(|line| line.contains("OpLoopMerge"));
    let controls: Vec<_> = loops.filter_map(|line| line.rsplit(' ').next()).collect();
    assert_eq!(controls, ["Unroll", "DontUnroll"]);
    for (function, control) in [("apart", "DontInline"), ("within", "Inline"), ("plain", "None")] {
        let line = line_with(&text, &format!("%{function} = OpFunction"));
        assert!(line.contains(&format!(" {control} ")), "{line}");
    }
    for needle in ["NoSignedWrap", " mad "] {
        line_with(&text, needle);
    }
}

#[test]
fn instructions_keep_their_files_and_lines() {
    let header = Header { name: b"a/b.h", text: b"\n\nint half_of(int x) { return x / 2; }" };
    let source = b"#include <a/b.h>\nkernel void k(global int *p) {\n\n\n*p = half_of(*p) ^ 5; }";
    let compiler = Compiler::new();
    let compiled = compiler.compile(source, "", &[header], Product::Object).unwrap();
    let text = disassemble(&compiler, &compiled);
    for (op, file, line) in [("OpSDiv", "a/b.h", 3), ("OpBitwiseXor", "<source>", 5)] {
        let id = line_with(&text, &format!("OpString \"{file}\"")).split_whitespace().next();
        let before = &text[..text.find(op).unwrap()];
        let position = before.rsplit_once("OpLine ").unwrap().1;
        assert!(position.starts_with(&format!("{} {line} ", id.unwrap())), "{text}");
    }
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

/// Whole programs are first tried with all their functions static, which these do not allow.
#[test]
fn functions_may_be_weak_or_declared_again() {
    let compiler = Compiler::new();
    for start in [
        "__attribute__((weak)) int f(void) { return 1; }",
        "int printf(constant const char *, ...); int f(void) { return printf(\"a\"); }",
        "__attribute__((overloadable)) float sin(float); int spare(void) { return 0; } int f(void) { return sin(1.f); }",
    ] {
        let source = format!(
            "{start} kernel void a(global int *p) {{ *p = f(); }} kernel void b(void) {{}}"
        );
        let compiled = compiler.build(source, "-Wall").unwrap();
        let names: Vec<_> = compiled.kernels.iter().map(|kernel| &*kernel.name).collect();
        assert_eq!((&*compiled.log, &names[..]), ("", &["a", "b"][..]));
    }
}
