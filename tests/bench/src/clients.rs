//! The benchmarks of other OpenCL programs.

use crate::record::{Better, Figure};
use crate::runtime::Run;
use anyhow::Result;
use std::io::ErrorKind;
use std::path::Path;
use std::process::Command;

struct Client {
    figure: &'static str,
    unit: &'static str,
    command: &'static str,
    read: fn(&str) -> Option<f64>,
}

const CLIENTS: &[Client] = &[
    Client {
        figure: "clpeak bandwidth",
        unit: "GB/s",
        command: "clpeak -p 0 -d 0 --global-bandwidth",
        read: clpeak,
    },
    Client {
        figure: "clpeak float",
        unit: "GFLOP/s",
        command: "clpeak -p 0 -d 0 --compute-sp",
        read: clpeak,
    },
    Client {
        figure: "clpeak integer",
        unit: "GIOP/s",
        command: "clpeak -p 0 -d 0 --compute-integer",
        read: clpeak,
    },
    Client {
        figure: "hashcat MD5",
        unit: "MH/s",
        command: "hashcat -b -m 0 -D 1,2 -d 1 --force --potfile-disable --backend-ignore-cuda --machine-readable --quiet",
        read: hashcat,
    },
];

/// The best of the vector widths, from lines such as `float4 : 12.3`.
fn clpeak(output: &str) -> Option<f64> {
    let rows = output.lines().filter_map(|line| line.trim().split_once(':'));
    let rates = rows.filter(|(label, _)| label.starts_with("float") || label.starts_with("int"));
    rates.filter_map(|(_, rate)| rate.trim().parse().ok()).reduce(f64::max)
}

/// `device:mode:clock:memory clock:milliseconds:hashes per second`
fn hashcat(output: &str) -> Option<f64> {
    let line = output.lines().find(|line| line.starts_with("1:0:"))?;
    Some(line.rsplit(':').next()?.parse::<f64>().ok()? / 1e6)
}

const DPNP_OPERATIONS: [&str; 5] = ["arithmetic", "strided", "sum", "cumsum", "sort"];

/// `python` has dpnp installed.
pub fn run_all(run: &mut Run, python: Option<&Path>) -> Result<()> {
    for &Client { figure, unit, command, read } in CLIENTS {
        let words: Vec<_> = command.split(' ').collect();
        let mut command = run.command(words[0]);
        measure(
            run,
            command.args(&words[1..]),
            Figure::new(figure, 0.0, unit, Better::Higher),
            read,
        )?;
    }
    run.sgemm()?;
    let Some(python) = python else {
        eprintln!("skipped dpnp: no --python was given");
        return Ok(());
    };
    for operation in DPNP_OPERATIONS {
        let mut command = run.command(python);
        command.args(["-c", include_str!("../dpnp_operation.py"), operation]);
        let figure = Figure::new(&format!("dpnp {operation}"), 0.0, "ms", Better::Lower);
        measure(run, &mut command, figure, |output| output.trim().parse().ok())?;
    }
    Ok(())
}

/// Fills in the figure's value from what the command prints.
fn measure(
    run: &mut Run,
    command: &mut Command,
    figure: Figure,
    read: fn(&str) -> Option<f64>,
) -> Result<()> {
    match command.output() {
        Err(error) if error.kind() == ErrorKind::NotFound => {
            eprintln!(
                "skipped {}: {} is not installed",
                figure.name,
                command.get_program().display()
            );
        }
        output => {
            let output = output?;
            let value = read(&String::from_utf8_lossy(&output.stdout));
            // A client may print its figure and then crash.
            if value.is_none() || !output.status.success() {
                run.fail(&figure.name);
            }
            if let Some(value) = value {
                run.add(Figure { value, ..figure });
            }
        }
    }
    Ok(())
}
