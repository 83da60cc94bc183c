//! The state of the running thread, which may be the application's.

use std::arch::asm;
use std::cell::Cell;
use std::mem::MaybeUninit;
use std::time::Duration;
use zeolite_process::host_clock;

/// The stack of each of our own threads. Only what is touched takes memory.
pub const STACK_BYTES: usize = 64 << 20;
/// For our own frames, completions and signal handlers.
pub const STACK_RESERVE: usize = 48 << 10;
/// How long an idle thread stays awake: about the cost of sleeping and being woken.
const SPIN: Duration = Duration::from_micros(100);

/// A short allowance of busy waiting.
pub struct Spin {
    until: u64,
}

impl Spin {
    pub fn start() -> Self {
        Self { until: host_clock() + SPIN.as_nanos() as u64 }
    }

    /// Whether `happened` came true in time.
    pub fn until(&self, happened: impl Fn() -> bool) -> bool {
        while host_clock() < self.until {
            for _ in 0..64 {
                if happened() {
                    return true;
                }
                std::hint::spin_loop();
            }
            // The thread that we wait for may be queued on this very core.
            std::thread::yield_now();
        }
        false
    }
}

/// Whether this much more stack is sure to be there. On a coroutine's stack it never is.
#[inline]
pub fn has_stack_for(bytes: usize) -> bool {
    thread_local!(static BOUNDS: Cell<Option<(usize, usize)>> = const { Cell::new(None) });
    let (low, high) = BOUNDS.get().unwrap_or_else(|| {
        let bounds = stack_bounds();
        BOUNDS.set(Some(bounds));
        bounds
    });
    let here: usize;
    // SAFETY: this only reads the stack pointer.
    unsafe { asm!("mov {}, rsp", out(reg) here, options(nomem, nostack, preserves_flags)) };
    (low + STACK_RESERVE + bytes..high).contains(&here)
}

#[cold]
fn stack_bounds() -> (usize, usize) {
    let (mut attributes, mut low, mut size) = (MaybeUninit::uninit(), std::ptr::null_mut(), 0);
    // SAFETY: the attributes are read and destroyed only if they were filled in.
    unsafe {
        if libc::pthread_getattr_np(libc::pthread_self(), attributes.as_mut_ptr()) == 0 {
            libc::pthread_attr_getstack(attributes.as_ptr(), &mut low, &mut size);
            libc::pthread_attr_destroy(attributes.as_mut_ptr());
        }
    }
    (low as usize, low as usize + size)
}

/// Gives kernels the floating-point state that they expect, and gives the thread its own back,
/// exception flags included.
pub struct DefaultFloatingPoint {
    saved: u32,
}

impl DefaultFloatingPoint {
    /// Round to nearest, denormals kept, all exceptions masked.
    const CONTROL: u32 = 0x1f80;
    const FLAGS: u32 = 0x3f;

    #[inline]
    pub fn enter() -> Self {
        let saved = read_mxcsr();
        if saved & !Self::FLAGS != Self::CONTROL {
            write_mxcsr(Self::CONTROL);
        }
        Self { saved }
    }
}

impl Drop for DefaultFloatingPoint {
    #[inline]
    fn drop(&mut self) {
        if read_mxcsr() != self.saved {
            write_mxcsr(self.saved);
        }
    }
}

fn read_mxcsr() -> u32 {
    let mut value = 0;
    // SAFETY: this stores four bytes into `value`.
    unsafe { asm!("stmxcsr [{}]", in(reg) &raw mut value, options(nostack, preserves_flags)) };
    value
}

fn write_mxcsr(value: u32) {
    // SAFETY: the value is the default one, or the one that the thread had before.
    unsafe { asm!("ldmxcsr [{}]", in(reg) &raw const value, options(nostack, readonly)) };
}
