use rand::prelude::*;
use zeolite_tests::*;

const ASYNCHRONOUS: ze_command_queue_mode_t = ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS;

/// The result depends on the order of the launches.
const MIX: &str = "kernel void t(global uint *p, uint step) { size_t i = get_global_id(0); p[i] = p[i] * 31 + step; }";

#[test]
fn the_host_signals_and_resets() {
    let rig = Rig::default();
    let [event] = rig.events();
    check!(zeEventHostSynchronize(event, 1000) => ZE_RESULT_NOT_READY);
    let address = event as usize;
    std::thread::scope(|scope| {
        scope.spawn(move || check!(zeEventHostSynchronize(address as _, FOREVER)));
        check!(zeEventHostSignal(event));
    });
    check!(zeEventQueryStatus(event));
    check!(zeEventHostReset(event));
    check!(zeEventQueryStatus(event) => ZE_RESULT_NOT_READY);
}

#[test]
fn a_wait_sees_the_reset_before_it() {
    let rig = Rig::default();
    let ([event, done], data) = (rig.events(), rig.buffer(vec![0u32; 1 << 18]));
    let (list, mix) = (rig.immediate_list(ASYNCHRONOUS), rig.kernel(MIX).group_size([64, 1, 1]));
    mix.argument(0, data.pointer()).append_with(list, [1 << 12, 1, 1], event, &mut []);
    check!(zeCommandListAppendEventReset(list, event));
    check!(zeCommandListAppendBarrier(list, null_mut(), 0, null_mut()));
    let [before] = rig.events();
    check!(zeCommandListAppendSignalEvent(list, before));
    check!(zeCommandListAppendBarrier(list, done, 1, &mut { event }));
    check!(zeEventHostSynchronize(before, FOREVER));
    check!(zeEventHostSynchronize(done, 5_000_000) => ZE_RESULT_NOT_READY);
    check!(zeEventHostSignal(event));
    check!(zeEventHostSynchronize(done, FOREVER));
}

#[test]
fn a_signal_releases_no_wait_that_follows_its_reset() {
    let rig = Rig::default();
    let ([start, mut reused, done], [first, second]) =
        (rig.events(), [(); 2].map(|()| rig.immediate_list(ASYNCHRONOUS)));
    for _ in 0..300 {
        check!(zeCommandListAppendBarrier(first, reused, 1, &mut { start }));
        check!(zeCommandListAppendWaitOnEvents(second, 1, &mut reused));
        let start_address = start as usize;
        std::thread::scope(|scope| {
            scope.spawn(move || check!(zeEventHostSignal(start_address as _)));
            check!(zeEventHostSynchronize(reused, FOREVER));
            check!(zeEventHostReset(reused));
            check!(zeCommandListAppendBarrier(second, done, 1, &mut reused));
        });
        check!(zeEventQueryStatus(done) => ZE_RESULT_NOT_READY);
        check!(zeEventHostSignal(reused));
        check!(zeEventHostSynchronize(done, FOREVER));
        [start, reused, done].into_iter().for_each(|event| check!(zeEventHostReset(event)));
    }
}

/// Runs a chain of launches, large and small, each on any of a few lists and after the last one.
fn run_chain(rig: &Rig, events: &[ze_event_handle_t], steps: u32) {
    let mut random = SmallRng::seed_from_u64(1);
    let lists = [(); 4].map(|()| rig.immediate_list(ASYNCHRONOUS));
    let data = rig.buffer(vec![0u32; 1 << 14]);
    let mix = rig.kernel(MIX).argument(0, data.pointer()).group_size([16, 1, 1]);
    let (mut last, mut expected) = (Vec::new(), 0u32);
    for (step, &event) in (0..steps).zip(events.iter().cycle()) {
        let (list, count) =
            (*lists.choose(&mut random).unwrap(), *[1, 1, 1 << 10].choose(&mut random).unwrap());
        mix.argument(1, step).append_with(list, [count, 1, 1], event, &mut last);
        (last, expected) = (vec![event], expected.wrapping_mul(31).wrapping_add(step));
    }
    check!(zeEventHostSynchronize(last[0], FOREVER));
    assert_eq!(data[..16], [expected; 16]);
}

