//! `xe`: buffers, address spaces whose bindings last, queues, and user fences.

use super::buffer::{Buffer, NodeFile};
use super::xe_queries::{self as queries, DEVICE_REGION, SYSTEM_REGION};
use super::{dispatch, engine_class, read, read_array, valid};
use crate::engine::{self, Engine, QueuedBatch};
use crate::memory::{GpuMapping, PAGE_BYTES, SharedAddressSpace, WritablePages, address_bits};
use crate::part::Part;
use kmd_abi::xe::raw::{self, *};
use kmd_abi::{Errno, Result, drm};
use std::collections::HashMap;
use std::ffi::{c_int, c_void};
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use zeolite_process::lock;

/// The entries of Battlemage's page attribute table, as bits: those that exist, and those with which
/// the GPU looks into the processor's caches.
const PAT_VALID: u32 = 0x0FF0_FFFF;
const PAT_COHERENT: u32 = 0x0CC0_00B6;

pub struct XeNode(Mutex<Tables>);

struct Tables {
    part: &'static Part,
    last_id: u32,
    file: NodeFile,
    buffers: HashMap<u32, GemObject>,
    address_spaces: HashMap<u32, AddressSpace>,
    queues: HashMap<u32, (Engine, AddressSpace)>,
}

struct GemObject {
    memory: Arc<Buffer>,
    is_cached_by_host: bool,
    /// The only address space in which it may be bound, or zero.
    vm_id: u32,
}

#[derive(Clone)]
struct AddressSpace {
    memory: SharedAddressSpace,
    is_long_running: bool,
}

