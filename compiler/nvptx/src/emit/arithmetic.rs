//! The pure operations that the hardware does faster than LLVM's portable form of them.

use super::{Emitter, lower_type};
use zeolite_ir::*;
use zeolite_llvm::{Operand, Ty};

impl Emitter<'_> {
    pub(super) fn arithmetic(&mut self, inst: &Inst, args: &[Operand]) -> Operand {
        let ty = lower_type(inst.ty);
        let special = match (inst.op, inst.ty) {
            (Op::Binary(op), Type::I32) => self.divide(op, args[0], args[1]),
            (Op::Cast(op), Type::I32) => self.round_and_convert(op, inst.args[0]),
            _ => None,
        };
        special.unwrap_or_else(|| match intrinsic(inst) {
            Some(name) if name.starts_with("nvvm.") => self.estimate(name, inst, args),
            Some(name) => self.w.call(ty, name, args),
            None => self.w.pure(inst.op, inst.flags, ty, args),
        })
    }

    /// Keeps the last operand from being known, so that the hardware makes every estimate.
    fn estimate(&mut self, name: &str, inst: &Inst, args: &[Operand]) -> Operand {
        let (mut args, last) = (args.to_vec(), args.len() - 1);
        if self.foldable.contains(inst.args[last]) {
            let (bits, zero) = (self.w.reinterpret(args[last], Ty::I32), self.unknown_zero());
            let bits = self.w.binary("or", bits, zero);
            args[last] = self.w.reinterpret(bits, args[last].ty);
        }
        self.w.call(lower_type(inst.ty), name, &args)
    }

    /// The hardware never traps, but to LLVM a zero divisor is undefined. A guard on the divisor
    /// would keep divisions from sharing its reciprocal, so LLVM is not told that this divides.
    fn divide(&mut self, op: BinOp, a: Operand, b: Operand) -> Option<Operand> {
        let kind = match op {
            _ if b.as_const().is_some() => return None,
            BinOp::UDiv | BinOp::URem => 'u',
            BinOp::SDiv | BinOp::SRem => 's',
            _ => return None,
        };
        let code = format_args!(r#"asm "div.{kind}32 $0, $1, $2;", "=r,r,r""#);
        let call = format_args!("call i32 {code}({a}, {b}) nounwind willreturn memory(none)");
        let quotient = self.w.value(Ty::I32, call);
        if matches!(op, BinOp::UDiv | BinOp::SDiv) {
            return Some(quotient);
        }
        let multiple = self.w.binary("mul", quotient, b);
        Some(self.w.binary("sub", a, multiple))
    }

    /// A conversion to an integer can round in any direction by itself.
    fn round_and_convert(&mut self, op: CastOp, whole: Value) -> Option<Operand> {
        let (Op::Unary(rounding), &[number]) = self.f.view(whole) else { return None };
        let mode = match rounding {
            UnOp::Round => "rn",
            UnOp::Floor => "rm",
            UnOp::Ceil => "rp",
            _ => return None,
        };
        let conversion = match (self.f.ty(number), op) {
            (Type::F32, CastOp::FloatToSigned) => "f2i",
            (Type::F32, CastOp::FloatToUnsigned) => "f2ui",
            (Type::F64, CastOp::FloatToSigned) => "d2i",
            (Type::F64, CastOp::FloatToUnsigned) => "d2ui",
            _ => return None,
        };
        let number = self.get(number);
        Some(self.w.call(Ty::I32, &format!("nvvm.{conversion}.{mode}"), &[number]))
    }
}

/// Relaxed math may flush denormals, which spares these instructions their scaling.
fn intrinsic(inst: &Inst) -> Option<&'static str> {
    let FloatFlags { approximate, relaxed, .. } = inst.flags;
    Some(match (inst.op, inst.ty) {
        (Op::Fma, Type::F16) => "fma",
        // The hardware orders zeros, so these need no flag that would let LLVM lose their signs.
        (Op::Binary(BinOp::FMin), _) => "minimumnum",
        (Op::Binary(BinOp::FMax), _) => "maximumnum",
        (Op::Binary(BinOp::FDiv), Type::F32) if relaxed => "nvvm.div.approx.ftz.f",
        (Op::Binary(BinOp::FDiv), Type::F32) if approximate => "nvvm.div.full",
        (Op::Unary(op), Type::F32) => match op {
            UnOp::Sqrt if relaxed => "nvvm.sqrt.approx.ftz.f",
            UnOp::Sqrt if approximate => "nvvm.sqrt.approx.f",
            UnOp::ApproxRecip => "nvvm.rcp.approx.ftz.f",
            UnOp::ApproxRsqrt if approximate && !relaxed => "nvvm.rsqrt.approx.f",
            UnOp::ApproxRsqrt => "nvvm.rsqrt.approx.ftz.f",
            UnOp::ApproxExp2 => "nvvm.ex2.approx.ftz.f32",
            UnOp::ApproxLog2 => "nvvm.lg2.approx.ftz.f",
            UnOp::ApproxSin => "nvvm.sin.approx.ftz.f",
            UnOp::ApproxCos => "nvvm.cos.approx.ftz.f",
            _ => return None,
        },
        _ => return None,
    })
}
