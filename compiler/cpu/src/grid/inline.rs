//! Puts a copy of a region in the grid's function, for the work-items of one vector.

use super::GroupVariable;
use super::ids::{self, ItemIds};
use super::item_loops::ItemIdsLoops;
use crate::copy::{Translation, copy_blocks, copy_inst};
use crate::regions::END;
use crate::spaces::ArenaBounds;
use crate::storage::{lane_address, store_value};
use rustc_hash::FxHashMap;
use zeolite_ir::*;

pub struct RegionCopier<'a> {
    loops: &'a ItemIdsLoops<'a>,
    item: ItemIds,
    /// Instructions that already have one are not copied.
    values: SecondaryMap<Value, Option<Value>>,
    /// See [`equate`](Self::equate).
    same_as: FxHashMap<Value, (Value, Option<Value>)>,
    done: Option<Block>,
}

impl<'a> RegionCopier<'a> {
    pub fn new(loops: &'a ItemIdsLoops<'a>, item: ItemIds) -> Self {
        let mut values = SecondaryMap::with_capacity(loops.region.values.len());
        for (&param, &argument) in loops.region.params().iter().zip(&loops.arguments) {
            values[param] = Some(argument);
        }
        loops.loaded.iter().for_each(|&(load, value)| values[load] = Some(value));
        Self { loops, item, values, same_as: FxHashMap::default(), done: None }
    }

    pub fn assume(&mut self, old: Value, new: Value) {
        self.values[old] = Some(new);
    }

    /// Takes `old` to be the same as its `operand`, less `base` if there is one.
    pub fn equate(&mut self, old: Value, operand: Value, base: Option<Value>) {
        self.same_as.insert(old, (operand, base));
    }

    /// Copies just the instructions that lead to a value known at the region's start.
    pub fn evaluate(&mut self, b: &mut Builder, wanted: Value) -> Value {
        let region = self.loops.region;
        let mut stack = vec![wanted];
        while let Some(&value) = stack.last() {
            let is_missing =
                |value: Value| self.values[value].is_none() && !region.op(value).is_leaf();
            if !is_missing(value) {
                stack.pop();
            } else if let Some(&operand) = region.args(value).iter().find(|&&arg| is_missing(arg)) {
                stack.push(operand);
            } else {
                self.values[value] = Some(copy_inst(region, value, b, self));
            }
        }
        self.read(b, wanted)
    }

    /// Copies the whole region, and goes on after it.
    pub fn inline(mut self, b: &mut Builder) {
        let (ItemIdsLoops { region, order, .. }, done) = (self.loops, b.f.add_block(&[]));
        self.begin(b, done);
        copy_blocks(region, order, |block| region.successors(block).next().is_none(), b, &mut self);
        b.block = done;
    }

    /// Prepares for a copy of the region's blocks, whose ends lead to `done`.
    pub fn begin(&mut self, b: &mut Builder, done: Block) {
        self.done = Some(done);
        let frame = *self.loops.region.params().last().expect("the frame is attached");
        self.values[frame] = Some(self.frame_address(b));
    }

    fn frame_address(&self, b: &mut Builder) -> Value {
        let memory = &self.loops.grid.memory;
        if memory.arenas.per_vector == 0 {
            return memory.private;
        }
        let (per_vector, lanes) = (memory.arenas.per_vector, self.loops.grid.mapping.lanes);
        let earlier_rows = b.binary_imm(BinOp::Mul, self.item.first_vector, per_vector);
        // A frame is a multiple of 64 bytes, and so of the lanes.
        let earlier = b.binary_imm(BinOp::Mul, self.item.start, per_vector / u64::from(lanes));
        let row = b.ptr_add(memory.private, earlier_rows);
        let frame = b.ptr_add(row, earlier);
        b.ptr_add_imm(frame, memory.arenas.fixed)
    }

