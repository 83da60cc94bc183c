//! Mutable command lists.

use super::append::{EventArray, List, Signal};
use super::entry::FromC;
use super::kernel::set_argument;
use super::launch::{check_launch, counts};
use super::prelude::*;

const MUTATIONS: [(ze_mutable_command_exp_flags_t, Mutation); 7] = [
    (ZE_MUTABLE_COMMAND_EXP_FLAG_KERNEL_ARGUMENTS, Mutation::Arguments),
    (ZE_MUTABLE_COMMAND_EXP_FLAG_GROUP_COUNT, Mutation::GroupCount),
    (ZE_MUTABLE_COMMAND_EXP_FLAG_GROUP_SIZE, Mutation::GroupSize),
    (ZE_MUTABLE_COMMAND_EXP_FLAG_GLOBAL_OFFSET, Mutation::Offset),
    (ZE_MUTABLE_COMMAND_EXP_FLAG_SIGNAL_EVENT, Mutation::Signal),
    (ZE_MUTABLE_COMMAND_EXP_FLAG_WAIT_EVENTS, Mutation::Waits),
    (ZE_MUTABLE_COMMAND_EXP_FLAG_KERNEL_INSTRUCTION, Mutation::Kernel),
];

pub fn supported_flags() -> ze_mutable_command_exp_flags_t {
    MUTATIONS.iter().map(|(flag, _)| flag).sum()
}

pub fn zeCommandListIsMutableExp(list: List, out: &mut ze_bool_t) -> Result {
    *out = list.mutable_recording().is_ok().into();
    Ok(())
}

fn next_id(list: &CommandList, flags: u32, kernels: Vec<Arc<Kernel>>) -> Result<u64> {
    check_flags(flags, ZE_MUTABLE_COMMAND_EXP_FLAG_GRAPH_ARGUMENTS).of("desc->flags")?;
    if flags & !supported_flags() != 0 {
        let text = "only the graphs of an NPU have arguments";
        return Err(ApiError::new(ZE_RESULT_ERROR_UNSUPPORTED_ENUMERATION, text).of("desc->flags"));
    }
    kernels.iter().try_for_each(|kernel| check_launch(list, kernel))?;
    let flags = if flags == 0 { !ZE_MUTABLE_COMMAND_EXP_FLAG_KERNEL_INSTRUCTION } else { flags };
    let allowed = MUTATIONS.iter().filter(|(flag, _)| flags & flag != 0).map(|&(_, kind)| kind);
    Ok(list.mutable_recording()?.next_id(&allowed.collect::<Vec<_>>(), kernels)?)
}

pub fn zeCommandListGetNextCommandIdExp(
    list: List,
    desc: &ze_mutable_command_id_exp_desc_t,
    out: &mut u64,
) -> Result {
    *out = next_id(&list, desc.flags, Vec::new())?;
    Ok(())
}

pub fn zeCommandListGetNextCommandIdWithKernelsExp(
    list: List,
    desc: &ze_mutable_command_id_exp_desc_t,
    count: u32,
    kernels: Array<Handle<Kernel>>,
    out: &mut u64,
) -> Result {
    *out = next_id(&list, desc.flags, Kernel::find_all(kernels.counted(count), "phKernels")?)?;
    Ok(())
}

pub fn zeCommandListUpdateMutableCommandsExp(
    list: List,
    desc: &ze_mutable_commands_exp_desc_t,
) -> Result {
    ensure(desc.flags == 0, ZE_RESULT_ERROR_INVALID_ARGUMENT, "they are reserved")
        .of("desc->flags")?;
    // SAFETY: the descriptor's chain is as the specification says.
    let chain = unsafe { Chain::from_c(desc.pNext)? };
    let mut recording = list.mutable_recording()?;
    recording
        .edit_launches(|edits| chain.links().try_for_each(|link| apply(edits, link)))
        .of("desc->pNext")
}

fn apply(edits: &mut LaunchEdits, link: Link) -> Result {
    if let Some(new) = link.read::<ze_mutable_kernel_argument_exp_desc_t>() {
        // SAFETY: the value is null, or has the size that is given with it.
        let value = unsafe { Array::from_c(new.pArgValue)? };
        let kernel = &edits.launch(new.commandId, Mutation::Arguments)?.kernel;
        // The specification has one code for every fault of an argument here.
        let invalid = |error| ApiError { code: ZE_RESULT_ERROR_INVALID_ARGUMENT, ..error };
        set_argument(kernel, new.argIndex, new.argSize, value).map_err(invalid)
    } else if let Some(new) = link.read::<ze_mutable_group_count_exp_desc_t>() {
        // SAFETY: the pointer is null, or leads to the counts.
        let groups = unsafe { <&ze_group_count_t>::from_c(new.pGroupCount) }.of("pGroupCount")?;
        Ok(edits.set_group_counts(new.commandId, counts(groups))?)
    } else if let Some(new) = link.read::<ze_mutable_group_size_exp_desc_t>() {
        let kernel = &edits.launch(new.commandId, Mutation::GroupSize)?.kernel;
        Ok(kernel.set_group_size([new.groupSizeX, new.groupSizeY, new.groupSizeZ])?)
    } else if let Some(new) = link.read::<ze_mutable_global_offset_exp_desc_t>() {
        let kernel = &edits.launch(new.commandId, Mutation::Offset)?.kernel;
        kernel.set_offset([new.offsetX, new.offsetY, new.offsetZ].map(u64::from));
        Ok(())
    } else {
        Err(link.unknown(ZE_RESULT_ERROR_INVALID_ARGUMENT))
    }
}

pub fn zeCommandListUpdateMutableCommandKernelsExp(
    list: List,
    count: u32,
    ids: Array<u64>,
    kernels: Array<Handle<Kernel>>,
) -> Result {
    let ids = ids.required(count as usize).of("pCommandId")?;
    let kernels = Kernel::find_all(kernels.required(count as usize), "phKernels")?;
    let mut changes = ids.iter().zip(&kernels);
    let mut recording = list.mutable_recording()?;
    recording
        .edit_launches(|edits| changes.try_for_each(|(&id, new)| edits.set_kernel(id, new)))
        .of("phKernels")
}

pub fn zeCommandListUpdateMutableCommandSignalEventExp(
    list: List,
    id: u64,
    signal: Signal,
) -> Result {
    list.mutable_recording()?.set_signal(id, signal).of("commandId")
}

pub fn zeCommandListUpdateMutableCommandWaitEventsExp(
    list: List,
    id: u64,
    count: u32,
    waits: EventArray,
) -> Result {
    let find =
        |&handle: &Handle<Event>| (!handle.is_null()).then(|| Event::find(handle)).transpose();
    let slots = waits.optional(count as usize).unwrap_or_default().iter().map(find);
    let slots = slots.collect::<Result<_>>().of("phWaitEvents")?;
    list.mutable_recording()?.set_waits(id, slots).of("commandId")
}
