//! The instructions of pipes, on the functions of [`crate::pipes`].

use super::{Body, Expression, Rule};
use crate::binary::{Id, Instruction, Operands, alignment};
use crate::constants::{Atom, atom_of};
use crate::error::{Result, refuse};
use crate::pipes::{self, NO_RESERVATION, PIPE};
use crate::types::TypeShape;
use smallvec::smallvec;
use spirv::Op;
use zeolite_abi::pipe::{self, Side};
use zeolite_ir::{self as ir, Access, AtomicOp, BinOp, Builtin, Cond, Ordering, Scope, Type};
use zeolite_ir::{Value, Values};

pub fn rule(op: Op) -> Option<Rule> {
    Some(match op {
        Op::CreatePipeFromPipeStorage => |t, e| t.pipe_from_storage(e),
        Op::ReadPipe | Op::WritePipe => |t, e| {
            let moved = t.try_transfer(side(e.op), e.args)?;
            let failed = t.b.not(moved);
            t.pause_if(failed);
            Ok(smallvec![t.b.resize(e.ty.int()?, failed, true)])
        },
        Op::ReservedReadPipe | Op::ReservedWritePipe => |t, e| t.reserved_transfer(e),
        Op::ReserveReadPipePackets | Op::ReserveWritePipePackets => |t, e| {
            let [pipe, count] = t.pipe_and_number(e.args)?;
            let reservation = t.reserve(side(e.op), pipe, count);
            let failed = t.b.compare_imm(Cond::Eq, reservation, NO_RESERVATION);
            t.pause_if(failed);
            Ok(smallvec![reservation])
        },
        Op::GroupReserveReadPipePackets | Op::GroupReserveWritePipePackets => {
            |t, e| t.in_scope(e.arg(0)?, &|t, scope| t.group_reserve(e, scope))
        }
        Op::IsValidReserveId => |t, e| {
            let reservation = t.scalar_as(e.arg(0)?, Type::I64)?;
            Ok(smallvec![t.b.compare_imm(Cond::Ne, reservation, NO_RESERVATION)])
        },
        Op::GetNumPipePackets => |t, e| {
            let pipe = t.scalar_as(e.arg(0)?, PIPE)?;
            let credits = t.b.ptr_add_imm(pipe, Side::Read.credits_offset());
            let credits = pipes::atomic(&mut t.b, AtomicOp::Load, Type::I64, &[credits]);
            Ok(smallvec![t.b.binary_imm(BinOp::SMax, credits, 0)])
        },
        Op::GetMaxPipePackets => |t, e| {
            let pipe = t.scalar_as(e.arg(0)?, PIPE)?;
            Ok(smallvec![pipes::field(&mut t.b, pipe, pipe::CAPACITY_OFFSET)])
        },
        _ => return None,
    })
}

pub fn is_statement(op: Op) -> bool {
    use Op::*;
    matches!(op, ReadPipeBlockingALTERA | WritePipeBlockingALTERA)
        || matches!(
            op,
            CommitReadPipe | CommitWritePipe | GroupCommitReadPipe | GroupCommitWritePipe
        )
}

fn side(op: Op) -> Side {
    use Op::*;
    match op {
        ReadPipe | ReadPipeBlockingALTERA | ReservedReadPipe | ReserveReadPipePackets => Side::Read,
        CommitReadPipe | GroupReserveReadPipePackets | GroupCommitReadPipe => Side::Read,
        _ => Side::Write,
    }
}

/// The packet on the kernel's side of a transfer.
#[derive(Clone, Copy)]
struct Packet {
    address: Value,
    bytes: Value,
    align: u32,
}

impl Body<'_, '_> {
    pub(super) fn pipe_statement(
        &mut self,
        Instruction { op, operands }: Instruction,
    ) -> Result<()> {
        match op {
            Op::CommitReadPipe | Op::CommitWritePipe => {
                let always = self.b.bool(true);
                self.commit_if(always, side(op), operands)
            }
            Op::GroupCommitReadPipe | Op::GroupCommitWritePipe => {
                let commit = |t: &mut Body, scope| {
                    t.b.inst(
                        ir::Op::Fence(Ordering::AcquireRelease, Scope::Device),
                        Type::Void,
                        &[],
                    );
                    t.b.inst(ir::Op::Barrier(scope), Type::Void, &[]);
                    let is_leader = t.is_leader(scope);
                    t.commit_if(is_leader, side(op), operands.skip(1)).map(|()| Values::new())
                };
                self.in_scope(operands.word(0)?, &commit).map(drop)
            }
            _ => self.pause_until(|t| t.try_transfer(side(op), operands)),
        }
    }

    fn pipe_from_storage(&mut self, e: &Expression) -> Result<Values> {
        let storage = self.operand(e.arg(0)?)?;
        let address = self.pointer(e.arg(0)?)?;
        let pipe = match atom_of(self.b.f, address) {
            Some(Atom::Address(global, 0)) if !self.reader.pipes.values().any(|&p| p == global) => {
                self.reader.pipe_of(global)?
            }
            // A value of `OpTypePipeStorage` is the pipe's address already.
            _ if matches!(storage.ty.shape, TypeShape::Pointer(None)) => return Ok(storage.lanes),
            _ => refuse!(Unsupported, "a pipe whose storage is not named directly"),
        };
        Ok(smallvec![self.address_of(pipe)])
    }

    /// The first two operands. The second is a count or a reservation.
    fn pipe_and_number(&mut self, operands: Operands) -> Result<[Value; 2]> {
        let [pipe, number] = operands.first()?;
        Ok([self.scalar_as(pipe, PIPE)?, self.scalar_as(number, Type::I64)?])
    }

