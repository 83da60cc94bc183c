//! No module, and no mishap in a worker, takes the application down.

use crate::ADD;
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use rand::prelude::*;
use std::time::Duration;
use zeolite_tests::process::{children, isolated};
use zeolite_tests::*;

const NO_CACHE: (&str, &str) = ("ZEOLITE_CACHE", "0");

fn damage(module: &[u8], random: &mut SmallRng) -> Vec<u8> {
    let mut bytes = module.to_vec();
    let word = |random: &mut SmallRng| 4 * random.random_range(0..module.len() / 4);
    match random.random_range(0..4) {
        0 => bytes.truncate(random.random_range(1..module.len())),
        1 => (0..random.random_range(1..8))
            .for_each(|_| *bytes.choose_mut(random).unwrap() = random.random()),
        // These two keep the instructions in step, so the damage gets further into the compiler.
        2 => bytes[word(random)] = random.random_range(0..64),
        _ => {
            let (from, to) = (word(random), word(random));
            bytes.copy_within(from..from + 4, to);
        }
    }
    bytes
}

fn build_damaged_modules(count: u64) {
    let printed = isolated(&[NO_CACHE], || {
        let sources = [
            include_str!("../../../cases/barrier_uneven_loop.cl"),
            include_str!("../../../cases/private_struct_alignment.cl"),
            include_str!("../../../cases/switch_goto_cycles.cl"),
            r#"global int n; kernel void t(global float4 *p) { *p = sin(*p); printf("%d", atomic_inc(&n)); }"#,
        ];
        let modules = sources
            .map(|source| [compile::opencl_c(source), compile::clang_15(source, "spir64", "-O2")]);
        let (rig, mut refused, mut by_crash) = (Rig::default(), 0, 0);
        for seed in 0..count {
            let mut random = SmallRng::seed_from_u64(seed);
            match rig.try_module(&damage(
                modules.as_flattened().choose(&mut random).unwrap(),
                &mut random,
            )) {
                Ok(module) => check!(zeModuleDestroy(module)),
                Err(BuildError { code, log }) => {
                    assert!(
                        code == ZE_RESULT_ERROR_MODULE_BUILD_FAILURE && !log.is_empty(),
                        "seed {seed}: {code:#x}"
                    );
                    refused += 1;
                    if log.contains("worker") {
                        by_crash += 1;
                        println!("seed {seed}: {log}");
                    }
                }
            }
        }
        println!("{count} modules: {refused} refused, {by_crash} of them by the end of a worker");
        assert!(refused > count / 4);
    });
    print!("{}", printed.stdout);
}

#[test]
fn damaged_modules_get_a_log() {
    build_damaged_modules(200);
}

#[test]
#[ignore = "long; `make conformance` runs it"]
fn ten_thousand_damaged_modules_get_a_log() {
    build_damaged_modules(10_000);
}

#[test]
fn what_is_unsupported_is_named() {
    let rig = Rig::default();
    let module = |line| {
        compile::assemble(&format!(
            "OpCapability Addresses\nOpCapability Kernel\n{line}\nOpMemoryModel Physical64 OpenCL"
        ))
    };
    let refused = [
        (module("OpCapability Tessellation"), "Tessellation"),
        (module("OpExtension \"SPV_unheard_of\""), "SPV_unheard_of"),
    ];
    for (spirv, name) in refused {
        let error = rig.try_module(&spirv).unwrap_err();
        assert!(error.log.contains(name), "{error:?}");
    }
}

