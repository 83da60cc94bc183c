//! Bad handles and pointers, as far as the loader lets them through.

use crate::ADD;
use zeolite_tests::*;

const BAD: ze_result_t = ZE_RESULT_ERROR_INVALID_NULL_HANDLE;

#[test]
fn null_stale_and_mistaken_handles_are_refused() {
    skip_unless!(!is_validated(), "the validation layer answers in the driver's place");
    let rig = Rig::default();
    let (module, queue) = (rig.module(&compile::opencl_c(ADD)), rig.queue(0));
    let fence: ze_fence_handle_t = get!(zeFenceCreate(queue, &Default::default()));
    let context: ze_context_handle_t = get!(zeContextCreate(rig.driver, &Default::default()));
    let (list, pool, [event], kernel) =
        (rig.record(drop), rig.event_pool(1, 0, null()), rig.events(), Kernel::new(module, "t").0);

    macro_rules! refuses {
        ($($destroy:ident($handle:ident);)*) => {$(
            let garbage = [null_mut(), rig.device.cast(), rig.context.wrapping_byte_add(1 << 30).cast(), usize::MAX as *mut _];
            garbage.into_iter().for_each(|bad| check!($destroy(bad) => BAD));
            check!($destroy($handle));
            check!($destroy($handle) => BAD);
        )*};
    }
    check!(zeEventHostSignal(kernel.cast()) => BAD);
    refuses! {
        zeContextDestroy(context);
        zeModuleDestroy(module);
        zeKernelDestroy(kernel);
        zeCommandQueueDestroy(queue);
        zeFenceDestroy(fence);
        zeCommandListDestroy(list);
        zeEventPoolDestroy(pool);
        zeEventDestroy(event);
    }

    // New objects take the old ones' slots, but not their handles.
    let (_, open) = (rig.events::<8>(), rig.immediate_list(0));
    check!(zeEventQueryStatus(event) => BAD);
    check!(zeCommandListAppendBarrier(open, event, 0, null_mut()) => BAD);
    check!(zeCommandListAppendWaitOnEvents(open, 1, &mut { event }) => BAD);
    check!(zeCommandListAppendLaunchKernel(open, kernel, &groups([1; 3]), null_mut(), 0, null_mut()) => BAD);
    check!(zeDeviceGetStatus(open.cast()) => BAD);
}

#[test]
fn null_pointers_and_unknown_flags_are_refused() {
    const NULL: ze_result_t = ZE_RESULT_ERROR_INVALID_NULL_POINTER;
    let rig = Rig::default();
    let list = rig.immediate_list(0);
    check!(zeDeviceGetProperties(rig.device, null_mut()) => NULL);
    check!(zeContextCreate(rig.driver, null(), &mut null_mut()) => NULL);
    check!(zeMemFree(rig.context, null_mut()) => NULL);
    check!(zeCommandListAppendMemoryCopy(list, null_mut(), null(), 4, null_mut(), 0, null_mut()) => NULL);
    check!(zeCommandListAppendBarrier(list, null_mut(), 1, null_mut()) => ZE_RESULT_ERROR_INVALID_SIZE);
    let desc = typed!(ze_command_queue_desc_t, ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC, mode: 9);
    check!(zeCommandQueueCreate(rig.context, rig.device, &desc, &mut null_mut()) => ZE_RESULT_ERROR_INVALID_ENUMERATION);
}

#[test]
fn work_survives_the_destruction_of_all_that_it_uses() {
    let (rig, other) = (Rig::default(), Rig::default());
    let (data, [gate, done]) = (other.buffer([0]), rig.events());
    let module = rig
        .module(&compile::opencl_c("global int v = 7; kernel void t(global int *p) { *p = v++; }"));
    let (kernel, list) =
        (Kernel::new(module, "t"), rig.immediate_list(ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS));
    let own = rig.allocate(ZE_MEMORY_TYPE_DEVICE, 4);
    kernel.argument(0, own).append_with(list, [1; 3], null_mut(), &mut [gate]);
    check!(zeCommandListAppendMemoryCopy(list, data.pointer(), own, 4, done, 0, null_mut()));
    drop(rig);
    check!(zeCommandListDestroy(list));
    check!(zeModuleDestroy(module));
    check!(zeKernelDestroy(kernel.0));
    check!(zeEventHostSignal(gate));
    check!(zeEventHostSynchronize(done, FOREVER));
    assert_eq!(data[0], 7);
}
