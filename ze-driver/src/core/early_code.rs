//! Decides which builds also make their kernels' [early variants](zeolite_selector::Selector::early_variant).
//!
//! Tuned code takes longer to compile than many a first launch lasts. So a small program that is
//! built from source, when the arrays for long launches are there already, waits for it briefly.

use super::loaded_kernel::LoadedKernel;
use super::{Context, Device, checks, compiler};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, mpsc};
use std::time::Duration;
use zeolite_abi::{KernelImage, MAX_EAGER_KERNELS, Target};

/// With less memory than this in the context, launches are likely to be short.
const LARGE_BYTES: u64 = 2 << 20;
/// In units of [`KernelImage::size`]. It bounds what a process that builds many programs can lose.
static CREDIT: AtomicU64 = AtomicU64::new(1500);
const KERNEL_COSTS: std::ops::RangeInclusive<u64> = 250..=750;
/// Code that takes longer still arrives, but the build returns without it.
const PATIENCE: Duration = Duration::from_millis(100);
const STACK_BYTES: usize = 1 << 20;

/// A source has been compiled. Otherwise only the cache is asked: SYCL builds a module as part of
/// its first launch, where waiting would gain nothing.
static HAS_SOURCE: AtomicBool = AtomicBool::new(false);

pub(super) fn note_source() {
    HAS_SOURCE.store(true, Relaxed);
}

/// `load` gives a kernel of the module by its name.
pub(super) fn prepare(
    context: &Context,
    device: &Device,
    kernels: &[KernelImage],
    load: impl Fn(&str) -> Option<Arc<LoadedKernel>>,
) {
    let target = device.info.target;
    let suits = matches!(target, Target::Cpu(_))
        && kernels.len() <= MAX_EAGER_KERNELS
        && CREDIT.load(Relaxed) >= *KERNEL_COSTS.start()
        && checks::debugging(target).is_none()
        && context.holds_at_least(LARGE_BYTES);
    if !suits {
        return;
    }
    let (running, all_ended) = mpsc::channel::<()>();
    for image in kernels.iter().filter(|image| image.size <= *KERNEL_COSTS.end()) {
        let Some(kernel) = load(&image.signature.name) else { continue };
        let Some(variant) = kernel.selector.early_variant() else { continue };
        let cost = image.size.max(*KERNEL_COSTS.start());
        if CREDIT.try_update(Relaxed, Relaxed, |credit| credit.checked_sub(cost)).is_err() {
            continue;
        }
        // Without the early variant, a kernel runs its general code.
        if let Some(code) = compiler::cached_kernel(&kernel.source, variant) {
            let _ = kernel.selector.install_early(&code);
        } else if HAS_SOURCE.load(Relaxed) {
            let (source, selector) = (kernel.source.clone(), Arc::downgrade(&kernel.selector));
            let running = running.clone();
            let _ = zeolite_process::spawn("zeolite-compile", STACK_BYTES, move || {
                let compiled = compiler::kernel(&source, variant);
                if let (Ok(code), Some(selector)) = (compiled, selector.upgrade()) {
                    let _ = selector.install_early(&code);
                }
                drop(running);
            });
        }
    }
    drop(running);
    let _ = all_ended.recv_timeout(PATIENCE);
}
