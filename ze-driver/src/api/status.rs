//! Result codes, and the text of each thread's last error.

use crate::core::{Error, GraphError};
use level_zero_sys::*;
use std::borrow::Cow;
use std::cell::Cell;
use std::ffi::c_char;
use std::fmt;
use zeolite_hal as hal;

pub struct ApiError {
    pub code: ze_result_t,
    /// The parameter at fault, where the fault is in one.
    pub parameter: Option<BlamedParameter>,
    pub text: Cow<'static, str>,
    /// Correct programs cause this error to find out what there is, so it is no warning.
    pub is_probe: bool,
}

#[derive(Clone, Copy)]
pub enum BlamedParameter {
    /// As the specification names it.
    Named(&'static str),
    /// Its position from 1, and the Rust name of its C type.
    Numbered(usize, &'static str),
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
        Self { code, parameter: None, text: Cow::Borrowed(text), is_probe: false }
    }

    pub fn formatted(code: ze_result_t, text: String) -> Self {
        Self { text: text.into(), ..Self::new(code, "") }
    }

    /// Blames a parameter, unless one is blamed already or the fault is not the caller's.
    #[cold]
    pub fn of(self, name: &'static str) -> Self {
        let is_callers = !matches!(
            self.code,
            ZE_RESULT_ERROR_OUT_OF_HOST_MEMORY
                | ZE_RESULT_ERROR_OUT_OF_DEVICE_MEMORY
                | ZE_RESULT_ERROR_DEVICE_LOST
        );
        Self {
            parameter: self.parameter.or(is_callers.then_some(BlamedParameter::Named(name))),
            ..self
        }
    }

    /// The fault is in the conversion of the parameter of type `C` at `position`.
    pub fn at<C>(self, position: usize) -> Self {
        Self {
            parameter: Some(BlamedParameter::Numbered(position, std::any::type_name::<C>())),
            ..self
        }
    }

    pub fn into_probe(self) -> Self {
        Self { is_probe: true, ..self }
    }

    /// Keeps the text for `zeDriverGetLastErrorDescription`.
    pub fn remember(&self, function: &str) {
        let parameter =
            self.parameter.map(|parameter| format!(", {parameter}")).unwrap_or_default();
        let text = format!("{function}{parameter}: {}", self.text);
        let text = &text.as_bytes()[..text.floor_char_boundary(LAST_ERROR_BYTES - 1)];
        let mut buffer = [0; LAST_ERROR_BYTES];
        buffer[..text.len()].copy_from_slice(text);
        LAST_ERROR.set(buffer);
    }
}

impl fmt::Display for ApiError {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (name, text) = (result_name(self.code), &self.text);
        match self.parameter {
            Some(parameter) => write!(f, "{name} for {parameter}: {text}"),
            None => write!(f, "{name}: {text}"),
        }
    }
}

impl fmt::Display for BlamedParameter {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        match *self {
            Self::Named(name) => write!(f, "`{name}`"),
            Self::Numbered(position, rust_type) => {
                write!(f, "parameter {position} ({})", c_type(rust_type))
            }
        }
    }
}

/// Spells a pointer or a handle as the headers do.
fn c_type(rust_type: &str) -> String {
    let name = match rust_type.rsplit([':', ' ']).next().unwrap_or_default() {
        "c_void" => "void",
        "i8" => "char",
        "u8" => "uint8_t",
        "u32" => "uint32_t",
        "u64" => "uint64_t",
        "usize" => "size_t",
        name => name.trim_start_matches('_'),
    };
    // A handle is itself a pointer.
    let stars = rust_type.matches('*').count().saturating_sub(name.ends_with("_handle_t").into());
    format!("{name}{}", "*".repeat(stars))
}

