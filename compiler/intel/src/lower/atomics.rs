//! Leaves only relaxed atomics that the hardware has, with fences around them.

use super::launch::LocalMemory;
use gen_isa::Platform;
use smallvec::smallvec;
use zeolite_ir::{Type::*, *};

pub fn expand(platform: &Platform, f: &mut Function, local: &mut LocalMemory) {
    zeolite_passes::expand_each(
        f,
        |f, value| matches!(f.op(value), Op::Atomic(..)),
        |b, inst| {
            let Op::Atomic(op, ordering, scope) = inst.op else { return None };
            let fence = |b: &mut Builder, unless: Ordering| {
                if ordering != Ordering::Relaxed && ordering != unless {
                    b.inst(Op::Fence(ordering, scope), Void, &[]);
                }
            };
            let (address, operands) = (inst.args[0], &inst.args[1..]);
            let ty = operands.first().map_or(inst.ty, |&operand| b.ty(operand));
            let access = Access { align: ty.bytes(), volatile: true };
            fence(b, Ordering::Acquire);
            let result = match op {
                _ if ty.bytes() == 8 && b.ty(address) == Ptr(Space::Local) => {
                    locked(b, local.need_lock(), op, ty, address, operands)
                }
                AtomicOp::Load => b.inst(Op::Load(access), ty, &inst.args),
                AtomicOp::Store => b.inst(Op::Store(access), Void, &inst.args),
                AtomicOp::Update(BinOp::FAdd | BinOp::FSub)
                    if platform.has_lsc && ty == F32 && b.ty(address) != Ptr(Space::Local) =>
                {
                    relaxed(b, op, ty, &inst.args)
                }
                _ if ty.bytes() < 4 || matches!(op, AtomicOp::Update(op) if op.is_float()) => {
                    retried(b, op, ty, address, operands)
                }
                _ => relaxed(b, op, ty, &inst.args),
            };
            fence(b, Ordering::Release);
            Some(result)
        },
    );
}

/// Makes the kernel start by opening the lock, if any function takes it.
pub fn open_lock(f: &mut Function, local: &LocalMemory) {
    if let Some(lock) = local.lock {
        super::launch::prepend(f, |b| {
            let (address, open) = (b.constant(Ptr(Space::Local), lock), b.i32(0));
            b.store(address, open);
            b.inst(Op::Barrier(Scope::Group), Void, &[]);
        });
    }
}

fn relaxed(b: &mut Builder, op: AtomicOp, ty: Type, args: &[Value]) -> Value {
    b.inst(Op::Atomic(op, Ordering::Relaxed, Scope::Device), ty, args)
}

fn new_value(b: &mut Builder, op: AtomicOp, old: Value, operands: &[Value]) -> Value {
    match op {
        AtomicOp::Load => old,
        AtomicOp::Store | AtomicOp::Exchange => operands[0],
        AtomicOp::Update(op) => b.binary(op, old, operands[0]),
        AtomicOp::CompareExchange => {
            let matches = b.compare(Cond::Eq, old, operands[0]);
            b.select(matches, operands[1], old)
        }
    }
}

/// Exchanges the word that holds the value until no one else has changed it in between.
fn retried(b: &mut Builder, op: AtomicOp, ty: Type, address: Value, operands: &[Value]) -> Value {
    let word = if ty.bytes() == 8 { I64 } else { I32 };
    let (address, shift) = if ty.bytes() < 4 {
        let bits = b.cast(CastOp::Bits, I64, address);
        let (byte, zero) = (b.binary_imm(BinOp::And, bits, 3), b.i64(0));
        let (back, shift) = (b.sub(zero, byte), b.binary_imm(BinOp::Shl, byte, 3));
        (b.ptr_add(address, back), Some(b.resize(I32, shift, false)))
    } else {
        (address, None)
    };
    let first = b.inst(Op::Load(Access { align: word.bytes(), volatile: true }), word, &[address]);
    let unset = b.f.undef(ty);
    b.repeat(&[first, unset], |b, state| {
        let seen = state[0];
        let field = shift.map_or(seen, |shift| b.binary(BinOp::UShr, seen, shift));
        let field = b.resize(ty.to_int(), field, false);
        let old = b.cast(CastOp::Bits, ty, field);
        let new = new_value(b, op, old, operands);
        let mut wanted = b.cast(CastOp::Bits, ty.to_int(), new);
        if let Some(shift) = shift {
            let change = b.xor(wanted, field);
            let change = b.resize(word, change, false);
            let change = b.binary(BinOp::Shl, change, shift);
            wanted = b.xor(seen, change);
        }
        let found = relaxed(b, AtomicOp::CompareExchange, word, &[address, seen, wanted]);
        (smallvec![found, old], b.compare(Cond::Ne, found, seen))
    })[1]
}

/// Local memory has no 64-bit atomics, so all of them take one lock. Its holder releases it inside
/// the loop, where it does not have to wait for the other channels of its thread.
fn locked(
    b: &mut Builder,
    lock: u64,
    op: AtomicOp,
    ty: Type,
    address: Value,
    operands: &[Value],
) -> Value {
    let (lock, open, closed) = (b.constant(Ptr(Space::Local), lock), b.i32(0), b.i32(1));
    let access = Access { align: 8, volatile: true };
    let unset = b.f.undef(ty);
    b.repeat(&[unset], |b, state| {
        let before = relaxed(b, AtomicOp::Exchange, I32, &[lock, closed]);
        let holds = b.compare(Cond::Eq, before, open);
        let old = b.when(holds, state, |b| {
            let old = b.inst(Op::Load(access), ty, &[address]);
            let new = new_value(b, op, old, operands);
            b.inst(Op::Store(access), Void, &[address, new]);
            b.inst(Op::Fence(Ordering::Release, Scope::Group), Void, &[]);
            relaxed(b, AtomicOp::Exchange, I32, &[lock, open]);
            smallvec![old]
        });
        (old, b.not(holds))
    })[0]
}
