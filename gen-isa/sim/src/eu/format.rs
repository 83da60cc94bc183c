//! Floating point in any rounding mode. Values of all formats travel as `f64`.

use gen_isa::Type;
use half::f16;

/// The value of `cr0` that gives IEEE's default in each format.
pub const KEEP_DENORMALS: u32 = 0x4C0;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Rounding {
    Nearest,
    Up,
    Down,
    Zero,
}

/// A format, and how `cr0` says to treat it.
#[derive(Clone, Copy)]
pub struct Format {
    pub ty: Type,
    rounding: Rounding,
    keeps_denormals: bool,
    precision: i32,
    max_exponent: i32,
}

impl Format {
    pub fn new(ty: Type, control: u32) -> Self {
        use Rounding::*;
        let (ty, precision, max_exponent, denormal_bit) = match ty {
            Type::HF => (ty, 11, 15, 10),
            // `cr0` has no say in these.
            Type::BF => {
                return Self { ty, precision: 8, ..Self::new(Type::F, KEEP_DENORMALS) };
            }
            Type::DF => (ty, 53, 1023, 6),
            _ => (Type::F, 24, 127, 7),
        };
        let rounding = [Nearest, Up, Down, Zero][(control >> 4 & 3) as usize];
        let keeps_denormals = control >> denormal_bit & 1 != 0;
        Self { ty, rounding, keeps_denormals, precision, max_exponent }
    }

    pub fn is_the_hosts(self) -> bool {
        self.rounding == Rounding::Nearest && self.keeps_denormals
    }

    pub fn smallest_normal(self) -> f64 {
        power_of_two(1 - self.max_exponent)
    }

    fn flush(self, value: f64) -> f64 {
        let flushed = !self.keeps_denormals && value.abs() < self.smallest_normal();
        if flushed { 0_f64.copysign(value) } else { value }
    }

    #[inline]
    pub fn value(self, bits: u64) -> f64 {
        self.flush(match self.ty {
            Type::HF => f16::from_bits(bits as u16).to_f64(),
            Type::BF => f32::from_bits((bits as u32) << 16).into(),
            Type::DF => f64::from_bits(bits),
            _ => f32::from_bits(bits as u32).into(),
        })
    }

    /// Rounds a value to this format.
    #[inline]
    pub fn bits(self, value: f64) -> u64 {
        match (self.ty, self.rounding) {
            (Type::DF, _) => self.flush(value).to_bits(),
            (Type::F, Rounding::Nearest) if self.keeps_denormals => (value as f32).to_bits().into(),
            (Type::F, Rounding::Nearest) => self.narrow_bits((value as f32).into()),
            (Type::HF, Rounding::Nearest) => self.narrow_bits(nearest_half(value)),
            _ => self.narrow_bits(Real::new(value).map_or(value, |real| self.round(real))),
        }
    }

    /// Of a value of up to 32 bits that is already rounded.
    fn narrow_bits(self, value: f64) -> u64 {
        match self.ty {
            Type::HF => f16::from_f64(self.flush(value)).to_bits().into(),
            Type::BF => ((value as f32).to_bits() >> 16).into(),
            _ => (self.flush(value) as f32).to_bits().into(),
        }
    }

    #[inline]
    pub fn sum(self, a: f64, b: f64) -> f64 {
        self.on_host(a + b).unwrap_or_else(|| self.fused_in_software(a, 1.0, b))
    }

    #[inline]
    pub fn product(self, a: f64, b: f64) -> f64 {
        self.on_host(a * b).unwrap_or_else(|| self.fused_in_software(a, b, 0_f64.copysign(a * b)))
    }

    /// A double has enough bits that rounding a sum or product of narrower values twice does no harm.
    fn on_host(self, result: f64) -> Option<f64> {
        match (self.ty, self.rounding) {
            (Type::DF, Rounding::Nearest) => Some(result),
            (Type::F, Rounding::Nearest) => Some((result as f32).into()),
            (Type::HF, Rounding::Nearest) => Some(nearest_half(result)),
            _ => None,
        }
    }

