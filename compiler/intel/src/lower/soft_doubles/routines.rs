//! The arithmetic of doubles, on their bits.
//!
//! A significand's last bit is *sticky*: it is set if any bit that was shifted out below it was.

use crate::lower::arithmetic::halves;
use crate::lower::division;
use smallvec::smallvec;
use zeolite_ir::{BinOp::*, Type::*, *};

pub const SIGN: u64 = 1 << 63;
pub const INFINITY: u64 = 0x7FF << 52;
const QUIET: u64 = 1 << 51;
const BIAS: u64 = 1023;
const SINGLE_BIAS: u64 = 127;

#[derive(Clone, Copy, Debug)]
pub enum Routine {
    Divide,
    SquareRoot,
    Add,
    Multiply,
    MultiplyAdd,
    FromUnsigned,
    FromSingle,
    ToSingle,
}

impl Routine {
    /// In the order of their numbers, in which one calls only later ones.
    pub const ALL: [Self; 8] = {
        use Routine::*;
        [Divide, SquareRoot, Add, Multiply, MultiplyAdd, FromUnsigned, FromSingle, ToSingle]
    };

    pub fn signature(self) -> (&'static [Type], Type) {
        match self {
            Self::SquareRoot | Self::FromUnsigned => (&[I64], I64),
            Self::Divide | Self::Add | Self::Multiply => (&[I64; 2], I64),
            Self::MultiplyAdd => (&[I64; 3], I64),
            Self::FromSingle => (&[F32], I64),
            Self::ToSingle => (&[I64], F32),
        }
    }

    pub fn build(self) -> Function {
        let (params, result) = self.signature();
        let mut f = Function::new(params, &[result]);
        let args = &f.params().to_vec()[..];
        let (b, x, y) = (&mut Builder::at_entry(&mut f), args[0], args[args.len() - 1]);
        let value = match self {
            Self::Divide => {
                let [x, y] = [x, y].map(|bits| b.cast(CastOp::Bits, F64, bits));
                division::divide(b, x, y)
            }
            Self::SquareRoot => {
                let x = b.cast(CastOp::Bits, F64, x);
                division::square_root(b, x)
            }
            Self::Add => for_any_operands(b, Op::Binary(FAdd), args, |b| add(b, x, y)),
            Self::Multiply => for_any_operands(b, Op::Binary(FMul), args, |b| multiply(b, x, y)),
            Self::MultiplyAdd => {
                for_any_operands(b, Op::Fma, args, |b| multiply_add(b, x, args[1], y))
            }
            Self::FromUnsigned => from_unsigned(b, x),
            Self::FromSingle => from_single(b, x),
            Self::ToSingle => to_single(b, x),
        };
        let value = b.cast(CastOp::Bits, result, value);
        b.ret(&[value]);
        f
    }
}

#[derive(Clone, Copy)]
pub struct Parts {
    /// In the top bit.
    sign: Value,
    /// An `I32`, with the format's bias.
    pub exponent: Value,
    pub significand: Value,
}

/// A 64-bit shift by an `I32`.
fn shift(b: &mut Builder, op: BinOp, value: Value, count: Value) -> Value {
    let count = b.resize(I64, count, false);
    b.binary(op, value, count)
}

fn leading_zeros(b: &mut Builder, value: Value) -> Value {
    let zeros = b.unary(UnOp::LeadingZeros, value);
    b.resize(I32, zeros, false)
}

/// Sets the last bit of `kept` unless `lost` is zero.
fn stick(b: &mut Builder, kept: Value, lost: Value) -> Value {
    let [low, high] = halves(b, lost);
    let either = b.or(low, high);
    let bit = b.binary_imm(UMin, either, 1);
    let bit = b.resize(I64, bit, false);
    b.or(kept, bit)
}

/// The bits that a shift to the right by less than 64 drops, at the top.
fn shifted_out(b: &mut Builder, value: Value, count: Value) -> Value {
    let (once, rest) = (b.binary_imm(Shl, value, 1), b.binary_imm(Xor, count, 63));
    shift(b, Shl, once, rest)
}

/// For a value below 2^63, and any count.
fn shift_right(b: &mut Builder, value: Value, count: Value) -> Value {
    let count = b.binary_imm(UMin, count, 63);
    let (kept, lost) = (shift(b, UShr, value, count), shifted_out(b, value, count));
    stick(b, kept, lost)
}

