//! The functions of pipes. Clang gives each the size and the alignment of a packet as its last
//! arguments, which is the order of SPIR-V's operands too.

use super::{DONE, Lowered, Rule, gives};
use crate::body::Body;
use crate::module::Words;
use crate::types::Type;
use spirv::{Capability, Op, Scope};
use zeolite_llvm::bitcode::{self as llvm, TypeKind};

pub(super) fn rule(name: &str) -> Option<Rule> {
    let is_valid: Rule = |body, call| match call.takes("o") {
        true => gives(body.emit(Op::IsValidReserveId, Type::BOOL, &[call.args[0].id])),
        false => Ok(None),
    };
    (name == "is_valid_reserve_id").then_some(is_valid)
}

/// The instruction for one of clang's helpers, and its scope if it has one.
pub(super) fn function(name: &str) -> Option<(Op, Option<Scope>)> {
    let scopes = [("__work_group_", Scope::Workgroup), ("__sub_group_", Scope::Subgroup)];
    for (prefix, scope) in scopes {
        let op = match name.strip_prefix(prefix) {
            Some("reserve_read_pipe") => Op::GroupReserveReadPipePackets,
            Some("reserve_write_pipe") => Op::GroupReserveWritePipePackets,
            Some("commit_read_pipe") => Op::GroupCommitReadPipe,
            Some("commit_write_pipe") => Op::GroupCommitWritePipe,
            _ => continue,
        };
        return Some((op, Some(scope)));
    }
    let op = match name.strip_prefix("__")? {
        "read_pipe_2" => Op::ReadPipe,
        "write_pipe_2" => Op::WritePipe,
        "read_pipe_4" => Op::ReservedReadPipe,
        "write_pipe_4" => Op::ReservedWritePipe,
        "reserve_read_pipe" => Op::ReserveReadPipePackets,
        "reserve_write_pipe" => Op::ReserveWritePipePackets,
        "commit_read_pipe" => Op::CommitReadPipe,
        "commit_write_pipe" => Op::CommitWritePipe,
        "get_pipe_num_packets_ro" | "get_pipe_num_packets_wo" => Op::GetNumPipePackets,
        "get_pipe_max_packets_ro" | "get_pipe_max_packets_wo" => Op::GetMaxPipePackets,
        _ => return None,
    };
    Some((op, None))
}

pub(super) fn lower<'m>(
    body: &mut Body<'_, 'm>,
    inst: llvm::Value<'m>,
    (op, scope): (Op, Option<Scope>),
    args: &[llvm::Value<'m>],
) -> Lowered {
    let mut operands = Words::new();
    if let Some(scope) = scope {
        body.module().require(Capability::Groups);
        operands.push(body.word(scope as u32));
    }
    for &arg in args {
        operands.push(body.operand(arg)?.id);
    }
    if matches!(inst.ty().kind(), TypeKind::Void) {
        body.statement(op, &operands);
        return DONE;
    }
    let result = body.plain_type(inst.ty())?;
    gives(body.emit(op, result, &operands))
}
