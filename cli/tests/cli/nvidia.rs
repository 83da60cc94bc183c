//! What the command does for NVIDIA GPUs, with a stand-in for the driver.

use crate::*;

/// Returns the folder for the library path.
fn install_driver(user: &User, version: u32) -> std::path::PathBuf {
    user.write("libcuda.c", include_str!("../../../devices/nvidia/tests/nvidia/libcuda.c"));
    let mut cc = Command::new("cc");
    cc.args(["-shared", "-fPIC", "-o", "libcuda.so.1", "libcuda.c"]).current_dir(&user.home);
    cc.arg(format!("-DDRIVER_VERSION={version}")).exits(0);
    user.home.path().into()
}

#[test]
fn the_doctor_and_the_build_log_explain_an_old_driver() {
    let user = User::new();
    let doctor = |version| {
        let mut command = user.zeolite(&["doctor"]);
        command
            .env("LD_LIBRARY_PATH", install_driver(&user, version))
            .env("ZEOLITE_DEVICE", "nvidia");
        String::from_utf8(command.output().unwrap().stdout).unwrap()
    };
    assert_has(&doctor(12040), "ok    NVIDIA driver      has CUDA 12.4, and gets PTX 8.4");
    let report = doctor(11040);
    assert_has(&report, "FAIL  NVIDIA driver");
    assert_has(&report, "it has CUDA 11.4, and Zeolite needs CUDA 11.8");

    user.write("squares.c", include_str!("../../../examples/opencl/squares.c"));
    Command::new("cc").args(["squares.c", "-lOpenCL"]).current_dir(&user.home).exits(0);
    let mut run = user.zeolite(&["run", "--device", "nvidia", "--", "./a.out"]);
    assert_has(&run.env("LD_LIBRARY_PATH", user.home.path()).exits(1), "driver 520 or later");
}

#[test]
fn several_kernels_make_one_module() {
    let user = User::new();
    user.write("k.cl", include_str!("../../../tests/suites/nvidia/several_kernels.cl"));
    user.zeolite(&["compile", "k.cl", "--target", "sm_90", "--emit", "asm", "-o", "k.ptx"])
        .exits(0);
    let ptx = String::from_utf8(user.read("k.ptx")).unwrap();
    let lines = |start| ptx.lines().filter(move |line| line.starts_with(start));
    assert_eq!(lines(".version").collect::<Vec<_>>(), [".version 8.1"]);
    for start in [".visible .entry", ".func", ".extern .shared"] {
        let distinct: std::collections::HashSet<_> = lines(start).collect();
        assert!(distinct.len() > 1 && distinct.len() == lines(start).count(), "{ptx}");
    }
}

#[test]
fn as_intel_tests_only_the_alignments_that_a_cast_may_break() {
    let user = User::new();
    let ptx = |from: &str, as_intel| {
        let parameters = "global float4 *out, global char *in, long pitch";
        let body = format!("size_t i = get_global_id(0); out[i] = *(global float4 *)({from});");
        user.write("k.cl", format!("kernel void k({parameters}) {{ {body} }}"));
        user.zeolite(&["compile", "k.cl", "--target", "sm_90", "--emit", "asm", "-o", "k.ptx"])
            .env("ZEOLITE_AS_INTEL", as_intel)
            .exits(0);
        String::from_utf8(user.read("k.ptx")).unwrap()
    };
    let loads = |ptx: String| ["ld.global.v", "ld.global.b8"].map(|load| ptx.contains(load));
    assert_eq!(loads(ptx("in + i * pitch", "1")), [true, true]);
    assert_eq!(loads(ptx("in + i * pitch", "0")), [true, false]);
    assert_eq!(ptx("in + i * pitch * 16", "1"), ptx("in + i * pitch * 16", "0"));
}

#[test]
fn an_openmp_program_is_told_where_its_data_will_be() {
    let user = User::new();
    let folder = install_driver(&user, 12040);
    user.write("main.c", "int main(void) { return 0; }");
    let cc = |arguments: &[&str]| Command::new("cc").args(arguments).current_dir(&folder).exits(0);
    cc(&["-shared", "main.c", "-o", "libomptarget.so"]);
    cc(&["main.c", "-L.", "-Wl,--no-as-needed", "-lomptarget"]);
    let is_warned = |options: &[&str]| {
        let mut run = user.zeolite(&[&["run"], options, &["--", "./a.out"]].concat());
        let output = run.env("LD_LIBRARY_PATH", &folder).output().unwrap();
        assert!(output.status.success());
        String::from_utf8(output.stderr).unwrap().contains("Add --as-intel")
    };
    assert!(is_warned(&["--device", "nvidia"]));
    assert!(!is_warned(&["--device", "nvidia", "--as-intel"]));
    assert!(!is_warned(&["--device", "cpu-as-gpu"]));
}

/// The hardware makes -1 of `0 / 0`, and llama.cpp uses that quotient as an index.
#[test]
fn zero_is_not_divided() {
    let user = User::new();
    user.write("k.cl", "kernel void k(global int *p, int a, int b) { p[0 % a / b] = 1; }");
    user.zeolite(&["compile", "k.cl", "--target", "sm_90", "--emit", "asm", "-o", "k.ptx"])
        .exits(0);
    assert!(!String::from_utf8(user.read("k.ptx")).unwrap().contains("div."));
}
