//! A context on the device under test, and short ways to do the usual things in it.

use crate::*;
use std::ffi::{CString, c_void};
use std::ops::{Deref, DerefMut};

pub struct Rig {
    pub driver: ze_driver_handle_t,
    pub device: ze_device_handle_t,
    pub context: ze_context_handle_t,
}

// SAFETY: these handles may be used from any thread.
unsafe impl Sync for Rig {}

/// A shared allocation, which the host reads and writes between commands.
pub struct Buffer<'a, T>(&'a mut [T]);

#[derive(Clone, Copy)]
pub struct Kernel(pub ze_kernel_handle_t);

/// How a build failed.
#[derive(Debug)]
pub struct BuildError {
    pub code: ze_result_t,
    pub log: String,
}

pub fn devices() -> (ze_driver_handle_t, Vec<ze_device_handle_t>) {
    check!(zeInit(0));
    let (driver, mut count) = (get!(zeDriverGet(&mut 1)), 0);
    check!(zeDeviceGet(driver, &mut count, null_mut()));
    let mut devices = vec![null_mut(); count as usize];
    check!(zeDeviceGet(driver, &mut count, devices.as_mut_ptr()));
    (driver, devices)
}

/// A device's properties, and the name that selects it.
pub fn describe(device: ze_device_handle_t) -> (ze_device_properties_t, String) {
    let mut own = ze_zeolite_device_properties_t::default();
    let mut all =
        typed!(ze_device_properties_t, ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES, pNext: chain(&mut own));
    check!(zeDeviceGetProperties(device, &mut all));
    (all, text(&own.selector))
}

pub fn module_desc(format: ze_module_format_t, bytes: &[u8]) -> ze_module_desc_t {
    typed!(ze_module_desc_t, ZE_STRUCTURE_TYPE_MODULE_DESC, format: format, inputSize: bytes.len(), pInputModule: bytes.as_ptr())
}

/// Reads and destroys a build log.
pub fn take_log(log: ze_module_build_log_handle_t) -> String {
    let mut size = 0;
    check!(zeModuleBuildLogGetString(log, &mut size, null_mut()));
    let mut bytes = vec![0; size];
    check!(zeModuleBuildLogGetString(log, &mut size, bytes.as_mut_ptr()));
    check!(zeModuleBuildLogDestroy(log));
    text(&bytes)
}

pub fn groups([x, y, z]: [u32; 3]) -> ze_group_count_t {
    ze_group_count_t { groupCountX: x, groupCountY: y, groupCountZ: z }
}

impl Default for Rig {
    fn default() -> Self {
        let (driver, devices) = devices();
        let context = get!(zeContextCreate(
            driver,
            &typed!(ze_context_desc_t, ZE_STRUCTURE_TYPE_CONTEXT_DESC)
        ));
        Self { driver, device: devices[0], context }
    }
}

impl Drop for Rig {
    fn drop(&mut self) {
        ze!(zeContextDestroy(self.context));
    }
}

impl Rig {
    pub fn is_cpu(&self) -> bool {
        describe(self.device).1.starts_with("cpu")
    }

    pub fn allocate(&self, kind: ze_memory_type_t, size: usize) -> *mut c_void {
        let host = typed!(ze_host_mem_alloc_desc_t, ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC);
        let device = typed!(ze_device_mem_alloc_desc_t, ZE_STRUCTURE_TYPE_DEVICE_MEM_ALLOC_DESC);
        match kind {
            ZE_MEMORY_TYPE_HOST => get!(zeMemAllocHost(self.context, &host, size, 0)),
            ZE_MEMORY_TYPE_DEVICE => {
                get!(zeMemAllocDevice(self.context, &device, size, 0, self.device))
            }
            _ => get!(zeMemAllocShared(self.context, &device, &host, size, 0, self.device)),
        }
    }