impl Parts {
    /// The leading bit of a normal number is bit 52.
    pub fn of(b: &mut Builder, bits: Value) -> Self {
        let magnitude = b.binary_imm(And, bits, !SIGN);
        let field = b.binary_imm(UShr, magnitude, 52);
        let field = b.resize(I32, field, false);
        let exponent = b.binary_imm(UMax, field, 1);
        let excess = b.binary_imm(Sub, exponent, 1);
        let excess = b.resize(I64, excess, false);
        let excess = b.binary_imm(Shl, excess, 52);
        Self {
            sign: b.binary_imm(And, bits, SIGN),
            exponent,
            significand: b.sub(magnitude, excess),
        }
    }

    /// The leading bit of any number but zero is bit `top`.
    fn normalized(b: &mut Builder, bits: Value, top: u64) -> Self {
        let parts = Self::of(b, bits);
        let zeros = leading_zeros(b, parts.significand);
        let (count, missing) = (b.binary_imm(Sub, zeros, 63 - top), b.binary_imm(Sub, zeros, 11));
        let significand = shift(b, Shl, parts.significand, count);
        Self { exponent: b.sub(parts.exponent, missing), significand, ..parts }
    }

    fn round(self, b: &mut Builder) -> Value {
        let magnitude = self.round_magnitude(b, 52, 0x7FF);
        b.or(magnitude, self.sign)
    }

    /// The significand is below 2^63, and its bit 62 has the weight that the exponent gives.
    fn round_magnitude(self, b: &mut Builder, fraction_bits: u64, last_field: u64) -> Value {
        let zeros = leading_zeros(b, self.significand);
        let room = b.binary(SMin, zeros, self.exponent);
        let room = b.binary_imm(Sub, room, 1);
        let raise = b.binary_imm(SMax, room, 0);
        let raised = shift(b, Shl, self.significand, raise);
        let (is_tiny, zero) = (b.compare_imm(Cond::SLt, room, 0), b.i32(0));
        let significand = b.when(is_tiny, &[raised], |b| {
            let count = b.sub(zero, room);
            smallvec![shift_right(b, raised, count)]
        })[0];

        let dropped = 62 - fraction_bits;
        let kept = b.binary_imm(UShr, significand, dropped);
        let odd = b.binary_imm(And, kept, 1);
        let odd = b.resize(I32, odd, false);
        let increment = b.resize(I64, odd, false);
        let increment = b.binary_imm(Add, increment, (1 << (dropped - 1)) - 1);
        let sum = b.add(significand, increment);
        let rounded = b.binary_imm(UShr, sum, dropped);

        // The leading bit adds one to the exponent's field, and so does a carry.
        let exponent = b.sub(self.exponent, raise);
        let field = b.binary_imm(Sub, exponent, 1);
        let field = b.binary_imm(SMax, field, 0);
        let field = b.binary_imm(SMin, field, last_field - 1);
        let is_zero = b.compare_imm(Cond::Eq, zeros, 64);
        let field = b.select(is_zero, zero, field);
        let field = b.resize(I64, field, false);
        let field = b.binary_imm(Shl, field, fraction_bits);
        let magnitude = b.add(field, rounded);
        b.binary_imm(UMin, magnitude, last_field << fraction_bits)
    }
}

/// Where an operand is not finite, neither is the result, and singles can say which it is.
fn for_any_operands(
    b: &mut Builder,
    op: Op,
    args: &[Value],
    finite: impl FnOnce(&mut Builder) -> Value,
) -> Value {
    let (result, mut largest) = (finite(b), b.i32(0));
    for &arg in args {
        let [_, high] = halves(b, arg);
        let field = b.binary_imm(And, high, INFINITY >> 32);
        largest = b.binary(UMax, largest, field);
    }
    let is_special = b.compare_imm(Cond::Eq, largest, INFINITY >> 32);
    b.when(is_special, &[result], |b| {
        let singles: Values = args.iter().map(|&arg| single_of_same_class(b, arg)).collect();
        let single = b.inst(op, F32, &singles);
        let (is_nan, zero) = (b.compare(Cond::FNe, single, single), b.float(F32, 0.0));
        let is_negative = b.compare(Cond::FLt, single, zero);
        let [positive, negative, nan] = [0, SIGN, QUIET].map(|more| b.i64(INFINITY | more));
        let infinity = b.select(is_negative, negative, positive);
        smallvec![b.select(is_nan, nan, infinity)]
    })[0]
}

/// Zero, one, infinity or NaN, with the same sign.
fn single_of_same_class(b: &mut Builder, bits: Value) -> Value {
    let (magnitude, [_, high]) = (b.binary_imm(And, bits, !SIGN), halves(b, bits));
    let mut single = b.i32(0);
    for (least, class) in [(1, 1.0), (INFINITY, f32::INFINITY), (INFINITY + 1, f32::NAN)] {
        let (least, class) = (b.i64(least), b.i32(class.to_bits()));
        let reaches = b.compare(Cond::ULe, least, magnitude);
        single = b.select(reaches, class, single);
    }
    let sign = b.binary_imm(And, high, SIGN >> 32);
    let signed = b.or(single, sign);
    b.cast(CastOp::Bits, F32, signed)
}

