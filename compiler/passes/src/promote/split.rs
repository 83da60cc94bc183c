//! Rewrites accesses to slots as loads and stores of their pieces' variables.

use super::pieces::Piece;
use super::uses::Uses;
use crate::lower_copies::splat;
use zeolite_ir::*;

pub(super) struct Splitter {
    pub uses: Uses,
    pub promotable: EntitySet<Slot>,
    pub unread: EntitySet<Slot>,
    pub layouts: SecondaryMap<Slot, Vec<(Piece, Value)>>,
}

/// A promoted slot and an offset in it.
type Position = (Slot, u64);

impl Splitter {
    fn position(&self, f: &Function, pointer: Value) -> Option<Position> {
        let place = self.uses.place(f, pointer)?;
        place.offset.filter(|_| self.promotable.contains(place.slot)).map(|at| (place.slot, at))
    }

    /// The pieces that overlap a range.
    fn pieces(&self, (slot, offset): Position, size: u64) -> &[(Piece, Value)] {
        let all = &self.layouts[slot];
        let first = all.partition_point(|(piece, _)| piece.end() <= offset);
        let count = all[first..].partition_point(|(piece, _)| piece.offset < offset + size);
        &all[first..first + count]
    }

    pub fn rewrite(&self, b: &mut Builder, inst: Value) {
        let (op @ (Op::Load(_) | Op::Store(_) | Op::Copy(_) | Op::Fill(_)), args) = b.f.view(inst)
        else {
            return b.keep(inst);
        };
        if self.uses.place(b.f, args[0]).is_some_and(|place| self.unread.contains(place.slot)) {
            return;
        }
        b.position = b.f.position(inst).cloned();
        let size = args.get(2).and_then(|&size| b.f.as_const(size)).unwrap_or(0);
        match (op, args, self.position(b.f, args[0])) {
            (Op::Load(_), _, Some(at)) => self.load(b, inst, at),
            (Op::Store(_), &[_, value], Some(at)) => self.store(b, inst, at, value),
            (Op::Fill(_), &[_, byte, _], Some(at)) => {
                for &(piece, variable) in self.pieces(at, size) {
                    let bits = splat(b, piece.ty.to_int(), byte);
                    let value = b.cast(CastOp::Bits, piece.ty, bits);
                    b.store(variable, value);
                }
            }
            (Op::Copy(access), &[_, from, _], Some(at)) => self.copy_in(b, at, from, size, access),
            (Op::Copy(access), &[to, from, _], None) => {
                let Some(at) = self.position(b.f, from) else { return b.keep(inst) };
                for &(piece, variable) in self.pieces(at, size) {
                    let value = b.load(piece.ty, variable);
                    let address = b.ptr_add_imm(to, piece.offset - at.1);
                    let store = Op::Store(access.at_offset(piece.offset - at.1));
                    b.inst(store, Type::Void, &[address, value]);
                }
            }
            _ => b.keep(inst),
        }
    }

    fn load(&self, b: &mut Builder, inst: Value, at: Position) {
        let ty = b.ty(inst);
        match *self.pieces(at, ty.bytes().into()) {
            [(piece, variable)] if piece.ty == ty => b.f.values[inst].args[0] = variable,
            _ => {
                // The instruction keeps its name, so its users need no rewriting.
                let value = self.read(b, at, ty);
                let always = b.bool(true);
                b.f.values[inst] = Inst::new(Op::Select, ty, &[always, value, value]);
            }
        }
        b.keep(inst);
    }

    fn read(&self, b: &mut Builder, at: Position, ty: Type) -> Value {
        let mut whole = None;
        for &(piece, variable) in self.pieces(at, ty.bytes().into()) {
            let mut part = b.load(piece.ty, variable);
            if (piece.offset, piece.ty) == (at.1, ty) {
                return part;
            }
            part = b.cast(CastOp::Bits, piece.ty.to_int(), part);
            if piece.offset < at.1 {
                part = b.binary_imm(BinOp::UShr, part, 8 * (at.1 - piece.offset));
            }
            part = b.resize(ty.to_int(), part, false);
            if piece.offset > at.1 {
                part = b.binary_imm(BinOp::Shl, part, 8 * (piece.offset - at.1));
            }
            whole = Some(whole.map_or(part, |low| b.or(low, part)));
        }
        b.cast(CastOp::Bits, ty, whole.expect("pieces cover every access"))
    }

    fn store(&self, b: &mut Builder, inst: Value, at: Position, value: Value) {
        let ty = b.ty(value);
        for &(piece, variable) in self.pieces(at, ty.bytes().into()) {
            if piece.ty == ty {
                b.f.values[inst].args[0] = variable;
                return b.keep(inst);
            }
            let mut part = b.cast(CastOp::Bits, ty.to_int(), value);
            if piece.offset > at.1 {
                part = b.binary_imm(BinOp::UShr, part, 8 * (piece.offset - at.1));
            }
            part = b.resize(piece.ty.to_int(), part, false);
            part = b.cast(CastOp::Bits, piece.ty, part);
            b.store(variable, part);
        }
    }

    fn copy_in(&self, b: &mut Builder, to: Position, from: Value, size: u64, access: Access) {
        let source = self.position(b.f, from);
        for &(piece, variable) in self.pieces(to, size) {
            let distance = piece.offset - to.1;
            let value = match source {
                Some((slot, offset)) => self.read(b, (slot, offset + distance), piece.ty),
                None => {
                    let address = b.ptr_add_imm(from, distance);
                    b.inst(Op::Load(access.at_offset(distance)), piece.ty, &[address])
                }
            };
            b.store(variable, value);
        }
    }
}
