//! Compiles OpenCL C to SPIR-V, outside the application.
//!
//! ```text
//! source ─clang's front end─▶ LLVM bitcode ─our writer─▶ SPIR-V
//! ```
//!
//! Clang 22 runs as a supervised child of a worker, and that worker translates what it writes. No
//! LLVM pass runs, since the driver optimises anyway.
#![forbid(unsafe_code)]

mod cache;
mod clang;
mod dialect;
mod embed;
mod includes;
mod options;
mod prelude;

pub use dialect::{Capabilities, Dialect};
pub use options::{OptionError, Options, Standard};
pub use zeolite_abi::pipe;
pub use zeolite_abi::source::{AccessQualifier, AddressSpace, ArgumentInfo, KernelInfo, Product};

use serde::{Deserialize, Serialize};
use std::path::Path;
use std::time::SystemTime;
use zeolite_jobs::Queue;
use zeolite_timeline::{Build, Subject};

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

#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Compiled {
    /// In an object, a symbol that is used but not defined is an import.
    #[serde(with = "serde_bytes")]
    pub spirv: Vec<u8>,
    pub kernels: Vec<KernelInfo>,
    /// Clang's warnings.
    pub log: String,
}

/// Compiles with this process's settings. An error is a build log.
pub fn compile(request: &Request) -> Result<Compiled, String> {
    compile_announcing(request, |_| {})
}

/// As [`compile`]. Before clang runs, `announce` gets an estimate of the number of kernels.
pub fn compile_announcing(
    request: &Request,
    announce: impl FnOnce(usize),
) -> Result<Compiled, String> {
    let announce = || announce(request.texts().map(count_kernels).sum());
    let settings = zeolite_settings::get();
    let mut compiled = compile_or_load(Queue::shared(), &settings.clang_path(), request, announce)?;
    if settings.check.is_some() {
        let headers = request.headers.iter().map(|header| (header.name, header.text));
        embed::embed(&mut compiled.spirv, headers.chain([(&b"<source>"[..], request.source)]));
    }
    Ok(compiled)
}

/// Counts `kernel void` and the like, without regard to macros and comments.
fn count_kernels(text: &[u8]) -> usize {
    let words = text.split(|byte| !byte.is_ascii_alphanumeric()).filter(|word| !word.is_empty());
    let pairs = words.clone().zip(words.skip(1));
    pairs.filter(|pair| matches!(pair, (b"kernel", b"void" | b"attribute"))).count()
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
    compile_or_load(queue, clang, request, || {})
}

fn compile_or_load(
    queue: &Queue,
    clang: &Path,
    request: &Request,
    on_miss: impl FnOnce(),
) -> Result<Compiled, String> {
    let start = zeolite_timeline::now();
    let record = |compiled: Option<&Compiled>, was_cached| {
        let kernels = compiled.map(|all| all.kernels.iter().map(|kernel| &*kernel.name).collect());
        let subject = Subject::OpenClC { source: request.source, kernels };
        zeolite_timeline::record_build(Build { subject, was_cached, in_background: false }, start);
    };
    let entry =
        queue.cache().map(|cache| cache::CacheEntry::new(cache, queue.compiler(), clang, request));
    if let Some(compiled) = entry.as_ref().and_then(cache::CacheEntry::load) {
        tracing::debug!("OpenCL C was found in the cache");
        record(Some(&compiled), true);
        return Ok(compiled);
    }
    on_miss();
    let started = SystemTime::now();
    let outcome = clang::run(queue, clang, request);
    record(outcome.as_ref().ok().map(|(compiled, _)| compiled), false);
    let (compiled, included) = outcome?;
    if let Some(entry) = entry {
        entry.store(&compiled, &included, started);
    }
    Ok(compiled)
}
