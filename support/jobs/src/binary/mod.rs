//! The native binary of Level Zero and the program binary of OpenCL, as applications store them.
//!
//! It keeps the SPIR-V, so every later release and every device can build it again. Numbers are
//! little-endian, and *bytes* is a `u64` length and that many bytes.
//!
//! | Field | Layout |
//! |---|---|
//! | ELF header | 64 bytes |
//! | magic | `\x7fZEOLITE` |
//! | version | `u32`, 2 |
//! | checksum | 32 bytes: BLAKE3 of the ELF header and the body |
//! | body | *bytes*, holding the fields below; anything after it is ignored |
//! | units | `u32` count; for each, SPIR-V *bytes*, options *bytes*, and a `u32` count of constants, each a `u32` id and a `u64` value |
//! | key | 32 bytes that identify the compiler, the target and the units |
//! | image | *bytes* whose layout is private to the compiler that the key names |
//! | OpenCL | *bytes* of the OpenCL layer's, or none |
//! | ELF tables | the rest; see [`zebin`] |
//!
//! The ELF sections point into these fields and are there for other readers, so the application
//! needs no ELF parser. Version 1 has no ELF parts and no OpenCL field.

mod zebin;

use crate::Key;
use std::ops::Range;
use zeolite_abi::Unit;
use zeolite_abi::zebin::{self as format, ARCHIVE_MAGIC, ELF_MAGIC};

const MAGIC: &[u8; 8] = b"\x7fZEOLITE";
const VERSION: u32 = 2;
/// The ELF header, the magic, the version, the checksum and the body's length.
const BODY_START: usize = zebin::HEADER_BYTES + 8 + 4 + 32 + 8;

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum BinaryError {
    #[error(
        "this is neither a Zeolite binary nor one for an Intel GPU; build the module from SPIR-V or source instead"
    )]
    Foreign,
    #[error("the binary has format version {0}, from a newer Zeolite; this one reads {VERSION}")]
    TooNew(u32),
    #[error("the binary is truncated")]
    Truncated,
    #[error("the binary is damaged")]
    Damaged,
    /// Why the worker found no SPIR-V in an ELF file or an archive.
    #[error("{0}")]
    NoSpirv(String),
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Binary<'a> {
    pub units: Vec<Unit>,
    pub compiled: Compiled<'a>,
    pub opencl: &'a [u8],
}

/// The part that spares a build when the same compiler reads the binary back.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Compiled<'a> {
    pub key: Key,
    pub image: &'a [u8],
}

impl Compiled<'_> {
    pub const NONE: Self = Self { key: Key([0; 32]), image: &[] };
}

/// Whether `bytes` begin as a native binary does, of ours or of Intel's.
pub fn is_native(bytes: &[u8]) -> bool {
    [&MAGIC[..], ELF_MAGIC, ARCHIVE_MAGIC].iter().any(|magic| bytes.starts_with(magic))
}

pub fn write(binary: &Binary<'_>) -> Vec<u8> {
    let (mut file, mut sections) = (vec![0; BODY_START], Vec::new());
    file.extend((binary.units.len() as u32).to_le_bytes());
    for unit in &binary.units {
        sections.push((format::SPIRV, put_bytes(&mut file, &unit.spirv)));
        sections.push((format::OPTIONS, put_bytes(&mut file, unit.options.as_bytes())));
        file.extend((unit.constants.len() as u32).to_le_bytes());
        for (id, value) in &unit.constants {
            file.extend(id.to_le_bytes());
            file.extend(value.to_le_bytes());
        }
    }
    file.extend(binary.compiled.key.0);
    sections.push((format::OWN_CODE, put_bytes(&mut file, binary.compiled.image)));
    put_bytes(&mut file, binary.opencl);
    zebin::finish(&mut file, sections);
    seal(file)
}

/// Fills in the fields between the ELF header and the body.
pub fn seal(mut file: Vec<u8>) -> Vec<u8> {
    file.resize(file.len().max(BODY_START), 0);
    let (elf_header, body) = (&file[..zebin::HEADER_BYTES], &file[BODY_START..]);
    let (checksum, length) = (checksum(elf_header, body), body.len() as u64);
    let fields = [&MAGIC[..], &VERSION.to_le_bytes(), &checksum, &length.to_le_bytes()].concat();
    file[zebin::HEADER_BYTES..BODY_START].copy_from_slice(&fields);
    file
}

fn checksum(elf_header: &[u8], body: &[u8]) -> [u8; 32] {
    blake3::Hasher::new().update(elf_header).update(body).finalize().into()
}

/// Returns where the bytes now are.
fn put_bytes(to: &mut Vec<u8>, bytes: &[u8]) -> Range<usize> {
    to.extend((bytes.len() as u64).to_le_bytes());
    to.extend(bytes);
    to.len() - bytes.len()..to.len()
}

/// Reads a binary of Zeolite's. Intel's are [`BinaryError::Foreign`] here.
pub fn read(file: &[u8]) -> Result<Binary<'_>, BinaryError> {
    let start = if file.starts_with(ELF_MAGIC) { zebin::HEADER_BYTES } else { 0 };
    let (elf_header, record) = file.split_at_checked(start).ok_or(BinaryError::Truncated)?;
    let mut header = Reader(record.strip_prefix(MAGIC).ok_or(BinaryError::Foreign)?);
    let version = header.u32().ok_or(BinaryError::Truncated)?;
    if version > VERSION {
        return Err(BinaryError::TooNew(version));
    }
    let (stored, body) = header.array().zip(header.bytes()).ok_or(BinaryError::Truncated)?;
    let expected_version = if elf_header.is_empty() { 1 } else { VERSION };
    if version != expected_version || checksum(elf_header, body) != stored {
        return Err(BinaryError::Damaged);
    }
    Reader(body).body(version).ok_or(BinaryError::Damaged)
}

struct Reader<'a>(&'a [u8]);

impl<'a> Reader<'a> {
    fn body(&mut self, version: u32) -> Option<Binary<'a>> {
        Some(Binary {
            units: self.list(Self::unit)?,
            compiled: Compiled { key: Key(self.array()?), image: self.bytes()? },
            opencl: if version == 1 { &[] } else { self.bytes()? },
        })
    }

    fn unit(&mut self) -> Option<Unit> {
        Some(Unit {
            spirv: self.bytes()?.to_vec(),
            options: str::from_utf8(self.bytes()?).ok()?.into(),
            constants: self.list(|reader| Some((reader.u32()?, reader.u64()?)))?,
        })
    }

    fn list<T>(&mut self, item: impl Fn(&mut Self) -> Option<T>) -> Option<Vec<T>> {
        (0..self.u32()?).map(|_| item(self)).collect()
    }

    fn bytes(&mut self) -> Option<&'a [u8]> {
        let length = usize::try_from(self.u64()?).ok()?;
        self.0.split_off(..length)
    }

    fn u32(&mut self) -> Option<u32> {
        self.array().map(u32::from_le_bytes)
    }

    fn u64(&mut self) -> Option<u64> {
        self.array().map(u64::from_le_bytes)
    }

    fn array<const N: usize>(&mut self) -> Option<[u8; N]> {
        self.0.split_off(..N)?.try_into().ok()
    }
}
