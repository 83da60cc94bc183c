//! `zeolite doctor`

mod kernel;
mod nvidia;
mod probe;

pub use probe::Probe;

use crate::environment::level_zero::{LOADER, serves_sycl};
use crate::environment::sycl::HOW_TO_GET_A_LOADER;
use crate::environment::{Environment, sycl};
use crate::info;
use anyhow::{Context, Result, anyhow, bail, ensure};
use std::io::Write;
use std::process::ExitCode;
use zeolite_abi::{Job, Program, Target, Unit};
use zeolite_jobs::{Cache, Queue};
use zeolite_settings::{DeviceName, Settings};

/// How much a failed check matters.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Need {
    /// Programs fail without it.
    Essential,
    /// Only some kinds of program, or only speed, depend on it.
    Optional,
}

struct Examination<'a> {
    out: &'a mut dyn Write,
    faults: usize,
}

impl Examination<'_> {
    fn note(
        &mut self,
        subject: &str,
        need: Need,
        finding: Result<String>,
        cure: &str,
    ) -> Result<()> {
        let (verdict, text) = match (finding, need) {
            (Ok(text), _) => ("ok", text),
            (Err(error), Need::Optional) => ("warn", format!("{error:#}\ncure: {cure}")),
            (Err(error), Need::Essential) => {
                self.faults += 1;
                ("FAIL", format!("{error:#}\ncure: {cure}"))
            }
        };
        let lines: Vec<_> = text.lines().filter(|line| !line.is_empty()).collect();
        Ok(writeln!(
            self.out,
            "{verdict:<5} {subject:<18} {}",
            lines.join(&format!("\n{:25}", ""))
        )?)
    }
}

pub fn examine(
    settings: &Settings,
    complaints: &[String],
    out: &mut dyn Write,
) -> Result<ExitCode> {
    let mut examination = Examination { out, faults: 0 };
    for complaint in complaints {
        examination.note(
            "settings",
            Need::Essential,
            Err(anyhow!("{complaint}")),
            "correct or unset it",
        )?;
    }
    if complaints.is_empty() {
        examine_compilers(&mut examination, settings)?;
        match Environment::new(settings.device, None) {
            Ok(environment) => examine_loaders(&mut examination, &environment)?,
            Err(error) => examination.note("driver", Need::Essential, Err(error), REINSTALL)?,
        }
        examine_nvidia(&mut examination, settings)?;
        examine_devices(&mut examination, settings)?;
    }
    Ok(if examination.faults == 0 { ExitCode::SUCCESS } else { ExitCode::FAILURE })
}

const REINSTALL: &str = "install Zeolite again; docs/troubleshooting.md has more";

fn examine_compilers(examination: &mut Examination<'_>, settings: &Settings) -> Result<()> {
    // An entry in the cache would hide a compiler that has since broken.
    let queue = Queue::new(&Settings { cache: false, ..settings.clone() });
    let path = |path: std::path::PathBuf| path.display().to_string();

    let worker = queue.ping().map(|()| path(settings.worker_path()));
    let has_worker = worker.is_ok();
    examination.note(
        "compile worker",
        Need::Essential,
        worker.map_err(|log| anyhow!(log)),
        REINSTALL,
    )?;
    if has_worker {
        let target = settings.cpu_target().map_or(Target::nvidia(90), Target::Cpu);
        let units = vec![Unit { spirv: kernel::spirv(), ..Unit::default() }];
        let llvm =
            queue.run(&Job::Build(Program { target, units })).map(|_| path(settings.llvm_path()));
        let cure = "install LLVM 22 (`apt-get install libllvm22`), or set ZEOLITE_LLVM to its shared library";
        examination.note("LLVM", Need::Essential, llvm.map_err(|log| anyhow!(log)), cure)?;

        let cure = "install clang 22 (`apt-get install clang-22`), or set ZEOLITE_CLANG to it";
        let clang = Probe::Clang.run(&Environment::default()).map(|_| path(settings.clang_path()));
        examination.note("clang", Need::Essential, clang, cure)?;
    }
    let cure = "set ZEOLITE_CACHE_DIR to a folder that you alone can write to";
    examination.note("cache", Need::Optional, cache(settings), cure)
}

