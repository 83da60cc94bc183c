//! What this device needs from Linux's driver for it.

mod i915;
mod xe;

use kmd_abi::{Errno, Node, Topology};
use nix::sys::mman::{MmapAdvise, madvise};
use std::ops::Range;
use std::ptr::NonNull;
use std::sync::Arc;
use zeolite_hal::{Error, Result};

pub use kmd_abi::EngineClass;
pub use kmd_abi::i915::Binding;

/// What a driver reports of its GPU.
#[derive(Clone)]
pub struct Hardware {
    pub device_id: u32,
    /// One more than the number of the last.
    pub slices: u32,
    pub subslices: u32,
    pub execution_units: u32,
    pub ticks_per_second: u64,
    /// Zero if the GPU has no memory of its own.
    pub memory_bytes: u64,
}

impl Hardware {
    /// From Xe-HPG on, a driver numbers the subslices through all slices, which have four each.
    fn new(device_id: u32, topology: Topology, ticks_per_second: u32, memory_bytes: u64) -> Self {
        Self {
            device_id,
            slices: (u128::BITS - topology.subslices.leading_zeros()).div_ceil(4),
            subslices: topology.subslices.count_ones(),
            execution_units: topology.execution_units,
            ticks_per_second: ticks_per_second.into(),
            memory_bytes,
        }
    }
}

/// What a buffer is made of.
#[derive(Clone, Copy)]
pub enum Backing {
    HostPages { address: u64 },
    DeviceMemory,
}

/// Commands in a buffer of host pages that is bound at their own addresses.
#[derive(Clone, Copy)]
pub struct Batch {
    pub buffer: Binding,
    /// This and the length are multiples of eight.
    pub offset: u32,
    pub length: u32,
    /// The address of a word in the buffer, which is zero and which the driver may use.
    pub fence: u64,
}

pub trait KernelDriver: Send + Sync {
    fn hardware(&self) -> &Hardware;

    /// Whether all contexts see all buffers. Otherwise each has an address space of its own, in which
    /// a batch sees only what it lists.
    fn has_one_address_space(&self) -> bool;

    /// The GPU's clock.
    fn ticks(&self) -> Result<u64>;

    /// Makes a buffer that the GPU sees at these whole pages, and returns its handle.
    ///
    /// # Safety
    /// Host pages stay mapped, and the GPU may write to them, until the buffer is destroyed.
    unsafe fn create_buffer(&self, addresses: Range<u64>, backing: Backing) -> Result<u32>;

    /// No batch uses the addresses any more. With one address space, a buffer of host pages may be
    /// destroyed in parts.
    fn destroy_buffer(&self, addresses: Range<u64>, handle: u32);

    /// Whether a buffer of these host pages could be bound now.
    fn can_bind(&self, pages: Range<u64>) -> bool;

    fn create_context(self: Arc<Self>, engine: EngineClass) -> Result<Box<dyn Context>>;
}

/// Runs batches in order.
pub trait Context: Send {
    /// Queues a batch that sees at least its own buffer and the `others`.
    ///
    /// # Safety
    /// The GPU may read and write all bound pages until the batch has ended.
    unsafe fn submit(&mut self, batch: Batch, others: &[Binding]) -> Result<()>;

    /// Returns when the batch has ended, in whatever way.
    ///
    /// # Safety
    /// Its buffer still exists.
    unsafe fn wait(&self, batch: Batch) -> Result<()>;

    /// Whether the GPU is known to have been reset for no fault of this context's.
    fn is_victim(&self) -> bool;
}

/// An error says what is missing.
type Opened<T> = std::result::Result<T, String>;

/// `None` if the driver of that name is not one of Intel's.
pub fn open(name: &str, node: Node) -> Option<Opened<Arc<dyn KernelDriver>>> {
    match name {
        "i915" => Some(i915::I915Driver::open(node).map(|driver| Arc::new(driver) as _)),
        "xe" => Some(xe::XeDriver::open(node).map(|driver| Arc::new(driver) as _)),
        _ => None,
    }
}

/// Makes the pages ready for writing, as a driver does that pins them. It fails where that would.
fn can_pin(pages: Range<u64>) -> bool {
    NonNull::new(pages.start as *mut _).is_some_and(|start| {
        let length = (pages.end - pages.start) as usize;
        // SAFETY: this advice changes the contents of no memory.
        unsafe { madvise(start, length, MmapAdvise::MADV_POPULATE_WRITE) }.is_ok()
    })
}

fn unreported(what: &str) -> String {
    format!("the kernel driver does not report {what}")
}

fn failure(error: Errno) -> Error {
    match error {
        Errno::ENOMEM => Error::OutOfHostMemory,
        Errno::ENOSPC | Errno::ENXIO | Errno::E2BIG => Error::OutOfDeviceMemory,
        _ => Error::Lost(format!("the kernel driver refused a request: {}", error.desc())),
    }
}

/// The drivers do not tell which memory has run out.
fn failure_of_device_memory(error: Errno) -> Error {
    if error == Errno::ENOMEM { Error::OutOfDeviceMemory } else { failure(error) }
}
