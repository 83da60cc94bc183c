//! Calls between lock-step functions. Results come back as vectors.

use super::Emitter;
use zeolite_ir::*;
use zeolite_llvm::{Operand, Ty};

impl Emitter<'_> {
    pub fn call(&mut self, inst: Value, callee: Func) {
        let callee = self.functions[callee].as_ref().expect("it is called");
        let pairs = self.f.args(inst).iter().zip(callee.f.params());
        let args = pairs.map(|(&arg, &param)| match callee.strides.affine(param) {
            Some(affine) if affine.is_exact() => self.scalar(arg),
            _ => self.vector(arg),
        });
        let mut args: Vec<Operand> = args.collect();
        if callee.is_masked {
            let all_lanes = self.vector_of(Type::Bool).constant(u64::MAX);
            args.push(self.mask.map_or(all_lanes, |mask| self.vector(mask)));
        }
        let types: Vec<Ty> = callee.f.results.iter().map(|&ty| self.vector_of(ty)).collect();
        let results = self.w.call_function(&callee.symbol, &types, &args);
        self.call_results.insert(inst, results);
    }

    pub fn result(&mut self, inst: Value, index: u32) -> Operand {
        let vector = self.call_results[&self.f.args(inst)[0]][index as usize];
        if !self.strides.is_uniform(inst) {
            return vector;
        }
        let value = if self.lanes == 1 {
            vector
        } else {
            let lane = self.first_lane();
            self.w.extract(vector, lane)
        };
        self.w.cast("trunc", value, self.scalar_type(inst))
    }
}
