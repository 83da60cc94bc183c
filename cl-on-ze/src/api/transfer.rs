//! Reading, writing, copying, filling and mapping buffers.
#![expect(clippy::too_many_arguments, reason = "the specification's signatures")]

use super::buffer::check_bounds;
use super::enqueue::{
    Enqueue, check_apart, check_map_flags, check_migration_flags, fill_pattern, migration,
};
use super::prelude::*;
use super::rectangle::{Rectangle, extent};
use crate::core::{Buffer, CommandBody, MemoryRef};
use std::ffi::c_void;
use std::sync::Arc;

pub fn check_host_reads(buffer: &Buffer) -> Result<()> {
    ensure!(
        buffer.flags & (CL_MEM_HOST_WRITE_ONLY | CL_MEM_HOST_NO_ACCESS) == 0,
        CL_INVALID_OPERATION,
        "buffer",
        "its flags forbid the host to read it"
    )
}

pub fn check_host_writes(buffer: &Buffer) -> Result<()> {
    ensure!(
        buffer.flags & (CL_MEM_HOST_READ_ONLY | CL_MEM_HOST_NO_ACCESS) == 0,
        CL_INVALID_OPERATION,
        "buffer",
        "its flags forbid the host to write it"
    )
}

pub fn check_mapping(buffer: &Buffer, flags: cl_map_flags) -> Result<()> {
    check_map_flags(flags)?;
    if flags & CL_MAP_READ != 0 {
        check_host_reads(buffer)?;
    }
    if flags & !CL_MAP_READ != 0 {
        check_host_writes(buffer)?;
    }
    Ok(())
}

fn range(buffer: &Arc<Buffer>, offset: usize, size: usize) -> Result<MemoryRef> {
    check_bounds(buffer, offset, size).map(|()| buffer.place(offset))
}

fn host(address: Option<usize>) -> Result<MemoryRef> {
    address.map(MemoryRef::host).ok_or_else(|| error!(CL_INVALID_VALUE, "ptr", "it is null"))
}

pub fn enqueue_read_buffer(
    queue: cl_command_queue,
    buffer: cl_mem,
    blocking: bool,
    offset: usize,
    size: usize,
    to: Out,
    count: cl_uint,
    waits: In<cl_event>,
    event: Out<cl_event>,
) -> Result<()> {
    let enqueue = Enqueue::new(queue, count, waits, event)?.blocking(blocking);
    let buffer = enqueue.buffer(buffer)?;
    let (to, from) = (host(to.address())?, range(&buffer, offset, size)?);
    check_host_reads(&buffer)?;
    enqueue.submit(CL_COMMAND_READ_BUFFER, CommandBody::Copy { to, from, size })
}

pub fn enqueue_write_buffer(
    queue: cl_command_queue,
    buffer: cl_mem,
    blocking: bool,
    offset: usize,
    size: usize,
    from: In,
    count: cl_uint,
    waits: In<cl_event>,
    event: Out<cl_event>,
) -> Result<()> {
    let enqueue = Enqueue::new(queue, count, waits, event)?.blocking(blocking);
    let buffer = enqueue.buffer(buffer)?;
    let (to, from) = (range(&buffer, offset, size)?, host(from.address())?);
    check_host_writes(&buffer)?;
    enqueue.submit(CL_COMMAND_WRITE_BUFFER, CommandBody::Copy { to, from, size })
}

pub fn enqueue_copy_buffer(
    queue: cl_command_queue,
    source: cl_mem,
    target: cl_mem,
    source_offset: usize,
    target_offset: usize,
    size: usize,
    count: cl_uint,
    waits: In<cl_event>,
    event: Out<cl_event>,
) -> Result<()> {
    copy_buffer(
        Enqueue::new(queue, count, waits, event)?,
        source,
        target,
        source_offset,
        target_offset,
        size,
    )
}

