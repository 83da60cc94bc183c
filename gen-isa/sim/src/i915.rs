//! The kernel driver: one open render node, with its buffers and contexts.

use crate::engine::{Engine, EngineProgress, QueuedBatch};
use crate::memory::{GpuAddressSpace, GpuMapping, PAGE_BYTES, WritablePages};
use crate::part::Part;
use kmd_abi::i915::{SIMULATOR_DESCRIPTION, TIMESTAMP_REGISTER, raw::*};
use kmd_abi::{Errno, Ioctl, Result, canonical, drm};
use std::collections::HashMap;
use std::ffi::c_void;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use zeolite_process::lock;

pub struct OpenNode {
    part: &'static Part,
    tables: Mutex<Tables>,
}

#[derive(Default)]
struct Tables {
    last_id: u32,
    buffers: HashMap<u32, GemObject>,
    contexts: HashMap<u32, Engine>,
}

struct GemObject {
    host: u64,
    size: u64,
    /// Its pages have been found writable, as the kernel needs them to be.
    is_pinned: bool,
    /// The last job of each context that bound it.
    uses: HashMap<u32, (Arc<EngineProgress>, u64)>,
}

fn valid(holds: bool) -> Result<()> {
    if holds { Ok(()) } else { Err(Errno::EINVAL) }
}

impl OpenNode {
    pub fn new(part: &'static Part) -> Self {
        Self { part, tables: Mutex::default() }
    }

    /// # Safety
    /// `argument`, and the addresses in it, are valid for the request.
    pub unsafe fn ioctl(&self, request: u64, argument: *mut c_void) -> Result<()> {
        macro_rules! dispatch {
            ($($ty:ty => $handler:expr,)*) => {
                match request {
                    _ if argument.is_null() => Err(Errno::EFAULT),
                    $(<$ty>::NUMBER => ($handler)(&mut *argument.cast::<$ty>()),)*
                    _ => {
                        tracing::debug!("refused the ioctl {request:#x}");
                        Err(Errno::EINVAL)
                    }
                }
            };
        }
        let tables = || lock(&self.tables);
        // SAFETY: each number stands for its type; the caller vouches for the addresses.
        unsafe {
            dispatch! {
                drm::Version => |version| describe(version),
                drm::GemClose => |close| tables().close(close),
                GetParam => |get: &mut GetParam| {
                    parameter(self.part, get.param).map(|value| *(get.value as *mut i32) = value)
                },
                RegisterRead => |read| read_register(self.part, read),
                UserPointer => |pages| tables().wrap(pages),
                SetDomain => |set: &mut SetDomain| tables().pin([set.handle]),
                ContextCreate => |create| tables().create_context(create),
                ContextDestroy => |destroy| tables().destroy_context(destroy),
                ContextGetParam => |get| tables().context_parameter(get),
                ContextSetParam => |set| tables().set_context_parameter(set),
                ResetStats => |stats| tables().reset_stats(stats),
                ExecBuffer => |exec: &mut ExecBuffer| {
                    valid(exec.buffers_ptr != 0)?;
                    let (first, count) = (exec.buffers_ptr as *const _, exec.buffer_count as usize);
                    tables().execute(self.part, exec, std::slice::from_raw_parts(first, count))
                },
                Wait => |wait| self.wait(wait),
            }
        }
    }

    fn wait(&self, wait: &mut Wait) -> Result<()> {
        let uses =
            lock(&self.tables).buffers.get(&wait.bo_handle).ok_or(Errno::ENOENT)?.uses.clone();
        let timeout = u64::try_from(wait.timeout_ns).ok().map(Duration::from_nanos);
        let deadline = timeout.and_then(|timeout| Instant::now().checked_add(timeout));
        let ended = uses.values().all(|(progress, job)| progress.wait_for(*job, deadline));
        if ended { Ok(()) } else { Err(Errno::ETIME) }
    }
}

/// # Safety
/// Each buffer in `version` has the length given beside it.
unsafe fn describe(version: &mut drm::Version) -> Result<()> {
    let texts = [
        ("i915", version.name, &mut version.name_len),
        ("0", version.date, &mut version.date_len),
        (SIMULATOR_DESCRIPTION, version.desc, &mut version.desc_len),
    ];
    for (text, buffer, length) in texts {
        if buffer != 0 {
            // SAFETY: the buffer has `length` bytes.
            unsafe { text.as_ptr().copy_to(buffer as *mut u8, text.len().min(*length)) };
        }
        *length = text.len();
    }
    (version.version_major, version.version_minor, version.version_patchlevel) = (1, 6, 0);
    Ok(())
}

fn parameter(part: &Part, name: i32) -> Result<i32> {
    Ok(match name {
        I915_PARAM_CHIPSET_ID => part.device_id,
        I915_PARAM_REVISION => 0,
        I915_PARAM_SLICE_MASK | I915_PARAM_HAS_EXEC_SOFTPIN => 1,
        I915_PARAM_SUBSLICE_TOTAL => part.subslices as i32,
        I915_PARAM_EU_TOTAL => part.execution_units() as i32,
        I915_PARAM_CS_TIMESTAMP_FREQUENCY => part.ticks_per_second as i32,
        _ => return Err(Errno::EINVAL),
    })
}

fn read_register(part: &Part, read: &mut RegisterRead) -> Result<()> {
    valid(read.offset & !I915_REG_READ_8B_WA == u64::from(TIMESTAMP_REGISTER))?;
    read.val = crate::timestamp(part);
    Ok(())
}

