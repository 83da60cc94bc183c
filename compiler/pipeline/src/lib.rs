//! The whole compiler, as a worker runs it: read, link, optimise, generate code.
#![forbid(unsafe_code)]

mod back_end;
mod debug;
mod error;
mod limits;
mod linked;
mod reflect;
mod row_sub_groups;
mod size;
mod warm_up;

pub use error::{Error, KernelError};
pub use linked::Linked;

use back_end::BackEnds;
use std::time::Instant;
use zeolite_abi::*;

/// Kernels that are together smaller than this take less time than starting another worker.
const MIN_SHARED_SIZE: u64 = 700;

#[derive(Default)]
pub struct Compiler {
    back_ends: BackEnds,
    /// Jobs for one program's kernels tend to follow each other.
    last: Option<(Program, Linked)>,
    last_debugged: Option<debug::DebugProgram>,
}

impl Compiler {
    pub fn run(&mut self, job: &Job) -> Result<Output, Error> {
        match job {
            Job::Inspect(spirv) => Ok(Output::Inspect(zeolite_spirv::spec_constants(spirv)?)),
            Job::Build(program) => self.build(program).map(Output::Build),
            Job::Kernel { program, kernel, variant } => {
                let linked = remember(&mut self.last, program, variant.images)?;
                self.back_ends
                    .compile(linked, *kernel as usize, *variant)
                    .map(|code| Output::Kernel(code.into()))
            }
            Job::Debug { program, kernel, variant, debugging } => {
                self.debug(program, *kernel as usize, *variant, *debugging)
            }
            Job::Listing { program, form } => self.list(program, *form).map(Output::Listing),
        }
    }

    /// Loads the target's libraries and runs their initialisers, ahead of the first job.
    pub fn warm_up(&mut self, target: Target) -> Result<(), Error> {
        self.build(&warm_up::empty_program(target)).map(drop)
    }

    fn build(&mut self, program: &Program) -> Result<ModuleImage, Error> {
        let linked = remember(&mut self.last, program, ImageClass::default())?;
        let mut image = reflect::describe(linked);
        let size = image.kernels.iter().map(|kernel| kernel.size).fold(0, u64::saturating_add);
        let is_small = image.kernels.len() <= MAX_EAGER_KERNELS && size < MIN_SHARED_SIZE;
        if image.imports.is_empty() && (image.kernels.len() == 1 || is_small) {
            for (index, kernel) in image.kernels.iter_mut().enumerate() {
                kernel.code = Some(self.back_ends.compile(linked, index, Variant::default())?);
            }
        }
        Ok(image)
    }

    fn list(&mut self, program: &Program, form: Form) -> Result<String, Error> {
        let linked = remember(&mut self.last, program, ImageClass::default())?;
        let kernels = 0..linked.module.kernels.len();
        match form {
            Form::Assembly => {
                let listings = kernels.map(|index| self.back_ends.assembly(linked, index));
                let listings: Vec<_> = listings.collect::<Result<_, _>>()?;
                Ok(match program.target {
                    Target::Nvidia { .. } => zeolite_nvptx::join(&listings),
                    _ => listings.concat(),
                })
            }
            Form::Ir => Ok(linked.optimized_module()?.to_string()),
        }
    }
}

fn remember<'a>(
    last: &'a mut Option<(Program, Linked)>,
    program: &Program,
    images: ImageClass,
) -> Result<&'a mut Linked, Error> {
    let known = last.take().filter(|(known, linked)| known == program && linked.images == images);
    let entry = match known {
        Some(entry) => entry,
        None => (program.clone(), Linked::new(program, images)?),
    };
    Ok(&mut last.insert(entry).1)
}

fn timed<T>(step: &str, subject: &str, run: impl FnOnce() -> T) -> T {
    let start = Instant::now();
    let result = run();
    tracing::debug!("{step} {subject} took {:.2?}", start.elapsed());
    result
}
