//! Event pools and events.

use super::entry::FromC;
use super::handle::find_device;
use super::prelude::*;

pub fn pool_options(flags: ze_event_pool_flags_t) -> PoolOptions {
    let synchronized = flags & ZE_EVENT_POOL_FLAG_KERNEL_MAPPED_TIMESTAMP != 0;
    let timestamps = synchronized || flags & ZE_EVENT_POOL_FLAG_KERNEL_TIMESTAMP != 0;
    let shared = flags & ZE_EVENT_POOL_FLAG_IPC != 0;
    PoolOptions { flags, timestamps, synchronized, counter_based: false, shared }
}

pub fn zeEventPoolCreate(
    context: Arc<Context>,
    desc: Descriptor<ze_event_pool_desc_t>,
    count: u32,
    devices: Array<ze_device_handle_t>,
    out: &mut Handle<EventPool>,
) -> Result {
    check_flags(desc.flags, ZE_EVENT_POOL_FLAG_KERNEL_MAPPED_TIMESTAMP).of("desc->flags")?;
    ensure(desc.count != 0, ZE_RESULT_ERROR_INVALID_SIZE, "the pool has no events")
        .of("desc->count")?;
    devices
        .counted(count)
        .of("phDevices")?
        .iter()
        .try_for_each(|&device| find_device(device).of("phDevices").map(drop))?;
    let counter_based = desc.extension::<ze_event_pool_counter_based_exp_desc_t>().is_some();
    let options = PoolOptions { counter_based, ..pool_options(desc.flags) };
    *out = EventPool::new(context, desc.count, options, None).of("desc->flags")?.publish()?;
    Ok(())
}

pub fn zeEventPoolDestroy(pool: Handle<EventPool>) -> Result {
    EventPool::destroy(pool).map(drop)
}

pub fn zeEventPoolGetContextHandle(pool: Arc<EventPool>, out: &mut Handle<Context>) -> Result {
    *out = pool.context.handle().of("hEventPool")?;
    Ok(())
}

pub fn zeEventPoolGetFlags(pool: Arc<EventPool>, out: &mut ze_event_pool_flags_t) -> Result {
    *out = pool.options.flags;
    Ok(())
}

pub fn zeEventCreate(
    pool: Arc<EventPool>,
    desc: &ze_event_desc_t,
    out: &mut Handle<Event>,
) -> Result {
    check_flags(desc.signal | desc.wait, ZE_EVENT_SCOPE_FLAG_HOST)
        .of("desc->signal, desc->wait")?;
    *out = Event::new(pool, desc.index, [desc.signal, desc.wait]).of("desc->index")?.publish()?;
    Ok(())
}

/// Such an event has a pool of its own, which the client never sees.
pub fn zeEventCounterBasedCreate(
    context: Arc<Context>,
    device: &'static Device,
    desc: Descriptor<ze_event_counter_based_desc_t>,
    out: &mut Handle<Event>,
) -> Result {
    check_flags(desc.flags, ZE_EVENT_COUNTER_BASED_FLAG_GRAPH_EXTERNAL).of("desc->flags")?;
    check_flags(desc.signal | desc.wait, ZE_EVENT_SCOPE_FLAG_HOST)
        .of("desc->signal, desc->wait")?;
    context.check_has(device).of("hDevice")?;
    if is_driven_from_outside(&desc) {
        return Err(Error::Unsupported("events with an external counter or interrupt"))
            .of("desc->pNext");
    }
    let has = |flag| desc.flags & flag != 0;
    let on_device = has(ZE_EVENT_COUNTER_BASED_FLAG_DEVICE_TIMESTAMP);
    let synchronized = has(ZE_EVENT_COUNTER_BASED_FLAG_HOST_TIMESTAMP);
    if on_device && synchronized {
        return Err(Error::Invalid("an event has device or host timestamps, not both"))
            .of("desc->flags");
    }
    let options = PoolOptions {
        timestamps: on_device || synchronized,
        synchronized,
        counter_based: true,
        shared: has(ZE_EVENT_COUNTER_BASED_FLAG_IPC),
        ..PoolOptions::default()
    };
    let pool = Arc::new(EventPool::new(context, 1, options, None).of("desc->flags")?);
    *out = Event::new(pool, 0, [desc.signal, desc.wait])?.publish()?;
    Ok(())
}

