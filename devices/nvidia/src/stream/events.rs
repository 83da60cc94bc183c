//! CUDA's events, and the times that they stand for.

use crate::cuda::{self, CudaHandle, CudaStatus, call, fetch};
use crate::gpu::Current;
use std::sync::{Arc, Mutex};
use zeolite_hal::{Result, Span};
use zeolite_process::{host_clock, lock};

/// CUDA measures in `f32` milliseconds, which over a longer time would lose microseconds.
const MAX_ANCHOR_AGE: u64 = 4_000_000_000;

/// The spare events of one GPU: untimed ones, which cost it less, and timed ones.
#[derive(Default)]
pub struct EventPool(Mutex<[Vec<CudaHandle>; 2]>);

/// A recorded event. It goes back to its pool when it is dropped.
pub struct CudaEvent {
    pub handle: CudaHandle,
    is_timed: bool,
    pool: Arc<EventPool>,
}

impl EventPool {
    pub fn record(
        self: &Arc<Self>,
        cuda: &Current,
        stream: CudaHandle,
        is_timed: bool,
    ) -> Result<CudaEvent> {
        let spare = lock(&self.0)[usize::from(is_timed)].pop();
        let flags = if is_timed { 0 } else { cuda::EVENT_DISABLE_TIMING };
        // SAFETY: the stream is live, and events are never destroyed.
        unsafe {
            let handle = spare.map_or_else(|| fetch!(cuda, cuEventCreate(flags)), Ok)?;
            let event = CudaEvent { handle, is_timed, pool: self.clone() };
            call!(cuda, cuEventRecord(handle, stream)).map(|()| event)
        }
    }
}

impl Drop for CudaEvent {
    fn drop(&mut self) {
        lock(&self.pool.0)[usize::from(self.is_timed)].push(self.handle);
    }
}

impl CudaEvent {
    /// `None` while the stream has not got this far.
    pub fn outcome(&self, cuda: &Current) -> Option<Result<()>> {
        // SAFETY: events are never destroyed.
        let status = unsafe { (cuda.cuEventQuery)(self.handle) };
        (status != CudaStatus::NOT_READY).then(|| cuda.check(status, "cuEventQuery"))
    }

    fn nanoseconds_since(&self, earlier: &Self, cuda: &Current) -> Result<u64> {
        // SAFETY: events are never destroyed.
        let milliseconds: f32 =
            unsafe { fetch!(cuda, cuEventElapsedTime(earlier.handle, self.handle)) }?;
        Ok((f64::from(milliseconds) * 1e6) as u64)
    }
}

/// The start of a timed operation.
pub struct Start {
    pub event: CudaEvent,
    /// The host's time just before.
    pub issued: u64,
    /// Nothing was ahead of it in the stream.
    pub was_first: bool,
}

/// Puts one stream's operations on the host's clock.
#[derive(Default)]
pub struct StreamClock {
    /// The start of the last timed operation, and the span that was reported for it.
    anchor: Option<(CudaEvent, Span)>,
}

impl StreamClock {
    /// CUDA only gives the time between events. So each start is placed by its distance from the
    /// last, and held between the host's times of issue and of completion, which bounds the drift.
    pub fn span(&mut self, cuda: &Current, start: Start, end: &CudaEvent) -> Result<Span> {
        let duration = end.nanoseconds_since(&start.event, cuda)?;
        let latest = host_clock().saturating_sub(duration);
        let (mut guess, mut earliest) = (if start.was_first { 0 } else { latest }, start.issued);
        if let Some((event, last)) = self.anchor.take() {
            let distance = start.event.nanoseconds_since(&event, cuda)?;
            if distance < MAX_ANCHOR_AGE {
                guess = last.start + distance;
            }
            earliest = earliest.max(last.end);
        }
        let begin = guess.min(latest).max(earliest);
        let span = Span { start: begin, end: begin + duration };
        self.anchor = Some((start.event, span));
        Ok(span)
    }
}
