//! Creating and querying pipes.

use super::prelude::*;
use crate::core::{Buffer, Context, Device, Kernel};
use std::sync::Arc;
use zeolite_clc::pipe::{MAX_CAPACITY, PipeLayout};

const MAX_PACKET_BYTES: cl_uint = 1 << 20;
/// As many as there are pointers in the largest argument block.
const MAX_PIPE_ARGUMENTS: cl_uint = 256;
/// A reservation takes no room of its own. This is only a figure that programs can reach.
const MAX_ACTIVE_RESERVATIONS: cl_uint = 64;
const FLAGS: cl_mem_flags = CL_MEM_READ_WRITE | CL_MEM_HOST_NO_ACCESS;

pub fn device_info(device: &Device, name: cl_device_info) -> Option<Answer> {
    let limit = match name {
        CL_DEVICE_PIPE_SUPPORT => return Some(answer(device.has.pipes)),
        CL_DEVICE_MAX_PIPE_ARGS => MAX_PIPE_ARGUMENTS,
        CL_DEVICE_PIPE_MAX_ACTIVE_RESERVATIONS => MAX_ACTIVE_RESERVATIONS,
        CL_DEVICE_PIPE_MAX_PACKET_SIZE => MAX_PACKET_BYTES,
        _ => return None,
    };
    Some(answer(if device.has.pipes { limit } else { 0 }))
}

pub fn create_pipe(
    context: cl_context,
    flags: cl_mem_flags,
    packet_bytes: cl_uint,
    capacity: cl_uint,
    properties: In<cl_pipe_properties>,
) -> Result<cl_mem> {
    let context = Context::lookup(context)?;
    let is_supported = context.devices.iter().any(|device| device.has.pipes);
    ensure!(is_supported, CL_INVALID_OPERATION, "context", "none of its devices has pipes")?;
    ensure!(
        flags & !FLAGS == 0,
        CL_INVALID_VALUE,
        "flags",
        "a pipe cannot have {:#x}",
        flags & !FLAGS
    )?;
    ensure!(properties.is_null(), CL_INVALID_VALUE, "properties", "it must be null")?;
    ensure!(
        (1..=MAX_PACKET_BYTES).contains(&packet_bytes),
        CL_INVALID_PIPE_SIZE,
        "pipe_packet_size",
        "{packet_bytes} is not from 1 to {MAX_PACKET_BYTES} bytes"
    )?;
    ensure!(capacity > 0, CL_INVALID_PIPE_SIZE, "pipe_max_packets", "it is zero")?;
    let layout = PipeLayout { packet_bytes, capacity };
    ensure!(
        capacity <= MAX_CAPACITY && layout.bytes() <= context.max_allocation() as u64,
        CL_MEM_OBJECT_ALLOCATION_FAILURE,
        "pipe_max_packets",
        "{capacity} packets of {packet_bytes} bytes do not fit in one allocation"
    )?;
    Ok(Buffer::new_pipe(context, if flags == 0 { FLAGS } else { flags }, layout)?.publish())
}

pub fn get_pipe_info(
    pipe: cl_mem,
    name: cl_pipe_info,
    capacity: usize,
    value: Out,
    size: Out<usize>,
) -> Result<()> {
    let layout = Buffer::lookup(pipe).of("pipe")?.pipe_layout()?;
    let reply = match name {
        CL_PIPE_PACKET_SIZE => answer(layout.packet_bytes),
        CL_PIPE_MAX_PACKETS => answer(layout.capacity),
        CL_PIPE_PROPERTIES => Answer::empty(),
        _ => return Err(Error::unknown_query(name)),
    };
    reply.send(name, capacity, value, size)
}

/// The buffer or pipe for an argument that is a global pointer to the driver, or `None` for a null
/// pointer. Only a kernel's source tells which of the two it takes.
pub fn memory_argument(
    kernel: &Kernel,
    index: cl_uint,
    raw: Option<cl_mem>,
) -> Result<Option<Arc<Buffer>>> {
    let arguments = kernel.definition.info.as_ref().map(|info| &info.arguments);
    let takes_pipe = arguments.and_then(|all| Some(all.get(index as usize)?.is_pipe()));
    let memory = raw.map(Buffer::lookup).transpose()?;
    let is_pipe = memory.as_ref().is_some_and(|memory| memory.pipe.is_some());
    ensure!(
        takes_pipe.is_none_or(|takes_pipe| takes_pipe == is_pipe),
        CL_INVALID_MEM_OBJECT,
        "arg_value",
        "{} takes a {}",
        kernel.describe(index),
        if is_pipe { "buffer, not a pipe" } else { "pipe" }
    )?;
    if is_pipe { Ok(memory) } else { raw.map(Buffer::lookup_plain).transpose() }
}
