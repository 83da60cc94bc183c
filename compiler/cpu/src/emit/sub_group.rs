//! Operations across the lanes.

use super::Emitter;
use zeolite_abi::CpuIsa;
use zeolite_ir::*;
use zeolite_llvm::{Elem, Operand, Ty};

impl Emitter<'_> {
    pub fn ballot(&mut self, condition: Value) -> Operand {
        let (condition, active) = (self.condition(condition), self.active());
        let votes = self.w.binary("and", condition, active);
        let bits = self.w.cast("bitcast", votes, Ty::int(self.lanes));
        self.w.resize(bits, 32)
    }

    pub fn shuffle(&mut self, value: Value, source: Value) -> Operand {
        if self.strides.is_uniform(source) {
            let lane = self.w.binary_imm("and", self.scalar(source), u64::from(self.lanes) - 1);
            return self.at_lane(value, lane);
        }
        let (values, sources) = (self.vector(value), self.vector(source));
        self.permute_lanes(values, sources)
    }

    /// Gives each lane the value of the lane that its source names, modulo the number of lanes.
    pub fn permute_lanes(&mut self, values: Operand, sources: Operand) -> Operand {
        let bits = self.w.reinterpret(values, values.ty.to_int());
        let low = self.w.resize(bits, 32);
        let low = self.permute_words(low, sources);
        let mut moved = self.w.resize(low, bits.ty.elem_bits());
        if bits.ty.elem_bits() == 64 {
            let high = self.w.binary_imm("lshr", bits, 32);
            let high = self.w.resize(high, 32);
            let high = self.permute_words(high, sources);
            let high = self.w.resize(high, 64);
            let high = self.w.binary_imm("shl", high, 32);
            moved = self.w.binary("or", moved, high);
        }
        self.w.reinterpret(moved, values.ty)
    }

    /// Permutes each register of the source for each register of the result.
    fn permute_words(&mut self, words: Operand, sources: Operand) -> Operand {
        let (width, name) = match self.isa {
            CpuIsa::Avx512 if self.lanes >= 16 => (16, "x86.avx512.permvar.si.512"),
            _ => (8, "x86.avx2.permd"),
        };
        let registers = |e: &mut Self, vector| -> Vec<_> {
            (0..e.lanes)
                .step_by(width as usize)
                .map(|at| e.w.permute(vector, at..at + width))
                .collect()
        };
        let (words, mut results) = (registers(self, words), registers(self, sources));
        for result in &mut results {
            let picks = *result;
            let register = self.w.binary_imm("and", picks, (self.lanes - width).into());
            for (at, &source) in (0..).step_by(width as usize).zip(&words) {
                let moved = self.w.call(source.ty, name, &[source, picks]);
                let from_here = self.w.compare("icmp eq", register, picks.ty.constant(at));
                *result = if at == 0 { moved } else { self.w.select(from_here, moved, *result) };
            }
        }
        self.w.concatenate(&results)
    }

    pub fn collective(&mut self, scan: Scan, op: BinOp, value: Value) -> Operand {
        let (values, ty) = (self.vector(value), self.f.ty(value));
        let identity = |ty| op.identity(ty).expect("the operation can be scanned");
        if ty != Type::Bool {
            return self.combine_lanes(scan, op, identity(ty), values);
        }
        let words = self.w.cast("sext", values, values.ty.with_elem(Elem::Int(32)));
        let result = self.combine_lanes(scan, op, identity(Type::I32), words);
        self.w.resize(result, if scan == Scan::Reduce { 1 } else { values.ty.elem_bits() })
    }

    /// A scan or a reduction of the active lanes; a whole reduction gives a scalar.
    pub fn combine_lanes(
        &mut self,
        scan: Scan,
        op: BinOp,
        identity: u64,
        values: Operand,
    ) -> Operand {
        let identity = values.ty.constant(identity);
        let (active, lanes) = (self.active(), self.lanes);
        let mut values = self.w.select(active, values, identity);
        let combine = |e: &mut Self, a, b| e.w.binary_op(op, FloatFlags::default(), a, b);
        let steps = |reach: u32| (0..reach.ilog2()).map(|power| 1u32 << power);
        match scan {
            Scan::Reduce => {
                while values.ty.lanes > 2 {
                    let half = values.ty.lanes / 2;
                    let [low, high] = [0, half].map(|at| self.w.permute(values, at..at + half));
                    values = combine(self, low, high);
                }
                let [low, high] = [0, 1].map(|at| self.w.extract(values, Ty::I32.constant(at)));
                combine(self, low, high)
            }
            Scan::Clustered(size) => steps(lanes.min(size.into())).fold(values, |values, step| {
                let partners = self.w.permute(values, (0..lanes).map(|lane| lane ^ step));
                combine(self, values, partners)
            }),
            Scan::Inclusive | Scan::Exclusive => {
                let shifted_up = |e: &mut Self, values, by: u32| {
                    let picks = (0..lanes).map(|lane| lane.checked_sub(by).unwrap_or(lanes));
                    e.w.shuffle(values, identity, picks)
                };
                if scan == Scan::Exclusive {
                    values = shifted_up(self, values, 1);
                }
                steps(lanes).fold(values, |values, step| {
                    let earlier = shifted_up(self, values, step);
                    combine(self, earlier, values)
                })
            }
        }
    }
}
