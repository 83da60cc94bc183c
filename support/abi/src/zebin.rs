//! Intel's container for GPU programs: an ELF file ("zebin"), or an `ar` archive of several.

use crate::Unit;
use serde::{Deserialize, Serialize};

pub const ELF_MAGIC: &[u8] = b"\x7fELF";
pub const ARCHIVE_MAGIC: &[u8] = b"!<arch>\n";

/// A section's name and type.
pub type SectionKind = (&'static str, u32);

pub const SPIRV: SectionKind = (".spv", 0xff00_0009);
pub const OPTIONS: SectionKind = (".misc.buildOptions", 0xff00_0014);
/// Only Zeolite's binaries have this one.
pub const OWN_CODE: SectionKind = (".zeolite.code", 1);

/// The SPIR-V that Intel's compiler left beside its machine code.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Extracted {
    pub unit: Unit,
    /// It is an OpenCL object or library, which has yet to be linked.
    pub is_object: bool,
}