fn cache(settings: &Settings) -> Result<String> {
    if !settings.cache {
        return Ok("switched off".into());
    }
    let cache =
        Cache::from_settings(settings).context("there is no home folder, so every run compiles")?;
    let folder = cache.folder().display();
    cache.prepare().with_context(|| format!("{folder} is not used, so every run compiles"))?;
    Ok(folder.to_string())
}

fn examine_loaders(examination: &mut Examination<'_>, environment: &Environment) -> Result<()> {
    let loader = environment.find_library(LOADER);
    let name = loader.as_ref().map_or(LOADER.into(), |path| path.display().to_string());
    let found = Probe::LevelZero.run(environment).map(|text| format!("{name} {text}"));
    examination.note("Level Zero loader", Need::Essential, found, "`apt-get install libze1`")?;

    let is_new = loader
        .is_some_and(|loader| serves_sycl(&loader))
        .then(|| "the loader is new enough".into());
    let is_new =
        is_new.with_context(|| format!("{name} is too old for SYCL, which gets OpenCL instead"));
    let cure = format!("get a newer loader. {HOW_TO_GET_A_LOADER}");
    examination.note("SYCL loader", Need::Optional, is_new, &cure)?;
    let cure = "unset SYCL_DEVICE_ALLOWLIST and SYCL_CONFIG_FILE_NAME, and use `zeolite run`";
    examination.note("SYCL allow-list", Need::Optional, allow_list(), cure)?;

    let cure = "`apt-get install ocl-icd-libopencl1`; Python wheels bring their own";
    examination.note("OpenCL loader", Need::Optional, Probe::Opencl.run(environment), cure)
}

fn allow_list() -> Result<String> {
    const NAME: &str = "SYCL_DEVICE_ALLOWLIST";
    let has_list = |file: &std::path::Path| {
        std::fs::read_to_string(file).is_ok_and(|text| text.contains(NAME))
    };
    if let Some(list) = std::env::var_os(NAME).filter(|list| list != "BackendName:level_zero") {
        bail!("{NAME} is {list:?}, which may hide Zeolite's devices");
    }
    if let Some(file) = std::env::var_os("SYCL_CONFIG_FILE_NAME") {
        ensure!(
            !has_list(file.as_ref()),
            "{} has a list that may hide Zeolite's devices",
            file.display()
        );
    }
    let prefixes = sycl::Client::detect(Some("sycl-ls".as_ref())).prefixes;
    let shipped =
        prefixes.iter().map(|prefix| prefix.join("lib/sycl.conf")).find(|file| has_list(file));
    Ok(shipped.map_or("none is in force".into(), |file| {
        format!("{} hides Zeolite's devices, but `zeolite run` overrides it", file.display())
    }))
}

/// Says nothing on a machine without NVIDIA's driver, unless such a GPU was asked for.
fn examine_nvidia(examination: &mut Examination<'_>, settings: &Settings) -> Result<()> {
    let need = match settings.device {
        Some(DeviceName::Nvidia(_)) => Need::Essential,
        Some(_) => return Ok(()),
        None => Need::Optional,
    };
    let finding = match Probe::Nvidia.run(&Environment::default()) {
        Ok(text) if text.is_empty() && need == Need::Optional => return Ok(()),
        Ok(text) if text.is_empty() => Err(anyhow!("{} does not load", nvidia::LIBRARY)),
        finding => finding,
    };
    let cure = "install NVIDIA's display driver, version 520 or later, and restart the machine";
    examination.note("NVIDIA driver", need, finding, cure)
}

fn examine_devices(examination: &mut Examination<'_>, settings: &Settings) -> Result<()> {
    let mut devices = match info::ask(settings.device) {
        Ok(devices) => devices,
        Err(error) => {
            let cure = "unset ZEOLITE_DEVICE and ZE_AFFINITY_MASK, or else install Zeolite again";
            return examination.note("devices", Need::Essential, Err(error), cure);
        }
    };
    // A flat hierarchy lists each part of a device.
    devices.dedup_by(|a, b| a.id == b.id);
    for info::DeviceSummary { id, name, .. } in devices {
        let environment = Environment::for_device(id.parse().map_err(|why| anyhow!("{why}"))?)?;
        let ran = Probe::Kernel.run(&environment).map(|text| format!("{name} {text}"));
        let cure = format!(
            "mend the faults above; `ZEOLITE_LOG=debug zeolite run --device {id}` tells more"
        );
        examination.note(&id, Need::Essential, ran, &cure)?;
    }
    Ok(())
}
