//! Chooses a kernel's code for each launch, on every device.
//!
//! Code comes with its [`Assumptions`](zeolite_abi::Assumptions), and a device gets it only for a
//! launch that meets them. A launch that the general code cannot serve waits for a *required*
//! variant. A kernel that has run for long gets a *tuned* variant in the background; see [`profile`].
#![forbid(unsafe_code)]

mod code;
mod profile;

use code::LoadedVariant;
use profile::LaunchProfile;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;
use zeolite_abi::{
    KernelCode, KnownArguments, LaunchHeader, MAX_SPECIALIZED, MemoryFacts, Signature,
    SpecializedArgument, Variant,
};
use zeolite_hal::{ArgumentBlock, Device, Error, Kernel, Launch, Report, Result, RunTime, Tuner};
use zeolite_process::lock;
use zeolite_settings::Specialize;

/// Compiles the variants of one kernel. It remembers nothing, so each is asked for once.
pub trait KernelSource: Send + Sync {
    fn signature(&self) -> &Signature;

    /// Blocks until the variant is compiled.
    fn compile(&self, variant: Variant) -> Result<KernelCode>;

    /// Calls `done` on another thread.
    fn compile_later(&self, variant: Variant, done: Box<dyn FnOnce(Result<KernelCode>) + Send>);
}

/// A kernel on one device, with all its variants. Code stays loaded for as long as this lives.
pub struct Selector {
    device: Arc<dyn Device>,
    source: Arc<dyn KernelSource>,
    mode: Specialize,
    general: LoadedVariant,
    specializable: [Option<SpecializedArgument>; MAX_SPECIALIZED],
    required: Mutex<Vec<(Variant, LoadedVariant)>>,
    profile: Mutex<LaunchProfile>,
    /// A tuned variant is being compiled. The next is asked for only after it, so that the group
    /// size that an autotuner settles on does not wait behind all those that it has left.
    is_tuning: Arc<AtomicBool>,
}

/// A launch as the client asked for it.
#[derive(Clone)]
pub struct LaunchRequest {
    pub header: LaunchHeader,
    pub arguments: Arc<ArgumentBlock>,
    pub dynamic_local_bytes: u32,
    pub cooperative: bool,
    pub memory: MemoryFacts,
}

/// A launch with code that is right for it. It may be started many times.
#[derive(Clone)]
pub struct Prepared {
    launch: Box<Launch>,
    run_time: RunTime,
    facts: Facts,
}

/// What the selector knows of a launch beside its header and arguments.
#[derive(Clone, Copy)]
struct Facts {
    memory: MemoryFacts,
    huge: bool,
    prints: bool,
}

impl Prepared {
    pub fn launch(&self) -> &Launch {
        &self.launch
    }

    /// Whether the launch needs [`LaunchHeader::print_buffer`].
    pub fn prints(&self) -> bool {
        self.facts.prints
    }
}

impl Selector {
    pub fn new(
        device: Arc<dyn Device>,
        source: Arc<dyn KernelSource>,
        general: &KernelCode,
        mode: Specialize,
    ) -> Result<Arc<Self>> {
        Ok(Arc::new(Self {
            specializable: general.specializable,
            general: LoadedVariant::load(&*device, general, source.signature())?,
            device,
            source,
            mode,
            required: Mutex::default(),
            profile: Mutex::default(),
            is_tuning: Arc::default(),
        }))
    }

    /// Does all that can fail or block before a launch starts.
    pub fn prepare(&self, request: LaunchRequest) -> Result<Prepared> {
        let LaunchRequest { header, arguments, dynamic_local_bytes, cooperative, memory } = request;
        let kernel = self.general.kernel.clone();
        let mut launch = Box::new(Launch {
            kernel,
            header,
            arguments,
            dynamic_local_bytes,
            cooperative,
            tuner: None,
        });
        let huge = !self.general.assumptions.limits_hold_for(&header, memory);
        let required;
        let code = if self.general.serves(&launch, memory) {
            &self.general
        } else {
            required = self.required_for(&launch, memory, huge)?;
            launch.kernel = required.kernel.clone();
            &required
        };
        let run_time = code.kernel.plan(&mut launch)?;
        // The device may have cut the grid anew.
        if launch.header != header && !code.serves(&launch, memory) {
            launch.header = header;
        }
        let facts = Facts { memory, huge, prints: code.prints };
        if self.mode == Specialize::Eager && run_time != RunTime::Untuned {
            self.tune_now(&launch, facts)?;
        }
        Ok(Prepared { launch, run_time, facts })
    }

    /// The launch with the best code that there is by now. Never blocks.
    #[inline]
    pub fn start(self: &Arc<Self>, prepared: Prepared) -> Box<Launch> {
        let Prepared { mut launch, run_time, facts } = prepared;
        match (self.mode, run_time) {
            (Specialize::Off, _) | (_, RunTime::Untuned) => return launch,
            (Specialize::WhenHot, RunTime::Brief) => return launch,
            _ => {}
        }
        match (self.tuned_for(&launch, facts), run_time) {
            (Some(kernel), _) => launch.kernel = kernel,
            (None, RunTime::Estimated(time)) => {
                self.account(&launch, facts, Report { time, ended: true });
            }
            (None, RunTime::Measured) => {
                launch.tuner = Some(Arc::new(Profiler { selector: self.clone(), facts }));
            }
            (None, _) => {}
        }
        launch
    }

