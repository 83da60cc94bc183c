//! The i915 driver, used with buffers that are pinned at addresses of our choosing.

pub mod raw;

use crate::{EngineClass, Errno, Node, Result, Topology};
use crate::{canonical, in_time, mask, records, timeout_nanoseconds};
use raw::*;
use std::time::Duration;
use zerocopy::FromBytes;

/// The render engine's clock, the one register that any process may read.
pub const TIMESTAMP_REGISTER: u32 = 0x2358;

#[derive(Debug)]
pub struct I915(pub Node);

/// A buffer, and where the GPU sees it. On i915 a binding lasts for one submission.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Binding {
    pub handle: u32,
    pub address: u64,
}

/// The commands to run: `length` bytes at `offset` in a buffer, both multiples of eight.
#[derive(Clone, Copy, Debug)]
pub struct Batch {
    pub buffer: Binding,
    pub offset: u32,
    pub length: u32,
}

/// What resets of the GPU have done to a context.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ResetStatus {
    Untouched,
    /// Its batch was running.
    Guilty,
    /// Its batch was queued behind another's.
    Innocent,
}

impl I915 {
    /// Asks for one of the `I915_PARAM_*` values.
    pub fn parameter(&self, param: i32) -> Result<i32> {
        let mut value = 0;
        // SAFETY: `value` outlives the call.
        unsafe { self.0.call(GetParam { param, value: &raw mut value as u64 }) }?;
        Ok(value)
    }

    /// The reply to one of the `DRM_I915_QUERY_*` questions.
    fn query(&self, query_id: u64) -> Result<Vec<u8>> {
        let ask = |reply: &mut [u8]| {
            let (length, data_ptr) = (reply.len() as i32, reply.as_mut_ptr() as u64);
            let mut item = QueryItem { query_id, length, flags: 0, data_ptr };
            let request = Query { num_items: 1, flags: 0, items_ptr: &raw mut item as u64 };
            // SAFETY: the item and the reply outlive the call, and the item states the length.
            unsafe { self.0.call(request) }?;
            usize::try_from(item.length).map_err(|_| Errno::from_raw(-item.length))
        };
        let mut reply = vec![0; ask(&mut [])?];
        ask(&mut reply)?;
        Ok(reply)
    }

    /// Subslices are numbered through all slices.
    pub fn topology(&self) -> Result<Topology> {
        let reply = self.query(DRM_I915_QUERY_TOPOLOGY_INFO)?;
        let (info, data) = TopologyInfo::read_from_prefix(&reply).map_err(|_| Errno::EPROTO)?;
        let masks = data.get(info.subslice_offset.into()..info.eu_offset.into());
        let masks = masks.ok_or(Errno::EPROTO)?.chunks(info.subslice_stride.max(1).into());
        let append = |all: u128, slice| all.unbounded_shl(info.max_subslices.into()) | mask(slice);
        let units = data[info.eu_offset.into()..].iter().map(|byte| byte.count_ones());
        Ok(Topology { subslices: masks.rev().fold(0, append), execution_units: units.sum() })
    }

    pub fn engines(&self) -> Result<Vec<EngineInfo>> {
        records(&self.query(DRM_I915_QUERY_ENGINE_INFO)?, size_of::<Engines>())
    }

    pub fn memory_regions(&self) -> Result<Vec<RegionInfo>> {
        records(&self.query(DRM_I915_QUERY_MEMORY_REGIONS)?, size_of::<Regions>())
    }

    pub fn timestamp(&self) -> Result<u64> {
        let offset = u64::from(TIMESTAMP_REGISTER) | I915_REG_READ_8B_WA;
        // SAFETY: the request holds no address.
        Ok(unsafe { self.0.call(RegisterRead { offset, val: 0 }) }?.val)
    }

    /// Creates a context with its own address space and register state, on the first such engine.
    pub fn create_context(&self, class: EngineClass) -> Result<u32> {
        #[repr(C, packed)]
        struct EngineMap(u64, Engine);
        let map = EngineMap(0, Engine { engine_class: class as u16, engine_instance: 0 });
        let extension = SetParamExtension {
            base: Extension { name: I915_CONTEXT_CREATE_EXT_SETPARAM, ..Default::default() },
            param: ContextSetParam {
                ctx_id: 0,
                size: size_of::<EngineMap>() as u32,
                param: I915_CONTEXT_PARAM_ENGINES,
                value: &raw const map as u64,
            },
        };
        let request = match class {
            // That is the default, also of kernels that know no extensions.
            EngineClass::Render => ContextCreate::default(),
            _ => ContextCreate {
                ctx_id: 0,
                flags: I915_CONTEXT_CREATE_FLAGS_USE_EXTENSIONS,
                extensions: &raw const extension as u64,
            },
        };
        // SAFETY: the extension and the map outlive the call.
        Ok(unsafe { self.0.call(request) }?.ctx_id)
    }

