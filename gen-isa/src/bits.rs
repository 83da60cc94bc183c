//! Bit fields, and what the encodings of all generations do with them.

use crate::{DecodeError, Region};

type Result<T> = std::result::Result<T, DecodeError>;

#[derive(Clone, Copy)]
pub struct Field {
    low: u32,
    width: u32,
}

pub const fn bits(high: u32, low: u32) -> Field {
    Field { low, width: high - low + 1 }
}

pub const fn bit(position: u32) -> Field {
    bits(position, position)
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Word(pub u128);

impl Word {
    pub fn wide(self, field: Field) -> u64 {
        (self.0 >> field.low & ((1 << field.width) - 1)) as u64
    }

    pub fn get(self, field: Field) -> u32 {
        self.wide(field) as u32
    }

    pub fn signed(self, field: Field) -> i32 {
        let unused = 32 - field.width;
        (self.get(field) << unused) as i32 >> unused
    }

    pub fn is_set(self, field: Field) -> bool {
        self.wide(field) != 0
    }

    pub fn set(&mut self, field: Field, value: impl Into<u64>) {
        let mask = ((1 << field.width) - 1) << field.low;
        self.0 = self.0 & !mask | u128::from(value.into()) << field.low & mask;
    }

    /// The fields side by side, the first in the lowest bits.
    pub fn gather(self, fields: &[Field]) -> u64 {
        fields.iter().rev().fold(0, |packed, &field| packed << field.width | self.wide(field))
    }

    /// A field in which zero stands for none.
    pub fn optional<T>(
        self,
        what: &'static str,
        field: Field,
        lookup: impl Fn(u32) -> Option<T>,
    ) -> Result<Option<T>> {
        self.is_set(field).then(|| known(what, self.get(field), lookup)).transpose()
    }

    pub fn region(self, fields: &RegionFields) -> Result<Region> {
        let vertical = known("vertical stride", self.get(fields.vertical), |code| match code {
            _ if code == Self(u128::MAX).get(fields.vertical) => Some(None),
            0..=6 => Some(Some(stride(code))),
            _ => None,
        })?;
        let width = known("width", self.get(fields.width), |log| (log <= 4).then(|| 1 << log))?;
        Ok(Region { vertical, width, horizontal: stride(self.get(fields.horizontal)) })
    }

    pub fn set_region(&mut self, fields: &RegionFields, region: Region) {
        self.set(fields.vertical, region.vertical.map_or(ROWS_INDIRECT, stride_code));
        self.set(fields.width, region.width.ilog2());
        self.set(fields.horizontal, stride_code(region.horizontal));
    }

    pub fn scatter(&mut self, fields: &[Field], mut packed: u64) {
        for &field in fields {
            self.set(field, packed);
            packed >>= field.width;
        }
    }
}

/// The vertical stride of a region with an address per row has all bits set.
const ROWS_INDIRECT: u32 = u32::MAX;
/// What the typed opcodes add to the number of a math function.
pub const MATH_BASE: u32 = 0x100;
pub const OPCODE: Field = bits(6, 0);
pub const OPCODE_SEND: u32 = 0x31;
pub const OPCODE_MATH: u32 = 0x38;
pub const COMPACTED: Field = bit(29);
pub const BREAKPOINT: Field = bit(30);
pub const IMMEDIATE: Field = bits(127, 96);
pub const UIP: Field = bits(95, 64);

pub struct RegionFields {
    pub horizontal: Field,
    pub width: Field,
    pub vertical: Field,
}

pub fn known<T>(what: &'static str, code: u32, lookup: impl Fn(u32) -> Option<T>) -> Result<T> {
    lookup(code).ok_or(DecodeError::Unknown { what, code })
}

pub fn stride(code: u32) -> u8 {
    (1 << code >> 1) as u8
}

/// 0, 1, 2, 4... as 0, 1, 2, 3...
pub fn stride_code(stride: u8) -> u32 {
    stride.checked_ilog2().map_or(0, |log| log + 1)
}
