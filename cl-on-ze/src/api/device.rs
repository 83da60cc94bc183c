//! Devices.

use super::platform::{self, check_room, extensions_with_versions};
use super::prelude::*;
use super::query::NameVersion;
use super::queue::QUEUE_PROPERTIES;
use crate::core::{BASE_ALIGN, Device, Platform};
use level_zero_sys::*;

/// The queries of `cl_ext_float_atomics`, whose flags have the values of Level Zero's.
const CL_DEVICE_SINGLE_FP_ATOMIC_CAPABILITIES_EXT: cl_device_info = 0x4231;
const CL_DEVICE_DOUBLE_FP_ATOMIC_CAPABILITIES_EXT: cl_device_info = 0x4232;
const CL_DEVICE_HALF_FP_ATOMIC_CAPABILITIES_EXT: cl_device_info = 0x4233;

pub fn get_device_ids(
    platform: cl_platform_id,
    types: cl_device_type,
    capacity: cl_uint,
    devices: Out<cl_device_id>,
    count: Out<cl_uint>,
) -> Result<()> {
    let platform = Platform::lookup(platform)?;
    check_room(capacity, devices, count)?;
    count.set(0);
    let found = platform.devices_of_type(types)?;
    devices.set_all(found.iter().take(capacity as usize).map(|device| device.raw()));
    count.set(found.len() as cl_uint);
    Ok(())
}

pub fn get_device_and_host_timer(
    device: cl_device_id,
    device_time: Out<cl_ulong>,
    host_time: Out<cl_ulong>,
) -> Result<()> {
    let device = &Device::lookup(device)?.ze;
    ensure!(!device_time.is_null(), CL_INVALID_VALUE, "device_timestamp", "it is null")?;
    ensure!(!host_time.is_null(), CL_INVALID_VALUE, "host_timestamp", "it is null")?;
    let (host, ticks) = device.clocks()?;
    device_time.set(device.nanoseconds(ticks));
    host_time.set(host);
    Ok(())
}

pub fn get_host_timer(device: cl_device_id, host_time: Out<cl_ulong>) -> Result<()> {
    let device = &Device::lookup(device)?.ze;
    ensure!(!host_time.is_null(), CL_INVALID_VALUE, "host_timestamp", "it is null")?;
    device.clocks().map(|(host, _)| host_time.set(host))
}

pub fn get_device_info(
    device: cl_device_id,
    name: cl_device_info,
    capacity: usize,
    value: Out,
    size: Out<usize>,
) -> Result<()> {
    let device = Device::lookup(device)?;
    let groups = [
        identity,
        execution,
        intel_attributes,
        arithmetic,
        memory,
        language,
        super::image::device_info,
        super::sub_device::device_info,
        super::pipe::device_info,
        super::command_buffer::device_info,
        absent_features,
    ];
    groups
        .iter()
        .find_map(|group| group(device, name))
        .ok_or_else(|| Error::unknown_query(name))?
        .send(name, capacity, value, size)
}

fn identity(device: &Device, name: cl_device_info) -> Option<Answer> {
    Some(match name {
        CL_DEVICE_TYPE => answer(device.kind()),
        CL_DEVICE_NAME => answer(&*device.ze.name),
        CL_DEVICE_VENDOR => answer(platform::vendor()),
        CL_DEVICE_VENDOR_ID => answer(device.ze.core.vendorId),
        CL_DEVICE_PLATFORM => answer(Platform::get().header.raw()),
        CL_DEVICE_PROFILE => answer(platform::PROFILE),
        CL_DEVICE_VERSION => answer(platform::VERSION),
        CL_DEVICE_NUMERIC_VERSION => answer(platform::NUMERIC_VERSION),
        CL_DRIVER_VERSION => answer(env!("CARGO_PKG_VERSION")),
        // The specification's form, with a date that claims nothing.
        CL_DEVICE_LATEST_CONFORMANCE_VERSION_PASSED => answer("v0000-01-01-00"),
        CL_DEVICE_AVAILABLE => answer(true),
        CL_DEVICE_UUID_KHR => Answer::bytes(&device.ze.core.uuid.id),
        CL_DRIVER_UUID_KHR => Answer::bytes(&device.driver.uuid),
        _ => return None,
    })
}

