use crate::rig::*;

#[test]
fn opencl_calls_and_clang_show_in_the_trace_the_statistics_and_the_log() {
    let folder = tempfile::tempdir().unwrap();
    let [trace, cache] = ["trace.json", "cache"].map(|name| folder.path().join(name));
    let settings = [
        ("ZEOLITE_TRACE", trace.to_str().unwrap()),
        ("ZEOLITE_CACHE_DIR", cache.to_str().unwrap()),
        ("ZEOLITE_STATS", "1"),
        ("ZEOLITE_LOG", "warn"),
    ];
    let printed = isolated(&settings, || {
        let rig = Rig::new();
        for _ in 0..2 {
            let kernel = rig.kernel("kernel void t(global int *p) { *p = 1; }");
            rig.results::<i32>(kernel, 1);
            check!(clSetKernelArg(kernel.0, 1, 0, null()) => CL_INVALID_ARG_INDEX);
        }
    });
    let events: Vec<serde_json::Value> =
        serde_json::from_slice(&std::fs::read(trace).unwrap()).unwrap();
    let count = |name| events.iter().filter(|event| event["name"] == name).count();
    let names = ["clEnqueueNDRangeKernel", "t", "compile OpenCL C", "load cached OpenCL C"];
    assert_eq!(names.map(count), [2, 2, 1, 1]);
    assert_eq!(printed.counts("  program: t"), [1, 1], "{}", printed.stderr);
    for words in
        ["OpenCL C builds of process", "kernel t", "clSetKernelArg returned CL_INVALID_ARG_INDEX"]
    {
        assert!(printed.stderr.contains(words), "{}", printed.stderr);
    }
}
