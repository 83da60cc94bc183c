//! The types and constants of Level Zero 1.12, and of Zeolite's extensions to it.
//!
//! Nothing here links the loader: [`loader`] opens it at run time.
#![allow(non_camel_case_types, non_snake_case, non_upper_case_globals)]

#[allow(clippy::all, clippy::undocumented_unsafe_blocks)]
#[rustfmt::skip]
mod generated;
pub mod loader;
pub mod zeolite;

pub use generated::*;
