//! NVIDIA GPUs, through the display driver's `libcuda.so.1`.

mod cuda;
mod device_memory;
mod gpu;
mod graph;
mod host_memory;
mod idle;
mod kernel;
mod launch;
mod native;
mod stream;
mod texture;
mod transfer;
mod virtual_memory;

use cuda::{Cuda, CudaHandle, call, fetch};
use device_memory::{DeviceHeap, HeapKind};
use gpu::NvidiaGpu;
use graph::{Graph, Step};
use native::Native;
use std::ffi::OsStr;
use std::sync::{Arc, OnceLock};
use zeolite_abi::{KernelCode, Signature};
use zeolite_hal::{Device, DeviceInfo, Kernel, Memory, Operation, Result, Stream, Transfer};

/// The GPUs that can be used, in CUDA's order. Without a driver there are none.
pub fn open() -> Vec<Arc<dyn Device>> {
    open_library("libcuda.so.1".as_ref(), zeolite_settings::get().nvidia_managed)
}

pub fn open_library(path: &OsStr, uses_managed_memory: bool) -> Vec<Arc<dyn Device>> {
    let Ok(cuda) = Cuda::load(path).inspect_err(|error| tracing::debug!("no CUDA: {error:?}"))
    else {
        return Vec::new();
    };
    // SAFETY: these take numbers.
    let count = unsafe { call!(cuda, cuInit(0)).and_then(|()| fetch!(cuda, cuDeviceGetCount())) };
    let count = count.inspect_err(|error| tracing::info!("no NVIDIA GPU: {error}")).unwrap_or(0);
    let (cuda, registry) = (Arc::new(cuda), Arc::default());
    let open = |index| -> Option<Arc<dyn Device>> {
        let gpu = NvidiaGpu::new(cuda.clone(), Arc::clone(&registry), index);
        let gpu = gpu.inspect_err(|error| tracing::warn!("CUDA device {index}: {error}")).ok()?;
        let (gpu, side_stream) = (Arc::new(gpu), OnceLock::new());
        Some(Arc::new(Nvidia {
            heap: DeviceHeap::new(gpu.clone(), HeapKind::Device),
            managed_heap: (uses_managed_memory && gpu.shares_managed_memory())
                .then(|| DeviceHeap::new(gpu.clone(), HeapKind::Managed)),
            address_space: virtual_memory::AddressSpace(gpu.clone()),
            gpu,
            streams: Arc::default(),
            side_stream,
        }))
    };
    (0..count).filter_map(open).collect()
}

struct Nvidia {
    gpu: Arc<NvidiaGpu>,
    heap: Arc<DeviceHeap>,
    managed_heap: Option<Arc<DeviceHeap>>,
    address_space: virtual_memory::AddressSpace,
    streams: Arc<stream::StreamGroup>,
    /// For copies that wait for no other work.
    side_stream: OnceLock<CudaHandle>,
}

impl Device for Nvidia {
    fn info(&self) -> &DeviceInfo {
        &self.gpu.info
    }

    fn allocate(&self, size: u64, align: u64) -> Result<Box<dyn Memory>> {
        Ok(Box::new(self.heap.allocate(size, align)?))
    }

    fn allocate_managed(&self, size: u64, align: u64) -> Result<Option<Box<dyn Memory>>> {
        let Some(heap) = &self.managed_heap else { return Ok(None) };
        Ok(Some(Box::new(heap.allocate(size, align)?)))
    }

    unsafe fn map_host(&self, address: u64, size: u64) -> Result<Box<dyn Memory>> {
        // SAFETY: the caller keeps the pages mapped.
        Ok(Box::new(unsafe {
            host_memory::HostRegistration::new(self.gpu.clone(), address..address + size)
        }?))
    }

    fn virtual_memory(&self) -> Option<&dyn zeolite_hal::VirtualMemory> {
        Some(&self.address_space)
    }

    unsafe fn copy_now(&self, to: u64, from: u64, size: u64) -> Result<()> {
        let (cuda, _segments) = (self.gpu.enter()?, self.gpu.registry.keep_whole());
        // SAFETY: the caller answers for the ranges, and the copy is over when this returns.
        unsafe {
            let stream = match self.side_stream.get() {
                Some(&stream) => stream,
                None => {
                    let created = fetch!(cuda, cuStreamCreate(cuda::STREAM_NON_BLOCKING))?;
                    *self.side_stream.get_or_init(|| created)
                }
            };
            transfer::copy(&cuda, stream, &Transfer::linear(to, from, size))?;
            call!(cuda, cuStreamSynchronize(stream))
        }
    }

    fn create_textures(
        &self,
        image: &zeolite_hal::TextureSource,
    ) -> Option<Box<dyn zeolite_hal::Textures>> {
        let made = texture::ImageTextures::new(&self.gpu, image);
        Some(Box::new(
            made.inspect_err(|error| tracing::info!("an image has no textures: {error}")).ok()?,
        ))
    }

    fn free_memory(&self) -> Result<u64> {
        self.heap.free_bytes()
    }

    fn now(&self) -> Result<u64> {
        Ok(zeolite_process::host_clock())
    }

    fn load(&self, code: &KernelCode, signature: &Signature) -> Result<Arc<dyn Kernel>> {
        Ok(Arc::new(kernel::Function::load(&self.gpu, code, signature)?))
    }

    fn when_loading_is_safe(&self, load: Box<dyn FnOnce() + Send>) {
        self.gpu.no_waits.run(0, load);
    }

    fn create_stream(&self) -> Result<Box<dyn Stream>> {
        Ok(Box::new(stream::NvidiaStream::new(self.gpu.clone(), self.streams.clone())?))
    }

    fn can_batch(&self, operation: &Operation) -> bool {
        self.gpu.enter().is_ok_and(|cuda| Step::of(&cuda, operation).is_some())
    }

    fn batch(&self, operations: &[Operation]) -> Result<Operation> {
        Ok(Native::Graph(Graph::new(&self.gpu, operations)?).into())
    }
}
