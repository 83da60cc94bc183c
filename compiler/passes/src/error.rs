//! Why a module cannot be linked or inlined.

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("symbol `{0}` is defined more than once")]
    Duplicate(String),
    #[error("symbol `{0}` is declared with one type and defined with another")]
    TypeMismatch(String),
    #[error("functions `{0}` and `{1}` hash to the same address; rename one of them")]
    SameAddress(String, String),
    #[error("function `{0}` is called but not defined")]
    Undefined(String),
    #[error(
        "function `{name}` exceeds the limit of {limit} instructions once its calls are inlined"
    )]
    TooLarge { name: String, limit: usize },
    #[error("a cooperative matrix {0}")]
    Matrix(&'static str),
}
