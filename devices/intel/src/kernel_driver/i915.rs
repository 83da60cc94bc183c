//! `i915`, on which each submission lists all that it binds.

use super::*;
use kmd_abi::i915::{I915, ResetStatus, raw::*};

/// For kernels too old to report it.
const DEFAULT_TICKS_PER_SECOND: u32 = 12_000_000;

impl KernelDriver for I915 {
    fn hardware(&self) -> std::result::Result<Hardware, String> {
        let ask = |parameter, what: &str| match self.parameter(parameter) {
            Ok(value @ 1..) => Ok(value as u32),
            _ => Err(format!("the kernel driver does not report {what}")),
        };
        ask(I915_PARAM_HAS_EXEC_SOFTPIN, "that it binds buffers at given addresses")?;
        if self.context_parameter(0, I915_CONTEXT_PARAM_GTT_SIZE) != Ok(1 << 48) {
            return Err("its address space has fewer than 48 bits".into());
        }
        let frequency = ask(I915_PARAM_CS_TIMESTAMP_FREQUENCY, "its clock");
        Ok(Hardware {
            device_id: ask(I915_PARAM_CHIPSET_ID, "the device id")?,
            slices: ask(I915_PARAM_SLICE_MASK, "the slices")?.ilog2() + 1,
            subslices: ask(I915_PARAM_SUBSLICE_TOTAL, "the subslices")?,
            execution_units: ask(I915_PARAM_EU_TOTAL, "the execution units")?,
            ticks_per_second: frequency.unwrap_or(DEFAULT_TICKS_PER_SECOND).into(),
        })
    }

    fn ticks(&self) -> Result<u64> {
        self.timestamp().map_err(failure)
    }

    fn wrap_host_pages(&self, pages: Range<u64>) -> Result<u32> {
        I915::wrap_host_pages(self, pages.start, pages.end - pages.start).map_err(failure)
    }

    fn can_bind(&self, handle: u32) -> bool {
        self.probe_host_pages(handle).is_ok()
    }

    fn close(&self, handle: u32) {
        let _ = self.0.close_buffer(handle);
    }

    fn create_context(self: Arc<Self>) -> Result<Box<dyn Context>> {
        let id = I915::create_context(&self, kmd_abi::EngineClass::Render).map_err(failure)?;
        // After a hang the context should fail, not go on as if nothing had happened; and its work
        // should end with the process. Old kernels know neither choice.
        for parameter in [I915_CONTEXT_PARAM_RECOVERABLE, I915_CONTEXT_PARAM_PERSISTENCE] {
            let _ = self.set_context_parameter(id, parameter, 0);
        }
        Ok(Box::new(I915Context { i915: self, id }))
    }
}

struct I915Context {
    i915: Arc<I915>,
    id: u32,
}

impl Context for I915Context {
    unsafe fn submit(&mut self, batch: Batch, others: &[Binding]) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.i915.submit(self.id, batch, others) }.map_err(failure)
    }

    fn wait(&self, batch: Batch) -> Result<()> {
        self.i915.wait(batch.buffer.handle, None).map(drop).map_err(failure)
    }

    fn is_victim(&self) -> bool {
        self.i915.reset_status(self.id) == Ok(ResetStatus::Innocent)
    }
}

impl Drop for I915Context {
    fn drop(&mut self) {
        let _ = self.i915.destroy_context(self.id);
    }
}
