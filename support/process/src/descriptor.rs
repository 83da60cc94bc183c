//! A file descriptor that the host may close behind our back.

use nix::sys::stat::fstat;
use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, OwnedFd};

/// Remembers which file it refers to, so that a number which the host has closed and used again is
/// never read, written or closed.
#[derive(Debug)]
pub struct Descriptor {
    fd: Option<OwnedFd>,
    file: (u64, u64),
}

impl Descriptor {
    pub fn new(fd: impl Into<OwnedFd>) -> io::Result<Self> {
        let mut fd: OwnedFd = fd.into();
        // A host that has closed its standard streams would otherwise print into this one.
        if fd.as_raw_fd() <= libc::STDERR_FILENO {
            fd = fd.try_clone()?;
        }
        Ok(Self { file: identify(fd.as_fd())?, fd: Some(fd) })
    }

    /// Fails if the descriptor is no longer ours.
    pub fn get(&self) -> io::Result<BorrowedFd<'_>> {
        let fd = self.fd.as_ref().map(OwnedFd::as_fd);
        fd.filter(|&fd| identify(fd).is_ok_and(|file| file == self.file))
            .ok_or_else(|| io::Error::from_raw_os_error(libc::EBADF))
    }
}

fn identify(fd: BorrowedFd<'_>) -> io::Result<(u64, u64)> {
    Ok(fstat(fd).map(|status| (status.st_dev, status.st_ino))?)
}

impl Drop for Descriptor {
    fn drop(&mut self) {
        if self.get().is_err() {
            std::mem::forget(self.fd.take());
        }
    }
}
