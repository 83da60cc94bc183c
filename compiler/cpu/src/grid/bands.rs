//! Unroll-and-jam over the rows of a group, which is register blocking for products.
//!
//! A *band* of neighbouring rows goes through a region together. What the rows have in common, such
//! as the column of a matrix, is loaded once, and their sums are independent chains. Each work-item
//! still makes its own operations in their order. Where the rows' elements lie side by side, as in a
//! transposition, each lane moves them as one record.

use super::ids;
use super::inline::RegionCopier;
use super::item_loops::ItemIdsLoops;
use super::row::Row;
use super::spans::{Span, UsualSpan};
use crate::axis;
use crate::copy::{Translation, copy_inst};
use crate::guards::{Outcome, is_argument_field};
use zeolite_ir::analysis::{Cfg, Dominators, Loops};
use zeolite_ir::*;

/// The most instructions that the copies for a band may add.
const MAX_ADDED_INSTS: usize = 1200;
/// Outside loops, a region must share this many vector loads.
const MIN_SHARED_LOADS: usize = 8;
/// How far into an address its formula is followed.
const MAX_DEPTH: u32 = 12;

pub struct Band<'a> {
    loops: &'a ItemIdsLoops<'a>,
    rows: u64,
    /// The region's blocks that run where all is as usual.
    blocks: Vec<Block>,
    /// The usual conditions.
    decided: SecondaryMap<Value, Option<bool>>,
    /// The values that each row has for itself.
    own: EntitySet<Value>,
    /// The accesses that are scattered along a row, and consecutive from row to row.
    columns: EntitySet<Value>,
}

impl<'a> Band<'a> {
    /// `None` unless the rows take the same path, and share enough to pay for the code.
    pub fn plan(loops: &'a ItemIdsLoops<'a>) -> Option<Self> {
        let ItemIdsLoops { grid, region, guards, .. } = loops;
        let axis = grid.mapping.axis?;
        if !loops.copy_unmasked || guards.has_vector_tests() || guards.has_quotients() {
            return None;
        }
        let mut decided = SecondaryMap::new();
        for assumption in &guards.usual {
            if let Outcome::Bool(holds) = assumption.outcome {
                decided[assumption.value] = Some(holds);
            }
        }
        let (own, columns) = Default::default();
        let mut band = Self { loops, rows: 0, blocks: Vec::new(), decided, own, columns };
        band.find_blocks();
        band.find_own_values(axis::across(axis));
        let frame = *region.params().last()?;
        let shares_frame = grid.memory.arenas.per_vector == 0;
        let is_plain = |inst: Value| match region.view(inst) {
            (_, args) if shares_frame && args.contains(&frame) => false,
            (Op::Load(access) | Op::Store(access), _) => !access.volatile,
            (Op::Builtin(Builtin::SubGroupId), _) => false,
            (op, _) => op.is_pure(),
        };
        let goes_alike = |&block: &Block| match band.terminator(block) {
            Terminator::Branch(condition, _) => !band.own.contains(condition),
            Terminator::Jump(edge) => !(shares_frame && edge.args.contains(&frame)),
            _ => true,
        };
        if !band.insts().all(is_plain) || !band.blocks.iter().all(goes_alike) {
            return None;
        }
        let height = grid.mapping.group_size?[usize::from(axis::across(axis))];
        band.columns = band.find_columns(axis);
        band.rows = band.best_rows(axis, height.into())?;
        Some(band)
    }

    fn insts(&self) -> impl Iterator<Item = Value> {
        self.blocks.iter().flat_map(|&block| &self.loops.region.blocks[block].insts).copied()
    }

    fn terminator(&self, block: Block) -> Terminator {
        match &self.loops.region.blocks[block].terminator {
            Terminator::Branch(condition, edges) if let Some(holds) = self.decided[*condition] => {
                Terminator::Jump(edges[usize::from(!holds)].clone())
            }
            other => other.clone(),
        }
    }

    fn find_blocks(&mut self) {
        let f = self.loops.region;
        let mut reached = EntitySet::new();
        reached.insert(f.entry());
        for &block in &self.loops.order {
            if !reached.contains(block) {
                continue;
            }
            for &inst in &f.blocks[block].insts {
                let known =
                    |value: Value| self.decided[value].or(f.as_const(value).map(|n| n != 0));
                if let (Op::Binary(op), &[a, b]) = f.view(inst)
                    && f.ty(inst) == Type::Bool
                    && let (Some(a), Some(b)) = (known(a), known(b))
                {
                    self.decided[inst] =
                        Some(eval::binary(op, Type::Bool, a.into(), b.into()) != 0);
                }
            }
            self.blocks.push(block);
            reached.extend(self.terminator(block).edges().iter().map(|edge| edge.target));
        }
    }

