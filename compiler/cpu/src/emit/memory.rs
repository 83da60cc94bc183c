//! Chooses how to make a load or a store from what is known of its addresses.

use super::gather::Indexed;
use super::values::LANE_ZERO;
use super::{Emitter, no_values};
use crate::address::{AddressParts, is_own};
use zeolite_ir::*;
use zeolite_llvm::{Operand, Ty};

/// The lanes of a longer stride could span a wrap and still be close enough for one allocation.
const MAX_STRIDE: u64 = 1 << 19;

#[derive(Clone, Copy, PartialEq)]
pub enum Pattern {
    Uniform,
    /// The active lanes' addresses are this many bytes apart.
    Strided(i64),
    /// They often are.
    Guessed(i64),
    Scattered,
}

impl Emitter<'_> {
    pub fn pattern(&self, address: Value) -> Pattern {
        match self.strides.affine(address) {
            Some(affine) if affine.is_uniform() => Pattern::Uniform,
            Some(affine) if affine.is_exact() => Pattern::Strided(affine.stride),
            Some(affine) if affine.stride.unsigned_abs() > MAX_STRIDE => Pattern::Scattered,
            // Lanes on both sides of a wrap would be too far apart for one allocation.
            Some(affine) if !affine.is_guess() && self.is_in_small_object(address) => {
                Pattern::Strided(affine.stride)
            }
            Some(affine) => Pattern::Guessed(affine.stride),
            None => Pattern::Scattered,
        }
    }

    pub fn is_in_small_object(&self, address: Value) -> bool {
        !self.huge || is_own(self.f, address)
    }

    /// Where lane 0 would be if it kept to the stride. It may be inactive, and have wrapped.
    pub fn strided_start(&mut self, address: Value) -> Operand {
        let affine = self.strides.affine(address).expect("the address is strided");
        if affine.is_exact() {
            return self.scalar(address);
        }
        let first = self.first_lane();
        let known = self.at_lane(address, first);
        self.advance(known, first, -affine.stride)
    }

    /// The address of `lane`, given lane 0's.
    pub fn strided_address(&mut self, start: Operand, stride: i64, lane: u32) -> Operand {
        self.w.index(start, Ty::I64.constant((stride as u64).wrapping_mul(lane.into())), 1)
    }

    pub fn indexed(&mut self, address: Value) -> Indexed {
        if let Pattern::Strided(stride) = self.pattern(address)
            && stride.unsigned_abs() <= MAX_STRIDE
        {
            let index = Ty::I32.with_lanes(self.lanes).ramp(0, stride);
            return Indexed { base: self.strided_start(address), index, scale: 1 };
        }
        let AddressParts { base, index, extension, scale, offset } =
            AddressParts::of(self.f, address);
        let Some(index) = index.filter(|_| self.strides.is_uniform(base)) else {
            let addresses = self.vector(address);
            let index = self.w.reinterpret(addresses, addresses.ty.to_int());
            return Indexed { base: Ty::PTR.constant(0), index, scale: 1 };
        };
        let (index, words) = (self.vector(index), Ty::I32.with_lanes(self.lanes));
        let (index, bias) = match extension {
            // The hardware takes the index as signed.
            Some(CastOp::ZeroExtend) if index.ty == words => {
                (self.w.binary_imm("xor", index, 1 << 31), 1 << 31)
            }
            Some(CastOp::ZeroExtend) => (self.w.cast("zext", index, words), 0),
            Some(_) => (self.w.cast("sext", index, words), 0),
            None => (index, 0),
        };
        let offset = (offset as u64).wrapping_add(bias * u64::from(scale));
        Indexed { base: self.w.index(self.scalar(base), Ty::I64.constant(offset), 1), index, scale }
    }

    /// The stride that is worth a test, for elements of this size. Arrays with strides of their own
    /// are mostly dense, and the neighbours in a mesh often lie side by side.
    pub fn stride_to_test(&self, address: Value, size: i64) -> Option<i64> {
        match self.pattern(address) {
            Pattern::Guessed(stride) => Some(stride),
            Pattern::Scattered if self.tuned && !self.is_in_table(address) => Some(size),
            _ => None,
        }
    }

    /// Whether the address looks like that of an entry in a table, or is scaled for resampling.
    fn is_in_table(&self, address: Value) -> bool {
        let Some(index) = AddressParts::of(self.f, address).index else { return false };
        is_own(self.f, address)
            || self.f.ty(index).bits() < 32
            || matches!(self.f.op(index), Op::Binary(BinOp::And))
            || self.is_scaled_id(index)
    }

    /// Whether the test of a stride is likely to hold. If not, the access counts as a gather.
    fn count_unless_guessed(&mut self, address: Value) -> Option<bool> {
        let is_guessed = self.pattern(address) != Pattern::Scattered || self.is_polynomial(address);
        self.gathers += u32::from(!is_guessed);
        is_guessed.then_some(true)
    }

    /// Tests a guessed stride. Returns whether it holds, and lane 0's address.
    pub fn test_stride(&mut self, at: Indexed, stride: i64) -> Option<(Operand, Operand)> {
        let step = (stride % i64::from(at.scale) == 0).then(|| stride / i64::from(at.scale))?;
        let first = self.w.extract(at.index, LANE_ZERO);
        let all_first = self.w.splat(first, self.lanes);
        let expected = self.w.binary("add", all_first, at.index.ty.ramp(0, step));
        let as_expected = self.w.compare("icmp eq", at.index, expected);
        let holds = self.in_all_active(as_expected);
        Some(self.unless_wrapping(at, first, step, holds))
    }

    /// Adds to `holds` that indices which rise by `step` from `first` do not wrap. Returns that, and
    /// lane 0's address.
    pub fn unless_wrapping(
        &mut self,
        at: Indexed,
        first: Operand,
        step: i64,
        mut holds: Operand,
    ) -> (Operand, Operand) {
        if first.ty == Ty::I32 && step != 0 {
            let last =
                first.ty.constant((i64::from(i32::MAX) - step * i64::from(self.lanes)) as u64);
            let cannot_wrap = self.w.compare("icmp sle", first, last);
            holds = self.w.binary("and", holds, cannot_wrap);
        }
        (holds, self.w.index(at.base, first, at.scale))
    }

    pub fn load(&mut self, inst: Value, access: Access) -> Operand {
        let (address, ty) = (self.f.args(inst)[0], self.vector_type(inst));
        let size = i64::from(ty.elem_bytes());
        match self.pattern(address) {
            Pattern::Uniform => {
                let (ty, at, Access { align, volatile }) =
                    (ty.scalar(), self.scalar(address), access);
                let volatile = if volatile { "volatile " } else { "" };
                let fixed = self.f.ty(address) == Type::Ptr(Space::Argument);
                let note = if fixed { ", !invariant.load !{}" } else { "" };
                let align = align.min(ty.elem_bytes());
                self.w.value(ty, format_args!("load {volatile}{ty}, {at}, align {align}{note}"))
            }
            Pattern::Strided(stride) if stride == 0 || stride.abs() == size => {
                let start = self.strided_start(address);
                self.load_along(ty, start, stride)
            }
            Pattern::Strided(stride) if self.unrolls_lanes() => {
                let start = self.strided_start(address);
                self.load_apart(ty, start, stride)
            }
            _ => {
                let at = self.indexed(address);
                let gather = |e: &mut Self| e.gather(ty, at, access.align);
                if let Some(butterfly) = self.butterfly(address, at, ty) {
                    let permuted = |e: &mut Self| e.load_butterfly(&butterfly, ty);
                    return self.mostly(butterfly.holds, ty, permuted, gather);
                }
                if let Some(index) = self.linear_index(address)
                    && let Some((is_dense, start)) = self.test_step(at, index, size)
                    && let Some((is_same, _)) = self.test_step(at, index, 0)
                {
                    let other = |e: &mut Self| {
                        let same = |e: &mut Self| vec![e.load_along(ty, start, 0)];
                        e.either(is_same, None, &[ty], same, |e| vec![gather(e)])
                    };
                    let dense = |e: &mut Self| vec![e.load_along(ty, start, size)];
                    return self.either(is_dense, None, &[ty], dense, other)[0];
                }
                if let Some(stride) = self.stride_to_test(address, size)
                    && (stride == 0 || stride == size)
                    && let Some((holds, start)) = self.test_stride(at, stride)
                {
                    let along = |e: &mut Self| vec![e.load_along(ty, start, stride)];
                    let likely = self.count_unless_guessed(address);
                    return self.either(holds, likely, &[ty], along, |e| vec![gather(e)])[0];
                }
                if let Some(window) = self.window(address, at, ty) {
                    let permuted = |e: &mut Self| vec![e.load_window(&window, ty)];
                    return self.either(window.holds, None, &[ty], permuted, |e| vec![gather(e)])
                        [0];
                }
                self.gathers += 1;
                gather(self)
            }
        }
    }

    /// Loads elements that are one and the same, or next to each other in either direction.
    fn load_along(&mut self, ty: Ty, start: Operand, stride: i64) -> Operand {
        let mask = self.active();
        if stride == 0 {
            let element = self.w.load(ty.scalar(), start, 1);
            self.w.splat(element, self.lanes)
        } else if stride > 0 {
            self.load_contiguous(ty, start, mask)
        } else {
            let (lowest, mask) =
                (self.strided_address(start, stride, self.lanes - 1), self.reverse(mask));
            let backwards = self.load_contiguous(ty, lowest, mask);
            self.reverse(backwards)
        }
    }

    pub fn store(&mut self, address: Value, value: Value, access: Access) {
        let size = i64::from(self.f.ty(value).bytes());
        let pattern = self.pattern(address);
        if pattern == Pattern::Uniform {
            let lane = if self.strides.is_uniform(value) { LANE_ZERO } else { self.first_lane() };
            let (value, at) = (self.at_lane(value, lane), self.scalar(address));
            let volatile = if access.volatile { "volatile " } else { "" };
            let align = access.align.min(value.ty.elem_bytes());
            return self.w.effect(format_args!("store {volatile}{value}, {at}, align {align}"));
        }
        let (values, mask) = (self.vector(value), self.active());
        if pattern == Pattern::Strided(size) {
            let start = self.strided_start(address);
            return self.store_contiguous(start, values, mask);
        }
        if pattern == Pattern::Strided(-size) {
            let start = self.strided_start(address);
            let lowest = self.strided_address(start, -size, self.lanes - 1);
            let (values, mask) = (self.reverse(values), self.reverse(mask));
            return self.store_contiguous(lowest, values, mask);
        }
        if let Pattern::Strided(stride) = pattern
            && self.unrolls_lanes()
        {
            let start = self.strided_start(address);
            return self.store_apart(start, stride, values);
        }
        let at = self.indexed(address);
        let scatter = |e: &mut Self| e.scatter(at, values);
        if let Some(butterfly) = self.butterfly(address, at, values.ty) {
            self.mostly_do(butterfly.holds, |e| e.store_butterfly(&butterfly, values), scatter);
        } else if let Some(index) = self.linear_index(address)
            && let Some((is_dense, start)) = self.test_step(at, index, size)
        {
            let dense = no_values(|e: &mut Self| e.store_contiguous(start, values, mask));
            self.either(is_dense, None, &[], dense, no_values(scatter));
        } else if self.stride_to_test(address, size) == Some(size)
            && let Some((holds, start)) = self.test_stride(at, size)
        {
            let along = no_values(|e: &mut Self| e.store_contiguous(start, values, mask));
            let likely = self.count_unless_guessed(address);
            self.either(holds, likely, &[], along, no_values(scatter));
        } else {
            self.gathers += 1;
            scatter(self);
        }
    }

    /// Accesses at constant distances are faster one by one than as a gather, but make more code.
    pub fn unrolls_lanes(&self) -> bool {
        self.tuned && self.mask.is_none()
    }

    fn reverse(&mut self, vector: Operand) -> Operand {
        if vector.as_const().is_some() {
            vector
        } else {
            self.w.permute(vector, (0..self.lanes).rev())
        }
    }
}
