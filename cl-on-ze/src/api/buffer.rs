//! Creating and querying buffers.

use super::context::{HandleCallback, destructor};
use super::prelude::*;
use crate::core::{BASE_ALIGN, Buffer, Context, InitialContents};
use std::ptr::null_mut;

pub const KERNEL_ACCESS: cl_mem_flags = CL_MEM_READ_WRITE | CL_MEM_WRITE_ONLY | CL_MEM_READ_ONLY;
const HOST_ACCESS: cl_mem_flags =
    CL_MEM_HOST_WRITE_ONLY | CL_MEM_HOST_READ_ONLY | CL_MEM_HOST_NO_ACCESS;
const HOST_POINTER: cl_mem_flags =
    CL_MEM_USE_HOST_PTR | CL_MEM_ALLOC_HOST_PTR | CL_MEM_COPY_HOST_PTR;
pub const ALL_FLAGS: cl_mem_flags = KERNEL_ACCESS | HOST_ACCESS | HOST_POINTER;

/// Fails unless the list holds no more than its terminator.
pub fn check_properties(properties: &[cl_mem_properties]) -> Result<()> {
    ensure!(
        properties.len() <= 1,
        CL_INVALID_PROPERTY,
        "properties",
        "no memory property is supported, and {:#x} is given",
        properties[0]
    )
}

/// Fails unless the flags are among `allowed`, and do not contradict each other.
pub fn check_flags(flags: cl_mem_flags, allowed: cl_mem_flags) -> Result<()> {
    let exclusive = [
        KERNEL_ACCESS,
        HOST_ACCESS,
        CL_MEM_USE_HOST_PTR | CL_MEM_ALLOC_HOST_PTR,
        CL_MEM_USE_HOST_PTR | CL_MEM_COPY_HOST_PTR,
    ];
    let consistent = exclusive.iter().all(|group| (flags & group).count_ones() <= 1);
    ensure!(
        flags & !allowed == 0,
        CL_INVALID_VALUE,
        "flags",
        "{:#x} is not allowed here",
        flags & !allowed
    )?;
    ensure!(consistent, CL_INVALID_VALUE, "flags", "{flags:#x} has flags that exclude each other")
}

/// Fails unless one allocation can have this size.
pub fn check_size(size: usize, largest: usize) -> Result<()> {
    let fits = (1..=largest).contains(&size);
    ensure!(fits, CL_INVALID_BUFFER_SIZE, "size", "{size} is not from 1 to {largest} bytes")
}

/// Fails unless the bytes lie in the buffer.
pub fn check_bounds(buffer: &Buffer, offset: usize, size: usize) -> Result<()> {
    ensure!(
        offset.checked_add(size).is_some_and(|end| end <= buffer.size),
        CL_INVALID_VALUE,
        "offset",
        "{size} bytes at offset {offset} do not fit in a buffer of {} bytes",
        buffer.size
    )
}

pub fn contents(
    context: &Context,
    flags: cl_mem_flags,
    host: In,
    size: usize,
) -> Result<InitialContents> {
    Ok(match (flags & (CL_MEM_USE_HOST_PTR | CL_MEM_COPY_HOST_PTR), host.address()) {
        (0, None) => InitialContents::Undefined,
        (CL_MEM_USE_HOST_PTR, Some(address)) => {
            context.check_shared_range(address, size).map_err(|_| {
                error!(
                    CL_INVALID_BUFFER_SIZE,
                    "size", "{size} bytes from host_ptr run past the end of its allocation"
                )
            })?;
            InitialContents::Use(address)
        }
        (CL_MEM_COPY_HOST_PTR, Some(address)) => InitialContents::CopyOf(address, size),
        _ => {
            return Err(error!(
                CL_INVALID_HOST_PTR,
                "host_ptr", "it must be given if, and only if, the flags say to use or to copy it"
            ));
        }
    })
}

/// A view inherits the access that it does not name, and may only narrow it.
pub fn inherit_flags(parent: &Buffer, flags: cl_mem_flags) -> Result<cl_mem_flags> {
    check_flags(flags, KERNEL_ACCESS | HOST_ACCESS)?;
    let mut all_flags = parent.flags & HOST_POINTER;
    for (group, narrowest) in [(KERNEL_ACCESS, 0), (HOST_ACCESS, CL_MEM_HOST_NO_ACCESS)] {
        let (own, inherited) = (flags & group, parent.flags & group);
        let narrows =
            inherited & !CL_MEM_READ_WRITE == 0 || [0, inherited, narrowest].contains(&own);
        ensure!(
            narrows,
            CL_INVALID_VALUE,
            "flags",
            "{flags:#x} allows access that the parent's flags {:#x} forbid",
            parent.flags
        )?;
        all_flags |= if own == 0 { inherited } else { own };
    }
    Ok(all_flags)
}

