//! Accesses in which each lane has an address of its own.

use super::Emitter;
use super::streaming::PAGE;
use zeolite_abi::CpuIsa;
use zeolite_llvm::{Elem, Operand, Ty};

/// The address of each lane: `base + index * scale`. x86 gathers in this form, twice as many lanes
/// at once when the index has 32 bits.
#[derive(Clone, Copy)]
pub struct Indexed {
    pub base: Operand,
    pub index: Operand,
    pub scale: u32,
}

impl Emitter<'_> {
    /// Loads every lane, one by one.
    pub fn load_apart(&mut self, ty: Ty, start: Operand, stride: i64) -> Operand {
        (0..self.lanes).fold(ty.undef(), |vector, lane| {
            let address = self.strided_address(start, stride, lane);
            let element = self.w.load(ty.scalar(), address, 1);
            self.w.value(ty, format_args!("insertelement {vector}, {element}, i32 {lane}"))
        })
    }

    pub fn store_apart(&mut self, start: Operand, stride: i64, values: Operand) {
        for lane in 0..self.lanes {
            let address = self.strided_address(start, stride, lane);
            let element = self.w.extract(values, Ty::I32.constant(lane.into()));
            self.w.store(address, element, 1);
        }
    }

    pub fn gather(&mut self, ty: Ty, at: Indexed, align: u32) -> Operand {
        let (mask, size) = (self.active(), ty.elem_bytes());
        if size < 4 {
            // Programs for Intel's GPUs may break the alignment of a type.
            let align = if zeolite_settings::get().as_intel { 1 } else { align };
            let words = if align < size {
                self.gather_bytes(at, size)
            } else {
                self.gather_within_words(at)
            };
            let elements = self.w.resize(words, ty.elem_bits());
            return self.w.reinterpret(elements, ty);
        }
        let addresses = self.w.index(at.base, at.index, at.scale);
        self.w.call(ty, "masked.gather", &[addresses, mask, ty.constant(0)])
    }

    /// There is no narrow gather. The aligned word around an element is on the same page.
    fn gather_within_words(&mut self, at: Indexed) -> Operand {
        let (at, within) = self.words_around(at);
        self.gather_from(at, within)
    }

    /// Words whose low bytes are the `count` at each address, which need not be aligned. Each word
    /// takes in its other bytes on the side where the page is sure to go on.
    pub fn gather_bytes(&mut self, at: Indexed, count: u32) -> Operand {
        if count == 4 {
            return self.gather(Ty::I32.with_lanes(self.lanes), at, 1);
        }
        let Indexed { base, index, .. } = self.in_bytes(at);
        let start = self.w.reinterpret(base, Ty::I64);
        let start = self.w.resize(start, index.ty.elem_bits());
        let start = self.w.splat(start, self.lanes);
        let addresses = self.w.binary("add", start, index);
        let half = self.w.binary_imm("lshr", addresses, (PAGE.ilog2() - 1).into());
        let is_late = self.w.binary_imm("and", half, 1);
        let back = self.w.binary_imm("mul", is_late, (4 - count).into());
        let index = self.w.binary("sub", index, back);
        let back = self.w.resize(back, 32);
        self.gather_from(Indexed { base, index, scale: 1 }, back)
    }

    /// Words without their `skipped` lowest bytes.
    fn gather_from(&mut self, at: Indexed, skipped: Operand) -> Operand {
        let words = self.gather(Ty::I32.with_lanes(self.lanes), at, 1);
        let shift = self.w.binary_imm("shl", skipped, 3);
        self.w.binary("lshr", words, shift)
    }

    /// The same addresses with a scale of one, and indices that are far from wrapping. In a small
    /// object, 32 bits hold the distance from any active lane.
    fn in_bytes(&mut self, mut at: Indexed) -> Indexed {
        if self.huge {
            at.index = self.w.cast("sext", at.index, at.index.ty.with_elem(Elem::Int(64)));
        } else {
            let lane = self.first_lane();
            let first = self.w.extract(at.index, lane);
            at.base = self.w.index(at.base, first, at.scale);
            let first = self.w.splat(first, self.lanes);
            let distances = self.w.binary("sub", at.index, first);
            at.index = self.w.resize(distances, 32);
        }
        Indexed { index: self.w.binary_imm("mul", at.index, at.scale.into()), scale: 1, ..at }
    }

    /// The aligned 32-bit word that each address is in, and its byte offset there.
    fn words_around(&mut self, at: Indexed) -> (Indexed, Operand) {
        let base = self.w.reinterpret(at.base, Ty::I64);
        let aligned = self.w.binary_imm("and", base, !3);
        let base_within = self.w.binary_imm("and", base, 3);
        let base_within = self.w.resize(base_within, at.index.ty.elem_bits());
        let base_within = self.w.splat(base_within, self.lanes);

        // Splitting the index keeps the byte offset, which may need more than 32 bits, out of it.
        let (words, rest, scale) = match at.scale {
            1 | 2 => {
                let per_word = u64::from(4 / at.scale);
                let words = self.w.binary_imm("ashr", at.index, per_word / 2);
                let rest = self.w.binary_imm("and", at.index, per_word - 1);
                (words, self.w.binary_imm("mul", rest, at.scale.into()), 4)
            }
            scale => {
                let wide = at.index.ty.with_elem(Elem::Int(64));
                let index = self.w.cast("sext", at.index, wide);
                let index = self.w.binary_imm("mul", index, scale.into());
                return self.words_around(Indexed { index, scale: 1, ..at });
            }
        };
        let rest = self.w.binary("add", rest, base_within);
        let carry = self.w.binary_imm("lshr", rest, 2);
        let index = self.w.binary("add", words, carry);
        let within = self.w.resize(rest, 32);
        let base = self.w.reinterpret(aligned, Ty::PTR);
        (Indexed { base, index, scale }, self.w.binary_imm("and", within, 3))
    }

    /// Each lane's address. An inactive lane gets an active one's.
    pub fn each_address(&mut self, mut at: Indexed) -> Vec<Operand> {
        if self.mask.is_some() {
            let (first, active) = (self.first_lane(), self.active());
            let valid = self.w.extract(at.index, first);
            let valid = self.w.splat(valid, self.lanes);
            at.index = self.w.select(active, at.index, valid);
        }
        // Loading a lane's index costs less than extracting it.
        let (indices, ty) = (self.spill(0, at.index), at.index.ty.scalar());
        (0..self.lanes)
            .map(|lane| {
                let place = self.w.index(indices, Ty::I64.constant(lane.into()), ty.elem_bytes());
                let index = self.w.load(ty, place, ty.elem_bytes());
                self.w.index(at.base, index, at.scale)
            })
            .collect()
    }

    pub fn scatter(&mut self, at: Indexed, values: Operand) {
        let mask = self.active();
        if self.isa == CpuIsa::Avx512 && values.ty.elem_bits() >= 32 {
            let addresses = self.w.index(at.base, at.index, at.scale);
            return self.w.call_void("masked.scatter", &[values, addresses, mask]);
        }
        self.quickly_for_each_lane(mask, &[at.index, values], |e, lane| {
            let address = e.w.index(at.base, lane[0], at.scale);
            e.w.store(address, lane[1], 1);
        });
    }
}
