//! Xe-LP's compact forms.

use super::decode::operation_code;
use super::fields::*;
use crate::compaction::*;
use crate::{AluOp, Type};

#[rustfmt::skip]
const CONTROLS: &[u64] = &[
    0x00004, 0x00003, 0x02000, 0x02004, 0x02003, 0x80004, 0x00024, 0xA0004,
    0x00000, 0x10004, 0x00013, 0x60004, 0x20004, 0x22004, 0x40004, 0x00104,
    0xA0003, 0x00184, 0x02001, 0x00144, 0x001C4, 0x82004, 0x00023, 0x00033,
    0xA2004, 0x80003, 0x22000, 0x10003, 0xA0084, 0x20003, 0x08003, 0x02024,
];
#[rustfmt::skip]
const TYPES: &[u64] = &[
    0xD6954, 0x06954, 0x02B54, 0x56D54, 0xD4954, 0xD2954, 0x54D54, 0x00800,
    0xD0954, 0x2ECCC, 0xB68CC, 0x52D54, 0x96844, 0x50D54, 0x36CCC, 0x16C44,
    0x07154, 0x2CCCC, 0x00822, 0x02844, 0x26C2A, 0x0EC22, 0x97044, 0x0694C,
    0x8C8CC, 0x06854, 0x2EC4C, 0x02822, 0x06834, 0x06814, 0x068D4, 0x02954,
];
#[rustfmt::skip]
const SUB_REGISTERS: &[u64] = &[
    0x0000, 0x4000, 0x1000, 0x3000, 0x0080, 0x2000, 0x5000, 0x0008,
    0x0100, 0x6000, 0x7000, 0x0200, 0x0004, 0x0300, 0x0280, 0x0180,
    0x0380, 0x001C, 0x0010, 0x000C, 0x0018, 0x0014, 0x0002, 0x0140,
    0x0040, 0x0084, 0x005C, 0x0042, 0x018C, 0x0020, 0x0060, 0x6300,
];
#[rustfmt::skip]
const FIRST_REGIONS: &[u64] = &[
    0x464, 0x000, 0x466, 0x465, 0x002, 0x200, 0x240, 0x340,
    0x224, 0x300, 0x226, 0x344, 0x467, 0x100, 0x001, 0xF10,
];
#[rustfmt::skip]
const SECOND_REGIONS: &[u64] = &[
    0x119, 0x000, 0x919, 0x800, 0x519, 0x8D0, 0x080, 0x089,
    0x889, 0x0D0, 0x0D1, 0x0C0, 0xD19, 0x400, 0xC00, 0x8D1,
];
#[rustfmt::skip]
const TERNARY_CONTROLS: &[u64] = &[
    0x4A54_0004, 0x4A54_0003, 0x4854_0003, 0x4A54_2003,
    0x4854_2003, 0x4854_0013, 0x4A54_0013, 0x4854_2013,
    0x4A54_2013, 0x4A54_2004, 0x4854_0004, 0x4A55_0004,
    0x4A54_0024, 0x4854_2004, 0x4A54_2000, 0x4A55_0003,
    0x4854_2033, 0x4854_2023, 0x4A54_2033, 0x4A54_2023,
    0x4854_0023, 0x4854_0033, 0x4A54_0023, 0x4A54_0033,
    0x4855_0004, 0x4A55_2004, 0x4A54_2024, 0x4A44_2000,
    0x4854_0024, 0x4A55_0024, 0x4A54_2002, 0x4855_0003,
];
#[rustfmt::skip]
const TERNARY_SOURCES: &[u64] = &[
    0x12_C300, 0x12_C242, 0x16_C343, 0x12_C343, 0x16_0143, 0x16_C34B, 0x14_C343, 0x10_C300,
    0x16_C300, 0x16_CB43, 0x16_E343, 0x16_0100, 0x10_C343, 0x12_E300, 0x12_E343, 0x12_C34B,
    0x12_0143, 0x12_C308, 0x12_0100, 0x16_E300, 0x12_CB00, 0x14_C300, 0x12_CB43, 0x16_CB4B,
    0x14_C34B, 0x16_E34B, 0x16_2143, 0x16_0943, 0x16_C308, 0x16_CB00, 0x12_0943, 0x14_CB43,
];
#[rustfmt::skip]
const TERNARY_SUB_REGISTERS: &[u64] = &[
    0x00000, 0x20000, 0x00180, 0xA0000, 0x80380, 0x60000, 0x40000, 0x02000,
    0x01000, 0xC0000, 0x80000, 0xE0000, 0x06000, 0x00080, 0x04000, 0x03000,
    0x05000, 0x07000, 0x00100, 0x00200, 0x00300, 0x00280, 0x00380, 0xC0380,
    0x20100, 0x20180, 0x40180, 0x80300, 0x80280, 0x60080, 0xA0380, 0x40080,
];

