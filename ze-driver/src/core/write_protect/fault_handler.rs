//! Write protection where `userfaultfd` is forbidden, as in many containers: the pages are made
//! read-only, and a writer waits in a handler of `SIGSEGV`.
//!
//! The handler stays, because a thread may get its signal long after the fault. It passes on every
//! signal but those for a write that would now succeed.

use libc::{c_int, c_void, siginfo_t};
use nix::errno::Errno;
use nix::sys::signal::{SaFlags, SigAction, SigHandler, Signal, raise, sigaction};
use std::ops::Range;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::sync::{Mutex, MutexGuard, OnceLock};
use zeolite_process::{PerProcess, futex, lock};

type Handler = extern "C" fn(c_int, *mut siginfo_t, *mut c_void);

/// The application may put a handler over ours that calls ours in turn. Going over that takes
/// another of ours, or the two would call each other for ever.
const HANDLERS: [Handler; 4] = [handle::<0>, handle::<1>, handle::<2>, handle::<3>];
const SEGV_ACCERR: c_int = 2;
/// In x86-64's error code of a page fault.
const WRITE_FAULT: i64 = 2;

/// What each handler has replaced, and the handler's own address.
static INSTALLED: [OnceLock<(SigAction, usize)>; HANDLERS.len()] = [const { OnceLock::new() }; _];
/// The id of the process while it has protected pages, so that the child of a `fork` does not wait.
static PROTECTOR: AtomicU32 = AtomicU32::new(0);
static TURN: PerProcess<Mutex<()>> = PerProcess::new();

pub struct WriteProtection {
    pages: Range<u64>,
    _turn: MutexGuard<'static, ()>,
}

impl WriteProtection {
    /// # Safety
    /// The pages are the caller's own, and writable.
    pub unsafe fn new(pages: Range<u64>) -> Option<Self> {
        let protection = Self { pages, _turn: lock(TURN.get_or_init(Mutex::default)) };
        install()?;
        PROTECTOR.store(std::process::id(), SeqCst);
        protection.protect(libc::PROT_READ).then_some(protection)
    }

    fn protect(&self, protection: c_int) -> bool {
        let Range { start, end } = self.pages;
        // SAFETY: the pages are ours, and the handler holds up those who write to them.
        unsafe { libc::mprotect(start as _, (end - start) as _, protection) == 0 }
    }
}

impl Drop for WriteProtection {
    fn drop(&mut self) {
        self.protect(libc::PROT_READ | libc::PROT_WRITE);
        PROTECTOR.store(0, SeqCst);
        futex::wake(&PROTECTOR, i32::MAX as u32);
    }
}

fn install() -> Option<()> {
    // SAFETY: zeros are a valid action, and the first call only reads the current one.
    unsafe {
        let mut current: libc::sigaction = std::mem::zeroed();
        libc::sigaction(libc::SIGSEGV, std::ptr::null(), &mut current);
        if INSTALLED.iter().filter_map(OnceLock::get).any(|&(_, own)| own == current.sa_sigaction) {
            return Some(());
        }
        let (slot, handler) =
            INSTALLED.iter().zip(HANDLERS).find(|(slot, _)| slot.get().is_none())?;
        // The handler that is replaced runs inside ours, under the mask and flags that it asked for.
        let mut own = current;
        own.sa_sigaction = handler as usize;
        own.sa_flags = current.sa_flags & !libc::SA_RESETHAND | libc::SA_SIGINFO | libc::SA_ONSTACK;
        slot.get_or_init(|| {
            (std::mem::transmute::<libc::sigaction, SigAction>(current), own.sa_sigaction)
        });
        (libc::sigaction(libc::SIGSEGV, &own, std::ptr::null_mut()) == 0).then_some(())
    }
}

/// Has Linux add zero to the word, atomically.
fn is_writable(address: usize) -> bool {
    let (word, add_zero) = (address & !3, libc::FUTEX_OP(libc::FUTEX_OP_ADD, 0, 0, 0));
    let (operation, unused) = (libc::FUTEX_WAKE_OP | libc::FUTEX_PRIVATE_FLAG, AtomicU32::new(0));
    // SAFETY: the call checks the address, and changes no value.
    unsafe {
        libc::syscall(libc::SYS_futex, unused.as_ptr(), operation, 0, 0usize, word, add_zero) >= 0
    }
}

/// Waits until no pages are protected, and returns whether a write to `address` may succeed now.
fn wait_until_writable(address: usize) -> bool {
    let process = std::process::id();
    while PROTECTOR.load(SeqCst) == process {
        futex::wait(&PROTECTOR, process, None);
    }
    is_writable(address) || PROTECTOR.load(SeqCst) == process
}

extern "C" fn handle<const SLOT: usize>(signal: c_int, info: *mut siginfo_t, context: *mut c_void) {
    let errno = Errno::last_raw();
    // SAFETY: these are the arguments of a signal handler, and all that is called is safe in one.
    unsafe {
        let is_write = (*info).si_code == SEGV_ACCERR && {
            let registers = &(*context.cast::<libc::ucontext_t>()).uc_mcontext.gregs;
            registers[libc::REG_ERR as usize] & WRITE_FAULT != 0
        };
        let can_retry = is_write && wait_until_writable((*info).si_addr().addr());
        Errno::set_raw(errno);
        let Some((replaced, _)) = INSTALLED[SLOT].get().filter(|_| !can_retry) else { return };
        match replaced.handler() {
            _ if replaced.flags().contains(SaFlags::SA_RESETHAND) => step_aside(replaced, info),
            SigHandler::SigAction(handler) => handler(signal, info, context),
            SigHandler::Handler(handler) => handler(signal),
            SigHandler::SigDfl | SigHandler::SigIgn => step_aside(replaced, info),
        }
    }
}

/// Puts `replaced` back, and lets the signal come again.
///
/// # Safety
/// `info` is that of the signal which is being handled.
unsafe fn step_aside(replaced: &SigAction, info: *const siginfo_t) {
    // SAFETY: the action is the application's own. A fault repeats itself; a sent signal does not.
    unsafe {
        let _ = sigaction(Signal::SIGSEGV, replaced);
        if (*info).si_code <= 0 {
            let _ = raise(Signal::SIGSEGV);
        }
    }
}
