//! Initialisation, and what the driver says of itself.

use super::handle::driver_handle;
use super::prelude::*;
use super::status::last_error;

pub const VERSION: &str = env!("CARGO_PKG_VERSION");
const UUID: [u8; 16] = *b"Zeolite L0 0001\0";

/// Unified Runtime asks for exactly one version of each extension that it knows.
fn version_of(extension: &[u8]) -> u32 {
    let revised: [&[u8]; 2] = [ZE_DRIVER_DDI_HANDLES_EXT_NAME, ZE_MUTABLE_COMMAND_LIST_EXP_NAME];
    1 << 16 | u32::from(revised.contains(&extension))
}

const EXTENSIONS: &[&[u8]] = &[
    ZE_COMMAND_LIST_CLONE_EXP_NAME,
    ZE_DEVICE_USABLEMEM_SIZE_PROPERTIES_EXT_NAME,
    ZE_DRIVER_DDI_HANDLES_EXT_NAME,
    ZE_EU_COUNT_EXT_NAME,
    ZE_EVENT_POOL_COUNTER_BASED_EXP_NAME,
    ZE_EVENT_QUERY_KERNEL_TIMESTAMPS_EXT_NAME,
    ZE_EVENT_QUERY_TIMESTAMPS_EXP_NAME,
    ZE_FLOAT_ATOMICS_EXT_NAME,
    ZE_GLOBAL_OFFSET_EXP_NAME,
    ZE_IMAGE_COPY_EXT_NAME,
    ZE_IMAGE_MEMORY_PROPERTIES_EXP_NAME,
    ZE_IMAGE_QUERY_ALLOC_PROPERTIES_EXT_NAME,
    ZE_IMMEDIATE_COMMAND_LIST_APPEND_EXP_NAME,
    ZE_KERNEL_MAX_GROUP_SIZE_PROPERTIES_EXT_NAME,
    ZE_LINKAGE_INSPECTION_EXT_NAME,
    ZE_LINKONCE_ODR_EXT_NAME,
    ZE_MEMORY_FREE_POLICIES_EXT_NAME,
    ZE_MODULE_PROGRAM_EXP_NAME,
    ZE_MUTABLE_COMMAND_LIST_EXP_NAME,
    ZE_PCI_PROPERTIES_EXT_NAME,
    ZE_RECORD_REPLAY_GRAPH_EXT_NAME,
    ZE_RELAXED_ALLOCATION_LIMITS_EXP_NAME,
    ZE_RELAXED_ALLOCATION_LIMITS_EXT_NAME,
    ZE_SUBGROUPS_EXT_NAME,
    ZE_VIRTUAL_MEM_READONLY_PROPERTIES_EXT_NAME,
    ZE_INTEL_DEVICE_MODULE_DP_PROPERTIES_EXP_NAME.to_bytes(),
    ZE_ZEOLITE_DEVICE_NAME.to_bytes(),
    ZE_ZEOLITE_HOST_POINTER_NAME.to_bytes(),
    ZE_ZEOLITE_HOST_VIEW_NAME.to_bytes(),
    ZE_ZEOLITE_IMAGE_MEMORY_NAME.to_bytes(),
    ZE_ZEOLITE_KERNEL_ARGUMENTS_NAME.to_bytes(),
    ZE_ZEOLITE_KERNEL_BUFFERS_NAME.to_bytes(),
    ZE_ZEOLITE_KERNEL_RANGE_NAME.to_bytes(),
    ZE_ZEOLITE_MODULE_INFO_NAME.to_bytes(),
    ZE_ZEOLITE_MODULE_HINT_NAME.to_bytes(),
    ZE_ZEOLITE_PARTITION_NAME.to_bytes(),
];

/// Clients initialise many times over, and again after `fork`.
pub fn initialise() -> Result {
    zeolite_settings::init_logging();
    zeolite_timeline::start("statistics");
    ensure(
        !Driver::get().all_devices.is_empty(),
        ZE_RESULT_ERROR_UNINITIALIZED,
        "there is no device",
    )
}

