//! A binary's constants and global variables, and the relocations that lead to them.

use crate::Error;
use crate::native::File;
use object::read::elf::ElfSection64;
use object::{
    LittleEndian, Object, ObjectSection, ObjectSymbol, RelocationFlags, RelocationTarget,
    SectionIndex, SymbolKind,
};
use zeolite_abi::zebin::Symbol;
use zeolite_abi::{GenPatch, Relocation, Variable};

pub type Section<'a, 'f> = ElfSection64<'a, 'f, LittleEndian>;

/// The sections of each segment. The code reaches the second from the start of the first.
const SEGMENTS: [[&str; 2]; 2] = [[".data.const", ".bss.const"], [".data.global", ".bss.global"]];
pub const CONSTANTS: u32 = 0;
pub const GLOBALS: u32 = 1;
/// Intel's driver gives each segment its own pages.
const ALIGNMENT: u32 = 4096;

const R_NONE: u32 = 0;
const R_ADDRESS: u32 = 1;
const R_ADDRESS_LOW: u32 = 2;
const R_ADDRESS_HIGH: u32 = 3;
const R_THREAD_INPUTS: u32 = 4;
/// The size of the implicit arguments that precede the inputs, of which we pass none.
const INPUTS_OFFSET: &str = "__INTEL_PATCH_CROSS_THREAD_OFFSET_OFF_R0";
const THREAD_INPUTS_OFFSET: &str = "__INTEL_PER_THREAD_OFF";

pub struct Segments<'a, 'f> {
    file: &'f File<'a>,
    /// Each section, with its segment and where it starts there.
    sections: Vec<(Section<'a, 'f>, u32, u64)>,
}

fn kind(relocation: &object::Relocation) -> u32 {
    match relocation.flags() {
        RelocationFlags::Elf { r_type } => r_type.0,
        _ => R_NONE,
    }
}

impl<'a, 'f> Segments<'a, 'f> {
    pub fn new(file: &'f File<'a>) -> Result<Self, Error> {
        let mut sections = Vec::new();
        for (segment, names) in (0..).zip(SEGMENTS) {
            let mut end = 0u64;
            for section in names.into_iter().filter_map(|name| file.section_by_name(name)) {
                let start = end;
                end = start.checked_add(section.size()).ok_or(Error::Damaged)?;
                sections.push((section, segment, start));
            }
        }
        Ok(Self { file, sections })
    }

    /// The segment, and the offset in it.
    fn locate(&self, section: Option<SectionIndex>, offset: u64) -> Option<(u32, u64)> {
        let (_, segment, start) =
            self.sections.iter().find(|(one, ..)| Some(one.index()) == section)?;
        Some((*segment, start.checked_add(offset)?))
    }

    fn name(&self, relocation: &object::Relocation) -> Result<&'a str, Error> {
        match relocation.target() {
            RelocationTarget::Symbol(index) => Ok(self.file.symbol_by_index(index)?.name()?),
            _ => Ok(""),
        }
    }

    /// The segment that a relocation leads into, and the offset there.
    fn target(&self, relocation: &object::Relocation) -> Result<(u32, i64), Error> {
        let RelocationTarget::Symbol(index) = relocation.target() else {
            return Err(Error::Damaged);
        };
        let symbol = self.file.symbol_by_index(index)?;
        let Some((segment, offset)) = self.locate(symbol.section_index(), symbol.address()) else {
            return Err(Error::Unsupported(format!("the address of `{}`", symbol.name()?)));
        };
        Ok((segment, relocation.addend().wrapping_add_unsigned(offset)))
    }

    /// None if the binary has no data, or else one for each segment.
    pub fn variables(&self) -> Result<Vec<Variable>, Error> {
        let count = if self.sections.is_empty() { 0 } else { SEGMENTS.len() };
        let mut variables = vec![Variable { align: ALIGNMENT, ..Variable::default() }; count];
        for (section, segment, start) in &self.sections {
            let (variable, data) = (&mut variables[*segment as usize], section.data()?);
            variable.size = start + section.size();
            variable.initial.extend(data);
            for (offset, relocation) in section.relocations() {
                if kind(&relocation) != R_ADDRESS {
                    return Err(Error::Unsupported("part of an address in its data".into()));
                }
                let (target, addend) = self.target(&relocation)?;
                let in_place = data.get(offset as usize..).and_then(<[u8]>::first_chunk);
                let addend =
                    addend.wrapping_add(i64::from_le_bytes(*in_place.ok_or(Error::Damaged)?));
                variable.relocations.push(Relocation { offset: start + offset, target, addend });
            }
        }
        Ok(variables)
    }

    pub fn symbols(&self) -> Result<Vec<Symbol>, Error> {
        let mut symbols = Vec::new();
        for symbol in self.file.symbols().filter(|symbol| symbol.kind() == SymbolKind::Data) {
            if let Some((segment, offset)) = self.locate(symbol.section_index(), symbol.address()) {
                symbols.push(Symbol {
                    name: symbol.name()?.into(),
                    segment,
                    offset,
                    size: symbol.size(),
                });
            }
        }
        Ok(symbols)
    }

    /// A kernel's instructions with the constants filled in, and the places that need addresses.
    pub fn link(
        &self,
        code: &Section,
        thread_inputs_offset: u16,
    ) -> Result<(Vec<u8>, Vec<GenPatch>), Error> {
        let (mut instructions, mut patches) = (code.data()?.to_vec(), Vec::new());
        for (offset, relocation) in code.relocations() {
            let bytes = match kind(&relocation) {
                R_NONE => continue,
                R_ADDRESS => 0..8,
                R_ADDRESS_LOW | R_THREAD_INPUTS => 0..4,
                R_ADDRESS_HIGH => 4..8,
                other => return Err(Error::Unsupported(format!("a relocation of type {other}"))),
            };
            let place = instructions
                .get_mut(offset as usize..)
                .and_then(|rest| rest.get_mut(..bytes.len()));
            let place = place.ok_or(Error::Damaged)?;
            let value = match (kind(&relocation), self.name(&relocation)?) {
                (R_THREAD_INPUTS, _) | (_, THREAD_INPUTS_OFFSET) => u64::from(thread_inputs_offset),
                (_, INPUTS_OFFSET | "") => 0,
                _ => {
                    let (variable, addend) = self.target(&relocation)?;
                    patches.push(GenPatch { offset: offset as u32, bytes, variable, addend });
                    continue;
                }
            };
            place.copy_from_slice(&value.to_le_bytes()[bytes.start.into()..bytes.end.into()]);
        }
        Ok((instructions, patches))
    }
}
