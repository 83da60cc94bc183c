//! Writes the ELF parts of a binary, in the form that Intel's GPU drivers give theirs.
//!
//! oneMKL and oneDNN build a small module, and read the GPU's architecture from its binary. They
//! want a section of Intel's metadata, and a note that names a core family.

use std::ops::Range;
use zeolite_abi::zebin::{ELF_MAGIC, SectionKind};

pub(super) const HEADER_BYTES: usize = 64;
const SECTION_HEADER_BYTES: u16 = 64;
const ET_REL: u16 = 1;
const EM_INTELGT: u16 = 205;
const SHN_LORESERVE: usize = 0xff00;

const NAMES: SectionKind = (".strtab", 3);
const COMPATIBILITY: SectionKind = (".note.intelgt.compat", 7);
const METADATA: SectionKind = (".ze_info", 0xff00_0011);

const NT_INTELGT_GFXCORE_FAMILY: u32 = 2;
/// The newest family for which oneMKL has generic kernels throughout. For later ones it assumes
/// matrix units and ESIMD.
const GEN12LP: u32 = 18;

/// Appends Intel's sections and the section table to `file`, and fills in its first bytes.
pub(super) fn finish(file: &mut Vec<u8>, mut contents: Vec<(SectionKind, Range<usize>)>) {
    let note = [8, 4, NT_INTELGT_GFXCORE_FAMILY].map(u32::to_le_bytes).concat();
    let note = [&note[..], b"IntelGT\0", &GEN12LP.to_le_bytes()].concat();
    let mut sections = vec![
        (COMPATIBILITY, append(file, &note)),
        (METADATA, append(file, b"---\nversion: '1.20'\nkernels: []\n...\n")),
    ];
    // Beside these, there are the null section and the names.
    contents.truncate(SHN_LORESERVE - 1 - sections.len() - 2);
    sections.extend(contents);

    let (mut names, mut table) = (vec![0], vec![0; SECTION_HEADER_BYTES.into()]);
    let mut add_name = |(name, _): SectionKind| {
        let start = names.len() as u32;
        names.extend(name.bytes().chain([0]));
        start
    };
    for (kind, place) in &sections {
        table.extend(section_header(add_name(*kind), *kind, place));
    }
    let name = add_name(NAMES);
    table.extend(section_header(name, NAMES, &append(file, &names)));
    let table_start = append(file, &table).start;
    file[..HEADER_BYTES].copy_from_slice(&file_header(table_start, sections.len() as u16 + 2));
}

fn append(file: &mut Vec<u8>, bytes: &[u8]) -> Range<usize> {
    let start = file.len().next_multiple_of(8);
    file.resize(start, 0);
    file.extend(bytes);
    start..file.len()
}

/// The last section holds the names.
fn file_header(table_start: usize, sections: u16) -> Vec<u8> {
    // 64 bits, little-endian, version 1.
    let mut header = [ELF_MAGIC, &[2, 1, 1], &[0; 9]].concat();
    header.extend([ET_REL, EM_INTELGT].map(u16::to_le_bytes).concat());
    header.extend(1u32.to_le_bytes());
    // No entry point, program headers or flags.
    header.extend([0, 0, table_start as u64].map(u64::to_le_bytes).concat());
    header.extend(0u32.to_le_bytes());
    let sizes = [HEADER_BYTES as u16, 0, 0, SECTION_HEADER_BYTES, sections, sections - 1];
    header.extend(sizes.map(u16::to_le_bytes).concat());
    header
}

fn section_header(name: u32, (_, kind): SectionKind, place: &Range<usize>) -> Vec<u8> {
    // No flags, address, links, alignment or entries.
    let rest = [0, 0, place.start as u64, place.len() as u64, 0, 0, 0];
    [[name, kind].map(u32::to_le_bytes).concat(), rest.map(u64::to_le_bytes).concat()].concat()
}