fn is_driven_from_outside(desc: &Descriptor<ze_event_counter_based_desc_t>) -> bool {
    let awaits_interrupt = |mode: ze_event_sync_mode_desc_t| {
        mode.syncModeFlags & ZE_EVENT_SYNC_MODE_FLAG_EXTERNAL_INTERRUPT_WAIT != 0
    };
    desc.extension::<ze_event_counter_based_external_sync_allocation_desc_t>().is_some()
        || desc.extension::<ze_event_counter_based_external_aggregate_storage_desc_t>().is_some()
        || desc.extension().is_some_and(awaits_interrupt)
}

pub fn zeEventDestroy(event: Handle<Event>) -> Result {
    Event::destroy(event).map(drop)
}

pub fn zeEventHostSignal(event: Arc<Event>) -> Result {
    event.check_is_ordinary().of("hEvent")?;
    event.signal();
    Ok(())
}

pub fn zeEventHostReset(event: Arc<Event>) -> Result {
    event.check_is_ordinary().of("hEvent")?;
    event.reset();
    Ok(())
}

pub fn zeEventHostSynchronize(event: Arc<Event>, timeout: u64) -> Result {
    Ok(event.wait(Deadline::after(timeout))?)
}

pub fn zeEventQueryStatus(event: Arc<Event>) -> Result {
    zeEventHostSynchronize(event, 0)
}

pub fn check_has_timestamps(event: &Event) -> Result {
    let code = ZE_RESULT_ERROR_INVALID_SYNCHRONIZATION_OBJECT;
    ensure(
        event.pool.options.timestamps,
        code,
        "the event or its pool was not created for timestamps",
    )
    .of("hEvent")
}

fn timestamps(event: &Event) -> Result<ze_kernel_timestamp_result_t> {
    check_has_timestamps(event)?;
    event.wait(Deadline::after(0))?;
    let span = event.span();
    let times = ze_kernel_timestamp_data_t { kernelStart: span.start, kernelEnd: span.end };
    Ok(ze_kernel_timestamp_result_t { global: times, context: times })
}

pub fn zeEventQueryKernelTimestamp(
    event: Arc<Event>,
    out: &mut ze_kernel_timestamp_result_t,
) -> Result {
    *out = timestamps(&event)?;
    Ok(())
}

pub fn zeEventQueryTimestampsExp(
    event: Arc<Event>,
    _: &'static Device,
    count: &mut u32,
    out: OutArray<ze_kernel_timestamp_result_t>,
) -> Result {
    let times = if *count == 0 { Default::default() } else { timestamps(&event)? };
    out.answer(count, &[times]);
    Ok(())
}

pub fn zeEventQueryKernelTimestampsExt(
    event: Arc<Event>,
    _: &'static Device,
    count: &mut u32,
    results: Option<&mut ze_event_query_kernel_timestamps_results_ext_properties_t>,
) -> Result {
    if let Some(results) = results.filter(|_| *count != 0) {
        let own = timestamps(&event)?;
        let synchronized = event.host_span().map(|span| {
            let times = ze_synchronized_timestamp_data_ext_t {
                kernelStart: span.start,
                kernelEnd: span.end,
            };
            ze_synchronized_timestamp_result_ext_t { global: times, context: times }
        });
        // SAFETY: each buffer is null or has `count` places.
        unsafe {
            OutArray::from_c(results.pKernelTimestampsBuffer)?.fill(1, &[own]);
            OutArray::from_c(results.pSynchronizedTimestampsBuffer)?
                .fill(1, synchronized.as_slice());
        }
    }
    *count = 1;
    Ok(())
}

pub fn zeEventGetEventPool(event: Arc<Event>, out: &mut Handle<EventPool>) -> Result {
    *out = event.pool.handle().of("hEvent")?;
    Ok(())
}

pub fn zeEventGetSignalScope(event: Arc<Event>, out: &mut ze_event_scope_flags_t) -> Result {
    *out = event.scopes[0];
    Ok(())
}

pub fn zeEventGetWaitScope(event: Arc<Event>, out: &mut ze_event_scope_flags_t) -> Result {
    *out = event.scopes[1];
    Ok(())
}
