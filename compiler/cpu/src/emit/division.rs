//! Integer division of vectors, which x86 lacks, by way of floating point.

use super::{Derived, Emitter};
use zeolite_abi::CpuIsa;
use zeolite_ir::*;
use zeolite_llvm::{Elem, Operand, Ty};

/// A double with this exponent has an integer below 2^52 as its low bits.
const TWO_TO_52: u64 = 0x4330_0000_0000_0000;

impl Emitter<'_> {
    pub fn divide(&mut self, op: BinOp, dividend: Value, divisor: Value) -> Operand {
        let signed = matches!(op, BinOp::SDiv | BinOp::SRem);
        let key = Derived::Quotient(dividend, divisor, signed);
        let quotient = self.derive(key, |e| match e.f.ty(dividend) {
            Type::I64 => e.long_quotient(dividend, divisor, signed),
            _ => e.short_quotient(dividend, divisor, signed),
        });
        if matches!(op, BinOp::UDiv | BinOp::SDiv) {
            return quotient;
        }
        let (a, b) = (self.vector(dividend), self.vector(divisor));
        let multiple = self.w.binary("mul", quotient, b);
        self.w.binary("sub", a, multiple)
    }

    fn short_quotient(&mut self, dividend: Value, divisor: Value, signed: bool) -> Operand {
        let (to_float, to_int) = if signed { ("sitofp", "fptosi") } else { ("uitofp", "fptoui") };
        let a = self.vector(dividend);
        let real = a.ty.with_elem(Elem::Float(if a.ty.elem_bits() == 32 { 64 } else { 32 }));
        let x = self.w.cast(to_float, a, real);
        let quotient = self.real_quotient(x, divisor, signed, |e, b| {
            e.w.cast(to_float, b, real.with_lanes(b.ty.lanes))
        });
        let quotient = self.w.cast(to_int, quotient, a.ty);
        self.w.value(a.ty, format_args!("freeze {quotient}"))
    }

    /// A number that truncates to the quotient, for operands a few bits shorter than its mantissa.
    fn real_quotient(
        &mut self,
        x: Operand,
        divisor: Value,
        signed: bool,
        to_real: impl FnOnce(&mut Self, Operand) -> Operand,
    ) -> Operand {
        if !self.strides.is_uniform(divisor) {
            let b = self.vector(divisor);
            let y = to_real(self, b);
            return self.w.binary("fdiv", x, y);
        }
        // Half a unit keeps the product further from any integer than its rounding errors reach.
        let y = to_real(self, self.scalar(divisor));
        let inverse = self.w.binary("fdiv", y.ty.float(1.0), y);
        let inverse = self.w.splat(inverse, self.lanes);
        let half = x.ty.float(0.5);
        let half = if signed { self.w.call(x.ty, "copysign", &[half, x]) } else { half };
        let x = self.w.binary("fadd", x, half);
        self.w.binary("fmul", x, inverse)
    }

    /// Two estimates that cannot be too high, each of about 49 bits, leave at most one to add.
    fn full_quotient(&mut self, dividend: Value, divisor: Value, signed: bool) -> Operand {
        let magnitude = |e: &mut Self, x: Operand| match signed {
            true => e.w.call(x.ty, "abs", &[x, Ty::BOOL.constant(0)]),
            false => x,
        };
        let (a, b) = (self.vector(dividend), self.vector(divisor));
        let real = a.ty.with_elem(Elem::Float(64));
        let (mut rest, step) = (magnitude(self, a), magnitude(self, b));
        let narrowest = match self.strides.is_uniform(divisor) {
            true => magnitude(self, self.scalar(divisor)),
            false => step,
        };
        let y = self.w.cast("uitofp", narrowest, real.with_lanes(narrowest.ty.lanes));
        let mut inverse = self.w.binary("fdiv", y.ty.float(1.0 - 4.0 * f64::EPSILON), y);
        if inverse.ty != real {
            inverse = self.w.splat(inverse, self.lanes);
        }
        let [first, second] = [(); 2].map(|()| {
            let x = self.w.cast("uitofp", rest, real);
            let part = self.w.binary("fmul", x, inverse);
            let part = self.w.cast("fptoui", part, a.ty);
            let part = self.w.value(a.ty, format_args!("freeze {part}"));
            let multiple = self.w.binary("mul", part, step);
            rest = self.w.binary("sub", rest, multiple);
            part
        });
        let one_more = self.w.compare("icmp uge", rest, step);
        let one_more = self.w.cast("zext", one_more, a.ty);
        let quotient = self.w.binary("add", first, second);
        let quotient = self.w.binary("add", quotient, one_more);
        if !signed {
            return quotient;
        }
        let signs = self.w.binary("xor", a, b);
        let is_negative = self.w.compare("icmp slt", signs, a.ty.constant(0));
        let negated = self.w.binary("sub", a.ty.constant(0), quotient);
        self.w.select(is_negative, negated, quotient)
    }

    /// Indices are nearly always small and not negative. Other operands take longer, and go lane by
    /// lane on AVX2, which cannot convert them.
    fn long_quotient(&mut self, dividend: Value, divisor: Value, signed: bool) -> Operand {
        let converts = self.isa == CpuIsa::Avx512;
        if converts && !self.tuned {
            return self.full_quotient(dividend, divisor, signed);
        }
        let (a, b) = (self.vector(dividend), self.vector(divisor));
        let either = self.w.binary("or", a, b);
        let large = self.w.compare("icmp uge", either, a.ty.constant(1 << 50));
        let large_bits = self.w.cast("bitcast", large, Ty::int(self.lanes));
        let all_small = self.w.compare("icmp eq", large_bits, large_bits.ty.constant(0));

        let to_real = |e: &mut Self, x: Operand| {
            let real = x.ty.with_elem(Elem::Float(64));
            let biased = e.w.binary_imm("or", x, TWO_TO_52);
            let biased = e.w.reinterpret(biased, real);
            e.w.binary_imm("fsub", biased, TWO_TO_52)
        };
        let x = to_real(self, a);
        let quotient = self.real_quotient(x, divisor, false, to_real);
        let quotient = self.w.call(quotient.ty, "trunc", &[quotient]);
        let biased = self.w.binary_imm("fadd", quotient, TWO_TO_52);
        let biased = self.w.reinterpret(biased, a.ty);
        let small = self.w.binary_imm("xor", biased, TWO_TO_52);

        if converts {
            let full = |e: &mut Self| vec![e.full_quotient(dividend, divisor, signed)];
            return self.either(all_small, None, &[a.ty], |_| vec![small], full)[0];
        }
        let op = if signed { BinOp::SDiv } else { BinOp::UDiv };
        let slow = |e: &mut Self| {
            let exact = e.for_each_lane(large, &[a, b], Some(a.ty), |e, _, lane| {
                Some(e.w.binary_op(op, FloatFlags::default(), lane[0], lane[1]))
            });
            e.w.select(large, exact.expect("it was asked for"), small)
        };
        self.mostly(all_small, a.ty, |_| small, slow)
    }
}
