//! Runs other programs for the application.

use nix::sys::signal::Signal;
use std::io::{self, Read, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};
use zeolite_jobs::{Finished, Tool};

/// A source with a million errors should not become a build log of that size.
const MAX_STDERR_BYTES: u64 = 4 << 20;

#[derive(Default)]
pub struct Tools(Vec<Option<Running>>);

struct Running {
    name: String,
    child: Child,
}

impl Tools {
    pub fn is_empty(&self) -> bool {
        self.0.iter().all(Option::is_none)
    }

    pub fn start(&mut self, tools: &[Tool]) -> Result<(), String> {
        self.0 =
            tools.iter().map(|tool| Running::start(tool).map(Some)).collect::<Result<_, _>>()?;
        Ok(())
    }

    pub fn finish(&mut self, index: usize, input: &[u8]) -> Result<Finished, String> {
        let running = self.0.get_mut(index).and_then(Option::take);
        let mut running = running.ok_or("error: the program is no longer running")?;
        running.finish(input).map_err(|error| format!("error: {} failed: {error}", running.name))
    }
}

impl Running {
    fn start(tool: &Tool) -> Result<Self, String> {
        let mut command = Command::new(&tool.program);
        command.args(&tool.arguments);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        if let Some(directory) = &tool.directory {
            command.current_dir(directory);
        }
        // SAFETY: `prctl` is async-signal-safe, and the closure touches nothing else.
        unsafe { command.pre_exec(|| Ok(nix::sys::prctl::set_pdeathsig(Signal::SIGKILL)?)) };
        let name = tool.program.display().to_string();
        let child =
            command.spawn().map_err(|error| format!("error: cannot run {name}: {error}"))?;
        Ok(Self { name, child })
    }

    fn finish(&mut self, input: &[u8]) -> io::Result<Finished> {
        let Child { stdin, stdout: Some(out), stderr: Some(err), .. } = &mut self.child else {
            unreachable!("all streams are pipes");
        };
        let (stdin, mut stdout, mut stderr) = (stdin.take(), Vec::new(), Vec::new());
        std::thread::scope(|scope| {
            // A program that exits without reading all its input says why itself.
            scope.spawn(|| stdin.map(|mut stdin| stdin.write_all(input)));
            scope.spawn(|| {
                err.take(MAX_STDERR_BYTES).read_to_end(&mut stderr)?;
                io::copy(err, &mut io::sink())
            });
            if let Err(error) = out.read_to_end(&mut stdout) {
                // The program is still writing, so the threads above would never end.
                eprintln!("{}: {error}", self.name);
                crate::confinement::leave();
            }
        });
        let (status, stderr) = (self.child.wait()?, String::from_utf8_lossy(&stderr).into_owned());
        match status.code() {
            Some(exit_code) => Ok(Finished { exit_code, stdout, stderr }),
            None => Err(io::Error::other(format!("it crashed with {status}\n{stderr}"))),
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
