//! The IR's pure operations in LLVM's terms, on scalars and vectors alike. Where LLVM would give
//! poison or trap, these give what the IR promises. LLVM gets no fast-math flag, since it
//! would use them differently in each variant of a kernel.

use crate::{Elem, Operand, Ty, Writer};
use zeolite_ir::{BinOp, CastOp, Cond, FloatFlags, Op, UnOp};

impl Writer {
    /// Translates an operation that [`zeolite_ir::eval::evaluate`] knows. The operands have the
    /// lanes of `ty`, but a select's condition and either operand of `PtrAdd` may be scalar.
    ///
    /// The `Approx` operations are for each back end.
    pub fn pure(&mut self, op: Op, flags: FloatFlags, ty: Ty, args: &[Operand]) -> Operand {
        match (op, args) {
            (Op::Unary(op), &[a]) => self.unary_op(op, a),
            (Op::Binary(op), &[a, b]) => self.binary_op(op, flags, a, b),
            (Op::Fma, _) if ty.elem == Elem::Float(16) => {
                let wide = ty.with_elem(Elem::Float(32));
                let args: Vec<_> = args.iter().map(|&arg| self.cast("fpext", arg, wide)).collect();
                let exact = self.call(wide, "fma", &args);
                self.cast("fptrunc", exact, ty)
            }
            (Op::Fma, _) => self.call(ty, "fma", args),
            (Op::Compare(cond), &[a, b]) => self.compare(test_name(cond), a, b),
            (Op::Select, &[condition, yes, no]) => self.select(condition, yes, no),
            (Op::Cast(op), &[a]) => self.cast_op(op, a, ty),
            (Op::PtrAdd, &[base, offset]) => self.index(base, offset, 1),
            _ => unreachable!("{op} is for each back end to translate"),
        }
    }

    fn unary_op(&mut self, op: UnOp, a: Operand) -> Operand {
        let (ty, never_poison) = (a.ty, Ty::BOOL.constant(0));
        let name = match op {
            UnOp::Abs => return self.call(ty, "abs", &[a, never_poison]),
            UnOp::LeadingZeros => return self.call(ty, "ctlz", &[a, never_poison]),
            UnOp::TrailingZeros => return self.call(ty, "cttz", &[a, never_poison]),
            UnOp::PopCount => return self.call(ty, "ctpop", &[a]),
            UnOp::BitReverse => return self.call(ty, "bitreverse", &[a]),
            UnOp::FNeg => return self.value(ty, format_args!("fneg {a}")),
            UnOp::FAbs => "fabs",
            UnOp::Sqrt => "sqrt",
            UnOp::Floor => "floor",
            UnOp::Ceil => "ceil",
            UnOp::Trunc => "trunc",
            UnOp::Round => "roundeven",
            _ => unreachable!("{op:?} is for each back end to translate"),
        };
        self.call(ty, name, &[a])
    }

    pub fn binary_op(&mut self, op: BinOp, flags: FloatFlags, a: Operand, b: Operand) -> Operand {
        let ty = a.ty;
        match op {
            BinOp::Add => self.binary("add", a, b),
            BinOp::Sub => self.binary("sub", a, b),
            BinOp::Mul => self.binary("mul", a, b),
            BinOp::UMulHigh => self.multiply_high("zext", a, b),
            BinOp::SMulHigh => self.multiply_high("sext", a, b),
            BinOp::UDiv => self.divide("udiv", false, a, b),
            BinOp::SDiv => self.divide("sdiv", true, a, b),
            BinOp::URem => self.divide("urem", false, a, b),
            BinOp::SRem => self.divide("srem", true, a, b),
            BinOp::And => self.binary("and", a, b),
            BinOp::Or => self.binary("or", a, b),
            BinOp::Xor => self.binary("xor", a, b),
            BinOp::Shl => self.shift("shl", a, b),
            BinOp::UShr => self.shift("lshr", a, b),
            BinOp::SShr => self.shift("ashr", a, b),
            BinOp::RotateLeft => self.call(ty, "fshl", &[a, a, b]),
            BinOp::UMin => self.call(ty, "umin", &[a, b]),
            BinOp::UMax => self.call(ty, "umax", &[a, b]),
            BinOp::SMin => self.call(ty, "smin", &[a, b]),
            BinOp::SMax => self.call(ty, "smax", &[a, b]),
            BinOp::UAddSat => self.call(ty, "uadd.sat", &[a, b]),
            BinOp::SAddSat => self.call(ty, "sadd.sat", &[a, b]),
            BinOp::USubSat => self.call(ty, "usub.sat", &[a, b]),
            BinOp::SSubSat => self.call(ty, "ssub.sat", &[a, b]),
            BinOp::FAdd => self.binary("fadd", a, b),
            BinOp::FSub => self.binary("fsub", a, b),
            BinOp::FMul => self.binary("fmul", a, b),
            BinOp::FDiv => self.binary("fdiv", a, b),
            BinOp::FMin => self.extremum("fcmp olt", flags, a, b),
            BinOp::FMax => self.extremum("fcmp ogt", flags, a, b),
            BinOp::CopySign => self.call(ty, "copysign", &[a, b]),
        }
    }

