//! The compile queue: the cache first, then a worker.

use crate::background::Backlog;
use crate::binary::{self, Binary, BinaryError, Compiled};
use crate::pool::{Lease, WorkerPool, out_of_turn};
use crate::prefetch::{FIRST_CREDIT, useful_workers};
use crate::protocol::{self, Finished, Reply, Request, Tool};
use crate::worker::WorkerConfig;
use crate::{Cache, Key, STACK_BYTES};
use std::borrow::Cow;
use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::sync::{Arc, Mutex, OnceLock};
use std::time::{Duration, Instant};
use zeolite_abi::zebin::{Extracted, Native, Product};
use zeolite_abi::{Job, MAX_EAGER_KERNELS, ModuleImage, Output, Program, Target, Variant};
use zeolite_process::{PerProcess, cores, lock, map_in_parallel};
use zeolite_settings::Settings;

pub(crate) type Outcome = Result<Output, String>;

pub struct Queue {
    pub(crate) pool: WorkerPool,
    cache: Option<Cache>,
    compiler: Key,
    in_flight: Mutex<BTreeMap<Key, Arc<OnceLock<Outcome>>>>,
    statistics: Mutex<Statistics>,
    pub(crate) backlog: Mutex<Backlog>,
    /// What speculation may still spend.
    pub(crate) credit: Mutex<u64>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Statistics {
    pub cache_hits: u64,
    /// Jobs that went to a worker.
    pub compiled: u64,
    /// What those took, summed over all threads.
    pub compile_time: Duration,
}

impl Queue {
    /// The queue of this process. Ask again for each use, since the child of a `fork` has its own.
    pub fn shared() -> &'static Self {
        static QUEUE: PerProcess<Queue> = PerProcess::new();
        QUEUE.get_or_init(|| Self::new(zeolite_settings::get()))
    }

    /// Starts no process until there is a job for one.
    pub fn new(settings: &Settings) -> Self {
        let config = WorkerConfig::new(settings);
        let parallelism =
            settings.compile_workers.map_or_else(|| cores().min(16), NonZeroUsize::get);
        // Even on one core, a short job should not wait for a long one.
        let workers = settings.compile_workers.map_or(parallelism.max(2), NonZeroUsize::get);
        let debugging = settings.dump_ir.is_some() || settings.verify_ir;
        let parts = [&config.program, &config.llvm].map(|path| Key::of_program(path));
        let code_settings = (settings.stack_size.map(|size| size.0), settings.as_intel);
        Self {
            pool: WorkerPool::new(config, workers, parallelism),
            cache: Cache::from_settings(settings).filter(|_| !debugging),
            compiler: Key::of(&(protocol::VERSION, parts, code_settings)),
            in_flight: Mutex::default(),
            statistics: Mutex::default(),
            backlog: Mutex::default(),
            credit: Mutex::new(FIRST_CREDIT),
        }
    }

    pub fn cache(&self) -> Option<&Cache> {
        self.cache.as_ref()
    }

    /// Changes whenever the worker or LLVM is replaced.
    pub fn compiler(&self) -> Key {
        self.compiler
    }

    pub fn statistics(&self) -> Statistics {
        *lock(&self.statistics)
    }

    /// Blocks until the job is done. The error is the build log, and never empty. Threads that ask
    /// for equal jobs at the same time share one run.
    pub fn run(&self, job: &Job) -> Outcome {
        self.run_keyed(job, self.keys(job), || {})
    }

    /// Calls `started` if the job gets a worker, before it waits for the result.
    pub(crate) fn run_keyed(
        &self,
        job: &Job,
        (key, program): (Key, Option<Key>),
        started: impl FnOnce(),
    ) -> Outcome {
        let shared = Arc::clone(lock(&self.in_flight).entry(key).or_default());
        shared.get_or_init(|| {
            let outcome = self.look_up(key).map(Ok).unwrap_or_else(|| {
                let lease = self.pool.lease(program);
                started();
                self.compile(job, key, lease)
            });
            lock(&self.in_flight).remove(&key);
            outcome
        });
        Arc::unwrap_or_clone(shared).into_inner().expect("set above")
    }

