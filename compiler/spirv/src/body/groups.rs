//! Collectives, shuffles, votes and ballots.

use super::{Body, Expression, Rule};
use crate::binary::Id;
use crate::error::{Result, refuse};
use smallvec::smallvec;
use spirv::{BuiltIn, GroupOperation, Op};
use zeolite_ir::{self as ir, BinOp, Builtin, Cond, Scan, Scope, Type, UnOp, Value, Values};

pub fn rule(op: Op) -> Option<Rule> {
    use Op::*;
    Some(match op {
        _ if combiner(op).is_some() => |t, e| t.collective(e),
        GroupAll | GroupNonUniformAll => |t, e| t.vote(e, BinOp::And),
        GroupAny | GroupNonUniformAny => |t, e| t.vote(e, BinOp::Or),
        GroupBroadcast => |t, e| t.broadcast(e),
        SubgroupShuffleINTEL => |t, e| t.shuffle_by(e.arg(0)?, e.arg(1)?, None),
        SubgroupShuffleXorINTEL => |t, e| t.shuffle_by(e.arg(0)?, e.arg(1)?, Some(BinOp::Xor)),
        SubgroupShuffleDownINTEL | SubgroupShuffleUpINTEL => |t, e| t.shuffle_pair(e),
        GroupNonUniformBroadcast | GroupNonUniformShuffle => {
            |t, e| t.shuffle_by(e.arg(1)?, e.arg(2)?, None)
        }
        GroupNonUniformShuffleXor => |t, e| t.shuffle_by(e.arg(1)?, e.arg(2)?, Some(BinOp::Xor)),
        GroupNonUniformShuffleUp => |t, e| t.shuffle_by(e.arg(1)?, e.arg(2)?, Some(BinOp::Sub)),
        GroupNonUniformShuffleDown => |t, e| t.shuffle_by(e.arg(1)?, e.arg(2)?, Some(BinOp::Add)),
        GroupNonUniformRotateKHR => |t, e| t.rotate(e),
        GroupNonUniformBroadcastFirst => |t, e| {
            let (lanes, first) = (t.vector(e.arg(1)?)?.0, t.first_active());
            Ok(t.shuffle(&lanes, first))
        },
        GroupNonUniformElect => |t, _| {
            let (own, first) = (t.b.builtin(Builtin::SubGroupLocalId), t.first_active());
            Ok(smallvec![t.b.compare(Cond::Eq, own, first)])
        },
        GroupNonUniformAllEqual => |t, e| t.all_equal(e),
        GroupNonUniformBallot => |t, e| {
            let truth = t.scalar_as(e.arg(1)?, Type::Bool)?;
            let bits = t.ballot(truth);
            Ok(t.ballot_vector(bits))
        },
        GroupNonUniformInverseBallot => |t, e| {
            let own = t.b.builtin(Builtin::SubGroupLocalId);
            t.ballot_bit(e.arg(1)?, own)
        },
        GroupNonUniformBallotBitExtract => |t, e| {
            let index = t.scalar_as(e.arg(2)?, Type::I32)?;
            t.ballot_bit(e.arg(1)?, index)
        },
        GroupNonUniformBallotBitCount => |t, e| t.ballot_count(e),
        GroupNonUniformBallotFindLSB => |t, e| {
            let bits = t.ballot_operand(e.arg(1)?)?;
            Ok(smallvec![t.b.unary(UnOp::TrailingZeros, bits)])
        },
        GroupNonUniformBallotFindMSB => |t, e| {
            let bits = t.ballot_operand(e.arg(1)?)?;
            let zeros = t.b.unary(UnOp::LeadingZeros, bits);
            Ok(smallvec![t.b.binary_imm(BinOp::Xor, zeros, 31)])
        },
        _ => return None,
    })
}

fn combiner(op: Op) -> Option<BinOp> {
    use Op::*;
    Some(match op {
        GroupIAdd | GroupNonUniformIAdd => BinOp::Add,
        GroupFAdd | GroupNonUniformFAdd => BinOp::FAdd,
        GroupIMulKHR | GroupNonUniformIMul => BinOp::Mul,
        GroupFMulKHR | GroupNonUniformFMul => BinOp::FMul,
        GroupSMin | GroupNonUniformSMin => BinOp::SMin,
        GroupUMin | GroupNonUniformUMin => BinOp::UMin,
        GroupFMin | GroupNonUniformFMin => BinOp::FMin,
        GroupSMax | GroupNonUniformSMax => BinOp::SMax,
        GroupUMax | GroupNonUniformUMax => BinOp::UMax,
        GroupFMax | GroupNonUniformFMax => BinOp::FMax,
        GroupBitwiseAndKHR | GroupNonUniformBitwiseAnd => BinOp::And,
        GroupLogicalAndKHR | GroupNonUniformLogicalAnd => BinOp::And,
        GroupBitwiseOrKHR | GroupNonUniformBitwiseOr => BinOp::Or,
        GroupLogicalOrKHR | GroupNonUniformLogicalOr => BinOp::Or,
        GroupBitwiseXorKHR | GroupNonUniformBitwiseXor => BinOp::Xor,
        GroupLogicalXorKHR | GroupNonUniformLogicalXor => BinOp::Xor,
        _ => return None,
    })
}

