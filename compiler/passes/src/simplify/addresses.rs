//! Lets neighbouring accesses share an address, although their 32-bit indices might wrap.
//!
//! These rules hold only because the access is valid and its object is small. So they give the
//! access a new address, and leave the old one as it is for its other uses.

use super::Simplifier;
use crate::edit::split_displacement;
use crate::extents::{is_always_small, object_limit};
use smallvec::SmallVec;
use zeolite_ir::BinOp::*;
use zeolite_ir::*;

/// How many offsets of one address are looked at, and how many operations in them.
const MAX_OFFSETS: usize = 6;
const MAX_OPERATIONS: u32 = 24;
/// Accesses further apart than this keep addresses of their own.
const MAX_DISTANCE: u32 = 1 << 20;

/// An address modulo 2^32, less its constant: a pointer plus multiples of integers.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct LinearForm {
    base: Value,
    terms: SmallVec<[(Value, u32); 4]>,
}

/// An access that has been made, with the constant that its [`LinearForm`] leaves out.
#[derive(Clone, Copy)]
pub(super) struct EarlierAccess {
    block: Block,
    address: Value,
    constant: u32,
}

struct Expansion {
    form: LinearForm,
    constant: u32,
    operations: u32,
    may_wrap: bool,
}

impl Simplifier<'_> {
    pub(super) fn simplify_accessed(&mut self, address: Value) -> Value {
        let address = self.within_object(address).unwrap_or(address);
        self.beside_earlier_access(address).unwrap_or(address)
    }

    /// A pointer as another one and the offsets that are added to it, the first one last.
    fn offsets(&self, mut pointer: Value) -> (Value, SmallVec<[Value; MAX_OFFSETS]>) {
        let mut offsets = SmallVec::new();
        while let (Op::PtrAdd, &[base, offset]) = self.f.view(pointer)
            && offsets.len() < MAX_OFFSETS
        {
            pointer = base;
            offsets.push(offset);
        }
        (pointer, offsets)
    }

    /// Where the other offsets from a valid pointer are bounded, the object's size bounds this one.
    fn within_object(&mut self, address: Value) -> Option<Value> {
        let (root, offsets) = self.offsets(address);
        let limit = offsets.first().and_then(|_| object_limit(self.f, self.config, root))?;
        let (mut rests, mut displacement) = (offsets.clone(), 0i64);
        for (index, rest) in rests.iter_mut().enumerate() {
            let others = offsets.iter().enumerate().filter(|&(other, _)| other != index);
            let others = others.map(|(_, &other)| self.facts(other).magnitude());
            let bound = others.fold(limit, u64::saturating_add);
            if self.f.as_const(*rest).is_none() {
                let term;
                (*rest, term) = self.split_term(*rest, Some(bound), 0);
                displacement = displacement.wrapping_add(term);
            }
        }
        if rests == offsets {
            return None;
        }
        let indexed = rests.into_iter().rfold(root, |pointer, rest| self.ptr_add(pointer, rest));
        Some(self.displace(indexed, displacement))
    }

    /// Two valid addresses in one small object are as far apart as their low 32 bits are.
    fn beside_earlier_access(&mut self, address: Value) -> Option<Value> {
        let (base, offsets) = self.offsets(address);
        let form = LinearForm { base, terms: SmallVec::new() };
        let mut sum = Expansion { form, constant: 0, operations: 0, may_wrap: false };
        offsets.into_iter().for_each(|offset| self.expand(offset, 1, &mut sum));
        if !sum.may_wrap || !self.leads_to_small_object(base) {
            return None;
        }
        sum.form.terms.sort_unstable();
        let earlier = self.accesses.get(&sum.form).copied().and_then(|made| {
            let distance = sum.constant.wrapping_sub(made.constant) as i32;
            let is_made = self.dominators.dominates(made.block, self.block);
            (is_made && distance.unsigned_abs() <= MAX_DISTANCE).then_some((made.address, distance))
        });
        let Some((earlier, distance)) = earlier else {
            let made = EarlierAccess { block: self.block, address, constant: sum.constant };
            self.accesses.insert(sum.form, made);
            return None;
        };
        let is_shared =
            split_displacement(self.f, earlier).0 == split_displacement(self.f, address).0;
        (!is_shared).then(|| self.displace(earlier, distance.into()))
    }

    fn leads_to_small_object(&self, base: Value) -> bool {
        is_always_small(self.ty(base))
            || object_limit(self.f, self.config, base).is_some()
            || self.small_objects.as_ref().is_some_and(|small| small.hold(self.f, base))
    }

    /// Adds `factor * value`, which has at least 32 bits.
    fn expand(&self, value: Value, factor: u32, sum: &mut Expansion) {
        sum.operations += 1;
        let constant = |value| self.f.as_const(value).map(|bits| bits as u32);
        let is_disjoint = |a, b| (self.facts(a).zeros | self.facts(b).zeros) as u32 == u32::MAX;
        match self.f.view(value) {
            (Op::Const(bits), _) => {
                return sum.constant = sum.constant.wrapping_add(factor.wrapping_mul(bits as u32));
            }
            _ if sum.operations > MAX_OPERATIONS => {}
            (Op::Cast(CastOp::ZeroExtend | CastOp::SignExtend | CastOp::Truncate), &[a])
                if self.ty(a).bits() >= 32 =>
            {
                sum.may_wrap = true;
                return self.expand(a, factor, sum);
            }
            (Op::Binary(op @ (Add | Sub | Or)), &[a, b]) if op != Or || is_disjoint(a, b) => {
                self.expand(a, factor, sum);
                return self.expand(b, if op == Sub { factor.wrapping_neg() } else { factor }, sum);
            }
            (Op::Binary(op @ (Mul | Shl)), &[a, b]) if let Some(by) = constant(b) => {
                let by = eval::binary(op, self.ty(value), 1, by.into()) as u32;
                return self.expand(a, factor.wrapping_mul(by), sum);
            }
            _ => {}
        }
        match sum.form.terms.iter_mut().find(|(term, _)| *term == value) {
            Some((_, total)) => *total = total.wrapping_add(factor),
            None => sum.form.terms.push((value, factor)),
        }
    }
}
