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

pub fn generate(
    llvm: &Llvm,
    text: &str,
    target: CpuTarget,
    variant: Variant,
    format: Format,
) -> Result<Vec<u8>, Error> {
    let cpu = match target.isa {
        CpuIsa::Avx2 => "x86-64-v3",
        CpuIsa::Avx512 => "x86-64-v4",
    };
    let mut options = NEEDLESS.to_vec();
    let is_general = !variant.tuned;
    if is_general {
        options.extend(SLOW);
        options.extend(HASTY.iter().filter(|_| text.len() <= SMALL_TEXT_BYTES));
        options.extend(QUADRATIC.iter().filter(|_| text.len() > LARGE_TEXT_BYTES));
    }
    let machine = Machine {
        backend: "X86",
        triple: "x86_64-unknown-linux-gnu",
        cpu: cpu.into(),
        features: String::new(),
        level: if is_general { Level::Less } else { Level::Default },
        options,
    };
    Ok(llvm.compile(text, &machine, "function(early-cse,dce)", format)?)
}
