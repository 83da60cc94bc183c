//! `i915`: buffers, contexts, and submissions that list all that they bind.

use super::buffer::{Buffer, NodeFile};
use super::{dispatch, engine_class, i915_queries as queries, read, read_array, valid};
use crate::engine::{Engine, EngineProgress, QueuedBatch};
use crate::memory::{GpuAddressSpace, GpuMapping, PAGE_BYTES, WritablePages};
use crate::part::Part;
use kmd_abi::i915::raw::{self, *};
use kmd_abi::{EngineClass, Errno, Result, canonical, drm};
use std::collections::{HashMap, HashSet};
use std::ffi::{c_int, c_void};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};
use zeolite_process::lock;

pub struct I915Node(Mutex<Tables>);

struct Tables {
    part: &'static Part,
    last_id: u32,
    file: NodeFile,
    buffers: HashMap<u32, GemObject>,
    contexts: HashMap<u32, Context>,
    /// Since no binding outlasts its batch here, these are only names.
    address_spaces: HashSet<u32>,
}

struct GemObject {
    host: u64,
    size: u64,
    /// `None` for the program's own pages.
    memory: Option<Arc<Buffer>>,
    /// Its pages have been found writable, as the kernel needs them to be.
    is_pinned: bool,
    /// The last job of each engine of each context that bound it.
    uses: HashMap<(u32, usize), (Arc<EngineProgress>, u64)>,
}

#[derive(Default)]
struct Context {
    /// What each index in a submission stands for, in place of the usual rings.
    engine_map: Option<Vec<Option<EngineClass>>>,
    /// Those that have been used, by that index.
    engines: HashMap<usize, Engine>,
}

impl Context {
    fn is_banned(&self) -> bool {
        self.engines.values().any(|engine| engine.progress.is_banned())
    }
}

impl I915Node {
    pub fn new(part: &'static Part) -> Self {
        let (file, buffers, contexts, address_spaces) = Default::default();
        Self(Mutex::new(Tables { part, last_id: 0, file, buffers, contexts, address_spaces }))
    }

    /// # Safety
    /// `argument`, and the addresses in it, are valid for the request.
    pub unsafe fn ioctl(&self, file: c_int, request: u64, argument: *mut c_void) -> Result<()> {
        let tables = || lock(&self.0);
        let part = tables().part;
        // SAFETY: each number stands for its type; the caller vouches for the addresses.
        unsafe {
            dispatch! {
                request, argument;
                drm::GemClose => |close| tables().close(close),
                GetParam => |get: &mut GetParam| {
                    queries::parameter(part, get.param).map(|value| *(get.value as *mut i32) = value)
                },
                Query => |query: &mut Query| {
                    valid(query.flags == 0 && query.items_ptr != 0)?;
                    for index in 0..query.num_items as usize {
                        queries::answer(part, &mut *(query.items_ptr as *mut QueryItem).add(index));
                    }
                    Ok(())
                },
                RegisterRead => |read| queries::read_register(part, read),
                UserPointer => |pages| tables().wrap(pages),
                GemCreate => |create: &mut GemCreate| {
                    (create.handle, create.size) = tables().allocate(file, create.size, false)?;
                    Ok(())
                },
                GemCreateExt => |create| tables().create_buffer(file, create),
                MmapOffset => |map| tables().map_offset(map),
                SetDomain => |set: &mut SetDomain| match part.device_memory {
                    Some(_) => Err(Errno::ENODEV),
                    None => tables().pin([set.handle]),
                },
                VmCreate => |create| tables().create_address_space(create),
                VmDestroy => |destroy: &mut VmDestroy| {
                    tables().address_spaces.take(&destroy.vm_id).map(drop).ok_or(Errno::ENOENT)
                },
                ContextCreate => |create| tables().create_context(create),
                ContextDestroy => |destroy| tables().destroy_context(destroy),
                ContextGetParam => |get| tables().context_parameter(get),
                ContextSetParam => |set: &mut _| tables().set_context_parameter(set),
                ResetStats => |stats| tables().reset_stats(stats),
                ExecBuffer => |exec: &mut ExecBuffer| {
                    tables().execute(exec, &read_array(exec.buffers_ptr, exec.buffer_count as usize)?)
                },
                Wait => |wait| self.wait(wait),
            }
        }
    }

