//! What `i915` tells of a GPU.

use super::{firmware_table, system_memory_bytes, valid, write_reply};
use crate::part::Part;
use kmd_abi::i915::{TIMESTAMP_REGISTER, raw::*};
use kmd_abi::{Errno, Result};
use zerocopy::IntoBytes;

pub fn parameter(part: &Part, name: i32) -> Result<i32> {
    let is_discrete = part.device_memory.is_some();
    Ok(match name {
        I915_PARAM_CHIPSET_ID => part.device_id.into(),
        I915_PARAM_REVISION => part.revision.into(),
        I915_PARAM_HAS_EXEC_SOFTPIN => 1,
        // From Xe-HPG on, only the query of the topology tells.
        I915_PARAM_SLICE_MASK if !is_discrete => 1,
        I915_PARAM_MMAP_GTT_VERSION if is_discrete => 4,
        I915_PARAM_SUBSLICE_TOTAL => part.subslices.count_ones() as i32,
        I915_PARAM_EU_TOTAL => part.execution_units() as i32,
        I915_PARAM_CS_TIMESTAMP_FREQUENCY => part.ticks_per_second as i32,
        _ => return Err(Errno::EINVAL),
    })
}

pub fn read_register(part: &Part, read: &mut RegisterRead) -> Result<()> {
    valid(read.offset & !I915_REG_READ_8B_WA == u64::from(TIMESTAMP_REGISTER))?;
    read.val = crate::timestamp(part);
    Ok(())
}

/// An item's length is the size of its reply, or the negative of an error.
///
/// # Safety
/// The item leads to as many bytes as it says.
pub unsafe fn answer(part: &Part, item: &mut QueryItem) {
    let length = reply(part, item.query_id).and_then(|reply| {
        if item.length != 0 {
            valid(item.flags == 0 && item.length >= reply.len() as i32)?;
            // SAFETY: the caller's promise.
            unsafe { write_reply(item.data_ptr, &reply) }?;
        }
        Ok(reply.len() as i32)
    });
    item.length = length.unwrap_or_else(|error| -(error as i32));
}

/// The integrated parts get no replies, as from the oldest kernels that serve them.
fn reply(part: &Part, query: u64) -> Result<Vec<u8>> {
    let memory = part.device_memory.as_ref().ok_or(Errno::EINVAL)?;
    Ok(match query {
        DRM_I915_QUERY_TOPOLOGY_INFO => topology(part),
        DRM_I915_QUERY_HWCONFIG_BLOB => firmware_table(part).as_bytes().to_vec(),
        DRM_I915_QUERY_ENGINE_INFO => {
            let info = |&class| EngineInfo {
                engine: Engine { engine_class: class as u16, engine_instance: 0 },
                ..Default::default()
            };
            let engines: Vec<_> = part.engines.iter().map(info).collect();
            let header = Engines { num_engines: engines.len() as u32, ..Default::default() };
            [header.as_bytes(), engines.as_bytes()].concat()
        }
        DRM_I915_QUERY_MEMORY_REGIONS => {
            let region = |memory_class, size| RegionInfo {
                region: Region { memory_class, memory_instance: 0 },
                rsvd0: 0,
                probed_size: size,
                unallocated_size: size,
                // The host can map all of it.
                rsvd1: [size, size, 0, 0, 0, 0, 0, 0],
            };
            let regions = [
                region(I915_MEMORY_CLASS_SYSTEM, system_memory_bytes()),
                region(I915_MEMORY_CLASS_DEVICE, memory.bytes),
            ];
            [Regions { num_regions: 2, ..Default::default() }.as_bytes(), regions.as_bytes()]
                .concat()
        }
        _ => return Err(Errno::EINVAL),
    })
}

/// From Xe-HPG on, all subslices are said to be in one slice.
fn topology(part: &Part) -> Vec<u8> {
    let header = TopologyInfo {
        flags: 0,
        max_slices: 1,
        max_subslices: u32::BITS as u16,
        max_eus_per_subslice: part.eus_per_subslice as u16,
        subslice_offset: 1,
        subslice_stride: 4,
        eu_offset: 5,
        eu_stride: 2,
    };
    let units = |subslice| (part.subslices >> subslice & 1) * ((1 << part.eus_per_subslice) - 1);
    let units: Vec<_> = (0..u32::BITS).map(|subslice| units(subslice) as u16).collect();
    [header.as_bytes(), &[1], part.subslices.as_bytes(), units.as_bytes()].concat()
}
