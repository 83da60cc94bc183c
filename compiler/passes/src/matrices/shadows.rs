//! Storage for the matrices that stay in private memory, such as an array with a variable index.
//!
//! A slot has only eight bytes for each matrix. So a second slot shadows it, with room for a
//! work-item's elements in place of every eight bytes.

use super::Plan;
use crate::Error;
use rustc_hash::FxHashMap;
use zeolite_ir::analysis::{Cfg, Origin, trace_origins};
use zeolite_ir::*;

const MATRIX_BYTES: u64 = 8;

pub struct Shadows {
    origins: SecondaryMap<Value, Origin<Value>>,
    /// For a slot's address: its shadow's, and the bytes that each matrix takes there.
    of: FxHashMap<Value, (Value, u64)>,
}

impl Shadows {
    pub fn new(f: &mut Function, cfg: &Cfg, plan: &Plan) -> Result<Self, Error> {
        let origins =
            trace_origins(f, cfg, |value| matches!(f.op(value), Op::Slot(_)).then_some(value));
        let mut cells = std::collections::BTreeMap::<Value, u64>::new();
        for inst in cfg.insts(f) {
            let ty = match f.op(inst) {
                Op::Load(_) | Op::Store(_) => f.accessed_type(inst).matrix(),
                Op::Matrix(MatrixOp::ElementPointer(ty)) => Some(ty),
                _ => None,
            };
            let Some(ty) = ty else { continue };
            let Origin::One(slot) = origins[f.args(inst)[0]] else {
                return Err(Error::Matrix("is not kept in one known private variable"));
            };
            let bytes = u64::from(plan.visible(ty).length() * ty.element().bytes());
            let cell = cells.entry(slot).or_default();
            *cell = bytes.next_multiple_of(MATRIX_BYTES).max(*cell);
        }
        let mut of = FxHashMap::default();
        for (address, cell) in cells {
            let Op::Slot(slot) = f.op(address) else { continue };
            let size = f.slots[slot].size.div_ceil(MATRIX_BYTES).saturating_mul(cell);
            of.insert(address, (f.add_slot(size, MATRIX_BYTES as u32), cell));
        }
        Ok(Self { origins, of })
    }

    fn slot(&self, pointer: Value) -> Option<Value> {
        match self.origins[pointer] {
            Origin::One(slot) if self.of.contains_key(&slot) => Some(slot),
            _ => None,
        }
    }

    pub fn has(&self, pointer: Value) -> bool {
        self.slot(pointer).is_some()
    }

    /// What a number of bytes in a pointer's slot stands for in the shadow.
    pub fn scale(&self, b: &mut Builder, pointer: Value, bytes: Value) -> Value {
        let cell = self.of[&self.slot(pointer).expect("the slot has a shadow")].1;
        let matrices = b.binary_imm(BinOp::UDiv, bytes, MATRIX_BYTES);
        b.binary_imm(BinOp::Mul, matrices, cell)
    }

    /// Where the elements of the matrix at `pointer` start.
    pub fn address(&self, b: &mut Builder, pointer: Value) -> Value {
        let slot = self.slot(pointer).expect("the slot has a shadow");
        let private = match b.f.view(pointer) {
            (Op::Cast(CastOp::Space), &[inner]) => inner,
            _ => pointer,
        };
        let private = b.cast(CastOp::Space, Type::Ptr(Space::Private), private);
        let (root, steps) = b.f.pointer_steps(private);
        let mut offset = b.i64(0);
        if root != slot {
            let [address, start] = [root, slot].map(|p| b.cast(CastOp::Bits, Type::I64, p));
            offset = b.sub(address, start);
        }
        let offset = steps.into_iter().fold(offset, |sum, step| b.add(sum, step));
        let scaled = self.scale(b, pointer, offset);
        b.ptr_add(self.of[&slot].0, scaled)
    }
}
