//! A program as one module, from which kernels are optimised as they are needed.

use crate::{Error, limits, timed};
use zeolite_abi::{Program, Target, Variant};
use zeolite_ir::{FuncData, Function, Global, Kernel, Linkage, Module};
use zeolite_passes::{self as passes, Inliner, PassConfig, observe};

pub struct Linked {
    pub target: Target,
    /// Never changes, so every job for the program sees the same table of variables.
    pub module: Module,
    /// The symbols that are used and not defined.
    pub imports: Vec<String>,
    pub calls_indirectly: bool,
    inliner: Inliner,
    group_scratch: Global,
}

impl Linked {
    pub fn new(program: &Program) -> Result<Self, Error> {
        let read = |(index, unit): (u32, &zeolite_abi::Unit)| {
            let mut options = zeolite_spirv::Options::parse(&unit.options);
            options.alone = program.units.len() == 1;
            zeolite_spirv::read(unit, index, &options).map_err(|error| match program.units.len() {
                1 => Error::Read(error),
                count => Error::ReadOneOf { number: index + 1, count, error },
            })
        };
        let units = timed("reading", "the program", || {
            (0..).zip(&program.units).map(read).collect::<Result<_, _>>()
        })?;
        let mut module = passes::link(units)?;
        zeolite_math::provide(&mut module, program.target);
        let calls_indirectly = passes::define_indirect_calls(&mut module)?;
        let group_scratch = passes::add_group_scratch(&mut module, program.target);
        for kernel in &module.kernels {
            limits::check_signature(&kernel.signature, program.target)
                .map_err(|why| Error::in_kernel(kernel, why))?;
        }
        Ok(Self {
            target: program.target,
            imports: passes::undefined_imports(&module),
            calls_indirectly,
            inliner: Inliner::new(&module)?,
            module,
            group_scratch,
        })
    }

    /// The body that a back end gets for `module.kernels[index]`.
    pub fn optimize(&mut self, index: usize, variant: Variant) -> Result<Function, Error> {
        let kernel = self.module.kernels.get(index);
        let kernel = kernel.ok_or(Error::NoSuchKernel(index))?;
        if !self.imports.is_empty() {
            return Err(Error::Undefined(self.imports.clone()));
        }
        let name = &kernel.signature.name;
        let body = timed("inlining", name, || self.inliner.flatten(&self.module, kernel.function));
        let mut body = body.map_err(|why| Error::in_kernel(kernel, why))?;
        observe("inline", &body, &self.module);
        let config = PassConfig {
            group_scratch: Some(self.group_scratch),
            observer: Some(observe),
            ..PassConfig::new(&kernel.signature, self.target, variant)
        };
        timed("optimising", name, || passes::optimize(&mut body, &self.module, &config));
        limits::check_memory(&body, &self.module).map_err(|why| Error::in_kernel(kernel, why))?;
        Ok(body)
    }

    /// The variables, and the kernels as back ends get them.
    pub fn optimized_module(&mut self) -> Result<Module, Error> {
        let mut optimized = Module { globals: self.module.globals.clone(), ..Module::default() };
        for index in 0..self.module.kernels.len() {
            let body = self.optimize(index, Variant::default())?;
            let signature = self.module.kernels[index].signature.clone();
            let data = FuncData::new(signature.name.clone(), Linkage::Internal, body);
            optimized.kernels.push(Kernel { signature, function: optimized.functions.push(data) });
        }
        Ok(optimized)
    }
}
