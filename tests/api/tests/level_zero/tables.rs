//! The library's exports, without a loader in between.

use std::ffi::{CStr, CString};
use zeolite_tests::*;

/// How many entries the driver writes for a loader of this version.
fn entries(export: &CStr, version: u32) -> Result<usize, ze_result_t> {
    let path = CString::new(driver_path().into_os_string().into_encoded_bytes()).unwrap();
    let mut table = [0usize; 64];
    // SAFETY: the export has this type, and no table is as long as ours.
    let code = unsafe {
        let function = libc::dlsym(libc::dlopen(path.as_ptr(), libc::RTLD_NOW), export.as_ptr());
        let function: Option<extern "C" fn(u32, *mut usize) -> ze_result_t> =
            std::mem::transmute(function);
        function.unwrap()(version, table.as_mut_ptr())
    };
    if code == ZE_RESULT_SUCCESS {
        Ok(table.iter().filter(|&&entry| entry != 0).count())
    } else {
        Err(code)
    }
}

#[test]
fn a_table_is_as_long_as_its_version_says() {
    let lengths = [
        (c"zeGetGlobalProcAddrTable", 1, 2),
        (c"zeGetDriverProcAddrTable", 6, 7),
        (c"zeGetDeviceProcAddrTable", 18, 21),
        (c"zeGetCommandQueueProcAddrTable", 4, 6),
        (c"zeGetCommandListProcAddrTable", 28, 36),
        (c"zeGetImageProcAddrTable", 4, 5),
        (c"zeGetImageExpProcAddrTable", 2, 3),
        (c"zeGetEventPoolProcAddrTable", 5, 8),
        (c"zeGetEventProcAddrTable", 7, 11),
        (c"zeGetKernelExpProcAddrTable", 2, 3),
        (c"zeGetMemProcAddrTable", 10, 12),
        (c"zesGetDriverProcAddrTable", 2, 5),
        (c"zesGetDeviceProcAddrTable", 29, 37),
    ];
    let extended = [c"zeGetEventProcAddrTable", c"zeGetMemProcAddrTable"];
    for (export, old, current) in lengths {
        let later = current + usize::from(extended.contains(&export));
        let found = [4, 12, 14, 15, 99].map(|minor| entries(export, 1 << 16 | minor));
        assert_eq!(found, [old, current, current, later, later].map(Ok), "{export:?}");
        assert_eq!(entries(export, 2 << 16), Err(ZE_RESULT_ERROR_UNSUPPORTED_VERSION));
    }
}
