//! What the float algorithms share: formats, fitted numbers, and steps that suit each device.

use crate::expr::{Operand, Val};
use crate::wide::Wide;
use zeolite_abi::{CpuIsa, CpuTarget, Target};
use zeolite_ir::{BinOp, Cond, Op, Table, Type, UnOp};

pub const INFINITY: f64 = f64::INFINITY;
pub const NAN: f64 = f64::NAN;

/// A polynomial's coefficients or a constant's parts, as bits, for each precision.
pub struct Numbers {
    pub single: &'static [u32],
    pub double: &'static [u64],
}

/// A table for each precision.
pub struct Tables {
    pub single: Table,
    pub double: Table,
}

pub fn two_to(exponent: i32) -> f64 {
    2f64.powi(exponent)
}

impl<'a> Val<'a> {
    pub fn is_single(self) -> bool {
        self.ty() == Type::F32
    }

    pub fn by_precision<T>(self, single: T, double: T) -> T {
        if self.is_single() { single } else { double }
    }

    pub fn is_on_cpu(self) -> bool {
        matches!(self.target(), Target::Cpu(_))
    }

    /// Whether the device has [`Op::Scale`], [`Op::Lookup`] and their kin.
    pub fn has_tables(self) -> bool {
        matches!(self.target(), Target::Cpu(CpuTarget { isa: CpuIsa::Avx512, .. }))
    }

    /// Whether the device has instructions for this type's exponentials, logarithms and sines.
    pub fn has_transcendentals(self) -> bool {
        self.is_single() && !self.is_on_cpu()
    }

    /// Whether those instructions also have documented errors, of about 2 ulp.
    pub fn has_precise_transcendentals(self) -> bool {
        self.is_single() && matches!(self.target(), Target::Nvidia { .. })
    }

    /// The stored bits of the significand.
    pub fn fraction_bits(self) -> i32 {
        match self.ty() {
            Type::F16 => 10,
            _ => self.by_precision(23, 52),
        }
    }

    pub fn fraction_mask(self) -> u64 {
        (1 << self.fraction_bits()) - 1
    }

    pub fn exponent_bias(self) -> i32 {
        (1 << (self.ty().bits() as i32 - self.fraction_bits() - 2)) - 1
    }

    pub fn smallest_normal(self) -> f64 {
        two_to(1 - self.exponent_bias())
    }

    /// The gap between 1 and the next number.
    pub fn epsilon(self) -> f64 {
        two_to(-self.fraction_bits())
    }

    pub fn is_nan(self) -> Self {
        self.compare(Cond::FUnordered, self)
    }

    pub fn is_finite(self) -> Self {
        self.abs().lt(INFINITY)
    }

    /// Whether this is negative, a NaN, or not in `low..high`, by one comparison.
    pub fn is_outside(self, low: f64, high: f64) -> Self {
        let (low, high) = (self.lit(low).bits(), self.lit(high).bits());
        if self.is_on_cpu() && !self.has_tables() {
            // AVX2 compares only signed integers.
            let low = low ^ self.lit(-0.0).bits();
            return (high - low - 1).lt(self.bits() - low);
        }
        (high - low).compare(Cond::ULe, self.bits() - low)
    }

    pub fn sign_is_set(self) -> Self {
        self.bits().lt(0)
    }

    pub fn copysign(self, sign: impl Operand<'a>) -> Self {
        self.binary(BinOp::CopySign, sign)
    }

    /// Negates this where the top bit of `sign`, an integer of the same size, is set.
    pub fn flip_sign(self, sign: Self) -> Self {
        (self.bits() ^ (sign & self.lit(-0.0).bits())).as_float()
    }

    /// Unlike `min`, keeps a NaN, which also makes it one instruction on x86.
    pub fn at_most(self, limit: f64) -> Self {
        self.except(self.gt(limit), limit)
    }

    pub fn at_least(self, limit: f64) -> Self {
        self.except(self.lt(limit), limit)
    }

    /// The integer nearest to `self * factor`, which must be small: as a float, and plus `bias`
    /// in the low bits of an integer whose high bits mean nothing.
    pub fn nearest_multiple(self, factor: f64, bias: i32) -> (Self, Self) {
        let shifter = self.shifter(bias);
        let shifted = if factor == 1.0 { self + shifter } else { self.fma(factor, shifter) };
        (shifted - shifter, shifted.bits())
    }

