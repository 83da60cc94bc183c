//! Registers, regions and immediates.

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Type {
    UB,
    B,
    UW,
    W,
    UD,
    D,
    UQ,
    Q,
    HF,
    /// The upper half of a single.
    BF,
    F,
    DF,
    /// An immediate of eight unsigned nibbles.
    UV,
    /// An immediate of eight signed nibbles.
    V,
    /// An immediate of four 8-bit floats.
    VF,
}

impl Type {
    /// The size of an element, once a packed immediate is expanded.
    #[inline]
    pub fn bytes(self) -> usize {
        match self {
            Self::UB | Self::B => 1,
            Self::UW | Self::W | Self::HF | Self::BF | Self::UV | Self::V => 2,
            Self::UD | Self::D | Self::F | Self::VF => 4,
            Self::UQ | Self::Q | Self::DF => 8,
        }
    }

    /// All bits of an element.
    #[inline]
    pub fn mask(self) -> u64 {
        u64::MAX >> (64 - 8 * self.bytes())
    }

    /// The number that an element of an integer type stands for. Higher bits are ignored.
    #[inline]
    pub fn integer(self, bits: u64) -> i128 {
        let unused = 64 - 8 * self.bytes();
        if self.is_signed_integer() {
            ((bits << unused) as i64 >> unused).into()
        } else {
            (bits & self.mask()).into()
        }
    }

    #[inline]
    pub fn is_float(self) -> bool {
        matches!(self, Self::HF | Self::BF | Self::F | Self::DF | Self::VF)
    }

    #[inline]
    pub fn is_signed_integer(self) -> bool {
        matches!(self, Self::B | Self::W | Self::D | Self::Q | Self::V)
    }

    #[inline]
    pub fn is_packed(self) -> bool {
        matches!(self, Self::UV | Self::V | Self::VF)
    }
}

coded_enum! {
    /// A kind of architecture register.
    Arf {
        Null = 0x0 "null",
        Address = 0x1 "a",
        Accumulator = 0x2 "acc",
        Flag = 0x3 "f",
        ChannelEnable = 0x4 "ce",
        MessageControl = 0x5 "msg",
        State = 0x7 "sr",
        Control = 0x8 "cr",
        Notification = 0x9 "n",
        InstructionPointer = 0xA "ip",
        ThreadDependency = 0xB "tdr",
        Timestamp = 0xC "tm",
        Debug = 0xF "dbg",
    }
}

/// Where an operand starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Place {
    /// A byte offset into the general register file.
    Grf(u16),
    Arf {
        kind: Arf,
        number: u8,
        byte: u8,
    },
    /// The byte offset in word `address` of `a0`, plus `offset`.
    Indirect {
        address: u8,
        offset: i16,
    },
}

impl Place {
    pub const NULL: Self = Self::arf(Arf::Null);

    pub const fn arf(kind: Arf) -> Self {
        Self::Arf { kind, number: 0, byte: 0 }
    }
}

/// How a source's channels map to elements: rows of `width` elements that lie `horizontal`
/// apart, each row `vertical` after the last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Region {
    /// `None` gives each row of an indirect operand its own word of `a0`.
    pub vertical: Option<u8>,
    pub width: u8,
    pub horizontal: u8,
}

impl Region {
    pub const SCALAR: Self = Self::new(0, 1, 0);
    /// Consecutive elements: with [`Self::SCALAR`], all that three sources can read on Gen9.
    pub const PACKED: Self = Self::new(4, 4, 1);

    pub const fn new(vertical: u8, width: u8, horizontal: u8) -> Self {
        Self { vertical: Some(vertical), width, horizontal }
    }

    /// The region of one of three sources, whose width follows from its strides.
    pub const fn ternary(vertical: u8, horizontal: u8) -> Self {
        let width =
            if horizontal == 0 || vertical < horizontal { 1 } else { vertical / horizontal };
        Self::new(vertical, width, horizontal)
    }

    /// The element that channel `index` reads, counted from the operand's start.
    #[inline]
    pub fn element(self, index: usize) -> usize {
        let row = index >> self.width.trailing_zeros();
        let column = index & (usize::from(self.width) - 1);
        row * usize::from(self.vertical.unwrap_or(0)) + column * usize::from(self.horizontal)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Destination {
    pub place: Place,
    /// In elements.
    pub stride: u8,
    pub ty: Type,
}

impl Destination {
    pub const fn new(place: Place, ty: Type) -> Self {
        Self { place, stride: 1, ty }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Source {
    /// In a logic instruction, `negate` is the bitwise complement.
    Register { place: Place, region: Region, ty: Type, negate: bool, absolute: bool },
    /// Zero-extended bits.
    Immediate { ty: Type, bits: u64 },
}

impl Source {
    /// What stands in for the sources that an instruction does not have.
    pub const NULL: Self = Self::new(Place::NULL, Region::SCALAR, Type::UD);

    pub const fn new(place: Place, region: Region, ty: Type) -> Self {
        Self::Register { place, region, ty, negate: false, absolute: false }
    }

    #[inline]
    pub fn ty(self) -> Type {
        match self {
            Self::Register { ty, .. } | Self::Immediate { ty, .. } => ty,
        }
    }

    pub fn is_modified(self) -> bool {
        matches!(self, Self::Register { negate, absolute, .. } if negate || absolute)
    }
}

/// A whole register in a step of IEEE division or square root.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub struct MacroOperand {
    pub register: u8,
    /// Which of `mme0` to `mme7` widens the exponent, so that no step overflows or underflows.
    pub extension: Option<u8>,
    pub negate: bool,
}