#[test]
fn events_order_work_across_lists() {
    let rig = Rig::default();
    run_chain(&rig, &rig.events::<300>(), 300);
}

#[test]
fn counter_based_events_are_reused_with_no_reset() {
    let rig = Rig::default();
    let mut counting = typed!(
        ze_event_pool_counter_based_exp_desc_t,
        ZE_STRUCTURE_TYPE_COUNTER_BASED_EVENT_POOL_EXP_DESC
    );
    run_chain(&rig, &rig.events_with::<2>(0, chain(&mut counting)), 300);
}

pub fn counting(flags: u32) -> ze_event_counter_based_desc_t {
    typed!(ze_event_counter_based_desc_t, ZE_STRUCTURE_TYPE_EVENT_COUNTER_BASED_DESC, flags: flags)
}

#[test]
fn counter_based_events_need_no_pool() {
    let rig = Rig::default();
    skip_unless!(loader().zeEventCounterBasedCreate.is_some(), "the loader is older than 1.15");
    let events = [0, ZE_EVENT_COUNTER_BASED_FLAG_HOST_TIMESTAMP]
        .map(|flags| get!(zeEventCounterBasedCreate(rig.context, rig.device, &counting(flags))));
    run_chain(&rig, &events, 300);
    let times: ze_kernel_timestamp_result_t = get!(zeEventQueryKernelTimestamp(events[1]));
    assert!((1..=times.global.kernelEnd).contains(&times.global.kernelStart));
    check!(zeEventHostReset(events[0]) => ZE_RESULT_ERROR_UNSUPPORTED_FEATURE);
    events.into_iter().for_each(|event| check!(zeEventDestroy(event)));
}

#[test]
fn counter_based_events_refuse_what_they_cannot_do() {
    let rig = Rig::default();
    skip_unless!(loader().zeEventCounterBasedCreate.is_some(), "the loader is older than 1.15");
    let mut counter = typed!(
        ze_event_counter_based_external_sync_allocation_desc_t,
        ZE_STRUCTURE_TYPE_EVENT_COUNTER_BASED_EXTERNAL_SYNC_ALLOCATION_DESC
    );
    let external = ze_event_counter_based_desc_t { pNext: chain(&mut counter), ..counting(0) };
    let both_clocks =
        ZE_EVENT_COUNTER_BASED_FLAG_DEVICE_TIMESTAMP | ZE_EVENT_COUNTER_BASED_FLAG_HOST_TIMESTAMP;
    for (desc, code) in [
        (counting(1 << 7), ZE_RESULT_ERROR_INVALID_ENUMERATION),
        (counting(both_clocks), ZE_RESULT_ERROR_INVALID_ARGUMENT),
        (
            counting(ZE_EVENT_COUNTER_BASED_FLAG_IPC | ZE_EVENT_COUNTER_BASED_FLAG_HOST_TIMESTAMP),
            ZE_RESULT_ERROR_INVALID_ARGUMENT,
        ),
        (external, ZE_RESULT_ERROR_INVALID_ARGUMENT),
    ] {
        check!(zeEventCounterBasedCreate(rig.context, rig.device, &desc, &mut null_mut()) => code);
    }
}

#[test]
fn timestamps_follow_the_device_clock() {
    let rig = Rig::default();
    let mut timed: [_; 2] = rig.events_with(ZE_EVENT_POOL_FLAG_KERNEL_TIMESTAMP, null());
    let (data, stamps) = (rig.buffer(vec![0u32; 1 << 14]), rig.buffer([0u64; 9]));
    let mix = rig.kernel(MIX).argument(0, data.pointer()).group_size([64, 1, 1]);
    check!(zeEventQueryKernelTimestamp(timed[0], &mut Default::default()) => ZE_RESULT_NOT_READY);
    let now = || -> u64 { get!(zeDeviceGetGlobalTimestamps(rig.device, &mut 0)) };
    let before = now();
    rig.run(|list| {
        timed.iter().for_each(|&event| mix.append_with(list, [256, 1, 1], event, &mut []));
        let (events, last) = (timed.as_mut_ptr(), stamps.pointer().cast::<u64>().wrapping_add(8));
        check!(zeCommandListAppendQueryKernelTimestamps(
            list,
            2,
            events,
            stamps.pointer(),
            null(),
            null_mut(),
            2,
            events
        ));
        check!(zeCommandListAppendWriteGlobalTimestamp(list, last, null_mut(), 0, null_mut()));
    });
    let times = [before, stamps[0], stamps[1], stamps[4], stamps[5], stamps[8], now()];
    assert!(times.is_sorted() && stamps[0] < stamps[1], "{times:?}");
    let queried: ze_kernel_timestamp_result_t = get!(zeEventQueryKernelTimestamp(timed[1]));
    assert_eq!([queried.global.kernelStart, queried.context.kernelEnd], [stamps[4], stamps[7]]);
}

