//! C++ programs that are awkward hosts for a driver.

use std::path::PathBuf;
use std::process::Command;
use std::sync::OnceLock;
use zeolite_tests::*;

const KERNEL: &str = "typedef struct { char tag; global int *to; size_t at; } Job;
    kernel void t(global int *out) {
        local int tile[32];
        Job job = {1, out, get_global_id(0)};
        tile[get_local_id(0)] = job.at;
        barrier(CLK_LOCAL_MEM_FENCE);
        job.to[job.at] = tile[31 - get_local_id(0)] + job.tag;
    }";

/// The host, built with the address and undefined-behaviour sanitizers.
fn program() -> &'static PathBuf {
    static PROGRAM: OnceLock<PathBuf> = OnceLock::new();
    PROGRAM.get_or_init(|| {
        let path = format!("{}/sanitized-host", env!("CARGO_TARGET_TMPDIR"));
        let source = concat!(env!("CARGO_MANIFEST_DIR"), "/hosts/main.cpp");
        let sanitizers = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"];
        compile::filter("g++", &[&sanitizers[..], &[source, "-o", &path]].concat(), b"");
        path.into()
    })
}

fn run_host(triple: &str, scenario: &str, libraries: &[&str], variables: &[(&str, &str)]) {
    let spirv = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&spirv, compile::clang_15(KERNEL, triple, "-O2")).unwrap();
    let mut host = Command::new(program());
    host.arg(loader_path()).arg(spirv.path()).arg(scenario).args(libraries);
    host.env("ZE_ENABLE_ALT_DRIVERS", driver_path())
        .env("ZEOLITE_DEVICE", "cpu")
        .env("ZEOLITE_CACHE", "0");
    // A newer loader needs the C++ runtime that lies beside it.
    if let Some(folder) = loader_path().parent().filter(|folder| folder.is_absolute()) {
        host.env("LD_LIBRARY_PATH", folder);
    }
    let output = host.envs(variables.iter().copied()).output().unwrap();
    let sum = format!("{}\n", (1..=1 << 14).sum::<i64>());
    assert_eq!(String::from_utf8_lossy(&output.stderr), "");
    assert_eq!(String::from_utf8_lossy(&output.stdout), sum.repeat(2));
    assert!(output.status.success(), "{}", output.status);
}

/// The loader and other libraries leak in these scenarios.
const LEAKY: (&str, &str) = ("ASAN_OPTIONS", "detect_leaks=0");

#[test]
fn a_32_bit_module_runs_with_no_sanitizer_report() {
    run_host("spir", "plain", &[], &[]);
}

#[test]
fn a_static_destructor_builds_and_runs() {
    run_host("spir64", "at-exit", &[], &[]);
}

#[test]
fn the_loader_is_closed_and_opened_again() {
    run_host("spir64", "dlclose", &[], &[LEAKY]);
}

#[test]
fn another_llvm_and_pocl_share_the_process() {
    let libraries = ["libLLVM-15.so.1", "libclang-cpp.so.15", "libOpenCL.so.1"];
    run_host(
        "spir64",
        "plain",
        &libraries,
        &[LEAKY, ("OCL_ICD_VENDORS", "/etc/OpenCL/vendors/pocl.icd")],
    );
}
