//! Programs, and building them.

use super::binary::{Artifact, CompiledUnit, Stage};
use super::{Context, Device};
use crate::handle::{Handle, object};
use crate::{Result, ze};
use opencl_sys::*;
use std::collections::BTreeMap;
use std::ffi::CString;
use std::sync::{Arc, Mutex, OnceLock, Weak};
use zeolite_clc::{Header, Options, Product, Request, Standard};
use zeolite_process::lock;

pub struct Program {
    handle: Handle<Self>,
    pub devices: Vec<&'static Device>,
    pub origin: Origin,
    state: Mutex<ProgramState>,
    /// The ids and sizes of the specialization constants, if the driver can tell.
    known_constants: OnceLock<Option<Vec<(u32, usize)>>>,
    pub context: Arc<Context>,
}

object!(Program, CL_INVALID_PROGRAM, "program");

pub enum Origin {
    Source(Vec<u8>),
    Il(Vec<u8>),
    /// For each device, an artifact and a native binary that may be empty.
    Binary(Vec<(Arc<Artifact>, Vec<u8>)>),
    Link,
}

struct ProgramState {
    /// One for each device.
    builds: Vec<Arc<DeviceBuild>>,
    constants: BTreeMap<u32, u64>,
    /// Lives as long as the program has kernels.
    attachment: Weak<Attachment>,
}

/// Held by each kernel. While there is one, the program cannot be built again.
pub(super) struct Attachment;

/// The outcome of the latest build, compilation or link for one device.
pub struct DeviceBuild {
    pub status: cl_build_status,
    pub options: Vec<u8>,
    pub log: String,
    pub artifact: Option<Arc<Artifact>>,
    pub executable: Option<ProgramExecutable>,
    /// Made once, so that its size holds from one query to the next.
    binary: OnceLock<Vec<u8>>,
}

pub struct ProgramExecutable {
    pub module: Arc<ze::ZeModule>,
    pub kernel_names: Vec<String>,
}

impl DeviceBuild {
    fn new(status: cl_build_status, options: &[u8], artifact: Option<Arc<Artifact>>) -> Self {
        let (options, log, binary) = (options.into(), String::new(), OnceLock::new());
        Self { status, options, log, artifact, executable: None, binary }
    }

    /// Empty if there is nothing to save.
    pub fn binary(&self) -> &[u8] {
        self.binary.get_or_init(|| {
            let native =
                self.executable.as_ref().and_then(|built| built.module.native_binary().ok());
            let encode = |artifact: &Arc<Artifact>| artifact.encode(&native.unwrap_or_default());
            self.artifact.as_ref().map(encode).unwrap_or_default()
        })
    }
}

/// One device's part of a build. An error leaves its reason in `log`.
struct BuildAttempt<'a> {
    device: &'static Device,
    /// The device's place in the program.
    index: usize,
    options: &'a Options,
    log: String,
}

type BuildOutput = Option<(Arc<Artifact>, Option<ProgramExecutable>)>;

/// The line of a build log that best says why the build failed.
fn first_error(log: &str) -> &str {
    let error = log.lines().find(|line| line.contains("error"));
    error.or(log.lines().next()).unwrap_or("the build failed")
}

impl Program {
    pub fn new(context: Arc<Context>, devices: Vec<&'static Device>, origin: Origin) -> Arc<Self> {
        let given = |index: usize| match &origin {
            Origin::Binary(binaries) => Some(binaries[index].0.clone()),
            _ => None,
        };
        let builds =
            (0..devices.len()).map(|i| Arc::new(DeviceBuild::new(CL_BUILD_NONE, b"", given(i))));
        let state = ProgramState {
            builds: builds.collect(),
            constants: BTreeMap::new(),
            attachment: Weak::new(),
        };
        let (state, known_constants) = (Mutex::new(state), OnceLock::new());
        Arc::new(Self { handle: Handle::new(), devices, origin, state, known_constants, context })
    }

