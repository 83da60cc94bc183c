//! Why a call failed.

use zeolite_hal as hal;

#[derive(Clone, Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Device(#[from] hal::Error),
    #[error("the wait timed out")]
    NotReady,
    #[error("{0}")]
    Invalid(&'static str),
    #[error("{0} is not supported")]
    Unsupported(&'static str),
    #[error("{0}")]
    TooLarge(String),
    #[error("{0}")]
    Build(String),
    #[error("{0}")]
    Link(String),
    #[error("{0}")]
    NativeBinary(String),
    #[error("the module has imports and is not linked yet")]
    Unlinked,
    #[error("the module has no kernel named `{0}`")]
    NoSuchKernel(String),
    #[error("the module has no variable named `{0}`")]
    NoSuchVariable(String),
    #[error("the module has no function named `{0}` that a pointer can name")]
    NoSuchFunction(String),
    #[error("the kernel has no argument {0}")]
    ArgumentIndex(u32),
    #[error("argument {index} takes {expected} bytes, not {given}")]
    ArgumentSize { index: u32, expected: u32, given: usize },
    #[error("the image of argument {0} was never set, or has been destroyed")]
    NoImage(u32),
    #[error("{0}")]
    GroupSize(String),
    #[error("the grid has more work-items than 64 bits can count")]
    GridSize,
    #[error("the kernel `{kernel}` needs {needed} bytes of local memory; the device has {max}")]
    LocalMemory { kernel: String, needed: u64, max: u32 },
    #[error("{0}")]
    ListType(&'static str),
    #[error("{0}")]
    ListState(&'static str),
    #[error("the kernel is not one of those that were given for the command")]
    NotAnAlternative,
    #[error("the command was appended with {0} wait events")]
    WaitCount(usize),
    #[error(transparent)]
    Graph(#[from] super::GraphError),
    #[error("an assertion failed in the kernel `{0}`")]
    Assertion(String),
}

impl Error {
    pub const OUT_OF_HOST_MEMORY: Self = Self::Device(hal::Error::OutOfHostMemory);
}

pub type Result<T = ()> = std::result::Result<T, Error>;
