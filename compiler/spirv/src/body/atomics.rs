//! Atomics, fences and barriers.

use super::{Body, Expression, Rule};
use crate::binary::{Id, Instruction, Operands};
use crate::error::{Result, refuse};
use smallvec::smallvec;
use spirv::{MemorySemantics, Op};
use zeolite_ir::{self as ir, AtomicOp, BinOp, Ordering, Scope, Space, Type, Value, Values};

pub fn rule(op: Op) -> Option<Rule> {
    use BinOp::*;
    Some(match op {
        Op::AtomicLoad => |t, e| t.atomic_on_bits(e, AtomicOp::Load, &[]),
        Op::AtomicExchange => |t, e| t.atomic_on_bits(e, AtomicOp::Exchange, &[e.arg(3)?]),
        Op::AtomicCompareExchange | Op::AtomicCompareExchangeWeak => {
            |t, e| t.atomic_on_bits(e, AtomicOp::CompareExchange, &[e.arg(5)?, e.arg(4)?])
        }
        Op::AtomicIIncrement => |t, e| t.atomic_with_one(e, AtomicOp::Update(Add), e.ty.int()?),
        Op::AtomicIDecrement => |t, e| t.atomic_with_one(e, AtomicOp::Update(Sub), e.ty.int()?),
        Op::AtomicFlagTestAndSet => |t, e| t.atomic_with_one(e, AtomicOp::Exchange, Type::I32),
        Op::AtomicIAdd => |t, e| t.atomic_update(e, Add),
        Op::AtomicISub => |t, e| t.atomic_update(e, Sub),
        Op::AtomicSMin => |t, e| t.atomic_update(e, SMin),
        Op::AtomicUMin => |t, e| t.atomic_update(e, UMin),
        Op::AtomicSMax => |t, e| t.atomic_update(e, SMax),
        Op::AtomicUMax => |t, e| t.atomic_update(e, UMax),
        Op::AtomicAnd => |t, e| t.atomic_update(e, And),
        Op::AtomicOr => |t, e| t.atomic_update(e, Or),
        Op::AtomicXor => |t, e| t.atomic_update(e, Xor),
        Op::AtomicFAddEXT => |t, e| t.atomic_update(e, FAdd),
        Op::AtomicFMinEXT => |t, e| t.atomic_update(e, FMin),
        Op::AtomicFMaxEXT => |t, e| t.atomic_update(e, FMax),
        _ => return None,
    })
}

/// The integer type that holds a value's bits in memory.
fn stored(ty: Type) -> Type {
    if ty == Type::Bool { Type::I8 } else { ty.to_int() }
}

impl Body<'_, '_> {
    /// A scope that is not a constant is the widest.
    fn memory_scope(&mut self, id: Id) -> Result<Scope> {
        Ok(match self.known(id)?.and_then(|number| spirv::Scope::from_u32(number as u32)) {
            Some(spirv::Scope::Invocation | spirv::Scope::Subgroup) => Scope::SubGroup,
            Some(spirv::Scope::Workgroup) => Scope::Group,
            Some(spirv::Scope::Device) => Scope::Device,
            _ => Scope::System,
        })
    }

    /// An ordering that is not a constant is the strongest.
    fn ordering(&mut self, id: Id) -> Result<Ordering> {
        use MemorySemantics as S;
        let semantics = S::from_bits_truncate(self.known(id)?.unwrap_or(u64::MAX) as u32);
        let acquires = semantics.intersects(S::ACQUIRE | S::ACQUIRE_RELEASE);
        let releases = semantics.intersects(S::RELEASE | S::ACQUIRE_RELEASE);
        Ok(match (acquires, releases) {
            _ if semantics.contains(S::SEQUENTIALLY_CONSISTENT) => Ordering::Sequential,
            (true, true) => Ordering::AcquireRelease,
            (true, false) => Ordering::Acquire,
            (false, true) => Ordering::Release,
            (false, false) => Ordering::Relaxed,
        })
    }

    /// `place` starts with a pointer, a scope and memory semantics.
    fn atomic(&mut self, op: AtomicOp, ty: Type, place: Operands, with: &[Value]) -> Result<Value> {
        let [pointer, scope, semantics] = place.first()?;
        let mut address = self.pointer(pointer)?;
        if self.b.ty(address) == Type::Ptr(Space::Constant) {
            address = self.coerce(address, Type::Ptr(Space::Global))?;
        }
        // Producers give OpenCL 1's atomics the scope of a group, in global memory too.
        let scope = match self.b.ty(address) {
            Type::Ptr(Space::Local) => self.memory_scope(scope)?.min(Scope::Group),
            _ => self.memory_scope(scope)?.max(Scope::Device),
        };
        let ordering = match (op, self.ordering(semantics)?) {
            (AtomicOp::Load, Ordering::Release | Ordering::AcquireRelease) => Ordering::Acquire,
            (AtomicOp::Store, Ordering::Acquire | Ordering::AcquireRelease) => Ordering::Release,
            (_, ordering) => ordering,
        };
        let args: Values = [address].iter().chain(with).copied().collect();
        Ok(self.b.inst(ir::Op::Atomic(op, ordering, scope), ty, &args))
    }

