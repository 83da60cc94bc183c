use crate::ADD;
use zeolite_tests::*;

const ASYNCHRONOUS: ze_command_queue_mode_t = ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS;

#[test]
fn a_list_keeps_the_arguments_of_each_append_and_runs_again() {
    let rig = Rig::default();
    let (data, queue) = (rig.buffer([0; 100]), rig.queue(ASYNCHRONOUS));
    let add = rig.kernel(ADD).argument(0, data.pointer()).group_size([10, 1, 1]);
    let list = rig.record(|list| {
        add.argument(1, 1).append(list, [10, 1, 1]);
        check!(zeCommandListAppendBarrier(list, null_mut(), 0, null_mut()));
        add.argument(1, 100).append(list, [5, 1, 1]);
    });
    add.argument(1, -1);
    let fence = get!(zeFenceCreate(queue, &typed!(ze_fence_desc_t, ZE_STRUCTURE_TYPE_FENCE_DESC)));
    for _ in 0..3 {
        check!(zeFenceQueryStatus(fence) => ZE_RESULT_NOT_READY);
        check!(zeCommandQueueExecuteCommandLists(queue, 2, [list; 2].as_mut_ptr(), fence));
        check!(zeFenceHostSynchronize(fence, FOREVER));
        check!(zeFenceReset(fence));
    }
    assert_eq!(data[..], [[606; 50], [6; 50]].concat());
}

#[test]
fn synchronous_queues_and_lists_finish_before_they_return() {
    let rig = Rig::default();
    let data = rig.buffer(vec![0; 1 << 16]);
    let add = rig.kernel(ADD).argument(0, data.pointer()).argument(1, 1).group_size([64, 1, 1]);
    add.append(rig.immediate_list(ZE_COMMAND_QUEUE_MODE_SYNCHRONOUS), [1 << 10, 1, 1]);
    assert!(data.iter().all(|&value| value == 1));
    let mut list = rig.record(|list| add.append(list, [1 << 10, 1, 1]));
    check!(zeCommandQueueExecuteCommandLists(
        rig.queue(ZE_COMMAND_QUEUE_MODE_SYNCHRONOUS),
        1,
        &mut list,
        null_mut()
    ));
    assert!(data.iter().all(|&value| value == 2));
}

#[test]
fn the_copy_group_copies_and_launches_nothing() {
    let rig = Rig::default();
    let is_integrated = describe(rig.device).0.flags & ZE_DEVICE_PROPERTY_FLAG_INTEGRATED != 0;
    skip_unless!(is_integrated, "a discrete GPU has no copy group");
    let blank = typed!(
        ze_command_queue_group_properties_t,
        ZE_STRUCTURE_TYPE_COMMAND_QUEUE_GROUP_PROPERTIES
    );
    let (mut found, mut count) = ([blank; 3], 3);
    check!(zeDeviceGetCommandQueueGroupProperties(rig.device, &mut count, found.as_mut_ptr()));
    assert_eq!((count, found[1].flags), (2, ZE_COMMAND_QUEUE_GROUP_PROPERTY_FLAG_COPY));
    assert_eq!(found[1].stype, blank.stype);

    let mut desc =
        typed!(ze_command_queue_desc_t, ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC, ordinal: 1);
    let queue = get!(zeCommandQueueCreate(rig.context, rig.device, &desc));
    let copies = typed!(ze_command_list_desc_t, ZE_STRUCTURE_TYPE_COMMAND_LIST_DESC, commandQueueGroupOrdinal: 1);
    let mut list = get!(zeCommandListCreate(rig.context, rig.device, &copies));
    let (from, to, add) = (rig.buffer([7; 4]), rig.buffer([0; 4]), rig.kernel(ADD));
    let (target, source) = (to.pointer(), from.pointer());
    check!(zeCommandListAppendMemoryCopy(list, target, source, 16, null_mut(), 0, null_mut()));
    check!(zeCommandListAppendLaunchKernel(list, add.0, &groups([1; 3]), null_mut(), 0, null_mut()) => ZE_RESULT_ERROR_INVALID_COMMAND_LIST_TYPE);
    check!(zeCommandListClose(list));
    check!(zeCommandQueueExecuteCommandLists(queue, 1, &mut list, null_mut()));
    check!(zeCommandQueueSynchronize(queue, FOREVER));
    assert_eq!(to[..], [7; 4]);

    let mut computes = rig.record(|_| {});
    check!(zeCommandQueueExecuteCommandLists(queue, 1, &mut computes, null_mut()) => ZE_RESULT_ERROR_INVALID_COMMAND_LIST_TYPE);
    desc.ordinal = 2;
    check!(zeCommandQueueCreate(rig.context, rig.device, &desc, &mut null_mut()) => ZE_RESULT_ERROR_INVALID_ARGUMENT);
}

