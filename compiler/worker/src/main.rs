//! The compile worker. The libraries start it, and it serves the requests that arrive on the socket
//! that is its standard input, until the application ends or has had no use for it for a while.

mod confinement;
mod fork_server;
mod tools;
mod translation;

use nix::poll::{PollFd, PollFlags, poll};
use std::io;
use std::os::fd::AsFd;
use std::os::unix::net::UnixStream;
use std::panic::{self, AssertUnwindSafe};
use std::process::ExitCode;
use std::sync::Mutex;
use tools::Tools;
use zeolite_compiler::{Compiler, Error};
use zeolite_jobs::protocol::{self, Reply, Request};

/// An idle worker gives its memory back, and frees an application that waits for all its children.
const IDLE_MILLISECONDS: u16 = 20_000;
/// Compilers recurse on the shape of their input.
const STACK_BYTES: usize = 64 << 20;

/// Where and why the compiler first panicked during this job.
static PANIC: Mutex<Option<String>> = Mutex::new(None);

fn main() -> ExitCode {
    match run() {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("zeolite-worker: {error}");
            ExitCode::FAILURE
        }
    }
}

fn run() -> io::Result<()> {
    confinement::shed_inheritance()?;
    let socket = UnixStream::from(io::stdin().as_fd().try_clone_to_owned()?);
    if socket.local_addr().is_err() {
        return Err(io::Error::other("the driver starts this program; use `zeolite compile`"));
    }
    confinement::limit_resources(zeolite_settings::get())?;
    zeolite_settings::init_logging();
    panic::set_hook(Box::new(|panic| {
        eprintln!("{panic}");
        PANIC.lock().unwrap().get_or_insert_with(|| panic.to_string());
    }));
    let requests = socket.try_clone()?;
    std::thread::Builder::new().stack_size(STACK_BYTES).spawn(move || {
        // The application sees the socket close, and puts what was printed in the build log.
        if let Ok(Err(error)) = panic::catch_unwind(|| serve(requests)) {
            eprintln!("cannot take the request: {error}");
        }
        confinement::leave();
    })?;
    confinement::leave_with_application(&socket)
}

fn serve(mut socket: UnixStream) -> io::Result<()> {
    let (mut compiler, mut tools) = (None, Tools::default());
    loop {
        let mut watched = [PollFd::new(socket.as_fd(), PollFlags::POLLIN)];
        if poll(&mut watched, IDLE_MILLISECONDS) == Ok(0) {
            return Ok(());
        }
        let request = protocol::receive(&mut socket)?;
        if !matches!(request, Request::WarmUp(_)) {
            protocol::send(&mut socket, &Reply::Accepted { version: protocol::VERSION.into() })?;
        }
        let reply = match request {
            Request::Compile(job) => {
                with_compiler(&mut compiler, |compiler| compiler.run(&job)).map(Reply::Compiled)
            }
            Request::RunTool { tool, input } => match tool.translate {
                Some(product) => translation::run(product, || tools.run(&tool, &input)),
                None => tools.run(&tool, &input),
            }
            .map(Reply::Finished),
            Request::Extract(binary) => catching_panics(|| zeolite_zebin::extract(&binary))
                .and_then(|found| found.map(Reply::Extracted).map_err(|error| error.to_string())),
            Request::Load(binary, gpu) => catching_panics(|| zeolite_zebin::load(&binary, gpu))
                .and_then(|found| found.map(Reply::Loaded).map_err(|error| error.to_string())),
            Request::Ping => Ok(Reply::Done),
            Request::WarmUp(target) => {
                // The first job meets the same fault, and reports it.
                let _ = with_compiler(&mut compiler, |compiler| compiler.warm_up(target));
                continue;
            }
        };
        let reply = reply.unwrap_or_else(|log| Reply::Failed { log });
        if let Err(error) = protocol::send(&mut socket, &reply) {
            let log = format!("error: the result cannot be returned: {error}");
            protocol::send(&mut socket, &Reply::Failed { log })?;
        }
    }
}

fn with_compiler<T>(
    compiler: &mut Option<Compiler>,
    run: impl FnOnce(&mut Compiler) -> Result<T, Error>,
) -> Result<T, String> {
    // A panic drops it, since what it remembers may be half updated.
    let mut taken = compiler.take().unwrap_or_default();
    let outcome = catching_panics(|| run(&mut taken))?;
    *compiler = Some(taken);
    outcome.map_err(|error| format!("error: {error}"))
}

fn catching_panics<T>(run: impl FnOnce() -> T) -> Result<T, String> {
    let outcome = panic::catch_unwind(AssertUnwindSafe(run));
    let panic = PANIC.lock().unwrap().take().unwrap_or_default();
    outcome.map_err(|_| format!("error: internal compiler error, a bug in Zeolite: {panic}"))
}
