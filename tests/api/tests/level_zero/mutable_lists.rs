//! Changing the commands of a closed list.

use crate::{ADD, rig_for_1_17};
use std::ffi::c_void;
use zeolite_tests::*;

const INVALID: ze_result_t = ZE_RESULT_ERROR_INVALID_ARGUMENT;

fn mutable_list(rig: &Rig) -> ze_command_list_handle_t {
    let mut mutable =
        typed!(ze_mutable_command_list_exp_desc_t, ZE_STRUCTURE_TYPE_MUTABLE_COMMAND_LIST_EXP_DESC);
    let desc = typed!(ze_command_list_desc_t, ZE_STRUCTURE_TYPE_COMMAND_LIST_DESC, pNext: chain(&mut mutable));
    get!(zeCommandListCreate(rig.context, rig.device, &desc))
}

fn id_desc(flags: u32) -> ze_mutable_command_id_exp_desc_t {
    typed!(ze_mutable_command_id_exp_desc_t, ZE_STRUCTURE_TYPE_MUTABLE_COMMAND_ID_EXP_DESC, flags: flags)
}

fn argument<T>(
    id: u64,
    index: u32,
    value: &T,
    next: *mut c_void,
) -> ze_mutable_kernel_argument_exp_desc_t {
    typed!(ze_mutable_kernel_argument_exp_desc_t, ZE_STRUCTURE_TYPE_MUTABLE_KERNEL_ARGUMENT_EXP_DESC, pNext: next, commandId: id, argIndex: index, argSize: size_of::<T>(), pArgValue: std::ptr::from_ref(value).cast())
}

fn update<T>(list: ze_command_list_handle_t, changes: &mut T) -> ze_result_t {
    let desc = typed!(ze_mutable_commands_exp_desc_t, ZE_STRUCTURE_TYPE_MUTABLE_COMMANDS_EXP_DESC, pNext: chain(changes));
    ze!(zeCommandListUpdateMutableCommandsExp(list, &desc))
}

fn close_and_run(rig: &Rig, mut list: ze_command_list_handle_t) {
    check!(zeCommandListClose(list));
    check!(zeCommandQueueExecuteCommandLists(
        rig.queue(ZE_COMMAND_QUEUE_MODE_SYNCHRONOUS),
        1,
        &mut list,
        null_mut()
    ));
}

#[test]
fn arguments_and_shape_change_for_one_command_alone() {
    let Some(rig) = rig_for_1_17() else { return };
    let ([first, second], list) = ([0; 2].map(|zero| rig.buffer([zero; 6])), mutable_list(&rig));
    let add = rig.kernel(ADD).argument(0, first.pointer()).argument(1, 1);
    add.append(list, [1; 3]);
    let id = get!(zeCommandListGetNextCommandIdExp(list, &id_desc(0)));
    add.append(list, [2, 1, 1]);
    check!(zeKernelDestroy(add.argument(1, 1000).0));
    close_and_run(&rig, list);
    let clone = get!(zeCommandListCreateCloneExp(list));

    let (counts, pointer) = (groups([2, 1, 1]), second.pointer());
    let mut offset = typed!(ze_mutable_global_offset_exp_desc_t, ZE_STRUCTURE_TYPE_MUTABLE_GLOBAL_OFFSET_EXP_DESC, commandId: id, offsetX: 1);
    let mut size = typed!(ze_mutable_group_size_exp_desc_t, ZE_STRUCTURE_TYPE_MUTABLE_GROUP_SIZE_EXP_DESC, pNext: chain(&mut offset), commandId: id, groupSizeX: 2, groupSizeY: 1, groupSizeZ: 1);
    let mut count = typed!(ze_mutable_group_count_exp_desc_t, ZE_STRUCTURE_TYPE_MUTABLE_GROUP_COUNT_EXP_DESC, pNext: chain(&mut size), commandId: id, pGroupCount: &counts);
    assert_eq!(update(list, &mut argument(id, 0, &pointer, chain(&mut count))), ZE_RESULT_SUCCESS);
    check!(zeCommandQueueExecuteCommandLists(rig.queue(0), 1, &mut { list }, null_mut()) => INVALID);
    close_and_run(&rig, list);
    close_and_run(&rig, clone);
    assert_eq!((&first[..], &second[..]), (&[5, 2, 0, 0, 0, 0][..], &[0, 1, 1, 1, 1, 0][..]));
}

/// The first code may assume that the two pointers differ.
#[test]
fn an_update_chooses_code_anew() {
    let Some(rig) = rig_for_1_17() else { return };
    let ([a, b], list) = ([1; 2].map(|one| rig.buffer([one])), mutable_list(&rig));
    let kernel =
        rig.kernel("kernel void t(global int *a, global int *b) { *a = 2; *b += 3; *a *= 10; }");
    let id = get!(zeCommandListGetNextCommandIdExp(
        list,
        &id_desc(ZE_MUTABLE_COMMAND_EXP_FLAG_KERNEL_ARGUMENTS)
    ));
    check!(zeCommandListAppendBarrier(list, null_mut(), 0, null_mut()));
    kernel.argument(0, a.pointer()).argument(1, b.pointer()).append(list, [1; 3]);
    close_and_run(&rig, list);
    assert_eq!(update(list, &mut argument(id, 1, &a.pointer(), null_mut())), ZE_RESULT_SUCCESS);
    close_and_run(&rig, list);
    assert_eq!((a[0], b[0]), (50, 4));
}

