//! The parameter types for structures that have a `pNext` chain.
//!
//! As in [`super::pointer`], values come only from [`FromC`], whose caller promises that the
//! structure and all that it leads to are as the specification describes them.

use super::entry::FromC;
use super::status::{ApiError, Result};
use level_zero_sys::zeolite::*;
use level_zero_sys::*;
use std::ffi::c_void;
use std::ops::Deref;

/// A structure for a `pNext` chain.
pub trait Extension: Copy {
    const STYPE: ze_structure_type_t;
}

macro_rules! extensions {
    ($($type:ty = $stype:ident,)*) => {
        $(impl Extension for $type {
            const STYPE: ze_structure_type_t = $stype;
        })*
    };
}

extensions! {
    ze_command_list_append_launch_kernel_param_cooperative_desc_t = ZE_STRUCTURE_TYPE_COMMAND_LIST_APPEND_PARAM_COOPERATIVE_DESC,
    ze_device_event_properties_t = ZE_STRUCTURE_TYPE_DEVICE_EVENT_PROPERTIES,
    ze_intel_device_module_dp_exp_properties_t = ZE_STRUCTURE_INTEL_DEVICE_MODULE_DP_EXP_PROPERTIES,
    ze_device_ip_version_ext_t = ZE_STRUCTURE_TYPE_DEVICE_IP_VERSION_EXT,
    ze_device_readonly_memory_ext_properties_t = ZE_STRUCTURE_TYPE_DEVICE_READONLY_MEMORY_EXT_PROPERTIES,
    ze_device_usablemem_size_ext_properties_t = ZE_STRUCTURE_TYPE_DEVICE_USABLEMEM_SIZE_EXT_PROPERTIES,
    ze_driver_ddi_handles_ext_properties_t = ZE_STRUCTURE_TYPE_DRIVER_DDI_HANDLES_EXT_PROPERTIES,
    ze_driver_memory_free_ext_properties_t = ZE_STRUCTURE_TYPE_DRIVER_MEMORY_FREE_EXT_PROPERTIES,
    ze_eu_count_ext_t = ZE_STRUCTURE_TYPE_EU_COUNT_EXT,
    ze_event_counter_based_external_aggregate_storage_desc_t = ZE_STRUCTURE_TYPE_EVENT_COUNTER_BASED_EXTERNAL_AGGREGATE_STORAGE_DESC,
    ze_event_counter_based_external_sync_allocation_desc_t = ZE_STRUCTURE_TYPE_EVENT_COUNTER_BASED_EXTERNAL_SYNC_ALLOCATION_DESC,
    ze_event_pool_counter_based_exp_desc_t = ZE_STRUCTURE_TYPE_COUNTER_BASED_EVENT_POOL_EXP_DESC,
    ze_event_query_kernel_timestamps_ext_properties_t = ZE_STRUCTURE_TYPE_EVENT_QUERY_KERNEL_TIMESTAMPS_EXT_PROPERTIES,
    ze_event_sync_mode_desc_t = ZE_STRUCTURE_TYPE_EVENT_SYNC_MODE_DESC,
    ze_external_memory_export_desc_t = ZE_STRUCTURE_TYPE_EXTERNAL_MEMORY_EXPORT_DESC,
    ze_external_memory_export_fd_t = ZE_STRUCTURE_TYPE_EXTERNAL_MEMORY_EXPORT_FD,
    ze_external_memory_import_fd_t = ZE_STRUCTURE_TYPE_EXTERNAL_MEMORY_IMPORT_FD,
    ze_float_atomic_ext_properties_t = ZE_STRUCTURE_TYPE_FLOAT_ATOMIC_EXT_PROPERTIES,
    ze_image_bindless_exp_desc_t = ZE_STRUCTURE_TYPE_BINDLESS_IMAGE_EXP_DESC,
    ze_ipc_mem_handle_type_ext_desc_t = ZE_STRUCTURE_TYPE_IPC_MEM_HANDLE_TYPE_EXT_DESC,
    ze_kernel_max_group_size_properties_ext_t = ZE_STRUCTURE_TYPE_KERNEL_MAX_GROUP_SIZE_EXT_PROPERTIES,
    ze_kernel_preferred_group_size_properties_t = ZE_STRUCTURE_TYPE_KERNEL_PREFERRED_GROUP_SIZE_PROPERTIES,
    ze_module_program_exp_desc_t = ZE_STRUCTURE_TYPE_MODULE_PROGRAM_EXP_DESC,
    ze_mutable_command_list_exp_desc_t = ZE_STRUCTURE_TYPE_MUTABLE_COMMAND_LIST_EXP_DESC,
    ze_mutable_command_list_exp_properties_t = ZE_STRUCTURE_TYPE_MUTABLE_COMMAND_LIST_EXP_PROPERTIES,
    ze_mutable_global_offset_exp_desc_t = ZE_STRUCTURE_TYPE_MUTABLE_GLOBAL_OFFSET_EXP_DESC,
    ze_mutable_group_count_exp_desc_t = ZE_STRUCTURE_TYPE_MUTABLE_GROUP_COUNT_EXP_DESC,
    ze_mutable_group_size_exp_desc_t = ZE_STRUCTURE_TYPE_MUTABLE_GROUP_SIZE_EXP_DESC,
    ze_mutable_kernel_argument_exp_desc_t = ZE_STRUCTURE_TYPE_MUTABLE_KERNEL_ARGUMENT_EXP_DESC,
    ze_record_replay_graph_ext_dump_desc_t = ZE_STRUCTURE_TYPE_RECORD_REPLAY_GRAPH_EXT_DUMP_DESC,
    ze_record_replay_graph_ext_properties_t = ZE_STRUCTURE_TYPE_RECORD_REPLAY_GRAPH_EXT_PROPERTIES,
    ze_relaxed_allocation_limits_exp_desc_t = ZE_STRUCTURE_TYPE_RELAXED_ALLOCATION_LIMITS_EXP_DESC,
    ze_relaxed_allocation_limits_ext_desc_t = ZE_STRUCTURE_TYPE_RELAXED_ALLOCATION_LIMITS_EXT_DESC,
    ze_runtime_requirements_graph_desc_t = ZE_STRUCTURE_TYPE_RUNTIME_REQUIREMENTS_GRAPH_DESC,
    ze_runtime_requirements_module_desc_t = ZE_STRUCTURE_TYPE_RUNTIME_REQUIREMENTS_MODULE_DESC,
    ze_zeolite_affinity_domains_t = ZE_STRUCTURE_TYPE_ZEOLITE_AFFINITY_DOMAINS,
    ze_zeolite_compute_units_desc_t = ZE_STRUCTURE_TYPE_ZEOLITE_COMPUTE_UNITS_DESC,
    ze_zeolite_device_properties_t = ZE_STRUCTURE_TYPE_ZEOLITE_DEVICE_PROPERTIES,
    ze_zeolite_host_pointer_desc_t = ZE_STRUCTURE_TYPE_ZEOLITE_HOST_POINTER_DESC,
    ze_zeolite_host_view_desc_t = ZE_STRUCTURE_TYPE_ZEOLITE_HOST_VIEW_DESC,
    ze_zeolite_image_usage_desc_t = ZE_STRUCTURE_TYPE_ZEOLITE_IMAGE_USAGE_DESC,
    ze_zeolite_image_memory_desc_t = ZE_STRUCTURE_TYPE_ZEOLITE_IMAGE_MEMORY_DESC,
    ze_zeolite_kernel_arguments_t = ZE_STRUCTURE_TYPE_ZEOLITE_KERNEL_ARGUMENTS,
    ze_zeolite_kernel_bounds_desc_t = ZE_STRUCTURE_TYPE_ZEOLITE_KERNEL_BOUNDS_DESC,
    ze_zeolite_kernel_buffers_desc_t = ZE_STRUCTURE_TYPE_ZEOLITE_KERNEL_BUFFERS_DESC,
    ze_zeolite_kernel_range_desc_t = ZE_STRUCTURE_TYPE_ZEOLITE_KERNEL_RANGE_DESC,
    ze_zeolite_module_constants_t = ZE_STRUCTURE_TYPE_ZEOLITE_MODULE_CONSTANTS,
    ze_zeolite_module_hint_desc_t = ZE_STRUCTURE_TYPE_ZEOLITE_MODULE_HINT_DESC,
    ze_zeolite_module_properties_t = ZE_STRUCTURE_TYPE_ZEOLITE_MODULE_PROPERTIES,
}