    /// Builds a program. One of few kernels comes with all their code, so that its errors are the
    /// build's and its native binary is complete.
    pub fn build(&self, program: &Program) -> Result<ModuleImage, String> {
        let Output::Build(mut image) = self.run(&Job::Build(program.clone()))? else {
            return Err(out_of_turn());
        };
        if image.kernels.len() <= MAX_EAGER_KERNELS {
            self.complete(program, &mut image)?;
        }
        Ok(image)
    }

    /// Compiles the kernels that have no code yet, side by side, unless the program has imports.
    pub fn complete(&self, program: &Program, image: &mut ModuleImage) -> Result<(), String> {
        let lacks_code = |&index: &usize| image.kernels[index].code.is_none();
        let mut missing: Vec<_> = (0..image.kernels.len()).filter(lacks_code).collect();
        if missing.is_empty() || !image.imports.is_empty() {
            return Ok(());
        }
        missing.sort_by_key(|&index| std::cmp::Reverse(image.kernels[index].size));
        let (program_key, variant) = (Key::of(program), Variant::default());
        let failed = OnceLock::new();
        let outputs = map_in_parallel(&missing, self.pool.capacity, STACK_BYTES, |&index| {
            let kernel = index as u32;
            let job = Job::Kernel { program: program.clone(), kernel, variant };
            let keys = (self.kernel_key(program_key, kernel, variant), Some(program_key));
            let outcome = failed.get().is_none().then(|| self.run_keyed(&job, keys, || {}))?;
            outcome.map_err(|log| failed.set(log)).ok()
        });
        if let Some(log) = failed.into_inner() {
            return Err(log);
        }
        for (index, output) in missing.into_iter().zip(outputs) {
            let Some(Output::Kernel(code)) = output else { return Err(out_of_turn()) };
            image.kernels[index].code = Some(*code);
        }
        Ok(())
    }

    /// Starts workers in the background for a module of about this many kernels that is to come.
    pub fn warm_up(&'static self, target: Target, kernels: usize) {
        let count = useful_workers(kernels);
        if self.pool.lacks(count) {
            let start = move || self.pool.warm_up(target, count);
            // Without the thread, the build starts its own workers.
            let _ = zeolite_process::spawn("zeolite-compile", STACK_BYTES, start);
        }
    }

    /// The output of a job if the disk cache has it. This starts no process.
    pub fn cached(&self, job: &Job) -> Option<Output> {
        self.look_up(self.keys(job).0)
    }

    /// Runs a program under the same limits as a build. If it dies of a signal or a limit, the
    /// error is a log that says so.
    ///
    /// A worker starts it, not the application: there its exit status cannot be lost to a SIGCHLD
    /// handler, and it shares the worker's environment and fate.
    pub fn run_tool(&self, mut tool: Tool, input: Vec<u8>) -> Result<Finished, String> {
        tool.directory = tool.directory.or_else(|| std::env::current_dir().ok().map(Into::into));
        match self.pool.lease(None).call(&Request::RunTool { tool, input })? {
            Reply::Finished(finished) => Ok(finished),
            _ => Err(out_of_turn()),
        }
    }

    /// Whether a worker can be started and answers.
    pub fn ping(&self) -> Result<(), String> {
        self.pool.lease(None).call(&Request::Ping).map(drop)
    }

    /// The native binary of a program whose [`Job::Build`] gave `image`.
    pub fn pack(&self, program: &Program, image: &ModuleImage) -> Vec<u8> {
        let image = postcard::to_stdvec(image).expect("plain data serialises");
        let key = self.build_key(Key::of(program));
        let compiled = Compiled { key, image: &image };
        binary::write(&Binary { units: program.units.clone(), compiled, opencl: &[] })
    }

