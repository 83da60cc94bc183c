//! Finds how each slot is used.

use zeolite_ir::analysis::Cfg;
use zeolite_ir::*;

/// Where a pointer that is derived from a slot points.
#[derive(Clone, Copy)]
pub(super) struct Place {
    pub slot: Slot,
    pub offset: Option<u64>,
}

#[derive(Clone, Default)]
pub(super) struct SlotUses {
    /// Its address goes where it cannot be followed, or an access is volatile or atomic.
    pub escapes: bool,
    /// Some access has an unknown offset or size, or lies outside the slot.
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
}

pub(super) struct Uses {
    derived: SecondaryMap<Value, Option<Place>>,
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

    pub fn place(&self, f: &Function, pointer: Value) -> Option<Place> {
        match f.op(pointer) {
            Op::Slot(slot) => Some(Place { slot, offset: Some(0) }),
            _ => self.derived[pointer],
        }
    }

    fn visit(&mut self, f: &Function, inst: Value) {
        match f.view(inst) {
            (Op::PtrAdd, &[base, step]) => {
                self.derived[inst] = self.place(f, base).map(|Place { slot, offset }| Place {
                    slot,
                    offset: offset.zip(f.as_const(step)).map(|(a, b)| a.wrapping_add(b)),
                });
            }
            (Op::Cast(CastOp::Space), &[pointer]) => self.derived[inst] = self.place(f, pointer),
            (Op::Load(access), &[address]) if !access.volatile => {
                self.scalar(f, address, f.ty(inst), false);
            }
            (Op::Store(access), &[address, value]) if !access.volatile => {
                self.scalar(f, address, f.ty(value), true);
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

    fn scalar(&mut self, f: &Function, address: Value, ty: Type, writes: bool) {
        if let Some((uses, offset)) = self.access(f, address, Some(ty.bytes().into()), writes)
            && uses.scalars.last() != Some(&(offset, ty))
        {
            uses.scalars.push((offset, ty));
        }
    }

    fn span(&mut self, f: &Function, address: Value, size: Value, writes: bool) {
        let size = f.as_const(size);
        if let Some((uses, offset)) = self.access(f, address, size, writes) {
            uses.spans.extend(size.map(|size| (offset, size)));
        }
    }

    /// Counts an access, and returns its offset if it is regular.
    fn access(
        &mut self,
        f: &Function,
        address: Value,
        size: Option<u64>,
        writes: bool,
    ) -> Option<(&mut SlotUses, u64)> {
        let Place { slot, offset } = self.place(f, address)?;
        let uses = &mut self.slots[slot];
        uses.writes += u32::from(writes);
        uses.read |= !writes;
        let end = offset.zip(size).and_then(|(offset, size)| offset.checked_add(size));
        if end.is_none_or(|end| end > f.slots[slot].size) {
            uses.irregular = true;
            return None;
        }
        Some((uses, offset?))
    }
}
