//! The measuring process: its tasks, its clocks, and the timing of kernels.

use crate::digest::Output;
use crate::record::{Better, Figure};
use crate::scaling::{self, Shape};
use crate::session::{Bound, Session};
use crate::workloads::{Size, WORKLOADS};
use crate::{
    builds, chains, families, hand_written, images, launches, placement, process, rates, replay,
    sgemm,
};
use anyhow::{Context, Result};
use nix::time::ClockId;
use serde::{Deserialize, Serialize};
use std::time::{Duration, Instant};

#[derive(Clone, Copy, Debug, clap::ValueEnum, Serialize, Deserialize)]
pub enum Clock {
    Wall,
    /// The processor time of all the process's threads, for a CPU that other work shares.
    Process,
}

impl Clock {
    pub fn seconds(self) -> Result<f64> {
        let id = match self {
            Self::Wall => ClockId::CLOCK_MONOTONIC,
            Self::Process => ClockId::CLOCK_PROCESS_CPUTIME_ID,
        };
        Ok(Duration::from(id.now()?).as_secs_f64())
    }

    pub fn time(self, action: impl FnOnce() -> Result<()>) -> Result<f64> {
        let start = self.seconds()?;
        action()?;
        Ok(self.seconds()? - start)
    }

    /// The seconds per repetition of the fastest batch. A batch is long enough to hide the wait at
    /// its end, and batches go on long enough for clocks to rise and for background compiles.
    pub fn fastest(self, size: Size, mut repeat: impl FnMut(u32) -> Result<()>) -> Result<f64> {
        const BATCH_SECONDS: f64 = 0.005;
        let budget = size.time_budget();
        let once = Self::Wall.time(|| repeat(1))?;
        let count = (BATCH_SECONDS / once).clamp(1.0, 1000.0) as u32;
        let (start, mut best, mut batches) = (Instant::now(), f64::INFINITY, 0);
        while batches < 3 || start.elapsed() < budget {
            best = best.min(self.time(|| repeat(count))? / f64::from(count));
            batches += 1;
        }
        Ok(best)
    }
}

#[derive(Serialize, Deserialize)]
pub enum Task {
    Kernels(Vec<String>, Size, Clock),
    Styles(Vec<String>, Size, Clock),
    /// With the processor to compile for, as `-march` names it.
    HandWritten(Vec<String>, Size, Clock, String),
    Launches(Size),
    AllDevices(Size),
    FirstResults {
        cached: bool,
    },
    Growth,
    Scaling(Shape),
    Sgemm,
}

impl Task {
    pub fn perform(self) -> Result<()> {
        if let Self::HandWritten(names, size, clock, march) = &self {
            return names
                .iter()
                .try_for_each(|name| hand_written::measure(name, *size, *clock, march));
        }
        let resident_before = process::resident_mib()?;
        let session = Session::open(matches!(self, Self::AllDevices(_)))?;
        match self {
            Self::Kernels(names, size, clock) => {
                names.iter().try_for_each(|name| kernel(&session, name, size, clock))
            }
            Self::Styles(names, size, clock) => {
                names.iter().try_for_each(|name| families::measure(&session, name, size, clock))
            }
            Self::HandWritten(..) => unreachable!("it needs no session"),
            Self::Launches(size) => {
                launches::measure(&session, size)?;
                replay::measure(&session, size)?;
                images::measure(&session, size)?;
                chains::measure(&session, size)?;
                if !session.is_cpu {
                    placement::svm(&session, size)?;
                }
                rates::measure(&session, size)
            }
            Self::AllDevices(_) if session.is_cpu => Ok(()),
            Self::AllDevices(size) => placement::all_devices(&session, size),
            Self::FirstResults { cached } => {
                builds::first_results(&session, cached, resident_before)
            }
            Self::Growth => builds::growth(&session),
            Self::Scaling(shape) => scaling::measure(&session, shape),
            Self::Sgemm => sgemm::measure(&session),
        }
    }
}

fn kernel(session: &Session, name: &str, size: Size, clock: Clock) -> Result<()> {
    let workload =
        WORKLOADS.iter().find(|workload| workload.name == name).context("no such kernel")?;
    let program = session.build(workload.source)?;
    let mut bound = session.bind(&program, name, &(workload.problem)(size))?;
    let (seconds, output) = time_and_check(&mut bound, size, clock)?;
    let digest = output.digest(name)?;
    Figure { digest: Some(digest), ..Figure::new(name, seconds * 1e3, "ms", Better::Lower) }.send();
    Ok(())
}

/// The seconds per launch, and the first launch's output. A runtime may change to other code once
/// a kernel is hot, so a launch after the timed ones must give that output too.
pub fn time_and_check(bound: &mut Bound, size: Size, clock: Clock) -> Result<(f64, Output)> {
    bound.run(1)?;
    let first = bound.output()?;
    let seconds = clock.fastest(size, |count| bound.run(count))?;
    // On the simulator the last launch's instructions are counted, and a read may be a launch.
    if size != Size::Simulator {
        bound.clear_output()?;
        bound.run(1)?;
        first.confirm(&bound.output()?)?;
    }
    Ok((seconds, first))
}