/// A sum of zero is negative only if both terms are.
fn sign_of_sum(b: &mut Builder, significand: Value, sign: Value, terms: [Value; 2]) -> Value {
    let (is_zero, both) = (b.compare_imm(Cond::Eq, significand, 0), b.and(terms[0], terms[1]));
    b.select(is_zero, both, sign)
}

fn add(b: &mut Builder, x: Value, y: Value) -> Value {
    let [first, second] = [x, y].map(|bits| b.binary_imm(And, bits, !SIGN));
    let swaps = b.compare(Cond::ULt, first, second);
    let [large, small] = [[y, x], [x, y]].map(|[swapped, kept]| {
        let bits = b.select(swaps, swapped, kept);
        let parts = Parts::of(b, bits);
        Parts { significand: b.binary_imm(Shl, parts.significand, 9), ..parts }
    });
    let distance = b.sub(large.exponent, small.exponent);
    let aligned = shift_right(b, small.significand, distance);
    let signs = b.xor(x, y);
    let differ = b.binary_imm(SShr, signs, 63);
    let term = super::negate_if(b, differ, aligned);
    let significand = b.add(large.significand, term);
    let sign = sign_of_sum(b, significand, large.sign, [large.sign, small.sign]);
    Parts { sign, exponent: b.binary_imm(Add, large.exponent, 1), significand }.round(b)
}

/// 128 bits: the low half and the high one.
type Wide = [Value; 2];

/// The parts, whose significand is the high half, and the low half. The leading bit is bit `top` of
/// the high half, or the one below.
fn product(b: &mut Builder, x: Value, y: Value, top: u64) -> (Parts, Value) {
    let (x, y) = (Parts::normalized(b, x, top), Parts::normalized(b, y, 63));
    let sum = b.add(x.exponent, y.exponent);
    let parts = Parts {
        sign: b.xor(x.sign, y.sign),
        exponent: b.binary_imm(Sub, sum, BIAS + top - 63),
        significand: b.binary(UMulHigh, x.significand, y.significand),
    };
    (parts, b.mul(x.significand, y.significand))
}

fn multiply(b: &mut Builder, x: Value, y: Value) -> Value {
    let (parts, low) = product(b, x, y, 62);
    Parts { significand: stick(b, parts.significand, low), ..parts }.round(b)
}

fn select_wide(b: &mut Builder, condition: Value, x: Wide, y: Wide) -> Wide {
    [0, 1].map(|half| b.select(condition, x[half], y[half]))
}

fn add_wide(b: &mut Builder, x: Wide, y: Wide) -> Wide {
    let (low, high) = (b.add(x[0], y[0]), b.add(x[1], y[1]));
    let carry = b.compare(Cond::ULt, low, y[0]);
    let carry = b.resize(I64, carry, false);
    [low, b.add(high, carry)]
}

/// Negates where the top bit of `sign` is set.
fn negate_wide_if(b: &mut Builder, sign: Value, x: Wide) -> Wide {
    let (ones, one) = (b.binary_imm(SShr, sign, 63), [b.binary_imm(UShr, sign, 63), b.i64(0)]);
    let flipped = x.map(|half| b.xor(half, ones));
    add_wide(b, flipped, one)
}

fn shift_wide_right(b: &mut Builder, x: Wide, count: Value) -> Wide {
    let count = b.binary_imm(UMin, count, 127);
    let (is_short, by_half) =
        (b.compare_imm(Cond::ULt, count, 64), [stick(b, x[1], x[0]), b.i64(0)]);
    let ([low, high], count) = (select_wide(b, is_short, x, by_half), b.binary_imm(And, count, 63));
    let [lost, crossing] = [low, high].map(|half| shifted_out(b, half, count));
    let [low, high] = [low, high].map(|half| shift(b, UShr, half, count));
    let low = b.or(low, crossing);
    [stick(b, low, lost), high]
}

