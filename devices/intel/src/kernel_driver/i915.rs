//! `i915`, on which each submission lists all that it binds.

use super::*;
use kmd_abi::i915::{self, I915, ResetStatus, raw::*};

/// For kernels too old to report it.
const DEFAULT_TICKS_PER_SECOND: u32 = 12_000_000;

pub struct I915Driver {
    i915: I915,
    hardware: Hardware,
    device_memory: Option<Region>,
}

impl I915Driver {
    pub fn open(node: Node) -> Opened<Self> {
        let i915 = I915(node);
        let ask = |parameter, what: &str| match i915.parameter(parameter) {
            Ok(value @ 1..) => Ok(value as u32),
            _ => Err(unreported(what)),
        };
        ask(I915_PARAM_HAS_EXEC_SOFTPIN, "that it binds buffers at given addresses")?;
        // The kernel may keep a few pages at the top.
        if i915.context_parameter(0, I915_CONTEXT_PARAM_GTT_SIZE).unwrap_or(0) < 3 << 46 {
            return Err("its address space has fewer than 48 bits".into());
        }
        let device_id = ask(I915_PARAM_CHIPSET_ID, "the device id")?;
        let frequency = ask(I915_PARAM_CS_TIMESTAMP_FREQUENCY, "its clock");
        let frequency = frequency.unwrap_or(DEFAULT_TICKS_PER_SECOND);
        let mut regions = i915.memory_regions().unwrap_or_default().into_iter();
        let memory = regions.find(|info| info.region.memory_class == I915_MEMORY_CLASS_DEVICE);
        let memory_bytes = memory.map_or(0, |info| info.probed_size);
        let hardware = match ask(I915_PARAM_SLICE_MASK, "the slices") {
            Ok(slices) => Hardware {
                device_id,
                slices: slices.ilog2() + 1,
                subslices: ask(I915_PARAM_SUBSLICE_TOTAL, "the subslices")?,
                execution_units: ask(I915_PARAM_EU_TOTAL, "the execution units")?,
                ticks_per_second: frequency.into(),
                memory_bytes,
            },
            Err(why) => {
                Hardware::new(device_id, i915.topology().or(Err(why))?, frequency, memory_bytes)
            }
        };
        Ok(Self { i915, hardware, device_memory: memory.map(|info| info.region) })
    }
}

impl KernelDriver for I915Driver {
    fn hardware(&self) -> &Hardware {
        &self.hardware
    }

    fn has_one_address_space(&self) -> bool {
        false
    }

    fn ticks(&self) -> Result<u64> {
        self.i915.timestamp().map_err(failure)
    }

    unsafe fn create_buffer(&self, addresses: Range<u64>, backing: Backing) -> Result<u32> {
        let size = addresses.end - addresses.start;
        match backing {
            Backing::HostPages { address } => {
                self.i915.wrap_host_pages(address, size).map_err(failure)
            }
            Backing::DeviceMemory => {
                let region = self.device_memory.ok_or(Error::OutOfDeviceMemory)?;
                self.i915.create_buffer(size, region).map_err(failure_of_device_memory)
            }
        }
    }

    fn destroy_buffer(&self, _addresses: Range<u64>, handle: u32) {
        let _ = self.i915.0.close_buffer(handle);
    }

    fn can_bind(&self, pages: Range<u64>) -> bool {
        // Any kernel that drives a discrete GPU has the advice, and none has the probe for it.
        if self.device_memory.is_some() {
            return can_pin(pages);
        }
        self.i915.wrap_host_pages(pages.start, pages.end - pages.start).is_ok_and(|handle| {
            let is_pinned = self.i915.probe_host_pages(handle).is_ok();
            self.destroy_buffer(pages, handle);
            is_pinned
        })
    }

    fn create_context(self: Arc<Self>, engine: EngineClass) -> Result<Box<dyn Context>> {
        let id = self.i915.create_context(engine).map_err(failure)?;
        // After a hang the context should fail, not go on as if nothing had happened; and its work
        // should end with the process. Old kernels know neither choice.
        for parameter in [I915_CONTEXT_PARAM_RECOVERABLE, I915_CONTEXT_PARAM_PERSISTENCE] {
            let _ = self.i915.set_context_parameter(id, parameter, 0);
        }
        Ok(Box::new(I915Context { driver: self, id }))
    }
}

struct I915Context {
    driver: Arc<I915Driver>,
    id: u32,
}

impl Context for I915Context {
    unsafe fn submit(&mut self, batch: Batch, others: &[Binding]) -> Result<()> {
        let Batch { buffer, offset, length, .. } = batch;
        let batch = i915::Batch { buffer, offset, length };
        // SAFETY: the caller's promise.
        unsafe { self.driver.i915.submit(self.id, batch, others) }.map_err(failure)
    }

    unsafe fn wait(&self, batch: Batch) -> Result<()> {
        self.driver.i915.wait(batch.buffer.handle, None).map(drop).map_err(failure)
    }

    fn is_victim(&self) -> bool {
        self.driver.i915.reset_status(self.id) == Ok(ResetStatus::Innocent)
    }
}

impl Drop for I915Context {
    fn drop(&mut self) {
        let _ = self.driver.i915.destroy_context(self.id);
    }
}
