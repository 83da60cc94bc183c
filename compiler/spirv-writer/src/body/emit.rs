//! Writes SPIR-V instructions, and the branches and loops that stand for one of LLVM's.

use super::Body;
use crate::module::{Id, OPENCL_STD, Words};
use crate::types::{Operand, Operands, Type};
use spirv::{Decoration, Op, OpenclStd100Op as Std, StorageClass};

impl Body<'_, '_> {
    /// Writes an instruction that has no result.
    pub fn statement(&mut self, op: Op, operands: &[u32]) {
        self.mark_line();
        self.code.put(op, &[operands]);
    }

    pub fn emit(&mut self, op: Op, ty: Type, operands: &[u32]) -> Operand {
        self.mark_line();
        let (type_id, id) = (self.module().value_type_id(ty), self.module().new_id());
        self.code.put(op, &[&[type_id, id], operands]);
        Operand { id, ty }
    }

    pub(super) fn mark_line(&mut self) {
        if let Some((file, line)) = self.writer.position
            && self.line.replace((file, line)).is_none_or(|(old_file, old_line)| {
                old_line != line || !std::ptr::eq(old_file, file)
            })
        {
            let writer = &mut *self.writer;
            let name = || writer.module.file(&String::from_utf8_lossy(file));
            let file = *writer.files.entry(file).or_insert_with(name);
            self.code.put(Op::Line, &[&[file, line, 0]]);
        }
    }

    /// An instruction of `OpenCL.std`, with literal numbers after its operands.
    pub fn std_with(&mut self, op: Std, ty: Type, args: &[Operand], literals: &[u32]) -> Operand {
        let ids = args.iter().map(|arg| arg.id).chain(literals.iter().copied());
        let words: Words = [OPENCL_STD, op as u32].into_iter().chain(ids).collect();
        self.emit(Op::ExtInst, ty, &words)
    }

    /// One whose result has the type of its first operand.
    pub fn std(&mut self, op: Std, args: &[Operand]) -> Operand {
        self.std_with(op, args[0].ty, args, &[])
    }

    pub fn unary(&mut self, op: Op, x: Operand) -> Operand {
        self.emit(op, x.ty, &[x.id])
    }

    pub fn binary(&mut self, op: Op, a: Operand, b: Operand) -> Operand {
        self.emit(op, a.ty, &[a.id, b.id])
    }

    pub fn binary_imm(&mut self, op: Op, a: Operand, bits: u64) -> Operand {
        let b = self.number(a.ty, bits);
        self.binary(op, a, b)
    }

    pub fn test(&mut self, op: Op, a: Operand, b: Operand) -> Operand {
        self.emit(op, a.ty.to_bool(), &[a.id, b.id])
    }

    pub fn test_imm(&mut self, op: Op, a: Operand, bits: u64) -> Operand {
        let b = self.number(a.ty, bits);
        self.test(op, a, b)
    }

    pub fn number(&mut self, ty: Type, bits: u64) -> Operand {
        self.module().number(ty, bits)
    }

    pub fn word(&mut self, number: u32) -> Id {
        self.number(Type::I32, number.into()).id
    }

    /// Repeats a scalar, and leaves a vector as it is.
    pub fn splat(&mut self, x: Operand, lanes: u32) -> Operand {
        if x.ty.lanes() >= lanes {
            return x;
        }
        self.emit(Op::CompositeConstruct, x.ty.with_lanes(lanes), &[x.id; 16][..lanes as usize])
    }

    pub fn lane(&mut self, x: Operand, lane: u32) -> Operand {
        match x.ty.lanes() {
            1 => x,
            _ => self.emit(Op::CompositeExtract, x.ty.element(), &[x.id, lane]),
        }
    }

    pub fn choose(&mut self, condition: Operand, if_true: Operand, if_false: Operand) -> Operand {
        if let Type::Declared(_) = if_true.ty {
            // `OpSelect` takes no images, samplers or events.
            let [a, b] = [if_true, if_false].map(|x| Operands::from_slice(&[x]));
            return self.if_else(condition, |_| a, |_| b)[0];
        }
        let condition = self.splat(condition, if_true.ty.lanes());
        let if_false = self.reinterpret(if_false, if_true.ty);
        self.emit(Op::Select, if_true.ty, &[condition.id, if_true.id, if_false.id])
    }

    /// `bits` where a truth holds, and zero elsewhere.
    pub fn truth_as(&mut self, truth: Operand, ty: Type, bits: u64) -> Operand {
        let (set, clear) = (self.number(ty, bits), self.number(ty, 0));
        self.choose(truth, set, clear)
    }

