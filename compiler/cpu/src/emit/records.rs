//! Makes a [`Run`] of accesses as wide accesses to whole records, and shuffles.

use super::memory::Pattern;
use super::runs::Run;
use super::{Derived, Emitter};
use zeolite_ir::*;
use zeolite_llvm::{Operand, Ty};

impl Emitter<'_> {
    /// Makes all of a run's accesses, at the member `here`.
    pub fn access_run(&mut self, here: Value, run: &Run) {
        let (lowest, address) = (run.lowest(), self.f.args(here)[0]);
        let own = run.members.iter().find(|&&(member, _)| member == here).map_or(0, |&(_, at)| at);
        let back = Ty::I64.constant(((lowest - own) * i64::from(run.ty.bytes())) as u64);
        let mut fields = vec![None; run.fields.unwrap_or(run.span()) as usize];
        for &(member, at) in &run.members {
            fields[(at - lowest) as usize] = Some(member);
        }
        let (count, elem) = (fields.len() as u32, Ty::of(run.ty, |_| 0));

        if run.fields.is_some() {
            let start = self.strided_start(address);
            let start = self.w.index(start, back, 1);
            let mask = self.record_mask(&fields);
            if run.is_store {
                let records = self.interleave(&fields);
                self.store_contiguous(start, records, mask);
            } else {
                let records =
                    self.load_contiguous(elem.with_lanes(self.lanes * count), start, mask);
                self.deinterleave(records, &fields, count);
            }
        } else if run.is_store {
            self.store_records(address, back, &fields, elem);
        } else {
            let records = self.load_guessed_records(address, back, &fields, elem);
            self.deinterleave(records, &fields, count.next_power_of_two());
        }
    }

    /// For each field of each lane's record, whether it is accessed.
    fn record_mask(&mut self, fields: &[Option<Value>]) -> Operand {
        let (active, count, lanes) = (self.active(), fields.len() as u32, self.lanes);
        if self.mask.is_none() && fields.iter().all(Option::is_some) {
            return Ty::BOOL.with_lanes(lanes * count).constant(1);
        }
        let picks =
            (0..lanes * count).map(|n| fields[(n % count) as usize].map_or(lanes, |_| n / count));
        self.w.shuffle(active, active.ty.constant(0), picks)
    }

    /// The stored values, record after record.
    fn interleave(&mut self, fields: &[Option<Value>]) -> Operand {
        let (count, lanes) = (fields.len() as u32, self.lanes);
        let stored: Option<Vec<_>> =
            fields.iter().map(|store| Some(self.f.args((*store)?)[1])).collect();
        if let Some(records) = stored.and_then(|values| self.in_record_order(&values)) {
            return records;
        }
        // A field that is not stored repeats one that is: LLVM 22 can abort on undefined lanes here.
        let any = fields.iter().flatten().next().expect("a run has members");
        let column = |field: &Option<Value>| self.vector(self.f.args(field.unwrap_or(*any))[1]);
        let columns: Vec<_> = fields.iter().map(column).collect();
        let records = if count.is_power_of_two() {
            self.zip(&columns)
        } else {
            let columns = self.w.concatenate(&columns);
            vec![self.w.permute(columns, (0..lanes * count).map(|n| n % count * lanes + n / count))]
        };
        self.w.concatenate(&records)
    }

    /// Interleaves in rounds, which takes `n log n` shuffles where LLVM would use `n * n`.
    fn zip(&mut self, columns: &[Operand]) -> Vec<Operand> {
        if columns.len() == 1 {
            return columns.to_vec();
        }
        let [even, odd] = [0, 1].map(|first| {
            self.zip(&columns[first..].iter().copied().step_by(2).collect::<Vec<_>>())
        });
        let lanes = self.lanes;
        let halves = even.into_iter().zip(odd).flat_map(|pair| [(pair, 0), (pair, lanes / 2)]);
        halves
            .map(|((a, b), from)| {
                let zipped = self.w.shuffle(a, b, (0..lanes).map(|n| n % 2 * lanes + from + n / 2));
                self.opaque(zipped)
            })
            .collect()
    }

    /// The reverse of [`zip`](Self::zip).
    fn unzip(&mut self, parts: &[Operand]) -> Vec<Operand> {
        if parts.len() == 1 {
            return parts.to_vec();
        }
        let lanes = self.lanes;
        let parts: Vec<_> = parts.iter().map(|&part| self.opaque(part)).collect();
        let [even, odd] = [0, 1].map(|first| {
            let picked = |pair: &[Operand]| {
                self.w.shuffle(pair[0], pair[1], (0..lanes).map(|n| 2 * n + first))
            };
            let picked: Vec<_> = parts.chunks(2).map(picked).collect();
            self.unzip(&picked)
        });
        even.into_iter().zip(odd).flat_map(|(a, b)| [a, b]).collect()
    }

    /// Gives each load its field of records that are `pitch` elements apart.
    fn deinterleave(&mut self, records: Operand, fields: &[Option<Value>], pitch: u32) {
        let loads: Vec<_> = fields.iter().flatten().copied().collect();
        if loads.len() == pitch as usize {
            self.derive(Derived::Records(loads[0]), |_| records);
            self.loaded_records.insert(loads);
        }
        let columns = self.columns(records, pitch);
        for (load, column) in fields.iter().zip(columns) {
            if let Some(load) = *load {
                self.values[load] = Some(column);
            }
        }
    }

    /// Each field of the records, as a vector.
    fn columns(&mut self, records: Operand, pitch: u32) -> Vec<Operand> {
        let (lanes, bits) = (self.lanes, records.ty.elem_bits());
        if !pitch.is_power_of_two() {
            let column = |field| self.w.permute(records, (0..lanes).map(|n| n * pitch + field));
            return (0..pitch).map(column).collect();
        }
        // LLVM takes long over shuffles of narrow elements, so general code shifts them out of words.
        if !self.tuned && bits < 32 && pitch * bits >= 32 {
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
        let part = |n| self.w.permute(records, n * lanes..(n + 1) * lanes);
        let parts: Vec<_> = (0..pitch).map(part).collect();
        self.unzip(&parts)
    }

    /// Records that often lie side by side, as under `clamp(x, 0, n - 1)`, are worth a test.
    fn load_guessed_records(
        &mut self,
        address: Value,
        back: Operand,
        fields: &[Option<Value>],
        elem: Ty,
    ) -> Operand {
        let count = fields.len() as u32;
        let (bytes, ty) =
            (i64::from(count * elem.elem_bytes()), elem.with_lanes(self.lanes * count));
        let apart = |e: &mut Self| e.load_records(address, back, count, elem);
        if self.tuned
            && count.is_power_of_two()
            && self.pattern(address) == Pattern::Guessed(bytes)
            && (self.mask.is_none() || self.can_mask(ty))
            && let at = self.indexed(address)
            && let Some((holds, start)) = self.test_stride(at, bytes)
        {
            let together = |e: &mut Self| {
                let (start, mask) = (e.w.index(start, back, 1), e.record_mask(fields));
                e.load_contiguous(ty, start, mask)
            };
            return self.mostly(holds, ty, together, apart);
        }
        apart(self)
    }

    /// One load for each lane's record beats one gather for each field. Each record is padded to a
    /// power of two.
    fn load_records(&mut self, address: Value, back: Operand, count: u32, elem: Ty) -> Operand {
        let pitch = count.next_power_of_two();
        let records: Vec<_> = (self.lane_addresses(address, back).into_iter())
            .map(|address| {
                let record = self.w.load(elem.with_lanes(count), address, 1);
                if pitch == count {
                    record
                } else {
                    self.w.permute(record, (0..pitch).map(|n| n.min(count)))
                }
            })
            .collect();
        self.w.concatenate(&records)
    }

    /// Each lane's address, moved by `back`. An inactive lane gets an active one's.
    fn lane_addresses(&mut self, address: Value, back: Operand) -> Vec<Operand> {
        if let (Pattern::Strided(stride), None) = (self.pattern(address), self.mask) {
            let start = self.strided_start(address);
            let start = self.w.index(start, back, 1);
            return (0..self.lanes).map(|lane| self.strided_address(start, stride, lane)).collect();
        }
        let mut at = self.indexed(address);
        let base = self.w.index(at.base, back, 1);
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
                self.w.index(base, index, at.scale)
            })
            .collect()
    }

    fn store_records(&mut self, address: Value, back: Operand, fields: &[Option<Value>], elem: Ty) {
        let records = self.interleave(fields);
        if self.unrolls_lanes() {
            let count = fields.len() as u32;
            for (lane, address) in (0..).zip(self.lane_addresses(address, back)) {
                let record = self.w.permute(records, lane * count..(lane + 1) * count);
                self.w.store(address, record, 1);
            }
            return;
        }
        let (at, active) = (self.indexed(address), self.active());
        let base = self.w.index(at.base, back, 1);
        let records = self.spill(0, records);
        let record_type = elem.with_lanes(fields.len() as u32);
        self.for_each_lane(active, &[at.index], None, |e, lane, index| {
            let source = e.w.index(records, lane, elem.elem_bytes() * record_type.lanes);
            let record = e.w.load(record_type, source, 1);
            let address = e.w.index(base, index[0], at.scale);
            e.w.store(address, record, 1);
            None
        });
    }
}
