use crate::ADD;
use zeolite_tests::process::isolated;
use zeolite_tests::*;

#[test]
fn a_null_value_means_zero_or_null_or_local_memory() {
    let rig = Rig::default();
    let out = rig.buffer([0i64; 8]);
    let kernel = rig.kernel(
        "kernel void t(global long *out, long number, global int *pointer, local char *a, local long *b) {
            int l = get_local_id(0);
            a[l] = l;
            b[l] = 10 * l;
            barrier(CLK_LOCAL_MEM_FENCE);
            out[l] = number + (pointer != 0) + a[7 - l] + b[7 - l];
        }",
    );
    kernel.argument(0, out.pointer()).argument(1, 5i64).argument(2, out.pointer());
    for (index, size) in [(1, 8), (2, 8), (4, 64), (3, 9)] {
        check!(zeKernelSetArgumentValue(kernel.0, index, size, null()));
    }
    rig.launch(kernel, 8, 8);
    assert_eq!(out[..], [77, 66, 55, 44, 33, 22, 11, 0]);
}

#[test]
fn structures_and_vectors_pass_by_value() {
    #[repr(C)]
    struct Padded(i32, i64);
    let rig = Rig::default();
    let out = rig.buffer([0i64]);
    let kernel = rig.kernel(
        "typedef struct { int a; long b; } Padded;
        kernel void t(char c, Padded p, int3 v, global long *out) { *out = c + p.a + p.b + v.z; }",
    );
    kernel.argument(0, 1i8).argument(1, Padded(20, 1 << 40)).argument(2, [0, 0, 300, 0]);
    rig.launch(kernel.argument(3, out.pointer()), 1, 1);
    assert_eq!(out[0], (1 << 40) + 321);
}

#[test]
fn a_constant_expression_may_compute_with_an_address() {
    let rig = Rig::default();
    let out = rig.buffer([1u32]);
    let kernel = rig
        .kernel("kernel void t(global uint *out) { local int4 v; *out = (uint)(size_t)&v % 16; }");
    rig.launch(kernel.argument(0, out.pointer()), 1, 1);
    assert_eq!(out[0], 0);
}

#[test]
fn an_int_may_stand_for_a_long() {
    let rig = Rig::default();
    let out = rig.buffer([0u64]);
    let kernel = rig.kernel("kernel void t(global ulong *out, ulong n) { *out = n; }");
    rig.launch(kernel.argument(0, out.pointer()).argument(1, u64::MAX).argument(1, 7u32), 1, 1);
    assert_eq!(out[0], 7);
}

#[test]
fn bad_arguments_and_sizes_have_their_own_codes() {
    let rig = Rig::default();
    let (add, value) = (rig.kernel(ADD).0, [0u64; 2].as_ptr().cast());
    check!(zeKernelSetArgumentValue(add, 2, 4, value) => ZE_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_INDEX);
    check!(zeKernelSetArgumentValue(add, 1, 16, value) => ZE_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_SIZE);
    for [x, y, z] in [[0, 1, 1], [1 << 16, 1 << 16, 1], [4097, 1, 1]] {
        check!(zeKernelSetGroupSize(add, x, y, z) => ZE_RESULT_ERROR_INVALID_GROUP_SIZE_DIMENSION);
    }
    let greedy = rig.kernel("kernel void t(local int *p) { *p = 1; }").0;
    check!(zeKernelSetArgumentValue(greedy, 0, 1 << 40, null()));
    rig.record(|list| {
        let launch = |kernel, counts| {
            ze!(zeCommandListAppendLaunchKernel(
                list,
                kernel,
                &groups(counts),
                null_mut(),
                0,
                null_mut()
            ))
        };
        assert_eq!(launch(greedy, [1; 3]), ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY);
        assert_eq!(launch(add, [u32::MAX; 3]), ZE_RESULT_ERROR_INVALID_GLOBAL_WIDTH_DIMENSION);
    });
}

#[test]
fn properties_describe_the_source() {
    let rig = Rig::default();
    let kernel = rig.kernel(
        "__attribute__((reqd_work_group_size(4, 2, 1)))
        kernel void t(global int *out, constant int *in, local int *scratch, short n) {
            local int tile[100];
            tile[in[0]] = n;
            barrier(CLK_LOCAL_MEM_FENCE);
            *out = tile[in[1]];
        }",
    );
    let mut arguments = [ze_zeolite_argument_t::default(); 4];
    let mut query = ze_zeolite_kernel_arguments_t {
        count: 4,
        pArguments: arguments.as_mut_ptr(),
        ..Default::default()
    };
    let mut all = typed!(ze_kernel_properties_t, ZE_STRUCTURE_TYPE_KERNEL_PROPERTIES, pNext: chain(&mut query));
    check!(zeKernelGetProperties(kernel.0, &mut all));
    assert_eq!((all.numKernelArgs, all.requiredGroupSizeX, all.requiredGroupSizeY), (4, 4, 2));
    assert!(all.localMemSize >= 400);
    let kinds = [
        ZE_ZEOLITE_ARGUMENT_KIND_GLOBAL,
        ZE_ZEOLITE_ARGUMENT_KIND_CONSTANT,
        ZE_ZEOLITE_ARGUMENT_KIND_LOCAL,
        ZE_ZEOLITE_ARGUMENT_KIND_VALUE,
    ];
    assert_eq!((arguments.map(|argument| argument.kind), arguments[3].size), (kinds, 2));

    let (mut attributes, mut size) = ([0; 64], [0; 3]);
    check!(zeKernelGetSourceAttributes(kernel.0, &mut 64, &mut attributes.as_mut_ptr()));
    assert_eq!(text(&attributes), "reqd_work_group_size(4,2,1)");
    check!(zeKernelSuggestGroupSize(kernel.0, 64, 64, 1, &mut size[0], &mut size[1], &mut size[2]));
    assert_eq!(size, [4, 2, 1]);
    check!(zeKernelSetGroupSize(kernel.0, 8, 1, 1) => ZE_RESULT_ERROR_INVALID_GROUP_SIZE_DIMENSION);
}