    /// How many groups of this size are sure to run at the same time, whatever the arguments.
    pub fn max_cooperative_groups(&self, group_size: [u32; 3], dynamic_local_bytes: u32) -> u32 {
        let with = |huge: bool| {
            let variant = Variant { huge, ..Variant::default() };
            let mut code = self.required(variant)?;
            if !code.kernel.can_run(group_size) {
                code = self.required(Variant { group_size: Some(group_size), ..variant })?;
            }
            Result::Ok(code.kernel.max_cooperative_groups(group_size, dynamic_local_bytes))
        };
        with(false).unwrap_or(0).min(with(true).unwrap_or(0))
    }

    /// The code that assumes least and still serves the launch.
    fn required_for(
        &self,
        launch: &Launch,
        memory: MemoryFacts,
        huge: bool,
    ) -> Result<LoadedVariant> {
        for group_size in [None, Some(launch.header.group_size)] {
            let code = self.required(Variant {
                group_size,
                huge,
                images: memory.images,
                ..Variant::default()
            })?;
            if code.serves(launch, memory) {
                return Ok(code);
            }
        }
        let (name, size) = (&self.source.signature().name, launch.header.group_size);
        Err(Error::Unsupported(format!("a launch of `{name}` in groups of {size:?}")))
    }

    fn required(&self, wanted: Variant) -> Result<LoadedVariant> {
        if wanted == Variant::default() {
            return Ok(self.general.clone());
        }
        let find = |known: &[(Variant, LoadedVariant)]| {
            known.iter().find(|(variant, _)| *variant == wanted).map(|(_, code)| code.clone())
        };
        if let Some(code) = find(&lock(&self.required)) {
            return Ok(code);
        }
        // No lock is held here, so launches that need other variants go on.
        let code = self.load(&self.source.compile(wanted)?)?;
        let mut known = lock(&self.required);
        Ok(find(&known).unwrap_or_else(|| {
            known.push((wanted, code.clone()));
            code
        }))
    }

    fn load(&self, code: &KernelCode) -> Result<LoadedVariant> {
        LoadedVariant::load(&*self.device, code, self.source.signature())
    }

    /// All that a tuned variant could assume of the launch.
    fn describe(&self, launch: &Launch, facts: Facts) -> Variant {
        let block = launch.arguments.bytes();
        Variant {
            huge: facts.huge,
            images: facts.memory.images,
            arguments: KnownArguments::of(&self.specializable, block, facts.memory.noalias),
            ..Variant::tuned_for(&launch.header)
        }
    }

    fn tuned_for(&self, launch: &Launch, facts: Facts) -> Option<Arc<dyn Kernel>> {
        let shape = Variant {
            huge: facts.huge,
            images: facts.memory.images,
            ..Variant::tuned_for(&launch.header)
        };
        let profile = lock(&self.profile);
        let mut codes = profile.code_for(shape).iter();
        // A print buffer is there only if the required code needs one.
        let code =
            codes.find(|code| code.serves(launch, facts.memory) && code.prints <= facts.prints);
        code.map(|code| code.kernel.clone())
    }

    fn tune_now(&self, launch: &Launch, facts: Facts) -> Result<()> {
        if self.tuned_for(launch, facts).is_some() {
            return Ok(());
        }
        let report = Report { time: Duration::MAX, ended: true };
        let due = lock(&self.profile).account(self.describe(launch, facts), report, true);
        due.map_or(Ok(()), |variant| self.install(variant, self.source.compile(variant)))
    }

    fn account(self: &Arc<Self>, launch: &Launch, facts: Facts, report: Report) {
        let variant = {
            let mut profile = lock(&self.profile);
            let may_compile = !self.is_tuning.load(Ordering::Relaxed);
            let due = profile.account(self.describe(launch, facts), report, may_compile);
            let Some(variant) = due else { return };
            self.is_tuning.store(true, Ordering::Relaxed);
            variant
        };
        let selector = Arc::downgrade(self);
        let install = move |compiled| {
            if let Some(selector) = selector.upgrade()
                && let Err(error) = selector.install(variant, compiled)
            {
                let name = &selector.source.signature().name;
                tracing::warn!("{name} stays with its general code: {error}");
            }
        };
        let (device, is_tuning) = (self.device.clone(), self.is_tuning.clone());
        let done = move |compiled| {
            is_tuning.store(false, Ordering::Relaxed);
            device.when_loading_is_safe(Box::new(move || install(compiled)));
        };
        self.source.compile_later(variant, Box::new(done));
    }

    fn install(&self, variant: Variant, compiled: Result<KernelCode>) -> Result<()> {
        let code = self.load(&compiled?)?;
        tracing::debug!("{} is specialised for {variant:?}", self.source.signature().name);
        lock(&self.profile).install(variant, code);
        Ok(())
    }
}

/// Takes the reports of a launch that has no tuned code yet.
struct Profiler {
    selector: Arc<Selector>,
    facts: Facts,
}

impl Tuner for Profiler {
    fn report(&self, launch: &Launch, report: Report) -> Option<Arc<dyn Kernel>> {
        let tuned = || self.selector.tuned_for(launch, self.facts);
        tuned().or_else(|| {
            self.selector.account(launch, self.facts, report);
            tuned()
        })
    }
}
