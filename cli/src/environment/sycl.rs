//! What the DPC++ runtime needs in order to list and choose the right device.

use super::libraries::{dynamic_names, files_in};
use super::{Environment, inherited};
use std::path::{Path, PathBuf};

pub const HOW_TO_GET_A_LOADER: &str = "Zeolite's tarball and wheel carry one, and `make dist` fetches \
    one; or install conda-forge's level-zero (1.20 or later) and put its lib folder on LD_LIBRARY_PATH";
use zeolite_settings::{DeviceName, install};

const SELECTOR: &str = "ONEAPI_DEVICE_SELECTOR";

/// The signs that a program uses SYCL.
pub struct Client {
    /// Environments around the program that hold a SYCL runtime.
    pub prefixes: Vec<PathBuf>,
    links_sycl: bool,
}

impl Client {
    pub fn detect(program: Option<&Path>) -> Self {
        let is_sycl = |name: &str| name.starts_with("libsycl.so");
        let program = program.and_then(install::find_program);
        let beside = [program.as_deref(), Some(install::private_folder())]
            .map(|path| path?.ancestors().nth(2));
        let active =
            ["VIRTUAL_ENV", "CONDA_PREFIX", "CMPLR_ROOT"].into_iter().filter_map(inherited);
        let prefixes =
            beside.into_iter().flatten().map(PathBuf::from).chain(active.map(PathBuf::from));
        let holds_sycl = |prefix: &PathBuf| {
            let files = files_in(&prefix.join("lib"));
            files.iter().filter_map(|file| file.file_name()?.to_str()).any(is_sycl)
        };
        Self {
            prefixes: prefixes.filter(holds_sycl).collect(),
            links_sycl: program
                .as_ref()
                .is_some_and(|path| dynamic_names(path).iter().any(|n| is_sycl(n))),
        }
    }
}

pub(super) struct Situation {
    pub device: Option<DeviceName>,
    pub has_gpu: bool,
    pub has_new_loader: bool,
}

pub(super) fn configure(environment: &mut Environment, client: &Client, situation: Situation) {
    // DPC++ 2025 ships a configuration whose allow-list hides all but Intel's GPUs, in silence.
    if inherited("SYCL_CONFIG_FILE_NAME").is_none() {
        environment.set("SYCL_CONFIG_FILE_NAME", "/dev/null");
    }
    // The runtime's wheels do not find their own adapters' dependencies once a selector is set.
    for prefix in client.prefixes.iter().filter(|prefix| prefix.join("pyvenv.cfg").exists()) {
        environment
            .set_library_path(environment.library_path().into_iter().chain([prefix.join("lib")]));
    }

    let chosen = inherited(SELECTOR).map(|selector| selector.to_string_lossy().to_lowercase());
    let wants_opencl = chosen.as_ref().is_some_and(|selector| selector.starts_with("opencl:"));
    if !situation.has_new_loader
        && !wants_opencl
        && (client.links_sycl || !client.prefixes.is_empty())
    {
        environment.warnings.push(format!(
            "SYCL will use its OpenCL back end, because there is no Level Zero loader that is new \
             enough for it. {HOW_TO_GET_A_LOADER}."
        ));
    }
    let may_use_level_zero = situation.has_new_loader && !wants_opencl;
    // SYCL prefers any GPU-typed device, `cpu-as-gpu` too, and can only be steered by hiding it.
    let selector = match (situation.device, may_use_level_zero, situation.has_gpu) {
        (Some(_), true, _) => "level_zero:0",
        (Some(_), false, _) => "opencl:0",
        (None, ..) if wants_opencl || chosen.is_some() && may_use_level_zero => return,
        (None, true, true) => return,
        (None, true, false) => "*:cpu",
        (None, false, true) => "opencl:*",
        (None, false, false) => "opencl:cpu",
    };
    environment.set(SELECTOR, selector);
}
