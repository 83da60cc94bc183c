//! Counter-based events that stand for words of memory.

use crate::events::counting;
use crate::rig_for_1_17;
use zeolite_tests::process::{is_isolated, isolated};
use zeolite_tests::*;

fn event_with<T>(rig: &Rig, counter: &mut T) -> ze_event_handle_t {
    let desc = ze_event_counter_based_desc_t { pNext: chain(counter), ..counting(0) };
    get!(zeEventCounterBasedCreate(rig.context, rig.device, &desc))
}

#[test]
fn an_external_counter_holds_a_list_back_until_a_signal_replaces_it() {
    let Some(rig) = rig_for_1_17() else { return };
    let (mut word, [done], list) = (rig.buffer([0u64]), rig.events(), rig.immediate_list(0));
    let address = word.pointer().cast();
    let mut event = event_with(
        &rig,
        &mut typed!(ze_event_counter_based_external_sync_allocation_desc_t, ZE_STRUCTURE_TYPE_EVENT_COUNTER_BASED_EXTERNAL_SYNC_ALLOCATION_DESC, deviceAddress: address, hostAddress: address, completionValue: 3),
    );
    check!(zeCommandListAppendBarrier(list, done, 1, &mut event));
    word[0] = 2;
    check!(zeEventHostSynchronize(done, 2_000_000) => ZE_RESULT_NOT_READY);
    check!(zeEventQueryStatus(event) => ZE_RESULT_NOT_READY);
    word[0] = 4;
    check!(zeEventHostSynchronize(done, FOREVER));
    word[0] = 0;
    check!(zeCommandListAppendSignalEvent(list, event));
    check!(zeEventHostSynchronize(event, FOREVER));
}

#[test]
fn an_aggregate_event_counts_its_signals() {
    let Some(rig) = rig_for_1_17() else { return };
    skip_unless!(rig.is_cpu(), "only the CPU has aggregate storage");
    let (word, [done], lists) =
        (rig.buffer([1u64]), rig.events(), [0; 2].map(|mode| rig.immediate_list(mode)));
    let mut event = event_with(
        &rig,
        &mut typed!(ze_event_counter_based_external_aggregate_storage_desc_t, ZE_STRUCTURE_TYPE_EVENT_COUNTER_BASED_EXTERNAL_AGGREGATE_STORAGE_DESC, deviceAddress: word.pointer().cast(), incrementValue: 2, completionValue: 5),
    );
    check!(zeCommandListAppendSignalEvent(lists[0], event));
    check!(zeCommandListAppendBarrier(lists[0], done, 1, &mut event));
    check!(zeEventHostSynchronize(done, 2_000_000) => ZE_RESULT_NOT_READY);
    check!(zeCommandListAppendSignalEvent(lists[1], event));
    check!(zeEventHostSynchronize(done, FOREVER));
    assert_eq!(word[0], 5);
}

#[test]
fn a_counter_can_be_read_in_memory_and_by_another_process() {
    const HANDLES: &str = "TEST_IPC_HANDLES";
    let Some(rig) = rig_for_1_17() else { return };
    // The other process sees the state that was exported, and lets it complete.
    let import = || {
        let bytes: Vec<i8> = serde_json::from_str(&std::env::var(HANDLES).unwrap()).unwrap();
        let (counter, pool) = (bytes[..64].try_into().unwrap(), bytes[64..].try_into().unwrap());
        let event = get!(zeEventCounterBasedOpenIpcHandle(
            rig.context,
            ze_ipc_event_counter_based_handle_t { data: counter }
        ));
        let [gate] = events_of(get!(zeEventPoolOpenIpcHandle(
            rig.context,
            ze_ipc_event_pool_handle_t { data: pool }
        )));
        check!(zeEventQueryStatus(event) => ZE_RESULT_NOT_READY);
        check!(zeEventHostSignal(gate));
        check!(zeEventHostSynchronize(event, FOREVER));
        check!(zeEventCounterBasedCloseIpcHandle(event));
    };
    if is_isolated() {
        isolated(&[], import);
    }
    let flags = ZE_EVENT_COUNTER_BASED_FLAG_IMMEDIATE | ZE_EVENT_COUNTER_BASED_FLAG_IPC;
    let event = get!(zeEventCounterBasedCreate(rig.context, rig.device, &counting(flags)));
    let (pool, list) = (rig.event_pool(1, ZE_EVENT_POOL_FLAG_IPC, null()), rig.immediate_list(0));
    let [mut gate] = events_of(pool);
    assert_eq!([flags, 0], [event, gate].map(|event| get!(zeEventGetCounterBasedFlags(event))));
    check!(zeCommandListAppendBarrier(list, event, 1, &mut gate));
    let (mut value, mut address) = (0, 0);
    check!(zeEventCounterBasedGetDeviceAddress(event, &mut value, &mut address));
    check!(zeEventCounterBasedGetDeviceAddress(gate, &mut 0, &mut 0) => ZE_RESULT_ERROR_INVALID_ARGUMENT);
    let seen = rig.buffer([u64::MAX]);
    rig.copy(seen.pointer(), address as _, 8);
    assert!(seen[0] < value);

    let counter: ze_ipc_event_counter_based_handle_t = get!(zeEventCounterBasedGetIpcHandle(event));
    let events: ze_ipc_event_pool_handle_t = get!(zeEventPoolGetIpcHandle(pool));
    check!(zeCommandListAppendSignalEvent(rig.immediate_list(0), event));
    isolated(&[(HANDLES, &format!("{:?}", [counter.data, events.data].concat()))], || {});
    rig.copy(seen.pointer(), address as _, 8);
    assert!(seen[0] >= value);
}
