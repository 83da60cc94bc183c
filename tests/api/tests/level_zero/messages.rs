//! What `ZEOLITE_LOG` says of calls that fail.

use crate::ADD;
use zeolite_tests::process::isolated;
use zeolite_tests::*;

#[test]
fn a_mistake_is_a_warning_with_its_error_its_parameter_and_its_reason() {
    skip_unless!(!is_validated(), "the validation layer answers in the driver's place");
    let printed = isolated(&[("ZEOLITE_LOG", "warn")], || {
        let (rig, mut pointer) = (Rig::default(), null_mut());
        let desc = typed!(ze_host_mem_alloc_desc_t, ZE_STRUCTURE_TYPE_HOST_MEM_ALLOC_DESC);
        let flagged = ze_host_mem_alloc_desc_t { flags: 0x101, ..desc };
        ze!(zeMemAllocHost(rig.context, null(), 8, 8, &mut pointer));
        ze!(zeMemAllocHost(rig.context, &flagged, 8, 8, &mut pointer));
        ze!(zeMemAllocHost(rig.context, &desc, 8, 3, &mut pointer));
        ze!(zeMemFree(rig.context, chain(&mut 0)));
        ze!(zeKernelSetArgumentValue(rig.kernel(ADD).0, 9, 8, null()));
        // SAFETY: the library is a driver, and it reads no argument of a function that it lacks.
        unsafe {
            let tables = level_zero_sys::tables::Tables::open(&driver_path()).unwrap();
            tables.device.pfnSetCacheAdviceExt.unwrap()(null_mut(), null_mut(), 0, 0);
        }
    });
    printed.assert_logged(
        "WARN",
        "",
        &[
            &[
                "zeMemAllocHost(",
                "ZE_RESULT_ERROR_INVALID_NULL_POINTER for parameter 2 (ze_host_mem_alloc_desc_t*)",
            ],
            &["ZE_RESULT_ERROR_INVALID_ENUMERATION for `desc->flags`: the flags 0x100 are unknown"],
            &["ZE_RESULT_ERROR_UNSUPPORTED_ALIGNMENT for `alignment`", "no power of two"],
            &["ZE_RESULT_ERROR_INVALID_ARGUMENT for `ptr`", "not the start of an allocation"],
            &["ZE_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_INDEX for `argIndex`", "no argument 9"],
            &["zeDeviceSetCacheAdviceExt returned ZE_RESULT_ERROR_UNSUPPORTED_FEATURE"],
        ],
    );
}

#[test]
fn probes_are_no_warnings() {
    let printed = isolated(&[("ZEOLITE_LOG", "info")], || {
        let rig = Rig::default();
        ze!(zeDriverGetExtensionFunctionAddress(
            rig.driver,
            c"zexAbsent".as_ptr(),
            &mut null_mut()
        ));
        check!(zeEventQueryStatus(rig.events::<1>()[0]) => ZE_RESULT_NOT_READY);
    });
    printed.assert_logged("WARN", "", &[]);
    assert!(printed.stderr.contains("no extension function \"zexAbsent\""), "{}", printed.stderr);
}