    /// `dimension` is the one that tells the rows apart.
    fn find_own_values(&mut self, dimension: u8) {
        let f = self.loops.region;
        let mut own = EntitySet::new();
        own.extend(f.params().last().copied());
        let mut changed = true;
        while std::mem::take(&mut changed) {
            for &block in &self.blocks {
                for &inst in &f.blocks[block].insts {
                    let differs = match f.view(inst) {
                        _ if self.decided[inst].is_some() => false,
                        (Op::Builtin(builtin), _) => axis::is_id(builtin, dimension),
                        (op, args) => op.has_effect() || args.iter().any(|&arg| own.contains(arg)),
                    };
                    own.extend(differs.then_some(inst));
                }
                for edge in self.terminator(block).edges() {
                    for (&arg, &param) in edge.args.iter().zip(&f.blocks[edge.target].params) {
                        changed |= own.contains(arg) && own.insert(param);
                    }
                }
            }
        }
        self.own = own;
    }

    fn find_columns(&self, axis: u8) -> EntitySet<Value> {
        let (f, is_small) = (self.loops.region, self.loops.grid.mapping.has_small_objects);
        let cfg = Cfg::new(f);
        let [along, across] = [axis, axis::across(axis)].map(|axis| axis::strides(f, &cfg, axis));
        let is_column = |&inst: &Value| {
            let (Op::Load(_) | Op::Store(_), &[address, ..]) = f.view(inst) else { return false };
            let size = f.accessed_type(inst).bytes();
            is_small
                && is_formula(f, address, MAX_DEPTH)
                && along
                    .affine(address)
                    .is_none_or(|a| a.stride.unsigned_abs() > 16 * u64::from(size))
                && across.affine(address).is_some_and(|a| a.stride == size.into() && !a.is_guess())
        };
        let mut columns = EntitySet::new();
        columns.extend(self.insts().filter(is_column));
        columns
    }

    /// As many rows as leave half of the registers free of the sums that loops carry.
    fn best_rows(&self, axis: u8, height: u64) -> Option<u64> {
        let (f, mapping) = (self.loops.region, self.loops.grid.mapping);
        let cfg = Cfg::new(f);
        let (loops, strides) =
            (Loops::new(&cfg, &Dominators::new(&cfg)), axis::strides(f, &cfg, axis));
        let (mut shared, mut carried) = (MIN_SHARED_LOADS * self.columns.iter().count(), 0);
        for &block in &self.blocks {
            let is_shared_load = |&&inst: &&Value| {
                matches!(f.op(inst), Op::Load(_))
                    && !self.own.contains(inst)
                    && !strides.is_uniform(inst)
            };
            let weight = if loops.depth(block) > 0 { MIN_SHARED_LOADS } else { 1 };
            shared += weight * f.blocks[block].insts.iter().filter(is_shared_load).count();
            if loops.headed_by(block).is_some() {
                let params = f.blocks[block].params.iter();
                let sums = params.filter(|&&p| self.own.contains(p) && strides.affine(p).is_none());
                carried = sums.map(|&sum| f.ty(sum).bytes().max(4)).sum::<u32>().max(carried);
            }
        }
        if self.columns.is_empty() {
            carried = carried.max(4);
        }
        let own_insts = self.insts().filter(|&inst| self.own.contains(inst)).count();
        let fits = |&rows: &u64| {
            rows <= height
                && rows * u64::from(carried * mapping.lanes) <= mapping.register_bytes() / 2
                && rows as usize * own_insts <= MAX_ADDED_INSTS
        };
        [8, 4, 2].into_iter().find(fits).filter(|_| shared >= MIN_SHARED_LOADS)
    }

    /// If a band begins at this row, runs as much of it as is usual. Returns the position from which
    /// the band's rows must go on alone, which was `earlier` for the last row.
    pub fn start_at(&self, b: &mut Builder, first: Row, height: Value, earlier: Value) -> Value {
        let [y, z] = first.ids.expect("the group has rows");
        let (lanes, zero) = (self.loops.grid.mapping.lanes, b.i64(0));
        let within_band = b.binary_imm(BinOp::And, y, self.rows - 1);
        let begins = b.compare(Cond::Eq, within_band, zero);
        b.when(begins, &[earlier], |b| {
            let vectors_per_row = ids::vectors_for(b, first.length, lanes);
            let row = |n: u64| {
                let (y, skipped) =
                    (b.binary_imm(BinOp::Add, y, n), b.binary_imm(BinOp::Mul, vectors_per_row, n));
                Row { ids: Some([y, z]), first_vector: b.add(first.first_vector, skipped), ..first }
            };
            let rows: Vec<Row> = (0..self.rows).map(row).collect();
            let mut usual = Span { start: zero, end: first.length };
            let spans: Vec<_> =
                rows.iter().map(|&row| self.loops.usual_span(b, row, zero)).collect();
            for UsualSpan { span: own, .. } in &spans {
                usual.start = b.binary(BinOp::SMax, usual.start, own.start);
                usual.end = b.binary(BinOp::SMin, usual.end, own.end);
            }
            let end = b.binary_imm(BinOp::And, usual.end, !u64::from(lanes - 1));
            let last = b.binary_imm(BinOp::Add, y, self.rows - 1);
            let conditions = [
                b.compare(Cond::ULt, last, height),
                b.compare(Cond::Eq, usual.start, zero),
                b.compare(Cond::SLt, zero, end),
            ];
            let can_run = conditions.into_iter().reduce(|all, one| b.and(all, one));
            b.when(can_run.expect("there are three"), &[zero], |b| {
                self.loops.sweep(b, Span { start: zero, end }, |b, start| {
                    let copier = |(&row, span)| self.loops.usual_copier(b, row, start, span);
                    let mut copiers: Vec<_> = rows.iter().zip(&spans).map(copier).collect();
                    self.inline(b, &mut copiers);
                });
                Values::from_slice(&[end])
            })
        })[0]
    }

