//! Lays out private memory. Nothing recurses, so each function's slots have one place: after those
//! of all its callers.

use super::{Input, Inputs};
use rustc_hash::FxHashMap;
use zeolite_abi::{GEN_PRIVATE_WINDOW, GenInput};
use zeolite_ir::analysis::Cfg;
use zeolite_ir::{Type::*, *};
use zeolite_passes::OptimizedKernel;

/// What the end of the spill area is a multiple of.
const SPILL_ALIGNMENT: u64 = 32;

pub struct Frames {
    /// From the start of a work-item's private memory.
    pub offsets: SecondaryMap<Func, FxHashMap<Slot, u64>>,
    /// From one channel's memory to the next one's.
    stride: u64,
    alignment: u64,
}

impl Frames {
    pub fn of(kernel: &OptimizedKernel) -> Self {
        let mut this = Self { offsets: SecondaryMap::new(), stride: 0, alignment: 4 };
        let mut starts = SecondaryMap::<Func, u64>::new();
        for (func, FuncData { body: f, .. }) in &kernel.functions {
            let (cfg, mut end) = (Cfg::new(f), starts[func]);
            for operand in cfg.operands(f) {
                if let Op::Slot(slot) = f.op(operand) {
                    this.offsets[func].entry(slot).or_insert_with(|| {
                        let align = u64::from(f.slots[slot].align.max(4));
                        let offset = end.next_multiple_of(align);
                        end = offset.saturating_add(f.slots[slot].size).min(u32::MAX.into());
                        this.alignment = this.alignment.max(align);
                        offset
                    });
                }
            }
            for inst in cfg.insts(f) {
                if let Op::Call(callee, _) = f.op(inst) {
                    starts[callee] = starts[callee].max(end);
                }
            }
            this.stride = this.stride.max(end);
        }
        this.stride = this.stride.next_multiple_of(this.alignment);
        this
    }

    /// Per work-item.
    pub fn bytes(&self) -> u64 {
        // Rounding the start up takes less than one alignment, which every work-item is charged for.
        self.stride + if self.alignment > SPILL_ALIGNMENT { self.alignment } else { 0 }
    }

    /// A thread's scratch space holds its spilled registers, then each channel's private memory.
    pub(super) fn base(&self, b: &mut Builder, inputs: &mut Inputs) -> Value {
        let scratch = inputs.get(b.f, Input::Scratch, I32);
        let scratch = b.binary_imm(BinOp::And, scratch, !0x3FF);
        let spills = inputs.launch(b.f, GenInput::SpillBytes, I32);
        let mut start = b.add(scratch, spills);
        if self.alignment > SPILL_ALIGNMENT {
            start = b.binary_imm(BinOp::Add, start, self.alignment - 1);
            start = b.binary_imm(BinOp::And, start, !(self.alignment - 1));
        }
        let channel = b.builtin(Builtin::SubGroupLocalId);
        let own = b.binary_imm(BinOp::Mul, channel, self.stride);
        let offset = b.add(own, start);
        let (window, offset) =
            (b.constant(Ptr(Space::Private), GEN_PRIVATE_WINDOW), b.resize(I64, offset, false));
        b.ptr_add(window, offset)
    }
}
