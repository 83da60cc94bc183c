//! Listing devices, and their properties.

use super::entry::{FromC, returning};
use super::handle::{device_handle, find_device};
use super::prelude::*;
use zeolite_hal::{AffinityDomain, DeviceKind};
use zeolite_settings::DeviceName;

/// The most that every device takes: CUDA's limit, less room for the launch header.
const MAX_ARGUMENT_BYTES: u32 = 2048;
const SPIRV_VERSION: u32 = 1 << 16 | 6;
/// Clocks count nanoseconds. Some clients shift 1 by this, so it cannot be 64.
const TIMESTAMP_BITS: u32 = 63;

pub fn zeDeviceGet(
    driver: &'static Driver,
    count: &mut u32,
    out: OutArray<ze_device_handle_t>,
) -> Result {
    out.answer(count, &driver.devices().map(device_handle).collect::<Vec<_>>());
    Ok(())
}

pub fn zeDeviceGetSubDevices(
    device: &'static Device,
    count: &mut u32,
    out: OutArray<ze_device_handle_t>,
) -> Result {
    out.answer(count, &device.sub_devices().iter().map(device_handle).collect::<Vec<_>>());
    Ok(())
}

pub fn zeDeviceGetRootDevice(device: &'static Device, root: &mut ze_device_handle_t) -> Result {
    *root = device.parent().map_or(std::ptr::null_mut(), device_handle);
    Ok(())
}

/// A device's identifier is its place in the result of `zeDeviceGet`.
pub extern "C" fn zerTranslateDeviceHandleToIdentifier(handle: ze_device_handle_t) -> u32 {
    returning("zerTranslateDeviceHandleToIdentifier", u32::MAX, || {
        let index = find_device(handle).of("hDevice")?.index;
        let place = Driver::get().devices().position(|device| device.index == index);
        Ok(place.ok_or(Error::Invalid("`zeDeviceGet` does not list the device")).of("hDevice")?
            as u32)
    })
}

pub extern "C" fn zerTranslateIdentifierToDeviceHandle(identifier: u32) -> ze_device_handle_t {
    returning("zerTranslateIdentifierToDeviceHandle", std::ptr::null_mut(), || {
        let device = Driver::get().devices().nth(identifier as usize);
        device.map(device_handle).ok_or(Error::Invalid("there is no such device")).of("identifier")
    })
}

pub fn zeDeviceSynchronize(device: &'static Device) -> Result {
    Ok(device.synchronize()?)
}

/// A sub-device's place among those of its root device.
pub fn sub_device_id(device: &Device) -> Option<u32> {
    device.parent().map(|root| (device.index - root.placement.children.start) as u32)
}

pub fn flag(flag: u32, is_set: bool) -> u32 {
    if is_set { flag } else { 0 }
}

pub fn properties(device: &Device, stype: ze_structure_type_t) -> ze_device_properties_t {
    let (info, memory) = (&device.info, &device.info.memory);
    // For such a device, clients keep their buffers where the checker cannot see them written.
    let is_integrated = memory.is_host && !crate::core::checks::is_on();
    ze_device_properties_t {
        stype,
        type_: match info.kind {
            DeviceKind::Cpu => ZE_DEVICE_TYPE_CPU,
            DeviceKind::Gpu => ZE_DEVICE_TYPE_GPU,
        },
        vendorId: info.vendor_id,
        deviceId: info.device_id,
        flags: flag(ZE_DEVICE_PROPERTY_FLAG_INTEGRATED, is_integrated)
            | flag(ZE_DEVICE_PROPERTY_FLAG_SUBDEVICE, device.parent().is_some())
            | flag(ZE_DEVICE_PROPERTY_FLAG_ECC, memory.error_correcting)
            | flag(ZE_DEVICE_PROPERTY_FLAG_ONDEMANDPAGING, memory.reaches_all_host_memory),
        subdeviceId: sub_device_id(device).unwrap_or(0),
        coreClockRate: info.clock_mhz,
        maxMemAllocSize: memory.max_allocation,
        maxHardwareContexts: u32::MAX,
        numThreadsPerEU: info.threads_per_unit / info.cores_per_unit,
        physicalEUSimdWidth: info.simd_width,
        numEUsPerSubslice: info.cores_per_unit,
        numSubslicesPerSlice: info.compute_units,
        numSlices: 1,
        // Ticks per second since version 1.2; before that, nanoseconds per tick.
        timerResolution: if stype == ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES_1_2 {
            1_000_000_000
        } else {
            1
        },
        timestampValidBits: TIMESTAMP_BITS,
        kernelTimestampValidBits: TIMESTAMP_BITS,
        uuid: ze_device_uuid_t { id: info.uuid },
        name: fixed_text(&info.name),
        ..Default::default()
    }
}