    /// The program in a native binary, and its image if this very compiler made that for `target`.
    /// Without the image, build the program.
    pub fn unpack(
        &self,
        bytes: &[u8],
        target: Target,
    ) -> Result<(Program, Option<ModuleImage>), BinaryError> {
        let Binary { units, compiled, .. } = self.open(bytes)?;
        let mut program = Program { target, units };
        let is_for = |program: &Program| compiled.key == self.build_key(Key::of(program));
        let mut current = is_for(&program);
        if !current && target.with_any_driver() != target {
            program.target = target.with_any_driver();
            current = is_for(&program);
            program.target = target;
        }
        Ok((program, current.then(|| postcard::from_bytes(compiled.image).ok()).flatten()))
    }

    /// Reads a native binary of Zeolite's or of Intel's.
    pub fn open<'a>(&self, bytes: &'a [u8]) -> Result<Binary<'a>, BinaryError> {
        match binary::read(bytes) {
            Err(BinaryError::Foreign) => {
                let units = vec![self.extract(bytes)?.unit];
                Ok(Binary { units, compiled: Compiled::NONE, opencl: &[] })
            }
            outcome => outcome,
        }
    }

    /// Has a worker find the SPIR-V in a binary that was built for Intel GPUs.
    pub fn extract(&self, bytes: &[u8]) -> Result<Extracted, BinaryError> {
        if !binary::is_native(bytes) {
            return Err(BinaryError::Foreign);
        }
        match self.pool.lease(None).call(&Request::Extract(bytes.into())) {
            Ok(Reply::Extracted(extracted)) => Ok(extracted),
            Ok(_) => Err(BinaryError::NoSpirv(out_of_turn())),
            Err(log) => Err(BinaryError::NoSpirv(log)),
        }
    }

    /// Has a worker describe the machine code in one of Intel's binaries, if that is for this GPU.
    pub fn load_native(&self, bytes: &[u8], product: Product) -> Result<Option<Native>, String> {
        if !binary::is_native(bytes) || binary::read(bytes) != Err(BinaryError::Foreign) {
            return Ok(None);
        }
        match self.pool.lease(None).call(&Request::Load(bytes.into(), product))? {
            Reply::Loaded(native) => Ok(native),
            _ => Err(out_of_turn()),
        }
    }

    /// The key of a job, and of its program.
    fn keys(&self, job: &Job) -> (Key, Option<Key>) {
        match job {
            Job::Build(program) => {
                let program = Key::of(program);
                (self.build_key(program), Some(program))
            }
            Job::Kernel { program, kernel, variant } => {
                let program = Key::of(program);
                (self.kernel_key(program, *kernel, *variant), Some(program))
            }
            Job::Debug { program, kernel, variant, debugging } => {
                let program = Key::of(program);
                (Key::of(&(self.kernel_key(program, *kernel, *variant), debugging)), Some(program))
            }
            _ => (Key::of(&("job", self.compiler, job)), None),
        }
    }

    fn build_key(&self, program: Key) -> Key {
        Key::of(&("build", self.compiler, program))
    }

    pub(crate) fn kernel_key(&self, program: Key, kernel: u32, variant: Variant) -> Key {
        Key::of(&("kernel", self.compiler, program, kernel, variant))
    }

    pub(crate) fn look_up(&self, key: Key) -> Option<Output> {
        let output = postcard::from_bytes(&self.cache.as_ref()?.get(key)?).ok()?;
        tracing::debug!("cache hit for {key}");
        lock(&self.statistics).cache_hits += 1;
        Some(output)
    }

    pub(crate) fn compile(&self, job: &Job, key: Key, lease: Lease) -> Outcome {
        let start = Instant::now();
        let reply = lease.call(&Request::Compile(Cow::Borrowed(job)));
        let time = start.elapsed();
        tracing::debug!("compiled {key} in {time:?}");
        let mut statistics = lock(&self.statistics);
        statistics.compiled += 1;
        statistics.compile_time += time;
        drop(statistics);

        let Reply::Compiled(output) = reply? else { return Err(out_of_turn()) };
        if let Some(cache) = &self.cache {
            cache.put(key, &postcard::to_stdvec(&output).expect("plain data serialises"));
        }
        Ok(output)
    }
}
