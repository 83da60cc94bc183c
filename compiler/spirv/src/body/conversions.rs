//! Numeric conversions and bit casts.

use super::{Body, Expression, Operand, Rule};
use crate::error::{Result, refuse};
use spirv::{FPRoundingMode, Op};
use zeolite_ir::{BinOp, CastOp, Type, Value, Values};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum NumberClass {
    Signed,
    Unsigned,
    Float,
}

#[derive(Clone, Copy)]
pub struct Conversion {
    pub from: NumberClass,
    pub to: NumberClass,
    pub saturated: bool,
    pub rounding: Option<FPRoundingMode>,
}

pub fn rule(op: Op) -> Option<Rule> {
    use NumberClass::*;
    Some(match op {
        Op::UConvert => |t, e| t.conversion(e, Unsigned, Unsigned),
        Op::SConvert => |t, e| t.conversion(e, Signed, Signed),
        Op::SatConvertSToU => |t, e| t.conversion(e, Signed, Unsigned),
        Op::SatConvertUToS => |t, e| t.conversion(e, Unsigned, Signed),
        Op::ConvertFToU => |t, e| t.conversion(e, Float, Unsigned),
        Op::ConvertFToS => |t, e| t.conversion(e, Float, Signed),
        Op::ConvertUToF => |t, e| t.conversion(e, Unsigned, Float),
        Op::ConvertSToF => |t, e| t.conversion(e, Signed, Float),
        Op::FConvert => |t, e| t.conversion(e, Float, Float),
        Op::ConvertFToBF16INTEL => |t, e| t.bfloat(e, "convert.f32.bf16", Type::F32, Type::I16),
        Op::ConvertBF16ToFINTEL => |t, e| t.bfloat(e, "convert.bf16.f32", Type::I16, Type::F32),
        Op::Bitcast => |t, e| t.bitcast(e),
        _ => return None,
    })
}

impl NumberClass {
    fn name(self, ty: Type) -> String {
        let letter = match self {
            Self::Signed => 's',
            Self::Unsigned => 'u',
            Self::Float => 'f',
        };
        format!("{letter}{}", ty.bits())
    }
}

impl Conversion {
    /// The IR's cast, if it has one with this meaning.
    fn cast(self, from: Type, to: Type) -> Option<CastOp> {
        use NumberClass::*;
        let rounds = |mode| self.rounding.is_none_or(|rounding| rounding == mode);
        let (nearest, to_zero) = (rounds(FPRoundingMode::RTE), rounds(FPRoundingMode::RTZ));
        Some(match (self.from, self.to) {
            (Float, Float) if (from, to) == (Type::F64, Type::F16) => return None,
            (Float, Float) if nearest || to.bits() >= from.bits() => CastOp::FloatResize,
            (Signed, Float) if nearest => CastOp::SignedToFloat,
            (Unsigned, Float) if nearest => CastOp::UnsignedToFloat,
            (_, Float) => return None,
            _ if self.saturated => return None,
            (Float, Signed) if to_zero => CastOp::FloatToSigned,
            (Float, Unsigned) if to_zero => CastOp::FloatToUnsigned,
            (Float, _) => return None,
            _ if to.bits() < from.bits() => CastOp::Truncate,
            (Signed, _) => CastOp::SignExtend,
            (Unsigned, _) => CastOp::ZeroExtend,
        })
    }

    fn library_name(self, from: Type, to: Type) -> String {
        let saturation = if self.saturated && to.is_int() { ".sat" } else { "" };
        let rounding = match self.rounding.filter(|_| from.is_float() || to.is_float()) {
            None => "",
            Some(FPRoundingMode::RTE) => ".rte",
            Some(FPRoundingMode::RTZ) => ".rtz",
            Some(FPRoundingMode::RTP) => ".rtp",
            Some(FPRoundingMode::RTN) => ".rtn",
        };
        format!("convert.{}.{}{saturation}{rounding}", self.from.name(from), self.to.name(to))
    }
}

