//! The library's exports, from which the loader gets its tables of entry points.

use super::entry::{EntryPoint, unsupported};
use super::*;
use level_zero_sys::*;
use std::ffi::c_void;
use std::mem::offset_of;
use zeolite_process::PerProcess;

/// Copies as much of `table` as a loader of this `version` has room for. Tables only grow at the
/// end: `growth` lists each minor version that added entries, and the offset of the first of them.
///
/// # Safety
/// `out` is null or that version's table.
unsafe fn deliver<T>(
    version: ze_api_version_t,
    table: &T,
    growth: &[(u32, usize)],
    out: *mut T,
) -> ze_result_t {
    if out.is_null() {
        return ZE_RESULT_ERROR_INVALID_NULL_POINTER;
    }
    if version >> 16 != ZE_API_VERSION_CURRENT >> 16 {
        return ZE_RESULT_ERROR_UNSUPPORTED_VERSION;
    }
    let newer = growth.iter().find(|(minor, _)| *minor > version & 0xffff);
    let bytes = newer.map_or(size_of::<T>(), |&(_, offset)| offset);
    // SAFETY: both tables have this many bytes.
    unsafe { out.cast::<u8>().copy_from_nonoverlapping(std::ptr::from_ref(table).cast(), bytes) };
    ZE_RESULT_SUCCESS
}

/// The entry of a function that we lack. An empty one would make old loaders say "uninitialized".
macro_rules! absent {
    ($export:ident, $field:ident) => {{
        extern "C" fn stub() -> ze_result_t {
            unsupported(stringify!($export), stringify!($field))
        }
        // SAFETY: in the x86-64 convention a function may ignore its arguments.
        #[allow(clippy::missing_transmute_annotations)]
        unsafe {
            std::mem::transmute(stub as extern "C" fn() -> ze_result_t)
        }
    }};
}

/// A table with all its entries.
trait Filled: Sized {
    fn filled() -> Self;

    fn leaked() -> *mut Self {
        Box::leak(Box::new(Self::filled()))
    }
}

/// Each field of a table has a function, a `raw` one that is a C function already, or is `absent`.
/// `grew` is for [`deliver`].
macro_rules! tables {
    ($($export:ident: $table:ident { $($field:ident = $function:path,)* }
        $(, raw { $($raw_field:ident = $raw:path,)* })?
        $(, absent { $($absent:ident)* })?
        $(, grew { $($minor:literal: $first_new:ident,)* })?)*) => {
        $(impl Filled for $table {
            fn filled() -> Self {
                Self {
                    $($field: Some($function.pointer()),)*
                    $($($raw_field: Some($raw),)*)?
                    $($($absent: absent!($export, $absent),)*)?
                }
            }
        }

        #[unsafe(no_mangle)]
        unsafe extern "C" fn $export(version: ze_api_version_t, out: *mut $table) -> ze_result_t {
            let growth = [$($(($minor, offset_of!($table, $first_new))),*)?];
            // SAFETY: the loader passes the table of the version that it asks for.
            unsafe { deliver(version, &$table::filled(), &growth, out) }
        })*

        pub fn function_named(name: &str) -> Option<*mut c_void> {
            let is_named = |path: &str| path.rsplit([':', ' ']).next() == Some(name);
            $(let table = $table::filled();
            $(if is_named(stringify!($function)) {
                return table.$field.map(|function| function as *mut c_void);
            })*
            $($(if is_named(stringify!($raw)) {
                return table.$raw_field.map(|function| function as *mut c_void);
            })*)?)*
            None
        }
    };
}