    /// From a pointer, a size and an alignment.
    fn packet(&mut self, side: Side, [pointer, bytes, align]: [Id; 3]) -> Result<Packet> {
        let address =
            if side == Side::Read { self.writable(pointer)? } else { self.pointer(pointer)? };
        let bytes = self.scalar_as(bytes, Type::I64)?;
        // Packets lie one after another, so their size bounds their alignment.
        let both = self.known(align)?.zip(self.b.f.as_const(bytes));
        let align = both.and_then(|(align, bytes)| alignment((align | bytes) as u32)).unwrap_or(1);
        Ok(Packet { address, bytes, align: align.min(pipe::ALIGN) })
    }

    /// The host may have made the pipe for smaller packets.
    fn fits(&mut self, pipe: Value, packet: Packet) -> Value {
        let room = pipes::field(&mut self.b, pipe, pipe::PACKET_BYTES_OFFSET);
        self.b.compare(Cond::ULe, packet.bytes, room)
    }

    fn reserve(&mut self, side: Side, pipe: Value, count: Value) -> Value {
        let reserve = self.reader.reserve_function(side);
        self.call_function(reserve, &[pipe, count])[0]
    }

    /// Takes a pipe and a packet. Returns whether there was room, or a packet to read.
    fn try_transfer(&mut self, side: Side, operands: Operands) -> Result<Value> {
        let pipe = self.scalar_as(operands.word(0)?, PIPE)?;
        let packet = self.packet(side, operands.skip(1).first()?)?;
        let fits = self.fits(pipe, packet);
        let count = self.b.resize(Type::I64, fits, false);
        let (reservation, first) = (self.reserve(side, pipe, count), self.b.i64(0));
        let is_valid = self.b.compare_imm(Cond::Ne, reservation, NO_RESERVATION);
        let commit = self.reader.commit_function(side);
        self.b.when(is_valid, &[], |b| {
            copy(b, side, [pipe, reservation, first], packet);
            b.call(commit, &[pipe, reservation], &[])
        });
        Ok(is_valid)
    }

    fn reserved_transfer(&mut self, e: &Expression) -> Result<Values> {
        let ([pipe, reservation], side) = (self.pipe_and_number(e.args)?, side(e.op));
        let index = self.scalar_as(e.arg(2)?, Type::I64)?;
        let packet = self.packet(side, e.args.skip(3).first()?)?;
        let (fits, b) = (self.fits(pipe, packet), &mut self.b);
        let count = pipes::reserved_count(b, reservation);
        let (is_valid, is_inside) = (
            b.compare_imm(Cond::Ne, reservation, NO_RESERVATION),
            b.compare(Cond::ULt, index, count),
        );
        let is_reserved = b.and(is_valid, is_inside);
        let succeeds = b.and(is_reserved, fits);
        b.when(succeeds, &[], |b| {
            copy(b, side, [pipe, reservation, index], packet);
            Values::new()
        });
        let failed = b.not(succeeds);
        Ok(smallvec![b.resize(e.ty.int()?, failed, true)])
    }

    /// Takes a pipe and a reservation.
    fn commit_if(&mut self, condition: Value, side: Side, operands: Operands) -> Result<()> {
        let ([pipe, reservation], commit) =
            (self.pipe_and_number(operands)?, self.reader.commit_function(side));
        let is_valid = self.b.compare_imm(Cond::Ne, reservation, NO_RESERVATION);
        let commits = self.b.and(condition, is_valid);
        self.b.when(commits, &[], |b| b.call(commit, &[pipe, reservation], &[]));
        Ok(())
    }

    fn is_leader(&mut self, scope: Scope) -> Value {
        let id = match scope {
            Scope::Group => self.linear_local_id(),
            _ => self.b.builtin(Builtin::SubGroupLocalId),
        };
        self.b.compare_imm(Cond::Eq, id, 0)
    }

    fn group_reserve(&mut self, e: &Expression, scope: Scope) -> Result<Values> {
        let [pipe, count] = self.pipe_and_number(e.args.skip(1))?;
        let (reserve, is_leader) =
            (self.reader.reserve_function(side(e.op)), self.is_leader(scope));
        let b = &mut self.b;
        let none = b.i64(NO_RESERVATION);
        let own = b.when(is_leader, &[none], |b| b.call(reserve, &[pipe, count], &[Type::I64]))[0];
        let (op, leader) = match scope {
            Scope::Group => (ir::Op::GroupBroadcast, b.i64(0)),
            _ => (ir::Op::Shuffle, b.i32(0)),
        };
        let reservation = b.inst(op, Type::I64, &[own, leader]);
        // What the leader has acquired, the others must see too.
        b.inst(ir::Op::Barrier(scope), Type::Void, &[]);
        b.inst(ir::Op::Fence(Ordering::AcquireRelease, Scope::Device), Type::Void, &[]);
        Ok(smallvec![reservation])
    }
}

fn copy(b: &mut ir::Builder, side: Side, [pipe, reservation, index]: [Value; 3], packet: Packet) {
    let (place, start) =
        (pipes::place(b, pipe, reservation, index), pipes::field(b, pipe, pipe::PACKETS_OFFSET));
    let within = b.mul(place, packet.bytes);
    let offset = b.add(start, within);
    let inside = b.ptr_add(pipe, offset);
    let [to, from] =
        if side == Side::Read { [packet.address, inside] } else { [inside, packet.address] };
    b.inst(ir::Op::Copy(Access::aligned(packet.align)), Type::Void, &[to, from, packet.bytes]);
}
