//! What is known of an integer: some of its bits, and a signed range.

use zeolite_ir::{BinOp, CastOp, Cond, Type, UnOp};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Facts {
    pub zeros: u64,
    pub ones: u64,
    pub min: i64,
    pub max: i64,
}

fn low_bits(count: u32) -> u64 {
    u64::MAX.checked_shl(count).map_or(u64::MAX, |high| !high)
}

impl Facts {
    pub fn unknown(ty: Type) -> Self {
        let max = (ty.mask() >> 1) as i64;
        Self { zeros: 0, ones: 0, min: !max, max }
    }

    pub fn exactly(ty: Type, bits: u64) -> Self {
        let value = ty.signed(bits);
        Self { zeros: !bits & ty.mask(), ones: bits, min: value, max: value }
    }

    /// Knows nothing if the range does not fit the type, for then the value may have wrapped.
    pub fn range(ty: Type, min: impl Into<i128>, max: impl Into<i128>) -> Self {
        Self::new(ty, (0, 0), (min.into(), max.into()))
    }

    fn bits(ty: Type, zeros: u64, ones: u64) -> Self {
        Self::new(ty, (zeros, ones), (i128::MIN, i128::MAX))
    }

    /// Lets the bits and the range sharpen each other.
    fn new(ty: Type, (zeros, ones): (u64, u64), (min, max): (i128, i128)) -> Self {
        let (all, mask) = (Self::unknown(ty), ty.mask());
        let sign = mask ^ mask >> 1;
        let (mut zeros, mut ones) = (zeros & mask, ones & mask);
        let mut least = ty.signed(ones | sign & !zeros);
        let mut most = ty.signed(!zeros & mask & (!sign | ones));
        if min >= all.min.into() && max <= all.max.into() && min <= max {
            (least, most) = (least.max(min as i64), most.min(max as i64));
        }
        let shared = !low_bits(64 - (least ^ most).leading_zeros()) & mask;
        zeros |= shared & !least as u64;
        ones |= shared & least as u64;
        // Facts contradict each other only in code that never runs.
        if least > most || zeros & ones != 0 {
            all
        } else {
            Self { zeros, ones, min: least, max: most }
        }
    }

    pub fn constant(self, ty: Type) -> Option<u64> {
        (self.min == self.max).then_some(self.min as u64 & ty.mask())
    }

    pub fn unsigned(self, ty: Type) -> (u64, u64) {
        if self.min >= 0 || self.max < 0 {
            (self.min as u64 & ty.mask(), self.max as u64 & ty.mask())
        } else {
            (self.ones, !self.zeros & ty.mask())
        }
    }

    pub fn magnitude(self) -> u64 {
        self.min.unsigned_abs().max(self.max.unsigned_abs())
    }

    pub fn trailing_zeros(self) -> u32 {
        self.zeros.trailing_ones()
    }

    /// Whether the value survives truncation to `ty` and this kind of extension.
    pub fn fits(self, ty: Type, signed: bool) -> bool {
        let all = Self::unknown(ty);
        if signed {
            self.min >= all.min && self.max <= all.max
        } else {
            self.min >= 0 && self.max as u64 <= ty.mask()
        }
    }

    /// What holds of a value that is this one or the other.
    pub fn either(self, other: Self) -> Self {
        Self {
            zeros: self.zeros & other.zeros,
            ones: self.ones & other.ones,
            min: self.min.min(other.min),
            max: self.max.max(other.max),
        }
    }

    pub fn both(self, ty: Type, other: Self) -> Self {
        let range = (self.min.max(other.min).into(), self.max.min(other.max).into());
        Self::new(ty, (self.zeros | other.zeros, self.ones | other.ones), range)
    }

    pub fn with_trailing_zeros(self, ty: Type, count: u32) -> Self {
        self.both(ty, Self::bits(ty, low_bits(count), 0))
    }

    fn wide(self) -> (i128, i128) {
        (self.min.into(), self.max.into())
    }

