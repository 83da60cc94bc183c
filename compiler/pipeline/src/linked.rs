//! A program as one module, from which kernels are optimised as they are needed.

use crate::{Error, limits, timed};
use zeolite_abi::{Debugging, ImageClass, Program, Target, Variant};
use zeolite_ir::{Global, Kernel, Module};
use zeolite_passes::{self as passes, Inliner, OptimizedKernel, PassConfig, observe};

pub struct Linked {
    pub target: Target,
    /// What the kernel library was made for, and so what every variant assumes.
    pub images: ImageClass,
    /// Never changes, so every job for the program sees the same table of variables.
    pub module: Module,
    /// The symbols that are used and not defined.
    pub imports: Vec<String>,
    pub calls_indirectly: bool,
    inliner: Inliner,
    group_scratch: Global,
}

impl Linked {
    pub fn new(program: &Program, images: ImageClass) -> Result<Self, Error> {
        Self::with_debugging(program, images, Debugging::default())
    }

    /// The module has the same kernels and variables as that of [`Linked::new`].
    pub fn with_debugging(
        program: &Program,
        images: ImageClass,
        debugging: Debugging,
    ) -> Result<Self, Error> {
        let read = |(index, unit): (u32, &zeolite_abi::Unit)| {
            let mut options = zeolite_spirv::Options::parse(&unit.options);
            options.alone = program.units.len() == 1;
            options.positions = debugging != Debugging::default();
            options.for_checks = !debugging.checks.is_empty();
            options.stack_bytes = zeolite_settings::get().stack_bytes(program.target);
            zeolite_spirv::read(unit, index, &options).map_err(|error| match program.units.len() {
                1 => Error::Read(error),
                count => Error::ReadOneOf { number: index + 1, count, error },
            })
        };
        let units = timed("reading", "the program", || {
            (0..).zip(&program.units).map(read).collect::<Result<_, _>>()
        })?;
        let mut module = passes::link(units)?;
        zeolite_math::specialize_calls(&mut module, program.target);
        zeolite_math::provide_for(&mut module, program.target, images);
        let calls_indirectly = passes::define_indirect_calls(&mut module)?;
        passes::lower_recursion(&mut module, zeolite_settings::get().stack_bytes(program.target));
        passes::default_matrix_sub_groups(&mut module, program.target);
        let group_scratch = passes::add_group_scratch(&mut module, program.target);
        for kernel in &module.kernels {
            limits::check_signature(&kernel.signature, program.target)
                .map_err(|why| Error::in_kernel(kernel, why))?;
        }
        Ok(Self {
            target: program.target,
            images,
            imports: passes::undefined_imports(&module),
            calls_indirectly,
            inliner: Inliner::new(&module),
            module,
            group_scratch,
        })
    }

    /// The same program, with other functions and kernels.
    pub(crate) fn with_module(&self, module: Module) -> Self {
        Self { inliner: Inliner::new(&module), module, imports: Vec::new(), ..*self }
    }

    /// What a back end gets for `module.kernels[index]`.
    pub fn optimize(&mut self, index: usize, variant: Variant) -> Result<OptimizedKernel, Error> {
        let kernel = self.module.kernels.get(index);
        let kernel = kernel.ok_or(Error::NoSuchKernel(index))?;
        if !self.imports.is_empty() {
            return Err(Error::Undefined(self.imports.clone()));
        }
        let signature = crate::row_sub_groups::signature_for(&kernel.signature, variant);
        let config = PassConfig {
            group_scratch: Some(self.group_scratch),
            observer: Some(observe),
            ..PassConfig::new(&signature, self.target, variant)
        };
        let optimize =
            || passes::optimize_kernel(&mut self.inliner, &self.module, kernel.function, &config);
        let optimized = timed("optimising", &kernel.signature.name, optimize);
        let optimized = optimized.map_err(|why| Error::in_kernel(kernel, why))?;
        limits::check_memory(&optimized, &self.module)
            .map_err(|why| Error::in_kernel(kernel, why))?;
        Ok(optimized)
    }

    /// The variables, and the kernels as back ends get them.
    pub fn optimized_module(&mut self) -> Result<Module, Error> {
        let mut optimized = Module { globals: self.module.globals.clone(), ..Module::default() };
        for index in 0..self.module.kernels.len() {
            let function = self.optimize(index, Variant::default())?.add_to(&mut optimized);
            let signature = self.module.kernels[index].signature.clone();
            optimized.functions[function].name.clone_from(&signature.name);
            optimized.kernels.push(Kernel { signature, function });
        }
        Ok(optimized)
    }
}