    /// Widens or narrows integers of a usual width.
    pub fn resize(&mut self, x: Operand, bits: u32, signed: bool) -> Operand {
        let op = if signed && bits > x.ty.bits() { Op::SConvert } else { Op::UConvert };
        let ty = Type::int(bits).with_lanes(x.ty.lanes());
        if ty == x.ty { x } else { self.emit(op, ty, &[x.id]) }
    }

    /// The same bits, or the same address, as another type.
    pub fn reinterpret(&mut self, x: Operand, ty: Type) -> Operand {
        use StorageClass::{Generic, UniformConstant};
        let op = match (x.ty, ty) {
            _ if x.ty == ty => return x,
            (Type::Pointer(from, pointee), Type::Pointer(to, _)) if from != to => {
                let (op, next) = match (from, to) {
                    (UniformConstant, _) | (_, UniformConstant) => (Op::ConvertPtrToU, Type::I64),
                    (Generic, _) => (Op::GenericCastToPtr, Type::Pointer(to, pointee)),
                    _ => (Op::PtrCastToGeneric, Type::Pointer(Generic, pointee)),
                };
                let nearer = self.emit(op, next, &[x.id]);
                return self.reinterpret(nearer, ty);
            }
            (Type::Pointer(..), Type::I64) => Op::ConvertPtrToU,
            (Type::I64, Type::Pointer(..)) => Op::ConvertUToPtr,
            _ => Op::Bitcast,
        };
        self.emit(op, ty, &[x.id])
    }

    /// The same address, as that of a `pointee`.
    pub fn point_to(&mut self, pointer: Operand, pointee: Type) -> Operand {
        let storage = pointer.ty.storage().unwrap_or(StorageClass::Generic);
        let ty = self.module().pointer_to(storage, pointee);
        self.reinterpret(pointer, ty)
    }

    pub(super) fn private_variable(&mut self, ty: Type, align: u32) -> Operand {
        let module = &mut self.writer.module;
        let ty = module.pointer_to(StorageClass::Function, ty);
        let (type_id, id) = (module.type_id(ty), module.new_id());
        self.variables.put(Op::Variable, &[&[type_id, id, StorageClass::Function as u32]]);
        if align > 1 {
            module.decorate(id, Decoration::Alignment, &[align]);
        }
        Operand { id, ty }
    }

    pub(super) fn start_block(&mut self, label: Id) {
        self.code.put(Op::Label, &[&[label]]);
        (self.label, self.line) = (label, None);
    }

    pub(super) fn new_labels<const N: usize>(&mut self) -> [Id; N] {
        [(); N].map(|()| self.module().new_id())
    }

    /// Each side gives values of the same types, which the result joins.
    pub fn if_else(
        &mut self,
        condition: Operand,
        if_true: impl FnOnce(&mut Self) -> Operands,
        if_false: impl FnOnce(&mut Self) -> Operands,
    ) -> Operands {
        let [first, second, join] = self.new_labels();
        self.statement(Op::BranchConditional, &[condition.id, first, second]);
        self.start_block(first);
        let (a, from_a) = (if_true(self), self.label);
        self.statement(Op::Branch, &[join]);
        self.start_block(second);
        let (b, from_b) = (if_false(self), self.label);
        self.statement(Op::Branch, &[join]);
        self.start_block(join);
        let phi = |(a, b): (Operand, Operand)| self.phi(a.ty, &[a.id, from_a, b.id, from_b]);
        a.into_iter().zip(b).map(phi).collect()
    }

    pub fn when(&mut self, condition: Operand, write: impl FnOnce(&mut Self)) {
        let write = |body: &mut Self| {
            write(body);
            Operands::new()
        };
        self.if_else(condition, write, |_| Operands::new());
    }

    fn phi(&mut self, ty: Type, incoming: &[Id]) -> Operand {
        let (type_id, id) = (self.module().type_id(ty), self.module().new_id());
        self.code.put(Op::Phi, &[&[type_id, id], incoming]);
        Operand { id, ty }
    }

    /// `round` gives the next state, and whether to go on. Returns the last state.
    pub fn do_while(
        &mut self,
        initial: &[Operand],
        round: impl FnOnce(&mut Self, &[Operand]) -> (Operands, Operand),
    ) -> Operands {
        let ([header, exit], before) = (self.new_labels(), self.label);
        self.statement(Op::Branch, &[header]);
        self.start_block(header);
        let (state, ends): (Operands, Vec<usize>) = (initial.iter())
            .map(|first| (self.phi(first.ty, &[first.id, before, 0, 0]), self.code.0.len()))
            .unzip();
        let (next, again) = round(self, &state);
        for (value, end) in next.iter().zip(ends) {
            self.code.0[end - 2..end].copy_from_slice(&[value.id, self.label]);
        }
        self.statement(Op::BranchConditional, &[again.id, header, exit]);
        self.start_block(exit);
        next
    }
}
