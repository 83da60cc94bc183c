use crate::*;

#[test]
fn info_lists_the_chosen_device_alone() {
    let user = User::new();
    let mut command = user.zeolite(&["info", "--json"]);
    let json = command.env("ZEOLITE_DEVICE", "cpu-as-gpu").env("ZEOLITE_CPU_THREADS", "3").exits(0);
    let report = serde_json::from_str::<serde_json::Value>(&json).unwrap();
    let [device] = &report["devices"].as_array().unwrap()[..] else { panic!("{json}") };
    assert_eq!([&device["id"], &device["type"]], ["cpu-as-gpu", "gpu"]);
    assert_eq!(device["compute_units"], 3);
    assert_has(&user.zeolite(&["info"]).exits(0), "\ncpu: ");
}

#[test]
fn the_doctor_finds_each_fault_and_gives_its_cure() {
    let user = User::new();
    assert_has(&user.zeolite(&["doctor"]).exits(0), "ran a kernel");
    for (variable, value, code, words) in [
        ("ZEOLITE_WORKER", "/nowhere", 1, "FAIL  compile worker"),
        ("ZEOLITE_LLVM", "/nowhere", 1, "apt-get install libllvm22"),
        ("ZEOLITE_CLANG", "/bin/false", 1, "apt-get install clang-22"),
        ("ZEOLITE_CACHE_SIZE", "big", 1, "ZEOLITE_CACHE_SIZE"),
        ("ZEOLITE_CACHE_DIR", "/tmp", 0, "warn  cache"),
        ("SYCL_DEVICE_ALLOWLIST", "DeviceType:gpu", 0, "warn  SYCL allow-list"),
    ] {
        assert_has(&user.zeolite(&["doctor"]).env(variable, value).exits(code), words);
    }
}

#[test]
fn the_simulator_is_listed_and_examined_if_the_variable_names_it() {
    for (command, words) in [("info", "\nintel-sim"), ("doctor", "ok    intel-sim")] {
        assert_has(
            &User::new().zeolite(&[command]).env("ZEOLITE_DEVICE", "intel-sim").exits(0),
            words,
        );
    }
}

#[test]
fn a_mask_that_hides_the_chosen_device_is_named() {
    let user = User::new();
    let mut info = user.zeolite(&["info"]);
    let printed = info.env("ZEOLITE_DEVICE", "cpu-as-gpu").env("ZE_AFFINITY_MASK", "1").exits(1);
    assert_has(&printed, "ZE_AFFINITY_MASK=1 hides `cpu-as-gpu`");
}

#[test]
fn the_cache_is_shown_and_cleared() {
    let user = User::new();
    user.write("k.cl", "kernel void k() {}");
    assert_has(&user.zeolite(&["cache", "info"]).exits(0), "entries  0");
    user.zeolite(&["compile", "k.cl"]).exits(0);
    assert_has(&user.zeolite(&["cache", "info"]).exits(0), "entries  2");
    assert_has(&user.zeolite(&["cache", "clear"]).exits(0), "removed 2 entries");
    assert_has(&user.zeolite(&["cache", "info"]).exits(0), "entries  0");
}

#[test]
fn completions_know_the_subcommands() {
    assert_has(&User::new().zeolite(&["completions", "bash"]).exits(0), "doctor");
}

#[test]
fn the_statistics_name_each_build_and_say_where_its_code_came_from() {
    let user = User::new();
    user.write("squares.c", include_str!("../../../examples/opencl/squares.c"));
    Command::new("cc").args(["squares.c", "-lOpenCL"]).current_dir(&user.home).exits(0);
    for heading in ["compiles", "cache hits"] {
        let mut run = user.zeolite(&["run", "--device", "cpu", "--stats", "--", "./a.out"]);
        let printed = run.env("ZEOLITE_LOG", "warn").env("ZEOLITE_SPECIALIZE", "0").exits(0);
        assert!(!printed.contains("WARN"), "{printed}");
        assert_has(&printed, "kernel square (module 1): global ");
        let rows: Vec<_> = printed.lines().collect();
        for build in ["  program: square", "  module 1: square"] {
            let is_listed = |pair: &[&str]| pair[0].ends_with(heading) && pair[1].ends_with(build);
            assert!(rows.windows(2).any(is_listed), "{build} is not under {heading}:\n{printed}");
        }
    }
}