/// Finds a structure in the chain that starts at `head`, and skips unknown ones.
///
/// # Safety
/// `head` is a structure that starts with `stype` and `pNext`, as does all that it leads to.
unsafe fn find<T, E: Extension>(head: *const T) -> Option<*mut E> {
    // SAFETY: the caller's promise.
    let next = |link: &&ze_base_properties_t| unsafe {
        link.pNext.cast::<ze_base_properties_t>().as_ref()
    };
    // SAFETY: the caller's promise.
    let links = std::iter::successors(Some(unsafe { &*head.cast::<ze_base_properties_t>() }), next);
    let before =
        links.into_iter().find(|link| next(link).is_some_and(|next| next.stype == E::STYPE));
    before.map(|link| link.pNext.cast())
}

/// A descriptor, with its chain.
pub struct Descriptor<T>(*const T);

impl<T> FromC<*const T> for Descriptor<T> {
    unsafe fn from_c(pointer: *const T) -> Result<Self> {
        if pointer.is_null() { Err(ApiError::NULL_POINTER) } else { Ok(Self(pointer)) }
    }
}

impl<T> Deref for Descriptor<T> {
    type Target = T;

    fn deref(&self) -> &T {
        // SAFETY: see the module's comment.
        unsafe { &*self.0 }
    }
}

