//! Why a kernel gets no code.

use zeolite_abi::CPU_LOCAL_BYTES;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("it needs {0} bytes of local memory; the limit is {CPU_LOCAL_BYTES}")]
    LocalMemory(u64),
    #[error("each work-item needs {0} bytes of private memory, which is too much")]
    PrivateMemory(u64),
    #[error("a private variable is aligned to {align}; the limit is {limit}")]
    Alignment { align: u32, limit: u32 },
    #[error(transparent)]
    Llvm(#[from] zeolite_llvm::Error),
    #[error("LLVM's object file is unreadable: {0}")]
    Object(#[from] object::Error),
    #[error("the generated code needs `{0}`, which it cannot have")]
    UndefinedSymbol(String),
    #[error("the generated code is not position-independent: {0:?}")]
    Relocation(object::Relocation),
}