fn execution(device: &Device, name: cl_device_info) -> Option<Answer> {
    let (core, compute) = (&device.ze.core, &device.ze.compute);
    Some(match name {
        CL_DEVICE_MAX_COMPUTE_UNITS => answer(device.ze.compute_units()),
        CL_DEVICE_MAX_CLOCK_FREQUENCY => answer(core.coreClockRate),
        CL_DEVICE_MAX_WORK_ITEM_DIMENSIONS => answer::<cl_uint>(3),
        CL_DEVICE_MAX_WORK_ITEM_SIZES => {
            Answer::list(device.max_group_extent().map(|n| n as usize))
        }
        CL_DEVICE_MAX_WORK_GROUP_SIZE => answer(compute.maxTotalGroupSize as usize),
        CL_DEVICE_PREFERRED_WORK_GROUP_SIZE_MULTIPLE => answer(core.physicalEUSimdWidth as usize),
        CL_DEVICE_NON_UNIFORM_WORK_GROUP_SUPPORT => answer(device.driver.has.kernel_range),
        CL_DEVICE_MAX_NUM_SUB_GROUPS => {
            answer(compute.maxTotalGroupSize / device.sub_group_sizes().min().unwrap_or(1))
        }
        // Level Zero has no word for it. It holds on each device of our own driver.
        CL_DEVICE_SUB_GROUP_INDEPENDENT_FORWARD_PROGRESS => answer(device.driver.has.device),
        CL_DEVICE_SUB_GROUP_SIZES_INTEL => {
            Answer::list(device.sub_group_sizes().map(|n| n as usize))
        }
        CL_DEVICE_MAX_PARAMETER_SIZE => answer(device.ze.module.maxArgumentsSize as usize),
        CL_DEVICE_PRINTF_BUFFER_SIZE => answer(device.ze.module.printfBufferSize as usize),
        CL_DEVICE_EXECUTION_CAPABILITIES => answer(CL_EXEC_KERNEL),
        CL_DEVICE_QUEUE_ON_HOST_PROPERTIES => answer(QUEUE_PROPERTIES),
        CL_DEVICE_PROFILING_TIMER_RESOLUTION => answer(core.timerResolution as usize),
        CL_DEVICE_PREFERRED_INTEROP_USER_SYNC => answer(true),
        _ => return None,
    })
}

fn intel_attributes(device: &Device, name: cl_device_info) -> Option<Answer> {
    let core = &device.ze.core;
    Some(match name {
        _ if !device.is_intel_gpu() => return None,
        CL_DEVICE_ID_INTEL => answer(core.deviceId),
        CL_DEVICE_IP_VERSION_INTEL => answer(device.ze.ip_version),
        CL_DEVICE_NUM_SLICES_INTEL => answer(core.numSlices),
        CL_DEVICE_NUM_SUB_SLICES_PER_SLICE_INTEL => answer(core.numSubslicesPerSlice),
        CL_DEVICE_NUM_EUS_PER_SUB_SLICE_INTEL => answer(core.numEUsPerSubslice),
        CL_DEVICE_NUM_THREADS_PER_EU_INTEL => answer(core.numThreadsPerEU),
        // Both APIs give `dp4a` and `dpas` the same bits. With `dpas`, OpenVINO insists on oneDNN,
        // which refuses a platform that does not have Intel's name.
        CL_DEVICE_FEATURE_CAPABILITIES_INTEL => match zeolite_settings::get().as_intel {
            true => answer(cl_bitfield::from(device.ze.dot_products)),
            false => answer::<cl_bitfield>(0),
        },
        _ => return None,
    })
}