    fn atomic_on_bits(&mut self, e: &Expression, op: AtomicOp, with: &[Id]) -> Result<Values> {
        let ty = stored(e.ty.scalar()?);
        let with = with.iter().map(|&id| self.scalar_as(id, ty)).collect::<Result<Values>>()?;
        Ok(smallvec![self.atomic(op, ty, e.args, &with)?])
    }

    fn atomic_with_one(&mut self, e: &Expression, op: AtomicOp, ty: Type) -> Result<Values> {
        let one = self.b.constant(ty, 1);
        Ok(smallvec![self.atomic(op, ty, e.args, &[one])?])
    }

    fn atomic_update(&mut self, e: &Expression, op: BinOp) -> Result<Values> {
        let ty = if op.is_float() { e.ty.float()? } else { e.ty.int()? };
        let operand = self.scalar_as(e.arg(3)?, ty)?;
        Ok(smallvec![self.atomic(AtomicOp::Update(op), ty, e.args, &[operand])?])
    }

    pub(super) fn atomic_store(&mut self, Instruction { op, operands }: Instruction) -> Result<()> {
        let value = match op {
            Op::AtomicFlagClear => self.b.i32(0),
            _ => self.scalar(operands.word(3)?)?,
        };
        let bits = self.coerce(value, stored(self.b.ty(value)))?;
        self.atomic(AtomicOp::Store, Type::Void, operands, &[bits]).map(drop)
    }

    pub(super) fn memory_barrier(&mut self, operands: Operands) -> Result<()> {
        let [scope, semantics] = operands.first()?;
        let (scope, ordering) = (self.memory_scope(scope)?, self.ordering(semantics)?);
        // Some producers give OpenCL 1's `mem_fence` no ordering.
        let ordering =
            if ordering == Ordering::Relaxed { Ordering::AcquireRelease } else { ordering };
        self.b.inst(ir::Op::Fence(ordering, scope), Type::Void, &[]);
        Ok(())
    }

    pub(super) fn control_barrier(&mut self, operands: Operands) -> Result<()> {
        let [execution, memory, semantics] = operands.first()?;
        let (memory, ordering) = (self.memory_scope(memory)?, self.ordering(semantics)?);
        let within_group = |body: &mut Self| {
            body.in_scope(execution, &|t, scope| {
                let reaches_further = memory > scope && ordering != Ordering::Relaxed;
                let fence = reaches_further.then_some(ir::Op::Fence(ordering, memory));
                for op in [fence, Some(ir::Op::Barrier(scope)), fence].into_iter().flatten() {
                    t.b.inst(op, Type::Void, &[]);
                }
                Ok(Values::new())
            })
        };
        let scope = self.scalar_as(execution, Type::I32)?;
        let is_root = self.b.compare_imm(ir::Cond::Eq, scope, spirv::Scope::Device as u64);
        match self.b.f.as_const(is_root) {
            Some(0) => drop(within_group(self)?),
            Some(_) => self.root_barrier(memory),
            None => {
                let [root, other, join] = [(); 3].map(|()| self.b.f.add_block(&[]));
                self.b.branch(is_root, root, other);
                self.b.block = root;
                self.root_barrier(memory);
                self.b.jump(join, &[]);
                self.b.block = other;
                within_group(self)?;
                self.b.jump(join, &[]);
                self.b.block = join;
            }
        }
        Ok(())
    }

    fn root_barrier(&mut self, memory: Scope) {
        let fence = ir::Op::Fence(Ordering::AcquireRelease, memory.max(Scope::Device));
        let barrier = self.reader.root_barrier();
        self.b.inst(fence, Type::Void, &[]);
        self.call_function(barrier, &[]);
        self.b.inst(fence, Type::Void, &[]);
    }

    /// Translates an operation of a group or a sub-group. Unoptimised code passes the scope in a
    /// variable; then both are translated, and inlining leaves one.
    pub(super) fn in_scope(
        &mut self,
        scope: Id,
        translate: &dyn Fn(&mut Body, Scope) -> Result<Values>,
    ) -> Result<Values> {
        let scope = self.scalar_as(scope, Type::I32)?;
        if let Some(number) = self.b.f.as_const(scope) {
            return match spirv::Scope::from_u32(number as u32) {
                Some(spirv::Scope::Workgroup) => translate(self, Scope::Group),
                Some(spirv::Scope::Subgroup) => translate(self, Scope::SubGroup),
                _ => refuse!(Unsupported, "execution scope {number}, not a group or a sub-group"),
            };
        }
        let is_group = self.b.compare_imm(ir::Cond::Eq, scope, spirv::Scope::Workgroup as u64);
        let [group, sub_group, join] = [(); 3].map(|()| self.b.f.add_block(&[]));
        self.b.branch(is_group, group, sub_group);
        for (block, scope) in [(group, Scope::Group), (sub_group, Scope::SubGroup)] {
            self.b.block = block;
            let values = translate(self, scope)?;
            if block == group {
                for &value in &values {
                    self.b.f.add_param(join, self.b.f.ty(value));
                }
            }
            self.b.jump(join, &values);
        }
        Ok(self.b.switch_to(join))
    }
}
