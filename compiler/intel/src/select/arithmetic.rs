//! The operations that depend on their operands alone.

use super::InstSelector;
use super::operands::{integer_type, machine_type, negated, raw_type, shorten, slot};
use crate::machine::{Kind, Operand, View, whole_register};
use gen_isa::{AluOp, Condition, Type};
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
            (Op::Binary(op), &[a, b]) if let Some(result) = self.ternary(op, a, b) => result,
            (Op::Binary(op), &[a, b]) => self.integer_binary(op, ty, a, b),
            (Op::PtrAdd, &[a, b]) => self.integer_binary(BinOp::Add, ty, a, b),
            (Op::Fma, &[a, b, c]) => {
                let sources = [c, a, b].map(|source| self.folded(source, true));
                if ty == ir::Type::F16 && self.is_scalar() && !self.platform.has_general_ternaries {
                    // Gen9 writes a scalar by masking one of four dwords, which does not suit halves.
                    let all = whole_register(self.platform);
                    let row =
                        self.on_channels(all, |this| this.result(AluOp::Mad, Type::HF, &sources));
                    return self.copy(View { stride: 0, ..row }.into());
                }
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

    /// Whether logic and selection on this type must be done on dwords.
    pub(super) fn needs_halves(&self, ty: ir::Type) -> bool {
        ty.bytes() == 8 && !ty.is_float() && !self.platform.has_qword_logic
    }

    /// Gives `select` each half of a result, with those of the operands.
    pub(super) fn by_halves(
        &mut self,
        a: Value,
        b: Value,
        select: impl Fn(&mut Self, View, [Operand; 2]),
    ) -> View {
        let sources = [a, b].map(|source| self.folded(source, false));
        let whole = self.temporary(Type::UQ);
        for index in 0..2 {
            let half = |source: Operand| match (source.ty().bytes(), index) {
                (4, 1) => Operand::Immediate(Type::UD, 0),
                _ => source.half(index),
            };
            select(self, whole.half(index), sources.map(half));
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
                if op != AluOp::Add && self.needs_halves(ty) {
                    return self.by_halves(a, b, |this, half, sources| {
                        this.alu(op, half, &ordered(sources));
                    });
                }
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
                match self.platform.multiplies_dwords {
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

    fn multiply_high(&mut self, ty: Type, sources: [Operand; 2]) -> View {
        let [a, b] = ordered(sources);
        let (a, result) = (self.in_register(a), self.temporary(ty));
        self.grow(result.reg, 1);
        self.push(Kind::MultiplyHigh, result, &[a.into(), b]);
        result
    }

    /// The whole product of two dwords, each of which is signed if its type is.
    fn multiply_wide(&mut self, ty: Type, sources: [Operand; 2]) -> View {
        if self.platform.multiplies_dwords {
            return self.multiply(ty, sources);
        }
        let (low, high) =
            (self.multiply(Type::UD, sources), self.multiply_high(sources[0].ty(), sources));
        self.join([low.into(), high.typed(Type::UD).into()])
    }

    fn multiply_qwords(&mut self, a: Value, b: Value) -> View {
        let [x, y] = [a, b].map(|source| {
            let folded = self.folded(source, true);
            shorten(folded, 4).unwrap_or(folded)
        });
        // A constant without its highest bit suits either signedness.
        let [x, y] = [(x, y), (y, x)].map(|(own, other)| match own {
            Operand::Immediate(_, bits @ ..=0x7FFF_FFFF) if other.ty() == Type::UD => {
                Operand::Immediate(Type::UD, bits)
            }
            _ => own,
        });
        let agree = x.ty() == y.ty() || self.platform.multiplies_dwords;
        if x.ty().bytes() == 4 && y.ty().bytes() == 4 && agree {
            return self.multiply_wide(Type::Q, [x, y]);
        }
        // The low half of each, and the high half unless that is zero.
        let [(x0, x1), (y0, y1)] = [(a, x), (b, y)].map(|(value, folded)| {
            let whole = if folded.ty() == Type::UD { folded } else { self.raw(value) };
            let whole = self.in_register(whole);
            (whole.half(0), (whole.ty.bytes() == 8).then(|| whole.half(1)))
        });
        let product = self.multiply_wide(Type::UQ, [x0.into(), y0.into()]);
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
            // A region steps over at most four elements, and over two where words are packed on Xe2.
            let narrowest = if self.platform.restricts_narrow_integers { 4 } else { 2 };
            let too_sparse = to.bytes() < narrowest && source.stride == 8;
            return if too_sparse { self.copy(source.typed(Type::UW).into()) } else { source };
        }
        let signed = matches!(op, SignExtend | SignedToFloat | FloatToSigned);
        let source = match (op, from) {
            // A half that arrived in a dword is converted from there.
            (_, ir::Type::F16) if let Some(unpacked) = self.unpacked(a) => unpacked.into(),
            (ZeroExtend, ir::Type::Bool) => negated(self.plain(a, true)),
            (FloatResize | FloatToSigned | FloatToUnsigned, _) => self.folded(a, true),
            // The float pipe reads no bytes.
            (SignedToFloat | UnsignedToFloat, ir::Type::I8) if self.platform.aligns_regions => {
                let byte = self.plain(a, signed);
                self.result(AluOp::Mov, Type::D, &[byte]).into()
            }
            _ => self.plain(a, signed),
        };
        let ty = result_type(to, signed || from == ir::Type::Bool);
        if from.bytes() == 8 && to.bytes() < 8 && !self.is_scalar() {
            // The result lies where the source's elements would.
            let spread = self.temporary(Type::UQ).typed(ty);
            self.mov(spread, source);
            return self.copy(spread.into());
        }
        // A conversion gives a half in a dword.
        let result = self.temporary(raw_type(to)).typed(ty);
        self.mov(result, source);
        result
    }
}
