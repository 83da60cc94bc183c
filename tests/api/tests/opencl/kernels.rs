use crate::rig::*;

#[test]
fn a_padded_structure_is_one_argument() {
    #[repr(C)]
    struct Padded(i32, i64);
    let rig = Rig::new();
    let kernel = rig.kernel(
        "typedef struct { int a; long b; } Padded;
        kernel void t(global long *out, char c, Padded s, float3 v) { out[0] = c; out[1] = s.a; out[2] = s.b; out[3] = v.z; }",
    );
    assert_eq!(query!(clGetKernelInfo(kernel.0, CL_KERNEL_NUM_ARGS) as cl_uint), [4]);
    assert_eq!(
        text(query!(clGetKernelArgInfo(kernel.0, 2, CL_KERNEL_ARG_TYPE_NAME) as u8)),
        "Padded"
    );
    check!(clSetKernelArg(kernel.0, 2, 12, from_ref(&Padded(0, 0)).cast()) => CL_INVALID_ARG_SIZE);
    kernel.argument(1, -1i8).argument(2, Padded(7, 1 << 40));
    assert_eq!(rig.try_launch(kernel, &[1], &[]), CL_INVALID_KERNEL_ARGS);
    assert_eq!(rig.results::<i64>(kernel.argument(3, [1f32, 2., 3., 0.]), 4), [-1, 7, 1 << 40, 3]);
}

#[test]
fn printf_prints_every_lane() {
    let printed = isolated(&[], || {
        let rig = Rig::new();
        let kernel = rig.kernel(
            r#"kernel void t(ulong16 v) { printf("%s %v16lu %.1f\n", "lanes", v, 0.5f); }"#,
        );
        rig.launch(
            kernel.argument(0, std::array::from_fn::<u64, 16, _>(|i| u64::MAX - i as u64)),
            &[1],
            &[],
        );
        check!(clFinish(rig.queue));
    });
    let lanes: Vec<_> = (0..16).map(|i| (u64::MAX - i).to_string()).collect();
    assert!(
        printed.stdout.contains(&format!("lanes {} 0.5\n", lanes.join(","))),
        "{}",
        printed.stdout
    );
}

#[test]
fn groups_may_be_non_uniform_from_opencl_c_2_on() {
    let rig = Rig::new();
    let source = "kernel void t(global int *p) { p[get_global_id(0)] = get_local_size(0) + 10 * get_work_dim(); }";
    let out = rig.buffer(&[0; 6]);
    for options in ["", "-cl-std=CL3.0 -cl-uniform-work-group-size"] {
        let kernel = rig.build(rig.source(source), options).argument(0, out);
        assert_eq!(rig.try_launch(kernel, &[6], &[4]), CL_INVALID_WORK_GROUP_SIZE);
    }
    rig.launch(rig.kernel(source).argument(0, out), &[6, 1], &[4, 1]);
    assert_eq!(rig.read::<i32>(out), [24, 24, 24, 24, 22, 22]);
}

fn local_memory_offsets_and_clones() {
    let rig = Rig::new();
    let source = "kernel void t(global int *out, local int *tile, int add) {
        tile[get_local_id(0)] = get_global_id(0) + add;
        barrier(CLK_LOCAL_MEM_FENCE);
        out[get_global_id(0)] = tile[1 - get_local_id(0)];
    }";
    let from_il = |spirv: Vec<u8>| {
        create!(clCreateProgramWithIL(rig.context, spirv.as_ptr().cast(), spirv.len()))
    };
    for program in [rig.source(source), from_il(zeolite_tests::compile::opencl_c(source))] {
        let out = rig.buffer(&[0; 6]);
        let kernel = rig.build(program, "").argument(0, out).argument(2, 10);
        check!(clSetKernelArg(kernel.0, 1, 1 << 40, null()));
        assert_eq!(rig.try_launch(kernel, &[2], &[2]), CL_OUT_OF_RESOURCES);
        check!(clSetKernelArg(kernel.0, 1, 8, null()));
        let clone = Kernel(create!(clCloneKernel(kernel.0))).argument(2, 20);
        check!(clEnqueueNDRangeKernel(rig.queue, kernel.0, 1, &4, &2, &2, 0, null(), null_mut()));
        rig.launch(kernel, &[4], &[2]);
        rig.launch(clone, &[2], &[2]);
        assert_eq!(rig.read::<i32>(out), [21, 20, 13, 12, 15, 14]);
    }
}

#[test]
fn launches_with_the_drivers_extensions() {
    local_memory_offsets_and_clones();
}

#[test]
fn launches_on_a_plain_driver() {
    isolated(PLAIN_DRIVER, local_memory_offsets_and_clones);
}

#[test]
fn required_sizes_are_reported_and_enforced() {
    let rig = Rig::new();
    let out = rig.buffer(&[0; 24]);
    let kernel = rig.kernel(
        "kernel __attribute__((reqd_work_group_size(24, 1, 1), intel_reqd_sub_group_size(16)))
        void t(global int *p) { p[get_global_id(0)] = sub_group_reduce_add(1) + 100 * work_group_reduce_add(1); }",
    );
    let group = from_ref(&24usize).cast();
    let count = query!(clGetKernelSubGroupInfo(
        kernel.0,
        rig.device,
        CL_KERNEL_SUB_GROUP_COUNT_FOR_NDRANGE,
        8,
        group
    ) as usize);
    assert_eq!(count, [2]);
    assert_eq!(rig.try_launch(kernel.argument(0, out), &[24], &[12]), CL_INVALID_WORK_GROUP_SIZE);
    rig.launch(kernel, &[24], &[]);
    assert_eq!(rig.read::<i32>(out), [&[2416; 16][..], &[2408; 8]].concat());
}

