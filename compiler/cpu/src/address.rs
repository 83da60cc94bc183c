//! Takes addresses apart.

use zeolite_ir::analysis::Cfg;
use zeolite_ir::*;

/// An address as `base + extend(index) * scale + offset`, with any part but the base missing.
#[derive(Clone, Copy, PartialEq)]
pub struct AddressParts {
    pub base: Value,
    pub index: Option<Value>,
    pub extension: Option<CastOp>,
    pub scale: u32,
    pub offset: i64,
}

impl AddressParts {
    pub fn of(f: &Function, address: Value) -> Self {
        let mut parts = Self { base: address, index: None, extension: None, scale: 1, offset: 0 };
        loop {
            match f.view(parts.base) {
                (Op::Cast(CastOp::Space), &[base]) => parts.base = base,
                (Op::PtrAdd, &[base, step]) => {
                    match f.as_signed(step) {
                        Some(offset) => parts.offset = parts.offset.wrapping_add(offset),
                        None if parts.index.is_none() => parts.take_index(f, step),
                        None => return parts,
                    }
                    parts.base = base;
                }
                _ => return parts,
            }
        }
    }

    fn take_index(&mut self, f: &Function, mut index: Value) {
        if let (Op::Binary(op @ (BinOp::Shl | BinOp::Mul)), &[scaled, by]) = f.view(index)
            && let Some(by) = f
                .as_const(by)
                .filter(|&by| by > 0 && by < if op == BinOp::Shl { 20 } else { 1 << 20 })
        {
            (index, self.scale) = (scaled, if op == BinOp::Shl { 1 << by } else { by as u32 });
        }
        if let (Op::Cast(op @ (CastOp::SignExtend | CastOp::ZeroExtend)), &[narrow]) = f.view(index)
            && f.ty(narrow) != Type::Bool
        {
            (index, self.extension) = (narrow, Some(op));
        }
        self.index = Some(index);
    }
}

/// Only one thread can reach the address.
pub fn is_own(f: &Function, address: Value) -> bool {
    matches!(f.ty(address), Type::Ptr(Space::Local | Space::Private))
}

/// The values that addresses are computed from.
pub fn index_values(f: &Function, cfg: &Cfg) -> EntitySet<Value> {
    let mut indices = EntitySet::new();
    for &inst in cfg.order.iter().rev().flat_map(|&block| f.blocks[block].insts.iter().rev()) {
        match f.view(inst) {
            (Op::Load(_) | Op::Store(_), args) => _ = indices.insert(args[0]),
            (_, args) if indices.contains(inst) => indices.extend(args.iter().copied()),
            _ => {}
        }
    }
    indices
}
