//! A small Level Zero client for tests, which reaches the driver through a real loader.
//!
//! | Variable | Meaning |
//! |---|---|
//! | `ZEOLITE_DEVICE` | the device under test, as for any program |
//! | `TEST_ZE_LOADER` | the loader; the system's by default |
//! | `ZE_ENABLE_ALT_DRIVERS` | the driver; the one that Cargo built by default |
#![expect(clippy::not_unsafe_ptr_arg_deref, reason = "handles are pointers only in name")]

pub mod cases;
pub mod compile;
pub mod differential;
pub mod process;
mod rig;
pub mod stand_in;

pub use level_zero_sys::zeolite::*;
pub use level_zero_sys::*;
pub use rig::*;
pub use std::ptr::{null, null_mut};
pub use zeolite_skip::{report_skip, skip_unless};

use level_zero_sys::loader::{Loader, SYSTEM_LOADER};
use std::path::PathBuf;
use std::sync::OnceLock;

pub const FOREVER: u64 = u64::MAX;

pub fn driver_path() -> PathBuf {
    let built = || zeolite_settings::install::private_folder().join("libze_zeolite.so");
    let path = std::env::var_os("ZE_ENABLE_ALT_DRIVERS").map_or_else(built, PathBuf::from);
    assert!(path.exists(), "run `cargo build -p ze-driver -p zeolite-worker` first");
    path
}

/// Whether the loader checks calls before the driver sees them.
pub fn is_validated() -> bool {
    std::env::var_os("ZE_ENABLE_VALIDATION_LAYER").is_some()
}

pub fn loader_path() -> PathBuf {
    std::env::var_os("TEST_ZE_LOADER").unwrap_or(SYSTEM_LOADER.into()).into()
}

pub fn loader() -> &'static Loader {
    static LOADER: OnceLock<Loader> = OnceLock::new();
    LOADER.get_or_init(|| {
        // SAFETY: no C code reads the environment before the loader is open, and this is a loader.
        unsafe {
            std::env::set_var("ZE_ENABLE_ALT_DRIVERS", driver_path());
            Loader::open(loader_path()).expect("the Level Zero loader is installed")
        }
    })
}

/// Calls a Level Zero function, and returns its result code.
#[macro_export]
macro_rules! ze {
    ($function:ident($($argument:expr),* $(,)?)) => {{
        let function = $crate::loader().$function.expect(stringify!($function));
        #[allow(clippy::macro_metavars_in_unsafe, unused_unsafe)]
        // SAFETY: a test passes valid arguments, or ones that the driver promises to refuse.
        unsafe { function($($argument),*) }
    }};
}

/// Calls a function that must give the named result, or else succeed.
#[macro_export]
macro_rules! check {
    ($function:ident $arguments:tt) => {
        $crate::check!($function $arguments => $crate::ZE_RESULT_SUCCESS)
    };
    ($function:ident $arguments:tt => $expected:expr) => {
        $crate::expect_code(stringify!($function), $crate::ze!($function $arguments), $expected)
    };
}

/// Calls a function that must succeed, and returns what it stores through its last parameter.
#[macro_export]
macro_rules! get {
    ($function:ident($($argument:expr),* $(,)?)) => {{
        let mut result = Default::default();
        $crate::check!($function($($argument,)* &mut result));
        result
    }};
}

/// A structure with its `stype`, the given fields, and zeros elsewhere.
#[macro_export]
macro_rules! typed {
    ($type:ident, $stype:ident $(, $field:ident: $value:expr)* $(,)?) => {
        {
            #[allow(clippy::needless_update)]
            let filled = $type { stype: $stype, $($field: $value,)* ..Default::default() };
            filled
        }
    };
}

#[track_caller]
pub fn expect_code(function: &str, code: ze_result_t, expected: ze_result_t) {
    assert!(code == expected, "{function} gave {code:#x}, not {expected:#x}. {}", last_error());
}

/// The driver's words on this thread's last error, if the loader can ask for them.
pub fn last_error() -> String {
    let (mut count, mut driver, mut text) = (1, null_mut(), null());
    let is_known = loader().zeDriverGetLastErrorDescription.is_some()
        && ze!(zeDriverGet(&mut count, &mut driver)) == ZE_RESULT_SUCCESS
        && ze!(zeDriverGetLastErrorDescription(driver, &mut text)) == ZE_RESULT_SUCCESS;
    if is_known {
        // SAFETY: the call has returned a C string.
        unsafe { std::ffi::CStr::from_ptr(text) }.to_string_lossy().into()
    } else {
        String::new()
    }
}

/// The text in a C array.
pub fn text(array: &[std::ffi::c_char]) -> String {
    array.iter().take_while(|&&byte| byte != 0).map(|&byte| byte as u8 as char).collect()
}

/// A structure as a `pNext` pointer.
pub fn chain<T>(structure: &mut T) -> *mut std::ffi::c_void {
    std::ptr::from_mut(structure).cast()
}
