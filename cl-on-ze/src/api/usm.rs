//! `cl_intel_unified_shared_memory`.
#![expect(clippy::too_many_arguments, reason = "the specification's signatures")]

use super::buffer::check_size;
use super::context::distinct_pairs;
use super::enqueue::{Enqueue, check_migration_flags};
use super::prelude::*;
use super::svm::{check_alignment, copy, fill, place};
use crate::core::{CommandBody, Context, SharedKind, SharedRange};
use std::ffi::c_void;
use std::ptr::null_mut;

type UsmProperties = In<cl_mem_properties_intel>;

fn allocate(
    context: cl_context,
    kind: SharedKind,
    device: Option<cl_device_id>,
    properties: UsmProperties,
    size: usize,
    align: cl_uint,
) -> Result<*mut c_void> {
    const PLACEMENTS: cl_bitfield =
        CL_MEM_ALLOC_INITIAL_PLACEMENT_DEVICE_INTEL | CL_MEM_ALLOC_INITIAL_PLACEMENT_HOST_INTEL;
    let context = Context::lookup(context)?;
    let device = device.map(|device| context.queue_device(device)).transpose()?;
    let align = check_alignment(align)?;
    let flags = match distinct_pairs(&properties.property_list(), CL_INVALID_PROPERTY)?[..] {
        [] => 0,
        [(CL_MEM_ALLOC_FLAGS_INTEL, flags)] => flags,
        _ => {
            return Err(error!(
                CL_INVALID_PROPERTY,
                "properties", "only CL_MEM_ALLOC_FLAGS_INTEL is supported"
            ));
        }
    };
    let known = flags & !(PLACEMENTS | CL_MEM_ALLOC_WRITE_COMBINED_INTEL) == 0;
    ensure!(
        known && flags & PLACEMENTS != PLACEMENTS,
        CL_INVALID_PROPERTY,
        "properties",
        "the flags {flags:#x} are unknown or in conflict"
    )?;
    let largest = device.map_or(context.max_allocation(), |device| device.max_allocation());
    check_size(size, largest)?;
    match context.allocate_shared(SharedRange { address: 0, size, kind, device, flags }, align) {
        Err(error) if error.code == CL_MEM_OBJECT_ALLOCATION_FAILURE => {
            Err(error.with_code(CL_OUT_OF_RESOURCES))
        }
        address => Ok(address? as *mut c_void),
    }
}

pub fn host_mem_alloc(
    context: cl_context,
    properties: UsmProperties,
    size: usize,
    align: cl_uint,
) -> Result<*mut c_void> {
    allocate(context, SharedKind::Host, None, properties, size, align)
}

pub fn device_mem_alloc(
    context: cl_context,
    device: cl_device_id,
    properties: UsmProperties,
    size: usize,
    align: cl_uint,
) -> Result<*mut c_void> {
    allocate(context, SharedKind::Device, Some(device), properties, size, align)
}

pub fn shared_mem_alloc(
    context: cl_context,
    device: cl_device_id,
    properties: UsmProperties,
    size: usize,
    align: cl_uint,
) -> Result<*mut c_void> {
    let device = Some(device).filter(|device| !device.is_null());
    allocate(context, SharedKind::Shared, device, properties, size, align)
}

pub fn mem_blocking_free(context: cl_context, pointer: In) -> Result<()> {
    let context = Context::lookup(context)?;
    let Some(address) = pointer.address() else { return Ok(()) };
    ensure!(
        context.find_shared(address).is_some_and(|range| range.address == address),
        CL_INVALID_VALUE,
        "ptr",
        "{address:#x} is not the start of an allocation of this context"
    )?;
    context.drain_queues();
    context.free_shared(address)
}

