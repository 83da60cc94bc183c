//! Runs a group's SIMD values by the contract of [`CpuTurn`], the last one first.

use crate::harness::Pages;
use corosensei::stack::{Stack, StackPointer};
use corosensei::{Coroutine, CoroutineResult, Yielder};
use zeolite_abi::CpuTurn;

const STACK_BYTES: usize = 256 << 10;

struct GuardedStack(Pages);

// SAFETY: the pages are mapped and aligned, and lie between guard pages.
unsafe impl Stack for GuardedStack {
    fn base(&self) -> StackPointer {
        self.limit().checked_add(STACK_BYTES).unwrap()
    }

    fn limit(&self) -> StackPointer {
        StackPointer::new(self.0.start as usize).unwrap()
    }
}

#[repr(C)]
struct Turn<'a>(CpuTurn, &'a Yielder<(), ()>);

/// The random kernels never wait for each other but at barriers.
unsafe extern "C" fn pause(turn: *const CpuTurn, at_barrier: u32) {
    if at_barrier != 0 {
        // SAFETY: the kernel passes back the start of a live `Turn`.
        unsafe { &*turn.cast::<Turn>() }.1.suspend(());
    }
}

pub fn run_group(values: u64, run_value: impl Fn(*const CpuTurn) + Copy + 'static) {
    let start = |value| {
        Coroutine::with_stack(GuardedStack(Pages::new(STACK_BYTES)), move |yielder, ()| {
            let turn = Turn(CpuTurn { pause, value }, yielder);
            run_value((&raw const turn).cast());
        })
    };
    let mut unfinished: Vec<_> = (0..values).rev().map(start).collect();
    while !unfinished.is_empty() {
        unfinished.retain_mut(|value| value.resume(()) == CoroutineResult::Yield(()));
    }
}