#[test]
fn the_hint_to_offload_copies_is_accepted() {
    skip_unless!(!is_validated(), "an old validation layer refuses flags that it does not know");
    let rig = Rig::default();
    let desc = typed!(ze_command_queue_desc_t, ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC, flags: ZE_COMMAND_QUEUE_FLAG_COPY_OFFLOAD_HINT);
    check!(zeCommandListDestroy(get!(zeCommandListCreateImmediate(
        rig.context,
        rig.device,
        &desc
    ))));
    let desc = typed!(ze_command_list_desc_t, ZE_STRUCTURE_TYPE_COMMAND_LIST_DESC, flags: ZE_COMMAND_LIST_FLAG_COPY_OFFLOAD_HINT);
    check!(zeCommandListDestroy(get!(zeCommandListCreate(rig.context, rig.device, &desc))));
}

#[test]
fn work_finishes_with_no_further_call() {
    let rig = Rig::default();
    let (data, [mut first]) = (rig.buffer(vec![0; 1 << 16]), rig.events());
    let add = rig.kernel(ADD).argument(0, data.pointer()).argument(1, 1).group_size([64, 1, 1]);
    add.append_with(
        rig.immediate_list(ASYNCHRONOUS),
        [1 << 10, 1, 1],
        null_mut(),
        std::slice::from_mut(&mut first),
    );
    add.append_with(rig.immediate_list(ASYNCHRONOUS), [1 << 10, 1, 1], first, &mut []);
    while data.iter().any(|&value| value != 2) {
        std::thread::yield_now();
    }
}

#[test]
fn blocked_queues_hold_up_no_other() {
    let rig = Rig::default();
    let (data, [mut gate]) = (rig.buffer([0; 101]), rig.events());
    let add = rig.kernel(ADD).argument(1, 1);
    let element = |index: usize| data.pointer().wrapping_byte_add(4 * index);
    let block = |index| {
        let queue = rig.queue(ASYNCHRONOUS);
        let mut list = rig.record(|list| {
            check!(zeCommandListAppendWaitOnEvents(list, 1, &mut gate));
            add.argument(0, element(index)).append(list, [1; 3]);
        });
        check!(zeCommandQueueExecuteCommandLists(queue, 1, &mut list, null_mut()));
        queue
    };
    let blocked: Vec<_> = (0..100).map(block).collect();
    rig.launch(add.argument(0, element(100)), 1, 1);
    check!(zeCommandQueueSynchronize(blocked[0], 1_000_000) => ZE_RESULT_NOT_READY);
    assert_eq!(data[..], [&[0; 100][..], &[1]].concat());
    check!(zeEventHostSignal(gate));
    blocked.into_iter().for_each(|queue| check!(zeCommandQueueSynchronize(queue, FOREVER)));
    assert_eq!(data[..], [1; 101]);
}

#[test]
fn a_timeout_is_kept_while_a_kernel_spins() {
    let rig = Rig::default();
    skip_unless!(rig.is_cpu(), "the host cannot write to a running kernel on every GPU");
    let (mut flag, [done]) = (rig.buffer([0]), rig.events());
    let spin =
        rig.kernel("kernel void t(global atomic_int *flag) { while (!atomic_load(flag)) {} }");
    spin.argument(0, flag.pointer()).append_with(
        rig.immediate_list(ASYNCHRONOUS),
        [1; 3],
        done,
        &mut [],
    );
    check!(zeEventHostSynchronize(done, 2_000_000) => ZE_RESULT_NOT_READY);
    flag[0] = 1;
    check!(zeEventHostSynchronize(done, FOREVER));
}

#[test]
fn indirect_launches_read_their_counts_when_they_run() {
    let rig = Rig::default();
    let (data, counts) = (rig.buffer([0; 8]), rig.buffer([0u32; 7]));
    let (add, given) =
        (rig.kernel(ADD).argument(0, data.pointer()), rig.buffer([5u32, 1, 1, 8, 1, 1, 1]));
    let total = counts.pointer().wrapping_byte_add(24).cast();
    rig.run(|list| {
        check!(zeCommandListAppendMemoryCopy(
            list,
            counts.pointer(),
            given.pointer(),
            28,
            null_mut(),
            0,
            null_mut()
        ));
        check!(zeCommandListAppendBarrier(list, null_mut(), 0, null_mut()));
        let (mut kernels, counts) = ([add.argument(1, 1).0; 2], counts.pointer().cast());
        check!(zeCommandListAppendLaunchKernelIndirect(
            list,
            add.0,
            counts,
            null_mut(),
            0,
            null_mut()
        ));
        check!(zeCommandListAppendLaunchMultipleKernelsIndirect(
            list,
            2,
            kernels.as_mut_ptr(),
            total,
            counts,
            null_mut(),
            0,
            null_mut()
        ));
    });
    assert_eq!(data[..], [2, 2, 2, 2, 2, 0, 0, 0]);
}

