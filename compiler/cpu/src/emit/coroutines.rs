//! Hands the thread to another vector, in coroutine code. See [`CpuCoroutine`].

use super::Emitter;
use std::mem::offset_of;
use zeolite_abi::CpuCoroutine;
use zeolite_llvm::{Operand, Ty};

/// Many loops that might wait end after a few trips, and a pause costs about this many.
const YIELDS_PER_PAUSE: u64 = 32;

impl Emitter<'_> {
    /// Returns the address of a count of yields.
    pub fn start_counting_yields(&mut self) -> Operand {
        let count = self.w.alloca(4, 4);
        self.w.store(count, Ty::I32.constant(0), 4);
        count
    }

    pub fn yield_now_and_then(&mut self) {
        let address = self.yields.expect("only coroutine code yields");
        let count = self.w.load(Ty::I32, address, 4);
        let count = self.w.binary_imm("add", count, 1);
        self.w.store(address, count, 4);
        let trips = self.w.binary_imm("and", count, YIELDS_PER_PAUSE - 1);
        let goes_on = self.w.compare("icmp ne", trips, Ty::I32.constant(0));
        self.mostly_do(goes_on, |_| {}, |e| e.pause(false));
    }

    pub fn pause(&mut self, at_barrier: bool) {
        const { assert!(offset_of!(CpuCoroutine, pause) == 0) };
        let coroutine = self.scalar(*self.f.params().last().expect("the coroutine comes last"));
        let pause = self.w.load(coroutine.ty, coroutine, 8);
        let at_barrier = u32::from(at_barrier);
        self.w.effect(format_args!("call void {}({coroutine}, i32 {at_barrier})", pause.bare()));
    }
}
