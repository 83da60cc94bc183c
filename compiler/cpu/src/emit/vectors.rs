//! Contiguous vector accesses under a mask, in the best form that the instruction set has.

use super::Emitter;
use super::streaming::PAGE;
use zeolite_abi::{CPU_ARENA_SLACK, CpuIsa};
use zeolite_llvm::{Operand, Ty};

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
                e.masked_store(start, values, mask);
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

    /// With AVX-512, LLVM would take a mask of 24 or 48 lanes apart bit by bit.
    fn masked_store(&mut self, start: Operand, values: Operand, mask: Operand) {
        let ty = values.ty;
        let piece = (1 << ty.lanes.trailing_zeros()).min(64);
        let piece = if self.isa == CpuIsa::Avx512 && piece >= 8 { piece } else { ty.lanes };
        for first in (0..ty.lanes).step_by(piece as usize) {
            let at = self.w.index(start, Ty::I32.constant(first.into()), ty.elem_bytes());
            let part = |whole| match piece == ty.lanes {
                true => whole,
                false => self.w.permute(whole, first..first + piece),
            };
            let [values, mask] = [values, mask].map(part);
            let mask = self.hide_from_truncating_store(mask, values.ty);
            self.w.call_void("masked.store", &[values, at, mask]);
        }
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
}
