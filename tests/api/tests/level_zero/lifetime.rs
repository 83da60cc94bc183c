//! Threads, forks, exits and long runs.

use crate::ADD;
use nix::sys::wait::{WaitStatus, waitpid};
use nix::unistd::{ForkResult, fork};
use zeolite_tests::process::{Usage, children, isolated};
use zeolite_tests::*;

/// Builds [`ADD`] and checks one launch of it.
fn build_and_run(rig: &Rig, spirv: &[u8], by: i32) {
    let (module, data) = (rig.module(spirv), rig.buffer(0..1 << 14));
    let kernel = Kernel::new(module, "t").argument(0, data.pointer()).argument(1, by);
    rig.launch(kernel, 1 << 14, 64);
    assert!(data.iter().copied().eq(by..by + (1 << 14)));
    check!(zeKernelDestroy(kernel.0));
    check!(zeModuleDestroy(module));
    check!(zeMemFree(rig.context, data.pointer()));
}

fn build_from_many_threads(rounds: u32) {
    const PLACEHOLDER: u32 = 0x1234_5678;
    isolated(&[("ZEOLITE_CACHE", "0")], || {
        let template = compile::opencl_c(&format!(
            "kernel void t(global int *p) {{ p[get_global_id(0)] *= {PLACEHOLDER}; }}"
        ));
        let place = template.windows(4).position(|word| word == PLACEHOLDER.to_le_bytes()).unwrap();
        let shared = Rig::default();
        let build_own_program = |factor: u32| {
            let (own, mut spirv) = (Rig::default(), template.clone());
            let rig = if factor.is_multiple_of(2) { &shared } else { &own };
            spirv[place..place + 4].copy_from_slice(&factor.to_le_bytes());
            let (module, data) = (rig.module(&spirv), rig.buffer(0..4096u32));
            let kernel = Kernel::new(module, "t").argument(0, data.pointer());
            rig.launch(kernel, 4096, 32);
            assert!(data.iter().copied().eq((0..4096).map(|i| i * factor)));
            check!(zeKernelDestroy(kernel.0));
            check!(zeModuleDestroy(module));
            check!(zeMemFree(rig.context, data.pointer()));
        };
        for round in 0..rounds {
            std::thread::scope(|scope| {
                for thread in 0..64 {
                    scope.spawn(move || build_own_program(64 * round + thread));
                }
            });
        }
    });
}

#[test]
fn sixty_four_threads_build_and_run_at_once() {
    build_from_many_threads(2);
}

#[test]
#[ignore = "long; `make conformance` runs it"]
fn sixty_four_threads_build_and_run_for_two_hundred_rounds() {
    build_from_many_threads(200);
}

#[test]
fn nothing_starts_before_there_is_work() {
    let printed = isolated(&[("ZEOLITE_DEVICE", "cpu")], || {
        let before = Usage::now().threads;
        let rig = Rig::default();
        rig.buffer([0; 16]);
        rig.queue(0);
        assert_eq!((Usage::now().threads, children()), (before, Vec::new()));
    });
    assert_eq!(printed.stderr, "");
}

#[test]
fn a_forked_child_makes_its_own_context() {
    isolated(&[("ZEOLITE_DEVICE", "cpu"), ("ZEOLITE_CACHE", "0")], || {
        let (rig, spirv) = (Rig::default(), compile::opencl_c(ADD));
        build_and_run(&rig, &spirv, 1);
        let inherited = rig.queue(0);
        // SAFETY: the C library's allocator works after a fork, and the driver is under test.
        match unsafe { fork() }.unwrap() {
            ForkResult::Child => {
                let outcome = std::panic::catch_unwind(|| {
                    check!(zeCommandQueueSynchronize(inherited, FOREVER) => ZE_RESULT_ERROR_DEVICE_LOST);
                    build_and_run(&Rig::default(), &spirv, 2);
                });
                std::process::exit(outcome.is_err().into());
            }
            ForkResult::Parent { child } => {
                build_and_run(&rig, &spirv, 3);
                assert_eq!(waitpid(child, None), Ok(WaitStatus::Exited(child, 0)));
                build_and_run(&rig, &spirv, 4);
            }
        }
    });
}

