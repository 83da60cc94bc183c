//! The pipes that a module declares, and the functions that reserve and commit packets in the memory
//! that [`zeolite_abi::pipe`] describes.
//!
//! Neither function waits. A reservation takes credits of its side, and then the next places in the
//! ring. Commits may come in any order. Each marks its packets, and whoever marks the oldest one
//! that is not yet a credit of the other side passes on the whole run that starts there.

use crate::binary::Id;
use crate::constants::{Atom, Contents};
use crate::error::{Result, refuse};
use crate::reader::Reader;
use smallvec::smallvec;
use zeolite_abi::pipe::{self, PipeLayout, Side};
use zeolite_ir::*;

pub const PIPE: Type = Type::Ptr(Space::Global);
/// Any other reservation is the index of its first packet, above 32 bits that count its packets.
pub const NO_RESERVATION: u64 = u64::MAX;
/// A declared capacity is only a minimum. A producer that can run ahead pauses less often.
const LEAST_PIPE_BYTES: u32 = 256 << 10;

impl Reader<'_> {
    /// The memory of the pipe that `id` declares.
    pub fn pipe(&mut self, id: Id, packet_bytes: u32, least_capacity: u32) -> Result<Global> {
        if packet_bytes == 0 || least_capacity > pipe::MAX_CAPACITY {
            refuse!(Invalid, "a pipe of {least_capacity} packets of {packet_bytes} bytes");
        }
        let capacity = least_capacity.max(LEAST_PIPE_BYTES.div_ceil(packet_bytes));
        let ((name, linkage), layout) =
            (self.index.symbol(id)?, PipeLayout { packet_bytes, capacity });
        let global = self.module.globals.push(GlobalData {
            name: format!("{name}.pipe"),
            linkage,
            space: Space::Global,
            size: layout.bytes(),
            align: pipe::ALIGN,
            initial: layout.header(),
            relocations: Vec::new(),
            immutable: false,
            // The declaration itself may be a variable too.
            origin: Some((self.unit_index, !id)),
        });
        self.pipes.insert(id, global);
        Ok(global)
    }

    /// The pipe that a variable stands for. In SYCL, that is a structure that starts with a packet's
    /// size, its alignment and the capacity.
    pub fn pipe_of(&mut self, storage: Global) -> Result<Global> {
        let Some((_, id)) = self.module.globals[storage].origin else {
            refuse!(Invalid, "the storage of a pipe is not a variable");
        };
        if let Some(&known) = self.pipes.get(&id) {
            return Ok(known);
        }
        let Some(initializer) = self.parse_variable(self.index.declaration(id)?)?.initializer
        else {
            refuse!(Unsupported, "a pipe whose storage {} has no value", self.index.describe(id));
        };
        let mut constant = self.constant(initializer)?;
        while let Contents::Members(members) = &constant.contents
            && let Some(first) = members.first()
        {
            constant = first.clone();
        }
        match [0, 2].map(|lane| constant.atom(lane)) {
            [Atom::Address(pipe, 0), _] if self.pipes.values().any(|&known| known == pipe) => {
                Ok(pipe)
            }
            [Atom::Bits(size), Atom::Bits(capacity)] => self.pipe(id, size as u32, capacity as u32),
            _ => refuse!(Invalid, "{} does not describe a pipe", self.index.describe(id)),
        }
    }

    /// Takes a pipe and a count of packets, and gives a reservation.
    pub fn reserve_function(&mut self, side: Side) -> Func {
        let name = format!("pipe.reserve.{side:?}");
        self.helper(&name, [&[PIPE, Type::I64], &[Type::I64]], |b, _| define_reserve(b, side))
    }

    /// Takes a pipe and a reservation that is valid.
    pub fn commit_function(&mut self, side: Side) -> Func {
        let name = format!("pipe.commit.{side:?}");
        self.helper(&name, [&[PIPE, Type::I64], &[]], |b, _| define_commit(b, side))
    }
}

/// A field of the header that never changes.
pub fn field(b: &mut Builder, pipe: Value, offset: u64) -> Value {
    let address = b.ptr_add_imm(pipe, offset);
    b.load(Type::I64, address)
}

pub fn atomic(b: &mut Builder, op: AtomicOp, ty: Type, args: &[Value]) -> Value {
    b.inst(Op::Atomic(op, Ordering::Sequential, Scope::Device), ty, args)
}

fn add(b: &mut Builder, address: Value, amount: Value) -> Value {
    atomic(b, AtomicOp::Update(BinOp::Add), b.ty(amount), &[address, amount])
}

pub fn reserved_count(b: &mut Builder, reservation: Value) -> Value {
    b.binary_imm(BinOp::And, reservation, u32::MAX.into())
}

/// The place in the ring of packet `index` of a reservation.
pub fn place(b: &mut Builder, pipe: Value, reservation: Value, index: Value) -> Value {
    let (first, capacity) =
        (b.binary_imm(BinOp::UShr, reservation, 32), field(b, pipe, pipe::CAPACITY_OFFSET));
    let straight = b.add(first, index);
    let wrapped = b.sub(straight, capacity);
    b.binary(BinOp::UMin, straight, wrapped)
}

