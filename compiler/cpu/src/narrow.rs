//! Computes the indices of gathers and scatters in 32 bits, which doubles the lanes of each
//! instruction, and spares the slow products of 64-bit vectors.
//!
//! An access to a small object is less than 2 GiB from any other pointer into it, so the low bits of
//! its offset decide it.

use crate::address::AddressParts;
use crate::axis;
use rustc_hash::FxHashMap;
use zeolite_ir::analysis::Cfg;
use zeolite_ir::*;
use zeolite_passes::{PassConfig, object_limit};
use zeolite_simd::Strides;

/// How far into an index the operations are narrowed. What lies beyond is truncated.
const MAX_DEPTH: u32 = 8;
/// The size of a small object leaves this much room below 2 GiB. An index that is scaled has more.
const MAX_BYTE_DISPLACEMENT: u64 = 1 << 19;
const MAX_DISPLACEMENT: u64 = 1 << 30;

/// Returns whether it changed anything.
pub fn narrow_indices(f: &mut Function, config: &PassConfig, axis: u8) -> bool {
    let cfg = Cfg::new(f);
    let strides = axis::strides(f, &cfg, axis);
    let mut changed = false;
    for &block in &cfg.order {
        let mut narrower = Narrower { b: Builder::new(f, block), narrowed: FxHashMap::default() };
        for inst in std::mem::take(&mut narrower.b.f.blocks[block].insts) {
            if let (Op::Load(_) | Op::Store(_) | Op::Atomic(..), &[address, ..]) =
                narrower.b.f.view(inst)
                && let Some(sum) = Sum::of(narrower.b.f, config, &strides, address)
            {
                narrower.b.f.values[inst].args[0] = narrower.address(&sum);
                changed = true;
            }
            narrower.b.keep(inst);
        }
    }
    changed
}

/// An address as a pointer into a small object, scaled indices and a constant.
struct Sum {
    root: Value,
    terms: Vec<AddressParts>,
    displacement: i64,
}

impl Sum {
    /// `None` unless the lanes' addresses may be scattered, and are computed in 64 bits.
    fn of(f: &Function, config: &PassConfig, strides: &Strides, address: Value) -> Option<Self> {
        if strides.affine(address).is_some_and(|affine| !affine.is_guess()) {
            return None;
        }
        let mut sum = Self { root: address, terms: Vec::new(), displacement: 0 };
        while f.op(sum.root) == Op::PtrAdd && sum.terms.len() < MAX_DEPTH as usize {
            let parts = AddressParts::of(f, sum.root);
            (sum.root, sum.displacement) =
                (parts.base, sum.displacement.wrapping_add(parts.offset));
            sum.terms.extend(parts.index.map(|_| parts));
        }
        let last = sum.terms.first()?;
        let is_narrow = last.extension.is_some() && strides.is_uniform(last.base);
        let limit = if sum.shift() == 0 { MAX_BYTE_DISPLACEMENT } else { MAX_DISPLACEMENT };
        let is_small = f.ty(sum.root) == f.ty(address)
            && object_limit(f, config, sum.root).is_some()
            && sum.displacement.unsigned_abs() <= limit;
        (is_small && !is_narrow && strides.is_uniform(sum.root)).then_some(sum)
    }

    /// The logarithm of the scale that all the terms share.
    fn shift(&self) -> u32 {
        self.terms.iter().map(|term| term.scale.trailing_zeros()).min().unwrap_or(0)
    }
}

struct Narrower<'f> {
    b: Builder<'f>,
    narrowed: FxHashMap<Value, Value>,
}

impl Narrower<'_> {
    fn address(&mut self, sum: &Sum) -> Value {
        let shift = sum.shift();
        let mut total = self.b.i32(0);
        for term in sum.terms.iter().rev() {
            let index = term.index.expect("a term has one");
            let index = match term.extension {
                Some(op) => self.b.resize(Type::I32, index, op == CastOp::SignExtend),
                None => self.low_bits(index, MAX_DEPTH),
            };
            let scaled = self.b.binary_imm(BinOp::Mul, index, (term.scale >> shift).into());
            total = self.b.add(total, scaled);
        }
        let index = self.b.resize(Type::I64, total, true);
        let offset = self.b.binary_imm(BinOp::Shl, index, shift.into());
        let indexed = self.b.ptr_add(sum.root, offset);
        self.b.ptr_add_imm(indexed, sum.displacement as u64)
    }

    fn low_bits(&mut self, value: Value, depth: u32) -> Value {
        use BinOp::*;
        if let Some(&known) = self.narrowed.get(&value) {
            return known;
        }
        let f = &self.b.f;
        let narrow = match f.view(value) {
            (Op::Cast(op @ (CastOp::SignExtend | CastOp::ZeroExtend)), &[a]) => {
                self.b.resize(Type::I32, a, op == CastOp::SignExtend)
            }
            (Op::Binary(op @ (Add | Sub | Mul | And | Or | Xor | Shl)), &[a, b])
                if depth > 0 && (op != Shl || f.as_const(b).is_some_and(|count| count < 32)) =>
            {
                let [a, b] = [a, b].map(|operand| self.low_bits(operand, depth - 1));
                self.b.binary(op, a, b)
            }
            _ => self.b.resize(Type::I32, value, false),
        };
        self.narrowed.insert(value, narrow);
        narrow
    }
}