    /// Makes the test's own memory usable by the context's devices, until it is freed.
    pub fn import(&self, pointer: *mut c_void, size: usize) -> *mut c_void {
        let mut own = ze_zeolite_host_pointer_desc_t { pointer, ..Default::default() };
        let desc = typed!(ze_host_mem_alloc_desc_t, ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC, pNext: chain(&mut own));
        get!(zeMemAllocHost(self.context, &desc, size, 0))
    }

    pub fn buffer<T: Copy>(&self, values: impl IntoIterator<Item = T>) -> Buffer<'_, T> {
        let values: Vec<T> = values.into_iter().collect();
        let start = self.allocate(ZE_MEMORY_TYPE_SHARED, size_of_val(&values[..])).cast::<T>();
        // SAFETY: the allocation has room for the values, and lasts as long as the context.
        unsafe {
            start.copy_from(values.as_ptr(), values.len());
            Buffer(std::slice::from_raw_parts_mut(start, values.len()))
        }
    }

    pub fn try_build(&self, desc: &ze_module_desc_t) -> Result<ze_module_handle_t, BuildError> {
        let (mut module, mut log) = (null_mut(), null_mut());
        let code = ze!(zeModuleCreate(self.context, self.device, desc, &mut module, &mut log));
        let log = if log.is_null() { String::new() } else { take_log(log) };
        if code == ZE_RESULT_SUCCESS { Ok(module) } else { Err(BuildError { code, log }) }
    }

    pub fn try_module(&self, spirv: &[u8]) -> Result<ze_module_handle_t, BuildError> {
        self.try_build(&module_desc(ZE_MODULE_FORMAT_IL_SPIRV, spirv))
    }

    #[track_caller]
    pub fn module(&self, spirv: &[u8]) -> ze_module_handle_t {
        self.try_module(spirv).expect("the module builds")
    }

    /// The kernel `t` of an OpenCL C program.
    #[track_caller]
    pub fn kernel(&self, source: &str) -> Kernel {
        Kernel::new(self.module(&compile::opencl_c(source)), "t")
    }

    /// One of the kernels that [`stand_in`] acts out.
    pub fn stand_in_kernel(&self, name: &str) -> Kernel {
        Kernel::new(self.module(&compile::opencl_c(stand_in::KERNELS)), name)
    }

    pub fn queue(&self, mode: ze_command_queue_mode_t) -> ze_command_queue_handle_t {
        let desc =
            typed!(ze_command_queue_desc_t, ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC, mode: mode);
        get!(zeCommandQueueCreate(self.context, self.device, &desc))
    }

    pub fn immediate_list(&self, mode: ze_command_queue_mode_t) -> ze_command_list_handle_t {
        let desc =
            typed!(ze_command_queue_desc_t, ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC, mode: mode);
        get!(zeCommandListCreateImmediate(self.context, self.device, &desc))
    }

    /// A closed list of what `append` appends.
    pub fn record(
        &self,
        append: impl FnOnce(ze_command_list_handle_t),
    ) -> ze_command_list_handle_t {
        let desc = typed!(ze_command_list_desc_t, ZE_STRUCTURE_TYPE_COMMAND_LIST_DESC);
        let list = get!(zeCommandListCreate(self.context, self.device, &desc));
        append(list);
        check!(zeCommandListClose(list));
        list
    }

    /// Runs what `append` appends, and waits for it.
    pub fn run(&self, append: impl FnOnce(ze_command_list_handle_t)) {
        let (queue, mut list) =
            (self.queue(ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS), self.record(append));
        check!(zeCommandQueueExecuteCommandLists(queue, 1, &mut list, null_mut()));
        check!(zeCommandQueueSynchronize(queue, FOREVER));
        check!(zeCommandListDestroy(list));
        check!(zeCommandQueueDestroy(queue));
    }

    /// Runs a kernel over a 1-D grid.
    pub fn launch(&self, kernel: Kernel, global: u32, local: u32) {
        self.run(|list| kernel.group_size([local, 1, 1]).append(list, [global / local, 1, 1]));
    }

    pub fn copy(&self, to: *mut c_void, from: *const c_void, size: usize) {
        self.run(|list| {
            check!(zeCommandListAppendMemoryCopy(list, to, from, size, null_mut(), 0, null_mut()))
        });
    }

    /// Host-visible events from a new pool, whose descriptor has these other flags and this chain.
    pub fn events_with<const N: usize>(
        &self,
        flags: ze_event_pool_flags_t,
        next: *const c_void,
    ) -> [ze_event_handle_t; N] {
        events_of(self.event_pool(N as u32, flags, next))
    }

    pub fn events<const N: usize>(&self) -> [ze_event_handle_t; N] {
        self.events_with(0, null())
    }

    pub fn event_pool(
        &self,
        count: u32,
        flags: ze_event_pool_flags_t,
        next: *const c_void,
    ) -> ze_event_pool_handle_t {
        let flags = flags | ZE_EVENT_POOL_FLAG_HOST_VISIBLE;
        let desc = typed!(ze_event_pool_desc_t, ZE_STRUCTURE_TYPE_EVENT_POOL_DESC, pNext: next, flags: flags, count: count);
        get!(zeEventPoolCreate(self.context, &desc, 0, null_mut()))
    }
}

