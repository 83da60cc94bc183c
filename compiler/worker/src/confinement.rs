//! Cuts the worker loose from the application's state, and ties it to the application's life.

use nix::poll::{PollFd, PollFlags, poll};
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::sys::signal::{SigHandler, SigSet, Signal, kill, killpg, signal};
use nix::sys::socket::{getsockopt, sockopt::PeerCredentials};
use nix::sys::wait::{WaitPidFlag, waitpid};
use nix::unistd::{Pid, getpid, getppid};
use std::io;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use zeolite_settings::Settings;

const WATCH_MILLISECONDS: u16 = 500;

/// Drops what survives `exec`: open descriptors, blocked signals and ignored ones.
pub fn shed_inheritance() -> io::Result<()> {
    // SAFETY: this runs first in `main`, so nothing here owns a descriptor above standard error.
    unsafe { libc::syscall(libc::SYS_close_range, 3, u32::MAX, 0) };
    for inherited in [Signal::SIGCHLD, Signal::SIGHUP, Signal::SIGTERM] {
        // SAFETY: the default action runs none of our code.
        unsafe { signal(inherited, SigHandler::SigDfl) }?;
    }
    Ok(SigSet::empty().thread_set_mask()?)
}

/// The limits hold for each program that the worker starts, too.
pub fn limit_resources(settings: &Settings) -> io::Result<()> {
    let (inherited, hard) = getrlimit(Resource::RLIMIT_DATA)?;
    setrlimit(Resource::RLIMIT_DATA, settings.compile_memory.0.min(inherited), hard)?;
    setrlimit(Resource::RLIMIT_CORE, 0, 0)?;
    // When memory runs short, the kernel should take the worker and spare the application.
    let _ = std::fs::write("/proc/self/oom_score_adj", "1000");
    Ok(())
}

/// Waits for the application to go, and follows it even in mid-build.
///
/// The socket alone does not tell, because a fork of the application may keep it open. Nor does the
/// parent-death signal, which fires when the *thread* that started us ends.
pub fn leave_with_application(socket: &UnixStream) -> io::Result<()> {
    let (application, parent) = (getsockopt(socket, PeerCredentials)?.pid(), getppid());
    let hung_up = || {
        let mut watched = [PollFd::new(socket.as_fd(), PollFlags::empty())];
        poll(&mut watched, WATCH_MILLISECONDS) == Ok(1)
    };
    // Under a wrapper such as a profiler, the application is not our parent.
    let exists = || kill(Pid::from_raw(application), None) != Err(nix::Error::ESRCH);
    while !hung_up() && getppid() == parent && exists() {}
    leave()
}

/// Ends the worker and all that it started, without running LLVM's destructors under a build.
pub fn leave() -> ! {
    let has_children = waitpid(None, Some(WaitPidFlag::WNOHANG)).is_ok();
    if has_children {
        let _ = killpg(getpid(), Signal::SIGKILL);
    }
    // SAFETY: `_exit` has no preconditions.
    unsafe { libc::_exit(0) }
}
