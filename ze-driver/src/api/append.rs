//! Appending commands other than launches to a list.

use super::event::check_has_timestamps;
use super::prelude::*;
use zeolite_hal::{Advice, Operation, Pitched, Transfer};

pub type List = Arc<CommandList>;
pub type Signal = Option<Arc<Event>>;
pub type EventArray = Array<Handle<Event>>;

pub fn append(
    list: &List,
    action: Action,
    signal: Signal,
    count: u32,
    waits: EventArray,
) -> Result {
    let waits = Event::find_all(waits.counted(count), "phWaitEvents")?;
    Ok(list.append(Command { waits, action, signal })?)
}

/// Commands run in order anyway.
pub fn zeCommandListAppendBarrier(
    list: List,
    signal: Signal,
    count: u32,
    waits: EventArray,
) -> Result {
    append(&list, Action::NOTHING, signal, count, waits)
}

pub fn zeCommandListAppendMemoryRangesBarrier(
    list: List,
    _: u32,
    _sizes: Address,
    _ranges: Address,
    signal: Signal,
    count: u32,
    waits: EventArray,
) -> Result {
    append(&list, Action::NOTHING, signal, count, waits)
}

pub fn zeCommandListAppendSignalEvent(list: List, event: Arc<Event>) -> Result {
    Ok(list.append(Command { signal: Some(event), ..Action::NOTHING.into() })?)
}

pub fn zeCommandListAppendWaitOnEvents(list: List, count: u32, waits: EventArray) -> Result {
    // Unified Runtime passes null with a count of zero, and Intel's driver allows it.
    if count > 0 {
        waits.required(count as usize).of("phEvents")?;
    }
    append(&list, Action::NOTHING, None, count, waits)
}

pub fn zeCommandListAppendEventReset(list: List, event: Arc<Event>) -> Result {
    event.check_is_ordinary().of("hEvent")?;
    Ok(list.append(Action::ResetEvent(event).into())?)
}

pub fn zeCommandListAppendWriteGlobalTimestamp(
    list: List,
    Address(to): Address,
    signal: Signal,
    count: u32,
    waits: EventArray,
) -> Result {
    append(&list, Action::WriteTimestamp(to), signal, count, waits)
}

pub fn zeCommandListAppendQueryKernelTimestamps(
    list: List,
    event_count: u32,
    events: EventArray,
    Address(to): Address,
    offsets: Array<usize>,
    signal: Signal,
    count: u32,
    waits: EventArray,
) -> Result {
    let events = Event::find_all(events.required(event_count as usize), "phEvents")?;
    events.iter().try_for_each(|event| check_has_timestamps(event))?;
    let offsets = offsets.optional(events.len());
    let offset =
        |i| offsets.map_or(i * size_of::<ze_kernel_timestamp_result_t>(), |given| given[i]);
    let copies =
        events.into_iter().enumerate().map(|(i, event)| (event, to.wrapping_add(offset(i) as u64)));
    append(&list, Action::CopyTimestamps(copies.collect()), signal, count, waits)
}

/// `source` is the context that the memory to be read belongs to.
pub fn copy(list: &CommandList, source: &Context, transfer: Transfer) -> Action {
    let owner =
        |context: &Context, place: Pitched| context.foreign_owner(list.device, place.address);
    // A GPU may keep a second copy of what is written, so it reads another's memory itself.
    let reader = |owner| if list.device.info.memory.is_host { owner } else { list.device };
    match owner(&list.context, transfer.to).or_else(|| owner(source, transfer.from).map(reader)) {
        _ if transfer.extent.contains(&0) || transfer.to == transfer.from => Action::NOTHING,
        Some(owner) => Action::ForeignCopy(owner, transfer),
        None => Action::Device(Operation::Copy(transfer)),
    }
}

pub fn zeCommandListAppendMemoryCopy(
    list: List,
    Address(to): Address,
    Address(from): Address,
    size: usize,
    signal: Signal,
    count: u32,
    waits: EventArray,
) -> Result {
    let action = copy(&list, &list.context, Transfer::linear(to, from, size as u64));
    append(&list, action, signal, count, waits)
}

pub fn zeCommandListAppendMemoryCopyWithParameters(
    list: List,
    to: Address,
    from: Address,
    size: usize,
    chain: Chain,
    signal: Signal,
    count: u32,
    waits: EventArray,
) -> Result {
    chain.check_is_empty()?;
    zeCommandListAppendMemoryCopy(list, to, from, size, signal, count, waits)
}

pub fn zeCommandListAppendMemoryCopyFromContext(
    list: List,
    Address(to): Address,
    source: Arc<Context>,
    Address(from): Address,
    size: usize,
    signal: Signal,
    count: u32,
    waits: EventArray,
) -> Result {
    let action = copy(&list, &source, Transfer::linear(to, from, size as u64));
    append(&list, action, signal, count, waits)
}

/// A region's extent, and its place in the array at `base`.
fn locate(
    base: Address,
    region: &ze_copy_region_t,
    row_pitch: u32,
    slice_pitch: u32,
) -> ([u64; 3], Pitched) {
    // A depth of zero marks a flat region, whose slice pitch is to be ignored.
    let slice_pitch = if region.depth == 0 { 0 } else { u64::from(slice_pitch) };
    let row_pitch = u64::from(row_pitch);
    let [x, y, z] = [region.originX, region.originY, region.originZ].map(u64::from);
    let address = [x, y * row_pitch, z * slice_pitch].into_iter().fold(base.0, u64::wrapping_add);
    let extent = [region.width, region.height, region.depth.max(1)].map(u64::from);
    (extent, Pitched { address, row_pitch, slice_pitch })
}

