//! Events, markers and barriers.

use super::enqueue::{Enqueue, same_context};
use super::prelude::*;
use crate::core::{CommandBody, Context, Event, Queue};
use crate::error::code_name;
use std::ffi::c_void;
use std::sync::Arc;

pub fn create_user_event(context: cl_context) -> Result<cl_event> {
    Ok(Event::user(Context::lookup(context)?).publish())
}

pub fn set_user_event_status(event: cl_event, status: cl_int) -> Result<()> {
    let event = Event::lookup(event)?;
    ensure!(event.queue.is_none(), CL_INVALID_EVENT, "event", "it is not a user event")?;
    ensure!(
        status <= CL_COMPLETE,
        CL_INVALID_VALUE,
        "execution_status",
        "{status} is neither CL_COMPLETE nor an error"
    )?;
    event.set_user_status(status)
}

/// At least one event, all of one context.
fn lookup_events(count: cl_uint, list: In<cl_event>) -> Result<Vec<Arc<Event>>> {
    let events = list
        .items(count as usize)
        .filter(|_| count > 0)
        .ok_or_else(|| error!(CL_INVALID_VALUE, "event_list", "the list is null or empty"))?;
    let events = events.map(Event::lookup).collect::<Result<Vec<_>>>().of("event_list")?;
    events
        .iter()
        .try_for_each(|event| same_context(&event.context, &events[0].context))
        .of("event_list")?;
    Ok(events)
}

pub fn wait_for_events(count: cl_uint, list: In<cl_event>) -> Result<()> {
    // The last is likely to end last, and then the others need no wait.
    let events = lookup_events(count, list)?;
    let worst = events.iter().rev().map(|event| event.wait()).min();
    events.iter().for_each(|event| event.await_callbacks());
    let reported = events.iter().map(|event| event.report_failures()).fold(Ok(()), Result::and);
    ensure!(
        worst == Some(CL_COMPLETE),
        CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST,
        "event_list",
        "an event has failed with the status {}",
        code_name(worst.unwrap_or_default())
    )
    .and(reported)
}

pub fn set_event_callback(
    raw: cl_event,
    trigger: cl_int,
    callback: Option<extern "C" fn(cl_event, cl_int, *mut c_void)>,
    data: UserData,
) -> Result<()> {
    let event = Event::lookup(raw)?;
    let callback = callback.ok_or_else(|| error!(CL_INVALID_VALUE, "pfn_notify", "it is null"))?;
    ensure!(
        matches!(trigger, CL_SUBMITTED | CL_RUNNING | CL_COMPLETE),
        CL_INVALID_VALUE,
        "command_exec_callback_type",
        "{trigger} is not CL_SUBMITTED, CL_RUNNING or CL_COMPLETE"
    )?;
    // The callback owns the event, so it may release the application's last reference.
    let owned = event.clone();
    event.on(trigger, move |status| callback(owned.raw(), status, data.get()));
    Ok(())
}

pub fn get_event_info(
    event: cl_event,
    name: cl_event_info,
    capacity: usize,
    value: Out,
    size: Out<usize>,
) -> Result<()> {
    let event = Event::lookup(event)?;
    let reply = match name {
        CL_EVENT_COMMAND_QUEUE => {
            answer(event.queue.as_ref().map_or(std::ptr::null_mut(), |queue| queue.raw()))
        }
        CL_EVENT_CONTEXT => answer(event.context.raw()),
        CL_EVENT_COMMAND_TYPE => answer(event.command),
        CL_EVENT_COMMAND_EXECUTION_STATUS => answer(event.status()),
        CL_EVENT_REFERENCE_COUNT => answer(event.reference_count()),
        _ => return Err(Error::unknown_query(name)),
    };
    reply.send(name, capacity, value, size)
}

pub fn get_event_profiling_info(
    event: cl_event,
    name: cl_profiling_info,
    capacity: usize,
    value: Out,
    size: Out<usize>,
) -> Result<()> {
    let times = Event::lookup(event)?.times().ok_or_else(|| {
        error!(
            CL_PROFILING_INFO_NOT_AVAILABLE,
            "event", "it is a user event, is not complete, or its queue does not profile"
        )
        .into_probe()
    })?;
    let time = match name {
        CL_PROFILING_COMMAND_QUEUED => times.queued,
        CL_PROFILING_COMMAND_SUBMIT => times.submitted,
        CL_PROFILING_COMMAND_START => times.started,
        CL_PROFILING_COMMAND_END | CL_PROFILING_COMMAND_COMPLETE => times.ended,
        _ => return Err(Error::unknown_query(name)),
    };
    answer(time).send(name, capacity, value, size)
}

pub fn enqueue_marker_with_wait_list(
    queue: cl_command_queue,
    count: cl_uint,
    waits: In<cl_event>,
    event: Out<cl_event>,
) -> Result<()> {
    Enqueue::new(queue, count, waits, event)?.submit(CL_COMMAND_MARKER, CommandBody::Marker)
}

pub fn enqueue_barrier_with_wait_list(
    queue: cl_command_queue,
    count: cl_uint,
    waits: In<cl_event>,
    event: Out<cl_event>,
) -> Result<()> {
    Enqueue::new(queue, count, waits, event)?.submit(CL_COMMAND_BARRIER, CommandBody::Marker)
}

pub fn enqueue_marker(queue: cl_command_queue, event: Out<cl_event>) -> Result<()> {
    let enqueue = Enqueue::new(queue, 0, In::null(), event)?;
    ensure!(!event.is_null(), CL_INVALID_VALUE, "event", "it is null")?;
    enqueue.submit(CL_COMMAND_MARKER, CommandBody::Marker)
}

pub fn enqueue_barrier(queue: cl_command_queue) -> Result<()> {
    enqueue_barrier_with_wait_list(queue, 0, In::null(), Out::null())
}

pub fn enqueue_wait_for_events(
    queue: cl_command_queue,
    count: cl_uint,
    waits: In<cl_event>,
) -> Result<()> {
    // This call has its own codes for a bad list.
    Queue::lookup(queue)?;
    lookup_events(count, waits)?;
    enqueue_barrier_with_wait_list(queue, count, waits, Out::null())
}
