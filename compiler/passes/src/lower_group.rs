//! Builds operations over the group from sub-group operations, local memory and two barriers.
//!
//! The scratch variable has a cell for the group's result, then one for each sub-group. The group's
//! cell is written only between the two barriers and read only after them, and outside the barriers
//! a sub-group touches no cell but its own, so one operation may follow another at once.

use crate::edit::expand_each;
use smallvec::smallvec;
use zeolite_abi::Target;
use zeolite_ir::*;

/// The name of the variable that [`add_group_scratch`] adds.
pub const GROUP_SCRATCH: &str = "group.scratch";
const CELL_BYTES: u64 = 8;

/// Adds the local variable that [`lower_group_operations`] works in.
pub fn add_group_scratch(module: &mut Module, target: Target) -> Global {
    let narrowest = target.sub_group_sizes().iter().min().copied().unwrap_or(1);
    module.globals.push(GlobalData {
        name: GROUP_SCRATCH.into(),
        linkage: Linkage::Internal,
        space: Space::Local,
        size: CELL_BYTES * u64::from(1 + target.max_group_size() / narrowest),
        align: CELL_BYTES as u32,
        initial: Vec::new(),
        relocations: Vec::new(),
        immutable: false,
        origin: None,
    })
}

pub fn lower_group_operations(f: &mut Function, scratch: Global) -> bool {
    let wanted = |f: &Function, inst| {
        matches!(f.op(inst), Op::GroupBroadcast | Op::Collective(Scope::Group, ..))
    };
    expand_each(f, wanted, |b, inst| {
        // Memory holds no `Bool`; as all ones or all zeros it combines in the same way.
        let ty = if inst.ty == Type::Bool { Type::I32 } else { inst.ty };
        let value = b.cast(CastOp::SignExtend, ty, inst.args[0]);
        let scratch = b.f.leaf(Op::Global(scratch), Type::Ptr(Space::Local));
        let result = match inst.op {
            Op::Collective(_, scan, op) => {
                GroupCollective { scratch, ty, op }.lower(b, scan, value)
            }
            _ => broadcast(b, scratch, value, inst.args[1]),
        };
        Some(if ty == inst.ty { result } else { b.compare_imm(Cond::Ne, result, 0) })
    })
}

fn barrier(b: &mut Builder) {
    b.inst(Op::Barrier(Scope::Group), Type::Void, &[]);
}

fn store_if(b: &mut Builder, condition: Value, address: Value, value: Value) {
    b.when(condition, &[], |b| {
        b.store(address, value);
        Values::new()
    });
}

fn broadcast(b: &mut Builder, scratch: Value, value: Value, source: Value) -> Value {
    let mut linear = b.builtin(Builtin::LocalId(2));
    for dimension in [1, 0] {
        let size = b.builtin(Builtin::GroupSize(dimension));
        let id = b.builtin(Builtin::LocalId(dimension));
        let rows = b.mul(linear, size);
        linear = b.add(rows, id);
    }
    let is_source = b.compare(Cond::Eq, linear, source);
    barrier(b);
    store_if(b, is_source, scratch, value);
    barrier(b);
    b.load(b.ty(value), scratch)
}

struct GroupCollective {
    scratch: Value,
    ty: Type,
    op: BinOp,
}

impl GroupCollective {
    fn lower(&self, b: &mut Builder, scan: Scan, value: Value) -> Value {
        let sub_group = b.builtin(Builtin::SubGroupId);
        let lane = b.builtin(Builtin::SubGroupLocalId);
        let own_cell = self.cell(b, sub_group);
        let is_first_lane = b.compare_imm(Cond::Eq, lane, 0);
        let partial = self.over_sub_group(b, Scan::Reduce, value);
        store_if(b, is_first_lane, own_cell, partial);
        barrier(b);
        let is_first = b.compare_imm(Cond::Eq, sub_group, 0);
        b.when(is_first, &[], |b| {
            let total = self.combine_cells(b, lane, scan != Scan::Reduce);
            if scan == Scan::Reduce {
                let total = self.over_sub_group(b, Scan::Reduce, total);
                store_if(b, is_first_lane, self.scratch, total);
            }
            Values::new()
        });
        barrier(b);
        if scan == Scan::Reduce {
            return b.load(self.ty, self.scratch);
        }
        let before = b.load(self.ty, own_cell);
        let within = self.over_sub_group(b, scan, value);
        b.binary(self.op, before, within)
    }

    /// Goes through the sub-groups' cells, one per lane at a time, and returns each lane's share of
    /// the total. With `prefixes`, leaves in each cell the combination of those before it instead.
    fn combine_cells(&self, b: &mut Builder, lane: Value, prefixes: bool) -> Value {
        let identity = b.constant(self.ty, self.op.identity(self.ty).unwrap_or(0));
        let (count, lanes) =
            (b.builtin(Builtin::SubGroupCount), b.builtin(Builtin::SubGroupMaxSize));
        let zero = b.i32(0);
        let state = b.repeat(&[zero, identity], |b, state| {
            let (first, so_far) = (state[0], state[1]);
            let index = b.add(first, lane);
            let (exists, cell) = (b.compare(Cond::ULt, index, count), self.cell(b, index));
            let mut part = b.when(exists, &[identity], |b| smallvec![b.load(self.ty, cell)])[0];
            if prefixes {
                let within = self.over_sub_group(b, Scan::Exclusive, part);
                let before = b.binary(self.op, so_far, within);
                store_if(b, exists, cell, before);
                part = self.over_sub_group(b, Scan::Reduce, part);
            }
            let next = b.add(first, lanes);
            (smallvec![next, b.binary(self.op, so_far, part)], b.compare(Cond::ULt, next, count))
        });
        state[1]
    }

    fn over_sub_group(&self, b: &mut Builder, scan: Scan, value: Value) -> Value {
        b.inst(Op::Collective(Scope::SubGroup, scan, self.op), self.ty, &[value])
    }

    fn cell(&self, b: &mut Builder, sub_group: Value) -> Value {
        let index = b.resize(Type::I64, sub_group, false);
        // Cells keep their places whatever the type, since operations on two types may overlap.
        let offset = b.binary_imm(BinOp::Mul, index, CELL_BYTES);
        let address = b.ptr_add(self.scratch, offset);
        b.ptr_add_imm(address, CELL_BYTES)
    }
}