    fn wait(&self, wait: &mut Wait) -> Result<()> {
        let uses = lock(&self.0).buffers.get(&wait.bo_handle).ok_or(Errno::ENOENT)?.uses.clone();
        let timeout = u64::try_from(wait.timeout_ns).ok().map(Duration::from_nanos);
        let deadline = timeout.and_then(|timeout| Instant::now().checked_add(timeout));
        let ended = uses.values().all(|(progress, job)| progress.wait_for(*job, deadline));
        if ended { Ok(()) } else { Err(Errno::ETIME) }
    }
}

/// The addresses of a chain of extensions, which must all be of one kind.
///
/// # Safety
/// The chain is valid.
unsafe fn extensions(mut address: u64, name: u32) -> Result<Vec<u64>> {
    const MOST: usize = 512;
    let mut found = Vec::new();
    while address != 0 {
        // SAFETY: the caller's promise.
        let extension: Extension = unsafe { read(address) }?;
        valid(extension.name == name && extension.flags == 0 && found.len() < MOST)?;
        found.push(std::mem::replace(&mut address, extension.next_extension));
    }
    Ok(found)
}

/// # Safety
/// The parameter leads to a valid map of engines.
unsafe fn engine_map(part: &Part, set: &ContextSetParam) -> Result<Vec<Option<EngineClass>>> {
    const GAP: raw::Engine = raw::Engine { engine_class: u16::MAX, engine_instance: u16::MAX };
    let class =
        |engine: raw::Engine| engine_class(part, engine.engine_class, engine.engine_instance);
    valid(set.size >= 8 && set.size.is_multiple_of(4))?;
    // SAFETY: the caller's promise. The engines follow the address of the first extension.
    unsafe {
        let engines = read_array(set.value + 8, set.size as usize / 4 - 2)?.into_iter();
        let engines = engines.map(|engine| (engine != GAP).then(|| class(engine)).transpose());
        let mut map: Vec<_> = engines.collect::<Result<_>>()?;
        for address in extensions(read(set.value)?, I915_CONTEXT_ENGINES_EXT_LOAD_BALANCE)? {
            let balance: LoadBalanceExtension = read(address)?;
            let first = class(read(address + size_of::<LoadBalanceExtension>() as u64)?)?;
            *map.get_mut(usize::from(balance.engine_index)).ok_or(Errno::EINVAL)? = Some(first);
        }
        Ok(map)
    }
}

impl Tables {
    fn new_id(&mut self) -> u32 {
        self.last_id += 1;
        self.last_id
    }

    fn insert(&mut self, host: u64, size: u64, memory: Option<Arc<Buffer>>) -> u32 {
        let (handle, is_pinned) = (self.new_id(), memory.is_some());
        self.buffers
            .insert(handle, GemObject { host, size, memory, is_pinned, uses: HashMap::new() });
        handle
    }

    fn wrap(&mut self, pages: &mut UserPointer) -> Result<()> {
        let UserPointer { user_ptr: host, user_size: size, .. } = *pages;
        valid(size > 0 && (host | size).is_multiple_of(PAGE_BYTES))?;
        pages.handle = self.insert(host, size, None);
        Ok(())
    }

    /// Returns the handle, and the size in whole pages of that memory.
    fn allocate(&mut self, file: c_int, size: u64, on_device: bool) -> Result<(u32, u64)> {
        let memory = self.part.device_memory.as_ref().filter(|_| on_device);
        let size = size.checked_next_multiple_of(memory.map_or(PAGE_BYTES, |own| own.page_bytes));
        let size = size.filter(|&size| memory.is_none_or(|own| size <= own.bytes));
        let size = size.ok_or(Errno::E2BIG)?;
        valid(size > 0)?;
        let buffer = self.file.allocate(file, size, on_device)?;
        Ok((self.insert(buffer.host, size, Some(Arc::new(buffer))), size))
    }

