//! The calls that take a launch's arguments or a chain of parameters, and the queries of later versions.

use crate::{ADD, rig_for_1_17};
use std::ffi::c_void;
use zeolite_tests::*;

fn launch(
    list: ze_command_list_handle_t,
    kernel: Kernel,
    size: u32,
    values: *mut *mut c_void,
) -> ze_result_t {
    let size = ze_group_size_t { groupSizeX: size, groupSizeY: 1, groupSizeZ: 1 };
    ze!(zeCommandListAppendLaunchKernelWithArguments(
        list,
        kernel.0,
        groups([2, 1, 1]),
        size,
        values,
        null(),
        null_mut(),
        0,
        null_mut()
    ))
}

#[test]
fn a_launch_takes_every_kind_of_argument_and_leaves_them_set() {
    let Some(rig) = rig_for_1_17() else { return };
    let (data, list) = (rig.buffer([0; 8]), rig.immediate_list(ZE_COMMAND_QUEUE_MODE_SYNCHRONOUS));
    let kernel = rig.kernel(
        "kernel void t(global int *p, local int *shared, char by, int4 v, global int *none) {
             shared[get_local_id(0)] = get_local_id(0);
             barrier(CLK_LOCAL_MEM_FENCE);
             p[get_global_id(0)] += shared[3 - get_local_id(0)] + by + v.w + (none ? 1000 : 0);
         }",
    );
    let (mut p, mut bytes, mut by, mut v) = (data.pointer(), 16usize, 10i8, [0, 0, 0, 100]);
    let mut values = [chain(&mut p), chain(&mut bytes), chain(&mut by), chain(&mut v), null_mut()];
    assert_eq!(launch(list, kernel, 4, values.as_mut_ptr()), ZE_RESULT_SUCCESS, "{}", last_error());
    assert_eq!(data[..], [113, 112, 111, 110, 113, 112, 111, 110]);

    assert_eq!(launch(list, kernel, 4, null_mut()), ZE_RESULT_ERROR_INVALID_NULL_POINTER);
    assert_eq!(
        launch(list, kernel, 1 << 20, values.as_mut_ptr()),
        ZE_RESULT_ERROR_INVALID_GROUP_SIZE_DIMENSION
    );
    kernel.append(list, [1; 3]);
    assert_eq!(data[3..5], [220, 113]);
    assert_eq!(launch(list, rig.kernel("kernel void t() {}"), 1, null_mut()), ZE_RESULT_SUCCESS);
}

#[test]
fn threads_launch_one_kernel_with_their_own_arguments() {
    let Some(rig) = rig_for_1_17() else { return };
    let (rig, kernel) = (&rig, rig.kernel(ADD).0 as usize);
    let add_many = |mut by: i32| {
        let (data, list) =
            (rig.buffer([0; 2]), rig.immediate_list(ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS));
        let mut pointer = data.pointer();
        for _ in 0..2000 {
            let mut values = [chain(&mut pointer), chain(&mut by)];
            assert_eq!(
                launch(list, Kernel(kernel as _), 1, values.as_mut_ptr()),
                ZE_RESULT_SUCCESS
            );
        }
        check!(zeCommandListHostSynchronize(list, FOREVER));
        assert_eq!(data[..], [2000 * by; 2]);
    };
    std::thread::scope(|scope| (1..4).for_each(|by| _ = scope.spawn(move || add_many(by))));
}

#[test]
fn parameters_are_honoured_or_refused() {
    const UNSUPPORTED: ze_result_t = ZE_RESULT_ERROR_UNSUPPORTED_FEATURE;
    let Some(rig) = rig_for_1_17() else { return };
    let (data, list) = (rig.buffer([0; 4]), rig.immediate_list(ZE_COMMAND_QUEUE_MODE_SYNCHRONOUS));
    let (to, add) = (data.pointer(), rig.kernel(ADD).argument(0, data.pointer()).argument(1, 1));
    let mut recorded = rig.record(|list| add.append(list, [1; 3]));
    let mut together = typed!(ze_command_list_append_launch_kernel_param_cooperative_desc_t, ZE_STRUCTURE_TYPE_COMMAND_LIST_APPEND_PARAM_COOPERATIVE_DESC, isCooperative: 1);
    let mut unknown = typed!(ze_base_desc_t, ZE_STRUCTURE_TYPE_FENCE_DESC);
    let (seven, none) = (std::ptr::from_ref(&7).cast::<c_void>(), null_mut());
    for (next, code) in [(null_mut(), ZE_RESULT_SUCCESS), (chain(&mut unknown), UNSUPPORTED)] {
        check!(zeCommandListAppendMemoryFillWithParameters(list, to, seven, 4, 8, next, none, 0, null_mut()) => code);
        check!(zeCommandListAppendLaunchKernelWithParameters(list, add.0, &groups([1; 3]), next, none, 0, null_mut()) => code);
        check!(zeCommandListAppendMemoryCopyWithParameters(list, to.wrapping_add(8), to, 8, next, none, 0, null_mut()) => code);
        check!(zeCommandListImmediateAppendCommandListsWithParameters(list, 1, &mut recorded, next, none, 0, null_mut()) => code);
        assert_eq!(data[..], [9, 7, 8, 7]);
    }
    check!(zeCommandListAppendMemoryFillWithParameters(list, to, seven, 4, 6, null(), none, 0, null_mut()) => ZE_RESULT_ERROR_INVALID_SIZE);
    let next = chain(&mut together);
    check!(zeCommandListAppendLaunchKernelWithParameters(
        list,
        add.0,
        &groups([1; 3]),
        next,
        none,
        0,
        null_mut()
    ));
    check!(zeCommandListAppendLaunchKernelWithParameters(list, add.0, &groups([1 << 30, 1, 1]), next, none, 0, null_mut()) => ZE_RESULT_ERROR_UNSUPPORTED_SIZE);
}

