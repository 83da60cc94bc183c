//! The driver's requests to the compile queue.

use super::loaded_kernel::VariantSource;
use super::{Error, Result, checks};
use std::sync::Arc;
use zeolite_abi::{Job, KernelCode, ModuleImage, Output, Program, SpecConstant, Target, Variant};
use zeolite_hal as hal;
use zeolite_jobs::{Fetched, Key, Prefetcher, Queue};
use zeolite_selector::KernelSource;
use zeolite_timeline::{self as timeline, Build, ModuleId, Subject};

type Outcome = std::result::Result<Output, String>;

const WRONG_ANSWER: &str = "the compile worker answered another question than it was asked";

/// What the statistics know a program by.
pub(super) fn module_id(program: &Program) -> ModuleId {
    ModuleId(Key::of(program).0)
}

/// `name` is the kernel's, if the job is for one.
fn subject<'a>(job: &Job, name: &'a str) -> Subject<'a> {
    match job {
        Job::Kernel { program, .. } | Job::Debug { program, .. } => {
            Subject::Kernel { module: module_id(program), name }
        }
        _ => Subject::Constants,
    }
}

fn run(job: &Job, name: &str) -> Outcome {
    let queue = Queue::shared();
    if !timeline::is_on() {
        return queue.run(job);
    }
    let start = timeline::now();
    let cached = queue.cached(job);
    let was_cached = cached.is_some();
    let outcome = cached.map_or_else(|| queue.run(job), Ok);
    let subject = subject(job, name);
    timeline::record_build(Build { subject, was_cached, in_background: false }, start);
    outcome
}

/// The specialization constants of a SPIR-V module.
pub fn inspect(spirv: &[u8]) -> Result<Vec<SpecConstant>> {
    match run(&Job::Inspect(spirv.into()), "").map_err(Error::Build)? {
        Output::Inspect(constants) => Ok(constants),
        _ => Err(Error::Build(WRONG_ANSWER.into())),
    }
}

/// Gets workers ready for a module that is to come.
pub fn expect_module(target: Target, kernels: usize) {
    Queue::shared().warm_up(target, kernels);
}

pub(super) fn build(program: &Program) -> Result<ModuleImage> {
    let (queue, start) = (Queue::shared(), timeline::now());
    let was_cached = timeline::is_on() && queue.cached(&Job::Build(program.clone())).is_some();
    let image = queue.build(program);
    if timeline::is_on() {
        let names =
            image.as_ref().ok().map(|image| image.kernels.iter().map(|k| &*k.signature.name));
        let subject =
            Subject::Module { module: module_id(program), kernels: names.map(Vec::from_iter) };
        timeline::record_build(Build { subject, was_cached, in_background: false }, start);
    }
    image.map_err(Error::Build)
}

pub(super) fn prefetcher(program: Arc<Program>, image: &ModuleImage) -> Prefetcher {
    Prefetcher::new(Queue::shared(), program, image)
}

/// The code that a build left until the kernel is created.
pub(super) fn general_code(
    source: &VariantSource,
    prefetcher: &Prefetcher,
) -> hal::Result<KernelCode> {
    let (name, start) = (&source.signature().name, timeline::now());
    let Fetched { outcome, was_cached } = prefetcher.get(source.index);
    if timeline::is_on() {
        let subject = Subject::Kernel { module: module_id(&source.program), name };
        timeline::record_build(Build { subject, was_cached, in_background: false }, start);
    }
    kernel_code(outcome)
}

fn kernel_job(source: &VariantSource, variant: Variant) -> Job {
    let (program, kernel) = ((*source.program).clone(), source.index as u32);
    match checks::debugging(program.target) {
        Some(debugging) => Job::Debug { program, kernel, variant, debugging },
        None => Job::Kernel { program, kernel, variant },
    }
}

/// The general code with checks or lines, and the encoded plan of the checks.
pub(super) fn debug_kernel(source: &VariantSource) -> hal::Result<(KernelCode, Vec<u8>)> {
    let job = kernel_job(source, Variant::default());
    match run(&job, &source.signature().name).map_err(hal::Error::Code)? {
        Output::Debug(code, plan) => Ok((*code, plan)),
        _ => Err(hal::Error::Code(WRONG_ANSWER.into())),
    }
}

fn kernel_code(outcome: Outcome) -> hal::Result<KernelCode> {
    match outcome.map_err(hal::Error::Code)? {
        Output::Kernel(code) | Output::Debug(code, _) => Ok(*code),
        _ => Err(hal::Error::Code(WRONG_ANSWER.into())),
    }
}

pub(super) fn kernel(source: &VariantSource, variant: Variant) -> hal::Result<KernelCode> {
    kernel_code(run(&kernel_job(source, variant), &source.signature().name))
}

pub(super) fn kernel_later(
    source: &VariantSource,
    variant: Variant,
    done: Box<dyn FnOnce(hal::Result<KernelCode>) + Send>,
) {
    let (queue, job) = (Queue::shared(), kernel_job(source, variant));
    let (name, start) = (source.signature().name.clone(), timeline::now());
    let was_cached = timeline::is_on() && queue.cached(&job).is_some();
    let module = timeline::is_on().then(|| module_id(&source.program));
    let finish = move |outcome| {
        if let Some(module) = module {
            let subject = Subject::Kernel { module, name: &name };
            timeline::record_build(Build { subject, was_cached, in_background: true }, start);
        }
        done(kernel_code(outcome));
    };
    queue.run_later(job, Box::new(finish));
}

pub(super) fn encode_binary(program: &Program, image: &ModuleImage) -> Vec<u8> {
    Queue::shared().pack(program, image)
}

/// The binary's program, and its code if this compiler made that for `target`.
pub(super) fn decode_binary(
    binary: &[u8],
    target: Target,
) -> Result<(Program, Option<ModuleImage>)> {
    Queue::shared().unpack(binary, target).map_err(|error| Error::NativeBinary(error.to_string()))
}
