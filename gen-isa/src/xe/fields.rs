//! Where each field lies in the 128 bits of an instruction.

pub use crate::bits::*;
use crate::{Platform, Type};

/// What registers of 64 bytes moved.
pub struct Layout {
    pub waits: Field,
    pub channels_log2: Field,
    pub first_channel: Field,
    /// What `first_channel` counts in.
    pub channel_group: u8,
    pub flag: Field,
    pub predicate: Field,
    /// Added to the codes of the predicates that look at several channels.
    pub predicate_base: u32,
    pub destination: PlaceFields,
    pub sources: [SourceFields; 2],
    pub ternary: [ternary::SourceFields; 3],
}

pub const NARROW: Layout = Layout {
    waits: bits(15, 8),
    channels_log2: bits(18, 16),
    first_channel: bits(21, 19),
    channel_group: 4,
    flag: bits(23, 22),
    predicate: bits(27, 24),
    predicate_base: 0,
    destination: place(48, 36, 35, Odd::Included),
    sources: sources(false),
    ternary: ternary::sources(Odd::Included),
};

pub const WIDE: Layout = Layout {
    waits: bits(17, 8),
    channels_log2: bits(20, 18),
    first_channel: bits(25, 24),
    channel_group: 8,
    flag: bits(23, 21),
    predicate: bits(27, 26),
    predicate_base: 12,
    destination: place(48, 36, 35, Odd::At(bit(33))),
    sources: sources(true),
    ternary: ternary::sources(Odd::Never),
};

pub fn layout(platform: &Platform) -> &'static Layout {
    if platform.register_bytes == 64 { &WIDE } else { &NARROW }
}

pub const PREDICATE_INVERT: Field = bit(28);
pub const NO_MASK: Field = bit(31);
pub const ATOMIC: Field = bit(32);
/// Branch control in a branch, and serialization in a message.
pub const WRITE_ACCUMULATOR: Field = bit(33);
pub const SATURATE: Field = bit(34);
/// The condition, the function of `math` or `sync`, or the unit of a message.
pub const FUNCTION: Field = bits(95, 92);

pub const OPCODE_SYNC: u32 = 0x01;
pub const OPCODE_DPAS: u32 = 0x59;
pub const OPCODE_DPASW: u32 = 0x5A;
pub const OPCODE_MADM: u32 = 0x5D;
pub const OPCODE_NOP: u32 = 0x60;
/// What the opcodes of moves, logic and comparisons have grown by since Gen9.
pub const LOGIC_BASE: u32 = 0x60;

pub mod sync {
    pub const NOP: u32 = 0x0;
    pub const SOURCES: u32 = 0x2;
    pub const DESTINATIONS: u32 = 0x3;
    pub const BARRIER: u32 = 0xE;
}

/// Where the lowest bit of an offset in bytes is.
#[derive(Clone, Copy)]
pub enum Odd {
    Included,
    At(Field),
    /// The offset counts words.
    Never,
}

impl Odd {
    pub fn join(self, word: Word, rest: i32) -> i32 {
        match self {
            Self::Included => rest,
            Self::At(field) => rest << 1 | word.get(field) as i32,
            Self::Never => rest << 1,
        }
    }

    /// Returns the bits that remain.
    pub fn split(self, word: &mut Word, offset: u16) -> u16 {
        if let Self::At(field) = self {
            word.set(field, offset);
        }
        if matches!(self, Self::Included) { offset } else { offset >> 1 }
    }
}

/// The fields that name a register directly.
pub struct RegisterFields {
    pub is_general: Field,
    /// In a math macro, the number of the extension.
    pub byte: Field,
    pub odd: Odd,
    pub register: Field,
}

/// In place of the number of an extension.
pub const NO_EXTENSION: u8 = 8;

pub struct PlaceFields {
    pub direct: RegisterFields,
    pub ty: Field,
    pub indirect: Field,
    pub address: Field,
    pub offset: Field,
}

pub struct SourceFields {
    pub place: PlaceFields,
    pub is_immediate: Field,
    pub absolute: Field,
    pub negate: Field,
    pub region: RegionFields,
}

/// Each operand has 16 bits that start with its stride.
const fn register(base: u32, odd: Odd) -> RegisterFields {
    RegisterFields {
        is_general: bit(base + 2),
        byte: bits(base + 7, base + 3),
        odd,
        register: bits(base + 15, base + 8),
    }
}

const fn place(base: u32, ty: u32, indirect: u32, odd: Odd) -> PlaceFields {
    PlaceFields {
        direct: register(base, odd),
        ty: bits(ty + 3, ty),
        indirect: bit(indirect),
        address: bits(base + 15, base + 12),
        offset: bits(base + 11, base + 2),
    }
}

const fn sources(is_wide: bool) -> [SourceFields; 2] {
    [source([64, 40, 46, 44], is_wide), source([96, 88, 47, 120], is_wide)]
}

