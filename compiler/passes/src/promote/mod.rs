//! Moves private memory into SSA values: scalar replacement of aggregates, then SSA construction.

mod in_place;
mod indirect;
mod offsets;
mod pieces;
mod split;
mod uses;

pub use indirect::{select_array_elements, split_chosen_addresses};
pub use offsets::pass_slot_offsets;

use crate::ssa::Variables;
use pieces::Piece;
use split::Splitter;
use uses::Uses;
use zeolite_ir::analysis::{Cfg, Dominators};
use zeolite_ir::*;

/// Promotes every slot that is accessed at constant offsets only, and drops those never read.
/// Returns whether it did anything; if so, more slots may qualify after `simplify`.
pub fn promote(f: &mut Function) -> bool {
    promote_where(f, |_| true)
}

/// Leaves the slots with wide stretches that are only copied. A caller may show them to hold
/// pointers or doubles, which must not be cut in half.
pub(crate) fn promote_typed(f: &mut Function) -> bool {
    let is_half = |piece: &Piece| piece.guessed && piece.ty == Type::I32;
    promote_where(f, |pieces| !pieces.windows(2).any(|pair| pair.iter().all(is_half)))
}

fn promote_where(f: &mut Function, accept: impl Fn(&[Piece]) -> bool) -> bool {
    if f.slots.is_empty() {
        return false;
    }
    let cfg = Cfg::new(f);
    let mut uses = Uses::new(f, &cfg);
    let moved = in_place::read_in_place(f, &cfg, &uses);
    if moved {
        uses = Uses::new(f, &cfg);
    }
    let (mut promotable, mut unread) = (EntitySet::new(), EntitySet::new());
    for (slot, slot_uses) in uses.slots.iter() {
        if slot_uses.is_used() && !slot_uses.read && !slot_uses.escapes {
            unread.insert(slot);
        } else if pieces::is_promotable(slot_uses) {
            promotable.insert(slot);
        }
    }

    pieces::share_layouts(f, &mut uses, &promotable);

    let mut variables = Variables::default();
    let mut layouts = SecondaryMap::<Slot, Vec<(Piece, Value)>>::with_capacity(f.slots.len());
    for slot in Vec::from_iter(promotable.iter()) {
        let pieces = pieces::cut(&mut uses.slots[slot]);
        if !accept(&pieces) {
            promotable.remove(slot);
            continue;
        }
        layouts[slot] = match pieces[..] {
            [only] => {
                variables.adopt(slot, only.ty);
                vec![(only, f.leaf(Op::Slot(slot), Type::Ptr(Space::Private)))]
            }
            ref all => all.iter().map(|&piece| (piece, variables.declare(f, piece.ty))).collect(),
        };
    }
    if promotable.iter().chain(unread.iter()).next().is_none() {
        return moved;
    }
    let splitter = Splitter { uses, promotable, unread, layouts };
    for &block in &cfg.order {
        let insts = std::mem::take(&mut f.blocks[block].insts);
        let mut b = Builder::new(f, block);
        insts.into_iter().for_each(|inst| splitter.rewrite(&mut b, inst));
    }
    variables.into_ssa(f, &cfg, &Dominators::new(&cfg));
    true
}