    /// Adding this pushes a small number's fraction out of the significand.
    pub fn shifter(self, bias: i32) -> f64 {
        1.5 / self.epsilon() + f64::from(bias)
    }

    /// The power of two whose exponent field is the low bits of this integer.
    pub fn power_of_two(self) -> Self {
        (self << self.as_float().fraction_bits()).as_float()
    }

    /// The product with two to the low bits of an integer, where both numbers are normal.
    pub fn times_power_of_two(self, exponent: Self) -> Self {
        (self.bits() + exponent.power_of_two().bits()).as_float()
    }

    /// `self * 2^floor(n)`
    pub fn scale(self, n: Self) -> Self {
        self.apply(Op::Scale, self.ty(), &[n])
    }

    /// The entries of a table in this precision.
    pub fn table_size(self) -> f64 {
        (Table::BYTES / self.ty().bytes() as usize) as f64
    }

    /// The entry that the low bits of this float number.
    pub fn entry_of(self, tables: &'static Tables) -> Self {
        let table = self.by_precision(&tables.single, &tables.double);
        self.bits().apply(Op::Lookup(table), self.ty(), &[])
    }

    /// `1 / self`, within a few ulp where both are normal numbers.
    pub fn rough_recip(self) -> Self {
        if self.has_transcendentals() { self.unary(UnOp::ApproxRecip) } else { 1.0 / self }
    }

    /// `self / divisor`, almost always correctly rounded, for a finite quotient and a divisor
    /// whose reciprocal is normal. A GPU's exact division spends most of its time on other cases.
    pub fn over(self, divisor: Self) -> Self {
        if !self.has_transcendentals() {
            return self / divisor;
        }
        let recip = divisor.rough_recip();
        let quotient = self * recip;
        (-quotient).fma(divisor, self).fma(recip, quotient)
    }

    /// The square root, almost always correctly rounded, of zero or a number above 2⁻⁷⁰.
    pub fn moderate_sqrt(self) -> Self {
        if !self.has_precise_transcendentals() {
            return self.sqrt();
        }
        let inverse = (self + two_to(-100)).unary(UnOp::ApproxRsqrt);
        let root = self * inverse;
        (-root).fma(root, self).fma(inverse * 0.5, root)
    }

    /// The numbers in this value's precision.
    pub fn numbers(self, numbers: &Numbers) -> Vec<Self> {
        if self.is_single() {
            numbers.single.iter().map(|&bits| self.constant(Type::F32, bits.into())).collect()
        } else {
            numbers.double.iter().map(|&bits| self.constant(Type::F64, bits)).collect()
        }
    }

    /// A constant in twice this value's precision.
    pub fn wide_constant(self, constant: &Numbers) -> Wide<'a> {
        let parts = self.numbers(constant);
        Wide { hi: parts[0], lo: parts[1] }
    }

    /// The product with a constant, rounded once.
    pub fn times(self, constant: &Numbers) -> Self {
        let constant = self.wide_constant(constant);
        self.fma(constant.hi, self * constant.lo)
    }

    /// `self - multiple * constant`, using so many of the constant's parts.
    pub fn minus_multiple(self, multiple: Self, constant: &Numbers, parts: usize) -> Self {
        self.numbers(constant)[..parts].iter().fold(self, |rest, &part| multiple.fma(-part, rest))
    }

    pub fn polynomial(self, coefficients: &Numbers) -> Self {
        self.polynomial_of(&self.numbers(coefficients))
    }

    pub fn polynomial_of(self, coefficients: &[Self]) -> Self {
        if coefficients.len() < 10 || !self.is_on_cpu() {
            return self.horner(coefficients);
        }
        // One long chain would leave a CPU waiting on latency, so the high terms form two. The
        // low terms decide the rounding error, and stay in order.
        let (low, high) = coefficients.split_at(3);
        let square = self * self;
        let chain =
            |first| square.horner(&high.iter().copied().skip(first).step_by(2).collect::<Vec<_>>());
        self.horner(&[low, &[chain(1).fma(self, chain(0))]].concat())
    }

    pub fn horner(self, coefficients: &[Self]) -> Self {
        let highest_first = coefficients.iter().rev().copied();
        highest_first.reduce(|sum, next| sum.fma(self, next)).unwrap_or(self.lit(0.0))
    }

    /// `x + x³ P(x²)`, given `x²`.
    pub fn odd_series(self, square: Self, coefficients: &Numbers) -> Self {
        (self * square).fma(square.polynomial(coefficients), self)
    }
}