fn is_logical(op: Op) -> bool {
    use Op::*;
    matches!(op, GroupLogicalAndKHR | GroupLogicalOrKHR | GroupLogicalXorKHR)
        || matches!(op, GroupNonUniformLogicalAnd | GroupNonUniformLogicalOr)
        || op == GroupNonUniformLogicalXor
}

impl Body<'_, '_> {
    fn scan(&mut self, operation: u32, cluster: Option<Id>) -> Result<Scan> {
        Ok(match (GroupOperation::from_u32(operation), cluster) {
            (Some(GroupOperation::Reduce), _) => Scan::Reduce,
            (Some(GroupOperation::InclusiveScan), _) => Scan::Inclusive,
            (Some(GroupOperation::ExclusiveScan), _) => Scan::Exclusive,
            (Some(GroupOperation::ClusteredReduce), Some(size)) => match self.known(size)? {
                Some(size) if size.is_power_of_two() => Scan::Clustered(size.min(32) as u8),
                _ => refuse!(Invalid, "the cluster size is not a constant power of two"),
            },
            _ => refuse!(Unsupported, "group operation {operation}"),
        })
    }

    fn collective(&mut self, e: &Expression) -> Result<Values> {
        let [scope, operation, value] = e.args.first()?;
        let Some(op) = combiner(e.op) else { refuse!(Invalid, "not a collective") };
        let ty = match e.ty.scalar()? {
            _ if op.is_float() => e.ty.float()?,
            ty if ty == Type::Bool || is_logical(e.op) => Type::Bool,
            _ => e.ty.int()?,
        };
        let scan = self.scan(operation, e.args.get(3))?;
        let lanes = self.vector_as(value, ty, e.width())?;
        self.in_scope(scope, &|t, scope| {
            // Only sub-groups have clusters.
            let scope = if let Scan::Clustered(_) = scan { Scope::SubGroup } else { scope };
            Ok(lanes.iter().map(|&lane| t.combine(scope, scan, op, lane)).collect())
        })
    }

    pub(super) fn combine(&mut self, scope: Scope, scan: Scan, op: BinOp, value: Value) -> Value {
        let ty = self.b.ty(value);
        if ty != Type::Bool {
            return self.b.inst(ir::Op::Collective(scope, scan, op), ty, &[value]);
        }
        let number = self.b.resize(Type::I32, value, false);
        let combined = self.combine(scope, scan, op, number);
        self.b.compare_imm(Cond::Ne, combined, 0)
    }

    fn vote(&mut self, e: &Expression, op: BinOp) -> Result<Values> {
        let truth = self.scalar_as(e.arg(1)?, Type::Bool)?;
        self.in_scope(e.arg(0)?, &|t, scope| {
            Ok(smallvec![match (scope, op) {
                (Scope::SubGroup, BinOp::And) => t.holds_for_all(truth),
                (Scope::SubGroup, _) => {
                    let bits = t.ballot(truth);
                    t.b.compare_imm(Cond::Ne, bits, 0)
                }
                _ => t.combine(scope, Scan::Reduce, op, truth),
            }])
        })
    }

    fn holds_for_all(&mut self, truth: Value) -> Value {
        let fails = self.b.not(truth);
        let failures = self.ballot(fails);
        self.b.compare_imm(Cond::Eq, failures, 0)
    }

    fn all_equal(&mut self, e: &Expression) -> Result<Values> {
        let ((lanes, ty), first) = (self.vector(e.arg(1)?)?, self.first_active());
        let cond = if ty.is_float() { Cond::FEq } else { Cond::Eq };
        let mut same = self.b.bool(true);
        for (&own, theirs) in lanes.iter().zip(self.shuffle(&lanes, first)) {
            let equal = self.b.compare(cond, own, theirs);
            same = self.b.and(same, equal);
        }
        Ok(smallvec![self.holds_for_all(same)])
    }

    fn broadcast(&mut self, e: &Expression) -> Result<Values> {
        let [scope, value, id] = e.args.first()?;
        let (lanes, dimensions) = (self.vector(value)?.0, self.vector(id)?.0.len());
        if dimensions > 3 {
            refuse!(Invalid, "a local id of {dimensions} dimensions");
        }
        let ids = self.vector_as(id, Type::I64, dimensions)?;
        self.in_scope(scope, &|t, scope| {
            if scope == Scope::SubGroup {
                let id = t.b.resize(Type::I32, ids[0], false);
                return Ok(t.shuffle(&lanes, id));
            }
            let id = t.linear(&ids, Builtin::GroupSize);
            let broadcast = |&lane| t.b.inst(ir::Op::GroupBroadcast, t.b.ty(lane), &[lane, id]);
            Ok(lanes.iter().map(broadcast).collect())
        })
    }