    fn index_of(&self, device: &Device) -> Result<usize> {
        self.devices.iter().position(|own| *own == device).ok_or_else(|| {
            error!(CL_INVALID_DEVICE, "device", "it is not one of the program's devices")
        })
    }

    /// In the order of the devices.
    pub fn builds(&self) -> Vec<Arc<DeviceBuild>> {
        lock(&self.state).builds.clone()
    }

    /// A sub-device that has no build of its own has that of its nearest ancestor.
    pub fn build_for(&self, device: &Device) -> Result<Arc<DeviceBuild>> {
        let builds = self.builds();
        let indices = device.lineage().filter_map(|own| self.index_of(own).ok());
        let nearest = indices.min_by_key(|&index| builds[index].status == CL_BUILD_NONE);
        Ok(builds[nearest.map_or_else(|| self.index_of(device), Ok)?].clone())
    }

    pub fn module_for(&self, device: &Device) -> Result<Arc<ze::ZeModule>> {
        let build = self.build_for(device)?;
        build.executable.as_ref().map(|built| built.module.clone()).ok_or_else(|| {
            error!(CL_INVALID_PROGRAM_EXECUTABLE, "program", "it is not built for the device")
        })
    }

    /// Some applications take an executable binary to be built already.
    fn load_binaries(&self) {
        let is_loadable = |build: &DeviceBuild| {
            let stage = build.artifact.as_ref().map(|artifact| artifact.stage);
            build.status == CL_BUILD_NONE && stage == Some(Stage::Executable)
        };
        for (device, build) in self.devices.iter().zip(self.builds()) {
            if is_loadable(&build) {
                // A failure leaves no executable, which is the caller's error.
                let _ = self.build(&[device], b"");
            }
        }
    }

    pub fn kernel_names(&self) -> Result<Vec<String>> {
        self.load_binaries();
        let names =
            |build: &Arc<DeviceBuild>| Some(build.executable.as_ref()?.kernel_names.clone());
        self.builds().iter().find_map(names).ok_or_else(|| {
            error!(CL_INVALID_PROGRAM_EXECUTABLE, "program", "it has not been built successfully")
        })
    }

    /// Fixes the builds for as long as the result lives.
    pub(super) fn attach(&self) -> (Arc<Attachment>, Vec<Arc<DeviceBuild>>) {
        self.load_binaries();
        let mut state = lock(&self.state);
        let attachment = state.attachment.upgrade().unwrap_or_else(|| Arc::new(Attachment));
        state.attachment = Arc::downgrade(&attachment);
        (attachment, state.builds.clone())
    }

    pub fn set_constant(&self, id: u32, value: &[u8]) -> Result<()> {
        let Origin::Il(spirv) = &self.origin else {
            return Err(error!(CL_INVALID_PROGRAM, "program", "it was not created from SPIR-V"));
        };
        let list = || ze::specialization_constants(&self.context.ze, &self.devices[0].ze, spirv);
        if let Some(known) = self.known_constants.get_or_init(list) {
            let (_, size) = known.iter().find(|known| known.0 == id).ok_or_else(|| {
                error!(
                    CL_INVALID_SPEC_ID,
                    "spec_id", "the module has no specialization constant {id}"
                )
            })?;
            ensure!(
                value.len() == *size,
                CL_INVALID_VALUE,
                "spec_size",
                "the constant {id} has {size} bytes, not {}",
                value.len()
            )?;
        }
        let mut bits = [0; 8];
        bits.get_mut(..value.len())
            .ok_or_else(|| {
                error!(
                    CL_INVALID_VALUE,
                    "spec_size",
                    "a constant has at most 8 bytes, not {}",
                    value.len()
                )
            })?
            .copy_from_slice(value);
        lock(&self.state).constants.insert(id, u64::from_le_bytes(bits));
        Ok(())
    }

