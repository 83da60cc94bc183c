//! Compiles kernels with line tables.

use crate::{Compiler, Error, Linked};
use zeolite_abi::{Debugging, Output, Program, Variant};

/// A program that has its source positions.
pub(crate) struct DebugProgram {
    program: Program,
    debugging: Debugging,
    linked: Linked,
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
                DebugProgram { program: program.clone(), debugging, linked }
            }
        };
        let last = self.last_debugged.insert(last);
        Ok(Output::Debug(
            self.back_ends.compile(&mut last.linked, index, variant)?.into(),
            Vec::new(),
        ))
    }
}