pub fn zeInit(flags: ze_init_flags_t) -> Result {
    check_flags(flags, ZE_INIT_FLAG_VPU_ONLY).of("flags")?;
    ensure(flags != ZE_INIT_FLAG_VPU_ONLY, ZE_RESULT_ERROR_UNINITIALIZED, "there is no VPU")
        .of("flags")
        .map_err(ApiError::into_probe)?;
    initialise()
}

pub fn zeInitDrivers(
    count: &mut u32,
    drivers: OutArray<ze_driver_handle_t>,
    desc: &mut ze_init_driver_type_desc_t,
) -> Result {
    ensure(desc.flags != 0, ZE_RESULT_ERROR_INVALID_ENUMERATION, "no driver type is asked for")
        .of("desc->flags")?;
    if desc.flags & ZE_INIT_DRIVER_TYPE_FLAG_GPU == 0 {
        *count = 0;
        return Ok(());
    }
    zeDriverGet(count, drivers)
}

pub fn zeDriverGet(count: &mut u32, drivers: OutArray<ze_driver_handle_t>) -> Result {
    initialise()?;
    drivers.answer(count, &[driver_handle()]);
    Ok(())
}

pub fn zeDriverGetApiVersion(_: &'static Driver, version: &mut ze_api_version_t) -> Result {
    *version = ZE_API_VERSION_CURRENT;
    Ok(())
}

pub fn zeDriverGetProperties(
    _: &'static Driver,
    mut out: Properties<ze_driver_properties_t>,
) -> Result {
    // Unified Runtime reads this as a version of Intel's driver, and from 1.3 on expects more of it.
    let parts = VERSION.split('.').map(|part| part.parse::<u32>().unwrap_or(0));
    let driverVersion = parts.zip([24, 16, 0]).map(|(part, shift)| part << shift).sum();
    out.set(ze_driver_properties_t {
        uuid: ze_driver_uuid_t { id: UUID },
        driverVersion,
        ..Default::default()
    });
    if let Some(handles) = out.extension::<ze_driver_ddi_handles_ext_properties_t>() {
        handles.flags = ZE_DRIVER_DDI_HANDLE_EXT_FLAG_DDI_HANDLE_EXT_SUPPORTED;
    }
    if let Some(free) = out.extension::<ze_driver_memory_free_ext_properties_t>() {
        free.freePolicies = ZE_DRIVER_MEMORY_FREE_POLICY_EXT_FLAG_BLOCKING_FREE
            | ZE_DRIVER_MEMORY_FREE_POLICY_EXT_FLAG_DEFER_FREE;
    }
    Ok(())
}

pub fn zeDriverGetIpcProperties(
    driver: &'static Driver,
    mut out: Properties<ze_driver_ipc_properties_t>,
) -> Result {
    let mut flags = ZE_IPC_PROPERTY_FLAG_EVENT_POOL;
    if driver.devices().all(|device| device.info.memory.reaches_all_host_memory) {
        flags |= ZE_IPC_PROPERTY_FLAG_MEMORY;
    }
    out.set(ze_driver_ipc_properties_t { flags, ..Default::default() });
    Ok(())
}

pub fn zeDriverGetExtensionProperties(
    _: &'static Driver,
    count: &mut u32,
    out: OutArray<ze_driver_extension_properties_t>,
) -> Result {
    let describe = |&name| ze_driver_extension_properties_t {
        name: fixed_text(name),
        version: version_of(name),
    };
    out.answer(count, &EXTENSIONS.iter().map(describe).collect::<Vec<_>>());
    Ok(())
}

/// Clients find functions that their loader lacks this way.
pub fn zeDriverGetExtensionFunctionAddress(
    _: &'static Driver,
    name: &CStr,
    function: &mut *mut c_void,
) -> Result {
    *function = super::tables::function_named(&name.to_string_lossy()).unwrap_or_default();
    if !function.is_null() {
        return Ok(());
    }
    let text = format!("there is no extension function {name:?}");
    Err(ApiError::formatted(ZE_RESULT_ERROR_INVALID_ARGUMENT, text).of("name").into_probe())
}

pub fn zeDriverGetLastErrorDescription(_: &'static Driver, text: &mut *const c_char) -> Result {
    zerGetLastErrorDescription(text)
}

pub fn zerGetLastErrorDescription(text: &mut *const c_char) -> Result {
    *text = last_error();
    Ok(())
}
