//! The xe driver, on which a binding lasts until it is undone.

pub mod raw;

use crate::{Errno, Node, Result, Topology, in_time, mask, records, timeout_nanoseconds};
use raw::*;
use std::sync::atomic::AtomicU64;
use std::time::Duration;
use zerocopy::FromBytes;

#[derive(Debug)]
pub struct Xe(pub Node);

/// What a range of GPU addresses leads to.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Backing {
    Buffer { handle: u32 },
    HostPages { address: u64 },
    Nothing,
}

/// A word that is set to `value` when an operation ends.
#[derive(Clone, Copy, Debug)]
pub struct UserFence {
    /// A host address for a bind, a GPU address for a batch.
    pub address: u64,
    pub value: u64,
}

impl UserFence {
    fn signal(self) -> Sync {
        Sync {
            r#type: DRM_XE_SYNC_TYPE_USER_FENCE,
            flags: DRM_XE_SYNC_FLAG_SIGNAL,
            addr: self.address,
            timeline_value: self.value,
            ..Default::default()
        }
    }
}

impl Xe {
    /// The reply to one of the `DRM_XE_DEVICE_QUERY_*` questions.
    fn query(&self, query: u32) -> Result<Vec<u8>> {
        // SAFETY: with size zero the kernel only reports the size.
        let sized = unsafe { self.0.call(DeviceQuery { query, ..Default::default() }) }?;
        let mut reply = vec![0_u8; sized.size as usize];
        // SAFETY: `reply` outlives the call and has the size that the request states.
        unsafe { self.0.call(DeviceQuery { data: reply.as_mut_ptr() as u64, ..sized }) }?;
        Ok(reply)
    }

    /// Its indices are the `DRM_XE_QUERY_CONFIG_*` values.
    pub fn config(&self) -> Result<Vec<u64>> {
        records(&self.query(DRM_XE_DEVICE_QUERY_CONFIG)?, size_of::<Config>())
    }

    pub fn engines(&self) -> Result<Vec<EngineInfo>> {
        records(&self.query(DRM_XE_DEVICE_QUERY_ENGINES)?, size_of::<Engines>())
    }

    pub fn memory_regions(&self) -> Result<Vec<RegionInfo>> {
        records(&self.query(DRM_XE_DEVICE_QUERY_MEM_REGIONS)?, size_of::<Regions>())
    }

    pub fn gts(&self) -> Result<Vec<GtInfo>> {
        records(&self.query(DRM_XE_DEVICE_QUERY_GT_LIST)?, size_of::<Gts>())
    }

