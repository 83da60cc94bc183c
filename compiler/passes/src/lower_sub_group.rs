//! Builds sub-group reductions and scans from `Shuffle` and `Ballot`, for devices without them.

use crate::edit::expand_each;
use smallvec::smallvec;
use zeolite_ir::*;

/// `lanes` is the sub-group size that the kernel will run with.
pub fn lower_sub_group_collectives(f: &mut Function, lanes: u32) -> bool {
    lower_sub_group_collectives_unless(f, lanes, |_, _| false)
}

/// Leaves those for which the back end has instructions.
pub fn lower_sub_group_collectives_unless(
    f: &mut Function,
    lanes: u32,
    is_native: fn(&Function, Value) -> bool,
) -> bool {
    expand_each(
        f,
        |f, inst| matches!(f.op(inst), Op::Collective(Scope::SubGroup, ..)) && !is_native(f, inst),
        |b, inst| {
            let Op::Collective(_, scan, op) = inst.op else { return None };
            let always = b.bool(true);
            let width =
                if let Scan::Clustered(size) = scan { lanes.min(size.into()) } else { lanes };
            let (active, lane) = (ballot(b, always), b.builtin(Builtin::SubGroupLocalId));
            let collective = Collective { scan, op, width, active, lane };
            if inst.ty == Type::Bool {
                return Some(collective.vote(b, inst.args[0]));
            }
            let (full, partial, join) =
                (b.f.add_block(&[]), b.f.add_block(&[]), b.f.add_block(&[inst.ty]));
            let is_full = b.compare_imm(Cond::Eq, active, (1 << lanes) - 1);
            b.branch(is_full, full, partial);
            b.f.blocks[partial].hint = Hint::Cold;
            b.block = full;
            let result = collective.in_steps(b, inst.args[0]);
            b.jump(join, &[result]);
            b.block = partial;
            let result = collective.one_by_one(b, inst.args[0]);
            b.jump(join, &[result]);
            Some(b.switch_to(join)[0])
        },
    )
}

fn ballot(b: &mut Builder, condition: Value) -> Value {
    b.inst(Op::Ballot, Type::I32, &[condition])
}

fn shuffle(b: &mut Builder, value: Value, lane: Value) -> Value {
    b.inst(Op::Shuffle, b.ty(value), &[value, lane])
}

struct Collective {
    scan: Scan,
    op: BinOp,
    /// The lanes in a cluster, or in the sub-group.
    width: u32,
    active: Value,
    lane: Value,
}

impl Collective {
    /// A bit for each lane that counts towards this lane's result.
    fn contributors(&self, b: &mut Builder) -> Value {
        match self.scan {
            Scan::Reduce => b.i32(u32::MAX),
            Scan::Clustered(_) => {
                let first = b.binary_imm(BinOp::And, self.lane, !u64::from(self.width - 1));
                let cluster = b.constant(Type::I32, (1 << self.width) - 1);
                b.binary(BinOp::Shl, cluster, first)
            }
            Scan::Inclusive | Scan::Exclusive => {
                let bit = b.i32(if self.scan == Scan::Inclusive { 2 } else { 1 });
                let end = b.binary(BinOp::Shl, bit, self.lane);
                b.binary_imm(BinOp::Sub, end, 1)
            }
        }
    }

    fn vote(&self, b: &mut Builder, value: Value) -> Value {
        let deciding = if self.op == BinOp::And { b.not(value) } else { value };
        let (votes, contributors) = (ballot(b, deciding), self.contributors(b));
        let mut votes = b.and(votes, contributors);
        if self.op == BinOp::Xor {
            let count = b.unary(UnOp::PopCount, votes);
            votes = b.binary_imm(BinOp::And, count, 1);
        }
        b.compare_imm(if self.op == BinOp::And { Cond::Eq } else { Cond::Ne }, votes, 0)
    }

    fn identity(&self, b: &mut Builder, ty: Type) -> Value {
        b.constant(ty, self.op.identity(ty).unwrap_or(0))
    }

    /// In a logarithmic number of steps, for when every lane is active.
    fn in_steps(&self, b: &mut Builder, mut value: Value) -> Value {
        for distance in (0..self.width.ilog2()).map(|step| 1 << step) {
            if matches!(self.scan, Scan::Reduce | Scan::Clustered(_)) {
                let partner = b.binary_imm(BinOp::Xor, self.lane, distance);
                let other = shuffle(b, value, partner);
                value = b.binary(self.op, value, other);
            } else {
                let (earlier, is_edge) = self.look_back(b, value, distance);
                let combined = b.binary(self.op, earlier, value);
                value = b.select(is_edge, value, combined);
            }
        }
        if self.scan != Scan::Exclusive {
            return value;
        }
        let (earlier, is_edge) = self.look_back(b, value, 1);
        let identity = self.identity(b, b.ty(value));
        b.select(is_edge, identity, earlier)
    }

    /// The value `distance` lanes earlier, and whether there is no such lane.
    fn look_back(&self, b: &mut Builder, value: Value, distance: u64) -> (Value, Value) {
        let source = b.binary_imm(BinOp::Sub, self.lane, distance);
        let source = b.binary_imm(BinOp::And, source, u64::from(self.width - 1));
        (shuffle(b, value, source), b.compare_imm(Cond::ULt, self.lane, distance))
    }

    /// Visits the active lanes in order, all of them together.
    fn one_by_one(&self, b: &mut Builder, value: Value) -> Value {
        let (identity, contributors) = (self.identity(b, b.ty(value)), self.contributors(b));
        let state = b.repeat(&[self.active, identity], |b, state| {
            let (left, so_far) = (state[0], state[1]);
            let source = b.unary(UnOp::TrailingZeros, left);
            let other = shuffle(b, value, source);
            let bit = b.binary(BinOp::UShr, contributors, source);
            let bit = b.binary_imm(BinOp::And, bit, 1);
            let (counts, combined) =
                (b.compare_imm(Cond::Ne, bit, 0), b.binary(self.op, so_far, other));
            let below = b.binary_imm(BinOp::Sub, left, 1);
            let left = b.and(left, below);
            (smallvec![left, b.select(counts, combined, so_far)], b.compare_imm(Cond::Ne, left, 0))
        });
        state[1]
    }
}