#[test]
fn cooperative_groups_run_at_the_same_time() {
    let rig = Rig::default();
    let arrived = rig.buffer([0u32]);
    let meet = rig.kernel(
        "kernel void t(global atomic_uint *arrived) {
            atomic_fetch_add(arrived, 1);
            while (atomic_load(arrived) < get_num_groups(0)) {}
        }",
    );
    let most: u32 =
        get!(zeKernelSuggestMaxCooperativeGroupCount(meet.argument(0, arrived.pointer()).0));
    rig.run(|list| {
        let launch = |count| {
            ze!(zeCommandListAppendLaunchCooperativeKernel(
                list,
                meet.0,
                &groups([count, 1, 1]),
                null_mut(),
                0,
                null_mut()
            ))
        };
        assert_eq!(
            [launch(most), launch(most + 1)],
            [ZE_RESULT_SUCCESS, ZE_RESULT_ERROR_UNSUPPORTED_SIZE]
        );
    });
    assert_eq!(arrived[0], most);
}

#[test]
fn only_closed_regular_lists_are_executed() {
    let rig = Rig::default();
    let (queue, mut immediate, mut open) =
        (rig.queue(ASYNCHRONOUS), rig.immediate_list(ASYNCHRONOUS), rig.record(drop));
    assert_ne!(ze!(zeCommandListAppendBarrier(open, null_mut(), 0, null_mut())), ZE_RESULT_SUCCESS);
    check!(zeCommandListReset(open));
    for list in [&mut open, &mut immediate] {
        assert_ne!(
            ze!(zeCommandQueueExecuteCommandLists(queue, 1, list, null_mut())),
            ZE_RESULT_SUCCESS
        );
    }
}

#[test]
fn an_immediate_list_runs_recorded_ones() {
    skip_unless!(
        loader().zeCommandListImmediateAppendCommandListsExp.is_some(),
        "the loader is too old"
    );
    let rig = Rig::default();
    let (data, immediate) = (rig.buffer([0]), rig.immediate_list(ASYNCHRONOUS));
    let add = rig.kernel(ADD).argument(0, data.pointer()).argument(1, 1);
    let list = rig.record(|list| add.append(list, [1; 3]));
    let mut lists = [list, get!(zeCommandListCreateCloneExp(list))];
    check!(zeCommandListImmediateAppendCommandListsExp(
        immediate,
        2,
        lists.as_mut_ptr(),
        null_mut(),
        0,
        null_mut()
    ));
    check!(zeCommandListHostSynchronize(immediate, FOREVER));
    assert_eq!((data[0], get!(zeCommandListGetContextHandle(immediate))), (2, rig.context));
}

#[test]
fn a_destroyed_immediate_list_is_done_with_the_clients_memory() {
    let rig = Rig::default();
    let list = rig.immediate_list(ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS);
    let (from, mut to) = (vec![1u8; 32 << 20], vec![0u8; 32 << 20]);
    let (target, source) = (to.as_mut_ptr().cast(), from.as_ptr().cast());
    check!(zeCommandListAppendMemoryCopy(
        list,
        target,
        source,
        to.len(),
        null_mut(),
        0,
        null_mut()
    ));
    check!(zeCommandListDestroy(list));
    assert!(to.last() == Some(&1) && to == from);
}

/// The host writes a timestamp, so the commands behind it have yet to reach the device.
#[test]
fn destroying_an_immediate_list_waits_for_all_but_what_an_event_holds_up() {
    let rig = Rig::default();
    let (list, [mut gate]) = (rig.immediate_list(ASYNCHRONOUS), rig.events());
    let (time, data) = (rig.buffer([0u64]), rig.buffer(vec![0u8; 8 << 20]));
    for byte in 1..=4u8 {
        let (to, pattern, waits) = (data.pointer(), (&raw const byte).cast(), u32::from(byte == 4));
        check!(zeCommandListAppendMemoryFill(
            list,
            to,
            pattern,
            1,
            data.len(),
            null_mut(),
            waits,
            &mut gate
        ));
        check!(zeCommandListAppendWriteGlobalTimestamp(
            list,
            time.pointer().cast(),
            null_mut(),
            0,
            null_mut()
        ));
    }
    check!(zeCommandListDestroy(list));
    assert_eq!([data[0], data[data.len() - 1]], [3; 2]);
    check!(zeEventHostSignal(gate));
}

/// On an Intel card, there is no room for the private memory of all these launches at once.
#[test]
fn many_queues_run_a_kernel_with_much_private_memory() {
    let rig = Rig::default();
    let kernel = rig.kernel(
        "kernel void t(global int *out, int at) {
            volatile int cells[8000];
            cells[at] = get_global_id(0);
            cells[7999 - at] = at;
            out[get_global_id(0)] = cells[at] + cells[7999 - at];
        }",
    );
    let launches: Vec<_> = (0..)
        .zip(rig.events::<8>())
        .map(|(at, done): (i32, _)| {
            let (list, out) = (rig.immediate_list(ASYNCHRONOUS), rig.buffer([0; 64]));
            let kernel = kernel.argument(0, out.pointer()).argument(1, at);
            kernel.group_size([32, 1, 1]).append_with(list, [2, 1, 1], done, &mut []);
            (list, done, out, at)
        })
        .collect();
    for (list, done, out, at) in launches {
        check!(zeEventHostSynchronize(done, FOREVER));
        assert!(out.iter().copied().eq(at..at + 64), "{:?}", &out[..]);
        check!(zeCommandListDestroy(list));
    }
}