    /// `a * b + c`, rounded once.
    #[inline]
    pub fn fused(self, a: f64, b: f64, c: f64) -> f64 {
        match (self.ty, self.rounding) {
            (Type::DF, Rounding::Nearest) => a.mul_add(b, c),
            (Type::F, Rounding::Nearest) => (a as f32).mul_add(b as f32, c as f32).into(),
            // The sum is exact, unless it overflows a half or the product is too small to matter.
            (Type::HF, Rounding::Nearest) => nearest_half(a * b + c),
            _ => self.fused_in_software(a, b, c),
        }
    }

    fn fused_in_software(self, a: f64, b: f64, c: f64) -> f64 {
        let (Some(x), Some(y), Some(z)) = (Real::new(a), Real::new(b), Real::new(c)) else {
            return a.mul_add(b, c);
        };
        let product = x.times(y);
        match product.plus(z) {
            sum if sum.mantissa == 0 && product.negative != z.negative => {
                if self.rounding == Rounding::Down { -0.0 } else { 0.0 }
            }
            sum => self.round(sum),
        }
    }

    /// Rounds to the format's precision, with no bit below `2^lowest`.
    fn round_mantissa(self, real: Real, lowest: i32) -> Real {
        let Real { negative, mantissa, exponent } = real;
        let last = (real.top() + 1 - self.precision).max(lowest);
        let Ok(dropped @ 1..) = u32::try_from(last - exponent) else { return real };
        let kept = mantissa.checked_shr(dropped).unwrap_or(0);
        let (rest, half) = (mantissa - (kept << dropped.min(127)), 1 << (dropped - 1).min(127));
        let increment = match self.rounding {
            Rounding::Nearest => rest > half || (rest == half && kept % 2 == 1),
            _ => rest != 0 && self.rounds_away(negative),
        };
        Real { negative, mantissa: kept + u128::from(increment), exponent: last }
    }

    fn rounds_away(self, negative: bool) -> bool {
        self.rounding == if negative { Rounding::Down } else { Rounding::Up }
    }

    pub fn round(self, real: Real) -> f64 {
        let rounded = self.round_mantissa(real, 2 - self.max_exponent - self.precision);
        let magnitude = if rounded.mantissa == 0 {
            0.0
        } else if rounded.top() <= self.max_exponent {
            let (fraction, exponent) = rounded.split();
            fraction.abs() * power_of_two(exponent / 2) * power_of_two(exponent - exponent / 2)
        } else if self.rounding == Rounding::Nearest || self.rounds_away(real.negative) {
            f64::INFINITY
        } else {
            (2.0 - power_of_two(1 - self.precision)) * power_of_two(self.max_exponent)
        };
        if real.negative { -magnitude } else { magnitude }
    }

    /// Rounds as if the exponent had no bounds: a fraction in `[1, 2)` or zero, and its scale.
    pub fn round_unbounded(self, real: Real) -> (f64, i32) {
        self.round_mantissa(real, i32::MIN).split()
    }
}

/// Adding a power of two whose last bit is the half's makes the host round there.
fn nearest_half(value: f64) -> f64 {
    let exponent = ((value.to_bits() >> 52 & 0x7FF) as i32 - 1023).clamp(-14, 16);
    let shift = power_of_two(exponent + 42);
    let magnitude = value.abs() + shift - shift;
    (if magnitude > f16::MAX.to_f64() { f64::INFINITY } else { magnitude }).copysign(value)
}

fn power_of_two(exponent: i32) -> f64 {
    f64::from_bits(((exponent + 1023) as u64) << 52)
}

/// `mantissa * 2^exponent`. In a sum, the lowest bit also stands for any that were shifted out.
#[derive(Clone, Copy)]
pub struct Real {
    negative: bool,
    mantissa: u128,
    exponent: i32,
}

impl Real {
    /// `None` for an infinity or a NaN.
    pub fn new(value: f64) -> Option<Self> {
        let (biased, fraction) =
            ((value.to_bits() >> 52 & 0x7FF) as i32, value.to_bits() << 12 >> 12);
        value.is_finite().then(|| Self {
            negative: value.is_sign_negative(),
            mantissa: (fraction | u64::from(biased != 0) << 52).into(),
            exponent: biased.max(1) - 1075,
        })
    }

