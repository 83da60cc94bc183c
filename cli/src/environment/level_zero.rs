//! The Level Zero loader, and the drivers that it loads.

use super::libraries::{dynamic_names, files_in};
use super::{Environment, sycl};
use std::path::{Path, PathBuf};
use zeolite_settings::install;

pub const LOADER: &str = "libze_loader.so.1";

/// What the loader looks for unless `ZE_ENABLE_ALT_DRIVERS` replaces the list.
const STOCK_DRIVERS: [&str; 4] = [
    "libze_intel_gpu.so.1",
    "libze_intel_gpu_legacy1.so.1",
    "libze_intel_vpu.so.1",
    "libze_intel_npu.so.1",
];

/// Returns whether another driver is listed that has a GPU to drive.
pub(super) fn list_drivers(environment: &mut Environment, alone: bool) -> bool {
    const VARIABLE: &str = "ZE_ENABLE_ALT_DRIVERS";
    let ours = install::level_zero_driver();
    let mut others = environment.list(VARIABLE, b',');
    if others.is_empty() {
        let installed =
            STOCK_DRIVERS.into_iter().filter(|name| environment.find_library(name).is_some());
        others.extend(installed.map(PathBuf::from));
    }
    others.retain(|other| !alone && !other.to_string_lossy().contains("libze_zeolite"));
    let has_gpu = !others.is_empty() && has_intel_gpu();
    // Of two GPU-typed devices SYCL takes the first, and ours may be the CPU in disguise.
    others.insert(if has_gpu { others.len() } else { 0 }, ours);
    environment.set_list(VARIABLE, b',', others);
    has_gpu
}

fn has_intel_gpu() -> bool {
    files_in("/dev/dri".as_ref()).iter().filter_map(|node| node.file_name()).any(|node| {
        let vendor = Path::new("/sys/class/drm").join(node).join("device/vendor");
        std::fs::read_to_string(vendor).is_ok_and(|id| id.trim() == "0x8086")
    })
}

/// SYCL runtimes crash with a loader from before `zeInitDrivers`.
pub fn serves_sycl(loader: &Path) -> bool {
    dynamic_names(loader).iter().any(|name| name == "zeInitDrivers")
}

/// Puts a loader that serves SYCL on the library path if there is none. Returns whether there now is.
pub(super) fn choose_loader(environment: &mut Environment, client: &sycl::Client) -> bool {
    if environment.find_library(LOADER).is_some_and(|loader| serves_sycl(&loader)) {
        return true;
    }
    let bundled = install::private_folder().join("loader");
    let mut candidates = [bundled].into_iter().chain(client.prefixes.iter().map(|p| p.join("lib")));
    let Some(folder) = candidates.find(|folder| serves_sycl(&folder.join(LOADER))) else {
        return false;
    };
    let runtime = install::private_folder().join("libstdc++");
    let needs_runtime = runtime.exists() && !cxx_runtime_serves(environment, &folder.join(LOADER));
    let first = [folder].into_iter().chain(needs_runtime.then_some(runtime));
    environment.set_library_path(first.chain(environment.library_path()));
    true
}

/// OpenMP's runtime opens the loader by the name that only a development package installs. Without
/// it, or with that of another loader, programs silently run on the host.
pub(super) fn alias_loader(environment: &mut Environment) {
    const ALIAS: &str = "libze_loader.so";
    let real = |name| environment.find_library(name)?.canonicalize().ok();
    let folder = install::private_folder().join("loader-alias");
    if real(ALIAS) != real(LOADER) && folder.join(ALIAS).exists() {
        environment.set_library_path([folder].into_iter().chain(environment.library_path()));
    }
}

/// With too old a C++ runtime the loader cannot be loaded, and SYCL silently lists no device.
fn cxx_runtime_serves(environment: &Environment, loader: &Path) -> bool {
    let provided = environment.find_library("libstdc++.so.6").map(|path| dynamic_names(&path));
    let is_version = |name: &String| name.starts_with("GLIBCXX_") || name.starts_with("CXXABI_");
    provided.is_some_and(|provided| {
        dynamic_names(loader)
            .into_iter()
            .filter(is_version)
            .all(|needed| provided.contains(&needed))
    })
}