const fn source([base, ty, is_immediate, absolute]: [u32; 4], is_wide: bool) -> SourceFields {
    let odd = if is_wide { Odd::At(bit(base + 23)) } else { Odd::Included };
    SourceFields {
        place: place(base, ty, base + 16, odd),
        is_immediate: bit(is_immediate),
        absolute: bit(absolute),
        negate: bit(absolute + 1),
        region: RegionFields {
            horizontal: bits(base + 1, base),
            width: bits(base + 19, base + 17),
            vertical: bits(base + 23 - is_wide as u32, base + 20),
        },
    }
}

pub const DESTINATION_STRIDE: Field = bits(49, 48);

/// A type's code has a bit for floating-point, a bit for a sign, and the logarithm of its size.
/// Packed immediates have the codes that bytes would.
pub fn type_code(ty: Type) -> u32 {
    if ty == Type::BF {
        return 0xD;
    }
    let size = if ty.is_packed() { 0 } else { ty.bytes().ilog2() };
    u32::from(ty.is_float()) << 3 | u32::from(ty.is_signed_integer()) << 2 | size
}

pub const REGISTER_TYPES: [Type; 12] = {
    use Type::*;
    [UB, UW, UD, UQ, B, W, D, Q, HF, F, DF, BF]
};
pub const IMMEDIATE_TYPES: [Type; 12] = {
    use Type::*;
    [UV, UW, UD, UQ, V, W, D, Q, VF, HF, F, DF]
};

pub mod send {
    use super::{Field, bit, bits};

    pub const END_OF_THREAD: Field = bit(34);
    pub const DESCRIPTOR_INDIRECT: Field = bit(48);
    pub const EXTENDED_INDIRECT: Field = bit(49);
    pub const DESCRIPTOR: [Field; 5] =
        [bits(91, 81), bits(121, 113), bits(55, 51), bits(71, 67), bits(123, 122)];
    pub const TAIL_LENGTH: Field = bits(103, 99);
    /// The extended descriptor from its bit 11.
    pub const EXTENDED: [Field; 4] = [bits(47, 35), bits(65, 64), bits(97, 96), bits(127, 124)];
    /// These take the place of a part of it, if it is in a register.
    pub const IS_SURFACE_STATE: Field = bit(39);
    pub const EXTENDED_DWORD: Field = bits(42, 40);
    pub const OFFSET: [Field; 5] =
        [bits(39, 36), bits(47, 43), bits(65, 64), bits(97, 96), bits(127, 124)];
}

pub mod bfn {
    use super::{Field, bits};
    use crate::Condition::{self, *};

    pub const TRUTH_TABLE: [Field; 2] = [bits(87, 84), bits(95, 92)];
    pub const CONDITION: Field = bits(45, 44);
    pub const CONDITIONS: [Option<Condition>; 4] = [None, Some(Equal), Some(Greater), Some(Less)];
}

pub mod dpas {
    use super::{Field, bits};
    use crate::Precision::{self, *};

    /// Less 1.
    pub const ROWS: Field = bits(45, 43);
    pub const DEPTH_LOG2: Field = bits(49, 48);
    /// For B and for A: a type, and how often its size is halved.
    pub const PRECISIONS: [[Field; 2]; 2] =
        [[bits(90, 88), bits(87, 86)], [bits(82, 80), bits(85, 84)]];
    pub const CODES: [(Precision, u64); 9] =
        [(U8, 0), (S8, 4), (U4, 8), (S4, 12), (U2, 16), (S2, 20), (HF, 1), (BF, 5), (TF32, 6)];
}

pub mod ternary {
    use super::{Field, Odd, RegisterFields, bit, bits, register};

    /// The top bit of every operand's type.
    pub const IS_FLOAT: Field = bit(39);
    pub const DESTINATION_TYPE: Field = bits(38, 36);
    pub const DESTINATION_IS_STRIDED: Field = bit(48);
    /// In the order of their codes.
    pub const VERTICAL_STRIDES: [u8; 4] = [0, 1, 4, 8];

    pub struct SourceFields {
        pub direct: RegisterFields,
        pub ty: Field,
        pub absolute: Field,
        pub negate: Field,
        pub horizontal: Field,
        /// The last source has one stride.
        pub vertical: &'static [Field],
        /// The second source is always a register.
        pub is_immediate: Option<Field>,
        pub immediate: Field,
    }

    const fn source(
        [base, ty, absolute]: [u32; 3],
        vertical: &'static [Field],
        is_immediate: Option<Field>,
        odd: Odd,
    ) -> SourceFields {
        SourceFields {
            direct: register(base, odd),
            ty: bits(ty + 2, ty),
            absolute: bit(absolute),
            negate: bit(absolute + 1),
            horizontal: bits(base + 1, base),
            vertical,
            is_immediate,
            immediate: bits(base + 15, base),
        }
    }

    pub const fn sources(odd: Odd) -> [SourceFields; 3] {
        const VERTICAL: [&[Field]; 2] = [&[bit(35), bit(43)], &[bit(83), bit(91)]];
        [
            source([64, 40, 44], VERTICAL[0], Some(bit(46)), odd),
            source([96, 88, 86], VERTICAL[1], None, odd),
            source([112, 80, 84], &[], Some(bit(47)), odd),
        ]
    }
}
