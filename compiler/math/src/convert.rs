//! Conversions with saturation and rounding modes.

use crate::expr::Val;
use crate::numbers::two_to;
use zeolite_ir::{BinOp, CastOp, Cond, Type};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Rounding {
    Nearest,
    Zero,
    Up,
    Down,
}

#[derive(Clone, Copy)]
pub struct Integer {
    pub ty: Type,
    pub signed: bool,
}

#[derive(Clone, Copy)]
enum NumberFormat {
    Integer(Integer),
    Float(Type),
    /// The high half of an `F32`, held as `I16`.
    Bfloat,
}

impl NumberFormat {
    fn parse(name: &str) -> Option<Self> {
        let (kind, bits) = name.split_at(name.find(|c: char| c.is_ascii_digit())?);
        let bits = bits.parse().ok()?;
        Some(match kind {
            "s" | "u" => Self::Integer(Integer { ty: Type::int(bits)?, signed: kind == "s" }),
            "f" => Self::Float(Type::float(bits)?),
            "bf" if bits == 16 => Self::Bfloat,
            _ => return None,
        })
    }

    fn ty(self) -> Type {
        match self {
            Self::Integer(Integer { ty, .. }) | Self::Float(ty) => ty,
            Self::Bfloat => Type::I16,
        }
    }
}

/// `name` is the two formats, then `sat` and a rounding mode where they apply.
pub fn generate<'a>(name: &[&str], x: Val<'a>) -> Option<Val<'a>> {
    let [from, to, options @ ..] = name else { return None };
    let (from, to) = (NumberFormat::parse(from)?, NumberFormat::parse(to)?);
    let saturate = options.first() == Some(&"sat");
    let rounding = match options[usize::from(saturate)..] {
        [] if matches!(to, NumberFormat::Integer(_)) => Rounding::Zero,
        [] | ["rte"] => Rounding::Nearest,
        ["rtz"] => Rounding::Zero,
        ["rtp"] => Rounding::Up,
        ["rtn"] => Rounding::Down,
        _ => return None,
    };
    (x.ty() == from.ty()).then(|| convert(x, from, to, saturate, rounding))
}

fn convert(
    x: Val,
    from: NumberFormat,
    to: NumberFormat,
    saturate: bool,
    rounding: Rounding,
) -> Val {
    match (from, to) {
        (NumberFormat::Bfloat, _) => {
            let single = (x.resize(Type::I32, false) << 16).as_float();
            convert(single, NumberFormat::Float(Type::F32), to, saturate, rounding)
        }
        (NumberFormat::Integer(from), NumberFormat::Integer(to)) => {
            let x = if saturate { clamp_integer(x, from, to) } else { x };
            x.resize(to.ty, from.signed)
        }
        (NumberFormat::Float(_), NumberFormat::Integer(to)) => {
            float_to_integer(x, to, saturate, rounding)
        }
        (NumberFormat::Integer(from), NumberFormat::Float(ty @ (Type::F32 | Type::F64))) => {
            Rounded::of_integer(x, from, ty).directed(rounding)
        }
        (NumberFormat::Float(from), NumberFormat::Float(ty)) if from.bits() <= ty.bits() => {
            x.to(ty)
        }
        (NumberFormat::Float(_), NumberFormat::Float(Type::F32)) => {
            Rounded::of_float(x, Type::F32).directed(rounding)
        }
        (_, NumberFormat::Float(ty)) => {
            Rounded::of_float(sticky_single(x, from), ty).directed(rounding)
        }
        (_, NumberFormat::Bfloat) => single_to_bfloat(sticky_single(x, from), rounding),
    }
}

impl Integer {
    fn value_bits(self) -> u32 {
        self.ty.bits() - u32::from(self.signed)
    }

    fn max(self) -> u64 {
        self.ty.mask() >> u32::from(self.signed)
    }

    fn min(self) -> i64 {
        if self.signed { !self.max() as i64 } else { 0 }
    }

    fn truncate(self, x: Val) -> Val {
        let op = if self.signed { CastOp::FloatToSigned } else { CastOp::FloatToUnsigned };
        x.cast(op, self.ty)
    }
}

pub fn clamp_integer(mut x: Val, from: Integer, to: Integer) -> Val {
    if from.min() < to.min() {
        x = x.max(to.min());
    }
    if from.max() > to.max() {
        x = x.binary(if from.signed { BinOp::SMin } else { BinOp::UMin }, to.max());
    }
    x
}