#[test]
fn modules_past_the_limits_are_refused_under_tight_caps() {
    isolated(&[("ZEOLITE_COMPILE_MEMORY", "1G"), ("ZEOLITE_COMPILE_TIMEOUT", "60")], || {
        let doubling = |n| format!("int f{n}(int x) {{ return f{0}(x) ^ f{0}(x + {n}); }}", n - 1);
        let calls: String = (1..=60).map(doubling).collect();
        let nested: String =
            (1..=500).map(|n| format!("%t{n} = OpTypeStruct %t{}\n", n - 1)).collect();
        let kernel = |declarations: &str, body: &str| {
            compile::clang_15(
                &format!("{declarations} kernel void t(global int *p) {{ {body} }}"),
                "spir64",
                "-O0",
            )
        };
        let array = "int a[1 << 28]; a[p[0]] = 1; barrier(CLK_LOCAL_MEM_FENCE); *p = a[p[1]];";
        // A type that nothing uses is never read.
        let deep = format!(
            r#"OpCapability Addresses OpCapability Kernel OpCapability Linkage
            OpMemoryModel Physical64 OpenCL OpDecorate %v LinkageAttributes "v" Export
            %t0 = OpTypeInt 32 0 {nested}
            %p = OpTypePointer CrossWorkgroup %t500 %v = OpVariable %p CrossWorkgroup"#
        );
        let modules = [
            (
                kernel(
                    &format!("int f0(int x) {{ barrier(1); return x * x; }} {calls}"),
                    "*p = f60(*p);",
                ),
                "inlin",
            ),
            (kernel("", array), "private memory"),
            (kernel("", &format!("local {array}")), "local memory"),
            (compile::assemble(&deep), "nested"),
        ];
        let rig = Rig::default();
        for (spirv, cause) in modules {
            let log = rig.try_module(&spirv).unwrap_err().log;
            assert!(log.contains(cause) && !log.contains("worker"), "{cause}: {log}");
        }
    });
}

#[test]
fn a_killed_worker_fails_one_build() {
    isolated(&[NO_CACHE, ("ZEOLITE_COMPILE_WORKERS", "1")], || {
        let rig = Rig::default();
        let statement = |n| format!("p[{n}] = tan(p[{n} + get_global_id(0)]);");
        let slow = format!(
            "kernel void t(global double *p) {{ {} }}",
            (0..400).map(statement).collect::<String>()
        );
        let (slow, quick) = (compile::clang_22(&slow, "-O0"), compile::clang_22(ADD, "-O0"));
        rig.module(&quick);
        let worker = children()[0];
        // A build may leave the machine code for later.
        let build = || {
            let module = rig.try_module(&slow).map_err(|error| (error.code, error.log))?;
            Kernel::try_new(module, "t")
                .map(drop)
                .map_err(|code| (code, "in zeKernelCreate".into()))
        };
        let (code, log) = std::thread::scope(|scope| {
            let (idle, build) = (processor_ticks(worker), scope.spawn(build));
            while processor_ticks(worker) < idle + 3 && !build.is_finished() {
                std::thread::sleep(Duration::from_millis(1));
            }
            kill(Pid::from_raw(worker), Signal::SIGKILL).unwrap();
            build.join().unwrap().unwrap_err()
        });
        assert!(code == ZE_RESULT_ERROR_MODULE_BUILD_FAILURE && !log.is_empty(), "{code:#x} {log}");

        let data = rig.buffer([1]);
        rig.launch(
            Kernel::new(rig.module(&quick), "t").argument(0, data.pointer()).argument(1, 2),
            1,
            1,
        );
        assert_eq!(data[0], 3);
    });
}

/// The user time of a process.
fn processor_ticks(process: i32) -> u64 {
    let stat = std::fs::read_to_string(format!("/proc/{process}/stat")).unwrap();
    stat.rsplit(')').next().unwrap().split_whitespace().nth(11).unwrap().parse().unwrap()
}

#[test]
fn a_missing_llvm_is_named() {
    isolated(
        &[NO_CACHE, ("ZEOLITE_LLVM", "/nowhere/libLLVM.so"), ("ZEOLITE_DEVICE", "cpu")],
        || {
            let error = Rig::default().try_module(&compile::clang_22(ADD, "-O0")).unwrap_err();
            assert!(
                error.log.contains("/nowhere/libLLVM.so") && error.log.contains("libllvm22"),
                "{error:?}"
            );
        },
    );
}
