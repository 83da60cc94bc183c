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
fn statistics_count_kernels_and_cache_hits() {
    let cache = tempfile::tempdir().unwrap();
    let settings = [
        ("ZEOLITE_STATS", "1"),
        ("ZEOLITE_CPU_SPECIALIZE", "0"),
        ("ZEOLITE_CACHE_DIR", cache.path().to_str().unwrap()),
    ];
    let table = isolated(&settings, launch_twice).stderr;
    let count = |name| table.lines().find(|line| line.ends_with(name))?.split_whitespace().next();
    assert_eq!(
        ["kernel t", "compiles", "cache hits"].map(count),
        [Some("2"), Some("1"), Some("1")],
        "{table}"
    );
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
