//! NVIDIA GPUs, through the display driver's `libcuda.so.1`.

mod cuda;
mod gpu;
mod host_memory;
mod kernel;
mod launch;
mod stream;
mod transfer;

pub use kernel::HUGE_ABOVE;

use cuda::{Cuda, Handle, call, fetch};
use gpu::Gpu;
use std::ffi::OsStr;
use std::sync::{Arc, OnceLock};
use zeolite_abi::KernelCode;
use zeolite_hal::{
    Device, DeviceInfo, Error, Kernel, KernelSource, Memory, Result, Stream, Transfer,
};

/// What `cuMemAlloc` promises.
const ALLOCATION_ALIGN: u64 = 256;

/// The GPUs that can be used, in CUDA's order. Without a driver there are none.
pub fn open() -> Vec<Arc<dyn Device>> {
    open_library("libcuda.so.1".as_ref())
}

pub fn open_library(path: &OsStr) -> Vec<Arc<dyn Device>> {
    let Ok(cuda) = Cuda::load(path).inspect_err(|error| tracing::debug!("no CUDA: {error:?}"))
    else {
        return Vec::new();
    };
    // SAFETY: these take numbers.
    let count = unsafe { call!(cuda, cuInit(0)).and_then(|()| fetch!(cuda, cuDeviceGetCount())) };
    let count = count.inspect_err(|error| tracing::info!("no NVIDIA GPU: {error}")).unwrap_or(0);
    let (cuda, registry) = (Arc::new(cuda), Arc::default());
    let open = |index| -> Option<Arc<dyn Device>> {
        let gpu = Gpu::new(cuda.clone(), Arc::clone(&registry), index);
        let gpu = gpu.inspect_err(|error| tracing::warn!("CUDA device {index}: {error}")).ok()?;
        Some(Arc::new(Nvidia { gpu: Arc::new(gpu), side_stream: OnceLock::new() }))
    };
    (0..count).filter_map(open).collect()
}

struct Nvidia {
    gpu: Arc<Gpu>,
    /// For copies that wait for no other work.
    side_stream: OnceLock<Result<Handle>>,
}

impl Device for Nvidia {
    fn info(&self) -> &DeviceInfo {
        &self.gpu.info
    }

    fn allocate(&self, size: u64, align: u64) -> Result<Box<dyn Memory>> {
        let padded = size.max(1).checked_add(align.saturating_sub(ALLOCATION_ALIGN));
        let (cuda, padded) = (self.gpu.enter()?, padded.ok_or(Error::OutOfDeviceMemory)?);
        // SAFETY: takes a number.
        let start: u64 = unsafe { fetch!(cuda, cuMemAlloc_v2(padded)) }?;
        let address = start.next_multiple_of(align);
        Ok(Box::new(DeviceMemory { gpu: self.gpu.clone(), start, address }))
    }

    unsafe fn map_host(&self, address: u64, size: u64) -> Result<Box<dyn Memory>> {
        // SAFETY: the caller keeps the pages mapped.
        Ok(Box::new(unsafe {
            host_memory::Mapping::new(self.gpu.clone(), address..address + size)
        }?))
    }

    unsafe fn copy_now(&self, to: u64, from: u64, size: u64) -> Result<()> {
        let cuda = self.gpu.enter()?;
        // SAFETY: the caller answers for the ranges, and the copy is over when this returns.
        unsafe {
            let create = || fetch!(cuda, cuStreamCreate(cuda::STREAM_NON_BLOCKING));
            let stream = self.side_stream.get_or_init(create).clone()?;
            transfer::copy(&cuda, stream, &Transfer::linear(to, from, size))?;
            call!(cuda, cuStreamSynchronize(stream))
        }
    }

    fn free_memory(&self) -> Result<u64> {
        let cuda = self.gpu.enter()?;
        // SAFETY: both results have a place.
        unsafe { fetch!(cuda, cuMemGetInfo_v2(&mut 0)) }
    }

    fn now(&self) -> Result<u64> {
        Ok(stream::now())
    }

    fn load(&self, code: &KernelCode, source: Arc<dyn KernelSource>) -> Result<Arc<dyn Kernel>> {
        Ok(Arc::new(kernel::Kernel::load(&self.gpu, code, source)?))
    }

    fn create_stream(&self) -> Result<Box<dyn Stream>> {
        Ok(Box::new(stream::Stream::new(self.gpu.clone())?))
    }
}

struct DeviceMemory {
    gpu: Arc<Gpu>,
    start: u64,
    address: u64,
}

impl Memory for DeviceMemory {
    fn address(&self) -> u64 {
        self.address
    }
}

impl Drop for DeviceMemory {
    fn drop(&mut self) {
        // SAFETY: the allocation is ours, and nothing uses it any more.
        self.gpu.release(|cuda| unsafe { call!(cuda, cuMemFree_v2(self.start)) });
    }
}
