//! Event pools and events.

use super::entry::FromC;
use super::handle::find_device;
use super::prelude::*;

pub fn pool_options(flags: ze_event_pool_flags_t) -> PoolOptions {
    let synchronized = flags & ZE_EVENT_POOL_FLAG_KERNEL_MAPPED_TIMESTAMP != 0;
    let timestamps = synchronized || flags & ZE_EVENT_POOL_FLAG_KERNEL_TIMESTAMP != 0;
    let shared = flags & ZE_EVENT_POOL_FLAG_IPC != 0;
    PoolOptions { flags, timestamps, synchronized, shared, ..PoolOptions::default() }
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
    let counting = desc.extension::<ze_event_pool_counter_based_exp_desc_t>();
    // The pool's two flags have the values of the event's.
    let counter_flags = counting.map_or(0, |own| own.flags);
    let options = PoolOptions {
        counter_based: counting.is_some(),
        counter_flags,
        ..pool_options(desc.flags)
    };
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

pub fn features(device: &Device) -> ze_device_event_properties_flags_t {
    // The host adds to the storage, which must be the device's memory too.
    let aggregates = ZE_DEVICE_EVENT_PROPERTIES_FLAG_COUNTER_BASED_EXTERNAL_AGGREGATE_STORAGE;
    super::device::flag(aggregates, device.info.memory.is_host)
        | ZE_DEVICE_EVENT_PROPERTIES_FLAG_COUNTER_BASED_IPC
        | ZE_DEVICE_EVENT_PROPERTIES_FLAG_COUNTER_BASED_EXTERNAL_SYNC_ALLOCATION
}

/// Every command signals once.
pub fn zeDeviceGetAggregatedCopyOffloadIncrementValue(_: &'static Device, out: &mut u32) -> Result {
    *out = 1;
    Ok(())
}

pub fn zeDeviceGetCounterBasedEventMaxValue(_: &'static Device, out: &mut u64) -> Result {
    *out = u64::MAX;
    Ok(())
}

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
    let counter = external_counter(&context, device, &desc).of("desc->pNext")?;
    let has = |flag| desc.flags & flag != 0;
    let on_device = has(ZE_EVENT_COUNTER_BASED_FLAG_DEVICE_TIMESTAMP);
    let synchronized = has(ZE_EVENT_COUNTER_BASED_FLAG_HOST_TIMESTAMP);
    if on_device && synchronized {
        return Err(Error::Invalid("an event has device or host timestamps, not both"))
            .of("desc->flags");
    }
    if has(ZE_EVENT_COUNTER_BASED_FLAG_IPC) && (on_device || synchronized) {
        return Err(Error::Invalid("an event with timestamps cannot be shared")).of("desc->flags");
    }
    let options = PoolOptions {
        timestamps: on_device || synchronized,
        synchronized,
        counter_flags: desc.flags,
        is_graph_external: has(ZE_EVENT_COUNTER_BASED_FLAG_GRAPH_EXTERNAL),
        ..PoolOptions::default()
    };
    *out = Event::counter_based(context, options, [desc.signal, desc.wait], counter)?.publish()?;
    Ok(())
}

fn external_counter(
    context: &Context,
    device: &Device,
    desc: &Descriptor<ze_event_counter_based_desc_t>,
) -> crate::core::Result<Option<Counter>> {
    let mode = desc.extension::<ze_event_sync_mode_desc_t>().map_or(0, |mode| mode.syncModeFlags);
    if mode & ZE_EVENT_SYNC_MODE_FLAG_EXTERNAL_INTERRUPT_WAIT != 0 {
        return Err(Error::Unsupported("waiting for an external interrupt"));
    }
    let sync = desc.extension::<ze_event_counter_based_external_sync_allocation_desc_t>();
    let sum = desc.extension::<ze_event_counter_based_external_aggregate_storage_desc_t>();
    let (host, own, value) = match (sync, sum) {
        (None, None) => return Ok(None),
        (Some(_), Some(_)) => {
            return Err(Error::Invalid("an event has one external counter at most"));
        }
        (Some(sync), None) => (sync.hostAddress, sync.deviceAddress, sync.completionValue),
        (None, Some(_)) if !device.info.memory.is_host => {
            return Err(Error::Unsupported("aggregate storage on a GPU"));
        }
        (None, Some(sum)) if sum.incrementValue == 0 => {
            return Err(Error::Invalid("the increment is zero"));
        }
        (None, Some(sum)) => (sum.deviceAddress, sum.deviceAddress, sum.completionValue),
    };
    // SAFETY: the client keeps its counter for as long as it uses the event.
    let mut counter = unsafe { Counter::external(context, host as u64, own as u64, value)? };
    counter.increment = sum.map(|sum| sum.incrementValue);
    Ok(Some(counter))
}

pub fn zeEventCounterBasedGetDeviceAddress(
    event: Arc<Event>,
    value: &mut u64,
    address: &mut u64,
) -> Result {
    let unused = Error::Invalid("no command has been given the event to signal");
    let counter = event.counter().and_then(|counter| counter.ok_or(unused)).of("hEvent")?;
    let unreachable = Error::Unsupported("reading another process's counter on a GPU");
    (*value, *address) = (counter.value, counter.device_address.ok_or(unreachable).of("hEvent")?);
    Ok(())
}

pub fn zeEventGetCounterBasedFlags(
    event: Arc<Event>,
    out: &mut ze_event_counter_based_flags_t,
) -> Result {
    let options = &event.pool.options;
    let lists = ZE_EVENT_COUNTER_BASED_FLAG_IMMEDIATE | ZE_EVENT_COUNTER_BASED_FLAG_NON_IMMEDIATE;
    let has_default = options.counter_based && options.counter_flags & lists == 0;
    *out = options.counter_flags
        | super::device::flag(ZE_EVENT_COUNTER_BASED_FLAG_IMMEDIATE, has_default);
    Ok(())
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
