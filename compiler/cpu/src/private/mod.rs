//! Gives each private slot room for all the lanes of a vector.
//!
//! Where every access to a slot is known, the lanes' copies are interleaved, so that `array[i]`
//! with a uniform `i` is one vector access. Otherwise they lie one after another, and a pointer
//! into one works like any other.
//!
//! A callee gets a pointer into an interleaved slot as the address of the lane's own granule. If it
//! may point into the middle of one, the rest of the offset is a further argument.

mod alignment;
mod classes;

use crate::Error;
use crate::storage::item_lane;
use classes::{Classes, LaneLayout, root_of};
use rustc_hash::FxHashMap;
use zeolite_ir::analysis::Cfg;
use zeolite_ir::*;
use zeolite_passes::OptimizedKernel;

/// The arena's own alignment.
const MAX_ALIGN: u32 = 4096;

/// Afterwards a slot's address is that of the whole vector's memory. Returns the bytes that
/// one work-item has.
pub fn widen_slots(kernel: &mut OptimizedKernel, lanes: u32) -> Result<u64, Error> {
    // Closing the loops has made parameters of the pointers that leave them.
    if zeolite_passes::pass_slot_offsets(kernel.body_mut()) {
        zeolite_passes::eliminate_dead_code(kernel.body_mut());
    }
    let classes = Classes::find(kernel);
    let params = kernel.functions.values().map(|data| data.body.params().to_vec()).collect();
    let mut bytes = 0u64;
    for (func, data) in kernel.functions.iter_mut() {
        let (starts, offsets) = Default::default();
        let mut widener =
            Widener { classes: &classes, params: &params, func, lanes, starts, offsets };
        bytes = bytes.saturating_add(widener.widen(&mut data.body)?);
    }
    Ok(bytes)
}

struct Widener<'a> {
    classes: &'a Classes,
    /// Of each function, before any are added.
    params: &'a PrimaryMap<Func, Vec<Value>>,
    func: Func,
    lanes: u32,
    /// Where the lane's own part of each slot starts.
    starts: FxHashMap<Value, Value>,
    /// The parameter that goes with each unaligned one.
    offsets: FxHashMap<Value, Value>,
}

