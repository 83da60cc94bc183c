//! Why a module was refused, in words for the build log.

use std::fmt;

pub type Result<T> = std::result::Result<T, Error>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ErrorKind {
    /// The module breaks a rule of SPIR-V.
    Invalid,
    Unsupported,
    /// The module goes past one of the [`limits`](crate::limits).
    Limit,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Error {
    pub kind: ErrorKind,
    message: String,
}

impl Error {
    #[cold]
    pub(crate) fn new(kind: ErrorKind, message: fmt::Arguments) -> Self {
        Self { kind, message: message.to_string() }
    }

    pub(crate) fn at(mut self, file: &str, line: u32) -> Self {
        self.message += &format!(" at {file}:{line}");
        self
    }

    /// Adds where it happened, innermost first.
    #[cold]
    pub(crate) fn within(mut self, place: impl fmt::Display) -> Self {
        self.message += &format!(", in {place}");
        self
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        let heading = match self.kind {
            ErrorKind::Invalid => "invalid SPIR-V",
            ErrorKind::Unsupported => "unsupported SPIR-V",
            ErrorKind::Limit => "the module is past a limit",
        };
        write!(f, "{heading}: {}", self.message)
    }
}

impl std::error::Error for Error {}

macro_rules! error {
    ($kind:ident, $($text:tt)*) => {
        $crate::Error::new($crate::ErrorKind::$kind, format_args!($($text)*))
    };
}

macro_rules! refuse {
    ($($error:tt)*) => { return Err($crate::error::error!($($error)*)) };
}

pub(crate) use {error, refuse};
