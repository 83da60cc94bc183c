//! Hides vectors of general code from LLVM's DAG combiner.
//!
//! For each node it searches the tree of operands, for known bits or for a shorter shuffle. Over the
//! rounds of a hash or of a transposition that is half of all its time, and finds next to nothing.

use super::Emitter;
use zeolite_abi::CpuIsa;
use zeolite_ir::{BinOp, Op, Value};
use zeolite_llvm::{Elem, Operand};

/// In a shorter block the searches end soon by themselves.
const MIN_BLOCK_LENGTH: usize = 100;

impl Emitter<'_> {
    /// The same vector, behind a fence that costs no instruction. Tuned code gets none.
    pub fn opaque(&mut self, vector: Operand) -> Operand {
        let (ty, bits) = (vector.ty, vector.ty.elem_bits());
        if self.tuned || ty.lanes < 8 || bits < 32 || matches!(ty.elem, Elem::Ptr(_)) {
            return vector;
        }
        let floats = self.w.reinterpret(vector, ty.with_elem(Elem::Float(bits)));
        let fenced = self.w.call(floats.ty, "arithmetic.fence", &[floats]);
        self.w.reinterpret(fenced, ty)
    }

    /// Whether to hide the result of an instruction in a block of this length.
    pub fn ends_searches(&self, inst: Value, block_length: usize) -> bool {
        block_length >= MIN_BLOCK_LENGTH
            && self.f.ty(inst).is_int()
            && match self.f.op(inst) {
                Op::Binary(BinOp::Add) => true,
                // AVX-512 joins any two bitwise operations into one.
                Op::Binary(BinOp::Xor) => self.isa == CpuIsa::Avx2,
                _ => false,
            }
    }
}
