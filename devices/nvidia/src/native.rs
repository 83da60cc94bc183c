//! The operations that the device makes for itself.

use crate::cuda::{CudaHandle, call};
use crate::gpu::Current;
use crate::graph::Graph;
use crate::stream::SyncPoint;
use std::ops::Range;
use std::sync::Arc;
use zeolite_hal::{Operation, Result};

pub enum Native {
    Wait(SyncPoint),
    Graph(Graph),
    /// Moves managed memory to the GPU.
    Prefetch(Range<u64>),
}

impl Native {
    pub fn of(operation: &Operation) -> Option<&Self> {
        let Operation::Native(native) = operation else { return None };
        native.downcast_ref()
    }

    /// # Safety
    /// The memory that it reaches is valid, and it is kept, until it has finished.
    pub unsafe fn start(&self, cuda: &Current, stream: CudaHandle) -> Result<()> {
        // SAFETY: `self` keeps its event or graph alive, and the caller the memory.
        unsafe {
            match self {
                Self::Wait(point) => call!(cuda, cuStreamWaitEvent(stream, point.event(), 0)),
                Self::Graph(graph) => graph.start(cuda, stream),
                Self::Prefetch(Range { start, end }) => {
                    call!(cuda, cuMemPrefetchAsync(*start, end - start, cuda.gpu.device, stream))
                }
            }
        }
    }
}

impl From<Native> for Operation {
    fn from(native: Native) -> Self {
        Self::Native(Arc::new(native))
    }
}
