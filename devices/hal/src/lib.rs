//! What the driver needs from a device: memory, code and in-order streams of operations.
//!
//! The driver has checked every API rule before a device sees a call, and resolves every wait for
//! which a device has no sync point. A device reports only what the driver cannot foresee, such as exhausted memory or a fault.
//!
//! - There is one address space: an address means the same on the host and on every device.
//! - Opening a device is cheap. It starts no thread until there is work, and spins on none when idle.
//! - A device keeps no state in statics and has no thread-local with a destructor. Calls arrive
//!   during process exit, and the child of a `fork` forgets its devices and opens new ones.

mod info;
mod kernel;
mod stream;
mod texture;
mod virtual_memory;

pub use info::*;
pub use kernel::*;
pub use stream::*;
pub use texture::*;
pub use virtual_memory::*;

use std::ops::Range;
use std::sync::Arc;
use zeolite_abi::{KernelCode, Signature};

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("out of host memory")]
    OutOfHostMemory,
    #[error("out of device memory")]
    OutOfDeviceMemory,
    #[error("the device is lost: {0}")]
    Lost(String),
    /// A kernel's code could not be generated or loaded.
    #[error("{0}")]
    Code(String),
    #[error("{0} is not supported on this device")]
    Unsupported(String),
}

pub type Result<T> = std::result::Result<T, Error>;

pub trait Device: Send + Sync {
    fn info(&self) -> &DeviceInfo;

    /// Allocates device memory; `align` is a power of two. Where [`MemoryInfo::is_host`] holds, the
    /// driver takes pages from the system and calls [`Device::map_host`] instead.
    fn allocate(&self, _size: u64, _align: u64) -> Result<Box<dyn Memory>> {
        Err(Error::Unsupported("separate device memory".into()))
    }

    /// Allocates memory that the host and all devices can use, and that the hardware moves to
    /// whichever touches it. With `None`, the driver uses host memory.
    fn allocate_managed(&self, _size: u64, _align: u64) -> Result<Option<Box<dyn Memory>>> {
        Ok(None)
    }

    /// Makes whole pages of host memory reachable by kernels, at the same address, until the result
    /// is dropped. Other devices may have mapped the same pages. Never called where
    /// [`MemoryInfo::reaches_all_host_memory`] holds.
    ///
    /// # Safety
    /// The pages stay mapped in the process until the result is dropped.
    unsafe fn map_host(&self, _address: u64, _size: u64) -> Result<Box<dyn Memory>> {
        Err(Error::Unsupported("mapping host memory".into()))
    }

    /// `None` also where [`MemoryInfo::reaches_all_host_memory`] holds: the host's mappings serve.
    fn virtual_memory(&self) -> Option<&dyn VirtualMemory> {
        None
    }

    /// Refuses a range of the application's own memory in which kernels cannot safely work.
    fn check_import(&self, _address: u64, _size: u64) -> Result<()> {
        Ok(())
    }

    /// Copies a few bytes now, waiting for no stream. A [`Completion`] may call this.
    ///
    /// # Safety
    /// Each range is valid host memory or memory of this device, and they do not overlap.
    unsafe fn copy_now(&self, to: u64, from: u64, size: u64) -> Result<()>;

    /// `None` if the device's texture units cannot read the image. Kernels then use plain loads.
    fn create_textures(&self, _image: &TextureSource) -> Option<Box<dyn Textures>> {
        None
    }

    /// The bytes of device memory that could be allocated now.
    fn free_memory(&self) -> Result<u64>;

    /// The clock of [`Span`]s, in nanoseconds.
    fn now(&self) -> Result<u64>;

    fn load(&self, code: &KernelCode, signature: &Signature) -> Result<Arc<dyn Kernel>>;

    /// Set if the device also runs the machine code that Intel's tools make for it.
    fn intel_product(&self) -> Option<zeolite_abi::zebin::Product> {
        None
    }

    /// Calls `load`, which loads code that nothing waits for, now or once that can hold up no kernel.
    fn when_loading_is_safe(&self, load: Box<dyn FnOnce() + Send>) {
        load();
    }

    fn create_stream(&self) -> Result<Box<dyn Stream>>;

    /// How many compute units each domain of this kind has, in the order of the units. It is empty
    /// if that is not known, or if the device cannot be partitioned.
    fn affinity_domains(&self, _kind: AffinityDomain) -> Vec<u32> {
        Vec::new()
    }

    /// A stream whose operations run on these compute units alone.
    fn create_confined_stream(&self, _units: &[u32]) -> Result<Box<dyn Stream>> {
        Err(Error::Unsupported("partitioning".into()))
    }

    /// Whether the operation may be a part of a batch. No such operation waits for the host.
    fn can_batch(&self, _operation: &Operation) -> bool {
        false
    }

    /// One operation that does all of these in order, and costs less to submit, any number of times.
    fn batch(&self, _operations: &[Operation]) -> Result<Operation> {
        Err(Error::Unsupported("a batch".into()))
    }
}

/// Memory that kernels can reach until it is dropped. No operation uses it by then, but the drop
/// may happen in a [`Completion`].
pub trait Memory: Send + Sync {
    fn address(&self) -> u64;

    /// Whether these addresses are only reserved on the host, so that the driver may put pages of
    /// its own there for a while. The device goes on seeing its memory.
    fn leaves_host_addresses_free(&self) -> bool {
        false
    }

    /// An operation that moves a part of managed memory to the device.
    fn prefetch(&self, _bytes: Range<u64>) -> Option<Operation> {
        None
    }

    fn advise(&self, _bytes: Range<u64>, _advice: Advice) -> Result<()> {
        Ok(())
    }

    /// Ends a mapping of host memory, now or later, and then drops `pages`, which keeps that valid.
    fn unmap_before(self: Box<Self>, pages: Arc<dyn Send + Sync>) {
        drop(self);
        drop(pages);
    }
}

/// How a part of managed memory will be used.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Advice {
    ReadMostly(bool),
    PreferDevice,
    PreferHost,
    PreferNeither,
}
