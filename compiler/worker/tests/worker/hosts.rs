//! Applications that treat their signals, children and descriptors as they please.

use crate::*;
use nix::sys::resource::{Resource, setrlimit};
use nix::sys::signal::{SigHandler, SigSet, Signal, kill, signal};
use nix::sys::wait::{WaitStatus, wait, waitpid};
use nix::unistd::{ForkResult, fork};
use std::io::{BufRead, BufReader, Seek};
use std::process::{Command, Stdio};

const ROLE: &str = "TEST_IS_HOST";

/// This test again, in a process whose state it may wreck. `None` in that process.
fn own_process() -> Option<Command> {
    let mut command = Command::new(std::env::current_exe().unwrap());
    command.args(["--exact", std::thread::current().name().unwrap(), "--nocapture"]);
    command.env(ROLE, "1").env("ZEOLITE_CACHE", "0");
    std::env::var_os(ROLE).is_none().then_some(command)
}

fn as_host(body: impl FnOnce()) {
    let Some(mut command) = own_process() else { return body() };
    let output = command.output().unwrap();
    assert!(
        output.status.success(),
        "{}: {}",
        output.status,
        String::from_utf8_lossy(&output.stderr)
    );
}

fn set_action(which: Signal, action: SigHandler) {
    // SAFETY: ignoring and the default action run none of our code.
    unsafe { signal(which, action) }.unwrap();
}

fn survives_deaths(queue: &Queue) {
    for _ in 0..3 {
        assert_eq!(shell(queue, "exit 7").unwrap().exit_code, 7);
        assert_mentions(shell(queue, "kill -KILL $PPID"), "it died");
    }
    assert_builds(queue);
}

#[test]
fn one_that_ignores_or_blocks_signals() {
    as_host(|| {
        set_action(Signal::SIGCHLD, SigHandler::SigIgn);
        SigSet::all().thread_set_mask().unwrap();
        survives_deaths(&Queue::new(&settings()));
    });
}

#[test]
fn one_that_reaps_all_children() {
    as_host(|| {
        std::thread::spawn(|| {
            loop {
                if wait().is_err() {
                    std::thread::sleep(Duration::from_millis(1));
                }
            }
        });
        survives_deaths(&Queue::new(&settings()));
    });
}

#[test]
fn one_that_leaves_sigpipe_fatal() {
    as_host(|| {
        set_action(Signal::SIGPIPE, SigHandler::SigDfl);
        let queue = Queue::new(&Settings { worker: Some("/bin/true".into()), ..settings() });
        assert_mentions(queue.run(&Job::Inspect(vec![0; 8 << 20])), "it died");
    });
}

#[test]
fn one_that_closes_its_descriptors_and_uses_the_numbers_again() {
    as_host(|| {
        let queue = Queue::new(&settings());
        let first = worker_of(&queue);
        // SAFETY: the descriptors that this breaks are the subject of the test.
        unsafe { (3..256).chain([0]).for_each(|fd| _ = libc::close(fd)) };
        let files: Vec<_> = (0..16).map(|_| tempfile::tempfile().unwrap()).collect();
        assert_builds(&queue);
        assert!(!is_alive(first));
        for mut file in files {
            assert_eq!(file.seek(std::io::SeekFrom::End(0)).unwrap(), 0);
        }
    });
}

#[test]
fn one_whose_own_descriptors_are_inheritable() {
    as_host(|| {
        let (reader, writer) = nix::unistd::pipe().unwrap();
        let queue = Queue::new(&settings());
        worker_of(&queue);
        drop(writer);
        assert_eq!(
            nix::unistd::read(reader, &mut [0]),
            Ok(0),
            "the worker must not keep the pipe open"
        );
    });
}

#[test]
fn one_that_forks() {
    as_host(|| {
        let parents = worker_of(Queue::shared());
        // SAFETY: the only other thread is the idle test harness.
        let ForkResult::Parent { child } = unsafe { fork() }.unwrap() else {
            let independent = std::panic::catch_unwind(|| {
                assert_builds(Queue::shared());
                assert_ne!(worker_of(Queue::shared()), parents);
            });
            std::process::exit(independent.is_err().into());
        };
        assert_builds(Queue::shared());
        assert_eq!(waitpid(child, None), Ok(WaitStatus::Exited(child, 0)));
        assert_eq!(worker_of(Queue::shared()), parents);
    });
}

#[test]
fn one_that_may_write_no_more() {
    as_host(|| {
        let folder = tempfile::tempdir().unwrap();
        setrlimit(Resource::RLIMIT_FSIZE, 0, 0).unwrap();
        assert_builds(&Queue::new(&Settings {
            cache: true,
            cache_dir: Some(folder.path().into()),
            ..settings()
        }));
    });
}

#[test]
fn one_that_is_killed_in_mid_build_leaves_no_orphan_though_its_fork_lives_on() {
    let Some(mut command) = own_process() else {
        let queue = Queue::new(&settings());
        let worker = worker_of(&queue);
        let script = "printf $$; exec sleep 600";
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("pid");
        let script = format!("exec > '{}'; {script}", file.display());
        let tool = Tool { keep_loaded: true, ..shell_tool(&script) };
        let run = std::thread::spawn(move || queue.run_tool(tool, Vec::new()));
        eventually(|| file.metadata().is_ok_and(|file| file.len() > 0));
        let tool = std::fs::read_to_string(file).unwrap();
        drop(folder);
        // SAFETY: the child only sleeps and exits.
        let ForkResult::Parent { child } = unsafe { fork() }.unwrap() else {
            std::thread::sleep(Duration::from_secs(120));
            std::process::exit(0);
        };
        eprintln!("{worker} {tool} {child}");
        panic!("not killed: {:?}", run.join());
    };
    let mut host = command.stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    let line = BufReader::new(host.stderr.take().unwrap()).lines().next().unwrap().unwrap();
    let ids: Vec<_> = line.split(' ').map(|id| Pid::from_raw(id.parse().unwrap())).collect();
    let [worker, tool, forked] = ids[..] else { panic!("{line}") };
    host.kill().unwrap();
    host.wait().unwrap();
    eventually(|| !is_alive(worker) && !is_alive(tool));
    kill(forked, Signal::SIGKILL).unwrap();
}