    pub fn build(&self, devices: &[&'static Device], options: &[u8]) -> Result<()> {
        ensure!(
            !matches!(self.origin, Origin::Link),
            CL_INVALID_OPERATION,
            "program",
            "it was made by linking, and cannot be built"
        )?;
        let errors = [CL_INVALID_BUILD_OPTIONS, CL_BUILD_PROGRAM_FAILURE];
        self.run(devices, options, Options::for_compiling, errors, |attempt| match &self.origin {
            Origin::Binary(binaries) => {
                let (artifact, native) = &binaries[attempt.index];
                self.make_executable(attempt, artifact.units.clone(), native)
            }
            _ => {
                let unit = self.translate(attempt, &[], Product::Executable)?;
                self.make_executable(attempt, vec![unit], &[])
            }
        })
    }

    pub fn compile(
        &self,
        devices: &[&'static Device],
        options: &[u8],
        headers: &[Header],
    ) -> Result<()> {
        ensure!(
            matches!(self.origin, Origin::Source(_) | Origin::Il(_)),
            CL_INVALID_OPERATION,
            "program",
            "it was created from neither source nor SPIR-V"
        )?;
        let errors = [CL_INVALID_COMPILER_OPTIONS, CL_COMPILE_PROGRAM_FAILURE];
        self.run(devices, options, Options::for_compiling, errors, |attempt| {
            let units = vec![self.translate(attempt, headers, Product::Object)?];
            Some((Arc::new(Artifact { stage: Stage::Object, units }), None))
        })
    }

    /// Links the inputs into this program, for each of its devices that they were compiled for.
    pub fn link(&self, options: &[u8], inputs: &[Arc<Program>]) -> Result<()> {
        let objects = |device: &Device| -> Vec<Arc<Artifact>> {
            let artifacts =
                inputs.iter().filter_map(|input| input.build_for(device).ok()?.artifact.clone());
            artifacts.filter(|artifact| artifact.stage != Stage::Executable).collect()
        };
        let mut devices = self.devices.clone();
        devices.retain(|device| !objects(device).is_empty());
        let complete = devices.iter().all(|device| objects(device).len() == inputs.len());
        ensure!(
            complete && !devices.is_empty(),
            CL_INVALID_OPERATION,
            "input_programs",
            "for some device, not all of them are compiled objects or libraries"
        )?;
        let errors = [CL_INVALID_LINKER_OPTIONS, CL_LINK_PROGRAM_FAILURE];
        self.run(&devices, options, Options::for_linking, errors, |attempt| {
            let units = objects(attempt.device).iter().flat_map(|a| a.units.clone()).collect();
            match attempt.options.create_library {
                true => Some((Arc::new(Artifact { stage: Stage::Library, units }), None)),
                false => self.make_executable(attempt, units, &[]),
            }
        })
    }

    /// What building, compiling and linking share. `errors` are for bad options and for a failure.
    fn run(
        &self,
        devices: &[&'static Device],
        text: &[u8],
        parse: fn(&[u8]) -> std::result::Result<Options, zeolite_clc::OptionError>,
        [bad_options, failure]: [cl_int; 2],
        make: impl Fn(&mut BuildAttempt) -> BuildOutput,
    ) -> Result<()> {
        let indices =
            devices.iter().map(|device| self.index_of(device)).collect::<Result<Vec<_>>>()?;
        {
            let mut state = lock(&self.state);
            let busy = indices.iter().any(|&i| state.builds[i].status == CL_BUILD_IN_PROGRESS);
            ensure!(!busy, CL_INVALID_OPERATION, "program", "another build of it is in progress")?;
            ensure!(
                state.attachment.strong_count() == 0,
                CL_INVALID_OPERATION,
                "program",
                "it still has kernel objects"
            )?;
            for &index in &indices {
                state.builds[index] = Arc::new(DeviceBuild::new(CL_BUILD_IN_PROGRESS, text, None));
            }
        }
        let (options, mut result) = (parse(text), Ok(()));
        for (&device, index) in devices.iter().zip(indices) {
            let mut build = DeviceBuild::new(CL_BUILD_ERROR, text, None);
            match &options {
                Err(error) => {
                    (build.log, result) = (
                        format!("error: {error}\n"),
                        Err(error!(bad_options, "options", "{error}")),
                    )
                }
                Ok(options) => {
                    let mut attempt = BuildAttempt { device, index, options, log: String::new() };
                    match make(&mut attempt) {
                        Some((artifact, executable)) => {
                            build = DeviceBuild {
                                executable,
                                ..DeviceBuild::new(CL_BUILD_SUCCESS, text, Some(artifact))
                            };
                        }
                        None => {
                            result =
                                Err(error!(failure, "program", "{}", first_error(&attempt.log)))
                        }
                    }
                    build.log = attempt.log;
                }
            }
            if build.status == CL_BUILD_ERROR {
                tracing::info!("a build failed:\n{}", build.log);
            }
            lock(&self.state).builds[index] = Arc::new(build);
        }
        result
    }

    /// Turns the program's source or IL into a unit.
    fn translate(
        &self,
        attempt: &mut BuildAttempt,
        headers: &[Header],
        product: Product,
    ) -> Option<CompiledUnit> {
        let options = attempt.options;
        let unit = CompiledUnit {
            flags: options.driver_flags(),
            uniform_groups: options.uniform_groups,
            argument_info: options.argument_info,
            ..CompiledUnit::default()
        };
        match &self.origin {
            Origin::Source(source) => {
                let request =
                    Request { source, options, dialect: &attempt.device.dialect, headers, product };
                // The driver's workers start while clang runs.
                let warm_up =
                    |kernels| ze::expect_module(&self.context.ze, &attempt.device.ze, kernels);
                let compiled = zeolite_clc::compile_announcing(&request, warm_up)
                    .map_err(|log| attempt.log = log)
                    .ok()?;
                attempt.log = compiled.log;
                let uniform_groups = unit.uniform_groups || options.standard < Standard::V2_0;
                Some(CompiledUnit {
                    spirv: compiled.spirv,
                    kernels: Some(compiled.kernels),
                    uniform_groups,
                    ..unit
                })
            }
            Origin::Il(spirv) => {
                let constants = lock(&self.state).constants.clone().into_iter().collect();
                Some(CompiledUnit { spirv: spirv.clone(), constants, ..unit })
            }
            Origin::Binary(_) | Origin::Link => None,
        }
    }

    /// Loads `native` if the driver takes it, and builds the units if not.
    fn make_executable(
        &self,
        attempt: &mut BuildAttempt,
        units: Vec<CompiledUnit>,
        native: &[u8],
    ) -> BuildOutput {
        let (context, device) = (&self.context.ze, &attempt.device.ze);
        let loaded = (!native.is_empty()).then(|| ze::ZeModule::load(context, device, native));
        let module = loaded.and_then(Result::ok).or_else(|| {
            let inputs = units.iter().map(|unit| ze::SpirvInput {
                spirv: &unit.spirv,
                flags: CString::new(unit.flags.as_str()).unwrap_or_default(),
                constants: &unit.constants,
            });
            let logged = attempt.log.len();
            let built =
                ze::ZeModule::build(context, device, &inputs.collect::<Vec<_>>(), &mut attempt.log);
            if built.is_err() && attempt.log.len() == logged {
                attempt.log +=
                    &format!("error: the driver refused the module. {}", ze::last_error());
            }
            built.ok()
        })?;
        let executable = ProgramExecutable {
            kernel_names: module.kernel_names().ok()?,
            module: Arc::new(module),
        };
        Some((Arc::new(Artifact { stage: Stage::Executable, units }), Some(executable)))
    }
}
