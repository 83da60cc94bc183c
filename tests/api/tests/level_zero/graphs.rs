//! Capturing immediate lists into graphs, and replaying those.

use crate::events::counting;
use crate::{ADD, rig_for_1_17};
use std::ffi::{CString, c_void};
use zeolite_tests::*;

fn counter_based(rig: &Rig, flags: u32) -> ze_event_handle_t {
    get!(zeEventCounterBasedCreate(rig.context, rig.device, &counting(flags)))
}

fn lists<const N: usize>(rig: &Rig) -> [ze_command_list_handle_t; N] {
    [ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS; N].map(|mode| rig.immediate_list(mode))
}

#[test]
fn a_graph_with_a_fork_is_replayed_alone_and_inside_another() {
    let Some(rig) = rig_for_1_17() else { return };
    let (data, [main, side]) = (rig.buffer([0]), lists(&rig));
    let [fork, join, outer] =
        [0, 0, ZE_EVENT_COUNTER_BASED_FLAG_GRAPH_EXTERNAL].map(|flags| counter_based(&rig, flags));
    let add = rig.kernel(ADD).argument(0, data.pointer()).argument(1, 1);
    let double =
        rig.kernel("kernel void t(global int *p) { *p *= 2; }").argument(0, data.pointer());
    check!(zeCommandListBeginGraphCaptureExt(main, null()));
    add.append_with(main, [1; 3], fork, &mut []);
    double.append_with(side, [1; 3], join, &mut [fork]);
    check!(zeCommandListIsGraphCaptureEnabledExt(side) => ZE_RESULT_QUERY_TRUE);
    add.append_with(main, [1; 3], outer, &mut [join]);
    let graph = get!(zeCommandListEndGraphCaptureExt(main, null()));
    check!(zeCommandListIsGraphCaptureEnabledExt(side) => ZE_RESULT_QUERY_FALSE);
    check!(zeGraphIsEmptyExt(graph) => ZE_RESULT_QUERY_FALSE);
    assert_eq!((data[0], main), (0, get!(zeGraphGetPrimaryCommandListExt(graph))));

    let executable = get!(zeGraphInstantiateExt(graph, null()));
    assert_eq!(graph, get!(zeExecutableGraphGetSourceGraphExt(executable)));
    // The second execution follows the first, though its list is not held back.
    let [mut gate] = rig.events();
    check!(zeCommandListAppendGraphExt(main, executable, null(), null_mut(), 1, &mut gate));
    check!(zeCommandListAppendGraphExt(side, executable, null(), null_mut(), 0, null_mut()));
    check!(zeEventHostSynchronize(outer, 1_000_000) => ZE_RESULT_NOT_READY);
    check!(zeEventHostSignal(gate));
    check!(zeEventHostSynchronize(outer, FOREVER));
    assert_eq!(data[0], 9);

    let (whole, mut recorded) = (
        get!(zeGraphCreateExt(rig.context, null())),
        rig.record(|list| double.append(list, [1; 3])),
    );
    check!(zeCommandListBeginCaptureIntoGraphExt(main, whole, null()));
    check!(zeCommandListAppendGraphExt(main, executable, null(), null_mut(), 0, null_mut()));
    check!(zeCommandListImmediateAppendCommandListsExp(
        main,
        1,
        &mut recorded,
        null_mut(),
        0,
        null_mut()
    ));
    assert_eq!(whole, get!(zeCommandListEndGraphCaptureExt(main, null())));
    check!(zeExecutableGraphDestroyExt(executable));
    check!(zeGraphDestroyExt(graph));
    check!(zeCommandListAppendGraphExt(
        main,
        get!(zeGraphInstantiateExt(whole, null())),
        null(),
        null_mut(),
        0,
        null_mut()
    ));
    check!(zeCommandListHostSynchronize(main, FOREVER));
    assert_eq!(data[0], 42);
}

#[test]
fn a_capture_refuses_what_would_break_it() {
    const UNSUPPORTED: ze_result_t = ZE_RESULT_ERROR_GRAPH_CAPTURE_UNSUPPORTED;
    const NOT_CAPTURING: ze_result_t = ZE_RESULT_ERROR_COMMAND_LIST_NOT_CAPTURING;
    let Some(rig) = rig_for_1_17() else { return };
    let ([main, side, other, plain], mut fork) = (lists(&rig), counter_based(&rig, 0));
    check!(zeCommandListBeginGraphCaptureExt(rig.immediate_list(ZE_COMMAND_QUEUE_MODE_SYNCHRONOUS), null()) => UNSUPPORTED);
    [main, other]
        .into_iter()
        .for_each(|list| check!(zeCommandListBeginGraphCaptureExt(list, null())));
    check!(zeCommandListAppendSignalEvent(main, fork));
    check!(zeCommandListHostSynchronize(main, 0) => UNSUPPORTED);
    check!(zeEventHostSynchronize(fork, 0) => UNSUPPORTED);
    check!(zeCommandListAppendWaitOnEvents(other, 1, &mut fork) => ZE_RESULT_ERROR_GRAPH_CAPTURE_MERGE_ATTEMPT);
    check!(zeCommandListAppendSignalEvent(plain, fork) => ZE_RESULT_ERROR_GRAPH_INTERNAL_EVENT);
    check!(zeCommandListGetGraphExt(plain, &mut null_mut()) => NOT_CAPTURING);

    rig.kernel("kernel void t() {}").append_with(side, [1; 3], null_mut(), &mut [fork]);
    let graph = get!(zeCommandListGetGraphExt(side));
    check!(zeCommandListEndGraphCaptureExt(side, null(), &mut null_mut()) => NOT_CAPTURING);
    check!(zeCommandListEndGraphCaptureExt(main, null(), &mut null_mut()) => ZE_RESULT_ERROR_GRAPH_UNJOINED_FORKS);
    check!(zeGraphInstantiateExt(graph, null(), &mut null_mut()) => ZE_RESULT_ERROR_INVALID_GRAPH);
    check!(zeGraphIsEmptyExt(get!(zeCommandListEndGraphCaptureExt(other, null()))) => ZE_RESULT_QUERY_TRUE);
    check!(zeCommandListAppendSignalEvent(plain, fork));
}

#[test]
fn a_graph_is_described_and_tells_of_its_end() {
    unsafe extern "C" fn count(data: *mut c_void) {
        // SAFETY: the data is the test's counter.
        unsafe { *data.cast::<u32>() += 1 }
    }
    let Some(rig) = rig_for_1_17() else { return };
    let ([list], file, mut calls) = (lists(&rig), tempfile::NamedTempFile::new().unwrap(), 0u32);
    check!(zeCommandListBeginGraphCaptureExt(list, null()));
    let add = rig.kernel(ADD).argument(1, 0x1234);
    (0..2).for_each(|_| add.append(list, [1; 3]));
    let graph = get!(zeCommandListEndGraphCaptureExt(list, null()));
    let path = CString::new(file.path().to_str().unwrap()).unwrap();
    check!(zeGraphDumpContentsExt(graph, path.as_ptr(), null()));
    let text = std::fs::read_to_string(file.path()).unwrap();
    assert!(text.contains("n0 -> n1") && text.contains("0x00001234"), "{text}");
    (0..2).for_each(|_| {
        check!(zeGraphSetDestructionCallbackExt(graph, Some(count), chain(&mut calls), null()))
    });
    check!(zeGraphDestroyExt(graph));
    assert_eq!(calls, 2);
}