#[test]
fn a_forked_child_keeps_its_devices_though_cuda_refuses_it() {
    stand_in::isolated(&[("ZEOLITE_DEVICE", "")], || {
        let (listed, spirv) = (devices().1, compile::opencl_c(ADD));
        let names = || listed.iter().map(|&device| describe(device).1).collect::<Vec<_>>();
        assert_eq!(names(), ["nvidia:0", "nvidia:1", "cpu"]);
        let in_child = || {
            assert_eq!(devices().1, listed);
            assert_eq!(names(), ["nvidia:0", "nvidia:1", "cpu"]);
            let mut rig = Rig::default();
            let desc = typed!(ze_command_queue_desc_t, ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC);
            check!(zeCommandQueueCreate(rig.context, rig.device, &desc, &mut null_mut()) => ZE_RESULT_ERROR_DEVICE_LOST);
            let reason = last_error();
            assert!(reason.is_empty() || reason.contains("in the child of a `fork`"), "{reason}");
            rig.device = listed[2];
            build_and_run(&rig, &spirv, 2);
        };
        // SAFETY: the C library's allocator works after a fork, and the driver is under test.
        match unsafe { fork() }.unwrap() {
            ForkResult::Child => {
                std::process::exit(std::panic::catch_unwind(in_child).is_err().into())
            }
            ForkResult::Parent { child } => {
                assert_eq!(waitpid(child, None), Ok(WaitStatus::Exited(child, 0)))
            }
        }
    });
}

#[test]
fn exit_does_not_wait_for_work_in_flight() {
    isolated(&[("ZEOLITE_DEVICE", "cpu")], || {
        let rig = Rig::default();
        let (count, [gate]) = (rig.buffer([0u32]), rig.events());
        let endless =
            rig.kernel("kernel void t(global uint *count) { for (;;) atomic_or(count, 1); }");
        let list = rig.immediate_list(ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS);
        endless.argument(0, count.pointer()).append(list, [64, 1, 1]);
        endless.append_with(list, [1; 3], null_mut(), &mut [gate]);
        // SAFETY: the buffer is live; the kernel changes it behind our back.
        while unsafe { count.as_ptr().read_volatile() } == 0 {
            std::thread::yield_now();
        }
    });
}

/// Runs `step` many times after a warm-up, and checks that the process has not grown.
fn stays_flat(count: u32, mut step: impl FnMut(u32)) {
    (0..count / 10).for_each(&mut step);
    let before = Usage::now();
    (0..count).for_each(&mut step);
    let after = Usage::now();
    println!("{count} steps: from {before:?} to {after:?}");
    after.assert_flat_since(&before);
}

#[test]
fn a_million_launches_leave_the_process_flat() {
    let printed = isolated(&[("ZEOLITE_DEVICE", "cpu")], || {
        let rig = Rig::default();
        let (data, [done]) = (rig.buffer([0]), rig.events());
        let list = rig.immediate_list(ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS);
        let add = rig.kernel(ADD).argument(0, data.pointer());
        stays_flat(1_000_000, |step| {
            add.argument(1, step % 2).append_with(list, [1; 3], done, &mut []);
            check!(zeEventHostSynchronize(done, FOREVER));
            check!(zeEventHostReset(done));
        });
        assert_eq!(data[0], 550_000);
    });
    print!("{}", printed.stdout);
}

#[test]
fn ten_thousand_modules_leave_the_process_flat() {
    let cache = tempfile::tempdir().unwrap();
    let printed = isolated(
        &[("ZEOLITE_DEVICE", "cpu"), ("ZEOLITE_CACHE_DIR", cache.path().to_str().unwrap())],
        || {
            let (rig, spirv) =
                (Rig::default(), compile::opencl_c("global int v; kernel void t() { v++; }"));
            stays_flat(10_000, |_| {
                let module = rig.module(&spirv);
                let kernel = Kernel::new(module, "t");
                rig.launch(kernel, 1, 1);
                check!(zeKernelDestroy(kernel.0));
                check!(zeModuleDestroy(module));
            });
        },
    );
    print!("{}", printed.stdout);
}
