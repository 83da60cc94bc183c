//! Turns the bitcode that clang writes into SPIR-V.

use crate::catching_panics;
use zeolite_abi::source::Product;
use zeolite_jobs::Finished;
use zeolite_jobs::protocol::BITCODE_END;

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
    let (output, mark) = (&finished.stdout, BITCODE_END.as_bytes());
    let end = output.windows(mark.len()).rposition(|window| window == mark);
    if let Some(end) = end.filter(|_| finished.exit_code == 0) {
        loaded.map_err(|why| format!("error: {why}"))?;
        let translate = || zeolite_spirv_writer::translate(&output[..end], product);
        finished.translation = catching_panics(translate)?;
        finished.stdout.drain(..end + mark.len());
    }
    Ok(finished)
}
