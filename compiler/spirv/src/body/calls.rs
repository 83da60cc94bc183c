//! Calls to the module's functions and to the kernel library.

use super::{Body, Expression, Rule};
use crate::binary::Id;
use crate::error::{Result, refuse};
use smallvec::SmallVec;
use spirv::Op;
use zeolite_ir::{Access, Func, FuncData, Type, Value, Values};

pub fn rule(op: Op) -> Option<Rule> {
    Some(match op {
        Op::FunctionCall => |t, e| t.call_instruction(e),
        Op::FunctionPointerCallINTEL => |t, e| t.indirect_call(e),
        Op::ExtInst => |t, e| t.opencl_std(e),
        _ => return None,
    })
}

/// A type as the kernel library's names spell it.
pub fn type_name(ty: Type) -> String {
    format!("{}{}", if ty.is_float() { 'f' } else { 'i' }, ty.bits())
}

impl Body<'_, '_> {
    fn call_instruction(&mut self, e: &Expression) -> Result<Values> {
        let callee = e.arg(0)?;
        let e = Expression { args: e.args.skip(1), ty: e.ty.clone(), ..*e };
        if let Some(lanes) = self.intrinsic(callee, &e)? {
            return Ok(lanes);
        }
        let result = self.reader.ty(self.reader.index.function(callee)?.result_type)?;
        if (result.in_memory, result.size) != (e.ty.in_memory, e.ty.size) {
            refuse!(Invalid, "the result type is not the function's");
        }
        self.call(callee, e.args.0)
    }

    /// The dispatcher copies by-value arguments, as each callee declares them. So the call's own
    /// `ArgumentAttributeINTEL`, which older producers leave out, is not needed.
    fn indirect_call(&mut self, e: &Expression) -> Result<Values> {
        self.reader.calls_indirectly = true;
        let pointer = self.pointer(e.arg(0)?)?;
        let mut args = vec![self.coerce(pointer, Type::I64)?];
        for &arg in e.args.skip(1).0 {
            let operand = self.operand(arg)?;
            args.extend(self.fit(operand.lanes, &operand.ty)?);
        }
        let result_address = e.ty.in_memory.then(|| self.b.f.add_slot(e.ty.size, e.ty.align));
        args.extend(result_address);
        let params: Vec<Type> = args.iter().map(|&arg| self.b.ty(arg)).collect();
        let types: Vec<Type> = e.ty.types().filter(|_| !e.ty.in_memory).collect();
        let name = FuncData::dispatcher_name(&params, &types);
        let mut results = self.call_library(&name, &args, &types)?;
        results.extend(result_address);
        Ok(results)
    }

    /// Whether the parameter is a by-value one that its function may change.
    pub(super) fn is_own_copy(&self, parameter: Id) -> bool {
        let decorations = self.reader.index.decorations(parameter);
        decorations.by_value && !decorations.no_write
    }

    /// A callee that only reads its parameter may still change the original through another pointer,
    /// unless that is itself a by-value parameter that nothing writes.
    fn needs_copy(&mut self, parameter: Id, arg: Id) -> bool {
        let [taken, given] = [parameter, arg].map(|id| self.reader.index.decorations(id));
        let stays_as_it_is = taken.no_write && given.by_value && given.no_write;
        taken.by_value && !stays_as_it_is && !self.take_spare_copy(arg)
    }

    fn call(&mut self, callee: Id, args: &[Id]) -> Result<Values> {
        let source = self.reader.index.function(callee)?;
        if args.len() != source.parameters.len() {
            let name = self.reader.index.describe(callee);
            refuse!(Invalid, "{name} takes {} arguments", source.parameters.len());
        }
        let mut lanes = Values::new();
        for (parameter, &arg) in source.parameters.iter().zip(args) {
            let ty = self.reader.ty(parameter.ty)?;
            if self.needs_copy(parameter.id, arg) {
                let (original, pointee) = (self.pointer(arg)?, self.reader.pointee(&ty)?);
                let align = self.reader.align_of(parameter.id, &pointee)?;
                let copy = self.private_copy(original, pointee.size, align, Access::aligned(1));
                lanes.push(self.coerce(copy, ty.scalar()?)?);
            } else {
                lanes.extend(self.operand_as(arg, &ty)?);
            }
        }
        let (func, result) = (self.reader.function(callee)?, self.reader.ty(source.result_type)?);
        let result_address = result.in_memory.then(|| self.b.f.add_slot(result.size, result.align));
        lanes.extend(result_address);
        let mut results = self.call_function(func, &lanes);
        results.extend(result_address);
        Ok(results)
    }

    fn take_spare_copy(&mut self, id: Id) -> bool {
        let position = self.spare_copies.iter().position(|&spare| spare == id);
        position.map(|position| self.spare_copies.swap_remove(position)).is_some()
    }

    /// Calls a function that has been declared, with arguments of its types.
    pub(super) fn call_function(&mut self, func: Func, args: &[Value]) -> Values {
        self.b.call(func, args, &self.reader.module.functions[func].body.results)
    }

    pub(super) fn call_library(
        &mut self,
        name: &str,
        args: &[Value],
        results: &[Type],
    ) -> Result<Values> {
        let params: SmallVec<[Type; 8]> = args.iter().map(|&arg| self.b.ty(arg)).collect();
        let func = self.reader.library(name, &params, results)?;
        Ok(self.b.call(func, args, results))
    }
}
