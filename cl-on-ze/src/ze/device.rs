//! A device, and its properties as read once.

use super::{ZeDriver, ZeHandle, chain_if, list_of, typed};
use crate::Result;
use level_zero_sys::zeolite::*;
use level_zero_sys::*;
use std::ops::Range;
use std::ptr::null_mut;

#[derive(Clone)]
pub struct ZeDevice {
    pub(super) raw: ZeHandle<_ze_device_handle_t>,
    /// A queue group that can run kernels.
    pub(super) compute_group: u32,
    pub name: String,
    pub core: ze_device_properties_t,
    pub compute: ze_device_compute_properties_t,
    pub module: ze_device_module_properties_t,
    pub access: ze_device_memory_access_properties_t,
    pub float_atomics: ze_float_atomic_ext_properties_t,
    pub images: ze_device_image_properties_t,
    /// The architecture of an Intel GPU, or zero.
    pub ip_version: u32,
    /// The `ZE_INTEL_DEVICE_MODULE_EXP_FLAG` bits.
    pub dot_products: u32,
    pub memory_bytes: u64,
    pub cache_bytes: u64,
    /// Host allocations serve kernels as well as any.
    pub shares_host_memory: bool,
    /// It is other hardware under this device type.
    pub is_alias: bool,
    /// Queues can be confined to some of its compute units.
    pub is_divisible: bool,
    /// Those of the driver's device that its queues use, if not all.
    pub units: Option<Range<u32>>,
}

// SAFETY: the only pointers in the properties are their `pNext` fields, which are null.
unsafe impl Send for ZeDevice {}
// SAFETY: as above.
unsafe impl Sync for ZeDevice {}

impl ZeDriver {
    pub fn devices(&self) -> Result<Vec<ZeDevice>> {
        // SAFETY: the array has the length that the call is told.
        let get =
            |count: &mut u32, items| unsafe { call!(device.pfnGet(self.raw.0, count, items)) };
        list_of(null_mut(), get)?
            .into_iter()
            .map(|raw| ZeDevice::describe(self, ZeHandle(raw)))
            .collect()
    }
}

impl ZeDevice {
    fn describe(driver: &ZeDriver, raw: ZeHandle<_ze_device_handle_t>) -> Result<Self> {
        let mut own = ze_zeolite_device_properties_t::default();
        let mut float_atomics =
            typed!(ze_float_atomic_ext_properties_t, ZE_STRUCTURE_TYPE_FLOAT_ATOMIC_EXT_PROPERTIES);
        let mut core = typed!(ze_device_properties_t, ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES);
        let mut compute =
            typed!(ze_device_compute_properties_t, ZE_STRUCTURE_TYPE_DEVICE_COMPUTE_PROPERTIES);
        let mut module =
            typed!(ze_device_module_properties_t, ZE_STRUCTURE_TYPE_DEVICE_MODULE_PROPERTIES);
        let mut access = typed!(
            ze_device_memory_access_properties_t,
            ZE_STRUCTURE_TYPE_DEVICE_MEMORY_ACCESS_PROPERTIES
        );
        let mut images =
            typed!(ze_device_image_properties_t, ZE_STRUCTURE_TYPE_DEVICE_IMAGE_PROPERTIES);
        let memory =
            typed!(ze_device_memory_properties_t, ZE_STRUCTURE_TYPE_DEVICE_MEMORY_PROPERTIES);
        let cache = typed!(ze_device_cache_properties_t, ZE_STRUCTURE_TYPE_DEVICE_CACHE_PROPERTIES);
        let group = typed!(
            ze_command_queue_group_properties_t,
            ZE_STRUCTURE_TYPE_COMMAND_QUEUE_GROUP_PROPERTIES
        );
        let mut ip = typed!(ze_device_ip_version_ext_t, ZE_STRUCTURE_TYPE_DEVICE_IP_VERSION_EXT);
        ip.pNext = chain_if(driver.has.aliases, &mut own);
        core.pNext = (&raw mut ip).cast();
        let mut products = ze_intel_device_module_dp_exp_properties_t {
            pNext: chain_if(driver.has.float_atomics, &mut float_atomics),
            ..Default::default()
        };
        module.pNext = (&raw mut products).cast();
        let (handle, mut sub_devices) = (raw.0, 0);
        // SAFETY: the handle is the driver's, and each structure and array is of the call's type.
        let (memories, caches, groups) = unsafe {
            call!(device.pfnGetProperties(handle, &mut core))?;
            call!(device.pfnGetComputeProperties(handle, &mut compute))?;
            call!(device.pfnGetModuleProperties(handle, &mut module))?;
            call!(device.pfnGetMemoryAccessProperties(handle, &mut access))?;
            call!(device.pfnGetImageProperties(handle, &mut images))?;
            call!(device.pfnGetSubDevices(handle, &mut sub_devices, null_mut()))?;
            (
                list_of(memory, |n, all| call!(device.pfnGetMemoryProperties(handle, n, all)))?,
                list_of(cache, |n, all| call!(device.pfnGetCacheProperties(handle, n, all)))?,
                list_of(group, |n, all| {
                    call!(device.pfnGetCommandQueueGroupProperties(handle, n, all))
                })?,
            )
        };
        (core.pNext, module.pNext) = (null_mut(), null_mut());
        let computes = |flags| flags & ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE != 0;
        Ok(Self {
            raw,
            compute_group: groups.iter().position(|g| computes(g.flags)).unwrap_or(0) as u32,
            name: array_text(&core.name),
            ip_version: ip.ipVersion,
            dot_products: products.flags,
            memory_bytes: memories.iter().map(|memory| memory.totalSize).sum(),
            cache_bytes: caches.iter().map(|cache| cache.cacheSize as u64).max().unwrap_or(0),
            shares_host_memory: driver.has.device && own.deviceMemoryIsHostMemory != 0,
            is_alias: own.isAlias != 0,
            is_divisible: driver.has.partition && sub_devices > 1,
            units: None,
            core,
            compute,
            module,
            access,
            float_atomics,
            images,
        })
    }

