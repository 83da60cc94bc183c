//! Accesses to the fields of an array of records, such as `float4`, as wide accesses and shuffles.

use super::memory::Pattern;
use super::{Derived, Emitter};
use crate::address::{Parts, accessed_type};
use rustc_hash::FxHashMap;
use zeolite_ir::*;
use zeolite_llvm::{Operand, Ty};

/// The most fields in a record that is read or written whole.
const MAX_FIELDS: i64 = 16;
/// How many runs are looked at for each access, which keeps the search linear.
const MAX_OPEN: usize = 16;

/// Loads with no write between them, or stores with no other access between them, of one type, at
/// constant distances from each other.
#[derive(Clone)]
pub struct Run {
    /// The address less its constant part.
    parts: Parts,
    ty: Type,
    is_store: bool,
    /// Elements from one lane's record to the next, if that is constant and small.
    fields: Option<i64>,
    /// Each access, and its distance in elements from the first.
    members: Vec<(Value, i64)>,
}

impl Run {
    fn lowest(&self) -> i64 {
        self.members.iter().map(|&(_, at)| at).min().unwrap_or(0)
    }

    fn span_with(&self, extra: i64) -> i64 {
        let highest = self.members.iter().map(|&(_, at)| at).fold(extra, i64::max);
        highest - self.lowest().min(extra) + 1
    }

    fn is_dense(&self) -> bool {
        self.span_with(0) == self.members.len() as i64
    }

    /// Takes in another run's one member if it is a further field of the same record.
    fn absorb(&mut self, other: &Run) -> bool {
        let (size, distance) =
            (i64::from(self.ty.bytes()), other.parts.offset.wrapping_sub(self.parts.offset));
        let at = distance / size;
        let limit = self.fields.unwrap_or(MAX_FIELDS);
        let fits = Parts { offset: self.parts.offset, ..other.parts } == self.parts
            && (other.ty, other.is_store, other.fields) == (self.ty, self.is_store, self.fields)
            && distance % size == 0
            && at.unsigned_abs() < limit as u64
            && self.span_with(at) <= limit
            && self.members.iter().all(|&(_, taken)| taken != at);
        if fits {
            self.members.push((other.members[0].0, at));
        }
        fits
    }
}

impl Emitter<'_> {
    /// Maps the member where a run is made, its first load or last store, to the run, and the
    /// other members to nothing.
    pub fn find_runs(&self, insts: &[Value]) -> FxHashMap<Value, Option<Run>> {
        let (mut open, mut closed) = (Vec::<Run>::new(), Vec::new());
        for &inst in insts.iter().filter(|&&inst| !self.f.op(inst).is_pure()) {
            let single = self.run_of_one(inst);
            if single.as_ref().is_some_and(|one| open.iter_mut().any(|run| run.absorb(one))) {
                continue;
            }
            let is_plain_load = !self.f.op(inst).has_effect();
            if !is_plain_load || open.len() == MAX_OPEN || open.iter().any(|run| run.is_store) {
                closed.append(&mut open);
            }
            open.extend(single);
        }
        let mut runs = FxHashMap::default();
        for run in closed.into_iter().chain(open).filter(|run| self.is_worth_it(run)) {
            runs.extend(run.members.iter().map(|&(member, _)| (member, None)));
            let place = if run.is_store { run.members.len() - 1 } else { 0 };
            runs.insert(run.members[place].0, Some(run));
        }
        runs
    }

    fn run_of_one(&self, inst: Value) -> Option<Run> {
        let (Op::Load(access) | Op::Store(access), &[address, ..]) = self.f.view(inst) else {
            return None;
        };
        let ty = accessed_type(self.f, inst);
        let size = i64::from(ty.bytes());
        let fields = match self.pattern(address) {
            _ if access.volatile => return None,
            Pattern::Uniform => return None,
            Pattern::Strided(stride) | Pattern::Guessed(stride) if stride.abs() <= size => {
                return None;
            }
            Pattern::Strided(stride) if stride % size == 0 => {
                Some(stride / size).filter(|n| (2..=MAX_FIELDS).contains(n))
            }
            _ => None,
        };
        let parts = Parts::of(self.f, address);
        let is_store = self.f.ty(inst) == Type::Void;
        Some(Run { parts, ty, is_store, fields, members: vec![(inst, 0)] })
    }

    fn is_worth_it(&self, run: &Run) -> bool {
        let members = run.members.len() as i64;
        match run.fields {
            Some(fields) if members == fields => true,
            Some(fields) => self.can_mask(Ty::int(run.ty.bits())) && fields <= 4 * members,
            None => run.is_dense() && members >= if run.is_store { 2 } else { 3 },
        }
    }

    /// Makes all of a run's accesses, at the member `here`.
    pub fn run(&mut self, here: Value, run: &Run) {
        let (lowest, address) = (run.lowest(), self.f.args(here)[0]);
        let own = run.members.iter().find(|&&(member, _)| member == here).map_or(0, |&(_, at)| at);
        let back = Ty::I64.constant(((lowest - own) * i64::from(run.ty.bytes())) as u64);
        let mut fields = vec![None; run.fields.unwrap_or(run.span_with(0)) as usize];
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
        if let Some(copied) = stored.filter(|values| self.loaded_records.contains(values))
            && let Some(&records) = self.derived.get(&Derived::Records(copied[0]))
        {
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
                self.w.shuffle(a, b, (0..lanes).map(|n| n % 2 * lanes + from + n / 2))
            })
            .collect()
    }

    /// The reverse of [`zip`](Self::zip).
    fn unzip(&mut self, parts: &[Operand]) -> Vec<Operand> {
        if parts.len() == 1 {
            return parts.to_vec();
        }
        let lanes = self.lanes;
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
        let lanes = self.lanes;
        let loads: Vec<_> = fields.iter().flatten().copied().collect();
        if loads.len() == pitch as usize {
            self.derive(Derived::Records(loads[0]), |_| records);
            self.loaded_records.insert(loads);
        }
        let columns = if pitch.is_power_of_two() {
            let parts: Vec<_> =
                (0..pitch).map(|n| self.w.permute(records, n * lanes..(n + 1) * lanes)).collect();
            self.unzip(&parts)
        } else {
            (0..pitch)
                .map(|field| self.w.permute(records, (0..lanes).map(|n| n * pitch + field)))
                .collect()
        };
        for (load, column) in fields.iter().zip(columns) {
            if let Some(load) = *load {
                self.values[load] = Some(column);
            }
        }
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
        if self.tuned && count.is_power_of_two() && self.pattern(address) == Pattern::Guessed(bytes)
        {
            let at = self.indexed(address);
            if let Some((holds, start)) = self.test_stride(at, bytes) {
                let together = |e: &mut Self| {
                    let (start, mask) = (e.w.index(start, back, 1), e.record_mask(fields));
                    e.load_contiguous(ty, start, mask)
                };
                if self.mask.is_none() || self.can_mask(ty) {
                    return self.mostly(holds, ty, together, apart);
                }
            }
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
            let offset = |lane: u32| Ty::I64.constant((stride as u64).wrapping_mul(lane.into()));
            return (0..self.lanes).map(|lane| self.w.index(start, offset(lane), 1)).collect();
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
