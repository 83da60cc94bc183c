//! Where the parts of an installation are, found relative to the running code.
//!
//! ```text
//! bin/zeolite
//! lib/libze_zeolite.so.1, lib/libcl_on_ze.so.1
//! lib/zeolite/zeolite-worker, lib/zeolite/libzeolite_{fork_server,intel_sim}.so
//! lib/zeolite/loader/, lib/zeolite/libstdc++/          a Level Zero loader that SYCL accepts
//! lib/zeolite/llvm/bin/clang, lib/zeolite/llvm/lib/    in the tarball and the wheel only
//! ```
//!
//! Cargo's target folder works too: there the worker lies beside the libraries.

use crate::Settings;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};
use std::sync::OnceLock;

const WORKER: &str = "zeolite-worker";
/// The library in the private folder that a worker preloads into clang.
pub const FORK_SERVER: &str = "libzeolite_fork_server.so";
const LLVM: &str = "libLLVM.so.22.1";
const PTX_ASSEMBLER: &str = "libnvidia-ptxjitcompiler.so.1";
/// Where distributions put shared libraries.
pub const SYSTEM_LIBRARIES: [&str; 5] = [
    "/usr/lib/x86_64-linux-gnu",
    "/usr/lib/llvm-22/lib",
    "/usr/lib64",
    "/usr/lib",
    "/usr/local/lib",
];

/// The folder that holds the worker and whatever is bundled.
pub fn private_folder() -> &'static Path {
    static FOLDER: OnceLock<PathBuf> = OnceLock::new();
    FOLDER.get_or_init(|| {
        let object = this_object().or_else(|| std::env::current_exe().ok()).unwrap_or_default();
        let here = object.parent().unwrap_or(Path::new("/"));
        let above = here.parent().unwrap_or(here);
        match here.file_name().and_then(OsStr::to_str) {
            _ if here.join(WORKER).exists() => here.into(),
            Some("bin") => above.join("lib/zeolite"),
            Some("deps" | "examples") => above.into(),
            _ => here.join("zeolite"),
        }
    })
}

/// The file that this code was loaded from. Unlike `dladdr`, the kernel's answer is absolute, so it
/// survives a change of working directory.
pub fn this_object() -> Option<PathBuf> {
    let address = this_object as *const () as usize;
    let maps = std::fs::read("/proc/self/maps").ok()?;
    maps.split(|&byte| byte == b'\n').find_map(|line| {
        let (fields, path) = line.split_at(line.iter().position(|&byte| byte == b'/')?);
        let (start, end) = str::from_utf8(fields).ok()?.split(' ').next()?.split_once('-')?;
        let range = usize::from_str_radix(start, 16).ok()?..usize::from_str_radix(end, 16).ok()?;
        range.contains(&address).then(|| OsStr::from_bytes(path).into())
    })
}

pub fn level_zero_driver() -> PathBuf {
    library("libze_zeolite.so")
}

pub fn opencl_driver() -> PathBuf {
    library("libcl_on_ze.so")
}

/// The library that `zeolite run --device intel-sim` preloads.
pub fn intel_simulator() -> PathBuf {
    private_folder().join("libzeolite_intel_sim.so")
}

fn library(name: &str) -> PathBuf {
    let (in_target_folder, installed) = (private_folder().join(name), format!("{name}.1"));
    if in_target_folder.exists() {
        in_target_folder
    } else {
        private_folder().with_file_name(installed)
    }
}

/// The libraries of the bundled LLVM and clang, which are the library path of child processes.
pub fn bundled_llvm_libraries() -> Option<PathBuf> {
    Some(private_folder().join("llvm/lib")).filter(|folder| folder.is_dir())
}

/// Looks a program up as a shell would.
pub fn find_program(name: &Path) -> Option<PathBuf> {
    if name.components().count() > 1 {
        return std::path::absolute(name).ok().filter(|path| path.is_file());
    }
    let search = std::env::var_os("PATH").unwrap_or_default();
    let folders = std::env::split_paths(&search).filter(|folder| folder.is_absolute());
    folders.chain(["/usr/bin".into()]).map(|folder| folder.join(name)).find(|path| path.is_file())
}

/// Each of these is the best guess, whether or not there is such a file, so that an error can name it.
impl Settings {
    pub fn worker_path(&self) -> PathBuf {
        match &self.worker {
            Some(chosen) => find_program(chosen).unwrap_or_else(|| chosen.clone()),
            None => private_folder().join(WORKER),
        }
    }

    /// What to hand to `dlopen`.
    pub fn llvm_path(&self) -> PathBuf {
        self.llvm.clone().unwrap_or_else(|| {
            let folders =
                bundled_llvm_libraries().into_iter().chain(SYSTEM_LIBRARIES.map(PathBuf::from));
            let found = folders.map(|folder| folder.join(LLVM)).find(|path| path.exists());
            found.unwrap_or_else(|| LLVM.into())
        })
    }

    /// What to hand to `dlopen` in a worker, which lacks the application's library path.
    pub fn ptx_assembler_path(&self) -> PathBuf {
        self.ptx_assembler.clone().unwrap_or_else(|| {
            let search = std::env::var_os("LD_LIBRARY_PATH").unwrap_or_default();
            let folders = std::env::split_paths(&search).filter(|folder| folder.is_absolute());
            let found = folders.map(|folder| folder.join(PTX_ASSEMBLER)).find(|path| path.exists());
            found.unwrap_or_else(|| PTX_ASSEMBLER.into())
        })
    }

    pub fn clang_path(&self) -> PathBuf {
        let bundled = || Some(private_folder().join("llvm/bin/clang")).filter(|path| path.exists());
        let name = self.clang.clone().or_else(bundled).unwrap_or_else(|| "clang-22".into());
        find_program(&name).unwrap_or(name)
    }

    /// `None` if the cache is switched off or the user has no home.
    pub fn cache_folder(&self) -> Option<PathBuf> {
        let absolute = |name| std::env::var_os(name).map(PathBuf::from).filter(|p| p.is_absolute());
        match &self.cache_dir {
            _ if !self.cache => None,
            Some(chosen) => std::path::absolute(chosen).ok(),
            None => absolute("XDG_CACHE_HOME")
                .or_else(|| Some(absolute("HOME").filter(|home| home.is_dir())?.join(".cache")))
                .map(|caches| caches.join("zeolite")),
        }
    }
}
