//! Atomic operations and fences.

use super::memory::stored_type;
use super::{Emitter, lower_type};
use zeolite_ir::*;
use zeolite_llvm::{Operand, Ty, ordering_name};

type Lowering<E> = fn(&mut E, Atomic) -> Operand;

#[derive(Clone, Copy)]
struct Atomic<'a> {
    op: AtomicOp,
    ordering: Ordering,
    scope: Scope,
    /// Of the cell and of `values`.
    ty: Ty,
    address: Operand,
    values: &'a [Operand],
}

fn scope_name(scope: Scope) -> &'static str {
    match scope {
        Scope::SubGroup | Scope::Group => r#"syncscope("block")"#,
        Scope::Device => r#"syncscope("device")"#,
        Scope::System => "",
    }
}

/// PTX's operation and kind of type for an exchange or an update, if the hardware has it.
fn ptx_update_name(op: AtomicOp) -> Option<&'static str> {
    Some(match op {
        AtomicOp::Exchange => "exch.b",
        AtomicOp::Update(BinOp::Add | BinOp::Sub) => "add.u",
        AtomicOp::Update(BinOp::And) => "and.b",
        AtomicOp::Update(BinOp::Or) => "or.b",
        AtomicOp::Update(BinOp::Xor) => "xor.b",
        AtomicOp::Update(BinOp::UMin) => "min.u",
        AtomicOp::Update(BinOp::UMax) => "max.u",
        AtomicOp::Update(BinOp::SMin) => "min.s",
        AtomicOp::Update(BinOp::SMax) => "max.s",
        AtomicOp::Update(BinOp::FAdd) => "add.f",
        _ => return None,
    })
}