    pub fn from_integer(value: i128) -> Self {
        Self { negative: value < 0, mantissa: value.unsigned_abs(), exponent: 0 }
    }

    pub fn scaled(self, exponent: i32) -> Self {
        Self { exponent: self.exponent + exponent, ..self }
    }

    /// The exponent of the highest bit.
    fn top(self) -> i32 {
        self.exponent + 127 - self.mantissa.leading_zeros() as i32
    }

    /// A fraction in `[1, 2)` or zero, and its scale. Exact for up to 53 significant bits.
    pub fn split(self) -> (f64, i32) {
        let fraction = self.mantissa as f64 * power_of_two(self.exponent - self.top());
        (if self.negative { -fraction } else { fraction }, self.top())
    }

    pub fn times(self, other: Self) -> Self {
        Self {
            negative: self.negative != other.negative,
            mantissa: self.mantissa * other.mantissa,
            exponent: self.exponent + other.exponent,
        }
    }

    pub fn plus(self, other: Self) -> Self {
        if self.mantissa == 0 || other.mantissa == 0 {
            return if self.mantissa == 0 { other } else { self };
        }
        let exponent = self.top().max(other.top()) - 125;
        let aligned = |real: Self| {
            let magnitude = match u32::try_from(exponent - real.exponent) {
                Ok(shift) => {
                    let lost = real.mantissa.trailing_zeros() < shift;
                    real.mantissa.checked_shr(shift).unwrap_or(0) | u128::from(lost)
                }
                Err(_) => real.mantissa << (real.exponent - exponent),
            } as i128;
            if real.negative { -magnitude } else { magnitude }
        };
        Self::from_integer(aligned(self) + aligned(other)).scaled(exponent)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Doubles of all magnitudes, many of them close to each other.
    fn samples() -> impl Iterator<Item = [f64; 3]> {
        let mut state = 1_u64;
        let mut next = move || {
            state = state.wrapping_mul(0x5851_F42D_4C95_7F2D).wrapping_add(0x1405_7B7E_F767_814F);
            let bits = state ^ state >> 29;
            f64::from_bits(if bits & 64 == 0 { bits } else { bits & !(0x7F0 << 52) | 0x3F0 << 52 })
        };
        (0..50_000).map(move |_| [next(), next(), next()])
    }

    #[test]
    fn software_rounding_to_nearest_agrees_with_the_host() {
        let [single, double] = [Type::F, Type::DF].map(|ty| Format::new(ty, KEEP_DENORMALS));
        for [a, b, c] in samples() {
            let (Some(x), Some(y), Some(z)) = (Real::new(a), Real::new(b), Real::new(c)) else {
                continue;
            };
            assert_eq!(double.round(x.times(y).plus(z)), a.mul_add(b, c), "{a:e} {b:e} {c:e}");
            assert_eq!(single.round(x), f64::from(a as f32), "{a:e}");
        }
    }

    #[test]
    fn halves_round_on_the_host_as_in_software() {
        let half = Format::new(Type::HF, KEEP_DENORMALS);
        for values in samples() {
            let [a, b, c] = values.map(|value| half.value(value.to_bits()));
            if [a, b, c].iter().all(|value| value.is_finite()) {
                let expected = half.fused_in_software(a, b, c);
                assert_eq!(half.fused(a, b, c).to_bits(), expected.to_bits(), "{a} {b} {c}");
            }
        }
    }

    #[test]
    fn directed_rounding_brackets_the_nearest_result() {
        let [up, down, zero] =
            [1, 2, 3].map(|mode| Format::new(Type::DF, KEEP_DENORMALS | mode << 4));
        for [a, b, c] in samples().filter(|values| values.iter().all(|value| value.is_finite())) {
            let (high, low) = (up.fused(a, b, c), down.fused(a, b, c));
            assert!((low..=high).contains(&a.mul_add(b, c)) && high <= low.next_up());
            assert_eq!(zero.fused(a, b, c), if high > 0.0 { low } else { high });
        }
    }
}
