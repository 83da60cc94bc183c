//! The operations that depend on their operands alone.

use super::InstSelector;
use super::operands::{integer_type, machine_type, negated, shorten, slot};
use crate::machine::{Kind, Operand, View};
use gen_isa::{AluOp, Condition, GRF_BYTES, Type};
use zeolite_abi::GenThreadInput;
use zeolite_ir::{self as ir, BinOp, Builtin, CastOp, Op, UnOp, Value};

/// The type to write a result as: narrow integers fill their dword.
pub fn result_type(ty: ir::Type, signed: bool) -> Type {
    let ty = machine_type(ty, signed);
    if ty.is_float() { ty } else { integer_type(slot(ty).into(), ty.is_signed_integer()) }
}

/// Puts an immediate last, for an operation whose operands commute.
fn ordered([a, b]: [Operand; 2]) -> [Operand; 2] {
    if a.view().is_none() { [b, a] } else { [a, b] }
}

impl InstSelector<'_> {
    pub(super) fn compute(&mut self, value: Value) -> View {
        let f = self.f;
        let ty = f.ty(value);
        match f.view(value) {
            (Op::Builtin(builtin), _) => {
                let input = match builtin {
                    Builtin::LocalId(dimension) => GenThreadInput::LocalId(dimension),
                    _ => GenThreadInput::Channel,
                };
                View::new(self.thread_input(input), 2, Type::UW).skip(self.channels.first)
            }
            (Op::Unary(op), &[a]) => self.unary(value, op, a),
            (Op::Binary(op), &[a, b]) if ty.is_float() => self.float_binary(value, op, a, b),
            (Op::Binary(BinOp::Add), &[a, b])
                if ty == ir::Type::I32
                    && let Some(sum) =
                        self.multiply_add(a, b).or_else(|| self.multiply_add(b, a)) =>
            {
                sum
            }
            (Op::Binary(op), &[a, b]) => self.integer_binary(op, ty, a, b),
            (Op::PtrAdd, &[a, b]) => self.integer_binary(BinOp::Add, ty, a, b),
            (Op::Fma, &[a, b, c]) => {
                let sources = [c, a, b].map(|source| self.folded(source, true));
                self.result(AluOp::Mad, result_type(ty, true), &sources)
            }
            (Op::Compare(_), _) => self.comparison_value(value),
            (Op::Select, &[condition, a, b]) => self.select(ty, condition, a, b),
            (Op::Cast(CastOp::Bits), &[low, high]) => {
                let halves = [low, high].map(|half| self.raw(half));
                self.join(halves)
            }
            (Op::Cast(op), &[a]) => self.cast(op, ty, a),
            (op, _) => unreachable!("{op:?} is lowered before instruction selection"),
        }
    }

    pub(super) fn join(&mut self, halves: [Operand; 2]) -> View {
        let whole = self.temporary(Type::UQ);
        for (index, half) in halves.into_iter().enumerate() {
            self.mov(whole.half(index), half);
        }
        whole
    }

    /// Whether a division or a square root may use the math unit's plain instruction.
    fn may_approximate(&self, value: Value) -> bool {
        let ir::Inst { ty, flags, .. } = self.f.values[value];
        ty == ir::Type::F32 && (flags.approximate || flags.relaxed)
    }

    fn unary(&mut self, value: Value, op: UnOp, a: Value) -> View {
        let ty = result_type(self.f.ty(a), op == UnOp::Abs);
        let op = match op {
            UnOp::FNeg | UnOp::FAbs => {
                let source = self.signed_float(op, a);
                return self.copy(source.into());
            }
            UnOp::Abs => {
                let source = self.plain(a, true);
                let source = View { absolute: true, ..self.in_register(source) };
                return self.result(AluOp::Mov, ty, &[source.into()]);
            }
            UnOp::TrailingZeros => {
                let source = self.raw(a);
                let first = self.result(AluOp::Fbl, ty, &[source]);
                return self.extremum(
                    Condition::Less,
                    ty,
                    [first.into(), Operand::Immediate(ty, 32)],
                );
            }
            UnOp::Sqrt if !self.may_approximate(value) => return self.square_root(a),
            UnOp::LeadingZeros => AluOp::Lzd,
            UnOp::PopCount => AluOp::Cbit,
            UnOp::BitReverse => AluOp::Bfrev,
            UnOp::Sqrt => AluOp::Sqrt,
            UnOp::Floor => AluOp::Rndd,
            UnOp::Ceil => AluOp::Rndu,
            UnOp::Trunc => AluOp::Rndz,
            UnOp::Round => AluOp::Rnde,
            UnOp::ApproxRecip => AluOp::Inv,
            UnOp::ApproxRsqrt => AluOp::Rsqrt,
            UnOp::ApproxExp2 => AluOp::Exp,
            UnOp::ApproxLog2 => AluOp::Log,
            UnOp::ApproxSin => AluOp::Sin,
            UnOp::ApproxCos => AluOp::Cos,
        };
        let source = if ty.is_float() { self.folded(a, true) } else { self.raw(a) };
        self.result(op, ty, &[source])
    }

    fn extremum(&mut self, condition: Condition, ty: Type, sources: [Operand; 2]) -> View {
        let result = self.temporary(ty);
        self.conditional(AluOp::Sel, Some(condition), result, &ordered(sources));
        result
    }

    fn float_binary(&mut self, value: Value, op: BinOp, a: Value, b: Value) -> View {
        if op == BinOp::FDiv && !self.may_approximate(value) {
            return self.divide(a, b);
        }
        let ty = result_type(self.f.ty(a), true);
        let [a, b] = [a, b].map(|source| self.folded(source, true));
        match op {
            BinOp::FAdd => self.result(AluOp::Add, ty, &ordered([a, b])),
            BinOp::FSub => self.result(AluOp::Add, ty, &ordered([a, negated(b)])),
            BinOp::FMul => self.result(AluOp::Mul, ty, &ordered([a, b])),
            BinOp::FDiv => self.result(AluOp::Fdiv, ty, &[a, b]),
            BinOp::FMin => self.extremum(Condition::Less, ty, [a, b]),
            _ => self.extremum(Condition::GreaterEqual, ty, [a, b]),
        }
    }

    /// The operands of an instruction that computes in the wider of their two types.
    pub(super) fn pair(&mut self, a: Value, b: Value, signed: bool) -> [Operand; 2] {
        let pair = [a, b].map(|source| self.folded(source, signed));
        let is_qword = |operand: &Operand| operand.view().is_some_and(|view| view.ty.bytes() == 8);
        if self.f.ty(a).bytes() < 8 || pair.iter().any(is_qword) {
            pair
        } else if pair[0].view().is_some() {
            [self.plain(a, signed), pair[1]]
        } else {
            [pair[0], self.plain(b, signed)]
        }
    }

    fn integer_binary(&mut self, op: BinOp, ty: ir::Type, a: Value, b: Value) -> View {
        use BinOp::*;
        let signed =
            !matches!(op, UMulHigh | UDiv | URem | UShr | UMin | UMax | UAddSat | RotateLeft);
        let written = result_type(ty, signed);
        match op {
            Add | And | Or | Xor => {
                let op = match op {
                    Add => AluOp::Add,
                    And => AluOp::And,
                    Or => AluOp::Or,
                    _ => AluOp::Xor,
                };
                let sources = ordered(self.pair(a, b, true));
                self.result(op, written, &sources)
            }
            Sub => {
                let sources = [self.plain(a, true), negated(self.plain(b, true))];
                self.result(AluOp::Add, written, &ordered(sources))
            }
            Mul if ty.bytes() == 8 => self.multiply_qwords(a, b),
            Mul => {
                let sources = [a, b].map(|source| self.folded(source, true));
                self.multiply(written, sources)
            }
            UMulHigh | SMulHigh => {
                let sources = [a, b].map(|source| self.plain(source, signed));
                match self.platform.has_qwords {
                    true => self.multiply(integer_type(8, signed), sources).half(1),
                    false => self.multiply_high(written, sources),
                }
            }
            RotateLeft => {
                let sources = [a, b].map(|source| self.plain(source, false));
                self.result(AluOp::Rol, written, &sources)
            }
            UDiv | SDiv | URem | SRem => {
                let op = if matches!(op, UDiv | SDiv) { AluOp::Quotient } else { AluOp::Remainder };
                let sources = [a, b].map(|source| self.plain(source, signed));
                self.result(op, written, &sources)
            }
            Shl | UShr | SShr => self.shift(op, ty, a, b),
            UMin | SMin | UMax | SMax => {
                let condition = if matches!(op, UMin | SMin) {
                    Condition::Less
                } else {
                    Condition::GreaterEqual
                };
                let sources = self.pair(a, b, signed);
                self.extremum(condition, written, sources)
            }
            UAddSat | SAddSat => {
                let sources = ordered([a, b].map(|source| self.plain(source, signed)));
                let result = self.temporary(machine_type(ty, signed));
                self.alu(AluOp::Add, result, &sources).kind =
                    Kind::Alu { op: AluOp::Add, saturate: true, condition: None };
                result
            }
            _ => unreachable!("{op:?} is lowered before instruction selection"),
        }
    }

    fn shift(&mut self, op: BinOp, ty: ir::Type, a: Value, count: Value) -> View {
        let (op, source) = match op {
            BinOp::Shl => (AluOp::Shl, self.folded(a, true)),
            BinOp::UShr => (AluOp::Shr, self.plain(a, false)),
            _ => (AluOp::Asr, self.plain(a, true)),
        };
        let mask = u64::from(ty.bits() - 1);
        let count = match self.folded(count, false) {
            Operand::Immediate(_, bits) => Operand::Immediate(Type::UD, bits & mask),
            // The hardware takes the count modulo 32 or 64.
            count if ty.bytes() >= 4 => count,
            count => self
                .result(AluOp::And, Type::UD, &[count, Operand::Immediate(Type::UD, mask)])
                .into(),
        };
        self.result(op, result_type(ty, op != AluOp::Shr), &[source, count])
    }

    /// Of two sources of at most 32 bits, the wider must come first.
    fn multiply(&mut self, ty: Type, sources: [Operand; 2]) -> View {
        let [a, b] = ordered(sources);
        let b = shorten(b, 2).filter(|_| ty.bytes() == 4).unwrap_or(b);
        let sources = if a.ty().bytes() < 4 && b.ty().bytes() == 4 { [b, a] } else { [a, b] };
        if sources[1].ty().bytes() < 4 || self.platform.multiplies_dwords {
            return self.result(AluOp::Mul, ty, &sources);
        }
        let [low, high] =
            [0, 1].map(|word| self.result(AluOp::Mul, ty, &[sources[0], sources[1].word(word)]));
        let upper = Operand::from(low).word(1);
        self.alu(AluOp::Add, upper, &[upper, Operand::from(high).word(0)]);
        low
    }

    /// One instruction for both, if the product has a factor of 16 bits and no other use.
    fn multiply_add(&mut self, product: Value, addend: Value) -> Option<View> {
        let f = self.f;
        let is_wanted = self.platform.has_general_ternaries
            && self.uses[product] == 1
            && self.is_uniform(product) == self.is_scalar();
        let (Op::Binary(op @ (BinOp::Mul | BinOp::Shl)), &[a, b]) = f.view(product) else {
            return None;
        };
        if !is_wanted {
            return None;
        }
        let [mut a, mut b, addend] = [a, b, addend].map(|source| self.folded(source, true));
        if op == BinOp::Shl {
            let Operand::Immediate(_, count) = b else { return None };
            b = Operand::Immediate(Type::UD, 1 << (count % 32));
        } else if a.view().is_none() || a.ty().bytes() < b.ty().bytes() && b.view().is_some() {
            (a, b) = (b, a);
        }
        let [addend, b] = [addend, b].map(|source| shorten(source, 2).unwrap_or(source));
        let is_readable = |source: &Operand| match *source {
            Operand::View(view) => view.ty.bytes() > 1 && view.stride <= 4,
            _ => source.ty().bytes() == 2,
        };
        let fits =
            a.view().is_some() && b.ty().bytes() == 2 && [addend, a, b].iter().all(is_readable);
        fits.then(|| {
            let sum = self.temporary(Type::D);
            self.push(Kind::alu(AluOp::Mad), sum, &[addend, a, b]);
            sum
        })
    }

    fn multiply_high(&mut self, ty: Type, sources: [Operand; 2]) -> View {
        let [a, b] = ordered(sources);
        let (a, result) = (self.in_register(a), self.temporary(ty));
        let bytes = &mut self.program.regs[result.reg].bytes;
        *bytes = (*bytes).max(GRF_BYTES as u16);
        self.push(Kind::MultiplyHigh, result, &[a.into(), b]);
        result
    }

    fn multiply_qwords(&mut self, a: Value, b: Value) -> View {
        let [x, y] = [a, b].map(|source| {
            let folded = self.folded(source, true);
            shorten(folded, 4).unwrap_or(folded)
        });
        if x.ty().bytes() == 4 && y.ty().bytes() == 4 {
            return self.multiply(Type::Q, [x, y]);
        }
        // The low half of each, and the high half unless that is zero.
        let [(x0, x1), (y0, y1)] = [(a, x), (b, y)].map(|(value, folded)| {
            let whole = if folded.ty() == Type::UD { folded } else { self.raw(value) };
            let whole = self.in_register(whole);
            (whole.half(0), (whole.ty.bytes() == 8).then(|| whole.half(1)))
        });
        let product = self.multiply(Type::UQ, [x0.into(), y0.into()]);
        for (high, low) in [(x1, y0), (y1, x0)] {
            if let Some(high) = high {
                let cross = self.multiply(Type::UD, [high.into(), low.into()]);
                self.alu(AluOp::Add, product.half(1), &[product.half(1).into(), cross.into()]);
            }
        }
        product
    }

    fn cast(&mut self, op: CastOp, to: ir::Type, a: Value) -> View {
        use CastOp::*;
        let from = self.f.ty(a);
        let is_mask = (op, from, to) == (SignExtend, ir::Type::Bool, ir::Type::I32);
        if is_mask || matches!(op, Truncate | Bits | Space) {
            let source = match self.f.view(a) {
                (Op::Binary(BinOp::UShr | BinOp::SShr), &[whole, count])
                    if op == Truncate
                        && from.bytes() == 8
                        && self.f.as_const(count) == Some(32) =>
                {
                    self.raw_in_register(whole).half(1)
                }
                _ => self.raw_in_register(a),
            };
            // A region steps over at most four elements.
            let too_sparse = to == ir::Type::I8 && source.stride == 8;
            return if too_sparse { self.copy(source.typed(Type::UW).into()) } else { source };
        }
        let signed = matches!(op, SignExtend | SignedToFloat | FloatToSigned);
        let source = match (op, from) {
            (ZeroExtend, ir::Type::Bool) => negated(self.plain(a, true)),
            (FloatResize | FloatToSigned | FloatToUnsigned, _) => self.folded(a, true),
            _ => self.plain(a, signed),
        };
        let ty = result_type(to, signed || from == ir::Type::Bool);
        if from.bytes() == 8 && to.bytes() < 8 && !self.is_scalar() {
            // The result lies where the source's elements would.
            let spread = self.temporary(Type::UQ).typed(ty);
            self.mov(spread, source);
            return self.copy(spread.into());
        }
        self.result(AluOp::Mov, ty, &[source])
    }
}
