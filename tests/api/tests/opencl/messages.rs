//! What `ZEOLITE_LOG` says of calls that fail.

use crate::rig::*;

const SOURCE: &str = "kernel void t(global int *out, int value) { *out = value; }";

#[test]
fn a_mistake_is_a_warning_with_its_error_its_parameter_and_its_reason() {
    let printed = isolated(&[("ZEOLITE_LOG", "warn")], || {
        let rig = Rig::new();
        let (kernel, buffer, mut bytes) = (rig.kernel(SOURCE), rig.buffer(&[0; 2]), [0u8; 16]);
        let (queue, place) = (rig.queue, bytes.as_mut_ptr().cast());
        cl!(clSetKernelArg(kernel.0, 1, 8, place));
        rig.try_launch(kernel, &[1], &[]);
        rig.try_launch(kernel.argument(0, buffer).argument(1, 0), &[1 << 20], &[1 << 20]);
        cl!(clEnqueueReadBuffer(queue, buffer, CL_TRUE, 4, 8, place, 0, null(), null_mut()));
        cl!(clEnqueueCopyBuffer(queue, buffer, null_mut(), 0, 0, 4, 0, null(), null_mut()));
        cl!(clGetDeviceInfo(rig.device, CL_DEVICE_TYPE, 1, place, null_mut()));
        rig.try_build(rig.source("kernel void t() { missing = 1; }"), "");
        let object = rig.source("void missing(); kernel void t() { missing(); }");
        check!(clCompileProgram(
            object,
            0,
            null(),
            null(),
            0,
            null(),
            null_mut(),
            None,
            null_mut()
        ));
        create!(clLinkProgram(rig.context, 0, null(), null(), 1, &object, None, null_mut()) => CL_LINK_PROGRAM_FAILURE);
        check!(clSetDefaultDeviceCommandQueue(rig.context, rig.device, rig.queue) => CL_INVALID_OPERATION);
    });
    printed.assert_logged(
        "WARN",
        "cl_on_ze",
        &[
            &[
                "clSetKernelArg returned CL_INVALID_ARG_SIZE for `arg_size`",
                "(`value`) of `t` takes 4 bytes, not 8",
            ],
            &["CL_INVALID_KERNEL_ARGS for `kernel`", "argument 0 (`out`) of `t` has not been set"],
            &["CL_INVALID_WORK_ITEM_SIZE for `local_work_size`", "1048576"],
            &["CL_INVALID_VALUE for `offset`", "8 bytes at offset 4 do not fit in a buffer of 8"],
            &["CL_INVALID_MEM_OBJECT for `dst_buffer`"],
            &["for `param_value_size`", "the query 0x1000 gives 8 bytes"],
            &[
                "clBuildProgram returned CL_BUILD_PROGRAM_FAILURE",
                "undeclared identifier 'missing'",
            ],
            &["clLinkProgram returned CL_LINK_PROGRAM_FAILURE", "missing"],
            &[
                "clSetDefaultDeviceCommandQueue returned CL_INVALID_OPERATION",
                "no device has the feature",
            ],
        ],
    );
}

#[test]
fn probes_are_no_warnings() {
    let printed = isolated(&[("ZEOLITE_LOG", "info")], || {
        let (rig, mut word) = (Rig::new(), 0usize);
        let place = from_mut(&mut word).cast();
        cl!(clGetDeviceInfo(rig.device, 0x4000, 8, place, null_mut()));
        cl!(clGetDeviceInfo(rig.device, CL_DEVICE_NAME, 0, place, null_mut()));
        cl!(clGetDeviceIDs(platform(), CL_DEVICE_TYPE_ACCELERATOR, 0, null_mut(), &mut 0));
        cl!(clGetExtensionFunctionAddressForPlatform(platform(), c"clAbsentEXT".as_ptr()));
        let event = create!(clCreateUserEvent(rig.context));
        cl!(clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_END, 8, place, null_mut()));
        assert_eq!(rig.results::<i32>(rig.kernel(SOURCE).argument(1, 7), 1), [7]);
    });
    printed.assert_logged("WARN", "", &[]);
    for words in [
        "clGetDeviceInfo returned CL_INVALID_VALUE for `param_name`: the query 0x4000",
        "CL_INVALID_VALUE for `param_value_size`",
        "CL_DEVICE_NOT_FOUND for `device_type`",
        "no extension function `clAbsentEXT`",
        "CL_PROFILING_INFO_NOT_AVAILABLE for `event`",
    ] {
        assert!(printed.stderr.contains(words), "no {words:?} in {}", printed.stderr);
    }
}