fn arithmetic(device: &Device, name: cl_device_info) -> Option<Answer> {
    const ORDERS_AND_SCOPES: cl_device_atomic_capabilities = CL_DEVICE_ATOMIC_ORDER_RELAXED
        | CL_DEVICE_ATOMIC_ORDER_ACQ_REL
        | CL_DEVICE_ATOMIC_ORDER_SEQ_CST
        | CL_DEVICE_ATOMIC_SCOPE_WORK_GROUP
        | CL_DEVICE_ATOMIC_SCOPE_DEVICE
        | CL_DEVICE_ATOMIC_SCOPE_ALL_DEVICES;
    let (module, has) = (&device.ze.module, device.has);
    let float_atomics = |feature| {
        let global =
            ZE_DEVICE_FP_ATOMIC_EXT_FLAG_GLOBAL_ADD | ZE_DEVICE_FP_ATOMIC_EXT_FLAG_GLOBAL_MIN_MAX;
        let local =
            ZE_DEVICE_FP_ATOMIC_EXT_FLAG_LOCAL_ADD | ZE_DEVICE_FP_ATOMIC_EXT_FLAG_LOCAL_MIN_MAX;
        answer(if device.dialect.has(feature) { cl_bitfield::from(global | local) } else { 0 })
    };
    let wider_or_narrower = |present, flags| {
        answer(if present { float_config(flags) & !CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT } else { 0 })
    };
    Some(match name {
        // The lanes of the hardware are work-items, so code need not be written in vectors.
        CL_DEVICE_PREFERRED_VECTOR_WIDTH_CHAR..=CL_DEVICE_PREFERRED_VECTOR_WIDTH_FLOAT
        | CL_DEVICE_NATIVE_VECTOR_WIDTH_CHAR..=CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT => {
            answer::<cl_uint>(1)
        }
        // Programs size their groups for a CPU by this one. From the others they choose vector types.
        CL_DEVICE_NATIVE_VECTOR_WIDTH_DOUBLE if device.ze.core.type_ == ZE_DEVICE_TYPE_CPU => {
            answer(device.ze.core.physicalEUSimdWidth / 2)
        }
        CL_DEVICE_PREFERRED_VECTOR_WIDTH_DOUBLE | CL_DEVICE_NATIVE_VECTOR_WIDTH_DOUBLE => {
            answer(cl_uint::from(has.fp64))
        }
        CL_DEVICE_PREFERRED_VECTOR_WIDTH_HALF | CL_DEVICE_NATIVE_VECTOR_WIDTH_HALF => {
            answer(cl_uint::from(has.fp16))
        }
        CL_DEVICE_SINGLE_FP_CONFIG => answer(float_config(module.fp32flags)),
        CL_DEVICE_DOUBLE_FP_CONFIG => wider_or_narrower(has.fp64, module.fp64flags),
        CL_DEVICE_HALF_FP_CONFIG => wider_or_narrower(has.fp16, module.fp16flags),
        CL_DEVICE_ATOMIC_MEMORY_CAPABILITIES => answer(ORDERS_AND_SCOPES),
        CL_DEVICE_ATOMIC_FENCE_CAPABILITIES => {
            answer(ORDERS_AND_SCOPES | CL_DEVICE_ATOMIC_SCOPE_WORK_ITEM)
        }
        CL_DEVICE_SINGLE_FP_ATOMIC_CAPABILITIES_EXT => {
            float_atomics("__opencl_c_ext_fp32_global_atomic_add")
        }
        CL_DEVICE_DOUBLE_FP_ATOMIC_CAPABILITIES_EXT => {
            float_atomics("__opencl_c_ext_fp64_global_atomic_add")
        }
        CL_DEVICE_HALF_FP_ATOMIC_CAPABILITIES_EXT => {
            float_atomics("__opencl_c_ext_fp16_global_atomic_add")
        }
        CL_DEVICE_INTEGER_DOT_PRODUCT_CAPABILITIES_KHR => answer(
            CL_DEVICE_INTEGER_DOT_PRODUCT_INPUT_4x8BIT_KHR
                | CL_DEVICE_INTEGER_DOT_PRODUCT_INPUT_4x8BIT_PACKED_KHR,
        ),
        CL_DEVICE_INTEGER_DOT_PRODUCT_ACCELERATION_PROPERTIES_8BIT_KHR
        | opencl_sys::CL_DEVICE_INTEGER_DOT_PRODUCT_ACCELERATION_PROPERTIES_4x8BIT_PACKED_KHR => {
            Answer::list([false; 6])
        }
        _ => return None,
    })
}

