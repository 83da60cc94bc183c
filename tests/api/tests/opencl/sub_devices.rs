//! Dividing the CPU.

use crate::rig::*;
use crate::shared_memory::extension;
use std::ffi::c_char;
use zeolite_tests::process::{affinities, has_cores};
use zeolite_tests::{skip_unless, stand_in};

type Property = cl_device_partition_property;

const FOUR_UNITS: &[(&str, &str)] = &[("ZEOLITE_DEVICE", "cpu"), ("ZEOLITE_CPU_THREADS", "4")];

fn divide(device: cl_device_id, properties: &[Property]) -> Result<Vec<cl_device_id>, cl_int> {
    let (mut parts, mut count) = (vec![null_mut(); 8], 0);
    let code =
        cl!(clCreateSubDevices(device, properties.as_ptr(), 8, parts.as_mut_ptr(), &mut count));
    parts.truncate(count as usize);
    if code == CL_SUCCESS { Ok(parts) } else { Err(code) }
}

fn number(device: cl_device_id, name: cl_device_info) -> cl_uint {
    query!(clGetDeviceInfo(device, name) as cl_uint)[0]
}

#[test]
fn sub_devices_tell_how_they_were_made() {
    skip_unless!(has_cores(), "one processor cannot be divided");
    isolated(FOUR_UNITS, || {
        let (root, counts) = (Rig::new().device, [CL_DEVICE_PARTITION_BY_COUNTS, 1, 3, 0, 0]);
        let parts = divide(root, &counts).unwrap();
        let inner = divide(parts[1], &[CL_DEVICE_PARTITION_EQUALLY, 2, 0]).unwrap();
        let units =
            parts.iter().chain(&inner).map(|&part| number(part, CL_DEVICE_MAX_COMPUTE_UNITS));
        assert_eq!(units.collect::<Vec<_>>(), [1, 3, 2]);
        assert_eq!(query!(clGetDeviceInfo(parts[0], CL_DEVICE_PARTITION_TYPE) as Property), counts);
        assert_eq!(
            query!(clGetDeviceInfo(inner[0], CL_DEVICE_PARENT_DEVICE) as usize),
            [parts[1] as usize]
        );
        assert_ne!(divide(root, &counts).unwrap()[0], parts[0]);
        check!(clRetainDevice(parts[0]));
        assert_eq!(number(parts[0], CL_DEVICE_REFERENCE_COUNT), 2);
        for code in [CL_SUCCESS, CL_SUCCESS, CL_INVALID_DEVICE] {
            check!(clReleaseDevice(parts[0]) => code);
        }

        for (device, properties, code) in [
            (root, [CL_DEVICE_PARTITION_EQUALLY, 0, 0, 0], CL_INVALID_VALUE),
            (root, [CL_DEVICE_PARTITION_BY_AFFINITY_DOMAIN, 3, 0, 0], CL_INVALID_VALUE),
            (root, [CL_DEVICE_PARTITION_BY_COUNTS, 3, 2, 0], CL_INVALID_DEVICE_PARTITION_COUNT),
            (root, [CL_DEVICE_PARTITION_BY_COUNTS, 3, -2, 0], CL_INVALID_DEVICE_PARTITION_COUNT),
            (root, [CL_DEVICE_PARTITION_EQUALLY, 4, 0, 0], CL_DEVICE_PARTITION_FAILED),
            (root, [CL_DEVICE_PARTITION_EQUALLY, 5, 0, 0], CL_INVALID_DEVICE_PARTITION_COUNT),
            (parts[0], [CL_DEVICE_PARTITION_EQUALLY, 1, 0, 0], CL_DEVICE_PARTITION_FAILED),
        ] {
            assert_eq!(divide(device, &properties), Err(code), "{properties:?}");
        }
        check!(clCreateSubDevices(root, counts.as_ptr(), 1, &mut null_mut(), null_mut()) => CL_INVALID_VALUE);
    });
}