    /// # Safety
    /// The extensions are valid.
    unsafe fn create_buffer(&mut self, file: c_int, create: &mut GemCreateExt) -> Result<()> {
        let mut classes = Vec::new();
        // SAFETY: the caller's promise.
        unsafe {
            for address in extensions(create.extensions, I915_GEM_CREATE_EXT_MEMORY_REGIONS)? {
                let placements: RegionsExtension = read(address)?;
                valid(classes.is_empty() && matches!(placements.num_regions, 1 | 2))?;
                for region in read_array(placements.regions, placements.num_regions as usize)? {
                    let Region { memory_class: class, memory_instance } = region;
                    let exists = class == I915_MEMORY_CLASS_SYSTEM
                        || class == I915_MEMORY_CLASS_DEVICE && self.part.device_memory.is_some();
                    valid(exists && memory_instance == 0 && !classes.contains(&class))?;
                    classes.push(class);
                }
            }
        }
        // What the host must reach has to be able to move to system memory.
        let needs_host = create.flags == I915_GEM_CREATE_EXT_FLAG_NEEDS_CPU_ACCESS;
        valid(create.flags == 0 || needs_host && classes.len() == 2)?;
        let on_device = classes.contains(&I915_MEMORY_CLASS_DEVICE);
        (create.handle, create.size) = self.allocate(file, create.size, on_device)?;
        Ok(())
    }

