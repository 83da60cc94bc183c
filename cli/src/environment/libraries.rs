//! Looks into programs and libraries without loading them.

use object::read::ReadCache;
use object::read::elf::ElfFile64;
use object::{Endianness, Object, ObjectSection};
use std::fs::File;
use std::path::Path;

/// The names of the libraries, symbols and symbol versions that a file needs or provides. Empty if
/// it is not ELF.
pub fn dynamic_names(path: &Path) -> Vec<String> {
    let read = || {
        let file = ReadCache::new(File::open(path).ok()?);
        let elf = ElfFile64::<Endianness, _>::parse(&file).ok()?;
        let strings = String::from_utf8_lossy(elf.section_by_name(".dynstr")?.data().ok()?);
        Some(strings.split('\0').map(String::from).collect())
    };
    read().unwrap_or_default()
}

pub fn files_in(folder: &Path) -> Vec<std::path::PathBuf> {
    let mut files: Vec<_> =
        folder.read_dir().into_iter().flatten().flatten().map(|f| f.path()).collect();
    files.sort();
    files
}
