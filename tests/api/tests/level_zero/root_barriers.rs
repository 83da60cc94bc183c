//! Barriers across all the groups of a cooperative launch.

use zeolite_tests::*;

/// Each work-item stores its id plus `by`, and then copies the number of its mirror image.
const MIRROR: &str = r#"OpCapability Addresses OpCapability Kernel OpCapability Int64
    OpMemoryModel Physical64 OpenCL OpEntryPoint Kernel %t "t" %ids %sizes
    OpDecorate %ids BuiltIn GlobalInvocationId OpDecorate %sizes BuiltIn GlobalSize
    %void = OpTypeVoid %int = OpTypeInt 32 0 %long = OpTypeInt 64 0 %triple = OpTypeVector %long 3
    %input = OpTypePointer Input %triple %pointer = OpTypePointer CrossWorkgroup %long
    %type = OpTypeFunction %void %pointer %long
    %device = OpConstant %int 1 %semantics = OpConstant %int 0x210
    %ids = OpVariable %input Input %sizes = OpVariable %input Input
    %t = OpFunction %void None %type %data = OpFunctionParameter %pointer
    %by = OpFunctionParameter %long %entry = OpLabel
    %all_ids = OpLoad %triple %ids %id = OpCompositeExtract %long %all_ids 0
    %all_sizes = OpLoad %triple %sizes %size = OpCompositeExtract %long %all_sizes 0
    %own = OpPtrAccessChain %pointer %data %id %number = OpIAdd %long %id %by OpStore %own %number
    OpControlBarrier %device %device %semantics
    %back = OpNot %long %id %other = OpIAdd %long %size %back
    %theirs = OpPtrAccessChain %pointer %data %other %taken = OpLoad %long %theirs
    OpControlBarrier %device %device %semantics
    OpStore %own %taken OpReturn OpFunctionEnd"#;

fn mirror(rig: &Rig) -> Kernel {
    Kernel::new(rig.module(&compile::assemble(MIRROR)), "t").group_size([40, 1, 1])
}

#[test]
fn launches_of_one_kernel_on_two_queues_keep_their_barriers_apart() {
    let rig = Rig::default();
    let kernel = mirror(&rig);
    let count: u32 = get!(zeKernelSuggestMaxCooperativeGroupCount(kernel.0));
    let items = 40 * u64::from(count);
    let all = [0u64, 1000].map(|start| {
        let (data, list) = (rig.buffer((0..items).map(|_| 0u64)), rig.immediate_list(0));
        (start, data, list)
    });
    for round in 0..5 {
        for (start, data, list) in &all {
            kernel.argument(0, data.pointer()).argument(1, start + round);
            let grid = groups([count, 1, 1]);
            check!(zeCommandListAppendLaunchCooperativeKernel(
                *list,
                kernel.0,
                &grid,
                null_mut(),
                0,
                null_mut()
            ));
        }
    }
    for (start, data, list) in &all {
        let [done] = rig.events();
        check!(zeCommandListAppendBarrier(*list, done, 0, null_mut()));
        check!(zeEventHostSynchronize(done, FOREVER));
        assert_eq!(data[..], (0..items).rev().map(|id| id + start + 4).collect::<Vec<_>>());
    }
}

#[test]
fn an_ordinary_launch_of_several_groups_fails_and_does_not_hang() {
    let printed = process::isolated(&[], || {
        let rig = Rig::default();
        let data = rig.buffer([0u64; 400]);
        let kernel = mirror(&rig).argument(0, data.pointer());
        rig.launch(kernel, 40, 40);
        assert_eq!(data[0], 39);
        let (queue, mut list) = (rig.queue(0), rig.record(|list| kernel.append(list, [10, 1, 1])));
        check!(zeCommandQueueExecuteCommandLists(queue, 1, &mut list, null_mut()));
        check!(zeCommandQueueSynchronize(queue, FOREVER) => ZE_RESULT_ERROR_DEVICE_LOST);
    });
    assert_eq!(
        printed.stderr.matches("needs a cooperative launch").count(),
        1,
        "{}",
        printed.stderr
    );
}
