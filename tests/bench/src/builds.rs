//! The time and the memory that building a program takes.

use crate::launches::TINY;
use crate::measure::Clock;
use crate::process::{children, peak_mib, resident_mib};
use crate::record::{Better, Figure};
use crate::session::Session;
use crate::workloads::{Size, WORKLOADS, Workload};
use anyhow::Result;
use opencl3::kernel::create_program_kernels;

const DOZEN: &[Workload] = WORKLOADS.split_at(12).0;

/// Builds a program of a dozen kernels, and creates and runs them one after another.
pub fn first_results(session: &Session, cached: bool, resident_before: f64) -> Result<()> {
    let source: String = DOZEN.iter().map(|workload| workload.source).collect();
    // The smallest, so that running them takes next to nothing.
    let problems: Vec<_> = DOZEN.iter().map(|kernel| (kernel.problem)(Size::Simulator)).collect();
    let start = Clock::Wall.seconds()?;
    let (program, mut milliseconds) = (session.build(&source)?, Vec::new());
    for (workload, problem) in DOZEN.iter().zip(&problems) {
        let bound = session.bind(&program, workload.name, problem)?;
        bound.run(1)?;
        bound.output()?;
        milliseconds.push((Clock::Wall.seconds()? - start) * 1e3);
    }
    let state = if cached { "Warm" } else { "Cold" };
    for (end, index) in [("first result", 0), ("every result", DOZEN.len() - 1)] {
        let name = format!("{state} build to {end}");
        Figure::new(&name, milliseconds[index], "ms", Better::Lower).send();
    }
    if cached {
        Figure::new("Children after a warm build", children()?.len() as f64, "", Better::Neither)
            .send();
    } else {
        let added = resident_mib()? - resident_before;
        Figure::new("Application's added memory", added, "MiB", Better::Lower).send();
    }
    Ok(())
}

/// How the time and memory to build a program and create its kernels grow from 12 kernels to 120.
pub fn growth(session: &Session) -> Result<()> {
    session.build(TINY)?;
    let time = |copies: std::ops::Range<u32>| {
        let rename = |copy, Workload { name, source, .. }: &Workload| {
            source.replace(&format!("void {name}("), &format!("void {name}_{copy}("))
        };
        let source: String = copies
            .flat_map(|copy| DOZEN.iter().map(move |workload| rename(copy, workload)))
            .collect();
        Clock::Wall.time(|| Ok(create_program_kernels(&session.build(&source)?).map(drop)?))
    };
    let before = peak_mib()?;
    let (small_time, small_memory) = (time(0..1)?, peak_mib()? - before);
    let (large_time, large_memory) = (time(1..11)?, peak_mib()? - before);
    for (name, factor) in [
        ("Build time of ten times the code", large_time / small_time),
        ("Build memory of ten times the code", large_memory / small_memory),
    ] {
        Figure::new(name, factor, "×", Better::Neither).send();
    }
    Ok(())
}
