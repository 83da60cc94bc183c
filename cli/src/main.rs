//! The `zeolite` command.

mod cache;
mod check;
mod compile;
mod doctor;
mod driver;
mod env;
mod environment;
mod info;
mod run;

use anyhow::{Result, bail};
use clap::{CommandFactory, Parser, Subcommand};
use std::io::{self, ErrorKind, Write};
use std::process::ExitCode;
use zeolite_settings::Settings;

/// Runs Level Zero, SYCL and OpenCL programs on CPUs and GPUs
#[derive(Parser)]
#[command(
    name = "zeolite",
    version,
    after_help = "ZEOLITE_* variables are listed in docs/settings.md."
)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Run a program on Zeolite
    Run(run::RunArguments),
    /// List the devices
    Info(info::InfoArguments),
    /// Compile SPIR-V or OpenCL C ahead of time
    Compile(compile::CompileArguments),
    /// Check the installation, and say how to mend what is wrong
    Doctor,
    /// Show or empty the disk cache
    #[command(subcommand)]
    Cache(cache::CacheAction),
    /// Print the variables that `run` sets, for a shell, a container or a CI job
    Env(env::EnvArguments),
    /// Print a completion script for a shell
    Completions { shell: clap_complete::Shell },
    /// One of the doctor's checks, in a process of its own
    #[command(hide = true)]
    Probe { probe: doctor::Probe },
}

fn main() -> ExitCode {
    let command = Arguments::parse().command;
    execute(command, &mut io::stdout()).unwrap_or_else(|error| {
        if error
            .downcast_ref()
            .is_none_or(|error: &io::Error| error.kind() != ErrorKind::BrokenPipe)
        {
            eprintln!("zeolite: {error:#}");
        }
        ExitCode::FAILURE
    })
}

fn execute(command: Command, out: &mut dyn Write) -> Result<ExitCode> {
    let (settings, complaints) = Settings::from_environment();
    if !complaints.is_empty() && !matches!(command, Command::Doctor) {
        bail!("{}", complaints.join("\n"));
    }
    if complaints.is_empty() {
        zeolite_settings::init_logging();
    }
    match command {
        Command::Run(arguments) => return run::run(arguments, &settings),
        Command::Doctor => return doctor::examine(&settings, &complaints, out),
        Command::Compile(arguments) => compile::compile(&arguments, &settings, out)?,
        Command::Info(arguments) => info::print(&arguments, &settings, out)?,
        Command::Cache(action) => cache::act(action, &settings, out)?,
        Command::Env(arguments) => env::print(&arguments, &settings, out)?,
        Command::Probe { probe } => writeln!(out, "{}", probe.run_here()?)?,
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Arguments::command(), "zeolite", &mut script);
            out.write_all(&script)?;
        }
    }
    Ok(ExitCode::SUCCESS)
}

/// Runs this program again, so that a driver's threads, descriptors and crashes stay out of this
/// process. Returns what it printed.
fn ask_self(
    prepare: impl FnOnce(&mut std::process::Command) -> &mut std::process::Command,
) -> Result<String> {
    let mut command = std::process::Command::new(std::env::current_exe()?);
    let output =
        prepare(&mut command).env_remove("ZEOLITE_TRACE").env_remove("ZEOLITE_STATS").output()?;
    let complaint = String::from_utf8_lossy(&output.stderr).replace("zeolite: ", "");
    match output.status.code() {
        Some(0) => Ok(String::from_utf8_lossy(&output.stdout).trim().into()),
        Some(_) => bail!("{}", complaint.trim()),
        None => bail!("it crashed with {}\n{}", output.status, complaint.trim()),
    }
}
