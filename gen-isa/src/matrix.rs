//! The systolic array, which multiplies small matrices.

use crate::{Platform, Type};
use std::ops::Range;

#[derive(Clone, Copy, Debug)]
pub struct Systolic {
    /// The execution size of `dpas`: the columns of B and of the result.
    pub channels: u8,
    /// It has `dpasw`.
    pub shares_rows: bool,
    pub has_tf32: bool,
    /// C and D may have the 16-bit type of A and B.
    pub has_narrow_sums: bool,
}

/// The elements of A or of B.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Precision {
    U2,
    S2,
    U4,
    S4,
    U8,
    S8,
    HF,
    BF,
    /// A single whose lower 13 bits are ignored.
    TF32,
}

impl Precision {
    pub fn bits(self) -> usize {
        match self {
            Self::U2 | Self::S2 => 2,
            Self::U4 | Self::S4 => 4,
            Self::U8 | Self::S8 => 8,
            Self::HF | Self::BF => 16,
            Self::TF32 => 32,
        }
    }

    pub fn is_float(self) -> bool {
        self.bits() > 8
    }

    pub fn is_signed_integer(self) -> bool {
        matches!(self, Self::S2 | Self::S4 | Self::S8)
    }
}

/// `D = C + A * B`, where A has [`Self::rows`] rows of [`Self::inner`] elements.
///
/// A, C and D are packed by rows. Each dword of B has consecutive elements of one column, and each
/// register of B has one dword of every column.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Dpas {
    /// `dpasw`: the first thread of a fused pair has the first registers of A, and the second thread
    /// the rest. With an odd number of registers, the first has one more.
    pub shares_rows: bool,
    /// The steps of the array, which are always 8.
    pub depth: u8,
    pub rows: u8,
    /// The first register of D.
    pub destination: (u8, Type),
    /// The first register of C, or `None` for zeros.
    pub addend: (Option<u8>, Type),
    /// The first register of B, the instruction's second source.
    pub b: (u8, Precision),
    /// Where A starts, as a byte offset into the register file.
    pub a: (u16, Precision),
}

impl Dpas {
    /// The length of the dot products.
    pub fn inner(&self) -> usize {
        usize::from(self.depth) * (32 / self.a.1.bits().max(self.b.1.bits())).min(8)
    }

    /// The bytes of the register file in which this thread has D, C, B and A.
    pub fn operands(&self, platform: &Platform) -> [Range<usize>; 4] {
        let (size, columns) = (platform.register_bytes, platform.register_dwords());
        let run = |first: u8, bytes| usize::from(first) * size..usize::from(first) * size + bytes;
        let matrix = |first, ty: Type| run(first, usize::from(self.rows) * columns * ty.bytes());
        let all_of_a = usize::from(self.rows) * self.inner() * self.a.1.bits() / 8;
        let own = match self.shares_rows {
            true => all_of_a.div_ceil(size).div_ceil(2) * size,
            false => all_of_a,
        };
        [
            matrix(self.destination.0, self.destination.1),
            self.addend.0.map_or(0..0, |first| matrix(first, self.addend.1)),
            run(self.b.0, columns * self.inner() * self.b.1.bits() / 8),
            usize::from(self.a.0)..usize::from(self.a.0) + own.min(all_of_a),
        ]
    }
}
