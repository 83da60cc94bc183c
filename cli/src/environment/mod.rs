//! The variables that lead a program's loaders and runtimes to Zeolite.

pub mod level_zero;
pub mod libraries;
mod opencl;
mod openmp;
pub mod sycl;

use crate::info;
use anyhow::{Result, ensure};
use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use zeolite_settings::{DeviceName, Settings, install};

#[derive(clap::Args)]
pub struct Selection {
    /// Show the program this device alone, and hide other vendors' drivers: cpu, cpu-as-gpu,
    /// nvidia[:N], intel[:N] or intel-sim[:MODEL]
    #[arg(short, long)]
    device: Option<DeviceName>,
    /// Report Intel's vendor id and names, for programs that accept only Intel's GPUs
    #[arg(long)]
    as_intel: bool,
}

impl Selection {
    /// `program` is what will run, if that is known.
    pub fn environment(&self, settings: &Settings, program: Option<&Path>) -> Result<Environment> {
        let device = self.device.or(settings.device);
        if !self.as_intel && !settings.as_intel {
            let mut environment = Environment::new(device, program)?;
            if environment.has_nvidia_gpu && !settings.nvidia_managed {
                openmp::warn_of_host_memory(&mut environment, program);
            }
            return Ok(environment);
        }
        // Such programs want a GPU, so one is chosen even if it must be the CPU.
        let mut environment = Environment::new(device.or_else(|| Some(first_gpu())), program)?;
        environment.set("ZEOLITE_AS_INTEL", "1");
        Ok(environment)
    }
}

fn first_gpu() -> DeviceName {
    let devices = info::ask(None).unwrap_or_default();
    let gpu = devices.iter().find(|device| device.is_real_gpu());
    gpu.and_then(|gpu| gpu.id.parse().ok()).unwrap_or(DeviceName::CpuAsGpu)
}

#[derive(Default)]
pub struct Environment {
    pub variables: BTreeMap<&'static str, OsString>,
    warnings: Vec<String>,
    has_nvidia_gpu: bool,
}

impl Environment {
    /// `program` is what will run, if that is known.
    pub fn new(device: Option<DeviceName>, program: Option<&Path>) -> Result<Self> {
        let driver = install::level_zero_driver();
        ensure!(driver.exists(), "{} is missing; install Zeolite again", driver.display());
        ensure!(
            !driver.as_os_str().as_bytes().iter().any(|byte| b",:;".contains(byte)),
            "the loaders cannot take a path with a comma, colon or semicolon; move {}",
            driver.display()
        );
        let mut environment = device.map_or_else(|| Ok(Self::default()), Self::for_device)?;
        let listed = device.is_none().then(|| info::ask(None).ok()).flatten().unwrap_or_default();
        let mut names = device.into_iter().chain(listed.iter().filter_map(|d| d.id.parse().ok()));
        environment.has_nvidia_gpu = names.any(|name| matches!(name, DeviceName::Nvidia(_)));
        let has_gpu = match device {
            Some(DeviceName::Cpu | DeviceName::CpuAsGpu) => false,
            Some(DeviceName::IntelSim(_)) => true,
            Some(gpu) => info::require(gpu).map(|()| true)?,
            None => listed.iter().any(info::DeviceSummary::is_real_gpu),
        };
        let client = sycl::Client::detect(program);
        let has_foreign_gpu = level_zero::list_drivers(&mut environment, device.is_some());
        let has_new_loader = level_zero::choose_loader(&mut environment, &client);
        level_zero::alias_loader(&mut environment);
        opencl::list_drivers(&mut environment, device.is_some());
        let situation =
            sycl::Situation { device, has_gpu: has_gpu || has_foreign_gpu, has_new_loader };
        sycl::configure(&mut environment, &client, situation);
        Ok(environment)
    }

    /// What the driver itself needs in order to open the device.
    pub fn for_device(device: DeviceName) -> Result<Self> {
        let mut environment = Self::default();
        environment.set("ZEOLITE_DEVICE", device.to_string());
        if matches!(device, DeviceName::IntelSim(_)) {
            environment.preload_simulator()?;
        }
        Ok(environment)
    }

    /// Whether this process has these variables already.
    pub fn is_in_force(&self) -> bool {
        self.variables.iter().all(|(name, value)| inherited(name).as_ref() == Some(value))
    }

    fn preload_simulator(&mut self) -> Result<()> {
        let simulator = install::intel_simulator();
        ensure!(simulator.exists(), "{} is missing; install Zeolite again", simulator.display());
        // The dynamic linker splits this list at spaces too, but not its search path.
        let (folder, name) = (install::private_folder(), simulator.file_name().unwrap_or_default());
        let has_space = simulator.as_os_str().as_bytes().contains(&b' ');
        if has_space {
            self.set_library_path(self.library_path().into_iter().chain([folder.into()]));
        }
        let entry = if has_space { name.into() } else { simulator.clone() };
        let preloaded = self.list("LD_PRELOAD", b':');
        self.set_list("LD_PRELOAD", b':', preloaded.into_iter().chain([entry]));
        Ok(())
    }

    pub fn warn(&self) {
        self.warnings.iter().for_each(|warning| eprintln!("zeolite: {warning}"));
    }

    fn set(&mut self, name: &'static str, value: impl Into<OsString>) {
        self.variables.insert(name, value.into());
    }

    /// The items of a list variable as it now stands.
    fn list(&self, name: &str, separator: u8) -> Vec<PathBuf> {
        let value =
            self.variables.get(name).cloned().or_else(|| inherited(name)).unwrap_or_default();
        let items =
            value.as_bytes().split(|&byte| byte == separator).filter(|item| !item.is_empty());
        items.map(|item| OsStr::from_bytes(item).into()).collect()
    }

    /// Drops repeats, so that running under `zeolite run` twice changes nothing.
    fn set_list(
        &mut self,
        name: &'static str,
        separator: u8,
        items: impl IntoIterator<Item = PathBuf>,
    ) {
        let mut unique = Vec::new();
        for item in items.into_iter().map(|item| item.into_os_string().into_vec()) {
            if !unique.contains(&item) {
                unique.push(item);
            }
        }
        self.set(name, OsString::from_vec(unique.join(&separator)));
    }

    fn library_path(&self) -> Vec<PathBuf> {
        self.list("LD_LIBRARY_PATH", b':')
    }

    fn set_library_path(&mut self, folders: impl IntoIterator<Item = PathBuf>) {
        self.set_list("LD_LIBRARY_PATH", b':', folders);
    }

    /// Where a program in this environment would find a library.
    pub fn find_library(&self, name: &str) -> Option<PathBuf> {
        let folders =
            self.library_path().into_iter().chain(install::SYSTEM_LIBRARIES.map(PathBuf::from));
        folders.map(|folder| folder.join(name)).find(|path| path.exists())
    }
}

pub fn inherited(name: &str) -> Option<OsString> {
    std::env::var_os(name).filter(|value| !value.is_empty())
}
