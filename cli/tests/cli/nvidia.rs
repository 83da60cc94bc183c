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