fn multiply_add(b: &mut Builder, x: Value, y: Value, z: Value) -> Value {
    /// Below the exponent of any product.
    const VANISHED: i32 = -8000;
    let ((first, first_low), zero) = (product(b, x, y, 61), b.i64(0));
    let second = Parts::normalized(b, z, 61);
    let second = Parts { exponent: b.binary_imm(Add, second.exponent, 1), ..second };
    let [p, q] = [first, second].map(|term| {
        let (is_zero, lowest) =
            (b.compare_imm(Cond::Eq, term.significand, 0), b.i32(VANISHED as u32));
        b.select(is_zero, lowest, term.exponent)
    });
    let (swaps, exponent, distance) =
        (b.compare(Cond::SLt, p, q), b.binary(SMax, p, q), b.sub(p, q));
    let terms = [[first_low, first.significand], [zero, second.significand]];
    let [large, small] = [1, 0].map(|one| select_wide(b, swaps, terms[one], terms[1 - one]));
    let (sign, differ) = (b.select(swaps, second.sign, first.sign), b.xor(first.sign, second.sign));
    let distance = b.unary(UnOp::Abs, distance);
    let aligned = shift_wide_right(b, small, distance);
    let term = negate_wide_if(b, differ, aligned);
    let sum = add_wide(b, large, term);
    let flips = b.binary_imm(And, sum[1], SIGN);
    let ([low, high], sign) = (negate_wide_if(b, flips, sum), b.xor(sign, flips));

    // Cancellation may have left the leading bit anywhere.
    let cancelled = b.compare_imm(Cond::Eq, high, 0);
    let by_half = [b.binary_imm(Shl, low, 63), b.binary_imm(UShr, low, 1)];
    let [low, high] = select_wide(b, cancelled, by_half, [low, high]);
    let lowered = b.binary_imm(Sub, exponent, 63);
    let (exponent, zeros) = (b.select(cancelled, lowered, exponent), leading_zeros(b, high));
    let count = b.binary_imm(Sub, zeros, 1);
    let (once, rest) = (b.binary_imm(UShr, low, 1), b.binary_imm(Xor, count, 63));
    let crossing = shift(b, UShr, once, rest);
    let [low, high] = [low, high].map(|half| shift(b, Shl, half, count));
    let high = b.or(high, crossing);
    let significand = stick(b, high, low);
    let sign = sign_of_sum(b, significand, sign, [first.sign, second.sign]);
    Parts { sign, exponent: b.sub(exponent, count), significand }.round(b)
}

fn from_unsigned(b: &mut Builder, x: Value) -> Value {
    let top = b.binary_imm(UShr, x, 63);
    let (count, lost) = (b.resize(I32, top, false), b.and(x, top));
    let kept = shift(b, UShr, x, count);
    let exponent = b.binary_imm(Add, count, BIAS + 62);
    Parts { sign: b.i64(0), exponent, significand: b.or(kept, lost) }.round(b)
}

fn from_single(b: &mut Builder, x: Value) -> Value {
    let bits = b.cast(CastOp::Bits, I32, x);
    let (sign, magnitude) = (b.binary_imm(And, bits, 1 << 31), b.binary_imm(And, bits, !(1 << 31)));
    // A denormal is its own significand, in units of 2^-149, and that converts exactly.
    let as_integer = b.cast(CastOp::UnsignedToFloat, F32, magnitude);
    let as_integer = b.cast(CastOp::Bits, I32, as_integer);
    let is_tiny = b.compare_imm(Cond::ULt, magnitude, 1 << 23);
    let normal = b.select(is_tiny, as_integer, magnitude);
    let [usual, tiny, special, zero] =
        [BIAS - SINGLE_BIAS, BIAS - SINGLE_BIAS - 149, 0x7FF - 0xFF, 0]
            .map(|more| b.i32((more as u32) << 20));
    let more = b.select(is_tiny, tiny, usual);
    let is_finite = b.compare_imm(Cond::ULt, magnitude, f32::INFINITY.to_bits().into());
    let more = b.select(is_finite, more, special);
    let is_zero = b.compare_imm(Cond::Eq, magnitude, 0);
    let more = b.select(is_zero, zero, more);
    let (low, high) = (b.binary_imm(Shl, normal, 29), b.binary_imm(UShr, normal, 3));
    let high = b.add(high, more);
    let high = b.or(high, sign);
    crate::lower::arithmetic::join(b, low, high)
}

fn to_single(b: &mut Builder, x: Value) -> Value {
    let parts = Parts::of(b, x);
    let exponent = b.binary_imm(Sub, parts.exponent, BIAS - SINGLE_BIAS);
    let significand = b.binary_imm(Shl, parts.significand, 10);
    let magnitude = Parts { exponent, significand, ..parts }.round_magnitude(b, 23, 0xFF);
    let (magnitude, [_, sign]) = (b.resize(I32, magnitude, false), halves(b, parts.sign));
    let (is_nan, nan) = (super::is_nan(b, x), b.i32(f32::NAN.to_bits()));
    let magnitude = b.select(is_nan, nan, magnitude);
    b.or(magnitude, sign)
}