pub fn zeCommandListAppendMemoryCopyRegion(
    list: List,
    to: Address,
    to_region: &ze_copy_region_t,
    to_row: u32,
    to_slice: u32,
    from: Address,
    from_region: &ze_copy_region_t,
    from_row: u32,
    from_slice: u32,
    signal: Signal,
    count: u32,
    waits: EventArray,
) -> Result {
    let (extent, to) = locate(to, to_region, to_row, to_slice);
    let (from_extent, from) = locate(from, from_region, from_row, from_slice);
    ensure(extent == from_extent, ZE_RESULT_ERROR_INVALID_ARGUMENT, "the regions differ in size")
        .of("srcRegion")?;
    let transfer = Transfer { to, from, extent };
    ensure(!overlaps(&transfer), ZE_RESULT_ERROR_OVERLAPPING_REGIONS, "the regions overlap")
        .of("dstRegion")?;
    append(&list, copy(&list, &list.context, transfer), signal, count, waits)
}

/// Whether a row that is read shares a byte with one that is written.
pub fn overlaps(transfer: &Transfer) -> bool {
    let Transfer { to, from, extent: [width, rows, slices] } = *transfer;
    if transfer.extent.contains(&0) {
        return false;
    }
    let end = |place: Pitched| {
        let spans = [width, (rows - 1) * place.row_pitch, (slices - 1) * place.slice_pitch];
        spans.into_iter().fold(place.address, u64::saturating_add)
    };
    if end(to) <= from.address || end(from) <= to.address {
        return false;
    }
    // The row of `to` that starts last before the end of a row of `from` is the only one to check.
    (0..transfer.row_count()).any(|row| {
        let start = transfer.row(row).1;
        (start + width - 1).checked_sub(to.address).is_some_and(|last| {
            let slice =
                last.checked_div(to.slice_pitch).unwrap_or(0).min(slices - 1) * to.slice_pitch;
            let row =
                (last - slice).checked_div(to.row_pitch).unwrap_or(0).min(rows - 1) * to.row_pitch;
            to.address + slice + row + width > start
        })
    })
}

pub fn zeCommandListAppendMemoryFill(
    list: List,
    Address(to): Address,
    pattern: Array<u8>,
    pattern_size: usize,
    size: usize,
    signal: Signal,
    count: u32,
    waits: EventArray,
) -> Result {
    // A fill that is shorter than its pattern needs only the start of it.
    let needed =
        size.checked_next_power_of_two().ok_or(Error::Invalid("it is too large")).of("size")?;
    let pattern = pattern.required(pattern_size.min(needed)).of("pattern")?;
    ensure(
        pattern_size.is_power_of_two(),
        ZE_RESULT_ERROR_INVALID_SIZE,
        "a pattern's size is a power of two",
    )
    .of("pattern_size")?;
    let is_reachable = list.context.foreign_owner(list.device, to).is_none();
    ensure(is_reachable, ZE_RESULT_ERROR_INVALID_ARGUMENT, "the memory is another device's")
        .of("ptr")?;
    let waits = Event::find_all(waits.counted(count), "phWaitEvents")?;
    let actions = fill::operations(to, size as u64, pattern).map(Action::Device);
    Ok(list.append_all(actions, waits, signal)?)
}

pub fn zeCommandListAppendMemoryFillWithParameters(
    list: List,
    to: Address,
    pattern: Array<u8>,
    pattern_size: usize,
    size: usize,
    chain: Chain,
    signal: Signal,
    count: u32,
    waits: EventArray,
) -> Result {
    chain.check_is_empty()?;
    let is_whole = size.is_multiple_of(pattern_size);
    ensure(is_whole, ZE_RESULT_ERROR_INVALID_SIZE, "it is no multiple of the pattern's size")
        .of("size")?;
    zeCommandListAppendMemoryFill(list, to, pattern, pattern_size, size, signal, count, waits)
}

pub fn zeCommandListAppendHostFunction(
    list: List,
    Callback(function): Callback,
    data: *mut c_void,
    chain: Chain,
    signal: Signal,
    count: u32,
    waits: EventArray,
) -> Result {
    chain.check_is_empty()?;
    append(&list, Action::HostFunction(HostFunction::new(function, data)?), signal, count, waits)
}

pub fn zeCommandListAppendMemoryPrefetch(list: List, Address(at): Address, size: usize) -> Result {
    let prefetch = list.context.find(at).and_then(|it| it.prefetch(list.device, at, size as u64));
    Ok(prefetch.map_or(Ok(()), |operation| list.append(Action::Device(operation).into()))?)
}

/// Advice changes no result, so it takes effect at once. Unknown values pass: Unified Runtime gives
/// its own flags here, and after an error would never signal its event.
pub fn zeCommandListAppendMemAdvise(
    list: List,
    device: &'static Device,
    Address(at): Address,
    size: usize,
    advice: ze_memory_advice_t,
) -> Result {
    let advice = match advice {
        ZE_MEMORY_ADVICE_SET_READ_MOSTLY => Advice::ReadMostly(true),
        ZE_MEMORY_ADVICE_CLEAR_READ_MOSTLY => Advice::ReadMostly(false),
        ZE_MEMORY_ADVICE_SET_PREFERRED_LOCATION => Advice::PreferDevice,
        ZE_MEMORY_ADVICE_SET_SYSTEM_MEMORY_PREFERRED_LOCATION => Advice::PreferHost,
        ZE_MEMORY_ADVICE_CLEAR_PREFERRED_LOCATION
        | ZE_MEMORY_ADVICE_CLEAR_SYSTEM_MEMORY_PREFERRED_LOCATION => Advice::PreferNeither,
        _ => return Ok(()),
    };
    Ok(list.context.find(at).map_or(Ok(()), |it| it.advise(device, at, size as u64, advice))?)
}
