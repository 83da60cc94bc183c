//! The front end by itself, with the real clang and worker. The values that kernels compute are
//! checked by the OpenCL layer's tests.

mod built_ins;
mod cache;
mod diagnostics;
mod output;

use std::path::Path;
use std::process::Command;
use zeolite_clc::{Capabilities, Compiled, Dialect, Header, Options, Product, Request};
use zeolite_jobs::Queue;
use zeolite_settings::Settings;

/// A compiler with its own empty cache.
struct Compiler {
    folder: tempfile::TempDir,
    queue: Queue,
    clang: std::path::PathBuf,
    dialect: Dialect,
}

impl Compiler {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let cache_dir = Some(folder.path().join("cache"));
        let settings = Settings { cache: true, cache_dir, ..zeolite_settings::get().clone() };
        let dialect = Dialect::new(Capabilities { fp16: false, ..Capabilities::ALL });
        Self { queue: Queue::new(&settings), clang: settings.clang_path(), dialect, folder }
    }

    fn build(&self, source: impl AsRef<[u8]>, options: &str) -> Result<Compiled, String> {
        self.compile(source.as_ref(), options, &[], Product::Executable)
    }

    fn compile(
        &self,
        source: &[u8],
        options: &str,
        headers: &[Header],
        product: Product,
    ) -> Result<Compiled, String> {
        let options = &Options::for_compiling(options.as_bytes()).unwrap();
        let request = Request { source, options, dialect: &self.dialect, headers, product };
        zeolite_clc::compile_with(&self.queue, &self.clang, &request)
    }

    fn write(&self, name: &str, text: &str) {
        let path = self.folder.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap_or(Path::new(""))).unwrap();
        std::fs::write(path, text).unwrap();
    }
}

/// Validates the module, and returns its text.
fn disassemble(compiler: &Compiler, compiled: &Compiled) -> String {
    let path = compiler.folder.path().join("module.spv");
    std::fs::write(&path, &compiled.spirv).unwrap();
    let run = |tool| Command::new(tool).arg(&path).output().expect("spirv-tools is installed");
    assert_eq!(String::from_utf8_lossy(&run("spirv-val").stderr), "");
    String::from_utf8(run("spirv-dis").stdout).unwrap()
}
