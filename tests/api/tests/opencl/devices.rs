//! Which devices are listed, and that a context keeps to its own.

use crate::rig::*;
use zeolite_tests::stand_in;

fn devices(types: cl_device_type) -> Vec<cl_device_id> {
    let (mut all, mut count) = ([null_mut(); 8], 0);
    cl!(clGetDeviceIDs(platform(), types, 8, all.as_mut_ptr(), &mut count));
    all[..count as usize].into()
}

fn check_names() {
    let name = |device| match text(query!(clGetDeviceInfo(device, CL_DEVICE_NAME) as u8)) {
        name if name.starts_with("Stand-in") => name,
        name if name.contains("CPU as GPU") => "alias".into(),
        _ => "CPU".into(),
    };
    let names: Vec<_> = devices(CL_DEVICE_TYPE_ALL).into_iter().map(name).collect();
    assert_eq!(names.join(", "), std::env::var("TEST_EXPECTED").unwrap());
}

#[test]
fn the_cpu_is_listed_once_and_a_chosen_device_alone() {
    for (chosen, extensions, expected) in [
        ("", "1", "Stand-in 0, Stand-in 2, CPU"),
        ("nvidia:1", "1", "Stand-in 2"),
        ("cpu", "1", "CPU"),
        ("cpu", "0", "CPU"),
        ("cpu-as-gpu", "1", "alias"),
    ] {
        let variables = [
            ("ZEOLITE_DEVICE", chosen),
            ("ZEOLITE_CL_EXTENSIONS", extensions),
            ("TEST_EXPECTED", expected),
        ];
        stand_in::isolated(&variables, check_names);
    }
}

#[test]
fn a_device_claims_to_be_intels_only_when_asked_to() {
    for asked in ["0", "1"] {
        isolated(&[("ZEOLITE_DEVICE", "cpu-as-gpu"), ("ZEOLITE_AS_INTEL", asked)], || {
            let (asked, device) =
                (zeolite_settings::get().as_intel, devices(CL_DEVICE_TYPE_GPU)[0]);
            let names = [
                text(query!(clGetPlatformInfo(platform(), CL_PLATFORM_NAME) as u8)),
                text(query!(clGetDeviceInfo(device, CL_DEVICE_VENDOR) as u8)),
            ];
            assert_eq!(names.map(|name| name.contains("Intel")), [asked; 2]);
            let vendor = query!(clGetDeviceInfo(device, CL_DEVICE_VENDOR_ID) as cl_uint)[0];
            assert_eq!(vendor, if asked { 0x8086 } else { 0 });
            if asked {
                let version =
                    query!(clGetDeviceInfo(device, CL_DEVICE_IP_VERSION_INTEL) as cl_uint);
                assert_eq!(version, [0x030c_8004]);
            }

            let (rig, width) = (Rig::on(device), if asked { 32 } else { 16 });
            let source =
                "kernel void t(global int *p) { p[get_global_id(0)] = sub_group_reduce_add(1); }";
            let kernel = rig.build(rig.source(source), "-cl-std=CL3.0");
            let limits = [
                query!(clGetDeviceInfo(device, CL_DEVICE_MAX_WORK_GROUP_SIZE) as usize),
                query!(
                    clGetKernelWorkGroupInfo(kernel.0, device, CL_KERNEL_WORK_GROUP_SIZE) as usize
                ),
            ];
            assert_eq!(limits, [[1024]; 2]);
            let sums = rig.buffer(&[0; 64]);
            rig.launch(kernel.argument(0, sums), &[64], &[64]);
            assert_eq!(rig.read::<i32>(sums), [width; 64]);
        });
    }
}

#[test]
fn the_native_width_of_doubles_is_a_register_of_the_cpu() {
    isolated(&[("ZEOLITE_DEVICE", "cpu"), ("ZEOLITE_CPU_ISA", "avx2")], || {
        let device = devices(CL_DEVICE_TYPE_CPU)[0];
        let width =
            query!(clGetDeviceInfo(device, CL_DEVICE_NATIVE_VECTOR_WIDTH_DOUBLE) as cl_uint);
        assert_eq!(width, [4]);
    });
}

#[test]
fn a_machine_with_no_gpu_lists_none() {
    isolated(&[("ZEOLITE_DEVICE", ""), ("CUDA_VISIBLE_DEVICES", "")], || {
        assert_eq!([CL_DEVICE_TYPE_CPU, CL_DEVICE_TYPE_GPU].map(|t| devices(t).len()), [1, 0]);
    });
}

#[test]
fn a_context_of_the_cpu_leaves_the_gpu_alone() {
    stand_in::isolated(&[("ZEOLITE_DEVICE", "")], || {
        let rig = Rig::on(devices(CL_DEVICE_TYPE_CPU)[0]);
        let mut own = [1; 64];
        let start = own.as_mut_ptr().cast();
        let buffer = create!(clCreateBuffer(rig.context, CL_MEM_USE_HOST_PTR, 256, start));
        cl!(clSVMAlloc(rig.context, CL_MEM_SVM_FINE_GRAIN_BUFFER, 64, 0));
        let kernel = rig.kernel("kernel void t(global int *p) { p[get_global_id(0)] += 2; }");
        rig.launch(kernel.argument(0, buffer), &[64], &[]);
        assert_eq!(rig.read::<i32>(buffer), [3; 64]);
        assert_eq!((stand_in::opened_contexts(), stand_in::resources()), (0, 0));
    });
}