    pub fn destroy_context(&self, ctx_id: u32) -> Result<()> {
        // SAFETY: the request holds no address.
        unsafe { self.0.call(ContextDestroy { ctx_id, pad: 0 }) }.map(drop)
    }

    /// Reads one of the `I915_CONTEXT_PARAM_*` values.
    pub fn context_parameter(&self, ctx_id: u32, param: u64) -> Result<u64> {
        // SAFETY: with size zero, the value is no address.
        Ok(unsafe { self.0.call(ContextGetParam { ctx_id, size: 0, param, value: 0 }) }?.value)
    }

    pub fn set_context_parameter(&self, ctx_id: u32, param: u64, value: u64) -> Result<()> {
        // SAFETY: with size zero, the value is no address.
        unsafe { self.0.call(ContextSetParam { ctx_id, size: 0, param, value }) }.map(drop)
    }

    /// Makes a buffer of whole host pages. Nothing touches them until a submission binds it.
    pub fn wrap_host_pages(&self, address: u64, size: u64) -> Result<u32> {
        let request = UserPointer { user_ptr: address, user_size: size, flags: 0, handle: 0 };
        // SAFETY: the kernel only records the range.
        Ok(unsafe { self.0.call(request) }?.handle)
    }

    /// Makes a buffer in one region of memory, which the host may be unable to map.
    pub fn create_buffer(&self, size: u64, region: Region) -> Result<u32> {
        let extension = RegionsExtension {
            base: Extension { name: I915_GEM_CREATE_EXT_MEMORY_REGIONS, ..Default::default() },
            pad: 0,
            num_regions: 1,
            regions: &raw const region as u64,
        };
        let extensions = &raw const extension as u64;
        // SAFETY: the extension and the region outlive the call.
        Ok(unsafe { self.0.call(GemCreateExt { size, handle: 0, flags: 0, extensions }) }?.handle)
    }

    /// Pins a buffer's host pages for a moment, and so fails as a submission that binds it would.
    /// With a discrete GPU it always fails.
    pub fn probe_host_pages(&self, handle: u32) -> Result<()> {
        let request = SetDomain { handle, read_domains: I915_GEM_DOMAIN_CPU, write_domain: 0 };
        // SAFETY: the request holds no address.
        unsafe { self.0.call(request) }.map(drop)
    }

    /// Queues a batch on the context's engine, with `others` bound too.
    ///
    /// # Safety
    /// The GPU may read and write all bound pages until the batch has ended.
    pub unsafe fn submit(&self, context: u32, batch: Batch, others: &[Binding]) -> Result<()> {
        let mut objects: Vec<_> = (others.iter().chain([&batch.buffer]))
            .map(|binding| ExecObject {
                handle: binding.handle,
                offset: canonical(binding.address),
                flags: EXEC_OBJECT_PINNED | EXEC_OBJECT_SUPPORTS_48B_ADDRESS,
                ..Default::default()
            })
            .collect();
        let request = ExecBuffer {
            buffers_ptr: objects.as_mut_ptr() as u64,
            buffer_count: objects.len().try_into().map_err(|_| Errno::E2BIG)?,
            batch_start_offset: batch.offset,
            batch_len: batch.length,
            flags: I915_EXEC_NO_RELOC,
            rsvd1: context.into(),
            ..Default::default()
        };
        // SAFETY: `objects` outlives the call; the caller vouches for the pages.
        unsafe { self.0.call(request) }.map(drop)
    }

    /// Waits until no batch uses the buffer, and says whether that happened in time.
    pub fn wait(&self, handle: u32, timeout: Option<Duration>) -> Result<bool> {
        let timeout_ns = timeout_nanoseconds(timeout);
        // SAFETY: the request holds no address.
        in_time(unsafe { self.0.call(Wait { bo_handle: handle, flags: 0, timeout_ns }) })
    }

    pub fn reset_status(&self, ctx_id: u32) -> Result<ResetStatus> {
        // SAFETY: the request holds no address.
        let stats = unsafe { self.0.call(ResetStats { ctx_id, ..Default::default() }) }?;
        Ok(match (stats.batch_active, stats.batch_pending) {
            (0, 0) => ResetStatus::Untouched,
            (0, _) => ResetStatus::Innocent,
            _ => ResetStatus::Guilty,
        })
    }
}