    /// Where this work-item's region number is.
    pub fn position_address(&self, b: &mut Builder, positions: Slot) -> Value {
        let (frame, lane) = (self.frame_address(b), b.builtin(Builtin::SubGroupLocalId));
        let start = b.ptr_add_imm(frame, self.loops.grid.regions.frame.offsets[positions]);
        lane_address(b, start, lane, Type::I32)
    }

    fn arena_bounds(&self, b: &mut Builder) -> ArenaBounds {
        let grid = self.loops.grid;
        let [x, y, z] = self.loops.along_axis(grid.launch.group_size);
        let per_row = ids::vectors_for(b, x, grid.mapping.lanes);
        let vectors = ids::product(b, [per_row, y, z]);
        let frames = b.binary_imm(BinOp::Mul, vectors, grid.memory.arenas.per_vector);
        let private_bytes = b.binary_imm(BinOp::Add, frames, grid.memory.arenas.fixed);
        ArenaBounds { local: grid.memory.local, private: grid.memory.private, private_bytes }
    }

    fn call(&mut self, b: &mut Builder, op: Op, args: &[Value]) -> Value {
        let memory = self.loops.grid.memory;
        let mut args: Vec<Value> = args.iter().map(|&arg| self.read(b, arg)).collect();
        if memory.stack.passes_bounds {
            args.extend(self.arena_bounds(b).as_args());
        }
        args.push(b.ptr_add_imm(memory.private, memory.arenas.stack_start));
        b.inst(op, Type::Void, &args)
    }
}

impl Translation for RegionCopier<'_> {
    fn read(&mut self, b: &mut Builder, old: Value) -> Value {
        let ItemIdsLoops { region, grid, .. } = self.loops;
        match region.op(old) {
            Op::Global(global) => grid.memory.globals[global].expect("it is in use"),
            op if op.is_leaf() => b.f.leaf(op, region.ty(old)),
            _ => self.values[old].expect("a definition comes before its uses"),
        }
    }

    fn write(&mut self, _: &mut Builder, old: Value, new: Value) {
        self.values[old] = Some(new);
    }

    fn replace(&mut self, b: &mut Builder, old: Value) -> Option<Value> {
        let ItemIdsLoops { region, grid, .. } = self.loops;
        self.values[old].or_else(|| match region.view(old) {
            _ if let Some(&(operand, base)) = self.same_as.get(&old) => {
                let operand = self.read(b, operand);
                Some(base.map_or(operand, |base| b.sub(operand, base)))
            }
            (Op::Builtin(builtin), _) => {
                Some(grid.launch.builtin(b, builtin, &grid.group, &self.item, grid.mapping.lanes))
            }
            (Op::InSpace(space), &[pointer]) => {
                let pointer = self.read(b, pointer);
                Some(self.arena_bounds(b).in_space(b, pointer, space))
            }
            (op @ Op::Call(..), args) => Some(self.call(b, op, args)),
            _ => None,
        })
    }

    fn end(&mut self, b: &mut Builder, old: Block) {
        let ItemIdsLoops { region, grid, successors, .. } = self.loops;
        let results = region.blocks[old].terminator.own_operands();
        let next = match results.first() {
            Some(&next) => self.read(b, next),
            None => b.i32(END),
        };
        if let Some(positions) = grid.regions.positions {
            let own = self.position_address(b, positions);
            store_value(b, own, next, false);
            for &successor in successors.iter().filter(|&&successor| successor != END) {
                let goes_there = b.compare_imm(Cond::Eq, next, successor.into());
                b.when(goes_there, &[], |b| {
                    let yes = b.bool(true);
                    grid.write_variable(b, GroupVariable::Awaited(successor), yes);
                    Values::new()
                });
            }
        } else if successors.len() > 1 {
            grid.write_variable(b, GroupVariable::Next, next);
        }
        for (index, &shared) in results.iter().skip(1).enumerate() {
            if region.op(shared) != Op::Undef {
                let value = self.read(b, shared);
                grid.write_variable(b, GroupVariable::Shared(index), value);
            }
        }
        b.jump(self.done.expect("`begin` set it"), &[]);
    }
}