const COMMON: &[Part] = &[
    Copied { compact: OPCODE, full: OPCODE },
    Copied { compact: bit(7), full: BREAKPOINT },
    Copied { compact: WAITS, full: WAITS },
    Copied { compact: bits(23, 16), full: DESTINATION.direct.register },
    Copied { compact: bits(47, 40), full: SOURCES[0].place.direct.register },
];
const BINARY: &[Part] = &[
    Indexed {
        compact: bits(28, 24),
        full: &[bits(28, 16), bits(34, 31), FUNCTION],
        table: CONTROLS,
    },
    Indexed {
        compact: bits(51, 48),
        full: &[bits(45, 44), bits(65, 64), bits(87, 80)],
        table: FIRST_REGIONS,
    },
];
const WITH_REGISTER: &[Part] = &[
    Indexed {
        compact: bits(34, 30),
        full: &[bits(43, 35), bits(50, 46), bit(66), bits(91, 88), bit(98)],
        table: TYPES,
    },
    Indexed {
        compact: bits(39, 35),
        full: &[bits(55, 51), bits(71, 67), bits(103, 99)],
        table: SUB_REGISTERS,
    },
    Indexed { compact: bits(55, 52), full: &[bits(97, 96), bits(121, 112)], table: SECOND_REGIONS },
    Copied { compact: bits(63, 56), full: SOURCES[1].place.direct.register },
];
const WITH_IMMEDIATE: &[Part] = &[
    Indexed {
        compact: bits(34, 30),
        full: &[bits(43, 35), bits(50, 46), bit(66), bits(91, 88)],
        table: TYPES,
    },
    Indexed { compact: bits(39, 35), full: &[bits(55, 51), bits(71, 67)], table: SUB_REGISTERS },
];
const SHORT_IMMEDIATE: Field = bits(63, 52);
const TERNARY: &[Part] = &[
    Indexed {
        compact: bits(28, 24),
        full: &[
            bits(28, 16),
            bits(34, 31),
            bits(42, 36),
            bit(48),
            bit(50),
            bits(82, 80),
            bits(90, 88),
            FUNCTION,
        ],
        table: TERNARY_CONTROLS,
    },
    Indexed {
        compact: bits(34, 30),
        full: &[
            bit(35),
            bits(47, 43),
            bits(66, 64),
            bits(87, 83),
            bit(91),
            bits(98, 96),
            bits(114, 112),
        ],
        table: TERNARY_SOURCES,
    },
    Indexed {
        compact: bits(39, 35),
        full: &[bits(55, 51), bits(71, 67), bits(103, 99), bits(119, 115)],
        table: TERNARY_SUB_REGISTERS,
    },
    Copied { compact: bits(55, 48), full: ternary::SOURCES[2].direct.register },
    Copied { compact: bits(63, 56), full: ternary::SOURCES[1].direct.register },
];

fn is_ternary(word: Word) -> bool {
    AluOp::from_code(operation_code(word)).is_some_and(|op| op.arity() == 3)
}

fn immediate_type(full: Word) -> Option<Type> {
    let fields = SOURCES.iter().find(|source| full.is_set(source.is_immediate))?;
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

pub fn expand(short: u64) -> Word {
    let (short, mut word) = (Word(short.into()), Word::default());
    expand_parts(COMMON, short, &mut word);
    if is_ternary(word) {
        expand_parts(TERNARY, short, &mut word);
        return word;
    }
    expand_parts(BINARY, short, &mut word);
    expand_parts(WITH_REGISTER, short, &mut word);
    if let Some(ty) = immediate_type(word) {
        word.set(IMMEDIATE, expand_immediate(ty, short.get(SHORT_IMMEDIATE)));
    }
    word
}

pub fn compact(word: Word) -> Option<u64> {
    if matches!(word.get(OPCODE), OPCODE_SEND | OPCODE_MATH) {
        return None;
    }
    let mut short = Word::default();
    short.set(COMPACTED, true);
    compact_parts(COMMON, word, &mut short)?;
    if is_ternary(word) {
        compact_parts(TERNARY, word, &mut short)?;
    } else if let Some(ty) = immediate_type(word) {
        compact_parts(BINARY, word, &mut short)?;
        compact_parts(WITH_IMMEDIATE, word, &mut short)?;
        short.set(SHORT_IMMEDIATE, word.get(IMMEDIATE) >> dropped_low_bits(ty));
    } else {
        compact_parts(BINARY, word, &mut short)?;
        compact_parts(WITH_REGISTER, word, &mut short)?;
    }
    // Some bits have no place in the compact form.
    (expand(short.0 as u64) == word).then_some(short.0 as u64)
}
