//! Atomic functions, fences and barriers. SPIR-V wants orders and scopes as constants, so one that
//! is not known at the call gets its strongest value.

use super::{Call, DONE, Lowered, Rule, gives};
use crate::body::Body;
use crate::body::atomics::{Atomic, semantics};
use crate::body::memory::Place;
use crate::types::Type;
use spirv::{MemorySemantics, Op, Scope, StorageClass};
use zeolite_llvm::bitcode::{AtomicUpdate, Ordering};

#[derive(Clone, Copy, PartialEq, Eq)]
enum Operation {
    Init,
    Load,
    Store,
    /// For signed integers.
    Update(AtomicUpdate),
    /// An update with 1.
    Step(AtomicUpdate),
    /// OpenCL 1's form, which takes the expected value and returns the old one.
    Cmpxchg,
    CompareExchange,
    TestAndSet,
    Clear,
}

/// Also tells whether the function is one of OpenCL 1's, which order nothing.
fn parse(name: &str) -> Option<(Operation, bool)> {
    use AtomicUpdate::*;
    let update = |name| match name {
        "add" => Some(Add),
        "sub" => Some(Sub),
        "and" => Some(And),
        "or" => Some(Or),
        "xor" => Some(Xor),
        "min" => Some(Min),
        "max" => Some(Max),
        _ => None,
    };
    let name = name.strip_prefix("atomic_").or(name.strip_prefix("atom_"))?;
    Some(match name.trim_end_matches("_explicit") {
        "inc" => (Operation::Step(Add), true),
        "dec" => (Operation::Step(Sub), true),
        "xchg" => (Operation::Update(Exchange), true),
        "cmpxchg" => (Operation::Cmpxchg, true),
        "init" => (Operation::Init, false),
        "load" => (Operation::Load, false),
        "store" => (Operation::Store, false),
        "exchange" => (Operation::Update(Exchange), false),
        "compare_exchange_strong" | "compare_exchange_weak" => (Operation::CompareExchange, false),
        "flag_test_and_set" => (Operation::TestAndSet, false),
        "flag_clear" => (Operation::Clear, false),
        name => match name.strip_prefix("fetch_") {
            Some(name) => (Operation::Update(update(name)?), false),
            None => (Operation::Update(update(name)?), true),
        },
    })
}

pub(super) fn rule(name: &str) -> Option<Rule> {
    Some(match name {
        "barrier" | "work_group_barrier" => |body, call| barrier(body, call, Scope::Workgroup),
        "sub_group_barrier" => |body, call| barrier(body, call, Scope::Subgroup),
        "mem_fence" => |body, call| legacy_fence(body, call, Ordering::AcquireRelease),
        "read_mem_fence" => |body, call| legacy_fence(body, call, Ordering::Acquire),
        "write_mem_fence" => |body, call| legacy_fence(body, call, Ordering::Release),
        "atomic_work_item_fence" => fence,
        "get_fence" => get_fence,
        _ => parse(name).map(|_| access as Rule)?,
    })
}

fn ordering(memory_order: Option<u64>) -> Ordering {
    match memory_order {
        Some(0) => Ordering::Relaxed,
        Some(2) => Ordering::Acquire,
        Some(3) => Ordering::Release,
        Some(4) => Ordering::AcquireRelease,
        _ => Ordering::Sequential,
    }
}

/// The scope that an argument gives, if the call has it.
fn scope(call: &Call, index: usize) -> Option<Scope> {
    call.args.get(index).map(|_| match call.known(index) {
        Some(0) => Scope::Invocation,
        Some(1) => Scope::Workgroup,
        Some(2) => Scope::Device,
        Some(4) => Scope::Subgroup,
        _ => Scope::CrossDevice,
    })
}

/// The memories that the first argument's `CLK_*_MEM_FENCE` flags name.
fn memories(call: &Call) -> MemorySemantics {
    use MemorySemantics as M;
    let flags = call.known(0).unwrap_or(u64::MAX);
    let all =
        [M::WORKGROUP_MEMORY, M::CROSS_WORKGROUP_MEMORY, M::IMAGE_MEMORY].into_iter().enumerate();
    all.filter(|(bit, _)| flags >> bit & 1 != 0).map(|(_, memory)| memory).collect()
}

