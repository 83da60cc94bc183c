//! Creating, finalizing, enqueuing and querying the command buffers of `cl_khr_command_buffer`.

use super::context::distinct_pairs;
use super::enqueue::{Enqueue, same_context};
use super::prelude::*;
use super::queue::QUEUE_PROPERTIES;
use crate::core::{CommandBody, CommandBuffer, Device, Queue};

/// The extension's revision, which tells programs the signatures of its functions.
pub const REVISION: cl_version = make_version(0, 9, 8);

/// The answers of `clGetDeviceInfo` that the extension adds.
pub fn device_info(device: &Device, name: cl_device_info) -> Option<Answer> {
    let flags: cl_bitfield = match name {
        CL_DEVICE_COMMAND_BUFFER_CAPABILITIES_KHR => {
            CL_COMMAND_BUFFER_CAPABILITY_KERNEL_PRINTF_KHR
                | CL_COMMAND_BUFFER_CAPABILITY_SIMULTANEOUS_USE_KHR
        }
        CL_DEVICE_COMMAND_BUFFER_SUPPORTED_QUEUE_PROPERTIES_KHR => QUEUE_PROPERTIES,
        CL_DEVICE_COMMAND_BUFFER_REQUIRED_QUEUE_PROPERTIES_KHR => 0,
        _ => return None,
    };
    device.driver.has.list_replay.then(|| answer(flags))
}

fn only_queue(count: cl_uint, queues: In<cl_command_queue>) -> Result<std::sync::Arc<Queue>> {
    ensure!(
        count == 1,
        CL_INVALID_VALUE,
        "num_queues",
        "it is {count}, and a command buffer has one queue"
    )?;
    let queue = queues.get(0).ok_or_else(|| error!(CL_INVALID_VALUE, "queues", "it is null"))?;
    Queue::lookup(queue).of("queues")
}

pub fn create(
    count: cl_uint,
    queues: In<cl_command_queue>,
    properties: In<cl_command_buffer_properties_khr>,
) -> Result<cl_command_buffer_khr> {
    const OF_OTHER_EXTENSIONS: cl_bitfield =
        CL_COMMAND_BUFFER_MUTABLE_KHR | CL_COMMAND_BUFFER_DEVICE_SIDE_SYNC_KHR;
    let (queue, properties) = (only_queue(count, queues)?, properties.property_list());
    ensure!(
        queue.device.driver.has.list_replay,
        CL_INVALID_OPERATION,
        "queues",
        "the device has no command buffers"
    )?;
    for (name, flags) in distinct_pairs(&properties, CL_INVALID_VALUE)? {
        ensure!(
            name == CL_COMMAND_BUFFER_FLAGS_KHR,
            CL_INVALID_VALUE,
            "properties",
            "the property {name:#x} is not supported"
        )?;
        let others = flags & !CL_COMMAND_BUFFER_SIMULTANEOUS_USE_KHR;
        ensure!(
            others & !OF_OTHER_EXTENSIONS == 0,
            CL_INVALID_VALUE,
            "properties",
            "{flags:#x} has unknown flags"
        )?;
        ensure!(
            others == 0,
            CL_INVALID_PROPERTY,
            "properties",
            "the flags {others:#x} need an extension that the device lacks"
        )?;
    }
    Ok(CommandBuffer::new(queue, properties)?.publish())
}

pub fn finalize(command_buffer: cl_command_buffer_khr) -> Result<()> {
    CommandBuffer::lookup(command_buffer)?.finalize()
}

pub fn enqueue(
    queue_count: cl_uint,
    queues: In<cl_command_queue>,
    command_buffer: cl_command_buffer_khr,
    count: cl_uint,
    waits: In<cl_event>,
    event: Out<cl_event>,
) -> Result<()> {
    let command_buffer = CommandBuffer::lookup(command_buffer)?;
    let recording = command_buffer.recording().ok_or_else(|| {
        error!(CL_INVALID_OPERATION, "command_buffer", "it has not been finalized")
    })?;
    let own = &command_buffer.queue;
    let queue = if queue_count == 0 && queues.is_null() {
        own.clone()
    } else {
        only_queue(queue_count, queues)?
    };
    ensure!(
        queue.device == own.device,
        CL_INVALID_DEVICE,
        "queues",
        "the command buffer is for another device"
    )?;
    same_context(&queue.context, &own.context).of("queues")?;
    let enqueue = Enqueue::new(queue.raw(), count, waits, event)?;
    enqueue.submit(CL_COMMAND_COMMAND_BUFFER_KHR, CommandBody::Replay(recording.clone()))
}

pub fn get_info(
    command_buffer: cl_command_buffer_khr,
    name: cl_command_buffer_info_khr,
    capacity: usize,
    value: Out,
    size: Out<usize>,
) -> Result<()> {
    let command_buffer = CommandBuffer::lookup(command_buffer)?;
    let reply = match name {
        CL_COMMAND_BUFFER_NUM_QUEUES_KHR => answer::<cl_uint>(1),
        CL_COMMAND_BUFFER_QUEUES_KHR => answer(command_buffer.queue.raw()),
        CL_COMMAND_BUFFER_REFERENCE_COUNT_KHR => answer(command_buffer.reference_count()),
        CL_COMMAND_BUFFER_STATE_KHR => answer(match command_buffer.recording() {
            Some(_) => CL_COMMAND_BUFFER_STATE_EXECUTABLE_KHR,
            None => CL_COMMAND_BUFFER_STATE_RECORDING_KHR,
        }),
        CL_COMMAND_BUFFER_PROPERTIES_ARRAY_KHR => {
            Answer::list(command_buffer.properties.iter().copied())
        }
        CL_COMMAND_BUFFER_CONTEXT_KHR => answer(command_buffer.queue.context.raw()),
        _ => return Err(Error::unknown_query(name)),
    };
    reply.send(name, capacity, value, size)
}
