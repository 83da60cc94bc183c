//! The processor time that building hashcat's large kernels takes.
//!
//! hashcat cracks each mode's example from one candidate, with no self-test and no tuning. It does
//! so twice, and the second run finds the kernels in its cache. The difference is the build.

use crate::process::run_with_descendants;
use crate::record::{Better, Figure};
use crate::runtime::Run;
use anyhow::{Context, Result};
use std::io::ErrorKind;
use std::process::{Command, Stdio};

/// With `-O`, hashcat takes the optimised kernels, which only the first mode has.
const MODES: [&str; 5] = ["1800", "1800 -O", "8900", "13400", "22000"];
/// A mode with small kernels. It builds the programs that all modes share.
const FIRST_MODE: &str = "500";
const OPTIONS: &str = "-a 3 -n 1 -T 1 -D 1,2 -d 1 --force --self-test-disable --quiet \
    --potfile-disable --restore-disable --logfile-disable --backend-ignore-cuda";

pub fn run_all(run: &mut Run) -> Result<()> {
    let version = Command::new("hashcat").arg("--version").output();
    if version.is_err_and(|error| error.kind() == ErrorKind::NotFound) {
        eprintln!("skipped hashcat's builds: hashcat is not installed");
        return Ok(());
    }
    run.empty_caches()?;
    crack(run, FIRST_MODE)?;
    for mode in MODES {
        let name = format!("hashcat {mode} build");
        match crack(run, mode)?.zip(crack(run, mode)?) {
            Some((cold, warm)) => run.add(Figure::new(&name, cold - warm, "CPU s", Better::Lower)),
            None => run.fail(&name),
        }
    }
    Ok(())
}

/// The processor seconds, if the password was found.
fn crack(run: &Run, mode: &str) -> Result<Option<f64>> {
    let hashcat = || {
        let mut command = run.command("hashcat");
        command.arg("-m").args(mode.split(' '));
        // Otherwise it refuses to run beside another hashcat.
        command.arg(format!("--session=zeolite-bench-{}", std::process::id()));
        command
    };
    let info = hashcat().args(["--hash-info", "--machine-readable", "--quiet"]).output()?;
    let info: serde_json::Value = serde_json::from_slice(&info.stdout)?;
    let number = mode.trim_end_matches(" -O");
    let example = |key| info[number][key].as_str().context("hashcat has no example");
    let mut command = hashcat();
    command.args(OPTIONS.split(' ')).args([example("example_hash")?, example("example_pass")?]);
    let (status, seconds) = run_with_descendants(command.stdout(Stdio::null()))?;
    Ok(status.success().then_some(seconds))
}
