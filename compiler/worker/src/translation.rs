//! Turns the bitcode that clang writes into SPIR-V.

use crate::catching_panics;
use zeolite_abi::source::Product;
use zeolite_jobs::Finished;

const BITCODE_MAGIC: &[u8] = b"BC\xc0\xde";

pub fn run(
    product: Product,
    front_end: impl FnOnce() -> Result<Finished, String>,
) -> Result<Finished, String> {
    // The first time, loading LLVM takes about as long as loading clang.
    let (finished, loaded) = std::thread::scope(|scope| {
        let library = zeolite_settings::get().llvm_path();
        let loader = scope.spawn(move || zeolite_spirv_writer::load_llvm(library.as_os_str()));
        (front_end(), loader.join().expect("loading does not panic"))
    });
    let mut finished = finished?;
    let output = &finished.stdout;
    let start = output.windows(BITCODE_MAGIC.len()).position(|window| window == BITCODE_MAGIC);
    if let Some(start) = start.filter(|_| finished.exit_code == 0) {
        loaded.map_err(|why| format!("error: {why}"))?;
        let translate = || zeolite_spirv_writer::translate(&output[start..], product);
        finished.translation = catching_panics(translate)?;
        finished.stdout.truncate(start);
    }
    Ok(finished)
}
