//! Atomic accesses and fences, and LLVM's instructions for them.

use super::Body;
use super::memory::require_writable;
use crate::types::{Operand, Operands, Type, Value};
use crate::{Result, refuse};
use spirv::{Capability, MemorySemantics, Op, OpenclStd100Op as Std, Scope, StorageClass};
use zeolite_llvm::bitcode::{self as llvm, AtomicUpdate, Opcode, Ordering};

pub const ALL_BUFFERS: MemorySemantics =
    MemorySemantics::WORKGROUP_MEMORY.union(MemorySemantics::CROSS_WORKGROUP_MEMORY);

pub fn semantics(ordering: Ordering, memories: MemorySemantics) -> u32 {
    let order = match ordering {
        _ if memories.is_empty() => return 0,
        Ordering::Relaxed => return 0,
        Ordering::Acquire => MemorySemantics::ACQUIRE,
        Ordering::Release => MemorySemantics::RELEASE,
        Ordering::AcquireRelease => MemorySemantics::ACQUIRE_RELEASE,
        Ordering::Sequential => MemorySemantics::SEQUENTIALLY_CONSISTENT,
    };
    (order | memories).bits()
}

#[derive(Clone, Copy)]
pub struct Atomic {
    pub pointer: Operand,
    pub ordering: Ordering,
    pub scope: Scope,
}

impl Atomic {
    /// With the ordering of an access that only reads.
    fn reading(self) -> Self {
        match self.ordering {
            Ordering::Release => Self { ordering: Ordering::Relaxed, ..self },
            Ordering::AcquireRelease => Self { ordering: Ordering::Acquire, ..self },
            _ => self,
        }
    }

    /// Makes the ordering of a compare-exchange as strong as the one for its failure.
    pub fn also(self, failure: Ordering) -> Self {
        let ordering = match (self.ordering, failure) {
            (_, Ordering::Sequential) | (Ordering::Relaxed, Ordering::Acquire) => failure,
            (Ordering::Release, Ordering::Acquire) => Ordering::AcquireRelease,
            (success, _) => success,
        };
        Self { ordering, ..self }
    }
}

