//! Runs other programs for the application.

use crate::fork_server::ForkServer;
use nix::sys::signal::Signal;
use std::ffi::OsStr;
use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::process::CommandExt;
use std::process::{Command, ExitStatus};
use zeolite_jobs::{Finished, Tool};

/// A source with a million errors should not become a build log of that size.
const MAX_STDERR_BYTES: u64 = 4 << 20;

#[derive(Default)]
pub struct Tools {
    /// The program that was last to be kept loaded.
    server: Option<ForkServer>,
}

/// A program's ends of its standard input, output and error.
pub type Streams = [OwnedFd; 3];

impl Tools {
    pub fn run(&mut self, tool: &Tool, input: &[u8]) -> Result<Finished, String> {
        let name = tool.program.display();
        let forked = tool.keep_loaded.then(|| self.fork(tool, input).ok()).flatten();
        let (status, stdout, stderr) = forked
            .map_or_else(|| spawn(tool, input), Ok)
            .map_err(|error| format!("error: cannot run {name}: {error}"))?;
        match status.code() {
            Some(exit_code) => Ok(Finished { exit_code, stdout, stderr, translation: None }),
            None => Err(format!("error: {name} failed: it crashed with {status}\n{stderr}")),
        }
    }

    /// Fails if the program takes no preloaded library, or its server has been killed.
    fn fork(&mut self, tool: &Tool, input: &[u8]) -> io::Result<Ended> {
        let current = self.server.take().filter(|server| server.serves(&tool.program));
        let mut server = current.map_or_else(|| ForkServer::start(&tool.program), Ok)?;
        let (pipes, streams) = Pipes::new()?;
        server.fork(tool, streams)?;
        let (stdout, stderr) = pipes.exchange(input);
        let status = server.wait()?;
        self.server = Some(server);
        Ok((status, stdout, stderr))
    }
}

/// With the standard output and error.
type Ended = (ExitStatus, Vec<u8>, String);

fn spawn(tool: &Tool, input: &[u8]) -> io::Result<Ended> {
    let (pipes, [stdin, stdout, stderr]) = Pipes::new()?;
    let mut command = tied_command(&tool.program);
    command.args(&tool.arguments).stdin(stdin).stdout(stdout).stderr(stderr);
    if let Some(directory) = &tool.directory {
        command.current_dir(directory);
    }
    let mut child = command.spawn()?;
    // It holds the program's ends of the pipes.
    drop(command);
    let (stdout, stderr) = pipes.exchange(input);
    Ok((child.wait()?, stdout, stderr))
}

/// A command whose process dies with the worker.
pub fn tied_command(program: &OsStr) -> Command {
    let mut command = Command::new(program);
    // SAFETY: `prctl` is async-signal-safe, and the closure touches nothing else.
    unsafe { command.pre_exec(|| Ok(nix::sys::prctl::set_pdeathsig(Signal::SIGKILL)?)) };
    command
}

/// Our ends of a program's [`Streams`].
struct Pipes(PipeWriter, PipeReader, PipeReader);

impl Pipes {
    fn new() -> io::Result<(Self, Streams)> {
        let (input, output, errors) = (io::pipe()?, io::pipe()?, io::pipe()?);
        Ok((Self(input.1, output.0, errors.0), [input.0.into(), output.1.into(), errors.1.into()]))
    }

    /// Writes the input, and reads the output and the errors to their ends.
    fn exchange(self, input: &[u8]) -> (Vec<u8>, String) {
        let Self(mut to_input, mut output, mut errors) = self;
        let (mut stdout, mut stderr) = (Vec::new(), Vec::new());
        std::thread::scope(|scope| {
            // A program that exits without reading all its input says why itself.
            scope.spawn(move || to_input.write_all(input));
            scope.spawn(|| {
                (&mut errors).take(MAX_STDERR_BYTES).read_to_end(&mut stderr)?;
                io::copy(&mut errors, &mut io::sink())
            });
            if let Err(error) = output.read_to_end(&mut stdout) {
                // The program is still writing, so the threads above would never end.
                eprintln!("cannot read a program's output: {error}");
                crate::confinement::leave();
            }
        });
        (stdout, String::from_utf8_lossy(&stderr).into_owned())
    }
}
