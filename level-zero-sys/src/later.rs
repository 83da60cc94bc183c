//! Additions after 1.12 that clients use whatever version the driver reports.

use crate::{ze_image_format_swizzle_t, ze_structure_type_t};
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
