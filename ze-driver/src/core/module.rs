//! Modules, and linking them to each other.

use super::loaded_kernel::{LoadedKernel, VariantSource};
use super::variables::{UnitVariables, Variables};
use super::{Context, Device, Error, Result, compiler, native};
use std::collections::HashSet;
use std::ffi::CString;
use std::sync::{Arc, Mutex, OnceLock};
use zeolite_abi::zebin::{Native, Symbol};
use zeolite_abi::{ModuleImage, Program, Unit};
use zeolite_jobs::Prefetcher;
use zeolite_process::{PerProcess, lock};

pub struct Module {
    pub context: Arc<Context>,
    pub device: &'static Device,
    program: Arc<Program>,
    /// The module built on its own.
    pub image: Arc<ModuleImage>,
    pub kernel_names: Vec<CString>,
    /// One for each of the program's units.
    unit_variables: Vec<Arc<UnitVariables>>,
    /// Set once every import has a definition. A later link may give indirect calls more targets.
    executable: Mutex<Option<Arc<Executable>>>,
    binary: OnceLock<Vec<u8>>,
    /// The variables of one of Intel's binaries that runs as it is.
    symbols: Vec<Symbol>,
}

/// A module's units, followed by those that its imports need.
struct Executable {
    program: Arc<Program>,
    image: Arc<ModuleImage>,
    unit_variables: Vec<Arc<UnitVariables>>,
    variables: Arc<Variables>,
    kernels: Vec<Mutex<Option<Arc<LoadedKernel>>>>,
    prefetcher: Prefetcher,
}

impl Executable {
    fn new(
        device: &'static Device,
        program: Arc<Program>,
        image: Arc<ModuleImage>,
        unit_variables: Vec<Arc<UnitVariables>>,
    ) -> Result<Self> {
        let variables = Arc::new(Variables::new(device, image.clone(), &unit_variables)?);
        let kernels = image.kernels.iter().map(|_| Mutex::default()).collect();
        let prefetcher = compiler::prefetcher(program.clone(), &image);
        Ok(Self { program, image, unit_variables, variables, kernels, prefetcher })
    }
}

impl Module {
    /// Builds the units, linked to each other.
    pub fn build(context: Arc<Context>, device: &'static Device, units: Vec<Unit>) -> Result<Self> {
        let program = Program { target: device.info.target, units };
        let image = compiler::build(&program)?;
        Self::new(context, device, program, image)
    }

    /// Loads native binaries. They are built again from their SPIR-V if they are to be linked, or
    /// come from another version or device.
    pub fn load(
        context: Arc<Context>,
        device: &'static Device,
        binaries: &[&[u8]],
    ) -> Result<Self> {
        if let [binary] = binaries
            && let Some(Native { image, symbols }) = native::load(device, binary)?
        {
            let program = Program { target: device.info.target, units: Vec::new() };
            let module = Self::new(context, device, program, image)?;
            return Ok(Self { binary: binary.to_vec().into(), symbols, ..module });
        }
        let mut units = Vec::new();
        for binary in binaries {
            match compiler::decode_binary(binary, device.info.target)? {
                (program, Some(image)) if binaries.len() == 1 => {
                    return Self::new(context, device, program, image);
                }
                (program, _) => units.extend(program.units),
            }
        }
        Self::build(context, device, units)
    }

    pub fn empty(context: Arc<Context>, device: &'static Device) -> Result<Self> {
        let program = Program { target: device.info.target, units: Vec::new() };
        Self::new(context, device, program, ModuleImage::default())
    }

    fn new(
        context: Arc<Context>,
        device: &'static Device,
        program: Program,
        image: ModuleImage,
    ) -> Result<Self> {
        super::sanitizers::check(&image, device)?;
        let names = image.kernels.iter().map(|kernel| kernel.signature.name.as_str());
        let kernel_names = names.map(|name| CString::new(name).unwrap_or_default()).collect();
        let unit_variables: Vec<_> = program.units.iter().map(|_| Arc::default()).collect();
        let (program, image) = (Arc::new(program), Arc::new(image));
        let complete =
            || Executable::new(device, program.clone(), image.clone(), unit_variables.clone());
        let executable =
            Mutex::new(image.imports.is_empty().then(complete).transpose()?.map(Arc::new));
        let binary = OnceLock::new();
        Ok(Self {
            context,
            device,
            program,
            image,
            kernel_names,
            unit_variables,
            executable,
            binary,
            symbols: Vec::new(),
        })
    }

    pub fn native_binary(&self) -> &[u8] {
        self.binary.get_or_init(|| compiler::encode_binary(&self.program, &self.image))
    }

    fn executable(&self) -> Result<Arc<Executable>> {
        lock(&self.executable).clone().ok_or(Error::Unlinked)
    }

    /// The address and size of a variable.
    pub fn variable(&self, name: &str) -> Result<(u64, u64)> {
        let variables = &self.executable()?.variables;
        let symbol = self.symbols.iter().find(|symbol| symbol.name == name);
        let place = |symbol: &Symbol| {
            (variables.address(symbol.segment as usize).wrapping_add(symbol.offset), symbol.size)
        };
        symbol
            .map(place)
            .or_else(|| variables.find(name))
            .ok_or_else(|| Error::NoSuchVariable(name.into()))
    }