#[test]
fn synchronized_timestamps_are_on_the_hosts_clock() {
    skip_unless!(loader().zeEventQueryKernelTimestampsExt.is_some(), "the loader is too old");
    let rig = Rig::default();
    let [event] = rig.events_with(ZE_EVENT_POOL_FLAG_KERNEL_MAPPED_TIMESTAMP, null());
    let host_now = || {
        let mut host = 0;
        check!(zeDeviceGetGlobalTimestamps(rig.device, &mut host, &mut 0));
        host
    };
    let before = host_now();
    rig.run(|list| check!(zeCommandListAppendBarrier(list, event, 0, null_mut())));
    let mut own = ze_kernel_timestamp_result_t::default();
    let mut times = ze_synchronized_timestamp_result_ext_t::default();
    let mut results = typed!(
        ze_event_query_kernel_timestamps_results_ext_properties_t,
        ZE_STRUCTURE_TYPE_EVENT_QUERY_KERNEL_TIMESTAMPS_RESULTS_EXT_PROPERTIES,
        pKernelTimestampsBuffer: &mut own,
        pSynchronizedTimestampsBuffer: &mut times,
    );
    check!(zeEventQueryKernelTimestampsExt(event, rig.device, &mut 1, &mut results));
    // The clocks are matched by reading one after the other.
    let slack = 1_000_000_000;
    assert!((before - slack..host_now() + slack).contains(&times.global.kernelStart));
    assert_eq!(
        times.global.kernelEnd - times.global.kernelStart,
        own.global.kernelEnd - own.global.kernelStart
    );
}

#[test]
fn a_timeout_never_ends_early() {
    let rig = Rig::default();
    let ([mut never], queue) = (rig.events(), rig.queue(ASYNCHRONOUS));
    let mut waiting =
        rig.record(|list| check!(zeCommandListAppendWaitOnEvents(list, 1, &mut never)));
    check!(zeCommandQueueExecuteCommandLists(queue, 1, &mut waiting, null_mut()));
    for timeout in [1, 100_000, 5_000_000] {
        let start = std::time::Instant::now();
        check!(zeEventHostSynchronize(never, timeout) => ZE_RESULT_NOT_READY);
        check!(zeCommandQueueSynchronize(queue, timeout) => ZE_RESULT_NOT_READY);
        assert!(start.elapsed().as_nanos() >= u128::from(2 * timeout));
    }
}

#[test]
fn of_the_queues_that_an_event_lets_go_the_most_urgent_starts_first() {
    let rig = Rig::default();
    let ([mut gate], order) = (rig.events(), rig.buffer([0u64; 3]));
    let priorities = [
        ZE_COMMAND_QUEUE_PRIORITY_PRIORITY_LOW,
        ZE_COMMAND_QUEUE_PRIORITY_NORMAL,
        ZE_COMMAND_QUEUE_PRIORITY_PRIORITY_HIGH,
    ];
    for (index, priority) in priorities.into_iter().enumerate() {
        let desc = typed!(ze_command_queue_desc_t, ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC, mode: ASYNCHRONOUS, priority: priority);
        let list = get!(zeCommandListCreateImmediate(rig.context, rig.device, &desc));
        let place = order.pointer().cast::<u64>().wrapping_add(index);
        check!(zeCommandListAppendWriteGlobalTimestamp(list, place, null_mut(), 1, &mut gate));
    }
    check!(zeEventHostSignal(gate));
    assert!(order[0] >= order[1] && order[1] >= order[2] && order[2] > 0, "{:?}", &order[..]);
}
