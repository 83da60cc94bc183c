//! Accesses that are simplified one by one, with no alias analysis.

use super::Simplifier;
use crate::edit::split_displacement;

use zeolite_ir::*;

impl Simplifier<'_> {
    pub(super) fn strip_generic_casts(&self, op: Op, args: &mut [Value]) {
        let addresses = match op {
            Op::Load(_) | Op::Store(_) | Op::Fill(_) | Op::Atomic(..) => 1,
            Op::Copy(_) => 2,
            _ => 0,
        };
        for address in &mut args[..addresses] {
            let is_writable = |&p: &Value| self.ty(p) != Type::Ptr(Space::Constant);
            let specific = self.as_generic_cast(*address);
            *address = specific
                .filter(|p| matches!(op, Op::Load(_)) || is_writable(p))
                .unwrap_or(*address);
        }
    }

    pub(super) fn does_nothing(&self, op: Op, args: &[Value]) -> bool {
        match (op, args) {
            (Op::Store(access) | Op::Fill(access), &[_, value, ..])
                if self.f.op(value) == Op::Undef =>
            {
                !access.volatile
            }
            (Op::KeepAlive, &[value]) => !matches!(self.f.op(value), Op::Load(_)),
            (Op::Copy(access), &[to, from, _]) if to == from => !access.volatile,
            (Op::Copy(_) | Op::Fill(_), &[.., size]) => self.f.as_const(size) == Some(0),
            _ => false,
        }
    }

    /// A generic pointer that is made from an integer in the arguments.
    pub(super) fn pointer_from_host(&mut self, ty: Type, bits: Value) -> Option<Value> {
        let (Op::Load(_), &[address]) = self.f.view(bits) else { return None };
        if (ty, self.ty(address)) != (Type::Ptr(Space::Generic), Type::Ptr(Space::Argument)) {
            return None;
        }
        let global = self.cast(CastOp::Bits, Type::Ptr(Space::Global), bits);
        Some(self.cast(CastOp::Space, ty, global))
    }

    pub(super) fn never_changes(&self, address: Value) -> bool {
        self.ty(address).space().is_some_and(Space::is_read_only)
            || self.as_table(address).is_some()
    }

    /// An immutable variable and an offset in it.
    fn as_table(&self, address: Value) -> Option<(&GlobalData, u64)> {
        let (base, offset) = split_displacement(self.f, address);
        let Op::Global(global) = self.f.op(self.as_cast(CastOp::Space, base).unwrap_or(base))
        else {
            return None;
        };
        let data = &self.module.globals[global];
        let is_known =
            data.immutable && data.linkage != Linkage::Import && data.space != Space::Local;
        is_known.then_some((data, u64::try_from(offset).ok()?))
    }

    /// A copy from zeros, which is how some producers write `memset`.
    pub(super) fn copy_as_fill(&mut self, op: Op, args: &mut [Value]) -> Op {
        let is_blank = |(data, _): (&GlobalData, u64)| {
            data.relocations.is_empty() && data.initial.iter().all(|&byte| byte == 0)
        };
        match op {
            Op::Copy(access) if self.as_table(args[1]).is_some_and(is_blank) => {
                args[1] = self.constant(Type::I8, 0);
                Op::Fill(access)
            }
            _ => op,
        }
    }

    pub(super) fn simplify_constant_load(
        &mut self,
        access: Access,
        ty: Type,
        address: Value,
    ) -> Option<Value> {
        // The host can pass no address but a global one.
        if (ty, self.ty(address)) == (Type::Ptr(Space::Generic), Type::Ptr(Space::Argument)) {
            let global = self.emit(Op::Load(access), Type::Ptr(Space::Global), &[address]);
            return Some(self.cast(CastOp::Space, ty, global));
        }
        self.known_argument(ty, address).or_else(|| self.fold_load(ty, address))
    }

    fn known_argument(&mut self, ty: Type, address: Value) -> Option<Value> {
        if let Some(word) = self.config.descriptor_word(self.f, address) {
            return (ty.bytes() == 4).then(|| self.constant(ty, word.into()));
        }
        let offset = self.config.argument_offset(self.f, address).filter(|_| ty.is_int())?;
        let value = self.config.known.value_at(offset, ty.bytes())?;
        Some(self.constant(ty, value))
    }

    fn fold_load(&mut self, ty: Type, address: Value) -> Option<Value> {
        let size = u64::from(ty.bytes());
        let (data, offset) =
            self.as_table(address).filter(|(data, offset)| offset + size <= data.size)?;
        let overlaps = |&&(at, ..): &&(u64, Global, i64)| at < offset + size && offset < at + 8;
        let Some(&(at, target, addend)) = data.relocations.iter().find(overlaps) else {
            let byte = |at: u64| u64::from(data.initial.get(at as usize).copied().unwrap_or(0));
            let bits = (offset..offset + size).rev().fold(0, |bits, at| bits << 8 | byte(at));
            return Some(self.constant(ty, bits));
        };
        let own_type = Type::Ptr(self.module.globals[target].space);
        if at != offset || ty != own_type {
            return None;
        }
        let variable = self.f.leaf(Op::Global(target), own_type);
        Some(self.displace(variable, addend))
    }
}
