//! A program that stays loaded and forks for each run. `compiler/fork-server` is the other side.

use crate::tools::{Streams, tied_command};
use nix::sys::socket::{ControlMessage, MsgFlags, sendmsg};
use std::ffi::OsStr;
use std::io::{self, IoSlice};
use std::os::fd::{AsRawFd, OwnedFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::{Child, ExitStatus, Stdio};
use zeolite_jobs::{Key, Tool, protocol};
use zeolite_settings::install;

pub struct ForkServer {
    program: Key,
    process: Child,
    socket: UnixStream,
}

impl ForkServer {
    pub fn start(program: &OsStr) -> io::Result<Self> {
        let folder = install::private_folder();
        folder.join(install::FORK_SERVER).metadata()?;
        // `LD_PRELOAD` cannot name a path with a space in it, and the library path can.
        let search = install::bundled_llvm_libraries().into_iter().chain([folder.into()]);
        let search = std::env::join_paths(search).map_err(io::Error::other)?;
        let (socket, theirs) = UnixStream::pair()?;
        let mut command = tied_command(program);
        command.env("LD_PRELOAD", install::FORK_SERVER).env("LD_LIBRARY_PATH", search);
        command.stdin(Stdio::null()).stdout(OwnedFd::from(theirs)).stderr(Stdio::null());
        Ok(Self { program: identify(program), process: command.spawn()?, socket })
    }

    /// Whether this is `program`, as that now is on disk.
    pub fn serves(&self, program: &OsStr) -> bool {
        self.program == identify(program)
    }

    pub fn fork(&mut self, tool: &Tool, streams: Streams) -> io::Result<()> {
        let streams = streams.each_ref().map(AsRawFd::as_raw_fd);
        let (data, rights) = ([IoSlice::new(&[0])], [ControlMessage::ScmRights(&streams)]);
        sendmsg::<()>(self.socket.as_raw_fd(), &data, &rights, MsgFlags::empty(), None)?;
        protocol::send(&mut self.socket, tool)
    }

    /// Waits for the last fork to end.
    pub fn wait(&mut self) -> io::Result<ExitStatus> {
        protocol::receive(&mut self.socket).map(ExitStatus::from_raw)
    }
}

fn identify(program: &OsStr) -> Key {
    Key::of(&(program, Key::of_program(Path::new(program))))
}

impl Drop for ForkServer {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