    /// The part of a GT that runs kernels.
    pub fn topology(&self, gt_id: u16) -> Result<Topology> {
        let reply = self.query(DRM_XE_DEVICE_QUERY_GT_TOPOLOGY)?;
        let (mut rest, mut subslices, mut units) = (&reply[..], 0, 0);
        while let Ok((header, bytes)) = TopologyMask::read_from_prefix(rest) {
            let own;
            (own, rest) = bytes.split_at_checked(header.num_bytes as usize).ok_or(Errno::EPROTO)?;
            match header.r#type {
                _ if header.gt_id != gt_id => {}
                DRM_XE_TOPO_DSS_COMPUTE => subslices = mask(own),
                DRM_XE_TOPO_EU_PER_DSS | DRM_XE_TOPO_SIMD16_EU_PER_DSS => units = mask(own),
                _ => {}
            }
        }
        Ok(Topology { subslices, execution_units: subslices.count_ones() * units.count_ones() })
    }

    pub fn timestamp(&self, eci: Engine) -> Result<u64> {
        let clockid = nix::libc::CLOCK_MONOTONIC;
        let mut cycles = EngineCycles { eci, clockid, ..Default::default() };
        let request = DeviceQuery {
            query: DRM_XE_DEVICE_QUERY_ENGINE_CYCLES,
            size: size_of::<EngineCycles>() as u32,
            data: &raw mut cycles as u64,
            ..Default::default()
        };
        // SAFETY: `cycles` outlives the call and has the size that the request states.
        unsafe { self.0.call(request) }?;
        Ok(cycles.engine_cycles)
    }

    /// `flags` are of `DRM_XE_VM_CREATE_FLAG_*`.
    pub fn create_address_space(&self, flags: u32) -> Result<u32> {
        // SAFETY: the request holds no address.
        Ok(unsafe { self.0.call(VmCreate { flags, ..Default::default() }) }?.vm_id)
    }

    pub fn destroy_address_space(&self, vm_id: u32) -> Result<()> {
        // SAFETY: the request holds no address.
        unsafe { self.0.call(VmDestroy { vm_id, ..Default::default() }) }.map(drop)
    }

    /// Makes a buffer in device memory for one address space. The host may be unable to map it.
    pub fn create_buffer(&self, vm_id: u32, size: u64, region: u16) -> Result<u32> {
        let (placement, cpu_caching) = (1 << region, DRM_XE_GEM_CPU_CACHING_WC);
        let request = GemCreate { size, placement, vm_id, cpu_caching, ..Default::default() };
        // SAFETY: the request holds no address.
        Ok(unsafe { self.0.call(request) }?.handle)
    }

    /// Changes what `range` leads to. `pat_index` chooses the caching.
    ///
    /// # Safety
    /// The fence's word stays valid until it is signalled, and host pages until they are unbound.
    pub unsafe fn bind(
        &self,
        vm_id: u32,
        range: std::ops::Range<u64>,
        backing: Backing,
        pat_index: u16,
        done: UserFence,
    ) -> Result<()> {
        let (op, obj, obj_offset) = match backing {
            Backing::Buffer { handle } => (DRM_XE_VM_BIND_OP_MAP, handle, 0),
            Backing::HostPages { address } => (DRM_XE_VM_BIND_OP_MAP_USERPTR, 0, address),
            Backing::Nothing => (DRM_XE_VM_BIND_OP_UNMAP, 0, 0),
        };
        let (addr, range) = (range.start, range.end - range.start);
        let sync = done.signal();
        let request = VmBind {
            vm_id,
            num_binds: 1,
            bind: BindOperation {
                op,
                obj,
                obj_offset,
                addr,
                range,
                pat_index,
                ..Default::default()
            },
            num_syncs: 1,
            syncs: &raw const sync as u64,
            ..Default::default()
        };
        // SAFETY: `sync` outlives the call; the caller vouches for the rest.
        unsafe { self.0.call(request) }.map(drop)
    }

    pub fn create_queue(&self, vm_id: u32, engine: Engine) -> Result<u32> {
        let instances = &raw const engine as u64;
        let request =
            QueueCreate { width: 1, num_placements: 1, vm_id, instances, ..Default::default() };
        // SAFETY: `engine` outlives the call.
        Ok(unsafe { self.0.call(request) }?.exec_queue_id)
    }

    pub fn destroy_queue(&self, exec_queue_id: u32) -> Result<()> {
        // SAFETY: the request holds no address.
        unsafe { self.0.call(QueueDestroy { exec_queue_id, ..Default::default() }) }.map(drop)
    }

    /// Queues the batch at a GPU address.
    ///
    /// # Safety
    /// The GPU may read and write all that is bound until the batch has ended.
    pub unsafe fn submit(&self, exec_queue_id: u32, address: u64, done: UserFence) -> Result<()> {
        let sync = done.signal();
        let request = Exec {
            exec_queue_id,
            num_syncs: 1,
            syncs: &raw const sync as u64,
            address,
            num_batch_buffer: 1,
            ..Default::default()
        };
        // SAFETY: `sync` outlives the call; the caller vouches for the rest.
        unsafe { self.0.call(request) }.map(drop)
    }

    /// Waits until `word` is at least `value`, and says whether that happened in time. It fails if
    /// the queue has been reset; zero names no queue.
    pub fn wait(
        &self,
        exec_queue_id: u32,
        word: &AtomicU64,
        value: u64,
        timeout: Option<Duration>,
    ) -> Result<bool> {
        let request = WaitUserFence {
            addr: word.as_ptr() as u64,
            op: DRM_XE_UFENCE_WAIT_OP_GTE,
            value,
            mask: u64::MAX,
            timeout: timeout_nanoseconds(timeout),
            exec_queue_id,
            ..Default::default()
        };
        // SAFETY: `word` outlives the call.
        in_time(unsafe { self.0.call(request) })
    }
}