pub fn events_of<const N: usize>(pool: ze_event_pool_handle_t) -> [ze_event_handle_t; N] {
    std::array::from_fn(|index| {
        get!(zeEventCreate(
            pool,
            &typed!(ze_event_desc_t, ZE_STRUCTURE_TYPE_EVENT_DESC, index: index as u32)
        ))
    })
}

impl<T> Buffer<'_, T> {
    pub fn pointer(&self) -> *mut c_void {
        self.0.as_ptr().cast_mut().cast()
    }
}

impl<T> Deref for Buffer<'_, T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        // The device has written to the memory behind the compiler's back.
        std::hint::black_box(self.0)
    }
}

impl<T> DerefMut for Buffer<'_, T> {
    fn deref_mut(&mut self) -> &mut [T] {
        std::hint::black_box(self.0)
    }
}

impl Kernel {
    pub fn try_new(module: ze_module_handle_t, name: &str) -> Result<Self, ze_result_t> {
        let (name, mut kernel) = (CString::new(name).expect("a name has no NUL"), null_mut());
        let desc =
            typed!(ze_kernel_desc_t, ZE_STRUCTURE_TYPE_KERNEL_DESC, pKernelName: name.as_ptr());
        match ze!(zeKernelCreate(module, &desc, &mut kernel)) {
            ZE_RESULT_SUCCESS => Ok(Self(kernel)),
            code => Err(code),
        }
    }

    #[track_caller]
    pub fn new(module: ze_module_handle_t, name: &str) -> Self {
        Self::try_new(module, name).unwrap_or_else(|code| panic!("{code:#x}: {}", last_error()))
    }

    #[track_caller]
    pub fn argument<T>(self, index: u32, value: T) -> Self {
        check!(zeKernelSetArgumentValue(self.0, index, size_of::<T>(), (&raw const value).cast()));
        self
    }

    #[track_caller]
    pub fn group_size(self, [x, y, z]: [u32; 3]) -> Self {
        check!(zeKernelSetGroupSize(self.0, x, y, z));
        self
    }

    #[track_caller]
    pub fn append(self, list: ze_command_list_handle_t, counts: [u32; 3]) {
        self.append_with(list, counts, null_mut(), &mut []);
    }

    #[track_caller]
    pub fn append_with(
        self,
        list: ze_command_list_handle_t,
        counts: [u32; 3],
        signal: ze_event_handle_t,
        waits: &mut [ze_event_handle_t],
    ) {
        let (count, waits) = (waits.len() as u32, waits.as_mut_ptr());
        check!(zeCommandListAppendLaunchKernel(
            list,
            self.0,
            &groups(counts),
            signal,
            count,
            waits
        ));
    }
}
