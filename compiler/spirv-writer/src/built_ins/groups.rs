//! The functions of work-groups and sub-groups.

use super::{Call, DONE, Lowered, Rule, gives};
use crate::body::Body;
use crate::module::Words;
use crate::types::Type;
use crate::{Result, refuse};
use spirv::{Capability, GroupOperation, Op, Scope};

pub(super) fn rule(name: &str) -> Option<Rule> {
    let (_, rest) = split_scope(name)?;
    Some(match rest {
        "broadcast" => broadcast,
        _ if Collective::parse(rest).is_some() => collective,
        _ if direct(name).is_some() => one_instruction,
        _ if name.starts_with("intel_") && moves_block(rest) => block_access,
        _ => return None,
    })
}

fn split_scope(name: &str) -> Option<(Scope, &str)> {
    match name.strip_prefix("work_group_") {
        Some(rest) => Some((Scope::Workgroup, rest)),
        None => {
            Some((Scope::Subgroup, name.trim_start_matches("intel_").strip_prefix("sub_group_")?))
        }
    }
}

fn require(body: &mut Body, capability: Capability) {
    use Capability::*;
    match capability {
        SubgroupShuffleINTEL | SubgroupBufferBlockIOINTEL | SubgroupImageBlockIOINTEL => {
            body.module().extend_with("SPV_INTEL_subgroups");
        }
        GroupNonUniformRotateKHR => body.module().extend_with("SPV_KHR_subgroup_rotate"),
        _ => {}
    }
    body.module().require(capability);
}

/// A function that is one instruction: that, its capability, and the parameters as [`Call::takes`]
/// spells them. Here `?` is an `int` that SPIR-V takes as a truth, and after `:` one that it gives.
fn direct(name: &str) -> Option<(Op, Capability, &'static str)> {
    use Capability as C;
    let (scope, rest) = split_scope(name)?;
    if name.starts_with("intel_") {
        return Some(match rest {
            "shuffle" => (Op::SubgroupShuffleINTEL, C::SubgroupShuffleINTEL, "Tu"),
            "shuffle_xor" => (Op::SubgroupShuffleXorINTEL, C::SubgroupShuffleINTEL, "Tu"),
            "shuffle_up" => (Op::SubgroupShuffleUpINTEL, C::SubgroupShuffleINTEL, "TTu"),
            "shuffle_down" => (Op::SubgroupShuffleDownINTEL, C::SubgroupShuffleINTEL, "TTu"),
            _ => return None,
        });
    }
    let (vote, ballot) = (C::GroupNonUniformVote, C::GroupNonUniformBallot);
    let (shuffle, relative) = (C::GroupNonUniformShuffle, C::GroupNonUniformShuffleRelative);
    Some(match rest {
        "all" => (Op::GroupAll, C::Groups, "?:"),
        "any" => (Op::GroupAny, C::Groups, "?:"),
        _ if scope != Scope::Subgroup => return None,
        "elect" => (Op::GroupNonUniformElect, C::GroupNonUniform, ":"),
        "non_uniform_all" => (Op::GroupNonUniformAll, vote, "?:"),
        "non_uniform_any" => (Op::GroupNonUniformAny, vote, "?:"),
        "non_uniform_all_equal" => (Op::GroupNonUniformAllEqual, vote, "T:"),
        "broadcast_first" => (Op::GroupNonUniformBroadcastFirst, ballot, "T"),
        "ballot" => (Op::GroupNonUniformBallot, ballot, "?"),
        "inverse_ballot" => (Op::GroupNonUniformInverseBallot, ballot, "i:"),
        "ballot_bit_extract" => (Op::GroupNonUniformBallotBitExtract, ballot, "iu:"),
        "ballot_bit_count" | "ballot_inclusive_scan" | "ballot_exclusive_scan" => {
            (Op::GroupNonUniformBallotBitCount, ballot, "i")
        }
        "ballot_find_lsb" => (Op::GroupNonUniformBallotFindLSB, ballot, "i"),
        "ballot_find_msb" => (Op::GroupNonUniformBallotFindMSB, ballot, "i"),
        // Before SPIR-V 1.5 a broadcast's id must be a constant.
        "shuffle" | "non_uniform_broadcast" => (Op::GroupNonUniformShuffle, shuffle, "Tu"),
        "shuffle_xor" => (Op::GroupNonUniformShuffleXor, shuffle, "Tu"),
        "shuffle_up" => (Op::GroupNonUniformShuffleUp, relative, "Tu"),
        "shuffle_down" => (Op::GroupNonUniformShuffleDown, relative, "Tu"),
        "rotate" => (Op::GroupNonUniformRotateKHR, C::GroupNonUniformRotateKHR, "Tu"),
        "clustered_rotate" => (Op::GroupNonUniformRotateKHR, C::GroupNonUniformRotateKHR, "Tuu"),
        _ => return None,
    })
}

