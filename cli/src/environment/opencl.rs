//! The drivers that an OpenCL ICD loader loads.
//!
//! There are two loaders. Both read the `.icd` files in the folder `OCL_ICD_VENDORS`. ocl-icd also
//! takes a library there; Khronos's finds no folder then, but loads `OCL_ICD_FILENAMES`.

use super::libraries::files_in;
use super::{Environment, inherited};
use anyhow::{Context, Result};
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use zeolite_jobs::{Cache, Key};
use zeolite_settings::{Settings, install};

const VENDORS: &str = "OCL_ICD_VENDORS";
const FILENAMES: &str = "OCL_ICD_FILENAMES";

pub(super) fn list_drivers(environment: &mut Environment, alone: bool) {
    let ours = install::opencl_driver();
    let is_other = |library: &PathBuf| !alone && !library.to_string_lossy().contains("libcl_on_ze");
    let mut named: Vec<_> =
        environment.list(FILENAMES, b':').into_iter().filter(is_other).collect();
    let registered: Vec<_> = registered_drivers().into_iter().filter(is_other).collect();
    let folder = (!registered.is_empty()).then(|| vendors_folder(&ours, &registered)).transpose();
    match folder {
        Ok(Some(folder)) => environment.set(VENDORS, folder),
        Ok(None) => environment.set(VENDORS, &ours),
        Err(error) => {
            environment.warnings.push(format!("other OpenCL platforms may be hidden: {error:#}"));
            environment.set(VENDORS, &ours);
            named.extend(registered);
        }
    }
    // Khronos's loader skips a library that it meets again.
    environment.set_list(FILENAMES, b':', [ours].into_iter().chain(named));
}

/// The libraries that a loader would find without us.
fn registered_drivers() -> Vec<PathBuf> {
    let standard =
        || inherited("OPENCL_VENDOR_PATH").map_or("/etc/OpenCL/vendors".into(), PathBuf::from);
    let is_icd = |path: &Path| path.extension().is_some_and(|extension| extension == "icd");
    let files = match inherited(VENDORS).map(PathBuf::from) {
        Some(folder) if folder.is_dir() => files_in(&folder),
        Some(file) if is_icd(&file) => {
            vec![if file.exists() { file } else { standard().join(file) }]
        }
        Some(library) => return vec![library],
        None => {
            let conda = inherited("CONDA_PREFIX")
                .map(|prefix| Path::new(&prefix).join("etc/OpenCL/vendors"));
            [standard()].into_iter().chain(conda).flat_map(|folder| files_in(&folder)).collect()
        }
    };
    let texts = files
        .iter()
        .filter(|file| is_icd(file))
        .filter_map(|file| std::fs::read_to_string(file).ok());
    let mut libraries: Vec<PathBuf> = Vec::new();
    for text in texts {
        let library = PathBuf::from(text.lines().next().unwrap_or_default().trim());
        if !library.as_os_str().is_empty() && !libraries.contains(&library) {
            libraries.push(library);
        }
    }
    libraries
}

/// A folder that registers all these drivers. It must outlive this process, so it is named after
/// its contents and kept; and it names code to load, so it lies where no other user can write.
fn vendors_folder(ours: &Path, others: &[PathBuf]) -> Result<PathBuf> {
    let cache = Settings::default().cache_folder();
    let temporary = std::env::temp_dir().join(format!("zeolite-{}", nix::unistd::geteuid()));
    let mut homes = cache.into_iter().chain([temporary]);
    let home = homes.find(|home| Cache::new(home.clone(), 0).prepare().is_ok());
    let home = home.context("neither the home nor the temporary folder can be written to")?;

    let libraries: Vec<_> = [ours].into_iter().chain(others.iter().map(PathBuf::as_path)).collect();
    let names: Vec<_> = libraries.iter().map(|library| library.as_os_str()).collect();
    let folder = home.join(format!("opencl-vendors-{:.16}", Key::of(&names).to_string()));
    if !folder.exists() {
        let draft = tempfile::tempdir_in(&home)?;
        for (index, name) in names.iter().enumerate() {
            std::fs::write(
                draft.path().join(format!("{index:02}.icd")),
                [name.as_bytes(), b"\n"].concat(),
            )?;
        }
        // Another process may have been quicker.
        std::fs::rename(draft.path(), &folder)
            .or_else(|e| if folder.exists() { Ok(()) } else { Err(e) })?;
    }
    Ok(folder)
}
