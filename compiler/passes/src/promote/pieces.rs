//! Cuts slots into the scalars that their accesses suggest.

use super::uses::{SlotUses, Uses};
use rustc_hash::FxHashSet;
use zeolite_ir::*;

/// A longer copy or fill is better left to a loop than spelt out piece by piece.
const MAX_SPAN: u64 = 2048;

#[derive(Clone, Copy)]
pub(super) struct Piece {
    pub offset: u64,
    pub ty: Type,
    /// No load or store has just this piece.
    pub guessed: bool,
}

impl Piece {
    pub fn end(self) -> u64 {
        self.offset + u64::from(self.ty.bytes())
    }
}

pub(super) fn is_promotable(uses: &SlotUses) -> bool {
    let short = uses.spans.iter().all(|&(_, size)| size <= MAX_SPAN);
    uses.is_used() && !uses.escapes && !uses.irregular && uses.indexed.is_empty() && short
}

/// Hands each scalar access on through the copies between promotable slots, so that a structure
/// and its copies are cut alike and keep their fields' types.
pub(super) fn share_layouts(f: &Function, uses: &mut Uses, promotable: &EntitySet<Slot>) {
    let mut links = SecondaryMap::<Slot, Vec<(u64, u64, Slot, u64)>>::new();
    for &copy in &uses.copies {
        let end = |index: usize| {
            let place = uses.place(f, f.args(copy)[index])?;
            place.offset.filter(|_| promotable.contains(place.slot)).map(|at| (place.slot, at))
        };
        if let (Some(a), Some(b), Some(size)) = (end(0), end(1), f.as_const(f.args(copy)[2])) {
            links[a.0].push((a.1, size, b.0, b.1));
            links[b.0].push((b.1, size, a.0, a.1));
        }
    }
    let mut work = Vec::new();
    for (slot, links) in links.iter_mut().filter(|(_, links)| !links.is_empty()) {
        links.sort_unstable();
        links.dedup();
        work.extend(uses.slots[slot].scalars.iter().map(|&(offset, ty)| (slot, offset, ty)));
    }
    let mut known = FxHashSet::default();
    work.retain(|&access| known.insert(access));
    while let Some((slot, offset, ty)) = work.pop() {
        for &(start, size, other, other_start) in &links[slot] {
            if start <= offset && offset + u64::from(ty.bytes()) <= start + size {
                let there = offset - start + other_start;
                if known.insert((other, there, ty)) {
                    uses.slots[other].scalars.push((there, ty));
                    work.push((other, there, ty));
                }
            }
        }
    }
}

/// The pieces in order. Every access covers a whole number of them.
pub(super) fn cut(uses: &mut SlotUses) -> Vec<Piece> {
    // Among types of one size, pointers come first and then floats: an integer is likelier a pun.
    uses.scalars.sort_unstable_by_key(|&(offset, ty)| (offset, ty.bytes(), std::cmp::Reverse(ty)));
    uses.scalars.dedup();
    if let ([(offset, ty)], []) = (&uses.scalars[..], &uses.spans[..]) {
        return vec![Piece { offset: *offset, ty: *ty, guessed: false }];
    }
    let scalars = uses.scalars.iter().map(|&(offset, ty)| (offset, u64::from(ty.bytes())));
    let ranges = scalars.chain(uses.spans.iter().copied());
    let mut events: Vec<(u64, i64)> =
        ranges.flat_map(|(offset, size)| [(offset, 1), (offset + size, -1)]).collect();
    events.sort_unstable();

    let mut pieces = Vec::new();
    let mut covering = 0;
    for pair in events.windows(2) {
        let ((mut offset, change), (end, _)) = (pair[0], pair[1]);
        covering += change;
        while covering > 0 && offset < end {
            let first = uses.scalars.partition_point(|&(at, _)| at < offset);
            let accessed = uses
                .scalars
                .get(first)
                .filter(|&&(at, ty)| at == offset && offset + u64::from(ty.bytes()) == end);
            let ty = accessed.map_or_else(|| filler(offset, end), |&(_, ty)| ty);
            let piece = Piece { offset, ty, guessed: accessed.is_none() };
            pieces.push(piece);
            offset = piece.end();
        }
    }
    pieces
}

fn filler(offset: u64, end: u64) -> Type {
    let fits = |ty: &Type| {
        let bytes = u64::from(ty.bytes());
        offset.is_multiple_of(bytes) && offset + bytes <= end
    };
    [Type::I32, Type::I16].into_iter().find(fits).unwrap_or(Type::I8)
}
