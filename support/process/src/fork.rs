//! State that starts afresh in the child of a `fork`.

use std::marker::PhantomData;
use std::ptr;
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU32, Ordering};

static GENERATION: AtomicU32 = AtomicU32::new(0);

/// A number that changes in the child of every `fork` after the first call. It costs two loads.
#[inline]
pub fn fork_generation() -> u32 {
    static WATCHING: AtomicBool = AtomicBool::new(false);
    extern "C" fn in_child() {
        GENERATION.fetch_add(1, Ordering::Relaxed);
    }
    // Not a `Once`, which a fork could leave locked. Registering twice does no harm.
    if !WATCHING.load(Ordering::Acquire) {
        // SAFETY: the handler only touches an atomic, and glibc drops it if we are unloaded.
        unsafe { libc::pthread_atfork(None, None, Some(in_child)) };
        WATCHING.store(true, Ordering::Release);
    }
    GENERATION.load(Ordering::Relaxed)
}

/// A lazily made value of which each process has its own.
///
/// The child of a `fork` lacks the threads that the parent's value speaks of, and its locks may be
/// held for good. So the child leaks that value and makes another.
pub struct PerProcess<T> {
    current: AtomicPtr<Stamped<T>>,
    owns: PhantomData<T>,
}

struct Stamped<T> {
    generation: u32,
    value: T,
}

impl<T> PerProcess<T> {
    pub const fn new() -> Self {
        Self { current: AtomicPtr::new(ptr::null_mut()), owns: PhantomData }
    }
}

impl<T: Send + Sync> PerProcess<T> {
    /// Threads that race may each call `make`; all but one of the results are dropped.
    #[inline]
    pub fn get_or_init(&self, make: impl FnOnce() -> T) -> &T {
        let (generation, seen) = (fork_generation(), self.current.load(Ordering::Acquire));
        // SAFETY: a published value is freed only by `drop`, which has `self` to itself.
        match unsafe { seen.as_ref() } {
            Some(stamped) if stamped.generation == generation => &stamped.value,
            _ => self.replace(seen, Stamped { generation, value: make() }),
        }
    }

    #[cold]
    fn replace(&self, seen: *mut Stamped<T>, fresh: Stamped<T>) -> &T {
        let fresh = Box::into_raw(Box::new(fresh));
        let swap = self.current.compare_exchange(seen, fresh, Ordering::AcqRel, Ordering::Acquire);
        let published = swap.map_or_else(
            |winner| {
                // SAFETY: `fresh` came from a box above and was never published.
                drop(unsafe { Box::from_raw(fresh) });
                winner
            },
            |_| fresh,
        );
        // SAFETY: a published value is freed only by `drop`, which has `self` to itself.
        unsafe { &(*published).value }
    }
}

impl<T> Default for PerProcess<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T> Drop for PerProcess<T> {
    fn drop(&mut self) {
        let current = *self.current.get_mut();
        // SAFETY: the pointer is null or came from a box, and nothing borrows `self` any more.
        unsafe {
            if current.as_ref().is_some_and(|stamped| stamped.generation == fork_generation()) {
                drop(Box::from_raw(current));
            }
        }
    }
}
