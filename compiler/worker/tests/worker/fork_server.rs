//! Programs that a worker keeps loaded.

use super::*;
use nix::sys::signal::{Signal, kill};
use std::os::unix::fs::PermissionsExt;

fn forked(queue: &Queue, script: &str) -> Result<Finished, String> {
    queue.run_tool(Tool { keep_loaded: true, ..shell_tool(script) }, Vec::new())
}

fn server_of(queue: &Queue) -> Pid {
    let printed = forked(queue, "printf $PPID").unwrap().stdout;
    Pid::from_raw(String::from_utf8(printed).unwrap().parse().unwrap())
}

#[test]
fn one_server_outlives_its_forks_however_they_end() {
    let queue = Queue::new(&settings());
    let server = server_of(&queue);
    assert_ne!(server, worker_of(&queue), "run `cargo build -p zeolite-fork-server` first");
    let finished = forked(&queue, "echo complaint >&2; exit 3").unwrap();
    assert_eq!((finished.exit_code, &*finished.stderr), (3, "complaint\n"));
    assert_mentions(forked(&queue, "echo last words >&2; kill -SEGV $$"), "(SIGSEGV)\nlast words");
    assert_eq!(server_of(&queue), server);
    drop(queue);
    eventually(|| !is_alive(server));
}

#[test]
fn a_killed_server_fails_nothing() {
    let queue = Queue::new(&settings());
    let server = server_of(&queue);
    kill(server, Signal::SIGKILL).unwrap();
    eventually(|| !is_alive(server));
    assert_eq!(forked(&queue, "printf done").unwrap().stdout, b"done");
    assert!(![server, worker_of(&queue)].contains(&server_of(&queue)));
}

#[test]
fn a_script_gets_its_arguments_and_is_noticed_when_replaced() {
    let (queue, folder) = (Queue::new(&settings()), tempfile::tempdir().unwrap());
    let script = folder.path().join("a script");
    for (text, printed) in [
        ("#!/bin/sh\nexec printf %s- \"$@\"", &b"one two-three-"[..]),
        ("#!/usr/bin/printf %.0s%s+%s\n", b"one two+three"),
    ] {
        std::fs::write(&script, text).unwrap();
        std::fs::set_permissions(&script, PermissionsExt::from_mode(0o755)).unwrap();
        let arguments = vec!["one two".into(), "three".into()];
        let tool = Tool {
            program: script.clone().into(),
            arguments,
            keep_loaded: true,
            ..Tool::default()
        };
        assert_eq!(queue.run_tool(tool, Vec::new()).unwrap().stdout, printed);
    }
}

#[test]
fn a_static_program_is_started_in_the_plain_way() {
    // The dynamic loader, run as a program, has no `main` to stop before.
    let (program, arguments) = ("/lib64/ld-linux-x86-64.so.2".into(), vec!["--version".into()]);
    let tool = Tool { program, arguments, keep_loaded: true, ..Tool::default() };
    let finished = Queue::new(&settings()).run_tool(tool, Vec::new()).unwrap();
    assert!(finished.exit_code == 0 && finished.stdout.starts_with(b"ld.so"), "{finished:?}");
}
