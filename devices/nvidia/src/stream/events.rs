//! A stream's CUDA events, and the times that they stand for.

use crate::cuda::{self, CudaHandle, CudaStatus, call, fetch};
use crate::gpu::Current;
use zeolite_hal::{Result, Span};
use zeolite_process::host_clock;

/// CUDA measures in `f32` milliseconds, which over a longer time would lose microseconds.
const MAX_ANCHOR_AGE: u64 = 4_000_000_000;

/// A recorded event, to be given back to the [`CudaEvents`] that made it.
pub struct CudaEvent {
    handle: CudaHandle,
    is_timed: bool,
}

impl CudaEvent {
    /// `None` while the stream has not got this far.
    pub fn outcome(&self, cuda: &Current) -> Option<Result<()>> {
        // SAFETY: the event lives as long as its stream.
        let status = unsafe { (cuda.cuEventQuery)(self.handle) };
        (status != CudaStatus::NOT_READY).then(|| cuda.check(status, "cuEventQuery"))
    }

    fn nanoseconds_since(&self, earlier: &Self, cuda: &Current) -> Result<u64> {
        // SAFETY: both events live as long as their stream.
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

#[derive(Default)]
pub struct CudaEvents {
    all: Vec<CudaHandle>,
    /// Untimed ones, which cost the GPU less, and timed ones.
    spare: [Vec<CudaHandle>; 2],
    /// The start of the last timed operation, and the span that was reported for it.
    anchor: Option<(CudaEvent, Span)>,
}

impl CudaEvents {
    pub fn record(
        &mut self,
        cuda: &Current,
        stream: CudaHandle,
        is_timed: bool,
    ) -> Result<CudaEvent> {
        let spare = &mut self.spare[usize::from(is_timed)];
        // SAFETY: the stream is live, and so is each spare event.
        unsafe {
            let handle = match spare.pop() {
                Some(handle) => handle,
                None => {
                    let flags = if is_timed { 0 } else { cuda::EVENT_DISABLE_TIMING };
                    *self.all.push_mut(fetch!(cuda, cuEventCreate(flags))?)
                }
            };
            call!(cuda, cuEventRecord(handle, stream)).map(|()| CudaEvent { handle, is_timed })
        }
    }

    pub fn recycle(&mut self, event: CudaEvent) {
        self.spare[usize::from(event.is_timed)].push(event.handle);
    }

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
            self.recycle(event);
        }
        let begin = guess.min(latest).max(earliest);
        let span = Span { start: begin, end: begin + duration };
        self.anchor = Some((start.event, span));
        Ok(span)
    }

    pub fn destroy(&mut self, cuda: &Current) -> Result<()> {
        // SAFETY: the stream is over, so nothing uses its events.
        self.all.drain(..).try_for_each(|event| unsafe { call!(cuda, cuEventDestroy_v2(event)) })
    }
}
