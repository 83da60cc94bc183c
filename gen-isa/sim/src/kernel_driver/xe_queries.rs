//! What `xe` tells of a GPU.

use super::{engine_class, firmware_table, read, system_memory_bytes, valid, write_reply};
use crate::memory::PAGE_BYTES;
use crate::part::Part;
use kmd_abi::xe::raw::*;
use kmd_abi::{Errno, Result};
use zerocopy::IntoBytes;

/// The instances of the memory regions.
pub const SYSTEM_REGION: u16 = 0;
pub const DEVICE_REGION: u16 = 1;

/// # Safety
/// The query leads to as many bytes as it says.
pub unsafe fn answer(part: &Part, query: &mut DeviceQuery) -> Result<()> {
    valid(query.extensions == 0 && query.reserved == [0; 2])?;
    let mut reply = reply(part, query.query)?;
    if query.size == 0 {
        query.size = reply.len() as u32;
        return Ok(());
    }
    valid(query.size as usize == reply.len())?;
    // SAFETY: the caller's promise.
    unsafe {
        if query.query == DRM_XE_DEVICE_QUERY_ENGINE_CYCLES {
            reply = cycles(part, read(query.data)?)?.as_bytes().to_vec();
        }
        write_reply(query.data, &reply)
    }
}

fn cycles(part: &Part, asked: EngineCycles) -> Result<EngineCycles> {
    engine_class(part, asked.eci.engine_class, asked.eci.engine_instance)?;
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `time` is valid for the call to write.
    Errno::result(unsafe { libc::clock_gettime(asked.clockid, &mut time) })?;
    Ok(EngineCycles {
        width: part.timestamp_bits,
        engine_cycles: crate::timestamp(part),
        cpu_timestamp: (time.tv_sec * 1_000_000_000 + time.tv_nsec) as u64,
        cpu_delta: 0,
        ..asked
    })
}

fn reply(part: &Part, query: u32) -> Result<Vec<u8>> {
    let memory = part.device_memory.as_ref().ok_or(Errno::EINVAL)?;
    // Each list starts with its length, in eight bytes.
    let list = |count: usize, records: &[u8]| [&(count as u64).to_le_bytes(), records].concat();
    Ok(match query {
        DRM_XE_DEVICE_QUERY_CONFIG => {
            let mut info = [0_u64; 5];
            info[DRM_XE_QUERY_CONFIG_REV_AND_DEVICE_ID] =
                u64::from(part.revision) << 16 | u64::from(part.device_id);
            info[DRM_XE_QUERY_CONFIG_FLAGS] = DRM_XE_QUERY_CONFIG_FLAG_HAS_VRAM;
            info[DRM_XE_QUERY_CONFIG_MIN_ALIGNMENT] = memory.page_bytes;
            info[DRM_XE_QUERY_CONFIG_VA_BITS] = 48;
            info[DRM_XE_QUERY_CONFIG_MAX_EXEC_QUEUE_PRIORITY] = 1;
            list(info.len(), info.as_bytes())
        }
        DRM_XE_DEVICE_QUERY_ENGINES => {
            let info = |&class| EngineInfo {
                instance: Engine { engine_class: class as u16, ..Default::default() },
                ..Default::default()
            };
            list(part.engines.len(), part.engines.iter().map(info).collect::<Vec<_>>().as_bytes())
        }
        DRM_XE_DEVICE_QUERY_MEM_REGIONS => {
            let system = RegionInfo {
                mem_class: DRM_XE_MEM_REGION_CLASS_SYSMEM,
                instance: SYSTEM_REGION,
                min_page_size: PAGE_BYTES as u32,
                total_size: system_memory_bytes(),
                ..Default::default()
            };
            let device = RegionInfo {
                mem_class: DRM_XE_MEM_REGION_CLASS_VRAM,
                instance: DEVICE_REGION,
                min_page_size: memory.page_bytes as u32,
                total_size: memory.bytes,
                cpu_visible_size: memory.bytes,
                ..Default::default()
            };
            list(2, [system, device].as_bytes())
        }
        DRM_XE_DEVICE_QUERY_GT_LIST => {
            let gt = GtInfo {
                r#type: DRM_XE_QUERY_GT_TYPE_MAIN,
                reference_clock: part.ticks_per_second,
                near_mem_regions: 1 << DEVICE_REGION,
                far_mem_regions: 1 << SYSTEM_REGION,
                ip_ver_major: part.ip_version[0],
                ip_ver_minor: part.ip_version[1],
                ..Default::default()
            };
            list(1, gt.as_bytes())
        }
        DRM_XE_DEVICE_QUERY_HWCONFIG => firmware_table(part).as_bytes().to_vec(),
        DRM_XE_DEVICE_QUERY_GT_TOPOLOGY => {
            let masks = [
                (DRM_XE_TOPO_DSS_GEOMETRY, part.subslices),
                (DRM_XE_TOPO_DSS_COMPUTE, part.subslices),
                (DRM_XE_TOPO_SIMD16_EU_PER_DSS, (1 << part.eus_per_subslice) - 1),
            ];
            let record = |(r#type, mask): (u16, u32)| {
                let header = TopologyMask { gt_id: 0, r#type, num_bytes: 8 };
                [header.as_bytes(), u64::from(mask).as_bytes()].concat()
            };
            masks.map(record).concat()
        }
        DRM_XE_DEVICE_QUERY_ENGINE_CYCLES => vec![0; size_of::<EngineCycles>()],
        _ => return Err(Errno::EINVAL),
    })
}
