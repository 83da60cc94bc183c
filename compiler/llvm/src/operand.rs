//! LLVM's types and operands, as far as the back ends use them.

use std::fmt::{self, Display, Formatter};
use zeolite_ir::{Space, Type, eval};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Elem {
    /// Of this many bits.
    Int(u32),
    Float(u32),
    /// In this address space.
    Ptr(u32),
}

/// A vector, or a scalar if `lanes` is one.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Ty {
    pub elem: Elem,
    pub lanes: u32,
}

impl Ty {
    pub const BOOL: Self = Self::int(1);
    pub const I32: Self = Self::int(32);
    pub const I64: Self = Self::int(64);
    pub const PTR: Self = Self { elem: Elem::Ptr(0), lanes: 1 };

    pub const fn int(bits: u32) -> Self {
        Self { elem: Elem::Int(bits), lanes: 1 }
    }

    /// The scalar type for one of ours, given the target's numbers for the address spaces.
    pub fn of(ty: Type, address_space: impl Fn(Space) -> u32) -> Self {
        let elem = match ty {
            Type::Ptr(space) => Elem::Ptr(address_space(space)),
            _ if ty.is_float() => Elem::Float(ty.bits()),
            _ => Elem::Int(ty.bits()),
        };
        Self { elem, lanes: 1 }
    }

    pub fn with_lanes(self, lanes: u32) -> Self {
        Self { lanes, ..self }
    }

    pub fn with_elem(self, elem: Elem) -> Self {
        Self { elem, ..self }
    }

    pub fn scalar(self) -> Self {
        self.with_lanes(1)
    }

    pub fn elem_bits(self) -> u32 {
        match self.elem {
            Elem::Int(bits) | Elem::Float(bits) => bits,
            Elem::Ptr(_) => 64,
        }
    }

    pub fn elem_bytes(self) -> u32 {
        self.elem_bits().div_ceil(8)
    }

    /// Integers of the same size and number.
    pub fn to_int(self) -> Self {
        self.with_elem(Elem::Int(self.elem_bits()))
    }

    /// These bits in every lane.
    pub const fn constant(self, bits: u64) -> Operand {
        self.ramp(bits, 0)
    }

    pub fn float(self, value: f64) -> Operand {
        self.constant(eval::float_bits(Type::float(self.elem_bits()).expect("a float type"), value))
    }

    /// `start + step * lane` in each lane.
    pub const fn ramp(self, start: u64, step: i64) -> Operand {
        Operand { ty: self, form: OperandKind::Ramp { start, step } }
    }

    pub fn undef(self) -> Operand {
        Operand { ty: self, form: OperandKind::Undef }
    }
}

impl Display for Ty {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        match self.elem {
            _ if self.lanes != 1 => write!(out, "<{} x {}>", self.lanes, self.scalar()),
            Elem::Int(bits) => write!(out, "i{bits}"),
            Elem::Float(16) => out.write_str("half"),
            Elem::Float(32) => out.write_str("float"),
            Elem::Float(_) => out.write_str("double"),
            Elem::Ptr(0) => out.write_str("ptr"),
            Elem::Ptr(space) => write!(out, "ptr addrspace({space})"),
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum OperandKind {
    Register(u32),
    Ramp { start: u64, step: i64 },
    Undef,
}

/// Displays as type and value; [`bare`](Self::bare) leaves the type out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Operand {
    pub ty: Ty,
    pub(crate) form: OperandKind,
}

impl Operand {
    /// The bits of every lane, if they are one constant.
    pub fn as_const(self) -> Option<u64> {
        match self.form {
            OperandKind::Ramp { start, step: 0 } => Some(low_bits(start, self.ty.elem_bits())),
            _ => None,
        }
    }

    pub fn is_undef(self) -> bool {
        self.form == OperandKind::Undef
    }

    pub fn bare(self) -> impl Display {
        fmt::from_fn(move |out| match self.form {
            OperandKind::Register(number) => write!(out, "%t{number}"),
            OperandKind::Undef => out.write_str("undef"),
            OperandKind::Ramp { start, .. } if self.ty.lanes == 1 => {
                write_scalar(out, self.ty, start)
            }
            OperandKind::Ramp { start, step: 0 } => {
                write!(out, "splat ({})", self.ty.scalar().constant(start))
            }
            OperandKind::Ramp { start, step } => {
                let lane = |n: u32| start.wrapping_add((step as u64).wrapping_mul(n.into()));
                let lanes = (0..self.ty.lanes).map(|n| self.ty.scalar().constant(lane(n)));
                write!(out, "<{}>", commas(lanes))
            }
        })
    }
}

impl Display for Operand {
    fn fmt(&self, out: &mut Formatter) -> fmt::Result {
        write!(out, "{} {}", self.ty, self.bare())
    }
}

/// A constant of a type wider than 64 bits is zero-extended.
fn low_bits(bits: u64, width: u32) -> u64 {
    bits & u64::MAX >> 64u32.saturating_sub(width)
}

fn write_scalar(out: &mut Formatter, ty: Ty, bits: u64) -> fmt::Result {
    match ty.elem {
        Elem::Int(width) => write!(out, "{}", low_bits(bits, width)),
        Elem::Float(16) => write!(out, "0xH{bits:04X}"),
        // LLVM's hexadecimal floats are doubles, which would not keep a NaN's bits.
        Elem::Float(32) => write!(out, "bitcast (i32 {} to float)", bits as u32),
        Elem::Float(_) => write!(out, "0x{bits:016X}"),
        Elem::Ptr(_) if bits == 0 => out.write_str("null"),
        Elem::Ptr(_) => write!(out, "inttoptr (i64 {bits} to {ty})"),
    }
}

pub(crate) fn commas<T: Display>(items: impl Iterator<Item = T> + Clone) -> impl Display {
    fmt::from_fn(move |out| {
        for (index, item) in items.clone().enumerate() {
            write!(out, "{}{item}", if index == 0 { "" } else { ", " })?;
        }
        Ok(())
    })
}
