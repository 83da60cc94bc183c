//! Compiles OpenCL C to SPIR-V with clang 22, which runs as a supervised child process.
//!
//! ```text
//! source ─clang's front end─▶ LLVM IR ─link the fixes, drop unused code─▶ LLVM IR ─clang's back end─▶ SPIR-V
//! ```
//!
//! Both ends are forks of one clang that stays loaded. No LLVM pass runs: the back end
//! is reliable only on unoptimised code, and the driver optimises anyway.
#![forbid(unsafe_code)]

mod cache;
mod clang;
mod dialect;
mod fixes;
mod includes;
mod ir;
mod link;
mod options;
mod prelude;

pub use dialect::{Capabilities, Dialect};
pub use ir::{AccessQualifier, AddressSpace, ArgumentInfo, KernelInfo};
pub use options::{OptionError, Options, Standard};

use serde::{Deserialize, Serialize};
use std::path::Path;
use std::time::SystemTime;
use zeolite_jobs::Queue;
use zeolite_timeline::Build;

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Request<'a> {
    #[serde(with = "serde_bytes")]
    pub source: &'a [u8],
    pub options: &'a Options,
    pub dialect: &'a Dialect,
    /// Headers that `#include` finds before any file.
    pub headers: &'a [Header<'a>],
    pub product: Product,
}

impl Request<'_> {
    /// All the OpenCL C in the request: the source, the headers and the options' macros.
    fn texts(&self) -> impl Iterator<Item = &[u8]> {
        let flags = self.options.clang_flags.iter().map(|flag| flag.as_encoded_bytes());
        self.headers.iter().map(|header| header.text).chain([self.source]).chain(flags)
    }
}

fn mentions(text: &[u8], words: &[&str]) -> bool {
    let text = String::from_utf8_lossy(text);
    words.iter().any(|word| text.contains(word))
}

#[derive(Clone, Copy, Debug, Serialize)]
pub struct Header<'a> {
    #[serde(with = "serde_bytes")]
    pub name: &'a [u8],
    #[serde(with = "serde_bytes")]
    pub text: &'a [u8],
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
pub enum Product {
    /// A whole program, which exports only its kernels and variables.
    Executable,
    /// A unit that may be linked with others.
    Object,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Compiled {
    /// A function that is called but not defined is an import here.
    #[serde(with = "serde_bytes")]
    pub spirv: Vec<u8>,
    pub kernels: Vec<KernelInfo>,
    /// Clang's warnings.
    pub log: String,
}

/// Compiles with this process's settings. An error is a build log.
pub fn compile(request: &Request) -> Result<Compiled, String> {
    compile_with(Queue::shared(), &zeolite_settings::get().clang_path(), request)
}

/// Compiles a whole program that has every extension, for tools and tests.
pub fn compile_program(source: impl AsRef<[u8]>, options: &str) -> Result<Compiled, String> {
    compile(&Request {
        source: source.as_ref(),
        options: &Options::for_compiling(options.as_bytes()).map_err(|error| error.to_string())?,
        dialect: &Dialect::new(Capabilities::ALL),
        headers: &[],
        product: Product::Executable,
    })
}

/// Compiles with a given clang, under the workers and the cache of `queue`.
pub fn compile_with(queue: &Queue, clang: &Path, request: &Request) -> Result<Compiled, String> {
    let start = zeolite_timeline::now();
    let record = |was_cached| {
        let build = Build { subject: "OpenCL C", was_cached, in_background: false };
        zeolite_timeline::record_build(build, start);
    };
    let entry = queue.cache().map(|cache| cache::Entry::new(cache, clang, request));
    if let Some(compiled) = entry.as_ref().and_then(cache::Entry::load) {
        tracing::debug!("OpenCL C was found in the cache");
        record(true);
        return Ok(compiled);
    }
    let started = SystemTime::now();
    let outcome = clang::run(queue, clang, request);
    record(false);
    let (compiled, included) = outcome?;
    if let Some(entry) = entry {
        entry.store(&compiled, &included, started);
    }
    Ok(compiled)
}
