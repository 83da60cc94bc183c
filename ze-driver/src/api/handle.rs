//! Handles, and the objects that they own. A handle names one of the [`Slots`] of its kind.

use super::entry::FromC;
use super::module::BuildLog;
use super::slots::Slots;
use super::status::{ApiError, Result, ResultExt};
use crate::core::*;
use level_zero_sys::*;
use std::collections::VecDeque;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, PoisonError, RwLock};
use zeolite_process::PerProcess;

/// This many objects of a kind are destroyed before a slot is used again.
const QUARANTINE: usize = 2048;

const BAD_HANDLE: ApiError = ApiError::new(
    ZE_RESULT_ERROR_INVALID_NULL_HANDLE,
    "the handle is null, destroyed, or of another kind",
);
const INHERITED: ApiError = ApiError::new(
    ZE_RESULT_ERROR_DEVICE_LOST,
    "a handle was made before `fork`; a child process needs a context of its own",
);

/// The C handle of an object.
pub type Handle<T> = *mut <T as Object>::Opaque;

/// The objects of one kind in this process.
pub struct Table<T> {
    /// The slots before this one were used before `fork`.
    first: usize,
    objects: Vec<Option<Arc<T>>>,
    /// Places in `objects`, the longest vacant first.
    vacant: VecDeque<u32>,
}

pub struct Kind<T> {
    slots: Slots,
    /// How many slots this process and its ancestors have used.
    used: AtomicUsize,
    table: PerProcess<RwLock<Table<T>>>,
}

impl<T: Object> Kind<T> {
    const fn new() -> Self {
        Self { slots: Slots::new(), used: AtomicUsize::new(0), table: PerProcess::new() }
    }

    fn table(&self) -> &RwLock<Table<T>> {
        self.table.get_or_init(|| {
            let first = self.used.load(Ordering::Relaxed);
            RwLock::new(Table { first, objects: Vec::new(), vacant: VecDeque::new() })
        })
    }
}

impl<T: Object> Table<T> {
    fn place_of(&self, handle: Handle<T>) -> Result<usize> {
        T::kind().slots.number(handle).ok_or(BAD_HANDLE)?.checked_sub(self.first).ok_or(INHERITED)
    }
}

pub trait Object: Sized + Send + Sync + 'static {
    type Opaque;
    /// What the call that destroys such an object names its handle.
    const PARAMETER: &str;

    fn kind() -> &'static Kind<Self>;

    /// Gives the object a handle, which owns it until it is destroyed.
    fn publish(self) -> Result<Handle<Self>> {
        let kind = Self::kind();
        let mut table = kind.table().write().unwrap_or_else(PoisonError::into_inner);
        let reused = (table.vacant.len() > QUARANTINE).then(|| table.vacant.pop_front()).flatten();
        let place = reused.map_or(table.objects.len(), |place| place as usize);
        if table.first + place >= Slots::CAPACITY {
            return Err(Error::OUT_OF_HOST_MEMORY.into());
        }
        if reused.is_none() {
            kind.used.fetch_add(1, Ordering::Relaxed);
            table.objects.push(None);
        }
        table.objects[place] = Some(Arc::new(self));
        Ok(kind.slots.handle(table.first + place))
    }

    fn find(handle: Handle<Self>) -> Result<Arc<Self>> {
        let table = Self::kind().table().read().unwrap_or_else(PoisonError::into_inner);
        table.objects.get(table.place_of(handle)?).cloned().flatten().ok_or(BAD_HANDLE)
    }

    /// Finds the objects of an array, or blames its `parameter`.
    fn find_all(
        handles: Result<&[Handle<Self>]>,
        parameter: &'static str,
    ) -> Result<Vec<Arc<Self>>> {
        handles.and_then(|all| all.iter().map(|&handle| Self::find(handle)).collect()).of(parameter)
    }

    /// Ends the handle. The object lives on for as long as others use it.
    fn destroy(handle: Handle<Self>) -> Result<Arc<Self>> {
        let mut table = Self::kind().table().write().unwrap_or_else(PoisonError::into_inner);
        let place = table.place_of(handle).of(Self::PARAMETER)?;
        let object = table.objects.get_mut(place).and_then(Option::take);
        object
            .inspect(|_| table.vacant.push_back(place as u32))
            .ok_or(BAD_HANDLE)
            .of(Self::PARAMETER)
    }

    fn handle(self: &Arc<Self>) -> Result<Handle<Self>> {
        let table = Self::kind().table().read().unwrap_or_else(PoisonError::into_inner);
        let is_self =
            |object: &Option<_>| object.as_ref().is_some_and(|own| Arc::ptr_eq(own, self));
        let place = table.objects.iter().position(is_self).ok_or(BAD_HANDLE)?;
        Ok(Self::kind().slots.handle(table.first + place))
    }
}

