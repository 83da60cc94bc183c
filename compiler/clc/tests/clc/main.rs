//! The front end by itself, with the real clang. The values that the fixed built-ins compute are
//! checked by the OpenCL layer's tests.

mod cache;
mod diagnostics;
mod output;

use std::path::Path;
use zeolite_clc::{Capabilities, Compiled, Dialect, Header, Options, Product, Request};
use zeolite_jobs::Queue;
use zeolite_settings::Settings;

/// A compiler with its own empty cache.
struct Compiler {
    folder: tempfile::TempDir,
    queue: Queue,
    clang: std::path::PathBuf,
}

impl Compiler {
    fn new() -> Self {
        let folder = tempfile::tempdir().unwrap();
        let cache_dir = Some(folder.path().join("cache"));
        let settings = Settings { cache: true, cache_dir, ..zeolite_settings::get().clone() };
        Self { queue: Queue::new(&settings), clang: settings.clang_path(), folder }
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
        let dialect = &Dialect::new(Capabilities { fp16: false, ..Capabilities::ALL });
        let request = Request { source, options, dialect, headers, product };
        zeolite_clc::compile_with(&self.queue, &self.clang, &request)
    }

    fn write(&self, name: &str, text: &str) {
        let path = self.folder.path().join(name);
        std::fs::create_dir_all(path.parent().unwrap_or(Path::new(""))).unwrap();
        std::fs::write(path, text).unwrap();
    }
}
