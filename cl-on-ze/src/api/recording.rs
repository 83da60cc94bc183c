//! The `clCommand*KHR` calls. Each checks its command as the `clEnqueue*` call does, and records it.
#![expect(clippy::too_many_arguments, reason = "the specification's signatures")]

use super::enqueue::Enqueue;
use super::prelude::*;
use super::{image_transfer, launch, svm, transfer};
use crate::core::{CommandBody, CommandBuffer};

/// Checks the parameters that all the calls have.
fn recorder(
    command_buffer: cl_command_buffer_khr,
    queue: cl_command_queue,
    properties: In<cl_command_properties_khr>,
    (count, waits, sync_point): (cl_uint, In<cl_sync_point_khr>, Out<cl_sync_point_khr>),
    mutable_handle: Out<cl_mutable_command_khr>,
) -> Result<Enqueue> {
    let command_buffer = CommandBuffer::lookup(command_buffer)?;
    ensure!(
        queue.is_null(),
        CL_INVALID_COMMAND_QUEUE,
        "command_queue",
        "it must be null, since a command buffer has one queue"
    )?;
    let known = 1..=command_buffer.last_sync_point()?;
    let name = properties.get(0).unwrap_or(0);
    ensure!(name == 0, CL_INVALID_VALUE, "properties", "the property {name:#x} is not supported")?;
    ensure!(
        mutable_handle.is_null(),
        CL_INVALID_VALUE,
        "mutable_handle",
        "it must be null, since commands cannot be changed"
    )?;
    let (code, parameter) = (CL_INVALID_SYNC_POINT_WAIT_LIST_KHR, "sync_point_wait_list");
    ensure!(
        waits.is_null() == (count == 0),
        code,
        parameter,
        "it must be null if, and only if, num_sync_points_in_wait_list is zero"
    )?;
    for wait in waits.items(count as usize).into_iter().flatten() {
        ensure!(
            known.contains(&(wait as usize)),
            code,
            parameter,
            "no recorded command has the sync point {wait}"
        )?;
    }
    Ok(Enqueue::recording(command_buffer, sync_point))
}

pub fn barrier(
    command_buffer: cl_command_buffer_khr,
    queue: cl_command_queue,
    properties: In<cl_command_properties_khr>,
    count: cl_uint,
    waits: In<cl_sync_point_khr>,
    sync_point: Out<cl_sync_point_khr>,
    mutable_handle: Out<cl_mutable_command_khr>,
) -> Result<()> {
    let to =
        recorder(command_buffer, queue, properties, (count, waits, sync_point), mutable_handle)?;
    to.submit(CL_COMMAND_BARRIER, CommandBody::Marker)
}

pub fn copy_buffer(
    command_buffer: cl_command_buffer_khr,
    queue: cl_command_queue,
    properties: In<cl_command_properties_khr>,
    source: cl_mem,
    target: cl_mem,
    source_offset: usize,
    target_offset: usize,
    size: usize,
    count: cl_uint,
    waits: In<cl_sync_point_khr>,
    sync_point: Out<cl_sync_point_khr>,
    mutable_handle: Out<cl_mutable_command_khr>,
) -> Result<()> {
    let to =
        recorder(command_buffer, queue, properties, (count, waits, sync_point), mutable_handle)?;
    transfer::copy_buffer(to, source, target, source_offset, target_offset, size)
}

pub fn copy_buffer_rect(
    command_buffer: cl_command_buffer_khr,
    queue: cl_command_queue,
    properties: In<cl_command_properties_khr>,
    source: cl_mem,
    target: cl_mem,
    source_origin: In<usize>,
    target_origin: In<usize>,
    region: In<usize>,
    source_row_pitch: usize,
    source_slice_pitch: usize,
    target_row_pitch: usize,
    target_slice_pitch: usize,
    count: cl_uint,
    waits: In<cl_sync_point_khr>,
    sync_point: Out<cl_sync_point_khr>,
    mutable_handle: Out<cl_mutable_command_khr>,
) -> Result<()> {
    let to =
        recorder(command_buffer, queue, properties, (count, waits, sync_point), mutable_handle)?;
    transfer::copy_buffer_rect(
        to,
        source,
        target,
        source_origin,
        target_origin,
        region,
        source_row_pitch,
        source_slice_pitch,
        target_row_pitch,
        target_slice_pitch,
    )
}

pub fn copy_buffer_to_image(
    command_buffer: cl_command_buffer_khr,
    queue: cl_command_queue,
    properties: In<cl_command_properties_khr>,
    buffer: cl_mem,
    image: cl_mem,
    offset: usize,
    origin: In<usize>,
    region: In<usize>,
    count: cl_uint,
    waits: In<cl_sync_point_khr>,
    sync_point: Out<cl_sync_point_khr>,
    mutable_handle: Out<cl_mutable_command_khr>,
) -> Result<()> {
    let to =
        recorder(command_buffer, queue, properties, (count, waits, sync_point), mutable_handle)?;
    image_transfer::copy_buffer_to_image(to, buffer, image, offset, origin, region)
}