fn access(body: &mut Body, call: &Call) -> Lowered {
    use Operation::*;
    let Some((operation, is_legacy)) = parse(call.name) else { return Ok(None) };
    let (operands, orders) = match operation {
        Load | Step(_) | TestAndSet | Clear => ("p", "o"),
        Init | Store | Update(_) => ("pn", "o"),
        Cmpxchg => ("pnn", "o"),
        CompareExchange => ("ppn", "oo"),
    };
    let fits = match call.name.ends_with("_explicit") {
        true => ["", "o"].iter().any(|scope| call.takes(&[operands, orders, scope].concat())),
        false => call.takes(operands),
    };
    let Some(ty) = call.parameters.first().and_then(|object| object.number).filter(|_| fits) else {
        return Ok(None);
    };
    let x = call.args[operands.len() - 1];
    // OpenCL 1 has no arithmetic on floats, and programs add their own.
    let moves_bits =
        !matches!(operation, Update(_) | Step(_) | Cmpxchg) || call.name.ends_with("_xchg");
    if ty.lanes() > 1
        || operands.len() > 1 && x.ty != ty
        || is_legacy && ty.is_float() && !moves_bits
    {
        return Ok(None);
    }
    let at = Atomic {
        pointer: call.args[0],
        ordering: if is_legacy { Ordering::Relaxed } else { ordering(call.known(operands.len())) },
        scope: scope(call, operands.len() + orders.len()).unwrap_or(Scope::Device),
    };
    let [zero, one] = [0, 1].map(|number| body.number(ty, number));
    match operation {
        Init => body.store(Place::new(at.pointer, ty.bits() / 8), x),
        Store => body.atomic_store(at, x),
        Clear => body.atomic_store(at, zero),
        Load => return gives(body.atomic_load(at, ty)),
        Step(update) => return gives(body.atomic_update(at, update, one)),
        Cmpxchg => return gives(body.compare_exchange(at, call.args[1], x)[0]),
        Update(update) => {
            let update = for_type(update, ty, call.parameters[0].signed);
            return Ok(update.map(|update| body.atomic_update(at, update, x).into()));
        }
        TestAndSet => {
            let old = body.atomic_update(at, AtomicUpdate::Exchange, one);
            return gives(body.test_imm(Op::INotEqual, old, 0));
        }
        CompareExchange => {
            let slot = Place::new(call.args[1], ty.bits() / 8);
            let (expected, at) = (body.load(slot, ty), at.also(ordering(call.known(4))));
            let [old, equal] = body.compare_exchange(at, expected, x);
            // After a success another work-item may own the slot, so only a failure writes it.
            let failed = body.unary(Op::LogicalNot, equal);
            body.when(failed, |body| body.store(slot, old));
            return gives(equal);
        }
    }
    DONE
}

fn for_type(update: AtomicUpdate, ty: Type, signed: bool) -> Option<AtomicUpdate> {
    use AtomicUpdate::*;
    Some(match (update, ty.is_float()) {
        (Add, true) => FAdd,
        (Sub, true) => FSub,
        (Min, true) => FMin,
        (Max, true) => FMax,
        (And | Or | Xor, true) => return None,
        (Min, false) if !signed => UMin,
        (Max, false) if !signed => UMax,
        _ => update,
    })
}

fn barrier(body: &mut Body, call: &Call, execution: Scope) -> Lowered {
    if !call.takes("u") && !call.takes("uo") {
        return Ok(None);
    }
    let memory = scope(call, 1).unwrap_or(execution);
    let semantics = semantics(Ordering::AcquireRelease, memories(call));
    let operands = [execution as u32, memory as u32, semantics].map(|word| body.word(word));
    body.statement(Op::ControlBarrier, &operands);
    DONE
}

/// OpenCL 1 programs publish data to other groups with these, so a global one has device scope.
fn legacy_fence(body: &mut Body, call: &Call, ordering: Ordering) -> Lowered {
    if !call.takes("u") {
        return Ok(None);
    }
    let is_global = memories(call).contains(MemorySemantics::CROSS_WORKGROUP_MEMORY);
    body.fence(if is_global { Scope::Device } else { Scope::Workgroup }, ordering, memories(call));
    DONE
}

fn fence(body: &mut Body, call: &Call) -> Lowered {
    let Some(scope) = scope(call, 2).filter(|_| call.takes("uoo")) else { return Ok(None) };
    body.fence(scope, ordering(call.known(1)), memories(call));
    DONE
}

fn get_fence(body: &mut Body, call: &Call) -> Lowered {
    if !call.takes("p") {
        return Ok(None);
    }
    let local = body.checked_cast(call.args[0], StorageClass::Workgroup);
    let address = body.reinterpret(local, Type::I64);
    let is_local = body.test_imm(Op::INotEqual, address, 0);
    let [local_fence, global_fence] = [1, 2].map(|flag| body.number(Type::I32, flag));
    gives(body.choose(is_local, local_fence, global_fence))
}
