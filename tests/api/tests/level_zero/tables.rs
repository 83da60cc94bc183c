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
        (c"zeGetGlobalProcAddrTable", [1, 2, 2, 2, 2, 2, 2]),
        (c"zeGetDriverProcAddrTable", [6, 7, 8, 9, 9, 9, 9]),
        (c"zeGetDeviceProcAddrTable", [18, 21, 22, 23, 24, 27, 28]),
        (c"zeGetCommandQueueProcAddrTable", [4, 6, 6, 6, 6, 6, 9]),
        (c"zeGetCommandListProcAddrTable", [28, 36, 36, 38, 38, 41, 52]),
        (c"zeGetCommandListExpProcAddrTable", [0, 8, 8, 8, 8, 8, 9]),
        (c"zeGetImageProcAddrTable", [4, 5, 5, 5, 5, 5, 5]),
        (c"zeGetImageExpProcAddrTable", [2, 3, 3, 3, 3, 3, 3]),
        (c"zeGetEventPoolProcAddrTable", [5, 8, 8, 8, 8, 8, 8]),
        (c"zeGetEventProcAddrTable", [7, 11, 11, 11, 16, 16, 17]),
        (c"zeGetKernelExpProcAddrTable", [2, 3, 3, 4, 4, 4, 4]),
        (c"zeGetMemProcAddrTable", [10, 12, 12, 12, 13, 13, 13]),
        (c"zeGetPhysicalMemProcAddrTable", [2, 2, 2, 2, 3, 3, 3]),
        (c"zeGetGraphProcAddrTable", [0, 0, 0, 0, 0, 0, 7]),
        (c"zerGetGlobalProcAddrTable", [0, 0, 0, 4, 4, 4, 4]),
        (c"zesGetDriverProcAddrTable", [2, 5, 5, 5, 5, 5, 5]),
        (c"zesGetDeviceProcAddrTable", [29, 37, 37, 37, 38, 38, 38]),
    ];
    for (export, expected) in lengths {
        let found = [4, 12, 13, 14, 15, 16, 17].map(|minor| entries(export, 1 << 16 | minor));
        assert_eq!(found, expected.map(Ok), "{export:?}");
        assert_eq!(entries(export, 1 << 16 | 99), found[6], "{export:?}");
        assert_eq!(entries(export, 2 << 16), Err(ZE_RESULT_ERROR_UNSUPPORTED_VERSION));
    }
}
