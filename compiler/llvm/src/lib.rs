//! LLVM as a code generator, and in [`bitcode`] as the reader of clang's output.
//!
//! Back ends write LLVM's text form with a [`Writer`] and hand it to [`Llvm::compile`]. Parsing
//! costs little beside code generation, and it keeps `unsafe` to a handful of calls: a mistake in
//! a back end is a parse error, not a crash.

mod atomics;
pub mod bitcode;
mod calls;
mod definition;
mod error;
mod library;
mod operand;
mod ops;
mod writer;

pub use atomics::ordering_name;
pub use calls::result_type;
pub use definition::{Definition, group_into_modules};
pub use error::{Error, LoadError};
pub use library::{Format, Level, Llvm, Machine, Setting};
pub use operand::{Elem, Operand, Ty};
pub use writer::{Label, Writer};
