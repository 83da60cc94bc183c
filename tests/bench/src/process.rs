//! The memory and the children of the measuring process.

use anyhow::{Context, Result};

pub fn resident_mib() -> Result<f64> {
    status_mib("self", "VmRSS:")
}

fn status_mib(process: &str, field: &str) -> Result<f64> {
    let status = std::fs::read_to_string(format!("/proc/{process}/status"))?;
    let line = status.lines().find_map(|line| line.strip_prefix(field)).context("no such field")?;
    Ok(line.trim_end_matches("kB").trim().parse::<f64>()? / 1024.0)
}

pub fn children() -> Result<Vec<String>> {
    let threads = std::fs::read_dir("/proc/self/task")?.flatten();
    let lists = threads.flat_map(|thread| std::fs::read_to_string(thread.path().join("children")));
    Ok(lists.collect::<String>().split_whitespace().map(String::from).collect())
}

/// Of this process and its children together.
pub fn peak_mib() -> Result<f64> {
    let children = children()?;
    children.iter().map(String::as_str).chain(["self"]).map(|id| status_mib(id, "VmHWM:")).sum()
}
