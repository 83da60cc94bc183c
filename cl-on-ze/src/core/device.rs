//! A device, and the OpenCL features that its Level Zero properties amount to.

use crate::handle::{IcdHeader, Raw};
use crate::ze;
use level_zero_sys::*;
use opencl_sys::*;
use zeolite_clc::{Capabilities, Dialect};

/// The extensions that the layer provides on any device, beside those of the language.
const EXTENSIONS: &[&str] = &[
    "cl_khr_create_command_queue",
    "cl_khr_device_uuid",
    "cl_khr_extended_versioning",
    "cl_khr_icd",
    "cl_khr_il_program",
    "cl_khr_spirv_linkonce_odr",
    "cl_khr_spirv_no_integer_wrap_decoration",
    "cl_intel_unified_shared_memory",
];

pub struct Device {
    pub header: IcdHeader,
    pub driver: &'static ze::ZeDriver,
    pub ze: ze::ZeDevice,
    pub has: Capabilities,
    pub dialect: Dialect,
    /// `None` for a root device.
    pub partition: Option<super::sub_device::Partition>,
}

impl PartialEq for Device {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self, other)
    }
}

impl Device {
    pub(super) fn new(driver: &'static ze::ZeDriver, ze: ze::ZeDevice) -> Self {
        const FLOAT_ATOMICS: u32 = ZE_DEVICE_FP_ATOMIC_EXT_FLAG_GLOBAL_ADD
            | ZE_DEVICE_FP_ATOMIC_EXT_FLAG_GLOBAL_MIN_MAX
            | ZE_DEVICE_FP_ATOMIC_EXT_FLAG_LOCAL_ADD
            | ZE_DEVICE_FP_ATOMIC_EXT_FLAG_LOCAL_MIN_MAX;
        let supports = |flag| ze.module.flags & flag != 0;
        let has = Capabilities {
            fp16: supports(ZE_DEVICE_MODULE_FLAG_FP16),
            fp64: supports(ZE_DEVICE_MODULE_FLAG_FP64),
            int64_atomics: supports(ZE_DEVICE_MODULE_FLAG_INT64_ATOMICS),
            float_atomics: ze.float_atomics.fp32Flags & FLOAT_ATOMICS == FLOAT_ATOMICS,
            images: driver.has.image_memory && ze.images.maxImageDims2D > 0,
            // The layer lays out a pipe's memory as our own compiler expects it.
            pipes: driver.has.device,
        };
        let mut dialect = Dialect::new(has);
        dialect.extensions.extend(EXTENSIONS);
        dialect.extensions.extend(driver.has.list_replay.then_some("cl_khr_command_buffer"));
        dialect.extensions.extend(has.images.then_some("cl_khr_image2d_from_buffer"));
        let mut device =
            Self { header: IcdHeader::new(), driver, ze, has, dialect, partition: None };
        if device.is_intel_gpu() {
            device.dialect.extensions.push("cl_intel_device_attribute_query");
        }
        device
    }

    /// DPC++ runs nothing on such a device unless it can ask for its id.
    pub fn is_intel_gpu(&self) -> bool {
        self.ze.core.vendorId == 0x8086 && self.kind() == CL_DEVICE_TYPE_GPU
    }

    pub fn raw(&self) -> Raw {
        self.header.raw()
    }

    pub fn kind(&self) -> cl_device_type {
        match self.ze.core.type_ {
            ZE_DEVICE_TYPE_CPU => CL_DEVICE_TYPE_CPU,
            ZE_DEVICE_TYPE_GPU => CL_DEVICE_TYPE_GPU,
            _ => CL_DEVICE_TYPE_ACCELERATOR,
        }
    }

    pub fn max_group_extent(&self) -> [u32; 3] {
        let compute = &self.ze.compute;
        [compute.maxGroupSizeX, compute.maxGroupSizeY, compute.maxGroupSizeZ]
    }

    pub fn sub_group_sizes(&self) -> impl Iterator<Item = u32> {
        self.ze.compute.subGroupSizes.into_iter().take(self.ze.compute.numSubGroupSizes as usize)
    }

    /// Programs fill a buffer of this size, so it leaves room where the memory is the host's.
    pub fn max_allocation(&self) -> usize {
        let share = if self.ze.shares_host_memory { self.ze.memory_bytes / 2 } else { u64::MAX };
        self.ze.core.maxMemAllocSize.min(share) as usize
    }

    /// Coarse-grained buffers are shared allocations, and fine-grained ones host allocations.
    pub fn svm_capabilities(&self) -> cl_device_svm_capabilities {
        let access = &self.ze.access;
        let (host, system) = (access.hostAllocCapabilities, access.sharedSystemAllocCapabilities);
        let capabilities = [
            (host & ZE_MEMORY_ACCESS_CAP_FLAG_RW, CL_DEVICE_SVM_COARSE_GRAIN_BUFFER),
            (host & ZE_MEMORY_ACCESS_CAP_FLAG_CONCURRENT, CL_DEVICE_SVM_FINE_GRAIN_BUFFER),
            (system & ZE_MEMORY_ACCESS_CAP_FLAG_CONCURRENT, CL_DEVICE_SVM_FINE_GRAIN_SYSTEM),
            (host & ZE_MEMORY_ACCESS_CAP_FLAG_CONCURRENT_ATOMIC, CL_DEVICE_SVM_ATOMICS),
        ];
        capabilities.iter().filter(|(flag, _)| *flag != 0).map(|(_, capability)| capability).sum()
    }
}