fn float_config(flags: ze_device_fp_flags_t) -> cl_device_fp_config {
    let pairs = [
        (ZE_DEVICE_FP_FLAG_DENORM, CL_FP_DENORM),
        (ZE_DEVICE_FP_FLAG_INF_NAN, CL_FP_INF_NAN),
        (ZE_DEVICE_FP_FLAG_ROUND_TO_NEAREST, CL_FP_ROUND_TO_NEAREST),
        (ZE_DEVICE_FP_FLAG_ROUND_TO_ZERO, CL_FP_ROUND_TO_ZERO),
        (ZE_DEVICE_FP_FLAG_ROUND_TO_INF, CL_FP_ROUND_TO_INF),
        (ZE_DEVICE_FP_FLAG_FMA, CL_FP_FMA),
        (ZE_DEVICE_FP_FLAG_ROUNDED_DIVIDE_SQRT, CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT),
        (ZE_DEVICE_FP_FLAG_SOFT_FLOAT, CL_FP_SOFT_FLOAT),
    ];
    pairs.iter().filter(|(flag, _)| flags & flag != 0).map(|(_, config)| config).sum()
}

fn memory(device: &Device, name: cl_device_info) -> Option<Answer> {
    /// Constant memory and variables are global memory. Programs size arrays and tests by this.
    const LARGE: usize = 64 << 20;
    let (ze, access) = (&device.ze, &device.ze.access);
    let flagged = |flag| ze.core.flags & flag != 0;
    // Level Zero's access flags have the values of Intel's extension.
    let unified = |flags: u32| answer(cl_bitfield::from(flags));
    Some(match name {
        CL_DEVICE_ADDRESS_BITS => answer::<cl_uint>(64),
        CL_DEVICE_ENDIAN_LITTLE => answer(true),
        CL_DEVICE_GLOBAL_MEM_SIZE => answer(ze.memory_bytes),
        CL_DEVICE_MAX_MEM_ALLOC_SIZE => answer(device.max_allocation() as cl_ulong),
        CL_DEVICE_GLOBAL_MEM_CACHE_TYPE => answer(CL_READ_WRITE_CACHE),
        CL_DEVICE_GLOBAL_MEM_CACHE_SIZE => answer(ze.cache_bytes),
        CL_DEVICE_GLOBAL_MEM_CACHELINE_SIZE => answer::<cl_uint>(64),
        CL_DEVICE_MEM_BASE_ADDR_ALIGN => answer(BASE_ALIGN as cl_uint * 8),
        CL_DEVICE_MIN_DATA_TYPE_ALIGN_SIZE => answer(BASE_ALIGN as cl_uint),
        CL_DEVICE_MAX_CONSTANT_BUFFER_SIZE => answer(LARGE as cl_ulong),
        CL_DEVICE_MAX_CONSTANT_ARGS => answer::<cl_uint>(64),
        CL_DEVICE_MAX_GLOBAL_VARIABLE_SIZE | CL_DEVICE_GLOBAL_VARIABLE_PREFERRED_TOTAL_SIZE => {
            answer(LARGE)
        }
        CL_DEVICE_LOCAL_MEM_TYPE => {
            let is_processor =
                ze.shares_host_memory && ze.access.sharedSystemAllocCapabilities != 0;
            answer(if is_processor { CL_GLOBAL } else { CL_LOCAL })
        }
        CL_DEVICE_LOCAL_MEM_SIZE => answer(cl_ulong::from(ze.compute.maxSharedLocalMemory)),
        CL_DEVICE_ERROR_CORRECTION_SUPPORT => answer(flagged(ZE_DEVICE_PROPERTY_FLAG_ECC)),
        CL_DEVICE_HOST_UNIFIED_MEMORY => answer(ze.shares_host_memory),
        CL_DEVICE_SVM_CAPABILITIES => answer(device.svm_capabilities()),
        CL_DEVICE_PREFERRED_PLATFORM_ATOMIC_ALIGNMENT
        | CL_DEVICE_PREFERRED_GLOBAL_ATOMIC_ALIGNMENT
        | CL_DEVICE_PREFERRED_LOCAL_ATOMIC_ALIGNMENT => answer::<cl_uint>(0),
        CL_DEVICE_HOST_MEM_CAPABILITIES_INTEL => unified(access.hostAllocCapabilities),
        CL_DEVICE_DEVICE_MEM_CAPABILITIES_INTEL => unified(access.deviceAllocCapabilities),
        CL_DEVICE_SINGLE_DEVICE_SHARED_MEM_CAPABILITIES_INTEL => {
            unified(access.sharedSingleDeviceAllocCapabilities)
        }
        CL_DEVICE_CROSS_DEVICE_SHARED_MEM_CAPABILITIES_INTEL => {
            unified(access.sharedCrossDeviceAllocCapabilities)
        }
        CL_DEVICE_SHARED_SYSTEM_MEM_CAPABILITIES_INTEL => {
            unified(access.sharedSystemAllocCapabilities)
        }
        _ => return None,
    })
}