pub trait ResultExt<T> {
    /// Names the parameter that a failure is due to.
    fn of(self, name: &'static str) -> Result<T>;
}

impl<T, E: Into<ApiError>> ResultExt<T> for std::result::Result<T, E> {
    #[inline]
    fn of(self, name: &'static str) -> Result<T> {
        self.map_err(|error| error.into().of(name))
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
    match flags & !(2 * highest - 1) {
        0 => Ok(()),
        unknown => Err(bad_enumeration(format!("the flags {unknown:#x} are unknown"))),
    }
}

/// `last` is the last value that the specification has.
pub fn check_enum(value: u32, last: u32) -> Result {
    match value <= last {
        true => Ok(()),
        false => Err(bad_enumeration(format!("{value} is past the last value, {last}"))),
    }
}

fn bad_enumeration(text: String) -> ApiError {
    ApiError::formatted(ZE_RESULT_ERROR_INVALID_ENUMERATION, text)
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
            Error::Invalid(_) | Error::NoImage(_) | Error::ListState(_) => {
                ZE_RESULT_ERROR_INVALID_ARGUMENT
            }
            Error::TooLarge(_) => ZE_RESULT_ERROR_UNSUPPORTED_SIZE,
            Error::Link(_) => ZE_RESULT_ERROR_MODULE_LINK_FAILURE,
            Error::NativeBinary(_) => ZE_RESULT_ERROR_INVALID_NATIVE_BINARY,
            Error::Unlinked => ZE_RESULT_ERROR_INVALID_MODULE_UNLINKED,
            Error::NoSuchKernel(_) => ZE_RESULT_ERROR_INVALID_KERNEL_NAME,
            Error::NoSuchVariable(_) => ZE_RESULT_ERROR_INVALID_GLOBAL_NAME,
            Error::NoSuchFunction(_) => ZE_RESULT_ERROR_INVALID_FUNCTION_NAME,
            Error::ArgumentIndex(_) => ZE_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_INDEX,
            Error::ArgumentSize { .. } => ZE_RESULT_ERROR_INVALID_KERNEL_ARGUMENT_SIZE,
            Error::GroupSize(_) => ZE_RESULT_ERROR_INVALID_GROUP_SIZE_DIMENSION,
            Error::GridSize => ZE_RESULT_ERROR_INVALID_GLOBAL_WIDTH_DIMENSION,
            Error::ListType(_) => ZE_RESULT_ERROR_INVALID_COMMAND_LIST_TYPE,
            Error::NotAnAlternative => ZE_RESULT_ERROR_INVALID_KERNEL_HANDLE,
            Error::WaitCount(_) => ZE_RESULT_ERROR_INVALID_SIZE,
            Error::Graph(error) => match error {
                GraphError::Invalid => ZE_RESULT_ERROR_INVALID_GRAPH,
                GraphError::Unsupported(_) => ZE_RESULT_ERROR_GRAPH_CAPTURE_UNSUPPORTED,
                GraphError::Merge => ZE_RESULT_ERROR_GRAPH_CAPTURE_MERGE_ATTEMPT,
                GraphError::NotCapturing => ZE_RESULT_ERROR_COMMAND_LIST_NOT_CAPTURING,
                GraphError::Unjoined => ZE_RESULT_ERROR_GRAPH_UNJOINED_FORKS,
                GraphError::InternalEvent => ZE_RESULT_ERROR_GRAPH_INTERNAL_EVENT,
            },
        };
        // These arise in calls that all have the same name for the parameter.
        let parameter = match &error {
            Error::NoSuchKernel(_) => Some("desc->pKernelName"),
            Error::NoSuchVariable(_) => Some("pGlobalName"),
            Error::NoSuchFunction(_) => Some("pFunctionName"),
            Error::NativeBinary(_) => Some("desc->pInputModule"),
            Error::Link(_) => Some("phModules"),
            Error::Unlinked => Some("hModule"),
            Error::ArgumentIndex(_) => Some("argIndex"),
            Error::ArgumentSize { .. } => Some("argSize"),
            Error::NoImage(_) | Error::LocalMemory { .. } => Some("hKernel"),
            Error::ListState(_) => Some("hCommandList"),
            Error::GridSize => Some("pLaunchFuncArgs"),
            Error::WaitCount(_) => Some("numWaitEvents"),
            _ => None,
        };
        Self {
            parameter: parameter.map(BlamedParameter::Named),
            ..Self::formatted(code, error.to_string())
        }
    }
}