    pub fn unary(op: UnOp, ty: Type, a: Self) -> Self {
        match op {
            UnOp::LeadingZeros | UnOp::TrailingZeros | UnOp::PopCount => {
                Self::range(ty, 0, ty.bits())
            }
            UnOp::Abs => Self::range(ty, 0, a.magnitude()),
            _ => Self::unknown(ty),
        }
    }

    pub fn binary(op: BinOp, ty: Type, a: Self, b: Self) -> Self {
        let ((a_min, a_max), (b_min, b_max)) = (a.wide(), b.wide());
        let ((a_least, a_most), (b_least, b_most)) = (a.unsigned(ty), b.unsigned(ty));
        let count = b.constant(ty).map(|count| count as u32 % ty.bits());
        match (op, count) {
            (BinOp::Add, _) => {
                Self::new(ty, sum_bits(a, (b.zeros, b.ones), 0), (a_min + b_min, a_max + b_max))
            }
            (BinOp::Sub, _) => {
                Self::new(ty, sum_bits(a, (b.ones, b.zeros), 1), (a_min - b_max, a_max - b_min))
            }
            (BinOp::Mul, _) => {
                let (p, q, r, s) = (a_min * b_min, a_min * b_max, a_max * b_min, a_max * b_max);
                let zeros = low_bits(a.trailing_zeros() + b.trailing_zeros());
                Self::new(ty, (zeros, 0), (p.min(q).min(r).min(s), p.max(q).max(r).max(s)))
            }
            (BinOp::And, _) => {
                Self::new(ty, (a.zeros | b.zeros, a.ones & b.ones), (0, a_most.min(b_most).into()))
            }
            (BinOp::Or, _) => {
                let most = i128::from(a_most) + i128::from(b_most);
                Self::new(
                    ty,
                    (a.zeros & b.zeros, a.ones | b.ones),
                    (a_least.max(b_least).into(), most),
                )
            }
            (BinOp::Xor, _) => Self::bits(
                ty,
                a.zeros & b.zeros | a.ones & b.ones,
                a.zeros & b.ones | a.ones & b.zeros,
            ),
            (BinOp::Shl, Some(n)) => {
                Self::new(ty, (a.zeros << n | low_bits(n), a.ones << n), (a_min << n, a_max << n))
            }
            (BinOp::Shl, None) if a_min >= 0 && b_most < ty.bits().into() => {
                Self::new(ty, (low_bits(a.trailing_zeros()), 0), (a_min, a_max << b_most))
            }
            (BinOp::Shl, None) => Self::bits(ty, low_bits(a.trailing_zeros()), 0),
            (BinOp::UShr, Some(n)) => {
                let range = ((a_least >> n).into(), (a_most >> n).into());
                Self::new(ty, (a.zeros >> n | !(ty.mask() >> n), a.ones >> n), range)
            }
            (BinOp::UShr, None) => Self::range(ty, 0, a_most),
            (BinOp::SShr, Some(n)) => {
                let shift = |bits| (ty.signed(bits) >> n) as u64;
                Self::new(ty, (shift(a.zeros), shift(a.ones)), (a_min >> n, a_max >> n))
            }
            (BinOp::SShr, None) => Self::range(ty, a_min.min(0), a_max.max(0)),
            (BinOp::UMulHigh, _) => {
                Self::range(ty, 0, ((u128::from(a_most) * u128::from(b_most)) >> ty.bits()) as u64)
            }
            // Division by zero gives any value at all, so its result is bounded only without it.
            (BinOp::UDiv, _) if b_least > 0 => Self::range(ty, a_least / b_most, a_most / b_least),
            (BinOp::URem, _) if b_least > 0 => Self::range(ty, 0, a_most.min(b_most - 1)),
            (BinOp::SDiv, _) if b_min > 0 => {
                Self::range(ty, a_min.min(0) / b_min, a_max.max(0) / b_min)
            }
            (BinOp::SRem, _) if b_min > 0 => {
                Self::range(ty, a_min.clamp(1 - b_max, 0), a_max.clamp(0, b_max - 1))
            }
            (BinOp::UMin, _) => Self::range(ty, a_least.min(b_least), a_most.min(b_most)),
            (BinOp::UMax, _) => Self::range(ty, a_least.max(b_least), a_most.max(b_most)),
            (BinOp::SMin, _) => Self::range(ty, a_min.min(b_min), a_max.min(b_max)),
            (BinOp::SMax, _) => Self::range(ty, a_min.max(b_min), a_max.max(b_max)),
            (BinOp::USubSat, _) => Self::range(ty, 0, a_most),
            _ => Self::unknown(ty),
        }
    }