impl Body<'_, '_> {
    fn conversion(&mut self, e: &Expression, from: NumberClass, to: NumberClass) -> Result<Values> {
        let decorations = self.reader.index.decorations(e.id);
        let saturated =
            decorations.saturated || matches!(e.op, Op::SatConvertSToU | Op::SatConvertUToS);
        let conversion = Conversion { from, to, saturated, rounding: decorations.rounding };
        let ty = if to == NumberClass::Float { e.ty.float()? } else { e.ty.int()? };
        let (lanes, _) = self.vector(e.arg(0)?)?;
        lanes.into_iter().map(|lane| self.convert(lane, conversion, ty)).collect()
    }

    pub(super) fn convert(&mut self, mut value: Value, how: Conversion, to: Type) -> Result<Value> {
        if self.b.ty(value) == Type::Bool {
            value = self.b.resize(Type::I8, value, how.from == NumberClass::Signed);
        }
        let from = self.b.ty(value);
        if from.space().is_some() || from.is_float() != (how.from == NumberClass::Float) {
            refuse!(Invalid, "an operand of type {from:?}");
        }
        Ok(match how.cast(from, to) {
            Some(op) => self.b.cast(op, to, value),
            None => self.call_library(&how.library_name(from, to), &[value], &[to])?[0],
        })
    }

    fn bfloat(&mut self, e: &Expression, name: &str, from: Type, to: Type) -> Result<Values> {
        let lanes = self.vector_as(e.arg(0)?, from, e.width())?;
        lanes.into_iter().map(|lane| Ok(self.call_library(name, &[lane], &[to])?[0])).collect()
    }

    fn bitcast(&mut self, e: &Expression) -> Result<Values> {
        let Operand { ty, lanes } = self.operand(e.arg(0)?)?;
        let (from, to) = (ty.scalar()?, e.ty.scalar()?);
        match (from, to) {
            (Type::Ptr(_), Type::Ptr(_)) => return Ok(lanes),
            (Type::Ptr(_), _) if self.reader.index.narrow => {
                return self.vector_as(e.arg(0)?, Type::I64, e.width());
            }
            (_, Type::Ptr(_)) if self.reader.index.narrow => {
                return lanes
                    .into_iter()
                    .map(|address| self.pointer_from(address, &e.ty))
                    .collect();
            }
            _ => {}
        }
        if lanes.len() * ty.scalar_bits()? as usize != e.width() * e.ty.scalar_bits()? as usize {
            refuse!(Invalid, "the two types differ in size");
        }
        if from.bits() == to.bits() {
            return Ok(lanes);
        }
        Ok(self.regroup(&lanes, to.to_int()).into_iter().take(e.width()).collect())
    }

    /// The same bits, low lanes first, as integers or truths of another size.
    pub(super) fn regroup(&mut self, lanes: &[Value], to: Type) -> Values {
        let (b, mut result) = (&mut self.b, Values::new());
        let from = b.ty(lanes[0]).to_int();
        let lanes: Values = lanes.iter().map(|&lane| b.cast(CastOp::Bits, from, lane)).collect();
        if from.bits() > to.bits() {
            for lane in lanes {
                for shift in (0..from.bits()).step_by(to.bits() as usize) {
                    let moved = if shift == 0 {
                        lane
                    } else {
                        b.binary_imm(BinOp::UShr, lane, shift.into())
                    };
                    result.push(match to {
                        Type::Bool => b.binary_imm(BinOp::And, moved, 1),
                        _ => b.resize(to, moved, false),
                    });
                }
            }
            return result;
        }
        for parts in lanes.chunks((to.bits() / from.bits()) as usize) {
            let mut whole = b.resize(to, parts[0], false);
            for (position, &part) in (0..).zip(parts).skip(1) {
                let wide = b.resize(to, part, false);
                let moved = b.binary_imm(BinOp::Shl, wide, position * u64::from(from.bits()));
                whole = b.or(whole, moved);
            }
            result.push(whole);
        }
        result
    }
}
