//! Finds how each slot is used.

use zeolite_ir::analysis::Cfg;
use zeolite_ir::*;

/// Where a pointer that is derived from a slot points.
#[derive(Clone, Copy)]
pub(super) struct SlotPointer {
    pub slot: Slot,
    pub offset: Option<u64>,
}

#[derive(Clone, Default)]
pub(super) struct SlotUses {
    /// Its address goes where it cannot be followed, or an access must stay as it is.
    pub escapes: bool,
    /// The size of each aligned load and store at an unknown offset, and whether it writes.
    pub indexed: Vec<(u32, bool)>,
    /// Some other access has an unknown offset or size, or lies outside the slot.
    pub irregular: bool,
    pub writes: u32,
    pub read: bool,
    /// The offset and type of each load and store.
    pub scalars: Vec<(u64, Type)>,
    /// The offset and size of each copy and fill.
    pub spans: Vec<(u64, u64)>,
}

impl SlotUses {
    pub fn is_used(&self) -> bool {
        self.read || self.writes > 0
    }

    fn count(&mut self, writes: bool) {
        self.writes += u32::from(writes);
        self.read |= !writes;
    }
}

pub(super) struct Uses {
    derived: SecondaryMap<Value, Option<SlotPointer>>,
    pub slots: SecondaryMap<Slot, SlotUses>,
    /// Every `Copy`, in reverse post-order.
    pub copies: Vec<Value>,
}

impl Uses {
    pub fn new(f: &Function, cfg: &Cfg) -> Self {
        let mut uses = Self {
            derived: SecondaryMap::with_capacity(f.values.len()),
            slots: SecondaryMap::with_capacity(f.slots.len()),
            copies: Vec::new(),
        };
        for &block in &cfg.order {
            for &inst in &f.blocks[block].insts {
                uses.visit(f, inst);
            }
            f.blocks[block].terminator.operands().for_each(|value| uses.escape(f, value));
        }
        uses
    }

    pub fn place(&self, f: &Function, pointer: Value) -> Option<SlotPointer> {
        match f.op(pointer) {
            Op::Slot(slot) => Some(SlotPointer { slot, offset: Some(0) }),
            _ => self.derived[pointer],
        }
    }

    fn visit(&mut self, f: &Function, inst: Value) {
        match f.view(inst) {
            (Op::PtrAdd, &[base, step]) => {
                self.derived[inst] =
                    self.place(f, base).map(|SlotPointer { slot, offset }| SlotPointer {
                        slot,
                        offset: offset.zip(f.as_const(step)).map(|(a, b)| a.wrapping_add(b)),
                    });
            }
            (Op::Cast(CastOp::Space), &[pointer]) => self.derived[inst] = self.place(f, pointer),
            (Op::Load(access), &[address]) => self.scalar(f, access, address, f.ty(inst), false),
            (Op::Store(access), &[address, value]) => {
                self.scalar(f, access, address, f.ty(value), true);
                self.escape(f, value);
            }
            (Op::Copy(access), &[to, from, size]) if !access.volatile => {
                self.span(f, to, size, true);
                self.span(f, from, size, false);
                self.copies.push(inst);
            }
            (Op::Fill(access), &[to, _, size]) if !access.volatile => self.span(f, to, size, true),
            (_, args) => args.iter().for_each(|&arg| self.escape(f, arg)),
        }
    }

    fn escape(&mut self, f: &Function, value: Value) {
        if let Some(place) = self.place(f, value) {
            self.slots[place.slot].escapes = true;
        }
    }

    /// Nothing else can see a slot, so `volatile` matters only where it pins a float's rounding.
    fn scalar(&mut self, f: &Function, access: Access, address: Value, ty: Type, writes: bool) {
        let Some(SlotPointer { slot, offset }) = self.place(f, address) else { return };
        let (uses, data, bytes) = (&mut self.slots[slot], f.slots[slot], ty.bytes());
        uses.count(writes);
        uses.escapes |= access.volatile && ty.is_float();
        match offset {
            Some(offset) if !holds(data, offset, bytes.into()) => uses.irregular = true,
            Some(offset) if uses.scalars.last() == Some(&(offset, ty)) => {}
            Some(offset) => uses.scalars.push((offset, ty)),
            None if access.align.min(data.align) >= bytes && holds(data, 0, bytes.into()) => {
                uses.indexed.push((bytes, writes));
            }
            None => uses.irregular = true,
        }
    }

    fn span(&mut self, f: &Function, address: Value, size: Value, writes: bool) {
        let Some(SlotPointer { slot, offset }) = self.place(f, address) else { return };
        let uses = &mut self.slots[slot];
        uses.count(writes);
        match offset.zip(f.as_const(size)) {
            Some((offset, size)) if holds(f.slots[slot], offset, size) => {
                uses.spans.push((offset, size))
            }
            _ => uses.irregular = true,
        }
    }
}

fn holds(slot: SlotData, offset: u64, size: u64) -> bool {
    offset.checked_add(size).is_some_and(|end| end <= slot.size)
}
