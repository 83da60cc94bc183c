//! Why LLVM gave no result.

use std::path::PathBuf;

const INSTALL_HINT: &str = "install Debian's libllvm22, or point ZEOLITE_LLVM at LLVM 22's library";

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot use LLVM ({}): {reason}; {INSTALL_HINT}", path.display())]
    Load { path: PathBuf, reason: LoadError },
    #[error("this LLVM lacks {0}; {INSTALL_HINT}")]
    MissingTarget(String),
    /// LLVM's own message.
    #[error("LLVM: {0}")]
    Compile(String),
}

#[derive(Debug, thiserror::Error)]
pub enum LoadError {
    #[error("{}", std::error::Error::source(.0).unwrap_or(.0))]
    Open(libloading::Error),
    #[error("it lacks {0}")]
    MissingSymbol(&'static str),
    #[error("it is version {}.{}.{}, not {expected}", found[0], found[1], found[2])]
    Version { found: [u32; 3], expected: u32 },
}
