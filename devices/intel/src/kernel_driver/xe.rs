//! `xe`, on which a buffer is bound once, in one address space for all queues.

use super::*;
use kmd_abi::xe::{self, UserFence, Xe, raw::*};
use std::sync::atomic::AtomicU64;
use std::sync::{Mutex, OnceLock};
use std::time::Duration;
use zeolite_process::lock;

/// The entry of Xe2's page attribute table that Intel's driver gives to all memory. With it the GPU
/// caches in L3, and looks into the processor's caches.
const PAT_INDEX: u16 = 1;
/// Otherwise a batch may run for five seconds at most. With the scratch page, reading ahead past
/// the end of a buffer is no fault.
const ADDRESS_SPACE_FLAGS: u32 = DRM_XE_VM_CREATE_FLAG_LR_MODE | DRM_XE_VM_CREATE_FLAG_SCRATCH_PAGE;
/// How soon a wait sees a reset that did not wake it.
const PATIENCE: Duration = Duration::from_secs(1);
/// Stands for the handle of host pages, which need none.
const NO_HANDLE: u32 = 0;

pub struct XeDriver {
    xe: Xe,
    hardware: Hardware,
    /// Those of the GT that runs kernels.
    engines: Vec<Engine>,
    device_memory: Option<u16>,
    /// It is made on first use, and goes with the node.
    vm_id: OnceLock<kmd_abi::Result<u32>>,
    /// How many binds have been asked for, and the word in which the kernel counts them.
    binds: (Mutex<u64>, AtomicU64),
}

impl XeDriver {
    pub fn open(node: Node) -> Opened<Self> {
        let xe = Xe(node);
        let config = xe.config().unwrap_or_default();
        let ask = |index: usize| config.get(index).ok_or_else(|| unreported("its configuration"));
        if *ask(DRM_XE_QUERY_CONFIG_VA_BITS)? < 48 {
            return Err("its address space has fewer than 48 bits".into());
        }
        let device_id = *ask(DRM_XE_QUERY_CONFIG_REV_AND_DEVICE_ID)? as u32 & 0xFFFF;
        let mut gts = xe.gts().unwrap_or_default().into_iter();
        let gt = gts.find(|gt| gt.r#type == DRM_XE_QUERY_GT_TYPE_MAIN && gt.reference_clock > 0);
        let gt = gt.ok_or_else(|| unreported("a part that runs kernels"))?;
        let topology = xe.topology(gt.gt_id).map_err(|_| unreported("the execution units"))?;
        let engines = xe.engines().map_err(|_| unreported("the engines"))?.into_iter();
        let engines = engines.map(|info| info.instance).filter(|engine| engine.gt_id == gt.gt_id);
        let mut regions = xe.memory_regions().map_err(|_| unreported("its memory"))?.into_iter();
        let memory = regions.find(|region| region.mem_class == DRM_XE_MEM_REGION_CLASS_VRAM);
        let memory_bytes = memory.map_or(0, |region| region.total_size);
        Ok(Self {
            xe,
            hardware: Hardware::new(device_id, topology, gt.reference_clock, memory_bytes),
            engines: engines.collect(),
            device_memory: memory.map(|region| region.instance),
            vm_id: OnceLock::new(),
            binds: Default::default(),
        })
    }

    fn vm_id(&self) -> kmd_abi::Result<u32> {
        *self.vm_id.get_or_init(|| self.xe.create_address_space(ADDRESS_SPACE_FLAGS))
    }

    fn engine(&self, class: EngineClass) -> Result<Engine> {
        let found = self.engines.iter().find(|engine| engine.engine_class == class as u16);
        found.copied().ok_or_else(|| Error::Lost(format!("the GPU has no {class:?} engine")))
    }

    /// Returns once the page tables have changed.
    ///
    /// # Safety
    /// Host pages stay mapped until they are unbound.
    unsafe fn bind(&self, addresses: Range<u64>, backing: xe::Backing) -> kmd_abi::Result<()> {
        // This driver takes an address without the copies of its top bit.
        let start = addresses.start & ((1 << 48) - 1);
        let addresses = start..start + (addresses.end - addresses.start);
        let (mut asked, word) = (lock(&self.binds.0), &self.binds.1);
        *asked += 1;
        let done = UserFence { address: word.as_ptr() as u64, value: *asked };
        // SAFETY: the word is not left until it is signalled; the caller vouches for the pages.
        unsafe { self.xe.bind(self.vm_id()?, addresses, backing, PAT_INDEX, done) }?;
        self.xe.wait(0, word, *asked, None).map(drop)
    }
}

impl KernelDriver for XeDriver {
    fn hardware(&self) -> &Hardware {
        &self.hardware
    }

