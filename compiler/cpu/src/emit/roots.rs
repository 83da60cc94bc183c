//! Square roots of doubles by multiplication, where the divider would hold everything else up.

use super::Emitter;
use crate::divider::{DOUBLE_DIVISION_SLOTS, DOUBLE_ROOT_SLOTS};
use zeolite_abi::{CpuIsa, CpuVendor};
use zeolite_ir::*;
use zeolite_llvm::{Operand, Ty};

/// The issue slots that [`Emitter::root_by_multiplying`] takes in place of the divider's.
const MULTIPLYING_SLOTS: u32 = 18;

const REGISTER_LANES: u32 = 8;
/// Relative to the operand, well above what the last correction can be out by: the remainder is
/// below 2^-51, and the reciprocal is good to 2^-27.
const MARGIN: f64 = 1.0 / (1u128 << 75) as f64;

impl Emitter<'_> {
    /// Elsewhere multiplication is too slow, or the estimate too rough, for that to pay.
    pub fn spares_divider(&self) -> bool {
        self.tuned && (self.isa, self.vendor) == (CpuIsa::Avx512, CpuVendor::Intel)
    }

    /// The roots that leave the divider, so that it and the other units end at about the same time.
    pub fn roots_to_multiply(&self, insts: &[Value]) -> Vec<Value> {
        let (mut divider, mut others, mut roots) = (0, 0, Vec::new());
        for &inst in insts.iter().filter(|&&inst| self.exact_affine(inst).is_none()) {
            match (self.f.op(inst), self.f.ty(inst)) {
                (Op::Unary(UnOp::Sqrt), Type::F64) if self.lanes >= REGISTER_LANES => {
                    divider += DOUBLE_ROOT_SLOTS;
                    roots.push(inst);
                }
                (Op::Binary(BinOp::FDiv), Type::F64) => divider += DOUBLE_DIVISION_SLOTS,
                _ => others += 1,
            }
        }
        let pays = |moved: &u32| {
            divider - moved * DOUBLE_ROOT_SLOTS > others + (moved + 1) * MULTIPLYING_SLOTS
        };
        roots.truncate((0..roots.len() as u32).take_while(pays).count());
        roots
    }

    /// Correctly rounded, as the instruction is. The last correction is made a little too small and
    /// a little too large. Where both round alike so does the true root; elsewhere, which includes
    /// zero, infinity and NaN, the instruction decides.
    pub fn root_by_multiplying(&mut self, value: Value) -> Operand {
        let x = self.vector(value);
        let ty = x.ty;
        let fma = |e: &mut Self, a, b, c| e.w.call(ty, "fma", &[a, b, c]);
        let minus_product = |e: &mut Self, from, a: Operand, b| {
            let negated = e.w.value(ty, format_args!("fneg {a}"));
            fma(e, negated, b, from)
        };

        let estimate = self.estimate_reciprocal_root(x);
        let root = self.w.binary("fmul", x, estimate);
        let half_inverse = self.w.binary("fmul", estimate, ty.float(0.5));
        let error = minus_product(self, ty.float(0.5), root, half_inverse);
        let [root, half_inverse] = [root, half_inverse].map(|rough| fma(self, rough, error, rough));
        let rest = minus_product(self, x, root, root);
        let root = fma(self, rest, half_inverse, root);

        let rest = minus_product(self, x, root, root);
        // The second term covers a remainder that has underflowed.
        let margin = fma(self, x, ty.float(MARGIN), ty.float(f64::MIN_POSITIVE));
        let [low, high] = ["fsub", "fadd"].map(|side| {
            let rest = self.w.binary(side, rest, margin);
            fma(self, rest, half_inverse, root)
        });
        let agree = self.w.compare("fcmp oeq", low, high);
        let is_certain = self.in_all_active(agree);
        self.mostly(is_certain, ty, |_| low, |e| e.w.call(ty, "sqrt", &[x]))
    }

    fn estimate_reciprocal_root(&mut self, x: Operand) -> Operand {
        let all_lanes = Ty::int(REGISTER_LANES).constant(0xff);
        let estimate = |at| {
            let part = self.w.permute(x, at..at + REGISTER_LANES);
            self.w.call(part.ty, "x86.avx512.rsqrt14.pd.512", &[part, part, all_lanes])
        };
        let parts: Vec<_> =
            (0..x.ty.lanes).step_by(REGISTER_LANES as usize).map(estimate).collect();
        self.w.concatenate(&parts)
    }
}
