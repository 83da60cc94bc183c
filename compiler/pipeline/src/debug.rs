//! Compiles kernels with checks or line tables.

use crate::{Compiler, Error, Linked, timed};
use zeolite_abi::{Debugging, Output, Program, Variant};
use zeolite_instrument::Instrumentation;

/// A program that has its source positions.
pub(crate) struct DebugProgram {
    program: Program,
    debugging: Debugging,
    linked: Linked,
    /// Set if there are checks.
    instrumentation: Option<Instrumentation>,
}

impl Compiler {
    pub(crate) fn debug(
        &mut self,
        program: &Program,
        index: usize,
        variant: Variant,
        debugging: Debugging,
    ) -> Result<Output, Error> {
        let is_same = |last: &DebugProgram| {
            (&last.program, last.debugging, last.linked.images)
                == (program, debugging, variant.images)
        };
        let last = match self.last_debugged.take().filter(is_same) {
            Some(last) => last,
            None => {
                let linked = Linked::with_debugging(program, variant.images, debugging)?;
                let instrumentation = (!debugging.checks.is_empty()).then(|| {
                    Instrumentation::new(&linked.module, debugging.checks, program.target)
                });
                DebugProgram { program: program.clone(), debugging, linked, instrumentation }
            }
        };
        let DebugProgram { linked, instrumentation, .. } = self.last_debugged.insert(last);
        // Without its imports it has no code, and the back end says so.
        let Some(instrumentation) = instrumentation.as_mut().filter(|_| linked.imports.is_empty())
        else {
            let code = self.back_ends.compile(linked, index, variant)?;
            return Ok(Output::Debug(code.into(), Vec::new()));
        };
        let kernel = linked.module.kernels.get(index).ok_or(Error::NoSuchKernel(index))?;
        let instrument = || instrumentation.kernel(&linked.module, kernel);
        let checked = timed("instrumenting", &kernel.signature.name, instrument);
        let (mut module, plan) = checked.map_err(|why| Error::in_kernel(kernel, why))?;
        if !debugging.lines {
            module.functions.values_mut().for_each(|data| data.body.forget_positions());
        }
        let mut code = self.back_ends.compile(&mut linked.with_module(module), 0, variant)?;
        // The checks' argument gets its values only when the code has been chosen.
        for argument in &mut code.specializable {
            argument.take_if(|known| known.offset as usize >= kernel.signature.argument_bytes());
        }
        Ok(Output::Debug(code.into(), plan.encode()))
    }
}