fn commits_address(b: &mut Builder, pipe: Value, place: Value) -> Value {
    let (all, offset) =
        (b.ptr_add_imm(pipe, pipe::COMMITS_OFFSET), b.binary_imm(BinOp::Mul, place, 4));
    b.ptr_add(all, offset)
}

/// Goes on in a new block if the condition holds.
fn continue_if(b: &mut Builder, condition: Value, otherwise: Block) {
    let onward = b.f.add_block(&[]);
    b.branch(condition, onward, otherwise);
    b.block = onward;
}

fn define_reserve(b: &mut Builder, side: Side) {
    let (pipe, count) = (b.f.params()[0], b.f.params()[1]);
    let [single, too_late, granted, refused] = [(); 4].map(|()| b.f.add_block(&[]));
    let several = b.f.add_block(&[Type::I64]);
    let credits = b.ptr_add_imm(pipe, side.credits_offset());
    let seen = atomic(b, AtomicOp::Load, Type::I64, &[credits]);
    let (is_asked, suffice) =
        (b.compare_imm(Cond::Ne, count, 0), b.compare(Cond::SLe, count, seen));
    let may_succeed = b.and(is_asked, suffice);
    continue_if(b, may_succeed, refused);
    let is_single = b.compare_imm(Cond::Eq, count, 1);
    b.terminate(Terminator::Branch(
        is_single,
        [Edge::new(single, &[]), Edge::new(several, &[seen])],
    ));

    // A subtraction needs no retry however many compete. It overdraws only once all would fail.
    b.block = single;
    let [one, minus_one] = [1, u64::MAX].map(|bits| b.i64(bits));
    let before = add(b, credits, minus_one);
    let had_one = b.compare(Cond::SLe, one, before);
    b.branch(had_one, granted, too_late);
    b.block = too_late;
    add(b, credits, one);
    b.jump(refused, &[]);

    let seen = b.switch_to(several)[0];
    let suffice = b.compare(Cond::SLe, count, seen);
    continue_if(b, suffice, refused);
    let left = b.sub(seen, count);
    let found = atomic(b, AtomicOp::CompareExchange, Type::I64, &[credits, seen, left]);
    let won = b.compare(Cond::Eq, found, seen);
    b.terminate(Terminator::Branch(won, [Edge::new(granted, &[]), Edge::new(several, &[found])]));

    b.block = granted;
    let reserved = b.ptr_add_imm(pipe, side.reserved_offset());
    let (position, capacity) = (add(b, reserved, count), field(b, pipe, pipe::CAPACITY_OFFSET));
    let first = b.binary(BinOp::URem, position, capacity);
    let high = b.binary_imm(BinOp::Shl, first, 32);
    let reservation = b.or(high, count);
    b.ret(&[reservation]);

    b.block = refused;
    let none = b.i64(NO_RESERVATION);
    b.ret(&[none]);
}

fn define_commit(b: &mut Builder, side: Side) {
    let (pipe, reservation) = (b.f.params()[0], b.f.params()[1]);
    let (count, zero) = (reserved_count(b, reservation), b.i64(0));
    b.repeat(&[zero], |b, state| {
        let place = place(b, pipe, reservation, state[0]);
        let (commits, one) = (commits_address(b, pipe, place), b.i32(1));
        add(b, commits, one);
        let next = b.binary_imm(BinOp::Add, state[0], 1);
        (smallvec![next], b.compare(Cond::ULt, next, count))
    });

    let (passed, capacity) =
        (b.ptr_add_imm(pipe, side.passed_offset()), field(b, pipe, pipe::CAPACITY_OFFSET));
    let (header, done) = (b.f.add_block(&[Type::I64]), b.f.add_block(&[]));
    let oldest = atomic(b, AtomicOp::Load, Type::I64, &[passed]);
    b.jump(header, &[oldest]);
    let position = b.switch_to(header)[0];
    let (lap, place) =
        (b.binary(BinOp::UDiv, position, capacity), b.binary(BinOp::URem, position, capacity));
    let (earlier, commits) = (b.add(lap, lap), commits_address(b, pipe, place));
    let wanted = b.binary_imm(BinOp::Add, earlier, if side == Side::Write { 1 } else { 2 });
    let wanted = b.resize(Type::I32, wanted, false);
    let found = atomic(b, AtomicOp::Load, Type::I32, &[commits]);
    let is_committed = b.compare(Cond::Eq, found, wanted);
    continue_if(b, is_committed, done);
    // Whoever wins this looks at the next packet afterwards, so the loser may leave.
    let next = b.binary_imm(BinOp::Add, position, 1);
    let found = atomic(b, AtomicOp::CompareExchange, Type::I64, &[passed, position, next]);
    let won = b.compare(Cond::Eq, found, position);
    continue_if(b, won, done);
    let (credits, one) = (b.ptr_add_imm(pipe, side.other().credits_offset()), b.i64(1));
    add(b, credits, one);
    // No pipe reaches this bound. A loop that counts is not taken for a wait.
    let is_in_range = b.compare_imm(Cond::ULt, next, 1 << 62);
    b.terminate(Terminator::Branch(
        is_in_range,
        [Edge::new(header, &[next]), Edge::new(done, &[])],
    ));
    b.block = done;
    b.ret(&[]);
}