    /// Of two zeros it gives the second, which LLVM's own minimum would leave open.
    fn extremum(&mut self, test: &str, flags: FloatFlags, a: Operand, b: Operand) -> Operand {
        let is_first = self.compare(test, a, b);
        let chosen = self.select(is_first, a, b);
        if flags.relaxed {
            return chosen;
        }
        let is_nan = self.compare("fcmp uno", b, b);
        self.select(is_nan, a, chosen)
    }

    fn shift(&mut self, opcode: &str, a: Operand, count: Operand) -> Operand {
        let limit = u64::from(a.ty.elem_bits() - 1);
        let count = match count.as_const() {
            Some(bits) => a.ty.constant(bits & limit),
            None => self.binary_imm("and", count, limit),
        };
        self.binary(opcode, a, count)
    }

    fn multiply_high(&mut self, extend: &str, a: Operand, b: Operand) -> Operand {
        let bits = a.ty.elem_bits();
        let [a, b] = [a, b].map(|x| self.cast(extend, x, x.ty.with_elem(Elem::Int(2 * bits))));
        let product = self.binary("mul", a, b);
        let high = self.binary_imm("lshr", product, bits.into());
        self.resize(high, bits)
    }

    /// Divides by one where the hardware would trap.
    fn divide(&mut self, opcode: &str, signed: bool, a: Operand, b: Operand) -> Operand {
        let (ty, ones) = (a.ty, u64::MAX >> (64 - a.ty.elem_bits()));
        if b.as_const().is_some_and(|bits| bits != 0 && bits != ones) {
            return self.binary(opcode, a, b);
        }
        let [a, b] = [a, b].map(|x| self.value(ty, format_args!("freeze {x}")));
        let mut traps = self.compare("icmp eq", b, ty.constant(0));
        if signed {
            let lowest = self.compare("icmp eq", a, ty.constant(ones / 2 + 1));
            let minus_one = self.compare("icmp eq", b, ty.constant(ones));
            let overflows = self.binary("and", lowest, minus_one);
            traps = self.binary("or", traps, overflows);
        }
        let divisor = self.select(traps, ty.constant(1), b);
        self.binary(opcode, a, divisor)
    }

    fn cast_op(&mut self, op: CastOp, a: Operand, to: Ty) -> Operand {
        match op {
            CastOp::Truncate => self.cast("trunc", a, to),
            CastOp::ZeroExtend => self.cast("zext", a, to),
            CastOp::SignExtend => self.cast("sext", a, to),
            CastOp::FloatResize if to.elem_bits() < a.ty.elem_bits() => self.cast("fptrunc", a, to),
            CastOp::FloatResize => self.cast("fpext", a, to),
            CastOp::FloatToSigned | CastOp::FloatToUnsigned => {
                let opcode = if op == CastOp::FloatToSigned { "fptosi" } else { "fptoui" };
                let maybe_poison = self.cast(opcode, a, to);
                self.value(to, format_args!("freeze {maybe_poison}"))
            }
            CastOp::SignedToFloat => self.cast("sitofp", a, to),
            CastOp::UnsignedToFloat => self.cast("uitofp", a, to),
            CastOp::Bits => self.reinterpret(a, to),
            CastOp::Space => self.cast("addrspacecast", a, to),
        }
    }
}

fn test_name(cond: Cond) -> &'static str {
    match cond {
        Cond::Eq => "icmp eq",
        Cond::Ne => "icmp ne",
        Cond::ULt => "icmp ult",
        Cond::ULe => "icmp ule",
        Cond::SLt => "icmp slt",
        Cond::SLe => "icmp sle",
        Cond::FEq => "fcmp oeq",
        Cond::FNe => "fcmp une",
        Cond::FLt => "fcmp olt",
        Cond::FLe => "fcmp ole",
        Cond::FUnordered => "fcmp uno",
    }
}