    pub fn compute_units(&self) -> u32 {
        // An alias's execution units are only nominal: each sub-slice is one processor thread.
        let each = if self.is_alias { 1 } else { self.core.numEUsPerSubslice };
        self.core.numSlices * self.core.numSubslicesPerSlice * each
    }

    /// The same device, with only these of its compute units.
    pub fn part(&self, units: Range<u32>) -> Self {
        let (first, mut part) = (self.units.as_ref().map_or(0, |own| own.start), self.clone());
        part.core.numSubslicesPerSlice = units.end - units.start;
        part.is_divisible = units.len() > 1;
        Self { units: Some(first + units.start..first + units.end), ..part }
    }

    /// How many of the compute units each NUMA node (level 0) or cache has, in their order.
    pub fn affinity_domains(&self, level: u32) -> Result<Vec<u32>> {
        let sizes = list_of(0, |count, sizes| {
            let mut query = ze_zeolite_affinity_domains_t {
                level,
                count: *count,
                pSizes: sizes,
                ..Default::default()
            };
            let mut core = typed!(ze_device_properties_t, ZE_STRUCTURE_TYPE_DEVICE_PROPERTIES, pNext: (&raw mut query).cast());
            // SAFETY: the handle is valid, and the array has the length that the call is told.
            unsafe { call!(device.pfnGetProperties(self.raw.0, &mut core)) }?;
            *count = query.count;
            Ok(())
        })?;
        let own = self.units.clone().unwrap_or(0..u32::MAX);
        let overlaps = sizes.into_iter().scan(0, |end, size| {
            let start = std::mem::replace(end, *end + size);
            Some(own.end.min(*end).saturating_sub(own.start.max(start)))
        });
        Ok(overlaps.filter(|&size| size != 0).collect())
    }

    /// The host's clock in nanoseconds and the device's in ticks, at one moment.
    pub fn clocks(&self) -> Result<(u64, u64)> {
        let (mut host, mut ticks) = (0, 0);
        // SAFETY: the handle is valid and both results have room.
        unsafe { call!(device.pfnGetGlobalTimestamps(self.raw.0, &mut host, &mut ticks)) }?;
        Ok((host, ticks))
    }

    pub fn nanoseconds(&self, ticks: u64) -> u64 {
        ticks.wrapping_mul(self.core.timerResolution)
    }

    /// The full clock value of a kernel timestamp, which may have fewer bits, from no earlier than
    /// `since`.
    pub fn widen_timestamp(&self, timestamp: u64, since: u64) -> u64 {
        match 1u64.checked_shl(self.core.kernelTimestampValidBits) {
            Some(period) => since + timestamp.wrapping_sub(since) % period,
            None => timestamp.max(since),
        }
    }
}