#[test]
fn a_command_switches_among_its_kernels() {
    let Some(rig) = rig_for_1_17() else { return };
    let (data, list) = (rig.buffer([1]), mutable_list(&rig));
    let [add, scale, stranger] = [ADD, "kernel void t(long by, global int *p) { *p *= by; }", ADD]
        .map(|source| rig.kernel(source));
    let flags = ZE_MUTABLE_COMMAND_EXP_FLAG_KERNEL_INSTRUCTION
        | ZE_MUTABLE_COMMAND_EXP_FLAG_KERNEL_ARGUMENTS;
    let mut id = get!(zeCommandListGetNextCommandIdWithKernelsExp(
        list,
        &id_desc(flags),
        2,
        [add.0, scale.0].as_mut_ptr()
    ));
    add.argument(0, data.pointer()).argument(1, 2).append(list, [1; 3]);
    close_and_run(&rig, list);
    check!(zeCommandListUpdateMutableCommandKernelsExp(list, 1, &mut id, &mut { stranger.0 }) => ZE_RESULT_ERROR_INVALID_KERNEL_HANDLE);
    check!(zeCommandListUpdateMutableCommandKernelsExp(list, 1, &mut id, &mut { scale.0 }));
    let pointer = data.pointer();
    let mut second = argument(id, 1, &pointer, null_mut());
    assert_eq!(update(list, &mut argument(id, 0, &7i64, chain(&mut second))), ZE_RESULT_SUCCESS);
    close_and_run(&rig, list);
    assert_eq!(data[0], 21);
}

#[test]
fn events_change_on_any_command() {
    let Some(rig) = rig_for_1_17() else { return };
    let (data, [never, gate, old, new], mut list) =
        (rig.buffer([0u8; 512]), rig.events(), mutable_list(&rig));
    let id = get!(zeCommandListGetNextCommandIdExp(list, &id_desc(0)));
    check!(zeCommandListAppendMemoryFill(
        list,
        data.pointer(),
        [9u8; 256].as_ptr().cast(),
        256,
        512,
        old,
        2,
        [never; 2].as_mut_ptr()
    ));
    check!(zeCommandListClose(list));
    check!(zeCommandListUpdateMutableCommandWaitEventsExp(list, id, 1, &mut { gate }) => ZE_RESULT_ERROR_INVALID_SIZE);
    check!(zeCommandListUpdateMutableCommandWaitEventsExp(list, id, 2, [gate; 2].as_mut_ptr()));
    check!(zeCommandListUpdateMutableCommandSignalEventExp(list, id, new));
    check!(zeCommandListClose(list));
    check!(zeCommandQueueExecuteCommandLists(rig.queue(0), 1, &mut list, null_mut()));
    check!(zeEventQueryStatus(new) => ZE_RESULT_NOT_READY);
    check!(zeEventHostSignal(gate));
    check!(zeEventHostSynchronize(new, FOREVER));
    check!(zeEventQueryStatus(old) => ZE_RESULT_NOT_READY);
    assert_eq!(data[..], [9; 512]);
    check!(zeEventHostReset(gate));
    check!(zeCommandListUpdateMutableCommandWaitEventsExp(list, id, 0, null_mut()));
    close_and_run(&rig, list);
}

#[test]
fn a_refused_update_changes_nothing() {
    let Some(rig) = rig_for_1_17() else { return };
    let (data, list, plain) = (rig.buffer([0]), mutable_list(&rig), rig.record(drop));
    assert_eq!([1, 0], [list, plain].map(|list| get!(zeCommandListIsMutableExp(list))));
    let id = get!(zeCommandListGetNextCommandIdExp(
        list,
        &id_desc(ZE_MUTABLE_COMMAND_EXP_FLAG_KERNEL_ARGUMENTS)
    ));
    rig.kernel(ADD).argument(0, data.pointer()).argument(1, 1).append(list, [1; 3]);
    check!(zeCommandListClose(list));
    for mut bad in [
        argument(id + 1, 1, &5, null_mut()),
        argument(id, 2, &5, null_mut()),
        argument(id, 0, &5, null_mut()),
    ] {
        assert_eq!(update(list, &mut argument(id, 1, &5, chain(&mut bad))), INVALID);
    }
    check!(zeCommandListUpdateMutableCommandSignalEventExp(list, id, null_mut()) => INVALID);
    [list, plain].into_iter().for_each(
        |list| check!(zeCommandListGetNextCommandIdExp(list, &id_desc(0), &mut 0) => INVALID),
    );
    close_and_run(&rig, list);
    assert_eq!(data[0], 1);
    check!(zeCommandListReset(list));
    assert_eq!(update(list, &mut argument(id, 1, &5, null_mut())), INVALID);
}
