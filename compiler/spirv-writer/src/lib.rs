//! Translates the LLVM IR that clang makes of OpenCL C into standard SPIR-V.
//!
//! LLVM's pointers have no pointee type and SPIR-V's do, but none is ever guessed. A pointer that
//! crosses a call, a phi node or memory points to bytes, and each access casts it to what it reads
//! or writes. Structures and arrays are runs of integers, with sizes and offsets from the data
//! layout. Integers and vectors that SPIR-V lacks are split into ones that it has.
//!
//! Only what a kernel or an export reaches is parsed and written.
#![forbid(unsafe_code)]

mod body;
mod built_ins;
mod initializers;
mod kernels;
mod mangling;
mod module;
mod types;
mod writer;

use zeolite_abi::source::{Product, Translation};
use zeolite_llvm::bitcode;

pub use bitcode::load as load_llvm;

/// Needs [`load_llvm`]. `None` if the bytes are not bitcode.
pub fn translate(bitcode: &[u8], product: Product) -> Option<Translation> {
    let source = bitcode::Module::parse(bitcode)?;
    Some(writer::Writer::new(&source, bitcode, product).translate())
}

/// An error says what cannot be built, in the terms of the source.
type Result<T> = std::result::Result<T, String>;

macro_rules! refuse {
    ($($text:tt)*) => { return Err(format!($($text)*)) };
}

use refuse;
