//! In-order streams of operations.

use crate::{Error, Launch, Result};
use std::any::Any;
use std::sync::Arc;
use std::time::Instant;

/// Runs operations one after another; each sees all that the earlier ones wrote. Streams wait for
/// each other only at [sync points](Stream::sync_point). The driver drops a stream only after all
/// its completions have been called, but possibly from inside the last one.
pub trait Stream: Send + Sync {
    /// Queues an operation, which then finishes with no further call. The driver never calls this
    /// on one stream from two threads at once, nor from inside itself.
    ///
    /// If the stream is idle and the operation is sure to be brief, the device may run it, and its
    /// completion, before it returns. It may also call the completions of earlier operations.
    ///
    /// # Safety
    /// The memory that the operation names, or that its kernel reaches, is valid until `done` is
    /// called.
    unsafe fn submit(&self, work: Work);

    /// Why the operation that was just submitted could not start, if that is known and its
    /// completion is still to be called. The completion is then told of no failure.
    fn take_submit_error(&self) -> Option<Error> {
        None
    }

    fn has_sync_points(&self) -> bool {
        false
    }

    /// An operation with which another stream of this device waits, without the host, for the
    /// watched work with this ticket. Its completion is called after that work's. With `None`, the
    /// driver does the waiting.
    fn sync_point(&self, _ticket: u64) -> Option<Operation> {
        None
    }

    /// Gives a waiting thread to the stream, to run its work or watch the hardware and call
    /// completions. Several threads may do so at once.
    ///
    /// Returns once `is_over` holds, `deadline` has passed, or the thread is of no more use; the
    /// driver then puts it to sleep, so any spinning before that belongs here. With a deadline,
    /// start nothing that might not end soon. A deadline in the past asks for one cheap poll.
    fn make_progress(&self, is_over: &dyn Fn() -> bool, deadline: Option<Instant>);
}

pub struct Work {
    pub operation: Operation,
    /// The driver's number for it. Those of one stream never fall, and no two watched works share one.
    pub ticket: u64,
    /// Measure the [`Span`]; otherwise it may be zero.
    pub timed: bool,
    /// Something waits for this very operation. Otherwise `done` may be put off until operations
    /// that are submitted before the next [`Stream::make_progress`] have finished too.
    pub watched: bool,
    pub done: Completion,
}

/// Called once, also after a failure, when the host can see all that the operation wrote.
///
/// A stream calls its completions in order, one at a time, on any thread, and **with no lock held**:
/// a completion may submit to any stream, this one included. It never waits for a stream.
pub type Completion = Box<dyn FnOnce(Result<Span>) + Send>;

/// When an operation ran, on the clock of [`Device::now`](crate::Device::now).
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Span {
    pub start: u64,
    pub end: u64,
}

/// No operation is empty. Copies and fills may name any host memory, mapped or not.
#[derive(Clone)]
pub enum Operation {
    /// Does nothing, in its turn.
    Marker,
    /// Boxed, since an operation is moved many times on its way.
    Launch(Box<Launch>),
    Copy(Transfer),
    /// Repeats `pattern`, whose length is a power of two up to [`MAX_PATTERN_BYTES`], from `to`.
    /// The last repeat may be cut short, and `to` may have any alignment.
    Fill {
        to: u64,
        size: u64,
        pattern: Arc<[u8]>,
    },
    /// What this device has made itself: a sync point, a batch or a prefetch.
    Native(Arc<dyn Any + Send + Sync>),
}

pub const MAX_PATTERN_BYTES: usize = 128;

/// A copy of a box of bytes between places that do not overlap.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Transfer {
    pub to: Pitched,
    pub from: Pitched,
    /// Bytes per row, rows per slice, and slices.
    pub extent: [u64; 3],
}

/// The first byte of a box, and the distances between its rows and slices.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Pitched {
    pub address: u64,
    pub row_pitch: u64,
    pub slice_pitch: u64,
}

impl Transfer {
    pub fn linear(to: u64, from: u64, size: u64) -> Self {
        let place = |address| Pitched { address, row_pitch: size, slice_pitch: size };
        Self { to: place(to), from: place(from), extent: [size, 1, 1] }
    }

    pub fn bytes(&self) -> u64 {
        self.extent.iter().product()
    }

    pub fn row_count(&self) -> u64 {
        self.extent[1] * self.extent[2]
    }

    /// The destination and source addresses of a row; rows are numbered through all slices.
    pub fn row(&self, index: u64) -> (u64, u64) {
        let (slice, row) = (index / self.extent[1], index % self.extent[1]);
        let start = |p: Pitched| p.address + slice * p.slice_pitch + row * p.row_pitch;
        (start(self.to), start(self.from))
    }
}
