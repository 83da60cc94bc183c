//! Finds the accesses to the fields of an array of records, such as `float4`.

use super::Emitter;
use super::memory::Pattern;
use crate::address::{AddressParts, is_own};
use rustc_hash::FxHashMap;
use zeolite_abi::CpuIsa;
use zeolite_ir::*;
use zeolite_llvm::Ty;

/// The most fields in a record that is read or written whole.
pub const MAX_FIELDS: i64 = 16;
/// How many runs are looked at for each access, which keeps the search linear.
const MAX_OPEN: usize = 16;

/// Loads with no write between them, or stores with no other access between them, of one type, at
/// constant distances from each other.
#[derive(Clone)]
pub struct Run {
    /// The address less its constant part.
    parts: AddressParts,
    pub ty: Type,
    pub is_store: bool,
    /// Elements from one lane's record to the next, if that is constant and small.
    pub fields: Option<i64>,
    /// Each access, and its distance in elements from the first.
    pub members: Vec<(Value, i64)>,
}

impl Run {
    pub fn lowest(&self) -> i64 {
        self.members.iter().map(|&(_, at)| at).min().unwrap_or(0)
    }

    /// The elements from the lowest member to the highest.
    pub fn span(&self) -> i64 {
        self.span_with(0)
    }

    fn span_with(&self, extra: i64) -> i64 {
        let highest = self.members.iter().map(|&(_, at)| at).fold(extra, i64::max);
        highest - self.lowest().min(extra) + 1
    }

    fn is_dense(&self) -> bool {
        self.span() == self.members.len() as i64
    }

    /// Takes in another run's one member if it is a further field of the same record.
    fn absorb(&mut self, other: &Run) -> bool {
        let (size, distance) =
            (i64::from(self.ty.bytes()), other.parts.offset.wrapping_sub(self.parts.offset));
        let at = distance / size;
        let limit = self.fields.unwrap_or(MAX_FIELDS);
        let fits = AddressParts { offset: self.parts.offset, ..other.parts } == self.parts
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
        let ty = self.f.accessed_type(inst);
        let size = i64::from(ty.bytes());
        let fields = match self.pattern(address) {
            _ if access.volatile => return None,
            Pattern::Uniform => return None,
            Pattern::Strided(stride) | Pattern::Guessed(stride) if stride.abs() <= size => {
                return None;
            }
            Pattern::Strided(stride) if stride % size == 0 => Some(stride / size)
                .filter(|&n| (2..=MAX_FIELDS).contains(&n) && !self.is_odd_record(ty, n)),
            _ => None,
        };
        let parts = AddressParts::of(self.f, address);
        let is_store = self.f.ty(inst) == Type::Void;
        Some(Run { parts, ty, is_store, fields, members: vec![(inst, 0)] })
    }

    /// AVX2 shuffles such records so badly that they are better accessed lane by lane.
    fn is_odd_record(&self, ty: Type, fields: i64) -> bool {
        self.isa == CpuIsa::Avx2
            && self.tuned
            && ty.bits() >= 32
            && fields > 4
            && !(fields as u64).is_power_of_two()
    }

    fn is_worth_it(&self, run: &Run) -> bool {
        let members = run.members.len() as i64;
        match run.fields {
            Some(fields) if members == fields => true,
            Some(fields) => {
                // The gaps between narrow fields may be read, and in an arena also written back.
                let can_skip = self.tuned && (!run.is_store || is_own(self.f, run.parts.base));
                (can_skip || self.can_mask(Ty::int(run.ty.bits()))) && fields <= 4 * members
            }
            None if run.is_store => run.is_dense() && members >= 2,
            None if self.tuned => members >= 2 && run.span() <= 2 * members,
            None => run.is_dense() && members >= 3,
        }
    }
}