    pub fn cast(op: CastOp, to: Type, from: Type, a: Self) -> Self {
        match op {
            CastOp::Truncate => Self::new(to, (a.zeros, a.ones), a.wide()),
            CastOp::ZeroExtend => {
                let (least, most) = a.unsigned(from);
                Self::new(to, (a.zeros | !from.mask(), a.ones), (least.into(), most.into()))
            }
            CastOp::SignExtend => {
                Self::new(to, (from.signed(a.zeros) as u64, from.signed(a.ones) as u64), a.wide())
            }
            _ => Self::unknown(to),
        }
    }

    /// The outcome of an integer comparison, if the facts decide it.
    pub fn compare(cond: Cond, ty: Type, a: Self, b: Self) -> Option<bool> {
        let widen = |(least, most): (u64, u64)| (i128::from(least), i128::from(most));
        let ((a_min, a_max), (b_min, b_max)) = match cond {
            Cond::ULt | Cond::ULe => (widen(a.unsigned(ty)), widen(b.unsigned(ty))),
            _ => (a.wide(), b.wide()),
        };
        let decide = |yes: bool, no: bool| (yes || no).then_some(yes);
        match cond {
            Cond::Eq | Cond::Ne => {
                let differ =
                    a_max < b_min || b_max < a_min || a.zeros & b.ones | a.ones & b.zeros != 0;
                differ.then_some(cond == Cond::Ne)
            }
            Cond::ULt | Cond::SLt => decide(a_max < b_min, a_min >= b_max),
            Cond::ULe | Cond::SLe => decide(a_max <= b_min, a_min > b_max),
            _ => None,
        }
    }

    /// The facts of two operands where an integer comparison between them holds.
    pub fn given(cond: Cond, ty: Type, a: Self, b: Self) -> (Self, Self) {
        let gap = i128::from(matches!(cond, Cond::ULt | Cond::SLt));
        let ((a_min, a_max), (b_min, b_max)) = (a.wide(), b.wide());
        let within = |facts: Self, min: i128, max: i128| facts.both(ty, Self::range(ty, min, max));
        let unequal = |facts: Self, other: Self| {
            let excludes = |end| i128::from(other.min == other.max && other.min == end);
            let (min, max) = facts.wide();
            within(facts, min + excludes(facts.min), max - excludes(facts.max))
        };
        match cond {
            Cond::Eq => (a.both(ty, b), a.both(ty, b)),
            Cond::Ne => (unequal(a, b), unequal(b, a)),
            Cond::SLt | Cond::SLe => {
                (within(a, a_min, a_max.min(b_max - gap)), within(b, a_min + gap, b_max))
            }
            Cond::ULt | Cond::ULe if b_min >= 0 => {
                (within(a, 0, b_max - gap), within(b, a_min.max(0) + gap, b_max))
            }
            _ => (a, b),
        }
    }
}

/// The known zeros and ones of `a + b + carry`: those where both inputs and the carry are known.
fn sum_bits(a: Facts, (b_zeros, b_ones): (u64, u64), carry: u64) -> (u64, u64) {
    let most = (!a.zeros).wrapping_add(!b_zeros).wrapping_add(carry);
    let least = a.ones.wrapping_add(b_ones).wrapping_add(carry);
    let carry_known = !(most ^ a.zeros ^ b_zeros) | (least ^ a.ones ^ b_ones);
    let known = (a.zeros | a.ones) & (b_zeros | b_ones) & carry_known;
    (!most & known, least & known)
}
