use crate::harness::*;
use std::sync::Barrier;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::time::{Duration, Instant};
use zeolite_hal::Operation;

#[test]
fn streams_keep_their_order_under_any_mix_of_waiting() {
    const GROUPS: u64 = 13;
    for threads in [1, 2, 5] {
        let device = open(threads);
        let kernels = [None, Some(1)].map(|bound| load(&device, |code| code.cost_bound = bound));
        let client = |seed: u64| {
            let (stream, count) = (device.create_stream().unwrap(), &AtomicU64::new(0));
            let bodies: Vec<_> = (0..400)
                .map(|step| {
                    move |_: Group<'_>| assert_eq!(count.fetch_add(1, SeqCst) / GROUPS, step)
                })
                .collect();
            for (step, body) in (1..).zip(&bodies) {
                let choice = (step * seed).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 58;
                let launch = launch(&kernels[choice as usize % 2], [GROUPS, 1, 1], [1, 1, 1], body);
                let pending = submit(&*stream, Operation::Launch(launch.into()));
                match choice / 2 {
                    0 => drop(pending.wait()),
                    1..4 => drop(pending.make_progress(&*stream)),
                    4 => stream.make_progress(&|| pending.is_over(), Some(Instant::now())),
                    5 => std::thread::sleep(Duration::from_micros(1200)),
                    _ => {}
                }
            }
            submit(&*stream, Operation::Marker).wait().unwrap();
            assert_eq!(count.load(SeqCst), 400 * GROUPS);
        };
        std::thread::scope(|scope| {
            (1..=3).for_each(|seed| drop(scope.spawn(move || client(seed))))
        });
    }
}

#[test]
fn all_threads_take_part_whether_or_not_the_caller_does() {
    let device = open(4);
    let (stream, kernel) = (device.create_stream().unwrap(), load(&device, |_| {}));
    let barrier = Barrier::new(4);
    let body = |_: Group<'_>| _ = barrier.wait();
    for helps in [false, true, false] {
        let pending = submit(
            &*stream,
            Operation::Launch(launch(&kernel, [4, 1, 1], [1, 1, 1], &body).into()),
        );
        let span = if helps { pending.make_progress(&*stream) } else { pending.wait() }.unwrap();
        assert!(0 < span.start && span.start <= span.end && span.end <= device.now().unwrap());
        // Long enough for every thread to fall asleep.
        std::thread::sleep(Duration::from_millis(10));
    }
}

#[test]
fn a_long_launch_holds_up_neither_another_stream_nor_a_deadline() {
    for threads in [1, 2] {
        let device = open(threads);
        let kernel = load(&device, |_| {});
        let (slow, quick) = (device.create_stream().unwrap(), device.create_stream().unwrap());
        let (released, caller) = (AtomicBool::new(false), std::thread::current().id());
        let dawdle = |_: Group<'_>| {
            assert_ne!(std::thread::current().id(), caller);
            if !released.load(SeqCst) {
                std::thread::sleep(Duration::from_millis(1));
            }
        };
        let long = submit(
            &*slow,
            Operation::Launch(launch(&kernel, [1 << 20, 1, 1], [1, 1, 1], &dawdle).into()),
        );
        slow.make_progress(&|| long.is_over(), Some(Instant::now() + PATIENCE));
        submit(&*quick, Operation::Launch(launch(&kernel, [9, 1, 1], [1, 1, 1], &|_| {}).into()))
            .wait()
            .unwrap();
        assert!(!long.is_over());
        released.store(true, SeqCst);
        long.wait().unwrap();
    }
}