/// Stores each work-item's ids and local size at its linear id.
const IDS: &str = "kernel void t(global ulong4 *out) {
    out[get_global_linear_id()] = (ulong4)(get_global_id(0), get_global_id(1), get_global_id(2), get_local_size(0));
}";

#[test]
fn a_grid_has_three_dimensions_and_an_offset() {
    let rig = Rig::default();
    let out = rig.buffer([[0u64; 4]; 10 * 6 * 4]);
    let kernel = rig.kernel(IDS).argument(0, out.pointer()).group_size([5, 3, 2]);
    check!(zeKernelSetGlobalOffsetExp(kernel.0, u32::MAX, 20, 300));
    rig.run(|list| kernel.append(list, [2; 3]));
    let expected =
        (0..240).map(|i| [u64::from(u32::MAX) + i % 10, 20 + i / 10 % 6, 300 + i / 60, 5]);
    assert_eq!(out[..], expected.collect::<Vec<_>>());
}

#[test]
fn a_range_may_end_in_a_smaller_group() {
    let rig = Rig::default();
    let out = rig.buffer([[0u64; 4]; 51]);
    let kernel = rig.kernel(IDS).argument(0, out.pointer());
    let mut range = ze_zeolite_kernel_range_desc_t {
        dimensions: 1,
        groupSize: [20, 1, 1],
        globalSize: [50, 1, 1],
        globalOffset: [1 << 40, 0, 0],
        ..Default::default()
    };
    let mut desc = typed!(ze_scheduling_hint_exp_desc_t, ZE_STRUCTURE_TYPE_SCHEDULING_HINT_EXP_DESC, pNext: chain(&mut range));
    check!(zeKernelSchedulingHintExp(kernel.0, &mut desc));
    rig.run(|list| kernel.append(list, [1; 3]));
    let expected = (0..50).map(|i| [(1 << 40) + i, 0, 0, if i < 40 { 20 } else { 10 }]);
    assert_eq!(out[..], expected.chain([[0; 4]]).collect::<Vec<_>>());
}

#[test]
fn sub_groups_are_full_in_groups_of_any_shape() {
    let rig = Rig::default();
    let mut device =
        typed!(ze_device_compute_properties_t, ZE_STRUCTURE_TYPE_DEVICE_COMPUTE_PROPERTIES);
    check!(zeDeviceGetComputeProperties(rig.device, &mut device));
    let sizes = &device.subGroupSizes[..device.numSubGroupSizes as usize];
    assert!(sizes.ends_with(&[16, 32]));
    for &size in sizes {
        let out = rig.buffer([0u32; 45]);
        let kernel = rig.kernel(&format!(
            "__attribute__((intel_reqd_sub_group_size({size})))
            kernel void t(global uint *out) {{ out[get_local_linear_id()] = sub_group_reduce_add(1); }}"
        ));
        rig.run(|list| {
            kernel.argument(0, out.pointer()).group_size([5, 3, 3]).append(list, [1; 3])
        });
        assert!(
            out.iter().copied().eq((0..45).map(|i| size.min(45 - i / size * size))),
            "{:?}",
            &out[..]
        );
    }
}

#[test]
fn empty_kernels_and_unused_arguments_run() {
    let rig = Rig::default();
    let data = rig.buffer([1; 64]);
    rig.launch(rig.kernel("kernel void t() {}"), 64, 8);
    let idle =
        rig.kernel("kernel void t(global int *p, float8 unused, local int *q) { int x = *p; }");
    rig.launch(idle.argument(0, data.pointer()), 64, 8);
    rig.launch(rig.kernel(ADD).argument(0, data.pointer()).argument(1, 1), 0, 8);
    assert_eq!(data[..], [1; 64]);
}

#[test]
fn kernels_print() {
    let printed = isolated(&[], || {
        let rig = Rig::default();
        let kernel = rig.kernel(
            r#"kernel void t(int n) {
                if (get_global_id(0) % 50 == 1)
                    printf("%s %d %.1f %v3hlf %v16lu\n", "launch", n, 0.5f, (float3)(1), (ulong16)(n));
            }"#,
        );
        rig.run(|list| {
            (1..3)
                .for_each(|n| kernel.argument(0, n).group_size([20, 1, 1]).append(list, [5, 1, 1]))
        });
    });
    let line =
        |n: &str| format!("launch {n} 0.5 1.000000,1.000000,1.000000 {}\n", [n; 16].join(","));
    assert!(
        printed.stdout.ends_with(&["1", "1", "2", "2"].map(line).concat()),
        "{}",
        printed.stdout
    );
}
