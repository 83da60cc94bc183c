//! Loads like `a[(int)(x * 0.7f)]` or `a[x / 2]`, as resampling makes them: the lanes take their
//! elements from a stretch that is no longer than the vector.

use super::Emitter;
use super::gather::Indexed;
use crate::address::AddressParts;
use zeolite_ir::*;
use zeolite_llvm::{Operand, Ty};

/// How many instructions of an index are looked at.
const MAX_SLICE: usize = 24;

pub struct Window {
    /// Whether the lanes really are that close.
    pub holds: Operand,
    start: Operand,
    /// Each lane's element, counted from the first active lane's.
    picks: Operand,
}

impl Emitter<'_> {
    pub fn window(&mut self, address: Value, at: Indexed, ty: Ty) -> Option<Window> {
        let index = AddressParts::of(self.f, address).index?;
        // Lanes on both sides of a wrap would be too far apart for a small object.
        let suits = self.tuned
            && self.is_in_small_object(address)
            && at.scale == ty.elem_bytes()
            && self.can_permute(ty);
        if !suits || !self.is_scaled_id(index) {
            return None;
        }
        let lane = self.first_lane();
        let first = self.w.extract(at.index, lane);
        let all_first = self.w.splat(first, self.lanes);
        let picks = self.w.binary("sub", at.index, all_first);
        let near = self.w.compare("icmp ult", picks, picks.ty.constant(self.lanes.into()));
        Some(Window {
            holds: self.in_all_active(near),
            start: self.w.index(at.base, first, at.scale),
            picks: self.w.resize(picks, 32),
        })
    }

    /// It reads only between the lanes' own elements, so it touches no other page.
    pub fn load_window(&mut self, window: &Window, ty: Ty) -> Operand {
        let last = self.combine_lanes(Scan::Reduce, BinOp::UMax, 0, window.picks);
        let last = self.w.splat(last, self.lanes);
        let mask = self.w.compare("icmp ule", last.ty.ramp(0, 1), last);
        let elements = self.load_contiguous(ty, window.start, mask);
        self.permute_lanes(elements, window.picks)
    }

    /// Whether the value is made of affine ones by sums and products, as `id * stride` is.
    pub fn is_polynomial(&self, value: Value) -> bool {
        use {BinOp::*, CastOp::*};
        let mut work = vec![value];
        for _ in 0..MAX_SLICE {
            let Some(value) = work.pop() else { return true };
            match self.f.view(value) {
                _ if self.strides.affine(value).is_some() => {}
                (Op::PtrAdd | Op::Binary(Add | Sub | Mul | Shl), args)
                | (Op::Cast(Truncate | SignExtend | ZeroExtend), args) => work.extend(args),
                _ => return false,
            }
        }
        false
    }

    /// Whether the index follows from the ids alone, by way of a step that may shrink them.
    pub fn is_scaled_id(&self, index: Value) -> bool {
        use BinOp::*;
        let (mut work, mut shrinks) = (vec![index], false);
        for _ in 0..MAX_SLICE {
            let Some(value) = work.pop() else { return shrinks };
            if self.exact_affine(value).is_some() {
                continue;
            }
            let (op, args) = self.f.view(value);
            if !op.is_pure() || op == Op::Param {
                return false;
            }
            shrinks |= matches!(
                op,
                Op::Cast(CastOp::FloatToSigned | CastOp::FloatToUnsigned)
                    | Op::Binary(UShr | SShr | UDiv | SDiv | UMulHigh | SMulHigh)
            );
            work.extend(args);
        }
        shrinks
    }
}
