//! Command queues, fences, and command lists as objects.

use super::device::flag;
use super::handle::device_handle;
use super::prelude::*;

/// Any numbers would do: every queue has a stream of its own, whatever its index. Unified Runtime
/// takes a group of one for a main copy engine.
fn queue_count(group: QueueGroup) -> u32 {
    match group {
        QueueGroup::Compute => 8,
        QueueGroup::Copy => 1,
    }
}

pub fn zeDeviceGetCommandQueueGroupProperties(
    device: &'static Device,
    count: &mut u32,
    out: OutArray<ze_command_queue_group_properties_t>,
) -> Result {
    let launches = ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COMPUTE
        | ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COOPERATIVE_KERNELS;
    let groups = QueueGroup::of(device).iter().map(|&group| ze_command_queue_group_properties_t {
        flags: ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COPY
            | flag(launches, group == QueueGroup::Compute),
        maxMemoryFillPatternSize: match group {
            QueueGroup::Compute => usize::MAX,
            // Longer ones work, but clients size their buffers by this.
            QueueGroup::Copy => zeolite_hal::MAX_PATTERN_BYTES,
        },
        numQueues: queue_count(group),
        ..Default::default()
    });
    out.answer_properties(count, &groups.collect::<Vec<_>>());
    Ok(())
}

fn find_group(context: &Context, device: &Device, ordinal: u32) -> Result<QueueGroup> {
    context.check_has(device).of("hDevice")?;
    let group = QueueGroup::of(device).get(ordinal as usize).copied();
    group.ok_or(Error::Invalid("the device has no such queue group")).of("desc->ordinal")
}

fn new_queue(
    context: Arc<Context>,
    device: &'static Device,
    desc: &Descriptor<ze_command_queue_desc_t>,
) -> Result<CommandQueue> {
    check_flags(desc.flags, ZE_COMMAND_QUEUE_FLAG_COPY_OFFLOAD_HINT).of("desc->flags")?;
    check_enum(desc.mode, ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS).of("desc->mode")?;
    check_enum(desc.priority, ZE_COMMAND_QUEUE_PRIORITY_PRIORITY_HIGH).of("desc->priority")?;
    let group = find_group(&context, device, desc.ordinal)?;
    ensure(
        desc.index < queue_count(group),
        ZE_RESULT_ERROR_INVALID_ARGUMENT,
        "the group has no such queue",
    )
    .of("desc->index")?;
    let synchronous = desc.mode == ZE_COMMAND_QUEUE_MODE_SYNCHRONOUS;
    let priority = match desc.priority {
        ZE_COMMAND_QUEUE_PRIORITY_PRIORITY_LOW => Priority::Low,
        ZE_COMMAND_QUEUE_PRIORITY_PRIORITY_HIGH => Priority::High,
        _ => Priority::Normal,
    };
    let (index, flags, mode) = (desc.index, desc.flags, desc.mode);
    let options = QueueOptions { group, index, flags, mode, synchronous, priority };
    let units = desc.extension::<ze_zeolite_compute_units_desc_t>();
    let units = units.map(|own| own.first as usize..own.first as usize + own.count as usize);
    CommandQueue::new(context, device, options, units).of("desc->pNext")
}

fn priority(queue: &CommandQueue) -> ze_command_queue_priority_t {
    match queue.options.priority {
        Priority::Low => ZE_COMMAND_QUEUE_PRIORITY_PRIORITY_LOW,
        Priority::Normal => ZE_COMMAND_QUEUE_PRIORITY_NORMAL,
        Priority::High => ZE_COMMAND_QUEUE_PRIORITY_PRIORITY_HIGH,
    }
}

pub fn zeCommandQueueCreate(
    context: Arc<Context>,
    device: &'static Device,
    desc: Descriptor<ze_command_queue_desc_t>,
    out: &mut Handle<CommandQueue>,
) -> Result {
    *out = new_queue(context, device, &desc)?.publish()?;
    Ok(())
}

pub fn zeCommandQueueDestroy(queue: Handle<CommandQueue>) -> Result {
    CommandQueue::destroy(queue).map(drop)
}

fn find_lists(count: u32, lists: &Array<Handle<CommandList>>) -> Result<Vec<Arc<CommandList>>> {
    let lists = lists.required(count as usize).of("phCommandLists")?;
    ensure(count != 0, ZE_RESULT_ERROR_INVALID_SIZE, "there are no command lists")
        .of("numCommandLists")?;
    CommandList::find_all(Ok(lists), "phCommandLists")
}

