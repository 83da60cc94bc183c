//! Workers and tools that die, hang or misbehave.

use crate::*;
use nix::sys::signal::{Signal, kill};
use zeolite_settings::Bytes;

#[test]
fn a_worker_killed_or_stopped_in_mid_build_fails_that_build_only() {
    for (signal, words) in [(Signal::SIGKILL, "SIGKILL"), (Signal::SIGSTOP, "stopped")] {
        let stall = Stall::new();
        let queue = Queue::new(&stall.settings());
        let worker = worker_of(&queue);
        std::thread::scope(|scope| {
            let doomed = scope.spawn(|| queue.run(&build(b"nop")));
            let _stalled = stall.reached();
            kill(worker, signal).unwrap();
            assert_mentions(doomed.join().unwrap(), words);
        });
        assert!(!is_alive(worker));
        stall.end();
        assert_builds(&queue);
    }
}

#[test]
fn a_worker_killed_or_stopped_while_idle_fails_nothing() {
    let queue = Queue::new(&settings());
    for signal in [Signal::SIGKILL, Signal::SIGSTOP] {
        let worker = worker_of(&queue);
        kill(worker, signal).unwrap();
        eventually(|| has_taken_a_signal(worker));
        assert_ne!(worker_of(&queue), worker);
        assert!(!is_alive(worker));
    }
}

#[test]
fn the_time_limit_ends_a_build_and_all_that_a_tool_started() {
    let (stall, folder) = (Stall::new(), tempfile::tempdir().unwrap());
    let queue =
        Queue::new(&Settings { compile_timeout: Duration::from_secs(1), ..stall.settings() });
    assert_mentions(queue.run(&build(b"nop")), "ZEOLITE_COMPILE_TIMEOUT");

    let file = folder.path().join("pid");
    let script = format!("sleep 600 & printf $! > '{}'; wait", file.display());
    assert_mentions(shell(&queue, &script), "time limit");
    let sleeper = Pid::from_raw(std::fs::read_to_string(file).unwrap().parse().unwrap());
    eventually(|| !is_alive(sleeper));
}

#[test]
fn the_memory_limit_holds_for_workers_and_tools() {
    let queue = Queue::new(&Settings { compile_memory: Bytes(100 << 20), ..settings() });
    assert_eq!(shell(&queue, "ulimit -d").unwrap().stdout, b"102400\n");
    assert_mentions(shell(&queue, "exec cat /dev/zero"), "ZEOLITE_COMPILE_MEMORY");
    assert_mentions(queue.run(&Job::Inspect(vec![0; 100 << 20])), "ZEOLITE_COMPILE_MEMORY");
    assert_eq!(shell(&queue, "true").unwrap().exit_code, 0);
}

#[test]
fn a_missing_or_wrong_worker_is_named() {
    for (worker, words) in [
        ("/nowhere/zeolite-worker", "ZEOLITE_WORKER"),
        ("/dev/null", "ZEOLITE_WORKER"),
        ("/bin/false", "/bin/false failed: it died with exit status: 1"),
    ] {
        let queue = Queue::new(&Settings { worker: Some(worker.into()), ..settings() });
        assert_mentions(queue.run(&build(b"nop")), words);
    }
    let queue = Queue::new(&Settings {
        worker: Some("/usr/bin/yes".into()),
        compile_timeout: Duration::from_millis(300),
        ..settings()
    });
    assert_mentions(queue.run(&build(b"nop")), "time limit");
}

#[test]
fn a_missing_or_wrong_llvm_is_named() {
    for llvm in ["/nowhere/libLLVM.so", "/etc/passwd", "libm.so.6"] {
        let queue = Queue::new(&Settings { llvm: Some(llvm.into()), ..settings() });
        assert_mentions(queue.run(&build(b"nop")), llvm);
    }
}

#[test]
fn a_missing_or_crashing_tool_is_named() {
    let queue = Queue::new(&settings());
    assert_mentions(shell(&queue, "echo last words >&2; kill -SEGV $$"), "(SIGSEGV)\nlast words");
    let missing = Tool { program: "/nowhere/clang".into(), ..Tool::default() };
    assert_mentions(queue.run_tool(missing, Vec::new()), "cannot run /nowhere/clang");
}

/// Signals arrive late, and at each thread in its own time.
fn has_taken_a_signal(process: Pid) -> bool {
    let threads = std::fs::read_dir(format!("/proc/{process}/task")).unwrap().flatten();
    let mut states = threads.flat_map(|thread| std::fs::read_to_string(thread.path().join("stat")));
    states.all(|stat| stat.contains(") T") || stat.contains(") Z"))
}
