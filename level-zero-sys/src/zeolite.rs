//! What OpenCL needs and Level Zero cannot say. Each extension is a structure for the `pNext`
//! chain of an ordinary call; `docs/extensions.md` is the reference. `Default` fills in `stype`.

use crate::{ze_bool_t, ze_structure_type_t};
use std::ffi::{CStr, c_char, c_void};

pub const ZE_ZEOLITE_DEVICE_NAME: &CStr = c"ZE_zeolite_device";
pub const ZE_ZEOLITE_HOST_POINTER_NAME: &CStr = c"ZE_zeolite_host_pointer";
pub const ZE_ZEOLITE_HOST_VIEW_NAME: &CStr = c"ZE_zeolite_host_view";
pub const ZE_ZEOLITE_IMAGE_MEMORY_NAME: &CStr = c"ZE_zeolite_image_memory";
pub const ZE_ZEOLITE_MODULE_INFO_NAME: &CStr = c"ZE_zeolite_module_info";
pub const ZE_ZEOLITE_MODULE_HINT_NAME: &CStr = c"ZE_zeolite_module_hint";
pub const ZE_ZEOLITE_KERNEL_ARGUMENTS_NAME: &CStr = c"ZE_zeolite_kernel_arguments";
pub const ZE_ZEOLITE_KERNEL_BUFFERS_NAME: &CStr = c"ZE_zeolite_kernel_buffers";
pub const ZE_ZEOLITE_PARTITION_NAME: &CStr = c"ZE_zeolite_partition";
pub const ZE_ZEOLITE_KERNEL_RANGE_NAME: &CStr = c"ZE_zeolite_kernel_range";
pub const ZE_INTEL_DEVICE_MODULE_DP_PROPERTIES_EXP_NAME: &CStr =
    c"ZE_intel_experimental_device_module_dp_properties";

chained! {
    /// For `zeDeviceGetProperties`.
    ze_zeolite_device_properties_t, ZE_STRUCTURE_TYPE_ZEOLITE_DEVICE_PROPERTIES = 0x5a45_0001 {
        /// Out: the name that selects this device, such as `nvidia:0`.
        pub selector: [c_char; 32],
        /// Out: the host can read and write device allocations in place.
        pub deviceMemoryIsHostMemory: ze_bool_t,
        /// Out: the device is other hardware under this type, as `cpu-as-gpu` is.
        pub isAlias: ze_bool_t,
    }
}

chained! {
    /// For `zeDeviceGetProperties`.
    ze_zeolite_affinity_domains_t, ZE_STRUCTURE_TYPE_ZEOLITE_AFFINITY_DOMAINS = 0x5a45_0020 {
        /// In: 0 for NUMA nodes, or the level of a cache.
        pub level: u32,
        /// In: the length of `pSizes`. Out: how many domains there are, or 0 if that is not known.
        pub count: u32,
        /// Out: how many compute units each domain has. The first has the first units, and so on.
        pub pSizes: *mut u32,
    }
}

chained! {
    /// For a queue's descriptor. The queue then runs its commands on these compute units alone.
    ze_zeolite_compute_units_desc_t, ZE_STRUCTURE_TYPE_ZEOLITE_COMPUTE_UNITS_DESC = 0x5a45_0021 {
        pub first: u32,
        pub count: u32,
    }
}

chained! {
    /// For the descriptor of `zeMemAllocHost`, which then lends the caller's own memory to the
    /// context's devices and returns `pointer`. `zeMemFree` ends the loan.
    ze_zeolite_host_pointer_desc_t, ZE_STRUCTURE_TYPE_ZEOLITE_HOST_POINTER_DESC = 0x5a45_0002 {
        pub pointer: *mut c_void,
    }
}

chained! {
    /// For the descriptor of `zeMemAllocDevice`. The host then has pages of its own at the
    /// allocation's addresses. Commands that name those addresses still mean the device's memory.
    ze_zeolite_host_view_desc_t, ZE_STRUCTURE_TYPE_ZEOLITE_HOST_VIEW_DESC = 0x5a45_0061 {
        /// Out: another address of the host's pages, for commands that copy to or from them.
        pub alias: *mut c_void,
    }
}

#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct ze_zeolite_constant_t {
    pub id: u32,
    pub size: u32,
}

chained! {
    /// For the descriptor of `zeModuleCreate`, which then only lists the specialization constants
    /// of the SPIR-V. The module that it returns is empty, and must be destroyed.
    ze_zeolite_module_constants_t, ZE_STRUCTURE_TYPE_ZEOLITE_MODULE_CONSTANTS = 0x5a45_0003 {
        /// In: the length of `pConstants`. Out: how many the module has.
        pub count: u32,
        pub pConstants: *mut ze_zeolite_constant_t,
    }
}

chained! {
    /// For `zeModuleGetProperties`.
    ze_zeolite_module_properties_t, ZE_STRUCTURE_TYPE_ZEOLITE_MODULE_PROPERTIES = 0x5a45_0004 {
        /// Out: the size of the module's own program-scope variables.
        pub variableBytes: u64,
    }
}

chained! {
    /// For the descriptor of `zeModuleCreate`, which then only gets the compiler ready for a module
    /// that is to come. The module that it returns is empty, and must be destroyed.
    ze_zeolite_module_hint_desc_t, ZE_STRUCTURE_TYPE_ZEOLITE_MODULE_HINT_DESC = 0x5a45_0018 {
        /// About how many kernels it will have.
        pub kernels: u32,
    }
}

