//! Passes offsets between blocks in place of pointers into a slot.
//!
//! A loop from `begin()` to `end()` then has an integer counter and can be unrolled, and the slot's
//! address no longer escapes through a parameter.

use crate::edit::retype_param;
use zeolite_ir::analysis::Cfg;
use zeolite_ir::analysis::{Origin, trace_origins};
use zeolite_ir::*;

const PRIVATE: Type = Type::Ptr(Space::Private);

/// An offset that is no plain sum is written as a difference of addresses, for `simplify` to work out.
pub fn pass_slot_offsets(f: &mut Function) -> bool {
    let cfg = Cfg::new(f);
    let params = cfg.order[1..].iter().flat_map(|&block| {
        f.blocks[block]
            .params
            .iter()
            .enumerate()
            .map(move |(position, &param)| (block, position, param))
    });
    let pointers: Vec<_> = params.filter(|&(.., param)| f.ty(param) == PRIVATE).collect();
    if pointers.is_empty() {
        return false;
    }
    // A called function's parameter stands for its caller's slot.
    let is_slot = |value| {
        matches!(f.op(value), Op::Slot(_)) || f.ty(value) == PRIVATE && f.params().contains(&value)
    };
    let origins = trace_origins(f, &cfg, |value| is_slot(value).then_some(value));
    let mut changed = false;
    for (block, position, param) in pointers {
        let Origin::One(slot) = origins[param] else { continue };
        let to_offset = |b: &mut Builder, pointer: Value| {
            if b.f.op(pointer) == Op::Undef {
                return b.f.undef(Type::I64);
            }
            let (root, steps) = b.f.pointer_steps(pointer);
            if root == slot {
                return steps.into_iter().reduce(|sum, step| b.add(sum, step)).unwrap_or(b.i64(0));
            }
            let [address, start] = [pointer, slot].map(|p| b.cast(CastOp::Bits, Type::I64, p));
            b.sub(address, start)
        };
        let to_pointer = |offset| Inst::new(Op::PtrAdd, PRIVATE, &[slot, offset]);
        retype_param(f, &cfg, (block, position), Type::I64, to_offset, to_pointer);
        changed = true;
    }
    changed
}
