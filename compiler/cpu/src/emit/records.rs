//! Makes a [`Run`] of accesses as wide accesses to whole records, and shuffles.

use super::gather::Indexed;
use super::memory::Pattern;
use super::runs::{MAX_FIELDS, Run};
use super::streaming::PAGE;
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
            if run.is_store {
                let mask = self.record_mask(&fields);
                let records = self.interleave(&fields);
                self.store_contiguous(start, records, mask);
            } else {
                let records = self.load_adjacent_records(start, &fields, elem);
                self.deinterleave(records, &fields, count);
            }
        } else if run.is_store {
            self.store_guessed_records(address, back, &fields, elem);
        } else {
            self.load_guessed_records(address, back, &fields, elem);
        }
    }

    fn load_adjacent_records(
        &mut self,
        start: Operand,
        fields: &[Option<Value>],
        elem: Ty,
    ) -> Operand {
        let ty = elem.with_lanes(self.lanes * fields.len() as u32);
        let masked = |e: &mut Self| {
            let mask = e.record_mask(fields);
            e.load_contiguous(ty, start, mask)
        };
        if self.mask.is_some()
            || self.can_mask(ty)
            || self.accesses_arena
            || !fields.contains(&None)
        {
            return masked(self);
        }
        // Of the gaps, only that after the last record can be on a page that holds no field.
        let gap = fields.iter().rev().take_while(|field| field.is_none()).count() as u32;
        let address = self.w.reinterpret(start, Ty::I64);
        let end = self.w.binary_imm("add", address, (ty.lanes * elem.elem_bytes() - 1).into());
        let in_page = self.w.binary_imm("and", end, PAGE - 1);
        let is_safe =
            self.w.compare("icmp uge", in_page, Ty::I64.constant((gap * elem.elem_bytes()).into()));
        self.mostly(is_safe, ty, |e| e.w.load(ty, start, 1), masked)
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
        let stored: Option<Vec<_>> =
            fields.iter().map(|store| Some(self.f.args((*store)?)[1])).collect();
        if let Some(records) = stored.and_then(|values| self.in_record_order(&values)) {
            return records;
        }
        // A field that is not stored repeats one that is: LLVM 22 can abort on undefined lanes here.
        let any = fields.iter().flatten().next().expect("a run has members");
        let column = |field: &Option<Value>| self.vector(self.f.args(field.unwrap_or(*any))[1]);
        let columns: Vec<_> = fields.iter().map(column).collect();
        self.records(&columns)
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

    /// If the lanes' records often lie side by side, as under `clamp(x, 0, n - 1)`: whether they do,
    /// where the first begins, and the elements from one to the next.
    fn test_records(
        &mut self,
        address: Value,
        back: Operand,
        count: u32,
        elem: Ty,
    ) -> Option<(Operand, Operand, u32)> {
        let (pattern, size) = (self.pattern(address), i64::from(elem.elem_bytes()));
        if !self.tuned || matches!(pattern, Pattern::Strided(_)) {
            return None;
        }
        let is_likely = pattern != Pattern::Scattered || self.is_polynomial(address);
        let stride = self.stride_to_test(address, size * i64::from(count)).filter(|_| is_likely)?;
        let pitches = i64::from(count)..=MAX_FIELDS.min(2 * i64::from(count));
        let pitch =
            Some(stride / size).filter(|pitch| stride % size == 0 && pitches.contains(pitch))?;
        let at = self.indexed(address);
        let (holds, start) = self.test_stride(at, stride)?;
        Some((holds, self.w.index(start, back, 1), pitch as u32))
    }

    fn load_guessed_records(
        &mut self,
        address: Value,
        back: Operand,
        fields: &[Option<Value>],
        elem: Ty,
    ) {
        let (count, lanes) = (fields.len() as u32, self.lanes);
        let apart = |e: &mut Self| e.load_records(address, back, count, elem);
        let Some((holds, start, pitch)) = self.test_records(address, back, count, elem) else {
            let records = apart(self);
            return self.deinterleave(records, fields, records.ty.lanes / lanes);
        };
        let together = |e: &mut Self| {
            let mut padded = fields.to_vec();
            padded.resize(pitch as usize, None);
            e.load_adjacent_records(start, &padded, elem)
        };
        if pitch == padded_count(count, elem) && elem.elem_bytes() * pitch <= 8 {
            let records = self.mostly(holds, elem.with_lanes(lanes * pitch), together, apart);
            return self.deinterleave(records, fields, pitch);
        }
        let in_columns = |e: &mut Self, records: Operand| {
            let columns = e.columns(records, records.ty.lanes / lanes).into_iter().zip(fields);
            columns.filter(|(_, field)| field.is_some()).map(|(column, _)| column).collect()
        };
        let columns = self.either(
            holds,
            Some(true),
            &vec![elem.with_lanes(lanes); fields.iter().flatten().count()],
            |e| {
                let records = together(e);
                in_columns(e, records)
            },
            |e| {
                let records = apart(e);
                in_columns(e, records)
            },
        );
        for (&load, column) in fields.iter().flatten().zip(columns) {
            self.values[load] = Some(column);
        }
    }

    /// One load for each lane's record beats one gather for each field.
    fn load_records(&mut self, address: Value, back: Operand, count: u32, elem: Ty) -> Operand {
        let (bytes, pitch) = (count * elem.elem_bytes(), padded_count(count, elem));
        let ty = elem.with_lanes(self.lanes * pitch);
        if bytes <= 4 {
            let at = self.indexed(address);
            let base = self.w.index(at.base, back, 1);
            let words = self.gather_bytes(Indexed { base, ..at }, bytes);
            return self.w.reinterpret(words, ty);
        }
        if elem.elem_bytes() < 4 && bytes.is_multiple_of(4) {
            let words = self.load_records(address, back, bytes / 4, Ty::I32);
            return self.w.reinterpret(words, ty);
        }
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
        let at = self.indexed(address);
        let base = self.w.index(at.base, back, 1);
        self.each_address(Indexed { base, ..at })
    }

    fn store_guessed_records(
        &mut self,
        address: Value,
        back: Operand,
        fields: &[Option<Value>],
        elem: Ty,
    ) {
        let count = fields.len() as u32;
        let apart = |e: &mut Self| {
            let mut padded = fields.to_vec();
            padded.resize(fields.len().next_power_of_two(), None);
            let records = e.interleave(&padded);
            e.store_records(address, back, records, count);
        };
        match self.test_records(address, back, count, elem) {
            Some((holds, start, pitch)) if pitch == count => {
                let together = |e: &mut Self| {
                    let (records, mask) = (e.interleave(fields), e.record_mask(fields));
                    e.store_contiguous(start, records, mask);
                };
                self.mostly_do(holds, together, apart);
            }
            _ => apart(self),
        }
    }

    /// Stores the first `count` elements of each record.
    fn store_records(&mut self, address: Value, back: Operand, records: Operand, count: u32) {
        let (pitch, elem) = (records.ty.lanes / self.lanes, records.ty.scalar());
        if self.unrolls_lanes() {
            for (lane, address) in (0..).zip(self.lane_addresses(address, back)) {
                let record = self.w.permute(records, lane * pitch..lane * pitch + count);
                self.w.store(address, record, 1);
            }
            return;
        }
        let (at, active) = (self.indexed(address), self.active());
        let base = self.w.index(at.base, back, 1);
        let records = self.spill(0, records);
        let record_type = elem.with_lanes(count);
        self.for_each_lane(active, &[at.index], None, |e, lane, index| {
            let source = e.w.index(records, lane, elem.elem_bytes() * pitch);
            let record = e.w.load(record_type, source, 1);
            let address = e.w.index(base, index[0], at.scale);
            e.w.store(address, record, 1);
            None
        });
    }
}

/// The elements of a record that is loaded by itself: a power of two, and at least a word.
fn padded_count(count: u32, elem: Ty) -> u32 {
    count.next_power_of_two().max(4 / elem.elem_bytes())
}