fn one_instruction(body: &mut Body, call: &Call) -> Lowered {
    let (Some((scope, rest)), Some((op, capability, pattern))) =
        (split_scope(call.name), direct(call.name))
    else {
        return Ok(None);
    };
    if !call.takes(&pattern.trim_end_matches(':').replace('?', "u")) {
        return Ok(None);
    }
    if rest == "clustered_rotate" {
        require_cluster_size(call)?;
    }
    require(body, capability);
    let mut words = Words::new();
    if !call.name.starts_with("intel_") {
        words.push(body.word(scope as u32));
    }
    words.extend(match rest {
        "ballot_bit_count" => Some(GroupOperation::Reduce as u32),
        "ballot_inclusive_scan" => Some(GroupOperation::InclusiveScan as u32),
        "ballot_exclusive_scan" => Some(GroupOperation::ExclusiveScan as u32),
        _ => None,
    });
    for (&arg, letter) in call.args.iter().zip(pattern.bytes()) {
        words.push(if letter == b'?' { body.test_imm(Op::INotEqual, arg, 0).id } else { arg.id });
    }
    if !pattern.ends_with(':') {
        return gives(body.emit(op, call.result, &words));
    }
    let truth = body.emit(op, Type::BOOL, &words);
    gives(body.truth_as(truth, Type::I32, 1))
}

fn require_cluster_size(call: &Call) -> Result<()> {
    if !call.known(call.args.len() - 1).is_some_and(u64::is_power_of_two) {
        refuse!("the cluster size of '{}' must be a constant power of two", call.name);
    }
    Ok(())
}

fn broadcast(body: &mut Body, call: &Call) -> Lowered {
    let fits = ["Tu", "Tuu", "Tuuu"].iter().any(|pattern| call.takes(pattern));
    let Some((scope, _)) = split_scope(call.name).filter(|_| fits) else { return Ok(None) };
    let (value, ids) = (call.args[0], &call.args[1..]);
    let id = match ids {
        [only] => only.id,
        _ => {
            let words: Words = ids.iter().map(|id| id.id).collect();
            body.emit(Op::CompositeConstruct, ids[0].ty.with_lanes(ids.len() as u32), &words).id
        }
    };
    require(body, Capability::Groups);
    let scope = body.word(scope as u32);
    gives(body.emit(Op::GroupBroadcast, value.ty, &[scope, value.id, id]))
}

struct Collective {
    operation: GroupOperation,
    capability: Capability,
    /// For unsigned integers, signed ones and floats.
    ops: [Op; 3],
    is_logical: bool,
}

