//! Runs a group's vectors by the contract of [`CpuCoroutine`], the last one first.

use crate::harness::Pages;
use corosensei::stack::{Stack, StackPointer};
use corosensei::{Coroutine, CoroutineResult, Yielder};
use zeolite_abi::CpuCoroutine;

/// For the frames of the test itself.
const STACK_RESERVE: usize = 48 << 10;

struct GuardedStack(Pages);

// SAFETY: the pages are mapped and aligned, and lie between guard pages.
unsafe impl Stack for GuardedStack {
    fn base(&self) -> StackPointer {
        self.limit().checked_add(self.0.contents().len()).unwrap()
    }

    fn limit(&self) -> StackPointer {
        StackPointer::new(self.0.start as usize).unwrap()
    }
}

#[repr(C)]
struct KernelCoroutine<'a>(CpuCoroutine, &'a Yielder<(), ()>);

/// The random kernels never wait for each other but at barriers.
unsafe extern "C" fn pause(coroutine: *const CpuCoroutine, at_barrier: u32) {
    if at_barrier != 0 {
        // SAFETY: the kernel passes back the start of a live `KernelCoroutine`.
        unsafe { &*coroutine.cast::<KernelCoroutine>() }.1.suspend(());
    }
}

pub fn run_group(
    vectors: u64,
    stack_bytes: usize,
    run_vector: impl Fn(*const CpuCoroutine) + Copy + 'static,
) {
    let start = |vector| {
        Coroutine::with_stack(
            GuardedStack(Pages::new(stack_bytes + STACK_RESERVE)),
            move |yielder, ()| {
                let coroutine = KernelCoroutine(CpuCoroutine { pause, vector }, yielder);
                run_vector((&raw const coroutine).cast());
            },
        )
    };
    let mut unfinished: Vec<_> = (0..vectors).rev().map(start).collect();
    while !unfinished.is_empty() {
        unfinished.retain_mut(|vector| vector.resume(()) == CoroutineResult::Yield(()));
    }
}
