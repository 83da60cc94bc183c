//! The compact forms.

use super::decode::operation_code;
use super::fields::*;
use super::tables::{hpg, lp, xe2};
use crate::compaction::*;
use crate::{AluOp, Type};

/// The parts of each kind of compact instruction.
pub struct Forms {
    common: [Part; 5],
    binary: [Part; 2],
    with_register: [Part; 4],
    with_immediate: [Part; 2],
    ternary: [Part; 5],
    /// Where it does not count as any other instruction with three sources.
    dpas: Option<[Part; 5]>,
}

const TYPES: &[Field] = &[bits(43, 35), bits(50, 46), bit(66), bits(91, 88), bit(98)];
const IMMEDIATE_TYPE_FIELDS: &[Field] = TYPES.split_at(4).0;
const SUB_REGISTERS: &[Field] = &[bits(55, 51), bits(71, 67), bits(103, 99), bits(119, 115)];
const TERNARY_SOURCES: &[Field] =
    &[bit(35), bits(47, 43), bits(66, 64), bits(87, 83), bit(91), bits(98, 96), bits(114, 112)];
const SECOND_REGISTER: Part = Copied { compact: bits(63, 56), full: bits(111, 104) };
const THIRD_REGISTER: Part = Copied { compact: bits(55, 48), full: bits(127, 120) };
const SHORT_IMMEDIATE: Field = bits(63, 52);

const fn common(waits: Field, destination: Field) -> [Part; 5] {
    [
        Copied { compact: OPCODE, full: OPCODE },
        Copied { compact: bit(7), full: BREAKPOINT },
        Copied { compact: waits, full: waits },
        Copied { compact: destination, full: bits(63, 56) },
        Copied { compact: bits(47, 40), full: bits(79, 72) },
    ]
}

const fn indexed(compact: Field, full: &'static [Field], table: &'static [u64]) -> Part {
    Indexed { compact, full, table }
}