fn language(device: &Device, name: cl_device_info) -> Option<Answer> {
    let spirv_minors = 0..=device.ze.module.spirvVersionSupported & 0xffff;
    Some(match name {
        CL_DEVICE_COMPILER_AVAILABLE
        | CL_DEVICE_LINKER_AVAILABLE
        | CL_DEVICE_GENERIC_ADDRESS_SPACE_SUPPORT
        | CL_DEVICE_WORK_GROUP_COLLECTIVE_FUNCTIONS_SUPPORT => answer(true),
        // The newest version that is supported in full: 2.0 has device-side enqueue.
        CL_DEVICE_OPENCL_C_VERSION => answer("OpenCL C 1.2 Zeolite"),
        CL_DEVICE_OPENCL_C_NUMERIC_VERSION_KHR => answer(make_version(1, 2, 0)),
        CL_DEVICE_OPENCL_C_ALL_VERSIONS => {
            let versions = [(1, 0), (1, 1), (1, 2), (3, 0)];
            Answer::list(
                versions
                    .map(|(major, minor)| NameVersion("OpenCL C", make_version(major, minor, 0))),
            )
        }
        CL_DEVICE_OPENCL_C_FEATURES => Answer::list(
            device.dialect.features.iter().map(|name| NameVersion(name, platform::NUMERIC_VERSION)),
        ),
        CL_DEVICE_EXTENSIONS => answer(&*device.dialect.extensions.join(" ")),
        CL_DEVICE_EXTENSIONS_WITH_VERSION => extensions_with_versions(&device.dialect.extensions),
        CL_DEVICE_IL_VERSION => {
            let names: Vec<_> = spirv_minors.map(|minor| format!("SPIR-V_1.{minor}")).collect();
            answer(&*names.join(" "))
        }
        CL_DEVICE_ILS_WITH_VERSION => {
            Answer::list(spirv_minors.map(|minor| NameVersion("SPIR-V", make_version(1, minor, 0))))
        }
        _ => return None,
    })
}

fn absent_features(_: &Device, name: cl_device_info) -> Option<Answer> {
    Some(match name {
        CL_DEVICE_LUID_VALID_KHR => answer(false),
        CL_DEVICE_QUEUE_ON_DEVICE_PREFERRED_SIZE
        | CL_DEVICE_QUEUE_ON_DEVICE_MAX_SIZE
        | CL_DEVICE_MAX_ON_DEVICE_QUEUES
        | CL_DEVICE_MAX_ON_DEVICE_EVENTS
        | CL_DEVICE_NODE_MASK_KHR => answer::<cl_uint>(0),
        CL_DEVICE_QUEUE_ON_DEVICE_PROPERTIES | CL_DEVICE_DEVICE_ENQUEUE_CAPABILITIES => {
            answer::<cl_bitfield>(0)
        }
        CL_DEVICE_LUID_KHR => Answer::bytes(&[0; CL_LUID_SIZE_KHR]),
        CL_DEVICE_BUILT_IN_KERNELS => answer(""),
        CL_DEVICE_BUILT_IN_KERNELS_WITH_VERSION => Answer::empty(),
        _ => return None,
    })
}
