//! Pairs of operations on dwords that one instruction of three sources does.

use super::InstSelector;
use super::operands::{negated, shorten};
use crate::machine::{Kind, Operand, View};
use gen_isa::{AluOp, Type};
use smallvec::SmallVec;
use zeolite_ir::{self as ir, BinOp, Op, Value};

/// The truth tables of the three sources themselves.
const SOURCE_TABLES: [u8; 3] = [0xAA, 0xCC, 0xF0];

fn is_readable(source: &Operand) -> bool {
    match *source {
        Operand::View(view) => view.ty.bytes() > 1 && view.stride <= 4,
        _ => source.ty().bytes() == 2,
    }
}

impl InstSelector<'_> {
    pub(super) fn ternary(&mut self, op: BinOp, a: Value, b: Value) -> Option<View> {
        if self.f.ty(a) != ir::Type::I32 {
            return None;
        }
        match op {
            BinOp::Add => (self.multiply_add(a, b).or_else(|| self.multiply_add(b, a)))
                .or_else(|| self.add_to_sum(a, |this| this.folded(b, true)))
                .or_else(|| self.add_to_sum(b, |this| this.folded(a, true))),
            BinOp::Sub => self.add_to_sum(a, |this| negated(this.plain(b, true))),
            BinOp::And | BinOp::Or | BinOp::Xor => self.combine_bits(op, a, b),
            _ => None,
        }
    }

    /// Its operation and operands, if nothing is lost by computing it within its user.
    fn absorbable(&self, value: Value) -> Option<(BinOp, [Value; 2])> {
        let (Op::Binary(op), &[a, b]) = self.f.view(value) else { return None };
        let is_near = self.homes[value] == Some(self.layout.order[self.block]);
        (self.uses[value] == 1 && is_near).then_some((op, [a, b]))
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
        let fits =
            a.view().is_some() && b.ty().bytes() == 2 && [addend, a, b].iter().all(is_readable);
        fits.then(|| {
            let sum = self.temporary(Type::D);
            self.push(Kind::alu(AluOp::Mad), sum, &[addend, a, b]);
            sum
        })
    }

    pub(super) fn add_to_sum(
        &mut self,
        sum: Value,
        term: impl FnOnce(&mut Self) -> Operand,
    ) -> Option<View> {
        let wanted = self.absorbable(sum).filter(|_| self.platform.has_operation(AluOp::Add3));
        let (a, b) = match wanted? {
            (BinOp::Add, [a, b]) => (self.folded(a, true), self.folded(b, true)),
            (BinOp::Sub, [a, b]) => (self.folded(a, true), negated(self.plain(b, true))),
            _ => return None,
        };
        let mut sources = [a, b, term(self)];
        if sources.iter().any(|source| source.view().is_some() && !is_readable(source)) {
            return None;
        }
        // Only the last source is left as an immediate.
        sources.sort_by_key(|source| source.view().is_none());
        for (index, source) in sources.iter_mut().enumerate() {
            let short = shorten(*source, 2).filter(|_| index == 2);
            *source = short.unwrap_or_else(|| self.in_register(*source).into());
        }
        let result = self.temporary(Type::D);
        self.push(Kind::alu(AluOp::Add3), result, &sources);
        Some(result)
    }

    /// One `bfn` for a tree of logic with at most three different leaves.
    fn combine_bits(&mut self, op: BinOp, a: Value, b: Value) -> Option<View> {
        if !self.platform.has_operation(AluOp::Bfn) {
            return None;
        }
        let attempt = |depths: [u32; 2]| {
            let (mut leaves, mut operations) = (SmallVec::new(), 0);
            let left = self.truth_table(a, depths[0], &mut leaves, &mut operations)?;
            let right = self.truth_table(b, depths[1], &mut leaves, &mut operations)?;
            (operations > 0 && !leaves.is_empty()).then_some((apply(op, left, right), leaves))
        };
        let (table, leaves) = [[3, 3], [1, 0], [0, 1]].into_iter().find_map(attempt)?;
        let sources = [0, 1, 2].map(|index| self.raw(leaves[index.min(leaves.len() - 1)]));
        if sources.iter().any(|source| source.view().is_some_and(|view| view.stride > 4)) {
            return None;
        }
        let result = self.temporary(Type::UD);
        self.alu(AluOp::Bfn, result, &sources).truth_table = table;
        Some(result)
    }

    fn truth_table(
        &self,
        value: Value,
        depth: u32,
        leaves: &mut SmallVec<[Value; 4]>,
        operations: &mut u32,
    ) -> Option<u8> {
        if self.f.as_signed(value) == Some(-1) {
            return Some(u8::MAX);
        }
        if let Some((op @ (BinOp::And | BinOp::Or | BinOp::Xor), [a, b])) = self.absorbable(value)
            && depth > 0
        {
            *operations += 1;
            let left = self.truth_table(a, depth - 1, leaves, operations)?;
            return Some(apply(op, left, self.truth_table(b, depth - 1, leaves, operations)?));
        }
        let index = leaves.iter().position(|&leaf| leaf == value).unwrap_or_else(|| {
            leaves.push(value);
            leaves.len() - 1
        });
        SOURCE_TABLES.get(index).copied()
    }
}

fn apply(op: BinOp, a: u8, b: u8) -> u8 {
    match op {
        BinOp::And => a & b,
        BinOp::Or => a | b,
        _ => a ^ b,
    }
}
