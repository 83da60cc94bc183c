//! Value types and address spaces.

use crate::MatrixType;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Space {
    Private,
    Local,
    Global,
    /// Global memory that nothing writes during the launch.
    Constant,
    /// The launch's argument block, read-only. Such pointers are never stored or cast.
    Argument,
    /// Private, local or global.
    Generic,
}

impl Space {
    pub fn is_read_only(self) -> bool {
        matches!(self, Self::Constant | Self::Argument)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Type {
    Void,
    /// Never loaded or stored. Of the integer operations it has `And`, `Or`, `Xor`, `Eq`, `Ne`
    /// and the two extensions.
    Bool,
    I8,
    I16,
    I32,
    I64,
    F16,
    F32,
    F64,
    Ptr(Space),
    Matrix(MatrixType),
}

impl Type {
    pub fn int(bits: u32) -> Option<Self> {
        [Self::I8, Self::I16, Self::I32, Self::I64].into_iter().find(|ty| ty.bits() == bits)
    }

    pub fn float(bits: u32) -> Option<Self> {
        [Self::F16, Self::F32, Self::F64].into_iter().find(|ty| ty.bits() == bits)
    }

    pub fn bits(self) -> u32 {
        match self {
            Self::Void => 0,
            Self::Bool => 1,
            Self::I8 => 8,
            Self::I16 | Self::F16 => 16,
            Self::I32 | Self::F32 => 32,
            Self::I64 | Self::F64 | Self::Ptr(_) | Self::Matrix(_) => 64,
        }
    }

    pub fn bytes(self) -> u32 {
        self.bits().div_ceil(8)
    }

    pub fn is_int(self) -> bool {
        matches!(self, Self::I8 | Self::I16 | Self::I32 | Self::I64)
    }

    pub fn is_float(self) -> bool {
        matches!(self, Self::F16 | Self::F32 | Self::F64)
    }

    pub fn space(self) -> Option<Space> {
        match self {
            Self::Ptr(space) => Some(space),
            _ => None,
        }
    }

    pub fn matrix(self) -> Option<MatrixType> {
        match self {
            Self::Matrix(matrix) => Some(matrix),
            _ => None,
        }
    }

    /// The integer type of the same size; `Bool` and `Void` stay as they are.
    pub fn to_int(self) -> Self {
        Self::int(self.bits()).unwrap_or(self)
    }

    /// All the bits that a value of this type has.
    pub fn mask(self) -> u64 {
        u64::MAX.checked_shr(64 - self.bits()).unwrap_or(0)
    }

    /// Reads the low bits as a signed number.
    pub fn signed(self, bits: u64) -> i64 {
        let unused = 64 - self.bits().max(1);
        (bits << unused) as i64 >> unused
    }
}
