//! Reads by-value arguments and constant tables where they are, not from private copies of them.

use super::uses::{SlotPointer, Uses};
use zeolite_ir::analysis::Cfg;
use zeolite_ir::*;

/// Read-only memory that a slot is a copy of.
#[derive(Clone, Copy)]
struct Original {
    /// Available everywhere: a parameter of the function, or a variable.
    base: Value,
    /// Of the slot's first byte.
    offset: u64,
    access: Access,
}

/// Removes each slot whose only write is a copy from read-only memory. What the copy leaves out is
/// unspecified, so reading the original's neighbours there would do, but might fault: the copy
/// must fill the slot.
pub(super) fn read_in_place(f: &mut Function, cfg: &Cfg, uses: &Uses) -> bool {
    let mut originals = SecondaryMap::<Slot, Option<Original>>::new();
    let mut removed = EntitySet::new();
    for &copy in &uses.copies {
        let (Op::Copy(access), &[to, from, size]) = f.view(copy) else { continue };
        let Some(SlotPointer { slot, offset: Some(0) }) = uses.place(f, to) else { continue };
        let slot_uses = &uses.slots[slot];
        if slot_uses.escapes
            || slot_uses.writes != 1
            || f.as_const(size) != Some(f.slots[slot].size)
        {
            continue;
        }
        originals[slot] = match uses.place(f, from) {
            Some(source) => {
                originals[source.slot].zip(source.offset).map(|(original, offset)| Original {
                    offset: original.offset.wrapping_add(offset),
                    access: original.access.at_offset(offset),
                    ..original
                })
            }
            None => read_only_base(f, from).map(|(base, offset)| Original { base, offset, access }),
        };
        if originals[slot].is_some() {
            removed.insert(copy);
        }
    }
    if removed.is_empty() {
        return false;
    }

    let mut moved = SecondaryMap::<Value, Option<Value>>::new();
    for &block in &cfg.order {
        let insts = std::mem::take(&mut f.blocks[block].insts);
        let mut b = Builder::new(f, block);
        for value in insts.into_iter().filter(|&value| !removed.contains(value)) {
            let index = usize::from(matches!(b.f.op(value), Op::Copy(_)));
            let pointer = b.f.args(value).get(index).copied();
            let original = pointer.and_then(|pointer| originals[uses.place(b.f, pointer)?.slot]);
            let Some((pointer, original)) = pointer.zip(original) else {
                b.keep(value);
                continue;
            };
            let pointer =
                moved[pointer].unwrap_or_else(|| b.ptr_add_imm(original.base, original.offset));
            let inst = &mut b.f.values[value];
            match &mut inst.op {
                Op::Load(access) | Op::Copy(access) => {
                    access.align = access.align.min(original.access.align);
                    inst.args[index] = pointer;
                    b.keep(value);
                }
                Op::PtrAdd => {
                    let step = inst.args[1];
                    moved[value] = Some(b.ptr_add(pointer, step));
                }
                _ => moved[value] = Some(pointer),
            }
        }
    }
    true
}

fn read_only_base(f: &Function, mut pointer: Value) -> Option<(Value, u64)> {
    let mut offset = 0u64;
    loop {
        match f.view(pointer) {
            (Op::PtrAdd, &[base, step]) => {
                offset = offset.wrapping_add(f.as_const(step)?);
                pointer = base;
            }
            (op, _) => {
                let available = matches!(op, Op::Global(_)) || f.params().contains(&pointer);
                return (available && f.ty(pointer).space()?.is_read_only())
                    .then_some((pointer, offset));
            }
        }
    }
}
