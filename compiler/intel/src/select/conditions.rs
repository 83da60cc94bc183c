//! Comparisons, and the flag that selects and branches test.

use super::arithmetic::result_type;
use super::{CONDITION_FLAG, InstSelector, SPARE_FLAG};
use crate::machine::{Inst, Operand, View};
use gen_isa::{AluOp, Condition, Type};
use zeolite_ir::{self as ir, BinOp, Cond, Op, Value};

/// The most comparisons that are repeated at each use of their conjunction or disjunction.
const MAX_CHAIN: usize = 4;

impl InstSelector<'_> {
    /// Compares into the flag and, where `result` is given, into a register.
    fn compare(&mut self, comparison: Value, result: Option<View>) -> &mut Inst {
        use {Cond::*, Condition::*};
        let (Op::Compare(cond), &[a, b]) = self.f.view(comparison) else {
            unreachable!("only comparisons are compared");
        };
        let (forward, backward) = match cond {
            Eq | FEq => (Equal, Equal),
            Ne | FNe => (NotEqual, NotEqual),
            ULt | SLt | FLt => (Less, Greater),
            ULe | SLe | FLe => (LessEqual, GreaterEqual),
            FUnordered => unreachable!("this is lowered before instruction selection"),
        };
        let [a, b] = self.pair(a, b, matches!(cond, SLt | SLe));
        let (condition, sources) =
            if a.view().is_some() { (forward, [a, b]) } else { (backward, [b, a]) };
        let widest = if a.ty().bytes() >= b.ty().bytes() { a.ty() } else { b.ty() };
        let ty = if widest.bytes() == 1 { Type::W } else { widest };
        let destination = match result {
            Some(result) if ty.bytes() == 4 => result.typed(ty).into(),
            _ => Operand::null(ty),
        };
        self.conditional(AluOp::Cmp, Some(condition), destination, &sources)
    }

    pub(super) fn comparison_value(&mut self, comparison: Value) -> View {
        let result = self.temporary(Type::D);
        let inst = self.compare(comparison, Some(result));
        inst.flag = SPARE_FLAG;
        if inst.written().is_none() {
            self.mov(result, Operand::dword(0));
            self.mov(result, Operand::dword(-1)).when(SPARE_FLAG, true);
        }
        result
    }

    /// Brings a `Bool` into the flag. Returns the value that a channel's bit has where it holds.
    pub(super) fn test(&mut self, mut condition: Value) -> bool {
        let f = self.f;
        let mut holds = true;
        while let (Op::Binary(BinOp::Xor), &[inner, other]) = f.view(condition)
            && f.as_const(other) == Some(1)
        {
            (condition, holds) = (inner, !holds);
        }
        let (part, wanted) = (self.part(), Some((condition, self.channels)));
        if std::mem::replace(&mut self.in_flag[part], wanted) != wanted {
            self.compute_flag(condition, MAX_CHAIN);
        }
        holds
    }

    fn compute_flag(&mut self, condition: Value, budget: usize) {
        let f = self.f;
        let is_comparison = |value| matches!(f.op(value), Op::Compare(_));
        match f.view(condition) {
            (Op::Compare(_), _) => self.compare(condition, None).flag = CONDITION_FLAG,
            // The last comparison runs only in the channels that it can still change.
            (Op::Binary(op @ (BinOp::And | BinOp::Or)), &[a, b])
                if budget > 1 && (is_comparison(a) || is_comparison(b)) =>
            {
                let (rest, last) = if is_comparison(b) { (a, b) } else { (b, a) };
                self.compute_flag(rest, budget - 1);
                self.compare(last, None).when(CONDITION_FLAG, op == BinOp::And);
            }
            _ => self.test_nonzero(condition).flag = CONDITION_FLAG,
        }
    }

    pub(super) fn test_nonzero(&mut self, value: Value) -> &mut Inst {
        let sources = [self.plain(value, true), Operand::dword(0)];
        self.conditional(AluOp::Cmp, Some(Condition::NotEqual), Operand::null(Type::D), &sources)
    }

    pub(super) fn select(&mut self, ty: ir::Type, condition: Value, a: Value, b: Value) -> View {
        let holds = self.test(condition);
        let choose = |this: &mut Self, result: View, [a, b]: [Operand; 2]| {
            let (sources, first_if) =
                if a.view().is_some() { ([a, b], holds) } else { ([b, a], !holds) };
            this.alu(AluOp::Sel, result, &sources).when(CONDITION_FLAG, first_if);
        };
        if self.needs_halves(ty) {
            return self.by_halves(a, b, choose);
        }
        let (sources, result) = (self.pair(a, b, true), self.temporary(result_type(ty, true)));
        choose(self, result, sources);
        result
    }
}
