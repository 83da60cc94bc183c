//! Runs one region for all the work-items of a group.

use super::ids::{self, ItemIds};
use super::inline::RegionCopier;
use super::{Grid, GroupVariable};
use crate::guards::{Bound, Guards};
use crate::storage::load_value;
use zeolite_abi::CPU_MAX_GROUP_SIZE;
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
    guards: Guards,
    copy_unmasked: bool,
}

impl Grid<'_> {
    pub(super) fn run_region(&self, b: &mut Builder, number: u32, successors: &[u32]) {
        let region = &self.regions.functions[number as usize];
        let cfg = Cfg::new(region);
        let mut arguments = self.memory.arguments.to_vec();
        let shared =
            region.params()[arguments.len()..][..self.regions.shared.len()].iter().enumerate();
        let used = cfg.used_values(region);
        arguments.extend(shared.map(|(index, &param)| match region.ty(param) {
            ty if used.contains(param) => self.read_variable(b, GroupVariable::Shared(index), ty),
            ty => b.f.undef(ty),
        }));

        let as_one = self.regions.positions.is_none();
        let guards = self
            .mapping
            .axis
            .filter(|_| as_one)
            .map(|axis| Guards::find(region, axis))
            .unwrap_or_default();
        // A region that only decides where to go on needs just one work-item to do it.
        let is_idle = as_one
            && cfg
                .insts(region)
                .all(|inst| !region.op(inst).has_effect() && !region.op(inst).is_convergent());
        let copy_unmasked = self.mapping.tuned
            && !is_idle
            && as_one
            && cfg.insts(region).count() <= MAX_COPIED_INSTS;
        let loops = ItemIdsLoops {
            grid: self,
            region,
            number,
            successors,
            order: cfg.order,
            arguments,
            guards,
            copy_unmasked,
        };
        if let Some(value) = self.only_vector {
            loops.one_vector(b, value);
        } else if is_idle {
            let (zero, one) = (b.i64(0), b.i64(1));
            loops.run(b, one, Some([zero, zero]), zero);
        } else if self.mapping.axis.is_some() {
            loops.rows(b);
        } else {
            let (items, zero) = (ids::product(b, self.group.size), b.i64(0));
            loops.run(b, items, None, zero);
        }
        // To the optimiser this is one lane's program: tell it that others have written memory.
        b.inst(Op::Barrier(Scope::SubGroup), Type::Void, &[]);
    }
}