/// What every handle points at: the tables, for a loader that has several drivers.
pub fn handle_header() -> ze_handle_t {
    struct Header(ze_handle_t);
    // SAFETY: nothing writes to the tables, and they are never freed.
    unsafe impl Send for Header {}
    // SAFETY: as above.
    unsafe impl Sync for Header {}

    macro_rules! directory {
        ($type:ident: $($field:ident)*) => {
            Box::leak(Box::new($type {
                version: ZE_API_VERSION_CURRENT,
                isValidFlag: 1,
                $($field: Filled::leaked(),)*
                ..Default::default()
            }))
        };
    }
    static HEADER: PerProcess<Header> = PerProcess::new();
    let make = || {
        Header(ze_handle_t {
            pCore: directory!(ze_dditable_driver_t:
                Global Driver Device Context CommandQueue CommandList CommandListExp Image ImageExp
                Mem MemExp Fence EventPool Event EventExp Module ModuleBuildLog Kernel KernelExp
                Sampler PhysicalMem VirtualMem Graph ExecutableGraph),
            pTools: directory!(zet_dditable_driver_t:),
            pSysman: directory!(zes_dditable_driver_t: Global Device Driver DriverExp Memory),
            pRuntime: directory!(zer_dditable_driver_t: Global),
        })
    };
    HEADER.get_or_init(make).0
}

