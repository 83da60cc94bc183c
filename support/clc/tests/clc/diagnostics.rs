use crate::Compiler;
use zeolite_clc::{Header, Product};

#[test]
fn errors_carry_the_users_line_numbers() {
    let log =
        Compiler::new().build("\u{feff}\r\n\r\nkernel void k(void) { nope; }", "").unwrap_err();
    assert!(log.starts_with("<source>:3:23: error: use of undeclared identifier 'nope'"), "{log}");
}

#[test]
fn warnings_obey_the_options() {
    let (compiler, source) = (Compiler::new(), "#warning mind\nkernel void k(void) {}");
    assert!(compiler.build(source, "").unwrap().log.contains("mind"));
    assert_eq!(compiler.build(source, "-w").unwrap().log, "");
    assert!(compiler.build(source, "-Werror").unwrap_err().contains("mind"));
}

#[test]
fn the_text_that_zeolite_adds_causes_no_warning() {
    for source in ["", "kernel void k(void) {}\n"] {
        let options = "-Wpedantic -Wunused-macros -Wno-empty-translation-unit";
        assert_eq!(Compiler::new().build(source, options).unwrap().log, "");
    }
}

#[test]
fn given_headers_are_found_and_named() {
    let headers = [
        Header { name: b"a/b.h", text: b"#include \"../c.h\"" },
        Header { name: b"c.h", text: b"#include <../../d.h>" },
        Header { name: b"../../d.h", text: b"#error reached" },
    ];
    let log =
        Compiler::new().compile(b"#include <a/b.h>", "", &headers, Product::Object).unwrap_err();
    assert!(log.contains("\n../../d.h:1:2: error: reached"), "{log}");
}

#[test]
fn a_missing_or_wrong_clang_is_explained() {
    let mut compiler = Compiler::new();
    for clang in ["/no/such/clang", "/bin/true", "/bin/false"] {
        compiler.clang = clang.into();
        let log = compiler.build("kernel void k(void) {}", "").unwrap_err();
        assert!(log.contains(clang) && log.contains("install the package clang-22"), "{log}");
    }
}

#[test]
fn only_the_dialects_extensions_are_defined() {
    let source =
        "#if defined(cl_khr_fp16) || defined(cl_amd_media_ops) || !defined(cl_khr_subgroups)
        #error extensions
        #endif
        #if __OPENCL_VERSION__ != 300 || defined(__opencl_c_device_enqueue)
        #error features
        #endif
        kernel void k(global double *d) { *d = sub_group_reduce_add(*d); }";
    let compiler = Compiler::new();
    for standard in ["1.1", "1.2", "3.0"] {
        assert_eq!(compiler.build(source, &format!("-cl-std=CL{standard}")).unwrap().log, "");
    }
}

#[test]
fn what_cannot_be_built_is_refused_with_its_line() {
    let compiler = Compiler::new();
    for (declaration, statement, words) in [
        ("int absent(int);", "*p = absent(1);", "the function 'absent' is called, but not defined"),
        ("extern constant int c;", "*p = c;", "the variable 'c' is used, but not defined"),
        ("", "__asm__(\"nop\");", "inline assembly is not supported"),
        ("", "*p = *(int *)__builtin_alloca(*p);", "size is not a constant"),
        ("", "while (*p) *p = *(int *)__builtin_alloca(4);", "must come before"),
        ("", "*p = sub_group_clustered_reduce_add(1, *p);", "must be a constant power of two"),
        ("", "*p = (long)&&a; a:;", "address of a label"),
        ("", "*p = __builtin_stack_address() != 0;", "is not supported"),
    ] {
        let source = format!("{declaration}\nkernel void k(global int *p) {{\n{statement}\n}}");
        let log = compiler.build(source, "-cl-std=CL3.0 -w").unwrap_err();
        assert!(log.starts_with("<source>:3: error: ") && log.contains(words), "{log}");
    }
    let log = compiler.build("\nkernel void k(long long n) {}", "").unwrap_err();
    assert_eq!(
        log,
        "<source>:2: error: the kernel argument 'n' cannot have the type 'long long'\n"
    );
}