#[test]
fn each_sub_device_runs_on_processors_of_its_own() {
    skip_unless!(has_cores(), "one processor cannot be divided");
    isolated(FOUR_UNITS, || {
        const COUNT: &str =
            "kernel void t(global int *p) { p[get_global_id(0)] = get_global_id(0); }";
        let whole = Rig::new();
        let halves = divide(whole.device, &[CL_DEVICE_PARTITION_EQUALLY, 2, 0]).unwrap();
        let count_on = |rig: &Rig, kernel: Kernel| {
            let data = create!(clCreateBuffer(rig.context, 0, 4 << 16, null_mut()));
            rig.launch(kernel.argument(0, data), &[1 << 16], &[]);
            assert!(rig.read::<i32>(data).into_iter().eq(0..1 << 16));
        };
        let own = Rig::on(halves[0]);
        count_on(&own, own.kernel(COUNT));
        assert_eq!(affinities().len(), 1);
        // The root device's context and program serve its sub-devices too.
        let kernel = whole.kernel(COUNT);
        let inherited = Rig { device: halves[1], ..whole }.with_queue(0);
        count_on(&inherited, kernel);
        assert_eq!(affinities().len(), 2);
    });
}

#[test]
fn a_sub_device_has_the_variables_and_the_memory_of_its_root_device() {
    type GetPointer =
        extern "C" fn(cl_device_id, cl_program, *const c_char, &mut usize, &mut usize) -> cl_int;
    type Allocate =
        extern "C" fn(cl_context, cl_device_id, *const u64, usize, u32, &mut cl_int) -> usize;
    skip_unless!(has_cores(), "one processor cannot be divided");
    isolated(FOUR_UNITS, || {
        let rig = Rig::new();
        let half = divide(rig.device, &[CL_DEVICE_PARTITION_EQUALLY, 2, 0]).unwrap()[1];
        let program = rig.source("global int total; kernel void t() { total++; }");
        rig.build(program, "-cl-std=CL3.0");
        // SAFETY: the functions have these types.
        let (get_pointer, allocate): (GetPointer, Allocate) = unsafe {
            (
                extension(c"clGetDeviceGlobalVariablePointerINTEL"),
                extension(c"clDeviceMemAllocINTEL"),
            )
        };
        let [whole, part] = [rig.device, half].map(|device| {
            let (mut address, mut code) = (0, 1);
            assert_eq!(
                get_pointer(device, program, c"total".as_ptr(), &mut 0, &mut address),
                CL_SUCCESS
            );
            allocate(rig.context, device, null(), 4, 0, &mut code);
            assert_eq!(code, CL_SUCCESS);
            address
        });
        assert_eq!(whole, part);
    });
}

#[test]
fn a_build_for_a_device_counts_for_its_sub_devices() {
    skip_unless!(has_cores(), "one processor cannot be divided");
    isolated(FOUR_UNITS, || {
        let root = Rig::new().device;
        let half = divide(root, &[CL_DEVICE_PARTITION_EQUALLY, 2, 0]).unwrap()[0];
        let context = create!(clCreateContext(null(), 2, [half, root].as_ptr(), None, null_mut()));
        let rig = Rig { device: half, context, queue: null_mut() }.with_queue(0);
        let program = rig.source("kernel void t(global int *p) { *p = 7; }");
        check!(clBuildProgram(program, 1, &root, null(), None, null_mut()));
        let status =
            query!(clGetProgramBuildInfo(program, half, CL_PROGRAM_BUILD_STATUS) as cl_int);
        assert_eq!(status, [CL_BUILD_SUCCESS]);
        assert_eq!(rig.results::<i32>(Kernel::of(program), 1), [7]);
    });
}

#[test]
fn a_gpu_fails_to_divide() {
    stand_in::isolated(&[], || {
        let (gpu, next) =
            (Rig::new().device, CL_DEVICE_AFFINITY_DOMAIN_NEXT_PARTITIONABLE as Property);
        assert_eq!(number(gpu, CL_DEVICE_PARTITION_MAX_SUB_DEVICES), 0);
        assert_eq!(
            divide(gpu, &[CL_DEVICE_PARTITION_BY_AFFINITY_DOMAIN, next, 0]),
            Err(CL_DEVICE_PARTITION_FAILED)
        );
    });
}
