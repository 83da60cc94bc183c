//! The part of the CUDA driver API that the device uses, loaded at run time.

use crate::texture::{ArrayDescriptor, ResourceDescriptor, TextureDescriptor};
use std::ffi::{CStr, OsStr, c_char, c_int, c_uint, c_void};
use zeolite_hal::{Error, PageAccess};

/// A context, module, function, stream or event. CUDA lets any thread use them.
#[repr(transparent)]
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct CudaHandle(pub usize);

#[must_use]
#[repr(transparent)]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CudaStatus(c_int);

impl CudaStatus {
    pub const SUCCESS: Self = Self(0);
    pub const OUT_OF_MEMORY: Self = Self(2);
    pub const NOT_READY: Self = Self(600);
    pub const ALREADY_REGISTERED: Self = Self(712);

    /// After these, every call on the context fails.
    fn is_fatal(self) -> bool {
        matches!(self.0, 4 | 46 | 214 | 226 | 700 | 702 | 709 | 710 | 714..=719 | 999)
    }
}

pub const STREAM_NON_BLOCKING: c_uint = 1;
pub const EVENT_DISABLE_TIMING: c_uint = 2;
pub const REGISTER_PORTABLE_AND_MAPPED: c_uint = 1 | 2;
pub const REGISTER_READ_ONLY: c_uint = 8;
pub const ATTACH_GLOBAL: c_uint = 1;
pub const ADVISE_READ_MOSTLY: c_uint = 1;
pub const ADVISE_NOT_READ_MOSTLY: c_uint = 2;
pub const ADVISE_PREFERRED_LOCATION: c_uint = 3;
pub const ADVISE_NO_PREFERRED_LOCATION: c_uint = 4;
pub const DEVICE_CPU: c_int = -1;
pub const POINTER_MEMORY_TYPE: c_int = 2;
pub const MEMORY_HOST: c_uint = 1;
pub const MEMORY_DEVICE: c_uint = 2;
pub const LEAST_GRANULARITY: c_uint = 0;
pub const FUNCTION_MAX_THREADS: c_int = 0;
pub const FUNCTION_STATIC_SHARED_BYTES: c_int = 1;
pub const FUNCTION_MAX_DYNAMIC_SHARED_BYTES: c_int = 8;

#[repr(C)]
#[derive(Clone, Copy)]
pub enum Attribute {
    ClockKilohertz = 13,
    Multiprocessors = 16,
    ErrorCorrecting = 32,
    PciBus = 33,
    PciDevice = 34,
    MemoryClockKilohertz = 36,
    MemoryBusBits = 37,
    CacheBytes = 38,
    ThreadsPerMultiprocessor = 39,
    PciDomain = 50,
    CapabilityMajor = 75,
    CapabilityMinor = 76,
    AtomicWithHost = 86,
    ConcurrentManagedAccess = 89,
    RegisteredMemoryKeepsItsAddress = 91,
    MaxSharedBytes = 97,
}

/// One end of a `CUDA_MEMCPY3D`.
#[repr(C)]
#[derive(Default)]
pub struct CopySide {
    pub origin: [u64; 3],
    pub level: u64,
    pub memory_type: c_uint,
    pub host: u64,
    pub device: u64,
    pub array: CudaHandle,
    pub reserved: u64,
    pub row_pitch: u64,
    pub rows_per_slice: u64,
}

#[repr(C)]
pub struct Copy3d {
    pub from: CopySide,
    pub to: CopySide,
    pub extent: [u64; 3],
}

/// The first version of `CUDA_KERNEL_NODE_PARAMS`: one grid of a kernel.
#[repr(C)]
pub struct Grid {
    pub function: CudaHandle,
    pub blocks: [u32; 3],
    pub threads: [u32; 3],
    pub shared_bytes: u32,
    pub params: *const *const u8,
    pub extra: *const c_void,
}

/// `CUlaunchConfig`.
#[repr(C)]
pub struct LaunchConfig<'a> {
    pub blocks: [u32; 3],
    pub threads: [u32; 3],
    pub shared_bytes: u32,
    pub stream: CudaHandle,
    pub attributes: &'a LaunchAttribute,
    pub attribute_count: u32,
}

/// `CUlaunchAttribute`.
#[repr(C, align(8))]
pub struct LaunchAttribute {
    id: [c_uint; 2],
    value: [c_int; 16],
}

impl LaunchAttribute {
    /// The grid may start while the writes of the kernel before it are still on their way.
    pub const EARLY_START: Self = Self::enabling(6);