tables! {
    zeGetGlobalProcAddrTable: ze_global_dditable_t {
        pfnInit = driver::zeInit,
        pfnInitDrivers = driver::zeInitDrivers,
    }, grew {
        10: pfnInitDrivers,
    }
    zeGetDriverProcAddrTable: ze_driver_dditable_t {
        pfnGet = driver::zeDriverGet,
        pfnGetApiVersion = driver::zeDriverGetApiVersion,
        pfnGetProperties = driver::zeDriverGetProperties,
        pfnGetIpcProperties = driver::zeDriverGetIpcProperties,
        pfnGetExtensionProperties = driver::zeDriverGetExtensionProperties,
        pfnGetExtensionFunctionAddress = driver::zeDriverGetExtensionFunctionAddress,
        pfnGetLastErrorDescription = driver::zeDriverGetLastErrorDescription,
    }, raw {
        pfnGetDefaultContext = context::zeDriverGetDefaultContext,
    }, absent {
        pfnRTASFormatCompatibilityCheckExt
    }, grew {
        1: pfnGetExtensionFunctionAddress,
        6: pfnGetLastErrorDescription,
        13: pfnRTASFormatCompatibilityCheckExt,
        14: pfnGetDefaultContext,
    }
    zeGetDeviceProcAddrTable: ze_device_dditable_t {
        pfnGet = device::zeDeviceGet,
        pfnGetSubDevices = device::zeDeviceGetSubDevices,
        pfnGetProperties = device::zeDeviceGetProperties,
        pfnGetComputeProperties = device::zeDeviceGetComputeProperties,
        pfnGetModuleProperties = device::zeDeviceGetModuleProperties,
        pfnGetCommandQueueGroupProperties = queue::zeDeviceGetCommandQueueGroupProperties,
        pfnGetMemoryProperties = device::zeDeviceGetMemoryProperties,
        pfnGetMemoryAccessProperties = device::zeDeviceGetMemoryAccessProperties,
        pfnGetCacheProperties = device::zeDeviceGetCacheProperties,
        pfnGetImageProperties = image::zeDeviceGetImageProperties,
        pfnGetExternalMemoryProperties = device::zeDeviceGetExternalMemoryProperties,
        pfnGetP2PProperties = device::zeDeviceGetP2PProperties,
        pfnCanAccessPeer = device::zeDeviceCanAccessPeer,
        pfnGetStatus = device::zeDeviceGetStatus,
        pfnGetGlobalTimestamps = device::zeDeviceGetGlobalTimestamps,
        pfnPciGetPropertiesExt = device::zeDevicePciGetPropertiesExt,
        pfnGetRootDevice = device::zeDeviceGetRootDevice,
        pfnSynchronize = device::zeDeviceSynchronize,
        pfnGetAggregatedCopyOffloadIncrementValue = event::zeDeviceGetAggregatedCopyOffloadIncrementValue,
        pfnGetCounterBasedEventMaxValue = event::zeDeviceGetCounterBasedEventMaxValue,
        pfnGetRuntimeRequirements = requirements::zeDeviceGetRuntimeRequirements,
        pfnGetRuntimeRequirementsKey = requirements::zeDeviceGetRuntimeRequirementsKey,
        pfnValidateRuntimeRequirements = requirements::zeDeviceValidateRuntimeRequirements,
    }, absent {
        pfnReserveCacheExt pfnSetCacheAdviceExt pfnImportExternalSemaphoreExt
        pfnReleaseExternalSemaphoreExt pfnGetVectorWidthPropertiesExt
    }, grew {
        1: pfnGetGlobalTimestamps,
        2: pfnReserveCacheExt,
        3: pfnPciGetPropertiesExt,
        7: pfnGetRootDevice,
        12: pfnImportExternalSemaphoreExt,
        13: pfnGetVectorWidthPropertiesExt,
        14: pfnSynchronize,
        15: pfnGetAggregatedCopyOffloadIncrementValue,
        16: pfnGetRuntimeRequirements,
        17: pfnGetCounterBasedEventMaxValue,
    }
    zeGetContextProcAddrTable: ze_context_dditable_t {
        pfnCreate = context::zeContextCreate,
        pfnDestroy = context::zeContextDestroy,
        pfnGetStatus = context::zeContextGetStatus,
        pfnSystemBarrier = context::zeContextSystemBarrier,
        pfnMakeMemoryResident = context::zeContextMakeMemoryResident,
        pfnEvictMemory = context::zeContextMakeMemoryResident,
        pfnMakeImageResident = context::zeContextMakeImageResident,
        pfnEvictImage = context::zeContextMakeImageResident,
        pfnCreateEx = context::zeContextCreateEx,
    }, grew {
        1: pfnCreateEx,
    }
    zeGetCommandQueueProcAddrTable: ze_command_queue_dditable_t {
        pfnCreate = queue::zeCommandQueueCreate,
        pfnDestroy = queue::zeCommandQueueDestroy,
        pfnExecuteCommandLists = queue::zeCommandQueueExecuteCommandLists,
        pfnSynchronize = queue::zeCommandQueueSynchronize,
        pfnGetOrdinal = queue::zeCommandQueueGetOrdinal,
        pfnGetIndex = queue::zeCommandQueueGetIndex,
        pfnGetFlags = queue::zeCommandQueueGetFlags,
        pfnGetMode = queue::zeCommandQueueGetMode,
        pfnGetPriority = queue::zeCommandQueueGetPriority,
    }, grew {
        9: pfnGetOrdinal,
        17: pfnGetFlags,
    }
    zeGetCommandListProcAddrTable: ze_command_list_dditable_t {
        pfnCreate = queue::zeCommandListCreate,
        pfnCreateImmediate = queue::zeCommandListCreateImmediate,
        pfnDestroy = queue::zeCommandListDestroy,
        pfnClose = queue::zeCommandListClose,
        pfnReset = queue::zeCommandListReset,
        pfnAppendWriteGlobalTimestamp = append::zeCommandListAppendWriteGlobalTimestamp,
        pfnAppendBarrier = append::zeCommandListAppendBarrier,
        pfnAppendMemoryRangesBarrier = append::zeCommandListAppendMemoryRangesBarrier,
        pfnAppendMemoryCopy = append::zeCommandListAppendMemoryCopy,
        pfnAppendMemoryFill = append::zeCommandListAppendMemoryFill,
        pfnAppendMemoryCopyRegion = append::zeCommandListAppendMemoryCopyRegion,
        pfnAppendMemoryCopyFromContext = append::zeCommandListAppendMemoryCopyFromContext,
        pfnAppendMemoryPrefetch = append::zeCommandListAppendMemoryPrefetch,
        pfnAppendMemAdvise = append::zeCommandListAppendMemAdvise,
        pfnAppendSignalEvent = append::zeCommandListAppendSignalEvent,
        pfnAppendWaitOnEvents = append::zeCommandListAppendWaitOnEvents,
        pfnAppendEventReset = append::zeCommandListAppendEventReset,
        pfnAppendQueryKernelTimestamps = append::zeCommandListAppendQueryKernelTimestamps,
        pfnAppendLaunchKernel = launch::zeCommandListAppendLaunchKernel,
        pfnAppendLaunchCooperativeKernel = launch::zeCommandListAppendLaunchCooperativeKernel,
        pfnAppendLaunchKernelIndirect = launch::zeCommandListAppendLaunchKernelIndirect,
        pfnAppendLaunchMultipleKernelsIndirect = launch::zeCommandListAppendLaunchMultipleKernelsIndirect,
        pfnHostSynchronize = queue::zeCommandListHostSynchronize,
        pfnGetDeviceHandle = queue::zeCommandListGetDeviceHandle,
        pfnGetContextHandle = queue::zeCommandListGetContextHandle,
        pfnGetOrdinal = queue::zeCommandListGetOrdinal,
        pfnImmediateGetIndex = queue::zeCommandListImmediateGetIndex,
        pfnIsImmediate = queue::zeCommandListIsImmediate,
        pfnAppendImageCopy = image::zeCommandListAppendImageCopy,
        pfnAppendImageCopyRegion = image::zeCommandListAppendImageCopyRegion,
        pfnAppendImageCopyToMemory = image::zeCommandListAppendImageCopyToMemory,
        pfnAppendImageCopyFromMemory = image::zeCommandListAppendImageCopyFromMemory,
        pfnAppendImageCopyToMemoryExt = image::zeCommandListAppendImageCopyToMemoryExt,
        pfnAppendImageCopyFromMemoryExt = image::zeCommandListAppendImageCopyFromMemoryExt,
        pfnAppendLaunchKernelWithParameters = launch::zeCommandListAppendLaunchKernelWithParameters,
        pfnAppendLaunchKernelWithArguments = launch::zeCommandListAppendLaunchKernelWithArguments,
        pfnAppendMemoryCopyWithParameters = append::zeCommandListAppendMemoryCopyWithParameters,
        pfnAppendMemoryFillWithParameters = append::zeCommandListAppendMemoryFillWithParameters,
        pfnAppendHostFunction = append::zeCommandListAppendHostFunction,
        pfnImmediateAppendCommandListsWithParameters = queue::zeCommandListImmediateAppendCommandListsWithParameters,
        pfnGetFlags = queue::zeCommandListGetFlags,
        pfnImmediateGetFlags = queue::zeCommandListImmediateGetFlags,
        pfnImmediateGetMode = queue::zeCommandListImmediateGetMode,
        pfnImmediateGetPriority = queue::zeCommandListImmediateGetPriority,
        pfnBeginGraphCaptureExt = graph::zeCommandListBeginGraphCaptureExt,
        pfnBeginCaptureIntoGraphExt = graph::zeCommandListBeginCaptureIntoGraphExt,
        pfnIsGraphCaptureEnabledExt = graph::zeCommandListIsGraphCaptureEnabledExt,
        pfnEndGraphCaptureExt = graph::zeCommandListEndGraphCaptureExt,
        pfnGetGraphExt = graph::zeCommandListGetGraphExt,
        pfnAppendGraphExt = graph::zeCommandListAppendGraphExt,
    }, absent {
        pfnAppendSignalExternalSemaphoreExt pfnAppendWaitExternalSemaphoreExt
    }, grew {
        3: pfnAppendImageCopyToMemoryExt,
        6: pfnHostSynchronize,
        9: pfnGetDeviceHandle,
        12: pfnAppendSignalExternalSemaphoreExt,
        14: pfnAppendLaunchKernelWithParameters,
        16: pfnAppendMemoryCopyWithParameters,
        17: pfnGetFlags,
    }
    zeGetCommandListExpProcAddrTable: ze_command_list_exp_dditable_t {
        pfnCreateCloneExp = queue::zeCommandListCreateCloneExp,
        pfnImmediateAppendCommandListsExp = queue::zeCommandListImmediateAppendCommandListsExp,
        pfnGetNextCommandIdExp = mutable::zeCommandListGetNextCommandIdExp,
        pfnUpdateMutableCommandsExp = mutable::zeCommandListUpdateMutableCommandsExp,
        pfnUpdateMutableCommandSignalEventExp = mutable::zeCommandListUpdateMutableCommandSignalEventExp,
        pfnUpdateMutableCommandWaitEventsExp = mutable::zeCommandListUpdateMutableCommandWaitEventsExp,
        pfnGetNextCommandIdWithKernelsExp = mutable::zeCommandListGetNextCommandIdWithKernelsExp,
        pfnUpdateMutableCommandKernelsExp = mutable::zeCommandListUpdateMutableCommandKernelsExp,
        pfnIsMutableExp = mutable::zeCommandListIsMutableExp,
    }, grew {
        9: pfnCreateCloneExp,
        10: pfnGetNextCommandIdWithKernelsExp,
        17: pfnIsMutableExp,
    }
    zeGetFenceProcAddrTable: ze_fence_dditable_t {
        pfnCreate = queue::zeFenceCreate,
        pfnDestroy = queue::zeFenceDestroy,
        pfnHostSynchronize = queue::zeFenceHostSynchronize,
        pfnQueryStatus = queue::zeFenceQueryStatus,
        pfnReset = queue::zeFenceReset,
    }
    zeGetEventPoolProcAddrTable: ze_event_pool_dditable_t {
        pfnCreate = event::zeEventPoolCreate,
        pfnDestroy = event::zeEventPoolDestroy,
        pfnGetIpcHandle = ipc::zeEventPoolGetIpcHandle,
        pfnOpenIpcHandle = ipc::zeEventPoolOpenIpcHandle,
        pfnCloseIpcHandle = ipc::zeEventPoolCloseIpcHandle,
        pfnPutIpcHandle = ipc::zeEventPoolPutIpcHandle,
        pfnGetContextHandle = event::zeEventPoolGetContextHandle,
        pfnGetFlags = event::zeEventPoolGetFlags,
    }, grew {
        6: pfnPutIpcHandle,
        9: pfnGetContextHandle,
    }
    zeGetEventProcAddrTable: ze_event_dditable_t {
        pfnCreate = event::zeEventCreate,
        pfnDestroy = event::zeEventDestroy,
        pfnHostSignal = event::zeEventHostSignal,
        pfnHostSynchronize = event::zeEventHostSynchronize,
        pfnQueryStatus = event::zeEventQueryStatus,
        pfnHostReset = event::zeEventHostReset,
        pfnQueryKernelTimestamp = event::zeEventQueryKernelTimestamp,
        pfnQueryKernelTimestampsExt = event::zeEventQueryKernelTimestampsExt,
        pfnGetEventPool = event::zeEventGetEventPool,
        pfnGetSignalScope = event::zeEventGetSignalScope,
        pfnGetWaitScope = event::zeEventGetWaitScope,
        pfnCounterBasedCreate = event::zeEventCounterBasedCreate,
        pfnCounterBasedGetIpcHandle = ipc::zeEventCounterBasedGetIpcHandle,
        pfnCounterBasedOpenIpcHandle = ipc::zeEventCounterBasedOpenIpcHandle,
        pfnCounterBasedCloseIpcHandle = ipc::zeEventCounterBasedCloseIpcHandle,
        pfnCounterBasedGetDeviceAddress = event::zeEventCounterBasedGetDeviceAddress,
        pfnGetCounterBasedFlags = event::zeEventGetCounterBasedFlags,
    }, grew {
        6: pfnQueryKernelTimestampsExt,
        9: pfnGetEventPool,
        15: pfnCounterBasedCreate,
        17: pfnGetCounterBasedFlags,
    }
    zeGetEventExpProcAddrTable: ze_event_exp_dditable_t {
        pfnQueryTimestampsExp = event::zeEventQueryTimestampsExp,
    }, grew {
        2: pfnQueryTimestampsExp,
    }
    zeGetImageProcAddrTable: ze_image_dditable_t {
        pfnGetProperties = image::zeImageGetProperties,
        pfnCreate = image::zeImageCreate,
        pfnDestroy = image::zeImageDestroy,
        pfnGetAllocPropertiesExt = image::zeImageGetAllocPropertiesExt,
    }, absent {
        pfnViewCreateExt
    }, grew {
        3: pfnGetAllocPropertiesExt,
        5: pfnViewCreateExt,
    }
    zeGetImageExpProcAddrTable: ze_image_exp_dditable_t {
        pfnGetMemoryPropertiesExp = image::zeImageGetMemoryPropertiesExp,
    }, absent {
        pfnViewCreateExp pfnGetDeviceOffsetExp
    }, grew {
        2: pfnGetMemoryPropertiesExp,
        9: pfnGetDeviceOffsetExp,
    }
    zeGetSamplerProcAddrTable: ze_sampler_dditable_t {
        pfnCreate = image::zeSamplerCreate,
        pfnDestroy = image::zeSamplerDestroy,
    }
    zeGetMemProcAddrTable: ze_mem_dditable_t {
        pfnAllocShared = memory::zeMemAllocShared,
        pfnAllocDevice = memory::zeMemAllocDevice,
        pfnAllocHost = memory::zeMemAllocHost,
        pfnFree = memory::zeMemFree,
        pfnGetAllocProperties = memory::zeMemGetAllocProperties,
        pfnGetAddressRange = memory::zeMemGetAddressRange,
        pfnGetIpcHandle = ipc::zeMemGetIpcHandle,
        pfnOpenIpcHandle = ipc::zeMemOpenIpcHandle,
        pfnCloseIpcHandle = ipc::zeMemCloseIpcHandle,
        pfnFreeExt = memory::zeMemFreeExt,
        pfnPutIpcHandle = ipc::zeMemPutIpcHandle,
        pfnGetIpcHandleWithProperties = ipc::zeMemGetIpcHandleWithProperties,
    }, absent {
        pfnGetPitchFor2dImage
    }, grew {
        3: pfnFreeExt,
        6: pfnPutIpcHandle,
        9: pfnGetPitchFor2dImage,
        15: pfnGetIpcHandleWithProperties,
    }
    zeGetMemExpProcAddrTable: ze_mem_exp_dditable_t {
        pfnSetAtomicAccessAttributeExp = memory::zeMemSetAtomicAccessAttributeExp,
        pfnGetAtomicAccessAttributeExp = memory::zeMemGetAtomicAccessAttributeExp,
    }, absent {
        pfnGetIpcHandleFromFileDescriptorExp pfnGetFileDescriptorFromIpcHandleExp
    }, grew {
        6: pfnGetIpcHandleFromFileDescriptorExp,
        7: pfnSetAtomicAccessAttributeExp,
    }
    zeGetPhysicalMemProcAddrTable: ze_physical_mem_dditable_t {
        pfnCreate = virtual_memory::zePhysicalMemCreate,
        pfnDestroy = virtual_memory::zePhysicalMemDestroy,
        pfnGetProperties = virtual_memory::zePhysicalMemGetProperties,
    }, grew {
        15: pfnGetProperties,
    }
    zeGetVirtualMemProcAddrTable: ze_virtual_mem_dditable_t {
        pfnReserve = virtual_memory::zeVirtualMemReserve,
        pfnFree = virtual_memory::zeVirtualMemFree,
        pfnQueryPageSize = virtual_memory::zeVirtualMemQueryPageSize,
        pfnMap = virtual_memory::zeVirtualMemMap,
        pfnUnmap = virtual_memory::zeVirtualMemUnmap,
        pfnSetAccessAttribute = virtual_memory::zeVirtualMemSetAccessAttribute,
        pfnGetAccessAttribute = virtual_memory::zeVirtualMemGetAccessAttribute,
    }
    zeGetModuleProcAddrTable: ze_module_dditable_t {
        pfnCreate = module::zeModuleCreate,
        pfnDestroy = module::zeModuleDestroy,
        pfnDynamicLink = module::zeModuleDynamicLink,
        pfnGetNativeBinary = module::zeModuleGetNativeBinary,
        pfnGetFunctionPointer = module::zeModuleGetFunctionPointer,
        pfnGetGlobalPointer = module::zeModuleGetGlobalPointer,
        pfnGetKernelNames = module::zeModuleGetKernelNames,
        pfnGetProperties = module::zeModuleGetProperties,
        pfnInspectLinkageExt = module::zeModuleInspectLinkageExt,
    }, grew {
        3: pfnInspectLinkageExt,
    }
    zeGetModuleBuildLogProcAddrTable: ze_module_build_log_dditable_t {
        pfnDestroy = module::zeModuleBuildLogDestroy,
        pfnGetString = module::zeModuleBuildLogGetString,
    }
    zeGetKernelProcAddrTable: ze_kernel_dditable_t {
        pfnCreate = kernel::zeKernelCreate,
        pfnDestroy = kernel::zeKernelDestroy,
        pfnSetCacheConfig = kernel::zeKernelSetCacheConfig,
        pfnSetGroupSize = kernel::zeKernelSetGroupSize,
        pfnSuggestGroupSize = kernel::zeKernelSuggestGroupSize,
        pfnSuggestMaxCooperativeGroupCount = kernel::zeKernelSuggestMaxCooperativeGroupCount,
        pfnSetArgumentValue = kernel::zeKernelSetArgumentValue,
        pfnSetIndirectAccess = kernel::zeKernelSetIndirectAccess,
        pfnGetIndirectAccess = kernel::zeKernelGetIndirectAccess,
        pfnGetSourceAttributes = kernel::zeKernelGetSourceAttributes,
        pfnGetProperties = kernel::zeKernelGetProperties,
        pfnGetName = kernel::zeKernelGetName,
    }
    zeGetKernelExpProcAddrTable: ze_kernel_exp_dditable_t {
        pfnSetGlobalOffsetExp = kernel::zeKernelSetGlobalOffsetExp,
        pfnSchedulingHintExp = kernel::zeKernelSchedulingHintExp,
    }, absent {
        pfnGetBinaryExp pfnGetAllocationPropertiesExp
    }, grew {
        1: pfnSetGlobalOffsetExp,
        2: pfnSchedulingHintExp,
        // The first loaders for 1.11 lack it.
        12: pfnGetBinaryExp,
        14: pfnGetAllocationPropertiesExp,
    }
    zeGetGraphProcAddrTable: ze_graph_dditable_t {
        pfnCreateExt = graph::zeGraphCreateExt,
        pfnGetPrimaryCommandListExt = graph::zeGraphGetPrimaryCommandListExt,
        pfnSetDestructionCallbackExt = graph::zeGraphSetDestructionCallbackExt,
        pfnInstantiateExt = graph::zeGraphInstantiateExt,
        pfnIsEmptyExt = graph::zeGraphIsEmptyExt,
        pfnDumpContentsExt = graph::zeGraphDumpContentsExt,
        pfnDestroyExt = graph::zeGraphDestroyExt,
    }, grew {
        17: pfnCreateExt,
    }
    zeGetExecutableGraphProcAddrTable: ze_executable_graph_dditable_t {
        pfnGetSourceGraphExt = graph::zeExecutableGraphGetSourceGraphExt,
        pfnDestroyExt = graph::zeExecutableGraphDestroyExt,
    }, grew {
        17: pfnGetSourceGraphExt,
    }
    zerGetGlobalProcAddrTable: zer_global_dditable_t {
        pfnGetLastErrorDescription = driver::zerGetLastErrorDescription,
    }, raw {
        pfnTranslateDeviceHandleToIdentifier = device::zerTranslateDeviceHandleToIdentifier,
        pfnTranslateIdentifierToDeviceHandle = device::zerTranslateIdentifierToDeviceHandle,
        pfnGetDefaultContext = context::zerGetDefaultContext,
    }, grew {
        14: pfnGetLastErrorDescription,
    }
    zesGetGlobalProcAddrTable: zes_global_dditable_t {
        pfnInit = sysman::zesInit,
    }, grew {
        5: pfnInit,
    }
    zesGetDriverProcAddrTable: zes_driver_dditable_t {
        pfnGet = driver::zeDriverGet,
        pfnGetExtensionProperties = sysman::zesDriverGetExtensionProperties,
        pfnGetExtensionFunctionAddress = driver::zeDriverGetExtensionFunctionAddress,
    }, absent {
        pfnEventListen pfnEventListenEx
    }, grew {
        1: pfnEventListenEx,
        5: pfnGet,
        8: pfnGetExtensionProperties,
    }
    zesGetDriverExpProcAddrTable: zes_driver_exp_dditable_t {
        pfnGetDeviceByUuidExp = sysman::zesDriverGetDeviceByUuidExp,
    }, grew {
        9: pfnGetDeviceByUuidExp,
    }
    zesGetDeviceProcAddrTable: zes_device_dditable_t {
        pfnGetProperties = sysman::zesDeviceGetProperties,
        pfnEnumMemoryModules = sysman::zesDeviceEnumMemoryModules,
        pfnEnumDiagnosticTestSuites = sysman::zesDeviceEnumNothing,
        pfnEnumEngineGroups = sysman::zesDeviceEnumNothing,
        pfnEnumFabricPorts = sysman::zesDeviceEnumNothing,
        pfnEnumFans = sysman::zesDeviceEnumNothing,
        pfnEnumFirmwares = sysman::zesDeviceEnumNothing,
        pfnEnumFrequencyDomains = sysman::zesDeviceEnumNothing,
        pfnEnumLeds = sysman::zesDeviceEnumNothing,
        pfnEnumPerformanceFactorDomains = sysman::zesDeviceEnumNothing,
        pfnEnumPowerDomains = sysman::zesDeviceEnumNothing,
        pfnEnumPsus = sysman::zesDeviceEnumNothing,
        pfnEnumRasErrorSets = sysman::zesDeviceEnumNothing,
        pfnEnumSchedulers = sysman::zesDeviceEnumNothing,
        pfnEnumStandbyDomains = sysman::zesDeviceEnumNothing,
        pfnEnumTemperatureSensors = sysman::zesDeviceEnumNothing,
        pfnEnumOverclockDomains = sysman::zesDeviceEnumNothing,
        pfnGet = device::zeDeviceGet,
    }, absent {
        pfnGetState pfnReset pfnProcessesGetState pfnPciGetProperties pfnPciGetState pfnPciGetBars
        pfnPciGetStats pfnEventRegister pfnGetCardPowerDomain pfnEccAvailable pfnEccConfigurable
        pfnGetEccState pfnSetEccState pfnSetOverclockWaiver pfnGetOverclockDomains
        pfnGetOverclockControls pfnResetOverclockSettings pfnReadOverclockState pfnResetExt
        pfnPciLinkSpeedUpdateExt
    }, grew {
        4: pfnEccAvailable,
        5: pfnGet,
        7: pfnResetExt,
        15: pfnPciLinkSpeedUpdateExt,
    }
    zesGetMemoryProcAddrTable: zes_memory_dditable_t {
        pfnGetProperties = sysman::zesMemoryGetProperties,
        pfnGetState = sysman::zesMemoryGetState,
    }, absent {
        pfnGetBandwidth
    }
}

