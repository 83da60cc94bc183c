//! Additions after 1.12 that clients use whatever version the driver reports.

use crate::*;
use std::ffi::c_void;

pub const ZE_COMMAND_QUEUE_FLAG_COPY_OFFLOAD_HINT: u32 = 1 << 2;
pub const ZE_COMMAND_LIST_FLAG_COPY_OFFLOAD_HINT: u32 = 1 << 5;
pub const ZE_IMAGE_FORMAT_SWIZZLE_D: ze_image_format_swizzle_t = 7;

pub const ZE_VIRTUAL_MEM_READONLY_PROPERTIES_EXT_NAME: &[u8] =
    b"ZE_extension_virtual_mem_readonly_properties\0";
pub const ZE_DEVICE_READONLY_MEMORY_CAPABILITY_NONE: u32 = 0;
pub const ZE_DEVICE_READONLY_MEMORY_CAPABILITY_ENFORCED: u32 = 2;

chained! {
    /// For `zeDeviceGetProperties`.
    ze_device_readonly_memory_ext_properties_t,
    ZE_STRUCTURE_TYPE_DEVICE_READONLY_MEMORY_EXT_PROPERTIES = 0x10015 {
        /// Out: what becomes of a write to virtual memory that is mapped read-only.
        pub readonlyCapability: u32,
    }
}

pub const ZE_EVENT_COUNTER_BASED_FLAG_IPC: u32 = 1 << 3;
pub const ZE_EVENT_COUNTER_BASED_FLAG_DEVICE_TIMESTAMP: u32 = 1 << 4;
pub const ZE_EVENT_COUNTER_BASED_FLAG_HOST_TIMESTAMP: u32 = 1 << 5;
pub const ZE_EVENT_COUNTER_BASED_FLAG_GRAPH_EXTERNAL: u32 = 1 << 6;
pub const ZE_EVENT_SYNC_MODE_FLAG_EXTERNAL_INTERRUPT_WAIT: u32 = 1 << 2;

chained! {
    /// For `zeEventCounterBasedCreate`.
    ze_event_counter_based_desc_t, ZE_STRUCTURE_TYPE_EVENT_COUNTER_BASED_DESC = 0x2003a {
        pub flags: u32,
        pub signal: ze_event_scope_flags_t,
        pub wait: ze_event_scope_flags_t,
    }
}

chained! {
    /// Makes a counter-based event follow the client's own counter.
    ze_event_counter_based_external_sync_allocation_desc_t,
    ZE_STRUCTURE_TYPE_EVENT_COUNTER_BASED_EXTERNAL_SYNC_ALLOCATION_DESC = 0x2003b {
        pub deviceAddress: *mut u64,
        pub hostAddress: *mut u64,
        pub completionValue: u64,
    }
}

chained! {
    /// Makes a counter-based event add to the client's own counter.
    ze_event_counter_based_external_aggregate_storage_desc_t,
    ZE_STRUCTURE_TYPE_EVENT_COUNTER_BASED_EXTERNAL_AGGREGATE_STORAGE_DESC = 0x2003f {
        pub deviceAddress: *mut u64,
        pub incrementValue: u64,
        pub completionValue: u64,
    }
}

chained! {
    /// How the host waits for an event.
    ze_event_sync_mode_desc_t, ZE_STRUCTURE_TYPE_EVENT_SYNC_MODE_DESC = 0x2003c {
        pub syncModeFlags: u32,
        pub externalInterruptId: u32,
    }
}

pub type ze_pfnEventCounterBasedCreate_t = Option<
    unsafe extern "C" fn(
        ze_context_handle_t,
        ze_device_handle_t,
        *const ze_event_counter_based_desc_t,
        *mut ze_event_handle_t,
    ) -> ze_result_t,
>;

pub const ZE_IPC_MEM_HANDLE_TYPE_FLAG_DEFAULT: u32 = 1 << 0;
pub const ZE_IPC_MEM_HANDLE_TYPE_FLAG_FABRIC_ACCESSIBLE: u32 = 1 << 1;

chained! {
    /// For `zeMemGetIpcHandleWithProperties`.
    ze_ipc_mem_handle_type_ext_desc_t, ZE_STRUCTURE_TYPE_IPC_MEM_HANDLE_TYPE_EXT_DESC = 0x2003d {
        pub typeFlags: u32,
    }
}

pub type ze_pfnMemGetIpcHandleWithProperties_t = Option<
    unsafe extern "C" fn(
        ze_context_handle_t,
        *const c_void,
        *mut c_void,
        *mut ze_ipc_mem_handle_t,
    ) -> ze_result_t,
>;