pub type ze_zeolite_argument_kind_t = u32;
pub const ZE_ZEOLITE_ARGUMENT_KIND_VALUE: ze_zeolite_argument_kind_t = 0;
pub const ZE_ZEOLITE_ARGUMENT_KIND_GLOBAL: ze_zeolite_argument_kind_t = 1;
pub const ZE_ZEOLITE_ARGUMENT_KIND_CONSTANT: ze_zeolite_argument_kind_t = 2;
pub const ZE_ZEOLITE_ARGUMENT_KIND_LOCAL: ze_zeolite_argument_kind_t = 3;
pub const ZE_ZEOLITE_ARGUMENT_KIND_IMAGE: ze_zeolite_argument_kind_t = 4;
pub const ZE_ZEOLITE_ARGUMENT_KIND_SAMPLER: ze_zeolite_argument_kind_t = 5;

#[repr(C)]
#[derive(Clone, Copy)]
pub struct ze_zeolite_argument_t {
    pub kind: ze_zeolite_argument_kind_t,
    /// The size that `zeKernelSetArgumentValue` expects, except for local memory. It is zero for a
    /// value whose exact size is not known, as in Intel's machine code.
    pub size: u32,
    /// Never null, but empty if the module has no names. It lives as long as the kernel.
    pub pName: *const c_char,
}

impl Default for ze_zeolite_argument_t {
    fn default() -> Self {
        Self { kind: ZE_ZEOLITE_ARGUMENT_KIND_VALUE, size: 0, pName: c"".as_ptr() }
    }
}

chained! {
    /// For `zeKernelGetProperties`.
    ze_zeolite_kernel_arguments_t, ZE_STRUCTURE_TYPE_ZEOLITE_KERNEL_ARGUMENTS = 0x5a45_0005 {
        /// In: the length of `pArguments`. Out: how many the kernel has.
        pub count: u32,
        pub pArguments: *mut ze_zeolite_argument_t,
    }
}

chained! {
    /// For the descriptor of `zeKernelSchedulingHintExp`. Until the next `zeKernelSetGroupSize`,
    /// direct launches of the kernel cover this range and ignore their group counts.
    ze_zeolite_kernel_range_desc_t, ZE_STRUCTURE_TYPE_ZEOLITE_KERNEL_RANGE_DESC = 0x5a45_0006 {
        /// What `get_work_dim` returns: 1, 2 or 3.
        pub dimensions: u32,
        /// It need not divide `globalSize`. All zeros let the driver choose one that does.
        pub groupSize: [u32; 3],
        /// Work-items; 1 in unused dimensions.
        pub globalSize: [u64; 3],
        pub globalOffset: [u64; 3],
    }
}

chained! {
    /// For the descriptor of `zeKernelSchedulingHintExp`. It holds until it is given again.
    ze_zeolite_kernel_buffers_desc_t, ZE_STRUCTURE_TYPE_ZEOLITE_KERNEL_BUFFERS_DESC = 0x5a45_0007 {
        /// Bit `i` promises that through argument `i` the kernel reaches only the allocation or
        /// loan that holds the byte it points at.
        pub arguments: u64,
    }
}

chained! {
    /// For the descriptor of `zeKernelSchedulingHintExp`. It tells the checker of kernels what one
    /// argument may reach, until that argument is set again.
    ze_zeolite_kernel_bounds_desc_t, ZE_STRUCTURE_TYPE_ZEOLITE_KERNEL_BOUNDS_DESC = 0x5a45_0040 {
        pub argument: u32,
        pub readOnly: u32,
        /// Bytes, from where the argument points.
        pub size: u64,
    }
}

chained! {
    /// For the descriptor of `zeImageCreate`, whose image then keeps its pixels in the caller's
    /// memory. The device must be able to reach that, for as long as the image is used.
    ze_zeolite_image_memory_desc_t, ZE_STRUCTURE_TYPE_ZEOLITE_IMAGE_MEMORY_DESC = 0x5a45_0010 {
        /// The first pixel, aligned to 4 bytes.
        pub pointer: *mut c_void,
        /// Bytes, a whole number of pixels. The layers of a 1-D array count as rows.
        pub rowPitch: u64,
        pub slicePitch: u64,
    }
}

chained! {
    /// For the descriptor of `zeImageCreate`: promises that let the driver choose how to read it.
    ze_zeolite_image_usage_desc_t, ZE_STRUCTURE_TYPE_ZEOLITE_IMAGE_USAGE_DESC = 0x5a45_0030 {
        /// Kernels write the caller's memory only through this image. Copies and fills may name it.
        pub exclusive: ze_bool_t,
        /// No kernel takes the image as a read-only argument.
        pub writeOnly: ze_bool_t,
    }
}

pub const ZE_INTEL_DEVICE_MODULE_EXP_FLAG_DP4A: u32 = 1;
pub const ZE_INTEL_DEVICE_MODULE_EXP_FLAG_DPAS: u32 = 2;

chained! {
    /// Intel's own, for `zeDeviceGetModuleProperties`: the instructions for dot products that machine
    /// code for the device may use.
    ze_intel_device_module_dp_exp_properties_t, ZE_STRUCTURE_INTEL_DEVICE_MODULE_DP_EXP_PROPERTIES = 0x0003_0013 {
        pub flags: u32,
    }
}
