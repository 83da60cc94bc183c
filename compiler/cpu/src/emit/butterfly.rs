//! Accesses like `a[id ^ distance]`, as sorting networks and transforms make them: the lanes take
//! neighbouring elements, in another order.

use super::Emitter;
use super::gather::Indexed;
use super::values::LANE_ZERO;
use crate::address::AddressParts;
use zeolite_ir::*;
use zeolite_llvm::{Operand, Ty};

pub struct Butterfly {
    /// Whether the lanes really are in that order.
    pub holds: Operand,
    start: Operand,
    /// The element that each lane takes, and equally the lane that takes each element.
    partners: Operand,
}

impl Emitter<'_> {
    pub fn butterfly(&mut self, address: Value, at: Indexed, ty: Ty) -> Option<Butterfly> {
        let mut index = AddressParts::of(self.f, address).index?;
        while let (Op::Binary(BinOp::Add), &[a, b]) = self.f.view(index) {
            index = if self.strides.is_uniform(a) {
                b
            } else {
                Some(a).filter(|_| self.strides.is_uniform(b))?
            };
        }
        let (Op::Binary(BinOp::Xor), &[a, b]) = self.f.view(index) else { return None };
        let strides =
            [a, b].map(|operand| self.strides.affine(operand).map(|affine| affine.stride));
        let is_candidate = matches!(strides, [Some(1), Some(0)] | [Some(0), Some(1)]);
        if !is_candidate || at.scale != ty.elem_bytes() || !self.can_permute(ty) {
            return None;
        }
        let first = self.w.extract(at.index, LANE_ZERO);
        let all_first = self.w.splat(first, self.lanes);
        let expected = self.w.binary("xor", all_first, at.index.ty.ramp(0, 1));
        let as_expected = self.w.compare("icmp eq", at.index, expected);
        let lowest = self.w.binary_imm("and", first, !u64::from(self.lanes - 1));
        let partners = self.w.resize(expected, 32);
        Some(Butterfly {
            holds: self.in_all_active(as_expected),
            start: self.w.index(at.base, lowest, at.scale),
            partners,
        })
    }

    fn partners_mask(&mut self, butterfly: &Butterfly) -> Operand {
        let active = self.active();
        if self.mask.is_none() {
            return active;
        }
        let words = self.w.cast("sext", active, butterfly.partners.ty);
        let words = self.permute_lanes(words, butterfly.partners);
        self.w.compare("icmp slt", words, words.ty.constant(0))
    }

    pub fn load_butterfly(&mut self, butterfly: &Butterfly, ty: Ty) -> Operand {
        let mask = self.partners_mask(butterfly);
        let elements = self.load_contiguous(ty, butterfly.start, mask);
        self.permute_lanes(elements, butterfly.partners)
    }

    pub fn store_butterfly(&mut self, butterfly: &Butterfly, values: Operand) {
        let mask = self.partners_mask(butterfly);
        let elements = self.permute_lanes(values, butterfly.partners);
        self.store_contiguous(butterfly.start, elements, mask);
    }
}