pub fn zeDeviceGetProperties(
    device: &'static Device,
    mut out: Properties<ze_device_properties_t>,
) -> Result {
    out.set(properties(device, out.stype()));
    if let Some(version) = out.extension::<ze_device_ip_version_ext_t>() {
        version.ipVersion = crate::core::as_intel::ip_version(device);
    }
    if let Some(count) = out.extension::<ze_eu_count_ext_t>() {
        count.numTotalEUs = device.info.compute_units * device.info.cores_per_unit;
    }
    if let Some(query) = out.extension::<ze_event_query_kernel_timestamps_ext_properties_t>() {
        query.flags = ZE_EVENT_QUERY_KERNEL_TIMESTAMPS_EXT_FLAG_KERNEL
            | ZE_EVENT_QUERY_KERNEL_TIMESTAMPS_EXT_FLAG_SYNCHRONIZED;
    }
    if let Some(read_only) = out.extension::<ze_device_readonly_memory_ext_properties_t>() {
        read_only.readonlyCapability = if device.has_virtual_memory() {
            ZE_DEVICE_READONLY_MEMORY_CAPABILITY_ENFORCED
        } else {
            ZE_DEVICE_READONLY_MEMORY_CAPABILITY_NONE
        };
    }
    if let Some(mutable) = out.extension::<ze_mutable_command_list_exp_properties_t>() {
        mutable.mutableCommandListFlags = 0;
        mutable.mutableCommandFlags = super::mutable::supported_flags();
    }
    if let Some(graphs) = out.extension::<ze_record_replay_graph_ext_properties_t>() {
        graphs.graphFlags = super::graph::FEATURES;
    }
    if let Some(events) = out.extension::<ze_device_event_properties_t>() {
        events.flags = super::event::features(device);
    }
    if let Some(usable) = out.extension::<ze_device_usablemem_size_ext_properties_t>() {
        usable.currUsableMemSize = device.free_memory()?.min(device.info.memory.bytes);
    }
    if let Some(query) = out.extension::<ze_zeolite_affinity_domains_t>() {
        let kind = if query.level == 0 {
            AffinityDomain::Numa
        } else {
            AffinityDomain::Cache(query.level)
        };
        let sizes = device.affinity_domains(kind);
        // SAFETY: the extension says that the array has `count` places.
        unsafe { OutArray::from_c(query.pSizes)? }.fill(query.count as usize, &sizes);
        query.count = sizes.len() as u32;
    }
    if let Some(own) = out.extension::<ze_zeolite_device_properties_t>() {
        own.selector = fixed_text(device.name.to_string());
        own.deviceMemoryIsHostMemory = device.info.memory.is_host.into();
        own.isAlias = (device.name == DeviceName::CpuAsGpu).into();
    }
    Ok(())
}

pub fn zeDeviceGetComputeProperties(
    device: &'static Device,
    mut out: Properties<ze_device_compute_properties_t>,
) -> Result {
    let (group, sub_groups) = (device.max_group_size(), device.info.target.sub_group_sizes());
    out.set(ze_device_compute_properties_t {
        maxTotalGroupSize: group,
        maxGroupSizeX: group,
        maxGroupSizeY: group,
        maxGroupSizeZ: group,
        maxGroupCountX: u32::MAX,
        maxGroupCountY: u32::MAX,
        maxGroupCountZ: u32::MAX,
        maxSharedLocalMemory: device.info.max_local_bytes,
        numSubGroupSizes: sub_groups.len() as u32,
        subGroupSizes: std::array::from_fn(|i| sub_groups.get(i).copied().unwrap_or(0)),
        ..Default::default()
    });
    Ok(())
}

pub fn zeDeviceGetModuleProperties(
    device: &'static Device,
    mut out: Properties<ze_device_module_properties_t>,
) -> Result {
    let ieee = ZE_DEVICE_FP_FLAG_DENORM
        | ZE_DEVICE_FP_FLAG_INF_NAN
        | ZE_DEVICE_FP_FLAG_ROUND_TO_NEAREST
        | ZE_DEVICE_FP_FLAG_ROUND_TO_ZERO
        | ZE_DEVICE_FP_FLAG_ROUND_TO_INF
        | ZE_DEVICE_FP_FLAG_FMA;
    out.set(ze_device_module_properties_t {
        spirvVersionSupported: SPIRV_VERSION,
        flags: ZE_DEVICE_MODULE_FLAG_FP16
            | ZE_DEVICE_MODULE_FLAG_FP64
            | ZE_DEVICE_MODULE_FLAG_INT64_ATOMICS,
        fp16flags: ieee,
        fp32flags: ieee | ZE_DEVICE_FP_FLAG_ROUNDED_DIVIDE_SQRT,
        fp64flags: ieee,
        maxArgumentsSize: MAX_ARGUMENT_BYTES,
        printfBufferSize: PRINT_BUFFER_BYTES,
        nativeKernelSupported: ze_native_kernel_uuid_t { id: *b"Zeolite binary\0\0" },
        ..Default::default()
    });
    if let Some(products) = out.extension::<ze_intel_device_module_dp_exp_properties_t>() {
        use zeolite_abi::Target;
        products.flags = match device.info.target {
            Target::XeLp => ZE_INTEL_DEVICE_MODULE_EXP_FLAG_DP4A,
            Target::XeHpg | Target::Xe2 => {
                ZE_INTEL_DEVICE_MODULE_EXP_FLAG_DP4A | ZE_INTEL_DEVICE_MODULE_EXP_FLAG_DPAS
            }
            _ => 0,
        };
    }
    if let Some(atomics) = out.extension::<ze_float_atomic_ext_properties_t>() {
        let load_store = ZE_DEVICE_FP_ATOMIC_EXT_FLAG_GLOBAL_LOAD_STORE
            | ZE_DEVICE_FP_ATOMIC_EXT_FLAG_LOCAL_LOAD_STORE;
        let all = load_store
            | ZE_DEVICE_FP_ATOMIC_EXT_FLAG_GLOBAL_ADD
            | ZE_DEVICE_FP_ATOMIC_EXT_FLAG_GLOBAL_MIN_MAX
            | ZE_DEVICE_FP_ATOMIC_EXT_FLAG_LOCAL_ADD
            | ZE_DEVICE_FP_ATOMIC_EXT_FLAG_LOCAL_MIN_MAX;
        (atomics.fp16Flags, atomics.fp32Flags, atomics.fp64Flags) = (load_store, all, all);
    }
    Ok(())
}

