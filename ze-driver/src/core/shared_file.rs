//! Memory that can be mapped more than once, and by other processes.

use super::{Error, Result};
use nix::sys::memfd::{MFdFlags, memfd_create};
use std::fs::File;
use std::os::fd::AsRawFd;
use std::os::unix::fs::{FileExt, MetadataExt};
use zeolite_process::Descriptor;
use zerocopy::{FromBytes, IntoBytes};

pub struct SharedFile {
    descriptor: Descriptor,
    inode: u64,
}

/// How another process of the same user finds a place in a [`SharedFile`].
#[derive(Clone, Copy, FromBytes, IntoBytes)]
#[repr(C)]
pub struct SharedName {
    process: u32,
    pub descriptor: i32,
    inode: u64,
    pub(super) offset: u64,
}

impl SharedFile {
    /// A file that starts with `contents`, and is zero after that.
    pub fn new(size: u64, contents: &[u8]) -> Result<Self> {
        let create = || -> std::io::Result<Self> {
            let file = File::from(memfd_create(c"zeolite", MFdFlags::MFD_CLOEXEC)?);
            file.set_len(size)?;
            file.write_all_at(contents, 0)?;
            Ok(Self { inode: file.metadata()?.ino(), descriptor: Descriptor::new(file)? })
        };
        create().map_err(|_| Error::OUT_OF_HOST_MEMORY)
    }

    pub fn raw_fd(&self) -> Result<i32> {
        let fd = self.descriptor.get().map(|fd| fd.as_raw_fd());
        fd.map_err(|_| Error::Invalid("the application has closed this memory's descriptor"))
    }

    pub fn name(&self, offset: u64) -> Result<SharedName> {
        Ok(SharedName {
            process: std::process::id(),
            descriptor: self.raw_fd()?,
            inode: self.inode,
            offset,
        })
    }
}

impl SharedName {
    /// Opens the file, if it is still there and has `size` bytes from the place on.
    pub(super) fn open(self, size: u64) -> Result<File> {
        const GONE: Error =
            Error::Invalid("the IPC handle names nothing that this process can open");
        let path = format!("/proc/{}/fd/{}", self.process, self.descriptor);
        let end = self.offset.saturating_add(size);
        // The number may stand for another file by now, which must not even be opened.
        let is_named = |file: std::io::Result<std::fs::Metadata>| {
            file.is_ok_and(|file| file.is_file() && file.ino() == self.inode && file.len() >= end)
        };
        if size == 0 || !is_named(std::fs::metadata(&path)) {
            return Err(GONE);
        }
        let file = File::options().read(true).write(true).open(path).map_err(|_| GONE)?;
        if !is_named(file.metadata()) {
            return Err(GONE);
        }
        Ok(file)
    }
}
