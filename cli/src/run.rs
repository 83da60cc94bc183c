//! `zeolite run`

use crate::check::CheckArguments;
use crate::environment::Selection;
use anyhow::{Context, Result};
use std::ffi::OsString;
use std::io::ErrorKind;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Command, ExitCode};
use zeolite_settings::Settings;

#[derive(clap::Args)]
pub struct RunArguments {
    #[command(flatten)]
    selection: Selection,
    /// Write API calls, builds, copies and kernels as a timeline that Perfetto opens
    #[arg(long, value_name = "FILE")]
    trace: Option<PathBuf>,
    /// At exit, print the time per kernel, the compile time and the cache hits
    #[arg(long)]
    stats: bool,
    #[command(flatten)]
    check: CheckArguments,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_hint = clap::ValueHint::CommandWithArguments)]
    command: Vec<OsString>,
}

/// Unless it is to be checked, becomes the program, and so returns only if that cannot be started.
pub fn run(arguments: RunArguments, settings: &Settings) -> Result<ExitCode> {
    let (program, rest) = arguments.command.split_first().context("no program was given")?;
    let environment = arguments.selection.environment(settings, Some(program.as_ref()))?;
    environment.warn();
    let mut command = Command::new(program);
    command.args(rest).envs(environment.variables);
    if let Some(trace) = arguments.trace {
        // Better to learn this now than when a long run has ended.
        zeolite_timeline::check_appendable(&trace)
            .with_context(|| format!("cannot write the trace to {}", trace.display()))?;
        command.env("ZEOLITE_TRACE", std::path::absolute(trace)?);
    }
    if arguments.stats {
        command.env("ZEOLITE_STATS", "1");
    }
    let outcome = if arguments.check.is_on() {
        arguments.check.run(&mut command)?
    } else {
        Err(command.exec())
    };
    let error = match outcome {
        Ok(status) => return Ok(status),
        Err(error) => error,
    };
    eprintln!("zeolite: cannot run {}: {error}", program.display());
    // The shell's codes for the same faults.
    Ok(ExitCode::from(if error.kind() == ErrorKind::NotFound { 127 } else { 126 }))
}
