//! Waits between the streams of one GPU, which stay on the GPU.
//!
//! The host must still see the awaited work end first. So a wait is complete only after that work's
//! completion has been called, and the thread that finds it waiting sees to the other stream.

use super::events::CudaEvent;
use super::{Issued, Shared, TimeBudget};
use crate::cuda::CudaHandle;
use crate::native::Native;
use std::sync::Arc;
use std::sync::atomic::Ordering;
use zeolite_process::lock;

/// The end of one operation of a stream.
#[derive(Clone)]
pub struct SyncPoint {
    stream: Arc<Shared>,
    number: u64,
    event: Arc<CudaEvent>,
}

impl Shared {
    pub(super) fn sync_point(self: &Arc<Self>, ticket: u64) -> Option<SyncPoint> {
        let state = lock(&self.state);
        // The waiting stream would read pageable memory at once, before the host has done its part.
        if state.may_wait || state.staging.is_in_use() {
            return None;
        }
        let first = state.in_flight.partition_point(|issued| issued.work.ticket < ticket);
        let mut own = state.in_flight.range(first..).take_while(|it| it.work.ticket == ticket);
        let issued = own.find(|issued| issued.work.watched)?;
        Some(SyncPoint { stream: self.clone(), number: issued.number, event: issued.end.clone()? })
    }
}

impl Issued {
    /// The point that this waits for, unless its completion has been called.
    pub(super) fn blocker(&self) -> Option<&SyncPoint> {
        match Native::of(&self.work.operation) {
            Some(Native::Wait(point)) if !point.is_complete() => Some(point),
            _ => None,
        }
    }
}

impl SyncPoint {
    pub fn event(&self) -> CudaHandle {
        self.event.handle
    }

    fn is_complete(&self) -> bool {
        self.stream.completed.load(Ordering::Acquire) >= self.number
    }

    /// For when the GPU has passed the point. Returns whether it is complete now.
    pub(super) fn try_to_complete(&self) -> bool {
        self.stream.finished.fetch_max(self.number, Ordering::Relaxed);
        drop(self.stream.advance(lock(&self.stream.state), TimeBudget::Brief));
        self.is_complete()
    }
}
