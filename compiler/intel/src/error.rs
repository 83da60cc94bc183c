//! Why a kernel gets no code.

use gen_isa::Message;
use zeolite_abi::GEN_LOCAL_BYTES;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("{0} has no sub-groups of {1}")]
    SubGroupSize(&'static str, u32),
    #[error("it needs more than the {GEN_LOCAL_BYTES} bytes of local memory that a group can have")]
    LocalMemory,
    #[error("each work-item needs {bytes} bytes of private memory, and can have {limit}")]
    PrivateMemory { bytes: u64, limit: u64 },
    #[error("one instruction needs more registers than there are")]
    Registers,
    #[error("internal error: `{0}` breaks the rule: {1}")]
    BrokenRule(String, gen_isa::Violation),
    #[error("internal error: there is no {0:?}")]
    NoSuchMessage(Message),
    #[error(transparent)]
    Disassembly(#[from] gen_isa::CodeError),
}
