//! Intel's container for GPU programs: an ELF file ("zebin"), or an `ar` archive of several.

use crate::{ModuleImage, Unit};
use serde::{Deserialize, Serialize};

pub const ELF_MAGIC: &[u8] = b"\x7fELF";
pub const ARCHIVE_MAGIC: &[u8] = b"!<arch>\n";

/// A section's name and type.
pub type SectionKind = (&'static str, u32);

pub const SPIRV: SectionKind = (".spv", 0xff00_0009);
pub const OPTIONS: SectionKind = (".misc.buildOptions", 0xff00_0014);
/// Only Zeolite's binaries have this one.
pub const OWN_CODE: SectionKind = (".zeolite.code", 1);

/// A GPU, as the notes of a binary name it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Product {
    pub target: crate::Target,
    pub core_family: u32,
    pub product_family: u32,
    /// From bit 22 the architecture, from bit 14 its release, and below that the revision.
    pub ip_version: u32,
}

/// A binary's own machine code, described as a build would be.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Native {
    /// Its variables are the binary's segments of data, and have no names.
    pub image: ModuleImage,
    pub symbols: Vec<Symbol>,
}

/// A variable that the host may ask for.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Symbol {
    pub name: String,
    /// An index into [`ModuleImage::variables`].
    pub segment: u32,
    pub offset: u64,
    pub size: u64,
}

/// The SPIR-V that Intel's compiler left beside its machine code.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Extracted {
    pub unit: Unit,
    /// It is an OpenCL object or library, which has yet to be linked.
    pub is_object: bool,
}