impl<T> Descriptor<T> {
    pub fn extension<E: Extension>(&self) -> Option<E> {
        // SAFETY: see the module's comment.
        unsafe { find(self.0).map(|found: *mut E| found.read()) }
    }

    /// A structure in the chain that has results too.
    pub fn output<E: Extension>(&mut self) -> Option<&mut E> {
        // SAFETY: see the module's comment.
        unsafe { find(self.0).map(|found: *mut E| &mut *found) }
    }
}

/// A chain with no descriptor at its head. It may be empty.
pub struct Chain(ze_base_properties_t);

impl FromC<*mut c_void> for Chain {
    unsafe fn from_c(pointer: *mut c_void) -> Result<Self> {
        Ok(Self(ze_base_properties_t { pNext: pointer, ..Default::default() }))
    }
}

impl FromC<*const c_void> for Chain {
    unsafe fn from_c(pointer: *const c_void) -> Result<Self> {
        // SAFETY: the caller's promise. Nothing writes through a chain.
        unsafe { Self::from_c(pointer.cast_mut()) }
    }
}

/// One structure of a chain.
#[derive(Clone, Copy)]
pub struct Link(*const ze_base_properties_t);

impl Link {
    fn header(self) -> ze_base_properties_t {
        // SAFETY: see the module's comment.
        unsafe { self.0.read() }
    }

    fn after(header: ze_base_properties_t) -> Option<Self> {
        (!header.pNext.is_null()).then_some(Self(header.pNext.cast()))
    }

    pub fn read<E: Extension>(self) -> Option<E> {
        // SAFETY: the structure is what its `stype` says.
        (self.header().stype == E::STYPE).then(|| unsafe { self.0.cast::<E>().read() })
    }

    /// For a call that must not skip a structure.
    pub fn unknown(self, code: ze_result_t) -> ApiError {
        let text = format!("this call takes no structure of type {:#x}", self.header().stype);
        ApiError::formatted(code, text).of("pNext")
    }
}

impl Chain {
    pub fn links(&self) -> impl Iterator<Item = Link> + use<> {
        std::iter::successors(Link::after(self.0), |link| Link::after(link.header()))
    }

    pub fn check_is_empty(&self) -> Result {
        self.links()
            .next()
            .map_or(Ok(()), |link| Err(link.unknown(ZE_RESULT_ERROR_UNSUPPORTED_FEATURE)))
    }

    pub fn extension<E: Extension>(&self) -> Option<E> {
        Descriptor(&self.0).extension()
    }
}

/// A structure to fill, with its chain.
pub struct Properties<T>(*mut T);

impl<T> FromC<*mut T> for Properties<T> {
    unsafe fn from_c(pointer: *mut T) -> Result<Self> {
        if pointer.is_null() { Err(ApiError::NULL_POINTER) } else { Ok(Self(pointer)) }
    }
}

impl<T> Properties<T> {
    pub fn stype(&self) -> ze_structure_type_t {
        // SAFETY: see the module's comment.
        unsafe { self.0.cast::<ze_structure_type_t>().read() }
    }

    /// Sets every field but `stype` and `pNext`.
    pub fn set(&mut self, value: T) {
        let head = self.0.cast::<ze_base_properties_t>();
        // SAFETY: see the module's comment.
        unsafe {
            let kept = head.read();
            self.0.write(value);
            head.write(kept);
        }
    }

    pub fn extension<E: Extension>(&mut self) -> Option<&mut E> {
        // SAFETY: see the module's comment.
        unsafe { find(self.0).map(|found: *mut E| &mut *found) }
    }
}
