//! Device functions, and the calls to them.

use super::{Emitter, Role, lower_type};
use crate::KernelInput;
use crate::locals::Locals;
use zeolite_ir::*;
use zeolite_llvm::{Ty, result_type};
use zeolite_passes::{OptimizedKernel, symbol};

fn result_types(f: &Function) -> Vec<Ty> {
    f.results.iter().copied().map(lower_type).collect()
}

pub fn callee(input: KernelInput, kernel: &OptimizedKernel, func: Func, locals: &Locals) -> String {
    let FuncData { name, body: f, .. } = &kernel.functions[func];
    let mut emitter = Emitter::new(input, kernel, f, locals, Role::Callee);
    let mut params = Vec::new();
    for &param in f.params() {
        let register = emitter.w.register(lower_type(f.ty(param)));
        emitter.operands[param] = Some(register);
        params.push(register.to_string());
    }
    params.push(emitter.last_param.to_string());
    emitter.blocks();
    format!(
        "define internal {} @{}({}) noinline nounwind convergent \"no-builtins\" {{\n{}}}\n",
        result_type(&result_types(f)),
        symbol(func, name),
        params.join(", "),
        emitter.w.finish(),
    )
}

impl Emitter<'_> {
    pub(super) fn call(&mut self, inst: Value, callee: Func) {
        let FuncData { name, body, .. } = &self.kernel.functions[callee];
        let mut args = self.all(self.f.args(inst));
        args.push(self.unknown_zero());
        let results = self.w.call_function(&symbol(callee, name), &result_types(body), &args);
        self.call_results.insert(inst, results);
    }
}
