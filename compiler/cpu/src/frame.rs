//! The private memory of one vector.

use zeolite_ir::*;

/// Places things one after another. Sizes saturate, so that absurd ones meet the limits.
#[derive(Clone, Copy, Default)]
pub struct BumpLayout {
    pub end: u64,
    align: u32,
}

impl BumpLayout {
    pub fn place(&mut self, size: u64, align: u32) -> u64 {
        // An array that starts a cache line has its vectors in one line each.
        let align = if size >= 64 { align.max(64) } else { align };
        self.align = self.align.max(align);
        let start = self.end.checked_next_multiple_of(align.into()).unwrap_or(u64::MAX);
        self.end = start.saturating_add(size);
        start
    }

    /// Makes room for either of two layouts that start at one place.
    pub fn cover(&mut self, other: Self) {
        *self = Self { end: self.end.max(other.end), align: self.align.max(other.align) };
    }

    /// Rounds up to the strictest alignment so far.
    pub fn round(&self, size: u64) -> u64 {
        size.checked_next_multiple_of(self.align.max(64).into()).unwrap_or(u64::MAX)
    }
}

pub struct Frame {
    pub offsets: PrimaryMap<Slot, u64>,
    pub extent: BumpLayout,
}

impl Frame {
    pub fn of(f: &Function) -> Self {
        Self::after(f, BumpLayout::default())
    }

    /// Places the slots behind what is there already, small ones first. DPC++'s sanitizer checks
    /// only the private memory that lies above a variable of one byte.
    pub fn after(f: &Function, mut extent: BumpLayout) -> Self {
        let mut slots: Vec<_> = f.slots.iter().collect();
        slots.sort_by_key(|(_, data)| data.size);
        let mut offsets: PrimaryMap<Slot, u64> = slots.iter().map(|_| 0).collect();
        for (slot, data) in slots {
            offsets[slot] = extent.place(data.size, data.align);
        }
        Self { offsets, extent }
    }

    /// Gives the function a last parameter for the frame, and puts the frame's slots there. As
    /// slots, the optimiser would take their contents to end with the function.
    pub fn attach(&self, f: &mut Function) {
        let entry = f.entry();
        let frame = f.add_param(entry, Type::Ptr(Space::Private));
        let rest = std::mem::take(&mut f.blocks[entry].insts);
        let mut substitution = Substitution::default();
        for value in f.values.keys() {
            if let Op::Slot(slot) = f.op(value)
                && let Some(&offset) = self.offsets.get(slot)
            {
                substitution.replace(value, Builder::at_entry(f).ptr_add_imm(frame, offset));
            }
        }
        f.blocks[entry].insts.extend(rest);
        f.substitute(&substitution);
    }
}
