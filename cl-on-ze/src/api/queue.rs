//! Command queues.

use super::context::distinct_pairs;
use super::prelude::*;
use crate::core::{Context, Queue};

pub const QUEUE_PROPERTIES: cl_command_queue_properties =
    CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE | CL_QUEUE_PROFILING_ENABLE;

pub fn create_command_queue(
    context: cl_context,
    device: cl_device_id,
    properties: cl_command_queue_properties,
) -> Result<cl_command_queue> {
    let context = Context::lookup(context)?;
    let device = context.queue_device(device)?;
    ensure!(
        properties & !QUEUE_PROPERTIES == 0,
        CL_INVALID_VALUE,
        "properties",
        "{properties:#x} has unknown flags"
    )?;
    Ok(Queue::new(context, device, properties, Vec::new())?.publish())
}

pub fn create_command_queue_with_properties(
    context: cl_context,
    device: cl_device_id,
    list: In<cl_queue_properties>,
) -> Result<cl_command_queue> {
    let context = Context::lookup(context)?;
    let device = context.queue_device(device)?;
    let (list, mut properties, mut sized) = (list.property_list(), 0, false);
    for (name, value) in distinct_pairs(&list, CL_INVALID_VALUE)? {
        match cl_uint::try_from(name) {
            Ok(CL_QUEUE_PROPERTIES) => properties = value,
            Ok(CL_QUEUE_SIZE) => sized = true,
            _ => {
                return Err(error!(
                    CL_INVALID_VALUE,
                    "properties", "the property {name:#x} is not supported"
                ));
            }
        }
    }
    // A well-formed request for a device queue is valid, but not supported.
    const ON_DEVICE: cl_bitfield = CL_QUEUE_ON_DEVICE | CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE;
    let optional = CL_QUEUE_ON_DEVICE_DEFAULT | CL_QUEUE_PROFILING_ENABLE;
    ensure!(
        properties & !optional != ON_DEVICE,
        CL_INVALID_QUEUE_PROPERTIES,
        "properties",
        "queues on the device are not supported"
    )
    .map_err(Error::into_probe)?;
    ensure!(
        properties & !QUEUE_PROPERTIES == 0 && !sized,
        CL_INVALID_VALUE,
        "properties",
        "the flags {properties:#x}, or a queue size, are not valid for a host queue"
    )?;
    Ok(Queue::new(context, device, properties, list)?.publish())
}

pub fn release_command_queue(queue: cl_command_queue) -> Result<()> {
    if let Some(queue) = Queue::give_up(queue)? {
        queue.abandon();
    }
    Ok(())
}

pub fn set_command_queue_property(
    queue: cl_command_queue,
    changed: cl_command_queue_properties,
    enable: bool,
    old: Out<cl_command_queue_properties>,
) -> Result<()> {
    let queue = Queue::lookup(queue)?;
    ensure!(
        changed & !QUEUE_PROPERTIES == 0,
        CL_INVALID_VALUE,
        "properties",
        "{changed:#x} has unknown flags"
    )?;
    let properties = queue.properties();
    old.set(properties);
    queue.set_properties(if enable { properties | changed } else { properties & !changed })
}

pub fn get_command_queue_info(
    queue: cl_command_queue,
    name: cl_command_queue_info,
    capacity: usize,
    value: Out,
    size: Out<usize>,
) -> Result<()> {
    let queue = Queue::lookup(queue)?;
    let reply = match name {
        CL_QUEUE_CONTEXT => answer(queue.context.raw()),
        CL_QUEUE_DEVICE => answer(queue.device.raw()),
        CL_QUEUE_REFERENCE_COUNT => answer(queue.reference_count()),
        CL_QUEUE_PROPERTIES => answer(queue.properties()),
        CL_QUEUE_PROPERTIES_ARRAY => Answer::list(queue.property_list.iter().copied()),
        CL_QUEUE_DEVICE_DEFAULT => answer::<cl_command_queue>(std::ptr::null_mut()),
        // Only device queues have a size.
        CL_QUEUE_SIZE => {
            return Err(error!(
                CL_INVALID_COMMAND_QUEUE,
                "param_name", "only queues on the device have a CL_QUEUE_SIZE"
            )
            .into_probe());
        }
        _ => return Err(Error::unknown_query(name)),
    };
    reply.send(name, capacity, value, size)
}

/// Commands go to the device as they are enqueued.
pub fn flush(queue: cl_command_queue) -> Result<()> {
    Queue::lookup(queue).map(drop)
}

pub fn finish(queue: cl_command_queue) -> Result<()> {
    Queue::lookup(queue)?.finish()
}