/// The address and the value of the one user fence among a request's syncs. Sync objects are not
/// simulated.
///
/// # Safety
/// `syncs` leads to `count` of them.
unsafe fn user_fence(syncs: u64, count: u32) -> Result<Option<(u64, u64)>> {
    valid(count <= 1)?;
    // SAFETY: the caller's promise.
    let Some(sync) = unsafe { read_array::<Sync>(syncs, count as usize) }?.pop() else {
        return Ok(None);
    };
    valid(sync.r#type == DRM_XE_SYNC_TYPE_USER_FENCE && sync.addr.is_multiple_of(8))?;
    match sync.flags {
        DRM_XE_SYNC_FLAG_SIGNAL => Ok(Some((sync.addr, sync.timeline_value))),
        0 => Err(Errno::EOPNOTSUPP),
        _ => Err(Errno::EINVAL),
    }
}

/// # Safety
/// `address` is null, or leads to a word that stays valid for as long as the result is used.
unsafe fn host_word<'a>(address: u64) -> Result<&'a AtomicU64> {
    valid(address.is_multiple_of(8))?;
    // SAFETY: the caller's promise.
    unsafe { (address as *const AtomicU64).as_ref() }.ok_or(Errno::EFAULT)
}

impl XeNode {
    pub fn new(part: &'static Part) -> Self {
        let (file, buffers, address_spaces, queues) = Default::default();
        Self(Mutex::new(Tables { part, last_id: 0, file, buffers, address_spaces, queues }))
    }

    /// # Safety
    /// `argument`, and the addresses in it, are valid for the request.
    pub unsafe fn ioctl(&self, file: c_int, request: u64, argument: *mut c_void) -> Result<()> {
        let tables = || lock(&self.0);
        // SAFETY: each number stands for its type; the caller vouches for the addresses.
        unsafe {
            dispatch! {
                request, argument;
                drm::GemClose => |close: &mut drm::GemClose| {
                    valid(tables().buffers.remove(&close.handle).is_some())
                },
                DeviceQuery => |query| queries::answer(tables().part, query),
                GemCreate => |create| tables().create_buffer(file, create),
                MmapOffset => |map| tables().map_offset(map),
                VmCreate => |create| tables().create_address_space(create),
                VmDestroy => |destroy: &mut VmDestroy| {
                    tables().address_spaces.remove(&destroy.vm_id).map(drop).ok_or(Errno::ENOENT)
                },
                VmBind => |bind: &mut _| tables().bind(bind),
                QueueCreate => |create| tables().create_queue(create),
                QueueDestroy => |destroy: &mut QueueDestroy| {
                    let queue = tables().queues.remove(&destroy.exec_queue_id);
                    queue.map(|(engine, _)| engine.progress.ban()).ok_or(Errno::ENOENT)
                },
                QueueProperty => |get: &mut QueueProperty| {
                    valid(get.property == DRM_XE_EXEC_QUEUE_GET_PROPERTY_BAN)?;
                    get.value = tables().queue(get.exec_queue_id)?.0.progress.is_banned().into();
                    Ok(())
                },
                Exec => |exec: &mut _| tables().execute(exec),
                WaitUserFence => |wait: &mut _| self.wait(wait),
            }
        }
    }

    /// # Safety
    /// The word is valid.
    unsafe fn wait(&self, wait: &WaitUserFence) -> Result<()> {
        valid(wait.extensions == 0 && wait.flags == 0)?;
        let test = match wait.op {
            DRM_XE_UFENCE_WAIT_OP_EQ => u64::eq,
            DRM_XE_UFENCE_WAIT_OP_NEQ => u64::ne,
            DRM_XE_UFENCE_WAIT_OP_GT => u64::gt,
            DRM_XE_UFENCE_WAIT_OP_GTE => u64::ge,
            DRM_XE_UFENCE_WAIT_OP_LT => u64::lt,
            DRM_XE_UFENCE_WAIT_OP_LTE => u64::le,
            _ => return Err(Errno::EINVAL),
        };
        // SAFETY: the caller's promise.
        let word = unsafe { host_word(wait.addr) }?;
        let queue = match wait.exec_queue_id {
            0 => None,
            id => Some(lock(&self.0).queue(id)?.0.progress.clone()),
        };
        let timeout = u64::try_from(wait.timeout).ok().map(Duration::from_nanos);
        let deadline = timeout.and_then(|timeout| Instant::now().checked_add(timeout));
        let outcome = engine::wait_for_interrupts(deadline, || {
            let is_banned = queue.as_ref().is_some_and(|queue| queue.is_banned());
            match test(&(word.load(SeqCst) & wait.mask), &(wait.value & wait.mask)) {
                true => Some(Ok(())),
                false => is_banned.then_some(Err(Errno::EIO)),
            }
        });
        outcome.unwrap_or(Err(Errno::ETIME))
    }
}

impl Tables {
    fn new_id(&mut self) -> u32 {
        self.last_id += 1;
        self.last_id
    }

    fn queue(&mut self, id: u32) -> Result<&mut (Engine, AddressSpace)> {
        self.queues.get_mut(&id).ok_or(Errno::ENOENT)
    }

    fn create_buffer(&mut self, file: c_int, create: &mut GemCreate) -> Result<()> {
        const FLAGS: u32 =
            DRM_XE_GEM_CREATE_FLAG_DEFER_BACKING | DRM_XE_GEM_CREATE_FLAG_NEEDS_VISIBLE_VRAM;
        let GemCreate { size, placement, flags, vm_id, cpu_caching, .. } = *create;
        let on_device = placement & 1 << DEVICE_REGION != 0;
        let is_cached_by_host = cpu_caching == DRM_XE_GEM_CPU_CACHING_WB;
        valid(create.extensions == 0 && create.handle == 0 && flags & !FLAGS == 0)?;
        valid(placement != 0 && placement & !(1 << SYSTEM_REGION | 1 << DEVICE_REGION) == 0)?;
        valid(size > 0 && size.is_multiple_of(PAGE_BYTES))?;
        valid(on_device || flags & DRM_XE_GEM_CREATE_FLAG_NEEDS_VISIBLE_VRAM == 0)?;
        valid(cpu_caching == DRM_XE_GEM_CPU_CACHING_WC || is_cached_by_host && !on_device)?;
        if vm_id != 0 && !self.address_spaces.contains_key(&vm_id) {
            return Err(Errno::ENOENT);
        }
        if on_device && self.part.device_memory.as_ref().is_none_or(|memory| size > memory.bytes) {
            return Err(Errno::ENOMEM);
        }
        let memory = Arc::new(self.file.allocate(file, size, on_device)?);
        create.handle = self.new_id();
        self.buffers.insert(create.handle, GemObject { memory, is_cached_by_host, vm_id });
        Ok(())
    }

    fn map_offset(&mut self, map: &mut MmapOffset) -> Result<()> {
        valid(map.extensions == 0 && map.flags == 0)?;
        map.offset = self.buffers.get(&map.handle).ok_or(Errno::ENOENT)?.memory.offset;
        Ok(())
    }

    /// An address that is not bound is a fault here, whatever the flags ask for.
    fn create_address_space(&mut self, create: &mut VmCreate) -> Result<()> {
        let is_long_running = create.flags & DRM_XE_VM_CREATE_FLAG_LR_MODE != 0;
        let mut allowed = DRM_XE_VM_CREATE_FLAG_SCRATCH_PAGE | DRM_XE_VM_CREATE_FLAG_LR_MODE;
        allowed |= if is_long_running { DRM_XE_VM_CREATE_FLAG_FAULT_MODE } else { 0 };
        valid(create.extensions == 0 && create.flags & !allowed == 0)?;
        create.vm_id = self.new_id();
        let space = AddressSpace { memory: Arc::default(), is_long_running };
        self.address_spaces.insert(create.vm_id, space);
        Ok(())
    }

    /// What an operation binds, or `None` if it unbinds.
    fn mapping(&self, vm_id: u32, operation: &BindOperation) -> Result<Option<GpuMapping>> {
        const FLAGS: u32 = DRM_XE_VM_BIND_FLAG_READONLY
            | DRM_XE_VM_BIND_FLAG_IMMEDIATE
            | DRM_XE_VM_BIND_FLAG_DUMPABLE;
        let BindOperation { op, obj, obj_offset, addr: gpu, range: size, flags, .. } = *operation;
        let is_among = |entries: u32| entries.unbounded_shr(operation.pat_index.into()) & 1 != 0;
        valid(is_among(PAT_VALID) && flags & !FLAGS == 0 && operation.extensions == 0)?;
        valid(size > 0 && (obj_offset | gpu | size).is_multiple_of(PAGE_BYTES))?;
        valid(gpu.checked_add(size).is_some_and(|end| end <= 1 << 48))?;
        valid((obj != 0) == (op == DRM_XE_VM_BIND_OP_MAP))?;
        let is_writable = flags & DRM_XE_VM_BIND_FLAG_READONLY == 0;
        let (host, buffer) = match op {
            DRM_XE_VM_BIND_OP_UNMAP => return Ok(None),
            DRM_XE_VM_BIND_OP_MAP_USERPTR => {
                valid(is_among(PAT_COHERENT))?;
                if is_writable && !WritablePages::now()?.contain(obj_offset, size) {
                    return Err(Errno::EFAULT);
                }
                (obj_offset, None)
            }
            DRM_XE_VM_BIND_OP_MAP => {
                let object = self.buffers.get(&obj).ok_or(Errno::ENOENT)?;
                let memory = &object.memory;
                valid(size <= memory.size && obj_offset <= memory.size - size)?;
                valid(is_among(PAT_COHERENT) || !object.is_cached_by_host)?;
                valid(object.vm_id == 0 || object.vm_id == vm_id)?;
                (memory.host + obj_offset, Some(memory.clone()))
            }
            _ => return Err(Errno::EINVAL),
        };
        Ok(Some(GpuMapping { gpu, host, size, is_writable, buffer }))
    }

    /// # Safety
    /// The request's addresses are valid, and host pages stay mapped until they are unbound.
    unsafe fn bind(&mut self, bind: &VmBind) -> Result<()> {
        let space = self.address_spaces.get(&bind.vm_id).ok_or(Errno::EINVAL)?;
        valid(bind.extensions == 0 && bind.exec_queue_id == 0 && bind.num_binds > 0)?;
        // SAFETY: the caller's promise. The address of several operations lies where one would.
        let (operations, fence) = unsafe {
            let fence = user_fence(bind.syncs, bind.num_syncs)?;
            let fence = fence.map(|(at, value)| host_word(at).map(|word| (word, value)));
            match bind.num_binds {
                1 => (vec![bind.bind], fence.transpose()?),
                count => (read_array(bind.bind.extensions, count as usize)?, fence.transpose()?),
            }
        };
        let mappings = operations.iter().map(|operation| self.mapping(bind.vm_id, operation));
        let mappings: Vec<_> = mappings.collect::<Result<_>>()?;
        let mut memory = lock(&space.memory);
        for (operation, mapping) in operations.iter().zip(mappings) {
            let range = operation.addr..operation.addr + operation.range;
            // SAFETY: the caller's promise.
            unsafe { Arc::make_mut(&mut memory).replace(range, mapping) };
        }
        if let Some((word, value)) = fence {
            word.store(value, SeqCst);
            engine::interrupt();
        }
        Ok(())
    }

    /// Its extensions only set priorities and time slices.
    ///
    /// # Safety
    /// The address of the engines is valid.
    unsafe fn create_queue(&mut self, create: &mut QueueCreate) -> Result<()> {
        valid(create.flags == 0 && create.width == 1 && create.num_placements == 1)?;
        // SAFETY: the caller's promise.
        let engine: raw::Engine = unsafe { read(create.instances) }?;
        valid(engine.gt_id == 0)?;
        let class = engine_class(self.part, engine.engine_class, engine.engine_instance)?;
        let space = self.address_spaces.get(&create.vm_id).ok_or(Errno::ENOENT)?.clone();
        create.exec_queue_id = self.new_id();
        self.queues.insert(create.exec_queue_id, (Engine::new(self.part, class), space));
        Ok(())
    }

    /// # Safety
    /// The address of the syncs is valid.
    unsafe fn execute(&mut self, exec: &Exec) -> Result<()> {
        valid(exec.extensions == 0 && exec.num_batch_buffer == 1)?;
        // SAFETY: the caller's promise.
        let fence = unsafe { user_fence(exec.syncs, exec.num_syncs) }?;
        let (engine, space) = self.queue(exec.exec_queue_id)?;
        if engine.progress.is_banned() {
            return Err(Errno::ECANCELED);
        }
        let AddressSpace { memory, is_long_running } = space.clone();
        let start = address_bits(exec.address);
        engine.queue(QueuedBatch { memory, start, fence, is_long_running }).map(drop)
    }
}