/// Loaders insist on these exports, but not on any entry of their tables.
macro_rules! empty_tables {
    ($($export:ident)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $export(_: ze_api_version_t, _: *mut c_void) -> ze_result_t {
            ZE_RESULT_SUCCESS
        }
    )*};
}

empty_tables! {
    zesGetSchedulerProcAddrTable zesGetPerformanceFactorProcAddrTable zesGetPowerProcAddrTable
    zesGetFrequencyProcAddrTable zesGetEngineProcAddrTable zesGetStandbyProcAddrTable
    zesGetFirmwareProcAddrTable zesGetFabricPortProcAddrTable zesGetTemperatureProcAddrTable
    zesGetPsuProcAddrTable zesGetFanProcAddrTable zesGetLedProcAddrTable zesGetRasProcAddrTable
    zesGetDiagnosticsProcAddrTable zetGetDeviceProcAddrTable zetGetContextProcAddrTable
    zetGetCommandListProcAddrTable zetGetModuleProcAddrTable zetGetKernelProcAddrTable
    zetGetMetricProcAddrTable zetGetMetricGroupProcAddrTable zetGetMetricStreamerProcAddrTable
    zetGetMetricQueryPoolProcAddrTable zetGetMetricQueryProcAddrTable zetGetTracerExpProcAddrTable
    zetGetDebugProcAddrTable
}