impl<'m> Body<'_, 'm> {
    /// The pointer, scope and semantics of an access to a `ty`.
    fn atomic_operands(&mut self, at: Atomic, ty: Type) -> [u32; 3] {
        if ty.bits() == 64 {
            self.module().require(Capability::Int64Atomics);
        }
        let scope = match (at.pointer.ty.storage(), at.scope) {
            (Some(StorageClass::Workgroup), Scope::CrossDevice | Scope::Device) => Scope::Workgroup,
            (_, scope) => scope,
        };
        let mut pointer = at.pointer;
        if pointer.ty.storage() == Some(StorageClass::UniformConstant) {
            let global = self.module().pointer_to(StorageClass::CrossWorkgroup, ty);
            pointer = self.reinterpret(pointer, global);
        }
        let semantics = self.word(semantics(at.ordering, ALL_BUFFERS));
        [self.point_to(pointer, ty).id, self.word(scope as u32), semantics]
    }

    fn atomic_with(&mut self, op: Op, at: Atomic, x: Operand) -> Operand {
        let [pointer, scope, semantics] = self.atomic_operands(at, x.ty);
        self.emit(op, x.ty, &[pointer, scope, semantics, x.id])
    }

    /// The 32-bit word that holds a narrower value, and the bit at which that starts.
    fn enclosing_word(&mut self, at: Atomic) -> (Atomic, Operand) {
        let bytes = self.point_to(at.pointer, Type::I8);
        let address = self.reinterpret(bytes, Type::I64);
        let offset = self.binary_imm(Op::BitwiseAnd, address, 3);
        let (back, shift) = (self.unary(Op::SNegate, offset), self.binary_imm(Op::IMul, offset, 8));
        let pointer = self.binary(Op::PtrAccessChain, bytes, back);
        (Atomic { pointer, ..at }, self.resize(shift, 32, false))
    }

    pub fn atomic_load(&mut self, at: Atomic, ty: Type) -> Operand {
        let bits = if ty.bits() < 32 {
            let (word, shift) = self.enclosing_word(at);
            let word = self.atomic_load(word, Type::I32);
            let moved = self.binary(Op::ShiftRightLogical, word, shift);
            self.resize(moved, ty.bits(), false)
        } else {
            let operands = self.atomic_operands(at.reading(), ty.to_int());
            self.emit(Op::AtomicLoad, ty.to_int(), &operands)
        };
        self.reinterpret(bits, ty)
    }

    pub fn atomic_store(&mut self, mut at: Atomic, x: Operand) {
        if x.ty.bits() < 32 {
            self.atomic_update(at, AtomicUpdate::Exchange, x);
            return;
        }
        at.ordering = match at.ordering {
            Ordering::Acquire => Ordering::Relaxed,
            Ordering::AcquireRelease => Ordering::Release,
            ordering => ordering,
        };
        let bits = self.reinterpret(x, x.ty.to_int());
        let [pointer, scope, semantics] = self.atomic_operands(at, bits.ty);
        self.statement(Op::AtomicStore, &[pointer, scope, semantics, bits.id]);
    }

    /// Returns the old value, and whether it was the expected one.
    pub fn compare_exchange(
        &mut self,
        at: Atomic,
        expected: Operand,
        new: Operand,
    ) -> [Operand; 2] {
        let (ty, int) = (expected.ty, expected.ty.to_int());
        let [expected, new] = [expected, new].map(|x| self.reinterpret(x, int));
        let old = if ty.bits() < 32 {
            self.atomic_loop(at, int, &|body, old| {
                let found = body.test(Op::IEqual, old, expected);
                body.choose(found, new, old)
            })
        } else {
            let [pointer, scope, success] = self.atomic_operands(at, int);
            let failure = self.word(semantics(at.reading().ordering, ALL_BUFFERS));
            let operands = [pointer, scope, success, failure, new.id, expected.id];
            self.emit(Op::AtomicCompareExchange, int, &operands)
        };
        [self.reinterpret(old, ty), self.test(Op::IEqual, old, expected)]
    }

    /// Replaces a value with a function of it by compare-exchange, and returns the old one.
    fn atomic_loop(
        &mut self,
        at: Atomic,
        ty: Type,
        change: &dyn Fn(&mut Self, Operand) -> Operand,
    ) -> Operand {
        if ty.bits() < 32 {
            let (at, shift) = self.enclosing_word(at);
            let part_of = |body: &mut Self, word| {
                let moved = body.binary(Op::ShiftRightLogical, word, shift);
                body.resize(moved, ty.bits(), false)
            };
            let word = self.atomic_loop(at, Type::I32, &|body, word| {
                let old = part_of(body, word);
                let new = body.reinterpret(old, ty);
                let new = change(body, new);
                let new = body.reinterpret(new, old.ty);
                let flips = body.binary(Op::BitwiseXor, old, new);
                let flips = body.resize(flips, 32, false);
                let flips = body.binary(Op::ShiftLeftLogical, flips, shift);
                body.binary(Op::BitwiseXor, word, flips)
            });
            let old = part_of(self, word);
            return self.reinterpret(old, ty);
        }
        let first = self.atomic_load(Atomic { ordering: Ordering::Relaxed, ..at }, ty);
        self.do_while(&[first], |body, state| {
            let new = change(body, state[0]);
            let [old, done] = body.compare_exchange(at, state[0], new);
            (Operands::from_slice(&[old]), body.unary(Op::LogicalNot, done))
        })[0]
    }

    /// Returns the old value.
    pub fn atomic_update(&mut self, at: Atomic, update: AtomicUpdate, x: Operand) -> Operand {
        use AtomicUpdate::*;
        let op = match update {
            _ if x.ty.bits() < 32 => None,
            Exchange => {
                let bits = self.reinterpret(x, x.ty.to_int());
                let old = self.atomic_with(Op::AtomicExchange, at, bits);
                return self.reinterpret(old, x.ty);
            }
            FSub => {
                let negated = self.unary(Op::FNegate, x);
                return self.atomic_update(at, FAdd, negated);
            }
            Add => Some(Op::AtomicIAdd),
            Sub => Some(Op::AtomicISub),
            And => Some(Op::AtomicAnd),
            Or => Some(Op::AtomicOr),
            Xor => Some(Op::AtomicXor),
            Max => Some(Op::AtomicSMax),
            Min => Some(Op::AtomicSMin),
            UMax => Some(Op::AtomicUMax),
            UMin => Some(Op::AtomicUMin),
            FAdd => Some(Op::AtomicFAddEXT),
            FMax => Some(Op::AtomicFMaxEXT),
            FMin => Some(Op::AtomicFMinEXT),
            Nand | IncrementWrapping | DecrementWrapping => None,
        };
        let Some(op) = op else {
            return self.atomic_loop(at, x.ty, &|body, old| body.updated(update, old, x));
        };
        if x.ty.is_float() {
            use Capability::*;
            let (extension, single, double) = match update {
                FAdd => {
                    ("SPV_EXT_shader_atomic_float_add", AtomicFloat32AddEXT, AtomicFloat64AddEXT)
                }
                _ => (
                    "SPV_EXT_shader_atomic_float_min_max",
                    AtomicFloat32MinMaxEXT,
                    AtomicFloat64MinMaxEXT,
                ),
            };
            self.module().extend_with(extension);
            self.module().require(if x.ty.bits() == 32 { single } else { double });
        }
        self.atomic_with(op, at, x)
    }

    /// What an update stores.
    fn updated(&mut self, update: AtomicUpdate, old: Operand, x: Operand) -> Operand {
        use AtomicUpdate::*;
        match update {
            Exchange => x,
            Add => self.binary(Op::IAdd, old, x),
            Sub => self.binary(Op::ISub, old, x),
            And => self.binary(Op::BitwiseAnd, old, x),
            Or => self.binary(Op::BitwiseOr, old, x),
            Xor => self.binary(Op::BitwiseXor, old, x),
            FAdd => self.binary(Op::FAdd, old, x),
            FSub => self.binary(Op::FSub, old, x),
            Max => self.std(Std::s_max, &[old, x]),
            Min => self.std(Std::s_min, &[old, x]),
            UMax => self.std(Std::u_max, &[old, x]),
            UMin => self.std(Std::u_min, &[old, x]),
            FMax => self.std(Std::fmax, &[old, x]),
            FMin => self.std(Std::fmin, &[old, x]),
            Nand => {
                let both = self.binary(Op::BitwiseAnd, old, x);
                self.unary(Op::Not, both)
            }
            IncrementWrapping => {
                let (next, zero) = (self.binary_imm(Op::IAdd, old, 1), self.number(x.ty, 0));
                let below = self.test(Op::ULessThan, old, x);
                self.choose(below, next, zero)
            }
            DecrementWrapping => {
                let next = self.binary_imm(Op::ISub, old, 1);
                self.std(Std::u_min, &[next, x])
            }
        }
    }

    pub fn fence(&mut self, scope: Scope, ordering: Ordering, memories: MemorySemantics) {
        let operands = [scope as u32, semantics(ordering, memories)].map(|word| self.word(word));
        self.statement(Op::MemoryBarrier, &operands);
    }

    pub(super) fn atomic_instruction(&mut self, inst: llvm::Value<'m>) -> Result<Value> {
        let scopes = [
            ("singlethread", Scope::Invocation),
            ("subgroup", Scope::Subgroup),
            ("workgroup", Scope::Workgroup),
            ("device", Scope::Device),
        ];
        let scope =
            scopes.into_iter().find(|(name, _)| self.writer.source.has_sync_scope(inst, name));
        let scope = scope.map_or(Scope::CrossDevice, |(_, scope)| scope);
        let ordering = inst.ordering().unwrap_or(Ordering::Sequential);
        let (pointer, accessed) = match inst.opcode() {
            Opcode::Fence => {
                self.fence(scope, ordering, ALL_BUFFERS);
                return Ok(Value::NONE);
            }
            Opcode::Load => (inst.operand(0), inst),
            Opcode::Store => (inst.operand(1), inst.operand(0)),
            _ => (inst.operand(0), inst.operand(1)),
        };
        let Some(ty) = self.module().stored_type(accessed.ty())?.filter(|ty| ty.lanes() == 1)
        else {
            refuse!("an atomic operation needs a scalar of 8, 16, 32 or 64 bits");
        };
        let at = Atomic { pointer: self.operand(pointer)?, ordering, scope };
        if inst.opcode() == Opcode::Load {
            return Ok(self.atomic_load(at, ty).into());
        }
        require_writable(at.pointer)?;
        let x = self.operand(accessed)?;
        Ok(match inst.opcode() {
            Opcode::Store => {
                self.atomic_store(at, x);
                Value::NONE
            }
            Opcode::AtomicRmw => match inst.atomic_update() {
                Some(update) => self.atomic_update(at, update, x).into(),
                None => refuse!("this atomic operation is not supported"),
            },
            _ => {
                let at = at.also(inst.failure_ordering().unwrap_or(ordering));
                let new = self.operand(inst.operand(2))?;
                Value::Parts(self.compare_exchange(at, x, new).map(Value::One).into())
            }
        })
    }
}