pub fn zeDeviceGetMemoryProperties(
    device: &'static Device,
    count: &mut u32,
    out: OutArray<ze_device_memory_properties_t>,
) -> Result {
    let memory = &device.info.memory;
    let properties = ze_device_memory_properties_t {
        maxClockRate: memory.clock_mhz,
        maxBusWidth: memory.bus_bits,
        totalSize: memory.bytes,
        name: fixed_text(if memory.is_host { "system memory" } else { "device memory" }),
        ..Default::default()
    };
    out.answer_properties(count, &[properties]);
    Ok(())
}

pub fn zeDeviceGetMemoryAccessProperties(
    device: &'static Device,
    mut out: Properties<ze_device_memory_access_properties_t>,
) -> Result {
    let memory = &device.info.memory;
    let own = ZE_MEMORY_ACCESS_CAP_FLAG_RW | ZE_MEMORY_ACCESS_CAP_FLAG_ATOMIC;
    let host = own
        | flag(ZE_MEMORY_ACCESS_CAP_FLAG_CONCURRENT, memory.coherent_with_host)
        | flag(ZE_MEMORY_ACCESS_CAP_FLAG_CONCURRENT_ATOMIC, memory.atomic_with_host);
    out.set(ze_device_memory_access_properties_t {
        hostAllocCapabilities: host,
        deviceAllocCapabilities: if memory.is_host { host } else { own },
        sharedSingleDeviceAllocCapabilities: host,
        sharedCrossDeviceAllocCapabilities: host,
        sharedSystemAllocCapabilities: flag(host, memory.reaches_all_host_memory),
        ..Default::default()
    });
    Ok(())
}

pub fn zeDeviceGetCacheProperties(
    device: &'static Device,
    count: &mut u32,
    out: OutArray<ze_device_cache_properties_t>,
) -> Result {
    let cacheSize = device.info.memory.cache_bytes as usize;
    let cache = ze_device_cache_properties_t { cacheSize, ..Default::default() };
    out.answer_properties(count, &[cache]);
    Ok(())
}

pub fn zeDeviceGetExternalMemoryProperties(
    _: &'static Device,
    mut out: Properties<ze_device_external_memory_properties_t>,
) -> Result {
    out.set(Default::default());
    Ok(())
}

pub fn zeDeviceGetP2PProperties(
    device: &'static Device,
    peer: &'static Device,
    mut out: Properties<ze_device_p2p_properties_t>,
) -> Result {
    let is_atomic =
        device.is_same_hardware(peer) || device.reaches(peer) && peer.info.memory.atomic_with_host;
    let flags = flag(ZE_DEVICE_P2P_PROPERTY_FLAG_ACCESS, device.reaches(peer))
        | flag(ZE_DEVICE_P2P_PROPERTY_FLAG_ATOMICS, is_atomic);
    out.set(ze_device_p2p_properties_t { flags, ..Default::default() });
    Ok(())
}

pub fn zeDeviceCanAccessPeer(
    device: &'static Device,
    peer: &'static Device,
    can: &mut ze_bool_t,
) -> Result {
    *can = device.reaches(peer).into();
    Ok(())
}

pub fn zeDeviceGetStatus(device: &'static Device) -> Result {
    Ok(device.status()?)
}

pub fn zeDeviceGetGlobalTimestamps(
    device: &'static Device,
    host: &mut u64,
    own: &mut u64,
) -> Result {
    (*host, *own) = device.clocks()?;
    Ok(())
}

/// A device that is on no PCI bus has the zero address: Unified Runtime asks every device.
pub fn zeDevicePciGetPropertiesExt(
    device: &'static Device,
    mut out: Properties<ze_pci_ext_properties_t>,
) -> Result {
    let address =
        device.info.pci_address.map_or_else(Default::default, |at| ze_pci_address_ext_t {
            domain: at.domain,
            bus: at.bus,
            device: at.device,
            function: at.function,
        });
    let unknown = ze_pci_speed_ext_t { genVersion: -1, width: -1, maxBandwidth: -1 };
    out.set(ze_pci_ext_properties_t { address, maxSpeed: unknown, ..Default::default() });
    Ok(())
}