    fn has_one_address_space(&self) -> bool {
        true
    }

    fn ticks(&self) -> Result<u64> {
        self.xe.timestamp(self.engine(EngineClass::Compute)?).map_err(failure)
    }

    unsafe fn create_buffer(&self, addresses: Range<u64>, backing: Backing) -> Result<u32> {
        if let Backing::HostPages { address } = backing {
            // SAFETY: the caller's promise.
            let bound = unsafe { self.bind(addresses, xe::Backing::HostPages { address }) };
            return bound.map(|()| NO_HANDLE).map_err(|error| match error {
                Errno::EFAULT => Error::Unsupported("host memory that cannot be pinned".into()),
                _ => failure(error),
            });
        }
        let region = self.device_memory.ok_or(Error::OutOfDeviceMemory)?;
        let size = addresses.end - addresses.start;
        let handle = self.vm_id().and_then(|vm_id| self.xe.create_buffer(vm_id, size, region));
        let handle = handle.map_err(failure_of_device_memory)?;
        // SAFETY: there are no host pages.
        let bound = unsafe { self.bind(addresses, xe::Backing::Buffer { handle }) };
        if bound.is_err() {
            let _ = self.xe.0.close_buffer(handle);
        }
        bound.map(|()| handle).map_err(failure_of_device_memory)
    }

    fn destroy_buffer(&self, addresses: Range<u64>, handle: u32) {
        // SAFETY: nothing is bound.
        if let Err(error) = unsafe { self.bind(addresses, xe::Backing::Nothing) } {
            tracing::warn!("the GPU's memory cannot be unbound: {}", error.desc());
        }
        if handle != NO_HANDLE {
            let _ = self.xe.0.close_buffer(handle);
        }
    }

    fn can_bind(&self, pages: Range<u64>) -> bool {
        can_pin(pages)
    }

    fn create_context(self: Arc<Self>, engine: EngineClass) -> Result<Box<dyn Context>> {
        let engine = self.engine(engine)?;
        let id = self.vm_id().and_then(|vm_id| self.xe.create_queue(vm_id, engine));
        Ok(Box::new(XeQueue { id: id.map_err(failure)?, driver: self }))
    }
}

struct XeQueue {
    driver: Arc<XeDriver>,
    id: u32,
}

impl Context for XeQueue {
    unsafe fn submit(&mut self, batch: Batch, _others: &[Binding]) -> Result<()> {
        let start = batch.buffer.address + u64::from(batch.offset);
        let done = UserFence { address: batch.fence, value: 1 };
        // SAFETY: the caller's promise.
        unsafe { self.driver.xe.submit(self.id, start, done) }.map_err(failure)
    }

    unsafe fn wait(&self, batch: Batch) -> Result<()> {
        // SAFETY: the word is in the batch's buffer, which the caller keeps.
        let word = unsafe { AtomicU64::from_ptr(batch.fence as *mut u64) };
        loop {
            match self.driver.xe.wait(self.id, word, 1, Some(PATIENCE)) {
                Ok(false) => {}
                // A queue that has been reset runs nothing more.
                Ok(true) | Err(Errno::EIO) => return Ok(()),
                Err(error) => return Err(failure(error)),
            }
        }
    }

    fn is_victim(&self) -> bool {
        false
    }
}

impl Drop for XeQueue {
    fn drop(&mut self) {
        let _ = self.driver.xe.destroy_queue(self.id);
    }
}