#[test]
fn queues_and_lists_give_back_their_descriptors() {
    let Some(rig) = rig_for_1_17() else { return };
    let given @ [flags, mode, priority] = [
        ZE_COMMAND_QUEUE_FLAG_IN_ORDER,
        ZE_COMMAND_QUEUE_MODE_ASYNCHRONOUS,
        ZE_COMMAND_QUEUE_PRIORITY_PRIORITY_LOW,
    ];
    let desc = typed!(ze_command_queue_desc_t, ZE_STRUCTURE_TYPE_COMMAND_QUEUE_DESC, flags: flags, mode: mode, priority: priority);
    let queue = get!(zeCommandQueueCreate(rig.context, rig.device, &desc));
    let list = get!(zeCommandListCreateImmediate(rig.context, rig.device, &desc));
    assert_eq!(
        given,
        [
            get!(zeCommandQueueGetFlags(queue)),
            get!(zeCommandQueueGetMode(queue)),
            get!(zeCommandQueueGetPriority(queue))
        ]
    );
    assert_eq!(
        given,
        [
            get!(zeCommandListImmediateGetFlags(list)),
            get!(zeCommandListImmediateGetMode(list)),
            get!(zeCommandListImmediateGetPriority(list))
        ]
    );
    assert_eq!(ZE_COMMAND_LIST_FLAG_IN_ORDER, get!(zeCommandListGetFlags(list)));
    check!(zeCommandListImmediateGetMode(rig.record(drop), &mut 0) => ZE_RESULT_ERROR_INVALID_ARGUMENT);
}

#[test]
fn a_modules_requirements_are_met_by_its_device() {
    let Some(rig) = rig_for_1_17() else { return };
    let module = rig.module(&compile::opencl_c(ADD));
    let mut desc = typed!(ze_runtime_requirements_module_desc_t, ZE_STRUCTURE_TYPE_RUNTIME_REQUIREMENTS_MODULE_DESC, requirementsSrc: module);
    let mut size = 0;
    check!(zeDeviceGetRuntimeRequirements(rig.device, chain(&mut desc), &mut size, null_mut()));
    let mut own = vec![1; size];
    assert_ne!(
        ze!(zeDeviceGetRuntimeRequirements(rig.device, chain(&mut desc), &mut 3, own.as_mut_ptr())),
        ZE_RESULT_SUCCESS
    );
    check!(zeDeviceGetRuntimeRequirements(
        rig.device,
        chain(&mut desc),
        &mut size,
        own.as_mut_ptr()
    ));
    let other = [&own[..size - 2], &[0]].concat();
    for (text, expected) in [
        (own.as_ptr(), ZE_VALIDATE_RUNTIME_REQUIREMENTS_RESULT_REQUIREMENTS_MET),
        (
            other.as_ptr(),
            ZE_VALIDATE_RUNTIME_REQUIREMENTS_RESULT_REQUIREMENTS_MET_RECOMPILATION_ADVISABLE,
        ),
        (c"INTEL.L0.GPU".as_ptr(), ZE_VALIDATE_RUNTIME_REQUIREMENTS_RESULT_NOT_APPLICABLE),
    ] {
        let out: ze_validate_runtime_requirements_output_t =
            get!(zeDeviceValidateRuntimeRequirements(rig.device, text));
        assert_eq!(out.result, expected);
    }
}

#[test]
fn kernels_read_host_memory_that_is_read_only() {
    let Some(rig) = rig_for_1_17() else { return };
    let mut desc = typed!(ze_host_mem_alloc_desc_t, ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC, flags: ZE_HOST_MEM_ALLOC_FLAG_MEM_READ_ONLY);
    let (input, output): (*mut c_void, _) =
        (get!(zeMemAllocHost(rig.context, &desc, 4, 0)), rig.buffer([0]));
    // SAFETY: the host may write to the allocation.
    unsafe { input.cast::<i32>().write(5) };
    let copy = rig.kernel("kernel void t(global int *to, global int *from) { *to = *from; }");
    rig.launch(copy.argument(0, output.pointer()).argument(1, input), 1, 1);
    assert_eq!(output[0], 5);
    desc.flags |= ZE_HOST_MEM_ALLOC_FLAG_BIAS_WRITE_COMBINED;
    check!(zeMemAllocHost(rig.context, &desc, 4, 0, &mut null_mut()) => ZE_RESULT_ERROR_INVALID_ARGUMENT);
}

#[test]
fn physical_memory_has_properties_and_an_ipc_handle() {
    let Some(rig) = rig_for_1_17() else { return };
    skip_unless!(rig.is_cpu(), "only the CPU has virtual memory");
    let mut desc = typed!(ze_physical_mem_desc_t, ZE_STRUCTURE_TYPE_PHYSICAL_MEM_DESC, size: 8192);
    let memories: [ze_physical_mem_handle_t; 2] =
        std::array::from_fn(|_| get!(zePhysicalMemCreate(rig.context, rig.device, &mut desc)));
    let [first, second]: [ze_physical_mem_properties_t; 2] =
        memories.map(|memory| get!(zePhysicalMemGetProperties(rig.context, memory)));
    assert!(first.size == 8192 && first.id != second.id);
    let handle = get!(zeMemGetIpcHandle(rig.context, memories[0].cast()));
    let [written, read] =
        [0; 2].map(|flags| get!(zeMemOpenIpcHandle(rig.context, rig.device, handle, flags)));
    let data = rig.buffer([7, 0]);
    rig.copy(written, data.pointer(), 4);
    rig.copy(data.pointer().wrapping_add(4), read, 4);
    assert_eq!(data[1], 7);
}
