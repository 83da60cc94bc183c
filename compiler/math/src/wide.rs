//! Numbers held as the sum of two floats, for twice the precision.

use crate::expr::Val;
use std::ops;

/// `lo` is within a few ulp of `hi`.
#[derive(Clone, Copy)]
pub struct Wide<'a> {
    pub hi: Val<'a>,
    pub lo: Val<'a>,
}

impl<'a> Wide<'a> {
    /// Exact.
    pub fn sum(a: Val<'a>, b: Val<'a>) -> Self {
        let hi = a + b;
        let from_b = hi - a;
        Self { hi, lo: (a - (hi - from_b)) + (b - from_b) }
    }

    /// Exact if `large` is zero or no smaller than `small`.
    pub fn ordered_sum(large: Val<'a>, small: Val<'a>) -> Self {
        let hi = large + small;
        Self { hi, lo: (large - hi) + small }
    }

    /// Exact.
    pub fn product(a: Val<'a>, b: Val<'a>) -> Self {
        let hi = a * b;
        Self { hi, lo: a.fma(b, -hi) }
    }

    /// Adds something of the size of `lo`.
    pub fn nudged(self, amount: Val<'a>) -> Self {
        Self { hi: self.hi, lo: self.lo + amount }
    }

    /// Adds a number that is no larger, unless this one is zero.
    pub fn plus_smaller(self, other: Self) -> Self {
        Self::ordered_sum(self.hi, other.hi).nudged(self.lo + other.lo)
    }

    pub fn rounded(self) -> Val<'a> {
        self.hi + self.lo
    }
}

impl<'a> ops::Mul<Val<'a>> for Wide<'a> {
    type Output = Self;

    fn mul(self, factor: Val<'a>) -> Self {
        let Self { hi, lo } = Self::product(self.hi, factor);
        Self { hi, lo: self.lo.fma(factor, lo) }
    }
}

impl ops::Mul for Wide<'_> {
    type Output = Self;

    fn mul(self, factor: Self) -> Self {
        let Self { hi, lo } = self * factor.hi;
        Self { hi, lo: self.hi.fma(factor.lo, lo) }
    }
}