impl Emitter<'_> {
    pub(super) fn atomic(
        &mut self,
        inst: &Inst,
        op: AtomicOp,
        ordering: Ordering,
        scope: Scope,
        args: &[Operand],
    ) -> Option<Operand> {
        let ty = stored_type(inst.args.get(1).map_or(inst.ty, |&value| self.f.ty(value)));
        let values: Vec<_> = args[1..].iter().map(|&arg| self.w.reinterpret(arg, ty)).collect();
        let space = self.f.ty(inst.args[0]).space().expect("the address is a pointer");
        let scope = if space == Space::Local { scope.min(Scope::Group) } else { scope };
        let atomic = Atomic { op, ordering, scope, ty, address: args[0], values: &values };
        let old = self.update_in(space, atomic);
        (op != AtomicOp::Store).then(|| self.w.reinterpret(old, lower_type(inst.ty)))
    }

    pub(super) fn fence(&mut self, ordering: Ordering, scope: Scope) {
        if ordering != Ordering::Relaxed {
            self.w.effect(format_args!("fence {} {}", scope_name(scope), ordering_name(ordering)));
        }
    }

    /// The hardware has no atomics on private memory, and none are needed there.
    fn update_in(&mut self, space: Space, atomic: Atomic) -> Operand {
        if space == Space::Private {
            return self.plain_update(atomic);
        }
        if space != Space::Generic || self.f.slots.is_empty() {
            return self.fenced_update(atomic);
        }
        let is_private = self.in_space(Space::Private, atomic.address);
        self.rarely(is_private, atomic, Self::plain_update, Self::fenced_update)
    }

    fn plain_update(&mut self, Atomic { op, ty, address, values, .. }: Atomic) -> Operand {
        self.w.plain_update(op, ty, address, values)
    }

    /// LLVM drops the ordering of most updates, so all are relaxed and stand between fences.
    fn fenced_update(&mut self, atomic: Atomic) -> Operand {
        let (before, after) = match (atomic.ordering, atomic.op) {
            (Ordering::Sequential, AtomicOp::Store) => (Ordering::Sequential, Ordering::Relaxed),
            (Ordering::Sequential, _) => (Ordering::Sequential, Ordering::Acquire),
            (Ordering::AcquireRelease, _) => (Ordering::Release, Ordering::Acquire),
            (Ordering::Release, _) => (Ordering::Release, Ordering::Relaxed),
            (ordering, _) => (Ordering::Relaxed, ordering),
        };
        self.fence(before, atomic.scope);
        let old = match (atomic.op, atomic.ty) {
            (AtomicOp::Update(BinOp::FAdd), ty) if ty == lower_type(Type::F32) => {
                self.once_per_item(ty, |this| this.add_single(atomic))
            }
            (AtomicOp::Store, _) => self.relaxed_update(atomic),
            (_, ty) => self.once_per_item(ty, |this| this.relaxed_update(atomic)),
        };
        self.fence(after, atomic.scope);
        old
    }

    /// The instruction flushes denormals. That changes no sum whose term is at least 2⁻¹⁰⁰.
    fn add_single(&mut self, atomic: Atomic) -> Operand {
        let magnitude = self.w.call(atomic.ty, "fabs", &[atomic.values[0]]);
        let is_tiny = self.w.compare("fcmp olt", magnitude, atomic.ty.float(2f64.powi(-100)));
        self.rarely(is_tiny, atomic, Self::update_by_exchange, Self::relaxed_update)
    }

    /// Does an atomic operation in one of two ways.
    fn rarely(
        &mut self,
        condition: Operand,
        atomic: Atomic,
        then: Lowering<Self>,
        otherwise: Lowering<Self>,
    ) -> Operand {
        let (rare, usual) = (self.w.add_block(&[]), self.w.add_block(&[]));
        let join = self.w.add_block(&[atomic.ty]);
        self.w.biased_branch(condition, (rare, &[]), (usual, &[]), Some(false));
        for (block, way) in [(rare, then), (usual, otherwise)] {
            self.w.switch_to(block);
            let old = way(self, atomic);
            self.w.jump(join, &[old]);
        }
        self.w.switch_to(join)[0]
    }

    fn relaxed_update(&mut self, atomic: Atomic) -> Operand {
        let Atomic { op, scope, ty, address, values, .. } = atomic;
        match (op, ptx_update_name(op)) {
            (AtomicOp::Update(_), None) => self.update_by_exchange(atomic),
            (_, Some(name)) if scope == Scope::System && ty.elem_bytes() >= 4 => {
                self.system_update(atomic, name)
            }
            _ => {
                let order = format!("{} monotonic", scope_name(scope));
                self.w.atomic(op, ty, address, values, &order, "monotonic").unwrap_or(ty.undef())
            }
        }
    }

    /// LLVM's loop would write even a value that changes nothing, so that each of many threads
    /// would try again for each of the others.
    fn update_by_exchange(&mut self, atomic: Atomic) -> Operand {
        let (ty, int) = (atomic.ty, atomic.ty.to_int());
        let first = self.relaxed_update(Atomic { op: AtomicOp::Load, ty: int, ..atomic });
        let (test, swap, done) =
            (self.w.add_block(&[int]), self.w.add_block(&[]), self.w.add_block(&[]));
        self.w.jump(test, &[first]);
        let seen = self.w.switch_to(test)[0];
        let old = self.w.reinterpret(seen, ty);
        let new = match atomic.op {
            AtomicOp::Update(BinOp::FMin) => {
                self.w.call(ty, "minimumnum", &[old, atomic.values[0]])
            }
            AtomicOp::Update(BinOp::FMax) => {
                self.w.call(ty, "maximumnum", &[old, atomic.values[0]])
            }
            _ => self.w.binary("fadd", old, atomic.values[0]),
        };
        let new = self.w.reinterpret(new, int);
        let stays = self.w.compare("icmp eq", new, seen);
        self.w.branch(stays, (done, &[]), (swap, &[]));
        self.w.switch_to(swap);
        let exchange =
            Atomic { op: AtomicOp::CompareExchange, ty: int, values: &[seen, new], ..atomic };
        let found = self.relaxed_update(exchange);
        let was_swapped = self.w.compare("icmp eq", found, seen);
        self.w.branch(was_swapped, (done, &[]), (test, &[found]));
        self.w.switch_to(done);
        old
    }

    /// LLVM would give these the device's scope.
    fn system_update(
        &mut self,
        Atomic { op, ty, address, values, .. }: Atomic,
        name: &str,
    ) -> Operand {
        let bits = ty.elem_bits();
        let (address, mut value) =
            (self.w.cast("addrspacecast", address, Ty::PTR), self.int(values[0], bits));
        if op == AtomicOp::Update(BinOp::Sub) {
            value = self.w.binary("sub", value.ty.constant(0), value);
        }
        let class = if bits == 64 { 'l' } else { 'r' };
        let code = format!(
            r#""atom.relaxed.sys.{name}{bits} $0, [$1], $2;", "={class},l,{class},~{{memory}}""#
        );
        let old = self.w.value(
            value.ty,
            format_args!("call {} asm sideeffect {code}({address}, {value})", value.ty),
        );
        self.typed(old, ty)
    }
}