impl Widener<'_> {
    fn widen(&mut self, f: &mut Function) -> Result<u64, Error> {
        let (cfg, entry) = (Cfg::new(f), f.entry());
        for &param in &self.params[self.func] {
            if self.classes.is_unaligned((self.func, param)) {
                self.offsets.insert(param, f.add_param(entry, Type::I64));
            }
        }
        let first_insts = std::mem::take(&mut f.blocks[entry].insts);
        let bytes = self.resize_slots(&mut Builder::at_entry(f))?;
        let prologue = std::mem::replace(&mut f.blocks[entry].insts, first_insts);

        for &block in &cfg.order {
            let insts = std::mem::take(&mut f.blocks[block].insts);
            let mut b = Builder::new(f, block);
            for inst in insts {
                match b.f.op(inst) {
                    Op::Load(_) | Op::Store(_) => self.rewrite_access(&mut b, inst),
                    Op::Call(callee, _) => self.rewrite_call(&mut b, inst, callee),
                    _ => {}
                }
                b.keep(inst);
            }
        }
        for &block in &cfg.order {
            f.map_operands(block, |value| self.start(value));
        }
        f.blocks[entry].insts.splice(0..0, prologue);
        Ok(bytes)
    }

    fn resize_slots(&mut self, b: &mut Builder) -> Result<u64, Error> {
        let mut bytes = 0u64;
        for slot in b.f.slots.keys() {
            let (address, data) =
                (b.f.leaf(Op::Slot(slot), Type::Ptr(Space::Private)), b.f.slots[slot]);
            let Some(layout) = self.classes.layout((self.func, address)) else {
                b.f.slots[slot] = SlotData { size: 0, align: 1 };
                continue;
            };
            if data.align > MAX_ALIGN {
                return Err(Error::Alignment { align: data.align, limit: MAX_ALIGN });
            }
            let align = match layout {
                LaneLayout::Interleaved(granule) => granule,
                LaneLayout::Contiguous => data.align,
            };
            let mut size = data.size.max(1).next_multiple_of(align.into());
            bytes = bytes.saturating_add(size);
            let is_contiguous = layout == LaneLayout::Contiguous;
            // Lanes a multiple of 1 KiB apart would compete for a few sets of the cache.
            if is_contiguous && size.is_multiple_of(1024) {
                size += u64::from(align.max(64));
            }
            b.f.slots[slot] =
                SlotData { size: size.saturating_mul(self.lanes.into()), align: align.max(64) };

            let lane = item_lane(b, self.lanes);
            let lane = b.resize(Type::I64, lane, false);
            let offset =
                b.binary_imm(BinOp::Mul, lane, if is_contiguous { size } else { align.into() });
            self.starts.insert(address, b.ptr_add(address, offset));
        }
        Ok(bytes)
    }

    fn start(&self, root: Value) -> Value {
        self.starts.get(&root).copied().unwrap_or(root)
    }

    fn interleaved(&self, f: &Function, pointer: Value) -> Option<InterleavedPointer> {
        let root = root_of(f, pointer)?;
        let LaneLayout::Interleaved(granule) = self.classes.layout((self.func, root))? else {
            return None;
        };
        let steps = self
            .offsets
            .get(&root)
            .copied()
            .into_iter()
            .chain(f.pointer_steps(pointer).1)
            .collect();
        Some(InterleavedPointer { start: self.start(root), steps, granule, lanes: self.lanes })
    }

    fn rewrite_access(&self, b: &mut Builder, inst: Value) {
        let Some(pointer) = self.interleaved(b.f, b.f.args(inst)[0]) else { return };
        b.f.values[inst].args[0] = if b.f.accessed_type(inst).bytes() == pointer.granule {
            pointer.aligned_address(b)
        } else {
            let (granule, within) = pointer.split(b);
            b.ptr_add(granule, within)
        };
        if let Op::Load(access) | Op::Store(access) = &mut b.f.values[inst].op {
            access.align = access.align.min(pointer.granule);
        }
    }

    fn rewrite_call(&self, b: &mut Builder, call: Value, callee: Func) {
        for (index, &param) in self.params[callee].iter().enumerate() {
            let Some(pointer) = self.interleaved(b.f, b.f.args(call)[index]) else { continue };
            b.f.values[call].args[index] = if self.classes.is_unaligned((callee, param)) {
                let (granule, within) = pointer.split(b);
                b.f.values[call].args.push(within);
                granule
            } else {
                pointer.aligned_address(b)
            };
        }
    }
}

/// A pointer into a slot in which each granule is followed by the other lanes' copies of it.
struct InterleavedPointer {
    start: Value,
    /// Their sum is the offset in one lane's copy.
    steps: Vec<Value>,
    granule: u32,
    lanes: u32,
}

impl InterleavedPointer {
    /// Its address, if it points to the start of a granule.
    fn aligned_address(&self, b: &mut Builder) -> Value {
        self.steps.iter().fold(self.start, |address, &step| {
            let step = b.binary_imm(BinOp::Mul, step, self.lanes.into());
            b.ptr_add(address, step)
        })
    }

    /// The address of its granule, and its offset in that.
    fn split(&self, b: &mut Builder) -> (Value, Value) {
        let sum = self.steps.iter().copied().reduce(|sum, step| b.add(sum, step));
        let (offset, low_bits) = (sum.unwrap_or_else(|| b.i64(0)), u64::from(self.granule) - 1);
        let within = b.binary_imm(BinOp::And, offset, low_bits);
        let whole = b.binary_imm(BinOp::And, offset, !low_bits);
        let whole = b.binary_imm(BinOp::Mul, whole, self.lanes.into());
        (b.ptr_add(self.start, whole), within)
    }
}
