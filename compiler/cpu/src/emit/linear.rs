//! Addresses like `a[id * stride]`, whose lanes are evenly spaced by a distance that only the launch
//! knows. Scalar code finds that distance, which in array libraries is mostly one element or none.

use super::Emitter;
use super::gather::Indexed;
use super::values::LANE_ZERO;
use crate::address::AddressParts;
use zeolite_ir::*;
use zeolite_llvm::Operand;

/// How deep into an index the search goes.
const MAX_DEPTH: u32 = 6;

/// Lane `n` has `first + n * step`, modulo the type's range.
#[derive(Clone, Copy)]
pub struct Linear {
    first: Operand,
    step: Operand,
}

impl Emitter<'_> {
    /// The index of [`indexed`](Self::indexed), if it is linear.
    pub fn linear_index(&mut self, address: Value) -> Option<Linear> {
        let AddressParts { base, index, extension, .. } = AddressParts::of(self.f, address);
        let index = index.filter(|&index| self.f.ty(index).bits() >= 32)?;
        let is_scattered = self.tuned && self.strides.affine(address).is_none();
        if !is_scattered || !self.strides.is_uniform(base) || !self.is_linear(index, MAX_DEPTH) {
            return None;
        }
        let Linear { first, step } = self.linear(index);
        // The same bias as the vector has.
        let is_biased = extension == Some(CastOp::ZeroExtend);
        let first = if is_biased { self.w.binary_imm("xor", first, 1 << 31) } else { first };
        Some(Linear { first, step })
    }

    /// As [`test_stride`](Self::test_stride).
    pub fn test_step(
        &mut self,
        at: Indexed,
        index: Linear,
        stride: i64,
    ) -> Option<(Operand, Operand)> {
        let step = (stride % i64::from(at.scale) == 0).then(|| stride / i64::from(at.scale))?;
        let holds = self.w.compare("icmp eq", index.step, index.step.ty.constant(step as u64));
        Some(self.unless_wrapping(at, index.first, step, holds))
    }

    fn is_linear(&self, value: Value, depth: u32) -> bool {
        use BinOp::*;
        let is_uniform = |value| self.strides.is_uniform(value);
        let is_linear = |value| self.is_linear(value, depth - 1);
        self.exact_affine(value).is_some()
            || depth > 0
                && match self.f.view(value) {
                    (Op::Binary(Add | Sub), &[a, b]) => is_linear(a) && is_linear(b),
                    (Op::Binary(Mul), &[a, b]) if is_uniform(a) => is_linear(b),
                    (Op::Binary(Mul), &[a, b]) => is_uniform(b) && is_linear(a),
                    (Op::Binary(Shl), &[a, b]) => self.f.as_const(b).is_some() && is_linear(a),
                    (Op::Cast(CastOp::Truncate), &[a]) => is_linear(a),
                    _ => false,
                }
    }

    fn linear(&mut self, value: Value) -> Linear {
        let ty = self.scalar_type(value);
        if let Some(affine) = self.exact_affine(value) {
            let first = self.at_lane(value, LANE_ZERO);
            return Linear { first, step: ty.constant(affine.stride as u64) };
        }
        let Inst { op, flags, ref args, .. } = self.f.values[value];
        let operands: Vec<Linear> = args.iter().map(|&arg| self.linear(arg)).collect();
        let scales = matches!(op, Op::Binary(BinOp::Mul | BinOp::Shl));
        let step_of = |(&arg, operand): (&Value, &Linear)| {
            if scales && self.strides.is_uniform(arg) { operand.first } else { operand.step }
        };
        let steps: Vec<_> = args.iter().zip(&operands).map(step_of).collect();
        let firsts: Vec<_> = operands.iter().map(|operand| operand.first).collect();
        Linear {
            first: self.w.pure(op, flags, ty, &firsts),
            step: self.w.pure(op, flags, ty, &steps),
        }
    }
}