pub fn create_buffer(
    context: cl_context,
    flags: cl_mem_flags,
    size: usize,
    host: In,
) -> Result<cl_mem> {
    create_buffer_with_properties(context, In::null(), flags, size, host)
}

pub fn create_buffer_with_properties(
    context: cl_context,
    properties: In<cl_mem_properties>,
    flags: cl_mem_flags,
    size: usize,
    host: In,
) -> Result<cl_mem> {
    let context = Context::lookup(context)?;
    let properties = properties.property_list();
    check_properties(&properties)?;
    check_flags(flags, ALL_FLAGS)?;
    check_size(size, context.max_allocation())?;
    let contents = contents(&context, flags, host, size)?;
    let flags = if flags == 0 { CL_MEM_READ_WRITE } else { flags };
    Ok(Buffer::new(context, flags, properties, size, contents)?.publish())
}

pub fn create_sub_buffer(
    parent: cl_mem,
    flags: cl_mem_flags,
    kind: cl_buffer_create_type,
    region: In,
) -> Result<cl_mem> {
    let parent = Buffer::lookup_plain(parent).of("buffer")?;
    ensure!(
        parent.parent.is_none(),
        CL_INVALID_MEM_OBJECT,
        "buffer",
        "it is a sub-buffer, not a whole buffer"
    )?;
    let all_flags = inherit_flags(&parent, flags)?;
    ensure!(
        kind == CL_BUFFER_CREATE_TYPE_REGION,
        CL_INVALID_VALUE,
        "buffer_create_type",
        "{kind:#x} is not CL_BUFFER_CREATE_TYPE_REGION"
    )?;
    let cl_buffer_region { origin, size } = region
        .cast()
        .get(0)
        .ok_or_else(|| error!(CL_INVALID_VALUE, "buffer_create_info", "it is null"))?;
    ensure!(size > 0, CL_INVALID_BUFFER_SIZE, "buffer_create_info", "the region's size is zero")?;
    check_bounds(&parent, origin, size).of("buffer_create_info")?;
    ensure!(
        origin.is_multiple_of(BASE_ALIGN),
        CL_MISALIGNED_SUB_BUFFER_OFFSET,
        "buffer_create_info",
        "the origin {origin} is not a multiple of {BASE_ALIGN} bytes"
    )?;
    Ok(parent.sub_buffer(all_flags, origin, size).publish())
}

pub fn set_mem_object_destructor_callback(
    buffer: cl_mem,
    callback: Option<HandleCallback>,
    data: UserData,
) -> Result<()> {
    Buffer::lookup(buffer)?.destructors.add(destructor(callback, buffer, data)?);
    Ok(())
}

pub fn get_mem_object_info(
    buffer: cl_mem,
    name: cl_mem_info,
    capacity: usize,
    value: Out,
    size: Out<usize>,
) -> Result<()> {
    let buffer = Buffer::lookup(buffer)?;
    let parent = buffer.parent.as_ref();
    let reply = match name {
        CL_MEM_TYPE if buffer.pipe.is_some() => answer(CL_MEM_OBJECT_PIPE),
        CL_MEM_TYPE => {
            answer(buffer.image_layout().map_or(CL_MEM_OBJECT_BUFFER, |image| image.kind))
        }
        CL_MEM_FLAGS => answer(buffer.flags),
        CL_MEM_SIZE => answer(buffer.size),
        CL_MEM_HOST_PTR => answer(buffer.host_pointer.unwrap_or(0)),
        CL_MEM_MAP_COUNT => answer(buffer.map_count() as cl_uint),
        CL_MEM_REFERENCE_COUNT => answer(buffer.reference_count()),
        CL_MEM_CONTEXT => answer(buffer.context.raw()),
        CL_MEM_ASSOCIATED_MEMOBJECT => {
            answer(buffer.associated().map_or(null_mut(), |parent| parent.raw()))
        }
        CL_MEM_OFFSET => answer(parent.map_or(0, |(_, offset)| *offset)),
        CL_MEM_USES_SVM_POINTER => answer(
            buffer
                .host_pointer
                .is_some_and(|pointer| buffer.context.find_shared(pointer).is_some()),
        ),
        CL_MEM_PROPERTIES => Answer::list(buffer.properties.iter().copied()),
        _ => return Err(Error::unknown_query(name)),
    };
    reply.send(name, capacity, value, size)
}
