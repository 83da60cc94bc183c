//! Where each field lies in the 128 bits of an instruction.

use crate::Type;
pub use crate::bits::*;

pub const WAITS: Field = bits(15, 8);
pub const CHANNELS_LOG2: Field = bits(18, 16);
/// In units of four channels.
pub const FIRST_CHANNEL: Field = bits(21, 19);
pub const FLAG: Field = bits(23, 22);
pub const PREDICATE: Field = bits(27, 24);
pub const PREDICATE_INVERT: Field = bit(28);
pub const NO_MASK: Field = bit(31);
pub const ATOMIC: Field = bit(32);
/// Branch control in a branch.
pub const WRITE_ACCUMULATOR: Field = bit(33);
pub const SATURATE: Field = bit(34);
/// The condition, the function of `math` or `sync`, or the unit of a message.
pub const FUNCTION: Field = bits(95, 92);

pub const OPCODE_SYNC: u32 = 0x01;
pub const OPCODE_NOP: u32 = 0x60;
/// What the opcodes of moves, logic and comparisons have grown by since Gen9.
pub const LOGIC_BASE: u32 = 0x60;

pub mod sync {
    pub const NOP: u32 = 0x0;
    pub const SOURCES: u32 = 0x2;
    pub const DESTINATIONS: u32 = 0x3;
    pub const BARRIER: u32 = 0xE;
}

/// The upper four bits of [`WAITS`], where the lower ones name a token.
pub mod token {
    pub const DESTINATION: u32 = 2;
    pub const SOURCES: u32 = 3;
    pub const TAKE: u32 = 4;
    /// Plus the distance. The instruction takes the token if it needs one, or else waits for its
    /// destination.
    pub const WITH_DISTANCE: u32 = 8;
}

/// The fields that name a register directly.
pub struct RegisterFields {
    pub is_general: Field,
    pub byte: Field,
    pub register: Field,
}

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
const fn register(base: u32) -> RegisterFields {
    RegisterFields {
        is_general: bit(base + 2),
        byte: bits(base + 7, base + 3),
        register: bits(base + 15, base + 8),
    }
}

const fn place(base: u32, ty: u32, indirect: u32) -> PlaceFields {
    PlaceFields {
        direct: register(base),
        ty: bits(ty + 3, ty),
        indirect: bit(indirect),
        address: bits(base + 15, base + 12),
        offset: bits(base + 11, base + 2),
    }
}

const fn source(base: u32, ty: u32, is_immediate: u32, absolute: u32) -> SourceFields {
    SourceFields {
        place: place(base, ty, base + 16),
        is_immediate: bit(is_immediate),
        absolute: bit(absolute),
        negate: bit(absolute + 1),
        region: RegionFields {
            horizontal: bits(base + 1, base),
            width: bits(base + 19, base + 17),
            vertical: bits(base + 23, base + 20),
        },
    }
}

pub const DESTINATION: PlaceFields = place(48, 36, 35);
pub const DESTINATION_STRIDE: Field = bits(49, 48);
pub const SOURCES: [SourceFields; 2] = [source(64, 40, 46, 44), source(96, 88, 47, 120)];

/// A type's code has a bit for floating-point, a bit for a sign, and the logarithm of its size.
/// Packed immediates have the codes that bytes would.
pub fn type_code(ty: Type) -> u32 {
    let size = if ty.is_packed() { 0 } else { ty.bytes().ilog2() };
    u32::from(ty.is_float()) << 3 | u32::from(ty.is_signed_integer()) << 2 | size
}

pub const REGISTER_TYPES: [Type; 11] = {
    use Type::*;
    [UB, UW, UD, UQ, B, W, D, Q, HF, F, DF]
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
    /// The rest of the extended descriptor.
    pub const EXTENDED: [Field; 4] = [bits(47, 35), bits(65, 64), bits(97, 96), bits(127, 124)];
}

pub mod ternary {
    use super::{Field, RegisterFields, bit, bits, register};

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
    ) -> SourceFields {
        SourceFields {
            direct: register(base),
            ty: bits(ty + 2, ty),
            absolute: bit(absolute),
            negate: bit(absolute + 1),
            horizontal: bits(base + 1, base),
            vertical,
            is_immediate,
            immediate: bits(base + 15, base),
        }
    }

    pub const SOURCES: [SourceFields; 3] = [
        source([64, 40, 44], &[bit(35), bit(43)], Some(bit(46))),
        source([96, 88, 86], &[bit(83), bit(91)], None),
        source([112, 80, 84], &[], Some(bit(47))),
    ];
}
