//! A program as one module, from which kernels are optimised as they are needed.

use crate::{limits, log, timed};
use zeolite_abi::{Program, Target, Variant};
use zeolite_ir::{FuncData, Function, Global, Kernel, Linkage, Module};
use zeolite_passes::{self as passes, Context, Inliner, observe};

pub struct Linked {
    pub target: Target,
    /// Never changes, so every job for the program sees the same table of variables.
    pub module: Module,
    /// The symbols that are used and not defined.
    pub imports: Vec<String>,
    inliner: Inliner,
    group_scratch: Global,
}

impl Linked {
    pub fn new(program: &Program) -> Result<Self, String> {
        let read = |(index, unit): (u32, &zeolite_abi::Unit)| {
            let mut options = zeolite_spirv::Options::parse(&unit.options);
            options.alone = program.units.len() == 1;
            zeolite_spirv::read(unit, index, &options).map_err(|error| match program.units.len() {
                1 => log(error),
                count => log(format_args!("module {} of {count}: {error}", index + 1)),
            })
        };
        let units = timed("reading", "the program", || {
            (0..).zip(&program.units).map(read).collect::<Result<_, _>>()
        })?;
        let mut module = passes::link(units).map_err(log)?;
        zeolite_math::provide(&mut module, program.target);
        let group_scratch = passes::add_group_scratch(&mut module, program.target);
        for kernel in &module.kernels {
            limits::check_signature(&kernel.signature, program.target)
                .map_err(|why| in_kernel(kernel, why))?;
        }
        Ok(Self {
            target: program.target,
            imports: passes::undefined_imports(&module),
            inliner: Inliner::new(&module).map_err(log)?,
            module,
            group_scratch,
        })
    }

    /// The body that a back end gets for `module.kernels[index]`.
    pub fn optimize(&mut self, index: usize, variant: Variant) -> Result<Function, String> {
        let kernel = self.module.kernels.get(index);
        let kernel =
            kernel.ok_or_else(|| log(format_args!("the program has no kernel {index}")))?;
        if !self.imports.is_empty() {
            return Err(log(format_args!("undefined symbols: {}", self.imports.join(", "))));
        }
        let name = &kernel.signature.name;
        let body = timed("inlining", name, || self.inliner.flatten(&self.module, kernel.function));
        let mut body = body.map_err(|why| in_kernel(kernel, why))?;
        observe("inline", &body, &self.module);
        let context = Context {
            group_scratch: Some(self.group_scratch),
            observer: Some(observe),
            ..Context::new(&kernel.signature, self.target, variant)
        };
        timed("optimising", name, || passes::optimize(&mut body, &self.module, &context));
        limits::check_memory(&body, &self.module).map_err(|why| in_kernel(kernel, why))?;
        Ok(body)
    }

    /// The variables, and the kernels as back ends get them.
    pub fn optimized_module(&mut self) -> Result<Module, String> {
        let mut optimized = Module { globals: self.module.globals.clone(), ..Module::default() };
        for index in 0..self.module.kernels.len() {
            let body = self.optimize(index, Variant::default())?;
            let signature = self.module.kernels[index].signature.clone();
            let data = FuncData { name: signature.name.clone(), linkage: Linkage::Internal, body };
            optimized.kernels.push(Kernel { signature, function: optimized.functions.push(data) });
        }
        Ok(optimized)
    }
}

pub(crate) fn in_kernel(kernel: &Kernel, why: impl std::fmt::Display) -> String {
    log(format_args!("kernel `{}`: {why}", kernel.signature.name))
}
