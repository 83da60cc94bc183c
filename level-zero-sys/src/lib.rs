//! The types and constants of Level Zero 1.17, and Zeolite's extensions.
//!
//! Nothing here links the loader: [`loader`] opens it at run time, and [`tables`] a driver.
#![allow(non_camel_case_types, non_snake_case, non_upper_case_globals)]

/// Declares a chained structure, its `stype` and an otherwise zero `Default`.
macro_rules! chained {
    ($(#[$doc:meta])* $name:ident, $stype:ident = $value:literal { $($fields:tt)* }) => {
        pub const $stype: ze_structure_type_t = $value;

        $(#[$doc])*
        #[repr(C)]
        #[derive(Clone, Copy)]
        pub struct $name {
            pub stype: ze_structure_type_t,
            pub pNext: *mut c_void,
            $($fields)*
        }

        impl Default for $name {
            fn default() -> Self {
                // SAFETY: the fields are integers and raw pointers.
                Self { stype: $stype, ..unsafe { std::mem::zeroed() } }
            }
        }
    };
}

#[allow(clippy::all, clippy::undocumented_unsafe_blocks)]
#[rustfmt::skip]
mod generated;
pub mod loader;
mod result;
pub mod tables;
pub mod zeolite;

pub use generated::*;
pub use result::result_name;

use std::ffi::{CStr, c_char};

/// The text in a character array, up to its first zero.
pub fn array_text(array: &[c_char]) -> String {
    let bytes: Vec<u8> = array.iter().map(|&c| c as u8).take_while(|&byte| byte != 0).collect();
    String::from_utf8_lossy(&bytes).into_owned()
}

/// # Safety
/// `text` is null or a C string.
pub unsafe fn pointer_text(text: *const c_char) -> String {
    // SAFETY: as the caller promises.
    let text = (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) });
    text.unwrap_or_default().to_string_lossy().into_owned()
}