pub fn copy_buffer(
    enqueue: Enqueue,
    source: cl_mem,
    target: cl_mem,
    source_offset: usize,
    target_offset: usize,
    size: usize,
) -> Result<()> {
    let (source, target) =
        (enqueue.buffer(source).of("src_buffer")?, enqueue.buffer(target).of("dst_buffer")?);
    let (to, from) = (
        range(&target, target_offset, size).of("dst_offset")?,
        range(&source, source_offset, size).of("src_offset")?,
    );
    check_apart(to.address, from.address, size)?;
    enqueue.submit(CL_COMMAND_COPY_BUFFER, CommandBody::Copy { to, from, size })
}

pub fn enqueue_fill_buffer(
    queue: cl_command_queue,
    buffer: cl_mem,
    pattern: In,
    length: usize,
    offset: usize,
    size: usize,
    count: cl_uint,
    waits: In<cl_event>,
    event: Out<cl_event>,
) -> Result<()> {
    fill_buffer(Enqueue::new(queue, count, waits, event)?, buffer, pattern, length, offset, size)
}

pub fn fill_buffer(
    enqueue: Enqueue,
    buffer: cl_mem,
    pattern: In,
    length: usize,
    offset: usize,
    size: usize,
) -> Result<()> {
    let to = range(&enqueue.buffer(buffer)?, offset, size)?;
    let pattern = fill_pattern(pattern, length, [offset, size])?;
    enqueue.submit(CL_COMMAND_FILL_BUFFER, CommandBody::Fill { to, size, pattern })
}

pub fn enqueue_read_buffer_rect(
    queue: cl_command_queue,
    buffer: cl_mem,
    blocking: bool,
    buffer_origin: In<usize>,
    host_origin: In<usize>,
    region: In<usize>,
    buffer_row_pitch: usize,
    buffer_slice_pitch: usize,
    host_row_pitch: usize,
    host_slice_pitch: usize,
    to: Out,
    count: cl_uint,
    waits: In<cl_event>,
    event: Out<cl_event>,
) -> Result<()> {
    let enqueue = Enqueue::new(queue, count, waits, event)?.blocking(blocking);
    let (buffer, extent) = (enqueue.buffer(buffer)?, extent(region)?);
    let from = Rectangle::new(
        (buffer_origin, "buffer_origin"),
        extent,
        buffer_row_pitch,
        buffer_slice_pitch,
    )?
    .in_buffer(&buffer)?;
    let to =
        Rectangle::new((host_origin, "host_origin"), extent, host_row_pitch, host_slice_pitch)?
            .on_host(to.address())?;
    check_host_reads(&buffer)?;
    enqueue.submit(CL_COMMAND_READ_BUFFER_RECT, CommandBody::CopyBox { to, from, extent })
}

pub fn enqueue_write_buffer_rect(
    queue: cl_command_queue,
    buffer: cl_mem,
    blocking: bool,
    buffer_origin: In<usize>,
    host_origin: In<usize>,
    region: In<usize>,
    buffer_row_pitch: usize,
    buffer_slice_pitch: usize,
    host_row_pitch: usize,
    host_slice_pitch: usize,
    from: In,
    count: cl_uint,
    waits: In<cl_event>,
    event: Out<cl_event>,
) -> Result<()> {
    let enqueue = Enqueue::new(queue, count, waits, event)?.blocking(blocking);
    let (buffer, extent) = (enqueue.buffer(buffer)?, extent(region)?);
    let to = Rectangle::new(
        (buffer_origin, "buffer_origin"),
        extent,
        buffer_row_pitch,
        buffer_slice_pitch,
    )?
    .in_buffer(&buffer)?;
    let from =
        Rectangle::new((host_origin, "host_origin"), extent, host_row_pitch, host_slice_pitch)?
            .on_host(from.address())?;
    check_host_writes(&buffer)?;
    enqueue.submit(CL_COMMAND_WRITE_BUFFER_RECT, CommandBody::CopyBox { to, from, extent })
}

