//! Why a job fails. Its text is the build log.

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Read(#[from] zeolite_spirv::Error),
    #[error("module {number} of {count}: {error}")]
    ReadOneOf { number: u32, count: usize, error: zeolite_spirv::Error },
    #[error(transparent)]
    Link(#[from] zeolite_passes::Error),
    #[error("undefined symbols: {}", .0.join(", "))]
    Undefined(Vec<String>),
    #[error("the program has no kernel {0}")]
    NoSuchKernel(usize),
    #[error("kernel `{name}`: {error}")]
    Kernel { name: String, error: KernelError },
}

#[derive(Debug, thiserror::Error)]
pub enum KernelError {
    #[error("it requires sub-groups of {size}, but the device has only {supported:?}")]
    SubGroupSize { size: u32, supported: &'static [u32] },
    #[error("it needs {needed} bytes of {space} memory, and the limit is {limit}")]
    Memory { space: &'static str, needed: u128, limit: u128 },
    #[error(transparent)]
    Passes(#[from] zeolite_passes::Error),
    #[error(transparent)]
    Llvm(#[from] zeolite_llvm::Error),
    #[error(transparent)]
    Cpu(#[from] zeolite_cpu_codegen::Error),
    #[error(transparent)]
    Nvidia(#[from] zeolite_nvptx::Error),
    #[error(transparent)]
    Intel(#[from] zeolite_intel_codegen::Error),
}

impl Error {
    pub(crate) fn in_kernel(kernel: &zeolite_ir::Kernel, error: impl Into<KernelError>) -> Self {
        Self::Kernel { name: kernel.signature.name.clone(), error: error.into() }
    }
}
