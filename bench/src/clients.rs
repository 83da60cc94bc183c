//! The benchmarks of other OpenCL programs.

use crate::record::{Better, Figure};
use crate::runtime::Run;
use anyhow::Result;
use std::io::ErrorKind;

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
        command: "clpeak --global-bandwidth",
        read: clpeak,
    },
    Client {
        figure: "clpeak float",
        unit: "GFLOP/s",
        command: "clpeak --compute-sp",
        read: clpeak,
    },
    Client {
        figure: "clpeak integer",
        unit: "GIOP/s",
        command: "clpeak --compute-integer",
        read: clpeak,
    },
    Client {
        figure: "CLBlast SGEMM",
        unit: "GFLOP/s",
        command: "clblast_client_xgemm -m 1024 -n 1024 -k 1024 -num_steps 0 -runs 4 -warm_up -clblas 0 -cblas 0 -q",
        read: clblast,
    },
    Client {
        figure: "hashcat MD5",
        unit: "MH/s",
        command: "hashcat -b -m 0 -D 1,2 --force --potfile-disable --backend-ignore-cuda --machine-readable --quiet",
        read: hashcat,
    },
];

/// The best of the vector widths, from lines such as `float4 : 12.3`.
fn clpeak(output: &str) -> Option<f64> {
    let rows = output.lines().filter_map(|line| line.trim().split_once(':'));
    let rates = rows.filter(|(label, _)| label.starts_with("float") || label.starts_with("int"));
    rates.filter_map(|(_, rate)| rate.trim().parse().ok()).reduce(f64::max)
}

/// A table with semicolons between its columns.
fn clblast(output: &str) -> Option<f64> {
    let mut rows = output.lines().skip_while(|line| !line.contains("GFLOPS_1"));
    let column = rows.next()?.split(';').position(|title| title.trim() == "GFLOPS_1")?;
    rows.next()?.split(';').nth(column)?.trim().parse().ok()
}

/// `device:mode:clock:memory clock:milliseconds:hashes per second`
fn hashcat(output: &str) -> Option<f64> {
    let line = output.lines().find(|line| line.starts_with("1:0:"))?;
    Some(line.rsplit(':').next()?.parse::<f64>().ok()? / 1e6)
}

pub fn run_all(run: &mut Run) -> Result<()> {
    for Client { figure, unit, command, read } in CLIENTS {
        let words: Vec<_> = command.split(' ').collect();
        match run.command(words[0]).args(&words[1..]).output() {
            Err(error) if error.kind() == ErrorKind::NotFound => {
                eprintln!("skipped {figure}: {} is not installed", words[0]);
            }
            output => match read(&String::from_utf8_lossy(&output?.stdout)) {
                Some(value) => run.add(Figure::new(figure, value, unit, Better::Higher)),
                None => run.fail(figure),
            },
        }
    }
    Ok(())
}
