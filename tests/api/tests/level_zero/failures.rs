//! A launch that fails is reported, whatever the client waits for.

use std::ffi::c_void;
use zeolite_tests::*;

const REFUSED: ze_result_t = ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY;

fn list(rig: &Rig) -> ze_command_list_handle_t {
    rig.immediate_list(ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS)
}

/// A rig, and the stand-in's kernels `refused` and `touch`.
fn start() -> (Rig, [Kernel; 2]) {
    let rig = Rig::default();
    let data = rig.allocate(ZE_MEMORY_TYPE_DEVICE, 4);
    let kernels = ["refused", "touch"].map(|name| rig.stand_in_kernel(name).argument(0, data));
    (rig, kernels)
}

fn flag(rig: &Rig) -> (*mut c_void, impl Fn()) {
    let flag = rig.buffer([0]).pointer();
    // SAFETY: the buffer lasts as long as the context.
    (flag, move || unsafe { flag.cast::<i32>().write_volatile(1) })
}

#[test]
fn a_submit_error_comes_from_the_append_even_behind_a_running_kernel() {
    stand_in::isolated(&[], || {
        let (rig, [refused, _]) = start();
        let (list, (flag, set_flag), one) = (list(&rig), flag(&rig), groups([1; 3]));
        check!(zeCommandListAppendLaunchKernel(list, refused.0, &one, null_mut(), 0, null_mut()) => REFUSED);
        rig.stand_in_kernel("wait_for_flag").argument(0, flag).append(list, [1; 3]);
        check!(zeCommandListAppendLaunchKernel(list, refused.0, &one, null_mut(), 0, null_mut()) => REFUSED);
        set_flag();
        let [done] = rig.events();
        check!(zeCommandListAppendSignalEvent(list, done));
        check!(zeEventHostSynchronize(done, FOREVER));
    });
}

#[test]
fn each_failure_reaches_a_wait_although_it_was_polled() {
    stand_in::isolated(&[], || {
        let (rig, [refused, touch]) = start();
        let (list, [gate, first, second, third]) = (list(&rig), rig.events());
        refused.append_with(list, [1; 3], first, &mut [gate]);
        refused.append_with(list, [1; 3], second, &mut []);
        touch.append_with(list, [1; 3], third, &mut []);
        check!(zeEventHostSignal(gate));
        let mut polls = std::iter::repeat_with(|| ze!(zeEventQueryStatus(first)));
        assert_eq!(polls.find(|&code| code != ZE_RESULT_NOT_READY), Some(REFUSED));
        check!(zeEventHostSynchronize(first, FOREVER) => REFUSED);
        check!(zeEventHostSynchronize(second, FOREVER) => REFUSED);
        check!(zeEventHostSynchronize(third, FOREVER));
        check!(zeEventQueryStatus(third));
    });
}

#[test]
fn a_failure_follows_events_to_other_queues() {
    stand_in::isolated(&[], || {
        let (rig, [refused, touch]) = start();
        let [gate, failed, relayed, last, unrelated] = rig.events();
        // The first wait is submitted before its signal, and the second after.
        touch.append_with(list(&rig), [1; 3], relayed, &mut [failed]);
        touch.append_with(list(&rig), [1; 3], last, &mut [relayed]);
        refused.append_with(list(&rig), [1; 3], failed, &mut [gate]);
        check!(zeEventHostSignal(gate));
        touch.append_with(list(&rig), [1; 3], unrelated, &mut []);
        check!(zeEventHostSynchronize(unrelated, FOREVER));
        check!(zeEventHostSynchronize(last, FOREVER) => REFUSED);
        check!(zeEventHostSynchronize(last, FOREVER));
    });
}

#[test]
fn a_failure_outlives_its_list_and_its_event() {
    stand_in::isolated(&[], || {
        let (rig, [refused, touch]) = start();
        let (doomed, [gate, failed, done]) = (list(&rig), rig.events());
        refused.append_with(doomed, [1; 3], failed, &mut [gate]);
        check!(zeEventHostSignal(gate));
        check!(zeCommandListDestroy(doomed));
        check!(zeEventDestroy(failed));
        touch.append_with(list(&rig), [1; 3], done, &mut []);
        check!(zeEventHostSynchronize(done, FOREVER) => REFUSED);
        check!(zeEventHostSynchronize(done, FOREVER));
    });
}

#[test]
fn a_recorded_launch_fails_its_fence() {
    stand_in::isolated(&[], || {
        let (rig, [refused, _]) = start();
        let (queue, mut list) = (rig.queue(0), rig.record(|list| refused.append(list, [1; 3])));
        let fence =
            get!(zeFenceCreate(queue, &typed!(ze_fence_desc_t, ZE_STRUCTURE_TYPE_FENCE_DESC)));
        check!(zeCommandQueueExecuteCommandLists(queue, 1, &mut list, fence));
        check!(zeFenceHostSynchronize(fence, FOREVER) => REFUSED);
        check!(zeCommandQueueSynchronize(queue, FOREVER));
    });
}

#[test]
fn an_assertion_is_reported_although_the_print_buffer_is_full() {
    let printed = process::isolated(&[("ZEOLITE_DEVICE", "cpu")], || {
        let rig = Rig::default();
        let kernel = rig.kernel(
            r#"kernel void t() { while (printf("%.0v16ld", (long16)0) == 0); __builtin_trap(); }"#,
        );
        let (queue, mut list) = (rig.queue(0), rig.record(|list| kernel.append(list, [1; 3])));
        check!(zeCommandQueueExecuteCommandLists(queue, 1, &mut list, null_mut()));
        check!(zeCommandQueueSynchronize(queue, FOREVER) => ZE_RESULT_ERROR_DEVICE_LOST);
        check!(zeCommandQueueSynchronize(queue, FOREVER));
    });
    assert!(printed.stderr.contains("filled its print buffer"), "{}", printed.stderr);
}