    /// The address of a function.
    pub fn function(&self, name: &str) -> Result<u64> {
        let found = self.image.functions.iter().find(|(known, _)| known == name);
        found.map(|&(_, address)| address).ok_or_else(|| Error::NoSuchFunction(name.into()))
    }

    /// The addresses of the functions that are not kernels.
    fn call_targets(&self) -> impl Iterator<Item = u64> {
        let kernels: HashSet<_> = self.image.kernels.iter().map(|k| &k.signature.name).collect();
        let functions = self.image.functions.iter();
        functions.filter(move |(name, _)| !kernels.contains(name)).map(|&(_, address)| address)
    }

    /// Loads a kernel on first use, and compiles it first if the build left that for later.
    pub(super) fn kernel(&self, name: &str) -> Result<Arc<LoadedKernel>> {
        let Executable { program, image, variables, kernels, prefetcher, .. } =
            &*self.executable()?;
        let find =
            |image: &ModuleImage| image.kernels.iter().position(|k| k.signature.name == name);
        let index =
            find(&self.image).and(find(image)).ok_or_else(|| Error::NoSuchKernel(name.into()))?;
        let mut loaded = lock(&kernels[index]);
        if let Some(kernel) = &*loaded {
            return Ok(kernel.clone());
        }
        let source = VariantSource { program: program.clone(), image: image.clone(), index };
        Ok(loaded
            .insert(Arc::new(LoadedKernel::new(
                self.device,
                source,
                variables.clone(),
                prefetcher,
            )?))
            .clone())
    }

    /// The imports that none of `modules` exports.
    pub fn unresolved_imports<'a>(
        &'a self,
        modules: &'a [Arc<Self>],
    ) -> impl Iterator<Item = &'a String> {
        self.image.imports.iter().filter(|symbol| self.provider(symbol, modules).is_none())
    }

    fn provider<'a>(&self, symbol: &String, modules: &'a [Arc<Self>]) -> Option<&'a Self> {
        let provides = |module: &&Self| {
            module.device.is_same_hardware(self.device) && module.image.exports.contains(symbol)
        };
        modules.iter().map(|module| &**module).find(provides)
    }

    /// Resolves the imports of those modules that are not linked yet, and lets indirect calls
    /// reach the functions of all.
    pub fn link(modules: &[Arc<Self>]) -> Result {
        let unlinked = || modules.iter().filter(|module| module.executable().is_err());
        let missing = unlinked().flat_map(|module| module.unresolved_imports(modules));
        let missing: Vec<_> =
            missing.map(|symbol| format!("undefined symbol `{symbol}`")).collect();
        if !missing.is_empty() {
            return Err(Error::Link(missing.join("\n")));
        }
        modules.iter().try_for_each(|module| module.link_against(modules))
    }

    fn link_against(&self, modules: &[Arc<Self>]) -> Result {
        let (units, unit_variables): (Vec<_>, _) = self.units_needed(modules).into_iter().unzip();
        let count = units.len();
        let is_done = || self.executable().is_ok_and(|old| old.program.units.len() >= count);
        if is_done() {
            return Ok(());
        }
        let program = Program { target: self.program.target, units };
        let image = compiler::build(&program).map_err(|error| Error::Link(error.to_string()))?;
        if let Some(symbol) = image.imports.first() {
            return Err(Error::Link(format!("undefined symbol `{symbol}`")));
        }
        // Two links must not both allocate a variable of a unit that they share.
        static PLACING: PerProcess<Mutex<()>> = PerProcess::new();
        let _placing = lock(PLACING.get_or_init(Mutex::default));
        let executable =
            Executable::new(self.device, program.into(), image.into(), unit_variables)?;
        if !is_done() {
            *lock(&self.executable) = Some(executable.into());
        }
        Ok(())
    }

    /// This module's units, then those of every module that it imports from, directly or not.
    /// If any has an indirect call, also those of each module that has a further target for it.
    fn units_needed(&self, modules: &[Arc<Self>]) -> Vec<(Unit, Arc<UnitVariables>)> {
        let mut units: Vec<(Unit, Arc<UnitVariables>)> = Vec::new();
        let (mut needed, mut next) = (vec![self], 0);
        let (mut targets, mut calls_indirectly) = (HashSet::new(), false);
        while let Some(&module) = needed.get(next) {
            next += 1;
            let linked = module.executable();
            let (program, variables, image) = match &linked {
                Ok(linked) => (&linked.program, &linked.unit_variables, &linked.image),
                Err(_) => (&module.program, &module.unit_variables, &module.image),
            };
            for (unit, variables) in program.units.iter().zip(variables) {
                if !units.iter().any(|(_, known)| Arc::ptr_eq(known, variables)) {
                    units.push((unit.clone(), variables.clone()));
                }
            }
            for provider in
                image.imports.iter().filter_map(|symbol| module.provider(symbol, modules))
            {
                if !needed.iter().any(|&known| std::ptr::eq(known, provider)) {
                    needed.push(provider);
                }
            }
            let of_both = image.functions.iter().chain(&module.image.functions);
            targets.extend(of_both.map(|&(_, address)| address));
            calls_indirectly |= image.calls_indirectly;
            if calls_indirectly && next == needed.len() {
                let has_more = |other: &&Self| {
                    other.device.is_same_hardware(self.device)
                        && other.call_targets().any(|address| !targets.contains(&address))
                };
                needed.extend(modules.iter().map(|other| &**other).find(has_more));
            }
        }
        units
    }
}
