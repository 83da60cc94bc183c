use crate::*;
use std::collections::BTreeMap;

fn variables(command: &mut Command) -> BTreeMap<String, String> {
    serde_json::from_str(&command.args(["--format", "json"]).exits(0)).unwrap()
}

#[test]
fn the_program_gets_its_arguments_untouched_and_gives_its_status() {
    let user = User::new();
    let script = [
        "run",
        "--",
        "sh",
        "-c",
        "printf '[%s]' \"$@\"; exit 9",
        "sh",
        "a b",
        "$HOME",
        "--device",
        "",
    ];
    assert_eq!(user.zeolite(&script).exits(9), "[a b][$HOME][--device][]");
    assert_has(&user.zeolite(&["run", "no-such-program"]).exits(127), "no-such-program");
}

#[test]
fn mistakes_stop_the_run_before_it_starts() {
    let user = User::new();
    assert_has(&user.zeolite(&["run", "--device", "tpu", "true"]).exits(2), "cpu-as-gpu");
    assert_has(
        &user.zeolite(&["run", "--device", "nvidia:99", "true"]).exits(1),
        "no device `nvidia:99`",
    );
    assert_has(&user.zeolite(&["run", "--trace", "no/folder", "true"]).exits(1), "no/folder");
    user.write("notes", "mine");
    assert_has(&user.zeolite(&["run", "--trace", "notes", "true"]).exits(1), "is not a trace");
    assert_has(
        &user.zeolite(&["run", "true"]).env("ZEOLITE_CPU_THREADS", "0").exits(1),
        "ZEOLITE_CPU_THREADS",
    );
}

#[test]
fn as_intel_chooses_a_gpu_unless_a_device_is_named() {
    let user = User::new();
    for (arguments, device) in [(&[][..], "cpu-as-gpu"), (&["--device", "cpu"], "cpu")] {
        let mut command = user.zeolite(&["env", "--as-intel"]);
        let set = variables(command.args(arguments).env("CUDA_VISIBLE_DEVICES", ""));
        assert_eq!([&set["ZEOLITE_AS_INTEL"], &set["ZEOLITE_DEVICE"]], ["1", device]);
    }
    assert!(!variables(&mut user.zeolite(&["env"])).contains_key("ZEOLITE_AS_INTEL"));
}

#[test]
fn other_drivers_stay_listed_unless_a_device_is_chosen() {
    let user = User::new();
    user.write("vendors/other.icd", "libother_cl.so\n");
    let others = [
        ("OCL_ICD_VENDORS", "vendors"),
        ("OCL_ICD_FILENAMES", "libnamed_cl.so"),
        ("ZE_ENABLE_ALT_DRIVERS", "libother_ze.so"),
    ];
    let shared = variables(user.zeolite(&["env"]).envs(others));
    let files = std::fs::read_dir(&shared["OCL_ICD_VENDORS"]).unwrap();
    let registered: String =
        files.map(|file| std::fs::read_to_string(file.unwrap().path()).unwrap()).collect();
    for (list, ours, other) in [
        (&registered, "libcl_on_ze", "libother_cl.so"),
        (&shared["OCL_ICD_FILENAMES"], "libcl_on_ze", "libnamed_cl.so"),
        (&shared["ZE_ENABLE_ALT_DRIVERS"], "libze_zeolite", "libother_ze.so"),
    ] {
        assert_has(list, ours);
        assert_has(list, other);
    }
    let again = variables(user.zeolite(&["env"]).envs(&shared));
    assert!(again.iter().all(|(name, value)| shared[name] == *value), "{again:?}");

    let alone = variables(user.zeolite(&["env", "--device", "cpu-as-gpu"]).envs(&shared));
    assert_eq!(alone["ZEOLITE_DEVICE"], "cpu-as-gpu");
    assert!(alone["OCL_ICD_VENDORS"].ends_with("libcl_on_ze.so"));
    assert!(
        !format!("{alone:?}").contains("libother") && !format!("{alone:?}").contains("libnamed")
    );
}

#[test]
fn sycl_is_kept_from_a_loader_that_would_crash_it() {
    let user = User::new();
    user.write("env/lib/libsycl.so.8", "");
    user.write("old/libze_loader.so.1", "");
    let mut command =
        user.zeolite(&["run", "--device", "cpu", "printenv", "ONEAPI_DEVICE_SELECTOR"]);
    let printed = command.env("CONDA_PREFIX", "env").env("LD_LIBRARY_PATH", "old").exits(0);
    assert!(printed.starts_with("opencl:0\n"), "{printed}");
    assert_has(&printed, "conda-forge's level-zero");
}

#[test]
fn a_shell_reads_the_variables_back_as_they_are() {
    let user = User::new();
    let awkward = "/it's $(false) \"a\" \\path";
    let script = user.zeolite(&["env"]).env("OCL_ICD_FILENAMES", awkward).exits(0);
    let printed =
        Command::new("sh").args(["-ec", &(script + "printenv OCL_ICD_FILENAMES")]).exits(0);
    assert!(printed.trim_end().ends_with(awkward), "{printed}");
}
