//! Finds the SPIR-V in a binary that was built for Intel GPUs, or [loads its machine code](load).
//!
//! Intel's compiler keeps its input beside its machine code, unless it is given `-exclude_ir`. It
//! writes an ELF file for one GPU, in the "zebin" form or the older one with patch tokens, and an
//! `ar` archive of those for several.
#![forbid(unsafe_code)]
#![deny(clippy::unwrap_used, clippy::expect_used, clippy::panic)]

mod info;
mod kernel;
mod native;
mod segments;

pub use native::load;

use object::elf::{FileHeader32, FileHeader64};
use object::read::archive::ArchiveFile;
use object::read::elf::{FileHeader, SectionHeader};
use object::{FileKind, LittleEndian};
use zeolite_abi::Unit;
use zeolite_abi::zebin::{ARCHIVE_MAGIC, ELF_MAGIC, Extracted, OPTIONS, OWN_CODE, SPIRV};

const SPIRV_MAGIC: u32 = 0x0723_0203;
/// The member of an archive that is for no particular GPU.
const GENERIC_MEMBER: &[u8] = b"generic_ir";

const EM_INTELGT: u16 = 205;
const ET_OPENCL_OBJECTS: u16 = 0xff02;
const ET_OPENCL_LIBRARY: u16 = 0xff03;
/// The file types that OpenCL and zebin define.
const INTEL_FILE_TYPES: std::ops::RangeInclusive<u16> = 0xff01..=0xff13;
const SHT_OPENCL_OPTIONS: u32 = 0xff00_0006;
const SHT_OPENCL_SPIRV_SC_IDS: u32 = 0xff00_000b;
const SHT_OPENCL_SPIRV_SC_VALUES: u32 = 0xff00_000c;

#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    #[error("the binary is a damaged ELF file or archive: {0}")]
    Malformed(#[from] object::Error),
    #[error("the binary is damaged")]
    Damaged,
    #[error("the binary is an ELF file for machine {0}, and not a GPU program")]
    OtherMachine(u16),
    #[error(
        "the binary holds machine code for Intel GPUs but no SPIR-V, and this device needs SPIR-V. \
         Build it again without `-exclude_ir`, or give the SPIR-V or the source"
    )]
    NoSpirv,
    #[error("the binary's metadata is damaged: {0}")]
    Metadata(String),
    #[error("the binary's machine code needs {0}, which Zeolite provides only to code from SPIR-V")]
    Unsupported(String),
}

pub fn extract(binary: &[u8]) -> Result<Extracted, Error> {
    if binary.starts_with(ARCHIVE_MAGIC) { from_archive(binary) } else { from_elf(binary) }
}

fn from_archive(binary: &[u8]) -> Result<Extracted, Error> {
    let (mut generic, mut specific, mut failure) = (None, None, Error::NoSpirv);
    for member in ArchiveFile::parse(binary)?.members() {
        let member = member?;
        let (name, data) = (member.name(), member.data(binary)?);
        let place = if name == GENERIC_MEMBER { &mut generic } else { &mut specific };
        // A member's name starts with the width of its pointers.
        if place.is_some() || name.starts_with(b"32.") {
            continue;
        }
        if is_spirv(data) {
            *place = Some(Unit { spirv: data.into(), ..Unit::default() });
        } else if data.starts_with(ELF_MAGIC) {
            match from_elf(data) {
                Ok(extracted) => *place = Some(extracted.unit),
                Err(Error::NoSpirv) => {}
                Err(other) => failure = other,
            }
        }
    }
    let unit = match (generic, specific) {
        // The generic member may lack the options that the others were built with.
        (Some(generic), Some(Unit { options, .. })) if generic.options.is_empty() => {
            Unit { options, ..generic }
        }
        (generic, specific) => generic.or(specific).ok_or(failure)?,
    };
    Ok(Extracted { unit, is_object: false })
}

fn from_elf(binary: &[u8]) -> Result<Extracted, Error> {
    match FileKind::parse(binary)? {
        FileKind::Elf32 => from_sections::<FileHeader32<LittleEndian>>(binary),
        _ => from_sections::<FileHeader64<LittleEndian>>(binary),
    }
}

fn from_sections<H: FileHeader<Endian = LittleEndian>>(binary: &[u8]) -> Result<Extracted, Error> {
    let header = H::parse(binary)?;
    let endian = header.endian()?;
    let (file_type, machine) = (header.e_type(endian).0, header.e_machine(endian).0);
    let sections = header.sections(endian, binary)?;
    // The older form tells sections apart by type, and zebin by name.
    let find = |name: &str, kind: Option<u32>| {
        let is_wanted = |section: &&H::SectionHeader| {
            Some(section.sh_type(endian).0) == kind
                || sections.section_name(endian, section) == Ok(name.as_bytes())
        };
        sections.iter().find(is_wanted).map(|section| section.data(endian, binary)).transpose()
    };
    // An intact one of ours never gets here, and its sections alone may not be the whole program.
    if find(OWN_CODE.0, None)?.is_some() {
        return Err(Error::Damaged);
    }
    let Some(spirv) = find(SPIRV.0, Some(SPIRV.1))?.filter(|bytes| is_spirv(bytes)) else {
        let is_intels = machine == EM_INTELGT || INTEL_FILE_TYPES.contains(&file_type);
        return Err(if is_intels { Error::NoSpirv } else { Error::OtherMachine(machine) });
    };
    let options = find(OPTIONS.0, Some(SHT_OPENCL_OPTIONS))?.unwrap_or_default();
    let ids = find(".misc.specConstantsIds", Some(SHT_OPENCL_SPIRV_SC_IDS))?;
    let values = find(".misc.specConstantsValues", Some(SHT_OPENCL_SPIRV_SC_VALUES))?;
    let unit = Unit {
        spirv: spirv.into(),
        options: String::from_utf8_lossy(options).replace('\0', " "),
        constants: constants(ids.unwrap_or_default(), values.unwrap_or_default())?,
    };
    Ok(Extracted { unit, is_object: matches!(file_type, ET_OPENCL_OBJECTS | ET_OPENCL_LIBRARY) })
}

fn constants(ids: &[u8], values: &[u8]) -> Result<Vec<(u32, u64)>, Error> {
    match (ids.as_chunks(), values.as_chunks()) {
        ((ids, []), (values, [])) if ids.len() == values.len() => {
            let ids = ids.iter().copied().map(u32::from_le_bytes);
            Ok(ids.zip(values.iter().copied().map(u64::from_le_bytes)).collect())
        }
        _ => Err(Error::Damaged),
    }
}

fn is_spirv(bytes: &[u8]) -> bool {
    bytes.starts_with(&SPIRV_MAGIC.to_le_bytes())
}
