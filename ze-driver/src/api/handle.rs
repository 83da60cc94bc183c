//! Handles. They are numbers, never pointers, so a stale or mistaken one is only an error.
//!
//! | Bits | Field |
//! |---|---|
//! | 56.. | the kind of object |
//! | 48..56 | the process, counted in forks |
//! | 24..48 | a serial number, which tells apart the objects that have had one slot |
//! | ..24 | the slot |

use super::entry::FromC;
use super::module::BuildLog;
use super::status::{ApiError, Result, ResultExt};
use crate::core::*;
use level_zero_sys::*;
use slab::Slab;
use std::sync::{Arc, PoisonError, RwLock};
use zeolite_process::{PerProcess, fork_generation};

const FIELD: u64 = (1 << 24) - 1;
const DRIVER_KIND: u64 = 1;
const DEVICE_KIND: u64 = 2;
const MEMORY_MODULE_KIND: u64 = 3;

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

pub struct Table<T> {
    objects: Slab<(u64, Arc<T>)>,
    serial: u64,
}

pub trait Object: Sized + Send + Sync + 'static {
    type Opaque;
    const KIND: u64;
    /// What the call that destroys such an object names its handle.
    const PARAMETER: &str;

    fn table() -> &'static RwLock<Table<Self>>;

    /// Gives the object a handle, which owns it until it is destroyed.
    fn publish(self) -> Result<Handle<Self>> {
        let mut table = Self::table().write().unwrap_or_else(PoisonError::into_inner);
        let slot = table.objects.vacant_key() as u64;
        if slot > FIELD {
            return Err(Error::OUT_OF_HOST_MEMORY.into());
        }
        table.serial = (table.serial + 1) & FIELD;
        let handle = prefix::<Self>() << 48 | table.serial << 24 | slot;
        table.objects.insert((handle, Arc::new(self)));
        Ok(handle as _)
    }

    fn find(handle: Handle<Self>) -> Result<Arc<Self>> {
        let table = Self::table().read().unwrap_or_else(PoisonError::into_inner);
        table.slot_of(handle as u64).map(|slot| table.objects[slot].1.clone())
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
        let mut table = Self::table().write().unwrap_or_else(PoisonError::into_inner);
        let slot = table.slot_of(handle as u64).map_err(|error| error.of(Self::PARAMETER))?;
        Ok(table.objects.remove(slot).1)
    }

    fn handle(self: &Arc<Self>) -> Result<Handle<Self>> {
        let table = Self::table().read().unwrap_or_else(PoisonError::into_inner);
        let found = table.objects.iter().find(|(_, (_, object))| Arc::ptr_eq(object, self));
        found.map(|(_, &(handle, _))| handle as _).ok_or(BAD_HANDLE)
    }
}

fn prefix<T: Object>() -> u64 {
    T::KIND << 8 | u64::from(fork_generation() as u8)
}

impl<T: Object> Table<T> {
    fn slot_of(&self, handle: u64) -> Result<usize> {
        let slot = (handle & FIELD) as usize;
        match self.objects.get(slot) {
            Some(&(current, _)) if current == handle => Ok(slot),
            _ if handle >> 56 == T::KIND && handle >> 48 != prefix::<T>() => Err(INHERITED),
            _ => Err(BAD_HANDLE),
        }
    }
}

macro_rules! objects {
    ($($kind:literal: $type:ty = $opaque:ty, $parameter:literal;)*) => {$(
        impl Object for $type {
            type Opaque = $opaque;
            const KIND: u64 = $kind;
            const PARAMETER: &str = $parameter;

            fn table() -> &'static RwLock<Table<Self>> {
                static TABLE: PerProcess<RwLock<Table<$type>>> = PerProcess::new();
                TABLE.get_or_init(|| RwLock::new(Table { objects: Slab::new(), serial: 0 }))
            }
        }
    )*};
}

objects! {
    4: Context = _ze_context_handle_t, "hContext";
    5: CommandQueue = _ze_command_queue_handle_t, "hCommandQueue";
    6: CommandList = _ze_command_list_handle_t, "hCommandList";
    7: Fence = _ze_fence_handle_t, "hFence";
    8: EventPool = _ze_event_pool_handle_t, "hEventPool";
    9: Event = _ze_event_handle_t, "hEvent";
    10: Module = _ze_module_handle_t, "hModule";
    11: BuildLog = _ze_module_build_log_handle_t, "hModuleBuildLog";
    12: Kernel = _ze_kernel_handle_t, "hKernel";
    13: PhysicalMemory = _ze_physical_mem_handle_t, "hPhysicalMemory";
    14: Image = _ze_image_handle_t, "hImage";
    15: zeolite_abi::Sampler = _ze_sampler_handle_t, "hSampler";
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

pub const DRIVER_HANDLE: ze_driver_handle_t = (DRIVER_KIND << 56) as _;

impl FromC<ze_driver_handle_t> for &'static Driver {
    unsafe fn from_c(handle: ze_driver_handle_t) -> Result<Self> {
        if handle == DRIVER_HANDLE { Ok(Driver::get()) } else { Err(BAD_HANDLE) }
    }
}

pub fn device_handle(device: &Device) -> ze_device_handle_t {
    (DEVICE_KIND << 56 | device.index as u64) as _
}

pub fn memory_module_handle(device: &Device) -> zes_mem_handle_t {
    (MEMORY_MODULE_KIND << 56 | device.index as u64) as _
}

fn device_of_kind(kind: u64, handle: u64) -> Result<&'static Device> {
    Driver::get().devices.get((handle ^ kind << 56) as usize).ok_or(BAD_HANDLE)
}

pub fn find_device(handle: ze_device_handle_t) -> Result<&'static Device> {
    device_of_kind(DEVICE_KIND, handle as u64)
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
        device_of_kind(MEMORY_MODULE_KIND, handle as u64)
    }
}
