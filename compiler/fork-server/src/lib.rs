//! Turns the program that it is preloaded into into a fork server.
//!
//! Loading clang's libraries and running their constructors costs several times as much as a small
//! compilation. Here the program stops short of `main`, and forks for each request of a worker.
//! Every run thus starts from the same fresh state, in a process of its own.
//!
//! Requests arrive on the socket that is standard output; see [`zeolite_jobs::protocol`].

use libc::{c_char, c_int, c_void};
use nix::sys::prctl::set_pdeathsig;
use nix::sys::signal::Signal;
use nix::sys::socket::{ControlMessageOwned, MsgFlags, recvmsg};
use nix::unistd::{ForkResult, dup2_stderr, dup2_stdin, dup2_stdout, fork};
use std::ffi::CString;
use std::io::{self, IoSliceMut};
use std::os::fd::{AsFd, AsRawFd, FromRawFd, OwnedFd, RawFd};
use std::os::unix::ffi::OsStringExt;
use std::os::unix::net::UnixStream;
use std::sync::OnceLock;
use zeolite_jobs::{Tool, protocol};

type Strings = *mut *mut c_char;
type Main = unsafe extern "C" fn(c_int, Strings, Strings) -> c_int;
type Hook = *mut c_void;
type Start = unsafe extern "C" fn(Main, c_int, Strings, Hook, Hook, Hook, Hook) -> c_int;

static PROGRAM_MAIN: OnceLock<Main> = OnceLock::new();

unsafe extern "C" {
    static environ: Strings;
}

/// Stands before the C library's function, and has it call [`serve_then_run`] for `main`.
///
/// # Safety
/// Only a program's entry point may call this.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn __libc_start_main(
    main: Main,
    count: c_int,
    arguments: Strings,
    init: Hook,
    fini: Hook,
    loader_fini: Hook,
    stack_end: Hook,
) -> c_int {
    PROGRAM_MAIN.get_or_init(|| main);
    // SAFETY: the entry point was linked against this symbol, whose type the LSB gives.
    unsafe {
        let start = libc::dlsym(libc::RTLD_NEXT, c"__libc_start_main".as_ptr());
        let start = std::mem::transmute::<*mut c_void, Start>(start);
        start(serve_then_run, count, arguments, init, fini, loader_fini, stack_end)
    }
}

unsafe extern "C" fn serve_then_run(count: c_int, arguments: Strings, _: Strings) -> c_int {
    // SAFETY: the program has one thread before `main`. What it starts is no server.
    unsafe { std::env::remove_var("LD_PRELOAD") };
    let added = match serve() {
        Ok(added) => added,
        Err(error) => {
            eprintln!("zeolite-fork-server: {error}");
            return libc::EXIT_FAILURE;
        }
    };
    // SAFETY: these are the arguments of `main`. For a script they include its interpreter's.
    let mut all = unsafe { std::slice::from_raw_parts(arguments, count as usize) }.to_vec();
    all.extend(added.into_iter().map(CString::into_raw));
    let count = all.len() as c_int;
    all.push(std::ptr::null_mut());
    let main = PROGRAM_MAIN.get().expect("set at the start");
    // SAFETY: the vector ends with a null, and it and its strings are never freed.
    let status = unsafe { main(count, all.leak().as_mut_ptr(), environ) };
    // Static destructors would copy most of the pages that the fork shares, only to free them.
    // SAFETY: a null stream means all of them, and `_exit` has no preconditions.
    unsafe {
        libc::fflush(std::ptr::null_mut());
        libc::_exit(status)
    }
}

/// Returns in each child, with its arguments. In the server it returns only with an error.
fn serve() -> io::Result<Vec<CString>> {
    let mut socket = UnixStream::from(io::stdout().as_fd().try_clone_to_owned()?);
    loop {
        let [input, output, errors] = receive_streams(&socket)?;
        let tool: Tool = protocol::receive(&mut socket)?;
        // SAFETY: there is no other thread.
        let ForkResult::Parent { child } = unsafe { fork() }? else {
            dup2_stdin(input)?;
            dup2_stdout(output)?;
            dup2_stderr(errors)?;
            set_pdeathsig(Signal::SIGKILL)?;
            if let Some(directory) = tool.directory {
                std::env::set_current_dir(directory)?;
            }
            let arguments = tool.arguments.into_iter();
            return arguments.map(|argument| Ok(CString::new(argument.into_vec())?)).collect();
        };
        drop((input, output, errors));
        let mut status = 0;
        // SAFETY: `status` is a valid place. The raw status is wanted, which nix does not give.
        if unsafe { libc::waitpid(child.as_raw(), &mut status, 0) } < 0 {
            return Err(io::Error::last_os_error());
        }
        protocol::send(&mut socket, &status)?;
    }
}

fn receive_streams(socket: &UnixStream) -> io::Result<[OwnedFd; 3]> {
    let (mut byte, mut space) = ([0], nix::cmsg_space!([RawFd; 3]));
    let mut data = [IoSliceMut::new(&mut byte)];
    let message =
        recvmsg::<()>(socket.as_raw_fd(), &mut data, Some(&mut space), MsgFlags::empty())?;
    match message.cmsgs()?.next() {
        Some(ControlMessageOwned::ScmRights(streams)) if streams.len() == 3 => {
            // SAFETY: the kernel has just made these descriptors for us.
            Ok(std::array::from_fn(|index| unsafe { OwnedFd::from_raw_fd(streams[index]) }))
        }
        _ => Err(io::ErrorKind::UnexpectedEof.into()),
    }
}
