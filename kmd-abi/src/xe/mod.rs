//! The xe driver, which serves Xe-LP and later. Checked against its header, and never run.

pub mod raw;

use crate::{Node, Result, in_time, timeout_nanoseconds};
use raw::*;
use std::sync::atomic::AtomicU64;
use std::time::Duration;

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
    pub fn query(&self, query: u32) -> Result<Vec<u8>> {
        // SAFETY: with size zero the kernel only reports the size.
        let sized = unsafe { self.0.call(DeviceQuery { query, ..Default::default() }) }?;
        let mut reply = vec![0_u8; sized.size as usize];
        // SAFETY: `reply` outlives the call and has the size that the request states.
        unsafe { self.0.call(DeviceQuery { data: reply.as_mut_ptr() as u64, ..sized }) }?;
        Ok(reply)
    }

    pub fn create_address_space(&self) -> Result<u32> {
        // SAFETY: the request holds no address.
        Ok(unsafe { self.0.call(VmCreate::default()) }?.vm_id)
    }

    pub fn destroy_address_space(&self, vm_id: u32) -> Result<()> {
        // SAFETY: the request holds no address.
        unsafe { self.0.call(VmDestroy { vm_id, ..Default::default() }) }.map(drop)
    }

    /// `placement` has a bit for each memory region that may hold the buffer.
    pub fn create_buffer(&self, size: u64, placement: u32, cpu_caching: u16) -> Result<u32> {
        let request = GemCreate { size, placement, cpu_caching, ..Default::default() };
        // SAFETY: the request holds no address.
        Ok(unsafe { self.0.call(request) }?.handle)
    }

    /// The offset at which the node maps a buffer.
    pub fn map_offset(&self, handle: u32) -> Result<u64> {
        // SAFETY: the request holds no address.
        Ok(unsafe { self.0.call(MmapOffset { handle, ..Default::default() }) }?.offset)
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

    /// Waits until `word` is at least `value`, and says whether that happened in time.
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

    /// Whether a hang has closed the queue to further work.
    pub fn is_banned(&self, exec_queue_id: u32) -> Result<bool> {
        let property = DRM_XE_EXEC_QUEUE_GET_PROPERTY_BAN;
        let request = QueueProperty { exec_queue_id, property, ..Default::default() };
        // SAFETY: the request holds no address.
        Ok(unsafe { self.0.call(request) }?.value != 0)
    }
}
