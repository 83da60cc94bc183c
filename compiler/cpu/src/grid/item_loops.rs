//! Runs one region for all the work-items of a group.

use super::bands::Band;
use super::ids;
use super::inline::RegionCopier;
use super::row::Row;
use super::{Grid, GroupVariable};
use crate::guards::{Guards, early_loads};
use zeolite_ir::analysis::Cfg;
use zeolite_ir::*;

/// A region larger than this gains too little from a second copy to pay for it.
const MAX_COPIED_INSTS: usize = 4000;

pub struct ItemIdsLoops<'a> {
    pub grid: &'a Grid<'a>,
    pub region: &'a Function,
    pub number: u32,
    pub successors: &'a [u32],
    pub order: Vec<Block>,
    /// What the region's parameters are, but for the frame.
    pub arguments: Vec<Value>,
    /// The loads that have been made for the whole group, each with what it gave.
    pub loaded: Vec<(Value, Value)>,
    pub guards: Guards,
    pub copy_unmasked: bool,
}

impl Grid<'_> {
    pub(super) fn run_region(&self, b: &mut Builder, number: u32, successors: &[u32]) {
        let region = &self.regions.functions[number as usize];
        let (zero, one) = (b.i64(0), b.i64(1));
        let first_item = Row { length: one, ids: Some([zero, zero]), first_vector: zero };
        // Both read the shared values before either changes them.
        let mut loops = self.loops(b, region, number, successors);
        if let Some(control) = self.regions.control(number) {
            let control = self.loops(b, control, number, successors);
            let item = control.first_item(b, first_item);
            RegionCopier::new(&control, item).inline(b);
            loops.successors = &[];
        }

        let as_one = self.regions.positions.is_none();
        let insts = || loops.order.iter().flat_map(|&block| &region.blocks[block].insts);
        // A region that only decides where to go on needs just one work-item to do it.
        let is_idle = as_one
            && insts()
                .all(|&inst| !region.op(inst).has_effect() && !region.op(inst).is_convergent());
        loops.copy_unmasked = self.mapping.tuned
            && self.mapping.lanes > 1
            && !is_idle
            && as_one
            && insts().count() <= MAX_COPIED_INSTS;
        // Without barriers, few vectors of general code have nothing to do.
        let has_gaps = self.mapping.tuned || self.regions.functions.len() > 1;
        if let Some(axis) = self.mapping.axis.filter(|_| as_one && !is_idle && has_gaps) {
            let length = b.f.as_const(self.group.size[usize::from(axis)]);
            let loads = if self.mapping.tuned { early_loads(region) } else { Vec::new() };
            let item = loops.first_item(b, first_item);
            let mut copier = RegionCopier::new(&loops, item);
            loops.loaded = loads.iter().map(|&load| (load, copier.evaluate(b, load))).collect();
            loops.guards =
                Guards::find(region, &loads, axis, self.mapping.lanes, length.unwrap_or(0));
        }

        if let Some(vector) = self.only_vector {
            loops.one_vector(b, vector);
        } else if let Some(ids) = self.only_row {
            // Nothing that such a kernel does depends on the number of its vector.
            let row = Row { length: self.group.size[0], ids: Some(ids), first_vector: zero };
            loops.run_row(b, row, zero);
        } else if is_idle {
            loops.run_row(b, first_item, zero);
        } else if self.mapping.axis.is_some() {
            loops.rows(b);
        } else {
            let length = ids::product(b, self.group.size);
            loops.run_row(b, Row { length, ids: None, first_vector: zero }, zero);
        }
        // To the optimiser this is one lane's program: tell it that others have written memory.
        b.inst(Op::Barrier(Scope::SubGroup), Type::Void, &[]);
    }

    fn loops<'a>(
        &'a self,
        b: &mut Builder,
        region: &'a Function,
        number: u32,
        successors: &'a [u32],
    ) -> ItemIdsLoops<'a> {
        let cfg = Cfg::new(region);
        let mut arguments = self.memory.arguments.to_vec();
        let shared =
            region.params()[arguments.len()..][..self.regions.shared.len()].iter().enumerate();
        let used = cfg.used_values(region);
        arguments.extend(shared.map(|(index, &param)| match region.ty(param) {
            ty if used.contains(param) => self.read_variable(b, GroupVariable::Shared(index), ty),
            ty => b.f.undef(ty),
        }));
        ItemIdsLoops {
            grid: self,
            region,
            number,
            successors,
            order: cfg.order,
            arguments,
            loaded: Vec::new(),
            guards: Guards::default(),
            copy_unmasked: false,
        }
    }
}

impl ItemIdsLoops<'_> {
    /// Puts the dimension that rows run along first, or back again.
    pub fn along_axis(&self, mut triple: [Value; 3]) -> [Value; 3] {
        triple.swap(0, self.grid.mapping.axis.unwrap_or(0).into());
        triple
    }

    /// Runs the vector of this number, if the group has one.
    fn one_vector(&self, b: &mut Builder, vector: Value) {
        let Grid { group, mapping, .. } = self.grid;
        let [length, height, depth] = match mapping.axis {
            Some(_) => self.along_axis(group.size),
            None => [ids::product(b, group.size), b.i64(1), b.i64(1)],
        };
        let vectors_per_row = ids::vectors_for(b, length, mapping.lanes);
        let [x, y, z] = ids::split(b, vector, [vectors_per_row, height, depth]);
        let exists = b.compare(Cond::ULt, z, depth);
        b.when(exists, &[], |b| {
            let start = b.binary_imm(BinOp::Mul, x, mapping.lanes.into());
            let (ids, first_vector) = (mapping.axis.map(|_| [y, z]), b.sub(vector, x));
            self.run_vector(b, Row { length, ids, first_vector }, start);
            Values::new()
        });
    }

    fn rows(&self, b: &mut Builder) {
        let [length, height, depth] = self.along_axis(self.grid.group.size);
        let (zero, one) = (b.i64(0), b.i64(1));
        let is_flat = b.f.as_const(depth) == Some(1);
        if is_flat && b.f.as_const(height) == Some(1) {
            let row = Row { length, ids: Some([zero, zero]), first_vector: zero };
            return self.run_row(b, row, zero);
        }
        let vectors_per_row = ids::vectors_for(b, length, self.grid.mapping.lanes);
        let band = Band::plan(self);
        b.repeat(&[zero; 4], |b, state| {
            let (y, z, first_vector) = (state[0], if is_flat { zero } else { state[1] }, state[2]);
            let row = Row { length, ids: Some([y, z]), first_vector };
            let from = band.as_ref().map_or(zero, |band| band.start_at(b, row, height, state[3]));
            let is_unfinished =
                if band.is_some() { b.compare(Cond::SLt, from, length) } else { b.bool(true) };
            b.when(is_unfinished, &[], |b| {
                self.run_row(b, row, from);
                Values::new()
            });
            let first_vector = b.add(first_vector, vectors_per_row);
            if is_flat {
                let y = b.add(y, one);
                let next = Values::from_slice(&[y, zero, first_vector, from]);
                return (next, b.compare(Cond::ULt, y, height));
            }
            let (y, carry) = ids::count_up(b, y, one, height);
            let z = b.add(z, carry);
            (Values::from_slice(&[y, z, first_vector, from]), b.compare(Cond::ULt, z, depth))
        });
    }
}
