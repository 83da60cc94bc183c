//! Reciprocals and reciprocal roots that are a few ulp out. The steps are spelled out, so that a
//! scalar and a vector of any width get the same bits.

use super::Emitter;
use zeolite_abi::CpuIsa;
use zeolite_ir::{FloatFlags, Op, UnOp};
use zeolite_llvm::{Operand, Ty};

impl Emitter<'_> {
    /// As [`zeolite_llvm::Writer::pure`], and the estimates too.
    pub fn operation(&mut self, op: Op, flags: FloatFlags, ty: Ty, args: &[Operand]) -> Operand {
        match (op, args) {
            (Op::Unary(UnOp::ApproxRecip), &[x]) => {
                let rough = self.look_up("rcp", x);
                let minus_x = self.w.value(ty, format_args!("fneg {x}"));
                let error = self.w.call(ty, "fma", &[minus_x, rough, ty.float(1.0)]);
                self.w.call(ty, "fma", &[rough, error, rough])
            }
            (Op::Unary(UnOp::ApproxRsqrt), &[x]) => {
                let rough = self.look_up("rsqrt", x);
                let root = self.w.binary("fmul", x, rough);
                let step = self.w.call(ty, "fma", &[root, rough, ty.float(-3.0)]);
                let scaled = self.w.binary("fmul", rough, ty.float(-0.5));
                self.w.binary("fmul", scaled, step)
            }
            _ => self.w.pure(op, flags, ty, args),
        }
    }

    /// The processor's first estimate, of 12 or 14 bits.
    fn look_up(&mut self, name: &str, x: Operand) -> Operand {
        const NARROWEST: u32 = 8;
        if x.ty.lanes == 1 {
            let wide = self.w.splat(x, NARROWEST);
            let wide = self.look_up(name, wide);
            return self.w.extract(wide, super::values::LANE_ZERO);
        }
        if x.ty.lanes < NARROWEST {
            let wide = self.w.permute(x, (0..NARROWEST).map(|lane| lane % x.ty.lanes));
            let wide = self.look_up(name, wide);
            return self.w.permute(wide, 0..x.ty.lanes);
        }
        let lanes = if self.isa == CpuIsa::Avx512 { x.ty.lanes.min(16) } else { NARROWEST };
        let estimate = |at| {
            let part = self.w.permute(x, at..at + lanes);
            if self.isa == CpuIsa::Avx2 {
                return self.w.call(part.ty, &format!("x86.avx.{name}.ps.256"), &[part]);
            }
            let (name, all) = (format!("x86.avx512.{name}14.ps.{}", 32 * lanes), (1 << lanes) - 1);
            self.w.call(part.ty, &name, &[part, part, Ty::int(lanes).constant(all)])
        };
        let parts: Vec<_> = (0..x.ty.lanes).step_by(lanes as usize).map(estimate).collect();
        self.w.concatenate(&parts)
    }
}
