//! What a launch costs, and how busy a runtime keeps the processor meanwhile.

use crate::digest::Check;
use crate::measure::Clock;
use crate::record::{Better, Figure};
use crate::session::Session;
use crate::workloads::{Argument, Problem, Size};
use anyhow::Result;
use std::time::Duration;

pub const TINY: &str = "kernel void tiny(global int *out) { out[get_global_id(0)] = 1; }";
const LONG: &str = "kernel void chain(global uint *out, int turns) {
    uint x = out[0];
    for (int i = 0; i < turns; i++) x = x * x + i;
    out[0] = x;
}";

fn busy_cores(action: impl FnOnce() -> Result<()>) -> Result<f64> {
    let start = Clock::Wall.seconds()?;
    Ok(Clock::Process.time(action)? / (Clock::Wall.seconds()? - start))
}

pub fn measure(session: &Session, size: Size) -> Result<()> {
    let problem = Problem { grid: vec![64], arguments: vec![Argument::Output(256, Check::Exact)] };
    let tiny = session.bind(&session.build(TINY)?, "tiny", &problem)?;
    tiny.run(1)?;
    let round_trip = Clock::Wall.fastest(size, |count| (0..count).try_for_each(|_| tiny.run(1)))?;
    Figure::new("Launch and wait", round_trip * 1e6, "µs", Better::Lower).send();
    let queued = Clock::Wall.fastest(size, |count| tiny.run(count * 100))? / 100.0;
    Figure::new("Queued launch", queued * 1e6, "µs", Better::Lower).send();

    let idle = busy_cores(|| {
        std::thread::sleep(Duration::from_millis(300));
        Ok(())
    })?;
    Figure::new("Busy while idle", idle, "cores", Better::Neither).send();
    let turns = Argument::Int(if session.is_cpu { 200_000_000 } else { 50_000_000 });
    let problem =
        Problem { grid: vec![1], arguments: vec![Argument::Output(4, Check::Exact), turns] };
    let chain = session.bind(&session.build(LONG)?, "chain", &problem)?;
    chain.run(1)?;
    let waiting = busy_cores(|| chain.run(1))?;
    Figure::new("Busy while one work-item runs", waiting, "cores", Better::Neither).send();
    Ok(())
}
