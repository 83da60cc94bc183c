//! How fast copies and a streaming kernel move memory, counting bytes both read and written.

use crate::measure::{Clock, time_and_check};
use crate::record::{Better, Figure};
use crate::session::Session;
use crate::workloads::{Size, WORKLOADS};
use anyhow::{Result, ensure};

pub fn measure(session: &Session, size: Size) -> Result<()> {
    let bytes = 4 * size.stream();
    let rate = |arrays: usize, seconds: f64| (arrays * bytes) as f64 / seconds / 1e9;

    let contents = vec![1; bytes];
    let mut best_copy = rate(2, buffer_copy(session, &contents, size)?);
    Figure::new("Buffer copy", best_copy, "GB/s", Better::Higher).send();
    if session.is_cpu {
        best_copy = best_copy.max(rate(2, host_copy(&contents, size)?));
    }

    let triad = &WORKLOADS[0];
    let mut problem = (triad.problem)(size);
    let in_vectors = triad.source.replace("float *", "float4 *");
    let mut best_streaming = 0.0f64;
    for (name, source, width) in
        [("Streaming kernel", triad.source, 1), ("Streaming kernel, float4", &in_vectors, 4)]
    {
        problem.grid = vec![size.stream() / width];
        let mut bound = session.bind(&session.build(source)?, triad.name, &problem)?;
        let (seconds, _) = time_and_check(&mut bound, size, Clock::Wall)?;
        Figure::new(name, rate(3, seconds), "GB/s", Better::Higher).send();
        best_streaming = best_streaming.max(rate(3, seconds));
    }
    let percent = 100.0 * best_streaming / best_copy;
    Figure::new("Best streaming over copy rate", percent, "%", Better::Neither).send();
    Ok(())
}

/// The seconds that the runtime takes to copy one buffer to another.
fn buffer_copy(session: &Session, contents: &[u8], size: Size) -> Result<f64> {
    let bytes = contents.len();
    let (from, mut to) = (session.buffer(contents)?, session.buffer(&vec![0; bytes])?);
    let seconds = Clock::Wall.fastest(size, |count| {
        for _ in 0..count {
            // SAFETY: both buffers hold `bytes` bytes.
            unsafe { session.queue.enqueue_copy_buffer(&from, &mut to, 0, 0, bytes, &[]) }?;
        }
        Ok(session.queue.finish()?)
    })?;
    ensure!(session.read(&to)? == contents, "the copy differs from its source");
    Ok(seconds)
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