/// Xe-LP and Xe-HPG differ in a few tables, and in the field that `dpas` added to the controls.
const fn narrow(regions: [&'static [u64]; 2], controls: Part, sources: &'static [u64]) -> Forms {
    const CONTROLS: &[Field] = &[bits(28, 16), bits(34, 31), FUNCTION];
    const FIRST_REGION: &[Field] = &[bits(45, 44), bits(65, 64), bits(87, 80)];
    const SECOND_REGION: &[Field] = &[bits(97, 96), bits(121, 112)];
    Forms {
        common: common(NARROW.waits, bits(23, 16)),
        binary: [
            indexed(bits(28, 24), CONTROLS, lp::CONTROLS),
            indexed(bits(51, 48), FIRST_REGION, regions[0]),
        ],
        with_register: [
            indexed(bits(34, 30), TYPES, lp::TYPES),
            indexed(bits(39, 35), SUB_REGISTERS.split_at(3).0, lp::SUB_REGISTERS),
            indexed(bits(55, 52), SECOND_REGION, regions[1]),
            SECOND_REGISTER,
        ],
        with_immediate: [
            indexed(bits(34, 30), IMMEDIATE_TYPE_FIELDS, lp::TYPES),
            indexed(bits(39, 35), SUB_REGISTERS.split_at(2).0, lp::SUB_REGISTERS),
        ],
        ternary: [
            controls,
            indexed(bits(34, 30), TERNARY_SOURCES, sources),
            indexed(bits(39, 35), SUB_REGISTERS, lp::TERNARY_SUB_REGISTERS),
            SECOND_REGISTER,
            THIRD_REGISTER,
        ],
        dpas: None,
    }
}

pub const LP: Forms = {
    #[rustfmt::skip]
    const CONTROLS: &[Field] = &[
        bits(28, 16), bits(34, 31), bits(42, 36), bit(48), bit(50), bits(82, 80), bits(90, 88), FUNCTION,
    ];
    let controls = indexed(bits(28, 24), CONTROLS, lp::TERNARY_CONTROLS);
    narrow([lp::FIRST_REGIONS, lp::SECOND_REGIONS], controls, lp::TERNARY_SOURCES)
};

pub const HPG: Forms = {
    #[rustfmt::skip]
    const CONTROLS: &[Field] = &[
        bits(28, 16), bits(34, 31), bits(42, 36), bits(50, 48), bits(82, 80), bits(90, 88), FUNCTION,
    ];
    let controls = indexed(bits(28, 24), CONTROLS, hpg::TERNARY_CONTROLS);
    narrow([hpg::FIRST_REGIONS, hpg::SECOND_REGIONS], controls, hpg::TERNARY_SOURCES)
};

pub const XE2: Forms = {
    const TWO_PIECES: [Field; 2] = [bits(28, 26), bits(31, 30)];
    const CONTROLS: &[Field] = &[bits(28, 18), bits(32, 31), SATURATE, FUNCTION];
    const FIRST_REGION: &[Field] = &[bits(45, 44), bits(65, 64), bits(86, 80)];
    const SECOND: &[Field] = &[bits(97, 96), bits(103, 99), bits(118, 112), bits(121, 120)];
    const BYTES: &[Field] = &[bit(33), bits(55, 51), bits(71, 67), bit(87)];
    #[rustfmt::skip]
    const TERNARY_CONTROLS: &[Field] = &[
        bits(28, 18), bits(32, 31), SATURATE, bits(42, 36), bits(50, 48), bits(82, 80), bits(90, 88),
        FUNCTION,
    ];
    const fn ternary(controls: &'static [u64], sources: &'static [u64]) -> [Part; 5] {
        [
            indexed(bits(21, 18), TERNARY_CONTROLS, controls),
            indexed(bits(25, 22), TERNARY_SOURCES, sources),
            Split { compact: TWO_PIECES, full: SUB_REGISTERS, table: xe2::TERNARY_SUB_REGISTERS },
            SECOND_REGISTER,
            THIRD_REGISTER,
        ]
    }
    let bytes = indexed(bits(51, 48), BYTES, xe2::SUB_REGISTERS);
    Forms {
        common: common(WIDE.waits, bits(39, 32)),
        binary: [
            indexed(bits(22, 18), CONTROLS, xe2::CONTROLS),
            indexed(bits(25, 23), FIRST_REGION, xe2::FIRST_REGIONS),
        ],
        with_register: [
            Split { compact: TWO_PIECES, full: TYPES, table: xe2::TYPES },
            bytes,
            indexed(bits(55, 52), SECOND, xe2::SECOND_REGIONS),
            SECOND_REGISTER,
        ],
        with_immediate: [
            Split { compact: TWO_PIECES, full: IMMEDIATE_TYPE_FIELDS, table: xe2::TYPES },
            bytes,
        ],
        ternary: ternary(xe2::TERNARY_CONTROLS, xe2::TERNARY_SOURCES),
        dpas: Some(ternary(xe2::DPAS_CONTROLS, xe2::DPAS_SOURCES)),
    }
};

fn immediate_type(full: Word) -> Option<Type> {
    let fields = NARROW.sources.iter().find(|source| full.is_set(source.is_immediate))?;
    IMMEDIATE_TYPES.into_iter().find(|&ty| type_code(ty) == full.get(fields.place.ty))
}

/// A float keeps its upper 12 bits, and an integer its lower ones.
fn dropped_low_bits(ty: Type) -> u32 {
    match ty {
        Type::F => 20,
        Type::HF => 4,
        _ => 0,
    }
}

fn expand_immediate(ty: Type, short: u32) -> u32 {
    let bits = match ty {
        Type::D | Type::W => ((short << 20) as i32 >> 20) as u32,
        _ => short << dropped_low_bits(ty),
    };
    if matches!(ty, Type::UW | Type::W | Type::HF) { bits << 16 | bits & 0xFFFF } else { bits }
}

impl Forms {
    /// The parts of an instruction with three sources.
    fn ternary_parts(&self, word: Word) -> Option<&[Part]> {
        match word.get(OPCODE) {
            OPCODE_DPAS | OPCODE_DPASW => Some(self.dpas.as_ref().unwrap_or(&self.ternary)),
            OPCODE_MADM => Some(&self.ternary),
            _ => (AluOp::from_code(operation_code(word))?.arity() == 3).then_some(&self.ternary),
        }
    }

    pub fn expand(&self, short: u64) -> Word {
        let (short, mut word) = (Word(short.into()), Word::default());
        expand_parts(&self.common, short, &mut word);
        if let Some(parts) = self.ternary_parts(word) {
            expand_parts(parts, short, &mut word);
            return word;
        }
        expand_parts(&self.binary, short, &mut word);
        expand_parts(&self.with_register, short, &mut word);
        if let Some(ty) = immediate_type(word) {
            word.set(IMMEDIATE, expand_immediate(ty, short.get(SHORT_IMMEDIATE)));
        }
        word
    }

    pub fn compact(&self, word: Word) -> Option<u64> {
        // Control flow, messages and math have no compact form.
        if matches!(word.get(OPCODE), 0x20..=OPCODE_MATH | OPCODE_NOP) {
            return None;
        }
        let mut short = Word::default();
        short.set(COMPACTED, true);
        compact_parts(&self.common, word, &mut short)?;
        if let Some(parts) = self.ternary_parts(word) {
            compact_parts(parts, word, &mut short)?;
        } else if let Some(ty) = immediate_type(word) {
            compact_parts(&self.binary, word, &mut short)?;
            compact_parts(&self.with_immediate, word, &mut short)?;
            short.set(SHORT_IMMEDIATE, word.get(IMMEDIATE) >> dropped_low_bits(ty));
        } else {
            compact_parts(&self.binary, word, &mut short)?;
            compact_parts(&self.with_register, word, &mut short)?;
        }
        // Some bits have no place in the compact form.
        (self.expand(short.0 as u64) == word).then_some(short.0 as u64)
    }
}
