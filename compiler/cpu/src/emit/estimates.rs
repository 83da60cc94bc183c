//! Reciprocals and reciprocal roots that are a few ulp out. The steps are spelled out, so that a
//! scalar and a vector of any width get the same bits.

use super::Emitter;
use zeolite_abi::CpuIsa;
use zeolite_ir::{FloatFlags, Op, UnOp};
use zeolite_llvm::{Operand, Ty};

impl Emitter<'_> {
    /// As [`zeolite_llvm::Writer::pure`], and the operations that only this back end knows.
    pub fn operation(&mut self, op: Op, flags: FloatFlags, ty: Ty, args: &[Operand]) -> Operand {
        match (op, args) {
            (Op::Unary(UnOp::ApproxRecip), &[x]) => {
                let rough = self.look_up("rcp", x);
                let minus_x = self.w.value(ty, format_args!("fneg {x}"));
                let error = self.w.call(ty, "fma", &[minus_x, rough, ty.float(1.0)]);
                let error = self.without_nan(error);
                self.w.call(ty, "fma", &[rough, error, rough])
            }
            (Op::Unary(UnOp::ApproxRsqrt), &[x]) => self.reciprocal_root(x, flags.relaxed),
            (Op::Scale | Op::Exponent | Op::Significand | Op::Lookup(_), _) => {
                self.float_part(op, ty, args)
            }
            _ => self.w.pure(op, flags, ty, args),
        }
    }

    fn reciprocal_root(&mut self, x: Operand, relaxed: bool) -> Operand {
        let (ty, rough) = (x.ty, self.look_up("rsqrt", x));
        let root = self.w.binary("fmul", x, rough);
        let minus_root = self.w.value(ty, format_args!("fneg {root}"));
        let mut error = self.w.call(ty, "fma", &[minus_root, rough, ty.float(1.0)]);
        let mut slope = ty.float(0.5);
        match self.isa {
            _ if relaxed => {}
            // Twelve bits need a step of the third order.
            CpuIsa::Avx2 => slope = self.w.call(ty, "fma", &[error, ty.float(0.375), slope]),
            CpuIsa::Avx512 => error = self.without_nan(error),
        }
        let scaled = self.w.binary("fmul", rough, slope);
        self.w.call(ty, "fma", &[scaled, error, rough])
    }

    /// An estimate's error is NaN for zero and infinity, where the estimate is right as it is.
    fn without_nan(&mut self, error: Operand) -> Operand {
        let half = error.ty.float(0.5);
        let is_number = self.w.compare("fcmp olt", error, half);
        self.w.select(is_number, error, half)
    }

    /// The processor's first estimate, of 12 or 14 bits.
    fn look_up(&mut self, name: &str, x: Operand) -> Operand {
        let lanes = if self.isa == CpuIsa::Avx512 && x.ty.lanes >= 16 { 16 } else { 8 };
        self.by_register(&[x], lanes, |e, parts| {
            let part = parts[0];
            if e.isa == CpuIsa::Avx2 {
                return e.w.call(part.ty, &format!("x86.avx.{name}.ps.256"), &[part]);
            }
            let (name, all) = (format!("x86.avx512.{name}14.ps.{}", 32 * lanes), (1 << lanes) - 1);
            e.w.call(part.ty, &name, &[part, part, Ty::int(lanes).constant(all)])
        })
    }
}
