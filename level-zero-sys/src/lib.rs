//! The types and constants of Level Zero 1.12, and of Zeolite's extensions to it.
//!
//! Nothing here links the loader: [`loader`] opens it at run time, and [`tables`] a driver.
#![allow(non_camel_case_types, non_snake_case, non_upper_case_globals)]

#[allow(clippy::all, clippy::undocumented_unsafe_blocks)]
#[rustfmt::skip]
mod generated;
pub mod loader;
pub mod tables;
pub mod zeolite;

pub use generated::*;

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
