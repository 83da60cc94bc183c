//! Why a kernel gets no code.

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("sm_{0} is too old; sm_70 is the oldest")]
    OldArchitecture(u32),
    #[error("its arguments take {0} bytes, more than an NVIDIA GPU accepts")]
    Arguments(usize),
    #[error("{0}")]
    OldDriver(String),
    #[error(
        "its arguments take {0} bytes, and the NVIDIA driver, which has CUDA {1}, accepts under \
         4,096; driver 530 and later accept about 32,000"
    )]
    ArgumentsForDriver(usize, zeolite_abi::CudaVersion),
    #[error("each work-item needs {bytes} bytes of private memory, and an NVIDIA GPU has {limit}")]
    PrivateMemory { bytes: u64, limit: u64 },
    #[error("its local variables take more than 4 GiB")]
    LocalMemory,
    #[error(transparent)]
    Llvm(#[from] zeolite_llvm::Error),
    #[error("NVIDIA's assembler does not start (error {0})")]
    AssemblerStart(i32),
    /// The assembler's own log.
    #[error("NVIDIA's assembler: {0}")]
    Assembler(String),
    #[error("the PTX is no C string: {0}")]
    Nul(#[from] std::ffi::NulError),
}
