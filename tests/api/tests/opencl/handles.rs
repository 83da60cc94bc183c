use crate::rig::*;

#[test]
fn the_platform_is_named() {
    assert_eq!(text(query!(clGetPlatformInfo(platform(), CL_PLATFORM_NAME) as u8)), "Zeolite");
    check!(clGetPlatformInfo(platform(), CL_PLATFORM_NAME, 3, [0u8; 3].as_mut_ptr().cast(), null_mut()) => CL_INVALID_VALUE);
}

#[test]
fn stale_and_wrong_kind_handles_are_errors() {
    // Alone, so that no other test's objects take the slots.
    isolated(&[], || {
        let rig = Rig::new();
        let kernel = rig.kernel("kernel void t(global int *p) {}");
        let (buffer, event) = (rig.buffer(&[0]), create!(clCreateUserEvent(rig.context)));
        check!(clRetainMemObject(event) => CL_INVALID_MEM_OBJECT);
        check!(clFinish(rig.context) => CL_INVALID_COMMAND_QUEUE);
        check!(clRetainDevice(buffer) => CL_INVALID_DEVICE);
        check!(clReleaseProgram(rig.device) => CL_INVALID_PROGRAM);
        for wrong in [event, 0x1234 as cl_mem, buffer.wrapping_byte_add(8)] {
            check!(clSetKernelArg(kernel.0, 0, 8, from_ref(&wrong).cast()) => CL_INVALID_MEM_OBJECT);
        }

        kernel.argument(0, buffer);
        check!(clReleaseMemObject(buffer));
        check!(clReleaseEvent(event));
        for _ in 0..1000 {
            rig.buffer(&[0]);
        }
        check!(clReleaseMemObject(buffer) => CL_INVALID_MEM_OBJECT);
        check!(clEnqueueMarkerWithWaitList(rig.queue, 1, &event, null_mut()) => CL_INVALID_EVENT_WAIT_LIST);
        assert_eq!(rig.try_launch(kernel, &[1], &[]), CL_INVALID_MEM_OBJECT);
    });
}

#[test]
fn a_released_program_lives_on_in_its_kernel() {
    let kernel = Rig::new().kernel("kernel void t(void) {}");
    let program = query!(clGetKernelInfo(kernel.0, CL_KERNEL_PROGRAM) as cl_program)[0];
    assert_eq!(text(query!(clGetProgramInfo(program, CL_PROGRAM_KERNEL_NAMES) as u8)), "t");
    check!(clReleaseProgram(program) => CL_INVALID_PROGRAM);
}

#[test]
fn a_missing_driver_leaves_no_devices_and_is_logged() {
    let printed = isolated(
        &[("ZEOLITE_CL_DRIVER", "/no/such/driver.so"), ("ZEOLITE_LOG", "error")],
        || {
            check!(clGetDeviceIDs(platform(), CL_DEVICE_TYPE_ALL, 0, null_mut(), &mut 0) => CL_DEVICE_NOT_FOUND);
        },
    );
    assert!(printed.stderr.contains("/no/such/driver.so"), "{}", printed.stderr);
}

/// The stock loader has a driver's exports too, and wraps every handle.
#[test]
fn the_layer_runs_on_another_level_zero_library() {
    let is_new = std::env::var_os("TEST_ZE_LOADER").is_some();
    zeolite_tests::skip_unless!(
        is_new,
        "the system's loader is too old; the opencl suite sets a newer"
    );
    let (driver, loader) = (zeolite_tests::driver_path(), zeolite_tests::loader_path());
    let variables = [
        ("ZEOLITE_CL_DRIVER", loader.to_str().unwrap()),
        ("ZE_ENABLE_ALT_DRIVERS", driver.to_str().unwrap()),
    ];
    isolated(&variables, || {
        let rig = Rig::new();
        assert_eq!(
            rig.results::<i32>(rig.kernel("kernel void t(global int *p) { *p = 4; }"), 1),
            [4]
        );
    });
}