pub fn enqueue_copy_buffer_rect(
    queue: cl_command_queue,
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
    waits: In<cl_event>,
    event: Out<cl_event>,
) -> Result<()> {
    copy_buffer_rect(
        Enqueue::new(queue, count, waits, event)?,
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

pub fn copy_buffer_rect(
    enqueue: Enqueue,
    source: cl_mem,
    target: cl_mem,
    source_origin: In<usize>,
    target_origin: In<usize>,
    region: In<usize>,
    source_row_pitch: usize,
    source_slice_pitch: usize,
    target_row_pitch: usize,
    target_slice_pitch: usize,
) -> Result<()> {
    let (source, target, extent) = (
        enqueue.buffer(source).of("src_buffer")?,
        enqueue.buffer(target).of("dst_buffer")?,
        extent(region)?,
    );
    let read = Rectangle::new(
        (source_origin, "src_origin"),
        extent,
        source_row_pitch,
        source_slice_pitch,
    )?;
    let written = Rectangle::new(
        (target_origin, "dst_origin"),
        extent,
        target_row_pitch,
        target_slice_pitch,
    )?;
    let (from, to) = (read.in_buffer(&source)?, written.in_buffer(&target)?);
    let both_pitches_differ = from.1[0] != to.1[0] && from.1[1] != to.1[1];
    ensure!(
        !(Arc::ptr_eq(&source, &target) && both_pitches_differ),
        CL_INVALID_VALUE,
        "dst_row_pitch",
        "within one buffer, the row pitches or the slice pitches must be equal"
    )?;
    ensure!(
        !read.overlaps(source.address, &written, target.address),
        CL_MEM_COPY_OVERLAP,
        "dst_origin",
        "the source and the destination overlap"
    )?;
    enqueue.submit(CL_COMMAND_COPY_BUFFER_RECT, CommandBody::CopyBox { to, from, extent })
}

pub fn enqueue_map_buffer(
    queue: cl_command_queue,
    buffer: cl_mem,
    blocking: bool,
    flags: cl_map_flags,
    offset: usize,
    size: usize,
    count: cl_uint,
    waits: In<cl_event>,
    event: Out<cl_event>,
) -> Result<*mut c_void> {
    let enqueue = Enqueue::new(queue, count, waits, event)?.blocking(blocking);
    let buffer = enqueue.buffer(buffer)?;
    check_bounds(&buffer, offset, size)?;
    ensure!(size > 0, CL_INVALID_VALUE, "size", "it is zero")?;
    check_mapping(&buffer, flags)?;
    let pointer = buffer
        .map(flags, offset, [size, 1, 1], |work| enqueue.submit(CL_COMMAND_MAP_BUFFER, work))?;
    Ok(pointer as *mut c_void)
}

pub fn enqueue_unmap_mem_object(
    queue: cl_command_queue,
    buffer: cl_mem,
    pointer: In,
    count: cl_uint,
    waits: In<cl_event>,
    event: Out<cl_event>,
) -> Result<()> {
    let enqueue = Enqueue::new(queue, count, waits, event)?;
    let (buffer, pointer) = (
        enqueue.memory(buffer)?,
        pointer.address().ok_or_else(|| error!(CL_INVALID_VALUE, "mapped_ptr", "it is null"))?,
    );
    buffer.unmap(pointer, |work| enqueue.submit(CL_COMMAND_UNMAP_MEM_OBJECT, work))
}

pub fn enqueue_migrate_mem_objects(
    queue: cl_command_queue,
    buffer_count: cl_uint,
    buffers: In<cl_mem>,
    flags: cl_mem_migration_flags,
    count: cl_uint,
    waits: In<cl_event>,
    event: Out<cl_event>,
) -> Result<()> {
    let enqueue = Enqueue::new(queue, count, waits, event)?;
    let buffers = buffers.items(buffer_count as usize).filter(|_| buffer_count > 0);
    let ranges: Vec<_> = buffers
        .ok_or_else(|| error!(CL_INVALID_VALUE, "mem_objects", "the list is null or empty"))?
        .map(|buffer| enqueue.memory(buffer).map(|buffer| (buffer.address, Some(buffer.size))))
        .collect::<Result<_>>()
        .of("mem_objects")?;
    check_migration_flags(flags)?;
    enqueue.submit(CL_COMMAND_MIGRATE_MEM_OBJECTS, migration(ranges, flags))
}