pub fn float_to_integer(x: Val, to: Integer, saturate: bool, rounding: Rounding) -> Val {
    let x = if x.ty() == Type::F16 { x.to(Type::F32) } else { x };
    let whole = match rounding {
        Rounding::Nearest => x.round_even(),
        Rounding::Zero => x,
        Rounding::Up => x.ceil(),
        Rounding::Down => x.floor(),
    };
    if !saturate {
        return to.truncate(whole);
    }
    // A NaN becomes the minimum here, which is already right for unsigned types.
    let raised = whole.gt(to.min() as f64).select(whole, to.min() as f64);
    let result = if to.value_bits() as i32 <= x.fraction_bits() {
        let within = raised.at_most(to.max() as f64);
        if to.ty < Type::I32 { within.to(Type::I32).to(to.ty) } else { to.truncate(within) }
    } else {
        to.truncate(raised).except(raised.ge(two_to(to.value_bits() as i32)), to.max())
    };
    if to.signed { result.except(x.is_nan(), 0) } else { result }
}

/// The nearest float to a number, and on which side of it the number lies.
struct Rounded<'a> {
    nearest: Val<'a>,
    /// Whether the number is less, and whether it is greater; `None` if it always fits.
    sides: Option<(Val<'a>, Val<'a>)>,
}

impl<'a> Rounded<'a> {
    fn of_float(x: Val<'a>, ty: Type) -> Self {
        let nearest = x.to(ty);
        let back = nearest.to(x.ty());
        Self { nearest, sides: Some((x.lt(back), x.gt(back))) }
    }

    fn of_integer(x: Val<'a>, from: Integer, ty: Type) -> Self {
        let op = if from.signed { CastOp::SignedToFloat } else { CastOp::UnsignedToFloat };
        let nearest = x.cast(op, ty);
        let sides = (from.value_bits() as i32 > nearest.fraction_bits()).then(|| {
            let past_the_end = nearest.ge(two_to(from.value_bits() as i32));
            let back = from.truncate(nearest);
            let less = if from.signed { Cond::SLt } else { Cond::ULt };
            (x.compare(less, back) | past_the_end, back.compare(less, x) & !past_the_end)
        });
        Self { nearest, sides }
    }

    fn directed(self, rounding: Rounding) -> Val<'a> {
        let Some((less, greater)) = self.sides else { return self.nearest };
        let (bits, negative) = (self.nearest.bits(), self.nearest.sign_is_set());
        let upwards = negative.select(bits.lit(-1), 1);
        match rounding {
            Rounding::Nearest => self.nearest,
            Rounding::Zero => towards_zero(self.nearest, less, greater).as_float(),
            Rounding::Up => bits.except(greater, bits + upwards).as_float(),
            Rounding::Down => bits.except(less, bits - upwards).as_float(),
        }
    }
}

fn towards_zero<'a>(nearest: Val<'a>, less: Val<'a>, greater: Val<'a>) -> Val<'a> {
    let bits = nearest.bits();
    bits - nearest.sign_is_set().select(greater, less).to(bits.ty())
}

/// Sets the last bit of an inexact result, so that rounding it again to fewer bits is correct.
/// The conditions say whether the exact number is less or greater than `nearest`.
pub fn round_to_odd<'a>(nearest: Val<'a>, less: Val<'a>, greater: Val<'a>) -> Val<'a> {
    let bits = towards_zero(nearest, less, greater);
    (bits | (less | greater).to(bits.ty())).as_float()
}

/// An `F32` that rounds to 16 bits as `x` itself does.
fn sticky_single(x: Val, from: NumberFormat) -> Val {
    let Rounded { nearest, sides } = match from {
        NumberFormat::Integer(from) => Rounded::of_integer(x, from, Type::F32),
        NumberFormat::Float(Type::F64) => Rounded::of_float(x, Type::F32),
        _ => return x.to(Type::F32),
    };
    sides.map_or(nearest, |(less, greater)| round_to_odd(nearest, less, greater))
}

fn single_to_bfloat(x: Val, rounding: Rounding) -> Val {
    let bits = x.bits();
    let carry = match rounding {
        Rounding::Nearest => ((bits >> 16) & 1) + 0x7fff,
        Rounding::Zero => bits.lit(0),
        Rounding::Up => bits.lit(0xffff).except(x.sign_is_set(), 0),
        Rounding::Down => bits.lit(0).except(x.sign_is_set(), 0xffff),
    };
    ((bits + carry).except(x.is_nan(), bits | 0x40_0000) >> 16).to(Type::I16)
}