pub fn get_mem_alloc_info(
    context: cl_context,
    pointer: In,
    name: cl_mem_info_intel,
    capacity: usize,
    value: Out,
    size: Out<usize>,
) -> Result<()> {
    let range = Context::lookup(context)?.find_shared(pointer.address().unwrap_or(0));
    let reply = match name {
        CL_MEM_ALLOC_TYPE_INTEL => answer(match range.map(|range| range.kind) {
            None => CL_MEM_TYPE_UNKNOWN_INTEL,
            Some(SharedKind::Host) => CL_MEM_TYPE_HOST_INTEL,
            Some(SharedKind::Device) => CL_MEM_TYPE_DEVICE_INTEL,
            Some(SharedKind::Shared | SharedKind::CoarseGrained) => CL_MEM_TYPE_SHARED_INTEL,
        }),
        CL_MEM_ALLOC_BASE_PTR_INTEL => answer(range.map_or(0, |range| range.address)),
        CL_MEM_ALLOC_SIZE_INTEL => answer(range.map_or(0, |range| range.size)),
        CL_MEM_ALLOC_DEVICE_INTEL => {
            answer(range.and_then(|range| range.device).map_or(null_mut(), |device| device.raw()))
        }
        _ if cl_properties::from(name) == CL_MEM_ALLOC_FLAGS_INTEL => {
            answer(range.map_or(0, |range| range.flags))
        }
        _ => return Err(Error::unknown_query(name)),
    };
    reply.send(name, capacity, value, size)
}

pub fn enqueue_mem_fill(
    queue: cl_command_queue,
    to: In,
    pattern: In,
    length: usize,
    size: usize,
    count: cl_uint,
    waits: In<cl_event>,
    event: Out<cl_event>,
) -> Result<()> {
    fill(
        Enqueue::new(queue, count, waits, event)?,
        CL_COMMAND_MEMFILL_INTEL,
        to,
        pattern,
        length,
        size,
    )
}

pub fn enqueue_memset(
    queue: cl_command_queue,
    to: In,
    value: cl_int,
    size: usize,
    count: cl_uint,
    waits: In<cl_event>,
    event: Out<cl_event>,
) -> Result<()> {
    let enqueue = Enqueue::new(queue, count, waits, event)?;
    let to = place(&enqueue, to, size)?;
    enqueue.submit(
        CL_COMMAND_MEMFILL_INTEL,
        CommandBody::Fill { to, size, pattern: vec![value as u8] },
    )
}

pub fn enqueue_memcpy(
    queue: cl_command_queue,
    blocking: bool,
    to: In,
    from: In,
    size: usize,
    count: cl_uint,
    waits: In<cl_event>,
    event: Out<cl_event>,
) -> Result<()> {
    let enqueue = Enqueue::new(queue, count, waits, event)?.blocking(blocking);
    copy(enqueue, CL_COMMAND_MEMCPY_INTEL, to, from, size)
}

pub fn enqueue_migrate_mem(
    queue: cl_command_queue,
    pointer: In,
    size: usize,
    flags: cl_mem_migration_flags,
    count: cl_uint,
    waits: In<cl_event>,
    event: Out<cl_event>,
) -> Result<()> {
    let enqueue = Enqueue::new(queue, count, waits, event)?;
    place(&enqueue, pointer, size)?;
    check_migration_flags(flags)?;
    enqueue.submit(CL_COMMAND_MIGRATEMEM_INTEL, CommandBody::Marker)
}

/// The extension defines no advice but zero, the default.
pub fn enqueue_mem_advise(
    queue: cl_command_queue,
    pointer: In,
    size: usize,
    advice: cl_mem_advice_intel,
    count: cl_uint,
    waits: In<cl_event>,
    event: Out<cl_event>,
) -> Result<()> {
    let enqueue = Enqueue::new(queue, count, waits, event)?;
    place(&enqueue, pointer, size)?;
    ensure!(
        advice == 0,
        CL_INVALID_VALUE,
        "advice",
        "it is {advice:#x}, and only zero is defined"
    )?;
    enqueue.submit(CL_COMMAND_MEMADVISE_INTEL, CommandBody::Marker)
}
