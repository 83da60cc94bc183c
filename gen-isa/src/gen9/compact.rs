//! Gen9's compact forms.

use super::fields::*;
use crate::compaction::*;
use crate::{AluOp, MacroOp};

#[rustfmt::skip]
const CONTROLS: &[u64] = &[
    0x00002, 0x04000, 0x04001, 0x04002, 0x04003, 0x04004, 0x04005, 0x04007,
    0x04008, 0x04009, 0x0400D, 0x06000, 0x06001, 0x06002, 0x06003, 0x06004,
    0x06005, 0x06007, 0x06009, 0x0600D, 0x06010, 0x06100, 0x08000, 0x08002,
    0x08004, 0x08100, 0x16000, 0x16010, 0x18000, 0x18100, 0x28000, 0x28100,
];
#[rustfmt::skip]
const TYPES: &[u64] = &[
    0x40001, 0x40040, 0x40041, 0x400C1, 0x4015D, 0x405DD, 0x40741, 0x40745,
    0x4075D, 0x41041, 0x43040, 0x43041, 0x45145, 0x47144, 0x47145, 0x5C75D,
    0x5D71D, 0x5D75C, 0x5D75D, 0x5F75C, 0x0040C, 0x4005D, 0x40145, 0x41040,
    0x45144, 0x47104, 0x49209, 0x5775D, 0x5F75D, 0x4F34C, 0x49248, 0x4B248,
];
#[rustfmt::skip]
const SUB_REGISTERS: &[u64] = &[
    0x0000, 0x0001, 0x0008, 0x000F, 0x0010, 0x0080, 0x0100, 0x0180,
    0x0200, 0x0210, 0x0280, 0x1000, 0x1001, 0x1081, 0x1082, 0x1083,
    0x1084, 0x1087, 0x1088, 0x108E, 0x108F, 0x1180, 0x11E8, 0x2000,
    0x2180, 0x3000, 0x3C87, 0x4000, 0x5000, 0x6000, 0x7000, 0x701C,
];
#[rustfmt::skip]
const REGIONS: &[u64] = &[
    0x000, 0x002, 0x010, 0x012, 0x018, 0x020, 0x028, 0x048,
    0x050, 0x070, 0x078, 0x300, 0x302, 0x308, 0x310, 0x312,
    0x320, 0x328, 0x338, 0x340, 0x342, 0x348, 0x350, 0x360,
    0x368, 0x370, 0x371, 0x378, 0x468, 0x469, 0x46A, 0x588,
];

const COMMON: &[Part] = &[
    Copied { compact: OPCODE, full: OPCODE },
    Copied { compact: bit(7), full: BREAKPOINT },
    Indexed {
        compact: bits(12, 8),
        full: &[ALIGN16, NO_MASK, bits(10, 9), bits(23, 12), bits(33, 31)],
        table: CONTROLS,
    },
    Indexed {
        compact: bits(17, 13),
        full: &[bits(46, 35), bits(94, 89), bits(63, 61)],
        table: TYPES,
    },
    Copied { compact: bit(23), full: WRITE_ACCUMULATOR },
    Copied { compact: FUNCTION, full: FUNCTION },
    Indexed { compact: bits(34, 30), full: &[bits(88, 77)], table: REGIONS },
    Copied { compact: bits(47, 40), full: DESTINATION.register },
    Copied { compact: bits(55, 48), full: SOURCES[0].place.register },
];
const WITH_REGISTER: &[Part] = &[
    Indexed {
        compact: bits(22, 18),
        full: &[DESTINATION.byte, SOURCES[0].place.byte, SOURCES[1].place.byte],
        table: SUB_REGISTERS,
    },
    Indexed { compact: bits(39, 35), full: &[bits(120, 109)], table: REGIONS },
    Copied { compact: bits(63, 56), full: SOURCES[1].place.register },
];
/// The immediate has 13 bits and is sign-extended.
const WITH_IMMEDIATE: &[Part] = &[
    Indexed {
        compact: bits(22, 18),
        full: &[DESTINATION.byte, SOURCES[0].place.byte],
        table: SUB_REGISTERS,
    },
    Copied { compact: bits(39, 35), full: bits(108, 104) },
    Copied { compact: bits(63, 56), full: bits(103, 96) },
];
const TERNARY: &[Part] = &[
    Copied { compact: OPCODE, full: OPCODE },
    Indexed {
        compact: bits(9, 8),
        full: &[bits(28, 8), bits(36, 32)],
        table: &[0x80_6001, 0x6001, 0x8001, 0x8021],
    },
    Indexed {
        compact: bits(11, 10),
        full: &[bits(55, 37), bits(72, 65), bits(93, 86), bits(114, 107)],
        table: &[0x727_2720_F000, 0x727_2720_F002, 0x727_2720_F008, 0x727_2720_F020],
    },
    Copied { compact: bits(18, 12), full: bits(62, 56) },
    Copied { compact: bit(28), full: ternary::SOURCES[0].replicate },
    Copied { compact: BREAKPOINT, full: BREAKPOINT },
    Copied { compact: SATURATE, full: SATURATE },
    Copied { compact: bit(32), full: ternary::SOURCES[1].replicate },
    Copied { compact: bit(33), full: ternary::SOURCES[2].replicate },
    Copied { compact: bits(36, 34), full: ternary::SOURCES[0].dword },
    Copied { compact: bits(39, 37), full: ternary::SOURCES[1].dword },
    Copied { compact: bits(42, 40), full: ternary::SOURCES[2].dword },
    Copied { compact: bits(49, 43), full: bits(82, 76) },
    Copied { compact: bits(56, 50), full: bits(103, 97) },
    Copied { compact: bits(63, 57), full: bits(124, 118) },
];

fn is_ternary(word: Word) -> bool {
    let opcode = word.get(OPCODE);
    opcode == MacroOp::Madm as u32 || AluOp::from_code(opcode).is_some_and(|op| op.arity() == 3)
}

fn has_immediate(full: Word) -> bool {
    SOURCES.iter().any(|source| full.get(source.place.file) == FILE_IMMEDIATE)
}

pub fn expand(short: u64) -> Word {
    let (short, mut word) = (Word(short.into()), Word::default());
    if is_ternary(short) {
        expand_parts(TERNARY, short, &mut word);
        return word;
    }
    expand_parts(COMMON, short, &mut word);
    if has_immediate(word) {
        expand_parts(WITH_IMMEDIATE, short, &mut word);
        word.set(IMMEDIATE, ((word.get(IMMEDIATE) << 19) as i32 >> 19) as u32);
    } else {
        expand_parts(WITH_REGISTER, short, &mut word);
    }
    word
}

pub fn compact(word: Word) -> Option<u64> {
    let mut short = Word::default();
    short.set(COMPACTED, true);
    if is_ternary(word) {
        compact_parts(TERNARY, word, &mut short)?;
    } else {
        compact_parts(COMMON, word, &mut short)?;
        let rest = if has_immediate(word) { WITH_IMMEDIATE } else { WITH_REGISTER };
        compact_parts(rest, word, &mut short)?;
    }
    // Some bits have no place in the compact form.
    (expand(short.0 as u64) == word).then_some(short.0 as u64)
}
