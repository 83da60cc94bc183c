//! Kernels that are compiled before they are asked for.

use crate::*;
use nix::sys::signal::{Signal, kill};
use zeolite_abi::Variant;
use zeolite_jobs::Prefetcher;

fn two_workers(settings: Settings) -> &'static Queue {
    Box::leak(Box::new(Queue::new(&Settings { compile_workers: 2.try_into().ok(), ..settings })))
}

fn program_of(kernels: u8) -> Program {
    let names: Vec<_> = (0..kernels).map(|n| [b'k', b'a' + n / 26, b'a' + n % 26]).collect();
    program(&names)
}

fn prefetcher(queue: &'static Queue, program: &Program) -> Prefetcher {
    Prefetcher::new(queue, program.clone().into(), &queue.build(program).unwrap())
}

#[test]
fn the_first_kernel_brings_the_others_and_none_is_compiled_twice() {
    let (queue, program) = (two_workers(settings()), program_of(6));
    let kernels = prefetcher(queue, &program);
    kernels.get(2).outcome.unwrap();
    eventually(|| queue.statistics().compiled == 1 + 6);
    let outputs = [0, 1, 3, 4, 5].map(|index| kernels.get(index).outcome);
    assert_eq!(queue.statistics().compiled, 1 + 6);
    assert_eq!(
        outputs[4],
        queue.run(&Job::Kernel { program, kernel: 5, variant: Variant::default() })
    );
}

#[test]
fn a_library_of_many_kernels_gets_only_those_that_are_asked_for() {
    let queue = two_workers(settings());
    let kernels = prefetcher(queue, &program_of(200));
    for index in [7, 150, 151, 90] {
        kernels.get(index).outcome.unwrap();
    }
    assert_eq!(queue.statistics().compiled, 1 + 4);
}

#[test]
fn speculation_that_hangs_holds_nobody_up_and_fails_nothing() {
    let stall = Stall::new();
    let queue = two_workers(stall.settings());
    let (worker, kernels) = (worker_of(queue), prefetcher(queue, &program_of(6)));
    std::thread::scope(|scope| {
        let first = scope.spawn(|| kernels.get(0).outcome);
        let _stalled = stall.reached();
        assert_ne!(worker_of(queue), worker);
        kill(worker, Signal::SIGKILL).unwrap();
        assert_mentions(first.join().unwrap(), "SIGKILL");
        stall.end();
    });
    (0..6).for_each(|index| assert!(kernels.get(index).outcome.is_ok()));
}

#[test]
fn a_warmed_worker_takes_the_next_job() {
    let (queue, program) = (two_workers(settings()), program_of(4));
    queue.warm_up(program.target, 4);
    assert!(queue.build(&program).unwrap().kernels.iter().all(|kernel| kernel.code.is_some()));
    assert_eq!(queue.statistics().compiled, 1);
}
