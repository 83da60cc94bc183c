use crate::harness::*;
use std::sync::atomic::{AtomicU8, AtomicU32, Ordering::SeqCst};
use std::sync::{Arc, Barrier, Mutex};
use std::time::Duration;
use zeolite_hal::{Error, Kernel, Launch, Operation, Report, Tuner};

#[test]
fn every_work_item_runs_once_however_the_grid_is_cut() {
    let grids = [([1, 1, 1], [1, 1, 1]), ([10_007, 1, 1], [3, 1, 1]), ([130, 67, 5], [16, 4, 2])];
    for threads in [1, 2, 7] {
        let device = open(threads);
        for (regroupable, cost_bound) in [(false, None), (true, None), (true, Some(1))] {
            let kernel = load(&device, |code| {
                (code.regroupable, code.cost_bound) = (regroupable, cost_bound)
            });
            for (global, group) in grids {
                let visits: Vec<_> =
                    (0..global.iter().product()).map(|_: u64| AtomicU8::new(0)).collect();
                let body = |Group { header, number, .. }: Group<'_>| {
                    assert!(regroupable || header.group_size == group);
                    let [nx, ny, _] = header.group_count;
                    let id = [number % nx, number / nx % ny, number / nx / ny];
                    let items = |d: usize| {
                        let size = u64::from(header.group_size[d]);
                        id[d] * size..((id[d] + 1) * size).min(global[d])
                    };
                    for row in items(2).flat_map(|z| items(1).map(move |y| z * global[1] + y)) {
                        for x in items(0) {
                            visits[(row * global[0] + x) as usize].fetch_add(1, SeqCst);
                        }
                    }
                };
                run(&device, Operation::Launch(launch(&kernel, global, group, &body).into()))
                    .unwrap();
                assert!(
                    visits.iter().all(|count| count.load(SeqCst) == 1),
                    "{global:?} on {threads}"
                );
            }
        }
    }
}

#[test]
fn groups_get_memory_of_their_own() {
    let device = open(4);
    let kernel = load(&device, |code| (code.arena_fixed, code.arena_per_vector) = (100_000, 1000));
    let body = |group: Group<'_>| {
        let (private_bytes, mark) = (100_000 + 8 * 1000, group.number as u8);
        for (start, len) in [(group.local, 70_000), (group.private, private_bytes)] {
            // SAFETY: the launch asks for this much.
            let memory = unsafe { std::slice::from_raw_parts_mut(start, len) };
            memory.fill(mark);
            std::thread::yield_now();
            assert!(start.addr().is_multiple_of(4096) && memory.iter().all(|&byte| byte == mark));
        }
    };
    let launch = Launch {
        dynamic_local_bytes: 70_000,
        ..launch(&kernel, [64 * 40, 1, 1], [64, 1, 1], &body)
    };
    run(&device, Operation::Launch(launch.into())).unwrap();
}

#[test]
fn an_impossible_arena_fails_the_launch() {
    let device = open(2);
    let kernel = load(&device, |code| code.arena_fixed = 1 << 60);
    let launch = launch(&kernel, [8, 1, 1], [1, 1, 1], &|_| {});
    assert_eq!(run(&device, Operation::Launch(launch.into())), Err(Error::OutOfHostMemory));
}

#[test]
fn a_brief_launch_runs_on_the_caller_in_the_default_floating_point_state() {
    let swap_mxcsr = |new: u32| {
        let mut old = 0u32;
        // SAFETY: no floating-point arithmetic runs while the state is not the default.
        unsafe { std::arch::asm!("stmxcsr [{}]", "ldmxcsr [{}]", in(reg) &mut old, in(reg) &new) };
        old
    };
    let device = open(2);
    let (stream, kernel) =
        (device.create_stream().unwrap(), load(&device, |code| code.cost_bound = Some(10)));
    let seen = Mutex::new(None);
    let body = |_: Group<'_>| {
        *seen.lock().unwrap() = Some((std::thread::current().id(), swap_mxcsr(0x1fbf)))
    };
    let flushing_towards_zero = 0xffc0;
    let original = swap_mxcsr(flushing_towards_zero);
    let pending =
        submit(&*stream, Operation::Launch(launch(&kernel, [8, 1, 1], [8, 1, 1], &body).into()));
    assert_eq!(swap_mxcsr(original), flushing_towards_zero);
    assert!(pending.is_over());
    assert_eq!(*seen.lock().unwrap(), Some((std::thread::current().id(), 0x1f80)));
}

#[test]
fn a_caller_with_little_stack_runs_no_kernel() {
    let device = open(2);
    let kernel = load(&device, |code| {
        code.cost_bound = Some(10);
        code.image.resize(100_000, 0);
    });
    let caller = move || {
        let own = std::thread::current().id();
        let body = |_: Group<'_>| assert_ne!(std::thread::current().id(), own);
        run(&device, Operation::Launch(launch(&kernel, [8, 1, 1], [8, 1, 1], &body).into()))
            .unwrap();
    };
    std::thread::Builder::new().stack_size(128 << 10).spawn(caller).unwrap().join().unwrap();
}

#[test]
fn cooperative_groups_run_together_also_from_two_streams() {
    let device = open(3);
    let kernel = load(&device, |_| {});
    let groups = kernel.max_cooperative_groups([8, 1, 1], 0);
    let (barrier, passed) = (Barrier::new(2 * groups as usize), AtomicU32::new(0));
    let body = |_: Group<'_>| {
        barrier.wait();
        passed.fetch_add(1, SeqCst);
    };
    let launch = Launch {
        cooperative: true,
        ..launch(&kernel, [8 * u64::from(groups), 1, 1], [8, 1, 1], &body)
    };
    let streams = [(); 2].map(|()| device.create_stream().unwrap());
    for pending in
        streams.each_ref().map(|stream| submit(&**stream, Operation::Launch(launch.clone().into())))
    {
        pending.wait().unwrap();
    }
    assert_eq!(passed.load(SeqCst), 6);
}

#[test]
fn a_long_launch_goes_on_with_the_code_that_its_tuner_gives() {
    struct Ready(Arc<dyn Kernel>);
    impl Tuner for Ready {
        fn report(&self, _: &Launch, _: Report) -> Option<Arc<dyn Kernel>> {
            Some(self.0.clone())
        }
    }
    let device = open(1);
    let tuned = device.load(&code::<2>(|_| {}), &Default::default()).unwrap();
    let tags = Mutex::new(Vec::new());
    let body = |group: Group<'_>| {
        tags.lock().unwrap().push(group.tag);
        std::thread::sleep(Duration::from_millis(4));
    };
    let launch = launch(&load(&device, |_| {}), [32, 1, 1], [8, 1, 1], &body);
    let launch = Launch { tuner: Some(Arc::new(Ready(tuned))), ..launch };
    run(&device, Operation::Launch(launch.into())).unwrap();
    assert_eq!(*tags.lock().unwrap(), [0, 2, 2, 2]);
}