pub fn zeCommandQueueExecuteCommandLists(
    queue: Arc<CommandQueue>,
    count: u32,
    lists: Array<Handle<CommandList>>,
    fence: Option<Arc<Fence>>,
) -> Result {
    let lists = find_lists(count, &lists)?;
    if let Some(fence) = &fence {
        let is_own = Arc::ptr_eq(&fence.queue, &queue);
        ensure(
            is_own,
            ZE_RESULT_ERROR_INVALID_SYNCHRONIZATION_OBJECT,
            "the fence is another queue's",
        )
        .of("hFence")?;
        fence.event.reset();
    }
    queue.execute(&lists, fence.map(|fence| fence.event.clone())).of("phCommandLists")
}

pub fn zeCommandQueueSynchronize(queue: Arc<CommandQueue>, timeout: u64) -> Result {
    Ok(queue.synchronize(Deadline::after(timeout))?)
}

pub fn zeCommandQueueGetOrdinal(queue: Arc<CommandQueue>, out: &mut u32) -> Result {
    *out = queue.options.group as u32;
    Ok(())
}

pub fn zeCommandQueueGetIndex(queue: Arc<CommandQueue>, out: &mut u32) -> Result {
    *out = queue.options.index;
    Ok(())
}

pub fn zeCommandQueueGetFlags(
    queue: Arc<CommandQueue>,
    out: &mut ze_command_queue_flags_t,
) -> Result {
    *out = queue.options.flags;
    Ok(())
}

pub fn zeCommandQueueGetMode(
    queue: Arc<CommandQueue>,
    out: &mut ze_command_queue_mode_t,
) -> Result {
    *out = queue.options.mode;
    Ok(())
}

pub fn zeCommandQueueGetPriority(
    queue: Arc<CommandQueue>,
    out: &mut ze_command_queue_priority_t,
) -> Result {
    *out = priority(&queue);
    Ok(())
}

pub fn zeFenceCreate(
    queue: Arc<CommandQueue>,
    desc: &ze_fence_desc_t,
    out: &mut Handle<Fence>,
) -> Result {
    check_flags(desc.flags, ZE_FENCE_FLAG_SIGNALED).of("desc->flags")?;
    let fence = Fence::new(queue)?;
    if desc.flags == ZE_FENCE_FLAG_SIGNALED {
        fence.event.signal();
    }
    *out = fence.publish()?;
    Ok(())
}

pub fn zeFenceDestroy(fence: Handle<Fence>) -> Result {
    Fence::destroy(fence).map(drop)
}

pub fn zeFenceHostSynchronize(fence: Arc<Fence>, timeout: u64) -> Result {
    Ok(fence.event.wait(Deadline::after(timeout))?)
}

pub fn zeFenceQueryStatus(fence: Arc<Fence>) -> Result {
    zeFenceHostSynchronize(fence, 0)
}

pub fn zeFenceReset(fence: Arc<Fence>) -> Result {
    fence.event.reset();
    Ok(())
}

pub fn zeCommandListCreate(
    context: Arc<Context>,
    device: &'static Device,
    desc: Descriptor<ze_command_list_desc_t>,
    out: &mut Handle<CommandList>,
) -> Result {
    check_flags(desc.flags, ZE_COMMAND_LIST_FLAG_COPY_OFFLOAD_HINT).of("desc->flags")?;
    let group = find_group(&context, device, desc.commandQueueGroupOrdinal)?;
    let mutable = desc.extension::<ze_mutable_command_list_exp_desc_t>();
    let flags = mutable.map_or(0, |mutable| mutable.flags);
    check_flags(flags, ZE_MUTABLE_COMMAND_LIST_EXP_FLAG_RESERVED).of("desc->pNext")?;
    *out = CommandList::regular(context, device, group, desc.flags, mutable.is_some()).publish()?;
    Ok(())
}

