//! The application's functions as commands.

use crate::{ADD, rig_for_1_17};
use std::ffi::c_void;
use std::sync::{Mutex, mpsc};
use zeolite_tests::*;

/// Appends a call of `function`, which is never dropped.
pub fn append_call<F: Fn()>(list: ze_command_list_handle_t, function: F) {
    append_call_with(list, function, null_mut(), &mut []);
}

fn append_call_with<F: Fn()>(
    list: ze_command_list_handle_t,
    function: F,
    signal: ze_event_handle_t,
    waits: &mut [ze_event_handle_t],
) {
    unsafe extern "C" fn call<F: Fn()>(data: *mut c_void) {
        // SAFETY: the data is the leaked function.
        unsafe { (*data.cast::<F>())() }
    }
    let data = Box::into_raw(Box::new(function)).cast();
    check!(zeCommandListAppendHostFunction(
        list,
        Some(call::<F>),
        data,
        null(),
        signal,
        waits.len() as u32,
        waits.as_mut_ptr()
    ));
}

#[test]
fn a_host_function_runs_in_its_turn_each_time() {
    let Some(rig) = rig_for_1_17() else { return };
    let (data, [gate, done]) = (rig.buffer([0; 1 << 16]), rig.events());
    let (add, last) = (
        rig.kernel(ADD).argument(0, data.pointer()).argument(1, 1),
        data.pointer().cast::<i32>().wrapping_add(0xffff),
    );
    let mut list = rig.record(|list| {
        add.group_size([64, 1, 1]).append(list, [1024, 1, 1]);
        // SAFETY: no kernel runs meanwhile.
        append_call_with(list, move || unsafe { *last *= 10 }, done, &mut [gate]);
        add.append(list, [1024, 1, 1]);
    });
    let queue = rig.queue(ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS);
    (0..2).for_each(|_| check!(zeCommandQueueExecuteCommandLists(queue, 1, &mut list, null_mut())));
    check!(zeEventHostSynchronize(done, 1_000_000) => ZE_RESULT_NOT_READY);
    check!(zeEventHostSignal(gate));
    check!(zeCommandQueueSynchronize(queue, FOREVER));
    check!(zeEventQueryStatus(done));
    assert_eq!((data[0], data[0xffff]), (4, 121));
}

#[test]
fn a_host_function_that_blocks_holds_up_only_its_own_list() {
    let Some(rig) = rig_for_1_17() else { return };
    let lists = [ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS; 8].map(|mode| rig.immediate_list(mode));
    // Each function waits for that of the next list.
    let (mut release, released) = mpsc::channel();
    for list in lists {
        let (next, gate) = mpsc::channel();
        let (gate, previous) = (Mutex::new(gate), std::mem::replace(&mut release, next));
        append_call(list, move || previous.send(gate.lock().unwrap().recv().unwrap()).unwrap());
    }
    let data = rig.buffer([0]);
    let add = rig.kernel(ADD).argument(0, data.pointer()).argument(1, 1);
    add.append(lists[0], [1; 3]);
    rig.launch(add, 1, 1);
    assert_eq!(data[0], 1);
    check!(zeCommandListHostSynchronize(lists[0], 0) => ZE_RESULT_NOT_READY);
    release.send(7).unwrap();
    check!(zeCommandListHostSynchronize(lists[0], FOREVER));
    assert_eq!((released.recv(), data[0]), (Ok(7), 2));
}

#[test]
fn the_call_is_found_by_name_and_needs_a_function() {
    let Some(rig) = rig_for_1_17() else { return };
    let address: *mut c_void = get!(zeDriverGetExtensionFunctionAddress(
        rig.driver,
        c"zeCommandListAppendHostFunction".as_ptr()
    ));
    // SAFETY: the function has this type, and refuses a null function.
    let code = unsafe {
        let append: ze_pfnCommandListAppendHostFunction_t = std::mem::transmute(address);
        append.unwrap()(rig.immediate_list(0), None, null_mut(), null(), null_mut(), 0, null_mut())
    };
    assert_eq!(code, ZE_RESULT_ERROR_INVALID_NULL_POINTER);
}