    const fn enabling(id: c_uint) -> Self {
        let mut value = [0; 16];
        value[0] = 1;
        Self { id: [id, 0], value }
    }
}

/// `CUDA_MEMSET_NODE_PARAMS`.
#[repr(C)]
pub struct Memset {
    pub to: u64,
    pub row_pitch: u64,
    pub value: u32,
    pub element_bytes: u32,
    pub elements: u64,
    pub rows: u64,
}

const LOCATION_DEVICE: c_int = 1;

/// `CUmemAllocationProp`.
#[repr(C)]
#[derive(Default)]
pub struct AllocationProperties {
    kind: c_uint,
    handle_types: c_uint,
    location: [c_int; 2],
    unused: [u64; 2],
}

impl AllocationProperties {
    pub fn on(device: c_int) -> Self {
        const PINNED: c_uint = 1;
        Self { kind: PINNED, location: [LOCATION_DEVICE, device], ..Self::default() }
    }
}

/// `CUmemAccessDesc`.
#[repr(C)]
pub struct AccessDescriptor {
    location: [c_int; 2],
    flags: c_uint,
}

impl AccessDescriptor {
    pub fn new(device: c_int, access: PageAccess) -> Self {
        let flags = match access {
            PageAccess::None => 0,
            PageAccess::Read => 1,
            PageAccess::ReadWrite => 3,
        };
        Self { location: [LOCATION_DEVICE, device], flags }
    }
}

type LaunchEx = unsafe extern "C" fn(
    *const LaunchConfig,
    CudaHandle,
    *const *const u8,
    *const c_void,
) -> CudaStatus;

macro_rules! c_api {
    ($($name:ident($($param:ty),*);)*) => {
        #[allow(non_snake_case)]
        pub struct Cuda {
            $(pub $name: unsafe extern "C" fn($($param),*) -> CudaStatus,)*
            /// A driver that is too old lacks it, and must still load so that its age can be explained.
            pub cuLaunchKernelEx: Option<LaunchEx>,
        }

        impl Cuda {
            fn find(library: &libloading::Library) -> Result<Self, libloading::Error> {
                // SAFETY: each type is the one that cuda.h declares.
                unsafe {
                    let launch = library.get("cuLaunchKernelEx").ok().map(|found| *found);
                    Ok(Self { $($name: *library.get(stringify!($name))?,)* cuLaunchKernelEx: launch })
                }
            }
        }
    };
}

