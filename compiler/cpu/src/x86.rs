//! How LLVM's x86 code generator is run. It takes most of a build's time.

use crate::Error;
use zeolite_abi::{CpuIsa, CpuTarget, Variant};
use zeolite_llvm::{Format, Level, Llvm, Machine, Setting};

/// Passes for scalar C, which find next to nothing in our code.
const NEEDLESS: [Setting; 12] = [
    Setting::on("disable-constant-hoisting"),
    Setting::on("disable-early-ifcvt"),
    Setting::on("disable-mergeicmps"),
    Setting::on("disable-partial-libcall-inlining"),
    Setting::on("disable-postra-machine-licm"),
    Setting::on("disable-postra-machine-sink"),
    Setting::on("disable-replace-with-vec-lib"),
    Setting::on("disable-x86-lea-opt"),
    Setting::on("no-x86-call-frame-opt"),
    Setting::on("x86-disable-avoid-SFB"),
    Setting::off("x86-cmov-converter"),
    Setting::off("enable-shrink-wrap"),
];

/// Passes that gain little, which code that someone waits for does without.
const SLOW: [Setting; 8] = [
    Setting::on("disable-copyprop"),
    Setting::on("disable-early-taildup"),
    Setting::on("disable-lsr"),
    Setting::on("disable-tail-duplicate"),
    Setting::on("disable-x86-domain-reassignment"),
    Setting::off("enable-misched"),
    Setting::off("x86-machine-combiner"),
    Setting { name: "grow-region-complexity-budget", value: "0", default: "10000" },
];

/// Without this pass a build takes a sixth less, and its code is up to half slower. That suits the
/// small kernels that array libraries build by the hundred, until one of them proves hot.
const HASTY: [Setting; 1] = [Setting::on("disable-cgp")];
const SMALL_TEXT_BYTES: usize = 22 << 10;

/// Passes whose time grows with the square of the code, and the size from which that shows.
const QUADRATIC: [Setting; 1] = [Setting::on("disable-machine-sink")];
const LARGE_TEXT_BYTES: usize = 256 << 10;

const MAX_THREADS: usize = 16;

/// About how many instructions LLVM gets as one function. Up to the smaller size its time is
/// nearly linear. Hot code has fewer cuts, at which values pass through memory.
pub fn part_size(variant: Variant) -> usize {
    if variant.tuned { 8000 } else { 1200 }
}

/// Returns an output for each module.
pub fn generate(
    llvm: &Llvm,
    modules: &[String],
    target: CpuTarget,
    variant: Variant,
    lanes: u32,
    format: Format,
) -> Result<Vec<Vec<u8>>, Error> {
    let cpu = match target.isa {
        CpuIsa::Avx2 => "x86-64-v3",
        CpuIsa::Avx512 => "x86-64-v4",
    };
    let mut options = NEEDLESS.to_vec();
    let is_general = !variant.tuned;
    if is_general {
        let bytes: usize = modules.iter().map(String::len).sum();
        options.extend(SLOW);
        options.extend(HASTY.iter().filter(|_| bytes <= SMALL_TEXT_BYTES));
        options.extend(QUADRATIC.iter().filter(|_| bytes > LARGE_TEXT_BYTES));
    }
    let machine = Machine {
        backend: "X86",
        triple: "x86_64-unknown-linux-gnu",
        cpu: cpu.into(),
        features: String::new(),
        level: if is_general { Level::Less } else { Level::Default },
        options,
    };
    let threads = if modules.len() > 1 { threads() } else { 1 };
    // Code for one work-item at a time has vector registers to spare for the likes of `float4`.
    let passes = match lanes == 1 && variant.tuned {
        true => "function(early-cse,slp-vectorizer,dce)",
        false => "function(early-cse,dce)",
    };
    Ok(llvm.compile_each(modules, &machine, passes, format, threads)?)
}

fn threads() -> usize {
    let chosen = zeolite_settings::get().compile_workers;
    chosen.map_or_else(zeolite_process::cores, usize::from).min(MAX_THREADS)
}
