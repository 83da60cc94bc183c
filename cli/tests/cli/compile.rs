use crate::*;

fn author() -> User {
    let user = User::new();
    user.write("src/size.h", "#define SIZE 64\n");
    user.write(
        "src/flip.cl",
        "#include \"size.h\"\n\
         kernel void flip(global int *p) {\n\
             local int tile[SIZE];\n\
             tile[get_local_id(0)] = p[get_global_id(0)] * FACTOR;\n\
             barrier(CLK_LOCAL_MEM_FENCE);\n\
             p[get_global_id(0)] = tile[SIZE - 1 - get_local_id(0)];\n\
         }\n",
    );
    user
}

#[test]
fn source_becomes_spirv_and_that_a_binary_which_builds_again() {
    let user = author();
    user.zeolite(&[
        "compile",
        "src/flip.cl",
        "--options",
        "-DFACTOR=3",
        "--emit",
        "spirv",
        "-o",
        "a.spv",
    ])
    .exits(0);
    let report = user.zeolite(&["compile", "a.spv", "-o", "a.bin"]).exits(0);
    assert_has(&report, "flip: SIMD width");
    assert_has(&report, "256 bytes of local memory");
    assert!(zeolite_jobs::binary::read(&user.read("a.bin")).is_ok());
    assert_has(
        &user.zeolite(&["compile", "a.bin", "--target", "avx2", "--emit", "asm"]).exits(0),
        "ymm",
    );
    assert_has(&user.zeolite(&["compile", "a.bin", "--emit", "ir"]).exits(0), "barrier");
}

#[test]
fn source_is_recognised_under_any_name() {
    let user = User::new();
    for name in ["K.CL", "k.ocl", "kernels"] {
        user.write(name, "kernel void k() {}");
        assert_has(&user.zeolite(&["compile", name]).exits(0), "k: SIMD width");
    }
}

#[test]
fn a_failure_names_its_cause_and_harms_no_file() {
    let user = author();
    user.write("out", "earlier");
    user.write("junk.spv", "junk junk junk junk junk");
    user.write("open.cl", "int absent(void); kernel void k(global int *p) { *p = absent(); }");
    for (arguments, words) in [
        (&["src/flip.cl"][..], "src/flip.cl:4:"),
        (&["src/flip.cl", "--options", "-bogus"], "-bogus"),
        (&["src/flip.cl", "--target", "z80"], "unknown target `z80`"),
        (&["junk.spv"], "SPIR-V"),
        (&["open.cl"], "absent"),
        (&["missing.spv"], "cannot read missing.spv"),
        (&["out"], "would overwrite"),
    ] {
        assert_has(&user.zeolite(&["compile", "-o", "out"]).args(arguments).exits(1), words);
        assert_eq!(user.read("out"), b"earlier");
    }
}
