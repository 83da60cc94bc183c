//! The IR that every pass and back end works on: what one work-item does, in SSA form.
//!
//! - Values are scalars. The reader splits vectors and structures; back ends regroup accesses.
//! - Memory is untyped bytes, and pointers are 64 bits wide in every address space.
//! - Blocks take parameters in place of phi nodes. The entry block's are the function's.
//! - No operation traps or poisons: where a result is unspecified, it is some value of its type.
//! - An endless loop stays endless; nothing may be concluded from a path that enters one.
#![forbid(unsafe_code)]

pub mod analysis;
mod builder;
pub mod eval;
mod function;
mod lists;
mod matrix;
mod module;
mod op;
mod parse;
mod position;
mod print;
mod print_buffer;
mod types;
mod typing;
mod verify;

pub use builder::Builder;
pub use cranelift_entity::{EntityRef, EntitySet, PrimaryMap, SecondaryMap};
pub use function::*;
pub use matrix::*;
pub use module::*;
pub use op::*;
pub use parse::ParseError;
pub use position::{Position, SourceFile, SourceLine};
pub use types::*;
pub use verify::VerifyError;