/// The specification leaves this undefined, but OpenVINO's transposition relies on it.
#[test]
fn a_sub_group_shares_local_memory_without_a_barrier() {
    let rig = Rig::new();
    let out = rig.buffer(&[0; 8]);
    let kernel = rig.kernel(
        "kernel void t(global int *out) {
            local int tile[8][9];
            int z = get_local_id(2);
            for (int i = 0; i < 8; i++) tile[i][z] = z * i;
            for (int i = 0; i < 8; i++) out[z] += tile[z][i];
        }",
    );
    rig.launch(kernel.argument(0, out), &[1, 1, 8], &[1, 1, 8]);
    assert_eq!(rig.read::<i32>(out), (0..8).map(|z| 28 * z).collect::<Vec<_>>());
}

/// Undefined too, and OpenVINO's fully connected layer relies on it.
#[test]
fn a_block_read_takes_the_first_work_items_address() {
    let rig = Rig::new();
    let (out, numbers) = (rig.buffer(&[0; 32]), rig.buffer(&(0..256).collect::<Vec<i32>>()));
    let kernel = rig.kernel(
        "kernel __attribute__((intel_reqd_sub_group_size(16))) void t(global uint *out, global uint *in) {
            uint2 pair = intel_sub_group_block_read2(in + 4 * get_local_id(0));
            out[get_local_id(0)] = 1000 * pair.x + pair.y;
        }",
    );
    rig.launch(kernel.argument(0, out).argument(1, numbers), &[32], &[32]);
    let expected = (0..16).chain(64..80).map(|first| 1000 * first + first + 16);
    assert_eq!(rig.read::<i32>(out), expected.collect::<Vec<_>>());
}

#[test]
fn an_intel_gpu_and_no_other_device_tells_its_id() {
    let device = Rig::new().device;
    let is_gpu = query!(clGetDeviceInfo(device, CL_DEVICE_TYPE) as u64) == [CL_DEVICE_TYPE_GPU];
    let is_intel = query!(clGetDeviceInfo(device, CL_DEVICE_VENDOR_ID) as u32) == [0x8086];
    let extensions = text(query!(clGetDeviceInfo(device, CL_DEVICE_EXTENSIONS) as u8));
    assert_eq!(extensions.contains("cl_intel_device_attribute_query"), is_gpu && is_intel);
    if is_gpu && is_intel {
        assert_ne!(query!(clGetDeviceInfo(device, CL_DEVICE_ID_INTEL) as u32), [0]);
        let threads = query!(clGetDeviceInfo(device, CL_DEVICE_NUM_THREADS_PER_EU_INTEL) as u32);
        assert!(threads == [7] || threads == [8], "{threads:?}");
    } else {
        check!(clGetDeviceInfo(device, CL_DEVICE_ID_INTEL, 0, null_mut(), &mut 0) => CL_INVALID_VALUE);
    }
}

#[test]
fn a_narrow_store_by_one_work_item_of_a_group_writes_one_element() {
    let rig = Rig::new();
    for (narrow, wide, bytes) in [("uchar", "uint", 1), ("ushort", "uint", 2), ("uint", "ulong", 4)]
    {
        let kernel = rig.kernel(&format!(
            "__attribute__((reqd_work_group_size(1, 1, 1)))
            kernel void t(global {narrow} *out, global const {wide} *in) {{
                uint i = get_global_id(0);
                out[i] = in[i] % 123 + ({wide})get_group_id(0);
            }}"
        ));
        let out = rig.buffer(&[7u8; 16]);
        rig.launch(kernel.argument(0, out).argument(1, rig.buffer(&[0u64])), &[1], &[1]);
        assert_eq!(rig.read::<u8>(out), [vec![0; bytes], vec![7; 16 - bytes]].concat(), "{narrow}");
    }
}

#[test]
fn each_case_of_a_divergent_switch_changes_one_of_many_variables() {
    const COUNT: usize = 60;
    let each = |text: &dyn Fn(usize) -> String| (0..COUNT).map(text).collect::<String>();
    let source = format!(
        "kernel void t(global uint *out) {{
            uint id = get_global_id(0); {}
            for (uint step = 0; step < out[64] + 3; step++)
                switch ((id + 7 * step) % {COUNT}) {{ {} }}
            out[id] = 0 {};
        }}",
        each(&|n| format!("uint v{n} = id + {n};")),
        each(&|n| format!("case {n}: v{n} *= out[65 + id] + {n}; break;")),
        each(&|n| format!("+ v{n}")),
    );
    let rig = Rig::new();
    let out = rig.buffer(&[0u32; 129]);
    rig.launch(rig.kernel(&source).argument(0, out), &[64], &[]);
    let expected = (0..64).map(|id| {
        let mut variables: Vec<usize> = (id..id + COUNT).collect();
        (0..3).map(|step| (id + 7 * step) % COUNT).for_each(|n| variables[n] *= n);
        variables.iter().sum::<usize>() as u32
    });
    assert_eq!(rig.read::<u32>(out)[..64], expected.collect::<Vec<_>>());
}
