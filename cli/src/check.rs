//! `zeolite run --check`: runs the program as a child, and gathers the reports of all its processes.

use anyhow::{Context, Result};
use nix::sys::signal::{self, SigHandler, Signal};
use nix::unistd::Pid;
use serde::Deserialize;
use serde_json::{Value, json};
use std::collections::HashMap;
use std::io::{self, BufRead, BufReader};
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::{Command, ExitCode, ExitStatus};
use std::sync::atomic::{AtomicI32, Ordering};
use zeolite_abi::Checks;

const FAULT_STATUS: u8 = 66;

/// Runtimes that cut small allocations out of large ones would hide their bounds, and pyopencl's
/// stored binaries lack the text of their source.
const CLIENT_SETTINGS: [(&str, &str); 3] = [
    ("UR_L0_DISABLE_USM_ALLOCATOR", "1"),
    ("LIBOMPTARGET_LEVEL_ZERO_MEMORY_POOL", "0"),
    ("PYOPENCL_NO_CACHE", "1"),
];

#[derive(clap::Args)]
pub struct CheckArguments {
    /// Report the faults of kernels, and then exit with status 66. The checks are bounds, alignment,
    /// read-only, races, uninitialised and barriers; `all,-races` leaves one out
    #[arg(long, value_name = "CHECKS", require_equals = true, num_args = 0..=1, default_missing_value = "all")]
    check: Option<Checks>,
    /// Do not report the places that this file lists
    #[arg(long, value_name = "FILE", requires = "check")]
    check_suppress: Option<PathBuf>,
    /// Also write the reports to this file, as JSON
    #[arg(long, value_name = "FILE", requires = "check")]
    check_json: Option<PathBuf>,
}

#[derive(Deserialize)]
struct LogLine {
    place: String,
    count: u64,
    report: Option<Value>,
}

impl CheckArguments {
    pub fn is_on(&self) -> bool {
        self.check.is_some()
    }

    /// The inner error says that the program could not be started.
    pub fn run(&self, command: &mut Command) -> Result<io::Result<ExitCode>> {
        let log = tempfile::NamedTempFile::with_prefix("zeolite-check-")
            .context("cannot make a temporary file for the reports")?;
        command.env("ZEOLITE_CHECK", self.check.unwrap_or_default().to_string());
        command.env("ZEOLITE_CHECK_LOG", log.path());
        command
            .envs(CLIENT_SETTINGS.into_iter().filter(|(name, _)| std::env::var_os(name).is_none()));
        if let Some(path) = &self.check_suppress {
            zeolite_checker::Suppressions::read(path).map_err(anyhow::Error::msg)?;
            command.env("ZEOLITE_CHECK_SUPPRESS", std::path::absolute(path)?);
        }
        // Better to learn that it cannot be written now than when a long run has ended.
        self.write_json(&[])?;
        let status = match supervise(command) {
            Ok(status) => status,
            Err(error) => return Ok(Err(error)),
        };
        let reports = read_log(BufReader::new(log.as_file()))?;
        self.write_json(&reports)?;
        summarise(&reports, status);
        let own = status.code().or(status.signal().map(|signal| 128 + signal)).unwrap_or(1);
        Ok(Ok(ExitCode::from(if reports.is_empty() { own as u8 } else { FAULT_STATUS })))
    }

    fn write_json(&self, reports: &[Value]) -> Result<()> {
        let Some(path) = &self.check_json else { return Ok(()) };
        let text = format!("{:#}\n", json!({ "reports": reports }));
        std::fs::write(path, text).with_context(|| format!("cannot write {}", path.display()))
    }
}

/// Waits for the program, and passes on the signals that are meant for it.
fn supervise(command: &mut Command) -> io::Result<ExitStatus> {
    static CHILD: AtomicI32 = AtomicI32::new(0);
    extern "C" fn pass_on(number: i32) {
        let _ = signal::kill(
            Pid::from_raw(CHILD.load(Ordering::Relaxed)),
            Signal::try_from(number).ok(),
        );
    }
    let mut child = command.spawn()?;
    CHILD.store(child.id() as i32, Ordering::Relaxed);
    // A terminal sends its signals to the program itself.
    let is_in_terminal = std::fs::File::open("/dev/tty").is_ok();
    for signal in [Signal::SIGINT, Signal::SIGQUIT, Signal::SIGTERM, Signal::SIGHUP] {
        let is_typed = is_in_terminal && matches!(signal, Signal::SIGINT | Signal::SIGQUIT);
        let handler = if is_typed { SigHandler::SigIgn } else { SigHandler::Handler(pass_on) };
        // SAFETY: the handler reads an atomic and makes one system call.
        unsafe { signal::signal(signal, handler) }?;
    }
    child.wait()
}

/// One report for each place, with the counts of all launches.
fn read_log(log: impl BufRead) -> Result<Vec<Value>> {
    let (mut reports, mut indices) = (Vec::<(Value, u64, u64)>::new(), HashMap::new());
    for line in log.split(b'\n') {
        // A process that is killed may leave half a line.
        let Ok(LogLine { place, count, report }) = serde_json::from_slice(&line?) else { continue };
        let index = *indices.entry(place).or_insert_with(|| {
            reports.push((report.unwrap_or_else(|| json!({})), 0, 0));
            reports.len() - 1
        });
        reports[index].1 += count;
        reports[index].2 += 1;
    }
    let complete = |(mut report, count, launches): (Value, u64, u64)| {
        (report["count"], report["launches"]) = (count.into(), launches.into());
        report
    };
    Ok(reports.into_iter().map(complete).collect())
}

fn summarise(reports: &[Value], status: ExitStatus) {
    if let Some(signal) = status.signal().and_then(|number| Signal::try_from(number).ok()) {
        eprintln!("zeolite: the program was ended by {signal}");
    }
    if reports.is_empty() {
        return;
    }
    let plural = if reports.len() == 1 { "" } else { "s" };
    let own = status.code().filter(|&code| code != 0);
    let own = own.map(|code| format!("; the program's own exit status was {code}"));
    eprintln!(
        "zeolite: faults were found at {} place{plural}{}",
        reports.len(),
        own.unwrap_or_default()
    );
    // A test runner may have swallowed the reports themselves.
    for report in reports {
        let place = report["file"].as_str().zip(report["line"].as_u64());
        let line = place.map(|(file, line)| format!(", at {file}:{line}")).unwrap_or_default();
        let [kind, kernel] = ["kind", "kernel"].map(|key| report[key].as_str().unwrap_or_default());
        let (count, launches) = (&report["count"], &report["launches"]);
        let plural = |number: &Value, ending| if *number == 1 { "" } else { ending };
        let (s, es) = (plural(count, "s"), plural(launches, "es"));
        eprintln!("  {kind} in kernel `{kernel}`{line}: {count} time{s} in {launches} launch{es}");
    }
}
