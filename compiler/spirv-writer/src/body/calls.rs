//! Calls of the program's own functions, and inline assembly.

use super::Body;
use super::atomics::ALL_BUFFERS;
use crate::mangling::source_name;
use crate::module::Words;
use crate::types::{Operand, Value};
use crate::writer::{MAX_OPERANDS, aliased};
use crate::{Result, refuse};
use spirv::{Op, Scope};
use zeolite_llvm::bitcode::{self as llvm, Opcode, Ordering, ValueKind};

impl<'m> Body<'_, 'm> {
    pub(super) fn call(&mut self, inst: llvm::Value<'m>) -> Result<Value> {
        let mut args: smallvec::SmallVec<[llvm::Value; 8]> = inst.operands().collect();
        let mut callee = args.pop().expect("the callee is the last operand");
        while callee.opcode() == Opcode::AddrSpaceCast {
            callee = callee.operand(0);
        }
        match aliased(callee).kind() {
            ValueKind::Assembly => return self.assembly(inst, callee, &args),
            ValueKind::Function => {}
            _ => return self.indirect_call(inst, callee, &args),
        }
        if let Some(name) = callee.name().strip_prefix("llvm.") {
            return self.intrinsic(inst, name, &args);
        }
        if callee.is_declaration()
            && let Some(result) = self.built_in(inst, callee, &args)?
        {
            return Ok(result);
        }

        let signature = self.writer.function(callee)?;
        let types = aliased(callee).parameters().map(llvm::Value::ty);
        if !types.eq(args.iter().map(|arg| arg.ty())) || signature.source_result != inst.ty() {
            refuse!("the call of '{}' does not match its definition", source_name(callee.name()));
        }
        let mut words = Words::from_slice(&[signature.id]);
        for (&arg, shape) in args.iter().zip(&signature.parameters) {
            let value = self.value(arg)?;
            words.extend(self.conform(&value, shape).leaves().iter().map(|leaf| leaf.id));
        }
        let result = self.emit(Op::FunctionCall, signature.result_type, &words);
        Ok(self.split_result(result, &signature.result))
    }

    fn indirect_call(
        &mut self,
        inst: llvm::Value<'m>,
        pointer: llvm::Value<'m>,
        args: &[llvm::Value<'m>],
    ) -> Result<Value> {
        let mut leaves = Vec::new();
        for &arg in args {
            let (value, shape) = (self.value(arg)?, self.module().shape(arg.ty())?);
            leaves.extend(self.conform(&value, &shape).leaves());
        }
        let shape = self.module().shape(inst.ty())?;
        if leaves.len().max(shape.leaves().len()) > MAX_OPERANDS {
            refuse!("the arguments or the result of a call have over {MAX_OPERANDS} components");
        }
        let result_type = self.module().result_type(&shape);
        let ty = self.module().function_pointer_type(result_type, &leaves);
        let pointer = self.operand(pointer)?;
        let pointer = self.reinterpret(pointer, ty);
        let words: Words = [pointer].iter().chain(&leaves).map(|operand| operand.id).collect();
        let result = self.emit(Op::FunctionPointerCallINTEL, result_type, &words);
        Ok(self.split_result(result, &shape))
    }

    fn split_result(&mut self, result: Operand, shape: &Value) -> Value {
        let mut members = 0..;
        shape.map(&mut |leaf| match leaf.ty == result.ty {
            true => result,
            false => {
                self.emit(Op::CompositeExtract, leaf.ty, &[result.id, members.next().unwrap_or(0)])
            }
        })
    }

    /// Only the empty kind, which programs use to hold the optimiser back.
    fn assembly(
        &mut self,
        inst: llvm::Value<'m>,
        assembly: llvm::Value<'m>,
        args: &[llvm::Value<'m>],
    ) -> Result<Value> {
        let [text, constraints] = assembly.assembly().map(String::from_utf8_lossy);
        if !text.trim().is_empty() {
            refuse!("inline assembly is not supported, unless it is empty");
        }
        if constraints.contains("~{memory}") {
            self.fence(Scope::Invocation, Ordering::AcquireRelease, ALL_BUFFERS);
        }
        // An output is the input that is tied to it, and else undefined.
        let is_result = |constraint: &str| constraint.starts_with('=') && !constraint.contains('*');
        let constraints = constraints.split(',');
        let inputs: Vec<_> =
            constraints.clone().filter(|text| !is_result(text)).zip(args).collect();
        let outputs: Vec<_> = constraints.enumerate().filter(|(_, text)| is_result(text)).collect();
        let mut results = Vec::new();
        for (index, &(number, _)) in (0..).zip(&outputs) {
            let ty = if outputs.len() > 1 { inst.ty().member(index) } else { inst.ty() };
            let tied = inputs.iter().find(|(text, _)| text.parse() == Ok(number));
            results.push(match tied {
                Some(&(_, &input)) if input.ty() == ty => self.value(input)?,
                Some(_) => refuse!("tied operands of inline assembly must have the same type"),
                None => self.module().shape(ty)?.map(&mut |leaf| self.module().undefined(leaf.ty)),
            });
        }
        Ok(if results.len() == 1 { results.remove(0) } else { Value::Parts(results) })
    }
}
