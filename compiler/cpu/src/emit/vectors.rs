//! Masked vector accesses, in the best form that the instruction set has.

use super::Emitter;
use super::streaming::PAGE;
use zeolite_abi::{CPU_ARENA_SLACK, CpuIsa};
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
    pub fn can_mask(&self, ty: Ty) -> bool {
        self.isa == CpuIsa::Avx512 || ty.elem_bits() >= 32
    }

    /// Whether such elements can be loaded under a mask, and fill a register to be permuted in.
    pub fn can_permute(&self, ty: Ty) -> bool {
        self.can_mask(ty) && self.lanes >= 8
    }

    /// Whether a contiguous access had better read the inactive lanes' elements too, and write them
    /// back. No other thread sees an arena, whose slack covers them. AVX2's masked accesses are slow,
    /// and its stores come with a test.
    fn may_touch_all_lanes(&self, ty: Ty) -> bool {
        self.isa == CpuIsa::Avx2
            && self.accesses_arena
            && (ty.elem_bytes() * ty.lanes) as usize <= CPU_ARENA_SLACK / 2
    }

    /// The address and the mask of each of AVX2's instructions for an access to words. General code
    /// needs them spelled out, as it lacks the pass of LLVM's that keeps masks from being packed.
    fn mask_registers(
        &mut self,
        ty: Ty,
        start: Operand,
        mask: Operand,
    ) -> Option<Vec<(Operand, Operand)>> {
        let words = self.words_of(mask).filter(|_| !self.tuned && ty.elem_bits() == 32)?;
        let register = |first: u32| {
            (
                self.w.index(start, Ty::I32.constant(first.into()), 4),
                self.w.permute(words, first..first + 8),
            )
        };
        Some((0..ty.lanes).step_by(8).map(register).collect())
    }

    pub fn load_contiguous(&mut self, ty: Ty, start: Operand, mask: Operand) -> Operand {
        self.prefetch(start, ty);
        if mask.as_const().is_some() || self.may_touch_all_lanes(ty) {
            return self.w.load(ty, start, 1);
        }
        if let Some(registers) = self.mask_registers(ty, start, mask) {
            let load = |(at, words): (Operand, Operand)| {
                self.w.call(words.ty, "x86.avx2.maskload.d.256", &[at, words])
            };
            let parts: Vec<_> = registers.into_iter().map(load).collect();
            let words = self.w.concatenate(&parts);
            return self.w.reinterpret(words, ty);
        }
        if self.can_mask(ty) {
            return self.w.call(ty, "masked.load", &[start, mask, ty.constant(0)]);
        }
        let by_lane = |e: &mut Self| {
            let loaded = e.for_each_lane(mask, &[], Some(ty), |e, lane, _| {
                let address = e.w.index(start, lane, ty.elem_bytes());
                Some(e.w.load(ty.scalar(), address, 1))
            });
            loaded.expect("it was asked for")
        };
        // Some lane is active, so a vector that lies within one page can be read.
        let (address, bytes) = (self.w.reinterpret(start, Ty::I64), ty.elem_bytes() * ty.lanes);
        let offset = self.w.binary_imm("and", address, PAGE - 1);
        let end = self.w.binary_imm("add", offset, bytes.into());
        let is_in_page = self.w.compare("icmp ule", end, Ty::I64.constant(PAGE));
        self.mostly(is_in_page, ty, |e| e.w.load(ty, start, 1), by_lane)
    }

    pub fn store_contiguous(&mut self, start: Operand, values: Operand, mask: Operand) {
        if mask.as_const().is_some() {
            return self.store_whole(start, values);
        }
        if self.may_touch_all_lanes(values.ty) {
            // LLVM would turn a plain load, the selection and the store into a masked store again.
            let old = self
                .w
                .value(values.ty, format_args!("load volatile {}, {start}, align 1", values.ty));
            let merged = self.w.select(mask, values, old);
            return self.w.store(start, merged, 1);
        }
        let masked = |e: &mut Self| {
            if let Some(registers) = e.mask_registers(values.ty, start, mask) {
                let values = e.w.reinterpret(values, values.ty.to_int());
                for (first, (at, words)) in (0..).step_by(8).zip(registers) {
                    let part = e.w.permute(values, first..first + 8);
                    e.w.call_void("x86.avx2.maskstore.d.256", &[at, words, part]);
                }
            } else if e.can_mask(values.ty) {
                let mask = e.hide_from_truncating_store(mask, values.ty);
                e.w.call_void("masked.store", &[values, start, mask]);
            } else {
                e.for_each_lane(mask, &[values], None, |e, lane, value| {
                    let address = e.w.index(start, lane, values.ty.elem_bytes());
                    e.w.store(address, value[0], 1);
                    None
                });
            }
        };
        if self.isa == CpuIsa::Avx512 {
            return masked(self);
        }
        // AVX2's masked store takes dozens of cycles on AMD's processors.
        let full = self.is_full(mask);
        self.mostly_do(full, |e| e.w.store(start, values, 1), masked);
    }

    /// LLVM 22 joins a truncation to a masked store, and forgets it again if the mask turns out to
    /// be one constant lane: the store then overwrites the bytes after its element.
    fn hide_from_truncating_store(&mut self, mask: Operand, stored: Ty) -> Operand {
        if self.isa != CpuIsa::Avx512 || stored != stored.to_int() || stored.elem_bits() == 64 {
            return mask;
        }
        let ty = mask.ty;
        if !matches!(ty.lanes, 8 | 16 | 32 | 64) {
            // No mask register has this many lanes, so a truth that LLVM cannot know chooses.
            let hidden = format_args!(r#"call i32 asm "", "=r,0"(i32 1) nounwind memory(none)"#);
            let one = self.w.value(Ty::int(32), hidden);
            let holds = self.w.compare("icmp ne", one, one.ty.constant(0));
            return self.w.value(ty, format_args!("select {holds}, {mask}, {ty} zeroinitializer"));
        }
        self.w.value(ty, format_args!(r#"call {ty} asm "", "=k,0"({mask}) nounwind memory(none)"#))
    }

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
        if size >= 4 {
            let addresses = self.w.index(at.base, at.index, at.scale);
            return self.w.call(ty, "masked.gather", &[addresses, mask, ty.constant(0)]);
        }
        if align < size {
            let result = self.for_each_lane(mask, &[at.index], Some(ty), |e, _, index| {
                let address = e.w.index(at.base, index[0], at.scale);
                Some(e.w.load(ty.scalar(), address, 1))
            });
            return result.expect("it was asked for");
        }
        // There is no narrow gather. The aligned word around an element is on the same page.
        let (at, within) = self.words_around(at);
        let words = self.gather(ty.with_elem(Elem::Int(32)), at, 4);
        let shift = self.w.binary_imm("shl", within, 3);
        let elements = self.w.binary("lshr", words, shift);
        let elements = self.w.resize(elements, ty.elem_bits());
        self.w.reinterpret(elements, ty)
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
