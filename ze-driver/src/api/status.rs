//! Result codes, and the text of each thread's last error.

use crate::core::Error;
use level_zero_sys::*;
use std::borrow::Cow;
use std::cell::Cell;
use std::ffi::c_char;
use zeolite_hal as hal;

pub struct ApiError {
    pub code: ze_result_t,
    pub text: Cow<'static, str>,
}

pub type Result<T = ()> = std::result::Result<T, ApiError>;

const LAST_ERROR_BYTES: usize = 2048;

thread_local! {
    // It has no destructor, because clients call us after those have run.
    static LAST_ERROR: Cell<[u8; LAST_ERROR_BYTES]> = const { Cell::new([0; LAST_ERROR_BYTES]) };
}

impl ApiError {
    pub const NULL_POINTER: Self =
        Self::new(ZE_RESULT_ERROR_INVALID_NULL_POINTER, "a required pointer is null");

    pub const fn new(code: ze_result_t, text: &'static str) -> Self {
        Self { code, text: Cow::Borrowed(text) }
    }

    pub fn remember(&self, function: &str) {
        let text = format!("{function}: {}", self.text);
        let text = &text.as_bytes()[..text.floor_char_boundary(LAST_ERROR_BYTES - 1)];
        let mut buffer = [0; LAST_ERROR_BYTES];
        buffer[..text.len()].copy_from_slice(text);
        LAST_ERROR.set(buffer);
    }
}

pub fn last_error() -> *const c_char {
    LAST_ERROR.with(|text| text.as_ptr().cast_const().cast())
}

pub fn ensure(holds: bool, code: ze_result_t, otherwise: &'static str) -> Result {
    if holds { Ok(()) } else { Err(ApiError::new(code, otherwise)) }
}

/// `highest` is the last flag that the specification has.
pub fn check_flags(flags: u32, highest: u32) -> Result {
    ensure(flags < 2 * highest, ZE_RESULT_ERROR_INVALID_ENUMERATION, "an unknown flag is set")
}

/// `last` is the last value that the specification has.
pub fn check_enum(value: u32, last: u32) -> Result {
    ensure(value <= last, ZE_RESULT_ERROR_INVALID_ENUMERATION, "an enumeration is out of range")
}

impl From<Error> for ApiError {
    fn from(error: Error) -> Self {
        let code = match &error {
            Error::NotReady => return Self::new(ZE_RESULT_NOT_READY, "not ready"),
            Error::Device(hal::Error::OutOfHostMemory) => ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY,
            Error::Device(hal::Error::OutOfDeviceMemory) | Error::LocalMemory { .. } => {
                ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY
            }
            Error::Device(hal::Error::Lost(_)) | Error::Assertion(_) => ZE_RESULT_ERROR_DEVICE_LOST,
            Error::Device(hal::Error::Code(_)) | Error::Build(_) => {
                ZE_RESULT_ERROR_MODULE_BUILD_FAILURE
            }
            Error::Device(hal::Error::Unsupported(_)) | Error::Unsupported(_) => {
                ZE_RESULT_ERROR_UNSUPPORTED_FEATURE
            }
            Error::Invalid(_) | Error::NoImage(_) => ZE_RESULT_ERROR_INVALID_ARGUMENT,
            Error::TooLarge(_) => ZE_RESULT_ERROR_UNSUPPORTED_SIZE,
            Error::Link(_) => ZE_RESULT_ERROR_MODULE_LINK_FAILURE,
            Error::NativeBinary(_) => ZE_RESULT_ERROR_INVALID_NATIVE_BINARY,
            Error::Unlinked => ZE_RESULT_ERROR_INVALID_MODULE_UNLINKED,
            Error::NoSuchKernel(_) => ZE_RESULT_ERROR_INVALID_KERNEL_NAME,
            Error::NoSuchVariable(_) => ZE_RESULT_ERROR_INVALID_GLOBAL_NAME,
            Error::ArgumentIndex(_) => ZE_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_INDEX,
            Error::ArgumentSize { .. } => ZE_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_SIZE,
            Error::GroupSize(_) => ZE_RESULT_ERROR_INVALID_GROUP_SIZE_DIMENSION,
            Error::GridSize => ZE_RESULT_ERROR_INVALID_GLOBAL_WIDTH_DIMENSION,
            Error::ListType(_) => ZE_RESULT_ERROR_INVALID_COMMAND_LIST_TYPE,
        };
        Self { code, text: error.to_string().into() }
    }
}