macro_rules! objects {
    ($($type:ty = $opaque:ty, $parameter:literal;)*) => {$(
        impl Object for $type {
            type Opaque = $opaque;
            const PARAMETER: &str = $parameter;

            fn kind() -> &'static Kind<Self> {
                static KIND: Kind<$type> = Kind::new();
                &KIND
            }
        }
    )*};
}

objects! {
    Context = _ze_context_handle_t, "hContext";
    CommandQueue = _ze_command_queue_handle_t, "hCommandQueue";
    CommandList = _ze_command_list_handle_t, "hCommandList";
    Fence = _ze_fence_handle_t, "hFence";
    EventPool = _ze_event_pool_handle_t, "hEventPool";
    Event = _ze_event_handle_t, "hEvent";
    Graph = _ze_graph_handle_t, "hGraph";
    ExecutableGraph = _ze_executable_graph_handle_t, "hGraph";
    Module = _ze_module_handle_t, "hModule";
    BuildLog = _ze_module_build_log_handle_t, "hModuleBuildLog";
    Kernel = _ze_kernel_handle_t, "hKernel";
    PhysicalMemory = _ze_physical_mem_handle_t, "hPhysicalMemory";
    Image = _ze_image_handle_t, "hImage";
    zeolite_abi::Sampler = _ze_sampler_handle_t, "hSampler";
}

impl<T: Object> FromC<*mut T::Opaque> for Arc<T> {
    unsafe fn from_c(handle: Handle<T>) -> Result<Self> {
        T::find(handle)
    }
}

impl<T: Object> FromC<*mut T::Opaque> for Option<Arc<T>> {
    unsafe fn from_c(handle: Handle<T>) -> Result<Self> {
        (!handle.is_null()).then(|| T::find(handle)).transpose()
    }
}

// The handles of the driver and its devices are never destroyed, and hold across `fork`.

static DRIVERS: Slots = Slots::new();
static DEVICES: Slots = Slots::new();
static MEMORY_MODULES: Slots = Slots::new();

pub fn driver_handle() -> ze_driver_handle_t {
    DRIVERS.handle(0)
}

impl FromC<ze_driver_handle_t> for &'static Driver {
    unsafe fn from_c(handle: ze_driver_handle_t) -> Result<Self> {
        if handle == driver_handle() { Ok(Driver::get()) } else { Err(BAD_HANDLE) }
    }
}

pub fn device_handle(device: &Device) -> ze_device_handle_t {
    DEVICES.handle(device.index)
}

pub fn memory_module_handle(device: &Device) -> zes_mem_handle_t {
    MEMORY_MODULES.handle(device.index)
}

fn device_in<T>(slots: &Slots, handle: *mut T) -> Result<&'static Device> {
    slots.number(handle).and_then(|index| Driver::get().all_devices.get(index)).ok_or(BAD_HANDLE)
}

pub fn find_device(handle: ze_device_handle_t) -> Result<&'static Device> {
    device_in(&DEVICES, handle)
}

impl FromC<ze_device_handle_t> for &'static Device {
    unsafe fn from_c(handle: ze_device_handle_t) -> Result<Self> {
        find_device(handle)
    }
}

impl FromC<ze_device_handle_t> for Option<&'static Device> {
    unsafe fn from_c(handle: ze_device_handle_t) -> Result<Self> {
        (!handle.is_null()).then(|| find_device(handle)).transpose()
    }
}

/// Each device has one memory module.
impl FromC<zes_mem_handle_t> for &'static Device {
    unsafe fn from_c(handle: zes_mem_handle_t) -> Result<Self> {
        device_in(&MEMORY_MODULES, handle)
    }
}
