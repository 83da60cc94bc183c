//! Links LLVM's object files into one flat image that can be mapped anywhere.

use crate::Error;
use object::{Object, ObjectSection, ObjectSymbol, RelocationKind, RelocationTarget, SectionKind};
use rustc_hash::FxHashMap;
use zeolite_abi::CpuCode;

/// Gives `code` its image, the offset of `entry` in that, and the rows of its line table.
pub fn link(objects: &[Vec<u8>], entry: &str, code: &mut CpuCode) -> Result<(), Error> {
    let files = objects.iter().map(|object| object::File::parse(&object[..]));
    let files = files.collect::<Result<Vec<_>, _>>()?;
    let is_loaded = |kind| {
        matches!(kind, SectionKind::Text | SectionKind::ReadOnlyData | SectionKind::ReadOnlyString)
    };

    let (mut image, mut starts) = (Vec::new(), FxHashMap::default());
    for (number, file) in files.iter().enumerate() {
        for section in file.sections().filter(|section| is_loaded(section.kind())) {
            image.resize(image.len().next_multiple_of(section.align().max(64) as usize), 0);
            starts.insert((number, section.index()), image.len());
            if section.kind() == SectionKind::Text {
                code.lines.rows.extend(crate::lines::read_rows(file, image.len())?);
            }
            image.extend_from_slice(section.data()?);
        }
    }
    let defined_at = |number: usize, symbol: &object::Symbol| {
        Some(*starts.get(&(number, symbol.section_index()?))? as i64 + symbol.address() as i64)
    };
    let mut globals = FxHashMap::default();
    for (number, file) in files.iter().enumerate() {
        for symbol in file.symbols().filter(ObjectSymbol::is_global) {
            if let Some(place) = defined_at(number, &symbol) {
                globals.insert(symbol.name()?, place);
            }
        }
    }
    let global = |name: &str| globals.get(name).copied().ok_or(Error::UndefinedSymbol(name.into()));

    for (number, file) in files.iter().enumerate() {
        for section in file.sections() {
            let Some(&start) = starts.get(&(number, section.index())) else { continue };
            for (offset, relocation) in section.relocations() {
                let relative = matches!(
                    relocation.kind(),
                    RelocationKind::Relative | RelocationKind::PltRelative
                );
                let (true, 32, RelocationTarget::Symbol(symbol)) =
                    (relative, relocation.size(), relocation.target())
                else {
                    return Err(Error::Relocation(relocation));
                };
                let (at, symbol) = (start + offset as usize, file.symbol_by_index(symbol)?);
                let target =
                    defined_at(number, &symbol).map_or_else(|| global(symbol.name()?), Ok)?;
                let distance = (target + relocation.addend() - at as i64) as i32;
                image[at..at + 4].copy_from_slice(&distance.to_le_bytes());
            }
        }
    }
    (code.image, code.entry) = (image, global(entry)? as u32);
    Ok(())
}