    /// With a discrete GPU the kernel chooses the caching, and otherwise the caller must.
    fn map_offset(&mut self, map: &mut MmapOffset) -> Result<()> {
        valid(map.extensions == 0 && map.flags <= I915_MMAP_OFFSET_FIXED)?;
        let memory = self.buffers.get(&map.handle).ok_or(Errno::ENOENT)?.memory.as_ref();
        let suits = (map.flags == I915_MMAP_OFFSET_FIXED) == self.part.device_memory.is_some();
        map.offset = memory.filter(|_| suits).ok_or(Errno::ENODEV)?.offset;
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

    fn create_address_space(&mut self, create: &mut VmCreate) -> Result<()> {
        valid(create.extensions == 0 && create.flags == 0)?;
        create.vm_id = self.new_id();
        self.address_spaces.insert(create.vm_id);
        Ok(())
    }

    /// # Safety
    /// The extensions are valid.
    unsafe fn create_context(&mut self, create: &mut ContextCreate) -> Result<()> {
        let extended = create.flags & I915_CONTEXT_CREATE_FLAGS_USE_EXTENSIONS != 0;
        let (first, ctx_id) = (if extended { create.extensions } else { 0 }, self.new_id());
        self.contexts.insert(ctx_id, Context::default());
        // SAFETY: the caller's promise.
        let configured = unsafe {
            extensions(first, I915_CONTEXT_CREATE_EXT_SETPARAM).and_then(|addresses| {
                addresses.into_iter().try_for_each(|address| {
                    let SetParamExtension { param, .. } = read(address)?;
                    valid(param.ctx_id == 0)?;
                    self.set_context_parameter(&ContextSetParam { ctx_id, ..param })
                })
            })
        };
        create.ctx_id = ctx_id;
        configured.inspect_err(|_| drop(self.contexts.remove(&ctx_id)))
    }

    fn destroy_context(&mut self, destroy: &mut ContextDestroy) -> Result<()> {
        self.contexts.remove(&destroy.ctx_id).map(drop).ok_or(Errno::ENOENT)
    }

    /// Context 0 exists without being created.
    fn context(&mut self, id: u32) -> Result<&mut Context> {
        match id {
            0 => Ok(self.contexts.entry(0).or_default()),
            _ => self.contexts.get_mut(&id).ok_or(Errno::ENOENT),
        }
    }

    /// On Xe-HPG the kernel keeps the last page for a workaround of the blitter.
    fn address_space_bytes(&self) -> u64 {
        (1 << 48) - self.part.device_memory.as_ref().map_or(0, |memory| memory.page_bytes)
    }

    fn context_parameter(&mut self, get: &mut ContextGetParam) -> Result<()> {
        self.context(get.ctx_id)?;
        valid(get.param == I915_CONTEXT_PARAM_GTT_SIZE)?;
        // Linux 6.8 and later leave out the page that they keep, which Intel's driver 22.43 refuses.
        get.value = 1 << 48;
        Ok(())
    }

    /// # Safety
    /// Any address in the parameter is valid.
    unsafe fn set_context_parameter(&mut self, set: &ContextSetParam) -> Result<()> {
        let (part, names_space) = (self.part, self.address_spaces.contains(&(set.value as u32)));
        let context = self.context(set.ctx_id)?;
        let is_unused = context.engines.is_empty();
        match set.param {
            // No context here recovers from a hang or outlives its process, so these can be turned off.
            I915_CONTEXT_PARAM_RECOVERABLE | I915_CONTEXT_PARAM_PERSISTENCE => {
                valid(set.value == 0)
            }
            I915_CONTEXT_PARAM_VM if is_unused => names_space.then_some(()).ok_or(Errno::ENOENT),
            I915_CONTEXT_PARAM_ENGINES if is_unused && context.engine_map.is_none() => {
                // SAFETY: the caller's promise.
                context.engine_map = Some(unsafe { engine_map(part, set) }?);
                Ok(())
            }
            _ => Err(Errno::EINVAL),
        }
    }

    fn reset_stats(&mut self, stats: &mut ResetStats) -> Result<()> {
        let banned = self.context(stats.ctx_id)?.is_banned();
        *stats =
            ResetStats { ctx_id: stats.ctx_id, batch_active: banned.into(), ..Default::default() };
        Ok(())
    }

    fn mapping(&self, object: &ExecObject) -> Result<GpuMapping> {
        let GemObject { host, size, ref memory, .. } =
            *self.buffers.get(&object.handle).ok_or(Errno::ENOENT)?;
        let gpu = crate::memory::address_bits(object.offset);
        let on_device = memory.as_ref().is_some_and(|buffer| buffer.is_in_device_memory);
        let device_memory = self.part.device_memory.as_ref().filter(|_| on_device);
        valid(object.flags & EXEC_OBJECT_PINNED != 0 && object.relocation_count == 0)?;
        valid(object.offset == canonical(gpu) && gpu + size <= self.address_space_bytes())?;
        valid(gpu.is_multiple_of(device_memory.map_or(PAGE_BYTES, |own| own.page_bytes)))?;
        valid(object.flags & EXEC_OBJECT_SUPPORTS_48B_ADDRESS != 0 || gpu + size <= 1 << 32)?;
        Ok(GpuMapping { gpu, host, size, is_writable: true, buffer: memory.clone() })
    }

    /// # Safety
    /// The pages of the buffers stay mapped, and may be written, until the batch has ended.
    unsafe fn execute(&mut self, exec: &ExecBuffer, objects: &[ExecObject]) -> Result<()> {
        valid((exec.batch_start_offset | exec.batch_len).is_multiple_of(8))?;
        let mut mappings: Vec<_> =
            objects.iter().map(|one| self.mapping(one)).collect::<Result<_>>()?;
        let first = exec.flags & I915_EXEC_BATCH_FIRST != 0;
        let batch = if first { mappings.first() } else { mappings.last() }.ok_or(Errno::EINVAL)?;
        valid(u64::from(exec.batch_start_offset) + u64::from(exec.batch_len) <= batch.size)?;
        let start = batch.gpu + u64::from(exec.batch_start_offset);
        // A buffer may be listed twice.
        let mut listed = HashSet::new();
        let mut is_new = objects.iter().map(|object| listed.insert((object.handle, object.offset)));
        mappings.retain(|_| is_new.next() == Some(true));
        let on_device = mappings.iter().filter(|mapping| mapping.is_in_device_memory());
        let capacity = self.part.device_memory.as_ref().map_or(0, |memory| memory.bytes);
        if on_device.map(|mapping| mapping.size).sum::<u64>() > capacity {
            return Err(Errno::ENXIO);
        }
        // SAFETY: the caller vouches for the pages.
        let memory = unsafe { GpuAddressSpace::new(mappings) }?;
        self.pin(objects.iter().map(|object| object.handle))?;

        let (part, id, ring) = (self.part, exec.rsvd1 as u32, exec.flags & I915_EXEC_RING_MASK);
        let context = self.context(id)?;
        let (index, class) = match (&context.engine_map, ring) {
            (Some(map), _) => (ring as usize, map.get(ring as usize).copied().flatten()),
            (None, ..=I915_EXEC_RENDER) => (0, Some(EngineClass::Render)),
            (None, I915_EXEC_BLT) => (1, Some(EngineClass::Copy)),
            (None, _) => return Err(Errno::EINVAL),
        };
        let class = class.filter(|class| part.engines.contains(class)).ok_or(Errno::EINVAL)?;
        if context.is_banned() {
            return Err(Errno::EIO);
        }
        let engine = context.engines.entry(index).or_insert_with(|| Engine::new(part, class));
        let memory = Arc::new(Mutex::new(Arc::new(memory)));
        let job =
            engine.queue(QueuedBatch { memory, start, fence: None, is_long_running: false })?;
        let progress = engine.progress.clone();
        for object in objects {
            if let Some(buffer) = self.buffers.get_mut(&object.handle) {
                buffer.uses.insert((id, index), (progress.clone(), job));
            }
        }
        Ok(())
    }
}
