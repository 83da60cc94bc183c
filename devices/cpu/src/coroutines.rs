//! Runs the vectors of a group as coroutines, for kernels in which one may wait for another.

use crate::arena::Arena;
use crate::pages::PAGE;
use crate::thread::STACK_RESERVE;
use corosensei::stack::{Stack, StackPointer};
use corosensei::{Coroutine, CoroutineResult, Yielder};
use std::ops::Range;
use zeolite_abi::CpuCoroutine;
use zeolite_hal::Result;

/// A group that waits for this long may be waiting for another thread, which needs the core.
const ROUNDS_BEFORE_YIELDING: u32 = 64;

/// A stack for each vector of a group.
pub struct Stacks {
    start: *mut u8,
    bytes_each: usize,
    count: u64,
}

struct OneStack(Range<usize>);

// SAFETY: the range is mapped and aligned. It has no guard page, which would cost two mappings for
// each vector of each thread; the code's bound on its stack stands in for one.
unsafe impl Stack for OneStack {
    fn base(&self) -> StackPointer {
        StackPointer::new(self.0.end).expect("it is mapped")
    }

    fn limit(&self) -> StackPointer {
        StackPointer::new(self.0.start).expect("it is mapped")
    }
}

/// What a coroutine yields is whether it is at a barrier.
type Pausing = Yielder<(), bool>;

#[repr(C)]
struct KernelCoroutine<'a> {
    for_kernel: CpuCoroutine,
    yielder: &'a Pausing,
}

unsafe extern "C" fn pause(coroutine: *const CpuCoroutine, at_barrier: u32) {
    // SAFETY: the kernel passes back the start of a `KernelCoroutine`, which lives while it runs.
    unsafe { &*coroutine.cast::<KernelCoroutine<'_>>() }.yielder.suspend(at_barrier != 0);
}

impl Stacks {
    pub fn reserve(arena: &mut Arena, count: u64, stack_bound: usize) -> Result<Self> {
        // Stacks a whole number of pages apart would compete for a few sets of the cache.
        let bytes_each = (stack_bound + STACK_RESERVE).next_multiple_of(PAGE) + 320;
        Ok(Self { start: arena.reserve(count * bytes_each as u64)?, bytes_each, count })
    }

    /// Runs `run_vector` for each vector, all to their ends.
    ///
    /// # Safety
    /// The arena is untouched since [`Self::reserve`], and `run_vector` keeps to the stack's bound.
    pub unsafe fn run_group(&self, run_vector: impl Fn(*const CpuCoroutine) + Copy + 'static) {
        let start = |vector: u64| {
            let low = self.start as usize + vector as usize * self.bytes_each;
            Coroutine::with_stack(OneStack(low..low + self.bytes_each), move |yielder, ()| {
                let coroutine =
                    KernelCoroutine { for_kernel: CpuCoroutine { pause, vector }, yielder };
                run_vector((&raw const coroutine).cast());
            })
        };
        let mut unfinished: Vec<_> = (0..self.count).map(|vector| (start(vector), false)).collect();
        let mut rounds = 0;
        while !unfinished.is_empty() {
            let all_arrived = unfinished.iter().all(|&(_, at_barrier)| at_barrier);
            rounds = if all_arrived { 0 } else { rounds + 1 };
            if rounds >= ROUNDS_BEFORE_YIELDING {
                std::thread::yield_now();
                rounds = 0;
            }
            unfinished.retain_mut(|(coroutine, at_barrier)| {
                if !*at_barrier || all_arrived {
                    let CoroutineResult::Yield(arrived) = coroutine.resume(()) else {
                        return false;
                    };
                    *at_barrier = arrived;
                }
                true
            });
        }
    }
}
