//! The queue with real workers, and all that can happen to either side.

mod failures;
mod fork_server;
mod hosts;
mod prefetch;
mod queue;

use nix::unistd::Pid;
use std::path::PathBuf;
use std::time::{Duration, Instant};
use zeolite_abi::{Job, Output, Program, Target, Unit};
use zeolite_jobs::{Finished, Queue, Tool};
use zeolite_settings::Settings;

/// One worker at a time, and no cache.
fn settings() -> Settings {
    Settings {
        worker: Some(env!("CARGO_BIN_EXE_zeolite-worker").into()),
        compile_workers: 1.try_into().ok(),
        cache: false,
        ..Settings::default()
    }
}

fn shell_tool(script: &str) -> Tool {
    Tool {
        program: "/bin/sh".into(),
        arguments: vec!["-c".into(), script.into()],
        ..Tool::default()
    }
}

fn shell(queue: &Queue, script: &str) -> Result<Finished, String> {
    queue.run_tool(shell_tool(script), Vec::new())
}

fn worker_of(queue: &Queue) -> Pid {
    let printed = shell(queue, "printf $PPID").unwrap().stdout;
    Pid::from_raw(String::from_utf8(printed).unwrap().parse().unwrap())
}

/// Builds `kernel void NAME() {}`, where the name is of three letters.
fn build(name: &[u8; 3]) -> Job {
    Job::Build(program(&[*name]))
}

/// Has such a kernel for each name.
fn program(names: &[[u8; 3]]) -> Program {
    let mut instructions: Vec<(u32, Vec<u32>)> = vec![
        (17, vec![4]),    // OpCapability Addresses
        (17, vec![6]),    // OpCapability Kernel
        (14, vec![2, 2]), // OpMemoryModel Physical64 OpenCL
    ];
    for &[a, b, c] in names {
        instructions.push((15, vec![6, 3, u32::from_le_bytes([a, b, c, 0])])); // OpEntryPoint Kernel
    }
    instructions.extend([
        (19, vec![1]),          // OpTypeVoid
        (33, vec![2, 1]),       // OpTypeFunction
        (54, vec![1, 3, 0, 2]), // OpFunction
        (248, vec![4]),         // OpLabel
        (253, vec![]),          // OpReturn
        (56, vec![]),           // OpFunctionEnd
    ]);
    let mut words = vec![0x0723_0203, 0x0001_0000, 0, 5, 0];
    for (opcode, operands) in instructions {
        words.push((operands.len() as u32 + 1) << 16 | opcode);
        words.extend(operands);
    }
    let unit =
        Unit { spirv: words.into_iter().flat_map(u32::to_le_bytes).collect(), ..Unit::default() };
    Program { target: Target::Cpu(settings().cpu_target().unwrap()), units: vec![unit] }
}

#[track_caller]
fn assert_builds(queue: &Queue) {
    let Output::Build(image) = queue.run(&build(b"nop")).unwrap() else { panic!("not an image") };
    assert_eq!(image.kernels[0].signature.name, "nop");
}

#[track_caller]
fn assert_mentions<T: std::fmt::Debug>(outcome: Result<T, String>, words: &str) {
    let log = outcome.unwrap_err();
    assert!(log.contains(words), "{log}");
}

fn is_alive(process: Pid) -> bool {
    std::fs::read_to_string(format!("/proc/{process}/stat")).is_ok_and(|stat| !stat.contains(") Z"))
}

#[track_caller]
fn eventually(holds: impl Fn() -> bool) {
    let start = Instant::now();
    while !holds() {
        assert!(start.elapsed() < Duration::from_secs(60));
        std::thread::sleep(Duration::from_millis(5));
    }
}

/// An "LLVM" that never loads, so that a build stays in mid-course for as long as a test needs.
struct Stall {
    _folder: tempfile::TempDir,
    llvm: PathBuf,
}

impl Stall {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let llvm = folder.path().join("libLLVM.so");
        nix::unistd::mkfifo(&llvm, nix::sys::stat::Mode::S_IRWXU).unwrap();
        Self { _folder: folder, llvm }
    }

    fn settings(&self) -> Settings {
        Settings { llvm: Some(self.llvm.clone()), ..settings() }
    }

    /// Returns once a worker is loading it. The worker waits for as long as the result lives.
    fn reached(&self) -> std::fs::File {
        std::fs::File::options().write(true).open(&self.llvm).unwrap()
    }

    fn end(&self) {
        std::fs::remove_file(&self.llvm).unwrap();
        std::os::unix::fs::symlink(Settings::default().llvm_path(), &self.llvm).unwrap();
    }
}
