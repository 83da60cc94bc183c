//! Links LLVM's object file into one flat image that can be mapped anywhere.

use crate::Error;
use object::{Object, ObjectSection, ObjectSymbol, RelocationKind, RelocationTarget, SectionKind};
use rustc_hash::FxHashMap;

/// Returns the image and the offset of `entry` in it.
pub fn link(object: &[u8], entry: &str) -> Result<(Vec<u8>, u32), Error> {
    let file = object::File::parse(object)?;
    let is_loaded = |kind| {
        matches!(kind, SectionKind::Text | SectionKind::ReadOnlyData | SectionKind::ReadOnlyString)
    };

    let (mut image, mut starts) = (Vec::new(), FxHashMap::default());
    for section in file.sections().filter(|section| is_loaded(section.kind())) {
        image.resize(image.len().next_multiple_of(section.align().max(64) as usize), 0);
        starts.insert(section.index(), image.len());
        image.extend_from_slice(section.data()?);
    }
    let place = |symbol: object::Symbol| match symbol.section_index().and_then(|s| starts.get(&s)) {
        Some(start) => Ok(*start as i64 + symbol.address() as i64),
        None => Err(Error::UndefinedSymbol(symbol.name()?.into())),
    };

    for section in file.sections() {
        let Some(&start) = starts.get(&section.index()) else { continue };
        for (offset, relocation) in section.relocations() {
            let relative =
                matches!(relocation.kind(), RelocationKind::Relative | RelocationKind::PltRelative);
            let (true, 32, RelocationTarget::Symbol(symbol)) =
                (relative, relocation.size(), relocation.target())
            else {
                return Err(Error::Relocation(relocation));
            };
            let at = start + offset as usize;
            let target = place(file.symbol_by_index(symbol)?)?;
            let distance = (target + relocation.addend() - at as i64) as i32;
            image[at..at + 4].copy_from_slice(&distance.to_le_bytes());
        }
    }
    let entry =
        place(file.symbol_by_name(entry).ok_or_else(|| Error::UndefinedSymbol(entry.into()))?)?;
    Ok((image, entry as u32))
}
