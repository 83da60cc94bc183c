//! Where each field lies in the 128 bits of an instruction.

use crate::Type;
pub use crate::bits::*;

pub const ALIGN16: Field = bit(8);
pub const NO_DEPENDENCY_CLEAR: Field = bit(9);
pub const NO_DEPENDENCY_CHECK: Field = bit(10);
/// In units of four channels.
pub const FIRST_CHANNEL: Field = bits(13, 11);
pub const ATOMIC: Field = bit(14);
pub const SWITCH: Field = bit(15);
pub const PREDICATE: Field = bits(19, 16);
pub const PREDICATE_INVERT: Field = bit(20);
pub const CHANNELS_LOG2: Field = bits(23, 21);
/// The condition, the math function or the unit of a message.
pub const FUNCTION: Field = bits(27, 24);
/// Branch control in a branch.
pub const WRITE_ACCUMULATOR: Field = bit(28);
pub const SATURATE: Field = bit(31);
pub const FLAG: Field = bits(33, 32);
pub const NO_MASK: Field = bit(34);
pub const IMMEDIATE_64: Field = bits(127, 64);

pub const OPCODE_WAIT: u32 = 0x30;
pub const OPCODE_SENDS: u32 = 0x33;
pub const OPCODE_NOP: u32 = 0x7E;

pub const FILE_ARF: u32 = 0;
pub const FILE_GRF: u32 = 1;
pub const FILE_IMMEDIATE: u32 = 3;
/// The extension of a macro operand that has none.
pub const NO_EXTENSION: u32 = 8;

/// The fields that name a register, in a destination or a source.
pub struct PlaceFields {
    pub file: Field,
    pub ty: Field,
    pub byte: Field,
    pub register: Field,
    pub indirect: Field,
    pub address: Field,
    pub offset: [Field; 2],
    /// Overlays `byte` in a math macro.
    pub extension: Field,
}

pub struct SourceFields {
    pub place: PlaceFields,
    pub absolute: Field,
    pub negate: Field,
    pub region: RegionFields,
}

const fn place(file: u32, base: u32, indirect: u32, offset_sign: u32) -> PlaceFields {
    PlaceFields {
        file: bits(file + 1, file),
        ty: bits(file + 5, file + 2),
        byte: bits(base + 4, base),
        register: bits(base + 12, base + 5),
        indirect: bit(indirect),
        address: bits(base + 12, base + 9),
        offset: [bits(base + 8, base), bit(offset_sign)],
        extension: bits(base + 3, base),
    }
}

const fn source(file: u32, base: u32, offset_sign: u32) -> SourceFields {
    SourceFields {
        place: place(file, base, base + 15, offset_sign),
        absolute: bit(base + 13),
        negate: bit(base + 14),
        region: RegionFields {
            horizontal: bits(base + 17, base + 16),
            width: bits(base + 20, base + 18),
            vertical: bits(base + 24, base + 21),
        },
    }
}

pub const DESTINATION: PlaceFields = place(35, 48, 63, 47);
pub const DESTINATION_STRIDE: Field = bits(62, 61);
pub const SOURCES: [SourceFields; 2] = [source(41, 64, 95), source(89, 96, 121)];

/// Types in the order of their codes.
pub const REGISTER_TYPES: [Type; 11] = {
    use Type::*;
    [UD, D, UW, W, UB, B, DF, F, UQ, Q, HF]
};
pub const IMMEDIATE_TYPES: [Type; 12] = {
    use Type::*;
    [UD, D, UW, W, UV, VF, V, F, UQ, Q, DF, HF]
};

pub mod send {
    use super::{Field, bit, bits};

    pub const DESCRIPTOR: Field = bits(126, 96);
    pub const END_OF_THREAD: Field = bit(127);
    pub const RESPONSE_IS_GRF: Field = bit(35);
    pub const SPLIT_TAIL_IS_GRF: Field = bit(36);
    pub const SPLIT_TAIL: Field = bits(51, 44);
    pub const SPLIT_EXTENDED_INDIRECT: Field = bit(61);
    pub const SPLIT_TAIL_LENGTH: Field = bits(67, 64);
    pub const SPLIT_DESCRIPTOR_INDIRECT: Field = bit(77);
}

/// Three-source instructions address vectors of four dwords, with swizzles and a write mask.
pub mod ternary {
    use super::{Field, Type, bit, bits};

    pub const TYPES: [Type; 5] = [Type::F, Type::D, Type::UD, Type::DF, Type::HF];
    pub const SOURCE_TYPE: Field = bits(45, 43);
    /// For sources 1 and 2, which may be half or single whichever of the two source 0 is.
    pub const IS_HALF: [Field; 2] = [bit(36), bit(35)];
    pub const DESTINATION_TYPE: Field = bits(48, 46);
    pub const WRITE_MASK: Field = bits(52, 49);
    pub const DESTINATION_DWORD: Field = bits(55, 53);
    pub const DESTINATION_REGISTER: Field = bits(63, 56);

    pub const SWIZZLE_XYZW: u32 = 0xE4;
    pub const SWIZZLE_XYXY: u32 = 0x44;
    pub const SWIZZLE_ZWZW: u32 = 0xEE;

    pub struct SourceFields {
        pub absolute: Field,
        pub negate: Field,
        pub replicate: Field,
        pub swizzle: Field,
        pub dword: Field,
        pub register: Field,
        pub upper_word: Field,
    }

    const fn source(index: u32) -> SourceFields {
        let base = 64 + 21 * index;
        SourceFields {
            absolute: bit(37 + 2 * index),
            negate: bit(38 + 2 * index),
            replicate: bit(base),
            swizzle: bits(base + 8, base + 1),
            dword: bits(base + 11, base + 9),
            register: bits(base + 19, base + 12),
            upper_word: bit(base + 20),
        }
    }

    pub const SOURCES: [SourceFields; 3] = [source(0), source(1), source(2)];
}
