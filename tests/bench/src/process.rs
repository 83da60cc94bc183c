//! The memory, the processor time and the children of the measuring process.

use anyhow::{Context, Result};
use nix::errno::Errno;
use nix::sys::prctl::set_child_subreaper;
use nix::sys::resource::{UsageWho, getrusage};
use nix::sys::time::TimeValLike;
use std::process::{Command, ExitStatus};

/// `USER_HZ`, the unit of the times in `/proc`.
const TICKS_PER_SECOND: f64 = 100.0;

pub fn resident_mib() -> Result<f64> {
    status_mib("self", "VmRSS:")
}

fn status_mib(process: &str, field: &str) -> Result<f64> {
    let status = std::fs::read_to_string(format!("/proc/{process}/status"))?;
    let line = status.lines().find_map(|line| line.strip_prefix(field)).context("no such field")?;
    Ok(line.trim_end_matches("kB").trim().parse::<f64>()? / 1024.0)
}

pub fn children() -> Result<Vec<String>> {
    children_of("self")
}

fn children_of(process: &str) -> Result<Vec<String>> {
    let threads = std::fs::read_dir(format!("/proc/{process}/task"))?.flatten();
    let lists = threads.flat_map(|thread| std::fs::read_to_string(thread.path().join("children")));
    Ok(lists.collect::<String>().split_whitespace().map(String::from).collect())
}

/// Of this process and all its descendants, living or reaped.
pub fn processor_seconds() -> Result<f64> {
    let (mut ticks, mut processes) = (0, vec!["self".to_owned()]);
    while let Some(process) = processes.pop() {
        let stat = std::fs::read_to_string(format!("/proc/{process}/stat"))?;
        // Fields 14 to 17; see proc_pid_stat(5).
        let times = stat.rsplit_once(") ").context("no fields")?.1.split(' ').skip(11).take(4);
        ticks += times.map(str::parse::<u64>).sum::<Result<u64, _>>()?;
        processes.extend(children_of(&process)?);
    }
    Ok(ticks as f64 / TICKS_PER_SECOND)
}

/// Runs a command, and returns the processor seconds of it and of all that it started. Workers
/// outlive their application by a moment, so this process adopts them and waits for them too.
pub fn run_with_descendants(command: &mut Command) -> Result<(ExitStatus, f64)> {
    let reaped = || -> Result<f64> {
        let usage = getrusage(UsageWho::RUSAGE_CHILDREN)?;
        Ok((usage.user_time() + usage.system_time()).num_microseconds() as f64 / 1e6)
    };
    set_child_subreaper(true)?;
    let (before, status) = (reaped()?, command.status()?);
    while matches!(nix::sys::wait::wait(), Ok(_) | Err(Errno::EINTR)) {}
    set_child_subreaper(false)?;
    Ok((status, reaped()? - before))
}

/// Of this process and its children together.
pub fn peak_mib() -> Result<f64> {
    let children = children()?;
    children.iter().map(String::as_str).chain(["self"]).map(|id| status_mib(id, "VmHWM:")).sum()
}