impl ItemIdsLoops<'_> {
    /// Puts the dimension that rows run along first, or back again.
    fn along_axis(&self, mut triple: [Value; 3]) -> [Value; 3] {
        triple.swap(0, self.grid.mapping.axis.unwrap_or(0).into());
        triple
    }

    /// Runs the vector of this number, if the group has one.
    fn one_vector(&self, b: &mut Builder, value: Value) {
        let Grid { group, mapping, .. } = self.grid;
        let [width, height, depth] = match mapping.axis {
            Some(_) => self.along_axis(group.size),
            None => [ids::product(b, group.size), b.i64(1), b.i64(1)],
        };
        let vectors_per_row = ids::vectors_for(b, width, mapping.lanes);
        let [x, y, z] = ids::split(b, value, [vectors_per_row, height, depth]);
        let exists = b.compare(Cond::ULt, z, depth);
        b.when(exists, &[], |b| {
            let start = b.binary_imm(BinOp::Mul, x, mapping.lanes.into());
            let item = self.item(b, start, width, mapping.axis.map(|_| [y, z]), value);
            self.run_vector(b, item, width);
            Values::new()
        });
    }

    fn rows(&self, b: &mut Builder) {
        let [width, height, depth] = self.along_axis(self.grid.group.size);
        let (zero, one) = (b.i64(0), b.i64(1));
        let is_flat = b.f.as_const(depth) == Some(1);
        if is_flat && b.f.as_const(height) == Some(1) {
            return self.run(b, width, Some([zero, zero]), zero);
        }
        let vectors_per_row = ids::vectors_for(b, width, self.grid.mapping.lanes);
        b.repeat(&[zero, zero, zero], |b, state| {
            let (y, z, first_vector) = (state[0], if is_flat { zero } else { state[1] }, state[2]);
            self.run(b, width, Some([y, z]), first_vector);
            let first_vector = b.add(first_vector, vectors_per_row);
            if is_flat {
                let y = b.add(y, one);
                return (
                    Values::from_slice(&[y, zero, first_vector]),
                    b.compare(Cond::ULt, y, height),
                );
            }
            let (y, carry) = ids::count_up(b, y, one, height);
            let z = b.add(z, carry);
            (Values::from_slice(&[y, z, first_vector]), b.compare(Cond::ULt, z, depth))
        });
    }

    /// Runs `length` consecutive work-items: a row, given its other two ids, or else the group.
    fn run(&self, b: &mut Builder, length: Value, row: Option<[Value; 2]>, first_vector: Value) {
        let (lanes, zero) = (u64::from(self.grid.mapping.lanes), b.i64(0));
        if b.f.as_const(length).is_some_and(|length| length <= lanes) {
            let item = self.item(b, zero, length, row, first_vector);
            return self.run_vector(b, item, length);
        }
        let mut end = length;
        if let Some(bound) = self.guards.bound {
            let first = self.item(b, zero, length, row, first_vector);
            let bound = self.evaluate_bound(b, bound, first);
            end = b.binary(BinOp::SMin, end, bound);
        }
        // It runs once even under a bound of zero, to find the group's shared values.
        b.repeat(&[zero, first_vector], |b, state| {
            let item = self.item(b, state[0], length, row, state[1]);
            self.run_vector(b, item, length);
            let next =
                [b.binary_imm(BinOp::Add, state[0], lanes), b.binary_imm(BinOp::Add, state[1], 1)];
            (Values::from_slice(&next), b.compare(Cond::SLt, next[0], end))
        });
    }

    fn evaluate_bound(&self, b: &mut Builder, bound: Bound, item: ItemIds) -> Value {
        let value = RegionCopier::new(self, item).evaluate(b, bound.value);
        let value = b.resize(Type::I64, value, bound.signed);
        let lesser = if bound.signed { BinOp::SMin } else { BinOp::UMin };
        let value = b.binary_imm(lesser, value, CPU_MAX_GROUP_SIZE.into());
        b.binary_imm(BinOp::Add, value, bound.extra)
    }

    fn item(
        &self,
        b: &mut Builder,
        start: Value,
        length: Value,
        row: Option<[Value; 2]>,
        value: Value,
    ) -> ItemIds {
        let lane = b.builtin(Builtin::SubGroupLocalId);
        let lane = b.resize(Type::I64, lane, false);
        let position = b.add(start, lane);
        let local_id = match row {
            Some([y, z]) => self.along_axis([position, y, z]),
            None => {
                let position = b.resize(Type::I32, position, false);
                let size = self.grid.group.size.map(|size| b.resize(Type::I32, size, false));
                ids::split(b, position, size).map(|id| b.resize(Type::I64, id, false))
            }
        };
        let left = b.sub(length, start);
        ItemIds { local_id, vector: value, left: b.resize(Type::I32, left, false) }
    }

    fn run_vector(&self, b: &mut Builder, mut item: ItemIds, length: Value) {
        let (lanes, lane) = (self.grid.mapping.lanes, b.builtin(Builtin::SubGroupLocalId));
        let is_whole = lanes == 1
            || b.f.as_const(length).is_some_and(|length| length.is_multiple_of(lanes.into()));
        let exists = if is_whole { b.bool(true) } else { b.compare(Cond::SLt, lane, item.left) };
        if is_whole {
            item.left = b.i32(lanes);
        }
        let done = b.f.add_block(&[]);
        if self.copy_unmasked
            && lanes > 1
            && !(is_whole && self.guards.usual.is_empty() && self.guards.affine.is_empty())
        {
            self.unmasked_if_usual(b, item, exists, done);
        }
        enter_if(b, exists, done);
        let copier = RegionCopier::new(self, item);
        if let Some(positions) = self.grid.regions.positions.filter(|_| self.number != 0) {
            let own = copier.position_address(b, positions);
            let position = load_value(b, own, Type::I32, false);
            let waits_here = b.compare_imm(Cond::Eq, position, self.number.into());
            enter_if(b, waits_here, done);
        }
        copier.inline(b, done);
        b.block = done;
    }

    /// A copy of the region for when every lane exists, passes the guards and has the guessed strides.
    fn unmasked_if_usual(&self, b: &mut Builder, item: ItemIds, exists: Value, done: Block) {
        let mut tests = RegionCopier::new(self, item);
        let mut unusual = b.not(exists);
        let mut copier = RegionCopier::new(self, item);
        for &(condition, usual) in &self.guards.usual {
            let value = tests.evaluate(b, condition);
            let differs = if usual { b.not(value) } else { value };
            unusual = b.or(unusual, differs);
            copier.assume(condition, b.bool(usual));
        }
        for &(guessed, stride) in &self.guards.affine {
            let value = tests.evaluate(b, guessed);
            let exact = affine_from_first_lane(b, value, stride);
            let differs = b.compare(Cond::Ne, value, exact);
            unusual = b.or(unusual, differs);
            copier.assume(guessed, exact);
        }
        let any_unusual = b.inst(Op::AnyLane, Type::Bool, &[unusual]);
        let (masked, unmasked) = (b.f.add_block(&[]), b.f.add_block(&[]));
        b.f.blocks[masked].hint = Hint::Cold;
        b.branch(any_unusual, masked, unmasked);
        b.block = unmasked;
        copier.inline(b, done);
        b.block = masked;
    }
}

fn affine_from_first_lane(b: &mut Builder, value: Value, stride: i64) -> Value {
    let (ty, zero, lane) = (b.ty(value), b.i32(0), b.builtin(Builtin::SubGroupLocalId));
    let first = b.inst(Op::Shuffle, ty, &[value, zero]);
    let lane = b.resize(ty.to_int(), lane, false);
    let offset = b.binary_imm(BinOp::Mul, lane, stride as u64);
    if ty.is_int() { b.add(first, offset) } else { b.ptr_add(first, offset) }
}

fn enter_if(b: &mut Builder, condition: Value, otherwise: Block) {
    let inside = b.f.add_block(&[]);
    b.branch(condition, inside, otherwise);
    b.block = inside;
}
