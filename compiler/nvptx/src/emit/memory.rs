//! Addresses, loads and stores.

use super::{Emitter, Role, lower_type};
use zeolite_ir::*;
use zeolite_llvm::{Operand, Ty};

/// Local pointers take 32 bits in registers, and 64 in memory as all others do.
pub fn stored_type(ty: Type) -> Ty {
    if ty == Type::Ptr(Space::Local) { Ty::I64 } else { lower_type(ty) }
}

impl Emitter<'_> {
    pub(super) fn dynamic_local(&mut self, offset: u64) -> Operand {
        self.symbol("dynamic", offset)
    }

    fn symbol(&mut self, name: impl std::fmt::Display, offset: u64) -> Operand {
        let ty = lower_type(Type::Ptr(Space::Local));
        self.w.value(ty, format_args!("getelementptr i8, {ty} @{name}, i64 {offset}"))
    }

    pub(super) fn variable(&mut self, global: Global) -> Operand {
        match self.locals.offsets.get(&global) {
            Some(_) if self.locals.are_static() => return self.symbol(global, 0),
            Some(&offset) => return self.dynamic_local(offset),
            None => {}
        }
        let index = self.input.module.variables().take_while(|&other| other != global).count();
        let ty = lower_type(Type::Ptr(Space::Global));
        let table = self.variable_table(ty);
        let entry = self.w.index(table, Ty::I64.constant(index as u64), 8);
        let address = self.w.load(ty, entry, 8);
        self.w.attach("!invariant.load !{}");
        address
    }

    /// Whether a pointer is known to point into some object.
    fn is_never_null(&self, pointer: Value) -> bool {
        let origin = self.f.pointer_root(pointer);
        let is_local_argument = self.role == Role::Kernel
            && self.f.params().contains(&origin)
            && self.f.ty(origin) == Type::Ptr(Space::Local);
        is_local_argument || matches!(self.f.op(origin), Op::Global(_))
    }

    /// The hardware adds the start of the shared window even to null.
    pub(super) fn cast_space(&mut self, value: Value, pointer: Operand, to: Ty) -> Operand {
        let cast = self.w.cast("addrspacecast", pointer, to);
        let local = lower_type(Type::Ptr(Space::Local));
        if ![pointer.ty, to].contains(&local) || self.is_never_null(value) {
            return cast;
        }
        let is_null = self.w.compare("icmp eq", pointer, pointer.ty.constant(0));
        self.w.select(is_null, to.constant(0), cast)
    }

    pub(super) fn in_space(&mut self, space: Space, pointer: Operand) -> Operand {
        let test = match space {
            Space::Private => "nvvm.isspacep.local",
            Space::Local => "nvvm.isspacep.shared",
            _ => "nvvm.isspacep.global",
        };
        self.w.call(Ty::BOOL, test, &[pointer])
    }

    pub(super) fn load(&mut self, inst: &Inst, access: Access, address: Operand) -> Operand {
        let (ty, align) = (stored_type(inst.ty), access.align);
        let volatile = if access.volatile { "volatile" } else { "" };
        let value =
            self.w.value(ty, format_args!("load {volatile} {ty}, {address}, align {align}"));
        if self.f.ty(inst.args[0]) == Type::Ptr(Space::Constant) && !access.volatile {
            self.w.attach("!invariant.load !{}");
        }
        self.w.reinterpret(value, lower_type(inst.ty))
    }

    pub(super) fn store(&mut self, inst: &Inst, access: Access, args: &[Operand]) {
        let (address, align) = (args[0], access.align);
        let value = self.w.reinterpret(args[1], stored_type(self.f.ty(inst.args[1])));
        let volatile = if access.volatile { "volatile" } else { "" };
        self.w.effect(format_args!("store {volatile} {value}, {address}, align {align}"));
    }
}