impl Tables {
    fn new_id(&mut self) -> u32 {
        self.last_id += 1;
        self.last_id
    }

    fn wrap(&mut self, pages: &mut UserPointer) -> Result<()> {
        let UserPointer { user_ptr: host, user_size: size, .. } = *pages;
        valid(size > 0 && (host | size).is_multiple_of(PAGE_BYTES))?;
        pages.handle = self.new_id();
        self.buffers
            .insert(pages.handle, GemObject { host, size, is_pinned: false, uses: HashMap::new() });
        Ok(())
    }

    /// The kernel pins host pages for writing, whether or not the GPU will write to them.
    fn pin(&mut self, handles: impl IntoIterator<Item = u32>) -> Result<()> {
        let mut writable = None;
        for handle in handles {
            let buffer = self.buffers.get_mut(&handle).ok_or(Errno::ENOENT)?;
            if !buffer.is_pinned {
                let pages = writable.take().map_or_else(WritablePages::now, Ok)?;
                if !writable.insert(pages).contain(buffer.host, buffer.size) {
                    return Err(Errno::EFAULT);
                }
                buffer.is_pinned = true;
            }
        }
        Ok(())
    }

    fn close(&mut self, close: &mut drm::GemClose) -> Result<()> {
        valid(self.buffers.remove(&close.handle).is_some())
    }

    fn create_context(&mut self, create: &mut ContextCreate) -> Result<()> {
        valid(create.extensions == 0)?;
        create.ctx_id = self.new_id();
        self.contexts.insert(create.ctx_id, Engine::default());
        Ok(())
    }

    fn destroy_context(&mut self, destroy: &mut ContextDestroy) -> Result<()> {
        self.contexts.remove(&destroy.ctx_id).map(drop).ok_or(Errno::ENOENT)
    }

    /// Context 0 exists without being created.
    fn context(&mut self, id: u32) -> Result<&mut Engine> {
        match id {
            0 => Ok(self.contexts.entry(0).or_default()),
            _ => self.contexts.get_mut(&id).ok_or(Errno::ENOENT),
        }
    }

    fn context_parameter(&mut self, get: &mut ContextGetParam) -> Result<()> {
        self.context(get.ctx_id)?;
        valid(get.param == I915_CONTEXT_PARAM_GTT_SIZE)?;
        get.value = 1 << 48;
        Ok(())
    }

    /// No context here recovers from a hang or outlives its process, so these can be turned off.
    fn set_context_parameter(&mut self, set: &mut ContextSetParam) -> Result<()> {
        self.context(set.ctx_id)?;
        let known = [I915_CONTEXT_PARAM_RECOVERABLE, I915_CONTEXT_PARAM_PERSISTENCE];
        valid(known.contains(&set.param) && set.value == 0)
    }

    fn reset_stats(&mut self, stats: &mut ResetStats) -> Result<()> {
        let banned = self.context(stats.ctx_id)?.progress.is_banned();
        *stats =
            ResetStats { ctx_id: stats.ctx_id, batch_active: banned.into(), ..Default::default() };
        Ok(())
    }

    fn mapping(&self, object: &ExecObject) -> Result<GpuMapping> {
        let GemObject { host, size, .. } =
            *self.buffers.get(&object.handle).ok_or(Errno::ENOENT)?;
        let gpu = crate::memory::address_bits(object.offset);
        valid(object.flags & EXEC_OBJECT_PINNED != 0 && object.relocation_count == 0)?;
        valid(object.offset == canonical(gpu) && gpu.is_multiple_of(PAGE_BYTES))?;
        valid(object.flags & EXEC_OBJECT_SUPPORTS_48B_ADDRESS != 0 || gpu + size <= 1 << 32)?;
        Ok(GpuMapping { gpu, host, size })
    }

    /// # Safety
    /// The pages of the buffers stay mapped, and may be written, until the batch has ended.
    unsafe fn execute(
        &mut self,
        part: &'static Part,
        exec: &ExecBuffer,
        objects: &[ExecObject],
    ) -> Result<()> {
        valid(exec.flags & I915_EXEC_RING_MASK <= I915_EXEC_RENDER)?;
        valid((exec.batch_start_offset | exec.batch_len).is_multiple_of(8))?;
        let mappings: Vec<_> =
            objects.iter().map(|one| self.mapping(one)).collect::<Result<_>>()?;
        let first = exec.flags & I915_EXEC_BATCH_FIRST != 0;
        let batch = *if first { mappings.first() } else { mappings.last() }.ok_or(Errno::EINVAL)?;
        valid(u64::from(exec.batch_start_offset) + u64::from(exec.batch_len) <= batch.size)?;
        // SAFETY: the caller vouches for the pages.
        let memory = unsafe { GpuAddressSpace::new(mappings) }?;
        self.pin(objects.iter().map(|object| object.handle))?;
        let context = exec.rsvd1 as u32;
        let engine = self.context(context)?;
        let job = engine.queue(
            part,
            QueuedBatch { memory, start: batch.gpu + u64::from(exec.batch_start_offset) },
        )?;
        let progress = engine.progress.clone();
        for object in objects {
            if let Some(buffer) = self.buffers.get_mut(&object.handle) {
                buffer.uses.insert(context, (progress.clone(), job));
            }
        }
        Ok(())
    }
}
