//! Gives each private slot room for all the lanes of a vector.
//!
//! Where every access to a slot is known, the lanes' copies are interleaved, so that `array[i]`
//! with a uniform `i` is one vector access. Otherwise they lie one after another, and a pointer
//! into one works like any other.

use crate::Error;
use zeolite_ir::analysis::Cfg;
use zeolite_ir::*;

/// The arena's own alignment.
const MAX_ALIGN: u32 = 4096;

/// Afterwards a slot's address is that of the whole vector's memory. Returns the bytes that
/// one work-item has.
pub fn widen_slots(f: &mut Function, lanes: u32) -> Result<u64, Error> {
    let cfg = Cfg::new(f);
    let uses = SlotAccesses::find(f, &cfg);
    let mut bytes = 0u64;
    let mut lane_strides = SecondaryMap::<Slot, u64>::new();
    for (slot, data) in f.slots.iter_mut() {
        let Some(granule) = uses.granules[slot] else {
            *data = SlotData { size: 0, align: 1 };
            continue;
        };
        if data.align > MAX_ALIGN {
            return Err(Error::Alignment { align: data.align, limit: MAX_ALIGN });
        }
        let align = if granule == ESCAPES { data.align } else { granule };
        let mut size = data.size.max(1).next_multiple_of(align.into());
        bytes = bytes.saturating_add(size);
        // Lanes a multiple of 1 KiB apart would compete for a few sets of the cache.
        if granule == ESCAPES && size.is_multiple_of(1024) {
            size += u64::from(align.max(64));
        }
        lane_strides[slot] = if granule == ESCAPES { size } else { granule.into() };
        *data = SlotData { size: size.saturating_mul(lanes.into()), align: align.max(64) };
    }

    let entry = f.entry();
    let first_insts = std::mem::take(&mut f.blocks[entry].insts);
    let mut b = Builder::at_entry(f);
    let mut own_copies = SecondaryMap::<Slot, Option<Value>>::new();
    for slot in b.f.slots.keys().filter(|&slot| uses.granules[slot].is_some()) {
        let lane = b.builtin(Builtin::SubGroupLocalId);
        let lane = b.resize(Type::I64, lane, false);
        let offset = b.binary_imm(BinOp::Mul, lane, lane_strides[slot]);
        let start = b.f.leaf(Op::Slot(slot), Type::Ptr(Space::Private));
        own_copies[slot] = Some(b.ptr_add(start, offset));
    }
    let prologue = std::mem::replace(&mut f.blocks[entry].insts, first_insts);

    let mut renamed = SecondaryMap::<Value, Option<Value>>::new();
    for (value, inst) in &f.values {
        if let Op::Slot(slot) = inst.op {
            renamed[value] = own_copies[slot];
        }
    }
    for &block in &cfg.order {
        let insts = std::mem::take(&mut f.blocks[block].insts);
        let mut b = Builder::new(f, block);
        for inst in insts {
            if let Some((slot, granule)) = uses.interleaved_access(b.f, inst) {
                let start = own_copies[slot].expect("the slot is used");
                b.f.values[inst].args[0] = interleave(&mut b, inst, start, granule, lanes);
                if let Op::Load(access) | Op::Store(access) = &mut b.f.values[inst].op {
                    access.align = access.align.min(granule);
                }
            }
            b.keep(inst);
        }
    }
    for &block in &cfg.order {
        f.map_operands(block, |value| renamed[value].unwrap_or(value));
    }
    f.blocks[entry].insts.splice(0..0, prologue);
    Ok(bytes)
}

/// The granule of a slot that cannot be interleaved.
const ESCAPES: u32 = u32::MAX;

struct SlotAccesses {
    /// The size of each used slot's widest access.
    granules: SecondaryMap<Slot, Option<u32>>,
}

impl SlotAccesses {
    fn find(f: &Function, cfg: &Cfg) -> Self {
        let mut uses = Self { granules: SecondaryMap::new() };
        for &block in &cfg.order {
            for &inst in &f.blocks[block].insts {
                let (op, args) = f.view(inst);
                let granule = match op {
                    Op::PtrAdd => 1,
                    Op::Load(access) | Op::Store(access) => {
                        let size = f.accessed_type(inst).bytes();
                        if access.align >= size { size } else { ESCAPES }
                    }
                    _ => ESCAPES,
                };
                for (index, &arg) in args.iter().enumerate() {
                    uses.note(f, arg, if index == 0 { granule } else { ESCAPES });
                }
            }
            f.blocks[block].terminator.operands().for_each(|value| uses.note(f, value, ESCAPES));
        }
        uses
    }

    fn note(&mut self, f: &Function, pointer: Value, granule: u32) {
        if let Op::Slot(slot) = f.op(f.pointer_root(pointer)) {
            self.granules[slot] = self.granules[slot].max(Some(granule));
        }
    }

    fn interleaved_access(&self, f: &Function, inst: Value) -> Option<(Slot, u32)> {
        let (Op::Load(_) | Op::Store(_), &[address, ..]) = f.view(inst) else { return None };
        let Op::Slot(slot) = f.op(f.pointer_root(address)) else { return None };
        Some((slot, self.granules[slot].filter(|&granule| granule != ESCAPES)?))
    }
}

/// The access's address when each granule of the slot is followed by the other lanes' copies.
fn interleave(b: &mut Builder, access: Value, start: Value, granule: u32, lanes: u32) -> Value {
    let mut steps = Vec::new();
    let mut pointer = b.f.args(access)[0];
    while let (Op::PtrAdd, &[base, step]) = b.f.view(pointer) {
        steps.push(step);
        pointer = base;
    }
    steps.reverse();
    if b.f.accessed_type(access).bytes() == granule {
        return steps.into_iter().fold(start, |address, step| {
            let step = b.binary_imm(BinOp::Mul, step, lanes.into());
            b.ptr_add(address, step)
        });
    }
    let offset = steps.into_iter().reduce(|sum, step| b.add(sum, step)).unwrap_or_else(|| b.i64(0));
    let within = b.binary_imm(BinOp::And, offset, u64::from(granule) - 1);
    let whole = b.binary_imm(BinOp::And, offset, !(u64::from(granule) - 1));
    let whole = b.binary_imm(BinOp::Mul, whole, lanes.into());
    let address = b.ptr_add(start, whole);
    b.ptr_add(address, within)
}
