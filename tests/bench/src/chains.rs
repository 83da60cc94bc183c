//! What a small kernel costs when each waits for the event of the one before.

use crate::digest::Check;
use crate::measure::Clock;
use crate::record::{Better, Figure};
use crate::session::{Bound, Session};
use crate::workloads::{Argument, Problem, Size};
use anyhow::Result;
use opencl3::command_queue::CommandQueue;
use opencl3::event::Event;
use std::ptr::null;

const LINKS: u32 = 200;
const ITEMS: usize = 1024;

/// A small kernel whose output tells how often it has run.
pub fn bind_advance(session: &Session, items: usize) -> Result<Bound<'_>> {
    const SOURCE: &str = "kernel void advance(global uint *x) { x[get_global_id(0)] = 3 * x[get_global_id(0)] + 1; }";
    let arguments = vec![Argument::Output(4 * items, Check::Exact)];
    session.bind(&session.build(SOURCE)?, "advance", &Problem { grid: vec![items], arguments })
}

pub fn measure(session: &Session, size: Size) -> Result<()> {
    let mut bound = bind_advance(session, ITEMS)?;
    let (kernel, other) = (bound.kernel.get(), CommandQueue::create_default(&session.context, 0)?);
    for (name, queues) in [
        ("Chained launch, one queue", [&session.queue; 2]),
        ("Chained launch, two queues", [&session.queue, &other]),
    ] {
        let run = |chains: u32| {
            let mut last: Option<Event> = None;
            for queue in queues.iter().cycle().take((chains * LINKS) as usize) {
                let wait = last.as_ref().map(Event::get);
                // SAFETY: the kernel's argument is set, and its buffer has an element for each item.
                last = Some(unsafe {
                    queue.enqueue_nd_range_kernel(kernel, 1, null(), &ITEMS, &256, wait.as_slice())
                }?);
            }
            queues.iter().try_for_each(|queue| queue.flush())?;
            Ok(queues.iter().try_for_each(|queue| queue.finish())?)
        };
        let seconds = Clock::Wall.fastest(size, run)? / f64::from(LINKS);
        bound.clear_output()?;
        run(1)?;
        Figure {
            digest: Some(bound.output()?.digest(name)?),
            ..Figure::new(name, seconds * 1e6, "µs", Better::Lower)
        }
        .send();
    }
    Ok(())
}