pub fn zeCommandListCreateImmediate(
    context: Arc<Context>,
    device: &'static Device,
    desc: Descriptor<ze_command_queue_desc_t>,
    out: &mut Handle<CommandList>,
) -> Result {
    let has = |queue_flag| desc.flags & queue_flag != 0;
    let flags = flag(ZE_COMMAND_LIST_FLAG_EXPLICIT_ONLY, has(ZE_COMMAND_QUEUE_FLAG_EXPLICIT_ONLY))
        | flag(ZE_COMMAND_LIST_FLAG_IN_ORDER, has(ZE_COMMAND_QUEUE_FLAG_IN_ORDER))
        | flag(
            ZE_COMMAND_LIST_FLAG_COPY_OFFLOAD_HINT,
            has(ZE_COMMAND_QUEUE_FLAG_COPY_OFFLOAD_HINT),
        );
    *out = CommandList::immediate(new_queue(context, device, &desc)?, flags).publish()?;
    Ok(())
}

pub fn zeCommandListCreateCloneExp(
    list: Arc<CommandList>,
    out: &mut Handle<CommandList>,
) -> Result {
    *out = list.duplicate().of("hCommandList")?.publish()?;
    Ok(())
}

/// Clients free their own memory next, and rely on an immediate list being done with it.
pub fn zeCommandListDestroy(list: Handle<CommandList>) -> Result {
    let list = CommandList::destroy(list)?;
    // A capture ends with the list that began it.
    let _ = list.end_capture();
    if let Ok(queue) = list.queue() {
        queue.wait_for_running();
    }
    Ok(())
}

pub fn zeCommandListClose(list: Arc<CommandList>) -> Result {
    list.close().of("hCommandList")
}

pub fn zeCommandListReset(list: Arc<CommandList>) -> Result {
    list.reset();
    Ok(())
}

pub fn zeCommandListHostSynchronize(list: Arc<CommandList>, timeout: u64) -> Result {
    Ok(list.synchronize(Deadline::after(timeout))?)
}

pub fn zeCommandListImmediateAppendCommandListsExp(
    list: Arc<CommandList>,
    count: u32,
    lists: Array<Handle<CommandList>>,
    signal: Option<Arc<Event>>,
    wait_count: u32,
    waits: Array<Handle<Event>>,
) -> Result {
    let waits = Event::find_all(waits.counted(wait_count), "phWaitEvents")?;
    list.append_lists(&find_lists(count, &lists)?, waits, signal).of("phCommandLists")
}

pub fn zeCommandListImmediateAppendCommandListsWithParameters(
    list: Arc<CommandList>,
    count: u32,
    lists: Array<Handle<CommandList>>,
    chain: Chain,
    signal: Option<Arc<Event>>,
    wait_count: u32,
    waits: Array<Handle<Event>>,
) -> Result {
    chain.check_is_empty()?;
    zeCommandListImmediateAppendCommandListsExp(list, count, lists, signal, wait_count, waits)
}

pub fn zeCommandListGetDeviceHandle(
    list: Arc<CommandList>,
    out: &mut ze_device_handle_t,
) -> Result {
    *out = device_handle(list.device);
    Ok(())
}

pub fn zeCommandListGetContextHandle(list: Arc<CommandList>, out: &mut Handle<Context>) -> Result {
    *out = list.context.handle().of("hCommandList")?;
    Ok(())
}

pub fn zeCommandListGetOrdinal(list: Arc<CommandList>, out: &mut u32) -> Result {
    *out = list.group as u32;
    Ok(())
}

pub fn zeCommandListImmediateGetIndex(list: Arc<CommandList>, out: &mut u32) -> Result {
    *out = list.queue()?.options.index;
    Ok(())
}

pub fn zeCommandListGetFlags(list: Arc<CommandList>, out: &mut ze_command_list_flags_t) -> Result {
    *out = list.flags;
    Ok(())
}

pub fn zeCommandListImmediateGetFlags(
    list: Arc<CommandList>,
    out: &mut ze_command_queue_flags_t,
) -> Result {
    *out = list.queue()?.options.flags;
    Ok(())
}

pub fn zeCommandListImmediateGetMode(
    list: Arc<CommandList>,
    out: &mut ze_command_queue_mode_t,
) -> Result {
    *out = list.queue()?.options.mode;
    Ok(())
}

pub fn zeCommandListImmediateGetPriority(
    list: Arc<CommandList>,
    out: &mut ze_command_queue_priority_t,
) -> Result {
    *out = priority(list.queue()?);
    Ok(())
}

pub fn zeCommandListIsImmediate(list: Arc<CommandList>, out: &mut ze_bool_t) -> Result {
    *out = list.queue().is_ok().into();
    Ok(())
}
