//! The library's functions, run by the interpreter.

mod calls;
mod conversions;
mod floats;
mod geometry;
mod integers;
mod names;

use zeolite_abi::{CpuIsa, CpuTarget, CpuVendor, Target};
use zeolite_ir::{EntityRef, Func, FuncData, Function, Linkage, Module, Type};
use zeolite_oracle::Interpreter;

const CPU: Target = Target::Cpu(CpuTarget { isa: CpuIsa::Avx2, vendor: CpuVendor::Other });
const AVX512: Target = Target::Cpu(CpuTarget { isa: CpuIsa::Avx512, vendor: CpuVendor::Intel });

fn import(module: &mut Module, name: &str, params: &[Type], results: &[Type]) -> Func {
    let body = Function::new(params, results);
    module.functions.push(FuncData::new(name.into(), Linkage::Import, body))
}

/// A module with one function of the library.
struct Provided(Module);

impl Provided {
    fn new(target: Target, name: &str, params: &[Type], results: &[Type]) -> Self {
        let mut module = Module::default();
        let function = import(&mut module, name, params, results);
        zeolite_math::provide(&mut module, target);
        assert_eq!(module.functions[function].linkage, Linkage::Internal, "{name} is unknown");
        module.verify().unwrap_or_else(|error| panic!("{name}: {error}"));
        Self(module)
    }

    /// The results for each row of arguments.
    fn run(&self, rows: &[Vec<u64>]) -> Vec<Vec<u64>> {
        let mut interpreter = Interpreter::new(&self.0);
        rows.iter().map(|row| interpreter.call(Func::new(0), row).unwrap()).collect()
    }
}

fn type_name(ty: Type) -> String {
    format!("{}{}", if ty.is_float() { 'f' } else { 'i' }, ty.bits())
}
