//! What a runtime costs apart from its kernels.

use crate::digest::Check;
use crate::measure::Clock;
use crate::record::{Better, Figure};
use crate::session::Session;
use crate::workloads::{Argument, Problem, Size, WORKLOADS, Workload};
use anyhow::{Context, Result};
use opencl3::kernel::create_program_kernels;
use std::time::Duration;

const TINY: &str = "kernel void tiny(global int *out) { out[get_global_id(0)] = 1; }";
const LONG: &str = "kernel void chain(global uint *out, int turns) {
    uint x = out[0];
    for (int i = 0; i < turns; i++) x = x * x + i;
    out[0] = x;
}";
const DOZEN: &[Workload] = WORKLOADS.split_at(12).0;

pub fn resident_mib() -> Result<f64> {
    status_mib("self", "VmRSS:")
}

fn status_mib(process: &str, field: &str) -> Result<f64> {
    let status = std::fs::read_to_string(format!("/proc/{process}/status"))?;
    let line = status.lines().find_map(|line| line.strip_prefix(field)).context("no such field")?;
    Ok(line.trim_end_matches("kB").trim().parse::<f64>()? / 1024.0)
}

fn child_processes() -> Result<Vec<String>> {
    let threads = std::fs::read_dir("/proc/self/task")?.flatten();
    let lists = threads.flat_map(|thread| std::fs::read_to_string(thread.path().join("children")));
    Ok(lists.collect::<String>().split_whitespace().map(String::from).collect())
}

/// Of this process and its children together.
fn peak_mib() -> Result<f64> {
    let children = child_processes()?;
    children.iter().map(String::as_str).chain(["self"]).map(|id| status_mib(id, "VmHWM:")).sum()
}

fn busy_cores(action: impl FnOnce() -> Result<()>) -> Result<f64> {
    let start = Clock::Wall.seconds()?;
    Ok(Clock::Process.time(action)? / (Clock::Wall.seconds()? - start))
}

pub fn launches(session: &Session, size: Size) -> Result<()> {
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
    rates(session, size)
}

/// Bytes read and written per second.
fn rates(session: &Session, size: Size) -> Result<()> {
    let bytes = 4 * size.stream();
    let report = |name, arrays: usize, seconds: f64| {
        Figure::new(name, (arrays * bytes) as f64 / seconds / 1e9, "GB/s", Better::Higher).send();
        arrays as f64 / seconds
    };
    let contents = vec![1; bytes];
    let (from, mut to) = (session.buffer(&contents)?, session.buffer(&contents)?);
    let copy = Clock::Wall.fastest(size, |count| {
        for _ in 0..count {
            // SAFETY: both buffers hold `bytes` bytes.
            unsafe { session.queue.enqueue_copy_buffer(&from, &mut to, 0, 0, bytes, &[]) }?;
        }
        Ok(session.queue.finish()?)
    })?;
    let mut copy_rate = report("Buffer copy", 2, copy);
    if session.is_cpu {
        copy_rate = copy_rate.max(2.0 / host_copy(&contents, size)?);
    }
    let triad = &WORKLOADS[0];
    let mut problem = (triad.problem)(size);
    let in_vectors = triad.source.replace("float *", "float4 *");
    let mut best_rate = 0.0f64;
    for (name, source, width) in
        [("Streaming kernel", triad.source, 1), ("Streaming kernel, float4", &in_vectors, 4)]
    {
        problem.grid = vec![size.stream() / width];
        let bound = session.bind(&session.build(source)?, triad.name, &problem)?;
        bound.run(1)?;
        best_rate =
            best_rate.max(report(name, 3, Clock::Wall.fastest(size, |count| bound.run(count))?));
    }
    Figure::new(
        "Best streaming over copy rate",
        100.0 * best_rate / copy_rate,
        "%",
        Better::Neither,
    )
    .send();
    Ok(())
}

/// The seconds that `memcpy` takes on all cores.
fn host_copy(from: &[u8], size: Size) -> Result<f64> {
    let mut to = from.to_vec();
    let share = from.len().div_ceil(std::thread::available_parallelism()?.get());
    Clock::Wall.fastest(size, |count| {
        std::thread::scope(|scope| {
            for (to, from) in to.chunks_mut(share).zip(from.chunks(share)) {
                let copy = move |_| std::hint::black_box(&mut *to).copy_from_slice(from);
                scope.spawn(move || (0..count).for_each(copy));
            }
        });
        Ok(())
    })
}

pub fn first_result(session: &Session, cached: bool, resident_before: f64) -> Result<()> {
    let source: String = DOZEN.iter().map(|workload| workload.source).collect();
    let (n, input) = (256, || Argument::Input(vec![0; 1024]));
    let arguments = vec![
        Argument::Output(4 * n, Check::F32),
        input(),
        input(),
        Argument::Float(1.0),
        Argument::Int(n),
    ];
    let problem = Problem { grid: vec![n], arguments };
    let start = Clock::Wall.seconds()?;
    let bound = session.bind(&session.build(&source)?, DOZEN[0].name, &problem)?;
    bound.run(1)?;
    bound.digest()?;
    let milliseconds = (Clock::Wall.seconds()? - start) * 1e3;
    if cached {
        Figure::new("Warm build to first result", milliseconds, "ms", Better::Lower).send();
        Figure::new(
            "Children after a warm build",
            child_processes()?.len() as f64,
            "",
            Better::Neither,
        )
        .send();
    } else {
        Figure::new("Cold build to first result", milliseconds, "ms", Better::Lower).send();
        Figure::new("Memory added", resident_mib()? - resident_before, "MiB", Better::Lower).send();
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