pub fn copy_image(
    command_buffer: cl_command_buffer_khr,
    queue: cl_command_queue,
    properties: In<cl_command_properties_khr>,
    source: cl_mem,
    target: cl_mem,
    source_origin: In<usize>,
    target_origin: In<usize>,
    region: In<usize>,
    count: cl_uint,
    waits: In<cl_sync_point_khr>,
    sync_point: Out<cl_sync_point_khr>,
    mutable_handle: Out<cl_mutable_command_khr>,
) -> Result<()> {
    let to =
        recorder(command_buffer, queue, properties, (count, waits, sync_point), mutable_handle)?;
    image_transfer::copy_image(to, source, target, source_origin, target_origin, region)
}

pub fn copy_image_to_buffer(
    command_buffer: cl_command_buffer_khr,
    queue: cl_command_queue,
    properties: In<cl_command_properties_khr>,
    image: cl_mem,
    buffer: cl_mem,
    origin: In<usize>,
    region: In<usize>,
    offset: usize,
    count: cl_uint,
    waits: In<cl_sync_point_khr>,
    sync_point: Out<cl_sync_point_khr>,
    mutable_handle: Out<cl_mutable_command_khr>,
) -> Result<()> {
    let to =
        recorder(command_buffer, queue, properties, (count, waits, sync_point), mutable_handle)?;
    image_transfer::copy_image_to_buffer(to, image, buffer, origin, region, offset)
}

pub fn fill_buffer(
    command_buffer: cl_command_buffer_khr,
    queue: cl_command_queue,
    properties: In<cl_command_properties_khr>,
    buffer: cl_mem,
    pattern: In,
    length: usize,
    offset: usize,
    size: usize,
    count: cl_uint,
    waits: In<cl_sync_point_khr>,
    sync_point: Out<cl_sync_point_khr>,
    mutable_handle: Out<cl_mutable_command_khr>,
) -> Result<()> {
    let to =
        recorder(command_buffer, queue, properties, (count, waits, sync_point), mutable_handle)?;
    transfer::fill_buffer(to, buffer, pattern, length, offset, size)
}

pub fn fill_image(
    command_buffer: cl_command_buffer_khr,
    queue: cl_command_queue,
    properties: In<cl_command_properties_khr>,
    image: cl_mem,
    colour: In,
    origin: In<usize>,
    region: In<usize>,
    count: cl_uint,
    waits: In<cl_sync_point_khr>,
    sync_point: Out<cl_sync_point_khr>,
    mutable_handle: Out<cl_mutable_command_khr>,
) -> Result<()> {
    let to =
        recorder(command_buffer, queue, properties, (count, waits, sync_point), mutable_handle)?;
    image_transfer::fill_image(to, image, colour, origin, region)
}

pub fn nd_range_kernel(
    command_buffer: cl_command_buffer_khr,
    queue: cl_command_queue,
    properties: In<cl_command_properties_khr>,
    kernel: cl_kernel,
    dimensions: cl_uint,
    offset: In<usize>,
    size: In<usize>,
    group: In<usize>,
    count: cl_uint,
    waits: In<cl_sync_point_khr>,
    sync_point: Out<cl_sync_point_khr>,
    mutable_handle: Out<cl_mutable_command_khr>,
) -> Result<()> {
    let to =
        recorder(command_buffer, queue, properties, (count, waits, sync_point), mutable_handle)?;
    launch::nd_range_kernel(to, kernel, dimensions, offset, size, group)
}

pub fn svm_memcpy(
    command_buffer: cl_command_buffer_khr,
    queue: cl_command_queue,
    properties: In<cl_command_properties_khr>,
    target: In,
    source: In,
    size: usize,
    count: cl_uint,
    waits: In<cl_sync_point_khr>,
    sync_point: Out<cl_sync_point_khr>,
    mutable_handle: Out<cl_mutable_command_khr>,
) -> Result<()> {
    let to =
        recorder(command_buffer, queue, properties, (count, waits, sync_point), mutable_handle)?;
    svm::copy(to, CL_COMMAND_SVM_MEMCPY, target, source, size)
}

pub fn svm_mem_fill(
    command_buffer: cl_command_buffer_khr,
    queue: cl_command_queue,
    properties: In<cl_command_properties_khr>,
    target: In,
    pattern: In,
    length: usize,
    size: usize,
    count: cl_uint,
    waits: In<cl_sync_point_khr>,
    sync_point: Out<cl_sync_point_khr>,
    mutable_handle: Out<cl_mutable_command_khr>,
) -> Result<()> {
    let to =
        recorder(command_buffer, queue, properties, (count, waits, sync_point), mutable_handle)?;
    svm::fill(to, CL_COMMAND_SVM_MEMFILL, target, pattern, length, size)
}