    fn shuffle(&mut self, lanes: &[Value], id: Value) -> Values {
        lanes.iter().map(|&v| self.b.inst(ir::Op::Shuffle, self.b.ty(v), &[v, id])).collect()
    }

    /// Reads from the work-item `operand`, or from this one's id combined with `operand`.
    fn shuffle_by(&mut self, value: Id, operand: Id, op: Option<BinOp>) -> Result<Values> {
        let (lanes, mut id) = (self.vector(value)?.0, self.scalar_as(operand, Type::I32)?);
        if let Some(op) = op {
            let own = self.b.builtin(Builtin::SubGroupLocalId);
            id = self.b.binary(op, own, id);
        }
        Ok(self.shuffle(&lanes, id))
    }

    /// Reads from two values laid end to end, of which the current one is the first when going down.
    fn shuffle_pair(&mut self, e: &Expression) -> Result<Values> {
        let [low, high, delta] = e.args.first()?;
        let (own, delta) =
            (self.b.builtin(Builtin::SubGroupLocalId), self.scalar_as(delta, Type::I32)?);
        let size = self.b.builtin(Builtin::SubGroupMaxSize);
        let position = if e.op == Op::SubgroupShuffleDownINTEL {
            self.b.add(own, delta)
        } else {
            let current = self.b.add(own, size);
            self.b.sub(current, delta)
        };
        let last = self.b.binary_imm(BinOp::Sub, size, 1);
        let (id, in_low) = (self.b.and(position, last), self.b.compare(Cond::ULt, position, size));
        let ty = e.ty.scalar()?;
        let (low, high) =
            (self.vector_as(low, ty, e.width())?, self.vector_as(high, ty, e.width())?);
        if low == high {
            return Ok(self.shuffle(&low, id));
        }
        let (low, high) = (self.shuffle(&low, id), self.shuffle(&high, id));
        Ok(low.into_iter().zip(high).map(|(low, high)| self.b.select(in_low, low, high)).collect())
    }

    fn rotate(&mut self, e: &Expression) -> Result<Values> {
        let (lanes, delta) = (self.vector(e.arg(1)?)?.0, self.scalar_as(e.arg(2)?, Type::I32)?);
        let size = match e.args.get(3) {
            Some(cluster) => self.scalar_as(cluster, Type::I32)?,
            None => self.b.builtin(Builtin::SubGroupMaxSize),
        };
        let own = self.b.builtin(Builtin::SubGroupLocalId);
        let (moved, within) = (self.b.add(own, delta), self.b.binary_imm(BinOp::Sub, size, 1));
        let id = super::arithmetic::merge_bits(&mut self.b, own, moved, within);
        Ok(self.shuffle(&lanes, id))
    }

    fn ballot(&mut self, truth: Value) -> Value {
        self.b.inst(ir::Op::Ballot, Type::I32, &[truth])
    }

    pub(super) fn first_active(&mut self) -> Value {
        let always = self.b.bool(true);
        let active = self.ballot(always);
        self.b.unary(UnOp::TrailingZeros, active)
    }

    /// The bits of a ballot that count. OpenCL says that these are the same in a short sub-group.
    fn ballot_operand(&mut self, id: Id) -> Result<Value> {
        let (bits, present) =
            (self.vector_as(id, Type::I32, 4)?[0], self.lanes_below(Builtin::SubGroupMaxSize));
        Ok(self.b.and(bits, present))
    }

    fn ballot_bit(&mut self, ballot: Id, index: Value) -> Result<Values> {
        let words = self.vector_as(ballot, Type::I32, 4)?;
        let position = self.b.binary_imm(BinOp::UShr, index, 5);
        let word = self.pick(&words, position);
        let moved = self.b.binary(BinOp::UShr, word, index);
        Ok(smallvec![self.b.binary_imm(BinOp::And, moved, 1)])
    }

    fn ballot_count(&mut self, e: &Expression) -> Result<Values> {
        let counted = match self.scan(e.arg(1)?, None)? {
            Scan::Inclusive => self.lane_mask(BuiltIn::SubgroupLeMask),
            Scan::Exclusive => self.lane_mask(BuiltIn::SubgroupLtMask),
            _ => self.b.i32(u32::MAX),
        };
        let bits = self.ballot_operand(e.arg(2)?)?;
        let bits = self.b.and(bits, counted);
        Ok(smallvec![self.b.unary(UnOp::PopCount, bits)])
    }
}
