//! A child of an application that may reap it before we do.

use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use std::io;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus};

pub(crate) struct Process {
    child: Child,
    /// Tells this process from a later one with the same id. `None` without `/proc`.
    start_time: Option<u64>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum ProcessState {
    Running,
    Stopped,
    /// Ended, and waiting to be reaped.
    Ended,
    /// Reaped, so its id may by now be another's.
    Gone,
}

impl Process {
    /// The child leads a process group: the terminal's signals pass it by, and whatever it starts
    /// can be killed with it.
    pub fn spawn(command: &mut Command) -> io::Result<Self> {
        let child = command.process_group(0).spawn()?;
        Ok(Self { start_time: status_of(child.id()).map(|(_, start_time)| start_time), child })
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn state(&mut self) -> ProcessState {
        match (self.start_time, status_of(self.id())) {
            (Some(ours), Some((state, theirs))) if ours == theirs => state,
            (Some(_), Some(_)) => ProcessState::Gone,
            _ if matches!(self.child.try_wait(), Ok(None)) => ProcessState::Running,
            _ => ProcessState::Gone,
        }
    }

    /// Kills and reaps the process. The status is unknown if the application has reaped it.
    pub fn end(&mut self) -> Option<ExitStatus> {
        if self.state() == ProcessState::Gone {
            return None;
        }
        killpg(Pid::from_raw(self.id() as i32), Signal::SIGKILL).ok()?;
        self.child.wait().ok()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.end();
    }
}

/// Fields 3 and 22 of `/proc/PID/stat`; see proc_pid_stat(5).
fn status_of(id: u32) -> Option<(ProcessState, u64)> {
    let line = std::fs::read_to_string(format!("/proc/{id}/stat")).ok()?;
    let mut fields = line.rsplit_once(") ")?.1.split(' ');
    let state = match fields.next()? {
        "T" => ProcessState::Stopped,
        "Z" | "X" => ProcessState::Ended,
        _ => ProcessState::Running,
    };
    Some((state, fields.nth(18)?.parse().ok()?))
}
