//! The default context, the runtime calls, and waiting for a whole device.

use crate::host_functions::append_call;
use crate::{ADD, rig_for_1_17};
use std::time::Duration;
use zeolite_tests::*;

#[test]
fn the_default_context_is_shared_and_lasts() {
    let Some(own) = rig_for_1_17() else { return };
    assert_eq!(ZE_API_VERSION_1_17, get!(zeDriverGetApiVersion(own.driver)));
    let context = ze!(zeDriverGetDefaultContext(own.driver));
    assert_eq!(context, ze!(zerGetDefaultContext()));
    check!(zeContextDestroy(context) => ZE_RESULT_ERROR_INVALID_ARGUMENT);
    let rig = Rig { context, ..own };
    let data = rig.buffer([1]);
    rig.launch(rig.kernel(ADD).argument(0, data.pointer()).argument(1, 2), 1, 1);
    assert_eq!(data[0], 3);
}

#[test]
fn identifiers_stand_for_the_listed_devices() {
    let Some(_rig) = rig_for_1_17() else { return };
    for (identifier, device) in (0..).zip(devices().1) {
        assert_eq!(ze!(zerTranslateDeviceHandleToIdentifier(device)), identifier);
        assert_eq!(ze!(zerTranslateIdentifierToDeviceHandle(identifier)), device);
    }
    assert!(ze!(zerTranslateIdentifierToDeviceHandle(99)).is_null());
    // SAFETY: the call returns a C string.
    let text = unsafe { pointer_text(get!(zerGetLastErrorDescription())) };
    assert!(text.contains("no such device"), "{text}");
}

/// In a process of its own, since it would wait for the other tests' queues too.
#[test]
fn a_device_is_waited_for_in_every_context() {
    process::isolated(&[], || {
        let Some(rig) = rig_for_1_17() else { return };
        let other = Rig::default();
        let buffers = [&rig, &other].map(|rig| {
            let (data, list) =
                (rig.buffer([0]), rig.immediate_list(ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS));
            let add = rig.kernel(ADD).argument(0, data.pointer()).argument(1, 1);
            let (queue, mut recorded) = (
                rig.queue(0),
                rig.record(|list| {
                    append_call(list, || std::thread::sleep(Duration::from_millis(30)));
                    add.append(list, [1; 3]);
                }),
            );
            add.append(list, [1; 3]);
            check!(zeCommandQueueExecuteCommandLists(queue, 1, &mut recorded, null_mut()));
            data
        });
        check!(zeDeviceSynchronize(rig.device));
        assert_eq!(buffers.map(|data| data[0]), [2, 2]);
    });
}
