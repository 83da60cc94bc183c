//! Why a call failed: the code for the application, and the words for the log.

use opencl_sys::*;
use std::borrow::Cow;
use std::fmt;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Clone, Debug)]
pub struct Error {
    pub code: cl_int,
    /// The parameter at fault, as the specification names it. Empty if the fault is in none.
    pub parameter: &'static str,
    pub reason: Cow<'static, str>,
    /// Correct programs cause this error to find out what there is, so it is no warning.
    pub is_probe: bool,
}

impl Error {
    #[cold]
    pub fn new(code: cl_int, parameter: &'static str, reason: fmt::Arguments) -> Self {
        let reason = reason.as_str().map_or_else(|| reason.to_string().into(), Cow::Borrowed);
        Self { code, parameter, reason, is_probe: false }
    }

    pub fn unknown_query(name: cl_uint) -> Self {
        let reason = format_args!("the query {name:#x} is unknown or not supported");
        Self::new(CL_INVALID_VALUE, "param_name", reason).into_probe()
    }

    pub fn into_probe(self) -> Self {
        Self { is_probe: true, ..self }
    }

    /// The same fault, for a call that has another code for it.
    pub fn with_code(self, code: cl_int) -> Self {
        Self { code, ..self }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let (name, reason) = (code_name(self.code), &self.reason);
        match self.parameter {
            "" => write!(f, "{name}: {reason}"),
            parameter => write!(f, "{name} for `{parameter}`: {reason}"),
        }
    }
}

pub trait ResultExt {
    /// Names the parameter at fault, where a shared check knows it by another name.
    fn of(self, parameter: &'static str) -> Self;

    /// What the call returns.
    fn code(&self) -> cl_int;
}

impl<T> ResultExt for Result<T> {
    fn of(self, parameter: &'static str) -> Self {
        self.map_err(|error| Error { parameter, ..error })
    }

    fn code(&self) -> cl_int {
        self.as_ref().err().map_or(CL_SUCCESS, |error| error.code)
    }
}

/// An [`Error`] from its code, the parameter at fault, and a reason as for `format!`.
macro_rules! error {
    ($code:expr, $parameter:expr, $($reason:tt)+) => {
        $crate::Error::new($code, $parameter, format_args!($($reason)+))
    };
}

/// Gives an [`error!`] unless the condition holds. The reason is formatted only then.
macro_rules! ensure {
    ($condition:expr, $($error:tt)+) => {
        match $condition {
            true => $crate::Result::Ok(()),
            false => Err(error!($($error)+)),
        }
    };
}

/// The name of an error code. A user event may have any negative status, which stays a number.
pub fn code_name(code: cl_int) -> Cow<'static, str> {
    macro_rules! names {
        ($($name:ident)*) => {
            match code {
                $($name => stringify!($name).into(),)*
                _ => code.to_string().into(),
            }
        };
    }
    names! {
        CL_DEVICE_NOT_FOUND CL_DEVICE_NOT_AVAILABLE CL_COMPILER_NOT_AVAILABLE
        CL_MEM_OBJECT_ALLOCATION_FAILURE CL_OUT_OF_RESOURCES CL_OUT_OF_HOST_MEMORY
        CL_PROFILING_INFO_NOT_AVAILABLE CL_MEM_COPY_OVERLAP CL_IMAGE_FORMAT_MISMATCH
        CL_IMAGE_FORMAT_NOT_SUPPORTED CL_BUILD_PROGRAM_FAILURE CL_MAP_FAILURE
        CL_MISALIGNED_SUB_BUFFER_OFFSET CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST
        CL_COMPILE_PROGRAM_FAILURE CL_LINKER_NOT_AVAILABLE CL_LINK_PROGRAM_FAILURE
        CL_DEVICE_PARTITION_FAILED CL_KERNEL_ARG_INFO_NOT_AVAILABLE CL_INVALID_VALUE
        CL_INVALID_DEVICE_TYPE CL_INVALID_PLATFORM CL_INVALID_DEVICE CL_INVALID_CONTEXT
        CL_INVALID_QUEUE_PROPERTIES CL_INVALID_COMMAND_QUEUE CL_INVALID_HOST_PTR
        CL_INVALID_MEM_OBJECT CL_INVALID_IMAGE_FORMAT_DESCRIPTOR CL_INVALID_IMAGE_SIZE
        CL_INVALID_SAMPLER CL_INVALID_BINARY CL_INVALID_BUILD_OPTIONS CL_INVALID_PROGRAM
        CL_INVALID_PROGRAM_EXECUTABLE CL_INVALID_KERNEL_NAME CL_INVALID_KERNEL_DEFINITION
        CL_INVALID_KERNEL CL_INVALID_ARG_INDEX CL_INVALID_ARG_VALUE CL_INVALID_ARG_SIZE
        CL_INVALID_KERNEL_ARGS CL_INVALID_WORK_DIMENSION CL_INVALID_WORK_GROUP_SIZE
        CL_INVALID_WORK_ITEM_SIZE CL_INVALID_GLOBAL_OFFSET CL_INVALID_EVENT_WAIT_LIST
        CL_INVALID_EVENT CL_INVALID_OPERATION CL_INVALID_GL_OBJECT CL_INVALID_BUFFER_SIZE
        CL_INVALID_MIP_LEVEL CL_INVALID_GLOBAL_WORK_SIZE CL_INVALID_PROPERTY
        CL_INVALID_IMAGE_DESCRIPTOR CL_INVALID_COMPILER_OPTIONS CL_INVALID_LINKER_OPTIONS
        CL_INVALID_DEVICE_PARTITION_COUNT CL_INVALID_PIPE_SIZE CL_INVALID_DEVICE_QUEUE
        CL_INVALID_SPEC_ID CL_MAX_SIZE_RESTRICTION_EXCEEDED CL_INVALID_COMMAND_BUFFER_KHR
        CL_INVALID_SYNC_POINT_WAIT_LIST_KHR
    }
}
