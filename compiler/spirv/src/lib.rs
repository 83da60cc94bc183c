//! Reads kernel SPIR-V 1.0 to 1.6 into the IR.
//!
//! One pass indexes the module. Types, constants, variables and functions are then read when first
//! needed, starting from the kernels and the exports, so debug information and unused imports cost
//! nothing and cannot fail a build.
//!
//! Operands are converted to the types that an instruction needs wherever the meaning is plain,
//! because real producers write modules that do not validate.
//!
//! What has no IR operation becomes a call to the kernel library: `std.<OpenCL.std name>.<type>`,
//! `convert.<from>.<to>[.sat][.<rounding>]` or `image.<operation>.<types>`. An indirect call
//! becomes a call to a dispatcher, as [`zeolite_ir::FunctionAddress`] describes.
#![forbid(unsafe_code)]
#![deny(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod binary;
mod body;
mod constants;
mod decorations;
mod error;
mod features;
mod function_addresses;
mod image_types;
mod index;
mod kernel;
pub mod limits;
mod matrix_types;
mod offload_entries;
mod options;
mod pipes;
mod positions;
mod reader;
mod root_barrier;
mod tasks;
mod types;
mod variables;

pub use error::{Error, ErrorKind};
pub use options::Options;

use index::Index;
use reader::Reader;
use zeolite_abi::{SpecConstant, Unit};
use zeolite_ir::Module;

/// Translates one unit into a verified module. `unit_index` goes into the origin of its variables.
pub fn read(unit: &Unit, unit_index: u32, options: &Options) -> Result<Module, Error> {
    let words = binary::words(&unit.spirv)?;
    let index = Index::new(&words)?;
    Reader::new(&index, &unit.spirv, unit_index, &unit.constants, *options).read()
}

/// Lists a module's specialization constants, by id.
pub fn spec_constants(spirv: &[u8]) -> Result<Vec<SpecConstant>, Error> {
    let words = binary::words(spirv)?;
    let index = Index::new(&words)?;
    Reader::new(&index, spirv, 0, &[], Options::default()).spec_constants()
}