c_api! {
    cuDriverGetVersion(*mut c_uint);
    cuInit(c_uint);
    cuGetErrorString(CudaStatus, *mut *const c_char);
    cuDeviceGetCount(*mut c_int);
    cuDeviceGet(*mut c_int, c_int);
    cuDeviceGetName(*mut u8, c_int, c_int);
    cuDeviceGetUuid_v2(*mut [u8; 16], c_int);
    cuDeviceTotalMem_v2(*mut u64, c_int);
    cuDeviceGetAttribute(*mut c_uint, Attribute, c_int);
    cuDevicePrimaryCtxRetain(*mut CudaHandle, c_int);
    cuCtxPushCurrent_v2(CudaHandle);
    cuCtxPopCurrent_v2(*mut CudaHandle);
    cuCtxSynchronize();
    cuMemGetInfo_v2(*mut u64, *mut u64);
    cuMemAlloc_v2(*mut u64, u64);
    cuMemAllocManaged(*mut u64, u64, c_uint);
    cuMemPrefetchAsync(u64, u64, c_int, CudaHandle);
    cuMemAdvise(u64, u64, c_uint, c_int);
    cuMemFree_v2(u64);
    cuMemGetAllocationGranularity(*mut u64, *const AllocationProperties, c_uint);
    cuMemAddressReserve(*mut u64, u64, u64, u64, u64);
    cuMemAddressFree(u64, u64);
    cuMemCreate(*mut u64, u64, *const AllocationProperties, u64);
    cuMemRelease(u64);
    cuMemMap(u64, u64, u64, u64, u64);
    cuMemUnmap(u64, u64);
    cuMemSetAccess(u64, u64, *const AccessDescriptor, usize);
    cuMemAllocHost_v2(*mut u64, u64);
    cuMemHostRegister_v2(u64, u64, c_uint);
    cuMemHostUnregister(u64);
    cuPointerGetAttributes(c_uint, *const c_int, *const *mut c_uint, u64);
    cuMemcpyAsync(u64, u64, u64, CudaHandle);
    cuMemcpy3DAsync_v2(*const Copy3d, CudaHandle);
    cuMemsetD8Async(u64, u8, u64, CudaHandle);
    cuMemsetD32Async(u64, u32, u64, CudaHandle);
    cuArray3DCreate_v2(*mut CudaHandle, *const ArrayDescriptor);
    cuArrayDestroy(CudaHandle);
    cuTexObjectCreate(*mut u64, *const ResourceDescriptor, *const TextureDescriptor, *const c_void);
    cuTexObjectDestroy(u64);
    cuSurfObjectCreate(*mut u64, *const ResourceDescriptor);
    cuSurfObjectDestroy(u64);
    cuModuleLoadData(*mut CudaHandle, *const u8);
    cuModuleUnload(CudaHandle);
    cuModuleGetFunction(*mut CudaHandle, CudaHandle, *const c_char);
    cuFuncGetAttribute(*mut c_uint, c_int, CudaHandle);
    cuFuncSetAttribute(CudaHandle, c_int, c_uint);
    cuOccupancyMaxActiveBlocksPerMultiprocessor(*mut c_uint, CudaHandle, c_uint, u64);
    cuLaunchKernel(CudaHandle, u32, u32, u32, u32, u32, u32, u32, CudaHandle, *const *const u8, *const c_void);
    cuLaunchCooperativeKernel(CudaHandle, u32, u32, u32, u32, u32, u32, u32, CudaHandle, *const *const u8);
    cuStreamCreate(*mut CudaHandle, c_uint);
    cuStreamDestroy_v2(CudaHandle);
    cuStreamSynchronize(CudaHandle);
    cuStreamWaitEvent(CudaHandle, CudaHandle, c_uint);

    cuGraphCreate(*mut CudaHandle, c_uint);
    cuGraphDestroy(CudaHandle);
    cuGraphAddKernelNode(*mut CudaHandle, CudaHandle, *const CudaHandle, usize, *const Grid);
    cuGraphAddMemcpyNode(*mut CudaHandle, CudaHandle, *const CudaHandle, usize, *const Copy3d, CudaHandle);
    cuGraphAddMemsetNode(*mut CudaHandle, CudaHandle, *const CudaHandle, usize, *const Memset, CudaHandle);
    cuGraphInstantiateWithFlags(*mut CudaHandle, CudaHandle, u64);
    cuGraphExecDestroy(CudaHandle);
    cuGraphLaunch(CudaHandle, CudaHandle);
    cuEventCreate(*mut CudaHandle, c_uint);
    cuEventRecord(CudaHandle, CudaHandle);
    cuEventQuery(CudaHandle);
    cuEventElapsedTime(*mut f32, CudaHandle, CudaHandle);
}

impl Cuda {
    /// The library is never unloaded, as it starts threads of its own.
    pub fn load(path: &OsStr) -> Result<Self, libloading::Error> {
        // SAFETY: the display driver's initialisers are made to run in any process.
        Self::find(Box::leak(Box::new(unsafe { libloading::Library::new(path) }?)))
    }

    pub fn check(&self, status: CudaStatus, function: &str) -> Result<(), Error> {
        if status == CudaStatus::SUCCESS { Ok(()) } else { Err(self.explain(status, function)) }
    }

    #[cold]
    fn explain(&self, status: CudaStatus, function: &str) -> Error {
        let mut text = std::ptr::null();
        // SAFETY: on success, `text` is a string that lives as long as the library.
        let meaning = unsafe {
            let is_known = (self.cuGetErrorString)(status, &mut text) == CudaStatus::SUCCESS;
            if is_known { CStr::from_ptr(text).to_string_lossy() } else { "unknown error".into() }
        };
        let message = format!("{function}: {meaning} (CUDA error {})", status.0);
        match status {
            CudaStatus::OUT_OF_MEMORY => Error::OutOfDeviceMemory,
            _ if status.is_fatal() => Error::Lost(message),
            _ => Error::Code(message),
        }
    }
}

/// Calls a function, in an `unsafe` block of the caller's, and turns its status into a `Result`.
macro_rules! call {
    ($cuda:expr, $name:ident($($arg:expr),* $(,)?)) => {
        $cuda.check(($cuda.$name)($($arg),*), stringify!($name))
    };
}

/// As [`call`], for a function whose first parameter receives its result.
macro_rules! fetch {
    ($cuda:expr, $name:ident($($arg:expr),* $(,)?)) => {{
        let mut result = Default::default();
        $crate::cuda::call!($cuda, $name(&mut result, $($arg),*)).map(|()| result)
    }};
}

pub(crate) use {call, fetch};
