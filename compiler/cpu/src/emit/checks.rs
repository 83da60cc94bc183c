//! Calls to the checker, one for a whole vector. See [`zeolite_abi::CheckFunction`].

use super::Emitter;
use zeolite_abi::{CHECK_ROWS, LaneRow};
use zeolite_ir::*;
use zeolite_llvm::{Operand, Ty};

const ROW_BYTES: u32 = size_of::<LaneRow>() as u32;

impl Emitter<'_> {
    pub fn check(&mut self, inst: Value) -> Option<Operand> {
        let args = self.f.args(inst);
        let bytes = ROW_BYTES * CHECK_ROWS as u32;
        let rows = *self
            .scratch
            .entry((usize::MAX, bytes))
            .or_insert_with(|| self.w.alloca(bytes.into(), 64));
        let mut uniform = 0u64;
        for (row, &operand) in (1..).zip(args[..1].iter().chain(&args[4..])) {
            let address = self.w.index(rows, Ty::I64.constant(row), ROW_BYTES);
            let is_uniform = self.strides.is_uniform(operand);
            uniform |= u64::from(is_uniform) << row;
            let value = if is_uniform { self.scalar(operand) } else { self.vector(operand) };
            self.w.store(address, value, 64);
        }
        let mask = match self.mask {
            Some(mask) => self.bits(mask),
            None => Ty::I64.constant(u64::MAX >> (64 - self.lanes)),
        };
        let (mask, lane) = (self.w.resize(mask, 64), self.first_lane());
        let [function, context, request] = [1, 2, 3].map(|index| self.at_lane(args[index], lane));
        let function = self.w.reinterpret(function, Ty::PTR).bare();
        self.w.effect(format_args!(
            "call void {function}({context}, {request}, {mask}, i64 {uniform}, {rows})"
        ));
        (self.f.ty(inst) != Type::Void).then(|| match self.strides.is_uniform(inst) {
            true => {
                let address = self.w.index(rows, lane, 8);
                self.w.load(Ty::I64, address, 8)
            }
            false => self.w.load(self.vector_type(inst), rows, 64),
        })
    }
}
