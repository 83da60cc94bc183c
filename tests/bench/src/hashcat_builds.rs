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

/// Each row's name, and the mode with its options.
const MODES: [(&str, &str); 5] = [
    ("1800", "1800"),
    // The other modes have no optimised kernels.
    ("1800 -O", "1800 -O"),
    ("8900", "8900"),
    ("13400", "13400"),
    // With the width that it prefers, Intel's runtime crashes in this mode's kernels.
    ("22000", "22000 --backend-vector-width 1"),
];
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
    for (name, mode) in MODES {
        let name = format!("hashcat {name} build");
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
    let number = mode.split_once(' ').map_or(mode, |(number, _)| number);
    let example = |key| info[number][key].as_str().context("hashcat has no example");
    let mut command = hashcat();
    command.args(OPTIONS.split(' ')).args([example("example_hash")?, example("example_pass")?]);
    let (status, seconds) = run_with_descendants(command.stdout(Stdio::null()))?;
    Ok(status.success().then_some(seconds))
}
