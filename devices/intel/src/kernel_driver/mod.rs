//! What this device needs from Linux's driver for it.

mod i915;

use kmd_abi::{Errno, Node};
use std::ops::Range;
use std::sync::Arc;
use zeolite_hal::{Error, Result};

pub use kmd_abi::i915::{Batch, Binding};

/// What a driver reports of its GPU.
pub struct Hardware {
    pub device_id: u32,
    /// One more than the number of the last.
    pub slices: u32,
    pub subslices: u32,
    pub execution_units: u32,
    pub ticks_per_second: u64,
}

pub trait KernelDriver: Send + Sync {
    /// An error says what is missing.
    fn hardware(&self) -> std::result::Result<Hardware, String>;

    /// The GPU's clock.
    fn ticks(&self) -> Result<u64>;

    /// Makes a buffer of whole host pages, and returns its handle.
    fn wrap_host_pages(&self, pages: Range<u64>) -> Result<u32>;

    /// Whether a batch could bind this buffer of host pages now.
    fn can_bind(&self, handle: u32) -> bool;

    /// The GPU keeps the pages for as long as a batch uses them.
    fn close(&self, handle: u32);

    fn create_context(self: Arc<Self>) -> Result<Box<dyn Context>>;
}

/// Runs batches in order, in an address space of its own.
pub trait Context: Send {
    /// Queues a batch that sees its own buffer and the `others`.
    ///
    /// # Safety
    /// The GPU may read and write all bound pages until the batch has ended.
    unsafe fn submit(&mut self, batch: Batch, others: &[Binding]) -> Result<()>;

    /// Returns when the batch has ended, in whatever way.
    fn wait(&self, batch: Batch) -> Result<()>;

    /// Whether the GPU was reset for no fault of this context's.
    fn is_victim(&self) -> bool;
}

/// `None` if the driver of that name is not one that we can use.
pub fn open(name: &str, node: Node) -> Option<Arc<dyn KernelDriver>> {
    (name == "i915").then(|| Arc::new(kmd_abi::i915::I915(node)) as _)
}

fn failure(error: Errno) -> Error {
    match error {
        Errno::ENOMEM => Error::OutOfHostMemory,
        Errno::ENOSPC => Error::OutOfDeviceMemory,
        _ => Error::Lost(format!("the kernel driver refused a request: {}", error.desc())),
    }
}
