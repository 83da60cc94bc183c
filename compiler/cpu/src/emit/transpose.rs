//! Between records as they lie in memory and a vector for each field.

use super::Emitter;
use zeolite_abi::CpuIsa;
use zeolite_llvm::{Operand, Ty};

impl Emitter<'_> {
    /// Each field of records that are `pitch` elements apart.
    pub fn columns(&mut self, records: Operand, pitch: u32) -> Vec<Operand> {
        let (lanes, bits) = (self.lanes, records.ty.elem_bits());
        if !pitch.is_power_of_two() {
            let column = |field| self.w.permute(records, (0..lanes).map(|n| n * pitch + field));
            return (0..pitch).map(column).collect();
        }
        if bits < 32 && pitch * bits >= 32 {
            let (per_word, ty) = (32 / bits, records.ty.with_lanes(lanes));
            let words = self.w.reinterpret(records, Ty::I32.with_lanes(lanes * pitch / per_word));
            let words = self.columns(words, pitch / per_word);
            let column = |field: u32| {
                let word = self.opaque(words[(field / per_word) as usize]);
                let shifted = self.w.binary_imm("lshr", word, (field % per_word * bits).into());
                let narrow = self.w.resize(shifted, bits);
                self.w.reinterpret(narrow, ty)
            };
            return (0..pitch).map(column).collect();
        }
        let block = self.shuffle_block(bits);
        let part = |i: u32| {
            let picks = (0..lanes).map(move |n| (n / block * pitch + i) * block + n % block);
            self.w.permute(records, picks)
        };
        let parts: Vec<_> = (0..pitch).map(part).collect();
        // A record of several blocks has each in parts of its own.
        let groups = pitch.div_ceil(block) as usize;
        let group = |first: usize| {
            self.unzip(&parts[first..].iter().copied().step_by(groups).collect::<Vec<_>>(), block)
        };
        (0..groups).flat_map(group).collect()
    }

    /// The reverse of [`columns`](Self::columns).
    pub fn records(&mut self, columns: &[Operand]) -> Operand {
        let (lanes, pitch, ty) = (self.lanes, columns.len() as u32, columns[0].ty);
        let bits = ty.elem_bits();
        if !pitch.is_power_of_two() {
            let columns = self.w.concatenate(columns);
            return self
                .w
                .permute(columns, (0..lanes * pitch).map(|n| n % pitch * lanes + n / pitch));
        }
        if bits < 32 && pitch * bits >= 32 {
            let words: Vec<_> = columns.chunks(32 / bits as usize).map(|c| self.pack(c)).collect();
            let words = self.records(&words);
            return self.w.reinterpret(words, ty.with_lanes(lanes * pitch));
        }
        let block = self.shuffle_block(bits);
        let groups: Vec<_> = columns.chunks(block as usize).map(|c| self.zip(c, block)).collect();
        let parts: Vec<_> =
            (0..pitch as usize).map(|i| groups[i % groups.len()][i / groups.len()]).collect();
        let parts = self.w.concatenate(&parts);
        let source =
            move |n: u32| n / block % pitch * lanes + n / block / pitch * block + n % block;
        self.w.permute(parts, (0..lanes * pitch).map(source))
    }

    /// The elements among which one instruction shuffles two vectors. With AVX2 that is half a
    /// register, so whole halves are first put where they belong.
    fn shuffle_block(&self, bits: u32) -> u32 {
        match self.isa {
            CpuIsa::Avx2 if bits >= 32 => self.lanes.min(128 / bits),
            _ => self.lanes,
        }
    }

    /// Narrow fields as one word, the first in its lowest bits.
    fn pack(&mut self, fields: &[Operand]) -> Operand {
        let (bits, zero) = (fields[0].ty.elem_bits(), Ty::I32.with_lanes(self.lanes).constant(0));
        (0..).zip(fields).fold(zero, |word, (index, &field)| {
            let field = self.w.reinterpret(field, field.ty.to_int());
            let wide = self.w.resize(field, 32);
            let placed = self.w.binary_imm("shl", wide, index * u64::from(bits));
            self.w.binary("or", word, placed)
        })
    }

    /// Interleaves within each block, in rounds. That takes `n log n` shuffles where LLVM would use
    /// `n * n`.
    fn zip(&mut self, columns: &[Operand], block: u32) -> Vec<Operand> {
        if columns.len() == 1 {
            return columns.to_vec();
        }
        let [even, odd] = [0, 1].map(|first| {
            self.zip(&columns[first..].iter().copied().step_by(2).collect::<Vec<_>>(), block)
        });
        let lanes = self.lanes;
        let halves = even.into_iter().zip(odd).flat_map(|pair| [(pair, 0), (pair, block / 2)]);
        halves
            .map(|((a, b), from)| {
                let source = move |n: u32| n % 2 * lanes + n / block * block + from + n % block / 2;
                let zipped = self.w.shuffle(a, b, (0..lanes).map(source));
                self.opaque(zipped)
            })
            .collect()
    }

    /// The reverse of [`zip`](Self::zip).
    fn unzip(&mut self, parts: &[Operand], block: u32) -> Vec<Operand> {
        if parts.len() == 1 {
            return parts.to_vec();
        }
        let lanes = self.lanes;
        let parts: Vec<_> = parts.iter().map(|&part| self.opaque(part)).collect();
        let [even, odd] = [0, 1].map(|first| {
            let source = move |n: u32| {
                let in_pair = 2 * (n % block) + first;
                in_pair / block * lanes + n / block * block + in_pair % block
            };
            let picked =
                |pair: &[Operand]| self.w.shuffle(pair[0], pair[1], (0..lanes).map(source));
            let picked: Vec<_> = parts.chunks(2).map(picked).collect();
            self.unzip(&picked, block)
        });
        even.into_iter().zip(odd).flat_map(|(a, b)| [a, b]).collect()
    }
}
