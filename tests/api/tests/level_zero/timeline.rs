use crate::ADD;
use zeolite_tests::process::isolated;
use zeolite_tests::*;

fn launch_twice() {
    let rig = Rig::default();
    let data = rig.buffer([0; 128]);
    for _ in 0..2 {
        rig.launch(rig.kernel(ADD).argument(0, data.pointer()), 64, 8);
    }
    rig.copy(data.pointer(), data.pointer().wrapping_byte_add(256), 256);
}

#[test]
fn processes_add_to_one_trace() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("a trace.json");
    for _ in 0..2 {
        isolated(&[("ZEOLITE_TRACE", path.to_str().unwrap())], launch_twice);
    }
    let events: Vec<serde_json::Value> =
        serde_json::from_slice(&std::fs::read(path).unwrap()).unwrap();
    let count = |key, value: &str| events.iter().filter(|event| event[key] == value).count();
    assert_eq!(
        [count("cat", "kernel"), count("cat", "copy"), count("name", "zeModuleCreate")],
        [4, 2, 4]
    );
    assert!(count("cat", "build") >= 4);
}

#[test]
fn statistics_name_builds_and_tell_kernels_and_sizes_apart() {
    let cache = tempfile::tempdir().unwrap();
    let settings = [
        ("ZEOLITE_STATS", "1"),
        ("ZEOLITE_CPU_SPECIALIZE", "0"),
        ("ZEOLITE_CACHE_DIR", cache.path().to_str().unwrap()),
    ];
    let printed = isolated(&settings, || {
        launch_twice();
        let rig = Rig::default();
        let data = rig.buffer([0; 128]);
        let other = rig.kernel("kernel void t(global int *p) { p[get_global_id(0)] = 5; }");
        for size in [8, 8, 16, 24, 32, 40, 48, 56] {
            rig.launch(other.argument(0, data.pointer()), size, 4);
        }
    });
    let table = &printed.stderr;
    for (ending, counts) in [
        ("kernel t (module 1): global 64, group 8", &[2][..]),
        ("kernel t (module 2)", &[8]),
        ("compiles", &[2]),
        ("cache hits", &[1]),
        ("  module 1: t", &[1, 1]),
        ("  module 2: t", &[1]),
    ] {
        assert_eq!(printed.counts(ending), counts, "{ending} in\n{table}");
    }
    // The five sizes that took longest have a row each.
    let (shown, rest) = (printed.counts(", group 4"), printed.counts("other sizes"));
    assert_eq!((shown.len(), shown.iter().chain(&rest).sum::<u64>()), (5, 8), "{table}");
}

#[test]
fn the_log_shows_calls_and_why_they_fail() {
    let log = isolated(&[("ZEOLITE_LOG", "debug")], || {
        let rig = Rig::default();
        ze!(zeMemFree(rig.context, chain(&mut 0)));
    })
    .stderr;
    assert!(
        log.contains("zeContextCreate(") && log.contains("not the start of an allocation"),
        "{log}"
    );
}