impl Collective {
    fn parse(name: &str) -> Option<Self> {
        use {GroupOperation::*, Op::*, spirv::Capability::*};
        let kinds = [
            ("reduce_", Reduce, Groups),
            ("scan_inclusive_", InclusiveScan, Groups),
            ("scan_exclusive_", ExclusiveScan, Groups),
            ("non_uniform_reduce_", Reduce, GroupNonUniformArithmetic),
            ("non_uniform_scan_inclusive_", InclusiveScan, GroupNonUniformArithmetic),
            ("non_uniform_scan_exclusive_", ExclusiveScan, GroupNonUniformArithmetic),
            ("clustered_reduce_", ClusteredReduce, GroupNonUniformClustered),
        ];
        let (combiner, operation, capability) =
            kinds.into_iter().find_map(|(prefix, operation, capability)| {
                Some((name.strip_prefix(prefix)?, operation, capability))
            })?;
        let ops = match (combiner, capability == Groups) {
            ("add", true) => [GroupIAdd, GroupIAdd, GroupFAdd],
            ("min", true) => [GroupUMin, GroupSMin, GroupFMin],
            ("max", true) => [GroupUMax, GroupSMax, GroupFMax],
            (_, true) => return None,
            ("add", _) => [GroupNonUniformIAdd, GroupNonUniformIAdd, GroupNonUniformFAdd],
            ("mul", _) => [GroupNonUniformIMul, GroupNonUniformIMul, GroupNonUniformFMul],
            ("min", _) => [GroupNonUniformUMin, GroupNonUniformSMin, GroupNonUniformFMin],
            ("max", _) => [GroupNonUniformUMax, GroupNonUniformSMax, GroupNonUniformFMax],
            ("and", _) => [GroupNonUniformBitwiseAnd; 3],
            ("or", _) => [GroupNonUniformBitwiseOr; 3],
            ("xor", _) => [GroupNonUniformBitwiseXor; 3],
            ("logical_and", _) => [GroupNonUniformLogicalAnd; 3],
            ("logical_or", _) => [GroupNonUniformLogicalOr; 3],
            ("logical_xor", _) => [GroupNonUniformLogicalXor; 3],
            _ => return None,
        };
        Some(Self { operation, capability, ops, is_logical: combiner.starts_with("logical") })
    }
}

fn collective(body: &mut Body, call: &Call) -> Lowered {
    let Some((scope, name)) = split_scope(call.name) else { return Ok(None) };
    let Some(how) = Collective::parse(name) else { return Ok(None) };
    let is_clustered = how.operation == GroupOperation::ClusteredReduce;
    if !call.takes(if is_clustered { "Tu" } else { "T" }) || call.args[0].ty.lanes() > 1 {
        return Ok(None);
    }
    if is_clustered {
        require_cluster_size(call)?;
    }
    require(body, how.capability);
    let x = call.args[0];
    let op = how.ops[if x.ty.is_float() { 2 } else { call.parameters[0].signed.into() }];
    let x = if how.is_logical { body.test_imm(Op::INotEqual, x, 0) } else { x };
    let mut words = Words::from_slice(&[body.word(scope as u32), how.operation as u32, x.id]);
    words.extend(call.args.get(1).map(|size| size.id));
    let result = body.emit(op, x.ty, &words);
    gives(if how.is_logical { body.truth_as(result, Type::I32, 1) } else { result })
}

/// Whether this is a name such as `block_read_us4`.
fn moves_block(name: &str) -> bool {
    let suffix = name.strip_prefix("block_read").or(name.strip_prefix("block_write"));
    let element = suffix.map(|suffix| suffix.trim_end_matches(|c: char| c.is_ascii_digit()));
    matches!(element, Some("" | "_uc" | "_us" | "_ui" | "_ul"))
}

fn block_access(body: &mut Body, call: &Call) -> Lowered {
    let (reads, mut args) = (call.name.contains("_read"), call.args.clone());
    let in_buffer = call.takes(if reads { "p" } else { "pi" });
    let [read, write] = if in_buffer {
        let element = args.get(1).map_or(call.result, |data| data.ty).element();
        args[0] = body.point_to(args[0], element);
        require(body, Capability::SubgroupBufferBlockIOINTEL);
        [Op::SubgroupBlockReadINTEL, Op::SubgroupBlockWriteINTEL]
    } else if call.takes(if reads { "oi" } else { "oii" }) {
        require(body, Capability::SubgroupImageBlockIOINTEL);
        [Op::SubgroupImageBlockReadINTEL, Op::SubgroupImageBlockWriteINTEL]
    } else {
        return Ok(None);
    };
    let ids: Words = args.iter().map(|arg| arg.id).collect();
    if reads {
        return gives(body.emit(read, call.result, &ids));
    }
    body.statement(write, &ids);
    DONE
}