    fn copies_of(&self, value: Value) -> usize {
        if self.own.contains(value) { self.rows as usize } else { 1 }
    }

    fn inline(&self, b: &mut Builder, rows: &mut [RegionCopier]) {
        let (f, done) = (self.loops.region, b.f.add_block(&[]));
        rows.iter_mut().for_each(|row| row.begin(b, done));
        let mut copies = SecondaryMap::with_default(b.block);
        for &block in &self.blocks[1..] {
            copies[block] = b.f.add_block(&[]);
            b.f.blocks[copies[block]].hint = f.blocks[block].hint;
            for &param in &f.blocks[block].params {
                let new =
                    (0..self.copies_of(param)).map(|_| b.f.add_param(copies[block], f.ty(param)));
                let new: Vec<Value> = new.collect();
                rows.iter_mut()
                    .zip(new.iter().cycle())
                    .for_each(|(row, &new)| row.assume(param, new));
            }
        }
        for &block in &self.blocks {
            b.block = copies[block];
            // The stores of one row stay together, since they may be to one record.
            let insts = &f.blocks[block].insts;
            let first_store = insts.iter().position(|&inst| f.op(inst).has_effect());
            let (early, late) = insts.split_at(first_store.unwrap_or(insts.len()));
            for insts in early.chunks(1).chain([late]) {
                for row in 0..rows.len() {
                    insts.iter().for_each(|&inst| self.copy(b, inst, rows, row));
                }
            }
            let mut terminator = self.terminator(block);
            if terminator.edges().is_empty() {
                rows[0].end(b, block);
                continue;
            }
            if let Terminator::Branch(condition, _) = &mut terminator {
                *condition = rows[0].read(b, *condition);
            }
            for edge in terminator.edges_mut() {
                let mut args = Values::new();
                for (&arg, &param) in edge.args.iter().zip(&f.blocks[edge.target].params) {
                    args.extend(
                        rows[..self.copies_of(param)].iter_mut().map(|row| row.read(b, arg)),
                    );
                }
                *edge = Edge { target: copies[edge.target], args };
            }
            b.terminate(terminator);
        }
        b.block = done;
    }

    fn copy(&self, b: &mut Builder, inst: Value, rows: &mut [RegionCopier], row: usize) {
        let new = match row < self.copies_of(inst) {
            true if self.loops.loaded.iter().any(|&(load, _)| load == inst) => return,
            true => copy_inst(self.loops.region, inst, b, &mut rows[row]),
            false => rows[0].read(b, inst),
        };
        rows[row].assume(inst, new);
        if self.columns.contains(inst) && row > 0 {
            let first = rows[0].read(b, self.loops.region.args(inst)[0]);
            b.f.blocks[b.block].insts.pop();
            let distance = row as u64 * u64::from(b.f.accessed_type(new).bytes());
            b.f.values[new].args[0] = b.ptr_add_imm(first, distance);
            b.keep(new);
        }
    }
}

/// Whether a value follows from the ids and the region's parameters by sums and products, in at
/// least 32 bits. Its strides then hold in any small object.
fn is_formula(f: &Function, value: Value, depth: u32) -> bool {
    use {BinOp::*, CastOp::*};
    f.ty(value).bits() >= 32
        && match f.view(value) {
            (Op::Const(_) | Op::Global(_) | Op::Builtin(_), _) => true,
            (Op::Param, _) => f.params().iter().rev().skip(1).any(|&param| param == value),
            (Op::Load(_), &[address]) => is_argument_field(f, address),
            (Op::PtrAdd | Op::Binary(Add | Sub | Mul | Shl), args)
            | (Op::Cast(Truncate | SignExtend | ZeroExtend), args) => {
                depth > 0 && args.iter().all(|&arg| is_formula(f, arg, depth - 1))
            }
            _ => false,
        }
}
